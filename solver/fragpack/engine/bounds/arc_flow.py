"""The slot arc-flow relaxation.

In each pool of machines a slot is a path from its free amount downward, one arc for each job on
it. All free GPU is charged as lost; a path earns back what workload types could use of the amount
at which it ends. Other resources are summed over the pool's machines in use. Like jobs share
a column. With each job's surcharge for its own amounts, no legal layout costs less.
"""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np

from fragpack.engine.bounds.job_side import JobSide, Prices, open_to_jobs
from fragpack.engine.bounds.merging import Items, grid_step, merged_items, pools
from fragpack.engine.bounds.plain_units import PlainUnits
from fragpack.engine.incumbent import Incumbent
from fragpack.engine.solvers.linear_program import ROUNDING_MARGIN, LinearProgram
from fragpack_heuristics.arrays import NONE, Bools, Floats, Ints, looked_up
from fragpack_heuristics.core import Rooms
from fragpack_heuristics.parameters import ArcFlowDetail, BoundSizes


def arc_flow_bound(
    incumbent: Incumbent, job_side: JobSide, detail: ArcFlowDetail, deadline: float = math.inf
) -> tuple[float, Prices]:
    """The bound, and the prices that prove it. Raises `StoppedError` if there is no time."""
    problem, program = (
        job_side.problem,
        LinearProgram(incumbent, "", deadline, job_side.typical_cost),
    )
    plain = PlainUnits(problem)
    number, first = problem.machines.classes
    count = np.bincount(number)
    machines = pools(plain, detail.pools, program.require_time)
    eligible = open_to_jobs(problem, machines)
    items = merged_items(plain, np.flatnonzero(job_side.matters), eligible, detail.items)
    added = job_side.add_to(program, items.of_job)
    item_rows, side_rows = added.items, added.side
    first_column, rooms = program.column_count, Rooms(problem)
    idle = np.array([rooms.fragmentation(each) for each in first.tolist()]) * job_side.is_total
    resource_rows, scales = np.zeros((2, *problem.machines.free.shape), np.int64)
    amounts, built = _column_amounts(job_side, plain, items), []
    shared = _Relaxation(program, job_side, plain, items, amounts, detail.arcs)
    for at, members in enumerate(machines):
        classes = np.unique(number[members])
        pool = _Pool(shared, at, first[classes], count[classes])
        pool.add_machines(idle[classes])
        pool.add_jobs(item_rows)
        pool.add_paths()
        built.append(pool)
        resource_rows[members], scales[members] = pool.resource_rows, pool.scale
    program.solve()
    duals = program.duals
    price = looked_up(duals[item_rows], items.of_job, 0.0)
    surcharge = _least_surcharges(built, eligible)
    terms = (
        math.fsum(idle * count) * (1 - ROUNDING_MARGIN),
        job_side.least_payment(price + surcharge, duals[side_rows]),
        program.least_reduced_cost(first_column),
    )
    prices = Prices(price, duals[side_rows], duals[resource_rows] / scales)
    return math.fsum(terms), prices._replace(shares=added.shares(program))


class _Amounts(NamedTuple):
    """What an item's column takes of the sums."""

    resources: Floats
    units: Floats
    """[item, GPU kind]"""


class _Relaxation(NamedTuple):
    """What all pools share."""

    program: LinearProgram
    job_side: JobSide
    plain: PlainUnits
    items: Items
    amounts: _Amounts
    most_arcs: int


def _column_amounts(job_side: JobSide, plain: PlainUnits, items: Items) -> _Amounts:
    """The mean over the item's jobs, which gives the best prices.

    An item with a job that must be placed takes the least instead. At the mean, the jobs that must
    be placed might not fit, and the program would then have no solution.
    """
    problem, jobs = job_side.problem, np.flatnonzero(items.of_job != NONE)
    item, shape = items.of_job[jobs], problem.jobs.shape[jobs]
    share = (np.bincount(item, ~job_side.expendable[jobs]) == 0) / items.count

    def typical(least: Ints, own: Ints) -> Floats:
        excess = np.zeros(least.shape)
        np.add.at(excess, item, own[shape] - least[item])
        return least + excess * share[:, None]

    return _Amounts(
        typical(items.demand, problem.shapes.demand), typical(items.fewest_units, plain.units)
    )


