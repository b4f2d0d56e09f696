"""Explain, marginal scores, inspect, headroom and apply, against the checker."""

from itertools import combinations

import pytest

from exhaustive import plan_of
from fragpack import Group, InputError, Instance, Job, Placement, check, fragmentation, solve
from fragpack.checker import Cluster
from fragpack.model.room import excluding_rule
from fragpack.operating.capacity import headroom
from fragpack.operating.chaining import apply
from fragpack.operating.explanation import explain
from fragpack.operating.inspection import inspect
from fragpack.operating.marginal import ClusterState, marginal_score
from random_instances import tiny_instance


def solved(seeds, **features):
    for seed in range(seeds):
        instance = tiny_instance(seed, **features)
        yield instance, solve(instance, "greedy")


def all_spots(instance, job):
    for machine in instance.machines:
        for slots in combinations(range(len(machine.gpu_slots)), job.gpu_count):
            yield machine.id, list(slots)


def one_machine(slots, jobs=(), **fields):
    machine = {"id": "m", "cpu_units": 8, "memory_units": 8, "gpu_slots": slots}
    return Instance(machines=[machine | fields.pop("machine", {})], jobs=list(jobs), **fields)


def test_the_marginal_score_is_the_change_that_the_checker_sees():
    legal = illegal = 0
    for instance, plan in solved(60, groups=True):
        instance = instance.replace(
            groups=[group.model_copy(update={"min_placed": 0}) for group in instance.groups]
        )
        job = instance.jobs[0]
        others = [row for row in plan.placements if row.job != job.id]
        before = check(instance, plan_of(instance, others)).objective.model_dump()
        state = ClusterState(instance, plan_of(instance, others))
        for machine, slots in all_spots(instance, job):
            added = Placement(job=job.id, machine=machine, slots=slots)
            after = check(instance, plan_of(instance, [*others, added]))
            score = marginal_score(state, job, machine, slots)
            assert (score is not None) == after.feasible
            if score is None:
                illegal += 1
                continue
            change = {name: value - before[name] for name, value in after.objective}
            assert score.model_dump() == pytest.approx(change, abs=1e-6)
            legal += 1
    assert min(legal, illegal) > 50


def test_a_state_follows_what_is_placed_and_removed():
    first, second = (Job(id=name, gpu_units=60) for name in "ab")
    state = ClusterState(one_machine([100]))
    state.place(first, "m", [0])
    assert (state.free_slots("m"), marginal_score(state, second, "m", [0])) == ([40], None)
    with pytest.raises(InputError, match="'b' cannot go on 'm': gpu"):
        state.place(second, "m", [0])
    state.remove("a")
    assert marginal_score(state, second, "m", [0]) == marginal_score(
        state.instance, second, "m", [0]
    )


@pytest.mark.parametrize(
    ("machine", "slots", "message"),
    [("mm", [0], "unknown machine 'mm'"), ("m", [1], "has 1"), ("m", [], "needs 1 distinct")],
)
def test_a_spot_that_does_not_exist_is_an_error(machine, slots, message):
    with pytest.raises(InputError, match=message):
        marginal_score(one_machine([100]), Job(id="a", gpu_units=60), machine, slots)


def test_explain_accounts_for_every_machine_and_finds_the_best_spot():
    with_spots = 0
    for instance, plan in (*solved(25, groups=True), *solved(25, groups=True, moves=True)):
        reasons = {row.job: (row.reason, row.detail) for row in plan.unplaced}
        for job in (*instance.jobs, *instance.running):
            result = explain(instance, plan, job.id)
            assert sum(result.excluded.values()) + result.feasible == len(instance.machines)
            assert (result.reason, result.detail) == reasons.get(job.id, (None, None))
            state = ClusterState(instance, plan)
            if where := state.spot(job.id):
                assert (result.chosen.machine, result.chosen.slots) == where
                state.remove(job.id)
            scores = [marginal_score(state, job, *spot) for spot in all_spots(instance, job)]
            totals = sorted(score.total for score in scores if score is not None)
            assert [spot.score.total for spot in result.spots[:1]] == pytest.approx(totals[:1])
            with_spots += bool(totals)
    assert with_spots > 100


def test_explain_lists_alike_machines_once():
    instance = one_machine([100], [{"id": "job", "gpu_units": 50}], machine={"count": 4})
    result = explain(instance, solve(instance, "greedy"), "job")
    assert [(spot.machine, spot.alike) for spot in result.spots] == [("m-0", 3)]


