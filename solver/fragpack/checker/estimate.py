"""The fragmentation estimate, written as it is defined: in all, by cause and by slot."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import accumulate
from typing import NamedTuple, TypeVar

from fragpack.model import Instance, WorkloadType
from fragpack.model.machine import Card
from fragpack.model.room import Room
from fragpack.model.workload import workload_types_of

_Figure = TypeVar("_Figure")
_Loss = tuple["_Want", Sequence[int], int, str | None]
"""A type; the slots without room for it, and their free units; and why it loses the rest, if so."""


class _Want(NamedTuple):
    """A workload type on one kind of card."""

    probability: float
    accepts: bool
    cpu_units: int
    memory_units: int
    gpu_units: int
    gpu_count: int
    demand: WorkloadType


def fragmentation_by_machine(instance: Instance, rooms: Iterable[Room]) -> dict[str, float]:
    """By id, the expected amount of each machine's free GPU that the next job cannot use."""
    return _by_machine(instance, rooms, _in_all, sorted)


def fragmentation_by_cause(
    instance: Instance, rooms: Iterable[Room]
) -> dict[str, dict[str, float]]:
    """Each machine's estimate, split into "slivers", "misaligned" and the causes of `_losses`."""
    return _by_machine(instance, rooms, _by_cause, sorted)


def fragmentation_by_slot(instance: Instance, rooms: Sequence[Room]) -> dict[str, list[float]]:
    """Each machine's estimate, split over the slots whose free units it counts."""
    return _by_machine(instance, rooms, _by_slot, list)


def _losses(room: Room, wants: Iterable[_Want]) -> Iterator[_Loss]:
    """The rule itself."""
    cpu_free, memory_free, slot_count = room.cpu_units, room.memory_units, len(room.gpu_slots)
    order = sorted(range(slot_count), key=room.gpu_slots.__getitem__)
    ascending = sorted(room.gpu_slots)
    below = [0, *accumulate(ascending)]
    for want in wants:
        _, accepts, cpu_units, memory_units, gpu_units, gpu_count, demand = want
        if room.holders and gpu_count:
            unusable = [slot for slot in order if not room.free_starts(demand, slot)]
            slivers = sum(room.gpu_slots[slot] for slot in unusable)
        else:
            too_small = bisect_left(ascending, gpu_units)
            unusable, slivers = order[:too_small], below[too_small]
        if not accepts:
            yield want, (), 0, "gpu_type"
        elif slot_count - len(unusable) < gpu_count:
            yield want, unusable, slivers, "too_few_cards"
        elif cpu_units > cpu_free:
            yield want, unusable, slivers, "cpu"
        elif memory_units > memory_free:
            yield want, unusable, slivers, "memory"
        else:
            yield want, unusable, slivers, None


def _in_all(room: Room, losses: Iterable[_Loss]) -> float:
    free, total = sum(room.gpu_slots), 0.0
    for want, _, slivers, cause in losses:
        total += want.probability * (free if cause else slivers)
    return total


def _by_cause(room: Room, losses: Iterable[_Loss]) -> dict[str, float]:
    free = sum(room.gpu_slots)
    lost: dict[str, float] = defaultdict(float)
    for want, unusable, slivers, cause in losses:
        misaligned = 0
        if room.holders:
            slots = (slot for slot in unusable if room.is_misaligned(want.demand, slot))
            misaligned = sum(room.gpu_slots[slot] for slot in slots)
            lost["misaligned"] += want.probability * misaligned
        lost["slivers"] += want.probability * (slivers - misaligned)
        if cause:
            lost[cause] += want.probability * (free - slivers)
    return lost


def _by_slot(room: Room, losses: Iterable[_Loss]) -> list[float]:
    lost = [0.0] * len(room.gpu_slots)
    for want, unusable, _, cause in losses:
        for slot in range(len(lost)) if cause else unusable:
            lost[slot] += want.probability * room.gpu_slots[slot]
    return lost


def _by_machine(
    instance: Instance,
    rooms: Iterable[Room],
    figure: Callable[[Room, Iterable[_Loss]], _Figure],
    arranged: Callable[[list[int]], list[int]],
) -> dict[str, _Figure]:
    """Rooms share a figure if their slots are equal once they are `arranged`."""
    stranded = instance.incompatible_types == "stranded"
    wants = cache(partial(_wants, workload_types_of(instance), stranded))
    known: dict[Hashable, _Figure] = {}
    figures = {}
    for room in rooms:
        key: tuple[object, ...] = (
            room.card,
            room.cpu_units,
            room.memory_units,
            *arranged(room.gpu_slots),
        )
        if room.holders:
            key += (*room.gpu_slots, repr(room.machine.offers))
            key += tuple(bool(holders) for card in room.holders for holders in card)
        if key not in known:
            known[key] = figure(
                room, _losses(room, wants(room.card) if any(room.gpu_slots) else ())
            )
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
            k,
        )
        for k in types
        if stranded or k.accepts_card(card)
    ]
