"""The fragmentation estimate of one machine, read from the table that `estimate.py` describes."""

import cython
import numpy as np

from fragpack_heuristics.arrays import Ints
from fragpack_heuristics.estimate import Estimator

if not cython.compiled:
    from fragpack_heuristics.core.native import (
        Bool,
        Float,
        FloatArray,
        FloatTable,
        Int,
        IntArray,
        IntTable,
        Void,
    )


@cython.final
@cython.cclass
class StepIndex:
    """Counts the ascending steps that are at most an amount, with no binary search."""

    steps: IntArray
    first_of_bucket: IntArray
    shift: Int

    def __init__(self, steps: Ints) -> None:
        self.shift = (int(steps.max(initial=0)) // 1024).bit_length()
        self.first_of_bucket = steps.searchsorted(np.arange(1024) << self.shift, "right")
        self.steps = np.append(steps, np.iinfo(np.int64).max)

    @cython.cfunc
    @cython.nogil
    def reached(self, amount: Int) -> Int:
        step: Int = self.first_of_bucket[max(0, min(amount >> self.shift, 1023))]
        while self.steps[step] <= amount:
            step += 1
        return step


@cython.final
@cython.cclass
class Fragmentation:
    """Evaluates rows of `room`: free CPU, memory and other resources, and then each slot."""

    room: IntTable
    first_slot: Int
    table: FloatArray
    table_of: IntArray
    stranded_cost: FloatArray
    cpu: StepIndex
    memory: StepIndex
    units: StepIndex
    wide_counts: IntArray
    least_wide_units: Int
    # The largest slots of the row in hand, descending, and their GPU steps.
    ranked: IntArray
    ranked_step: IntArray
    # For the types between the table's steps, which come by ascending CPU.
    coarse: Bool
    types: IntTable
    type_units: IntTable
    type_weight: FloatTable
    by_memory: IntArray
    past_cpu_step: IntArray
    past_memory_step: IntArray

    def __init__(self, estimator: Estimator, room: Ints, first_slot: Int) -> None:
        types = estimator.workload
        self.room, self.first_slot = room, first_slot
        self.table, self.table_of = estimator.table.ravel(), estimator.table_of
        self.stranded_cost, self.wide_counts = estimator.stranded_cost, estimator.wide_counts
        self.cpu, self.memory = StepIndex(estimator.cpu_steps), StepIndex(estimator.memory_steps)
        self.units = StepIndex(estimator.unit_steps)
        wide = types.accepts & (types.slot_count > 1)[:, None]
        self.least_wide_units = types.slot_units[wide].min(initial=np.iinfo(np.int64).max)
        self.ranked, self.ranked_step = np.zeros((2, room.shape[1]), np.int64)
        tabulated = {*estimator.cpu_steps.tolist()}, {*estimator.memory_steps.tolist()}
        self.coarse = tabulated != ({*types.cpu.tolist()}, {*types.memory.tolist()})
        if self.coarse:
            self._list_types(estimator)

    def _list_types(self, estimator: Estimator) -> None:
        types = estimator.workload
        order = types.cpu.argsort()
        cpu, memory = types.cpu[order], types.memory[order]
        self.types = np.column_stack([cpu, memory, types.slot_count[order]])
        self.type_units = np.ascontiguousarray(types.slot_units[order].T)
        self.type_weight = np.ascontiguousarray((types.accepts * types.weight[:, None])[order].T)
        self.by_memory = memory.argsort()
        self.past_cpu_step = np.append(0, cpu.searchsorted(estimator.cpu_steps, "right"))
        past = np.sort(memory).searchsorted(estimator.memory_steps, "right")
        self.past_memory_step = np.append(0, past)

    @cython.cfunc
    @cython.nogil
    def of(self, row: Int, kind: Int, width: Int) -> Float:
        end: Int = self.first_slot + width
        total: Int = 0
        for column in range(self.first_slot, end):
            total += self.room[row, column]
        if total == 0:
            return 0.0
        cpu_step: Int = self.cpu.reached(self.room[row, 0])
        memory_step: Int = self.memory.reached(self.room[row, 1])
        levels: Int = self.units.steps.shape[0]
        cell: Int = self.table_of[kind] * self.cpu.steps.shape[0] + cpu_step
        cell = cell * self.memory.steps.shape[0] + memory_step
        cell *= (self.wide_counts.shape[0] + 1) * levels
        usable: Float = 0.0
        large: Int = 0
        for column in range(self.first_slot, end):
            free = self.room[row, column]
            step = self.units.reached(free)
            usable += free * self.table[cell + step]
            if free >= self.least_wide_units:
                self._rank(large, free, step)
                large += 1
        for wide in range(self.wide_counts.shape[0]):
            if self.wide_counts[wide] > large:
                break
            # A type that takes n slots fits only if the nth largest has enough.
            highest = self.ranked_step[self.wide_counts[wide] - 1]
            cell += levels
            for at in range(large):
                usable += self.ranked[at] * self.table[cell + min(self.ranked_step[at], highest)]
        if self.coarse:
            usable += self._usable_between_steps(row, kind, end, cpu_step, memory_step)
        lost: Float = total * self.stranded_cost[kind] - usable
        # What is left of two equal sums is rounding, and would keep a total of 0 from being 0.
        return lost if lost > 1e-13 * usable else 0.0

    @cython.cfunc
    @cython.nogil
    def _rank(self, at: Int, free: Int, step: Int) -> Void:
        while at and self.ranked[at - 1] < free:
            self.ranked[at], self.ranked_step[at] = self.ranked[at - 1], self.ranked_step[at - 1]
            at -= 1
        self.ranked[at], self.ranked_step[at] = free, step

    @cython.cfunc
    @cython.nogil
    def _usable_between_steps(
        self, row: Int, kind: Int, end: Int, cpu_step: Int, memory_step: Int
    ) -> Float:
        usable: Float = 0.0
        first: Int = self.past_cpu_step[cpu_step]
        for each in range(first, self.types.shape[0]):
            if self.types[each, 0] > self.room[row, 0]:
                break
            if self.types[each, 1] <= self.room[row, 1]:
                usable += self._usable_by(each, row, kind, end)
        for at in range(self.past_memory_step[memory_step], self.types.shape[0]):
            if self.types[self.by_memory[at], 1] > self.room[row, 1]:
                break
            if self.by_memory[at] < first:
                usable += self._usable_by(self.by_memory[at], row, kind, end)
        return usable

    @cython.cfunc
    @cython.nogil
    def _usable_by(self, each: Int, row: Int, kind: Int, end: Int) -> Float:
        count: Int = 0
        units: Int = 0
        for column in range(self.first_slot, end):
            enough: Int = self.room[row, column] >= self.type_units[kind, each]
            count += enough
            units += enough * self.room[row, column]
        return units * self.type_weight[kind, each] if count >= self.types[each, 2] else 0.0
