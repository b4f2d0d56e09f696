"""The fragmentation estimate, written as it is defined."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import cache, partial
from itertools import accumulate
from typing import NamedTuple

from fragpack.model import WorkloadType
from fragpack.model.room import Room


class _Want(NamedTuple):
    """A workload type on one type of GPU."""

    probability: float
    accepts: bool
    cpu_units: int
    memory_units: int
    gpu_units: int
    gpu_count: int


def _wants(workload_types: Sequence[WorkloadType], gpu_type: str | None) -> list[_Want]:
    return [
        _Want(
            k.probability,
            k.accepts(gpu_type),
            k.cpu_units,
            k.memory_units,
            k.units_on(gpu_type),
            k.gpu_count,
        )
        for k in workload_types
    ]


def _estimate(room: Room, wants: Sequence[_Want], stranded: bool) -> float:
    """The expected amount of a machine's free GPU that the next job cannot use."""
    slots, free, total = sorted(room.gpu_slots), sum(room.gpu_slots), 0.0
    slivers = [0, *accumulate(slots)]
    for probability, accepts, cpu_units, memory_units, gpu_units, gpu_count in (
        wants if free else ()
    ):
        too_small = bisect_left(slots, gpu_units)
        if not accepts:
            lost = free if stranded else 0
        elif cpu_units > room.cpu_units or memory_units > room.memory_units:
            lost = free
        else:
            lost = slivers[too_small] if len(slots) - too_small >= gpu_count else free
        total += probability * lost
    return total


def fragmentation_by_machine(
    rooms: Iterable[Room], workload_types: Sequence[WorkloadType], *, stranded: bool
) -> dict[str, float]:
    """The estimate for each machine, by id."""
    wants = cache(partial(_wants, workload_types))
    known: dict[tuple[object, ...], float] = {}
    estimates = {}
    for room in rooms:
        key = (room.machine.gpu_type, room.cpu_units, room.memory_units, *sorted(room.gpu_slots))
        if key not in known:
            known[key] = _estimate(room, wants(room.machine.gpu_type), stranded)
        estimates[room.machine.id] = known[key]
    return estimates


def machine_fragmentation(room: Room, types: Sequence[WorkloadType], *, stranded: bool) -> float:
    return _estimate(room, _wants(types, room.machine.gpu_type), stranded)
