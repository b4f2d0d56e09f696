"""What the searches of one solve share: the best layout, the bounds, and when to stop."""

import logging
import threading
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fragpack.engine.run import Run
from fragpack.model import Progress
from fragpack_heuristics.arrays import Floats
from fragpack_heuristics.core import State
from fragpack_heuristics.problem import Cost, Layout, Problem

# Tighter than the checker's tolerances, so that rounding cannot turn "optimal" into a false claim.
CLOSED_GAP, CLOSED_STAGE_GAP = 2e-7, 2e-10
# However large the total, a closed gap is at most this share of the least cost of any one choice.
CLOSED_SHARE_OF_A_CHOICE = 1e-3
KEPT_SOLUTIONS = 8

log = logging.getLogger(__name__)


class Solution(NamedTuple):
    layout: Layout
    cost: Cost
    found_by: str
    changes: int
    """Its moves and evictions, of which fewer are better at an equal cost."""


class Incumbent:
    """Searches read the best layout here, offer better ones, post bounds, and ask when to stop.

    A level is the index of a stage, or `problem.stage_count` for the total.
    """

    def __init__(self, problem: Problem, run: Run, *, logs: bool = True) -> None:
        """The figures of a small part of a problem would only confuse a log."""
        self.problem, self.run = problem, run
        self._log_level = logging.INFO if logs else logging.NOTSET
        self.solutions = [Solution(Layout.untouched(problem), State(problem).cost(), "none", 0)]
        """The first two and the latest few, oldest first, to fall back on."""
        self.bounds: list[float | None] = [None] * (problem.stage_count + 1)
        """Per level, the best that is proved, given the best layout's earlier stages."""
        self.dual_prices: Floats | None = None
        """Per shape, what a job is worth in the pattern master, once that has been solved."""
        self.option_shares: Floats | None = None
        """Per job with an option, how much of it a bound's relaxation places."""
        self.history: list[Progress] = []
        self._proofs: list[tuple[int, float, tuple[float, ...]]] = []
        self._least_choice = _least_choices(problem)
        self._closed = 0
        self._lock = threading.Lock()

    @property
    def best(self) -> Solution:
        return self.solutions[-1]

    @property
    def layout(self) -> Layout:
        return self.best.layout

    @property
    def cost(self) -> Cost:
        return self.best.cost

    @property
    def bound(self) -> float | None:
        """On the total."""
        return self.bounds[-1]

    def offer(self, layout: Layout, found_by: str, *, even_if_worse: bool = False) -> bool:
        """Keep a copy of a layout if it is the best so far. An illegal one is a fault."""
        state = State(self.problem, layout)
        state.drop_spare_replicas()  # A search of one part does not see what it makes spare.
        if fault := state.fault():
            self.run.fault(f"dropped an illegal layout of {found_by}: {fault}")
            return False
        changes = state.moves + len(layout.evicted(self.problem))
        found = Solution(state.layout(), state.cost(), found_by, changes)
        with self._lock:
            order = found.cost.compare(self.cost) or found.changes - self.best.changes
            if order >= 0 and not even_if_worse:
                return False
            self.solutions = [*self.solutions[:2], *self.solutions[2:][-KEPT_SOLUTIONS:], found]
            self._record()
        values = (self._described(*each) for each in enumerate(found.cost.levels))
        log.log(
            self._log_level, "%.2f s: %s found %s", self.run.elapsed(), found_by, ", ".join(values)
        )
        return True

    def prove(self, bound: float, level: int = -1, given: Sequence[float] = ()) -> None:
        """Post a value that no legal layout can beat at a level, by default the total.

        With `given`, that is claimed only of layouts whose first stages are at most these.
        """
        level %= len(self.bounds)
        with self._lock:
            known = self.bounds[level]
            for_other_stages = tuple(given) != self.cost.stages[: len(given)]
            if known is None or bound > known or for_other_stages:
                self._proofs.append((level, max(bound, 0.0), tuple(given)))
                self._record()
                log.log(
                    self._log_level,
                    "%.2f s: proved %s",
                    self.run.elapsed(),
                    self._described(level, bound),
                )

    def prove_no_level_negative(self) -> None:
        """Post 0 for all levels at once, which proves those that are 0."""
        with self._lock:
            if unbounded := [at for at, bound in enumerate(self.bounds) if bound is None]:
                self._proofs += [(level, 0.0, ()) for level in unbounded]
                self._record()

    def in_plan_units(self, level: int, value: float) -> float:
        unit = self.problem.unit if level == self.problem.stage_count else 1.0
        return self.problem.offset.levels[level] + unit * value

    def _described(self, level: int, value: float) -> str:
        name = "total" if level == self.problem.stage_count else f"stage {level + 1}"
        return f"{name} {self.in_plan_units(level, value):,.10g}"

    def bounds_for(self, cost: Cost) -> list[float | None]:
        """Per level, the best bound on the layouts that are no worse at each earlier stage."""
        bounds: list[float | None] = [None] * len(self.bounds)
        for level, value, given in self._proofs:
            if cost.is_within(given):
                bounds[level] = max(value, bounds[level] or 0.0)
        return bounds

    def tolerance(self, level: int, value: float) -> float:
        """How far below a value of this level a bound may be, and still prove it the least."""
        if level % len(self.bounds) < self.problem.stage_count:
            return min(
                CLOSED_STAGE_GAP * value, CLOSED_SHARE_OF_A_CHOICE * self._least_choice[level]
            )
        relative = CLOSED_GAP * max(value, 1e-3 * self.problem.cost_scale)
        return min(relative, CLOSED_SHARE_OF_A_CHOICE * self._least_choice[level])

    def closed_levels(self, cost: Cost, bounds: Sequence[float | None]) -> int:
        """How many levels, from the first, the bounds prove the least."""
        for level, (value, bound) in enumerate(zip(cost.levels, bounds, strict=True)):
            if not self._proves(level, value, bound):
                return level
        return len(bounds)

    def is_closed(self, level: int) -> bool:
        """Whether the level's value is proved the least, given those before it."""
        return self._proves(level, self.cost.levels[level], self.bounds[level])

    def _proves(self, level: int, value: float, bound: float | None) -> bool:
        return bound is not None and value - bound <= self.tolerance(level, value)

    def _record(self) -> None:
        self.bounds = self.bounds_for(self.cost)
        self._closed = self.closed_levels(self.cost, self.bounds)
        self.history.append(self.progress())

    def progress(self) -> Progress:
        best, bound, level = self.best, self.bound, self.problem.stage_count
        total = self.in_plan_units(level, best.cost.total)
        return Progress(
            seconds=self.run.elapsed(),
            total=total,
            lower_bound=None if bound is None else min(self.in_plan_units(level, bound), total),
            found_by=best.found_by,
        )

    def stop_reason(self) -> str | None:
        """Why the search should end now, or None while it should go on."""
        if self._closed > self.problem.stage_count:
            return "optimal"
        if self.run.halted():
            return self.run.stop_reason()
        total, bound = self.cost.total, self.bound
        stages_closed = self._closed == self.problem.stage_count
        close_enough = bound is not None and total - bound <= self.run.options.gap_limit * total
        if stages_closed and close_enough:
            return "gap_limit"
        return self.run.stop_reason()

    def should_stop(self) -> bool:
        return self.stop_reason() is not None


def _least_choices(problem: Problem) -> list[float]:
    """Per level, the least that leaving out, moving or opening anything costs."""
    least = np.full(problem.stage_count + 1, np.inf)
    counted = problem.jobs.stage_cost > 0
    np.minimum.at(least, problem.jobs.stage[counted], problem.jobs.stage_cost[counted])
    needs = problem.choices.needs
    staged, least_share = needs.stage_cost > 0, np.maximum(0.5 / needs.demand, 1e-6)
    np.minimum.at(least, needs.stage[staged], (needs.stage_cost * least_share)[staged])
    others = [problem.cost_scale, problem.groups.scatter_cost, *needs.penalty * least_share]
    costs = np.concatenate(
        [
            problem.jobs.penalty,
            problem.machines.activation,
            problem.jobs.move_cost,
            problem.jobs.preference,
            others,
        ]
    )
    least[-1] = costs[costs > 0].min()
    return least.tolist()
