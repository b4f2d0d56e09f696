"""Tiny instances with the values of all their legal plans, for judging bounds."""

from functools import cache

from exhaustive import all_levels
from fragpack.engine.bounds.job_side import JobSide
from incumbents import greedy_incumbent, in_plan_units
from random_instances import (
    fleet_instance,
    plainly_staged_choice_instance,
    plainly_staged_cut_instance,
    plainly_staged_lending_instance,
    tiny_instance,
)

FAMILIES = {
    "plain": tiny_instance,
    "groups": lambda seed: tiny_instance(seed, groups=True),
    "moves": lambda seed: tiny_instance(seed, groups=seed % 2 == 1, moves=True),
    "fleet": lambda seed: fleet_instance(seed, whole=seed % 2 == 1),
    "fleet with moves": lambda seed: fleet_instance(seed, whole=seed % 2 == 1, moves=True),
    "choices": plainly_staged_choice_instance,
    "more choices": lambda seed: plainly_staged_choice_instance(seed + 100),
    "lending": plainly_staged_lending_instance,
    "cut cards": plainly_staged_cut_instance,
}
SEEDS = range(14, 30)


@cache
def questions(family, seed):
    """Per level, given greedy's earlier stages or the best: a `JobSide` and its optimum."""
    instance = FAMILIES[family](seed)
    plans, incumbent = all_levels(instance), greedy_incumbent(instance)
    problem, found = incumbent.problem, []
    for level in range(problem.stage_count + 1):
        for given in {incumbent.cost.stages[:level], min(plans)[:level]}:
            allowed = (p for p in plans if all(a <= b + 1e-9 for a, b in zip(p, given)))  # noqa: B905
            best = min(plan[level] for plan in allowed)
            if level == problem.stage_count:
                best = (best - in_plan_units(problem, 0)) / problem.unit
            found.append((JobSide(problem, level, given, max(best, 1)), best))
    return incumbent, found


def share_tight(family, bound_of, within=1e-4):
    """Assert that no bound exceeds its optimum. Return how often one above 0 is nearly met."""
    tight = []
    for seed in SEEDS:
        incumbent, found = questions(family, seed)
        for demand, best in found:
            bound = bound_of(incumbent, demand)
            assert bound <= best + 1e-9 * max(1, best), seed
            if best > 1e-6:
                tight.append(bound >= best * (1 - within))
    return sum(tight) / len(tight)
