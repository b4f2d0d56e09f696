"""From the solver's counts back to a layout."""

from collections import Counter
from collections.abc import Callable

import numpy as np
from ortools.sat.python.cp_model import IntVar

from fragpack.engine.cpsat.variables import Variables
from fragpack_heuristics.arrays import NONE
from fragpack_heuristics.problem import Layout, Problem
from fragpack_heuristics.spots import Occupancy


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
    return layout if variables.turns or _find_order(variables.problem, layout) else None


def _deal(undealt: dict[int, int], slot_count: int) -> list[int]:
    """Taking from the slots with the most shares leaves distinct ones for each later job."""
    slots = sorted(undealt, key=lambda slot: -undealt[slot])[:slot_count]
    for slot in slots:
        undealt[slot] -= 1
    return sorted(slots)


def _find_order(problem: Problem, layout: Layout) -> bool:
    """Set the turns by making whichever move has room, until none is left or none can go."""
    pending = layout.moved(problem).tolist()
    if not pending:
        return True
    state = Occupancy(problem, Layout.untouched(problem))
    while pending:
        blocked = [job for job in pending if not _try_move(state, layout, job)]
        if len(blocked) == len(pending):
            return False
        pending = blocked
    return True


def _try_move(state: Occupancy, target: Layout, job: int) -> bool:
    def go_to(machine: int, slots: list[int]) -> None:
        state.lift(job)
        state.put(job, machine, np.array([slot for slot in slots if slot != NONE], np.int64))

    machine = int(target.machine[job])
    go_to(machine, target.slots[job].tolist())
    if state.free[machine].min() < 0 or state.slots[machine].min() < 0:
        go_to(int(state.problem.home[job]), state.problem.home_slots[job].tolist())
        return False
    target.turn[job] = state.clock
    return True
