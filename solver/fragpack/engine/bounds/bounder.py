"""Which bound is proved when: a quick one for each level first, then finer ones while they pay."""

import math
import threading
import time
from contextlib import suppress

import numpy as np

from fragpack.engine.bounds.arc_flow import Detail, arc_flow_bound
from fragpack.engine.bounds.demand import Demand
from fragpack.engine.exact.linear_program import LinearProgram, StoppedError
from fragpack.engine.solving.incumbent import Incumbent
from fragpack_heuristics.problem import Cost, Problem

DETAILS = (Detail(400, 16, 1200), Detail(2000, 48, 4000), Detail(4000, 128, 12_000))
# A finer detail takes up to about this many times as long as the one before.
_GROWTH = 8
# The quick bounds go to the total, and to this many of the first stages that are still open.
_QUICK_STAGES = 3


class Bounder:
    """Posts bounds on the stages and on the total to the incumbent."""

    def __init__(self, incumbent: Incumbent) -> None:
        self._incumbent, self._clock = incumbent, incumbent.clock
        self._done: set[tuple[int, tuple[float, ...], Detail]] = set()
        self._took = 0.0
        self._proving = threading.Lock()
        # Time spent waiting for other threads says nothing of how long the next bound takes.
        self._effort = self._clock.now if self._clock.repeatable else time.thread_time

    def prove_quickly(self) -> None:
        """Bound the total and the first open stages, or wait for the thread that is at it.

        A bound takes the best layout's earlier stages as given, so call this again once they have
        changed. Otherwise a further call costs nothing.
        """
        incumbent, problem = self._incumbent, self._incumbent.problem
        with self._proving, suppress(StoppedError):
            for level in [at for at, bound in enumerate(incumbent.bounds) if bound is None]:
                incumbent.prove(0.0, level)
            if not problem.machine_count or not len(problem.shape):
                for level, value in enumerate(incumbent.solutions[0].cost.levels):
                    incumbent.prove(value, level)
                return
            for level in [*self._open_stages()[:_QUICK_STAGES], problem.stage_count]:
                self._prove(level, DETAILS[0], math.inf)

    def refine(self, seconds: float) -> None:
        """Raise the bounds for at most so long. Returns early once nothing more is to be had."""
        deadline, total = self._clock.now() + seconds, self._incumbent.problem.stage_count
        self.prove_quickly()
        with suppress(StoppedError):
            for level in self._open_stages():
                self._prove(level, DETAILS[0], deadline)
            for detail in DETAILS[1:]:
                in_time = self._clock.now() + _GROWTH * self._took < deadline
                if not (in_time and self._prove(total, detail, deadline)):
                    break

    def _open_stages(self) -> list[int]:
        stages = self._incumbent.cost.stages
        return [at for at in range(len(stages)) if self._is_open(at, self._incumbent.cost)]

    def _is_open(self, level: int, cost: Cost) -> bool:
        value, bound = cost.levels[level], self._incumbent.bounds[level] or 0.0
        return value - bound > self._incumbent.tolerance(level, value)

    def _prove(self, level: int, detail: Detail, deadline: float) -> bool:
        """Return whether the level's bound rose."""
        incumbent, cost, started = self._incumbent, self._incumbent.cost, self._effort()
        given, before = cost.stages[:level], incumbent.bounds[level] or 0.0
        if (level, given, detail) in self._done or not self._is_open(level, cost):
            return False
        program = LinearProgram(incumbent, deadline=deadline)
        program.require_time()
        self._done.add((level, given, detail))
        demand = Demand(incumbent.problem, level, given, cost.levels[level])
        bound = _rounded_up(incumbent.problem, level, arc_flow_bound(program, demand, detail).bound)
        incumbent.prove(bound, level, given)
        self._took = self._effort() - started
        return bound > before


def _rounded_up(problem: Problem, level: int, bound: float) -> float:
    """Without fragmentation, whole costs allow only values that are whole steps apart."""
    if level < problem.stage_count:
        costs = problem.stage_cost[problem.stage == level]
    elif problem.estimator.at_stake.any() and problem.slots.any():
        return bound
    else:
        scatter = [problem.groups.scatter_cost] * bool(len(problem.groups))
        costs = np.concatenate([problem.activation, problem.penalty, problem.move_cost, scatter])
    # Scaling by a power of ten leaves whole costs with a few decimals.
    for scale in (1, 1e3, 1e6):
        scaled = np.unique(costs) * scale
        whole = np.rint(scaled)
        if (np.abs(scaled - whole) <= 1e-14 * whole).all() and 0 < whole.max(initial=0) < 2**53:
            step = np.gcd.reduce(whole.astype(np.int64)) / scale
            return max(bound, float(step * math.ceil(bound / step * (1 - 1e-12) - 1e-6)))
    return bound
