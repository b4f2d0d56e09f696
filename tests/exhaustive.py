"""The optimum of a tiny instance by trying every plan, judged by the checker alone."""

import math
from itertools import combinations, product

import fragpack
from fragpack.checker import Cluster, check, objective_of, stages_of
from fragpack.model import Eviction, Placement, Plan, Unplaced
from fragpack.model.default_weights import resolve_weights
from fragpack.model.room import excluding_rule
from fragpack.model.variants import in_each_shape, members_of


def optimum(instance):
    """The total of the best legal plan."""
    return best_levels(instance)[-1]


def best_levels(instance):
    """The best legal plan's value at each stage, and then its total."""
    total, plan = min(legal_plans(instance), key=lambda pair: ranking(*pair))
    return (*(round(stage.value, 9) for stage in plan.stages), total)


def ranking(total, plan):
    """Lower is better."""
    return (*(round(level, 9) for stage in plan.stages for level in stage.levels), total)


def all_levels(instance):
    return {
        (*(round(s.value, 9) for s in plan.stages), total) for total, plan in legal_plans(instance)
    }


def legal_plans(instance, reservations=()):
    """Every legal plan with its total. Of the orders that end alike, one stands for all."""
    weights = resolve_weights(instance)
    rooms = Cluster(instance).rooms
    for evicted in _eviction_sets([job for job in instance.running if job.preemptible], rooms):
        movable = [job for job in instance.running if job.movable and job.id not in evicted]
        for moves in _move_sequences(movable, instance.max_moves, rooms, [], set()):
            for placements in _with_replicas(instance, rooms):
                plan = plan_of(instance, placements, moves, evicted)
                plan = plan.model_copy(update={"reservations": reservations})
                cluster = Cluster(instance, plan)
                if not cluster.violations:
                    plan = plan.model_copy(update={"stages": stages_of(cluster)})
                    yield objective_of(cluster, weights).total, plan


def plan_of(instance, placements, moves=(), evicted=()):
    """The plan that leaves the rest of the batch out."""
    placed = {row.job for row in placements}
    placed |= {row.job.removesuffix("-0") for row in placements if row.shape is not None}
    unplaced = [Unplaced(job=job.id) for job in instance.jobs if job.id not in placed]
    evictions = [Eviction(job=job) for job in evicted]
    return Plan(placements=placements, unplaced=unplaced, moves=list(moves), evictions=evictions)


def _eviction_sets(jobs, rooms):
    for count in range(len(jobs) + 1):
        for victims in combinations(jobs, count):
            for job in victims:
                rooms[job.machine].release(job, job.slots, job.starts)
            yield [job.id for job in victims]
            for job in victims:
                rooms[job.machine].take(job, job.slots, job.starts)


def _move_sequences(movable, budget, rooms, moves, seen):
    """Each set of moves that some order carries out. `rooms` show its outcome when it is given."""
    outcome = frozenset((row.job, row.machine, *row.slots, *(row.starts or ())) for row in moves)
    if outcome in seen:
        return
    seen.add(outcome)
    yield moves
    if len(moves) == budget:
        return
    for job in movable:
        if all(row.job != job.id for row in moves):
            rooms[job.machine].release(job, job.slots, job.starts)
            for move in _visit_spots(job, rooms):
                if _spot(move) != _spot(job):
                    yield from _move_sequences(movable, budget, rooms, [*moves, move], seen)
            rooms[job.machine].take(job, job.slots, job.starts)


def _with_replicas(instance, rooms):
    replicas = [each for service in instance.services for each in in_each_shape(service)]
    for placements in _placements(instance.jobs, rooms):
        for more in _replicas(replicas, rooms, len(placements)):
            yield [*placements, *more]


def _replicas(kinds, rooms, number, least_spot=()):
    """As many of each kind as have room, each set of spots in one order only."""
    if not kinds:
        yield []
        return
    yield from _replicas(kinds[1:], rooms, number)
    choice = {"job": f"replica{number}", "service": kinds[0].service, "shape": kinds[0].shape}
    for row in _visit_spots(kinds[0], rooms):
        if (spot := _spot(row)) >= least_spot:
            for rest in _replicas(kinds, rooms, number + 1, spot):
                yield [row.model_copy(update=choice), *rest]


def _placements(jobs, rooms):
    if not jobs:
        yield []
        return
    yield from _placements(jobs[1:], rooms)
    shapes = [members_of(whole)[1] for whole in in_each_shape(jobs[0])]
    for members in shapes or [jobs[:1]]:
        for rows in _all_placed(members, rooms):
            for rest in _placements(jobs[1:], rooms):
                yield [*rows, *rest]


def _all_placed(members, rooms):
    if not members:
        yield []
        return
    for row in _visit_spots(members[0], rooms):
        for rest in _all_placed(members[1:], rooms):
            yield [row.model_copy(update={"shape": getattr(members[0], "shape", None)}), *rest]


def _visit_spots(job, rooms):
    """Put the job on each spot that has room for it, for as long as the caller looks."""
    for name, room in rooms.items():
        if excluding_rule(job, room.machine) is None:
            for slots in combinations(range(len(room.gpu_slots)), job.gpu_count):
                allowed = [room.machine.starts_of(job.profile, slot) for slot in slots]
                for starts in product(*allowed) if job.profile else [None]:
                    if room.shortfall(job, slots, starts) is None:
                        room.take(job, slots, starts)
                        yield Placement(job=job.id, machine=name, slots=slots, starts=starts)
                        room.release(job, slots, starts)


def _spot(row):
    return row.machine, sorted(zip(row.slots, row.starts or row.slots, strict=True))


def assert_every_move_pays(instance, plan):
    total = check(instance, plan).objective.total
    for move in plan.moves:
        rest = [other for other in plan.moves if other is not move]
        verdict = check(instance, plan.model_copy(update={"moves": rest}))
        assert not verdict.feasible or verdict.objective.total > total + 1e-9


def assert_no_eviction_can_be_undone(instance, plan):
    for count in range(len(plan.evictions)):
        for kept in combinations(plan.evictions, count):
            assert not check(instance, plan.model_copy(update={"evictions": list(kept)})).feasible


def disagreements(instance):
    """Where a method's plan, bound or claim is at odds with trying every plan."""
    reservations = fragpack.solve(instance, "greedy").reservations
    plans = list(legal_plans(instance, reservations))
    best = min(ranking(total, plan) for total, plan in plans)
    for method in ("auto", "cpsat", "greedy"):
        plan = fragpack.solve(instance, method, time_limit=60, workers=1)
        found = ranking(plan.objective.total, plan)
        if plan.warnings or not check(instance, plan):
            yield f"{method}: {plan.warnings or 'the checker refuses the plan'}"
        elif plan.reservations != reservations:
            yield f"{method}: other reservations than greedy's"
        elif method != "greedy" and (plan.status != "optimal" or not _are_close(found, best)):
            yield f"{method}: {plan.status} at {found}, but the best is {best}"


def _are_close(levels, others):
    pairs = zip(levels, others, strict=True)
    return all(math.isclose(own, other, rel_tol=2e-7, abs_tol=1e-9) for own, other in pairs)
