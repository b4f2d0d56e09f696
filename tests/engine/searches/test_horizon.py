"""The timed methods for one instant, when they are cut short or outdone."""

from itertools import chain, repeat

import pytest

import fragpack
from fragpack.engine.run import Run
from replay_instances import cluster, job

JOBS = [
    job("wide", gpu_count=3, duration=500, priority=10),
    job("fits", duration=100),
    job("too-long", duration=101),
]
INSTANCE = cluster(JOBS, slots=[100] * 3, running=[job("r", machine="m0", slots=[0], duration=100)])


@pytest.mark.parametrize(
    ("steps", "placed", "words"),
    [(0, ["fits", "too-long"], "greedy placed the rest"), (1, [], "the rest are left out")],
)
def test_the_time_limit_ends_the_method_with_a_warning(monkeypatch, steps, placed, words):
    answers = chain([False] * steps, repeat(True))
    monkeypatch.setattr(Run, "overdue", lambda _: next(answers))
    plan = fragpack.solve(INSTANCE, "horizon")
    assert fragpack.check(INSTANCE, plan)
    assert ([row.job for row in plan.placements], plan.stop_reason) == (placed, "time_limit")
    assert words in plan.warnings[0]
    assert "reserved" not in {row.reason for row in plan.unplaced}


def test_a_plan_to_start_from_is_not_said_to_keep_reservations():
    instance = INSTANCE.replace(jobs=[JOBS[0], JOBS[2], JOBS[2] | {"id": "other"}])
    start = fragpack.Plan(
        placements=[{"job": "other", "machine": "m0", "slots": [1]}],
        unplaced=[{"job": "wide"}, {"job": "too-long"}],
    )
    plan = fragpack.solve(instance, "horizon", start=start)
    assert (plan.found_by, plan.unplaced[1].reason) == ("start", "passed_over")
