"""What a queue knows of its jobs, beside the compiled problem: their times, and who is alike."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from fragpack_heuristics.arrays import NONE, Floats, Ints, group_rows, looked_up
from fragpack_heuristics.problem import Problem
from fragpack_heuristics.queueing.closures import Closures


@dataclass(frozen=True)
class Lifetimes:
    """Per job of a problem. Whoever runs the clock keeps `arrival` and `start` up to date."""

    arrival: Floats
    duration: Floats
    """As estimated; infinite for a job that never ends."""
    start: Floats
    """NaN until it starts."""
    latest_start: Floats
    """That meets its deadline; infinite without one."""
    rank: Floats
    """Its place among the ranks, from 0; plus the number of jobs while it is entitled."""
    priority: Floats
    queue_place: Floats
    """Infinite where none is stated."""
    closures: Closures


def job_kinds(problem: Problem, closures: Closures) -> Ints:
    """Per job, a number shared by those of which each fits wherever the other does.

    Members of two groups share one only if both are gangs that have yet to start, all at once.
    """
    jobs, groups, numbers = problem.jobs, problem.groups, dict[Hashable, int]()
    own = group_rows(jobs.shape, jobs.limit_set, jobs.stage, problem.need, closures.tolerance)[0]
    of_group = np.zeros(len(groups), np.int64)
    for group in range(len(groups)):
        members = problem.members_of(group)
        whole = groups.min_placed[group] == len(members) and (jobs.home[members] == NONE).all()
        key = (own[members].tobytes(), groups.rules_of(group)) if whole else group
        of_group[group] = numbers.setdefault(key, len(numbers) + 1)
    return group_rows(own, looked_up(of_group, jobs.group, 0))[0]
