"""The machines, shapes and jobs of a problem, as tables that can be cut and joined.

`slot_units` says what a card holds and what a job takes of one. Searches never read it: they ask
the methods here, or `Rooms` once jobs are on the machines.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fragpack_heuristics.arrays import (
    NONE,
    Bools,
    Floats,
    Ints,
    SlotIndices,
    first_places,
    group_rows,
)

CPU, MEMORY = 0, 1
"""The first two columns of a resource vector; extra resources follow."""


@dataclass(frozen=True)
class Frozen:
    """Its arrays cannot be written to, so threads share them and what is cached stays true."""

    def __post_init__(self) -> None:
        for name, value in self._items():
            if isinstance(value, np.ndarray) and value.flags.writeable:
                view = value.view()
                view.flags.writeable = False
                object.__setattr__(self, name, view)

    def _items(self) -> Iterator[tuple[str, Any]]:
        return ((name, getattr(self, name)) for name in self.__dataclass_fields__)

    def replace(self, **changes: Any) -> Self:
        return replace(self, **changes)


@dataclass(frozen=True)
class Table(Frozen):
    """Each field is a column. A new one is cut and joined with the rest, with no further code."""

    def __len__(self) -> int:
        return len(next(self._items())[1])

    def take(self, rows: Ints | Bools | slice) -> Self:
        """These rows, which may repeat."""
        return type(self)(**{name: column[rows] for name, column in self._items()})

    def blank(self, count: int) -> Self:
        """So many rows of zeros, with columns as wide as these."""
        columns = self._items()
        return type(self)(**{name: np.zeros((count, *c.shape[1:]), c.dtype) for name, c in columns})

    def equals(self, other: Self) -> bool:
        return all(np.array_equal(column, getattr(other, name)) for name, column in self._items())

    @classmethod
    def joined(cls, tables: Sequence[Self]) -> Self:
        """The rows of all these tables. A column that is narrower in some is padded."""
        return cls(
            **{
                each.name: _stacked(
                    [getattr(table, each.name) for table in tables], each.metadata.get("padding", 0)
                )
                for each in fields(cls)
            }
        )


def _stacked(columns: list[NDArray[Any]], padding: int) -> NDArray[Any]:
    if columns[0].ndim == 2:
        width = max(column.shape[1] for column in columns)
        columns = [
            np.pad(column, ((0, 0), (0, width - column.shape[1])), constant_values=padding)
            for column in columns
        ]
    return np.concatenate(columns)


@dataclass(frozen=True)
class Machines(Table):
    """What each machine has free for the problem's jobs."""

    free: Ints
    """[machine, resource]"""
    slot_units: Ints
    """[machine, slot], padded with zeros."""
    cut: Ints
    """[machine, slot]: its row of the problem's `cuts`. Without cut cards there are no columns."""
    taken: Ints
    """As `cut`: the set of slices that are not free."""
    gpu_kind: Ints
    """The index of its GPU type."""
    profile: Ints
    """Machines of one profile have one GPU kind, and are open to the same shapes."""
    activation: Floats
    """The cost of hosting any job; 0 where a fixed job already pays it."""

    @property
    def most_slots(self) -> int:
        """At least 1."""
        return self.slot_units.shape[1]

    @cached_property
    def gpu(self) -> Ints:
        """Per machine, its free GPU units."""
        return self.slot_units.sum(1)

    @cached_property
    def largest_slot(self) -> Ints:
        return self.slot_units.max(1, initial=0)

    @cached_property
    def open_slots(self) -> Ints:
        """Per machine, how many of its slots have anything free."""
        return np.count_nonzero(self.slot_units, axis=1)

    @cached_property
    def is_cut(self) -> Bools:
        """Per machine."""
        return np.asarray(self.cut.any(1))

    @cached_property
    def slot_order(self) -> Ints:
        """[machine, place]: its slots, the largest first. In this order, a class looks alike."""
        if self.cut.size:
            return np.lexsort((self.cut, self.taken, -self.slot_units))
        return np.argsort(-self.slot_units, kind="stable")

    def with_slots_in_order(self) -> Self:
        by_slot = {"slot_units": self.slot_units, "cut": self.cut, "taken": self.taken}
        return self.replace(
            **{
                name: np.take_along_axis(column, self.slot_order, 1)
                for name, column in by_slot.items()
                if column.size
            }
        )

    def equal_slots(self, machine: int) -> list[list[int]]:
        """The machine's open slots, in sets that could hold the same jobs."""
        sets: dict[tuple[int, ...], list[int]] = {}
        for slot, units in enumerate(self.slot_units[machine].tolist()):
            if units:
                cut = self.cut[machine, slot : slot + 1], self.taken[machine, slot : slot + 1]
                sets.setdefault((units, *cut[0], *cut[1]), []).append(slot)
        return list(sets.values())

    def no_roomier_than(self, machine: int) -> Bools:
        """Per machine, whether any load of it would fit this one too, given one profile."""
        own = self.with_slots_in_order()
        has_less = (own.free <= own.free[machine]).all(1)
        has_less &= (own.slot_units <= own.slot_units[machine]).all(1)
        is_alike = (own.cut == own.cut[machine]) & (own.taken == own.taken[machine])
        return np.asarray(has_less & (is_alike | (own.cut == 0)).all(1))

    @cached_property
    def classes(self) -> tuple[Ints, Ints]:
        """Machines that are interchangeable, but for groups and homes: see `group_rows`."""
        slots: tuple[Ints, ...] = (np.sort(self.slot_units),)
        if self.cut.size:
            ordered = self.with_slots_in_order()
            slots += (ordered.cut, ordered.taken)
        return group_rows(self.profile, self.free, *slots, self.activation)

    @cached_property
    def twins(self) -> Ints:
        """Per machine, a number shared by those of its class that match it slot for slot."""
        return group_rows(self.classes[0], self.slot_units, self.cut, self.taken)[0]

    @cached_property
    def one_of_each_kind(self) -> list[int]:
        """Limits see only a machine's GPU kind, so these stand for all machines there."""
        return first_places(self.gpu_kind).tolist()


