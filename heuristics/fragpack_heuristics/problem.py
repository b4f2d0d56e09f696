"""The compiled problem and its solutions, as arrays.

Running jobs that can neither move nor be evicted are already subtracted from the machines.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fragpack_heuristics.arrays import NONE, Bools, Floats, Ints, SlotIndices, listed_by, looked_up
from fragpack_heuristics.cuts import MOST_SLICES, START_STEP, Cuts, slots_at
from fragpack_heuristics.estimate import Estimator
from fragpack_heuristics.rules import Choices, Eligibility, Groups, Limits
from fragpack_heuristics.tables import Frozen, Jobs, Machines, Shapes

ROUNDING = 1e-12
"""Sums of costs that differ by less than this share are equal."""


class Cost(NamedTuple):
    """What a layout is judged by: each stage in turn, and then the total."""

    stages: tuple[float, ...]
    total: float

    @property
    def levels(self) -> tuple[float, ...]:
        return (*self.stages, self.total)

    def is_within(self, stages: Sequence[float]) -> bool:
        """Whether each of the first stages is at most that, rounding apart."""
        pairs = zip(self.stages, stages, strict=False)
        return all(own <= most * (1 + ROUNDING) for own, most in pairs)

    def compare(self, other: "Cost") -> int:
        """Negative if this is the better one, and 0 if neither is."""
        for own, theirs in zip(self.levels, other.levels, strict=True):
            if abs(own - theirs) > ROUNDING * max(abs(own), abs(theirs)):
                return -1 if own < theirs else 1
        return 0


@dataclass(frozen=True)
class Problem(Frozen):
    """Machines, shapes and jobs, and the rules over them. Leaving all as it is, is legal.

    Costs that join the total are weighted, never negative, and scaled so that a slot is worth
    about a thousand whatever the instance's units.
    """

    machines: Machines
    shapes: Shapes
    cuts: Cuts
    jobs: Jobs
    eligibility: Eligibility
    groups: Groups
    limits: Limits
    choices: Choices
    max_moves: int
    estimator: Estimator

    unit: float
    offset: Cost
    """What no layout changes. A plan's total is `offset.total + unit × total`; stages just add."""

    def with_machines(self, rows: Ints) -> "Problem":
        """The problem on just these machines, which may repeat. Its jobs keep their homes."""
        domain = np.ascontiguousarray(self.groups.domain[:, rows])
        return self.replace(
            machines=self.machines.take(rows), groups=self.groups.replace(domain=domain)
        )

    def with_jobs(self, rows: Ints) -> "Problem":
        """The problem with just these jobs, which may repeat, and just their shapes and options."""
        jobs = self.jobs.take(rows)
        shapes, shape = np.unique(jobs.shape, return_inverse=True)
        options = np.unique(jobs.option[jobs.option != NONE])
        option = np.where(jobs.option == NONE, NONE, options.searchsorted(jobs.option))
        return self.replace(
            shapes=self.shapes.take(shapes),
            jobs=jobs.replace(shape=shape, option=option),
            choices=self.choices.with_options(options),
        )

    def without_choices(self) -> "Problem":
        """Each job stands for itself, and leaving it out costs the most that it could save."""
        plain = self.jobs.replace(option=np.full(len(self.jobs), NONE))
        return self.replace(jobs=plain, choices=Choices.none())

    def with_more_jobs(self, shapes: Shapes, jobs: Jobs) -> "Problem":
        """The problem with these jobs after its own. Their `shape` is a row of `shapes`."""
        jobs = jobs.replace(
            shape=len(self.shapes) + jobs.shape, urgency=len(self.jobs) + jobs.urgency
        )
        return self.replace(
            shapes=Shapes.joined([self.shapes, shapes]), jobs=Jobs.joined([self.jobs, jobs])
        )

    @property
    def machine_count(self) -> int:
        return len(self.machines.free)

    @property
    def stage_count(self) -> int:
        return len(self.offset.stages)

    @cached_property
    def batch(self) -> Ints:
        """The jobs of the batch, in the greedy rule's order."""
        jobs = np.flatnonzero(self.jobs.home == NONE)
        return jobs[np.argsort(self.jobs.urgency[jobs], kind="stable")]

    @cached_property
    def running(self) -> Ints:
        return np.flatnonzero(self.jobs.home != NONE)

    @cached_property
    def movable(self) -> Ints:
        return np.flatnonzero(self.jobs.may_move)

    @property
    def rations_moves(self) -> bool:
        """Whether more jobs may move than the budget allows."""
        return self.max_moves < len(self.movable)

    @cached_property
    def gpu_size(self) -> Floats:
        """Per job: see `Shapes.gpu_size`."""
        return self.shapes.gpu_size[self.jobs.shape]

    @cached_property
    def slot_count(self) -> Ints:
        """Per job."""
        return self.shapes.slot_count[self.jobs.shape]

    @cached_property
    def members(self) -> tuple[Ints, Ints]:
        """The grouped jobs, group by group, and where each group starts among them."""
        return listed_by(self.jobs.group, len(self.groups))

    def members_of(self, group: int) -> Ints:
        jobs, start = self.members
        return jobs[start[group] : start[group + 1]]

    @cached_property
    def by_option(self) -> tuple[Ints, Ints]:
        """As `members`, for the options."""
        return listed_by(self.jobs.option, len(self.choices.need))

    def jobs_of_option(self, option: int) -> Ints:
        jobs, start = self.by_option
        return jobs[start[option] : start[option + 1]]

    def jobs_of_need(self, need: int) -> Ints:
        (jobs, start), first = self.by_option, self.choices.start
        return jobs[start[first[need]] : start[first[need + 1]]]

    @cached_property
    def need(self) -> Ints:
        """Per job, the need that it supplies, or NONE."""
        return looked_up(self.choices.need, self.jobs.option, NONE)

    @cached_property
    def is_alternative(self) -> Bools:
        """Per job, whether it waits and has an option: leaving it out is no loss as such."""
        return (self.jobs.option != NONE) & (self.jobs.home == NONE)

    @cached_property
    def party(self) -> Ints:
        """Per job, a number for those that are placed together: a need's or a group's; or NONE.

        A job with shapes that is in a group goes with the group.
        """
        group = self.jobs.group
        spans_machines = looked_up(np.diff(self.by_option[1]) > 1, self.jobs.option, False)
        by_need = self.is_alternative & ((group == NONE) | spans_machines)
        return np.where(by_need, len(self.groups) + self.need, group)

    @cached_property
    def loose_jobs(self) -> Bools:
        """Per job, whether it can come and go by itself: see `Groups.loose`."""
        return looked_up(self.groups.loose, self.jobs.group, True)

    @cached_property
    def is_guaranteed(self) -> Bools:
        """Per job, whether it counts against a guarantee."""
        return self.limits.sets_with(self.limits.guarantee != NONE)[self.jobs.limit_set]

    @cached_property
    def may_justify(self) -> Bools:
        """Per job, whether placing it could be what lets its own quota lose another."""
        jobs, waits = self.jobs, self.jobs.home == NONE
        if not len(ranks := jobs.rank[self.is_guaranteed & jobs.optional & ~waits]):
            return np.zeros_like(waits)
        return self.is_guaranteed & waits & ((jobs.rank > ranks.min()) | (jobs.claim_depth > 0))

    @cached_property
    def by_profile(self) -> tuple[Ints, Ints]:
        """The machines, profile by profile, and where each profile starts among them."""
        profile = self.machines.profile
        machines = np.argsort(profile, kind="stable")
        profiles = np.arange(self.eligibility.profile_count + 1)
        return machines, profile[machines].searchsorted(profiles)

    def eligible(self, shapes: Ints | int, machines: Ints | int) -> Bools:
        """GPU type, selectors, taints and cordons in one. The arguments broadcast."""
        restrictions, profiles = self.shapes.restriction[shapes], self.machines.profile[machines]
        return self.eligibility.allows(restrictions, profiles)

    def stage_values(self, left_out: Ints | Bools) -> Floats:
        """Per stage, what it costs to leave out or evict these jobs, their needs apart."""
        stage, cost = self.jobs.stage[left_out], self.jobs.stage_cost[left_out]
        counted = (stage != NONE) & ~self.is_alternative[left_out]
        return np.bincount(stage[counted], cost[counted], self.stage_count).astype(float)

    @cached_property
    def cost_scale(self) -> float:
        """A typical cost of misplacing one job."""
        machines = self.machines
        stranded_slots = machines.largest_slot * self.estimator.stranded_cost[machines.gpu_kind]
        if stranded_slots.any():
            return float(stranded_slots.max())
        for costs in (machines.activation, self.jobs.penalty, self.jobs.move_cost):
            if costs.any():
                return float(np.median(costs[costs > 0]))
        return 1.0

    @property
    def near_tie(self) -> float:
        """Scores that are closer than this are equal."""
        return 1e-9 * self.cost_scale


