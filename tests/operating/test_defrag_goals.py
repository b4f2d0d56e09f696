"""The goals of `defrag`, against exhaustive search; and `defrag` under a fleet's rules."""

import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

import fragpack
from exhaustive import assert_no_eviction_can_be_undone, best_levels, legal_plans
from fragpack import InputError, Instance, check, defrag
from fragpack.checker import Cluster
from fragpack.cli.app import app
from random_instances import fleet_instance, tiny_instance
from small_cases import job, machine

UNTIDY = Path(__file__).parents[2] / "instances" / "untidy.json"
PATIENT = {"time_limit": 600, "workers": 1}


def drawn(seed):
    if seed % 3:
        return fleet_instance(seed, whole=seed % 3 == 1, moves=True)
    return tiny_instance(seed, groups=True, moves=True)


def move_cost(instance, plan):
    costs = {running.id: running.move_cost for running in instance.running}
    return sum(costs[move.job] for move in plan.moves)


def in_use(instance, plan=None):
    return sum(room.jobs > 0 for room in Cluster(instance, plan).rooms.values())


def assert_best(outcome, reached_by, wanted):
    """It comes as near as any plan that evicts nothing, and at the least cost."""
    instance, goal = outcome.instance, outcome.goal
    plans = [plan for _, plan in legal_plans(instance) if not plan.evictions]
    nearest, cost = min((-min(reached_by(p), wanted), move_cost(instance, p)) for p in plans)
    assert check(instance, outcome.plan) and not outcome.plan.warnings
    assert (goal.reached, goal.move_cost, goal.proved) == (-nearest, pytest.approx(cost), True)
    assert min(reached_by(outcome.plan), wanted) == goal.reached == goal.reachable
    assert move_cost(instance, outcome.plan) == pytest.approx(cost)
    assert goal.met != bool(goal.obstacles)


@pytest.mark.parametrize("seed", [seed for seed in range(20) if drawn(seed).jobs])
def test_a_job_is_admitted_by_the_cheapest_moves_if_any_can(seed):
    name = drawn(seed).jobs[-1].id
    (outcome,) = defrag(drawn(seed), admit=name, **PATIENT).outcomes
    assert_best(outcome, lambda plan: any(row.job == name for row in plan.placements), 1)


@pytest.mark.parametrize("seed", [seed for seed in range(30) if in_use(drawn(seed)) > 1])
def test_a_machine_is_freed_by_the_cheapest_moves_if_any_can(seed):
    instance = drawn(seed)
    (outcome,) = defrag(instance, free_machines=1, **PATIENT).outcomes
    still = outcome.instance.model_copy(update={"jobs": []})
    moves_only = outcome.plan.model_copy(update={"placements": [], "unplaced": []})
    assert in_use(outcome.instance, outcome.plan) == in_use(still, moves_only)
    moves_only = fragpack.Plan(placements=[], moves=outcome.moves)
    shown = outcome.model_copy(update={"instance": still, "plan": moves_only})
    assert_best(shown, lambda plan: in_use(still) - in_use(still, plan), 1)


@pytest.mark.parametrize("seed", range(12))
def test_without_a_goal_ranks_come_first_and_nothing_is_disturbed_in_vain(seed):
    result = defrag(fleet_instance(seed, whole=seed % 2, moves=True), **PATIENT)
    instance, plan = result.instance, result.plan
    levels = [*(stage.value for stage in plan.stages), plan.objective.total]
    assert (levels, plan.status) == (pytest.approx(best_levels(instance)), "optimal")
    assert_no_eviction_can_be_undone(instance, plan)
    for move in plan.moves:
        rest = plan.model_copy(update={"moves": [other for other in plan.moves if other != move]})
        verdict = check(instance, rest)
        assert verdict.violations or verdict.objective.total > plan.objective.total


@pytest.mark.parametrize("seed", range(10))
def test_a_drain_keeps_quotas_and_withheld_jobs(seed):
    instance = fleet_instance(seed, whole=seed % 2, moves=True)
    name = next((running.machine for running in instance.running), "m0")
    (outcome,) = defrag(instance, drain=name, **PATIENT).outcomes
    assert check(outcome.instance, outcome.plan)
    assert bool(outcome.drained) == (not Cluster(outcome.instance, outcome.plan).rooms[name].jobs)


