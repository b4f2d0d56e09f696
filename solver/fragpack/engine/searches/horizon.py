"""The methods that plan over time, for one instant: the jobs that they start now."""

from fragpack.engine.compiling.over_time import compile_over_time, plan_layout
from fragpack.engine.solving.incumbent import Incumbent
from fragpack.model import Instance, Plan, Unplaced
from fragpack_heuristics.core import State
from fragpack_heuristics.queueing.backfill import Backfill

MOST_NAMED = 3


def start_now(instance: Instance, weights: dict[str, float], incumbent: Incumbent) -> str:
    """Make that the incumbent, whatever its total. Return for whom room is kept, in words."""
    problem, lifetimes = compile_over_time(instance, weights)
    method, state = incumbent.options.method, State(problem)
    planner = Backfill(method, state, lifetimes, incumbent.parameters)
    planner.decide(problem.batch, instance.now, incumbent.clock.halted)
    layout = plan_layout(instance, incumbent.problem, state.layout())
    incumbent.offer(layout, method, even_if_worse=True)
    kept = []
    for job, reservation in list(planner.reservations.items())[:MOST_NAMED]:
        first = instance.jobs[job]
        name = f"gang {first.group!r}" if len(reservation.spots) > 1 else repr(first.id)
        kept.append(f"{name} from {reservation.begin:.15g}")
    return ", ".join(kept) + (" and others" if len(planner.reservations) > MOST_NAMED else "")


def with_reservations(plan: Plan, kept: str) -> Plan:
    """A job that fits now and was left out would have delayed a reservation."""
    detail = f"fits now, but would delay a job for which room is reserved: {kept}"
    rows = [
        Unplaced(job=row.job, reason="reserved", detail=detail)
        if kept and row.reason == "passed_over"
        else row
        for row in plan.unplaced
    ]
    return plan.model_copy(update={"unplaced": rows})
