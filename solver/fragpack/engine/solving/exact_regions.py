"""`cpsat`: the whole model, and where that is too large a few machines at a time."""

import math
from dataclasses import replace
from functools import partial

from numpy.random import Generator

from fragpack.engine.exact.models import direct_size, is_large_fleet
from fragpack.engine.exact.stages import solve_exactly
from fragpack.engine.incumbent import Incumbent
from fragpack.engine.run import side_by_side
from fragpack.engine.searches.regions import cut_out, draw_region, offer_part
from fragpack_heuristics.arrays import NONE
from fragpack_heuristics.parameters import Work


def solve_by_models(incumbent: Incumbent) -> None:
    run, problem, parameters = incumbent.run, incumbent.problem, incumbent.run.parameters.exact
    has_regions = len(problem.batch) > 0 and problem.machine_count > sum(parameters.region_machines)
    is_small = direct_size(problem, parameters) <= parameters.small_size
    if has_regions and not (is_small or is_large_fleet(problem, parameters)):
        # The whole model may yet prove a bound, but seldom finds a better layout at this size.
        _solve_regions(
            incumbent, parameters.region_share * run.remaining(), parameters.region_misses
        )
    if incumbent.should_stop() or solve_exactly(incumbent):
        return
    if has_regions:
        _solve_regions(incumbent, math.inf, math.inf)
    else:
        run.halt("too_large")


def _solve_regions(incumbent: Incumbent, seconds: float, most_misses: float) -> None:
    """On every thread, each until so many regions in a row have gained nothing."""
    run, deadline = incumbent.run, incumbent.run.now() + seconds

    def work(rng: Generator) -> None:
        misses = 0
        while misses < most_misses and run.now() < deadline and not incumbent.should_stop():
            misses = 0 if solve_region(incumbent, rng) else misses + 1

    side_by_side([partial(work, rng) for rng in run.generators()])


def solve_region(incumbent: Incumbent, rng: Generator) -> bool:
    """Return whether it gained. Running jobs stay as the best layout has them."""
    run, parameters = incumbent.run, incumbent.run.parameters.exact
    machines = draw_region(incumbent, rng, *parameters.region_machines)
    batch = incumbent.problem.jobs.home == NONE
    part = cut_out(incumbent, rng, machines, batch, parameters.region_unplaced)
    seconds = max(min(parameters.region_seconds, run.remaining()), 0.0)
    limit = {"work_limit" if run.repeatable else "time_limit": seconds}
    settings = replace(
        run.parameters, exact=replace(parameters, direct_size_at_once=parameters.region_size)
    )
    own = run.part(
        until=incumbent.should_stop, parameters=settings, workers=1, gap_limit=0.0, **limit
    )
    region = Incumbent(part.problem, own, logs=False)
    region.offer(part.start, "start", even_if_worse=True)
    solve_exactly(region)
    run.charge(own.now() + Work.POLISHING_TURN)
    if gained := region.best.found_by != "start":
        offer_part(incumbent, part, region.layout, "cpsat")
    return gained
