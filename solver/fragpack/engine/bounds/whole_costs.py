"""Where all costs are multiples of one step, so is every value, and a bound can be rounded up."""

import math

import numpy as np

from fragpack_heuristics.problem import Problem


def cost_step(problem: Problem, level: int) -> float:
    """The step of a level's values, or 0 if there is none."""
    if level < problem.stage_count:
        costs = problem.stage_cost[problem.stage == level]
    elif problem.estimator.at_stake.any() and problem.slots.any():
        return 0.0
    else:
        scatter = [problem.groups.scatter_cost] * bool(len(problem.groups))
        costs = np.concatenate([problem.activation, problem.penalty, problem.move_cost, scatter])
    # Scaling by a power of ten leaves whole costs with a few decimals.
    for scale in (1, 1e3, 1e6):
        scaled = np.unique(costs) * scale
        whole = np.rint(scaled)
        if (np.abs(scaled - whole) <= 1e-14 * whole).all() and 0 < whole.max(initial=0) < 2**53:
            return float(np.gcd.reduce(whole.astype(np.int64)) / scale)
    return 0.0


def rounded_up(bound: float, step: float) -> float:
    if not step or not math.isfinite(bound):
        return bound
    return max(bound, step * math.ceil(bound / step * (1 - 1e-12) - 1e-6))
