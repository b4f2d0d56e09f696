"""What the bounder posts to the incumbent."""

import pytest

from exhaustive import optimum
from fragpack import Instance
from fragpack.engine.bounds import Bounder
from incumbents import greedy_incumbent, in_plan_units
from random_instances import tiny_instance


def quickly_bounded(instance):
    incumbent = greedy_incumbent(instance)
    Bounder(incumbent).prove_quickly()
    return incumbent


def total_bound(incumbent):
    return in_plan_units(incumbent.problem, incumbent.bound)


def test_slots_do_not_pool():
    # Each slot takes one 60 and keeps 40 that no type can use; one job stays out at 10 × 60.
    instance = Instance(
        machines=[{"id": "m", "cpu_units": 9, "memory_units": 9, "gpu_slots": [100], "count": 4}],
        jobs=[{"id": "j", "gpu_units": 60, "count": 5}],
        workload_types=[{"gpu_units": 60, "probability": 1}],
        weights={"fragmentation": 1, "unserved": 10, "activation": 0},
    )
    incumbent = quickly_bounded(instance)
    assert total_bound(incumbent) == pytest.approx(4 * 40 + 600)
    assert incumbent.stop_reason() == "optimal"


def test_whole_costs_round_the_bound_up():
    weights = {"fragmentation": 0, "unserved": 10, "activation": 20, "waiting": 0, "lateness": 0}
    for seed in range(20):
        instance = tiny_instance(seed).replace(weights=weights)
        assert total_bound(quickly_bounded(instance)) <= optimum(instance) + 1e-9, seed
    # Five halves need two and a half machines, and so three.
    halves = Instance(
        machines=[{"id": "m", "cpu_units": 2, "memory_units": 0, "count": 4}],
        jobs=[{"id": "j", "cpu_units": 1, "count": 5}],
        weights={"activation": 1},
    )
    assert total_bound(quickly_bounded(halves)) == pytest.approx(3)
