"""The workload types, and the table from which the core reads the fragmentation estimate.

The estimate is all free GPU, less what each workload type could use. For each number of slots that
types take, the table has the weight of those that ask for at most so much CPU, memory and GPU.
Where it would be too large it keeps fewer CPU and memory steps, and the core visits the types that
lie between two steps one by one.

The table takes a profile for a plain amount, which only the bounds may do. On cards that are cut,
the core visits each type.
"""

from dataclasses import dataclass

import numpy as np

from fragpack_heuristics.arrays import Bools, Floats, Ints, group_rows
from fragpack_heuristics.parameters import MOST_TABLE_CELLS
from fragpack_heuristics.tables import Table


@dataclass(frozen=True)
class Workload(Table):
    """The workload types, one a row. A GPU kind is the index of a machine's GPU type."""

    cpu: Ints
    memory: Ints
    slot_units: Ints
    """[type, GPU kind]"""
    slot_count: Ints
    mig_profile: Ints
    accepts: Bools
    """[type, GPU kind]"""
    weight: Floats
    """Probability times the objective's fragmentation weight."""


class Estimator:
    """The tabulated workload."""

    def __init__(
        self, workload: Workload, *, strands: bool = False, most_cells: int = MOST_TABLE_CELLS
    ) -> None:
        """With `strands`, a type that wants another kind of GPU loses all that is free."""
        self.workload = types = workload
        self.strands = strands
        self.stranded_cost: Floats = types.weight @ (types.accepts | strands)
        """Per GPU kind, the cost of a free unit that no type can use."""
        self.table_of, kinds = group_rows(types.accepts.T, types.slot_units.T)
        """Per GPU kind; those that no type tells apart share a table."""
        wide = types.slot_count > 1
        self.wide_counts: Ints = np.unique(types.slot_count[wide])
        self.unit_steps: Ints = np.unique(types.slot_units[types.accepts])
        cells = len(kinds) * (len(self.wide_counts) + 1) * (len(self.unit_steps) + 1)
        self.cpu_steps, self.memory_steps = _steps(types, most_cells // max(cells, 1))
        if not len(self.cpu_steps):
            self.wide_counts = self.unit_steps = self.cpu_steps
        self.table = self._tabulate(kinds)
        """[table, CPU step, memory step, slot count, GPU step], with one slot or none first."""

    def _tabulate(self, kinds: Ints) -> Floats:
        types = self.workload
        axes = (self.cpu_steps, self.memory_steps, self.wide_counts, self.unit_steps)
        table = np.zeros((len(kinds), *(len(steps) + 1 for steps in axes)))
        if len(self.cpu_steps):
            rows, tables = np.nonzero(types.accepts[:, kinds])
            cells = (
                tables,
                self.cpu_steps.searchsorted(types.cpu[rows]) + 1,
                self.memory_steps.searchsorted(types.memory[rows]) + 1,
                self.wide_counts.searchsorted(types.slot_count[rows], "right"),
                self.unit_steps.searchsorted(types.slot_units[rows, kinds[tables]], "right"),
            )
            np.add.at(table, cells, types.weight[rows])
        return table.cumsum(1).cumsum(2).cumsum(4)


def _steps(types: Workload, most_pairs: int) -> tuple[Ints, Ints]:
    """All CPU and memory amounts, or evenly spaced ones with the largest, or none."""
    cpu, memory = np.unique(types.cpu), np.unique(types.memory)
    if (len(cpu) + 1) * (len(memory) + 1) <= most_pairs:
        return cpu, memory
    count = max(int(most_pairs**0.5) - 1, 0) if len(cpu) else 0
    places = np.arange(1, count + 1) * (len(types.cpu) - 1) // max(count, 1)
    return np.unique(np.sort(types.cpu)[places]), np.unique(np.sort(types.memory)[places])
