"""Shapes and replicas as a bound's relaxation mixes them, rounded to whole jobs."""

import numpy as np

from fragpack_heuristics.arrays import Bools, Floats, group_rows, rank_among_equals
from fragpack_heuristics.problem import Problem


def rounded_choices(problem: Problem, shares: Floats) -> Bools:
    """Per job, whether it has no option, or is among those chosen.

    Alike jobs are dealt to their shapes in proportion. A service gets the whole replicas of each
    shape, and greedy is left to add the rest.
    """
    choices, jobs = problem.choices, np.flatnonzero(problem.is_alternative)
    option, options = problem.jobs.option[jobs], len(choices.need)
    placed = np.bincount(option, shares[jobs], options)
    members = np.bincount(option, minlength=options)
    share = placed / members.clip(1)
    above = share.cumsum() - np.append(0, share.cumsum())[choices.start[choices.need]]
    marks = np.random.default_rng(0).random(len(problem.shapes))[problem.jobs.shape[jobs]]
    kind, _ = group_rows(np.bincount(problem.need[jobs], marks * (1 + shares[jobs]), len(choices)))
    dealt = ((rank_among_equals(kind) + 0.5) / np.bincount(kind)[kind])[choices.need]
    of_job = members * ((above - share <= dealt) & (dealt < above))
    count = np.where(choices.needs.is_service[choices.need], np.floor(placed + 1e-6), of_job)
    chosen = ~problem.is_alternative
    chosen[jobs] = rank_among_equals(option) < count[option]
    return chosen
