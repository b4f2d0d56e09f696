"""The checker catches each kind of broken rule, and nothing else."""

import pytest

from fragpack import check
from fragpack.model import Instance, Placement, Plan, Unplaced
from rule_cases import RULES, mover, plan_from, spot_job
from small_cases import job, machine

INSTANCE = Instance(
    machines=[machine("x"), machine("y")],
    jobs=[job("a", 50), job("cpu", 0)],
    running=[mover("r", "x", 0), mover("fixed", "x", 1, movable=False)],
)


def assert_only_violation(instance, plan, complaint):
    verdict = check(instance, plan)
    assert not verdict
    assert not verdict.feasible
    [violation] = verdict.violations
    assert complaint in violation


@pytest.mark.parametrize("name", RULES)
def test_a_plan_that_keeps_the_rule_passes(name):
    assert check(RULES[name].instance, RULES[name].legal)


@pytest.mark.parametrize("name", RULES)
def test_a_plan_that_breaks_the_rule_fails(name):
    case = RULES[name]
    assert_only_violation(case.instance, case.illegal, case.complaint)


@pytest.mark.parametrize(
    ("steps", "complaint"),
    [
        ("a nowhere 0", "unknown machine"),
        ("a y", "needs 1 distinct slots"),
        ("a y 0 1", "needs 1 distinct slots"),
        ("cpu y 0", "needs 0 distinct slots"),
        ("a y 2", "the machine has 2"),
        ("a y -1", "the machine has 2"),
        ("ghost y 0", "not in the batch"),
        ("a y 0, a y 1", "listed 2 times"),
        ("fixed y 0", "no movable running job"),
        ("r y 0, r y 1", "moves twice"),
        ("r nowhere 0", "unknown machine"),
    ],
)
def test_a_malformed_step_fails(steps, complaint):
    assert_only_violation(INSTANCE, plan_from(INSTANCE, steps), complaint)


@pytest.mark.parametrize(
    ("placed", "unplaced", "moved", "complaint"),
    [
        ([], ["cpu"], [], "'a' is listed 0 times"),
        (["a"], ["a", "cpu"], [], "'a' is listed 2 times"),
        ([], ["a", "cpu", "r"], [], "'r' is not in the batch"),
        (["r"], ["a", "cpu"], [], "'r' is not in the batch"),
        ([], ["a", "cpu"], ["a"], "no movable running job"),
    ],
)
def test_each_job_stands_once_in_the_right_list(placed, unplaced, moved, complaint):
    plan = Plan(
        placements=[Placement(job=id, machine="y", slots=[0]) for id in placed],
        unplaced=[Unplaced(job=id) for id in unplaced],
        moves=[Placement(job=id, machine="y", slots=[1]) for id in moved],
    )
    assert_only_violation(INSTANCE, plan, complaint)


def test_every_broken_rule_is_reported():
    assert (
        len(check(INSTANCE, plan_from(INSTANCE, "fixed y 0, a x 0, cpu nowhere")).violations) == 3
    )


@pytest.mark.parametrize(
    ("steps", "complaint"),
    [
        ("-safe", "no preemptible running job"),
        ("-waiting", "no preemptible running job"),
        ("-held", "is evicted, but is withheld"),
        ("held y 1", "is withheld"),
        ("-r, -r", "evicted twice"),
        ("-r, r y 1", "moves, but is evicted"),
    ],
)
def test_only_a_preemptible_job_is_evicted_and_only_once(steps, complaint):
    running = [
        spot_job("r", "x", 0, movable=True),
        spot_job("safe", "x", 1, preemptible=False),
        spot_job("held", "y", 0, movable=True, withheld="not ours"),
    ]
    instance = INSTANCE.replace(jobs=[job("waiting", 10, preemptible=True)], running=running)
    assert_only_violation(instance, plan_from(instance, steps), complaint)
