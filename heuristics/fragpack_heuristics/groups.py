"""What a group's rules allow, given where its members are."""

import numpy as np

from fragpack_heuristics.arrays import NONE, Bools, Ints
from fragpack_heuristics.problem import GroupRule, Problem


def members_by_group(problem: Problem) -> list[Ints]:
    """Per group, its jobs of the batch and its movable running jobs."""
    group = problem.group[problem.shape]
    order = np.argsort(group, kind="stable")
    starts = group[order].searchsorted(np.arange(len(problem.groups)))
    return np.split(order, starts)[1:]


def open_machines(rule: GroupRule, hosts: Ints, machine_count: int) -> Bools:
    """The machines that may take one more member. `hosts` has each member's machine or NONE."""
    hosts = hosts[hosts != NONE]
    allowed = np.ones(machine_count, np.bool_)
    if rule.max_per_machine is not None:
        counts = np.bincount(hosts, minlength=machine_count)
        for machine, count in rule.fixed_on.items():
            counts[machine] += count
        allowed &= counts < rule.max_per_machine
    if rule.domain is not None:
        allowed &= rule.domain != NONE
        for domain in rule.fixed_domains.union(np.unique(rule.domain[hosts]).tolist()):
            allowed &= rule.domain == domain
    return allowed


def missing_members(rule: GroupRule, hosts: Ints) -> int:
    """How many more members the gang needs before any may be placed."""
    return max(0, rule.min_placed - rule.fixed_count - int((hosts != NONE).sum()))
