"""The rules other than room, as arrays: eligibility, groups, limits and choices."""

from collections.abc import Hashable
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from fragpack_heuristics.arrays import NONE, Bools, Floats, Ints, joined_ranges, owners
from fragpack_heuristics.tables import Frozen, Table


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
    APART = 5
    """No rule: in the domain with most members, each after the first costs `scatter_cost`."""
    SKEW = 6
    """A domain that gains has at most `size` more than the least; and moves keep to that."""


IN_ONE_DOMAIN = frozenset({Spread.SAME_LABEL, Spread.SAME_GPU_TYPE})
SCATTERING = (Spread.NEAR, Spread.APART)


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
    domain_count: Ints
    """Per scope, the domains that a skew counts, from 0 up. Some may have no machine."""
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

    def common_domains(self, scopes: tuple[int, ...]) -> Ints:
        """A number per machine, which is equal where the domains in all these scopes are."""
        if scopes not in self._common_domains:
            domains = np.zeros(self.domain.shape[1], np.int64)
            for scope in scopes:
                values = self.domain[scope].clip(0)
                if domains.any():
                    pairs = domains * (values.max() + 1) + values
                    values = np.unique(pairs, return_inverse=True)[1]
                domains = values
            domains.flags.writeable = False
            self._common_domains[scopes] = domains
        return self._common_domains[scopes]

    @cached_property
    def _common_domains(self) -> dict[tuple[int, ...], Ints]:
        return {}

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
    """What a limit counts, unless that is a column of a resource vector."""

    GPU = -1
    DISRUPTIONS = -2
    """One for each running job that is moved or evicted."""


UNCAPPED = 2**62


@dataclass(frozen=True)
class Limits(Frozen):
    """Counters over the whole cluster. One binds once any job adds more to it than at home.

    Those that count GPU form trees, in which each comes before the one above it. A job's set has
    all that are above its own.
    """

    measure: Ints
    cap: Ints
    above: Ints
    """The next limit up its tree, or NONE."""
    reserved: Ints
    """It counts as at least so much against those above, and work within that binds none."""
    guarantee: Ints
    """NONE without one."""
    depth: Ints
    """Of its quota in the instance's tree."""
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

    def sets_with(self, limits: Bools) -> Bools:
        """Per set, whether it has any of these."""
        return np.diff(np.append(0, limits[self.listed].cumsum())[self.start]) > 0

    def line_above(self, limit: int) -> list[int]:
        """From the next up."""
        line = []
        while (limit := int(self.above[limit])) != NONE:
            line.append(limit)
        return line

    @cached_property
    def has_guarantees(self) -> bool:
        return bool((self.guarantee != NONE).any())


@dataclass(frozen=True)
class Needs(Table):
    """A row for each service, and for each job with shapes."""

    demand: Ints
    """In units of supply. A job's is 1."""
    is_service: Bools
    """Otherwise, at most one of its options is in use."""
    scope: Ints
    """The scope of `Groups` of which it is to survive the loss of any domain, or NONE."""
    penalty: Floats
    """What it adds to the total when none of its demand is met; a share adds that share."""
    stage: Ints
    stage_cost: Floats

    def costing(self, kept: Bools) -> "Needs":
        """The others cost nothing."""
        return self.replace(penalty=self.penalty * kept, stage_cost=self.stage_cost * kept)


@dataclass(frozen=True)
class Choices(Frozen):
    """A need is met by the jobs of its options: one shape's members, or replicas that are alike.

    No replica of the batch may be placed that its service could do without.
    """

    needs: Needs
    need: Ints
    """Per option, ascending."""
    supply: Ints
    """Per option, of each of its jobs; at most the demand."""
    fixed: Ints
    """[n, (need, domain, supply)]: of the replicas that are no jobs of the problem."""

    @classmethod
    def none(cls) -> "Choices":
        whole, real = np.zeros(0, np.int64), np.zeros(0)
        needs = Needs(whole, np.zeros(0, bool), whole, real, whole, real)
        return cls(needs, whole, whole, np.zeros((0, 3), np.int64))

    def __len__(self) -> int:
        return len(self.needs)

    @cached_property
    def start(self) -> Ints:
        """Where each need's options start, and then their number."""
        return self.need.searchsorted(np.arange(len(self) + 1))

    def options_of(self, need: int) -> range:
        return range(self.start[need], self.start[need + 1])

    def with_options(self, options: Ints) -> "Choices":
        """Just these ascending options, and just their needs."""
        needs, need = np.unique(self.need[options], return_inverse=True)
        fixed = self.fixed[np.isin(self.fixed[:, 0], needs)]
        fixed[:, 0] = needs.searchsorted(fixed[:, 0])
        return Choices(self.needs.take(needs), need, self.supply[options], fixed)
