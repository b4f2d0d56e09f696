"""The slices of cut cards: which instances still fit, where, and what the rest is worth.

`cuts.py` says how slices and positions are written as numbers.
"""

import cython
import numpy as np

from fragpack_heuristics import cuts
from fragpack_heuristics.arrays import Ints
from fragpack_heuristics.problem import Problem

if not cython.compiled:
    from fragpack_heuristics.core.native import (
        NONE,
        Bool,
        Float,
        FloatArray,
        FloatTable,
        FrozenIntTable,
        Int,
        IntArray,
        IntTable,
        Void,
    )

SLOT_MASK = cython.declare(Int, cuts.START_STEP - 1)
START_SHIFT = cython.declare(Int, cuts.START_STEP.bit_length() - 1)
DIGIT = cython.declare(Int, cuts.SLICE_BITS)
EVERY_SLICE = cython.declare(Int, cuts.slice_set(range(cuts.MOST_SLICES)))


@cython.cfunc
@cython.nogil
def slot_at(position: Int) -> Int:
    return NONE if position == NONE else position & SLOT_MASK


@cython.cfunc
@cython.nogil
def covered_at_all(digits: Int) -> Int:
    """The set with each slice once, however often it is taken."""
    return (digits | digits >> 1 | digits >> 2 | digits >> 3) & EVERY_SLICE


@cython.cfunc
@cython.nogil
def slice_count(digits: Int) -> Int:
    count: Int = 0
    while digits:
        count += 1
        digits &= digits - 1
    return count


