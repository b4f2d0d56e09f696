"""Making a layout's moves fit to propose: in an order that works, and none that buys nothing."""

import math

import numpy as np

from fragpack_heuristics.arrays import NONE
from fragpack_heuristics.problem import Layout, Problem, room_left, total
from fragpack_heuristics.spots import Occupancy


def find_order(problem: Problem, layout: Layout) -> bool:
    """Set the turns by making whichever move has room, until none is left or none can go.

    An order that already works is kept. Another may be missed.
    """
    pending = layout.moved(problem).tolist()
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


def without_idle_moves(problem: Problem, layout: Layout) -> Layout:
    """Undo, last first, each move that the layout is as good and as legal without."""
    for job in layout.moved(problem)[::-1].tolist():
        trial = layout.copy()
        trial.set(job, int(problem.home[job]), problem.home_slots[job])
        free, slots, _ = room_left(problem, trial)
        if free.min() < 0 or slots.min() < 0 or not _group_lets_stay(problem, trial, job):
            continue
        before, after = total(problem, layout), total(problem, trial)
        no_worse = after <= before or math.isclose(after, before, rel_tol=1e-12)
        if no_worse and find_order(problem, trial):
            layout = trial
    return layout


def _group_lets_stay(problem: Problem, layout: Layout, job: int) -> bool:
    """Whether its group's rules, met while the job moved, still are with the job at home."""
    group = problem.group[problem.shape]
    members = (group == group[job]) & (layout.machine != NONE)
    changed = problem.home == NONE
    changed[layout.moved(problem)] = True
    entered, home = layout.machine[members & changed], int(problem.home[job])
    if group[job] == NONE or not len(entered):
        return True
    rule = problem.groups[group[job]]
    if rule.domain is not None and rule.domain[home] != rule.domain[entered[0]]:
        return False
    at_home = rule.fixed_on.get(home, 0) + int((layout.machine[members] == home).sum())
    return rule.max_per_machine is None or home not in entered or at_home <= rule.max_per_machine
