"""The cheapest load of each machine of a `LoadModel`, by dynamic programming."""

import cython
import numpy as np

from fragpack_heuristics.arrays import Floats, Ints
from fragpack_heuristics.load_model import LoadModel

if not cython.compiled:
    from fragpack_heuristics.core.frontiers import Frontiers
    from fragpack_heuristics.core.load_tables import LoadTables
    from fragpack_heuristics.core.native import (
        INFINITY,
        NONE,
        Bool,
        Float,
        FloatArray,
        FloatTable,
        Int,
        IntArray,
        IntTable,
        Void,
        fabs,
    )


@cython.final
@cython.cclass
class LoadKnapsack:
    """For each reserve, a Lagrangian bound on the resource comes first, and rules out most.

    For the rest, frontiers of the layers so far are extended, one for each number of whole slots
    that they free. That bound prunes their points too.
    """

    tables: LoadTables
    freed: IntArray
    layers: IntArray
    machine_start: IntArray
    free: IntTable
    step: Int
    reserves: IntTable
    first_reserve: Int
    whole_credit: FloatTable
    frontiers: Frontiers
    most_work: Int
    # Per machine: results, and the reserve and slope to try first.
    value: FloatArray
    bound: FloatArray
    parts_end: IntArray
    best_reserve: IntArray
    best_slope: FloatArray
    # The machine and reserve in hand.
    reserve: Int
    capacity: Int
    first_layer: Int
    layer_count: Int
    freed_before: IntArray
    rest: FloatTable
    """[layer, whole slots freed before it]: the least cost + slope × weight from there on."""
    rest_weight: IntTable
    slope: Float
    feasible_cost: Float
    found_trail: Int

    def __init__(self, model: LoadModel, frontiers: Frontiers, most_work: Int) -> None:
        """`frontiers` has a working one for each size, and two for each number of whole slots."""
        self.tables = LoadTables(model, frontiers)
        self.freed, self.layers = model.freed, model.layers
        self.machine_start, self.free, self.step = model.machine_start, model.free, model.step
        self.reserves, self.first_reserve = model.reserves, model.first_reserve
        self.whole_credit, slots = model.whole_credit, model.whole_credit.shape[1]
        self.frontiers, self.most_work = frontiers, most_work
        self.value, self.bound, self.best_slope = np.zeros((3, len(model.free)))
        self.parts_end, self.best_reserve = np.zeros((2, len(model.free)), np.int64)
        depth = int(np.diff(model.machine_start).max()) + 1
        self.freed_before = np.zeros(depth, np.int64)
        self.rest, self.rest_weight = np.zeros((depth, slots)), np.zeros((depth, slots), np.int64)

    def begin(self, part_cost: Floats, cutoff: Floats) -> bool:
        """Tabulate the items, for loads that cost less than each machine's cutoff.

        Returns False if that takes more than `most_work`.
        """
        self.tables.part_cost, self.value, self.bound = part_cost, cutoff.copy(), cutoff.copy()
        last_work: Int = self.frontiers.work + self.most_work
        with cython.nogil:
            self.tables.fill(last_work)
        return self.frontiers.work < last_work

    def solve_from(self, machine: Int) -> int:
        """Solve machines in order for about `most_work`, and return the next one."""
        last_work: Int = self.frontiers.work + self.most_work
        with cython.nogil:
            while machine < self.free.shape[0] and self.frontiers.work < last_work:
                self._solve(machine)
                machine += 1
        return machine

    def results(self) -> tuple[Floats, Floats, Ints, Ints]:
        """Per machine: a bound, the cost of the best load found, and where its parts end; then the
        parts. A machine with no load below its cutoff has none.
        """
        parts = np.array(self.frontiers.listed[: self.frontiers.listed_end])
        return np.array(self.bound), np.array(self.value), np.array(self.parts_end), parts

    @cython.cfunc
    @cython.nogil
    def _solve(self, machine: Int) -> Void:
        self.tables.limit_memory()
        self.first_layer = self.machine_start[machine]
        self.layer_count = self.machine_start[machine + 1] - self.first_layer
        for at in range(self.layer_count):
            freed = self.freed[self.layers[self.first_layer + at]]
            self.freed_before[at + 1] = self.freed_before[at] + freed
        first: Int = self.best_reserve[machine]
        parts_start: Int = self.frontiers.listed_end
        last_work: Int = self.frontiers.work + self.most_work
        for turn in range(self.reserves.shape[0]):
            self.reserve = (first + turn) % self.reserves.shape[0]
            if self._prepare(machine):
                self._solve_reserve(machine, parts_start, last_work)
        self.parts_end[machine] = self.frontiers.listed_end

    @cython.cfunc
    @cython.nogil
    def _prepare(self, machine: Int) -> Bool:
        """Return whether the machine has the reserve in hand."""
        for resource in range(self.free.shape[1]):
            if self.free[machine, resource] < self.reserves[self.reserve, resource]:
                return False
        self.capacity = (self.free[machine, 0] - self.reserves[self.reserve, 0]) // self.step
        for at in range(self.first_layer, self.first_layer + self.layer_count):
            if self.tables.of_layer[self.reserve, self.layers[at]] == NONE:
                self.tables.store_layer(self.reserve, self.layers[at])
        return True

    @cython.cfunc
    @cython.nogil
    def _solve_reserve(self, machine: Int, parts_start: Int, last_work: Int) -> Void:
        fixed: Float = self.tables.part_cost[self.first_reserve + self.reserve]
        cutoff: Float = self.value[machine] - fixed
        self.slope = self.best_slope[machine]
        least: Float = self._best_relaxed(cutoff)
        # Sums with the slope are larger than any cost, and so is their rounding.
        rounding: Float = 1e-12 * (fabs(least) + self.slope * self.capacity)
        goal: Float = min(cutoff, self.feasible_cost + 2 * rounding + 1e-200)
        trails_end: Int = self.frontiers.joined_end
        start: Float = least
        # A low ceiling prunes most, and whatever is found below it is the cheapest.
        share: Float = 0.0625
        while least + rounding < cutoff and share <= 1:
            ceiling = min(start + share * (goal - start) + 2 * rounding, goal)
            found = self._search(ceiling, last_work)
            if self.frontiers.work >= last_work:
                break
            least, share = found, 4 * share
            if found < ceiling:
                self.value[machine], self.frontiers.listed_end = found + fixed, parts_start
                self.frontiers.list_parts(self.found_trail)
                self.frontiers.list_parts(-2 - self.first_reserve - self.reserve)
                self.best_reserve[machine], self.best_slope[machine] = self.reserve, self.slope
                break
        self.frontiers.joined_end = trails_end
        self.bound[machine] = min(self.bound[machine], least - rounding + fixed)

    @cython.cfunc
    @cython.nogil
    def _best_relaxed(self, cutoff: Float) -> Float:
        """Seek the slope of the highest bound, unless one reaches the cutoff. Returns the last."""
        heavy_weight: Int = NONE
        heavy_cost: Float = 0.0
        light_weight: Int = NONE
        self.feasible_cost = INFINITY
        for turn in range(40):
            value = self._relaxed()
            weight = self.rest_weight[0, 0]
            bound = value - self.slope * self.capacity
            if bound >= cutoff or weight in (heavy_weight, light_weight) or turn == 39:
                break
            if weight > self.capacity:
                heavy_weight, heavy_cost = weight, value - self.slope * weight
            else:
                light_weight, self.feasible_cost = weight, value - self.slope * weight
            if light_weight == NONE:
                self.slope += 2 * (cutoff - bound) / (weight - self.capacity)
            elif heavy_weight != NONE:
                rise = self.feasible_cost - heavy_cost
                self.slope = max(rise / (heavy_weight - light_weight), 0.0)
            elif self.slope:
                self.slope = 0.0
            else:
                break
        return bound

    @cython.cfunc
    @cython.nogil
    def _relaxed(self) -> Float:
        """The least cost + slope × weight of a load of any weight. Fills `rest`."""
        count: Int = self.layer_count
        most: Int = self.freed_before[count]
        self.frontiers.work += 8 * (count + most + 1) * (most + 4)
        for slots in range(most + 1):
            self.rest[count, slots] = INFINITY
        for taken in range(most + 1):
            point = self.frontiers.lowest(self.tables.of_slots[taken], self.slope)
            for slots in range(taken, most + 1 if point != NONE else 0):
                credit = self.whole_credit[self.reserve, slots - taken]
                self._offer_rest(count, slots, point, -credit, 0)
        for at in range(count - 1, -1, -1):
            layer = self.layers[self.first_layer + at]
            point = self.frontiers.lowest(self.tables.of_layer[self.reserve, layer], self.slope)
            for slots in range(self.freed_before[at] + 1):
                more = slots + self.freed[layer]
                self.rest[at, slots] = self.rest[at + 1, more] if more > slots else INFINITY
                self.rest_weight[at, slots] = self.rest_weight[at + 1, more]
                if point != NONE:
                    after = self.rest[at + 1, slots]
                    self._offer_rest(at, slots, point, after, self.rest_weight[at + 1, slots])
        return self.rest[0, 0]

    @cython.cfunc
    @cython.nogil
    def _offer_rest(self, at: Int, slots: Int, point: Int, value: Float, weight: Int) -> Void:
        value += self.frontiers.cost[point] + self.slope * self.frontiers.weight[point]
        if value < self.rest[at, slots]:
            self.rest[at, slots] = value
            self.rest_weight[at, slots] = weight + self.frontiers.weight[point]

    @cython.cfunc
    @cython.nogil
    def _search(self, ceiling: Float, last_work: Int) -> Float:
        """The cost of the cheapest load, or the ceiling if that is less."""
        self.frontiers.admit(self.capacity, self.slope, INFINITY)
        self.frontiers.reset(0, True)
        allowed: Float = ceiling + self.slope * self.capacity
        for at in range(self.layer_count):
            for slots in range(self.freed_before[at + 1] + 1):
                self.frontiers.reset(2 * slots + (at + 1) % 2, False)
            for slots in range(self.freed_before[at] + 1):
                if self.frontiers.work < last_work:
                    self._extend(at, slots, allowed)
        for slots in range(self.freed_before[self.layer_count] + 1):
            source = self.frontiers.working[2 * slots + self.layer_count % 2]
            for point in range(source + 1, source + 1 + self.frontiers.weight[source]):
                ceiling = self._finish(point, slots, ceiling)
        return ceiling

    @cython.cfunc
    @cython.nogil
    def _extend(self, at: Int, slots: Int, allowed: Float) -> Void:
        """Add a layer to the loads that have freed so many whole slots."""
        source: Int = self.frontiers.working[2 * slots + at % 2]
        target: Int = 2 * slots + (at + 1) % 2
        layer: Int = self.layers[self.first_layer + at]
        least: Float = INFINITY
        for point in range(source + 1, source + 1 + self.frontiers.weight[source]):
            least = min(
                least, self.frontiers.cost[point] + self.slope * self.frontiers.weight[point]
            )
        if least == INFINITY:
            return
        if self.freed[layer]:
            self.frontiers.ceiling = allowed - self.rest[at + 1, slots + self.freed[layer]]
            self.frontiers.merge(target + 2 * self.freed[layer], source, 0, 0.0, NONE)
        self.frontiers.ceiling = allowed - self.rest[at + 1, slots]
        options: Int = self.tables.of_layer[self.reserve, layer]
        for point in range(options + 1, options + 1 + self.frontiers.weight[options]):
            weight, cost = self.frontiers.weight[point], self.frontiers.cost[point]
            if least + cost + self.slope * weight < self.frontiers.ceiling:
                self.frontiers.merge(target, source, weight, cost, self.frontiers.trail[point])

    @cython.cfunc
    @cython.nogil
    def _finish(self, point: Int, slots: Int, best: Float) -> Float:
        """Give the rest of the weight and the whole slots to the other items."""
        self.frontiers.work += 10 * slots
        for taken in range(slots + 1):
            other = self.frontiers.cheapest_within(
                self.tables.of_slots[taken], self.capacity - self.frontiers.weight[point]
            )
            if other != NONE:
                cost = self.frontiers.cost[point] + self.frontiers.cost[other]
                if cost - self.whole_credit[self.reserve, slots - taken] < best:
                    best = cost - self.whole_credit[self.reserve, slots - taken]
                    trail = self.frontiers.trail[point]
                    self.found_trail = self.frontiers.join(trail, self.frontiers.trail[other])
        return best
