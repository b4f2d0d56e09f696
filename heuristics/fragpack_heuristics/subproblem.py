"""A part of a problem, with everything else frozen where a layout has it."""

from dataclasses import dataclass

import numpy as np

from fragpack_heuristics.arrays import NONE, Ints, looked_up
from fragpack_heuristics.core import State
from fragpack_heuristics.problem import Cost, Layout, Problem
from fragpack_heuristics.rules import Choices, Groups


@dataclass(frozen=True)
class Subproblem:
    """`problem` is a whole problem of its own, whose costs leave out those of the rest."""

    problem: Problem
    start: Layout
    """The parent's layout, as far as it concerns this part."""
    machines: Ints
    jobs: Ints
    parent_layout: Layout

    def merge(self, layout: Layout, into: Layout | None = None) -> Layout:
        """The parent's layout, or a later one, with this part replaced."""
        merged = (into or self.parent_layout).copy()
        merged.machine[self.jobs] = looked_up(self.machines, layout.machine, NONE)
        merged.slots[self.jobs] = layout.slots
        return merged


def subproblem(problem: Problem, layout: Layout, machines: Ints, jobs: Ints) -> Subproblem:
    """Reopen some jobs of the batch, each unplaced or on one of `machines`.

    Running jobs stay where the layout has them, so its order of moves stays good. Placed members
    of a gang stay frozen too, unless the layout has changed no other member of it.
    """
    jobs = _without_needed_members(problem, layout, jobs)
    jobs = _without_decided_shapes(problem, layout, jobs)
    frozen = layout.copy()
    frozen.machine[jobs] = NONE
    state = State(problem, frozen)
    local = np.full(problem.machine_count + 1, NONE)
    local[machines] = np.arange(len(machines))
    room = state.rooms.as_machines()
    room = room.replace(activation=np.where(state.job_counts > 0, 0.0, room.activation))
    part = problem.replace(choices=_with_frozen_supply(problem, frozen)).with_jobs(jobs)
    part = part.replace(
        machines=room.take(machines),
        groups=_with_frozen(problem, frozen, machines, np.unique(problem.jobs.group[jobs])),
        limits=problem.limits.replace(fixed=state.limits_used.copy()),
        max_moves=0,
        offset=Cost((0.0,) * problem.stage_count, 0.0),
    )
    start = Layout(local[layout.machine[jobs]], layout.slots[jobs], layout.turn[jobs])
    return Subproblem(part, start, machines, jobs, layout)


def _without_needed_members(problem: Problem, layout: Layout, jobs: Ints) -> Ints:
    if not len(problem.groups):
        return jobs
    group = problem.jobs.group
    changed = (layout.machine == NONE) != (problem.jobs.home == NONE)
    changed[layout.moved(problem)] = True
    changed[jobs] = False
    needed = ~problem.loose_jobs[jobs] & np.isin(group[jobs], group[changed])
    return jobs[~needed | (layout.machine[jobs] == NONE)]


def _with_frozen(problem: Problem, frozen: Layout, machines: Ints, reopened: Ints) -> Groups:
    groups, group = problem.groups, problem.jobs.group
    members = np.flatnonzero(np.isin(group, reopened) & (group != NONE) & (frozen.machine != NONE))
    kept = groups.fixed[np.isin(groups.owner[groups.fixed[:, 0]], reopened)]
    return groups.replace(
        fixed_count=groups.fixed_count + np.bincount(group[members], minlength=len(groups)),
        domain=np.ascontiguousarray(groups.domain[:, machines]),
        fixed=np.vstack([kept, groups.rows_of(group[members], frozen.machine[members])]),
    )


def _without_decided_shapes(problem: Problem, layout: Layout, jobs: Ints) -> Ints:
    """A job that stays frozen in one shape has no use for its others."""
    if not len(problem.choices):
        return jobs
    frozen = layout.machine != NONE
    frozen[jobs] = False
    is_job = looked_up(~problem.choices.needs.is_service, problem.need, False)
    return jobs[~np.isin(problem.need[jobs], problem.need[frozen & is_job])]


def _with_frozen_supply(problem: Problem, frozen: Layout) -> Choices:
    choices, jobs = problem.choices, problem.by_option[0]
    jobs = jobs[frozen.machine[jobs] != NONE]
    need, supply = problem.need[jobs], choices.supply[problem.jobs.option[jobs]]
    domain = problem.groups.domain[choices.needs.scope[need], frozen.machine[jobs]]
    return choices.replace(
        fixed=np.vstack([choices.fixed, np.column_stack([need, domain, supply])])
    )
