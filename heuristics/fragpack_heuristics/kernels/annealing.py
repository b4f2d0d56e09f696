"""The annealing loop."""

from fragpack_heuristics.arrays import NONE
from fragpack_heuristics.kernels.jit import below, entry_point, tolerated_loss
from fragpack_heuristics.kernels.proposals import consolidate, exchange, reshuffle
from fragpack_heuristics.kernels.rules import keeps_rules
from fragpack_heuristics.kernels.state import Rules, State
from fragpack_heuristics.kernels.trial import end_trial, job_cost_change, link, machine_cost, relink

# Three in this many trials are of the costly kinds that range over the whole cluster.
STYLES = 400
# Checking large groups or many moves takes long. This many jobs looked at cost about one step.
VISITS_PER_STEP = 200


@entry_point
def prepare(state: State) -> None:
    for job in range(len(state.jobs)):
        row = state.jobs[job]
        link(state, job, row.machine)
        if row.home != NONE:
            row.next_at_home = state.machines[row.home].first_at_home
            state.machines[row.home].first_at_home = job
    for machine in range(len(state.machines)):
        state.machines[machine].cost = machine_cost(state, machine)


@entry_point
def anneal(state: State, rules: Rules, steps: int, temperature: float, only_homeward: bool) -> None:
    """Try changes for `steps` of work, adding those kept to `counters.total`. All stay legal."""
    counters = state.counters[0]
    has_rules = len(rules.groups) > 0 or counters.max_moves > 0
    counters.visits = 0
    for step in range(steps if len(state.machines) and len(state.jobs) else 0):
        tolerated = tolerated_loss(state.random, temperature)
        if step + counters.visits // VISITS_PER_STEP >= steps or (
            only_homeward and not counters.moves
        ):
            return
        style = below(state.random, STYLES)
        if only_homeward or style < 2:
            keep = reshuffle(state, rules, only_homeward)
        elif style == 2:
            keep = consolidate(state, rules)
        else:
            keep = exchange(state, tolerated)
        if keep:
            change, moves = job_cost_change(state)
            for at in range(counters.trial_machines):
                machine = state.undo[at].machine
                row = state.machines[machine]
                row.new_cost = machine_cost(state, machine)
                change += row.new_cost - row.cost
            keep = change + moves * counters.move_surcharge <= tolerated
            keep &= counters.moves + moves <= counters.max_moves
            if keep:
                relink(state, True)
                keep = not has_rules or keeps_rules(state, rules)
                if keep:
                    counters.total += change
                    counters.moves += moves
                else:
                    relink(state, False)
        end_trial(state, keep)
