"""What is free on each machine: what fits there, on which slots, and what the rest costs.

In the core, only this file, the slices and the estimate know what a slot holds. All others
take, list choices, intersect and count through the methods here.
"""

from collections.abc import Sequence

import cython
import numpy as np

from fragpack_heuristics.arrays import Bools, Floats, Ints
from fragpack_heuristics.parameters import MOST_SLOT_CHOICES
from fragpack_heuristics.problem import Problem
from fragpack_heuristics.tables import Machines, Shapes

if not cython.compiled:
    from fragpack_heuristics.core.fragmentation import Fragmentation
    from fragpack_heuristics.core.native import (
        NONE,
        Bool,
        BoolArray,
        Float,
        FloatArray,
        FrozenIntArray,
        FrozenIntTable,
        Int,
        IntArray,
        IntTable,
        Void,
    )
    from fragpack_heuristics.core.randomness import Random
    from fragpack_heuristics.core.slices import SLOT_MASK, START_SHIFT, Slices, slice_count

SLOT_CHOICES = cython.declare(Int, MOST_SLOT_CHOICES)
UNLIMITED = cython.declare(Int, 0x7FFFFFFFFFFFFFFF)
# A shape's needs, in the order in which they are tried: its GPU, and then each resource.
GPU_NEED = cython.declare(Int, 0)
FIRST_RESOURCE_NEED = cython.declare(Int, 1)


