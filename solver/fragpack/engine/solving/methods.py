"""The methods by name: each gives the incumbent a first layout, and some then improve it."""

from collections.abc import Callable

from fragpack.engine.compiling import compile_instance
from fragpack.engine.incumbent import Incumbent
from fragpack.engine.plans import checked_plan
from fragpack.model import Instance, Plan
from fragpack.model.default_weights import resolve_weights
from fragpack.model.options import BASELINES, TIMED_METHODS
from fragpack_heuristics.arrays import floats
from fragpack_heuristics.draining import drained
from fragpack_heuristics.greedy import greedy_layout
from fragpack_heuristics.problem import Layout

ONE_PASS_METHODS = ("greedy", *BASELINES, *TIMED_METHODS)


def rule_of(method: str) -> str:
    """The named baseline, or for any other method the greedy rule."""
    return method if method in BASELINES else "greedy"


def construct(incumbent: Incumbent, start: Layout | None = None) -> None:
    """Place the batch in one pass. This outlasts the time limit, but not a cancellation."""
    problem, halted = incumbent.problem, incumbent.run.halted
    rule, seed = rule_of(incumbent.run.options.method), incumbent.run.options.seed
    layout = greedy_layout(problem, None, halted, rule=rule, seed=seed)
    incumbent.offer(layout, rule, even_if_worse=True)
    if start is not None:
        incumbent.offer(start, "start")
        incumbent.offer(greedy_layout(problem, start, halted, rule=rule, seed=seed), rule)


def improve(incumbent: Incumbent) -> None:
    """Search until the incumbent says to stop."""
    method = incumbent.run.options.method
    if method in ONE_PASS_METHODS or incumbent.should_stop():
        return
    # Imported late: the searches take longer to load than greedy takes on most batches.
    from fragpack.engine.exact.stages import solve_exactly
    from fragpack.engine.solving.portfolio import Portfolio

    if method == "auto":
        Portfolio(incumbent).improve()
    elif not solve_exactly(incumbent):
        incumbent.run.halt("too_large")


def emptying_machines(instance: Instance, most: int, should_stop: Callable[[], bool]) -> Plan:
    """A plan that only moves jobs, to empty up to so many machines: those with the fewest."""
    weights = resolve_weights(instance)
    problem = compile_instance(instance, weights)
    # Dear enough for any moves to pay, and nothing where a job has to stay.
    pinned = {job.machine for job in instance.running if not job.movable or job.withheld}
    dear = 1 + problem.jobs.move_cost.sum()
    worth = floats(0.0 if machine.id in pinned else dear for machine in instance.machines)
    valued = problem.replace(machines=problem.machines.replace(activation=worth))
    layout = drained(valued, Layout.untouched(problem), should_stop, most)
    return checked_plan(instance, problem, layout, weights).plan
