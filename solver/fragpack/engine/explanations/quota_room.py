"""Whether quotas keep out a gang that has room. The core says what counts, and what is left."""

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


def quota_shortfall(gang: Submission, rooms: State, quotas: State) -> QuotaRoom | None:
    """If `rooms` has room for enough members, but not within the other state's quotas.

    Unlike members have no one order to try them in, so their room is bounded by counting.
    """
    problem, needed = quotas.problem, gang.needed
    jobs, examples = problem.jobs.take(np.array(gang.jobs, int)), problem.machines.one_of_each_kind
    alike = Counter(zip(jobs.shape.tolist(), jobs.limit_set.tolist(), strict=True))
    by_kind = [_tightest(quotas, alike, [machine]) for machine in examples]
    if all(each.room >= needed for each in by_kind):
        return None
    room, on_one_kind = _room_by_kind(rooms, gang)
    within = np.minimum(room, [each.room for each in by_kind])
    combine = np.max if on_one_kind else np.sum
    if combine(room) < needed:
        return None
    if (most := int(combine(within))) < needed:
        roomiest_capped = np.where(within < room, room, 0).argmax()
        return by_kind[roomiest_capped]._replace(room=most)
    together = _tightest(quotas, alike, [examples[kind] for kind in np.flatnonzero(room)])
    return together if together.room < needed else None


def _tightest(state: State, alike: Counter[tuple[int, int]], machines: list[int]) -> QuotaRoom:
    """`alike` counts the jobs by shape and limits. Each holds the least that it could there."""
    amounts, available = dict[int, Counter[int]](), Counter[int]()
    for (shape, limit_set), count in alike.items():
        for limit in state.problem.limits.of_set(limit_set).tolist():
            if least := min(state.limits.amount(limit, shape, each, False) for each in machines):
                amounts.setdefault(limit, Counter())[least] += count
                open_to_it = (state.limits.available_to(limit_set, limit, m) for m in machines)
                available[limit] = max(available[limit], *open_to_it)
    tightest = QuotaRoom(alike.total(), NONE, NONE)
    if len(machines) > 1 or len({limit_set for _, limit_set in alike}) > 1:
        # They may draw on different reserves, and no more than all that are idle.
        for limit in available:
            idle = state.limits.taken(limit) - int(state.limits_used[limit])
            available[limit] = max(state.limits.available(limit), 0) + idle
    for limit, counts in amounts.items():
        room, left = alike.total() - counts.total(), available[limit]
        for amount, count in sorted(counts.items()):
            taken = min(count, left // amount)
            room, left = room + taken, left - taken * amount
        if room < tightest.room:
            tightest = QuotaRoom(room, limit, machines[0])
    return tightest


def _room_by_kind(state: State, gang: Submission) -> tuple[Ints, bool]:
    """No more of the jobs fit on each GPU kind; and whether they must all be on one."""
    problem, group, kind = state.problem, gang.group, state.problem.machines.gpu_kind
    by_machine, by_domain = room_for_members(state, gang.jobs)
    in_one_domain = np.zeros(kind.max() + 1, np.int64)
    np.maximum.at(in_one_domain, kind, by_domain[shared_domains(problem, group)])
    room = np.minimum(in_one_domain, np.bincount(kind, by_machine)).astype(np.int64)
    groups = problem.groups
    scopes = [
        groups.scope[s] for s in groups.spreads(group) if groups.kind[s] == Spread.SAME_GPU_TYPE
    ]
    # Cards of one type but two sizes are two kinds, and a gang may span both.
    return room, any(groups.domain[scope].max() == kind.max() for scope in scopes)
