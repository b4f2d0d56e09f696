"""The fragmentation estimate, written as it is defined: in all, by cause and by slot."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import accumulate
from typing import NamedTuple, TypeVar

from fragpack.model import Instance, WorkloadType
from fragpack.model.machine import Card
from fragpack.model.room import Room
from fragpack.model.workload import workload_types_of

_Figure = TypeVar("_Figure")
_Loss = tuple[float, int, str | None]
"""A type's probability; how many slots are too small for it; and why it loses the rest, if so."""


class _Want(NamedTuple):
    """A workload type on one kind of card."""

    probability: float
    accepts: bool
    cpu_units: int
    memory_units: int
    gpu_units: int
    gpu_count: int


def fragmentation_by_machine(instance: Instance, rooms: Iterable[Room]) -> dict[str, float]:
    """By id, the expected amount of each machine's free GPU that the next job cannot use."""
    return _by_machine(instance, rooms, _in_all)


def fragmentation_by_cause(
    instance: Instance, rooms: Iterable[Room]
) -> dict[str, dict[str, float]]:
    """Each machine's estimate, split into "slivers" and the causes that `_losses` names."""
    return _by_machine(instance, rooms, _by_cause)


def fragmentation_by_slot(instance: Instance, rooms: Sequence[Room]) -> dict[str, list[float]]:
    """Each machine's estimate, split over the slots whose free units it counts."""
    lost = _by_machine(instance, rooms, _by_free_units)
    return {r.machine.id: [lost[r.machine.id][free] for free in r.gpu_slots] for r in rooms}


def _losses(room: Room, slots: Sequence[int], wants: Iterable[_Want]) -> Iterator[_Loss]:
    """The rule itself. `slots` has the room's free units, from the fewest up."""
    cpu_free, memory_free, slot_count = room.cpu_units, room.memory_units, len(slots)
    for probability, accepts, cpu_units, memory_units, gpu_units, gpu_count in wants:
        too_small = bisect_left(slots, gpu_units)
        if not accepts:
            yield probability, 0, "gpu_type"
        elif slot_count - too_small < gpu_count:
            yield probability, too_small, "too_few_cards"
        elif cpu_units > cpu_free:
            yield probability, too_small, "cpu"
        elif memory_units > memory_free:
            yield probability, too_small, "memory"
        else:
            yield probability, too_small, None


def _in_all(slots: Sequence[int], losses: Iterable[_Loss]) -> float:
    slivers, free, total = [0, *accumulate(slots)], sum(slots), 0.0
    for probability, too_small, cause in losses:
        total += probability * (free if cause else slivers[too_small])
    return total


def _by_cause(slots: Sequence[int], losses: Iterable[_Loss]) -> dict[str, float]:
    slivers, free = [0, *accumulate(slots)], sum(slots)
    lost: dict[str, float] = defaultdict(float)
    for probability, too_small, cause in losses:
        lost["slivers"] += probability * slivers[too_small]
        if cause:
            lost[cause] += probability * (free - slivers[too_small])
    return lost


def _by_free_units(slots: Sequence[int], losses: Iterable[_Loss]) -> dict[int, float]:
    """What a slot with so many units free loses."""
    lost = [0.0] * len(slots)
    for probability, too_small, cause in losses:
        for at, free in enumerate(slots if cause else slots[:too_small]):
            lost[at] += probability * free
    return dict(zip(slots, lost, strict=True))


def _by_machine(
    instance: Instance,
    rooms: Iterable[Room],
    figure: Callable[[Sequence[int], Iterable[_Loss]], _Figure],
) -> dict[str, _Figure]:
    stranded = instance.incompatible_types == "stranded"
    wants = cache(partial(_wants, workload_types_of(instance), stranded))
    known: dict[tuple[object, ...], _Figure] = {}
    figures = {}
    for room in rooms:
        card, slots = room.card, sorted(room.gpu_slots)
        if (key := (card, room.cpu_units, room.memory_units, *slots)) not in known:
            known[key] = figure(slots, _losses(room, slots, wants(card) if any(slots) else ()))
        figures[room.machine.id] = known[key]
    return figures


def _wants(types: Sequence[WorkloadType], stranded: bool, card: Card) -> list[_Want]:
    """A type that wants another GPU counts only where the instance calls that stranded."""
    return [
        _Want(
            k.probability,
            k.accepts_card(card),
            k.cpu_units,
            k.memory_units,
            k.units_on_card(card),
            k.gpu_count,
        )
        for k in types
        if stranded or k.accepts_card(card)
    ]
