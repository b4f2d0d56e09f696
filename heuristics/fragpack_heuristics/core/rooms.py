"""What is free on each machine: what fits there, on which slots, and what the rest costs.

Only this file and the estimate know that a slot holds a number of units.
"""

import cython
import numpy as np

from fragpack_heuristics.arrays import Bools, Floats, Ints
from fragpack_heuristics.problem import Problem

if not cython.compiled:
    from fragpack_heuristics.core.fragmentation import Fragmentation
    from fragpack_heuristics.core.native import (
        NONE,
        Bool,
        BoolArray,
        Float,
        FloatArray,
        Int,
        IntArray,
        IntTable,
        Void,
    )
    from fragpack_heuristics.core.randomness import Random

# Choices of slots listed for one job on one machine: all of them up to ten slots.
MAX_SLOT_CHOICES = cython.declare(Int, 256)
UNLIMITED = cython.declare(Int, 0x7FFFFFFFFFFFFFFF)


@cython.final
@cython.cclass
class Rooms:
    """A row for each machine, and then spare rows. A row has the resources and then the slots.

    The methods that choose slots leave them in `chosen`, ascending, where `take` finds them.
    """

    room: IntTable
    kind: IntArray
    width: IntArray
    first_slot: Int
    machine_count: Int
    profile: IntArray
    by_profile: IntArray
    profile_start: IntArray
    demand: IntTable
    units: IntTable
    slot_count: IntArray
    restriction: IntArray
    edge_start: IntArray
    edges: IntArray
    estimate: Fragmentation
    chosen: IntArray
    # While choices are listed: the usable slots, tightest first, and the places among them.
    usable: IntArray
    usable_count: Int
    places: IntArray
    choices_listed: Int

    def __init__(self, problem: Problem, spare_rows: Int = 0) -> None:
        """The machines hold none of the problem's jobs. Shapes are read by reference."""
        self.machine_count, self.first_slot = problem.free.shape
        room = np.zeros(
            (self.machine_count + spare_rows, self.first_slot + problem.slots.shape[1]), np.int64
        )
        room[: self.machine_count] = np.hstack([problem.free, problem.slots])
        self.room, spare = room, np.zeros(spare_rows, np.int64)
        self.kind = np.append(problem.gpu_kind, spare)
        numbers = np.arange(1, problem.slots.shape[1] + 1)
        self.width = np.append(((problem.slots > 0) * numbers).max(1), spare)
        self.profile = problem.profile
        self.by_profile, self.profile_start = problem.by_profile
        self.demand, self.units, self.slot_count = problem.demand, problem.units, problem.slot_count
        self.restriction = problem.restriction
        self.edge_start, self.edges = problem.eligibility.start, problem.eligibility.edges
        self.estimate = Fragmentation(problem.estimator, room, self.first_slot)
        self.chosen, self.usable, self.places = np.zeros((3, len(numbers) + 1), np.int64)

    @cython.ccall
    @cython.nogil
    def eligible(self, shape: Int, machine: Int) -> Bool:
        low: Int = self.edge_start[self.restriction[shape]]
        high: Int = self.edge_start[self.restriction[shape] + 1]
        while low < high:
            middle = (low + high) >> 1
            if self.edges[middle] <= self.profile[machine]:
                low = middle + 1
            else:
                high = middle
        return low & 1 == 1

    @cython.ccall
    @cython.nogil
    def has_resources(self, shape: Int, row: Int) -> Bool:
        enough: Bool = True
        for resource in range(self.first_slot):
            enough &= self.room[row, resource] >= self.demand[shape, resource]
        return enough

    @cython.ccall
    @cython.nogil
    def usable_slots(self, shape: Int, row: Int) -> Int:
        """How many slots have enough. None do on a GPU kind where the shape has no size."""
        units: Int = self.units[shape, self.kind[row]]
        count: Int = 0
        for slot in range(self.width[row] if units else 0):
            count += self.room[row, self.first_slot + slot] >= units
        return count

    @cython.ccall
    @cython.nogil
    def fits(self, shape: Int, row: Int) -> Bool:
        """Whether there is room, eligible or not."""
        return (
            self.has_resources(shape, row)
            and self.usable_slots(shape, row) >= self.slot_count[shape]
        )

    @cython.cfunc
    @cython.nogil
    def fits_chosen(self, shape: Int, row: Int) -> Bool:
        for n in range(self.slot_count[shape]):
            if self.free_units(row, self.chosen[n]) < self.units[shape, self.kind[row]]:
                return False
        return self.has_resources(shape, row)

    @cython.cfunc
    @cython.nogil
    def overfull(self, row: Int) -> Bool:
        for column in range(self.room.shape[1]):
            if self.room[row, column] < 0:
                return True
        return False

    @cython.ccall
    @cython.nogil
    def copies(self, shape: Int, row: Int, gpu_only: Bool) -> Int:
        """How many jobs of the shape fit at once, or `UNLIMITED`."""
        most: Int = UNLIMITED
        for resource in range(0 if gpu_only else self.first_slot):
            if self.demand[shape, resource] > self.room[row, resource]:
                return 0
            if self.demand[shape, resource]:
                most = min(most, self.room[row, resource] // self.demand[shape, resource])
        units: Int = self.units[shape, self.kind[row]]
        if self.usable_slots(shape, row) < self.slot_count[shape]:
            return 0
        while self.slot_count[shape]:
            # Each job takes at most one share of a slot.
            shares: Int = 0
            for slot in range(self.width[row]):
                shares += min(self.free_units(row, slot) // units, most)
            if shares // self.slot_count[shape] >= most:
                break
            most = shares // self.slot_count[shape]
        return most

    @cython.cfunc
    @cython.nogil
    def free_units(self, row: Int, slot: Int) -> Int:
        return self.room[row, self.first_slot + slot]

    @cython.cfunc
    @cython.nogil
    def free_gpu(self, row: Int) -> Int:
        total: Int = 0
        for slot in range(self.width[row]):
            total += self.free_units(row, slot)
        return total

    @cython.cfunc
    @cython.nogil
    def largest_free(self, row: Int) -> Int:
        largest: Int = 0
        for slot in range(self.width[row]):
            largest = max(largest, self.free_units(row, slot))
        return largest

    @cython.cfunc
    @cython.nogil
    def gpu_taken(self, shape: Int, row: Int) -> Int:
        return self.units[shape, self.kind[row]] * self.slot_count[shape]

    @cython.ccall
    @cython.nogil
    def fragmentation(self, row: Int) -> Float:
        return self.estimate.of(row, self.kind[row], self.width[row])

    @cython.cfunc
    @cython.nogil
    def take(self, shape: Int, row: Int, copies: Int) -> Void:
        """Take a job's demand and chosen slots out of the row, or with -1 copies give them back."""
        for resource in range(self.first_slot):
            self.room[row, resource] -= copies * self.demand[shape, resource]
        units: Int = copies * self.units[shape, self.kind[row]]
        for n in range(self.slot_count[shape]):
            self.room[row, self.first_slot + self.chosen[n]] -= units

    @cython.cfunc
    @cython.nogil
    def copy(self, source: Int, target: Int) -> Void:
        self.kind[target], self.width[target] = self.kind[source], self.width[source]
        for column in range(self.room.shape[1]):
            self.room[target, column] = self.room[source, column]

    @cython.cfunc
    @cython.nogil
    def choose_at_random(self, shape: Int, row: Int, random: Random) -> Bool:
        """Choose usable slots, if there are enough. One slot is mostly the tightest."""
        units: Int = self.units[shape, self.kind[row]]
        count: Int = self.slot_count[shape]
        if count == 1 and random.below(8):
            best: Int = NONE
            least: Int = UNLIMITED
            for slot in range(self.width[row]):
                free = self.free_units(row, slot)
                if (free >= units) & (free < least):
                    best, least = slot, free
            self.chosen[0] = best
            return best != NONE
        left: Int = self.usable_slots(shape, row)
        if left < count:
            return False
        taken: Int = 0
        for slot in range(self.width[row]):
            if taken < count and self.free_units(row, slot) >= units:
                if random.below(left) < count - taken:
                    self.chosen[taken] = slot
                    taken += 1
                left -= 1
        return True

    @cython.cfunc
    @cython.nogil
    def choose_first(self, shape: Int, row: Int, by_index: Bool) -> Void:
        """Choose the tightest slots, or those of lowest index, for a shape that fits."""
        self.usable_count, self.choices_listed = 0, 1
        for slot in range(self.width[row] if self.slot_count[shape] else 0):
            free = self.free_units(row, slot)
            if free >= self.units[shape, self.kind[row]]:
                at: Int = self.usable_count
                while at and not by_index and self.free_units(row, self.usable[at - 1]) > free:
                    self.usable[at] = self.usable[at - 1]
                    at -= 1
                self.usable[at] = slot
                self.usable_count += 1
        self._choose_from(0, 0, self.slot_count[shape])

    @cython.cfunc
    @cython.nogil
    def choose_next(self, shape: Int, row: Int) -> Bool:
        """After the tightest slots, each choice that leaves other amounts free."""
        count: Int = self.slot_count[shape]
        self.choices_listed += 1
        for n in range(count - 1 if self.choices_listed <= MAX_SLOT_CHOICES else -1, -1, -1):
            free = self.free_units(row, self.usable[self.places[n]])
            for place in range(self.places[n] + 1, self.usable_count - count + n + 1):
                if self.free_units(row, self.usable[place]) != free:
                    self._choose_from(n, place, count)
                    return True
        return False

    @cython.cfunc
    @cython.nogil
    def _choose_from(self, first: Int, place: Int, count: Int) -> Void:
        for n in range(first, count):
            self.places[n] = place + n - first
        for n in range(count):
            at: Int = n
            while at and self.chosen[at - 1] > self.usable[self.places[n]]:
                self.chosen[at] = self.chosen[at - 1]
                at -= 1
            self.chosen[at] = self.usable[self.places[n]]

    @cython.ccall
    @cython.nogil
    def first_host(self, shape: Int) -> Int:
        """An eligible machine with room, or NONE."""
        restriction: Int = self.restriction[shape]
        for edge in range(self.edge_start[restriction], self.edge_start[restriction + 1], 2):
            for at in range(
                self.profile_start[self.edges[edge]], self.profile_start[self.edges[edge + 1]]
            ):
                if self.fits(shape, self.by_profile[at]):
                    return self.by_profile[at]
        return NONE

    @property
    def free(self) -> Ints:
        """[machine, resource]: a view that follows every change."""
        return np.asarray(self.room)[: self.machine_count, : self.first_slot]

    @property
    def slots(self) -> Ints:
        """[machine, slot]: a view that follows every change."""
        return np.asarray(self.room)[: self.machine_count, self.first_slot :]

    def fitting(self, shape: Int) -> Bools:
        """Per machine, whether it is eligible and has room."""
        found: BoolArray = np.zeros(self.machine_count, np.bool_)
        for machine in range(self.machine_count):
            found[machine] = self.fits(shape, machine) and self.eligible(shape, machine)
        return np.asarray(found, np.bool_)

    def copies_by_machine(self, shape: Int, gpu_only: Bool = False) -> Ints:
        """Per machine, `copies`; or 0 where it is not eligible."""
        found: IntArray = np.zeros(self.machine_count, np.int64)
        for machine in range(self.machine_count):
            if self.eligible(shape, machine):
                found[machine] = self.copies(shape, machine, gpu_only)
        return np.asarray(found)

    def fragmentation_by_machine(self) -> Floats:
        found: FloatArray = np.zeros(self.machine_count)
        for machine in range(self.machine_count):
            found[machine] = self.fragmentation(machine)
        return np.asarray(found)

    def slot_choices(self, shape: Int, row: Int) -> list[list[int]]:
        """The choices that differ, tightest first; of equal slots, the first."""
        choices = []
        more: Bool = self.fits(shape, row)
        if more:
            self.choose_first(shape, row, False)
        while more:
            choices.append([int(self.chosen[n]) for n in range(self.slot_count[shape])])
            more = self.choose_next(shape, row)
        return choices
