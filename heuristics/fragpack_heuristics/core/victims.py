"""Who may be evicted for a job, and who on one machine would be."""

import cython
import numpy as np

if not cython.compiled:
    from fragpack_heuristics.core.native import NONE, Bool, BoolArray, Float, Int, IntArray, Void
    from fragpack_heuristics.core.rooms import Rooms
    from fragpack_heuristics.core.state import State


@cython.final
@cython.cclass
class Victims:
    """Later stages first, and low costs. A gang that would fall short goes whole."""

    state: State
    rooms: Rooms
    whole_gang_may_go: BoolArray
    # Of the machine last priced.
    jobs: IntArray
    """With NONE for those that are spared."""
    count: Int
    stage: Int
    """The earliest that it would hurt."""
    price: Float
    _merged: IntArray
    _supposed: IntArray
    """Per job of `jobs`, how many like it the guarantees take to be gone."""

    def __init__(self, state: State) -> None:
        problem, group = state.problem, state.problem.jobs.group
        self.state, self.rooms = state, state.rooms
        protected = group[(group != NONE) & ~state.optional_jobs]
        staying = problem.groups.fixed_count + np.bincount(protected, minlength=len(problem.groups))
        self.whole_gang_may_go = staying == 0
        self.jobs, self._merged, self._supposed = np.zeros((3, len(problem.jobs)), np.int64)

    @cython.cfunc
    @cython.nogil
    def may_evict(self, job: Int, other: Int) -> Bool:
        if self.state.stage[other] <= self.state.stage[job] or not self.may_go(other):
            return False
        return not self.state.has_guarantees or self.state.guarantees.let_go(other, job)

    @cython.cfunc
    @cython.nogil
    def may_go(self, job: Int) -> Bool:
        """For some higher rank."""
        if self.state.home[job] == NONE or not self.state.optional[job] or self.state.away[job]:
            return False
        if self._fells_its_gang(job) and not self.whole_gang_may_go[self.state.group[job]]:
            return False
        return self.state.limits.allows_disruption(self.state.limit_set[job])

    @cython.cfunc
    @cython.nogil
    def choose(self, job: Int, machine: Int) -> Bool:
        """Take the cheapest until the job fits, and then spare whoever can stay."""
        shape: Int = self.state.shape[job]
        self._list(job, machine)
        self._sort()
        if not self._take_cheapest(job):
            return False
        self.stage, self.price = self.state.stage_change.shape[0], 0.0
        for at in range(self.count - 1, -1, -1):
            victim = self.jobs[at]
            self._release(victim, -1)
            if self.rooms.fits(shape, self.state.scratch):
                self.jobs[at] = NONE
                continue
            self._release(victim, 1)
            self.stage = min(self.stage, self.state.stage[victim])
            if self.state.stage[victim] == self.stage:
                self.price += self._loss(victim)
        return True

    @cython.cfunc
    @cython.nogil
    def _take_cheapest(self, job: Int) -> Bool:
        """Cut the list to those that must go. Each may use up what its team had borrowed."""
        shape: Int = self.state.shape[job]
        taken: Int = 0
        fits: Bool = self.rooms.fits(shape, self.state.scratch)
        for at in range(self.count):
            if fits:
                break
            self.jobs[taken] = self.jobs[at]
            if not self.state.has_guarantees or self._suppose_gone(taken, job):
                self._release(self.jobs[taken], 1)
                taken += 1
                fits = self.rooms.fits(shape, self.state.scratch)
        for at in range(taken if self.state.has_guarantees else 0):
            self.state.guarantees.suppose_gone(self.jobs[at], -self._supposed[at])
        self.count = taken
        return fits

    @cython.cfunc
    @cython.nogil
    def _suppose_gone(self, at: Int, job: Int) -> Bool:
        victim: Int = self.jobs[at]
        self._supposed[at] = 1
        if self._fells_its_gang(victim):
            self._supposed[at] = self.state.groups.placed[self.state.group[victim]]
            for earlier in range(at):
                if self.state.group[self.jobs[earlier]] == self.state.group[victim]:
                    self._supposed[at] = 0
                    return True
        if not self.state.guarantees.let_go(victim, job):
            return False
        self.state.guarantees.suppose_gone(victim, self._supposed[at])
        return True

    @cython.cfunc
    @cython.nogil
    def copies_without_any(self, job: Int, machine: Int) -> Int:
        """How many such jobs fit once all that may go has gone."""
        self._list(job, machine)
        for at in range(self.count):
            self._release(self.jobs[at], 1)
        return self.rooms.copies(self.state.shape[job], self.state.scratch, False)

    @cython.cfunc
    @cython.nogil
    def _list(self, job: Int, machine: Int) -> Void:
        """List who may go, and copy the machine to the scratch row."""
        self.rooms.copy(machine, self.state.scratch)
        self.count = 0
        other: Int = self.state.hosts.first[machine]
        for _ in range(self.state.hosts.size[machine]):
            if self.state.machine[other] == machine and self.may_evict(job, other):
                self.jobs[self.count] = other
                self.count += 1
            other = self.state.hosts.next[other]

    @cython.cfunc
    @cython.nogil
    def _sort(self) -> Void:
        """The cheapest first, by merging runs: one machine may have thousands."""
        run: Int = 1
        left = middle = right = end = self.count
        while run < self.count:
            for at in range(self.count):
                if at % (2 * run) == 0:
                    left, middle = at, min(at + run, self.count)
                    right, end = middle, min(at + 2 * run, self.count)
                if left == middle or (
                    right < end and self._cheaper(self.jobs[right], self.jobs[left])
                ):
                    self._merged[at], right = self.jobs[right], right + 1
                else:
                    self._merged[at], left = self.jobs[left], left + 1
            for at in range(self.count):
                self.jobs[at] = self._merged[at]
            run *= 2

    @cython.cfunc
    @cython.nogil
    def _fells_its_gang(self, victim: Int) -> Bool:
        group: Int = self.state.group[victim]
        return (
            group != NONE
            and 1 < self.state.groups.placed[group] <= self.state.groups.min_placed[group]
        )

    @cython.cfunc
    @cython.nogil
    def _loss(self, victim: Int) -> Float:
        if self._fells_its_gang(victim):
            members: Int = self.state.groups.placed[self.state.group[victim]]
            return self.state.stage_cost[victim] * members
        return self.state.stage_cost[victim]

    @cython.cfunc
    @cython.nogil
    def _cheaper(self, victim: Int, other: Int) -> Bool:
        if self.state.stage[victim] != self.state.stage[other]:
            return self.state.stage[victim] > self.state.stage[other]
        return self._loss(victim) < self._loss(other)

    @cython.cfunc
    @cython.nogil
    def _release(self, victim: Int, copies: Int) -> Void:
        self.state.choose_own_slots(victim)
        self.rooms.take(self.state.shape[victim], self.state.scratch, -copies)
