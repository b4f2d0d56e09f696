"""The compiled problem and its solutions, as arrays.

Running jobs that can neither move nor be evicted are already subtracted from the machines.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fragpack_heuristics.arrays import (
    NONE,
    Bools,
    Floats,
    Ints,
    SlotIndices,
    first_places,
    group_rows,
)
from fragpack_heuristics.estimate import Estimator
from fragpack_heuristics.rules import Eligibility, Groups, Limits

CPU, MEMORY = 0, 1
"""The first two columns of a resource vector; extra resources follow."""
ROUNDING = 1e-12
"""Sums of costs that differ by less than this share are equal."""


class Cost(NamedTuple):
    """What a layout is judged by: each stage in turn, and then the total."""

    stages: tuple[float, ...]
    total: float

    @property
    def levels(self) -> tuple[float, ...]:
        return (*self.stages, self.total)

    def compare(self, other: "Cost") -> int:
        """Negative if this is the better one, and 0 if neither is."""
        for own, theirs in zip(self.levels, other.levels, strict=True):
            if abs(own - theirs) > ROUNDING * max(abs(own), abs(theirs)):
                return -1 if own < theirs else 1
        return 0


@dataclass(frozen=True)
class Problem:
    """Machines, shapes and jobs. Leaving all as it is, is legal.

    A shape is what a job asks of a machine. Costs that join the total are weighted, never negative,
    and scaled so that a slot is worth about a thousand whatever the instance's units.
    """

    free: Ints
    """[machine, resource]"""
    slots: Ints
    """[machine, slot]: free GPU units, padded with zeros."""
    gpu_kind: Ints
    profile: Ints
    """Machines of one profile have one GPU kind, and are open to the same shapes."""
    activation: Floats
    """Per machine, the cost of hosting any job; 0 where a fixed job already pays it."""

    demand: Ints
    """[shape, resource]"""
    units: Ints
    """[shape, GPU kind]: taken from each of the shape's slots."""
    slot_count: Ints
    restriction: Ints
    """Per shape, its row of `eligibility`."""

    shape: Ints
    """Per job: first the batch, in file order, then the running jobs that a plan may change."""
    urgency: Ints
    """Per job, its place in the greedy rule's order."""
    group: Ints
    limit_set: Ints
    """Per job, its row of `limits`; row 0 has none."""
    penalty: Floats
    """What it adds to the total when it is left out; 0 for a running job."""
    stage: Ints
    """The stage that counts it when it is left out or evicted, or NONE."""
    stage_cost: Floats
    optional: Bools
    """Whether it may be left out or evicted."""
    home: Ints
    """The machine where it runs now, or NONE for a job of the batch."""
    home_slots: SlotIndices
    """[job, n]: ascending, padded with NONE."""
    may_move: Bools
    move_cost: Floats

    eligibility: Eligibility
    groups: Groups
    limits: Limits
    max_moves: int
    estimator: Estimator

    unit: float
    offset: Cost
    """What no layout changes. A plan's total is `offset.total + unit × total`; stages just add."""

    @property
    def machine_count(self) -> int:
        return len(self.free)

    @property
    def stage_count(self) -> int:
        return len(self.offset.stages)

    @cached_property
    def batch(self) -> Ints:
        """The jobs of the batch, in the greedy rule's order."""
        jobs = np.flatnonzero(self.home == NONE)
        return jobs[np.argsort(self.urgency[jobs], kind="stable")]

    @cached_property
    def running(self) -> Ints:
        return np.flatnonzero(self.home != NONE)

    @cached_property
    def movable(self) -> Ints:
        return np.flatnonzero(self.may_move)

    @cached_property
    def members(self) -> tuple[Ints, Ints]:
        """The grouped jobs, group by group, and where each group starts among them."""
        jobs = np.flatnonzero(self.group != NONE)
        jobs = jobs[np.argsort(self.group[jobs], kind="stable")]
        return jobs, self.group[jobs].searchsorted(np.arange(len(self.groups) + 1))

    @cached_property
    def loose_jobs(self) -> Bools:
        """Per job, whether it can come and go by itself: see `Groups.loose`."""
        return np.append(self.groups.loose, True)[self.group]

    def members_of(self, group: int) -> Ints:
        jobs, start = self.members
        return jobs[start[group] : start[group + 1]]

    @cached_property
    def gpu_size(self) -> Floats:
        """Per shape, its GPU units over all slots, on the kind where that is most."""
        return self.units.max(1, initial=0) * self.slot_count.astype(float)

    @cached_property
    def classes(self) -> tuple[Ints, Ints]:
        """Machines that are interchangeable, but for groups and homes: see `group_rows`."""
        return group_rows(self.profile, self.free, np.sort(self.slots), self.activation)

    @cached_property
    def machine_of_each_kind(self) -> list[int]:
        """Limits see only a machine's GPU kind, so these stand for all machines there."""
        return first_places(self.gpu_kind).tolist()

    @cached_property
    def by_profile(self) -> tuple[Ints, Ints]:
        """The machines, profile by profile, and where each profile starts among them."""
        machines = np.argsort(self.profile, kind="stable")
        profiles = np.arange(self.eligibility.profile_count + 1)
        return machines, self.profile[machines].searchsorted(profiles)

    def eligible(self, shapes: Ints | int, machines: Ints | int) -> Bools:
        """GPU type, selectors, taints and cordons in one. The arguments broadcast."""
        return self.eligibility.allows(self.restriction[shapes], self.profile[machines])

    @cached_property
    def cost_scale(self) -> float:
        """A typical cost of misplacing one job."""
        slots = self.slots.max(1, initial=0) * self.estimator.at_stake[self.gpu_kind]
        if slots.any():
            return float(slots.max())
        for costs in (self.activation, self.penalty, self.move_cost):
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
    """[job, n]: ascending, padded with NONE."""
    turn: Ints
    """Moved jobs move in the order of their turns, then of their indices."""

    @classmethod
    def untouched(cls, problem: Problem) -> "Layout":
        """Nothing placed, moved or evicted."""
        return cls(problem.home.copy(), problem.home_slots.copy(), np.zeros_like(problem.home))

    @classmethod
    def empty(cls, problem: Problem) -> "Layout":
        """No job on any machine."""
        layout = cls.untouched(problem)
        layout.machine[:] = NONE
        return layout

    def copy(self) -> "Layout":
        return Layout(self.machine.copy(), self.slots.copy(), self.turn.copy())

    def set(self, job: int, machine: int, slots: Ints | SlotIndices | list[int]) -> None:
        """Put one job on ascending slots of a machine, or with NONE leave it out."""
        self.machine[job] = machine
        self.slots[job] = NONE
        self.slots[job, : len(slots)] = slots

    def require_real_spots(self, problem: Problem) -> None:
        """The compiled core does not check indices."""
        placed = self.machine != NONE
        slots, counts = self.slots[placed], problem.slot_count[problem.shape[placed]]
        wanted = np.arange(slots.shape[1]) < counts[:, None]
        if (
            self.slots.shape != problem.home_slots.shape
            or ((self.machine < NONE) | (self.machine >= problem.machine_count)).any()
            or (((slots < 0) | (slots > problem.slots.shape[1] - 1)) & wanted).any()
            or ((slots[:, 1:] <= slots[:, :-1]) & wanted[:, 1:]).any()
        ):
            raise ValueError("the layout names a machine or slots that do not exist")

    def moved(self, problem: Problem) -> Ints:
        """The running jobs that are on another spot, in the order in which they move."""
        jobs = problem.running[self.machine[problem.running] != NONE]
        away = self.machine[jobs] != problem.home[jobs]
        jobs = jobs[away | (self.slots[jobs] != problem.home_slots[jobs]).any(1)]
        return jobs[np.argsort(self.turn[jobs], kind="stable")]

    def evicted(self, problem: Problem) -> Ints:
        return problem.running[self.machine[problem.running] == NONE]