def test_the_causes_sum_to_the_estimate():
    for instance, plan in solved(80):
        result, estimates = inspect(instance, plan), fragmentation(instance, plan)
        for loss in result.machines:
            assert sum(loss.causes.values()) == pytest.approx(estimates[loss.name])
        assert sum(loss.lost for loss in result.gpu_types) == pytest.approx(result.total.lost)
        assert result.total.lost == pytest.approx(plan.objective.fragmentation)


@pytest.mark.parametrize(
    ("kind", "causes"),
    [
        ({"gpu_units": 50}, {"slivers": 30}),
        ({"gpu_units": 50, "gpu_count": 2}, {"slivers": 30, "too_few_cards": 100}),
        ({"gpu_units": 50, "cpu_units": 9}, {"slivers": 30, "cpu": 100}),
        ({"gpu_units": 20, "memory_units": 9}, {"memory": 130}),
        ({"gpu_units": 20, "gpu_type": "other"}, {"gpu_type": 130}),
    ],
)
def test_each_cause(kind, causes):
    types = [kind | {"probability": 1}]
    instance = one_machine([100, 30], workload_types=types, incompatible_types="stranded")
    assert {name: lost for name, lost in inspect(instance).total.causes.items() if lost} == causes


def most_copies(job, room):
    """By trying every choice of slots."""
    best = 0
    for slots in combinations(range(len(room.gpu_slots)), job.gpu_count):
        if room.shortfall(job, slots, None) is None:
            room.take(job, slots, None)
            best = max(best, 1 + most_copies(job, room))
            room.release(job, slots, None)
    return best


def test_headroom_is_exact():
    counts = set()
    for instance, plan in solved(60):
        for job in instance.jobs[:2]:
            job = job.model_copy(update={"cpu_units": max(job.cpu_units, 2)})
            for when in (None, plan):
                rooms = Cluster(instance, when).rooms.values()
                open_rooms = [room for room in rooms if not excluding_rule(job, room.machine)]
                (answer,) = headroom(instance, job, when)
                assert answer.count == sum(most_copies(job, room) for room in open_rooms)
                counts.add(answer.count)
    assert len(counts) > 8


def test_headroom_needs_distinct_slots():
    # Ten pieces in one slot, but each job needs one of the three pieces in the other two.
    shape = Job(id="pair", gpu_units=10, gpu_count=2)
    assert headroom(one_machine([100, 20, 10]), shape)[0].count == 3


def test_a_shape_that_asks_for_nothing_has_no_limit():
    assert headroom(one_machine([100]), Job(id="nothing"))[0].count is None


def test_a_learned_type_tolerates_what_its_jobs_do():
    jobs = [{"id": "a", "gpu_units": 50, "tolerations": ["gpu"]}, {"id": "b", "gpu_units": 20}]
    answers = headroom(one_machine([100], jobs, machine={"taints": ["gpu"]}))
    assert {row.shape.gpu_units: (row.count, row.excluded) for row in answers} == {
        50: (2, 0),
        20: (0, 1),
    }


def test_apply_leaves_the_cluster_as_the_plan_does():
    for instance, plan in solved(60, groups=True):
        after = apply(instance, plan)
        assert Cluster(after).rooms == Cluster(instance, plan).rooms
        assert [job.id for job in after.jobs] == [row.job for row in plan.unplaced]
        assert not any(
            "movable" in job.model_fields_set for job in after.running[len(instance.running) :]
        )


def test_pending_jobs_keep_waiting_as_the_clock_advances():
    jobs = [{"id": "job", "gpu_units": 100, "count": 2}]
    instance = one_machine([100], jobs, now=5, next_batch=15)
    new = [Job(id="new", gpu_units=100, group="g")]
    after = apply(instance, solve(instance, "greedy"), now=25, jobs=new, groups=[Group(id="g")])
    assert (after.now, after.next_batch) == (25, 35)
    assert solve(after, "greedy").objective.waiting == (35 - 5) + (35 - 25)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"now": -1}, "before the instance's now"),
        ({"now": float("nan")}, "not a finite number"),
        ({"jobs": [Job(id="job")]}, "new job 'job': a running or pending job"),
        ({"jobs": [Job(id="new", group="g")]}, "unknown group 'g'"),
    ],
)
def test_apply_refuses(changes, message):
    instance = one_machine([100], [{"id": "job"}])
    with pytest.raises(InputError, match=message):
        apply(instance, solve(instance, "greedy"), **changes)
