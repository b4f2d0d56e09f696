"""Cutting a few machines out of the best layout, and offering it with them laid out anew."""

from functools import cache

import numpy as np
from numpy.random import Generator

from fragpack.engine.incumbent import Incumbent
from fragpack_heuristics.arrays import NONE, Bools, Floats, Ints, draw, looked_up, rank_among_equals
from fragpack_heuristics.core import State
from fragpack_heuristics.parameters import Work
from fragpack_heuristics.problem import Layout, Problem
from fragpack_heuristics.subproblem import Subproblem, subproblem
from fragpack_heuristics.tables import CPU


def draw_region(incumbent: Incumbent, rng: Generator, wasteful: int, others: int) -> Ints:
    """So many machines that waste much, and so many more to trade jobs with."""
    problem = incumbent.problem
    machines = np.arange(problem.machine_count)
    if wasteful + others >= len(machines):
        return machines
    drawn = draw(rng, machines, _waste(problem, incumbent.layout) ** 2, wasteful)
    return np.union1d(drawn, rng.choice(machines, others, replace=False))


def cut_out(
    incumbent: Incumbent,
    rng: Generator,
    machines: Ints,
    jobs: Bools,
    most_unplaced: int | None,
    source: tuple[Problem, Layout] | None = None,
) -> Subproblem:
    """The machines with those of the batch's `jobs` that they host, and some that are left out.

    They are cut from the incumbent's problem and layout, or from another `source` like them.
    """
    problem, layout = source or (incumbent.problem, incumbent.layout)
    incumbent.run.charge(Work.SUBPROBLEM + Work.SUBPROBLEM_JOB * len(problem.jobs))
    placed = np.flatnonzero(jobs & np.isin(layout.machine, machines))
    unplaced = rng.permutation(np.flatnonzero(jobs & (layout.machine == NONE)))
    if most_unplaced is not None and len(problem.choices):
        unplaced = _with_other_shapes(State(problem, layout), unplaced, placed, most_unplaced)
    else:
        unplaced = unplaced[:most_unplaced]
    if len(problem.limits):
        unplaced = unplaced[_within_limits(State(problem, layout), unplaced)]
    return subproblem(problem, layout, machines, np.union1d(placed, unplaced))


def offer_part(incumbent: Incumbent, part: Subproblem, solved: Layout, name: str) -> Layout | None:
    """Offer the latest layout with this part replaced, if nothing that it rests on has changed.

    Otherwise offer it within the layout that it was cut from.
    """
    problem, old, new = incumbent.problem, part.parent_layout, incumbent.layout
    changed = (old.machine != new.machine) | (old.slots != new.slots).any(1)
    involved = np.isin(old.machine, part.machines) | np.isin(new.machine, part.machines)
    involved[part.jobs] = True
    involved |= np.isin(problem.jobs.group, problem.jobs.group[part.jobs]) & ~problem.loose_jobs
    merged = part.merge(solved, old if (changed & involved).any() else new)
    # Another part may have used a quota, and patterns do not see that GPU types count unlike.
    # It may also have given a job another shape, or left out a member of a group.
    if len(problem.limits) or len(problem.choices) or not problem.loose_jobs[part.jobs].all():
        (state := State(problem, merged)).drop_spare_replicas()
        if state.fault():
            return None
        merged = state.layout()
    incumbent.offer(merged, name)
    return merged


def _with_other_shapes(state: State, unplaced: Ints, placed: Ints, most: int) -> Ints:
    """The first that are wanted, and a few of each option of the needs of these placed jobs."""
    problem, unmet = state.problem, state.supplies.unmet_shares() > 0
    need, few = problem.need[unplaced], rank_among_equals(problem.jobs.option[unplaced]) < most
    wanted = unplaced[(need == NONE) | (looked_up(unmet, need, False) & few)][:most]
    rivals = unplaced[np.isin(need, problem.need[placed]) & (need != NONE) & few]
    return np.union1d(wanted, rivals)


def _within_limits(state: State, jobs: Ints) -> Bools:
    """Which of these jobs, in turn, their limits have room for on any kind of GPU.

    The state's limits are left holding those jobs.
    """
    problem, counters, within = state.problem, state.limits, np.ones(len(jobs), bool)

    @cache
    def most_held(limit: int, shape: int) -> int:
        machines = problem.machines.one_of_each_kind
        return max((counters.amount(limit, shape, each, False) for each in machines), default=0)

    def least_left(limit_set: int, limit: int) -> int:
        machines = problem.machines.one_of_each_kind[: None if has_reserves else 1]
        return min((counters.available_to(limit_set, limit, each) for each in machines), default=0)

    has_reserves = problem.limits.reserved.any()
    for at in np.flatnonzero(problem.jobs.limit_set[jobs]).tolist():
        limits = problem.limits.of_set(limit_set := problem.jobs.limit_set[jobs[at]]).tolist()
        held = {limit: most_held(limit, problem.jobs.shape[jobs[at]]) for limit in limits}
        within[at] = all(held[limit] <= least_left(limit_set, limit) for limit in limits)
        for limit in limits if within[at] else ():
            counters.hold(limit, held[limit])
    return within


def _waste(problem: Problem, layout: Layout) -> Floats:
    """Per machine in use, its fragmentation and the unused share of its activation."""
    state, machines = State(problem, layout), problem.machines
    idle_gpu = state.rooms.gpu_by_machine() / machines.gpu.clip(1)
    idle_cpu = state.rooms.free[:, CPU] / machines.free[:, CPU].clip(1)
    idle = np.where(machines.gpu > 0, idle_gpu, idle_cpu)
    waste = state.rooms.fragmentation_by_machine() + machines.activation * idle
    return np.where(state.job_counts > 0, waste, 0.0)
