"""Where a cluster's free GPU is lost: the fragmentation estimate, split by place and by cause."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from fragpack.checker import Cluster
from fragpack.model import Instance, Plan, WorkloadType
from fragpack.model.errors import require_type
from fragpack.model.fields import Record
from fragpack.model.room import Room
from fragpack.model.workload import workload_types_of

CAUSES = {
    "slivers": "slivers",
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

    def __repr_args__(self) -> Iterator[tuple[str, Any]]:
        yield "total", self.total


def inspect(instance: Instance, plan: Plan | None = None) -> Inspection:
    """Say where free GPU is lost, after the plan or as the cluster stands.

    A unit that a workload type cannot use has one cause, the first that applies: the type wants
    another GPU type (only where that counts as stranded); the unit's slot has too little free;
    too few slots have enough; the machine is short of CPU; it is short of memory.
    """
    require_type("instance", instance, Instance)
    types, stranded = workload_types_of(instance), instance.incompatible_types == "stranded"
    known: dict[tuple[object, ...], dict[str, float]] = {}
    by_type: dict[str, list[Loss]] = defaultdict(list)
    for room in Cluster(instance, plan).require_legal().rooms.values():
        if not room.gpu_slots:
            continue
        key = (room.machine.gpu_type, room.cpu_units, room.memory_units, *sorted(room.gpu_slots))
        if key not in known:
            known[key] = _causes(room, types, stranded=stranded)
        by_type[room.machine.gpu_type or ""].append(_machine_loss(room, known[key]))
    machines = [loss for losses in by_type.values() for loss in losses]
    return Inspection(
        total=_summed("all", machines),
        gpu_types=_worst_first([_summed(name, losses) for name, losses in by_type.items()]),
        machines=_worst_first(machines),
    )


def _causes(room: Room, types: Sequence[WorkloadType], *, stranded: bool) -> dict[str, float]:
    gpu_type, free = room.machine.gpu_type, sum(room.gpu_slots)
    causes = dict.fromkeys(CAUSES, 0.0)
    for kind in types:
        if not kind.accepts(gpu_type):
            causes["gpu_type"] += kind.probability * free * stranded
            continue
        units = kind.units_on(gpu_type)
        large = [slot for slot in room.gpu_slots if slot >= units]
        causes["slivers"] += kind.probability * (free - sum(large))
        if len(large) < kind.gpu_count:
            causes["too_few_cards"] += kind.probability * sum(large)
        elif kind.cpu_units > room.cpu_units:
            causes["cpu"] += kind.probability * sum(large)
        elif kind.memory_units > room.memory_units:
            causes["memory"] += kind.probability * sum(large)
    return causes


def _machine_loss(room: Room, causes: dict[str, float]) -> Loss:
    return Loss(
        name=room.machine.id,
        machines=1,
        capacity=sum(room.machine.gpu_slots),
        free=sum(room.gpu_slots),
        cordoned=0 if room.machine.schedulable else sum(room.gpu_slots),
        lost=math.fsum(causes.values()),
        causes=causes,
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
