"""Taking out the costs that no layout can change, before any tolerance or solver sees them."""

from collections.abc import Hashable

import numpy as np

from fragpack_heuristics.arrays import NONE, Bools, ints
from fragpack_heuristics.core import State
from fragpack_heuristics.gangs import room_for_members
from fragpack_heuristics.problem import Cost, Layout, Problem


def without_fixed_costs(problem: Problem) -> Problem:
    """The same problem, in which jobs that can never be placed count only in the offset."""
    hopeless = never_placed(problem)
    if not hopeless.any():
        return problem
    jobs = problem.jobs
    choices, needs, is_open = (
        problem.choices,
        problem.choices.needs,
        needs_with_hope(problem, hopeless),
    )
    lost = problem.replace(
        jobs=jobs.replace(penalty=jobs.penalty * hopeless, stage_cost=jobs.stage_cost * hopeless),
        choices=choices.replace(needs=needs.costing(~is_open)),
    )
    losses = State(lost, Layout.empty(lost)).losses()
    stages = np.add(losses.stages, problem.offset.stages)
    total = problem.offset.total + problem.unit * losses.total
    return problem.replace(
        choices=choices.replace(needs=needs.costing(is_open)),
        jobs=jobs.replace(penalty=jobs.penalty * ~hopeless, stage_cost=jobs.stage_cost * ~hopeless),
        offset=Cost(tuple(stages.tolist()), total),
    )


def needs_with_hope(problem: Problem, hopeless: Bools) -> Bools:
    """Per need, whether anything does or could supply it."""
    owners = np.append(problem.need[~hopeless], problem.choices.fixed[:, 0])
    return np.bincount(owners + 1, minlength=len(problem.choices) + 1)[1:] > 0


def never_placed(problem: Problem) -> Bools:
    """Per job: whether it is of the batch, and has no spot even with all else out of the way."""
    state, jobs = State(problem, Layout.empty(problem)), problem.jobs
    batch = jobs.home == NONE
    host = ints(map(state.rooms.first_host, range(len(problem.shapes))))[jobs.shape]
    hopeless = batch & (host == NONE)
    for job in np.flatnonzero(batch & ~hopeless & (jobs.limit_set > 0)).tolist():
        hopeless[job] = state.is_over_limits_everywhere(job)
    room: dict[Hashable, int] = {}
    for group in np.unique(jobs.group[batch & (jobs.group != NONE)]).tolist():
        members = problem.members_of(group)
        if problem.groups.loose[group] or not batch[members].all():
            continue
        able = members[~hopeless[members]]
        rules = group if problem.groups.fixed_count[group] else problem.groups.rules_of(group)
        if (key := (rules, jobs.shape[able].tobytes())) not in room:
            room[key] = int(room_for_members(state, able.tolist())[1].max()) if len(able) else 0
        if room[key] < max(state.groups.missing(group), 1):
            hopeless[members] = True
    return hopeless
