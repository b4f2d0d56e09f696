"""The rules over several jobs, as counters that each job adds to: groups and limits."""

import cython
import numpy as np

from fragpack_heuristics.arrays import Ints
from fragpack_heuristics.problem import Problem
from fragpack_heuristics.rules import Measure, Spread

if not cython.compiled:
    from fragpack_heuristics.core.containers import Tally
    from fragpack_heuristics.core.native import NONE, Bool, BoolTable, Int, IntArray, IntTable, Void
    from fragpack_heuristics.core.rooms import UNLIMITED, Rooms

MAX_PER_MACHINE = cython.declare(Int, Spread.MAX_PER_MACHINE)
SEGMENT = cython.declare(Int, Spread.SEGMENT)
NEAR = cython.declare(Int, Spread.NEAR)
GPU = cython.declare(Int, Measure.GPU)
DISRUPTIONS = cython.declare(Int, Measure.DISRUPTIONS)


@cython.final
@cython.cclass
class GroupCounters:
    """Where each group's members are, and how many of its rules that breaks."""

    min_placed: IntArray
    start: IntArray
    kind: IntArray
    scope: IntArray
    size: IntArray
    domain: IntTable
    tally: Tally
    domains_used: IntArray
    placed: IntArray
    entered: IntArray
    evicted: IntArray
    breaches: IntArray
    scatter: Int

    def __init__(self, problem: Problem) -> None:
        groups = problem.groups
        self.min_placed, self.start, self.domain = groups.min_placed, groups.start, groups.domain
        self.kind, self.scope, self.size = groups.kind, groups.scope, groups.size
        most_spreads = int(np.diff(groups.start).max(initial=0))
        self.tally = Tally(len(groups.fixed) + most_spreads * len(problem.shape))
        self.domains_used = np.zeros_like(groups.kind)
        self.placed, self.scatter = groups.fixed_count.copy(), 0
        self.entered, self.evicted, self.breaches = np.zeros((3, len(groups)), np.int64)
        fixed: IntTable = groups.fixed
        owner: IntArray = groups.owner
        for row in range(fixed.shape[0]):
            self._count_in(owner[fixed[row, 0]], fixed[row, 0], fixed[row, 1], 1, 0)

    @cython.cfunc
    @cython.nogil
    def count(self, group: Int, machine: Int, members: Int, entered: Int) -> Void:
        """Add members on a machine, of which `entered` are placed or moved by the plan."""
        self.placed[group] += members
        self.entered[group] += entered
        for spread in range(self.start[group], self.start[group + 1]):
            self._count_in(
                group, spread, self.domain[self.scope[spread], machine], members, entered
            )

    @cython.cfunc
    @cython.nogil
    def _count_in(self, group: Int, spread: Int, domain: Int, members: Int, entered: Int) -> Void:
        entry: Int = self.tally.find(spread, domain)
        before: Int = self._excess(spread, entry)
        if not entry:
            entry = self.tally.insert(spread, domain)
            self.domains_used[spread] += 1
        self.tally.members[entry] += members
        self.tally.entered[entry] += entered
        if not self.tally.members[entry]:
            self.tally.remove(entry)
            self.domains_used[spread] -= 1
            entry = 0
        if self.kind[spread] == NEAR:
            self.scatter += self._excess(spread, entry) - before
        else:
            self.breaches[group] += self._excess(spread, entry) - before

    @cython.cfunc
    @cython.nogil
    def _excess(self, spread: Int, entry: Int) -> Int:
        """The part of a spread's breaches, or of its scatter, that one entry can change."""
        members: Int = self.tally.members[entry]
        if self.kind[spread] == MAX_PER_MACHINE:
            return 1 if members > self.size[spread] and self.tally.entered[entry] else 0
        unlabelled: Int = 1 if self.tally.domain[entry] < 0 else 0
        if self.kind[spread] == SEGMENT:
            return 1 if unlabelled or members % self.size[spread] else 0
        others: Int = max(self.domains_used[spread] - 1, 0)
        return others if self.kind[spread] == NEAR else others + unlabelled

    @cython.ccall
    @cython.nogil
    def holds(self, group: Int) -> Bool:
        if self.entered[group]:
            return not self.breaches[group] and not self.missing(group)
        return not (self.evicted[group] and self.placed[group] and self.missing(group))

    @cython.ccall
    @cython.nogil
    def missing(self, group: Int) -> Int:
        """How many more members the gang needs."""
        return max(self.min_placed[group] - self.placed[group], 0)

    @cython.ccall
    @cython.nogil
    def members_in(self, spread: Int, machine: Int) -> Int:
        """How many members the machine's domain hosts."""
        return self.tally.members[self.tally.find(spread, self.domain[self.scope[spread], machine])]

    @cython.ccall
    @cython.nogil
    def closing_spread(self, group: Int, machine: Int) -> Int:
        """The first spread that lets no further member on the machine, or NONE."""
        for spread in range(self.start[group], self.start[group + 1]):
            if not self._seats_under(spread, machine):
                return spread
        return NONE

    @cython.ccall
    @cython.nogil
    def seats(self, group: Int, machine: Int) -> Int:
        """How many further members the spreads let on the machine, or `UNLIMITED`."""
        seats: Int = UNLIMITED
        for spread in range(self.start[group], self.start[group + 1]):
            seats = min(seats, self._seats_under(spread, machine))
        return seats

    def needed_by_group(self, groups: IntArray) -> Ints:
        """The fewest further members with which each of these groups could hold; 1 for NONE."""
        found: IntArray = np.ones(groups.shape[0], np.int64)
        for at in range(groups.shape[0]):
            group = groups[at]
            if group != NONE:
                found[at] = max(self.missing(group), 1)
                for spread in range(self.start[group], self.start[group + 1]):
                    if self.kind[spread] == SEGMENT:
                        over = (self.placed[group] + found[at]) % self.size[spread]
                        found[at] += self.size[spread] - over if over else 0
        return np.asarray(found)

    def seats_by_machine(self, group: Int) -> Ints:
        found: IntArray = np.zeros(self.domain.shape[1], np.int64)
        for machine in range(found.shape[0]):
            found[machine] = self.seats(group, machine)
        return np.asarray(found)

    def seats_by_spread(self, spread: Int) -> Ints:
        """As `seats_by_machine`, for one spread alone."""
        found: IntArray = np.zeros(self.domain.shape[1], np.int64)
        for machine in range(found.shape[0]):
            found[machine] = self._seats_under(spread, machine)
        return np.asarray(found)

    @cython.cfunc
    @cython.nogil
    def _seats_under(self, spread: Int, machine: Int) -> Int:
        if self.kind[spread] == NEAR:
            return UNLIMITED
        if self.kind[spread] == MAX_PER_MACHINE:
            return max(self.size[spread] - self.members_in(spread, machine), 0)
        if self.domain[self.scope[spread], machine] < 0:
            return 0
        if self.kind[spread] == SEGMENT or not self.domains_used[spread]:
            return UNLIMITED
        together: Bool = self.domains_used[spread] == 1 and self.members_in(spread, machine) > 0
        return UNLIMITED if together else 0

    @cython.ccall
    @cython.nogil
    def added_scatter(self, group: Int, machine: Int) -> Int:
        added: Int = 0
        for spread in range(self.start[group], self.start[group + 1]):
            if self.kind[spread] == NEAR and self.domains_used[spread]:
                added += self.members_in(spread, machine) == 0
        return added


