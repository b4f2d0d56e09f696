"""Annealing one machine's load towards a low cost, less what its jobs are worth."""

from typing import NamedTuple

from fragpack_heuristics.arrays import Bools, Floats, Ints, SlotIndices
from fragpack_heuristics.kernels.jit import RandomState, below, entry_point, inlined, tolerated_loss
from fragpack_heuristics.kernels.rooms import (
    Tables,
    add_job,
    choose_slots,
    fragmentation,
    has_resources,
)

SCRATCH_ROWS = 2


class Market(NamedTuple):
    """The classes of machines, and the shapes on offer."""

    tables: Tables
    empty_rooms: Ints
    gpu_kind: Ints
    demand: Ints
    units: Ints
    slot_count: Ints
    by_units: Ints
    """[GPU kind, n]: the shapes, in ascending order of units."""
    allowed: Bools
    """[class, shape]"""
    supply: Ints
    worth: Floats
    shelf: Ints
    """Scratch: the shapes on offer to the class in hand."""
    random: RandomState


class Loads(NamedTuple):
    """Machine loads, one a row, and then the scratch rows."""

    machine_class: Ints
    size: Ints
    shapes: Ints
    """[load, n]"""
    slots: SlotIndices
    """[load × width of `shapes` + n, m]"""
    rooms: Ints
    fragmentation: Floats


@entry_point
def improve(market: Market, loads: Loads, temperatures: Floats, steps: int) -> None:
    """Replace each load by the best one found from it that has any job."""
    current, trial = len(temperatures), len(temperatures) + 1
    for best in range(len(temperatures)):
        machine_class = loads.machine_class[best]
        kind = market.gpu_kind[machine_class]
        on_offer = 0
        for shape in market.by_units[kind]:
            if market.allowed[machine_class, shape]:
                market.shelf[on_offer] = shape
                on_offer += 1
        _restock(market, loads, best, current)
        value = lowest = 1e300
        for step in range(steps):
            _copy(loads, current, trial)
            if step:
                _refill(market, loads, trial, kind, on_offer, _thin(market, loads, trial, kind))
            lost = fragmentation(market.tables, kind, loads.rooms, trial, market.demand.shape[1])
            new_value = lost if loads.size[trial] else 1e300
            for n in range(loads.size[trial]):
                new_value -= market.worth[loads.shapes[trial, n]]
            temperature = temperatures[best] * (1 - step / steps)
            if new_value <= value or new_value <= value + tolerated_loss(
                market.random, temperature
            ):
                current, trial, value = trial, current, new_value
                if value < lowest - 1e-9 or not step:
                    lowest, loads.fragmentation[best] = value, lost
                    _copy(loads, current, best)


@inlined
def _copy(loads: Loads, source: int, target: int) -> None:
    loads.size[target] = loads.size[source]
    for n in range(loads.size[source]):
        _copy_job(loads, source, n, target, n)
    for column in range(loads.rooms.shape[1]):
        loads.rooms[target, column] = loads.rooms[source, column]


@inlined
def _copy_job(loads: Loads, source: int, at: int, target: int, to: int) -> None:
    width = loads.shapes.shape[1]
    loads.shapes[target, to] = loads.shapes[source, at]
    for n in range(loads.slots.shape[1]):
        loads.slots[target * width + to, n] = loads.slots[source * width + at, n]


@inlined
def _add(market: Market, loads: Loads, row: int, at: int, kind: int, copies: int) -> None:
    shape, slots_at = loads.shapes[row, at], row * loads.shapes.shape[1] + at
    units, count = market.units[shape, kind], market.slot_count[shape]
    add_job(loads.rooms, row, market.demand, shape, units, count, loads.slots, slots_at, copies)
    loads.size[row] += copies


@inlined
def _in_supply(market: Market, loads: Loads, row: int, shape: int) -> bool:
    left = market.supply[shape]
    if left <= loads.size[row]:
        for n in range(loads.size[row]):
            left -= loads.shapes[row, n] == shape
    return left > 0


@inlined
def _restock(market: Market, loads: Loads, source: int, row: int) -> None:
    """Rebuild a load on an empty machine, without the jobs that have run out."""
    machine_class = loads.machine_class[source]
    loads.size[row] = 0
    for column in range(loads.rooms.shape[1]):
        loads.rooms[row, column] = market.empty_rooms[machine_class, column]
    for n in range(loads.size[source]):
        if _in_supply(market, loads, row, loads.shapes[source, n]):
            _copy_job(loads, source, n, row, loads.size[row])
            _add(market, loads, row, loads.size[row], market.gpu_kind[machine_class], 1)


@inlined
def _thin(market: Market, loads: Loads, row: int, kind: int) -> int:
    """Remove a few jobs, some with all that share their slot. Return how many."""
    before, first = loads.size[row], row * loads.shapes.shape[1]
    for _ in range(1 + below(market.random, 1 + below(market.random, 4))):
        if not loads.size[row]:
            break
        pick = below(market.random, loads.size[row])
        slot, whole = loads.slots[first + pick, 0], below(market.random, 2)
        for n in range(loads.size[row] - 1, -1, -1):
            if n == pick or (whole and loads.slots[first + n, 0] == slot):
                _add(market, loads, row, n, kind, -1)
                _copy_job(loads, row, loads.size[row], row, n)
    return before - loads.size[row]


@inlined
def _refill(market: Market, loads: Loads, row: int, kind: int, on_offer: int, removed: int) -> None:
    random, first_slot, width = market.random, market.demand.shape[1], loads.shapes.shape[1]
    wanted = width if below(random, 4) else below(random, removed + 2)
    rivals = 1 + below(random, 1 + below(random, 8))
    while wanted and loads.size[row] < width:
        wanted -= 1
        largest = 0
        for column in range(first_slot, loads.rooms.shape[1]):
            largest = max(largest, loads.rooms[row, column])
        end, beyond = 0, on_offer
        while end < beyond:
            middle = (end + beyond) >> 1
            if market.units[market.shelf[middle], kind] <= largest:
                end = middle + 1
            else:
                beyond = middle
        # The most valuable of a few that fit, drawn mostly from those that fill a slot.
        span, pick = 1 + ((end - 1) >> below(random, 3)), -1
        for attempt in range(rivals + 4 if end else 0):
            if attempt >= rivals and pick >= 0:
                break
            shape = market.shelf[end - 1 - below(random, span if attempt < rivals else end)]
            if (
                (pick < 0 or market.worth[shape] > market.worth[pick])
                and has_resources(loads.rooms, row, market.demand, shape)
                and _in_supply(market, loads, row, shape)
            ):
                pick = shape
        if pick < 0:
            return
        at, units, count = loads.size[row], market.units[pick, kind], market.slot_count[pick]
        loads.slots[row * width + at, 0] = -1
        if choose_slots(
            loads.rooms, row, first_slot, units, count, loads.slots, row * width + at, random
        ):
            loads.shapes[row, at] = pick
            _add(market, loads, row, at, kind, 1)
        else:
            wanted >>= 1
