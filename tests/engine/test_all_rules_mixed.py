"""Tiny instances with every rule, against exhaustive search. `benchmarks.exhaustive` runs more."""

import pytest

from exhaustive import disagreements
from random_instances import mixed_instance


@pytest.mark.parametrize("first", range(0, 400, 50))
def test_each_exact_method_finds_and_proves_the_best_plan(first):
    found = {seed: list(disagreements(mixed_instance(seed))) for seed in range(first, first + 50)}
    assert {seed: faults for seed, faults in found.items() if faults} == {}