@cython.final
@cython.cclass
class Slices:
    """Works on the rows of `Rooms`, whose last columns are each card's taken slices."""

    room: IntTable
    first_slot: Int
    first_taken: Int
    machine: IntArray
    """Per row, the machine whose cards it has."""
    is_cut: IntArray
    cut: FrozenIntTable
    unloaded: FrozenIntTable
    size: FrozenIntTable
    starts: FrozenIntTable
    # The workload types that accept some cut card, by profile: that, CPU, memory and slot count.
    types: IntTable
    type_weight: FloatTable
    stranded_cost: FloatArray

    def __init__(self, problem: Problem, room: Ints) -> None:
        machines, types = problem.machines, problem.estimator.workload
        self.room, self.first_slot = room, machines.free.shape[1]
        self.first_taken = self.first_slot + machines.most_slots
        self.machine = np.arange(len(room)).clip(max=len(machines) - 1)
        self.is_cut = machines.is_cut.astype(np.int64)
        self.cut, self.unloaded = map(np.ascontiguousarray, (machines.cut, machines.taken))
        self.size, self.starts = problem.cuts.size, problem.cuts.starts
        rows = np.flatnonzero(
            types.accepts[:, np.unique(machines.gpu_kind[machines.is_cut])].any(1)
        )
        types = types.take(rows[types.mig_profile[rows].argsort()])
        self.types = np.column_stack([types.mig_profile, types.cpu, types.memory, types.slot_count])
        self.type_weight = np.ascontiguousarray((types.accepts * types.weight[:, None]).T)
        self.stranded_cost = problem.estimator.stranded_cost

    @cython.cfunc
    @cython.nogil
    def _cut_of(self, row: Int, slot: Int) -> Int:
        return self.cut[self.machine[row], slot]

    @cython.cfunc
    @cython.nogil
    def _taken(self, row: Int, slot: Int) -> Int:
        return self.room[row, self.first_taken + slot]

    @cython.cfunc
    @cython.nogil
    def _covered(self, cut: Int, profile: Int, start: Int) -> Int:
        return (
            EVERY_SLICE & ((cython.cast(Int, 1) << DIGIT * self.size[cut, profile]) - 1)
        ) << DIGIT * start

    @cython.cfunc
    @cython.nogil
    def _starts_beside(self, cut: Int, profile: Int, taken: Int) -> Int:
        found: Int = self.starts[cut, profile]
        busy: Int = covered_at_all(taken)
        for offset in range(self.size[cut, profile]):
            found &= ~(busy >> DIGIT * offset)
        return found

    # What fits.

    @cython.cfunc
    @cython.nogil
    def free_starts(self, profile: Int, row: Int, slot: Int) -> Int:
        """As a set of slices."""
        return self._starts_beside(self._cut_of(row, slot), profile, self._taken(row, slot))

    @cython.cfunc
    @cython.nogil
    def is_free(self, profile: Int, row: Int, position: Int) -> Bool:
        starts: Int = self.free_starts(profile, row, position & SLOT_MASK)
        return starts >> DIGIT * (position >> START_SHIFT) & 1 == 1

    @cython.cfunc
    @cython.nogil
    def copies(self, profile: Int, row: Int, slot: Int) -> Int:
        """Instances are equally long, so the first start that is free is always a best one."""
        cut: Int = self._cut_of(row, slot)
        taken: Int = self._taken(row, slot)
        count: Int = 0
        starts: Int = self._starts_beside(cut, profile, taken)
        while starts:
            taken += self._covered(cut, profile, self.next_start(starts, NONE))
            starts = self._starts_beside(cut, profile, taken)
            count += 1
        return count

    @cython.cfunc
    @cython.nogil
    def overlap(self, row: Int, slot: Int) -> Int:
        """How many slices are taken more than once."""
        taken: Int = self._taken(row, slot)
        return slice_count(covered_at_all(taken - covered_at_all(taken)))

    @cython.cfunc
    @cython.nogil
    def rank(self, row: Int, slot: Int, other: Int) -> Int:
        """Orders two cards that have equal units free; 0 if they could hold the same."""
        if self._taken(row, slot) != self._taken(row, other):
            return self._taken(row, slot) - self._taken(row, other)
        return self._cut_of(row, slot) - self._cut_of(row, other)

    # Choosing a start.

    @cython.cfunc
    @cython.nogil
    def next_start(self, starts: Int, after: Int) -> Int:
        """Of a set that is not empty. After the last comes the first."""
        start: Int = after + 1 if starts >> DIGIT * (after + 1) else 0
        while not starts >> DIGIT * start & 1:
            start += 1
        return start

    @cython.cfunc
    @cython.nogil
    def tightest_start(self, profile: Int, row: Int, slot: Int) -> Int:
        """The free start that leaves most others, weighed by their sizes; or NONE."""
        cut: Int = self._cut_of(row, slot)
        starts: Int = self.free_starts(profile, row, slot)
        count: Int = slice_count(starts)
        best: Int = NONE
        most: Int = -1
        start: Int = NONE
        for _ in range(count):
            start = self.next_start(starts, start)
            taken = self._taken(row, slot) + self._covered(cut, profile, start)
            left: Int = 0
            for other in range(self.size.shape[1] if count > 1 else 0):
                left += self.size[cut, other] * slice_count(self._starts_beside(cut, other, taken))
            if left > most:
                best, most = start, left
        return best

    @cython.cfunc
    @cython.nogil
    def least_overlapping_start(self, profile: Int, row: Int, slot: Int) -> Int:
        """Of those that are free on the unloaded machine; or NONE."""
        cut: Int = self._cut_of(row, slot)
        starts: Int = self._starts_beside(cut, profile, self.unloaded[self.machine[row], slot])
        best: Int = self.tightest_start(profile, row, slot)
        least: Int = EVERY_SLICE
        start: Int = NONE
        for _ in range(slice_count(starts) if best == NONE else 0):
            start = self.next_start(starts, start)
            if self.in_the_way(profile, row, slot, start) < least:
                best, least = start, self.in_the_way(profile, row, slot, start)
        return best

    @cython.cfunc
    @cython.nogil
    def in_the_way(self, profile: Int, row: Int, slot: Int, start: Int) -> Int:
        """How many of the slices under such an instance are taken."""
        covered: Int = self._covered(self._cut_of(row, slot), profile, start)
        return slice_count(covered & covered_at_all(self._taken(row, slot)))

    # Changing a row.

    @cython.cfunc
    @cython.nogil
    def take(self, profile: Int, row: Int, position: Int, copies: Int) -> Void:
        slot: Int = position & SLOT_MASK
        covered: Int = self._covered(self._cut_of(row, slot), profile, position >> START_SHIFT)
        self.room[row, self.first_taken + slot] += copies * covered

    @cython.cfunc
    @cython.nogil
    def intersect(self, source: Int, target: Int) -> Void:
        for column in range(self.first_taken, self.room.shape[1]):
            either = self.room[source, column] | self.room[target, column]
            self.room[target, column] = covered_at_all(either)

    # The estimate.

    @cython.cfunc
    @cython.nogil
    def fragmentation(self, row: Int, kind: Int, width: Int) -> Float:
        total: Int = 0
        for slot in range(width):
            total += self.room[row, self.first_slot + slot]
        usable: Float = 0.0
        # For the profile in hand: the cards with a free start, and their free units.
        profile: Int = NONE
        cards: Int = 0
        units: Int = total
        for each in range(self.types.shape[0] if total else 0):
            if self.types[each, 1] > self.room[row, 0] or self.types[each, 2] > self.room[row, 1]:
                continue
            if self.types[each, 0] != profile:
                profile, cards, units = self.types[each, 0], 0, 0
                for slot in range(width):
                    free = self.room[row, self.first_slot + slot]
                    if free and self.free_starts(profile, row, slot):
                        cards, units = cards + 1, units + free
            if cards >= self.types[each, 3]:
                usable += units * self.type_weight[kind, each]
        lost: Float = total * self.stranded_cost[kind] - usable
        # What is left of two equal sums is rounding.
        return lost if lost > 1e-13 * usable else 0.0
