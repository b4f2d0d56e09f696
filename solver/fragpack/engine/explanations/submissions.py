"""Jobs that must start together, and how many of them the rules leave room for."""

from collections import Counter
from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np

from fragpack_heuristics.arrays import NONE, Ints
from fragpack_heuristics.core import State
from fragpack_heuristics.gangs import room_for_members, shared_domains
from fragpack_heuristics.rules import Spread

_ORDER = (Spread.SAME_GPU_TYPE, Spread.SAME_LABEL, Spread.SEGMENT)


class Submission(NamedTuple):
    """A job by itself, or the waiting members of a gang."""

    jobs: list[int]
    needed: int
    """How many of them must start."""
    group: int
    present: int
    """The group's members that are on the cluster."""
    is_gang: bool
    key: tuple[Hashable, ...]
    """The group's rules, what the jobs ask for, and last their quotas."""


def submission_of(state: State, group: int) -> Submission:
    """The group's waiting members. They are no gang if each could start alone."""
    problem, groups = state.problem, state.problem.groups
    members = problem.members_of(group)
    on_cluster = state.machines[members] != NONE
    jobs = members[~on_cluster & (problem.home[members] == NONE)]
    present = int(groups.fixed_count[group] + on_cluster.sum())
    spreads = slice(groups.start[group], groups.start[group + 1])
    kinds, sizes = groups.kind[spreads], groups.size[spreads]
    rules = (
        group if present else (kinds.tobytes(), groups.scope[spreads].tobytes(), sizes.tobytes())
    )
    needed = max(state.groups.missing(group), 1)
    is_gang = needed > 1 or bool((sizes[kinds == Spread.SEGMENT] > 1).any())
    key = rules, needed, problem.shape[jobs].tobytes(), problem.limit_set[jobs].tobytes()
    return Submission(jobs.tolist(), needed, group, present, is_gang, key)


def alone(state: State, job: int, members: Submission | None) -> Submission:
    """One job, which may be one of these members."""
    problem = state.problem
    rules = members.key[0] if members else None
    key = rules, int(problem.shape[job]), int(problem.limit_set[job])
    return Submission([job], 1, int(problem.group[job]), 0, False, key)


def room_for_gang(state: State, gang: Submission) -> int:
    """No more members fit under all the group's rules. For alike members, so many do."""
    return _room_under(state, gang, list(state.problem.groups.spreads(gang.group)))


def room_by_rule(state: State, gang: Submission) -> Iterator[tuple[Spread | None, int]]:
    """The room under the cap per machine alone, and then with each further rule added."""
    groups = state.problem.groups
    spread_of = {groups.kind[spread]: spread for spread in groups.spreads(gang.group)}
    spreads = [spread for kind, spread in spread_of.items() if kind == Spread.MAX_PER_MACHINE]
    yield None, _room_under(state, gang, spreads)
    for kind in _ORDER:
        if kind in spread_of:
            spreads.append(spread_of[kind])
            yield kind, _room_under(state, gang, spreads)


def _room_under(state: State, gang: Submission, spreads: list[int]) -> int:
    groups = state.problem.groups
    by_machine, by_domain = room_for_members(state, gang.jobs, spreads)
    spread = next((each for each in spreads if groups.kind[each] == Spread.SEGMENT), None)
    if spread is None or not len(machines := np.flatnonzero(by_machine)):
        return int(by_domain.max())
    size, labels = int(groups.size[spread]), groups.domain[groups.scope[spread], machines]
    domains = shared_domains(state.problem, gang.group, spreads)[machines]
    _, first, cell = np.unique(
        domains * (labels.max() + 1) + labels, return_index=True, return_inverse=True
    )
    present = np.zeros_like(first)
    if gang.present:
        present[:] = [state.groups.members_in(spread, m) for m in machines[first].tolist()]
    whole = (np.bincount(cell, by_machine[machines]) + present) // size * size - present
    room = np.minimum(by_domain, np.bincount(domains[first], whole.clip(0), len(by_domain))).max()
    return max(int(room + gang.present) // size * size - gang.present, 0)


class QuotaRoom(NamedTuple):
    """No more than `room` of some jobs fit their quotas. `limit` stops the next on `machine`."""

    room: int
    limit: int
    machine: int


class Quotas:
    """Limits see only a machine's GPU kind, so one machine stands for each kind."""

    def __init__(self, state: State) -> None:
        self._state, self._problem = state, state.problem
        self._examples: list[int] = np.unique(state.problem.gpu_kind, return_index=True)[1].tolist()

    def shortfall(self, submission: Submission, rooms: State) -> QuotaRoom | None:
        """If `rooms` has room for enough of the jobs, but not within this state's quotas."""
        problem, needed = self._problem, submission.needed
        sets = problem.limit_set[submission.jobs]
        if not sets.any():
            return None
        alike = Counter(zip(problem.shape[submission.jobs].tolist(), sets.tolist(), strict=True))
        found = [self._tightest(alike, [machine]) for machine in self._examples]
        if all(each.room >= needed for each in found):
            return None
        room, one_kind = _room_by_kind(rooms, submission)
        within = np.minimum(room, [each.room for each in found])
        combine = np.max if one_kind else np.sum
        if combine(room) < needed:
            return None
        if (most := int(combine(within))) < needed:
            return found[np.where(within < room, room, 0).argmax()]._replace(room=most)
        together = self._tightest(alike, [self._examples[kind] for kind in np.flatnonzero(room)])
        return together if together.room < needed else None

    def _tightest(self, alike: Counter[tuple[int, int]], machines: list[int]) -> QuotaRoom:
        """Each job counts with the least that it would hold on any of these machines."""
        limits, counters = self._problem.limits, self._state.limits
        amounts: dict[int, Counter[int]] = {}
        for (shape, limit_set), count in alike.items():
            for limit in limits.of_set(limit_set).tolist():
                least = min(counters.amount(limit, shape, machine, False) for machine in machines)
                if least:
                    amounts.setdefault(limit, Counter())[least] += count
        tightest = QuotaRoom(alike.total(), NONE, NONE)
        for limit, counts in amounts.items():
            room, left = alike.total() - counts.total(), left_under(self._state, limit)
            for amount, count in sorted(counts.items()):
                taken = min(count, left // amount)
                room, left = room + taken, left - taken * amount
            if room < tightest.room:
                tightest = QuotaRoom(room, limit, machines[0])
        return tightest


def left_under(state: State, limit: int) -> int:
    return max(int(state.problem.limits.cap[limit] - state.limits_used[limit]), 0)


def _room_by_kind(state: State, submission: Submission) -> tuple[Ints, bool]:
    """No more of the jobs fit on each GPU kind; and whether they must all be on one."""
    problem, group = state.problem, submission.group
    kinds = int(problem.gpu_kind.max()) + 1
    if group == NONE:
        fitting = state.rooms.fitting(int(problem.shape[submission.jobs[0]]))
        return np.bincount(problem.gpu_kind[fitting], minlength=kinds), False
    by_machine, by_domain = room_for_members(state, submission.jobs)
    in_one_domain = np.zeros(kinds, np.int64)
    np.maximum.at(in_one_domain, problem.gpu_kind, by_domain[shared_domains(problem, group)])
    room = np.minimum(in_one_domain, np.bincount(problem.gpu_kind, by_machine)).astype(np.int64)
    return room, Spread.SAME_GPU_TYPE in problem.groups.kind[problem.groups.spreads(group)]
