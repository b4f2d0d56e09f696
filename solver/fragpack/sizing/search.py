"""The search for one market's cheapest purchase, and for the proof of it."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from fragpack.engine import exact
from fragpack.engine.bounds import Bounder
from fragpack.engine.solving.clock import Clock
from fragpack.engine.solving.incumbent import Incumbent
from fragpack.engine.solving.portfolio import Portfolio
from fragpack.engine.solving.threads import in_background
from fragpack.model.plan import relative_gap
from fragpack.sizing.market import Market, Purchase
from fragpack.sizing.mixing import KnownPatterns, MixSearch
from fragpack.sizing.price_sums import least_sum_from
from fragpack_heuristics.arrays import Ints
from fragpack_heuristics.core import State
from fragpack_heuristics.parameters import SearchParameters
from fragpack_heuristics.tidying import tidied

# Up to this many machines on offer, the polishing gets them all, and its proofs hold.
SMALL_STOCK = 400
# So many times more will do for the aggregated model, which merges equal machines.
AGGREGATED_FACTOR = 10
MOST_BOUNDED_STOCK = 1_000_000
SPARE_SHARE, LEAST_SPARE = 0.05, 4
# Of a search's time: for listing all patterns; then for the master, if it will need mending.
EXACT_SHARE, MIXING_SHARE = 0.4, 0.4


class PurchaseSearch:
    """`improve` may be called again to go on."""

    def __init__(self, market: Market, start: Purchase, clock: Clock, warnings: list[str]) -> None:
        self._clock, self._warnings = clock, warnings
        self._rng = np.random.default_rng(clock.options.seed)
        self.best = start
        self.market = market.unranked() if self.best.is_complete else market
        self.known: KnownPatterns | None = None
        self._provers: list[Incumbent] = []
        """Their bounds hold for every purchase."""
        self._lock = threading.Lock()
        self._rounded = (0.0, 0.0)

    def offer(self, purchase: Purchase) -> None:
        """One of this market, or of the same with fewer kinds."""
        with self._lock:
            if purchase.cost.compare(self.best.cost) < 0:
                self.best = purchase

    @property
    def cost(self) -> float:
        return self.market.price_of(self.best.bought)

    @property
    def lower_bound(self) -> float:
        """On the cost of every purchase that leaves out no more than the best one."""
        if self._closed_levels() > len(self.best.cost.stages):
            return self.cost
        return min(float(f"{self.market.problem.unit * self._bounds()[-1]:.14g}"), self.cost)

    @property
    def stop_reason(self) -> str | None:
        """Why no more search is needed, if it is not."""
        closed, stages = self._closed_levels(), len(self.best.cost.stages)
        if closed > stages:
            return "optimal"
        gap = relative_gap(self.cost, self.lower_bound) or 0.0
        return "gap_limit" if closed == stages and gap < self._clock.options.gap_limit else None

    def _closed_levels(self) -> int:
        cost, bounds = self.best.cost, self._bounds()
        if self._provers:
            return self._provers[0].closed_levels(cost, bounds)
        return next((at for at, value in enumerate(cost.levels) if value), len(bounds))

    def _bounds(self) -> list[float]:
        cost, unit = self.best.cost, self.market.problem.unit
        proved = [prover.bounds_for(cost) for prover in self._provers]
        bounds = [
            max([0.0, *(each[at] or 0.0 for each in proved)]) for at in range(len(cost.levels))
        ]
        for at, (bound, value) in enumerate(zip(bounds, cost.levels, strict=True)):
            if bound > value * (1 + 1e-6):
                self._warn("dropped a bound: it is above a purchase that was found")
                bounds[at] = 0.0
        if bounds[-1] != self._rounded[0]:
            least = least_sum_from(unit * bounds[-1], self.market.prices, self.market.most)
            self._rounded = bounds[-1], max(least / unit, bounds[-1])
        return [*bounds[:-1], min(self._rounded[1], cost.total)]

    def improve(
        self, seconds: float, workers: int, *, overtime: float = 0.0, prove: bool = True
    ) -> None:
        """Search for so long on the clock, or until the best purchase is proved.

        The master may go into overtime to converge, as it has little to show before.
        """
        clock, market = self._clock, self.market
        deadline = clock.now() + seconds
        if self._is_over(deadline):
            return
        mixer = MixSearch(market, market.most_useful(self.best), self.known)
        self._mix_exactly(mixer, EXACT_SHARE * seconds)
        sufficient, problem, proving = market.sufficient(self.best), market.problem, None
        small = sufficient.sum() <= SMALL_STOCK
        tiny = small and exact.outlook(market.stocked(sufficient)) == "tiny"
        if not (tiny or self._is_over(deadline)):
            if prove and workers > 1:
                proving = in_background(lambda: self._prove(deadline - clock.now()))
            elif prove:
                self._prove(0.25 * (deadline - clock.now()))
            plain = problem.groups.loose.all() and not len(problem.limits) + len(problem.movable)
            if plain and not small:
                self._mix(mixer, deadline - clock.now(), overtime)
            else:
                self._mix(mixer, MIXING_SHARE * (deadline - clock.now()), 0.0)
        if not self._is_over(deadline - 0.05 * seconds):
            self._polish(deadline - clock.now(), workers)
        if proving is not None:
            proving.result()

    def _is_over(self, deadline: float) -> bool:
        return bool(self._clock.now() >= deadline or self._clock.halted() or self.stop_reason)

    def _mix_exactly(self, mixer: MixSearch, seconds: float) -> None:
        def mix() -> None:
            if purchase := mixer.exact_purchase(incumbent):
                self.offer(purchase)

        with self._incumbent(self.best.stock, self.best, seconds) as incumbent:
            incumbent.attempt("all patterns", mix)
            self._provers.append(incumbent)

    def _mix(self, mixer: MixSearch, seconds: float, overtime: float) -> None:
        def mix() -> None:
            for purchase in mixer.purchases(incumbent, seconds, self._rng):
                self.offer(purchase)

        with self._incumbent(self.best.stock, self.best, seconds + overtime) as incumbent:
            incumbent.attempt("patterns", mix)
        self.known = mixer.known

    def _prove(self, seconds: float) -> None:
        start = self.best
        stock = np.maximum(self.market.most_useful(start), start.stock)
        if stock.sum() > MOST_BOUNDED_STOCK:
            self._warn("no bound was sought, as the kinds are too many for so many jobs")
            return
        with self._incumbent(stock, start, seconds) as incumbent:
            self._provers.append(incumbent)
            incumbent.attempt("bound", lambda: Bounder(incumbent).refine(seconds))

    def _polish(self, seconds: float, workers: int) -> None:
        """All the searches of `solve`, on the machines bought and some more."""
        market, stock = self.market, self.market.sufficient(self.best)
        parameters, proves = SearchParameters(), stock.sum() <= SMALL_STOCK
        if not proves and stock.sum() <= AGGREGATED_FACTOR * SMALL_STOCK:
            proves = exact.outlook(market.stocked(stock)) == "aggregated"
        if not proves:
            spare = max(LEAST_SPARE, math.ceil(SPARE_SHARE * self.best.stock.sum() / len(stock)))
            stock = np.minimum(stock, self.best.stock + spare + market.racks.period - 1)
            parameters = replace(parameters, parts=parameters.parts - {"bound"})
        with self._incumbent(stock, self.best, seconds, workers, parameters) as incumbent:
            self._provers += [incumbent] * bool(proves)
            incumbent.attempt("auto", Portfolio(incumbent).run)
            layout = tidied(incumbent.problem, incumbent.layout)
            self.offer(market.purchase(stock, State(incumbent.problem, layout)))

    @contextmanager
    def _incumbent(
        self,
        stock: Ints,
        start: Purchase,
        seconds: float,
        workers: int = 1,
        parameters: SearchParameters | None = None,
    ) -> Iterator[Incumbent]:
        """A purchase on a stock, with a part of the time."""
        whole = self._clock
        limit = {"work_limit" if whole.repeatable else "time_limit": max(seconds, 0.0)}
        options = whole.options.model_copy(update=limit | {"workers": workers})
        clock = Clock(options, cancelled=lambda: whole.halted() or bool(self.stop_reason))
        incumbent = Incumbent(self.market.stocked(stock), clock, parameters)
        incumbent.offer(self.market.laid_on(stock, start), "start")
        yield incumbent
        whole.charge(clock.now())
        for warning in incumbent.warnings:
            self._warn(warning)

    def _warn(self, message: str) -> None:
        if message not in self._warnings:
            self._warnings.append(message)
