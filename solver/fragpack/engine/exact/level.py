"""The part of a problem that decides one level."""

from dataclasses import replace

import numpy as np

from fragpack_heuristics.arrays import NONE, Bools
from fragpack_heuristics.core import State
from fragpack_heuristics.estimate import Estimator
from fragpack_heuristics.greedy import Greedy
from fragpack_heuristics.problem import Layout, Problem
from fragpack_heuristics.rules import Measure
from fragpack_heuristics.subproblem import with_jobs
from fragpack_heuristics.tidying import undo_idle_evictions


class Level:
    """A stage does not mind what becomes of later stages' jobs, so its problem goes without them.

    It has none of the total's costs either. Its optimum is that of the stage in the whole problem.
    """

    def __init__(
        self, whole: Problem, layout: Layout, known: tuple[float, ...], *, scatter: bool
    ) -> None:
        """`known` has the layout's value at each level, up to this one.

        Without `scatter` the total leaves that cost out, so its bounds still hold.
        """
        self._whole, self.known, self.index = whole, known, len(known) - 1
        self.is_total = self.index == whole.stage_count
        self._jobs = jobs = np.flatnonzero(~self._dispensable())
        problem = with_jobs(whole, jobs)
        # No better layout evicts a job that alone costs more than its stage has now.
        spent = np.append(known[: whole.stage_count], np.full(whole.stage_count + 1, np.inf))
        safe = (problem.home != NONE) & (problem.stage_cost > spent[problem.stage] * (1 + 1e-9))
        problem = replace(problem, optional=problem.optional & ~safe)
        if not (scatter and self.is_total):
            problem = replace(problem, groups=replace(problem.groups, scatter_cost=0.0))
        self.problem = problem if self.is_total else _without_total(problem)
        self.start = Layout(layout.machine[jobs], layout.slots[jobs], layout.turn[jobs])

    def completed(self, layout: Layout) -> Layout:
        """A layout of the whole problem, in which greedy has seen to the later stages."""
        whole, jobs = Layout.empty(self._whole), self._jobs
        whole.machine[jobs], whole.slots[jobs] = layout.machine, layout.slots
        whole.turn[jobs] = layout.turn
        if self.is_total:
            return whole
        state = State(self._whole, whole)
        undo_idle_evictions(state)
        Greedy(state).place_all(self._whole.batch)
        return state.layout()

    def _dispensable(self) -> Bools:
        """Later jobs of the batch, and the later running ones that no rule keeps from eviction."""
        problem, limits = self._whole, self._whole.limits
        if self.is_total:
            return np.zeros(len(problem.shape), bool)
        later = problem.optional & ((problem.stage == NONE) | (problem.stage > self.index))
        counted = np.append(0, (limits.measure[limits.listed] == Measure.DISRUPTIONS).cumsum())
        protected = np.diff(counted[limits.start]) > 0
        free = later & ((problem.home == NONE) | ~protected[problem.limit_set])
        # A group goes only as a whole, since its rules tie its members together.
        held = np.append(problem.groups.fixed_count > 0, False)
        held[problem.group[~free & (problem.group != NONE)]] = True
        return free & ~held[problem.group]


def _without_total(problem: Problem) -> Problem:
    types = problem.estimator.workload
    columns = ("cpu", "memory", "units", "slot_count", "accepts", "weight")
    return replace(
        problem,
        activation=np.zeros_like(problem.activation),
        estimator=Estimator(replace(types, **{name: getattr(types, name)[:0] for name in columns})),
    )
