"""The machines, the shapes and the jobs of a compiled problem."""

import math
from collections.abc import Hashable, Sequence

import numpy as np

from fragpack.engine.compiling.counters import compile_groups, compile_limits
from fragpack.engine.compiling.eligibility import compile_eligibility
from fragpack.engine.compiling.job_costs import job_costs, scaled_weights
from fragpack.engine.compiling.tables import floats, ints, matrix, numbered
from fragpack.model import Demand, Instance, Job, RunningJob, costs
from fragpack.model.room import Room
from fragpack.model.workload import workload_types_of
from fragpack_heuristics.arrays import NONE, Ints, first_places
from fragpack_heuristics.estimate import Estimator, Workload
from fragpack_heuristics.problem import Cost, Problem


def changeable_jobs(instance: Instance) -> list[RunningJob]:
    """The running jobs that a plan may move or evict. They follow the batch in the problem."""
    moves = instance.max_moves != 0
    return [
        job
        for job in instance.running
        if (job.preemptible or (job.movable and moves)) and not job.withheld
    ]


def extra_resources(instance: Instance) -> list[str]:
    """The names of the columns that follow CPU and memory in the compiled resource vectors."""
    jobs = (*instance.jobs, *changeable_jobs(instance))
    return sorted({name for job in jobs if job.resources for name in job.resources})


def compile_instance(instance: Instance, weights: dict[str, float] | None = None) -> Problem:
    """Machines and groups keep their order; jobs are the batch, then `changeable_jobs`."""
    weights = weights or costs.resolve_weights(instance)
    scaled, unit = scaled_weights(instance, weights)
    machines, running = instance.machines, changeable_jobs(instance)
    jobs, batch_size = [*instance.jobs, *running], len(instance.jobs)
    index = {machine.id: at for at, machine in enumerate(machines)}
    changeable = {job.id for job in running}
    fixed = [(job, index[job.machine]) for job in instance.running if job.id not in changeable]
    rooms = [Room.of(machine) for machine in machines]
    for job, machine in fixed:
        rooms[machine].take(job, job.slots)

    gpu_kind, gpu_types = numbered(machine.gpu_type for machine in machines)
    restriction, profile, eligibility = compile_eligibility(jobs, machines, gpu_kind)
    demand, _ = numbered(map(_demand_key, jobs))
    demands = [jobs[at] for at in first_places(demand).tolist()]
    _, first, shape = np.unique(
        demand * len(jobs) + restriction, return_index=True, return_inverse=True
    )
    extras = extra_resources(instance)
    width = max([1, *(len(machine.gpu_slots) for machine in machines)])
    # A job that wants more slots than any machine has needs no wider arrays to stay unplaced.
    slot_count = ints(min(job.gpu_count, width + 1) for job in demands)
    home_slots = np.full((len(jobs), slot_count.max(initial=1)), NONE, np.int8)
    home_slots[batch_size:] = matrix(
        [sorted(job.slots) for job in running], home_slots.shape[1], NONE
    )
    opening = floats(machine.activation_cost for machine in machines)
    held_on = np.array([room.jobs > 0 for room in rooms], bool)
    group, groups = compile_groups(instance, jobs, fixed, scaled["scatter"])
    limit_set, limits = compile_limits(instance, jobs, fixed, gpu_types)
    priced = job_costs(instance, running, weights, scaled)
    may_move = np.array([False] * batch_size + [job.movable for job in running], bool)
    most_moves = min(
        int(may_move.sum()), math.inf if instance.max_moves is None else instance.max_moves
    )

    return Problem(
        free=_resource_vectors(rooms, extras),
        slots=matrix([room.gpu_slots for room in rooms], width),
        gpu_kind=gpu_kind,
        profile=profile,
        activation=np.where(held_on, 0.0, scaled["activation"] * opening),
        demand=_resource_vectors(demands, extras)[demand[first]],
        units=_units(demands, gpu_types)[demand[first]],
        slot_count=slot_count[demand[first]],
        restriction=restriction[first],
        shape=shape,
        urgency=np.append(_urgency(instance.jobs), np.arange(batch_size, len(jobs))),
        group=group,
        limit_set=limit_set,
        penalty=priced.penalty,
        stage=priced.stage,
        stage_cost=priced.stage_cost,
        optional=np.array([True] * batch_size + [job.preemptible for job in running], bool),
        home=ints([NONE] * batch_size + [index[job.machine] for job in running]),
        home_slots=home_slots,
        may_move=may_move & (most_moves > 0),
        move_cost=priced.move_cost,
        eligibility=eligibility,
        groups=groups,
        limits=limits,
        max_moves=int(most_moves),
        estimator=_estimator(instance, gpu_types, scaled["fragmentation"]),
        unit=unit,
        offset=Cost(
            (0.0,) * priced.stage_count,
            priced.if_all_placed + weights["activation"] * math.fsum(opening[held_on]),
        ),
    )


def _demand_key(job: Job) -> Hashable:
    units, resources = job.gpu_units, job.resources
    return (
        job.cpu_units,
        job.memory_units,
        frozenset(units.items()) if isinstance(units, dict) else units,
        job.gpu_count,
        frozenset(resources.items()) if resources else None,
    )


def _urgency(jobs: Sequence[Job]) -> Ints:
    """By rank, then the latest start that meets the deadline, then priority, then file order."""
    latest = [math.inf if job.deadline is None else job.deadline - job.duration for job in jobs]
    keys = ([-job.priority for job in jobs], latest, [-job.rank for job in jobs])
    return np.lexsort(keys).argsort()


def _estimator(instance: Instance, gpu_types: Sequence[str | None], weight: float) -> Estimator:
    types = [kind for kind in workload_types_of(instance) if kind.probability * weight]
    accepts = [[kind.accepts(gpu_type) for gpu_type in gpu_types] for kind in types]
    return Estimator(
        Workload(
            cpu=ints(kind.cpu_units for kind in types),
            memory=ints(kind.memory_units for kind in types),
            units=_units(types, gpu_types),
            slot_count=ints(kind.gpu_count for kind in types),
            accepts=np.array(accepts, bool).reshape(len(types), len(gpu_types)),
            weight=weight * floats(kind.probability for kind in types),
            stranded=instance.incompatible_types == "stranded",
        )
    )


def _units(demands: Sequence[Demand], gpu_types: Sequence[str | None]) -> Ints:
    return matrix([[d.units_on(name) for name in gpu_types] for d in demands], len(gpu_types))


def _resource_vectors(holders: Sequence[Room | Job], extras: Sequence[str]) -> Ints:
    columns = [[each.cpu_units for each in holders], [each.memory_units for each in holders]]
    columns += [[each.resources.get(name, 0) for each in holders] for name in extras]
    return np.ascontiguousarray(np.array(columns, np.int64).T)
