"""Merging all that no rule tells apart: jobs into cohorts, and machines into zones.

Ranks, quotas and costs are a cohort's. Machines see only items: a shape, counted zone by zone.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fragpack_heuristics.arrays import NONE, Ints, first_places, group_rows, looked_up
from fragpack_heuristics.core import State
from fragpack_heuristics.problem import Layout, Problem
from fragpack_heuristics.rules import IN_ONE_DOMAIN, SCATTERING, UNCAPPED, Measure, Spread


class Item(NamedTuple):
    shape: int
    zoning: int
    """An index of `Cohorts.zonings`."""
    mover: int
    """Its one running job, if moves are ordered; or NONE."""


@dataclass
class Cohort:
    """Interchangeable submissions. Each is one job, or a gang that goes whole into one zone."""

    item: int
    """NONE for running jobs that cannot move."""
    group: int
    """NONE also if the group's rules hold by themselves."""
    limits: tuple[int, ...]
    """Those that can bind."""
    pooled: bool
    """Whether no rule asks which zones its submissions enter."""
    submissions: list[list[int]] = field(default_factory=list)
    """With options, those of alike needs come in the order of the needs."""

    @property
    def example(self) -> int:
        return self.submissions[0][0]

    @property
    def gang_size(self) -> int:
        return len(self.submissions[0])


class _Submission(NamedTuple):
    jobs: list[int]
    traits: Hashable
    """Equal for those that are interchangeable, their needs apart."""
    cohort: tuple[int, int, tuple[int, ...], bool]
    """The first fields of its `Cohort`."""


