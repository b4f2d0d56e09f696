"""The compiled problem and its solutions, as arrays.

Running jobs that cannot move are already subtracted from the machines. All costs are weighted.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fragpack_heuristics.arrays import NONE, Bools, Floats, Ints, SlotIndices, group_rows
from fragpack_heuristics.estimate import Estimator

CPU, MEMORY = 0, 1
"""The first two columns of a resource vector; extra resources follow."""


@dataclass(frozen=True)
class GroupRule:
    """The rules of one group. They bind once a member is placed or moved."""

    min_placed: int
    max_per_machine: int | None
    domain: Ints | None
    """Per machine, the index of its value of the shared label, or NONE; None without that rule."""
    fixed_count: int
    """Members that run and cannot move."""
    fixed_on: Mapping[int, int]
    """How many of those each machine hosts."""
    fixed_domains: frozenset[int]
    """The domains that they are in."""


@dataclass(frozen=True)
class Problem:
    """Machines, shapes (jobs that are interchangeable) and jobs. Leaving all as it is, is legal."""

    free: Ints
    """[machine, resource]"""
    slots: Ints
    """[machine, slot]: free GPU units, padded with zeros."""
    gpu_kind: Ints
    profile: Ints
    """Per machine, its column of `eligible`. Machines of one profile have one GPU kind."""
    activation: Floats
    """Per machine, the cost of hosting any job; 0 where a fixed job already pays it."""

    demand: Ints
    """[shape, resource]"""
    units: Ints
    """[shape, GPU kind]: taken from each of the shape's slots."""
    slot_count: Ints
    eligible: Bools
    """[shape, profile]: GPU type, selectors, taints and cordons in one."""
    penalty: Floats
    """Per shape, the cost of leaving one job out; 0 for running jobs, which must stay placed."""
    group: Ints

    shape: Ints
    """Per job: first the batch, in file order, then the running jobs that may move."""
    urgency: Ints
    """Per job, its place in the greedy rule's order."""
    home: Ints
    """Per job, the machine where it runs now, or NONE for a job of the batch."""
    home_slots: SlotIndices
    """[job, n]: ascending, padded with NONE."""
    move_cost: Floats

    groups: tuple[GroupRule, ...]
    max_moves: int
    estimator: Estimator
    constant: float
    """The part of the total that no layout changes."""

    @property
    def machine_count(self) -> int:
        return len(self.free)

    @cached_property
    def batch(self) -> Ints:
        """The jobs of the batch, in the greedy rule's order."""
        jobs = np.flatnonzero(self.home == NONE)
        return jobs[np.argsort(self.urgency[jobs], kind="stable")]

    @cached_property
    def movable(self) -> Ints:
        return np.flatnonzero(self.home != NONE)

    @cached_property
    def gpu_size(self) -> Floats:
        """Per shape, its GPU units over all slots, on the kind where that is most."""
        return self.units.max(1, initial=0) * self.slot_count.astype(float)

    @cached_property
    def classes(self) -> tuple[Ints, Ints]:
        """Machines that are interchangeable, but for groups and homes: see `group_rows`."""
        return group_rows(self.profile, self.free, np.sort(self.slots), self.activation)

    def fragmentation(self, machines: Ints, free: Ints, slots: Ints) -> Floats:
        """The weighted estimate of these machines, were that much free on them."""
        return self.estimator(self.gpu_kind[machines], free[:, CPU], free[:, MEMORY], slots)

    def fits(self, shape: int, machines: Ints, free: Ints, slots: Ints) -> Bools:
        """Whether each of these machines, with that much free, can take a job of the shape."""
        large = slots >= self.units[shape, self.gpu_kind[machines]][:, None]
        return (
            self.eligible[shape, self.profile[machines]]
            & (free >= self.demand[shape]).all(1)
            & (large.sum(1) >= self.slot_count[shape])
        )


@dataclass(frozen=True)
class Layout:
    """Where each job of a problem is."""

    machine: Ints
    """NONE for a job that is left out."""
    slots: SlotIndices
    """[job, n]: ascending, padded with NONE."""
    turn: Ints
    """Moved jobs move in the order of their turns, then of their indices."""

    @classmethod
    def untouched(cls, problem: Problem) -> "Layout":
        """Nothing placed and nothing moved."""
        return cls(problem.home.copy(), problem.home_slots.copy(), np.zeros_like(problem.home))

    def copy(self) -> "Layout":
        return Layout(self.machine.copy(), self.slots.copy(), self.turn.copy())

    def set(self, job: int, machine: int, slots: Ints | SlotIndices | list[int]) -> None:
        """Put one job on ascending slots of a machine, or with NONE leave it out."""
        self.machine[job] = machine
        self.slots[job] = NONE
        self.slots[job, : len(slots)] = slots

    def moved(self, problem: Problem) -> Ints:
        """The running jobs that are not where they were, in the order in which they move."""
        away = (self.machine != problem.home) | (self.slots != problem.home_slots).any(1)
        jobs = np.flatnonzero(away & (problem.home != NONE))
        return jobs[np.argsort(self.turn[jobs], kind="stable")]


def room_left(problem: Problem, layout: Layout) -> tuple[Ints, Ints, Ints]:
    """Per machine: free resources, free slot units, and how many of the problem's jobs it hosts."""
    jobs = np.flatnonzero(layout.machine != NONE)
    machines, shapes = layout.machine[jobs], problem.shape[jobs]
    free, slots = problem.free.copy(), problem.slots.copy()
    np.subtract.at(free, machines, problem.demand[shapes])
    taken = layout.slots[jobs]
    row, column = np.nonzero(taken != NONE)
    units = problem.units[shapes, problem.gpu_kind[machines]]
    np.subtract.at(slots, (machines[row], taken[row, column]), units[row])
    return free, slots, np.bincount(machines, minlength=problem.machine_count)


def machine_costs(problem: Problem, layout: Layout) -> Floats:
    """Per machine, its weighted fragmentation and activation."""
    free, slots, hosted = room_left(problem, layout)
    everywhere = np.arange(problem.machine_count)
    return problem.fragmentation(everywhere, free, slots) + problem.activation * (hosted > 0)


def total(problem: Problem, layout: Layout) -> float:
    """The objective of a legal layout."""
    return float(
        problem.constant
        + machine_costs(problem, layout).sum()
        + problem.penalty[problem.shape[layout.machine == NONE]].sum()
        + problem.move_cost[layout.moved(problem)].sum()
    )
