"""Where all costs are multiples of one step, so is every value, and a bound can be rounded up."""

import math
from fractions import Fraction

import numpy as np

from fragpack_heuristics.arrays import NONE, Floats
from fragpack_heuristics.problem import Problem


def cost_step(problem: Problem, level: int) -> float:
    """The step of a level's values, or 0 if there is none."""
    jobs, needs, own = problem.jobs, problem.choices.needs, ~problem.is_alternative
    least_share = np.where(needs.scope == NONE, 1.0, 0.5) / needs.demand
    if level < problem.stage_count:
        of_needs = (needs.stage_cost * least_share)[needs.stage == level]
        costs = np.append(jobs.stage_cost[own & (jobs.stage == level)], of_needs)
    elif problem.estimator.stranded_cost.any() and problem.machines.gpu.any():
        return 0.0
    else:
        scatter = [problem.groups.scatter_cost] * bool(len(problem.groups))
        of_jobs = [jobs.penalty[own], jobs.preference, jobs.move_cost, needs.penalty * least_share]
        costs = np.concatenate([problem.machines.activation, *of_jobs, scatter])
    return float(common_step(np.unique(costs)))


def common_step(costs: Floats) -> Fraction:
    """The largest step, of up to six decimals, of which all costs are multiples; or 0."""
    for scale in (1, 10**2, 10**3, 10**4, 10**6):
        scaled = costs * scale
        whole = np.rint(scaled)
        if (np.abs(scaled - whole) <= 1e-14 * whole).all() and 0 < whole.max(initial=0) < 2**53:
            return Fraction(int(np.gcd.reduce(whole.astype(np.int64))), scale)
    return Fraction(0)


def rounded_up(bound: float, step: float) -> float:
    if not step or not math.isfinite(bound):
        return bound
    return max(bound, step * math.ceil(bound / step * (1 - 1e-12) - 1e-6))
