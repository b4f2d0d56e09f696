"""The caps and reserves of quotas, as counters that each job adds to."""

import cython
import numpy as np

from fragpack_heuristics.arrays import Ints, listed_by, owners
from fragpack_heuristics.problem import Problem
from fragpack_heuristics.rules import Measure

if not cython.compiled:
    from fragpack_heuristics.core.native import (
        NONE,
        Bool,
        FrozenBoolTable,
        FrozenIntArray,
        Int,
        IntArray,
        IntTable,
        Void,
    )
    from fragpack_heuristics.core.rooms import Rooms

GPU = cython.declare(Int, Measure.GPU)
DISRUPTIONS = cython.declare(Int, Measure.DISRUPTIONS)


@cython.final
@cython.cclass
class LimitCounters:
    """What counts against each limit, and what that leaves.

    A job's `machine` and `home` may each be NONE.
    """

    rooms: Rooms
    measure: FrozenIntArray
    _cap: IntArray
    above: FrozenIntArray
    reserved: FrozenIntArray
    covers: FrozenBoolTable
    start: FrozenIntArray
    listed: FrozenIntArray
    used: IntArray
    kept: IntArray
    """Per limit, what those below it reserve and leave idle."""
    shift: IntArray
    """Per limit, how much more a calendar shows as taken."""
    holding_more: IntArray
    """Per limit, the jobs that add more to it than they did at home."""
    # With reserves: those jobs by their place in `listed` and their GPU kind, and where to look.
    has_reserves: Bool
    holding_more_at: IntTable
    places: IntArray
    place_start: IntArray
    set_at: IntArray

    def __init__(self, problem: Problem, rooms: Rooms) -> None:
        limits = problem.limits
        self.rooms, self.measure, self._cap = rooms, limits.measure, limits.cap.copy()
        self.covers, self.start, self.listed = limits.covers, limits.start, limits.listed
        self.above, self.reserved, self.used = limits.above, limits.reserved, limits.fixed.copy()
        self.kept, self.shift, self.holding_more = np.zeros((3, len(limits)), np.int64)
        self.has_reserves = bool(limits.reserved.any())
        if self.has_reserves:
            self.holding_more_at = np.zeros((len(limits.listed), limits.covers.shape[1]), np.int64)
            self.places, self.place_start = listed_by(limits.listed, len(limits))
            self.set_at = owners(np.diff(limits.start))
            self.sum_idle_reserves(self.used, self.kept)

    @cython.cfunc
    @cython.nogil
    def sum_idle_reserves(self, used: IntArray, kept: IntArray) -> Void:
        """Fill `kept` as it would be with so much used."""
        kept[:] = 0
        for limit in range(kept.shape[0]):
            if self.above[limit] != NONE:
                kept[self.above[limit]] += max(kept[limit], self.reserved[limit] - used[limit])

    @cython.ccall
    @cython.nogil
    def taken(self, limit: Int) -> Int:
        """By its jobs, and by the reserves below it."""
        return self.used[limit] + self.kept[limit]

    @cython.ccall
    @cython.nogil
    def available(self, limit: Int) -> Int:
        """To a job that no reserve is for; negative where the limit is exceeded."""
        return self._cap[limit] - self.taken(limit) - self.shift[limit]

    @cython.ccall
    @cython.nogil
    def available_to(self, limit_set: Int, limit: Int, machine: Int) -> Int:
        """How much more jobs with that set may add to the limit, on machines of this one's kind."""
        return max(self.available(limit), 0) + self.own_reserves(limit_set, limit, machine)

    @cython.cfunc
    @cython.nogil
    def own_reserves(self, limit_set: Int, limit: Int, machine: Int) -> Int:
        """The part of what is kept below the limit that is for jobs with that set."""
        own: Int = 0
        for at in range(
            self.start[limit_set], self.start[limit_set + 1] if self.kept[limit] else 0
        ):
            if self._reserves_below(self.listed[at], limit, self.rooms.kind[machine]):
                own += max(self.reserved[self.listed[at]] - self.taken(self.listed[at]), 0)
        return own

    @cython.cfunc
    @cython.nogil
    def _reserves_below(self, lower: Int, limit: Int, kind: Int) -> Bool:
        if not self.reserved[lower] or not self.covers[lower, kind]:
            return False
        upper: Int = self.above[lower]
        while upper != NONE and upper != limit:
            upper = self.above[upper]
        return upper == limit

    @cython.ccall
    @cython.nogil
    def hold(self, limit: Int, amount: Int) -> Void:
        """Count so much more against the limit, or less."""
        if not self.reserved[limit]:
            self.used[limit] += amount
            return
        idle: Int = self._idle(limit)
        self.used[limit] += amount
        change: Int = self._idle(limit) - idle
        while change and self.above[limit] != NONE:
            limit = self.above[limit]
            idle = self._idle(limit)
            self.kept[limit] += change
            change = self._idle(limit) - idle

    @cython.cfunc
    @cython.nogil
    def _idle(self, limit: Int) -> Int:
        return max(self.kept[limit], self.reserved[limit] - self.used[limit])

    def recap(self, limit: Int, cap: Int) -> None:
        self._cap[limit] = cap

    @property
    def caps(self) -> Ints:
        return np.array(self._cap)

    @cython.ccall
    @cython.nogil
    def amount(self, limit: Int, shape: Int, machine: Int, disrupted: Bool) -> Int:
        if self.measure[limit] == DISRUPTIONS:
            return 1 if disrupted else 0
        if machine == NONE or not self.covers[limit, self.rooms.kind[machine]]:
            return 0
        if self.measure[limit] == GPU:
            return self.rooms.gpu_taken(shape, machine)
        return self.rooms.demand[shape, self.measure[limit]]

    @cython.cfunc
    @cython.nogil
    def is_in_set(self, limit: Int, limit_set: Int) -> Bool:
        for at in range(self.start[limit_set], self.start[limit_set + 1]):
            if self.listed[at] == limit:
                return True
        return False

    @cython.cfunc
    @cython.nogil
    def count(
        self, limit_set: Int, shape: Int, home: Int, machine: Int, disrupted: Bool, copies: Int
    ) -> Void:
        for at in range(self.start[limit_set], self.start[limit_set + 1]):
            limit = self.listed[at]
            amount = self.amount(limit, shape, machine, disrupted)
            self.hold(limit, copies * amount)
            if amount > self.amount(limit, shape, home, False):
                self.holding_more[limit] += copies
                if self.has_reserves and self.measure[limit] == GPU:
                    self.holding_more_at[at, self.rooms.kind[machine]] += copies

    @cython.cfunc
    @cython.nogil
    def _binds(self, limit: Int) -> Bool:
        """Whether a job holds more of it than at home, and not within a reserve."""
        if not (self.holding_more[limit] and self.has_reserves and self.measure[limit] == GPU):
            return self.holding_more[limit] > 0
        for place in range(self.place_start[limit], self.place_start[limit + 1]):
            at = self.places[place]
            for kind in range(self.holding_more_at.shape[1]):
                if self.holding_more_at[at, kind] and not self._is_sheltered(at, limit, kind):
                    return True
        return False

    @cython.cfunc
    @cython.nogil
    def _is_sheltered(self, place: Int, limit: Int, kind: Int) -> Bool:
        for at in range(self.start[self.set_at[place]], self.start[self.set_at[place] + 1]):
            lower = self.listed[at]
            if self.taken(lower) <= self.reserved[lower] and self._reserves_below(
                lower, limit, kind
            ):
                return True
        return False

    @cython.ccall
    @cython.nogil
    def exceeded(self, limit_set: Int) -> Int:
        """The first of these limits that binds and is over its cap, or NONE."""
        for at in range(self.start[limit_set], self.start[limit_set + 1]):
            limit = self.listed[at]
            if self.available(limit) < 0 and self._binds(limit):
                return limit
        return NONE

    @cython.ccall
    @cython.nogil
    def closing_limit(self, limit_set: Int, shape: Int, home: Int, machine: Int) -> Int:
        """The first limit that a job which is on no machine would exceed on this one, or NONE."""
        for at in range(self.start[limit_set], self.start[limit_set + 1]):
            limit = self.listed[at]
            amount = self.amount(limit, shape, machine, False)
            if amount > self.available_to(limit_set, limit, machine) and (
                amount > self.amount(limit, shape, home, False) or self._binds(limit)
            ):
                return limit
        return NONE

    @cython.cfunc
    @cython.nogil
    def allows_disruption(self, limit_set: Int) -> Bool:
        for at in range(self.start[limit_set], self.start[limit_set + 1]):
            limit = self.listed[at]
            if self.measure[limit] == DISRUPTIONS and self.available(limit) <= 0:
                return False
        return True
