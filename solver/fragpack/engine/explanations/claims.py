"""Why a job that is entitled to room has none."""

from functools import cached_property

import numpy as np

from fragpack.engine.explanations.obstacles import Obstacles
from fragpack.engine.explanations.shortages import Reason
from fragpack.engine.explanations.submissions import Submission
from fragpack_heuristics.arrays import NONE, Bools
from fragpack_heuristics.core import Preemption, Ranking, State
from fragpack_heuristics.gangs import GangPlacer
from fragpack_heuristics.problem import Layout, Problem


class FailedClaims:
    """Asks what stays in the way once more and more jobs are taken off the cluster."""

    def __init__(self, problem: Problem, layout: Layout, entitled: Bools) -> None:
        """`entitled` is per job."""
        self._problem, self._layout, self._entitled = problem, layout, entitled

    def reason(self, job: int, quota: str, submissions: list[Submission], now: Reason) -> Reason:
        """`now` is what keeps it out as the plan leaves the cluster."""
        if not self._without_borrowers.first(*submissions):
            if self._can_reclaim(job, submissions[-1]):
                code, cause = "passed_over", "the method did not make the room that it could"
            else:
                code = "protected"
                cause = (
                    "no way was found to make room that spares the work within other guarantees, "
                    "its own team's of its rank or higher, and all limits on disruptions"
                )
        elif not self._without_newcomers.first(*submissions):
            code, cause = "outranked", "its room went to other entitled jobs"
        else:
            code, cause = "not_preemptible", "jobs that may not be evicted hold its room"
        return Reason(code, f"is within the guarantee of {quota!r}, but {cause}: {now.detail}")

    def _without(self, newcomers: Bools) -> Layout:
        """The layout without these jobs of the batch."""
        layout = self._layout.copy()
        layout.machine[newcomers & (self._problem.jobs.home == NONE)] = NONE
        return layout

    def _once_all_are_evicted(self, layout: Layout) -> Obstacles:
        jobs = self._problem.jobs
        layout.machine[jobs.optional & (jobs.home != NONE)] = NONE
        return Obstacles(State(self._problem, layout))

    @cached_property
    def _without_borrowers(self) -> Obstacles:
        return self._once_all_are_evicted(self._without(~self._entitled))

    @cached_property
    def _without_newcomers(self) -> Obstacles:
        return self._once_all_are_evicted(self._without(np.ones_like(self._entitled)))

    @cached_property
    def _trials(self) -> tuple[State, Ranking, Preemption]:
        state = State(self._problem, self._without(~self._entitled & ~self._problem.may_justify))
        ranking = Ranking(state)
        return state, ranking, Preemption(state, ranking)

    def _can_reclaim(self, job: int, who: Submission) -> bool:
        state, ranking, preemption = self._trials
        if who.is_gang:
            placer = GangPlacer(state, ranking, preemption, weighs_costs=False)
            found = placer.propose(who.jobs, evicting=True)
        else:
            ranking.restrict(None)
            found = preemption.put_by_evicting(job) and state.legal()
        state.undo()
        return found
