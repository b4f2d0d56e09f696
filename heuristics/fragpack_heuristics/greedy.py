"""The greedy rule and the baselines: each job in turn takes its best spot, and keeps it."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from fragpack_heuristics.arrays import NONE, Ints
from fragpack_heuristics.core import COMPILED, Preemption, Ranking, State
from fragpack_heuristics.gangs import GangPlacer
from fragpack_heuristics.problem import Layout, Problem
from fragpack_heuristics.tidying import undo_idle_evictions

# Between two looks at `should_stop`, at most this many pairs of a job and a machine are scored.
PAIRS_PER_RUN = 1_000_000 if COMPILED else 5_000


class Greedy:
    """Places jobs on a state. It evicts lower ranks when nothing else fits, and moves no job."""

    def __init__(self, state: State, rule: str = "greedy", seed: int = 0, tie: float = 0.0) -> None:
        """`rule` may name a baseline, which ignores the objective and places whatever fits."""
        self.state, self.ranking = state, Ranking(state, rule, seed, tie)
        self.problem = state.problem
        self._weighs_costs = rule == "greedy"

    def place_all(self, jobs: Ints, should_stop: Callable[[], bool] = lambda: False) -> None:
        """Place those of `jobs` that are unplaced, in order; a group goes at its first member."""
        problem, evicted = self.problem, False
        for turn in self._turns(jobs[self.state.machines[jobs] == NONE]):
            if should_stop():
                break
            may_evict = self._may_evict(int(turn[0]))
            if evicted and not may_evict:
                # Or lower ranks could take what was freed in vain.
                undo_idle_evictions(self.state)
            evicted = may_evict
            if problem.group[turn[0]] != NONE:
                self._gangs.place(turn.tolist(), may_evict=may_evict)
            else:
                self._place_singly(turn)
        if evicted:
            undo_idle_evictions(self.state)

    def _turns(self, jobs: Ints) -> Iterator[Ints]:
        """Each group's members together, and runs of ungrouped jobs of one stage."""
        if len(jobs) < 2:
            yield from [jobs][: len(jobs)]
            return
        group = self.problem.group[jobs]
        _, first, number = np.unique(group, return_index=True, return_inverse=True)
        jobs = jobs[
            np.where(group == NONE, np.arange(len(jobs)), first[number]).argsort(kind="stable")
        ]
        breaks = (np.diff(self.problem.group[jobs]) != 0) | (np.diff(self.problem.stage[jobs]) != 0)
        longest = PAIRS_PER_RUN // (self.problem.machine_count + 1) + 1
        breaks[::longest] |= self.problem.group[jobs[:-1:longest]] == NONE
        yield from np.split(jobs, np.flatnonzero(breaks) + 1)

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
        return bool(NONE < self.problem.stage[job] < self._last_stage)

    @cached_property
    def _last_stage(self) -> int:
        """That of the lowest rank which could be evicted."""
        problem = self.problem
        return int(problem.stage[(problem.home != NONE) & problem.optional].max(initial=NONE))

    @cached_property
    def _preemption(self) -> Preemption:
        return Preemption(self.state, self.ranking)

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
