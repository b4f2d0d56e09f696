"""Emptying the machines that take the fewest moves, one after another."""

from collections.abc import Callable

import numpy as np

from fragpack_heuristics.arrays import NONE
from fragpack_heuristics.core import Ranking, State
from fragpack_heuristics.problem import Layout, Problem

MOST_FAILURES = 500


def drained(
    problem: Problem,
    layout: Layout,
    should_stop: Callable[[], bool] = lambda: False,
    most: int | None = None,
) -> Layout:
    """Each job of such a machine takes its best spot on the others, and that stays if it pays.

    With `most`, no more machines than that are emptied.
    """
    state = State(problem, layout)
    ranking, running = Ranking(state), problem.running
    pinned = np.unique(layout.machine[running[~problem.may_move[running]]])
    machines = np.setdiff1d(np.flatnonzero(state.job_counts * problem.activation), pinned)
    at_home = running[layout.machine[running] == problem.home[running]]
    moves = np.bincount(problem.home[at_home], minlength=problem.machine_count)[machines]
    load = (problem.slots - state.rooms.slots).sum(1)[machines]
    gain = problem.activation[machines] / (moves + 1e-3)
    order = np.lexsort((load, -gain))
    machines, budget = machines[order], moves[order].cumsum()
    # Machines that are soon to be emptied take no jobs, as long as the others have room.
    later = np.setdiff1d(
        np.flatnonzero(state.job_counts + (problem.activation == 0)),
        machines[budget <= problem.max_moves - state.moves][: most or len(machines) // 3],
    )
    failures = done = 0
    for machine in machines.tolist():
        if failures > MOST_FAILURES or done == most or should_stop():
            break
        jobs = sorted(state.jobs_on(machine), key=lambda job: -problem.gpu_size[problem.shape[job]])
        for job in jobs:
            state.lift(job)
        for job in jobs:
            ranking.restrict(later := later[later != machine])
            if not ranking.put_best(job, True):
                ranking.restrict(None)
                ranking.put_best(job, True)
            state.take_last_turn(job)
        emptied = not state.job_counts[machine] and (state.machines[jobs] != NONE).all()
        if emptied and state.no_worse(-problem.near_tie) and state.legal():
            state.commit()
            done += 1
        else:
            state.undo()
            failures += 1
    return state.layout()