@cython.final
@cython.cclass
class Rooms:
    """A row for each machine, and then spare rows. Each has resources, slots and slices.

    The methods that choose leave positions in `chosen`, ascending, where `take` finds them.
    """

    _machines: Machines
    machine_count: Int
    resource_count: Int
    _room: IntTable
    _shift: IntTable
    """Per machine, what `pretend` has added to its room."""
    _unloaded_units: FrozenIntTable
    kind: IntArray
    _width: IntArray
    _profile: FrozenIntArray
    by_profile: IntArray
    _profile_start: IntArray
    demand: IntTable
    _units: IntTable
    _mig_profile: IntArray
    slot_count: IntArray
    restriction: FrozenIntArray
    _edge_start: FrozenIntArray
    _edges: FrozenIntArray
    _estimate: Fragmentation
    _has_cuts: Bool
    _slices: Slices
    """Only if it has some."""
    chosen: IntArray
    # While choices are listed: the usable slots, tightest first, and the places among them.
    _usable: IntArray
    _usable_count: Int
    _places: IntArray
    # And for a shape with a profile, per place: the start in hand, and the first that was listed.
    _starts: IntArray
    _first_starts: IntArray
    _choices_listed: Int

    def __init__(self, problem: Problem, spare_rows: Int = 0) -> None:
        """The machines hold none of the problem's jobs."""
        machines, shapes = problem.machines, problem.shapes
        self._machines, self._unloaded_units = machines, np.ascontiguousarray(machines.slot_units)
        self.machine_count, self.resource_count = machines.free.shape
        columns = self.resource_count + machines.most_slots + machines.taken.shape[1]
        room = np.zeros((self.machine_count + spare_rows, columns), np.int64)
        room[: self.machine_count] = np.hstack([machines.free, machines.slot_units, machines.taken])
        self._room, self._shift = room, np.zeros((self.machine_count, columns), np.int64)
        spare = np.zeros(spare_rows, np.int64)
        self.kind = np.append(machines.gpu_kind, spare)
        numbers = np.arange(1, machines.most_slots + 1)
        self._width = np.append(((machines.slot_units > 0) * numbers).max(1), spare)
        self._profile = machines.profile
        self.by_profile, self._profile_start = problem.by_profile
        self.demand, self._units = shapes.demand.copy(), shapes.slot_units.copy()
        self.slot_count, self.restriction = shapes.slot_count.copy(), shapes.restriction
        self._edge_start, self._edges = problem.eligibility.start, problem.eligibility.edges
        self._estimate = Fragmentation(problem.estimator, room, self.resource_count)
        self._mig_profile, self._has_cuts = shapes.mig_profile.copy(), machines.cut.size > 0
        if self._has_cuts:
            self._slices = Slices(problem, room)
        self.chosen, self._usable, self._places = np.zeros((3, len(numbers) + 1), np.int64)
        self._starts, self._first_starts = np.zeros((2, len(numbers) + 1), np.int64)

    def redefine(self, shape: Int, like: Shapes) -> None:
        """Let a shape that no job on a machine has ask what this table's first row asks."""
        np.asarray(self.demand)[shape] = like.demand[0]
        np.asarray(self._units)[shape] = like.slot_units[0]
        self.slot_count[shape], self._mig_profile[shape] = like.slot_count[0], like.mig_profile[0]

    # What fits.

    @cython.ccall
    @cython.nogil
    def eligible(self, shape: Int, machine: Int) -> Bool:
        low: Int = self._edge_start[self.restriction[shape]]
        high: Int = self._edge_start[self.restriction[shape] + 1]
        while low < high:
            middle = (low + high) >> 1
            if self._edges[middle] <= self._profile[machine]:
                low = middle + 1
            else:
                high = middle
        return low & 1 == 1

    @cython.cfunc
    @cython.nogil
    def span_count(self, restriction: Int) -> Int:
        """The machines that a restriction allows are so many spans of `by_profile`."""
        return (self._edge_start[restriction + 1] - self._edge_start[restriction]) >> 1

    @cython.cfunc
    @cython.nogil
    def span_start(self, restriction: Int, span: Int) -> Int:
        return self._profile_start[self._edges[self._edge_start[restriction] + 2 * span]]

    @cython.cfunc
    @cython.nogil
    def span_end(self, restriction: Int, span: Int) -> Int:
        return self._profile_start[self._edges[self._edge_start[restriction] + 2 * span + 1]]

    @cython.ccall
    @cython.nogil
    def has_resources(self, shape: Int, row: Int) -> Bool:
        enough: Bool = True
        for resource in range(self.resource_count):
            enough &= self._room[row, resource] >= self.demand[shape, resource]
        return enough

    @cython.ccall
    @cython.nogil
    def usable_slots(self, shape: Int, row: Int) -> Int:
        """How many slots have enough. None do on a GPU kind where the shape has no size."""
        units: Int = self._units[shape, self.kind[row]]
        count: Int = 0
        if self._mig_profile[shape] != NONE:
            for slot in range(self._width[row] if units else 0):
                count += self._is_usable(shape, row, slot)
            return count
        for slot in range(self._width[row] if units else 0):
            count += self._room[row, self.resource_count + slot] >= units
        return count

    @cython.cfunc
    @cython.nogil
    def _is_usable(self, shape: Int, row: Int, slot: Int) -> Bool:
        if self.free_units(row, slot) < self._units[shape, self.kind[row]]:
            return False
        profile: Int = self._mig_profile[shape]
        return profile == NONE or self._slices.free_starts(profile, row, slot) != 0

    @cython.cfunc
    @cython.nogil
    def _is_cut(self, row: Int) -> Bool:
        return self._has_cuts and self._slices.is_cut[self._slices.machine[row]] != 0

    @cython.ccall
    @cython.nogil
    def fits(self, shape: Int, row: Int) -> Bool:
        """Whether there is room, eligible or not."""
        return (
            self.has_resources(shape, row)
            and self.usable_slots(shape, row) >= self.slot_count[shape]
        )

    @cython.ccall
    @cython.nogil
    def fits_in_sum(self, shape: Int, row: Int) -> Bool:
        """Whether there would be room if the free GPU units could be had from any slot."""
        return self.has_resources(shape, row) and self.free_gpu(row) >= self.gpu_taken(shape, row)

    @cython.ccall
    @cython.nogil
    def unmet_need(self, shape: Int, row: Int) -> Int:
        """The first of the shape's needs that the row does not meet, or NONE."""
        if self.usable_slots(shape, row) < self.slot_count[shape]:
            return GPU_NEED
        for resource in range(self.resource_count):
            if self._room[row, resource] < self.demand[shape, resource]:
                return FIRST_RESOURCE_NEED + resource
        return NONE

    @cython.cfunc
    @cython.nogil
    def chosen_suffice(self, shape: Int, row: Int) -> Bool:
        profile: Int = self._mig_profile[shape]
        for n in range(self.slot_count[shape]):
            if self.free_units(row, self.chosen[n] & SLOT_MASK) < self.share(shape, row):
                return False
            if profile != NONE and not self._slices.is_free(profile, row, self.chosen[n]):
                return False
        return True

    @cython.cfunc
    @cython.nogil
    def fits_chosen(self, shape: Int, row: Int) -> Bool:
        return self.chosen_suffice(shape, row) and self.has_resources(shape, row)

    @cython.cfunc
    @cython.nogil
    def overfull(self, row: Int) -> Bool:
        for column in range(self._room.shape[1]):
            if self._room[row, column] < 0:
                return True
        return self._is_cut(row) and self.slot_overflow(row) > 0

    @cython.cfunc
    @cython.nogil
    def slot_overflow(self, row: Int) -> Int:
        """The GPU units by which its slots are overfull, together."""
        over: Int = 0
        for slot in range(self._width[row]):
            over += self._overflow(row, slot)
        return over

    @cython.cfunc
    @cython.nogil
    def _overflow(self, row: Int, slot: Int) -> Int:
        over: Int = max(-self.free_units(row, slot), 0)
        if self._is_cut(row):
            return max(over, self._slices.overlap(row, slot) * self._slice_units(row, slot))
        return over

    @cython.cfunc
    @cython.nogil
    def _slice_units(self, row: Int, slot: Int) -> Int:
        """Roughly; they only weigh an overlap against other overflow."""
        return 1 + (self._unloaded_units[self._slices.machine[row], slot] >> 3)

    @cython.cfunc
    @cython.nogil
    def chosen_overfull(self, shape: Int, row: Int) -> Bool:
        for n in range(self.slot_count[shape]):
            if self._overflow(row, self.chosen[n] & SLOT_MASK):
                return True
        return False

    @cython.ccall
    @cython.nogil
    def copies(self, shape: Int, row: Int, gpu_only: Bool) -> Int:
        """How many jobs of the shape fit at once, or `UNLIMITED`."""
        most: Int = UNLIMITED
        for resource in range(0 if gpu_only else self.resource_count):
            if self.demand[shape, resource] > self._room[row, resource]:
                return 0
            if self.demand[shape, resource]:
                most = min(most, self._room[row, resource] // self.demand[shape, resource])
        if self.usable_slots(shape, row) < self.slot_count[shape]:
            return 0
        while self.slot_count[shape]:
            # Each job takes at most one share of a slot.
            shares: Int = 0
            for slot in range(self._width[row]):
                shares += min(self._copies_on(shape, row, slot), most)
            if shares // self.slot_count[shape] >= most:
                break
            most = shares // self.slot_count[shape]
        return most

    @cython.cfunc
    @cython.nogil
    def _copies_on(self, shape: Int, row: Int, slot: Int) -> Int:
        if self._mig_profile[shape] != NONE:
            return self._slices.copies(self._mig_profile[shape], row, slot)
        return self.free_units(row, slot) // self.share(shape, row)

    @cython.cfunc
    @cython.nogil
    def nearness(self, shape: Int, row: Int, slot: Int) -> Int:
        """For a slot that has too little for the shape, more the less it lacks; otherwise -1."""
        return -1 if self._is_usable(shape, row, slot) else self.free_units(row, slot)

    # Counting what is free, and what a job takes.

    @cython.cfunc
    @cython.nogil
    def free_resource(self, row: Int, resource: Int) -> Int:
        return self._room[row, resource]

    @cython.cfunc
    @cython.nogil
    def free_units(self, row: Int, slot: Int) -> Int:
        return self._room[row, self.resource_count + slot]

    @cython.cfunc
    @cython.nogil
    def free_gpu(self, row: Int) -> Int:
        total: Int = 0
        for slot in range(self._width[row]):
            total += self.free_units(row, slot)
        return total

    @cython.cfunc
    @cython.nogil
    def largest_free(self, row: Int) -> Int:
        largest: Int = 0
        for slot in range(self._width[row]):
            largest = max(largest, self.free_units(row, slot))
        return largest

    @cython.cfunc
    @cython.nogil
    def share(self, shape: Int, row: Int) -> Int:
        """What the shape takes of each of its slots."""
        return self._units[shape, self.kind[row]]

    @cython.cfunc
    @cython.nogil
    def gpu_taken(self, shape: Int, row: Int) -> Int:
        return self._units[shape, self.kind[row]] * self.slot_count[shape]

    @cython.ccall
    @cython.nogil
    def fragmentation(self, row: Int) -> Float:
        if self._is_cut(row):
            return self._slices.fragmentation(row, self.kind[row], self._width[row])
        return self._estimate.of(row, self.kind[row], self._width[row])

    # Changing a row.

    @cython.cfunc
    @cython.nogil
    def take(self, shape: Int, row: Int, copies: Int) -> Void:
        """Take a job's demand and chosen slots out of the row, or with -1 copies give them back."""
        for resource in range(self.resource_count):
            self._room[row, resource] -= copies * self.demand[shape, resource]
        units: Int = copies * self._units[shape, self.kind[row]]
        for n in range(self.slot_count[shape]):
            self._room[row, self.resource_count + (self.chosen[n] & SLOT_MASK)] -= units
        for n in range(self.slot_count[shape] if self._mig_profile[shape] != NONE else 0):
            self._slices.take(self._mig_profile[shape], row, self.chosen[n], copies)

    @cython.cfunc
    @cython.nogil
    def copy(self, source: Int, target: Int) -> Void:
        self.kind[target], self._width[target] = self.kind[source], self._width[source]
        if self._has_cuts:
            self._slices.machine[target] = self._slices.machine[source]
        for column in range(self._room.shape[1]):
            self._room[target, column] = self._room[source, column]

    @cython.cfunc
    @cython.nogil
    def close(self, row: Int, most_cpu: Int) -> Void:
        """Leave room for no job, even if that much CPU came free."""
        self._room[row, 0] = -1 - most_cpu

    @cython.cfunc
    @cython.nogil
    def intersect(self, source: Int, target: Int) -> Void:
        """Leave in the target only what the source has free too."""
        for column in range(self.resource_count + self._unloaded_units.shape[1]):
            self._room[target, column] = min(self._room[target, column], self._room[source, column])
        if self._has_cuts:
            self._slices.intersect(source, target)

    @cython.cfunc
    @cython.nogil
    def pretend(self, machine: Int, row: Int) -> Bool:
        """Give the machine another row's room until `stop_pretending`. False if that is its own."""
        differs: Bool = False
        for column in range(self._room.shape[1]):
            self._shift[machine, column] = self._room[row, column] - self._room[machine, column]
            self._room[machine, column] = self._room[row, column]
            differs |= self._shift[machine, column] != 0
        return differs

    @cython.cfunc
    @cython.nogil
    def stop_pretending(self, machine: Int) -> Void:
        """What jobs have taken meanwhile stays taken."""
        for column in range(self._room.shape[1]):
            self._room[machine, column] -= self._shift[machine, column]
            self._shift[machine, column] = 0

    # Choosing slots.

    def choose(self, slots: Sequence[int]) -> None:
        """Choose these positions, on distinct slots."""
        n: Int
        for n, slot in enumerate(sorted(slots)):
            self.chosen[n] = slot

    @cython.cfunc
    @cython.nogil
    def choose_busiest(self, shape: Int, machine: Int, spare_row: Int) -> Void:
        """Of the slots that are usable while pretending, choose those that really have least."""
        self.choose_first(shape, machine, True)
        self.copy(machine, spare_row)
        for at in range(self._usable_count):
            column = self.resource_count + self._usable[at]
            really_free = max(self._room[machine, column] - self._shift[machine, column], 0)
            self._room[spare_row, column] = self.share(shape, machine) + really_free
        self.choose_first(shape, spare_row, False)

    @cython.cfunc
    @cython.nogil
    def choose_at_random(self, shape: Int, row: Int, random: Random) -> Bool:
        """Choose usable slots, if there are enough. One slot is mostly the tightest."""
        units: Int = self._units[shape, self.kind[row]]
        count: Int = self.slot_count[shape]
        if self._mig_profile[shape] != NONE:
            return self._choose_instances_at_random(shape, row, random)
        if count == 1 and random.below(8):
            best: Int = NONE
            least: Int = UNLIMITED
            for slot in range(self._width[row]):
                free = self.free_units(row, slot)
                if (free >= units) & (free < least):
                    best, least = slot, free
            self.chosen[0] = best
            return best != NONE
        left: Int = self.usable_slots(shape, row)
        if left < count:
            return False
        taken: Int = 0
        for slot in range(self._width[row]):
            if taken < count and self.free_units(row, slot) >= units:
                if random.below(left) < count - taken:
                    self.chosen[taken] = slot
                    taken += 1
                left -= 1
        return True

    @cython.cfunc
    @cython.nogil
    def _choose_instances_at_random(self, shape: Int, row: Int, random: Random) -> Bool:
        self._list_usable(shape, row, False)
        count: Int = self.slot_count[shape]
        if self._usable_count < count or not self.share(shape, row):
            return False
        for n in range(count):
            place = n if random.below(3) else n + random.below(self._usable_count - n)
            self._usable[n], self._usable[place] = self._usable[place], self._usable[n]
            self._places[n] = n
        self._start_afresh(shape, row, False)
        for n in range(0 if random.below(4) else count):
            starts = self._slices.free_starts(self._mig_profile[shape], row, self._usable[n])
            for _ in range(random.below(slice_count(starts))):
                self._starts[n] = self._slices.next_start(starts, self._starts[n])
        self._settle_choice(shape)
        return True

    @cython.cfunc
    @cython.nogil
    def choose_least_overfull(self, shape: Int, row: Int, machine: Int) -> Void:
        """Choose the tightest slots with enough, and then those that lack the least.

        The row is the machine's, or a copy. The shape must fit the machine when it is unloaded.
        """
        units: Int = self._units[shape, self.kind[row]]
        count: Int = self.slot_count[shape]
        profile: Int = self._mig_profile[shape]
        for slot in range(self._width[row] if count else 0):
            spare: Int = self.free_units(row, slot) - units
            is_possible: Bool = self._unloaded_units[machine, slot] >= units
            if profile != NONE and not self._is_usable(shape, row, slot):
                start = self._slices.least_overlapping_start(profile, row, slot)
                is_possible = start != NONE
                spare = -1 - self._slices.in_the_way(profile, row, slot, max(start, 0))
            badness = spare - UNLIMITED if spare >= 0 else -spare
            if not is_possible:
                badness = UNLIMITED
            at: Int = min(slot, count)
            while at and self._places[at - 1] > badness:
                self._places[at], self._usable[at] = self._places[at - 1], self._usable[at - 1]
                at -= 1
            self._places[at], self._usable[at] = badness, slot
        self._take_places(0, 0, count)
        for n in range(count if profile != NONE else 0):
            self._starts[n] = self._slices.least_overlapping_start(profile, row, self._usable[n])
        self._settle_choice(shape)

    @cython.cfunc
    @cython.nogil
    def choose_first(self, shape: Int, row: Int, by_index: Bool) -> Void:
        """Choose the tightest slots and starts, or those of lowest index, for a shape that fits."""
        self._choices_listed = 1
        self._list_usable(shape, row, by_index)
        self._take_places(0, 0, self.slot_count[shape])
        self._start_afresh(shape, row, by_index)
        self._settle_choice(shape)

    @cython.cfunc
    @cython.nogil
    def choose_next(self, shape: Int, row: Int) -> Bool:
        """After the tightest slots, each choice that leaves other room."""
        self._choices_listed += 1
        if self._choices_listed * max(self._width[row], 16) > 16 * SLOT_CHOICES:
            return False
        if not self._next_starts(shape, row):
            if not self._next_places(shape, row):
                return False
            self._start_afresh(shape, row, False)
        self._settle_choice(shape)
        return True

    @cython.cfunc
    @cython.nogil
    def _list_usable(self, shape: Int, row: Int, by_index: Bool) -> Void:
        self._usable_count = 0
        for slot in range(self._width[row] if self.slot_count[shape] else 0):
            if self._is_usable(shape, row, slot):
                at: Int = self._usable_count
                while at and not by_index and self._rank(row, self._usable[at - 1], slot) > 0:
                    self._usable[at] = self._usable[at - 1]
                    at -= 1
                self._usable[at] = slot
                self._usable_count += 1

    @cython.cfunc
    @cython.nogil
    def _rank(self, row: Int, slot: Int, other: Int) -> Int:
        """Negative if the first slot is the tighter one, and 0 if they could hold the same."""
        more: Int = self.free_units(row, slot) - self.free_units(row, other)
        return self._slices.rank(row, slot, other) if self._has_cuts and not more else more

    @cython.cfunc
    @cython.nogil
    def _next_places(self, shape: Int, row: Int) -> Bool:
        count: Int = self.slot_count[shape]
        for n in range(count - 1, -1, -1):
            for place in range(self._places[n] + 1, self._usable_count - count + n + 1):
                if self._rank(row, self._usable[place], self._usable[self._places[n]]):
                    self._take_places(n, place, count)
                    return True
        return False

    @cython.cfunc
    @cython.nogil
    def _take_places(self, first: Int, place: Int, count: Int) -> Void:
        for n in range(first, count):
            self._places[n] = place + n - first

    @cython.cfunc
    @cython.nogil
    def _start_afresh(self, shape: Int, row: Int, by_index: Bool) -> Void:
        profile: Int = self._mig_profile[shape]
        for n in range(self.slot_count[shape] if profile != NONE else 0):
            slot = self._usable[self._places[n]]
            if by_index:
                starts = self._slices.free_starts(profile, row, slot)
                self._starts[n] = self._slices.next_start(starts, NONE)
            else:
                self._starts[n] = self._slices.tightest_start(profile, row, slot)
            self._first_starts[n] = self._starts[n]

    @cython.cfunc
    @cython.nogil
    def _next_starts(self, shape: Int, row: Int) -> Bool:
        """Turns as an odometer does. False once it is back where it began."""
        profile: Int = self._mig_profile[shape]
        for n in range(self.slot_count[shape] if profile != NONE else 0):
            starts = self._slices.free_starts(profile, row, self._usable[self._places[n]])
            self._starts[n] = self._slices.next_start(starts, self._starts[n])
            if self._starts[n] != self._first_starts[n]:
                return True
        return False

    @cython.cfunc
    @cython.nogil
    def _settle_choice(self, shape: Int) -> Void:
        for n in range(self.slot_count[shape]):
            position: Int = self._usable[self._places[n]]
            if self._mig_profile[shape] != NONE:
                position += self._starts[n] << START_SHIFT
            at: Int = n
            while at and self.chosen[at - 1] > position:
                self.chosen[at] = self.chosen[at - 1]
                at -= 1
            self.chosen[at] = position

    # Over all machines.

    @cython.ccall
    @cython.nogil
    def first_host(self, shape: Int) -> Int:
        """An eligible machine with room, or NONE."""
        restriction: Int = self.restriction[shape]
        for span in range(self.span_count(restriction)):
            for at in range(self.span_start(restriction, span), self.span_end(restriction, span)):
                if self.fits(shape, self.by_profile[at]):
                    return self.by_profile[at]
        return NONE

    @property
    def free(self) -> Ints:
        """[machine, resource]: a view that follows every change."""
        return np.asarray(self._room)[: self.machine_count, : self.resource_count]

    def as_machines(self) -> Machines:
        """The machines, with what they have free now."""
        room = np.asarray(self._room)[: self.machine_count]
        ends = [self.resource_count, self.resource_count + self._machines.most_slots]
        free, slots, taken = (part.copy() for part in np.hsplit(room, ends))
        return self._machines.replace(free=free, slot_units=slots, taken=taken)

    def fits_unloaded(self, shape: Int, machine: Int) -> bool:
        """Whether there would be room without any of the problem's jobs. This needs a spare row."""
        spare: Int = self._room.shape[0] - 1
        self.copy(machine, spare)
        given = self._machines
        unloaded = given.free[machine], given.slot_units[machine], given.taken[machine]
        np.concatenate(unloaded, out=np.asarray(self._room)[spare])
        return bool(self.fits(shape, spare))

    def free_slots(self, machine: Int) -> list[int]:
        """The free GPU units of each slot, padded with zeros."""
        row = np.asarray(self._room)[machine, self.resource_count :]
        return row[: self._machines.most_slots].tolist()

    def card_states(self, machine: Int) -> list[tuple[int, ...]]:
        """Per slot, what is equal for those that could hold the same."""
        free = self.free_slots(machine)
        if not self._is_cut(machine):
            return list(zip(free, strict=True))
        taken = np.asarray(self._room)[machine, self._slices.first_taken :].tolist()
        return list(zip(free, self._machines.cut[machine].tolist(), taken, strict=True))

    def tightest_start(self, shape: Int, machine: Int, slot: Int) -> int:
        """For a shape with a profile that the machine has; or NONE if no start is free."""
        return int(self._slices.tightest_start(self._mig_profile[shape], machine, slot))

    def leftovers(self, shape: Int, machines: IntArray, slots: IntArray) -> Ints:
        """Per machine and one of its slots, what a job of the shape would leave free there."""
        found: IntArray = np.zeros(machines.shape[0], np.int64)
        for at in range(machines.shape[0]):
            free = self.free_units(machines[at], slots[at] & SLOT_MASK)
            found[at] = free - self.share(shape, machines[at])
        return np.asarray(found)

    def gpu_by_machine(self) -> Ints:
        found: IntArray = np.zeros(self.machine_count, np.int64)
        for machine in range(self.machine_count):
            found[machine] = self.free_gpu(machine)
        return np.asarray(found)

    def overfull_machines(self) -> Bools:
        found: BoolArray = np.zeros(self.machine_count, np.bool_)
        for machine in range(self.machine_count):
            found[machine] = self.overfull(machine)
        return np.asarray(found, np.bool_)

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
