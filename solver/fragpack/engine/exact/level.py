"""The part of a problem that decides one level."""

import numpy as np

from fragpack.engine.incumbent import Incumbent
from fragpack_heuristics.arrays import NONE, Bools, looked_up
from fragpack_heuristics.core import State
from fragpack_heuristics.estimate import Estimator
from fragpack_heuristics.greedy import Greedy
from fragpack_heuristics.problem import Layout, Problem
from fragpack_heuristics.rules import Measure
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
        problem = whole.with_jobs(jobs)
        # No better layout evicts a job that alone costs more than its stage has now.
        given = problem.jobs
        spent = np.append(known[: whole.stage_count], np.full(whole.stage_count + 1, np.inf))
        safe = (given.home != NONE) & (given.stage_cost > spent[given.stage] * (1 + 1e-9))
        problem = problem.replace(jobs=given.replace(optional=given.optional & ~safe))
        if not (scatter and self.is_total):
            problem = problem.replace(groups=problem.groups.replace(scatter_cost=0.0))
        self.problem = problem if self.is_total else _without_total(problem)
        self.start = layout.take(jobs)

    @classmethod
    def of(cls, incumbent: Incumbent, index: int, *, scatter: bool = True) -> "Level":
        """From the best layout."""
        best = incumbent.best
        return cls(incumbent.problem, best.layout, best.cost.levels[: index + 1], scatter=scatter)

    def completed(self, layout: Layout) -> Layout:
        """A layout of the whole problem, in which greedy has seen to the later stages."""
        whole = Layout.empty(self._whole)
        whole.update(self._jobs, layout)
        if self.is_total:
            return whole
        state = State(self._whole, whole)
        state.drop_spare_replicas()
        undo_idle_evictions(state)
        Greedy(state).place_all(self._whole.batch)
        return state.layout()

    def _dispensable(self) -> Bools:
        """Later jobs of the batch, and the later running ones that no rule keeps from eviction."""
        problem, limits = self._whole, self._whole.limits
        if self.is_total:
            return np.zeros(len(problem.jobs), bool)
        later = problem.jobs.optional & (
            (problem.jobs.stage == NONE) | (problem.jobs.stage > self.index)
        )
        rationed = limits.sets_with(limits.measure == Measure.DISRUPTIONS)[problem.jobs.limit_set]
        protected = (problem.jobs.home != NONE) & (rationed | problem.is_guaranteed)
        free = later & ~protected & ~problem.may_justify
        needs, count = problem.choices.needs, -1
        free &= looked_up((needs.stage == NONE) | (needs.stage > self.index), problem.need, True)
        free &= ~looked_up(problem.groups.fixed_count > 0, problem.jobs.group, False)
        # A group or a need goes only as a whole, since its rules tie its jobs together.
        while count != (count := int(free.sum())):
            for owner in (problem.jobs.group, problem.need):
                free &= ~np.isin(owner, owner[~free & (owner != NONE)])
        return free


def _without_total(problem: Problem) -> Problem:
    return problem.replace(
        machines=problem.machines.replace(activation=np.zeros(problem.machine_count)),
        estimator=Estimator(problem.estimator.workload.take(slice(0))),
    )
