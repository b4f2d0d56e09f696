"""The relaxed loads of a pool of machines, and the cheapest of them at any dual prices.

Every real load of a machine is a relaxed one that costs no more. Slots, the weighed resource and
the caps on whole slots hold in each load. The other resources, and the caps on shares, hold on
average over the pool, by rows of the master.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from fragpack.engine.bounds.job_side import JobSide
from fragpack.engine.bounds.layers import Residents, SlotLayer, layers_of
from fragpack.engine.bounds.merging import Items, grid_step
from fragpack.engine.bounds.plain_units import PlainUnits
from fragpack.engine.solvers.errors import TooLargeError
from fragpack.engine.solvers.linear_program import LinearProgram
from fragpack_heuristics.arrays import NONE, Floats, Ints, ints, joined_ranges, numbered, owners
from fragpack_heuristics.core import SLOWDOWN, Frontiers, LoadKnapsack, Rooms
from fragpack_heuristics.load_model import LoadModel
from fragpack_heuristics.parameters import FRONTIER_POINTS_PER_CALL, BoundSizes, PatternDetail

# Above the rounding error of a load's cost, relative to its terms.
_MARGIN = 1e-12


class Loads(NamedTuple):
    """What some machines host: each one's cost, and its entries in the master's rows."""

    cost: Floats
    owner: Ints
    row: Ints
    amount: Floats

    @classmethod
    def joined(cls, parts: Sequence["Loads"]) -> "Loads":
        starts = np.cumsum([0, *(len(part.cost) for part in parts[:-1])])
        moved = [
            part._replace(owner=part.owner + at) for part, at in zip(parts, starts, strict=True)
        ]
        return cls(*map(np.concatenate, zip(*moved, strict=True)))


class SharedByPools(NamedTuple):
    """What the pools of one master share."""

    program: LinearProgram
    job_side: JobSide
    plain: PlainUnits
    detail: PatternDetail
    weighed: int
    """The resource that holds in each load."""
    items: Items
    item_rows: Ints
    row_of_job: Ints
    """Per job, the row that counts it when it is placed or stays; NONE if it does not matter."""
    arrival_row: Ints
    """The same for when it is placed or moved."""
    move_row: int
    residents: Residents
    rooms: Rooms
    frontiers: Frontiers


class PoolPricing:
    """A load's cost and entries are the sums of its parts', less the credit for free GPU."""

    def __init__(self, shared: SharedByPools, pool: int, machines: Ints) -> None:
        """`pool` indexes the items' eligibility."""
        self._shared, self._program = shared, shared.program
        self._problem = problem = shared.job_side.problem
        self._kind = int(problem.machines.gpu_kind[machines[0]])
        self._stranded_cost = (
            float(problem.estimator.stranded_cost[self._kind]) * shared.job_side.is_total
        )
        self._most_free = problem.machines.free[machines].max(0)
        self._largest = np.sort(shared.plain.slots[machines]).max(0)[::-1]
        self._whole = int(self._largest[0])
        self.scale = np.maximum(self._most_free, 1)
        self.resource_rows = [self._program.add_row() for _ in self._most_free]
        self._cap_rows: list[int] = []
        self._costs: list[float] = []
        self._sizes: list[float] = []
        self._entries: list[tuple[int, int, float]] = []

        shares, others = self._item_tables(pool)
        classes: dict[tuple[int, tuple[SlotLayer, ...]], list[int]] = defaultdict(list)
        columns = (machines, problem.machines.classes[0][machines], shared.plain.slots[machines])
        for at, (machine, number, slots) in enumerate(
            zip(*(c.tolist() for c in columns), strict=True)
        ):
            layers = layers_of(
                slots, shared.residents.get(machine, ()), self._whole, shared=len(shares) > 0
            )
            classes[number, layers].append(machine)
            if at % 256 == 0:
                self._program.require_time()
        self.members = [np.array(members) for members in classes.values()]
        """The machines of each class: they are alike in their residents too."""
        self.machines = np.array([members[0] for members in classes.values()])
        self._count = np.array(list(map(len, self.members)))
        model = self._model(shares, others, [layers for _, layers in classes])
        self._first_machine = len(self._costs)
        self._idle = self._add_machines()
        self._knapsack = LoadKnapsack(model, shared.frontiers, FRONTIER_POINTS_PER_CALL // SLOWDOWN)
        self._cost, self._size = np.array(self._costs), np.array(self._sizes)
        part, row, self._amount = np.array(self._entries, float).reshape(-1, 3).T
        self._part, self._row = part.astype(np.int64), row.astype(np.int64)
        self._start = self._part.searchsorted(np.arange(len(self._cost) + 1))

    def cheapest(self, duals: Floats) -> tuple[float, Loads]:
        """A bound on the machines' costs less their takings, and each class's cheapest load."""
        terms, count = self._amount * duals[self._row], len(self._cost)
        error = _MARGIN * (self._size + np.bincount(self._part, np.abs(terms), count))
        reduced = self._cost - np.bincount(self._part, terms, count) - error
        opening = reduced[self._first_machine :]
        if not self._knapsack.begin(reduced, -opening):
            raise TooLargeError
        solved = 0
        while solved < len(opening):
            self._program.require_time()
            solved = self._knapsack.solve_from(solved)
        bound, value, parts_end, parts = self._knapsack.results()
        part_count = np.diff(parts_end, prepend=0)
        used = np.flatnonzero(part_count)
        owner = np.append(owners(part_count), used)
        parts = np.append(parts, self._first_machine + used)
        lengths = np.diff(self._start)[parts]
        entries = joined_ranges(self._start[parts], lengths)
        owner, rows, amounts = owner.repeat(lengths), self._row[entries], self._amount[entries]
        cost = self._idle + value + opening + np.bincount(owner, amounts * duals[rows], len(value))
        least = self._idle * (1 - _MARGIN) + (bound + opening) * (1 + _MARGIN)
        return math.fsum((least * self._count).tolist()), Loads(cost, owner, rows, amounts)

    def _add_part(
        self, cost: float, used: Floats | Ints, entries: Iterable[tuple[int, float]] = ()
    ) -> int:
        """`used` is what it takes of each resource."""
        part, shares = len(self._costs), (used / self.scale).tolist()
        self._costs.append(cost)
        self._sizes.append(abs(cost))
        pairs = (*zip(self.resource_rows, shares, strict=True), *entries)
        self._entries += [(part, row, amount) for row, amount in pairs if amount]
        return part

    def _add_machines(self) -> Floats:
        """A part for using each class at all. Returns what each costs when it is idle."""
        problem, is_total = self._problem, self._shared.job_side.is_total
        idle = [
            self._shared.rooms.fragmentation(each) * is_total for each in self.machines.tolist()
        ]
        for machine, idle_cost in zip(self.machines.tolist(), idle, strict=True):
            cost = (
                problem.machines.activation[machine] * is_total
                + self._stranded_cost * problem.machines.gpu[machine]
            )
            caps = [(row, -1.0) for row in self._cap_rows]
            part = self._add_part(cost - idle_cost, -problem.machines.free[machine], caps)
            self._sizes[part] = cost + idle_cost
        return np.array(idle)

    def _model(self, shares: Ints, others: Ints, classes: list[tuple[SlotLayer, ...]]) -> LoadModel:
        shared, problem, whole = self._shared, self._problem, self._whole
        layer_numbers, layers = numbered(layer for each in classes for layer in each)
        by_layer = [self._bases(layer) for layer in layers]
        bases = np.array([base for each in by_layer for base in each], np.int64).reshape(-1, 3)
        rooms = np.maximum(bases[:, 1], 0)
        grid = grid_step(np.concatenate([shares[:, 1], rooms, [whole]]), BoundSizes.SLOT_STEPS)
        weights = [shares[:, 2], others[:, 2], bases[:, 2], self._most_free[[shared.weighed]]]
        step = grid_step(np.concatenate(weights), shared.detail.weights)
        shares[:, 1] //= grid
        # A whole slot gets one step more than any share, which tells it from a nearly whole one.
        room_in_steps = np.where(rooms == whole, rooms // grid + 1, rooms // grid)
        bases[:, 1] = np.where(bases[:, 1] == NONE, NONE, room_in_steps)
        for table in (shares, others, bases):
            table[:, 2] //= step
        # Sizes are rounded down, so a slot has at most this much left.
        left = np.arange(whole // grid + 1) * grid + (rooms % grid).max(initial=0)
        reserves, credit, whole_credit = self._credits(np.minimum(left, max(whole - 1, 0)))
        first_reserve = len(self._costs)
        for reserve in reserves:
            self._add_part(0.0, reserve)
        order = np.roll(np.arange(len(self._most_free)), -shared.weighed)
        return LoadModel(
            shares=shares,
            others=others,
            bases=bases,
            layer_start=np.cumsum([0, *map(len, by_layer)]),
            freed=ints(layer.freed for layer in layers),
            layers=layer_numbers,
            machine_start=np.cumsum([0, *map(len, classes)]),
            free=np.ascontiguousarray(problem.machines.free[self.machines][:, order]),
            step=step,
            reserves=np.ascontiguousarray(reserves[:, order]),
            first_reserve=first_reserve,
            credit=credit,
            whole_credit=whole_credit,
        )

    def _item_tables(self, pool: int) -> tuple[Ints, Ints]:
        """The model's shares and other items, in real units. A job on parts of several slots is
        as many shares, each with its part of the price and of the resources.
        """
        items, weighed = self._shared.items, self._shared.weighed
        units, count = items.fewest_units[:, self._kind], items.slot_count
        by_resource = self._most_free // np.maximum(items.demand, 1)
        room = np.where(items.demand > 0, by_resource, items.count[:, None]).min(1)
        # A job on n slots needs enough on the nth largest.
        nth_largest = np.concatenate([[np.inf], self._largest, [0]])
        enough = nth_largest[np.minimum(count, len(self._largest) + 1)] >= np.maximum(units, 1)
        fits = items.eligible[:, pool] & (room > 0) & enough
        saved = (
            self._stranded_cost * count * np.minimum(items.most_units[:, self._kind], self._whole)
        )
        shares: list[tuple[int, ...]] = []
        others: list[tuple[int, ...]] = []
        for item in np.flatnonzero(fits)[np.argsort(-count[fits], kind="stable")].tolist():
            is_share = count[item] > 0 and units[item] < self._whole
            pieces, seats = count[item] if is_share else 1, items.per_machine[item]
            entries = [(self._shared.item_rows[item], 1 / pieces)]
            most = min(room[item], (self._largest // max(units[item], 1)).sum() // pieces)
            if (
                is_share
                and seats < min(most, items.count[item])
                and len(self._cap_rows) < BoundSizes.CAP_ROWS
            ):
                self._cap_rows.append(self._program.add_row())
                entries.append((self._cap_rows[-1], 1 / pieces / seats))
            part = self._add_part(-saved[item] / pieces, items.demand[item] / pieces, entries)
            size = units[item] if is_share else count[item]
            weight, copies = items.demand[item, weighed] // pieces, min(room[item], seats)
            (shares if is_share else others).append((part, size, weight, copies))
        return np.array(shares, np.int64).reshape(-1, 4), np.array(others, np.int64).reshape(-1, 4)

    def _bases(self, layer: SlotLayer) -> list[tuple[int, int, int]]:
        """The model's bases for one layer, in real units."""
        bases, demand, weighed = [], self._problem.shapes.demand, self._shared.weighed
        self._program.require_time()
        for staying in layer.bases():
            used, units, weight = np.zeros(demand.shape[1]), 0, 0
            for resident, count in staying:
                used += demand[resident.shape] * (count / resident.parts)
                units += count * resident.units
                weight += count * (demand[resident.shape, weighed] // resident.parts)
            entries = [(resident.row, count / resident.parts) for resident, count in staying]
            part = self._add_part(-self._stranded_cost * units, used, entries)
            bases.append((part, NONE if layer.amount == NONE else layer.amount - units, weight))
        return bases

    def _credits(self, left: Ints) -> tuple[Ints, Floats, Floats]:
        """The reserves, and under each the credit for these amounts and for whole slots."""
        shared, whole = self._shared, self._whole
        counts = range(int((self._largest == whole).sum()) + 1 if whole else 1)
        if not (self._stranded_cost and whole):
            none = np.zeros((1, len(self._most_free)), np.int64)
            return none, np.zeros((1, len(left))), np.zeros((1, len(counts)))
        reserves, most = shared.plain.reserves(
            self._most_free, shared.weighed, shared.detail.levels
        )
        kinds, places = np.full(len(most), self._kind), np.arange(len(self._largest))

        def credit(whole_slots: int, amounts: Ints) -> Floats:
            largest = np.minimum(self._largest, whole - (places >= whole_slots))
            return amounts * shared.plain.shares_at(kinds, most, largest[None], amounts)

        of_whole = np.hstack([count * credit(count, np.array([whole])) for count in counts])
        table = np.hstack([credit(0, left), of_whole])
        # A reserve is of no use if a smaller one earns as much.
        same = np.unique(table, axis=0, return_inverse=True)[1].ravel()
        smaller = (reserves[:, None] >= reserves).all(2) & (same[:, None] == same)
        useful = smaller.sum(1) == 1
        return reserves[useful], np.ascontiguousarray(table[useful, : len(left)]), of_whole[useful]