class Cohorts:
    """A problem's cohorts and items. With `merge_running` false, each running job is alone."""

    def __init__(self, problem: Problem, *, merge_running: bool, ordered: bool = False) -> None:
        self.problem, self._merge_running, self._ordered = problem, merge_running, ordered
        self._empty = State(problem, Layout.empty(problem))
        self._copies: dict[int, Ints] = {}
        self._hosts: dict[int, list[int]] = {}
        self._zone_hosts: dict[int, dict[int, int]] = {}
        self._zoning_of: dict[Hashable, int] = {}
        self._item_of: dict[Item, int] = {}
        self.zonings: list[Ints] = []
        """Each has a zone per machine; NONE where a label that the rules need is missing."""
        self.spreads: dict[int, list[int]] = {}
        """Per group that needs rules of its own, the spreads that can bind or cost."""
        self.available = list(map(State(problem).limits.available, range(len(problem.limits))))
        """Per limit, with nothing placed or moved."""
        self._binding: list[tuple[int, ...]] = []
        """Per set of limits, those that the jobs could take past their caps."""
        self.index = np.zeros(len(problem.jobs), np.int64)
        """Per job, its cohort."""
        self.all: list[Cohort] = []
        self.alike_needs: list[list[int]] = []
        """Needs whose options have the same cohorts. A service is alone."""

    def build(self) -> Iterator[None]:
        """In steps, between which it can be given up."""
        problem = self.problem
        yield from self._find_binding_limits()
        yield from self._merge()
        self.items = list(self._item_of)
        self.job_counts: dict[int, int] = defaultdict(int)
        """Per item."""
        for cohort in self.all:
            self.job_counts[cohort.item] += len(cohort.submissions) * cohort.gang_size
        self.copies = [
            self._shape_copies(item.shape).clip(max=self.job_counts[at])
            * (self.zonings[item.zoning] != NONE)
            for at, item in enumerate(self.items)
        ]
        """Per item and machine, the most jobs that could arrive."""
        self.residents: dict[int, list[int]] = defaultdict(list)
        for job, home in zip(
            problem.running.tolist(), problem.jobs.home[problem.running].tolist(), strict=True
        ):
            self.residents[home].append(job)

    def of(self, job: int) -> Cohort:
        return self.all[int(self.index[job])]

    def zone(self, item: int, machine: int) -> int:
        return int(self.zonings[self.items[item].zoning][machine])

    def host_in_zone(self, item: int, zone: int) -> int:
        """A machine that can take the item. Another of the zone may have a GPU type that cannot."""
        if item not in self._zone_hosts:
            machines = np.flatnonzero(self.copies[item])
            zones = self.zonings[self.items[item].zoning][machines]
            self._zone_hosts[item] = dict(zip(zones.tolist(), machines.tolist(), strict=True))
        return self._zone_hosts[item][zone]

    def room_by_zone(self, item: int) -> dict[int, int]:
        zones, copies = self.zonings[self.items[item].zoning], self.copies[item]
        room = np.bincount(zones[copies > 0], copies[copies > 0]).tolist()
        return {zone: int(count) for zone, count in enumerate(room) if count}

    def zone_choices(self) -> int:
        """About how many counts it takes to say which zones the submissions enter."""
        pools = Counter(cohort.item for cohort in self.all if not cohort.pooled)
        pools.update({cohort.item for cohort in self.all if cohort.pooled})
        del pools[NONE]
        return sum(
            count * len(np.unique(self.zonings[self.items[at].zoning][self.copies[at] > 0]))
            for at, count in pools.items()
        )

    def amount(self, limit: int, shape: int, machine: int) -> int:
        return int(self._empty.limits.amount(limit, shape, machine, False))

    def hosts(self, shape: int) -> list[int]:
        """A machine of each GPU kind on which the shape could arrive."""
        if shape not in self._hosts:
            machines = np.flatnonzero(self._shape_copies(shape))
            self._hosts[shape] = machines[
                first_places(self.problem.machines.gpu_kind[machines])
            ].tolist()
        return self._hosts[shape]

    def _shape_copies(self, shape: int) -> Ints:
        if shape not in self._copies:
            self._copies[shape] = self._empty.rooms.copies_by_machine(shape)
        return self._copies[shape]

    def _find_binding_limits(self) -> Iterator[None]:
        problem, limits = self.problem, self.problem.limits
        growth, jobs = [0] * len(limits), np.flatnonzero(problem.jobs.limit_set)
        given = problem.jobs.take(jobs)
        home_kind = looked_up(problem.machines.gpu_kind, given.home, NONE)
        kinds, examples = group_rows(given.shape, given.limit_set, home_kind, given.may_move)
        for job, count in zip(jobs[examples].tolist(), np.bincount(kinds).tolist(), strict=True):
            shape, home = int(problem.jobs.shape[job]), int(problem.jobs.home[job])
            hosts = self.hosts(shape) if home == NONE or problem.jobs.may_move[job] else []
            for limit in limits.of_set(problem.jobs.limit_set[job]).tolist():
                if limits.measure[limit] == Measure.DISRUPTIONS:
                    growth[limit] += count * (home != NONE)
                elif hosts:
                    most = max(self.amount(limit, shape, host) for host in hosts)
                    growth[limit] += count * max(most - self.amount(limit, shape, home), 0)
            yield
        binds = [more > max(left, 0) for more, left in zip(growth, self.available, strict=True)]
        # What is idle of a reserve counts above it, and a guarantee binds through evictions.
        for limit in np.flatnonzero(limits.reserved).tolist():
            if capped := [n for n in limits.line_above(limit) if limits.cap[n] != UNCAPPED]:
                for each in (limit, *capped):
                    binds[each] = True
        for limit_set in np.unique(given.limit_set[given.optional & (given.home != NONE)]).tolist():
            for limit in limits.of_set(limit_set).tolist():
                binds[limit] |= limits.guarantee[limit] != NONE
        self._binding = [
            tuple(limit for limit in limits.of_set(at).tolist() if binds[limit])
            for at in range(len(limits.start) - 1)
        ]

    def _merge(self) -> Iterator[None]:
        problem, described = self.problem, list[_Submission]()
        homes, shapes = problem.jobs.home.tolist(), problem.jobs.shape.tolist()
        standings = self._standings.tolist()
        costs = [
            c.tolist()
            for c in (
                problem.jobs.penalty,
                problem.jobs.stage_cost,
                problem.jobs.move_cost,
                problem.jobs.preference,
            )
        ]
        survives = looked_up(problem.choices.needs.scope, problem.need, NONE).tolist()
        may_move, optional = problem.jobs.may_move.tolist(), problem.jobs.optional.tolist()
        for jobs, group, spreads in self._submissions():
            job, item, place = jobs[0], NONE, None
            home, limits = homes[job], self._limits_of(job)
            enters = home == NONE or may_move[job]
            by_kind = enters and self._counts_by_kind(limits, shapes[job])
            if enters:
                mover = job if self._ordered and home != NONE else NONE
                key = Item(
                    shapes[job], self._zoning(spreads, survives[job], by_kind=by_kind), mover
                )
                item = self._item_of.setdefault(key, len(self._item_of))
            if home != NONE:
                domains = tuple(self.domain(spread, home) for spread in spreads)
                if survives[job] != NONE:
                    domains += (int(problem.groups.domain[survives[job], home]),)
                held = tuple(self.amount(limit, shapes[job], home) for limit in limits)
                if problem.limits.has_guarantees:
                    held += tuple(problem.limits.covers[limits, problem.machines.gpu_kind[home]])
                is_cut = problem.machines.is_cut[home]
                place = (shapes[job], domains, held, is_cut) if self._merge_running else job
            prices = tuple(sum(cost[member] for member in jobs) for cost in costs)
            traits = (item, group, limits, place, len(jobs), standings[job], optional[job], prices)
            pooled = group == NONE and not by_kind and survives[job] == NONE
            described.append(_Submission(jobs, traits, (item, group, limits, pooled)))
            yield
        found: dict[Hashable, int] = {}
        for submission, role in self._with_roles(described):
            if (kind := (submission.traits, role)) not in found:
                found[kind] = len(self.all)
                self.all.append(Cohort(*submission.cohort))
            self.index[submission.jobs] = found[kind]
            self.all[found[kind]].submissions.append(submission.jobs)

    def _with_roles(self, submissions: list[_Submission]) -> Iterator[tuple[_Submission, Hashable]]:
        """A submission with an option merges only with those of that option in alike needs."""
        problem, choices, needs = self.problem, self.problem.choices, self.problem.choices.needs
        by_need, options = defaultdict(list), problem.jobs.option.tolist()
        for submission in submissions:
            if (option := options[submission.jobs[0]]) == NONE:
                yield submission, None
            else:
                need = int(choices.need[option])
                by_need[need].append((submission, option - int(choices.start[need])))
        alike: dict[Hashable, list[int]] = defaultdict(list)
        for need, own in sorted(by_need.items()):
            kind: Hashable = need
            if not needs.is_service[need]:
                traits = tuple((each.traits, place) for each, place in own)
                kind = traits, needs.penalty[need], needs.stage_cost[need]
            alike[kind].append(need)
            yield from ((each, (alike[kind][0], place)) for each, place in own)
        self.alike_needs = list(alike.values())

    def _submissions(self) -> Iterator[tuple[list[int], int, list[int]]]:
        """Each one's jobs, the group whose rules it needs, and the spreads that zone it."""
        problem, groups = self.problem, self.problem.groups
        for job in problem.jobs.urgency.argsort().tolist():
            if problem.jobs.group[job] == NONE:
                yield [job], NONE, []
        for group in np.unique(problem.jobs.group[problem.jobs.group != NONE]).tolist():
            members = problem.members_of(group).tolist()
            spreads = [s for s in groups.spreads(group) if self._matters(s, members)]
            # With no more than this, a member that is placed or left completes the gang by itself.
            if not spreads and groups.min_placed[group] <= max(groups.fixed_count[group], 1):
                yield from (([job], NONE, []) for job in members)
            elif self._is_rigid(group, members, spreads):
                yield members, NONE, spreads
            else:
                self.spreads[group] = spreads
                yield from (([job], group, spreads) for job in members)

    def _matters(self, spread: int, members: list[int]) -> bool:
        problem, groups = self.problem, self.problem.groups
        if groups.kind[spread] in SCATTERING:
            return groups.scatter_cost > 0
        if not any(problem.jobs.home[job] == NONE or problem.jobs.may_move[job] for job in members):
            return False
        if groups.kind[spread] != Spread.MAX_PER_MACHINE:
            return True
        fixed = groups.fixed_count[groups.owner[spread]]
        shapes = set(problem.jobs.shape[members].tolist())
        most = len(members) + fixed
        if len(shapes) == 1 and not fixed:
            most = min(most, self._shape_copies(shapes.pop()).max(initial=0))
        return bool(most > groups.size[spread])

    def _is_rigid(self, group: int, members: list[int], spreads: list[int]) -> bool:
        """Whether the group is alike jobs of the batch that all go into one zone, or none does."""
        problem, groups = self.problem, self.problem.groups
        kinds = {groups.kind[spread] for spread in spreads}
        alike = {(int(problem.jobs.shape[job]), self._limits_of(job)) for job in members}
        shape, limits = min(alike)
        return bool(
            len(alike) == 1
            and len(set(problem.jobs.option[members].tolist())) == 1
            and len(set(self._standings[members].tolist())) == 1
            and kinds <= IN_ONE_DOMAIN
            and not groups.fixed_count[group]
            and groups.min_placed[group] == len(members)
            and (problem.jobs.home[members] == NONE).all()
            and (Spread.SAME_GPU_TYPE in kinds or not self._counts_by_kind(limits, shape))
        )

    @cached_property
    def _standings(self) -> Ints:
        """Per job, a number for its stage, and for what a guarantee sees of it."""
        jobs, guaranteed = self.problem.jobs, self.problem.is_guaranteed
        return group_rows(jobs.stage, jobs.rank * guaranteed, jobs.claim_depth)[0]

    def _limits_of(self, job: int) -> tuple[int, ...]:
        return self._binding[int(self.problem.jobs.limit_set[job])]

    def _counts_by_kind(self, limits: tuple[int, ...], shape: int) -> bool:
        return any(
            len({self.amount(limit, shape, host) for host in self.hosts(shape)}) > 1
            for limit in limits
        )

    def domain(self, spread: int, machine: int) -> int:
        groups = self.problem.groups
        return int(groups.domain[groups.scope[spread], machine])

    def _zoning(self, spreads: list[int], survives: int, *, by_kind: bool) -> int:
        """`survives` is a further scope, or NONE."""
        problem, groups = self.problem, self.problem.groups
        scopes = sorted({(int(groups.scope[s]), groups.kind[s] not in SCATTERING) for s in spreads})
        scopes += [] if survives == NONE else [(survives, False)]
        key = (*scopes, by_kind)
        if key not in self._zoning_of:
            self._zoning_of[key] = len(self.zonings)
            zones, _ = group_rows(
                problem.machines.gpu_kind * by_kind, *(groups.domain[scope] for scope, _ in scopes)
            )
            for scope, needed in scopes:
                zones[needed & (groups.domain[scope] < 0)] = NONE
            self.zonings.append(zones)
        return self._zoning_of[key]
