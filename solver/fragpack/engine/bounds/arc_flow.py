"""The slot arc-flow relaxation.

In each pool of machines a slot is a path from its free amount downward, one arc for each job on
it. All free GPU is charged as lost; a path earns back what workload types could use of the amount
at which it ends. Other resources are summed over the pool's machines in use. Every legal layout
gives a feasible point that costs no more than its total.
"""

import math
from collections import Counter

import numpy as np

from fragpack.engine.bounds.merging import Shapes, usable_shares
from fragpack.engine.exact.linear_program import LinearProgram
from fragpack.engine.solving.board import Board
from fragpack_heuristics.arrays import Floats, Ints
from fragpack_heuristics.problem import Problem

_NODE_COUNTS = (1000, 500, 200, 100, 50, 25, 10, 3, 1)


def arc_flow_bound(board: Board, shapes: Shapes, pools: list[Ints], most_arcs: int) -> float:
    """The relaxation's proved value. Raises `StoppedError` if there is no time to find it."""
    problem = board.problem
    program = LinearProgram(board)
    shape_rows = [
        program.add_row(count, exact=running)
        for count, running in zip(shapes.count.tolist(), shapes.running.tolist(), strict=True)
    ]
    number, first = problem.classes
    count = np.bincount(number)
    idle = problem.fragmentation(first, problem.free[first], problem.slots[first])
    for classes in pools:
        pool = _Pool(program, problem, shapes, first[classes], count[classes], most_arcs)
        pool.add_machines(idle[classes])
        pool.add_jobs(shape_rows)
        pool.add_paths()
    program.solve()
    nothing_placed = [problem.constant, *idle * count, *shapes.penalty * shapes.count]
    rounding = 1e-13 * math.fsum(map(abs, nothing_placed))
    return math.fsum(nothing_placed) + program.proved_bound() - rounding


