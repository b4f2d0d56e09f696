"""What `defrag` says and does when it is cancelled, or short of time."""

import threading
from pathlib import Path

import pytest

import fragpack
from fragpack import Instance
from fragpack.operating.defrag.searching import Searcher
from small_cases import job, machine

UNTIDY = fragpack.load(Path(__file__).parents[2] / "instances" / "untidy.json")


def cancelled(**asked):
    (cancel := threading.Event()).set()
    result = fragpack.defrag(UNTIDY, cancel=cancel, **asked)
    assert result.interrupted and fragpack.check(result.instance, result.plan)
    return result.outcomes[-1]


def test_greedy_still_drains_and_frees_machines():
    assert cancelled(drain="a1").drained == cancelled(drain="a1", max_moves=9).drained == ["a1"]
    freed = cancelled(free_machines=1)
    assert freed.goal.met and freed.placed and all(row.reason for row in freed.plan.unplaced)


def test_where_even_greedy_would_take_long_what_was_not_tried_is_stopped(monkeypatch):
    monkeypatch.setattr(Searcher, "gives_up", lambda self: True)
    assert {blocker.reason for blocker in cancelled(drain="a1").blockers} == {"stopped"}
    outcome = cancelled(admit="train")
    assert {row.reason for row in (*outcome.goal.obstacles, *outcome.plan.unplaced)} == {"stopped"}


@pytest.mark.parametrize("asked", [{}, {"free_machines": 2}, {"admit": "train"}, {"drain": "a1"}])
def test_without_time_each_budget_gets_a_legal_plan_and_no_bound_of_another(asked):
    for outcome in fragpack.defrag(UNTIDY, [1, 6], time_limit=0, **asked).outcomes:
        assert fragpack.check(outcome.instance, outcome.plan)
        assert (outcome.plan.status, outcome.plan.stop_reason) == ("feasible", "time_limit")


def test_a_job_that_fits_only_on_a_freed_machine_is_told_so():
    running = [job(f"r{at}", 100, machine=f"m-{at}", slots=[0]) for at in range(2)]
    instance = Instance(machines=[machine("m", count=2)], jobs=[job("new", 100)], running=running)
    plan = fragpack.defrag(instance, free_machines=1, work_limit=0.1).plan
    assert [row.reason for row in plan.unplaced] == ["kept_free"]
