"""Finding an order in which a layout's moves can be carried out."""

import numpy as np
from fragpack_heuristics.spots import Occupancy

from fragpack_heuristics.arrays import NONE
from fragpack_heuristics.problem import Layout, Problem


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
