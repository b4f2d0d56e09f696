"""Whether a state's moves can be made one at a time, in the order of their turns."""

from typing import TYPE_CHECKING

import cython

if not cython.compiled:
    from fragpack_heuristics.core.native import NONE, Bool, Int

    if TYPE_CHECKING:
        from fragpack_heuristics.core.state import State
    else:
        State = object  # It imports this module, and Cython wants no quoted types.


@cython.cfunc
@cython.nogil
def moves_in_order(state: State) -> Bool:
    """Whether the order still works on each machine that the trial touches."""
    for at in range(state.trial_machine_count if state.moves else 0):
        if not arrivals_fit(state, state.trial_machines[at]):
            return False
    # A job that had moved already, or was evicted, may now leave its home later.
    for at in range(state.trial_job_count if state.moves else 0):
        home = state.home[state.trial_jobs[at]]
        had_left: Bool = state.old_away[at] > 0 or (home != NONE and state.old_machine[at] == NONE)
        if had_left and not state.machine_in_trial[home] and not arrivals_fit(state, home):
            return False
    return True


@cython.cfunc
@cython.nogil
def arrivals_fit(state: State, machine: Int) -> Bool:
    """Whether each job that moves to the machine finds room at its turn.

    From the final room, the batch is taken away and the moves are undone from the last.
    """
    count: Int = 0
    job: Int = state.departed.first[machine]
    for _ in range(state.departed.size[machine]):
        if not state.job_in_trial[job]:
            count = _list_mover(state, count, job)
        job = state.departed.next[job]
    for at in range(state.trial_job_count):
        job = state.trial_jobs[at]
        if state.away[job] and state.home[job] == machine:
            count = _list_mover(state, count, job)
    if not count:
        return True
    state.rooms.copy(machine, state.scratch)
    job = state.hosts.first[machine]
    for _ in range(state.hosts.size[machine]):
        if not state.job_in_trial[job]:
            count = _list_arrival(state, count, job)
        job = state.hosts.next[job]
    for at in range(state.trial_job_count):
        job = state.trial_jobs[at]
        if state.machine[job] == machine:
            count = _list_arrival(state, count, job)
    for at in range(count):
        job = state.movers[at]
        if state.machine[job] == machine:
            if state.rooms.overfull(state.scratch):
                return False
            state.choose_own_slots(job)
            state.rooms.take(state.shape[job], state.scratch, -1)
        if state.home[job] == machine:
            state.choose_home_slots(job)
            state.rooms.take(state.shape[job], state.scratch, 1)
    return True


@cython.cfunc
@cython.nogil
def _list_arrival(state: State, count: Int, job: Int) -> Int:
    if state.home[job] == NONE:
        state.choose_own_slots(job)
        state.rooms.take(state.shape[job], state.scratch, -1)
    elif state.home[job] != state.machine[job]:
        return _list_mover(state, count, job)
    return count


@cython.cfunc
@cython.nogil
def _list_mover(state: State, count: Int, job: Int) -> Int:
    """Insert into `movers`, which has the last turn first."""
    at: Int = count
    while at and state.turn[state.movers[at - 1]] < state.turn[job]:
        state.movers[at] = state.movers[at - 1]
        at -= 1
    state.movers[at] = job
    return count + 1
