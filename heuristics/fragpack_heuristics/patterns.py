"""Column generation: how many machines of each class get each pattern, in fractions."""

from collections.abc import Callable
from copy import copy

import numpy as np
from numpy.typing import NDArray

from fragpack_heuristics import core
from fragpack_heuristics.arrays import (
    NONE,
    Floats,
    Ints,
    draw,
    group_rows,
    looked_up,
    rank_among_equals,
)
from fragpack_heuristics.cuts import on_other_slots
from fragpack_heuristics.parameters import PatternParameters
from fragpack_heuristics.pattern_list import PatternList
from fragpack_heuristics.problem import Layout, Problem

IN_USE = 1e-4


class StalledError(RuntimeError):
    """The simplex method made no progress."""


class PatternSpace:
    """The items and classes of a batch without gangs, and the way between patterns and layouts.

    An item is a shape, split by group where a group caps its members per machine.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        has_cap = looked_up(np.diff(problem.groups.start) > 0, problem.jobs.group, False)
        capped = np.where(has_cap, problem.jobs.group, NONE)
        self.item_of, example = group_rows(problem.jobs.shape, capped)
        """Per job."""
        groups = np.setdiff1d(capped, [NONE])
        self.cap_group = np.where(has_cap[example], groups.searchsorted(capped[example]), NONE)
        """Per item, its column of `seats`, or NONE."""
        seats = _seats(problem, groups)
        uneven = [each for each in seats if (each != each[:1]).any()]
        self.class_of, first = group_rows(problem.machines.classes[0], *uneven)
        """Per machine."""
        self.seats = np.ascontiguousarray(seats[:, first].T, np.int64)
        """[class, group with a cap]"""
        self.slot_order = problem.machines.slot_order
        self.by_class = problem.replace(
            machines=problem.machines.take(first).with_slots_in_order(),
            shapes=problem.shapes.take(problem.jobs.shape[example]),
        )
        """For pricing alone: a machine for each class, and a shape for each item."""
        self.worth = _worth(problem)
        self._jobs = np.lexsort((problem.jobs.urgency, -self.worth, self.item_of))
        self.supply = np.bincount(self.item_of, minlength=len(example))
        self.machines = np.bincount(self.class_of, minlength=len(first))

    def copied(self, machines: Ints) -> "PatternSpace":
        """A space only for `laid_out`, on a copy of each of these machines."""
        space = copy(self)
        space.class_of, space.slot_order = self.class_of[machines], self.slot_order[machines]
        return space

    def tiers(self) -> tuple[Ints, Floats, Floats]:
        """Leaving out an item's jobs, the cheapest first: see `Simplex`."""
        order = np.lexsort((self.worth, self.item_of))
        item, worth = self.item_of[order], self.worth[order]
        first = np.flatnonzero(np.append(True, (np.diff(item) != 0) | (np.diff(worth) != 0)))
        cheaper = first - item.searchsorted(item[first])
        starts = item[first].searchsorted(np.arange(len(self.supply) + 1))
        return starts, worth[first], cheaper.astype(float)

    def net_cost(self, patterns: PatternList) -> float:
        """Of these machines, and of leaving out the cheapest jobs that they have no place for."""
        placed = np.bincount(patterns.item, minlength=len(self.supply))
        items = self.item_of[self._jobs]
        left_out = np.arange(len(items)) - items.searchsorted(items) >= placed[items]
        return float(patterns.cost.sum() + self.worth[self._jobs[left_out]].sum())

    def of_layout(self, layout: Layout) -> PatternList:
        """The pattern of each machine in use, but for those that merged shapes overfill."""
        state = core.State(self.problem, layout)
        jobs = np.flatnonzero(looked_up(~state.rooms.overfull_machines(), layout.machine, False))
        jobs = jobs[np.argsort(layout.machine[jobs], kind="stable")]
        machines, start = np.unique(layout.machine[jobs], return_index=True)
        idle = core.Rooms(self.by_class).fragmentation_by_machine()[self.class_of]
        costs = state.machine_costs() - idle
        slots = on_other_slots(layout.slots[jobs], self.slot_order.argsort()[layout.machine[jobs]])
        return PatternList(
            self.class_of[machines],
            costs[machines],
            np.append(start, len(jobs)),
            self.item_of[jobs],
            slots,
        )

    def laid_out(self, patterns: PatternList) -> Layout:
        """A machine for each pattern, and the dearest jobs for its places; there must be enough."""
        problem, layout = self.problem, Layout.untouched(self.problem)
        by_class = np.argsort(self.class_of, kind="stable")
        machines = _one_each(by_class, self.class_of, patterns.machine_class)[patterns.owner]
        jobs = _one_each(self._jobs, self.item_of, patterns.item)
        taken = np.arange(patterns.slots.shape[1]) < problem.slot_count[jobs, None]
        slots = on_other_slots(np.where(taken, patterns.slots, NONE), self.slot_order[machines])
        layout.machine[jobs], layout.slots[jobs] = machines, slots
        return layout


