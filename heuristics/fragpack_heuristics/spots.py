"""The legal spots for a job on a cluster in some state, and their marginal scores."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from fragpack_heuristics.arrays import NONE, Floats, Ints
from fragpack_heuristics.problem import Layout, Problem, room_left

# Choices of slots tried for one job on one machine: all of them up to ten slots.
MAX_SLOT_CHOICES = 256


class Spots(NamedTuple):
    """Spots for one shape, one a row, and what each would leave free on its machine."""

    shape: int
    machine: Ints
    chosen: Ints
    """[spot, n]: the slots taken."""
    free: Ints
    slots: Ints


class Occupancy:
    """A layout together with what it leaves free, kept up to date job by job."""

    def __init__(self, problem: Problem, layout: Layout) -> None:
        self.problem = problem
        self.layout = layout.copy()
        self.free, self.slots, self.hosted = room_left(problem, layout)
        self.clock = 0
        self.changed_at = np.zeros(problem.machine_count, np.int64)
        """Per machine, the clock at its last change."""

    def put(self, job: int, machine: int, slots: Ints) -> None:
        self.layout.set(job, machine, slots)
        self._add(job, machine, slots, 1)

    def lift(self, job: int) -> None:
        """Take a job off its machine."""
        slots = self.layout.slots[job, : self.problem.slot_count[self.problem.shape[job]]]
        self._add(job, int(self.layout.machine[job]), slots.astype(np.int64), -1)
        self.layout.set(job, NONE, [])

    def _add(self, job: int, machine: int, slots: Ints, copies: int) -> None:
        problem, shape = self.problem, self.problem.shape[job]
        self.free[machine] -= copies * problem.demand[shape]
        self.slots[machine, slots] -= copies * problem.units[shape, problem.gpu_kind[machine]]
        self.hosted[machine] += copies
        self.clock += 1
        self.changed_at[machine] = self.clock

    def spots(self, shape: int, machines: Ints) -> Spots:
        """Every way to put the shape on these machines; of equal slots, the first. No groups."""
        problem = self.problem
        machines = machines[
            problem.fits(shape, machines, self.free[machines], self.slots[machines])
        ]
        units = problem.units[shape, problem.gpu_kind[machines]]
        row, chosen = _slot_choices(self.slots[machines], units, int(problem.slot_count[shape]))
        return self.after(shape, machines[row], chosen)

    def after(self, shape: int, machines: Ints, chosen: Ints) -> Spots:
        """The spots with these machines and slots, which must have room."""
        problem, slots = self.problem, self.slots[machines]
        units = problem.units[shape, problem.gpu_kind[machines]]
        slots[np.arange(len(machines))[:, None], chosen] -= units[:, None]
        return Spots(shape, machines, chosen, self.free[machines] - problem.demand[shape], slots)

    def fragmentation_change(self, spots: Spots) -> Floats:
        machines, count = spots.machine, len(spots.machine)
        both = self.problem.fragmentation(
            np.concatenate([machines, machines]),
            np.concatenate([spots.free, self.free[machines]]),
            np.concatenate([spots.slots, self.slots[machines]]),
        )
        return both[:count] - both[count:]

    def activation_change(self, spots: Spots) -> Floats:
        return self.problem.activation[spots.machine] * (self.hosted[spots.machine] == 0)


Scorer = Callable[[Occupancy, Spots], Floats]
"""Lower is better. A spot's score may depend on its own machine only."""


def marginal_score(occupancy: Occupancy, spots: Spots) -> Floats:
    """What each spot adds to the total, apart from saving the shape's penalty."""
    return occupancy.fragmentation_change(spots) + occupancy.activation_change(spots)


def _slot_choices(slots: Ints, units: Ints, count: int) -> tuple[Ints, Ints]:
    """Return a machine's row and `count` of its slots, for each choice that differs."""
    if count == 0 or not len(slots):
        return np.arange(len(slots)), np.zeros((len(slots), count), np.int64)
    usable = slots >= units[:, None]
    if count == 1:
        order = slots.argsort(axis=1, kind="stable")
        rows = np.arange(len(slots))[:, None]
        ordered = slots[rows, order]
        usable[rows, order[:, 1:]] &= ordered[:, 1:] != ordered[:, :-1]
        row, slot = usable.nonzero()
        return row, slot[:, None]
    all_equal = ((slots == slots.max(1)[:, None]) == usable).all(1)
    plain = np.flatnonzero(all_equal)
    row_parts = [plain]
    choice_parts = [np.argsort(~usable[plain], axis=1, kind="stable")[:, :count]]
    for mixed in np.flatnonzero(~all_equal):
        ascending = [int(s) for s in slots[mixed].argsort(kind="stable") if usable[mixed, s]]
        choices = _distinct_choices(ascending, slots[mixed].tolist(), count)
        listed = sorted(sorted(choice) for choice in islice(choices, MAX_SLOT_CHOICES))
        row_parts.append(np.full(len(listed), mixed))
        choice_parts.append(np.array(listed))
    return np.concatenate(row_parts), np.concatenate(choice_parts)


def _distinct_choices(ascending: list[int], free: list[int], count: int) -> Iterator[list[int]]:
    """Subsets of slots with different free amounts, tightest first."""
    if count == 0:
        yield []
        return
    for at, slot in enumerate(ascending[: len(ascending) - count + 1]):
        if at == 0 or free[slot] != free[ascending[at - 1]]:
            for rest in _distinct_choices(ascending[at + 1 :], free, count - 1):
                yield [slot, *rest]
