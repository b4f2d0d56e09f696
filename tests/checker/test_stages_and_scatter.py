"""Stages and scatter, worked out by hand."""

import pytest

from fragpack import Instance, Stage, check
from rule_cases import members, plan_from, spot_job
from small_cases import job, machine

RANKED = Instance(
    machines=[machine("x"), machine("y")],
    jobs=[job("top", 100, rank=2), job("mid", 40, rank=1, priority=2), job("low", 30, rank=-1)],
    running=[spot_job("r", "x", 0, rank=1, evict_cost=7), spot_job("s", "x", 1)],
)


def stages(instance, steps):
    verdict = check(instance, plan_from(instance, steps))
    return [(stage.rank, stage.kind, stage.value) for stage in verdict.stages]


def test_ranks_go_from_the_highest_with_evictions_first_and_the_last_unserved_dropped():
    assert stages(RANKED, "-r, -s, top x 0") == [
        (2, "unserved", 0),
        (1, "evicted", 7),
        (1, "unserved", 80),
        (0, "evicted", 100),
    ]


def test_one_rank_and_nothing_preemptible_has_no_stages():
    assert stages(RANKED.replace(jobs=RANKED.jobs[:1], running=[]), "") == []


def test_an_eviction_adds_nothing_to_the_total():
    instance = RANKED.replace(workload_types=[])
    evicted = check(instance, plan_from(instance, "-r, -s"))
    never_there = instance.replace(running=[], weights=evicted.weights)
    assert evicted.objective == check(never_there, plan_from(never_there, "")).objective


@pytest.mark.parametrize(
    ("first", "status", "complaint"),
    [
        ({"value": 99}, "feasible", "is 99, but comes to 100"),
        ({"lower_bound": 101}, "feasible", "above its own value"),
        ({"lower_bound": 99}, "optimal", "does not meet it"),
        ({"rank": 3}, "feasible", "the stages should be: rank 2 unserved"),
    ],
)
def test_a_false_stage_is_a_misstatement(first, status, complaint):
    plan = plan_from(RANKED, "")
    verdict = check(RANKED, plan)
    true = [Stage(**dict(stage) | {"lower_bound": stage.value}) for stage in verdict.stages]
    proved = {"stages": true, "status": status, "lower_bound": verdict.objective.total}
    assert check(RANKED, plan.model_copy(update=proved))
    proved["stages"] = [true[0].model_copy(update=first), *true[1:]]
    [misstatement] = check(RANKED, plan.model_copy(update=proved)).misstatements
    assert complaint in misstatement


@pytest.mark.parametrize(
    ("steps", "scatter"),
    [
        ("", 0),
        ("a x 0, b x 1", 0),
        ("a x 0, b y 0", 1),
        ("a bare-0 0, b bare-0 1", 0),
        ("a bare-0 0, b bare-1 0, c x 0", 4),
    ],
)
def test_scatter_counts_each_label_and_a_machine_without_one_by_itself(steps, scatter):
    instance = Instance(
        machines=[
            machine("x", labels={"rack": "1", "zone": "a"}),
            machine("y", labels={"rack": "2", "zone": "a"}),
            machine("bare", count=2),
        ],
        jobs=members(*"abc"),
        groups=[{"id": "g", "near_labels": ["rack", "zone"]}],
        weights={"scatter": 3, "fragmentation": 0, "unserved": 0, "activation": 0},
    )
    objective = check(instance, plan_from(instance, steps)).objective
    assert (objective.scatter, objective.total) == (scatter, 3 * scatter)
