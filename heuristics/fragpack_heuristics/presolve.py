"""Taking out the costs that no layout can change, before any tolerance or solver sees them."""

import math
from dataclasses import replace

import numpy as np

from fragpack_heuristics.arrays import NONE, Bools
from fragpack_heuristics.core import State
from fragpack_heuristics.gangs import room_for_members
from fragpack_heuristics.problem import Cost, Layout, Problem


def without_fixed_costs(problem: Problem) -> Problem:
    """The same problem, in which jobs that can never be placed count only in the offset."""
    hopeless = never_placed(problem)
    if not hopeless.any():
        return problem
    stage, costs = problem.stage[hopeless], problem.stage_cost[hopeless]
    stages = np.bincount(stage + 1, costs, problem.stage_count + 1)[1:] + problem.offset.stages
    total = problem.offset.total + problem.unit * math.fsum(problem.penalty[hopeless])
    return replace(
        problem,
        penalty=np.where(hopeless, 0.0, problem.penalty),
        stage_cost=np.where(hopeless, 0.0, problem.stage_cost),
        offset=Cost(tuple(stages.tolist()), total),
    )


def never_placed(problem: Problem) -> Bools:
    """Per job: whether it is of the batch, and has no spot even with all else out of the way."""
    state, batch = State(problem, Layout.empty(problem)), problem.home == NONE
    hosts = np.array(
        [state.rooms.first_host(shape) for shape in range(len(problem.demand))], np.int64
    )
    hopeless = batch & (hosts[problem.shape] == NONE)
    examples = problem.machine_of_each_kind
    for job in np.flatnonzero(batch & ~hopeless & (problem.limit_set > 0)).tolist():
        if state.closing_limit(job, hosts[problem.shape[job]]) != NONE:
            hopeless[job] = all(state.closing_limit(job, machine) != NONE for machine in examples)
    known: dict[object, int] = {}
    for group in np.unique(problem.group[batch & (problem.group != NONE)]).tolist():
        members = problem.members_of(group)
        if problem.groups.loose[group] or not batch[members].all():
            continue
        able = members[~hopeless[members]]
        spreads = slice(*problem.groups.start[group : group + 2])
        rules = (problem.groups.kind, problem.groups.scope, problem.groups.size)
        key = (
            group if problem.groups.fixed_count[group] else NONE,
            problem.shape[able].tobytes(),
            *(column[spreads].tobytes() for column in rules),
        )
        if key not in known:
            known[key] = int(room_for_members(state, able.tolist())[1].max()) if len(able) else 0
        if known[key] < max(state.groups.missing(group), 1):
            hopeless[members] = True
    return hopeless
