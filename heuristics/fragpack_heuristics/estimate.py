"""The fragmentation estimate, for many machines at once.

The estimate is all free GPU, less what each workload type could use. Types that take one slot
(or none) can use each slot by itself, so their part is a sum over slots of `free × probability`.
That probability depends only on which CPU, memory and slot thresholds are met, and is tabulated.
Types that take several slots are grouped by (units, count) and have a column each.
"""

from dataclasses import dataclass

import numpy as np

from fragpack_heuristics.arrays import Bools, Floats, Ints

MAX_TABLE_CELLS = 4_000_000


@dataclass(frozen=True)
class Workload:
    """The workload types, one a row. A GPU kind is the index of a machine's GPU type."""

    cpu: Ints
    memory: Ints
    units: Ints
    """[type, GPU kind]"""
    slot_count: Ints
    accepts: Bools
    """[type, GPU kind]"""
    weight: Floats
    """Probability times the objective's fragmentation weight."""
    stranded: bool


class Estimator:
    """The weighted estimate as a function of what is free."""

    def __init__(self, workload: Workload) -> None:
        self.workload = workload
        accepts, wide = workload.accepts, (workload.slot_count > 1)[:, None]
        self.at_stake: Floats = workload.weight @ (accepts | workload.stranded)
        """Per GPU kind, the cost of a free unit that no type can use."""
        self.cpu_steps: Ints = np.unique(workload.cpu)
        self.memory_steps: Ints = np.unique(workload.memory)
        self.unit_steps: Ints = np.unique(workload.units[accepts & ~wide])
        types, kinds = np.nonzero(accepts & wide)
        pairs = np.column_stack([workload.units[types, kinds], workload.slot_count[types]])
        pairs, pair_of = np.unique(pairs, axis=0, return_inverse=True)
        self.wide_units: Ints = pairs[:, 0].copy()
        self.wide_count: Ints = pairs[:, 1].copy()
        self.levels = len(self.unit_steps) + 1
        """A row has this many columns for single slots, then one for each wide group."""
        self._column = np.searchsorted(self.unit_steps, workload.units, "right")
        self._column[types, kinds] = self.levels + pair_of.ravel()
        sizes, starts, counts = np.unique(self.wide_units, return_index=True, return_counts=True)
        self._wide_columns = list(
            zip(sizes.tolist(), map(slice, starts, starts + counts), strict=True)
        )
        self.table = self._tabulate()
        """[GPU kind, CPU step, memory step, column], or None where that would be too large."""

    def __call__(self, kind: Ints, cpu: Ints, memory: Ints, slots: Ints) -> Floats:
        """One value per machine; `slots` is [machine, slot], padded with zeros."""
        rows = self.rows(kind, cpu, memory)
        cells = self.unit_steps.searchsorted(slots, "right")
        cells += np.arange(0, rows.size, rows.shape[1])[:, None]
        free = slots.astype(float)
        cost = np.vecdot(self.at_stake.take(kind)[:, None] - rows.take(cells), free)
        for units, columns in self._wide_columns:
            large = (slots >= units).astype(float)
            enough = np.vecdot(large, large)[:, None] >= self.wide_count[columns]
            cost -= np.vecdot(large, free) * np.vecdot(enough, rows[:, self.levels :][:, columns])
        return cost

    def rows(self, kind: Ints, cpu: Ints, memory: Ints) -> Floats:
        """Per machine and column, the weight of the types that its CPU and memory admit."""
        if self.table is not None:
            cpu_step = self.cpu_steps.searchsorted(cpu, "right")
            return self.table[kind, cpu_step, self.memory_steps.searchsorted(memory, "right")]
        types, width = self.workload, self.levels + len(self.wide_units)
        rows = np.zeros((len(kind), width))
        for row, k, free_cpu, free_memory in zip(rows, kind, cpu, memory, strict=True):
            fits = types.accepts[:, k] & (types.cpu <= free_cpu) & (types.memory <= free_memory)
            row += np.bincount(self._column[fits, k], types.weight[fits], width)
        rows[:, : self.levels] = rows[:, : self.levels].cumsum(1)
        return rows

    def _tabulate(self) -> Floats | None:
        steps = (len(self.cpu_steps) + 1, len(self.memory_steps) + 1)
        shape = (len(self.at_stake), *steps, self.levels + len(self.wide_units))
        if np.prod(shape, dtype=float) > MAX_TABLE_CELLS:
            return None
        types, kinds = np.nonzero(self.workload.accepts)
        cpu_step = self.cpu_steps.searchsorted(self.workload.cpu[types], "right")
        memory_step = self.memory_steps.searchsorted(self.workload.memory[types], "right")
        table = np.zeros(shape)
        cells = (kinds, cpu_step, memory_step, self._column[types, kinds])
        np.add.at(table, cells, self.workload.weight[types])
        table = table.cumsum(1).cumsum(2)
        table[..., : self.levels] = table[..., : self.levels].cumsum(3)
        return table
