"""The linear program that proposes dual prices for the pattern bound.

Its columns are loads, each as a change from what its machine hosts now, which keeps them sparse.
It proves nothing itself.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fragpack.engine.bounds.pricing import Loads, PoolPricing, SharedByPools
from fragpack_heuristics.arrays import NONE, Floats, Ints, group_rows, part_of
from fragpack_heuristics.core import State
from fragpack_heuristics.parameters import BoundSizes
from fragpack_heuristics.problem import Layout


class NewColumns(NamedTuple):
    cost: Floats
    bundle: Ints
    column: Ints
    row: Ints
    amount: Floats
    """These three are the entries, by ascending column."""


class Master:
    """A class has a row for its machines. Where classes are many, a bundle of them shares one, and
    its columns are the means of their loads.
    """

    def __init__(
        self, shared: SharedByPools, pools: Sequence[PoolPricing], most_bundles: int, unpriced: Ints
    ) -> None:
        """The program has every other row already. No bound uses the duals of `unpriced` ones."""
        self._shared, self._problem = shared, shared.job_side.problem
        self._program = program = shared.program
        self.price_count = program.row_count
        members = [each for pool in pools for each in pool.members]
        self._class = part_of(members)
        self._examples = np.array([each[0] for each in members])
        self._class_size = np.bincount(self._class)
        self._bundled = len(members) > most_bundles
        self._bundle = np.arange(len(members)) * min(len(members), most_bundles) // len(members)
        self._bundle_size = np.bincount(self._bundle, self._class_size)
        self._bundle_rows = np.array([program.add_row(size) for size in self._bundle_size])
        self._present_cost = self._machine_costs(None)
        staying = np.unique(shared.row_of_job[self._problem.running])
        for row in staying.tolist():
            program.set_limit(row, 0.0)
        self._add_moves()
        self._boxed = np.setdiff1d(np.arange(self.price_count), np.append(staying, unpriced))
        self._box = [
            [program.add_column(0.0, math.inf, [(row, sign)]) for row in self._boxed.tolist()]
            for sign in (1.0, -1.0)
        ]

    def _add_moves(self) -> None:
        """A job that moves leaves its home's row, and arrives like a job of the batch."""
        shared, jobs = self._shared, self._problem.movable
        kind, first = group_rows(shared.row_of_job[jobs], shared.arrival_row[jobs])
        costs = np.bincount(kind, self._problem.jobs.move_cost[jobs]) / np.bincount(kind)
        for job, cost in zip(jobs[first].tolist(), costs * shared.job_side.is_total, strict=True):
            entries = [(shared.row_of_job[job], 1.0), (shared.arrival_row[job], -1.0)]
            self._program.add_column(cost, math.inf, [*entries, (shared.move_row, 1.0)])

    def solve(self, lowest: Floats, highest: Floats) -> tuple[float, Floats, Ints]:
        """The most that prices in this box could prove, those prices, and the rows at its edge."""
        program = self._program
        for row, above, below in zip(self._boxed.tolist(), *self._box, strict=True):
            program.set_cost(above, highest[row])
            program.set_cost(below, -lowest[row])
        program.solve()
        value = program.objective + float(self._present_cost.sum())
        at_edge = self._boxed[program.values[self._box].sum(0) > 1e-7]
        return value, program.duals[: self.price_count], at_edge

    def add_loads(self, loads: Loads) -> int:
        """Add those that would lower the last solution's value most, and count them."""
        columns = self._columns(self._examples, self._class_size, loads)
        if not len(duals := self._program.duals):
            return self._add(columns, np.arange(len(columns.cost)))
        terms, count = columns.amount * duals[columns.row], len(columns.cost)
        earned = (
            np.bincount(columns.column, terms, count) + duals[self._bundle_rows[columns.bundle]]
        )
        size = np.bincount(columns.column, np.abs(terms), count) + np.abs(columns.cost)
        least_gain = 1e-7 * (size + self._shared.job_side.typical_cost)
        wanted = np.flatnonzero(earned - columns.cost > least_gain)
        gain = ((earned - columns.cost) * self._bundle_size[columns.bundle])[wanted]
        return self._add(
            columns, wanted[np.argsort(-gain, kind="stable")[: BoundSizes.NEW_COLUMNS]]
        )

    def add_layout(self, layout: Layout) -> None:
        """Add the loads of a layout, which are likely to be among the best."""
        row, moved = self._shared.row_of_job.copy(), layout.moved(self._problem)
        row[moved] = self._shared.arrival_row[moved]
        jobs = np.flatnonzero((layout.machine != NONE) & (row != NONE))
        machines = np.arange(self._problem.machine_count)
        if not self._bundled:
            # Of machines with the same class and load, one will do. Random marks tell loads apart.
            marks = np.random.default_rng(0).integers(2**40, size=self.price_count)[row[jobs]]
            load = np.bincount(layout.machine[jobs], marks, len(machines))
            machines = np.sort(group_rows(self._class, load)[1])
            jobs = jobs[np.isin(layout.machine[jobs], machines)]
        cost = self._machine_costs(layout)[machines]
        owner = machines.searchsorted(layout.machine[jobs])
        loads = Loads(cost, owner, row[jobs], np.ones(len(jobs)))
        columns = self._columns(machines, np.ones_like(machines), loads)
        self._add(columns, np.unique(columns.column))

    def _machine_costs(self, layout: Layout | None) -> Floats:
        return State(self._problem, layout).machine_costs() * self._shared.job_side.is_total

    def _columns(self, machines: Ints, copies: Ints, loads: Loads) -> NewColumns:
        """The loads belong to these machines, each of which stands for some copies."""
        problem, bundle = self._problem, self._bundle[self._class[machines]]
        column, share = np.arange(len(machines)), np.ones(len(machines))
        if self._bundled:
            column, share = bundle, copies / self._bundle_size[bundle]
            bundle = np.arange(len(self._bundle_size))
        place = np.full(problem.machine_count, NONE)
        place[machines] = np.arange(len(machines))
        residents = problem.running[place[problem.jobs.home[problem.running]] != NONE]
        owner = np.append(loads.owner, place[problem.jobs.home[residents]])
        row = np.append(loads.row, self._shared.row_of_job[residents])
        cells, cell = np.unique(column[owner] * self.price_count + row, return_inverse=True)
        amount = np.bincount(cell, np.append(loads.amount, -np.ones(len(residents))) * share[owner])
        kept = np.abs(amount) > 1e-10
        cost = np.bincount(column, (loads.cost - self._present_cost[machines]) * share)
        column, row = np.divmod(cells[kept], self.price_count)
        return NewColumns(cost.astype(float), bundle, column, row, amount[kept].astype(float))

    def _add(self, columns: NewColumns, wanted: Ints) -> int:
        starts = columns.column.searchsorted(np.arange(len(columns.cost) + 1)).tolist()
        entries = list(zip(columns.row.tolist(), columns.amount.tolist(), strict=True))
        rows = self._bundle_rows[columns.bundle].tolist()
        for at in wanted.tolist():
            own = entries[starts[at] : starts[at + 1]]
            self._program.add_column(columns.cost[at], math.inf, [*own, (rows[at], 1.0)])
        return len(wanted)
