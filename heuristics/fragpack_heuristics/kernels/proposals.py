"""The changes that annealing tries. Each one leaves an open trial."""

from fragpack_heuristics.arrays import NONE
from fragpack_heuristics.kernels.jit import below, helper, inlined
from fragpack_heuristics.kernels.rooms import has_resources
from fragpack_heuristics.kernels.state import Rules, State
from fragpack_heuristics.kernels.trial import lift, put

MACHINES_SCANNED = 96
JOBS_WALKED = 24


@inlined
def _costly_machine(state: State) -> int:
    """A random machine in use, more often one that loses much to fragmentation."""
    best, most = 0, -2.0
    for _ in range(1 + below(state.random, 3)):
        machine = below(state.random, len(state.machines))
        row = state.machines[machine]
        loss = row.cost - row.activation if row.hosted else -1.0
        if loss > most:
            best, most = machine, loss
    return best


@inlined
def _job_on(state: State, machine: int) -> int:
    """A random job of the machine, or NONE. Those that would have to move come up less often."""
    row = state.machines[machine]
    if not row.linked:
        return NONE
    job = row.first
    for _ in range(below(state.random, min(row.linked, JOBS_WALKED))):
        job = state.jobs[job].next
    if state.jobs[job].home != NONE and below(state.random, 4):
        for _ in range(min(row.linked, JOBS_WALKED)):
            job = state.jobs[job].next
            if state.jobs[job].home == NONE or state.jobs[job].away:
                break
    return job


@inlined
def _next_on_open_slot(state: State, job: int) -> int:
    """The next job of the ring whose slot has units left over, if there is one."""
    machine = state.jobs[job].machine
    for _ in range(min(state.machines[machine].linked, JOBS_WALKED)):
        slot = state.slots[job, 0]
        if slot != NONE and state.rooms[machine, state.demand.shape[1] + slot]:
            break
        job = state.jobs[job].next
    return job


@inlined
def _similar_job(state: State, job: int) -> int:
    """A job of another shape, more often one close in size."""
    shape, count = state.shapes[state.jobs[job].shape], len(state.jobs)
    distance = below(state.random, 1 + (count >> (1 + below(state.random, 8))))
    at = shape.end + distance if below(state.random, 2) else shape.start - 1 - distance
    return state.by_size[at if 0 <= at < count else below(state.random, count)]


@inlined
def exchange(state: State, tolerated: float) -> bool:
    """Lift a few jobs from two machines and the pool, and put each on either machine.

    Return False as soon as the trial is hopeless.
    """
    random, counters = state.random, state.counters[0]
    first, second = _costly_machine(state), below(random, len(state.machines))
    style = below(random, 16)
    job = _job_on(state, first)
    if job != NONE and below(random, 2):
        job = _next_on_open_slot(state, job)
    partner = NONE
    if job != NONE and style < 8:
        partner = _similar_job(state, job)
        if state.jobs[partner].machine != NONE:
            second = state.jobs[partner].machine
    elif counters.unplaced and style < 12:
        partner = state.pool[below(random, counters.unplaced)]
    elif style < 15:
        partner = _job_on(state, second)
    whole_slots = below(random, 4) == 0
    extra = below(random, 1 + below(random, 6))
    for n in range(2 + extra):
        if n == 0:
            pick = partner
        elif n == 1:
            pick = job
        elif counters.unplaced and below(random, 5) == 0:
            pick = state.pool[below(random, counters.unplaced)]
        else:
            pick = _job_on(state, first if below(random, 2) else second)
        if pick == NONE:
            continue
        slot, mate = state.slots[pick, 0], pick
        mates = 1
        if whole_slots and n < 2 and state.jobs[pick].machine != NONE and slot != NONE:
            mates = min(state.machines[state.jobs[pick].machine].linked, JOBS_WALKED)
        for _ in range(mates):
            if state.slots[mate, 0] == slot:
                lift(state, mate)
            mate = state.jobs[mate].next

    hope = tolerated + state.machines[first].cost + state.machines[second].cost
    count = counters.trial_jobs
    for at in range(count):
        row = state.jobs[state.undo[at].job]
        if state.undo[at].job_machine == NONE:
            hope += state.shapes[row.shape].penalty
        hope += row.away * (row.move_cost + counters.move_surcharge)
    for at in range(count):
        entry = state.undo[at]
        machine = second if entry.job_machine == first else first
        penalty = state.shapes[state.jobs[entry.job].shape].penalty
        # A cheap job may be better left out even where it fits.
        for _ in range(2 if penalty > hope or below(random, 16) else 0):
            if put(state, entry.job, machine):
                break
            machine = first + second - machine
        else:
            hope -= penalty
            if hope < 0:
                return False
    return True


