"""The rules other than room, as arrays: eligibility, groups, and limits."""

from collections.abc import Hashable
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from fragpack_heuristics.arrays import Bools, Ints, joined_ranges, owners
from fragpack_heuristics.tables import Frozen


@dataclass(frozen=True)
class Eligibility(Frozen):
    """Per restriction, the profiles that it allows, as ranges; never a table of all pairs."""

    profile_count: int
    start: Ints
    """Where each restriction's edges start, and then their number."""
    edges: Ints
    """Ascending within a restriction: the first profile of a range, then the one after its last."""

    def allows(self, restrictions: Ints, profiles: Ints) -> Bools:
        keys = restrictions * (self.profile_count + 1) + profiles
        return self._keys.searchsorted(keys, "right") % 2 == 1

    @cached_property
    def _keys(self) -> Ints:
        return owners(np.diff(self.start)) * (self.profile_count + 1) + self.edges


class Spread(IntEnum):
    """What a group asks of how many members each domain of a scope hosts."""

    MAX_PER_MACHINE = 0
    """At most `size`, in each domain that a member enters."""
    SAME_LABEL = 1
    SAME_GPU_TYPE = 2
    """These two: all in one domain."""
    SEGMENT = 3
    """A multiple of `size`."""
    NEAR = 4
    """No rule: each domain after the first costs `scatter_cost`."""


@dataclass(frozen=True)
class Groups(Frozen):
    """Each group has a least size and some spreads, which bind once a member is placed or moved.

    Evicting a member binds only the size. A scope parts the machines into domains: by a label, by
    GPU type, or each by itself.
    """

    min_placed: Ints
    fixed_count: Ints
    """Per group, the members that run and are no jobs of the problem."""
    start: Ints
    """Where each group's spreads start, and then their number."""
    kind: Ints
    """Per spread, a `Spread`."""
    scope: Ints
    size: Ints
    domain: Ints
    """[scope, machine]. A machine without the label has a negative domain of its own."""
    fixed: Ints
    """[n, (spread, domain)]: a row for each spread of each fixed member."""
    scatter_cost: float

    def __len__(self) -> int:
        return len(self.min_placed)

    def spreads(self, group: int) -> range:
        return range(self.start[group], self.start[group + 1])

    def rules_of(self, group: int) -> Hashable:
        """Equal for the groups that have the same spreads."""
        spreads = slice(self.start[group], self.start[group + 1])
        return tuple(column[spreads].tobytes() for column in (self.kind, self.scope, self.size))

    def rows_of(self, groups: Ints, machines: Ints) -> Ints:
        """The rows of `fixed` for members of these groups on these machines."""
        counts = np.diff(self.start)[groups]
        spreads = joined_ranges(self.start[groups], counts)
        return np.column_stack([spreads, self.domain[self.scope[spreads], machines.repeat(counts)]])

    @cached_property
    def owner(self) -> Ints:
        """Per spread, its group."""
        return owners(np.diff(self.start))

    @cached_property
    def loose(self) -> Bools:
        """Per group, whether members can come and go one by one, held only by a cap per machine."""
        others = np.bincount(self.owner, self.kind != Spread.MAX_PER_MACHINE, len(self))
        return (self.min_placed <= self.fixed_count + 1) & (others == 0)


class Measure(IntEnum):
    """What a limit counts. The first two are columns of a resource vector."""

    CPU = 0
    MEMORY = 1
    GPU = 2
    DISRUPTIONS = 3
    """One for each running job that is moved or evicted."""


@dataclass(frozen=True)
class Limits(Frozen):
    """Counters over the whole cluster. One binds once any job adds more to it than at home."""

    measure: Ints
    cap: Ints
    fixed: Ints
    """What the jobs that are not in the problem hold."""
    covers: Bools
    """[limit, GPU kind]: whether a job on such a machine counts. Disruptions always do."""
    quota: Ints
    """Per limit, the index of the instance's quota."""
    start: Ints
    """Where each set's limits start in `listed`, and then their number."""
    listed: Ints

    def __len__(self) -> int:
        return len(self.cap)

    def of_set(self, limit_set: int) -> Ints:
        return self.listed[self.start[limit_set] : self.start[limit_set + 1]]
