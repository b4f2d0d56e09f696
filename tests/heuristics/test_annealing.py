"""Annealing is always legal, true to the objective, and effective."""

import numpy as np
import pytest

from exhaustive import best_levels
from fragpack.engine.searches.cooling import anneal
from fragpack_heuristics.annealing import Annealer
from fragpack_heuristics.parameters import AnnealingParameters
from incumbents import checked_total, greedy_incumbent, in_plan_units
from random_instances import fleet_instance, tiny_instance

KINDS = {
    "plain": tiny_instance,
    "groups and moves": lambda seed: tiny_instance(seed, groups=True, moves=True),
    "fleets": lambda seed: fleet_instance(seed, moves=seed % 2 == 0),
}


@pytest.mark.parametrize("kind", KINDS)
def test_hot_annealing_stays_legal_and_keeps_its_total(kind):
    accepted = 0
    for seed in range(40):
        instance = KINDS[kind](seed)
        incumbent = greedy_incumbent(instance)
        problem, annealer = (
            incumbent.problem,
            Annealer(incumbent.problem, incumbent.layout, seed, AnnealingParameters()),
        )
        for _ in range(5):
            annealer.run(300, 1e4, 1.0)
            value = checked_total(instance, problem, annealer.layout())
            assert in_plan_units(problem, annealer.total) == pytest.approx(value, abs=1e-4), seed
        accepted += sum(operator.accepted for operator in annealer.operators)
    assert accepted > 10_000, "the layouts hardly changed"


@pytest.mark.parametrize("kind", KINDS)
def test_annealing_nearly_always_finds_the_optimum(kind):
    missed = []
    for seed in range(30):
        instance = KINDS[kind](seed)
        incumbent = greedy_incumbent(instance, work_limit=10)
        anneal(incumbent, np.random.default_rng(0), 1, 2000, 3)
        total = checked_total(instance, incumbent.problem, incumbent.layout)
        if (*incumbent.cost.stages, total) != pytest.approx(best_levels(instance), abs=1e-6):
            missed.append(seed)
    assert len(missed) <= 2, missed
