"""Running the annealer from warm to cold, by the clock."""

from collections.abc import Callable

import numpy as np

from fragpack.engine.solving.clock import Clock
from fragpack.engine.solving.incumbent import Incumbent
from fragpack_heuristics.annealing import Annealer
from fragpack_heuristics.core import COMPILED
from fragpack_heuristics.problem import Layout

WORK_PER_STEP = 5e-7
MOST_STEPS_PER_RUN = 20_000 if COMPILED else 100
LEAST_RUNS = 100
OFFER_INTERVAL = 0.3


def cool(
    clock: Clock,
    annealer: Annealer,
    seconds: float,
    steps: float,
    warmest: float,
    *,
    coldest: float | None = None,
    should_stop: Callable[[], bool] | None = None,
    report: Callable[[], object] = lambda: None,
) -> Layout:
    """Anneal for that long or that many steps, whichever ends first, and return the result."""
    coldest = min(coldest or annealer.parameters.coldest, warmest)
    should_stop = should_stop or (lambda: clock.stop_reason() is not None)
    started = reported = clock.now()
    seconds = max(min(seconds, clock.remaining()), 1e-9)
    per_run = int(min(MOST_STEPS_PER_RUN, 200 + min(steps, seconds / WORK_PER_STEP) / LEAST_RUNS))
    done, progress = 0, 0.0
    while progress < 1 and not (done and should_stop()):
        # The last stretch takes only changes that do no harm.
        temperature = warmest * (coldest / warmest) ** progress if progress < 0.97 else 0.0
        annealer.run(per_run, temperature, progress)
        clock.charge(per_run * WORK_PER_STEP)
        done += per_run
        progress = max(done / steps, (clock.now() - started) / seconds)
        if clock.now() > reported + OFFER_INTERVAL:
            report()
            reported = clock.now()
    return annealer.layout()


def anneal(
    incumbent: Incumbent,
    rng: np.random.Generator,
    seconds: float,
    steps_per_job: float,
    warmest: float | None = None,
    start: Layout | None = None,
) -> None:
    """Anneal the incumbent's layout or another, and offer it whenever it is ahead."""
    problem, parameters = incumbent.problem, incumbent.parameters
    annealer = Annealer(problem, start or incumbent.layout, int(rng.integers(2**63)), parameters)

    def offer_if_ahead() -> None:
        if problem.stage_count or annealer.total < incumbent.cost.total:
            incumbent.offer(annealer.layout(), "annealing")

    steps = steps_per_job * len(problem.shape) + 1
    layout = cool(
        incumbent.clock,
        annealer,
        seconds,
        steps,
        warmest or parameters.warmest,
        should_stop=incumbent.should_stop,
        report=offer_if_ahead,
    )
    incumbent.offer(layout, "annealing")


def reheat(incumbent: Incumbent, rng: np.random.Generator) -> None:
    """Anneal the best layout again, from a random temperature: the lower, the more is kept."""
    seconds = incumbent.parameters.reheat_seconds
    anneal(incumbent, rng, seconds, 10 ** rng.uniform(3, 4.5), 10 ** rng.uniform(-2.5, -0.9))
