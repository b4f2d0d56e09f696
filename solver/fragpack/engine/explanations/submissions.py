"""Jobs that must start together, and how many of them have room under their group's rules."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np

from fragpack_heuristics.arrays import NONE
from fragpack_heuristics.core import State
from fragpack_heuristics.gangs import in_whole_segments, room_for_members, shared_domains
from fragpack_heuristics.rules import Spread


class Submission(NamedTuple):
    """A job by itself, or the waiting members of a gang."""

    jobs: list[int]
    needed: int
    """How many of them must start."""
    group: int
    present: int
    """The group's members that are on the cluster."""
    is_gang: bool
    rules: Hashable
    """Equal for groups that ask the same of their waiting members."""
    shapes: bytes
    limit_sets: bytes

    @property
    def room_key(self) -> Hashable:
        """Submissions with equal keys have the same room."""
        return self.rules, self.is_gang, self.needed, self.shapes

    @property
    def key(self) -> Hashable:
        """And with these, the same quotas too."""
        return self.room_key, self.limit_sets


def submission_of(state: State, group: int) -> Submission:
    """The group's waiting members. They are no gang if each could start alone."""
    problem, groups = state.problem, state.problem.groups
    members = problem.members_of(group)
    on_cluster = state.machines[members] != NONE
    # The gang of one shape is asked about even while its job has another.
    is_a_shape = problem.party[members] >= len(groups)
    waits = np.where(is_a_shape, ~on_cluster, state.wanted(members))
    jobs = members[waits & (problem.jobs.home[members] == NONE)]
    present = int(groups.fixed_count[group] + on_cluster.sum())
    spreads = groups.spreads(group)
    has_segments = (groups.size[spreads][groups.kind[spreads] == Spread.SEGMENT] > 1).any()
    needed = int(state.groups.needed_by_group(np.array([group]))[0])
    return Submission(
        jobs=jobs.tolist(),
        needed=needed,
        group=group,
        present=present,
        is_gang=needed > 1 or bool(has_segments),
        rules=group if present else groups.rules_of(group),
        shapes=problem.jobs.shape[jobs].tobytes(),
        limit_sets=problem.jobs.limit_set[jobs].tobytes(),
    )


def alone(state: State, job: int, members: Submission | None) -> Submission:
    """One job, which may be one of these members."""
    jobs = state.problem.jobs
    return Submission(
        jobs=[job],
        needed=1,
        group=int(jobs.group[job]),
        present=0,
        is_gang=False,
        rules=members.rules if members else None,
        shapes=jobs.shape[job].tobytes(),
        limit_sets=jobs.limit_set[job].tobytes(),
    )


def room_for_gang(state: State, gang: Submission) -> int:
    """No more members fit under all the group's rules. For alike members, so many do."""
    return _room_under(state, gang, list(state.problem.groups.spreads(gang.group)))


def room_by_rule(state: State, gang: Submission) -> Iterator[tuple[Spread | None, int]]:
    """The room under the cap per machine alone, and then with each further rule added."""
    groups = state.problem.groups
    spread_of = {groups.kind[spread]: spread for spread in groups.spreads(gang.group)}
    spreads = [spread for kind, spread in spread_of.items() if kind == Spread.MAX_PER_MACHINE]
    yield None, _room_under(state, gang, spreads)
    for kind in (Spread.SAME_GPU_TYPE, Spread.SAME_LABEL, Spread.SEGMENT, Spread.SKEW):
        if kind in spread_of:
            spreads.append(spread_of[kind])
            yield kind, _room_under(state, gang, spreads)


def _room_under(state: State, gang: Submission, spreads: list[int]) -> int:
    groups = state.problem.groups
    by_machine, by_domain = room_for_members(state, gang.jobs, spreads)
    for skew in (each for each in spreads if groups.kind[each] == Spread.SKEW):
        by_domain = by_domain.clip(max=state.groups.room_under_skew(skew, by_machine))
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
    whole = in_whole_segments(np.bincount(cell, by_machine[machines]), present, size)
    room = np.minimum(by_domain, np.bincount(domains[first], whole.clip(0), len(by_domain))).max()
    return max(int(in_whole_segments(room, gang.present, size)), 0)
