"""From the solver's counts back to a layout."""

from collections import Counter
from collections.abc import Callable

from ortools.sat.python.cp_model import IntVar

from fragpack.engine.exact.direct.moves import find_order
from fragpack.engine.exact.direct.variables import Variables
from fragpack_heuristics.problem import Layout


def read_layout(variables: Variables, value: Callable[[IntVar], int]) -> Layout | None:
    """The solution as a layout; None if the model left moves unordered and no order is found."""
    layout = Layout.untouched(variables.problem)
    waiting = [iter(lot.jobs) for lot in variables.lots]
    for machine in variables.machines:
        jobs = {
            at: [next(waiting[at]) for _ in range(value(count))]
            for at, count in machine.arrivals.items()
        }
        for job in (job for lot in jobs.values() for job in lot):
            layout.set(job, machine.index, [])
        flowing = [share for flow in machine.flows for share in flow.paths(value)]
        for cut, shares in machine.shares.items():
            undealt = {slot: value(share) for slot, share in shares.items()}
            undealt |= Counter(slot for slot, units in flowing if units == cut.units)
            for at in machine.lots_by_cut[cut]:
                for job in jobs[at]:
                    layout.set(job, machine.index, _deal(undealt, variables.slot_count(at)))
    for at, turn in variables.turns.items():
        layout.turn[variables.lots[at].jobs[0]] = value(turn)
    return layout if find_order(variables.problem, layout) else None


def _deal(undealt: dict[int, int], slot_count: int) -> list[int]:
    """Taking from the slots with the most shares leaves distinct ones for each later job."""
    slots = sorted(undealt, key=lambda slot: -undealt[slot])[:slot_count]
    for slot in slots:
        undealt[slot] -= 1
    return sorted(slots)
