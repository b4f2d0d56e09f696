"""Finding patterns of negative reduced cost, by annealing one machine's load at a time."""

import cython
import numpy as np

from fragpack_heuristics.arrays import Ints
from fragpack_heuristics.parameters import MOST_JOBS_OF_A_PATTERN
from fragpack_heuristics.problem import Problem

if not cython.compiled:
    from fragpack_heuristics.core.columns import Columns
    from fragpack_heuristics.core.native import (
        INFINITY,
        NONE,
        Bool,
        Float,
        FloatArray,
        Int,
        IntArray,
        IntTable,
        SlotTable,
        Void,
    )
    from fragpack_heuristics.core.randomness import Random
    from fragpack_heuristics.core.rooms import Rooms
    from fragpack_heuristics.core.simplex import Simplex
    from fragpack_heuristics.core.slices import slot_at

MAX_PATTERN_JOBS = cython.declare(Int, MOST_JOBS_OF_A_PATTERN)
BEST_LOAD = cython.declare(Int, 2)


@cython.final
@cython.cclass
class Pricing:
    """The problem has a machine for each class and a shape for each item.

    There are three loads, each with a spare row of `rooms`: the current, the trial and the best.
    """

    rooms: Rooms
    columns: Columns
    simplex: Simplex
    random: Random
    opening: FloatArray
    stranded_cost: Float
    cap_group: IntArray
    """Per item, its column of `seats`, or NONE."""
    seats: IntTable
    by_share: IntTable
    """[GPU kind]: the items, from the least share of a slot up."""
    price: FloatArray
    # The items that could pay on the class in hand, in that order.
    offered: IntArray
    offered_share: IntArray
    offered_count: Int
    machine_class: Int
    size: IntArray
    item: IntTable
    slots: SlotTable
    """[load × MAX_PATTERN_JOBS + job, n]"""
    saving: FloatArray
    discount: Float

    def __init__(
        self, problem: Problem, simplex: Simplex, cap_group: Ints, seats: Ints, random: Random
    ) -> None:
        self.rooms, self.simplex, self.columns = Rooms(problem, 3), simplex, simplex.columns
        self.cap_group, self.seats, self.random = cap_group, seats, random
        self.opening = problem.machines.activation - self.rooms.fragmentation_by_machine()
        self.stranded_cost = problem.estimator.stranded_cost.max(initial=0)
        self.by_share = problem.shapes.by_share
        self.offered, self.offered_share = np.zeros((2, len(cap_group)), np.int64)
        self.size, self.item = np.zeros(3, np.int64), np.zeros((3, MAX_PATTERN_JOBS), np.int64)
        self.slots = np.zeros((3 * MAX_PATTERN_JOBS, problem.jobs.most_slots), np.int16)
        self.saving = np.zeros(problem.machine_count)

    def add_columns(
        self,
        starts: IntArray,
        price: FloatArray,
        temperatures: FloatArray,
        steps: Int,
        discount: Float,
    ) -> float:
        """Anneal from each column at these prices, and add what pays at the simplex's own.

        An item's column stands for one such job on a random class. Return the most that the new
        patterns could save. Each new pattern lowers its jobs' prices by `discount` over their
        supply, so that the next ones cover other scarce items.
        """
        self.price, self.machine_class, self.discount = price, NONE, discount
        with cython.nogil:
            for at in range(starts.shape[0]):
                if self._start_from(starts[at]):
                    self._anneal(temperatures[at], steps)
                    self._add_best()
        saving = np.asarray(self.saving) @ np.asarray(self.columns.machines)
        self.saving[:] = 0
        return float(saving)

    @cython.cfunc
    @cython.nogil
    def _start_from(self, column: Int) -> Bool:
        lone: Bool = column < self.offered.shape[0]
        machine_class: Int = self._class_for(column) if lone else self.columns.machine_class[column]
        if machine_class == NONE:
            return False
        if machine_class != self.machine_class:
            self._offer_to(machine_class)
        self.rooms.copy(machine_class, self._row(0))
        self.size[0] = 0
        for at in range(self.columns.start[column], self.columns.start[column + 1]):
            item = self.columns.item[at]
            if lone:
                self.rooms.choose_at_random(item, self._row(0), self.random)
            for n in range(0 if lone else self.rooms.slot_count[item]):
                self.rooms.chosen[n] = self.columns.slots[at, n]
            if self.size[0] < MAX_PATTERN_JOBS and self._available(0, item):
                self._add(0, item)
        return True

    @cython.cfunc
    @cython.nogil
    def _class_for(self, item: Int) -> Int:
        classes: Int = self.rooms.machine_count
        first: Int = self.random.below(classes)
        for step in range(classes):
            each = (first + step) % classes
            if (
                self.columns.machines[each]
                and self.rooms.fits(item, each)
                and self.rooms.eligible(item, each)
            ):
                return each
        return NONE

    @cython.cfunc
    @cython.nogil
    def _offer_to(self, machine_class: Int) -> Void:
        self.machine_class, self.offered_count = machine_class, 0
        kind: Int = self.rooms.kind[machine_class]
        for at in range(self.offered.shape[0]):
            item = self.by_share[kind, at]
            # A job can pay even at a negative price, by filling GPU that would be lost.
            saved = self.stranded_cost * self.rooms.gpu_taken(item, machine_class)
            if (
                self.columns.supply[item]
                and self.price[item] + saved >= 0
                and self.rooms.fits(item, machine_class)
                and self.rooms.eligible(item, machine_class)
            ):
                self.offered[self.offered_count] = item
                self.offered_share[self.offered_count] = self.rooms.share(item, machine_class)
                self.offered_count += 1

    @cython.cfunc
    @cython.nogil
    def _anneal(self, warmest: Float, steps: Int) -> Void:
        current: Int = 0
        value: Float = self._value(0)
        lowest: Float = value
        self._copy(0, BEST_LOAD)
        for step in range(
            min(steps, 4 * self.offered_count * self.offered_count * (1 + self.size[0]))
        ):
            trial = 1 - current
            self._copy(current, trial)
            self._refill(trial, self._thin(trial))
            new_value = self._value(trial)
            temperature = warmest * (1.0 - step / (steps + 0.0))
            if new_value <= value or (
                new_value < value + 8 * temperature
                and new_value <= value + self.random.tolerated_loss(temperature)
            ):
                current, value = trial, new_value
                if value < lowest - self.simplex.tolerance:
                    lowest = value
                    self._copy(current, BEST_LOAD)

    @cython.cfunc
    @cython.nogil
    def _add_best(self) -> Void:
        size: Int = self.size[BEST_LOAD]
        cost: Float = (
            self.rooms.fragmentation(self._row(BEST_LOAD)) + self.opening[self.machine_class]
        )
        gain: Float = self.simplex.class_dual[self.machine_class] - cost
        for n in range(size):
            gain += self.simplex.dual[self.item[BEST_LOAD, n]]
        if not size or gain <= 10 * self.simplex.tolerance or not self.columns.has_space(size):
            return
        self.saving[self.machine_class] = max(self.saving[self.machine_class], gain)
        first: Int = self.columns.start[self.columns.count]
        for n in range(size):
            self.columns.item[first + n] = self.item[BEST_LOAD, n]
            for slot in range(self.rooms.slot_count[self.item[BEST_LOAD, n]]):
                self.columns.slots[first + n, slot] = self.slots[
                    BEST_LOAD * MAX_PATTERN_JOBS + n, slot
                ]
        self.columns.append(self.machine_class, cost, size)
        for n in range(size):
            item = self.item[BEST_LOAD, n]
            self.price[item] -= (
                self.discount / self.columns.supply[item] * max(self.price[item], 0.0)
            )

    @cython.cfunc
    @cython.nogil
    def _value(self, load: Int) -> Float:
        value: Float = self.rooms.fragmentation(self._row(load)) if self.size[load] else INFINITY
        for n in range(self.size[load]):
            value -= self.price[self.item[load, n]]
        return value

    @cython.cfunc
    @cython.nogil
    def _thin(self, load: Int) -> Int:
        """Remove a few jobs, some with all that share their slot. Return how many."""
        before: Int = self.size[load]
        for _ in range(1 + self.random.below(1 + self.random.below(4))):
            if not self.size[load]:
                break
            pick = self.random.below(self.size[load])
            slot = slot_at(self.slots[load * MAX_PATTERN_JOBS + pick, 0])
            if self.random.below(2):
                self._remove(load, pick)
                continue
            for n in range(self.size[load] - 1, -1, -1):
                if slot_at(self.slots[load * MAX_PATTERN_JOBS + n, 0]) == slot:
                    self._remove(load, n)
        return before - self.size[load]

    @cython.cfunc
    @cython.nogil
    def _refill(self, load: Int, removed: Int) -> Void:
        wanted: Int = MAX_PATTERN_JOBS if self.random.below(4) else self.random.below(removed + 2)
        rivals: Int = 1 + self.random.below(1 + self.random.below(8))
        while wanted and self.size[load] < MAX_PATTERN_JOBS:
            wanted -= 1
            item = self._draw(load, rivals)
            if item == NONE:
                return
            if self.rooms.choose_at_random(item, self._row(load), self.random):
                self._add(load, item)
            else:
                wanted >>= 2

    @cython.cfunc
    @cython.nogil
    def _draw(self, load: Int, rivals: Int) -> Int:
        """The most valuable of a few that fit, drawn mostly from those that fill a slot."""
        largest: Int = self.rooms.largest_free(self._row(load))
        # A binary search for the end of the items whose share fits the largest slot.
        end: Int = 0
        span: Int = self.offered_count
        while span:
            half = span >> 1
            if self.offered_share[end + half] <= largest:
                end, span = end + half + 1, span - half - 1
            else:
                span = half
        span = 1 + ((end - 1) >> self.random.below(3))
        best: Int = NONE
        for attempt in range(rivals + 4 if end else 0):
            if attempt >= rivals and best != NONE:
                break
            item = self.offered[end - 1 - self.random.below(span if attempt < rivals else end)]
            if (
                (best == NONE or self.price[item] > self.price[best])
                and self.rooms.has_resources(item, self._row(load))
                and self._available(load, item)
            ):
                best = item
        return best

    @cython.cfunc
    @cython.nogil
    def _available(self, load: Int, item: Int) -> Bool:
        """Whether a job of the item is left, and its group has a seat for it."""
        left: Int = self.columns.supply[item]
        for n in range(self.size[load] if left <= self.size[load] else 0):
            left -= self.item[load, n] == item
        group: Int = self.cap_group[item]
        if group == NONE or left <= 0:
            return left > 0
        left = self.seats[self.machine_class, group]
        for n in range(self.size[load]):
            left -= self.cap_group[self.item[load, n]] == group
        return left > 0

    @cython.cfunc
    @cython.nogil
    def _row(self, load: Int) -> Int:
        return self.rooms.machine_count + load

    @cython.cfunc
    @cython.nogil
    def _add(self, load: Int, item: Int) -> Void:
        at: Int = load * MAX_PATTERN_JOBS + self.size[load]
        self.slots[at, 0] = NONE
        for n in range(self.rooms.slot_count[item]):
            self.slots[at, n] = self.rooms.chosen[n]
        self.rooms.take(item, self._row(load), 1)
        self.item[load, self.size[load]] = item
        self.size[load] += 1

    @cython.cfunc
    @cython.nogil
    def _remove(self, load: Int, job: Int) -> Void:
        for n in range(self.rooms.slot_count[self.item[load, job]]):
            self.rooms.chosen[n] = self.slots[load * MAX_PATTERN_JOBS + job, n]
        self.rooms.take(self.item[load, job], self._row(load), -1)
        self.size[load] -= 1
        self._copy_job(load, self.size[load], load, job)

    @cython.cfunc
    @cython.nogil
    def _copy(self, source: Int, target: Int) -> Void:
        self.size[target] = self.size[source]
        for n in range(self.size[source]):
            self._copy_job(source, n, target, n)
        self.rooms.copy(self._row(source), self._row(target))

    @cython.cfunc
    @cython.nogil
    def _copy_job(self, source: Int, job: Int, target: Int, place: Int) -> Void:
        item: Int = self.item[source, job]
        self.item[target, place] = item
        old: Int = source * MAX_PATTERN_JOBS + job
        new: Int = target * MAX_PATTERN_JOBS + place
        self.slots[new, 0] = self.slots[old, 0]
        for n in range(1, self.rooms.slot_count[item]):
            self.slots[new, n] = self.slots[old, n]