def _least_surcharges(built: list["_Pool"], eligible: Bools) -> Floats:
    """Per job, on the pools that are open to it; 0 if none has room."""
    program, problem, items = built[0].program, built[0].problem, built[0].items
    jobs = np.flatnonzero(items.of_job != NONE)
    keys = items.of_job[jobs] * len(problem.shapes) + problem.jobs.shape[jobs]
    _, first, alike = np.unique(keys, return_index=True, return_inverse=True)
    least, reduced_costs = np.full(len(eligible), math.inf), program.reduced_costs()
    for pool, is_open in zip(built, eligible[jobs].T, strict=True):
        here = np.where(is_open, pool.surcharges(jobs[first], reduced_costs)[alike], math.inf)
        least[jobs] = np.minimum(least[jobs], here)
    return np.nan_to_num(least, posinf=0.0)


class _Pool:
    """The rows and columns of one pool. Costs are relative to leaving its machines idle."""

    def __init__(self, shared: _Relaxation, index: int, machines: Ints, count: Ints) -> None:
        """`machines` has one of each of the pool's classes, and `count` their sizes."""
        program, job_side, plain, items, self.amounts, most_arcs = shared
        problem = plain.problem
        self.program, self.problem, self.plain, self.items = program, problem, plain, items
        self.machines, self.count = machines, count
        self.kind = problem.machines.gpu_kind[machines[0]]
        self.stranded_cost = float(problem.estimator.stranded_cost[self.kind]) * job_side.is_total
        self.activation = problem.machines.activation[machines] * job_side.is_total
        self.slots = plain.slots[machines]
        self.room = self._room() * items.eligible[:, index]
        units = items.fewest_units[:, self.kind]
        self.grid, self.arcs, nodes = _graph(units[self.room > 0], self.slots, most_arcs)
        self.size = units // self.grid
        sizes = set(self.size[self.room > 0].tolist()) - {0}
        self.node_row = {node: program.add_row() for node in nodes}
        self.size_row = {size: program.add_row(exact=True) for size in sorted(sizes)}
        self.scale = np.maximum(problem.machines.free[machines].max(0), 1)
        self.slot_size = float(max(self.slots.max(), 1))
        self.resource_rows = [program.add_row() for _ in self.scale]
        self.gpu_row, self.credit_row = program.add_row(), program.add_row()
        self.columns = np.full(len(self.room), NONE)
        """Per item."""

    def _room(self) -> Floats:
        """Per item, how many of its jobs the pool could hold with nothing else placed."""
        items, room = self.items, np.zeros(len(self.items.count))
        units, wanted = items.fewest_units[:, self.kind], items.slot_count
        order = np.argsort(self.slots.sum(1), kind="stable")
        for part in np.array_split(order, min(len(order), BoundSizes.ENVELOPES)):
            self.program.require_time()
            most_free = self.problem.machines.free[self.machines[part]].max(0)
            by_resource = most_free // np.maximum(items.demand, 1)
            most = np.where(items.demand > 0, by_resource, items.count[:, None] + 1).min(1)
            per_slot = np.sort(self.slots[part]).max(0) // np.maximum(units, 1)[:, None]
            by_slots = per_slot.sum(1) // np.maximum(wanted, 1) * ((per_slot > 0).sum(1) >= wanted)
            most = np.where((wanted > 0) & (units > 0), np.minimum(most, by_slots), most)
            room += float(self.count[part].sum()) * most
        capped = items.per_machine < items.count
        room[capped] = np.minimum(room, items.per_machine * float(self.count.sum()))[capped]
        # A limit that an item's row implies is kept slack, or it would take the row's dual price.
        return np.minimum(room, items.count + 1)

    def add_machines(self, idle: Floats) -> None:
        """A column per class: how many of its machines are in use."""
        gpu = self.slots.sum(1).astype(float)
        costs = self.activation + self.stranded_cost * gpu - idle
        rows = [*self.resource_rows, self.gpu_row, self.credit_row]
        supply = np.column_stack(
            [self.problem.machines.free[self.machines] / self.scale, *[gpu / self.slot_size] * 2]
        )
        nodes = np.where(self.slots > 0, self.slots // self.grid, -1)
        # A machine that costs nothing to use may as well be used, so all those are one column.
        free = self.activation == 0
        columns = [np.flatnonzero(free), *np.flatnonzero(~free)[:, None]]
        for classes in columns if free.any() else columns[1:]:
            count = self.count[classes]
            total = int(count.sum())
            share = count / total
            starts: Counter[int] = Counter()
            for row, copies in zip(nodes[classes].tolist(), count.tolist(), strict=True):
                for node in row:
                    starts[node] += copies
            entries = [
                *(
                    (self.node_row[node], -many / total)
                    for node, many in starts.items()
                    if node >= 0
                ),
                *zip(rows, -share @ supply[classes], strict=True),
            ]
            self.program.add_column(share @ costs[classes], float(count.sum()), entries)

    def add_jobs(self, item_rows: Ints) -> None:
        """A column per item: how many of its jobs are in this pool."""
        items = self.items
        wanted = items.slot_count.astype(float)
        gpu = wanted * self.amounts.units[:, self.kind]
        slots = gpu / self.slot_size
        amounts = np.column_stack([self.amounts.resources / self.scale, slots, slots]).tolist()
        rows = [*self.resource_rows, self.gpu_row, self.credit_row]
        for item in np.flatnonzero(self.room).tolist():
            entries = [(item_rows[item], 1.0), *zip(rows, amounts[item], strict=True)]
            if size := int(self.size[item]):
                entries.append((self.size_row[size], wanted[item]))
            cost = -self.stranded_cost * gpu[item]
            self.columns[item] = self.program.add_column(cost, self.room[item], entries)

    def surcharges(self, jobs: Ints, reduced_costs: Floats) -> Floats:
        """What each job pays here beyond its item's price, for amounts other than its column's."""
        problem, items, duals = self.problem, self.items, np.minimum(self.program.duals, 0.0)
        item, shape = items.of_job[jobs], problem.jobs.shape[jobs]
        more_units = self.plain.units[shape, self.kind] - self.amounts.units[item, self.kind]
        gpu = more_units * items.slot_count[item]
        terms = np.column_stack(
            [
                (self.amounts.resources[item] - problem.shapes.demand[shape])
                * duals[self.resource_rows]
                / self.scale,
                -gpu * duals[[self.gpu_row, self.credit_row]].sum() / self.slot_size,
                -gpu * self.stranded_cost,
                reduced_costs[self.columns[item]].clip(0),
            ]
        )
        least = terms.sum(1) - ROUNDING_MARGIN * np.abs(terms).sum(1)
        return np.where(self.columns[item] == NONE, math.inf, least)

    def add_paths(self) -> None:
        """A column per arc, and one for each node where ending earns something."""
        slot_total = float((self.slots > 0).sum(1) @ self.count)
        for node, size in self.arcs:
            entries = [(self.node_row[node], 1.0), (self.node_row[node - size], -1.0)]
            self.program.add_column(0.0, slot_total, [*entries, (self.size_row[size], -1.0)])
        if not self.stranded_cost:
            return
        nodes = np.array(list(self.node_row), np.int64)
        most_left = np.minimum(nodes * self.grid + (self.slots % self.grid).max(), self.slots.max())
        credit = most_left * self.plain.usable_shares(self.machines, most_left).max(0)
        for row, value in zip(self.node_row.values(), credit.tolist(), strict=True):
            if value > 0:
                entries = [
                    (row, 1.0),
                    (self.credit_row, value / self.stranded_cost / self.slot_size),
                ]
                self.program.add_column(-value, slot_total, entries)


def _graph(
    units: Ints, slots: Ints, most_arcs: int
) -> tuple[int, list[tuple[int, int]], list[int]]:
    """The finest grid that takes no more arcs than that, with its arcs and nodes.

    Rounding sizes and free amounts both down keeps every real packing possible.
    """
    for most_nodes in BoundSizes.SLOT_NODES:
        grid = grid_step(np.append(units, slots), most_nodes)
        sizes = sorted(set((units // grid).tolist()) - {0}, reverse=True)
        arcs, nodes = _arcs(set((slots[slots > 0] // grid).tolist()), sizes)
        if len(arcs) <= most_arcs:
            break
    return grid, arcs, nodes


def _arcs(starts: set[int], sizes: list[int]) -> tuple[list[tuple[int, int]], list[int]]:
    """The (node, size) arcs and the nodes of paths that take their sizes in descending order."""
    arcs, reached = [], set(starts)
    for size in sizes:
        for node in range(max(reached, default=0), size - 1, -1):
            if node in reached:
                arcs.append((node, size))
                reached.add(node - size)
    return arcs, sorted(reached)
