"""Making room for one job by evicting others: on which machine, and whom for its limits."""

import cython
import numpy as np

from fragpack_heuristics.arrays import Floats, Ints, group_rows, joined_ranges
from fragpack_heuristics.rules import Measure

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
    from fragpack_heuristics.core.ranking import Ranking
    from fragpack_heuristics.core.rooms import UNLIMITED, Rooms
    from fragpack_heuristics.core.state import State
    from fragpack_heuristics.core.tournaments import Tournaments
    from fragpack_heuristics.core.victims import Victims


@cython.final
@cython.cclass
class Preemption:
    """Evicts within the state's trial.

    What it remembers rests on this: jobs come by rank, and evictions only use up what could be
    evicted. Call `forget` once jobs have come back or ended.
    """

    state: State
    rooms: Rooms
    ranking: Ranking
    victims: Victims
    members: IntArray
    member_start: IntArray
    # A machine's score is the stage that it would hurt, negated; its tie-break is by how much.
    trees: Tournaments
    kind_of: IntArray
    """Per job: those of one demand and stage have the same choices."""
    stage_of_kind: IntArray
    rations_evictions: Bool
    """Whether one eviction can rule out another, on any machine."""
    restagings: Int
    best: Int
    best_score: Float
    best_price: Float
    # Per limit.
    holders: IntArray
    holder_start: IntArray
    """Its jobs that could be evicted, the cheapest first."""
    next_holder: IntArray
    out_of_reach: IntArray
    """The least amount for which evicting all of them was not enough."""

    def __init__(self, state: State, ranking: Ranking) -> None:
        problem, given, limits = state.problem, state.problem.jobs, state.problem.limits
        self.state, self.rooms, self.ranking = state, state.rooms, ranking
        self.victims = Victims(state)
        self.members, self.member_start = problem.members
        teams = [given.limit_set] if limits.has_guarantees else []
        kind, first = group_rows(np.asarray(ranking.demand_of)[given.shape], state.stages, *teams)
        self.kind_of, self.stage_of_kind = kind, state.stages[first]
        self.rations_evictions = limits.has_guarantees or Measure.DISRUPTIONS in limits.measure
        self.trees = Tournaments(state, np.bincount(kind[problem.batch], minlength=len(first)))
        self._list_holders()

    def _list_holders(self) -> None:
        state, limits, stage = self.state, self.state.problem.limits, self.state.stages
        jobs = np.flatnonzero(state.optional_jobs & (state.homes != NONE) & (stage != NONE))
        jobs = jobs[np.lexsort((np.asarray(state.stage_cost)[jobs], -stage[jobs]))]
        sets = state.problem.jobs.limit_set[jobs]
        counts = np.diff(limits.start)[sets]
        held = limits.listed[joined_ranges(limits.start[sets], counts)]
        self.holders = jobs.repeat(counts)[held.argsort(kind="stable")]
        self.holder_start = np.sort(held).searchsorted(np.arange(len(limits) + 1))
        self.restagings = state.restagings
        self.forget()

    def forget(self) -> None:
        self.trees.forget()
        self.next_holder = np.array(self.holder_start)
        self.out_of_reach = np.full(self.holder_start.shape[0], UNLIMITED)

    def put_by_evicting(self, job: Int) -> bool:
        """Put a job that has no spot on the ranking's machines, if evictions make one."""
        if self.restagings != self.state.restagings:
            self._list_holders()
        with cython.nogil:
            self._find_cheapest(job)
            done: Bool = self.best != NONE and self._clear(job, self.best)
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
        tree: Int = self._refreshed(job)
        copies: IntArray = np.zeros(self.rooms.machine_count, np.int64)
        stages: IntArray = np.zeros(self.rooms.machine_count, np.int64)
        prices: FloatArray = np.zeros(self.rooms.machine_count)
        for machine in range(self.rooms.machine_count):
            if tree != NONE and self.trees.scores[tree, machine] == INFINITY:
                continue
            if self._open_to(job, machine) and self.victims.choose(job, machine):
                stages[machine], prices[machine] = self.victims.stage, self.victims.price
                copies[machine] = self.victims.copies_without_any(job, machine)
        earliness = np.max(stages, initial=0) - np.asarray(stages)
        return np.asarray(copies), np.asarray(prices) + earliness * (np.sum(prices) + 1)

    # The machine.

    @cython.cfunc
    @cython.nogil
    def _find_cheapest(self, job: Int) -> Void:
        """A tree's prices may be too low, and only say where it is worth looking."""
        self.best, self.best_score = NONE, INFINITY
        if self.is_out_of_reach(job):
            return
        tree: Int = self._refreshed(job)
        if self.ranking.restricted:
            for at in range(self.ranking.allowed.shape[0]):
                machine = self.ranking.allowed[at]
                if tree == NONE or self._may_lead(tree, machine):
                    self._consider(job, machine)
            return
        restriction: Int = self.rooms.restriction[self.state.shape[job]]
        for span in range(self.rooms.span_count(restriction)):
            first = self.rooms.span_start(restriction, span)
            end = self.rooms.span_end(restriction, span)
            if tree == NONE:
                for at in range(first, end):
                    self._consider(job, self.rooms.by_profile[at])
            else:
                for at in range(self.trees.list_nodes(first, end)):
                    self._descend(job, tree, self.trees.nodes[at])

    @cython.cfunc
    @cython.nogil
    def _descend(self, job: Int, tree: Int, node: Int) -> Void:
        machine: Int = self.trees.winner(tree, node)
        if not self._may_lead(tree, machine):
            return
        self._consider(job, machine)
        if self.best != machine and not self.state.trial_job_count:
            self._rescore(job, tree, machine)  # Evictions elsewhere may have made it dearer.
            self.trees.replay_matches_of(tree, machine)
        if node < self.trees.machines:
            self._descend(job, tree, 2 * node)
            self._descend(job, tree, 2 * node + 1)

    @cython.cfunc
    @cython.nogil
    def _consider(self, job: Int, machine: Int) -> Void:
        if not (self._open_to(job, machine) and self.victims.choose(job, machine)):
            return
        if self._leads(-self.victims.stage, self.victims.price, machine):
            self.best, self.best_score = machine, -self.victims.stage
            self.best_price = self.victims.price

    @cython.cfunc
    @cython.nogil
    def _may_lead(self, tree: Int, machine: Int) -> Bool:
        score: Float = self.trees.scores[tree, machine]
        return score < INFINITY and self._leads(
            score, self.trees.tie_breaks[tree, machine], machine
        )

    @cython.cfunc
    @cython.nogil
    def _leads(self, score: Float, price: Float, machine: Int) -> Bool:
        if score != self.best_score:
            return score < self.best_score
        return price < self.best_price if price != self.best_price else machine < self.best

    @cython.cfunc
    @cython.nogil
    def _open_to(self, job: Int, machine: Int) -> Bool:
        group: Int = self.state.group[job]
        if not self.rooms.eligible(self.state.shape[job], machine):
            return False
        return group == NONE or self.state.groups.closing_spread(group, machine) == NONE

    @cython.cfunc
    @cython.nogil
    def _refreshed(self, job: Int) -> Int:
        """The job's tree, or NONE.

        A trial may use up what is rationed and then be undone, which would leave prices too high.
        """
        tree: Int = self.trees.tree_of[self.kind_of[job]]
        if tree == NONE or (self.rations_evictions and self.state.trial_job_count):
            return NONE
        if self.state.stage[job] != self.stage_of_kind[self.kind_of[job]]:
            return NONE
        count: Int = self.trees.list_stale(tree)
        for at in range(count):
            self._rescore(job, tree, self.trees.stale[at])
        self.trees.replay(tree, count)
        return tree

    @cython.cfunc
    @cython.nogil
    def _rescore(self, job: Int, tree: Int, machine: Int) -> Void:
        possible: Bool = self.victims.choose(job, machine)
        self.trees.scores[tree, machine] = -self.victims.stage if possible else INFINITY
        self.trees.tie_breaks[tree, machine] = self.victims.price if possible else 0.0

    # The evictions.

    @cython.cfunc
    @cython.nogil
    def _clear(self, job: Int, machine: Int) -> Bool:
        """Evict for room, and then for the job's limits; and put it there."""
        is_first: Bool = self.state.trial_job_count == 0
        limit: Int = self.state.closing_limit(job, machine)
        if self._is_out_of_reach_on(job, machine):
            return False
        if limit != NONE and is_first:
            self._pass_spent_holders(limit)
        self.victims.choose(job, machine)
        for at in range(self.victims.count):
            if self.victims.jobs[at] != NONE:
                self._evict(self.victims.jobs[at])
        limit = self.state.closing_limit(job, machine)
        while limit != NONE:
            if not self._make_room_in(limit, job, machine):
                # With guarantees or reserves, another job may get further.
                if is_first and not (self.state.has_guarantees or self.state.limits.has_reserves):
                    self.out_of_reach[limit] = self._amount(job, limit, machine)
                return False
            limit = self.state.closing_limit(job, machine)
        self.ranking.put_on(job, machine)
        return True

    @cython.ccall
    @cython.nogil
    def is_out_of_reach(self, job: Int) -> Bool:
        """Whether it is known that no evictions bring the job within its limits."""
        for at in range(self.state.one_of_each_kind.shape[0]):
            if not self._is_out_of_reach_on(job, self.state.one_of_each_kind[at]):
                return False
        return True

    @cython.cfunc
    @cython.nogil
    def _is_out_of_reach_on(self, job: Int, machine: Int) -> Bool:
        limit: Int = self.state.closing_limit(job, machine)
        return limit != NONE and self._amount(job, limit, machine) >= self.out_of_reach[limit]

    @cython.cfunc
    @cython.nogil
    def _amount(self, job: Int, limit: Int, machine: Int) -> Int:
        return self.state.limits.amount(limit, self.state.shape[job], machine, False)

    @cython.cfunc
    @cython.nogil
    def _pass_spent_holders(self, limit: Int) -> Void:
        while self.next_holder[limit] < self.holder_start[limit + 1]:
            holder = self.holders[self.next_holder[limit]]
            if self.state.counts_against(holder, limit) and self.victims.may_go(holder):
                return
            self.next_holder[limit] += 1

    @cython.cfunc
    @cython.nogil
    def _make_room_in(self, limit: Int, job: Int, machine: Int) -> Bool:
        for at in range(self.next_holder[limit], self.holder_start[limit + 1]):
            holder = self.holders[at]
            if self.state.stage[holder] <= self.state.stage[job]:
                break
            if self.state.counts_against(holder, limit) and self.victims.may_evict(job, holder):
                self._evict(holder)
                if self.state.closing_limit(job, machine) != limit:
                    return True
        return False

    @cython.cfunc
    @cython.nogil
    def _evict(self, victim: Int) -> Void:
        self.state.lift(victim)
        group: Int = self.state.group[victim]
        if group != NONE and not self.state.groups.holds(group):
            for at in range(self.member_start[group], self.member_start[group + 1]):
                self.state.lift(self.members[at])
