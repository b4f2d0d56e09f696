"""Greedy and the baselines under ranks, eviction, quotas and topology."""

import pytest

from exhaustive import assert_no_eviction_can_be_undone
from fragpack import Instance, check, solve
from fragpack.model.options import BASELINES
from random_instances import fleet_instance
from small_cases import job, machine

METHODS = ["greedy", *BASELINES]


@pytest.mark.parametrize("method", METHODS)
def test_no_job_moves_and_no_eviction_is_in_vain(method):
    evictions = 0
    for seed in range(60 if method == "greedy" else 20):
        instance = fleet_instance(seed, seed % 2 == 0, True, 6 if seed % 4 == 0 else None)
        plan = solve(instance, method)
        assert check(instance, plan) and not plan.moves and not plan.warnings, seed
        assert_no_eviction_can_be_undone(instance, plan)
        evictions += len(plan.evictions)
    assert evictions > 2


def spot(name, where, slot, **fields):
    return job(name, 100, machine=where, slots=[slot], preemptible=True) | fields


@pytest.mark.parametrize("method", METHODS)
def test_the_lowest_rank_is_evicted_and_only_when_nothing_else_fits(method):
    instance = Instance(
        machines=[machine(name, [100]) for name in "xyz"],
        running=[spot("cheap", "x", 0, rank=1, evict_cost=1), spot("low", "y", 0, evict_cost=99)],
        jobs=[job("a", 100, rank=2), job("b", 100, rank=2), job("peer", 100, rank=1)],
    )
    plan = solve(instance, method)
    assert [(row.job, row.makes_room_for) for row in plan.evictions] == [("low", ["b"])]
    assert [row.job for row in plan.unplaced] == ["peer"]


def test_a_teams_own_spot_job_is_evicted_to_free_its_quota():
    instance = Instance(
        machines=[machine("x")],
        running=[spot("old", "x", 0, quotas=["team"])],
        jobs=[job("new", 100, rank=1, quotas=["team"])],
        quotas=[{"id": "team", "gpu_units": 100}],
    )
    plan = solve(instance, "greedy")
    assert ([row.job for row in plan.evictions], plan.unplaced) == (["old"], [])


@pytest.mark.parametrize(
    "rule", [{"near_labels": ["rack"]}, {"segment": {"label": "rack", "size": 2}}]
)
def test_a_gang_passes_over_the_rack_that_would_split_it(rule):
    racks = {"a": "1", "b": "2", "c": "2"}
    machines = [machine(name, labels={"rack": rack}) for name, rack in racks.items()]
    plan = solve(
        Instance(machines=machines, jobs=[job("g", 100, machine_count=2, **rule)]), "greedy"
    )
    assert {row.machine for row in plan.placements} == {"b", "c"}
