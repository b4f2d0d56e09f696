"""The methods by name: each gives the incumbent a first layout, and some then improve it."""

from fragpack.engine.incumbent import Incumbent
from fragpack.model.options import BASELINES, TIMED_METHODS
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
    from fragpack.engine.solving.exact_regions import solve_by_models
    from fragpack.engine.solving.portfolio import Portfolio

    if method == "auto":
        Portfolio(incumbent).improve()
    else:
        solve_by_models(incumbent)