@dataclass(frozen=True)
class Layout:
    """Where each job of a problem is."""

    machine: Ints
    """NONE for a job that is left out or evicted."""
    slots: SlotIndices
    """[job, n]: ascending positions, as `cuts.py` has them, padded with NONE."""
    turn: Ints
    """Moved jobs move in the order of their turns, then of their indices."""

    @classmethod
    def untouched(cls, problem: Problem) -> "Layout":
        """Nothing placed, moved or evicted."""
        return cls(
            problem.jobs.home.copy(),
            problem.jobs.home_slots.copy(),
            np.zeros_like(problem.jobs.home),
        )

    @classmethod
    def empty(cls, problem: Problem) -> "Layout":
        """No job on any machine."""
        layout = cls.untouched(problem)
        layout.machine[:] = NONE
        return layout

    def copy(self) -> "Layout":
        return Layout(self.machine.copy(), self.slots.copy(), self.turn.copy())

    def take(self, jobs: Ints) -> "Layout":
        """The layout of just these jobs."""
        return Layout(self.machine[jobs], self.slots[jobs], self.turn[jobs])

    def update(self, jobs: Ints, part: "Layout") -> None:
        """Put these jobs where a layout of just them has them."""
        self.machine[jobs], self.slots[jobs], self.turn[jobs] = part.machine, part.slots, part.turn

    def set(self, job: int, machine: int, slots: Ints | SlotIndices | list[int]) -> None:
        """Put one job on ascending slots of a machine, or with NONE leave it out."""
        self.machine[job] = machine
        self.slots[job] = NONE
        self.slots[job, : len(slots)] = slots

    def require_real_spots(self, problem: Problem) -> None:
        """The compiled core does not check indices."""
        placed = self.machine != NONE
        slots = self.slots[placed]
        wanted = np.arange(slots.shape[1]) < problem.slot_count[placed, None]
        if (
            self.slots.shape != problem.jobs.home_slots.shape
            or ((self.machine < NONE) | (self.machine >= problem.machine_count)).any()
            or (((slots < 0) | (slots >= START_STEP * MOST_SLICES)) & wanted).any()
            or ((slots_at(slots) >= problem.machines.most_slots) & wanted).any()
            or ((slots[:, 1:] <= slots[:, :-1]) & wanted[:, 1:]).any()
        ):
            raise ValueError("the layout names a machine or slots that do not exist")

    def moved(self, problem: Problem) -> Ints:
        """The running jobs that are on another spot, in the order in which they move."""
        jobs = problem.running[self.machine[problem.running] != NONE]
        away = self.machine[jobs] != problem.jobs.home[jobs]
        jobs = jobs[away | (self.slots[jobs] != problem.jobs.home_slots[jobs]).any(1)]
        return jobs[np.argsort(self.turn[jobs], kind="stable")]

    def evicted(self, problem: Problem) -> Ints:
        return problem.running[self.machine[problem.running] == NONE]
