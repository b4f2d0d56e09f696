"""The greedy rule and the baselines: each job in turn takes its best spot, and keeps it."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from fragpack_heuristics.arrays import NONE, Ints
from fragpack_heuristics.choosing import ChoicePlacer
from fragpack_heuristics.core import SLOWDOWN, Preemption, Ranking, State
from fragpack_heuristics.gangs import GangPlacer
from fragpack_heuristics.parameters import SCORES_PER_CALL
from fragpack_heuristics.problem import Layout, Problem
from fragpack_heuristics.tidying import undo_idle_evictions


class Greedy:
    """Places jobs on a state. It evicts lower ranks when nothing else fits, and moves no job."""

    def __init__(self, state: State, rule: str = "greedy", seed: int = 0, tie: float = 0.0) -> None:
        """`rule` may name a baseline, which ignores the objective and places whatever fits."""
        self.state, self.ranking = state, Ranking(state, rule, seed, tie)
        self.problem = state.problem
        self._weighs_costs = rule == "greedy"

    def place_all(self, jobs: Ints, should_stop: Callable[[], bool] = lambda: False) -> None:
        """Place those of `jobs` that are unplaced, in order; a party goes at its first job."""
        problem, evicted = self.problem, False
        for turn in self._turns(jobs[self.state.machines[jobs] == NONE]):
            if should_stop():
                break
            may_evict = self._may_evict(int(turn[0]))
            if evicted and not may_evict:
                # Or lower ranks could take what was freed in vain.
                self._end_evictions()
            evicted = may_evict
            if problem.party[turn[0]] >= len(problem.groups):
                self._choices.place(turn.tolist(), may_evict=may_evict)
            elif problem.party[turn[0]] != NONE:
                self._gangs.place(turn.tolist(), may_evict=may_evict)
            else:
                self._place_singly(turn)
        if evicted:
            self._end_evictions()

    def _end_evictions(self) -> None:
        undo_idle_evictions(self.state)
        self._preemption.forget()

    def _turns(self, jobs: Ints) -> list[Ints]:
        """Each party's jobs together, and runs of other jobs of one stage."""
        if len(jobs) < 2:
            return [jobs] if len(jobs) else []
        stages, party = self.state.stages, self.problem.party
        _, first, number = np.unique(party[jobs], return_index=True, return_inverse=True)
        place = np.where(party[jobs] == NONE, np.arange(len(jobs)), first[number])
        jobs = jobs[place.argsort(kind="stable")]
        breaks = (np.diff(party[jobs]) != 0) | (np.diff(stages[jobs]) != 0)
        # A long run is cut, so that there are looks at `should_stop`.
        longest = SCORES_PER_CALL // SLOWDOWN // (self.problem.machine_count + 1) + 1
        breaks[::longest] |= party[jobs[:-1:longest]] == NONE
        return np.split(jobs, np.flatnonzero(breaks) + 1)

    def _place_singly(self, jobs: Ints) -> None:
        self.ranking.restrict(None)
        while len(jobs := jobs[self.ranking.place_each(jobs) :]):
            job, jobs = int(jobs[0]), jobs[1:]
            if not self._may_evict(job):
                continue
            placed = self._preemption.put_by_evicting(job)
            if placed and self.state.legal() and self.state.stage_delta() < 0:
                self.state.commit()
            else:
                self.state.undo()

    def _may_evict(self, job: int) -> bool:
        return bool(NONE < self.state.stages[job] < self.state.last_evictable_stage)

    @cached_property
    def _preemption(self) -> Preemption:
        return Preemption(self.state, self.ranking)

    @cached_property
    def _choices(self) -> ChoicePlacer:
        return ChoicePlacer(self.state, self.ranking, self._preemption, self._weighs_costs)

    @cached_property
    def _gangs(self) -> GangPlacer:
        return GangPlacer(self.state, self.ranking, self._preemption, self._weighs_costs)


def greedy_layout(
    problem: Problem,
    start: Layout | None = None,
    should_stop: Callable[[], bool] = lambda: False,
    *,
    rule: str = "greedy",
    seed: int = 0,
    order: Ints | None = None,
) -> Layout:
    """The batch's unplaced jobs added to a layout, by default in the greedy rule's order."""
    state = State(problem, start)
    Greedy(state, rule, seed).place_all(problem.batch if order is None else order, should_stop)
    return state.layout()
