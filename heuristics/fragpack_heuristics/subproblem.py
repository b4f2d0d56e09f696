"""A part of a problem, with everything else frozen where a layout has it."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from fragpack_heuristics.arrays import NONE, Ints
from fragpack_heuristics.problem import GroupRule, Layout, Problem, room_left, total


@dataclass(frozen=True)
class Subproblem:
    """`problem` is a whole problem of its own, whose totals are those of the parent."""

    problem: Problem
    start: Layout
    """The parent's layout, as far as it concerns this part."""
    machines: Ints
    jobs: Ints
    parent_layout: Layout

    def merge(self, layout: Layout, into: Layout | None = None) -> Layout:
        """The parent's layout, or a later one, with this part replaced."""
        merged = (into or self.parent_layout).copy()
        merged.machine[self.jobs] = np.append(self.machines, NONE)[layout.machine]
        merged.slots[self.jobs] = layout.slots
        return merged


def subproblem(problem: Problem, layout: Layout, machines: Ints, jobs: Ints) -> Subproblem:
    """Reopen some jobs of the batch, each unplaced or on one of `machines`.

    Running jobs stay where the layout has them, so its order of moves stays good. Jobs that a
    gang with frozen members cannot spare stay frozen too.
    """
    jobs = _without_needed_members(problem, layout, jobs)
    frozen = layout.copy()
    frozen.machine[jobs] = NONE
    free, slots, hosted = room_left(problem, frozen)
    shapes, shape = np.unique(problem.shape[jobs], return_inverse=True)
    local = np.full(problem.machine_count + 1, NONE)
    local[machines] = np.arange(len(machines))
    groups = np.setdiff1d(problem.group[shapes], [NONE])
    group_of_job = problem.group[problem.shape]
    part = replace(
        problem,
        free=free[machines],
        slots=slots[machines],
        gpu_kind=problem.gpu_kind[machines],
        profile=problem.profile[machines],
        activation=np.where(hosted > 0, 0.0, problem.activation)[machines],
        demand=problem.demand[shapes],
        units=problem.units[shapes],
        slot_count=problem.slot_count[shapes],
        eligible=problem.eligible[shapes],
        penalty=problem.penalty[shapes],
        group=np.where(
            problem.group[shapes] == NONE, NONE, groups.searchsorted(problem.group[shapes])
        ),
        shape=shape,
        urgency=problem.urgency[jobs],
        home=problem.home[jobs],
        home_slots=problem.home_slots[jobs],
        move_cost=problem.move_cost[jobs],
        groups=tuple(
            _with_frozen(problem.groups[g], frozen.machine[group_of_job == g], machines, local)
            for g in groups
        ),
        max_moves=0,
        constant=0.0,
    )
    start = Layout(local[layout.machine[jobs]], layout.slots[jobs], layout.turn[jobs])
    part = replace(part, constant=total(problem, layout) - total(part, start))
    return Subproblem(part, start, machines, jobs, layout)


def _without_needed_members(problem: Problem, layout: Layout, jobs: Ints) -> Ints:
    if not problem.groups:
        return jobs
    group = problem.group[problem.shape]
    stays = (layout.machine != NONE) & (group != NONE)
    stays[jobs] = False
    changed = problem.home == NONE
    changed[layout.moved(problem)] = True
    staying = np.bincount(group[stays], minlength=len(problem.groups))
    short = [
        g
        for g in np.unique(group[stays & changed])
        if staying[g] + problem.groups[g].fixed_count < problem.groups[g].min_placed
    ]
    return jobs[~np.isin(group[jobs], short) | (layout.machine[jobs] == NONE)]


def _with_frozen(rule: GroupRule, hosts: Ints, machines: Ints, local: Ints) -> GroupRule:
    hosts = hosts[hosts != NONE]
    fixed_on = Counter(rule.fixed_on) + Counter(hosts.tolist())
    domains = () if rule.domain is None else rule.domain[hosts].tolist()
    return replace(
        rule,
        domain=None if rule.domain is None else rule.domain[machines],
        fixed_count=rule.fixed_count + len(hosts),
        fixed_on={int(local[m]): count for m, count in fixed_on.items() if local[m] != NONE},
        fixed_domains=rule.fixed_domains.union(domains),
    )
