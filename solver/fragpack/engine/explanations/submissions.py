"""Jobs that must start together."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from fragpack_heuristics.arrays import NONE
from fragpack_heuristics.core import State
from fragpack_heuristics.rules import Spread


class Submission(NamedTuple):
    """A job by itself, or the waiting members of a gang."""

    jobs: list[int]
    needed: int
    """How many of them must start."""
    group: int
    present: int
    """The group's members that are on the cluster."""
    is_gang: bool
    key: tuple[Hashable, ...]
    """The group's rules, what the jobs ask for, and last their quotas."""


def submission_of(state: State, group: int) -> Submission:
    """The group's waiting members. They are no gang if each could start alone."""
    problem, groups = state.problem, state.problem.groups
    members = problem.members_of(group)
    on_cluster = state.machines[members] != NONE
    jobs = members[~on_cluster & (problem.home[members] == NONE)]
    present = int(groups.fixed_count[group] + on_cluster.sum())
    spreads = slice(groups.start[group], groups.start[group + 1])
    kinds, sizes = groups.kind[spreads], groups.size[spreads]
    rules = (
        group if present else (kinds.tobytes(), groups.scope[spreads].tobytes(), sizes.tobytes())
    )
    needed = int(state.groups.needed_by_group(np.array([group]))[0])
    is_gang = needed > 1 or bool((sizes[kinds == Spread.SEGMENT] > 1).any())
    key = rules, needed, problem.shape[jobs].tobytes(), problem.limit_set[jobs].tobytes()
    return Submission(jobs.tolist(), needed, group, present, is_gang, key)


def alone(state: State, job: int, members: Submission | None) -> Submission:
    """One job, which may be one of these members."""
    problem = state.problem
    rules = members.key[0] if members else None
    key = rules, int(problem.shape[job]), int(problem.limit_set[job])
    return Submission([job], 1, int(problem.group[job]), 0, False, key)
