"""The legal spots for a job on a cluster in some state, and their marginal scores."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from fragpack_heuristics.arrays import NONE, Bools, Floats, Ints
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
        self._distinct = _first_of_equals(self.slots)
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
        if len(slots):
            row = self.slots[machine]
            row[slots] -= copies * problem.units[shape, problem.gpu_kind[machine]]
            free = row.tolist()
            self._distinct[machine] = [n if free.index(n) == at else 0 for at, n in enumerate(free)]
        self.hosted[machine] += copies
        self.clock += 1
        self.changed_at[machine] = self.clock

    # These run once a job on a few rows, where `take` is several times faster than indexing.

    def spots(self, shape: int, machines: Ints) -> Spots:
        """Every way to put the shape on these machines; of equal slots, the first. No groups."""
        problem, count = self.problem, int(self.problem.slot_count[shape])
        if count == 1:
            units = problem.units[shape].take(problem.gpu_kind.take(machines))
            row, slot = (self._distinct.take(machines, 0) >= units[:, None]).nonzero()
            machines = machines.take(row)
            admitted = self._admit(shape, machines).nonzero()[0]
            return self.after(shape, machines.take(admitted), slot.take(admitted)[:, None])
        machines = machines[self._admit(shape, machines)]
        units = problem.units[shape].take(problem.gpu_kind.take(machines))
        row, chosen = _slot_choices(self.slots.take(machines, 0), units, count)
        return self.after(shape, machines.take(row), chosen)

    def _admit(self, shape: int, machines: Ints) -> Bools:
        admitted = self.problem.eligible[shape].take(self.problem.profile.take(machines))
        for enough in (self.free.take(machines, 0) >= self.problem.demand[shape]).T:
            admitted &= enough
        return admitted

    def after(self, shape: int, machines: Ints, chosen: Ints) -> Spots:
        """The spots with these machines and slots, which must have room."""
        problem, slots, free = (
            self.problem,
            self.slots.take(machines, 0),
            self.free.take(machines, 0),
        )
        if len(machines):
            units = problem.units[shape].take(problem.gpu_kind.take(machines))
            cells = chosen + np.arange(0, slots.size, slots.shape[1])[:, None]
            slots.put(cells, slots.take(cells) - units[:, None])
            free -= problem.demand[shape]
        return Spots(shape, machines, chosen, free, slots)

    def fragmentation_change(self, spots: Spots) -> Floats:
        machines, count = spots.machine, len(spots.machine)
        both = self.problem.fragmentation(
            np.concatenate([machines, machines]),
            np.concatenate([spots.free, self.free.take(machines, 0)]),
            np.concatenate([spots.slots, self.slots.take(machines, 0)]),
        )
        return both[:count] - both[count:]

    def activation_change(self, spots: Spots) -> Floats:
        return self.problem.activation.take(spots.machine) * (self.hosted.take(spots.machine) == 0)


Scorer = Callable[[Occupancy, Spots], Floats]
"""Lower is better. A spot's score may depend on its own machine only."""


def marginal_score(occupancy: Occupancy, spots: Spots) -> Floats:
    """What each spot adds to the total, apart from saving the shape's penalty."""
    return occupancy.fragmentation_change(spots) + occupancy.activation_change(spots)


def _first_of_equals(slots: Ints) -> Ints:
    """The free amounts, with 0 for a slot that repeats an earlier one of its machine."""
    order = slots.argsort(axis=1, kind="stable")
    ordered = np.take_along_axis(slots, order, 1)
    ordered[:, 1:][ordered[:, 1:] == ordered[:, :-1]] = 0
    distinct = np.empty_like(slots)
    np.put_along_axis(distinct, order, ordered, 1)
    return distinct


def _slot_choices(slots: Ints, units: Ints, count: int) -> tuple[Ints, Ints]:
    """Return a machine's row and `count` of its slots, for each choice that differs."""
    if count == 0 or not len(slots):
        return np.arange(len(slots)), np.zeros((len(slots), count), np.int64)
    usable = slots >= units[:, None]
    enough = usable.sum(1) >= count
    all_equal = ((slots == slots.max(1)[:, None]) == usable).all(1)
    plain = np.flatnonzero(enough & all_equal)
    row_parts = [plain]
    choice_parts = [np.argsort(~usable[plain], axis=1, kind="stable")[:, :count].reshape(-1, count)]
    for mixed in np.flatnonzero(enough & ~all_equal):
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
