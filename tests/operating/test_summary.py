"""Summaries in plain units, by rank and by quota; and comparisons by stage."""

import pytest

from fragpack import Instance, Plan, Stage, solve
from fragpack.operating.compare import best_bound, best_plan
from fragpack.operating.summary import summarize
from fragpack.report.content.plain_units import headline, quota_use
from small_cases import job, machine


def fleet():
    """The gang evicts both spot jobs, and the quota keeps `late` out."""
    spot = {"preemptible": True, "group": "spot", "slots": [0], "quotas": ["b"]}
    return Instance(
        machines=[machine("x", price=30), machine("y", price=12.5), machine("z", gpu_slots=[])],
        running=[job(f"spot-{name}", 50, machine=name, **spot) for name in "xy"],
        jobs=[
            job("train", 100, gpu_count=2, machine_count=2, rank=2, quotas=["a"]),
            job("late", 25, rank=1, quotas=["a"]),
        ],
        groups=[{"id": "spot", "min_placed": 2}],
        quotas=[{"id": "a", "gpu_units": 400}, {"id": "b", "disruptions": 3}],
    )


def test_a_gang_is_one_submission_in_its_rank_and_its_quota():
    summary = summarize(fleet(), solve(fleet(), "greedy"))
    rows = [tuple(row.model_dump().values()) for row in summary.by_rank]
    assert rows == [(1, 1, 0, 4, 4, 0, 2), (1, 0, 0, 0.25, 0, 0, 1), (0, 0, 1, 0, 0, 1, 0)]
    assert [(q.started, q.submissions, q.evicted, quota_use(q)) for q in summary.by_quota] == [
        (1, 2, 0, "4 of 4 GPUs"),
        (0, 0, 1, "2 of 3 disruptions"),
    ]
    assert headline(summary) == (
        "4 of 4.25 GPUs served, 1 evicted, 0 stranded; 2 of 3 machines in use, priced at 42.50"
    )


def test_a_whole_gpu_is_the_largest_slot_of_its_type():
    instance = Instance(
        machines=[
            machine("small", gpu_slots=[40, 40], gpu_type="S"),
            machine("large", gpu_slots=[80], gpu_type="L"),
        ],
        jobs=[job("a", 40, gpu_type="S"), job("b", 20, gpu_type="L")],
        workload_types=[{"gpu_units": 80, "probability": 1}],
    )
    summary = summarize(instance, solve(instance, "greedy"))
    assert (summary.tally.gpus_served, summary.gpus_stranded) == (1.25, 1.75)
    assert summary.after.price is None  # An activation cost is not money.


def stated(stage, total, bound=None):
    stages = [Stage(rank=1, kind="unserved", value=stage)]
    return Plan(placements=[], stages=stages, objective={"total": total}, lower_bound=bound)


@pytest.mark.parametrize(
    ("plans", "bounds"),
    [
        ([stated(0, 100, 90), stated(5, 10)], [90, None]),
        ([stated(0, 100), stated(5, 10, 8)], [8, 8]),
        ([stated(0, 80), stated(0, 100, 90)], [None, None]),
    ],
)
def test_a_bound_holds_only_for_plans_that_are_as_good_at_each_stage(plans, bounds):
    assert best_plan(plans) is plans[0]
    assert [best_bound(plans, plan) for plan in plans] == bounds
