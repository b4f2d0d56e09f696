"""Laying out some or all machines afresh by patterns. Gangs and running jobs stay put."""

from functools import cache

import numpy as np

from fragpack.engine.searches.rounding import PatternSearch
from fragpack.engine.solving.incumbent import Incumbent
from fragpack_heuristics.arrays import NONE, Bools, Floats, Ints, draw, group_rows, log_uniform
from fragpack_heuristics.coarsening import coarsened
from fragpack_heuristics.core import State
from fragpack_heuristics.patterns import PatternSpace
from fragpack_heuristics.problem import CPU, Layout, Problem
from fragpack_heuristics.subproblem import Subproblem, subproblem

MOST_ROUNDS = 5000
UNPLACED_PER_MACHINE = 30


class Packer:
    def __init__(self, incumbent: Incumbent) -> None:
        self._incumbent, self._problem = incumbent, incumbent.problem
        problem = incumbent.problem
        self._loose = (problem.home == NONE) & problem.loose_jobs
        items = len(group_rows(problem.shape[self._loose], problem.group[self._loose])[1])
        self.suits_whole = 0 < items <= incumbent.parameters.most_items
        self.suits_regions = items > 0
        self._last: tuple[Subproblem, PatternSearch] | None = None

    def pack_all(
        self, rng: np.random.Generator, seconds: float, *, coarse: bool = False
    ) -> Layout | None:
        """Return the last layout that it found, which need not be the best."""
        incumbent, parameters = self._incumbent, self._incumbent.parameters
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
                self.suits_whole = False
                return None
            search = PatternSearch(incumbent, space, rng)
        merged = None
        for layout in search.layouts(part.start, seconds, MOST_ROUNDS):
            merged = self._offer(part, layout)
            if search.duals is not None:
                incumbent.dual_prices = self._by_shape(part, search)
        if problem is part.problem:
            self._last = part, search
        return merged

    def _by_shape(self, part: Subproblem, search: PatternSearch) -> Floats:
        """Each shape's mean dual price; for a shape that took no part, its mean penalty."""
        assert search.duals is not None
        problem, prices = self._problem, self._problem.penalty.copy()
        prices[part.jobs] = search.duals[0][search.space.item_of]
        weights = np.full(len(prices), 1e-9)
        weights[part.jobs] = 1.0
        sums, counts = (
            np.bincount(problem.shape, w, len(problem.demand)) for w in (prices * weights, weights)
        )
        return sums / counts.clip(1e-9)

    def pack_region(self, rng: np.random.Generator) -> None:
        """A third of its machines waste much, and the others are to trade jobs with."""
        incumbent, machines = self._incumbent, np.arange(self._problem.machine_count)
        size = log_uniform(rng, *incumbent.parameters.region_sizes)
        if size < len(machines):
            wasteful = draw(rng, machines, _waste(self._problem, incumbent.layout) ** 2, size // 3)
            machines = np.union1d(wasteful, rng.choice(machines, size - size // 3, replace=False))
        part = self._part(rng, machines)
        if 0 < len((space := PatternSpace(part.problem)).supply) <= incumbent.parameters.most_items:
            seconds = incumbent.parameters.region_seconds
            for layout in PatternSearch(incumbent, space, rng).layouts(
                part.start, seconds, size // 2
            ):
                self._offer(part, layout)

    def _part(self, rng: np.random.Generator, machines: Ints) -> Subproblem:
        """The machines with their loose jobs, and loose jobs that are left out."""
        problem, layout = self._problem, self._incumbent.layout
        self._incumbent.clock.charge(2e-3 + 5e-7 * len(problem.shape))
        placed = np.flatnonzero(self._loose & np.isin(layout.machine, machines))
        unplaced = rng.permutation(np.flatnonzero(self._loose & (layout.machine == NONE)))
        if len(machines) < problem.machine_count:
            unplaced = unplaced[: UNPLACED_PER_MACHINE * len(machines)]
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
    pairs = [(first.jobs, second.jobs), (first.problem.groups.fixed, second.problem.groups.fixed)]
    pairs += [
        (getattr(first.problem, n), getattr(second.problem, n))
        for n in ("free", "slots", "activation")
    ]
    return all(np.array_equal(*pair) for pair in pairs)


def _within_limits(state: State, jobs: Ints) -> Bools:
    """Which of these jobs, in turn, their limits have room for on any kind of GPU."""
    problem, limits = state.problem, state.problem.limits
    examples = problem.machine_of_each_kind
    left, within = limits.cap - state.limits_used, np.ones(len(jobs), bool)

    @cache
    def most(limit: int, shape: int) -> int:
        return max((state.limits.amount(limit, shape, each, False) for each in examples), default=0)

    for at in np.flatnonzero(problem.limit_set[jobs]).tolist():
        own = limits.of_set(problem.limit_set[jobs[at]])
        amounts = np.array([most(limit, problem.shape[jobs[at]]) for limit in own.tolist()])
        within[at] = (amounts <= left[own].clip(0)).all()
        left[own] -= amounts * within[at]
    return within


def _waste(problem: Problem, layout: Layout) -> Floats:
    """Per machine, its fragmentation and the unused share of its activation."""
    state = State(problem, layout)
    gpu, cpu = problem.slots.sum(1), problem.free[:, CPU]
    idle = np.where(
        gpu > 0, state.rooms.slots.sum(1) / gpu.clip(1), state.rooms.free[:, CPU] / cpu.clip(1)
    )
    return (state.rooms.fragmentation_by_machine() + problem.activation * idle) * (
        state.job_counts > 0
    )
