"""Tiny instances with every rule, against exhaustive search. `benchmarks.exhaustive` runs more."""

import pytest

from exhaustive import disagreements
from random_instances import choice_instance, cut_instance, lending_instance, mixed_instance

DRAWS = [(mixed_instance, first) for first in range(0, 400, 50)]
# Seed 53 has so many plans that trying them all takes minutes.
DRAWS += [(choice_instance, first) for first in (0, 54, 104)]
DRAWS += [(lending_instance, first) for first in range(0, 150, 50)]
DRAWS += [(cut_instance, first) for first in range(0, 150, 50)]


@pytest.mark.parametrize(("draw", "first"), DRAWS)
def test_each_exact_method_finds_and_proves_the_best_plan(draw, first):
    found = {seed: list(disagreements(draw(seed))) for seed in range(first, first + 50)}
    assert {seed: faults for seed, faults in found.items() if faults} == {}
