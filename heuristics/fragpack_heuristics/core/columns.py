"""The master's columns, and the jobs and machines that are still open to them."""

import cython
import numpy as np

from fragpack_heuristics.arrays import Bools, Floats, Ints
from fragpack_heuristics.pattern_list import PatternList

if not cython.compiled:
    from fragpack_heuristics.core.native import (
        Bool,
        BoolArray,
        Float,
        FloatArray,
        Int,
        IntArray,
        SlotTable,
        Void,
    )


@cython.final
@cython.cclass
class Columns:
    """A column has a class, a cost, and a list of jobs, each an item on some slots.

    The first ones are each item's left-out jobs, of a class past the last; then each class idle.
    """

    count = cython.declare(Int, visibility="readonly")
    machine_class: IntArray
    cost: FloatArray
    possible: BoolArray
    """Whether enough jobs and a machine are left for it."""
    start: IntArray
    item: IntArray
    slots: SlotTable
    supply: IntArray
    machines: IntArray
    needed: IntArray

    def __init__(self, supply: Ints, machines: Ints, capacity: int, slot_width: int) -> None:
        """`supply` and `machines` are read by reference, and `fix` lowers them."""
        items, classes = len(supply), len(machines)
        self.supply, self.machines, self.needed = supply, machines, np.zeros_like(supply)
        self.count, capacity = items + classes, capacity + items + classes
        self.machine_class = np.concatenate([np.full(items, classes), np.arange(capacity - items)])
        self.cost, self.possible = np.zeros(capacity), np.ones(capacity, bool)
        self.start = np.arange(capacity + 1).clip(max=items)
        self.item = np.arange(64 * capacity)
        self.slots = np.zeros((64 * capacity, slot_width), np.int16)

    @cython.cfunc
    @cython.nogil
    def has_space(self, jobs: Int) -> Bool:
        return (
            self.count < self.cost.shape[0] and self.start[self.count] + jobs <= self.item.shape[0]
        )

    @cython.cfunc
    @cython.nogil
    def append(self, machine_class: Int, cost: Float, jobs: Int) -> Void:
        """Make a column of the jobs that have been written after the last one's."""
        self.machine_class[self.count], self.cost[self.count] = machine_class, cost
        self.start[self.count + 1] = self.start[self.count] + jobs
        self.possible[self.count] = True
        if self.copies_possible(self.count):
            self.count += 1

    def add(self, patterns: PatternList) -> None:
        """Add those that are possible, as long as there is space."""
        classes: IntArray = patterns.machine_class
        costs: FloatArray = patterns.cost
        start: IntArray = patterns.start
        items: IntArray = patterns.item
        slots: SlotTable = patterns.slots
        for pattern in range(classes.shape[0]):
            jobs = start[pattern + 1] - start[pattern]
            if jobs and self.has_space(jobs):
                for n in range(jobs):
                    self.item[self.start[self.count] + n] = items[start[pattern] + n]
                    for slot in range(slots.shape[1]):
                        self.slots[self.start[self.count] + n, slot] = slots[
                            start[pattern] + n, slot
                        ]
                self.append(classes[pattern], costs[pattern], jobs)

    @cython.cfunc
    @cython.nogil
    def copies_possible(self, column: Int) -> Int:
        copies: Int = self.machines[self.machine_class[column]]
        for at in range(self.start[column], self.start[column + 1]):
            self.needed[self.item[at]] += 1
        for at in range(self.start[column], self.start[column + 1]):
            if self.needed[self.item[at]]:
                copies = min(copies, self.supply[self.item[at]] // self.needed[self.item[at]])
                self.needed[self.item[at]] = 0
        return copies

    def fix(self, columns: Ints, wanted: Ints) -> Ints:
        """Give machines these patterns for good, as far as they last. Return how many got each."""
        counts = np.zeros_like(wanted)
        for n in range(len(columns)):
            column: Int = columns[n]
            copies: Int = min(wanted[n], self.copies_possible(column))
            counts[n] = copies
            self.machines[self.machine_class[column]] -= copies
            for at in range(self.start[column], self.start[column + 1]):
                self.supply[self.item[at]] -= copies
        for column in range(self.supply.shape[0] + self.machines.shape[0], self.count):
            self.possible[column] = self.possible[column] and self.copies_possible(column) > 0
        return counts

    def retain(self, keep: Bools) -> None:
        wanted: BoolArray = keep
        kept: Int = 0
        end: Int = 0
        for column in range(self.count):
            if wanted[column]:
                for at in range(self.start[column], self.start[column + 1]):
                    self.item[end] = self.item[at]
                    for slot in range(self.slots.shape[1]):
                        self.slots[end, slot] = self.slots[at, slot]
                    end += 1
                self.machine_class[kept] = self.machine_class[column]
                self.cost[kept], self.possible[kept] = self.cost[column], self.possible[column]
                kept += 1
                # This overwrites only a start that has been read, or one that stays the same.
                self.start[kept] = end
        self.count = kept

    @property
    def costs(self) -> Floats:
        return np.asarray(self.cost)[: self.count]

    def patterns(self, columns: Ints) -> PatternList:
        every = PatternList(
            np.asarray(self.machine_class),
            self.costs,
            np.asarray(self.start),
            np.asarray(self.item),
            np.asarray(self.slots),
        )
        return every.take(columns)
