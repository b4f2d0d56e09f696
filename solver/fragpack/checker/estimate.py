"""The fragmentation estimate, written as it is defined."""

from collections.abc import Iterable, Sequence

from fragpack.model import WorkloadType
from fragpack.model.room import Room


def machine_fragmentation(
    room: Room, workload_types: Sequence[WorkloadType], *, stranded: bool
) -> float:
    """The expected amount of a machine's free GPU that the next job cannot use."""
    gpu_type, free = room.machine.gpu_type, sum(room.gpu_slots)
    if not free:
        return 0.0
    total = 0.0
    for kind in workload_types:
        if not kind.accepts(gpu_type):
            lost = free if stranded else 0
        elif kind.cpu_units > room.cpu_units or kind.memory_units > room.memory_units:
            lost = free
        else:
            units = kind.units_on(gpu_type)
            usable = [slot for slot in room.gpu_slots if slot >= units]
            lost = free - sum(usable) if len(usable) >= kind.gpu_count else free
        total += kind.probability * lost
    return total


def fragmentation_by_machine(
    rooms: Iterable[Room], workload_types: Sequence[WorkloadType], *, stranded: bool
) -> dict[str, float]:
    """The estimate for each machine, by id."""
    known: dict[tuple[object, ...], float] = {}
    estimates = {}
    for room in rooms:
        key = (room.machine.gpu_type, room.cpu_units, room.memory_units, *sorted(room.gpu_slots))
        if key not in known:
            known[key] = machine_fragmentation(room, workload_types, stranded=stranded)
        estimates[room.machine.id] = known[key]
    return estimates
