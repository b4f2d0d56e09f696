"""No plan proposes a move or an eviction that it could do without."""

from itertools import islice

import pytest

import fragpack
from exhaustive import assert_every_move_pays, legal_plans, plan_of
from fragpack.engine.compiling import compile_instance
from fragpack.engine.plans import checked_plan, layout_of
from fragpack.model import Instance
from fragpack.model.default_weights import resolve_weights
from fragpack.model.options import METHODS
from fragpack_heuristics import tidying
from random_instances import tiny_instance
from rule_cases import mover, plan_from
from small_cases import job, machine

FREE_MOVES = {"workload_types": [], "weights": {"activation": 0, "migration": 0}}


def tidied(instance, plan):
    problem = compile_instance(instance)
    layout = tidying.tidied(problem, layout_of(instance, problem, plan))
    return checked_plan(instance, problem, layout, resolve_weights(instance)).plan


def still_moving(instance, steps):
    return [move.job for move in tidied(instance, plan_from(instance, steps)).moves]


@pytest.mark.parametrize("method", METHODS)
def test_no_method_hands_back_the_idle_move_of_a_starting_plan(method):
    instance = Instance(
        machines=[machine("x", [100, 60]), machine("y", [60, 60], taints=["spot"])],
        running=[mover("needed", "x", 0, 60), mover("idle", "y", 0, 60, tolerations=["spot"])],
        jobs=[job("new", 100)],
        **FREE_MOVES,
    )
    start = plan_from(instance, "needed x 1, idle y 1, new x 0")
    plan = fragpack.solve(instance, method, work_limit=0.1, start=start)
    assert [move.job for move in plan.moves] == ["needed"] * len(plan.placements)
    assert plan.placements or method == "lookahead"  # It makes no use of a starting plan.


def test_a_chain_that_gains_nothing_goes_as_a_whole():
    # Each move alone looks needed: without it, one more machine is in use.
    instance = Instance(
        machines=[machine("x", [100]), machine("y", [100])],
        running=[mover("a", "x", 0, 30), mover("b", "x", 0, 30)],
        jobs=[],
        workload_types=[],
    )
    assert still_moving(instance, "a y 0, b y 0") == []


def test_a_move_that_only_lets_others_pass_stays():
    # In the end "aside" would fit at home again, but "in" needs its room before "out" has left.
    instance = Instance(
        machines=[machine("x", [100]), machine("y", [70]), machine("z", [40])],
        running=[mover("aside", "x", 0, 20), mover("out", "x", 0, 40), mover("in", "y", 0, 50)],
        jobs=[job("a", 30), job("b", 30)],
        **FREE_MOVES,
    )
    steps = "aside z 0, in x 0, out y 0, a x 0, b y 0"
    assert still_moving(instance, steps) == ["aside", "in", "out"]


@pytest.mark.parametrize(
    ("rule", "steps"),
    [({"max_per_machine": 1}, "old y 0, new x 1"), ({"same_label": "rack"}, "old y 0, new y 1")],
)
def test_a_move_that_a_group_needs_stays(rule, steps):
    instance = Instance(
        machines=[machine(name, labels={"rack": name}) for name in "xy"],
        running=[mover("old", "x", 0, group="g")],
        jobs=[job("new", 100, group="g")],
        groups=[{"id": "g"} | rule],
        **FREE_MOVES,
    )
    assert still_moving(instance, steps) == ["old"]


def test_any_plan_stays_legal_and_no_worse_and_keeps_only_moves_that_pay():
    dropped = kept = 0
    for seed in range(60):
        instance = tiny_instance(seed, groups=seed % 2, moves=True)
        plans = list(islice(legal_plans(instance), 400))
        for total, plan in plans[:: -(len(plans) // 12 + 1)]:
            result = tidied(instance, plan)
            assert result.objective.total <= total + 1e-6
            assert_every_move_pays(instance, result)
            dropped += len(plan.moves) - len(result.moves)
            kept += len(result.moves)
    assert dropped > 20 and kept > 20


def test_an_eviction_is_undone_where_the_newcomer_can_take_another_slot():
    spot = job("spot", 100, machine="x", slots=[0], preemptible=True)
    instance = Instance(machines=[machine("x")], running=[spot], jobs=[job("new", 100, rank=1)])
    plan = plan_of(instance, [fragpack.Placement(job="new", machine="x", slots=[0])], [], ["spot"])
    result = tidied(instance, plan)
    assert (result.evictions, result.placements[0].slots) == ([], [1])
