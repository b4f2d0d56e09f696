"""Emptying the machines that take the fewest moves, one after another."""

from collections.abc import Callable

import numpy as np

from fragpack_heuristics.arrays import NONE, Ints
from fragpack_heuristics.core import Ranking, State
from fragpack_heuristics.parameters import MOST_FAILED_DRAINS
from fragpack_heuristics.problem import Layout, Problem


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
    ranking = Ranking(state)
    machines, moves = _best_to_empty(state)
    # Machines that are soon to be emptied take no jobs, as long as the others have room.
    affordable = machines[moves.cumsum() <= problem.max_moves - state.moves]
    paid_for = np.flatnonzero((state.job_counts > 0) | (problem.machines.activation == 0))
    hosts = np.setdiff1d(paid_for, affordable[: most or len(machines) // 3])
    failures = done = 0
    for machine in machines.tolist():
        if failures > MOST_FAILED_DRAINS or done == most or should_stop():
            break
        jobs = sorted(state.jobs_on(machine), key=lambda job: -problem.gpu_size[job])
        hosts = hosts[hosts != machine]
        _rehouse(state, ranking, jobs, hosts)
        emptied = not state.job_counts[machine] and (state.machines[jobs] != NONE).all()
        if emptied and state.no_worse(-problem.near_tie) and state.legal():
            state.commit()
            done += 1
        else:
            state.undo()
            failures += 1
    return state.layout()


def _best_to_empty(state: State) -> tuple[Ints, Ints]:
    """The machines that could be emptied, by their saving per move; and each one's new moves."""
    problem = state.problem
    running, home, activation = problem.running, problem.jobs.home, problem.machines.activation
    pinned = state.machines[running[~problem.jobs.may_move[running]]]
    machines = np.setdiff1d(np.flatnonzero(state.job_counts * activation), pinned)
    at_home = running[state.machines[running] == home[running]]
    moves = np.bincount(home[at_home], minlength=problem.machine_count)[machines]
    load = (problem.machines.gpu - state.rooms.gpu_by_machine())[machines]
    order = np.lexsort((load, -activation[machines] / (moves + 1e-3)))
    return machines[order], moves[order]


def _rehouse(state: State, ranking: Ranking, jobs: list[int], hosts: Ints) -> None:
    """In an open trial, put each job on one of the hosts, or failing that anywhere."""
    for job in jobs:
        state.lift(job)
    for job in jobs:
        ranking.restrict(hosts)
        if not ranking.put_best(job, True):
            ranking.restrict(None)
            ranking.put_best(job, True)
        state.take_last_turn(job)
