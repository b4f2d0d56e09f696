"""Making room for one job by evicting lower ranks, at a late stage and a low cost."""

import cython
import numpy as np

from fragpack_heuristics.arrays import Floats, Ints

if not cython.compiled:
    from fragpack_heuristics.core.native import (
        INFINITY,
        NONE,
        Bool,
        BoolArray,
        Float,
        FloatArray,
        Int,
        IntArray,
        Void,
    )
    from fragpack_heuristics.core.ranking import Ranking
    from fragpack_heuristics.core.rooms import Rooms
    from fragpack_heuristics.core.state import State


@cython.final
@cython.cclass
class Preemption:
    """Evicts within the state's trial. A gang that would fall short goes whole."""

    state: State
    rooms: Rooms
    ranking: Ranking
    members: IntArray
    member_start: IntArray
    whole_gang_may_go: BoolArray
    evictable: IntArray
    """The jobs with limits that could be evicted, the cheapest first."""
    victims: IntArray
    victim_count: Int
    # Of the machine last priced: the earliest stage that it would hurt, and by how much.
    stage: Int
    price: Float

    def __init__(self, state: State, ranking: Ranking) -> None:
        problem = state.problem
        self.state, self.rooms, self.ranking = state, state.rooms, ranking
        self.members, self.member_start = problem.members
        given, optional = problem.jobs, state.optional_jobs
        protected = given.group[(given.group != NONE) & ~optional]
        staying = problem.groups.fixed_count + np.bincount(protected, minlength=len(problem.groups))
        self.whole_gang_may_go = staying == 0
        jobs = np.flatnonzero(optional & (given.limit_set > 0) & (given.stage != NONE))
        self.evictable = jobs[np.lexsort((given.stage_cost[jobs], -given.stage[jobs]))]
        self.victims = np.zeros(len(problem.jobs), np.int64)

    def put_by_evicting(self, job: Int) -> bool:
        """Put a job that has no spot on the ranking's machines, if evictions make one."""
        with cython.nogil:
            machine = self._cheapest_machine(job)
            done: Bool = machine != NONE and self._clear(job, machine)
        return bool(done)

    def trial_loss(self) -> float:
        """What the trial's evictions cost; as in `survey`, earlier stages weigh far more."""
        loss: Float = 0.0
        for at in range(self.state.trial_job_count):
            job = self.state.trial_jobs[at]
            if self.state.machine[job] == NONE and self.state.home[job] != NONE:
                earliness = self.state.stage_change.shape[0] - self.state.stage[job]
                loss += self.state.stage_cost[job] * 1e6 ** min(earliness, 40)
        return loss

    def survey(self, job: Int) -> tuple[Ints, Floats]:
        """Per machine: how many such jobs fit once all that may go has gone, and what one costs.

        A later stage costs less than any amount of an earlier one.
        """
        shape: Int = self.state.shape[job]
        copies: IntArray = np.zeros(self.rooms.machine_count, np.int64)
        stages: IntArray = np.zeros(self.rooms.machine_count, np.int64)
        prices: FloatArray = np.zeros(self.rooms.machine_count)
        for machine in range(self.rooms.machine_count):
            if self._open_to(job, machine) and self._price(job, machine):
                stages[machine], prices[machine] = self.stage, self.price
                self._list_victims(job, machine)
                for at in range(self.victim_count):
                    self._release(self.victims[at], 1)
                copies[machine] = self.rooms.copies(shape, self.state.scratch, False)
        earliness = np.max(stages, initial=0) - np.asarray(stages)
        return np.asarray(copies), np.asarray(prices) + earliness * (np.sum(prices) + 1)

    @cython.cfunc
    @cython.nogil
    def _cheapest_machine(self, job: Int) -> Int:
        best: Int = NONE
        latest: Int = NONE
        lowest: Float = INFINITY
        limited: Bool = self.ranking.restricted
        for at in range(self.ranking.allowed.shape[0] if limited else self.rooms.machine_count):
            machine: Int = self.ranking.allowed[at] if limited else at
            if not self._open_to(job, machine) or not self._price(job, machine):
                continue
            if self.stage > latest or (self.stage == latest and self.price < lowest):
                best, latest, lowest = machine, self.stage, self.price
        return best

    @cython.cfunc
    @cython.nogil
    def _open_to(self, job: Int, machine: Int) -> Bool:
        group: Int = self.state.group[job]
        if not self.rooms.eligible(self.state.shape[job], machine):
            return False
        return group == NONE or self.state.groups.closing_spread(group, machine) == NONE

    @cython.cfunc
    @cython.nogil
    def _price(self, job: Int, machine: Int) -> Bool:
        """Evict the cheapest until the job fits, and then spare whoever can stay."""
        shape: Int = self.state.shape[job]
        self._list_victims(job, machine)
        needed: Int = 0
        while not self.rooms.fits(shape, self.state.scratch):
            if needed == self.victim_count:
                return False
            self._release(self.victims[needed], 1)
            needed += 1
        self.victim_count = needed
        self.stage, self.price = self.state.stage_change.shape[0], 0.0
        for at in range(needed - 1, -1, -1):
            victim = self.victims[at]
            self._release(victim, -1)
            if self.rooms.fits(shape, self.state.scratch):
                self.victims[at] = NONE
                continue
            self._release(victim, 1)
            self.stage = min(self.stage, self.state.stage[victim])
            if self.state.stage[victim] == self.stage:
                self.price += self._loss(victim)
        return True

    @cython.cfunc
    @cython.nogil
    def _list_victims(self, job: Int, machine: Int) -> Void:
        """List who may go, the cheapest first, and copy the machine to the scratch row."""
        self.rooms.copy(machine, self.state.scratch)
        self.victim_count = 0
        other: Int = self.state.hosts.first[machine]
        for _ in range(self.state.hosts.size[machine]):
            if self.state.machine[other] == machine and self.may_evict(job, other):
                at: Int = self.victim_count
                while at and self._cheaper(other, self.victims[at - 1]):
                    self.victims[at] = self.victims[at - 1]
                    at -= 1
                self.victims[at] = other
                self.victim_count += 1
            other = self.state.hosts.next[other]

    @cython.cfunc
    @cython.nogil
    def may_evict(self, job: Int, other: Int) -> Bool:
        if (
            self.state.home[other] == NONE
            or not self.state.optional[other]
            or self.state.away[other]
        ):
            return False
        if self.state.stage[other] <= self.state.stage[job]:
            return False
        if self._fells_its_gang(other) and not self.whole_gang_may_go[self.state.group[other]]:
            return False
        return self.state.limits.allows_disruption(self.state.limit_set[other])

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

    @cython.cfunc
    @cython.nogil
    def _clear(self, job: Int, machine: Int) -> Bool:
        """Evict for room, and then for the job's limits; and put it there."""
        self._price(job, machine)
        for at in range(self.victim_count):
            if self.victims[at] != NONE:
                self._evict(self.victims[at])
        limit: Int = self.state.closing_limit(job, machine)
        while limit != NONE:
            holder = self._cheapest_holder(job, limit)
            if holder == NONE:
                return False
            self._evict(holder)
            limit = self.state.closing_limit(job, machine)
        self.ranking.put_on(job, machine)
        return True

    @cython.cfunc
    @cython.nogil
    def _cheapest_holder(self, job: Int, limit: Int) -> Int:
        for at in range(self.evictable.shape[0]):
            other = self.evictable[at]
            if self.state.counts_against(other, limit) and self.may_evict(job, other):
                return other
        return NONE

    @cython.cfunc
    @cython.nogil
    def _evict(self, victim: Int) -> Void:
        self.state.lift(victim)
        group: Int = self.state.group[victim]
        if group != NONE and not self.state.groups.holds(group):
            for at in range(self.member_start[group], self.member_start[group + 1]):
                self.state.lift(self.members[at])
