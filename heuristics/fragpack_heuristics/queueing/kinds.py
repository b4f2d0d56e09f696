"""Which jobs are interchangeable as far as finding room goes."""

import numpy as np

from fragpack_heuristics.arrays import NONE, Ints, group_rows
from fragpack_heuristics.problem import Problem


def job_kinds(problem: Problem) -> Ints:
    """Per job, a number shared by those of which each fits wherever the other does.

    Members of two groups share one only if both are gangs that have yet to start, all at once.
    """
    groups, kinds = problem.groups, dict[object, int]()
    own = group_rows(problem.shape, problem.limit_set, problem.stage)[0]
    of_group = np.zeros(len(groups) + 1, np.int64)
    for group in range(len(groups)):
        members, spreads = problem.members_of(group), slice(*groups.start[group : group + 2])
        rules = (column[spreads].tobytes() for column in (groups.kind, groups.scope, groups.size))
        whole = groups.min_placed[group] == len(members) and (problem.home[members] == NONE).all()
        key = (own[members].tobytes(), *rules) if whole else group
        of_group[group] = kinds.setdefault(key, len(kinds) + 1)
    return group_rows(own, of_group[problem.group])[0]