def two_halves(quota=None, **second):
    """Moving `b` next to `a` frees a machine, and makes room for `whole`."""
    running = [
        job("a", 50, machine="x", slots=[0], movable=False),
        job("b", 50, machine="y", slots=[0], quotas=["team"], **second),
    ]
    return Instance(
        machines=[machine("x", [100]), machine("y", [100], labels={"age": "new"})],
        running=running,
        jobs=[job("whole", 100, selector={"age": "new"})],
        quotas=[{"id": "team"} | (quota or {})],
    )


@pytest.mark.parametrize("goal", [{"admit": "whole"}, {"free_machines": 1}])
@pytest.mark.parametrize(
    ("instance", "budget", "reason"),
    [
        (two_halves(), 0, "max_moves"),
        (two_halves({"disruptions": 0}), None, "disruptions"),
        (two_halves(movable=False), None, "pinned"),
        (two_halves(withheld="not ours"), None, "pinned"),
    ],
)
def test_an_unmet_goal_names_what_blocks_it(instance, budget, reason, goal):
    (outcome,) = defrag(instance, budget, **goal, **PATIENT).outcomes
    assert (outcome.goal.met, outcome.moves) == (False, [])
    assert outcome.goal.obstacles[0].reason == reason
    assert outcome.goal.obstacles[0].detail.endswith("1 move would meet the goal")


@pytest.mark.parametrize(
    ("instance", "reasons"),
    [
        (two_halves({"disruptions": 0}), ["disruptions"]),
        (two_halves(withheld="not ours"), ["withheld"]),
        (two_halves({"gpu_units": 10}), []),
    ],
)
def test_what_a_quota_or_a_withheld_job_does_to_a_drain(instance, reasons):
    (outcome,) = defrag(instance, drain="y", **PATIENT).outcomes
    assert [blocker.reason for blocker in outcome.blockers] == reasons


def test_a_freed_machine_is_not_given_to_the_batch():
    result = defrag(two_halves(), free_machines=1, **PATIENT)
    assert (len(result.plan.moves), result.plan.placements) == (1, [])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"admit": "whale"}, "unknown job 'whale'; did you mean 'whole'"),
        ({"admit": "a"}, "'a' is already running"),
        ({"free_machines": 0}, "whole number from 1, not 0"),
        ({"free_machines": 1.5}, "whole number from 1, not 1.5"),
        ({"free_machines": 2}, "cannot free 2: only 2 in use"),
        ({"free_machines": 1, "admit": "whole"}, "give one goal"),
        ({"free_machines": 1, "drain": "x"}, "drain cannot be combined"),
    ],
)
def test_bad_goals(arguments, message):
    with pytest.raises(InputError, match=message):
        defrag(two_halves(), **arguments)


def test_the_command_takes_several_jobs_after_one_flag():
    words = ["defrag", str(UNTIDY), "--admit", "train-0", "train-1", "--time-limit", "600"]
    goal = json.loads(CliRunner().invoke(app, [*words, "--json"]).stdout)["outcomes"][0]["goal"]
    assert (goal["met"], goal["reached"], goal["move_cost"], goal["proved"]) == (True, 2, 5, True)
    printed = CliRunner().invoke(app, [*words, "--max-moves", "2"]).stdout
    assert "Goal not met" in printed and "3 moves would meet the goal" in printed


def shared_cards(count):
    """Each card is half taken, and the last job fits only once two halves share one."""
    machines = [machine(f"m{n}", [100]) for n in range(count)]
    running = [job(f"r{n}", 40 + n % 11, machine=f"m{n}", slots=[0]) for n in range(count)]
    return Instance(machines=machines, running=running, jobs=[job("whole", 100)])


@pytest.mark.parametrize(("goal", "moves"), [({"admit": "whole"}, 1), ({"free_machines": 30}, 30)])
def test_goals_are_met_and_proved_where_no_exact_model_fits(goal, moves):
    (outcome,) = defrag(shared_cards(400), **goal, work_limit=0.5).outcomes
    assert (outcome.goal.met, len(outcome.moves), outcome.goal.proved) == (True, moves, True)