class _Pool:
    """The rows and columns of one pool. Costs are relative to leaving its machines idle."""

    def __init__(
        self,
        program: LinearProgram,
        problem: Problem,
        shapes: Shapes,
        machines: Ints,
        count: Ints,
        most_arcs: int,
    ) -> None:
        self.program, self.problem, self.shapes = program, problem, shapes
        self.machines, self.count = machines, count
        self.kind = problem.gpu_kind[machines[0]]
        self.at_stake = float(problem.estimator.at_stake[self.kind])
        self.slots = problem.slots[machines]
        self.room = self._room()
        units = shapes.fewest_units[:, self.kind]
        self.grid, self.arcs, nodes = _graph(units[self.room > 0], self.slots, most_arcs)
        self.size = units // self.grid
        sizes = set(self.size[self.room > 0].tolist()) - {0}
        self.node_row = {node: program.add_row() for node in nodes}
        self.size_row = {size: program.add_row(exact=True) for size in sorted(sizes)}
        self.scale = np.maximum(problem.free[machines].max(0), 1).astype(float)
        self.resource_rows = [program.add_row() for _ in self.scale]
        self.gpu_row, self.credit_row = program.add_row(), program.add_row()

    def _room(self) -> Floats:
        """Per shape, how many of its jobs the pool could hold with nothing else placed."""
        shapes, room = self.shapes, np.zeros(len(self.shapes.count))
        units, wanted = shapes.fewest_units[:, self.kind], shapes.slot_count
        for machine, copies in zip(self.machines, self.count, strict=True):
            self.program.require_time()
            by_resource = self.problem.free[machine] // np.maximum(shapes.demand, 1)
            most = np.where(shapes.demand > 0, by_resource, shapes.count[:, None]).min(1)
            per_slot = self.problem.slots[machine] // np.maximum(units, 1)[:, None]
            by_slots = per_slot.sum(1) // np.maximum(wanted, 1) * ((per_slot > 0).sum(1) >= wanted)
            most = np.where(wanted > 0, np.minimum(most, by_slots), most)
            room += float(copies) * most * shapes.eligible[:, self.problem.profile[machine]]
        return np.minimum(room, shapes.count)

    def add_machines(self, idle: Floats) -> None:
        """A column per class: how many of its machines are in use."""
        problem = self.problem
        for machine, copies, idle_cost in zip(
            self.machines, self.count.tolist(), idle, strict=True
        ):
            slots = problem.slots[machine]
            gpu = float(slots.sum())
            starts = Counter((slots[slots > 0] // self.grid).tolist())
            entries = [
                *((self.node_row[node], -float(many)) for node, many in starts.items()),
                *zip(self.resource_rows, -problem.free[machine] / self.scale, strict=True),
                (self.gpu_row, -gpu / self.grid),
                (self.credit_row, -gpu / self.grid),
            ]
            cost = problem.activation[machine] + self.at_stake * gpu - idle_cost
            self.program.add_column(cost, copies, entries)

    def add_jobs(self, shape_rows: list[int]) -> None:
        """A column per shape: how many of its jobs are in this pool."""
        shapes = self.shapes
        for shape in np.flatnonzero(self.room):
            wanted = float(shapes.slot_count[shape])
            least = wanted * shapes.fewest_units[shape, self.kind] / self.grid
            entries = [
                (shape_rows[shape], 1.0),
                *zip(self.resource_rows, shapes.demand[shape] / self.scale, strict=True),
                (self.gpu_row, least),
                (self.credit_row, least),
            ]
            if size := int(self.size[shape]):
                entries.append((self.size_row[size], wanted))
            saved = self.at_stake * wanted * shapes.most_units[shape, self.kind]
            self.program.add_column(-shapes.penalty[shape] - saved, self.room[shape], entries)

    def add_paths(self) -> None:
        """A column per arc, and one for each node where ending earns something."""
        slot_total = float((self.slots > 0).sum(1) @ self.count)
        for node, size in self.arcs:
            entries = [(self.node_row[node], 1.0), (self.node_row[node - size], -1.0)]
            self.program.add_column(0.0, slot_total, [*entries, (self.size_row[size], -1.0)])
        nodes = np.array(list(self.node_row), np.int64)
        most_left = np.minimum(nodes * self.grid + (self.slots % self.grid).max(), self.slots.max())
        credit = most_left * usable_shares(self.problem, self.machines, most_left).max(0)
        for row, value in zip(self.node_row.values(), credit.tolist(), strict=True):
            if value > 0:
                entries = [(row, 1.0), (self.credit_row, value / self.at_stake / self.grid)]
                self.program.add_column(-value, slot_total, entries)


def _graph(
    units: Ints, slots: Ints, most_arcs: int
) -> tuple[int, list[tuple[int, int]], list[int]]:
    """The finest grid that takes no more arcs than that, with its arcs and nodes.

    Rounding sizes and free amounts both down keeps every real packing possible.
    """
    for most_nodes in _NODE_COUNTS:
        grid = _grid(np.append(units, slots), most_nodes)
        sizes = sorted(set((units // grid).tolist()) - {0}, reverse=True)
        arcs, nodes = _arcs(set((slots[slots > 0] // grid).tolist()), sizes)
        if len(arcs) <= most_arcs:
            break
    return grid, arcs, nodes


def _grid(amounts: Ints, most_nodes: int) -> int:
    """The units per node: exact if few nodes do, else the coarser step that rounds off least."""
    exact, finest = max(int(np.gcd.reduce(amounts)), 1), -(-int(amounts.max()) // most_nodes)
    if exact >= finest:
        return exact
    steps = np.unique(np.linspace(finest, 1.5 * finest, 64).astype(np.int64))
    amounts, weight = np.unique(amounts, return_counts=True)
    return int(steps[((amounts % steps[:, None]).astype(float) @ weight).argmin()])


def _arcs(starts: set[int], sizes: list[int]) -> tuple[list[tuple[int, int]], list[int]]:
    """The (node, size) arcs and the nodes of paths that take their sizes in descending order."""
    arcs, reached = [], set(starts)
    for size in sizes:
        for node in range(max(reached, default=0), size - 1, -1):
            if node in reached:
                arcs.append((node, size))
                reached.add(node - size)
    return arcs, sorted(reached)
