"""Running the annealer from warm to cold, by the board's clock."""

from collections.abc import Callable

from fragpack.engine.solving.board import Board
from fragpack_heuristics.annealing import Annealer
from fragpack_heuristics.problem import Layout

WORK_PER_STEP = 5e-7
COLDEST = 7e-4
"""Temperatures are shares of `cost_scale`."""
MOST_STEPS_PER_RUN = 20_000
LEAST_RUNS = 40
OFFER_INTERVAL = 0.3


def cool(
    board: Board,
    annealer: Annealer,
    seconds: float,
    steps: float,
    warmest: float,
    *,
    coldest: float = COLDEST,
    offer: Callable[[Layout], object] | None = None,
) -> Layout:
    """Anneal for that long or that many steps, whichever ends first, and return the result.

    `offer` gets the layout now and then while it beats the board's.
    """
    started = offered = board.now()
    seconds = max(min(seconds, board.remaining()), 1e-9)
    per_run = int(min(MOST_STEPS_PER_RUN, min(steps, seconds / WORK_PER_STEP) / LEAST_RUNS)) + 200
    done, progress = 0, 0.0
    while progress < 1 and not (done and board.should_stop()):
        # The last stretch takes only changes that do no harm.
        temperature = warmest * (coldest / warmest) ** progress if progress < 0.97 else 0.0
        annealer.run(per_run, temperature, progress)
        board.charge(per_run * WORK_PER_STEP)
        done += per_run
        progress = max(done / steps, (board.now() - started) / seconds)
        if offer and annealer.total < board.total and board.now() > offered + OFFER_INTERVAL:
            offer(annealer.layout())
            offered = board.now()
    return annealer.layout()
