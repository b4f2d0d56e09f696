"""Laying out some or all machines afresh by patterns. Gangs and running jobs stay put.

Jobs keep their shapes, and services their replicas. Where their rules see only a zone, jobs are
free to move within it.
"""

from dataclasses import replace

import numpy as np

from fragpack.engine.incumbent import Incumbent
from fragpack.engine.searches.regions import cut_out, draw_region, offer_part
from fragpack.engine.searches.rounding import PatternSearch
from fragpack_heuristics.arrays import NONE, Bools, Floats, Ints, group_rows, log_uniform, looked_up
from fragpack_heuristics.coarsening import coarsened
from fragpack_heuristics.patterns import PatternSpace
from fragpack_heuristics.problem import Layout, Problem
from fragpack_heuristics.rules import Spread
from fragpack_heuristics.subproblem import Subproblem

_Start = tuple[Layout, Bools]
"""A layout other than the best, and the jobs that may be placed in it."""


class Packer:
    def __init__(self, incumbent: Incumbent) -> None:
        self._incumbent, self._problem = incumbent, incumbent.problem
        problem, self._parameters = incumbent.problem, incumbent.run.parameters.patterns
        survives = looked_up(problem.choices.needs.scope, problem.need, NONE) != NONE
        self._loose = (problem.jobs.home == NONE) & problem.loose_jobs & ~survives
        self._zone_scope = _zone_scopes(problem)
        self.supports_zones = bool((self._zone_scope != NONE).any())
        items = len(group_rows(problem.jobs.shape[self._loose], problem.jobs.group[self._loose])[1])
        self.supports_whole = 0 < items <= self._parameters.most_items
        self.supports_regions = items > 0
        self._last: tuple[Subproblem, PatternSearch] | None = None

    def pack_all(
        self,
        rng: np.random.Generator,
        seconds: float,
        *,
        shapes: int | None = None,
        start: _Start | None = None,
    ) -> Layout | None:
        """Return the last layout that it found, which need not be the best.

        With `shapes`, they are merged down to so many, as far as that reserves little in vain.
        """
        incumbent, parameters = self._incumbent, self._parameters
        part = self._cut_out(rng, np.arange(self._problem.machine_count), None, start)
        problem = part.problem
        if shapes is not None:
            problem = coarsened(problem, shapes, parameters.most_coarse_waste)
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
            merged = offer_part(incumbent, part, layout, "patterns")
            if search.duals is not None:
                incumbent.dual_prices = self._by_shape(part, search)
        if problem is part.problem:
            self._last = part, search
        return merged

    def _cut_out(
        self,
        rng: np.random.Generator,
        machines: Ints,
        most: int | None,
        start: _Start | None = None,
    ) -> Subproblem:
        layout, problem = self._incumbent.layout, self._problem
        layout, chosen = start or (layout, ~problem.is_alternative | (layout.machine != NONE))
        part = cut_out(
            self._incumbent, rng, machines, self._loose & chosen, most, (problem, layout)
        )
        return replace(part, problem=part.problem.without_choices())

    def pack_zone(self, rng: np.random.Generator, seconds: float) -> None:
        """The machines of one zone, with the members and replicas that are there."""
        incumbent, problem, layout = self._incumbent, self._problem, self._incumbent.layout
        placed = layout.machine != NONE
        if not len(jobs := np.flatnonzero(placed & (self._zone_scope != NONE))):
            return
        domain = problem.groups.domain
        zones = domain[self._zone_scope[job := rng.choice(jobs)]]
        machines = np.flatnonzero(zones == zones[layout.machine[job]])
        is_one_zone = (domain[:, machines] == domain[:, machines[:1]]).all(1)
        freed = placed & looked_up(is_one_zone, self._zone_scope, False)
        # Leaving one of them out could break a rule.
        penalty = problem.jobs.penalty + freed * 2 * problem.jobs.penalty[self._loose | freed].max()
        plain = problem.jobs.replace(
            group=np.where(freed, NONE, problem.jobs.group), penalty=penalty
        )
        reopened = freed | (self._loose & (placed | ~problem.is_alternative))
        source = problem.replace(jobs=plain).without_choices(), layout
        most = self._parameters.unplaced_per_machine * len(machines)
        part = cut_out(incumbent, rng, machines, reopened, most, source)
        self._pack_part(rng, part, seconds, self._parameters.most_rounds)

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
        incumbent, parameters = self._incumbent, self._parameters
        size = log_uniform(rng, *parameters.region_sizes)
        machines = draw_region(incumbent, rng, size // 3, size - size // 3)
        is_whole = len(machines) == self._problem.machine_count
        most_unplaced = None if is_whole else parameters.unplaced_per_machine * len(machines)
        part = self._cut_out(rng, machines, most_unplaced)
        self._pack_part(rng, part, parameters.region_seconds, size // 2)

    def _pack_part(
        self, rng: np.random.Generator, part: Subproblem, seconds: float, rounds: int
    ) -> None:
        space, parameters = PatternSpace(part.problem), self._parameters
        if (
            0 < len(space.supply) <= parameters.most_items
            and len(space.machines) <= parameters.most_classes
        ):
            search = PatternSearch(self._incumbent, space, rng)
            for layout in search.layouts(part.start, seconds, rounds):
                offer_part(self._incumbent, part, layout, "patterns")


def _zone_scopes(problem: Problem) -> Ints:
    """Per job of the batch, the one scope that it is spread over or is to survive; or NONE."""
    groups, of_group = problem.groups, np.full(len(problem.groups) + 1, NONE)
    is_only = np.diff(groups.start)[groups.owner] == 1
    spreads = np.flatnonzero(is_only & np.isin(groups.kind, (Spread.SKEW, Spread.APART)))
    of_group[groups.owner[spreads]] = groups.scope[spreads]
    survives = looked_up(problem.choices.needs.scope, problem.need, NONE)
    return np.where(
        problem.jobs.home == NONE, np.maximum(survives, of_group[problem.jobs.group]), NONE
    )


def _same_room(first: Subproblem, second: Subproblem) -> bool:
    return (
        np.array_equal(first.jobs, second.jobs)
        and np.array_equal(first.problem.groups.fixed, second.problem.groups.fixed)
        and first.problem.machines.equals(second.problem.machines)
    )
