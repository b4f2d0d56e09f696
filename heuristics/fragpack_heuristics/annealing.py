"""Simulated annealing over whole layouts, groups and moves included."""

import math

import numpy as np

from fragpack_heuristics.kernels import annealing as kernel
from fragpack_heuristics.kernels.state import layout_of, rules_of, state_of
from fragpack_heuristics.problem import Layout, Problem, total

# Part of the move budget is held back early on, for gains that take several moves at once.
_EARLY_MOVE_SHARE = 0.7
_SURCHARGE_STEP = 1.25
_LAST_SURCHARGE_AT = 0.9
_HOMEWARD_TRIES = 20


def cost_scale(problem: Problem) -> float:
    """A typical cost of misplacing one job, which temperatures are measured in."""
    slots = problem.slots.max(1, initial=0) * problem.estimator.at_stake[problem.gpu_kind]
    if slots.any():
        return float(slots.max())
    for costs in (problem.activation, problem.penalty, problem.move_cost):
        if costs.any():
            return float(np.median(costs[costs > 0]))
    return 1.0


class Annealer:
    """A legal layout that changes at random, run by run."""

    def __init__(self, problem: Problem, start: Layout, rng: np.random.Generator) -> None:
        self.problem = problem
        self._state, self._rules = state_of(problem, start, rng), rules_of(problem)
        self._counters = self._state.counters[0]
        self._counters["total"] = total(problem, start)
        self._scale = cost_scale(problem)
        self._least_surcharge = 1e-6 * self._scale
        self._rationed = problem.max_moves < len(problem.movable)
        unspent = self._rationed and not self._counters["moves"]
        self._counters["move_surcharge"] = self._scale if unspent else self._least_surcharge
        kernel.prepare(self._state)

    @property
    def total(self) -> float:
        """Summed change by change, and from a coarser estimate where the exact one is too large."""
        return float(self._counters["total"])

    def run(self, steps: int, temperature: float, progress: float) -> None:
        """Try that many changes. `progress` goes from 0 to 1 over the whole cooling."""
        kernel.anneal(self._state, self._rules, steps, temperature * self._scale, False)
        if self._rationed:
            self._counters["move_surcharge"] = self._next_surcharge(progress)

    def _next_surcharge(self, progress: float) -> float:
        """A price on each move spends a tight budget on the moves that buy the most."""
        if progress >= _LAST_SURCHARGE_AT:
            return self._least_surcharge
        share = _EARLY_MOVE_SHARE + (1 - _EARLY_MOVE_SHARE) * progress / _LAST_SURCHARGE_AT
        surcharge = float(self._counters["move_surcharge"])
        if self._counters["moves"] > math.ceil(share * self.problem.max_moves):
            return min(max(surcharge * _SURCHARGE_STEP, 0.01 * self._scale), 1e3 * self._scale)
        return max(surcharge / _SURCHARGE_STEP, self._least_surcharge)

    def layout(self) -> Layout:
        """The current layout, after sending home each moved job whose move buys nothing."""
        surcharge = self._counters["move_surcharge"]
        self._counters["move_surcharge"] = self._least_surcharge
        tries = _HOMEWARD_TRIES * int(self._counters["moves"])
        kernel.anneal(self._state, self._rules, tries, 0.0, True)
        self._counters["move_surcharge"] = surcharge
        return layout_of(self.problem, self._state)
