"""A cluster that goes on: jobs are added, start and end, and rules change."""

from collections.abc import Iterable, Sequence

import numpy as np

from fragpack_heuristics.arrays import NONE
from fragpack_heuristics.core import State
from fragpack_heuristics.estimate import Estimator
from fragpack_heuristics.problem import Layout, Problem
from fragpack_heuristics.tables import Jobs, Shapes


class LiveCluster:
    """Every change but a trial's is made here, between trials, and only `state` shows it.

    A problem never changes, so `state.problem` stays as it was. `standing` makes a current one.
    """

    def __init__(self, problem: Problem, layout: Layout | None = None, spare_rows: int = 0) -> None:
        """`add` can take so many jobs at once that the problem does not have."""
        self._first_spare = len(problem.jobs)
        if spare_rows:
            problem = _with_spare_rows(problem, spare_rows)
            layout = layout and _widened(layout, problem)
        self._spare = list(range(self._first_spare, len(problem.jobs)))
        self.state = State(problem, layout, spare_rows)

    @property
    def has_spare_row(self) -> bool:
        return bool(self._spare)

    def add(self, shape: Shapes, group: int, limit_set: int) -> int:
        """Take in a waiting job with this one shape, and return its row.

        It has no costs and no eligibility of its own, so it suits questions but no search.
        """
        job = self._spare.pop()
        self.state.rooms.redefine(self.state.problem.jobs.shape[job], shape)
        self.state.regroup(job, group, limit_set)
        return job

    def remove(self, job: int) -> None:
        """The job ends, or no longer waits. That is no eviction, and counts as no disruption."""
        self.state.lift(job)
        self.state.commit()
        self.state.settle(job)
        self.state.set_optional(job, True)
        if job >= self._first_spare:
            self._spare.append(job)

    def settle(self, jobs: Iterable[int]) -> None:
        """Where these jobs are becomes where they run, so that it is no move or eviction."""
        for job in jobs:
            self.state.settle(job)

    def set_home(self, job: int, machine: int = NONE, slots: Sequence[int] = ()) -> None:
        """Say where a job that is on no machine ran; by default nowhere."""
        self.state.rehome(job, machine, slots)

    def protect(self, jobs: Iterable[int]) -> None:
        """These running jobs can no longer be evicted."""
        for job in jobs:
            self.state.set_optional(job, False)

    def restage(self, job: int, stage: int, cost: float, claim_depth: int = 0) -> None:
        """The job has started, or its claim has changed."""
        self.state.restage(job, stage, cost, claim_depth)

    def recap(self, limit: int, cap: int) -> None:
        self.state.limits.recap(limit, cap)

    def shrink_gang(self, group: int, members: int) -> None:
        """From now on the group needs at most so many members."""
        self.state.groups.shrink(group, members)

    def use_estimator(self, estimator: Estimator) -> None:
        """This makes a new `state`, since every cached score is wrong then."""
        self.state = State(self.standing()[0].replace(estimator=estimator))

    def standing(self) -> tuple[Problem, Layout]:
        """The problem in which each job runs where it is now, and its layout. No job was added."""
        state, problem, layout = self.state, self.state.as_staged(), self.state.layout()
        now = problem.replace(
            jobs=problem.jobs.replace(
                home=layout.machine, home_slots=layout.slots, optional=state.optional_jobs.copy()
            ),
            groups=problem.groups.replace(min_placed=state.groups.least_sizes),
            limits=problem.limits.replace(cap=state.limits.caps),
        )
        return now, layout.copy()


def _with_spare_rows(problem: Problem, count: int) -> Problem:
    """Each has a shape of its own, and a layout has room for a job wider than any machine."""
    jobs = Jobs.waiting(np.arange(count), problem.machines.most_slots + 1)
    return problem.with_more_jobs(problem.shapes.blank(count), jobs)


def _widened(layout: Layout, problem: Problem) -> Layout:
    wider, (jobs, width) = Layout.untouched(problem), layout.slots.shape
    wider.machine[:jobs], wider.slots[:jobs, :width] = layout.machine, layout.slots
    return wider
