"""The methods by name: each gives the incumbent a first layout, and some then improve it."""

from fragpack.engine.solving.incumbent import Incumbent
from fragpack.model.options import BASELINES, TIMED_METHODS
from fragpack_heuristics.greedy import greedy_layout
from fragpack_heuristics.problem import Layout

ONE_PASS_METHODS = ("greedy", *BASELINES, *TIMED_METHODS)


def rule_of(method: str) -> str:
    """The named baseline, or for any other method the greedy rule."""
    return method if method in BASELINES else "greedy"


def construct(incumbent: Incumbent, start: Layout | None = None) -> None:
    """Place the batch in one pass. This outlasts the time limit, but not a cancellation."""
    problem, halted = incumbent.problem, incumbent.clock.halted
    rule, seed = rule_of(incumbent.options.method), incumbent.options.seed
    layout = greedy_layout(problem, None, halted, rule=rule, seed=seed)
    incumbent.offer(layout, rule, even_if_worse=True)
    if start is not None:
        incumbent.offer(start, "start")
        incumbent.offer(greedy_layout(problem, start, halted, rule=rule, seed=seed), rule)


def improve(incumbent: Incumbent) -> None:
    """Search until the incumbent says to stop."""
    method = incumbent.options.method
    if method in ONE_PASS_METHODS or incumbent.should_stop():
        return
    # Imported late: OR-Tools takes longer to load than greedy takes on most batches.
    if method == "cpsat":
        from fragpack.engine.exact import solve_exactly

        if not solve_exactly(incumbent):
            incumbent.clock.halt("too_large")
    else:
        from fragpack.engine.solving.portfolio import Portfolio

        Portfolio(incumbent).run()
