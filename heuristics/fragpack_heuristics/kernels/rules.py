"""Whether a trial keeps the rules of groups, and leaves an order in which the moves can be made."""

from fragpack_heuristics.arrays import NONE
from fragpack_heuristics.kernels.jit import below, helper, inlined
from fragpack_heuristics.kernels.rooms import add_job
from fragpack_heuristics.kernels.state import ANY_DOMAIN, Rules, State


@helper
def keeps_rules(state: State, rules: Rules) -> bool:
    """Call with the rings up to date. This gives the trial's moves their turns."""
    counters = state.counters[0]
    counters.checks += 1
    for at in range(counters.trial_jobs):
        entry = state.undo[at]
        row = state.jobs[entry.job]
        if state.shapes[row.shape].group != NONE and not _group_holds(state, rules, entry.job):
            return False
        # A job that has moved before tries its old turn as often as the last one.
        if row.away and (not entry.job_away or below(state.random, 2)):
            counters.last_turn += 1
            row.turn = counters.last_turn
    for at in range(2 * counters.trial_jobs):
        row = state.jobs[state.undo[at // 2].job]
        machine = row.home if at % 2 else row.machine
        if row.home != NONE and state.machines[machine].checked_at != counters.checks:
            state.machines[machine].checked_at = counters.checks
            if not _arrivals_fit(state, rules, machine):
                return False
    return True


@inlined
def _group_holds(state: State, rules: Rules, job: int) -> bool:
    group = rules.groups[state.shapes[state.jobs[job].shape].group]
    placed, domain = group.fixed_count, group.fixed_domain
    touched = touched_here = split = False
    here = 0
    state.counters[0].visits += group.end - group.start
    for at in range(group.start, group.end):
        member = rules.members[at]
        if member < 0:
            here += ~member == state.jobs[job].machine
            continue
        row = state.jobs[member]
        if row.machine == NONE:
            continue
        changed = (row.home == NONE) | (row.away > 0)
        placed += 1
        touched |= changed
        if row.machine == state.jobs[job].machine:
            here += 1
            touched_here |= changed
        if group.label != NONE:
            if domain == ANY_DOMAIN:
                domain = rules.domains[group.label, row.machine]
            split |= (domain == NONE) | (domain != rules.domains[group.label, row.machine])
    crowded = touched_here and here > group.max_per_machine
    return not touched or (placed >= group.min_placed and not split and not crowded)


@inlined
def _arrivals_fit(state: State, rules: Rules, machine: int) -> bool:
    """Whether each job that moves to the machine finds room there at its turn."""
    host, spare = state.machines[machine], len(state.rooms) - 1
    arrival = host.first
    for _ in range(host.linked):
        arrival = state.jobs[arrival].next
        if not state.jobs[arrival].away:
            continue
        turn = state.jobs[arrival].turn
        state.counters[0].visits += 4 * host.linked
        for column in range(state.rooms.shape[1]):
            state.rooms[spare, column] = rules.empty_rooms[machine, column]
        job = host.first
        for _ in range(host.linked):
            if state.jobs[job].away and state.jobs[job].turn <= turn:
                _hold(state, spare, host.kind, job, job)
            job = state.jobs[job].next
        job = host.first_at_home
        while job != NONE:
            if not state.jobs[job].away or state.jobs[job].turn > turn:
                _hold(state, spare, host.kind, job, len(state.jobs) + job)
            job = state.jobs[job].next_at_home
        for column in range(state.rooms.shape[1]):
            if state.rooms[spare, column] < 0:
                return False
    return True


@inlined
def _hold(state: State, room: int, kind: int, job: int, slots_at: int) -> None:
    shape = state.jobs[job].shape
    units, count = state.units[shape, kind], state.shapes[shape].slot_count
    add_job(state.rooms, room, state.demand, shape, units, count, state.slots, slots_at, 1)
