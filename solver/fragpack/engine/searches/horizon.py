"""The methods that plan over time, for one instant: the jobs that they start now."""

import numpy as np

from fragpack.engine.compiling import expanded
from fragpack.engine.compiling.over_time import compile_over_time, plan_layout
from fragpack.engine.incumbent import Incumbent
from fragpack.model import Instance, Job, Plan, Unplaced
from fragpack.model.default_weights import resolve_weights
from fragpack.model.phrases import Phrases
from fragpack.wording import listed
from fragpack_heuristics.arrays import NONE, Ints
from fragpack_heuristics.core import State
from fragpack_heuristics.greedy import Greedy
from fragpack_heuristics.parameters import QueueParameters
from fragpack_heuristics.problem import Problem
from fragpack_heuristics.queueing.backfill import Backfill
from fragpack_heuristics.queueing.disciplines import DISCIPLINES
from fragpack_heuristics.queueing.jobs import Lifetimes


def start_now(instance: Instance, weights: dict[str, float], incumbent: Incumbent) -> str:
    """Make that the incumbent, whatever its total. Return for whom room is kept, in words.

    That is nothing if the method was stopped, as it has not tried every job then.
    """
    problem, lifetimes = compile_over_time(instance, weights)
    run, state = incumbent.run, State(problem)
    method = run.options.method
    discipline = DISCIPLINES[method](problem, lifetimes, run.parameters.queue)
    planner = Backfill(discipline, state, lifetimes, run.parameters.queue)
    queue = _arrived(instance, problem, lifetimes)
    finished = planner.decide(queue, instance.now, run.overdue)
    if not finished and not run.halted():
        if planner.reservations:
            rest = "the rest are left out, lest they delay a reservation"
        else:
            rest = "greedy placed the rest, and kept no room for those that wait"
            Greedy(state).place_all(queue, run.halted)
        run.warn(f"the time limit ended before {method} had tried every job: {rest}")
        run.halt("time_limit")
    layout = plan_layout(instance, incumbent.problem, state.layout())
    incumbent.offer(layout, method, even_if_worse=True)
    kept, phrases = [], Phrases(instance.units, instance.now)
    for reservation in planner.reservations.values() if finished else ():
        first = instance.jobs[reservation.spots[0][0]]
        name = f"gang {first.group!r}" if len(reservation.spots) > 1 else repr(first.id)
        kept.append(f"{name} from {phrases.stamp(reservation.begin)}")
    return listed(kept)


def planned_starts(instance: Instance, method: str) -> list[tuple[Job, float]]:
    """Each job of the queue in its order, and when it starts or has room reserved; or infinity."""
    instance, parameters = expanded(instance), QueueParameters()
    problem, lifetimes = compile_over_time(instance, resolve_weights(instance))
    discipline = DISCIPLINES[method](problem, lifetimes, parameters)
    planner = Backfill(discipline, State(problem), lifetimes, parameters)
    queue, now = _arrived(instance, problem, lifetimes), instance.now
    planner.decide(queue, now, reserving_all=True)
    start = np.where(planner.state.machines == NONE, np.inf, now)
    for begin, spots, _ in planner.reservations.values():
        start[[job for job, _, _ in spots]] = begin
    queue = queue[np.lexsort((*discipline.keys(queue, now), -lifetimes.rank[queue]))]
    return [(instance.jobs[job], start[job]) for job in queue.tolist()]


def _arrived(instance: Instance, problem: Problem, lifetimes: Lifetimes) -> Ints:
    queue = problem.batch
    return queue[lifetimes.arrival[queue] <= instance.now] if instance.states_now else queue


def with_reserved_reasons(plan: Plan, kept: str) -> Plan:
    """A job that fits now and was left out would have delayed a reservation."""
    if not kept or plan.found_by == "start":
        return plan
    detail = f"fits now, but would delay a job for which room is reserved: {kept}"
    rows = [
        Unplaced(job=row.job, reason="reserved", detail=detail)
        if row.reason == "passed_over"
        else row
        for row in plan.unplaced
    ]
    return plan.model_copy(update={"unplaced": rows})