@cython.final
@cython.cclass
class LimitCounters:
    """What counts against each limit. A job's `machine` and `home` may each be NONE."""

    rooms: Rooms
    measure: IntArray
    cap: IntArray
    covers: BoolTable
    start: IntArray
    listed: IntArray
    used: IntArray
    raisers: IntArray
    """Per limit, the jobs that add more to it than they did at home."""

    def __init__(self, problem: Problem, rooms: Rooms) -> None:
        limits = problem.limits
        self.rooms, self.measure, self.cap = rooms, limits.measure, limits.cap
        self.covers, self.start, self.listed = limits.covers, limits.start, limits.listed
        self.used, self.raisers = limits.fixed.copy(), np.zeros_like(limits.fixed)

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
    def count(
        self, limit_set: Int, shape: Int, home: Int, machine: Int, disrupted: Bool, copies: Int
    ) -> Void:
        for at in range(self.start[limit_set], self.start[limit_set + 1]):
            limit = self.listed[at]
            amount = self.amount(limit, shape, machine, disrupted)
            self.used[limit] += copies * amount
            if amount > self.amount(limit, shape, home, False):
                self.raisers[limit] += copies

    @cython.ccall
    @cython.nogil
    def exceeded(self, limit_set: Int) -> Int:
        """The first of these limits that binds and is over its cap, or NONE."""
        for at in range(self.start[limit_set], self.start[limit_set + 1]):
            limit = self.listed[at]
            if self.raisers[limit] and self.used[limit] > self.cap[limit]:
                return limit
        return NONE

    @cython.ccall
    @cython.nogil
    def closing_limit(self, limit_set: Int, shape: Int, home: Int, machine: Int) -> Int:
        """The first limit that a job which is on no machine would exceed on this one, or NONE."""
        for at in range(self.start[limit_set], self.start[limit_set + 1]):
            limit = self.listed[at]
            amount = self.amount(limit, shape, machine, False)
            if (
                amount
                and self.used[limit] + amount > self.cap[limit]
                and (self.raisers[limit] or amount > self.amount(limit, shape, home, False))
            ):
                return limit
        return NONE

    @cython.cfunc
    @cython.nogil
    def allows_disruption(self, limit_set: Int) -> Bool:
        for at in range(self.start[limit_set], self.start[limit_set + 1]):
            limit = self.listed[at]
            if self.measure[limit] == DISRUPTIONS and self.used[limit] >= self.cap[limit]:
                return False
        return True
