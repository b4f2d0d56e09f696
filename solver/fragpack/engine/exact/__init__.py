"""The mathematical models, and the solvers that they are given to. OR-Tools is loaded late."""

from fragpack.engine.exact.model_size import outlook, too_large
from fragpack.engine.solving.incumbent import Incumbent

__all__ = ["outlook", "solve_exactly"]


def solve_exactly(
    incumbent: Incumbent, seconds: float | None = None, workers: int | None = None
) -> bool:
    """Improve the incumbent's layout and bounds. False if no model is small enough to try."""
    clock = incumbent.clock
    seconds = clock.remaining() if seconds is None else min(seconds, clock.remaining())
    deadline = clock.now() + seconds
    problem = incumbent.problem
    if not problem.stage_count and outlook(problem) is None and too_large(problem, seconds):
        return False
    from fragpack.engine.exact.stages import StageSearch

    return StageSearch(incumbent, deadline, workers or incumbent.options.threads).run()
