"""Whether quotas keep out a job or a gang that has room. The core says what each job counts."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from fragpack.engine.explanations.submissions import Submission
from fragpack_heuristics.arrays import NONE, Ints
from fragpack_heuristics.core import State
from fragpack_heuristics.gangs import room_for_members, shared_domains
from fragpack_heuristics.rules import Spread


class QuotaRoom(NamedTuple):
    """No more than `room` of some jobs fit their quotas. `limit` stops the next on `machine`."""

    room: int
    limit: int
    machine: int


class Quotas:
    """Asks on one machine of each GPU kind."""

    def __init__(self, state: State) -> None:
        self._state, self._problem = state, state.problem
        self._examples = state.problem.machine_of_each_kind

    def shortfall(self, submission: Submission, rooms: State) -> QuotaRoom | None:
        """If `rooms` has room for enough of the jobs, but not within this state's quotas."""
        if not self._problem.limit_set[submission.jobs].any():
            return None
        if submission.is_gang:
            return self._for_gang(submission, rooms)
        return self._for_job(submission.jobs[0], rooms)

    def _for_job(self, job: int, rooms: State) -> QuotaRoom | None:
        limits = [self._state.closing_limit(job, machine) for machine in self._examples]
        if all(limit == NONE for limit in limits):
            return None
        problem = self._problem
        hosts = rooms.rooms.fitting(int(problem.shape[job]))
        if (group := int(problem.group[job])) != NONE:
            hosts = hosts & (rooms.groups.seats_by_machine(group) > 0)
        by_kind = np.bincount(problem.gpu_kind[hosts], minlength=len(limits))
        if not by_kind.any() or any(limits[kind] == NONE for kind in np.flatnonzero(by_kind)):
            return None
        return QuotaRoom(0, limits[by_kind.argmax()], self._examples[by_kind.argmax()])

    def _for_gang(self, gang: Submission, rooms: State) -> QuotaRoom | None:
        """Unlike members have no one order to try them in, so their room is bounded by counting."""
        problem, needed = self._problem, gang.needed
        shapes, sets = problem.shape[gang.jobs].tolist(), problem.limit_set[gang.jobs].tolist()
        alike = Counter(zip(shapes, sets, strict=True))
        found = [self._tightest(alike, [machine]) for machine in self._examples]
        if all(each.room >= needed for each in found):
            return None
        room, one_kind = _room_by_kind(rooms, gang)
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


def _room_by_kind(state: State, gang: Submission) -> tuple[Ints, bool]:
    """No more of the jobs fit on each GPU kind; and whether they must all be on one."""
    problem, group = state.problem, gang.group
    kinds = int(problem.gpu_kind.max()) + 1
    by_machine, by_domain = room_for_members(state, gang.jobs)
    in_one_domain = np.zeros(kinds, np.int64)
    np.maximum.at(in_one_domain, problem.gpu_kind, by_domain[shared_domains(problem, group)])
    room = np.minimum(in_one_domain, np.bincount(problem.gpu_kind, by_machine)).astype(np.int64)
    return room, Spread.SAME_GPU_TYPE in problem.groups.kind[problem.groups.spreads(group)]