@helper
def reshuffle(state: State, rules: Rules, only_homeward: bool) -> bool:
    """Make room by force, and find what was in the way a spot anywhere in the cluster.

    This admits large jobs and whole gangs, sends moved jobs home, and empties machines.
    """
    random, counters = state.random, state.counters[0]
    machine, style = below(random, len(state.machines)), below(random, 4)
    job = group = NONE
    if counters.moves and (style == 0 or only_homeward):
        job = _moved_job(state)
        machine = state.jobs[job].home
    elif counters.unplaced and style < 3:
        job = state.pool[below(random, counters.unplaced)]
        group = state.shapes[state.jobs[job].shape].group
    else:
        machine = _costly_machine(state)
        if style == 1 and state.machines[machine].linked:
            group = state.shapes[state.jobs[state.machines[machine].first].shape].group

    label, anchor = NONE, machine
    if group != NONE and below(random, 2):
        label = rules.groups[group].label
        for at in range(rules.groups[group].start, rules.groups[group].end):
            member = rules.members[at]
            if member >= 0 and state.jobs[member].home == NONE:
                _lift(state, member)
    elif job != NONE:
        _lift(state, job)
    else:
        everything = below(random, 2)
        for _ in range(min(state.machines[machine].linked, JOBS_WALKED) if everything else 1):
            _evict_one(state, machine)
    forced = counters.trial_jobs if job != NONE or group != NONE else 0

    at = 0
    while at < counters.trial_jobs:
        job = state.undo[at].job
        placed = False
        if at >= forced or forced > 1:
            within = label if at < forced else NONE
            placed = _put_anywhere(state, rules, job, within, anchor, at < forced)
        if not placed and at < forced:
            if forced > 1:
                machine = _near(state, rules, label, anchor)
            if has_resources(rules.empty_rooms, machine, state.demand, state.jobs[job].shape):
                while not _put(state, job, machine) and _evict_one(state, machine):
                    pass
        if state.jobs[job].machine == NONE and state.jobs[job].home != NONE:
            return False
        at += 1

    # What the trial has freed may suit jobs that were left out.
    for at in range(counters.trial_machines if counters.unplaced else 0):
        for _ in range(3):
            job = state.pool[below(random, counters.unplaced)]
            if state.shapes[state.jobs[job].shape].group == NONE and _lift(state, job):
                _put(state, job, state.undo[at].machine)
    return True


@helper
def consolidate(state: State, rules: Rules) -> bool:
    """Empty a few lightly loaded machines into an idle one, which may be larger than them all."""
    random, machines = state.random, state.machines
    target = below(random, len(machines))
    for _ in range(min(len(machines), MACHINES_SCANNED)):
        if not machines[target].linked:
            break
        target = target + 1 if target + 1 < len(machines) else 0
    for _ in range(1 + below(random, 3)):
        lightest, fewest = target, JOBS_WALKED
        for _ in range(3):
            machine = below(random, len(machines))
            if 0 < machines[machine].linked < fewest:
                lightest, fewest = machine, machines[machine].linked
        while _evict_one(state, lightest):
            pass
    for at in range(state.counters[0].trial_jobs):
        job = state.undo[at].job
        if not (_put(state, job, target) or _put_anywhere(state, rules, job, NONE, target, False)):
            return False
    return True


@helper
def _lift(state: State, job: int) -> bool:
    before = state.counters[0].trial_jobs
    lift(state, job)
    return state.counters[0].trial_jobs > before


@helper
def _put(state: State, job: int, machine: int) -> bool:
    return put(state, job, machine)


@inlined
def _moved_job(state: State) -> int:
    job = below(state.random, len(state.jobs))
    while not state.jobs[job].away:
        job = job + 1 if job + 1 < len(state.jobs) else 0
    return job


@helper
def _evict_one(state: State, machine: int) -> bool:
    job = _job_on(state, machine)
    for _ in range(min(state.machines[machine].linked, JOBS_WALKED)):
        if _lift(state, job):
            return True
        job = state.jobs[job].next
    return False


@inlined
def _near(state: State, rules: Rules, label: int, anchor: int) -> int:
    """A random machine, in the anchor's domain if there is a label."""
    machine = below(state.random, len(state.machines))
    while label != NONE and rules.domains[label, machine] != rules.domains[label, anchor]:
        machine = machine + 1 if machine + 1 < len(state.machines) else 0
    return machine


@helper
def _put_anywhere(
    state: State, rules: Rules, job: int, label: int, anchor: int, may_open: bool
) -> bool:
    """Try machines from a random one on. Outside a gang, idle ones are tried less often."""
    machine = _near(state, rules, label, anchor)
    may_open |= below(state.random, 4) == 0
    shape = state.jobs[job].shape
    for _ in range(min(len(state.machines), MACHINES_SCANNED)):
        if (
            has_resources(state.rooms, machine, state.demand, shape)
            and (
                may_open or state.machines[machine].hosted or not state.machines[machine].activation
            )
            and (label == NONE or rules.domains[label, machine] == rules.domains[label, anchor])
            and _put(state, job, machine)
        ):
            return True
        machine = machine + 1 if machine + 1 < len(state.machines) else 0
    return False
