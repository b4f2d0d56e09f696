"""Each move operator by itself: it makes the change that it is for, and keeps every rule."""

import pytest

from exhaustive import plan_of
from fragpack import Instance, Placement
from fragpack.engine.compiling import compile_instance, expanded
from fragpack.engine.plans import checked_plan, layout_of
from fragpack.model.default_weights import resolve_weights
from fragpack_heuristics import core
from fragpack_heuristics.greedy import greedy_layout
from random_instances import (
    busy_choice_instance,
    busy_cut_instance,
    busy_lending_instance,
    fleet_instance,
)
from rule_cases import mover, plan_from
from small_cases import job, machine

OPERATORS = [
    "Exchange",
    "EjectionChain",
    "PlaceGang",
    "ReturnHome",
    "EmptyMachine",
    "MergeMachines",
]


def run(name, instance, start=None, temperature=0.0):
    weights, instance = resolve_weights(instance), expanded(instance)
    problem = compile_instance(instance)
    layout = layout_of(instance, problem, start) if start else greedy_layout(problem)
    state = core.State(problem, layout)
    insertion = core.Insertion(core.Draws(state, core.Random(1)))
    operator = getattr(core, name)(insertion)
    core.Metropolis(insertion).run(operator, 1500, temperature)
    return checked_plan(instance, problem, state.layout(), weights).plan, operator


@pytest.mark.parametrize("name", OPERATORS)
def test_however_hot_it_leaves_a_legal_plan(name):
    accepted = 0
    for seed in range(25):
        instance = fleet_instance(seed, whole=seed % 2 == 0, moves=True, machine_count=8)
        if name != "PlaceGang" or any(each.group for each in instance.jobs):
            start = run("EjectionChain", instance, temperature=1e9)[0]
            accepted += run(name, instance, start, 1e9)[1].accepted
    assert accepted > 0


@pytest.mark.parametrize("name", [*OPERATORS, "Reshape"])
@pytest.mark.parametrize("draw", [busy_choice_instance, busy_lending_instance, busy_cut_instance])
def test_however_hot_it_keeps_the_rules_of_choices_lending_and_cut_cards(draw, name):
    accepted = 0
    for seed in range(0, 36, 3):
        instance = draw(seed).model_copy(update={"patience": False})
        accepted += run(name, instance, None, 1e9)[1].accepted
    assert accepted > 0


def test_reshaping_frees_the_card_that_another_job_needs():
    instance = Instance(
        machines=[machine("x", [100], gpu_type="X"), machine("y", [100], gpu_type="Y")],
        jobs=[job("either", 100, shapes=[{"gpu_type": "X", "cost": 9}, {"gpu_type": "Y"}])],
    )
    start = plan_of(instance, [Placement(job="either", machine="x", slots=[0], shape=0)])
    assert [row.shape for row in run("Reshape", instance, start)[0].placements] == [1]


def test_exchange_trades_two_jobs_to_admit_a_third():
    sizes = {"a": 40, "b": 40, "c": 60, "d": 60}
    instance = Instance(
        machines=[machine(m, [100]) for m in "xy"], jobs=[job(*pair) for pair in sizes.items()]
    )
    assert not run("Exchange", instance, plan_from(instance, "a x 0, b x 0, c y 0"))[0].unplaced


def test_an_ejection_chain_makes_two_moves_in_an_order_that_works():
    instance = Instance(
        machines=[machine("x", [100]), machine("y", [70]), machine("z", [40])],
        running=[mover("first", "x", 0, 70), mover("second", "y", 0, 40)],
        jobs=[job("new", 100)],
    )
    plan, _ = run("EjectionChain", instance)
    assert [move.job for move in plan.moves] == ["second", "first"] and not plan.unplaced


def test_a_gang_is_placed_by_shifting_what_blocks_its_rack():
    racks = {"x": "1", "y": "1", "z": "2"}
    instance = Instance(
        machines=[machine(m, [100], labels={"rack": rack}) for m, rack in racks.items()],
        jobs=[job("small", 50), job("gang", 100, machine_count=2, same_label="rack")],
    )
    assert not run("PlaceGang", instance, plan_from(instance, "small x 0"))[0].unplaced


def test_returning_home_shifts_an_eviction_to_a_cheaper_job():
    spot = {"slots": [0], "preemptible": True}
    instance = Instance(
        machines=[machine(m, [100]) for m in "xy"],
        running=[
            job("dear", 100, machine="x", evict_cost=9, **spot),
            job("cheap", 100, machine="y", evict_cost=1, **spot),
        ],
        jobs=[job("urgent", 100, rank=1)],
    )
    start = plan_of(instance, [Placement(job="urgent", machine="x", slots=[0])], [], ["dear"])
    assert [row.job for row in run("ReturnHome", instance, start)[0].evictions] == ["cheap"]


@pytest.mark.parametrize(("name", "slots"), [("EmptyMachine", 100), ("MergeMachines", 50)])
def test_two_light_machines_become_one(name, slots):
    machines = [machine("x", [slots]), machine("y", [slots]), machine("idle", [100])]
    instance = Instance(machines=machines, jobs=[job("a", 50), job("b", 50)])
    plan, _ = run(name, instance, plan_from(instance, "a x 0, b y 0"))
    assert len({row.machine for row in plan.placements}) == 1