def _seats(problem: Problem, groups: Ints) -> NDArray[np.int32]:
    """[group, machine]: how many more members the group's cap allows."""
    seats = np.zeros((len(groups), problem.machine_count), np.int32)
    if len(groups):
        counters = core.State(problem).groups
        for row, group in enumerate(groups.tolist()):
            seats[row] = counters.seats_by_machine(group).clip(max=np.iinfo(np.int32).max)
    return seats


def _worth(problem: Problem) -> Floats:
    """What leaving each job out costs, with an earlier stage as a much larger penalty."""
    jobs, machines = problem.jobs, problem.machines
    machine_cost = machines.activation.max(initial=0) + problem.cost_scale * machines.most_slots
    worth = jobs.penalty.clip(max=1e7 * machine_cost)
    staged = jobs.stage_cost > 0
    if staged.any():
        stages, earliness = np.unique(-jobs.stage[staged], return_inverse=True)
        weights = (1e4 ** (1 / len(stages))) ** earliness * jobs.stage_cost[staged]
        weights = (weights / np.median(jobs.stage_cost[staged])).clip(0.1, 1e5)
        full_machine = np.median(worth / problem.gpu_size.clip(1)) * machines.gpu.max()
        worth[staged] += 3 * max(machine_cost, full_machine) * weights
    return worth


def _one_each(order: Ints, kinds: Ints, wanted: Ints) -> Ints:
    """For each wanted kind, another of the things that `order` lists kind by kind."""
    return order[kinds[order].searchsorted(wanted) + rank_among_equals(wanted)]


