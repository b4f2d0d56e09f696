"""Defragmenting and draining, against exhaustive search."""

import threading
from pathlib import Path

import pytest

from exhaustive import assert_every_move_pays, legal_plans, optimum
from fragpack import InputError, InputWarning, Instance, check, load
from fragpack.checker import Cluster
from fragpack.operating.chaining import apply
from fragpack.operating.defrag import defrag
from random_instances import tiny_instance

UNTIDY = load(Path(__file__).parents[2] / "instances" / "untidy.json")
EXACT = {"method": "cpsat", "work_limit": 20}


def cluster(slots, running, **fields):
    """`slots` by machine, and (id, machine, units) for jobs that all run on slot 0."""
    machines = [
        {"id": id, "cpu_units": 8, "memory_units": 8, "gpu_slots": s} for id, s in slots.items()
    ]
    jobs = [{"id": id, "machine": on, "slots": [0], "gpu_units": u} for id, on, u in running]
    return Instance(machines=machines, running=jobs, **{"jobs": []} | fields)


@pytest.fixture(scope="module")
def curve():
    return defrag(UNTIDY, [3, 1, 2], **EXACT)


def test_the_gang_needs_three_moves(curve):
    gains = [(o.max_moves, len(o.moves), o.jobs_admitted, o.machines_freed) for o in curve.outcomes]
    assert gains == [(1, 1, 0, 1), (2, 2, 0, 2), (3, 3, 2, 0)]
    assert (curve.movable, curve.pinned) == (10, 1)
    assert curve.outcomes[-1].fragmentation_before == curve.without_moves.fragmentation_after


def test_a_plan_applies_to_the_instance_as_given_only_on_request(curve):
    with pytest.raises(InputError, match="no movable running job"):
        apply(UNTIDY, curve.plan)
    after = apply(UNTIDY, curve.plan, allow_moves=True)
    assert Cluster(after).spots == Cluster(curve.instance, curve.plan).spots
    assert not any(job.movable for job in after.running)


def test_pinned_jobs_stay():
    result = defrag(UNTIDY, 3, pin=["serve-*", "tune-lora"], **EXACT)
    assert result.outcomes[0].jobs_admitted == 0
    assert not [move for move in result.plan.moves if move.job.startswith(("serve", "tune"))]


def test_a_pin_that_matches_nothing_warns():
    with pytest.warns(InputWarning, match="'pretrian'; did you mean 'pretrain'"):
        defrag(UNTIDY, 0, pin="pretrian", method="greedy")


@pytest.mark.parametrize("seed", range(12))
def test_each_budget_reaches_its_optimum_with_no_idle_move(seed):
    result = defrag(tiny_instance(seed, groups=seed % 2, moves=True), [1, 2], **EXACT)
    for outcome in (result.without_moves, *result.outcomes):
        assert check(outcome.instance, outcome.plan)
        assert outcome.total == pytest.approx(optimum(outcome.instance))
        assert_every_move_pays(outcome.instance, outcome.plan)


def test_a_tidy_cluster_is_left_alone_even_if_moves_are_free():
    running = [("x", "a", 50), ("y", "a", 50)]
    result = defrag(cluster({"a": [100], "b": [100]}, running, weights={"migration": 0}), **EXACT)
    assert (result.plan.moves, result.plan.status) == ([], "optimal")


@pytest.mark.parametrize("seed", range(24))
def test_a_machine_is_drained_if_any_moves_can_do_it(seed):
    instance = tiny_instance(seed, groups=seed % 2, moves=True)
    machine = next((job.machine for job in instance.running), "m0")
    (outcome,) = defrag(instance, drain=machine, **EXACT).outcomes

    def empties(instance, plan):
        return not Cluster(instance, plan).rooms[machine].jobs

    assert check(outcome.instance, outcome.plan)
    assert (
        bool(outcome.drained) == empties(outcome.instance, outcome.plan) != bool(outcome.blockers)
    )
    by_moves = outcome.instance.model_copy(update={"jobs": []})
    assert bool(outcome.drained) == any(empties(by_moves, p) for _, p in legal_plans(by_moves))
    assert outcome.drained or not outcome.moves
    assert (outcome.plan.lower_bound or 0) <= optimum(outcome.instance) + 1e-6


def test_a_drain_makes_room_by_moving_another_job_first():
    running = [("big", "a", 80), ("x", "b", 40), ("y", "c", 60)]
    instance = cluster({"a": [100], "b": [100], "c": [100]}, running)
    result = defrag(instance, [1, 2], drain="a", pin="y", **EXACT)
    short, enough = result.outcomes
    assert [(b.job, b.reason) for b in short.blockers] == [("big", "fragmented")]
    assert (short.drained, enough.drained) == ([], ["a"])
    assert [(move.job, move.machine) for move in enough.moves] == [("x", "c"), ("big", "b")]


def test_with_room_for_one_of_two_machines_one_is_drained():
    running = [("x", "a1", 60), ("y", "a2", 60)]
    instance = cluster({"a1": [100], "a2": [100], "b": [100]}, running)
    (outcome,) = defrag(instance, drain="a*", **EXACT).outcomes
    assert len(outcome.drained) == len(outcome.moves) == len(outcome.blockers) == 1


@pytest.mark.parametrize(
    ("machine", "budget", "blockers"),
    [
        ("b1", None, [("serve-search", "pinned")]),
        ("a1", 1, [("notebook-1", "max_moves"), ("serve-chat", "max_moves")]),
    ],
)
def test_a_drain_names_what_prevents_it(machine, budget, blockers):
    (outcome,) = defrag(UNTIDY, budget, drain=machine, method="greedy").outcomes
    assert [(blocker.job, blocker.reason) for blocker in outcome.blockers] == blockers


def test_a_cancelled_defragmentation_still_gives_a_legal_plan():
    cancel = threading.Event()
    cancel.set()
    result = defrag(UNTIDY, [2, 4], cancel=cancel, time_limit=1000)
    assert result.interrupted and result.plan.placements and check(result.instance, result.plan)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"drain": "a11"}, "unknown machine 'a11'; did you mean 'a1'"),
        ({"max_moves": [2, -1]}, "not -1"),
        ({"max_moves": 1.5}, "not 1.5"),
        ({"max_moves": []}, "at least one budget"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(InputError, match=message):
        defrag(UNTIDY, **arguments)


@pytest.mark.parametrize("option", ["pin", "drain", "admit"])
def test_a_name_must_be_text(option):
    with pytest.raises(TypeError, match="an id or a pattern must be text, not int"):
        defrag(Instance(machines=[], jobs=[]), **{option: [3]})
