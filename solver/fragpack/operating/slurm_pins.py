"""`export_slurm`: pins only where Slurm's own order would start the job at once."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from fragpack.engine.searches.horizon import planned_starts
from fragpack.formats.legal_plan import Destination
from fragpack.formats.slurm.export import Pins
from fragpack.model import Instance, Job, Machine, Plan
from fragpack.model.jobs import only_on
from fragpack.model.room import excluding_rule
from fragpack.model.variants import Variant, in_each_shape

_MACHINE = "\0machine"  # No label of the user's starts so.


def export_slurm(instance: Instance, plan: Plan) -> str:
    """A plan as a script that pins each placed job to its nodes, if it is still pending.

    A job is left out, with an `InputWarning`, if its pin might strand it, or cross Slurm's plans
    for a job ahead of it. Raises `InputError` if the plan is not legal.
    """
    pins = Pins(instance, plan)
    if pins.spots:
        before = _starts(instance, {})
        while harmful := dict(_harmful(instance, pins.spots, before)):
            pins.leave_out(harmful)
    return pins.script()


def _starts(instance: Instance, pins: Mapping[str, Sequence[Destination]]) -> dict[str, float]:
    """By Slurm's job, in the order of its queue: when backfill would plan it to start."""
    spots = {spot.job.id: spot for each in pins.values() for spot in each}

    def pinned(job: Job) -> Job:
        if not (own := pins.get(_id_of(job))):
            return job
        if job.shapes and isinstance(chosen := own[0].job, Variant):
            job = job.model_copy(update={"shapes": [job.shapes[chosen.shape]]})
        hosts = [spots[job.id]] if job.id in spots else own
        return only_on(job, _MACHINE, {spot.machine.id for spot in hosts})

    machines = [
        each.model_copy(update={"labels": each.labels | {_MACHINE: each.id}})
        for each in instance.machines
    ]
    changes = {"machines": machines, "jobs": list(map(pinned, instance.jobs))}
    starts: dict[str, float] = defaultdict(lambda: math.inf)
    for job, start in planned_starts(instance.model_copy(update=changes), "slurm"):
        starts[_id_of(job)] = min(starts[_id_of(job)], start)
    return starts


def _id_of(job: Job) -> str:
    return job.group or job.id


def _harmful(
    instance: Instance, pins: Mapping[str, Sequence[Destination]], before: Mapping[str, float]
) -> Iterator[tuple[str, str]]:
    """The jobs that must lose their pins, and why."""
    if not pins:
        return
    jobs, delayed = {_id_of(job): job for job in instance.jobs}, None
    # Slurm chooses the nodes of an unpinned job that starts now, so any that suit it may be taken.
    in_doubt: dict[str, str] = {}
    sure = {spot.machine.id: spot.machine for spots in pins.values() for spot in spots}
    for id, start in _starts(instance, pins).items():
        if id not in pins:
            delayed = delayed or (id if start > before[id] else None)
            for name in _suiting(jobs[id], sure) if start <= instance.now else ():
                in_doubt[sure.pop(name).id] = id
        elif start > instance.now:
            yield id, "Slurm keeps that room for a job ahead of it"
        elif delayed:
            yield (
                id,
                f"with the plan's pins, job {delayed}, which is ahead of it, would start later",
            )
        elif rival := next(filter(None, (in_doubt.get(s.machine.id) for s in pins[id])), None):
            yield (
                id,
                f"Slurm may give that room to job {rival}, which is ahead of it and has no pin",
            )


def _suiting(job: Job, machines: Mapping[str, Machine]) -> list[str]:
    shapes: Sequence[Job] = in_each_shape(job) if job.shapes else [job]
    return [
        name
        for name, machine in machines.items()
        if not all(excluding_rule(shape, machine) for shape in shapes)
    ]
