"""Sets of jobs and sparse counts, each with constant-time changes and no allocation."""

import cython
import numpy as np

from fragpack_heuristics.arrays import Ints

if not cython.compiled:
    from fragpack_heuristics.core.native import NONE, Int, IntArray, Void


@cython.final
@cython.cclass
class Rings:
    """For each machine a circular list of jobs. A job is in at most one."""

    first: IntArray
    size: IntArray
    next: IntArray
    previous: IntArray

    def __init__(self, machines: Int, jobs: Int) -> None:
        self.first, self.size = np.zeros((2, machines), np.int64)
        self.next, self.previous = np.zeros((2, jobs), np.int64)

    @cython.cfunc
    @cython.nogil
    def add(self, machine: Int, job: Int) -> Void:
        if self.size[machine]:
            self.next[job] = self.first[machine]
            self.previous[job] = self.previous[self.first[machine]]
        else:
            self.first[machine] = self.next[job] = self.previous[job] = job
        self.previous[self.next[job]] = job
        self.next[self.previous[job]] = job
        self.size[machine] += 1

    @cython.cfunc
    @cython.nogil
    def remove(self, machine: Int, job: Int) -> Void:
        self.next[self.previous[job]] = self.next[job]
        self.previous[self.next[job]] = self.previous[job]
        self.first[machine] = self.next[job]
        self.size[machine] -= 1


@cython.final
@cython.cclass
class Bag:
    """A set of jobs from which one can be drawn."""

    jobs: IntArray
    place: IntArray
    size: Int

    def __init__(self, jobs: Int) -> None:
        self.jobs, self.place = np.zeros((2, jobs), np.int64)
        self.size = 0

    @cython.cfunc
    @cython.nogil
    def add(self, job: Int) -> Void:
        self.jobs[self.size], self.place[job] = job, self.size
        self.size += 1

    @cython.cfunc
    @cython.nogil
    def remove(self, job: Int) -> Void:
        self.size -= 1
        last: Int = self.jobs[self.size]
        self.jobs[self.place[job]] = last
        self.place[last] = self.place[job]


@cython.final
@cython.cclass
class DomainCounts:
    """A hash table of the members in each domain of each spread. Entry 0 stands for none."""

    bucket: IntArray
    spread: IntArray
    domain: IntArray
    next: IntArray
    members: IntArray
    entered: IntArray
    """The members that the plan placed or moved."""
    departed: IntArray
    """For a skew, those that the plan moved or evicted from there."""
    unused: Int

    def __init__(self, most_entries: int) -> None:
        self.bucket = np.zeros(2 << most_entries.bit_length(), np.int64)
        self.spread, self.domain, self.members, self.entered, self.departed = np.zeros(
            (5, most_entries + 1), np.int64
        )
        self.next, self.unused = np.arange(1, most_entries + 2), 1

    @cython.cfunc
    @cython.nogil
    def _bucket_of(self, spread: Int, domain: Int) -> Int:
        return (spread * 1640531527 + domain) & (self.bucket.shape[0] - 1)

    @cython.cfunc
    @cython.nogil
    def find(self, spread: Int, domain: Int) -> Int:
        entry: Int = self.bucket[self._bucket_of(spread, domain)]
        while entry and (self.spread[entry] != spread or self.domain[entry] != domain):
            entry = self.next[entry]
        return entry

    @cython.cfunc
    @cython.nogil
    def insert(self, spread: Int, domain: Int) -> Int:
        entry: Int = self.unused
        bucket: Int = self._bucket_of(spread, domain)
        self.unused = self.next[entry]
        self.spread[entry], self.domain[entry] = spread, domain
        self.next[entry] = self.bucket[bucket]
        self.bucket[bucket] = entry
        return entry

    @cython.cfunc
    @cython.nogil
    def remove(self, entry: Int) -> Void:
        bucket: Int = self._bucket_of(self.spread[entry], self.domain[entry])
        before: Int = self.bucket[bucket]
        if before == entry:
            self.bucket[bucket] = self.next[entry]
        else:
            while self.next[before] != entry:
                before = self.next[before]
            self.next[before] = self.next[entry]
        self.next[entry] = self.unused
        self.unused = entry


@cython.final
@cython.cclass
class Histograms:
    """For each owner, how many of its things are at each level; and the extreme levels in use."""

    start: IntArray
    things: IntArray
    lowest: IntArray
    highest: IntArray

    def __init__(self, things: Ints, top_level: Ints) -> None:
        """Per owner. All things begin at level 0."""
        start = np.append(0, (top_level + 1).cumsum())
        at_level = np.zeros(start[len(things)], np.int64)
        at_level[start[: len(things)]] = things
        self.start, self.things = start, at_level
        self.lowest, self.highest = np.zeros((2, len(things)), np.int64)

    @cython.cfunc
    @cython.nogil
    def shift(self, owner: Int, old: Int, new: Int) -> Void:
        if old == new:
            return
        first: Int = self.start[owner]
        self.things[first + old] -= 1
        self.things[first + new] += 1
        self.lowest[owner] = min(self.lowest[owner], new)
        self.highest[owner] = max(self.highest[owner], new)
        while not self.things[first + self.lowest[owner]]:
            self.lowest[owner] += 1
        while not self.things[first + self.highest[owner]]:
            self.highest[owner] -= 1

    @cython.cfunc
    @cython.nogil
    def span(self, owner: Int) -> Int:
        return self.highest[owner] - self.lowest[owner]


@cython.final
@cython.cclass
class KeyedSums:
    """For each owner a short list of keys, each with a sum that is not 0."""

    start: IntArray
    end: IntArray
    key: IntArray
    amount: IntArray

    def __init__(self, most_keys: Ints) -> None:
        self.end = most_keys.cumsum() - most_keys
        self.start = np.array(self.end)
        self.key, self.amount = np.zeros((2, most_keys.sum()), np.int64)

    @cython.cfunc
    @cython.nogil
    def find(self, owner: Int, key: Int) -> Int:
        for at in range(self.start[owner], self.end[owner]):
            if self.key[at] == key:
                return at
        return NONE

    @cython.cfunc
    @cython.nogil
    def add(self, owner: Int, key: Int, amount: Int) -> Void:
        at: Int = self.find(owner, key)
        if at == NONE:
            at = self.end[owner]
            self.end[owner] += 1
            self.key[at], self.amount[at] = key, 0
        self.amount[at] += amount
        if not self.amount[at]:
            self.end[owner] -= 1
            self.key[at], self.amount[at] = self.key[self.end[owner]], self.amount[self.end[owner]]