class PatternMaster:
    """The linear program over the machines and jobs that are not yet fixed.

    Pricing is heuristic, so its value guides a search but bounds nothing.
    """

    def __init__(
        self,
        space: PatternSpace,
        parameters: PatternParameters,
        rng: np.random.Generator,
        fixed: PatternList | None = None,
        machines: Ints | None = None,
    ) -> None:
        """`machines` may give other counts per class than the problem has."""
        self.space, self._parameters, self._rng = space, parameters, rng
        self.supply = space.supply.copy()
        self.machines = (space.machines if machines is None else machines).copy()
        if fixed is not None:
            np.subtract.at(self.supply, fixed.item, 1)
            np.subtract.at(self.machines, fixed.machine_class, 1)
        self.first_pattern = len(self.supply) + len(self.machines)
        """The columns before it are left-out jobs and idle machines."""
        self.columns = core.Columns(
            self.supply,
            self.machines,
            10 * self.first_pattern + 2000,
            space.problem.jobs.most_slots,
        )
        self._fixed = [fixed or self.columns.patterns(np.zeros(0, np.int64))]
        self.simplex = core.Simplex(self.columns, space.tiers(), 1e-8 * space.problem.cost_scale)
        random = core.Random(int(rng.integers(2**63)))
        self._pricing = core.Pricing(
            space.by_class, self.simplex, space.cap_group, space.seats, random
        )
        self._mean_price: Floats | None = None
        self.usage: Floats = np.zeros(0)
        """Per column, its machines in the last solution; 0 for those before `first_pattern`."""
        self._in_use: Ints = np.zeros(0, np.int64)
        self.steps = 0
        """Of pricing, so far."""

    @property
    def fixed(self) -> PatternList:
        return PatternList.joined(self._fixed)

    @property
    def patterns(self) -> PatternList:
        return self.columns.patterns(np.arange(self.first_pattern, self.columns.count))

    def solve(
        self, should_stop: Callable[[], bool] = lambda: False, least_gain: float = 0.0
    ) -> bool:
        """Columns that gain less than that may stay out. Return False if it was stopped first."""
        open_rows = np.count_nonzero(self.supply) + np.count_nonzero(self.machines) // 2
        kept = int(self._parameters.columns_per_row * open_rows + 200)
        if self.columns.count > self.first_pattern + 1.3 * kept:
            self.simplex.drop_columns(self.first_pattern + kept)
            self._read_usage()  # The columns have new numbers, even if the solve is stopped.
        most_pivots = 50 * self.columns.count + 4 * len(self.space.item_of)
        cells = self._parameters.simplex_cells_per_call // core.SLOWDOWN
        per_call = cells // self.cells_per_pivot + 1
        for _ in range(2):  # The second try starts from a fresh basis.
            last_pivot = self.simplex.pivots + most_pivots
            while (pivots := self.simplex.pivots) < last_pivot:
                if self.simplex.solve(per_call, least_gain):
                    self._read_usage()
                    return True
                if should_stop():
                    return False
                if self.simplex.pivots == pivots:
                    last_pivot -= 1  # A call without a pivot counts too, so that the loop ends.
            self.simplex.reset()
        raise StalledError("the pattern master's simplex method stalled")

    @property
    def cells_per_pivot(self) -> int:
        return len(self.supply) ** 2 + 20 * self.columns.count

    def _read_usage(self) -> None:
        self.usage, items = self.simplex.usage, len(self.supply)
        self._in_use = items + np.flatnonzero(self.usage[items:] > IN_USE)
        self.usage[: self.first_pattern] = 0

    @property
    def value(self) -> float:
        """The last solution's patterns, less what their jobs are worth at its dual prices."""
        return float(self.simplex.duals[1] @ self.machines)

    def price(self, effort: int = 1) -> float:
        """Add patterns that pay at the last solution's prices. Return the most they could save."""
        parameters, rng, problem = self._parameters, self._rng, self.space.by_class
        price = self.simplex.duals[0]
        if self._mean_price is not None and effort == 1:
            price += parameters.price_smoothing * (self._mean_price - price)
        self._mean_price = price
        count = max(parameters.pricing_starts, np.count_nonzero(self.machines) // 2)
        starts = np.sort(rng.permutation(self._in_use)[:count])
        items = np.flatnonzero(self.supply)
        lone_count = min(parameters.lone_starts, len(starts) // 8 + 1)
        starts = np.append(starts, draw(rng, items, price[items].clip(0) ** 2, lone_count))
        stranded_cost = problem.estimator.stranded_cost.max() * problem.shapes.gpu_size
        typical = np.average(np.abs(price + stranded_cost), weights=self.supply + 1e-9)
        coldest, warmest = np.log(parameters.pricing_temperatures)
        temperatures = typical * np.exp(rng.uniform(coldest, warmest, len(starts)))
        steps = parameters.pricing_steps * effort
        self.steps += len(starts) * steps
        return self._pricing.add_columns(
            starts, price.copy(), temperatures, steps, parameters.price_discount / effort**2
        )

    def whole_machines(self) -> tuple[Ints, Ints]:
        """The last solution rounded down: columns, and how many machines each has."""
        whole = np.floor(self.usage + IN_USE).astype(np.int64)
        return np.flatnonzero(whole), whole[whole != 0]

    def fix(self, columns: Ints, counts: Ints) -> None:
        """Give machines these patterns for good, as far as machines and jobs last."""
        self._fixed.append(self.columns.patterns(columns.repeat(self.columns.fix(columns, counts))))
