"""A part of a problem, with everything else frozen where a layout has it."""

from dataclasses import dataclass, replace

import numpy as np

from fragpack_heuristics.arrays import NONE, Ints
from fragpack_heuristics.core import State
from fragpack_heuristics.problem import Cost, Layout, Problem
from fragpack_heuristics.rules import Groups

PER_SHAPE = ("demand", "units", "slot_count", "restriction")
PER_JOB = (
    "urgency", "group", "limit_set", "penalty", "stage", "stage_cost", "optional", "home",
    "home_slots", "may_move", "move_cost",
)  # fmt: skip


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
        merged.machine[self.jobs] = np.append(self.machines, NONE)[layout.machine]
        merged.slots[self.jobs] = layout.slots
        return merged


def subproblem(problem: Problem, layout: Layout, machines: Ints, jobs: Ints) -> Subproblem:
    """Reopen some jobs of the batch, each unplaced or on one of `machines`.

    Running jobs stay where the layout has them, so its order of moves stays good. Placed members
    of a gang stay frozen too, unless the layout has changed no other member of it.
    """
    jobs = _without_needed_members(problem, layout, jobs)
    frozen = layout.copy()
    frozen.machine[jobs] = NONE
    state = State(problem, frozen)
    local = np.full(problem.machine_count + 1, NONE)
    local[machines] = np.arange(len(machines))
    part = replace(
        with_jobs(problem, jobs),
        free=state.rooms.free[machines],
        slots=state.rooms.slots[machines],
        gpu_kind=problem.gpu_kind[machines],
        profile=problem.profile[machines],
        activation=np.where(state.job_counts > 0, 0.0, problem.activation)[machines],
        groups=_with_frozen(problem, frozen, machines, np.unique(problem.group[jobs])),
        limits=replace(problem.limits, fixed=state.limits_used.copy()),
        max_moves=0,
        offset=Cost((0.0,) * problem.stage_count, 0.0),
    )
    start = Layout(local[layout.machine[jobs]], layout.slots[jobs], layout.turn[jobs])
    return Subproblem(part, start, machines, jobs, layout)


def with_jobs(problem: Problem, jobs: Ints) -> Problem:
    """The problem with just these jobs, which may repeat, and just their shapes."""
    shapes, shape = np.unique(problem.shape[jobs], return_inverse=True)
    fields = {name: getattr(problem, name)[shapes] for name in PER_SHAPE}
    fields |= {name: getattr(problem, name)[jobs] for name in PER_JOB}
    return replace(problem, shape=shape, **fields)


def _without_needed_members(problem: Problem, layout: Layout, jobs: Ints) -> Ints:
    if not len(problem.groups):
        return jobs
    changed = (layout.machine == NONE) != (problem.home == NONE)
    changed[layout.moved(problem)] = True
    changed[jobs] = False
    bound = np.append(~problem.groups.loose, False)
    bound[np.setdiff1d(np.arange(len(problem.groups)), problem.group[changed])] = False
    return jobs[~bound[problem.group[jobs]] | (layout.machine[jobs] == NONE)]


def _with_frozen(problem: Problem, frozen: Layout, machines: Ints, reopened: Ints) -> Groups:
    groups = problem.groups
    members = np.flatnonzero(
        np.isin(problem.group, reopened) & (problem.group != NONE) & (frozen.machine != NONE)
    )
    added = groups.rows_of(problem.group[members], frozen.machine[members])
    return replace(
        groups,
        fixed_count=groups.fixed_count + np.bincount(problem.group[members], minlength=len(groups)),
        domain=np.ascontiguousarray(groups.domain[:, machines]),
        fixed=np.vstack([groups.fixed[np.isin(groups.owner[groups.fixed[:, 0]], reopened)], added]),
    )
