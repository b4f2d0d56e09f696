"""Running the annealer from warm to cold, by the clock."""

from collections.abc import Callable

import numpy as np

from fragpack.engine.incumbent import Incumbent
from fragpack.engine.run import Run
from fragpack_heuristics.annealing import Annealer
from fragpack_heuristics.core import SLOWDOWN
from fragpack_heuristics.parameters import STEPS_PER_CALL, Work
from fragpack_heuristics.problem import Layout


def cool(
    run: Run,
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
    parameters, should_stop = annealer.parameters, should_stop or run.should_stop
    coldest = min(coldest or parameters.coldest, warmest)
    started = reported = run.now()
    seconds = max(min(seconds, run.remaining()), 1e-9)
    expected_steps = min(steps, seconds / Work.ANNEALING_STEP)
    per_temperature = 200 + expected_steps / parameters.least_temperatures
    per_call = int(min(STEPS_PER_CALL // SLOWDOWN, per_temperature))
    done, progress = 0, 0.0
    while progress < 1 and not (done and should_stop()):
        frozen = progress >= parameters.frozen_from
        temperature = 0.0 if frozen else warmest * (coldest / warmest) ** progress
        annealer.run(per_call, temperature, progress)
        run.charge(per_call * Work.ANNEALING_STEP)
        done += per_call
        progress = max(done / steps, (run.now() - started) / seconds)
        if run.now() > reported + parameters.offer_interval:
            report()
            reported = run.now()
    return annealer.layout()


def anneal(
    incumbent: Incumbent,
    rng: np.random.Generator,
    seconds: float,
    steps_per_job: float,
    warmest: float | None = None,
    start: Layout | None = None,
    name: str = "annealing",
) -> None:
    """Anneal the incumbent's layout or another, and offer it whenever it is ahead."""
    problem, parameters = incumbent.problem, incumbent.run.parameters.annealing
    annealer = Annealer(problem, start or incumbent.layout, int(rng.integers(2**63)), parameters)

    def offer_if_ahead() -> None:
        if problem.stage_count or annealer.total < incumbent.cost.total:
            incumbent.offer(annealer.layout(), name)

    steps = steps_per_job * len(problem.jobs) + 1
    layout = cool(
        incumbent.run,
        annealer,
        seconds,
        steps,
        warmest or parameters.warmest,
        should_stop=incumbent.should_stop,
        report=offer_if_ahead,
    )
    incumbent.offer(layout, name)
