"""The work that guarantees protect from eviction."""

import cython
import numpy as np

from fragpack_heuristics.problem import Problem

if not cython.compiled:
    from fragpack_heuristics.core.containers import Bag
    from fragpack_heuristics.core.counters import GroupCounters
    from fragpack_heuristics.core.limits import LimitCounters
    from fragpack_heuristics.core.native import (
        NONE,
        Bool,
        FrozenIntArray,
        Int,
        IntArray,
        IntTable,
        Void,
    )


@cython.final
@cython.cclass
class Guarantees:
    """A limit with a guarantee loses jobs only if one of them was borrowed or is outranked.

    That is, with that one put back, it would hold more than is protected. New jobs count towards
    this only if they outrank it.
    """

    limits: LimitCounters
    groups: GroupCounters
    members: IntArray
    member_start: IntArray
    # Per job. All but the last two are the state's own.
    shape: FrozenIntArray
    group: IntArray
    limit_set: IntArray
    home: IntArray
    machine: IntArray
    level: IntArray
    """Of its rank among all, from 0."""
    claim_depth: IntArray
    evicted: Bag
    # Per limit.
    guarantee: FrozenIntArray
    depth: FrozenIntArray
    before: IntArray
    staying: IntArray
    victims: IntArray
    witness: IntArray
    """The evicted job that last showed the rule to hold."""
    row: IntArray
    outranking: IntTable
    """[row, level]: what the new jobs that outrank this level hold."""

    def __init__(
        self, problem: Problem, limits: LimitCounters, groups: GroupCounters, of_jobs: IntTable
    ) -> None:
        """`of_jobs` has the state's rows of groups, sets of limits, homes and machines."""
        self.limits, self.groups, self.shape = limits, groups, problem.jobs.shape
        self.group, self.limit_set = of_jobs[0], of_jobs[1]
        self.home, self.machine = of_jobs[2], of_jobs[3]
        self.members, self.member_start = problem.members
        ranks, self.level = np.unique(problem.jobs.rank, return_inverse=True)
        self.claim_depth, self.evicted = problem.jobs.claim_depth.copy(), Bag(len(problem.jobs))
        given = problem.limits
        self.guarantee, self.depth = given.guarantee, given.depth
        self.before, self.staying = given.fixed.copy(), given.fixed.copy()
        self.victims, self.witness = np.zeros((2, len(given)), np.int64)
        self.row = (given.guarantee != NONE).cumsum() - 1
        self.outranking = np.zeros(((given.guarantee != NONE).sum(), len(ranks)), np.int64)

    @cython.cfunc
    @cython.nogil
    def count(self, job: Int, copies: Int) -> Void:
        home, machine, limit_set = self.home[job], self.machine[job], self.limit_set[job]
        if home != NONE and machine == NONE:
            if copies > 0:
                self.evicted.add(job)
            else:
                self.evicted.remove(job)
        for at in range(self.limits.start[limit_set], self.limits.start[limit_set + 1]):
            limit = self.limits.listed[at]
            if self.guarantee[limit] == NONE:
                continue
            amount = copies * self._held(limit, job, machine)
            if home != NONE:
                self.before[limit] += copies * self._held(limit, job, home)
                self.staying[limit] += amount
                if machine == NONE and self._covers_home(limit, job):
                    self.victims[limit] += copies
            elif amount:
                for level in range(self._levels_below(limit, job)):
                    self.outranking[self.row[limit], level] += amount

    @cython.cfunc
    @cython.nogil
    def _held(self, limit: Int, job: Int, machine: Int) -> Int:
        return self.limits.amount(limit, self.shape[job], machine, False)

    @cython.cfunc
    @cython.nogil
    def _covers_home(self, limit: Int, job: Int) -> Bool:
        return self.limits.covers[limit, self.limits.rooms.kind[self.home[job]]] > 0

    @cython.cfunc
    @cython.nogil
    def _levels_below(self, limit: Int, job: Int) -> Int:
        is_inner_claim: Bool = self.claim_depth[job] > self.depth[limit]
        return self.outranking.shape[1] if is_inner_claim else self.level[job]

    @cython.cfunc
    @cython.nogil
    def _excess(self, limit: Int, victim: Int) -> Int:
        """What the limit holds beyond what is protected, as that job sees it."""
        held: Int = self.staying[limit] + self.outranking[self.row[limit], self.level[victim]]
        return held - min(self.guarantee[limit], self.before[limit])

    @cython.cfunc
    @cython.nogil
    def hold_for(self, job: Int) -> Bool:
        """Whether those hold on which the job bears. One member can keep a whole gang alive."""
        group, limit_set = self.group[job], self.limit_set[job]
        if group != NONE and self.groups.evicted[group] and self.groups.placed[group]:
            for limit in range(self.victims.shape[0]):
                if not self._holds(limit):
                    return False
        for at in range(self.limits.start[limit_set], self.limits.start[limit_set + 1]):
            if not self._holds(self.limits.listed[at]):
                return False
        return True

    @cython.cfunc
    @cython.nogil
    def _holds(self, limit: Int) -> Bool:
        if not self.victims[limit] or self._is_witness(limit, self.witness[limit]):
            return True
        tried: Int = NONE
        for at in range(self.evicted.size):
            job = self.evicted.jobs[at]
            if (tried == NONE or self.group[job] != tried) and self._is_victim(limit, job):
                if self._is_witness(limit, job):
                    self.witness[limit] = job
                    return True
                tried = self.group[job] if self._is_of_an_ended_gang(job) else NONE
        return False

    @cython.cfunc
    @cython.nogil
    def _is_victim(self, limit: Int, job: Int) -> Bool:
        return (
            self.machine[job] == NONE
            and self.home[job] != NONE
            and self.limits.is_in_set(limit, self.limit_set[job])
            and self._covers_home(limit, job)
        )

    @cython.cfunc
    @cython.nogil
    def _is_of_an_ended_gang(self, job: Int) -> Bool:
        group: Int = self.group[job]
        return group != NONE and self.groups.min_placed[group] > 1 and not self.groups.placed[group]

    @cython.cfunc
    @cython.nogil
    def _is_witness(self, limit: Int, job: Int) -> Bool:
        if not self._is_victim(limit, job):
            return False
        excess: Int = self._excess(limit, job)
        if excess + self._held(limit, job, self.home[job]) > 0:
            return True
        return self._is_of_an_ended_gang(job) and excess + self._least_gang(limit, job) > 0

    @cython.cfunc
    @cython.nogil
    def _least_gang(self, limit: Int, job: Int) -> Int:
        """What the largest `min_placed` members of the job's gang held."""
        group: Int = self.group[job]
        wanted: Int = self.groups.min_placed[group]
        total: Int = 0
        last: Int = self.before[limit] + 1
        while wanted > 0 and last:
            largest: Int = 0
            count: Int = 0
            for at in range(self.member_start[group], self.member_start[group + 1]):
                member = self.members[at]
                if self._is_victim(limit, member):
                    amount = self._held(limit, member, self.home[member])
                    if largest < amount < last:
                        largest, count = amount, 0
                    count += amount == largest
            total += largest * min(count, wanted)
            wanted, last = wanted - count, largest
        return total

    @cython.cfunc
    @cython.nogil
    def let_go(self, victim: Int, job: Int) -> Bool:
        """Whether a job at home could be the next to be evicted, for one that takes its place."""
        limit_set: Int = self.limit_set[victim]
        for at in range(self.limits.start[limit_set], self.limits.start[limit_set + 1]):
            limit = self.limits.listed[at]
            if self.guarantee[limit] != NONE and self._covers_home(limit, victim):
                excess = self._excess(limit, victim)
                outranks: Bool = self._levels_below(limit, job) > self.level[victim]
                if outranks and self.limits.is_in_set(limit, self.limit_set[job]):
                    excess += self._held(limit, job, self.home[victim])
                if excess <= 0:
                    return False
        return True

    @cython.cfunc
    @cython.nogil
    def suppose_gone(self, victim: Int, copies: Int) -> Void:
        """For `let_go`, take so many jobs like this one to be evicted; or, if negative, back."""
        limit_set: Int = self.limit_set[victim]
        for at in range(self.limits.start[limit_set], self.limits.start[limit_set + 1]):
            limit = self.limits.listed[at]
            if self.guarantee[limit] != NONE:
                self.staying[limit] -= copies * self._held(limit, victim, self.home[victim])
