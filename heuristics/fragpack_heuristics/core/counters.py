"""The rules of groups, as counters that each member adds to."""

import cython
import numpy as np

from fragpack_heuristics.arrays import Ints
from fragpack_heuristics.problem import Problem
from fragpack_heuristics.rules import Spread

if not cython.compiled:
    from fragpack_heuristics.core.containers import DomainCounts, Histograms
    from fragpack_heuristics.core.native import (
        NONE,
        Bool,
        BoolArray,
        FrozenIntArray,
        FrozenIntTable,
        Int,
        IntArray,
        Void,
    )
    from fragpack_heuristics.core.rooms import UNLIMITED

MAX_PER_MACHINE = cython.declare(Int, Spread.MAX_PER_MACHINE)
SEGMENT = cython.declare(Int, Spread.SEGMENT)
NEAR = cython.declare(Int, Spread.NEAR)
APART = cython.declare(Int, Spread.APART)
SKEW = cython.declare(Int, Spread.SKEW)


@cython.final
@cython.cclass
class GroupCounters:
    """Where each group's members are, and how many of its rules that breaks."""

    min_placed: IntArray
    start: FrozenIntArray
    kind: FrozenIntArray
    scope: FrozenIntArray
    size: FrozenIntArray
    domain: FrozenIntTable
    domain_count: FrozenIntArray
    counts: DomainCounts
    domains_used: IntArray
    placed: IntArray
    entered: IntArray
    evicted: IntArray
    breaches: IntArray
    scatter: Int
    has_skew: BoolArray
    moved: IntArray
    # Per spread that is a skew or apart, its domains by their members: now, before the plan, and
    # now if they have gained.
    levels: Histograms
    levels_before: Histograms
    gained_levels: Histograms

    def __init__(self, problem: Problem, newcomers: int) -> None:
        """So many jobs may join any group later."""
        groups = problem.groups
        self.min_placed = groups.min_placed.copy()
        self.start, self.domain, self.domain_count = (
            groups.start,
            groups.domain,
            groups.domain_count,
        )
        self.kind, self.scope, self.size = groups.kind, groups.scope, groups.size
        most_spreads = int(np.diff(groups.start).max(initial=0))
        # A skew also remembers where a member has left.
        entries_per_spread = len(problem.jobs) + len(problem.running) * (Spread.SKEW in groups.kind)
        self.counts = DomainCounts(len(groups.fixed) + most_spreads * entries_per_spread)
        self.domains_used = np.zeros_like(groups.kind)
        self.placed, self.scatter = groups.fixed_count.copy(), 0
        self.entered, self.evicted, self.breaches, self.moved = np.zeros((4, len(groups)), np.int64)
        is_skew = groups.kind == Spread.SKEW
        self.has_skew = np.bincount(groups.owner, is_skew, len(groups)) > 0
        most = np.bincount(problem.jobs.group + 1, minlength=len(groups) + 1)[1:]
        most = (most + groups.fixed_count + newcomers)[groups.owner] * (groups.kind >= Spread.APART)
        domains = np.where(is_skew, groups.domain_count[groups.scope], most + 1)
        self.levels, self.levels_before = Histograms(domains, most), Histograms(domains, most)
        self.gained_levels = Histograms(domains, most)
        fixed: FrozenIntTable = groups.fixed
        owner: IntArray = groups.owner
        for row in range(fixed.shape[0]):
            self._count_in(owner[fixed[row, 0]], fixed[row, 0], fixed[row, 1], 1, 0, 0)

    @cython.cfunc
    @cython.nogil
    def count(self, group: Int, machine: Int, members: Int, entered: Int) -> Void:
        """Add members on a machine, of which `entered` are placed or moved by the plan."""
        self.placed[group] += members
        self.entered[group] += entered
        for spread in range(self.start[group], self.start[group + 1]):
            domain = self.domain[self.scope[spread], machine]
            self._count_in(group, spread, domain, members, entered, 0)

    @cython.cfunc
    @cython.nogil
    def count_departure(self, group: Int, home: Int, is_evicted: Bool, members: Int) -> Void:
        """Add members that the plan moves or evicts from their home."""
        if is_evicted:
            self.evicted[group] += members
        else:
            self.moved[group] += members
        for spread in range(self.start[group], self.start[group + 1]):
            if self.kind[spread] == SKEW:
                self._count_in(group, spread, self.domain[self.scope[spread], home], 0, 0, members)

    @cython.cfunc
    @cython.nogil
    def _count_in(
        self, group: Int, spread: Int, domain: Int, members: Int, entered: Int, departed: Int
    ) -> Void:
        entry: Int = self.counts.find(spread, domain)
        before: Int = self._excess(spread, entry)
        if not entry:
            entry = self.counts.insert(spread, domain)
            self.domains_used[spread] += 1
        if self.kind[spread] == APART or (self.kind[spread] == SKEW and domain >= 0):
            self._shift_levels(spread, entry, members, entered - departed)
        self.counts.members[entry] += members
        self.counts.entered[entry] += entered
        self.counts.departed[entry] += departed
        if not self.counts.members[entry] and not self.counts.departed[entry]:
            self.counts.remove(entry)
            self.domains_used[spread] -= 1
            entry = 0
        if self.kind[spread] == NEAR or self.kind[spread] == APART:
            self.scatter += self._excess(spread, entry) - before
        else:
            self.breaches[group] += self._excess(spread, entry) - before

    @cython.cfunc
    @cython.nogil
    def _shift_levels(self, spread: Int, entry: Int, members: Int, gain: Int) -> Void:
        old: Int = self.counts.members[entry]
        self.levels.shift(spread, old, old + members)
        if self.kind[spread] == SKEW:
            had: Int = self.counts.entered[entry] - self.counts.departed[entry]
            self.levels_before.shift(spread, old - had, old + members - had - gain)
            self.gained_levels.shift(
                spread, old if had > 0 else 0, old + members if had + gain > 0 else 0
            )

    @cython.cfunc
    @cython.nogil
    def _excess(self, spread: Int, entry: Int) -> Int:
        """The part of a spread's breaches, or of its scatter, that one entry can change."""
        members: Int = self.counts.members[entry]
        if self.kind[spread] == MAX_PER_MACHINE:
            return 1 if members > self.size[spread] and self.counts.entered[entry] else 0
        unlabelled: Int = 1 if self.counts.domain[entry] < 0 else 0
        if self.kind[spread] == SKEW:
            return 1 if unlabelled and self.counts.entered[entry] else 0
        if self.kind[spread] == APART:
            return max(self.levels.highest[spread] - 1, 0)
        if self.kind[spread] == SEGMENT:
            return 1 if unlabelled or members % self.size[spread] else 0
        others: Int = max(self.domains_used[spread] - 1, 0)
        return others if self.kind[spread] == NEAR else others + unlabelled

    @cython.ccall
    @cython.nogil
    def holds(self, group: Int) -> Bool:
        if self.entered[group]:
            return not self.breaches[group] and not self.missing(group) and self._is_even(group)
        return not (self.evicted[group] and self.placed[group] and self.missing(group))

    @cython.cfunc
    @cython.nogil
    def _is_even(self, group: Int) -> Bool:
        for spread in range(
            self.start[group], self.start[group + 1] if self.has_skew[group] else 0
        ):
            if self.kind[spread] == SKEW:
                most = self.size[spread]
                if self.gained_levels.highest[spread] > self.levels.lowest[spread] + most:
                    return False
                tolerated = max(self.levels_before.span(spread), most)
                if self.moved[group] and self.levels.span(spread) > tolerated:
                    return False
        return True

    @cython.cfunc
    @cython.nogil
    def _would_skew(self, spread: Int, machine: Int) -> Bool:
        """Whether one more member there would break the skew, unless others came elsewhere."""
        entry: Int = self.counts.find(spread, self.domain[self.scope[spread], machine])
        gains: Bool = self.counts.entered[entry] >= self.counts.departed[entry]
        return (
            gains and self.counts.members[entry] >= self.levels.lowest[spread] + self.size[spread]
        )

    @cython.ccall
    @cython.nogil
    def missing(self, group: Int) -> Int:
        """How many more members the gang needs."""
        return max(self.min_placed[group] - self.placed[group], 0)

    @cython.ccall
    @cython.nogil
    def members_in(self, spread: Int, machine: Int) -> Int:
        """How many members the machine's domain hosts."""
        return self.counts.members[
            self.counts.find(spread, self.domain[self.scope[spread], machine])
        ]

    @cython.ccall
    @cython.nogil
    def closing_spread(self, group: Int, machine: Int) -> Int:
        """The first spread that lets no further member on the machine, or NONE."""
        for spread in range(self.start[group], self.start[group + 1]):
            if not self._seats_under(spread, machine):
                return spread
            if self.kind[spread] == SKEW and self._would_skew(spread, machine):
                return spread
        return NONE

    @cython.ccall
    @cython.nogil
    def seats(self, group: Int, machine: Int) -> Int:
        """How many further members the spreads could let on the machine, or `UNLIMITED`."""
        seats: Int = UNLIMITED
        for spread in range(self.start[group], self.start[group + 1]):
            seats = min(seats, self._seats_under(spread, machine))
        return seats

    def shrink(self, group: Int, members: Int) -> None:
        self.min_placed[group] = min(self.min_placed[group], members)

    @property
    def least_sizes(self) -> Ints:
        return np.array(self.min_placed)

    def needed_by_group(self, groups: FrozenIntArray) -> Ints:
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

    def room_under_skew(self, spread: Int, room: Ints) -> int:
        """No more further members keep a skew, where each machine has room for so many."""
        domains, count = (
            np.asarray(self.domain)[self.scope[spread]],
            self.domain_count[self.scope[spread]],
        )
        by_domain = np.bincount(domains[domains >= 0], room[domains >= 0], count)
        entries = [self.counts.find(spread, domain) for domain in range(count)]
        present = np.asarray(self.counts.members)[entries]
        before = present + (
            np.asarray(self.counts.departed)[entries] - np.asarray(self.counts.entered)[entries]
        )
        most = np.maximum((present + by_domain).min(initial=np.inf) + self.size[spread], before)
        return int(np.minimum(by_domain, (most - present).clip(0)).sum())

    def seats_by_spread(self, spread: Int) -> Ints:
        """As `seats_by_machine`, for one spread alone."""
        found: IntArray = np.zeros(self.domain.shape[1], np.int64)
        for machine in range(found.shape[0]):
            found[machine] = self._seats_under(spread, machine)
        return np.asarray(found)

    @cython.cfunc
    @cython.nogil
    def _seats_under(self, spread: Int, machine: Int) -> Int:
        if self.kind[spread] == NEAR or self.kind[spread] == APART:
            return UNLIMITED
        if self.kind[spread] == MAX_PER_MACHINE:
            return max(self.size[spread] - self.members_in(spread, machine), 0)
        if self.domain[self.scope[spread], machine] < 0:
            return 0
        if (
            self.kind[spread] == SEGMENT
            or self.kind[spread] == SKEW
            or not self.domains_used[spread]
        ):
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
            elif self.kind[spread] == APART and self.domains_used[spread]:
                added += self.members_in(spread, machine) == self.levels.highest[spread]
        return added
