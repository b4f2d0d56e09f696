"""`export_slurm`: pins only where Slurm's own order would start the job at once."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

from fragpack.engine.searches.horizon import planned_starts
from fragpack.formats.legal_plan import Destination
from fragpack.formats.slurm.export import Pins
from fragpack.model import Instance, Job, Plan
from fragpack.model.jobs import Demand, only_on
from fragpack.model.room import Room, excluding_rule
from fragpack.model.variants import Variant, in_each_shape
from fragpack.operating.forecast.run import starts_until

_MACHINE = "\0machine"  # No label of the user's starts so.
_DEMAND = {*Demand.model_fields, "resources", "selector", "tolerations"}
_DELAYS = "with the plan's pins, job {}, which is ahead of it, would start later"
_Spots = Mapping[str, Sequence[Destination]]


def export_slurm(instance: Instance, plan: Plan) -> str:
    """A plan as a script that pins each placed job to its nodes, if it is still pending.

    A job is left out, with an `InputWarning`, if its pin might strand it, or cross Slurm's plans
    for a job ahead of it. Raises `InputError` if the plan is not legal.
    """
    pins = Pins(instance, plan)
    if pins.spots:
        before = _starts(instance, {})
        while harmful := (
            dict(_harmful(instance, pins.spots, before)) or _harmful_later(instance, pins.spots)
        ):
            pins.leave_out(harmful)
    return pins.script()


def _with_pins(instance: Instance, pins: _Spots) -> Instance:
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
    jobs = list(map(pinned, instance.jobs))
    return instance.model_copy(update={"machines": machines, "jobs": jobs})


def _starts(instance: Instance, pins: _Spots) -> dict[str, float]:
    """By Slurm's job, in the order of its queue: when backfill would plan it to start."""
    starts: dict[str, float] = defaultdict(lambda: math.inf)
    for job, start in planned_starts(_with_pins(instance, pins), "slurm"):
        starts[_id_of(job)] = min(starts[_id_of(job)], start)
    return starts


def _id_of(job: Job) -> str:
    return job.group or job.id


def _in_every_form(job: Job) -> Sequence[Job]:
    return in_each_shape(job) or [job]


def _harmful(
    instance: Instance, pins: _Spots, before: Mapping[str, float]
) -> Iterator[tuple[str, str]]:
    """The jobs that must lose their pins, and why."""
    if not pins:
        return
    jobs, delayed = defaultdict(list), None
    for job in instance.jobs:
        jobs[_id_of(job)].append(job)
    rivals = _UnpinnedJobs(instance, pins)
    for id, start in _starts(instance, pins).items():
        if id not in pins:
            delayed = delayed or (id if start > before[id] else None)
            if start <= instance.now:
                rivals.add(id, jobs[id])
        elif start > instance.now:
            yield id, "Slurm keeps that room for a job ahead of it"
        elif delayed:
            yield id, _DELAYS.format(delayed)
        elif rival := rivals.of(pins[id]):
            yield (
                id,
                f"Slurm may give that room to job {rival}, which is ahead of it and has no pin",
            )


def _harmful_later(instance: Instance, pins: _Spots) -> dict[str, str]:
    """The same for jobs ahead that join the queue later, by a begin time or a dependency."""
    places = {id: spots[0].job.queue_place or 0 for id, spots in pins.items()}
    last_place = max(places.values(), default=0)
    ends = (instance.now + (spots[0].job.duration or math.inf) for spots in pins.values())
    until = max(ends, default=instance.now)
    ahead = [job for job in instance.jobs if (job.queue_place or 0) <= last_place]
    coming = [j for j in ahead if j.withheld_until or instance.now < (j.arrival or 0) <= until]
    if not (pins and coming):
        return {}
    # Jobs behind every pin matter only where others wait for them.
    awaited = {name for job in coming for name in job.withheld_until}
    kept = awaited.union(map(_id_of, ahead))
    jobs = [job for job in instance.jobs if _id_of(job) in kept]
    head = instance.model_copy(update={"jobs": jobs})
    before, after = (starts_until(_with_pins(head, own), "slurm", until) for own in ({}, pins))
    harmful: dict[str, str] = {}
    for job in coming:
        if after.get(name := _id_of(job), math.inf) > before.get(name, math.inf):
            behind = [id for id, place in places.items() if place > (job.queue_place or 0)]
            parts = _in_every_form(job)
            in_the_way = [
                id
                for id in behind
                if any(not excluding_rule(p, spot.machine) for p in parts for spot in pins[id])
            ]
            harmful |= dict.fromkeys(in_the_way or behind, _DELAYS.format(name))
    return harmful


class _UnpinnedJobs:
    """Unpinned jobs that start now. Slurm chooses their nodes, so each may take any that holds it.

    Jobs must come in the queue's order.
    """

    def __init__(self, instance: Instance, pins: _Spots) -> None:
        hosts = {spot.machine.id: spot.machine for spots in pins.values() for spot in spots}
        self._free = {name: Room.of(machine) for name, machine in hosts.items()}
        self._spare = {name: Room.of(machine) for name, machine in hosts.items()}
        """What the pins and all rivals so far leave, on the machines where that is enough."""
        self._crowded_by: dict[str, str] = {}
        for job in instance.running:
            if job.machine in hosts:
                self._free[job.machine].take(job, job.slots, job.starts)
                self._spare[job.machine].take(job, job.slots, job.starts)
        for spot in chain.from_iterable(pins.values()):
            self._spare[spot.machine.id].take(spot.job, spot.slots, spot.starts)
        self._hosts: dict[str, list[str]] = {}

    def of(self, spots: Sequence[Destination]) -> str | None:
        """A job that may leave too little room for these."""
        return next(filter(None, (self._crowded_by.get(spot.machine.id) for spot in spots)), None)

    def add(self, id: str, members: Sequence[Job]) -> None:
        parts = [part for job in members for part in _in_every_form(job)]
        # A job has one part on a node at most, so like parts count once.
        for kind, part in {part.model_dump_json(include=_DEMAND): part for part in parts}.items():
            hosts = self._hosts.get(kind)
            if hosts is None:
                hosts = [name for name in self._spare if self._may_take(part, name)]
            self._hosts[kind] = hosts = [name for name in hosts if name in self._spare]
            for name in hosts:
                if (slots := _slots_in(self._spare[name], part)) is None:
                    del self._spare[name]
                    self._crowded_by[name] = id
                else:
                    self._spare[name].take(part, slots, None)

    def _may_take(self, part: Job, name: str) -> bool:
        room = self._free[name]
        return _slots_in(room, part) is not None and not excluding_rule(part, room.machine)


def _slots_in(room: Room, job: Job) -> list[int] | None:
    """The emptiest slots that hold the job, or None if it does not fit."""
    slots = sorted(room.slots_for(job), key=lambda slot: -room.gpu_slots[slot])[: job.gpu_count]
    return None if len(slots) < job.gpu_count or room.shortfall(job, slots, None) else slots
