"""One machine's free capacity inside a kernel: what fits, where, and what the rest costs.

A room is a row of free resources followed by free slot units.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fragpack_heuristics.arrays import NONE, Floats, Ints, SlotIndices
from fragpack_heuristics.estimate import Estimator
from fragpack_heuristics.kernels.jit import RandomState, below, inlined
from fragpack_heuristics.problem import CPU, MEMORY

_SLOT_AXIS = 2
_BUCKETS = 1024
_LAST = np.iinfo(np.int64).max


class Tables(NamedTuple):
    """The estimator's table, with lookups that need no binary search."""

    loss: Floats
    """[GPU kind, CPU step, memory step, column]: cost per free unit, then wide groups' weights."""
    steps: Ints
    """[axis, n]: the thresholds, then a sentinel, and last the axis' bucket shift."""
    buckets: NDArray[np.int16]
    """[axis, amount >> shift]: a step that is not above the amount's."""
    wide: Ints
    """[wide group, (units, count)]"""


def tables_of(estimator: Estimator) -> Tables:
    """Where the exact table is too large, a coarser one guides the search just as well."""
    steps_kept = 64
    while (table := estimator.table) is None:
        if not steps_kept:
            raise ValueError("too many GPU types to tabulate the estimate")
        types = estimator.workload
        coarse = {n: _coarsened(getattr(types, n), steps_kept) for n in ("cpu", "memory", "units")}
        estimator = Estimator(replace(types, **coarse))  # type: ignore[arg-type]
        steps_kept //= 2
    loss, levels = table.copy(), estimator.levels
    loss[..., :levels] = estimator.at_stake[:, None, None, None] - table[..., :levels]
    axes = (estimator.cpu_steps, estimator.memory_steps, estimator.unit_steps)
    steps = np.full((3, max(map(len, axes)) + 2), _LAST)
    buckets = np.zeros((3, _BUCKETS), np.int16)
    for axis, thresholds in enumerate(axes):
        shift = (int(thresholds.max(initial=0)) // _BUCKETS).bit_length()
        steps[axis, : len(thresholds)], steps[axis, -1] = thresholds, shift
        buckets[axis] = thresholds.searchsorted(np.arange(_BUCKETS) << shift, "right")
    wide = np.column_stack([estimator.wide_units, estimator.wide_count])
    return Tables(loss, steps, buckets, np.ascontiguousarray(wide))


def _coarsened(amounts: Ints, count: int) -> Ints:
    ordered = np.sort(amounts, axis=None)
    kept = ordered[np.arange(1, count + 1) * (len(ordered) - 1) // count]
    return kept[kept.searchsorted(amounts)]


@inlined
def _step(tables: Tables, axis: int, amount: int) -> int:
    shift = tables.steps[axis, tables.steps.shape[1] - 1]
    step = int(tables.buckets[axis, min(amount >> shift, _BUCKETS - 1)])
    while tables.steps[axis, step] <= amount:
        step += 1
    return step


@inlined
def fragmentation(tables: Tables, kind: int, rooms: Ints, row: int, first_slot: int) -> float:
    largest = 0
    for column in range(first_slot, rooms.shape[1]):
        largest = max(largest, rooms[row, column])
    if largest == 0:
        return 0.0
    cpu, memory = _step(tables, CPU, rooms[row, CPU]), _step(tables, MEMORY, rooms[row, MEMORY])
    cost = 0.0
    for column in range(first_slot, rooms.shape[1]):
        free = rooms[row, column]
        cost += free * tables.loss[kind, cpu, memory, _step(tables, _SLOT_AXIS, free)]
    levels = tables.loss.shape[3] - len(tables.wide)
    for group in range(len(tables.wide)):
        units = tables.wide[group, 0]
        if units > largest:
            break
        count = usable = 0
        for column in range(first_slot, rooms.shape[1]):
            large = rooms[row, column] >= units
            count += large
            usable += large * rooms[row, column]
        if count >= tables.wide[group, 1]:
            cost -= usable * tables.loss[kind, cpu, memory, levels + group]
    return cost


@inlined
def has_resources(rooms: Ints, row: int, demand: Ints, shape: int) -> bool:
    enough = True
    for resource in range(demand.shape[1]):
        enough &= rooms[row, resource] >= demand[shape, resource]
    return enough


@inlined
def choose_slots(
    rooms: Ints,
    row: int,
    first_slot: int,
    units: int,
    count: int,
    chosen: SlotIndices,
    at: int,
    random: RandomState,
) -> bool:
    """Write `count` usable slots to `chosen[at]`, ascending: mostly the tightest one."""
    width = rooms.shape[1] - first_slot
    if count == 1 and below(random, 8):
        best, least = NONE, _LAST
        for slot in range(width):
            free = rooms[row, first_slot + slot]
            if (free >= units) & (free < least):
                best, least = slot, free
        chosen[at, 0] = best
        return best != NONE
    usable = 0
    for slot in range(width):
        usable += rooms[row, first_slot + slot] >= units
    if usable < count:
        return False
    taken = 0
    for slot in range(width):
        if taken < count and rooms[row, first_slot + slot] >= units:
            if below(random, usable) < count - taken:
                chosen[at, taken] = slot
                taken += 1
            usable -= 1
    return True


@inlined
def add_job(
    rooms: Ints,
    row: int,
    demand: Ints,
    shape: int,
    units: int,
    count: int,
    chosen: SlotIndices,
    at: int,
    copies: int,
) -> None:
    """Take a job's demand out of the room, or with -1 copies give it back."""
    resources = demand.shape[1]
    for resource in range(resources):
        rooms[row, resource] -= copies * demand[shape, resource]
    for n in range(count):
        rooms[row, resources + chosen[at, n]] -= copies * units
