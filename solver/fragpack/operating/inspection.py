"""Where a cluster's free GPU is lost: the fragmentation estimate, split by place and by cause."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import Field

from fragpack.checker import Cluster
from fragpack.checker.estimate import fragmentation_by_cause
from fragpack.engine.explanations.slices import SliceSurvey, survey_slices
from fragpack.model import Instance, Job, Plan, Service
from fragpack.model.fields import Record
from fragpack.model.room import Room
from fragpack.model.units import UNKNOWN, Units
from fragpack.model.workload import workload_types_of

CAUSES = {
    "slivers": "slivers",
    "misaligned": "misaligned slices",
    "too_few_cards": "too few cards",
    "cpu": "short of CPU",
    "memory": "short of memory",
    "gpu_type": "other GPU type",
}
"""Each cause, and what reports call it."""


class Loss(Record):
    """The GPU units of some machines: how many there are, are free, and are expected to be lost."""

    name: str
    """A machine's id, a GPU type ("" for machines without one), or "all"."""
    machines: int
    capacity: int
    free: int
    cordoned: int
    """The part of `free` that is on cordoned machines, where no job can be placed."""
    lost: float
    """The fragmentation estimate."""
    causes: dict[str, float]
    """`lost`, split by the keys of `CAUSES`."""


class Inspection(Record):
    """Losses of the machines that have GPUs. Each list has the largest loss first."""

    total: Loss
    gpu_types: list[Loss]
    machines: list[Loss]
    units: Units = UNKNOWN
    slices: list[SliceSurvey] = Field(default_factory=list)
    """The profiles in demand for which some schedulable card has the slices free, but no room."""

    def __repr_args__(self) -> Iterator[tuple[str, Any]]:
        yield "total", self.total


def inspect(instance: Instance, plan: Plan | None = None) -> Inspection:
    """Say where free GPU is lost, after the plan or as the cluster stands.

    A unit that a workload type cannot use has one cause, the first that applies: the type wants
    another GPU type (only where that counts as stranded); the unit's slot has too little free,
    or its free slices are misaligned; too few slots have enough; the machine is short of CPU;
    it is short of memory.
    """
    rooms = [r for r in Cluster(instance, plan).require_legal().rooms.values() if r.gpu_slots]
    causes = fragmentation_by_cause(instance, rooms)
    by_type: dict[str, list[Loss]] = defaultdict(list)
    for room in rooms:
        by_type[room.machine.gpu_type or ""].append(_machine_loss(room, causes[room.machine.id]))
    machines = [loss for losses in by_type.values() for loss in losses]
    return Inspection(
        total=_summed("all", machines),
        gpu_types=_worst_first([_summed(name, losses) for name, losses in by_type.items()]),
        machines=_worst_first(machines),
        units=instance.units,
        slices=_blocked_profiles(instance, rooms),
    )


def _blocked_profiles(instance: Instance, rooms: Sequence[Room]) -> list[SliceSurvey]:
    if not (rooms := [room for room in rooms if room.holders and room.machine.schedulable]):
        return []
    waiting: list[Job | Service] = [*instance.jobs, *instance.services]
    profiles = {each.profile for each in (*workload_types_of(instance), *waiting)}
    profiles.update(shape.profile for each in waiting for shape in each.shapes or ())
    surveys = (survey_slices(rooms, profile) for profile in sorted(filter(None, profiles)))
    return [survey for survey in surveys if survey.misaligned or survey.not_offered]


def _machine_loss(room: Room, causes: dict[str, float]) -> Loss:
    return Loss(
        name=room.machine.id,
        machines=1,
        capacity=sum(room.machine.gpu_slots),
        free=sum(room.gpu_slots),
        cordoned=0 if room.machine.schedulable else sum(room.gpu_slots),
        lost=math.fsum(causes.values()),
        causes=dict.fromkeys(CAUSES, 0.0) | causes,
    )


def _summed(name: str, losses: Sequence[Loss]) -> Loss:
    return Loss(
        name=name,
        machines=len(losses),
        capacity=sum(loss.capacity for loss in losses),
        free=sum(loss.free for loss in losses),
        cordoned=sum(loss.cordoned for loss in losses),
        lost=math.fsum(loss.lost for loss in losses),
        causes={cause: math.fsum(loss.causes[cause] for loss in losses) for cause in CAUSES},
    )


def _worst_first(losses: list[Loss]) -> list[Loss]:
    return sorted(losses, key=lambda loss: -loss.lost)