@dataclass(frozen=True)
class Shapes(Table):
    """What a job asks of a machine."""

    demand: Ints
    """[shape, resource]"""
    slot_units: Ints
    """[shape, GPU kind]: taken from each of its slots; 0 on a kind where it has no size."""
    slot_count: Ints
    mig_profile: Ints
    """A column of the problem's `cuts`, or NONE."""
    restriction: Ints
    """Its row of the problem's `eligibility`."""

    @cached_property
    def gpu_by_kind(self) -> Ints:
        """[shape, GPU kind]: its GPU units over all its slots."""
        return self.slot_units * self.slot_count[:, None]

    @cached_property
    def gpu_size(self) -> Floats:
        """Per shape, its GPU units on the kind where that is most."""
        return self.gpu_by_kind.max(1, initial=0).astype(float)

    @cached_property
    def by_share(self) -> Ints:
        """[GPU kind, place]: the shapes, from the least share of a slot up."""
        return np.ascontiguousarray(np.argsort(self.slot_units.T, kind="stable"))

    def share_slots_of(self, machines: Machines) -> Bools:
        """Per shape, whether it takes less than all of the largest slot."""
        return self.slot_units.max(1, initial=0) < machines.largest_slot.max(initial=0)

    def take_whole_slots_of(self, machines: Machines) -> bool:
        """Whether all slots are of one size, and every shape takes them whole."""
        sizes = np.setdiff1d(np.union1d(self.slot_units, machines.slot_units), [0])
        return len(sizes) <= 1 and not machines.cut.size

    def alike(self, *, resources: bool = True, restriction: bool = True) -> tuple[Ints, Ints]:
        """Shapes that ask the same of the GPUs, and of what else is named: see `group_rows`."""
        columns = [self.demand] * resources + [self.slot_units, self.slot_count, self.mig_profile]
        return group_rows(*columns, *[self.restriction] * restriction)


@dataclass(frozen=True)
class Jobs(Table):
    """First the batch, in file order, and then the running jobs that a plan may change."""

    shape: Ints
    urgency: Ints
    """Its place in the greedy rule's order."""
    group: Ints
    limit_set: Ints
    """Its row of the problem's `limits`; row 0 has none."""
    rank: Ints
    claim_depth: Ints
    """Once it is placed, it counts against the guarantees of less depth as if it had run before."""
    option: Ints
    """The option of the problem's `choices` that it belongs to, or NONE."""
    penalty: Floats
    """What it adds to the total when it is left out; 0 for a running job.

    A waiting job with an option adds nothing itself. Here and in `stage_cost`, it has the most that
    it could save its choice, which guides the searches.
    """
    preference: Floats
    """What it adds to the total when it is placed."""
    stage: Ints
    """The stage that counts it when it is left out or evicted, or NONE."""
    stage_cost: Floats
    optional: Bools
    """Whether it may be left out or evicted."""
    home: Ints
    """The machine where it runs now, or NONE for a job of the batch."""
    home_slots: SlotIndices = field(metadata={"padding": NONE})
    """[job, n]: ascending positions, padded with NONE."""
    may_move: Bools
    move_cost: Floats

    @classmethod
    def waiting(cls, shape: Ints, most_slots: int) -> Self:
        """Jobs of the batch with these shapes, under no rule and at no cost."""
        count = len(shape)
        return cls(
            shape=shape,
            urgency=np.arange(count),
            group=np.full(count, NONE),
            limit_set=np.zeros(count, np.int64),
            rank=np.zeros(count, np.int64),
            claim_depth=np.zeros(count, np.int64),
            option=np.full(count, NONE),
            penalty=np.zeros(count),
            preference=np.zeros(count),
            stage=np.full(count, NONE),
            stage_cost=np.zeros(count),
            optional=np.ones(count, bool),
            home=np.full(count, NONE),
            home_slots=np.full((count, most_slots), NONE, np.int16),
            may_move=np.zeros(count, bool),
            move_cost=np.zeros(count),
        )

    @property
    def most_slots(self) -> int:
        """The width of a layout's `slots`."""
        return self.home_slots.shape[1]
