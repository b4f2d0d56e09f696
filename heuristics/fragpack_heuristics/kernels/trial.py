"""A trial: jobs are lifted and put down, and the result is then kept or undone.

Rooms and each job's machine change at once. Rings and the pool change only if the trial is kept.
"""

from fragpack_heuristics.arrays import NONE
from fragpack_heuristics.kernels.jit import inlined
from fragpack_heuristics.kernels.rooms import add_job, choose_slots, fragmentation, has_resources
from fragpack_heuristics.kernels.state import MAX_TRIAL_JOBS, State


@inlined
def machine_cost(state: State, machine: int) -> float:
    row = state.machines[machine]
    cost = fragmentation(state.tables, row.kind, state.rooms, machine, state.demand.shape[1])
    return cost + row.activation * (row.hosted > 0)


@inlined
def _occupy(state: State, job: int, machine: int, copies: int) -> None:
    row, counters = state.machines[machine], state.counters[0]
    if not row.in_trial:
        at = counters.trial_machines
        counters.trial_machines += 1
        row.in_trial = 1
        state.undo[at].machine, state.undo[at].machine_hosted = machine, row.hosted
        for column in range(state.rooms.shape[1]):
            state.rooms[len(state.machines) + at, column] = state.rooms[machine, column]
    shape = state.jobs[job].shape
    units, count = state.units[shape, row.kind], state.shapes[shape].slot_count
    add_job(state.rooms, machine, state.demand, shape, units, count, state.slots, job, copies)
    row.hosted += copies


@inlined
def lift(state: State, job: int) -> None:
    """Bring a job into the trial, off its machine; nothing happens to one that is in already."""
    row, counters = state.jobs[job], state.counters[0]
    at = counters.trial_jobs
    if row.in_trial or at == MAX_TRIAL_JOBS:
        return
    counters.trial_jobs += 1
    row.in_trial = 1
    entry = state.undo[at]
    entry.job, entry.job_machine, entry.job_away, entry.job_turn = (
        job,
        row.machine,
        row.away,
        row.turn,
    )
    for n in range(state.shapes[row.shape].slot_count):
        state.slots[2 * len(state.jobs) + at, n] = state.slots[job, n]
    if row.machine != NONE:
        _occupy(state, job, row.machine, -1)
        row.machine = NONE


@inlined
def put(state: State, job: int, machine: int) -> bool:
    """Put a lifted job on the machine if it fits. At home it takes its own slots if it can."""
    row, host = state.jobs[job], state.machines[machine]
    shape, first_slot = row.shape, state.demand.shape[1]
    if not has_resources(state.rooms, machine, state.demand, shape):
        return False
    units, count = state.units[shape, host.kind], state.shapes[shape].slot_count
    at_home = row.home == machine
    if at_home:
        for n in range(count):
            slot = state.slots[job, n] = state.slots[len(state.jobs) + job, n]
            at_home &= state.rooms[machine, first_slot + slot] >= units
    if not at_home and not (
        state.eligible[shape, host.profile]
        and choose_slots(
            state.rooms, machine, first_slot, units, count, state.slots, job, state.random
        )
    ):
        return False
    row.machine, row.away = machine, (row.home != NONE) & (not at_home)
    _occupy(state, job, machine, 1)
    return True


@inlined
def job_cost_change(state: State) -> tuple[float, int]:
    """What the trial adds in penalties and move costs, and to the number of moves."""
    change, moves = 0.0, 0
    for at in range(state.counters[0].trial_jobs):
        entry = state.undo[at]
        row = state.jobs[entry.job]
        left_out = int(row.machine == NONE) - int(entry.job_machine == NONE)
        change += left_out * state.shapes[row.shape].penalty
        change += (row.away - entry.job_away) * row.move_cost
        moves += row.away - entry.job_away
    return change, moves


@inlined
def end_trial(state: State, keep: bool) -> None:
    counters = state.counters[0]
    for at in range(counters.trial_machines):
        entry = state.undo[at]
        host = state.machines[entry.machine]
        host.in_trial = 0
        if keep:
            host.cost = host.new_cost
        else:
            host.hosted = entry.machine_hosted
            for column in range(state.rooms.shape[1]):
                state.rooms[entry.machine, column] = state.rooms[len(state.machines) + at, column]
    for at in range(counters.trial_jobs):
        entry = state.undo[at]
        row = state.jobs[entry.job]
        row.in_trial = 0
        if not keep:
            row.machine, row.away, row.turn = entry.job_machine, entry.job_away, entry.job_turn
            for n in range(state.shapes[row.shape].slot_count):
                state.slots[entry.job, n] = state.slots[2 * len(state.jobs) + at, n]
    counters.trial_jobs = counters.trial_machines = 0


@inlined
def link(state: State, job: int, machine: int) -> None:
    """Add the job to a machine's ring, or with NONE to the pool."""
    row = state.jobs[job]
    if machine == NONE:
        row.pool_at = state.counters[0].unplaced
        state.pool[row.pool_at] = job
        state.counters[0].unplaced += 1
        return
    host = state.machines[machine]
    if host.linked:
        row.next, row.previous = host.first, state.jobs[host.first].previous
        state.jobs[row.next].previous = state.jobs[row.previous].next = job
    else:
        host.first = row.next = row.previous = job
    host.linked += 1


@inlined
def _unlink(state: State, job: int, machine: int) -> None:
    row = state.jobs[job]
    if machine == NONE:
        state.counters[0].unplaced -= 1
        last = state.pool[row.pool_at] = state.pool[state.counters[0].unplaced]
        state.jobs[last].pool_at = row.pool_at
        return
    state.jobs[row.previous].next, state.jobs[row.next].previous = row.next, row.previous
    state.machines[machine].first = row.next
    state.machines[machine].linked -= 1


@inlined
def relink(state: State, forward: bool) -> None:
    """Bring rings and pool up to date with the trial, or back to before it."""
    for at in range(state.counters[0].trial_jobs):
        entry = state.undo[at]
        old, new = entry.job_machine, state.jobs[entry.job].machine
        _unlink(state, entry.job, old if forward else new)
        link(state, entry.job, new if forward else old)
