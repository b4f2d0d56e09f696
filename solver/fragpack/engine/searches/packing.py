"""Laying out some or all machines afresh by patterns. Gangs and running jobs stay put."""

from functools import cache

import numpy as np

from fragpack.engine.incumbent import Incumbent
from fragpack.engine.searches.rounding import PatternSearch
from fragpack_heuristics.arrays import NONE, Bools, Floats, Ints, draw, group_rows, log_uniform
from fragpack_heuristics.coarsening import coarsened
from fragpack_heuristics.core import State
from fragpack_heuristics.parameters import Work
from fragpack_heuristics.patterns import PatternSpace
from fragpack_heuristics.problem import Layout, Problem
from fragpack_heuristics.subproblem import Subproblem, subproblem
from fragpack_heuristics.tables import CPU


class Packer:
    def __init__(self, incumbent: Incumbent) -> None:
        self._incumbent, self._problem = incumbent, incumbent.problem
        problem, self._parameters = incumbent.problem, incumbent.run.parameters.patterns
        self._loose = (problem.jobs.home == NONE) & problem.loose_jobs
        items = len(group_rows(problem.jobs.shape[self._loose], problem.jobs.group[self._loose])[1])
        self.supports_whole = 0 < items <= self._parameters.most_items
        self.supports_regions = items > 0
        self._last: tuple[Subproblem, PatternSearch] | None = None

    def pack_all(
        self, rng: np.random.Generator, seconds: float, *, coarse: bool = False
    ) -> Layout | None:
        """Return the last layout that it found, which need not be the best."""
        incumbent, parameters = self._incumbent, self._parameters
        part = self._part(rng, np.arange(self._problem.machine_count))
        problem = part.problem
        if coarse:
            problem = coarsened(
                problem, parameters.fewest_coarse_shapes, parameters.most_coarse_waste
            )
        # Taken, so that no two threads share it.
        last, self._last = self._last, None
        if last is not None and _same_room(last[0], part):
            search = last[1]
        else:
            space = PatternSpace(problem)
            if not len(space.supply) or len(space.machines) > parameters.most_classes:
                self.supports_whole = False
                return None
            search = PatternSearch(incumbent, space, rng)
        merged = None
        for layout in search.layouts(part.start, seconds, parameters.most_rounds):
            merged = self._offer(part, layout)
            if search.duals is not None:
                incumbent.dual_prices = self._by_shape(part, search)
        if problem is part.problem:
            self._last = part, search
        return merged

    def _by_shape(self, part: Subproblem, search: PatternSearch) -> Floats:
        """Each shape's mean dual price; for a shape that took no part, its mean penalty."""
        assert search.duals is not None
        problem, prices = self._problem, self._problem.jobs.penalty.copy()
        prices[part.jobs] = search.duals[0][search.space.item_of]
        weights = np.full(len(prices), 1e-9)
        weights[part.jobs] = 1.0
        sums = np.bincount(problem.jobs.shape, prices * weights, len(problem.shapes))
        return sums / np.bincount(problem.jobs.shape, weights, len(problem.shapes)).clip(1e-9)

    def pack_region(self, rng: np.random.Generator) -> None:
        """A third of its machines waste much, and the others are to trade jobs with."""
        incumbent, machines = self._incumbent, np.arange(self._problem.machine_count)
        size = log_uniform(rng, *self._parameters.region_sizes)
        if size < len(machines):
            wasteful = draw(rng, machines, _waste(self._problem, incumbent.layout) ** 2, size // 3)
            machines = np.union1d(wasteful, rng.choice(machines, size - size // 3, replace=False))
        part = self._part(rng, machines)
        space = PatternSpace(part.problem)
        if 0 < len(space.supply) <= self._parameters.most_items:
            search = PatternSearch(incumbent, space, rng)
            for layout in search.layouts(part.start, self._parameters.region_seconds, size // 2):
                self._offer(part, layout)

    def _part(self, rng: np.random.Generator, machines: Ints) -> Subproblem:
        """The machines with their loose jobs, and loose jobs that are left out."""
        problem, layout = self._problem, self._incumbent.layout
        self._incumbent.run.charge(Work.SUBPROBLEM + Work.SUBPROBLEM_JOB * len(problem.jobs))
        placed = np.flatnonzero(self._loose & np.isin(layout.machine, machines))
        unplaced = rng.permutation(np.flatnonzero(self._loose & (layout.machine == NONE)))
        if len(machines) < problem.machine_count:
            unplaced = unplaced[: self._parameters.unplaced_per_machine * len(machines)]
        if len(problem.limits):
            unplaced = unplaced[_within_limits(State(problem, layout), unplaced)]
        return subproblem(problem, layout, machines, np.union1d(placed, unplaced))

    def _offer(self, part: Subproblem, solved: Layout) -> Layout | None:
        """Offer the latest layout with this part replaced, if nothing that it rests on has changed.

        Otherwise offer it within the layout that it was cut from.
        """
        problem, old, new = self._problem, part.parent_layout, self._incumbent.layout
        changed = (old.machine != new.machine) | (old.slots != new.slots).any(1)
        involved = np.isin(old.machine, part.machines) | np.isin(new.machine, part.machines)
        involved[part.jobs] = True
        merged = part.merge(solved, old if (changed & involved).any() else new)
        # Patterns do not see that a job may count more against a quota on another GPU type.
        if len(problem.limits) and State(problem, merged).fault():
            return None
        self._incumbent.offer(merged, "patterns")
        return merged


def _same_room(first: Subproblem, second: Subproblem) -> bool:
    return (
        np.array_equal(first.jobs, second.jobs)
        and np.array_equal(first.problem.groups.fixed, second.problem.groups.fixed)
        and first.problem.machines.equals(second.problem.machines)
    )


def _within_limits(state: State, jobs: Ints) -> Bools:
    """Which of these jobs, in turn, their limits have room for on any kind of GPU.

    The state's limits are left holding those jobs.
    """
    problem, counters, within = state.problem, state.limits, np.ones(len(jobs), bool)

    @cache
    def most_held(limit: int, shape: int) -> int:
        machines = problem.machines.one_of_each_kind
        return max((counters.amount(limit, shape, each, False) for each in machines), default=0)

    for at in np.flatnonzero(problem.jobs.limit_set[jobs]).tolist():
        limits = problem.limits.of_set(problem.jobs.limit_set[jobs[at]]).tolist()
        held = {limit: most_held(limit, problem.jobs.shape[jobs[at]]) for limit in limits}
        within[at] = all(held[limit] <= max(counters.available(limit), 0) for limit in limits)
        for limit in limits if within[at] else ():
            counters.hold(limit, held[limit])
    return within


def _waste(problem: Problem, layout: Layout) -> Floats:
    """Per machine in use, its fragmentation and the unused share of its activation."""
    state, machines = State(problem, layout), problem.machines
    idle_gpu = state.rooms.gpu_by_machine() / machines.gpu.clip(1)
    idle_cpu = state.rooms.free[:, CPU] / machines.free[:, CPU].clip(1)
    idle = np.where(machines.gpu > 0, idle_gpu, idle_cpu)
    waste = state.rooms.fragmentation_by_machine() + machines.activation * idle
    return np.where(state.job_counts > 0, waste, 0.0)
