"""Pareto frontiers of weight and cost, whose points remember what they are made of."""

import cython
import numpy as np

if not cython.compiled:
    from fragpack_heuristics.core.native import (
        INFINITY,
        NONE,
        Bool,
        Float,
        FloatArray,
        Int,
        IntArray,
        Void,
    )


@cython.final
@cython.cclass
class Frontiers:
    """A frontier is an index whose `weight` is its number of points, which follow it.

    Along it weights rise and costs fall. Working frontiers have room for every weight, and are
    found in `working`; a stored one is followed by its lower convex hull.

    A point's trail is NONE, a part `p` written as `-2 - p`, or a node that joins two trails.
    """

    weight: IntArray
    cost: FloatArray
    trail: IntArray
    working: IntArray
    spare: Int
    first_stored: Int
    stored_end: Int
    joined: IntArray
    joined_end: Int
    listed: IntArray
    listed_end: Int
    # A merge adds no point above this weight, and none whose cost + slope × weight is this high.
    most_weight: Int
    slope: Float
    ceiling: Float
    work = cython.declare(Int, visibility="readonly")

    def __init__(self, count: Int, most_weight: Int) -> None:
        starts = np.arange(count + 2) * (most_weight + 2)
        self.working, self.spare, self.first_stored = (
            starts[:count],
            starts[count],
            starts[count + 1],
        )
        self.weight, self.trail = np.zeros((2, 2 * self.first_stored), np.int64)
        self.cost = np.zeros(2 * self.first_stored)
        self.joined, self.listed = np.zeros((2, 1024), np.int64)
        self.stored_end, self.joined_end, self.listed_end, self.work = self.first_stored, 0, 0, 0

    @cython.cfunc
    @cython.nogil
    def admit(self, most_weight: Int, slope: Float, ceiling: Float) -> Void:
        self.most_weight, self.slope, self.ceiling = most_weight, slope, ceiling

    @cython.cfunc
    @cython.nogil
    def reset(self, target: Int, with_origin: Bool) -> Void:
        at: Int = self.working[target]
        self.weight[at] = 1 if with_origin else 0
        self.weight[at + 1], self.cost[at + 1], self.trail[at + 1] = 0, 0.0, NONE

    @cython.cfunc
    @cython.nogil
    def merge(self, target: Int, source: Int, weight: Int, cost: Float, trail: Int) -> Bool:
        """Add a frontier's points, each extended, to a working one. True if any stays."""
        old: Int = self.working[target] + 1
        old_end: Int = old + self.weight[old - 1]
        end: Int = self.spare + 1
        least: Float = INFINITY
        changed: Bool = False
        self.work += 4 + self.weight[source] + old_end - old
        for new in range(source + 1, source + 1 + self.weight[source]):
            new_weight, new_cost = self.weight[new] + weight, self.cost[new] + cost
            if new_weight > self.most_weight:
                break
            if new_cost + self.slope * new_weight >= self.ceiling:
                continue
            while old < old_end and self.weight[old] <= new_weight:
                if self.cost[old] < least:
                    least, end = self.cost[old], self._copy(old, end)
                old += 1
            if new_cost < least:
                if end > self.spare + 1 and self.weight[end - 1] == new_weight:
                    end -= 1
                self.weight[end], self.cost[end] = new_weight, new_cost
                self.trail[end] = self.join(self.trail[new], trail)
                least, end, changed = new_cost, end + 1, True
        if changed:
            for rest in range(old, old_end):
                if self.cost[rest] < least:
                    end = self._copy(rest, end)
            self.weight[self.spare] = end - self.spare - 1
            self.working[target], self.spare = self.spare, self.working[target]
        return changed

    @cython.cfunc
    @cython.nogil
    def store(self, target: Int) -> Int:
        """Keep a copy of a working frontier."""
        source: Int = self.working[target]
        size: Int = self.weight[source]
        if self.stored_end + 2 * size + 2 > self.weight.shape[0]:
            with cython.gil:
                self.weight, self.trail = np.tile(self.weight, 2), np.tile(self.trail, 2)
                self.cost = np.tile(self.cost, 2)
        stored: Int = self.stored_end
        hull: Int = stored + size + 1
        end: Int = hull + 1
        for point in range(source + 1, source + 1 + size):
            self._copy(point, stored + point - source)
            while end > hull + 2 and not self._is_corner(end - 2, end - 1, point):
                end -= 1
            end = self._copy(point, end)
        self.weight[stored], self.weight[hull], self.stored_end = size, end - hull - 1, end
        return stored

    @cython.cfunc
    @cython.nogil
    def lowest(self, stored: Int, slope: Float) -> Int:
        """The point of least cost + slope × weight, or NONE."""
        hull: Int = stored + self.weight[stored] + 1
        best: Int = NONE
        least: Float = 0.0
        for point in range(hull + 1, hull + 1 + self.weight[hull]):
            value = self.cost[point] + slope * self.weight[point]
            if best == NONE or value < least:
                best, least = point, value
        return best

    @cython.cfunc
    @cython.nogil
    def cheapest_within(self, frontier: Int, weight: Int) -> Int:
        """The last point of at most this weight, or NONE."""
        low: Int = frontier
        high: Int = frontier + self.weight[frontier]
        while low < high:
            middle = (low + high + 1) >> 1
            if self.weight[middle] <= weight:
                low = middle
            else:
                high = middle - 1
        return low if low > frontier else NONE

    @cython.cfunc
    @cython.nogil
    def join(self, first: Int, second: Int) -> Int:
        if first == NONE or second == NONE:
            return second if first == NONE else first
        if self.joined_end == self.joined.shape[0]:
            with cython.gil:
                self.joined = np.tile(self.joined, 2)
        self.joined[self.joined_end], self.joined[self.joined_end + 1] = first, second
        self.joined_end += 2
        return self.joined_end - 2

    @cython.cfunc
    @cython.nogil
    def list_parts(self, trail: Int) -> Void:
        """Append a trail's parts to `listed`."""
        while trail >= 0:
            self.list_parts(self.joined[trail + 1])
            trail = self.joined[trail]
        if trail != NONE:
            if self.listed_end == self.listed.shape[0]:
                with cython.gil:
                    self.listed = np.tile(self.listed, 2)
            self.listed[self.listed_end] = -2 - trail
            self.listed_end += 1

    @cython.cfunc
    @cython.nogil
    def _copy(self, source: Int, target: Int) -> Int:
        self.weight[target], self.cost[target] = self.weight[source], self.cost[source]
        self.trail[target] = self.trail[source]
        return target + 1

    @cython.cfunc
    @cython.nogil
    def _is_corner(self, left: Int, middle: Int, right: Int) -> Bool:
        before: Float = (self.cost[middle] - self.cost[left]) * (
            self.weight[right] - self.weight[middle]
        )
        return before < (self.cost[right] - self.cost[middle]) * (
            self.weight[middle] - self.weight[left]
        )
