"""`auto`: which search runs when. Every thread takes the next opening, then helps to polish."""

from collections import deque
from dataclasses import dataclass
from functools import partial

from numpy.random import Generator

from fragpack.engine.incumbent import Incumbent
from fragpack.engine.run import side_by_side
from fragpack.engine.solving import searches
from fragpack.engine.solving.searches import Search, Workshop
from fragpack_heuristics.greedy import greedy_layout
from fragpack_heuristics.parameters import Work


@dataclass
class _Polisher:
    """A search that can run again and again."""

    search: Search
    weight: float
    """Its part of the time; several times that while it gains fastest."""
    due: float = 0.0
    gain_rate: float = 0.0


class Portfolio:
    """Improves the incumbent's layout and bounds until it says to stop."""

    def __init__(self, incumbent: Incumbent) -> None:
        self._incumbent, self._run = incumbent, incumbent.run
        self._workshop = workshop = Workshop(incumbent)
        self._parameters = parameters = incumbent.run.parameters.portfolio
        self._openings = deque(self._list_openings())
        self._polishers = [
            _Polisher(searches.Rechoosing(workshop), parameters.rechoosing_weight),
            _Polisher(searches.ZonePacking(workshop), parameters.zone_weight),
            _Polisher(searches.Reheating(workshop), parameters.reheating_weight),
            _Polisher(searches.RegionPacking(workshop), parameters.region_weight),
            _Polisher(searches.Repacking(workshop), parameters.repacking_weight),
            _Polisher(searches.Tightening(workshop), parameters.tightening_weight),
        ]

    def improve(self) -> None:
        incumbent, rngs = self._incumbent, self._run.generators()
        for kind in (searches.TinyModel, searches.GangsFirst, searches.Draining):
            kind(self._workshop).attempt(rngs[0])
        side_by_side([partial(self._work, rng) for rng in rngs])
        found_by = incumbent.best.found_by
        if found_by != "greedy" and incumbent.stop_reason() != "optimal":
            # So that no job is left out that simply fits.
            filled = greedy_layout(incumbent.problem, incumbent.layout, self._run.overdue)
            incumbent.offer(filled, found_by)

    def _list_openings(self) -> list[Search]:
        workshop = self._workshop
        first: Search = searches.FirstPacking(workshop)
        second: Search = searches.BriefAnnealing(workshop)
        if len(self._incumbent.problem.running):
            # Annealing settles the moves and evictions that patterns have to take as given.
            first, second = second, first
        bound, exact = searches.QuickBound(workshop), searches.ExactModels(workshop)
        tightening, sketch = searches.FirstTightening(workshop), searches.Sketch(workshop)
        # The quick bound goes early, as a thread may not get to it later.
        if self._run.options.threads == 1 or sketch.is_available():
            early = [tightening, sketch, bound, first, second]
        else:
            early = [tightening, first, bound, second]
        finer_bound, slow = searches.FinerBound(workshop), searches.SlowAnnealing(workshop)
        if exact.leads:
            return [exact, *early, finer_bound, slow]
        return [*early, finer_bound, exact, slow]

    def _work(self, rng: Generator) -> None:
        while not self._incumbent.should_stop():
            try:
                opening = self._openings.popleft()
            except IndexError:
                if not self._polish(rng):
                    return
            else:
                opening.attempt(rng)

    def _polish(self, rng: Generator) -> bool:
        """Run the polisher that is due. Return False if there is none."""
        incumbent, run = self._incumbent, self._run
        able = [polisher for polisher in self._polishers if polisher.search.is_available()]
        if not able:
            return False
        # Bounds take the best layout's stages as given, and those may have changed.
        searches.QuickBound(self._workshop).attempt(rng)
        polisher = min(able, key=lambda each: each.due)
        started, before = run.now(), incumbent.cost.total
        # One second is paid in advance, so that other threads choose differently meanwhile.
        polisher.due += 1 / polisher.weight
        polisher.search.attempt(rng)
        run.charge(Work.POLISHING_TURN)
        seconds = run.now() - started + 1e-6
        gain = 0.0
        if incumbent.best.found_by == polisher.search.part:
            gain = abs(before - incumbent.cost.total)
        # The rate is a moving average with a half-life of one second.
        polisher.gain_rate += (gain / seconds - polisher.gain_rate) * (1 - 0.5**seconds)
        if 0 < polisher.gain_rate == max(each.gain_rate for each in able):
            seconds /= self._parameters.leader_factor
        polisher.due += (seconds - 1) / polisher.weight
        return True
