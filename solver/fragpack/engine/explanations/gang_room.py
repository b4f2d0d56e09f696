"""How many of a gang's waiting members fit, from the core's counts of copies and seats."""

from collections.abc import Iterator

import numpy as np

from fragpack.engine.explanations.submissions import Submission
from fragpack_heuristics.core import State
from fragpack_heuristics.gangs import room_for_members, shared_domains
from fragpack_heuristics.rules import Spread

_ORDER = (Spread.SAME_GPU_TYPE, Spread.SAME_LABEL, Spread.SEGMENT)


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
