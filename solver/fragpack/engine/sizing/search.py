"""The search for one sizing problem's cheapest purchase, and for the proof of it."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from fragpack.engine.bounds.bounder import Bounder
from fragpack.engine.exact.models import is_large_fleet, is_tiny
from fragpack.engine.incumbent import Incumbent
from fragpack.engine.run import Run, in_background
from fragpack.engine.sizing.mixing import KnownPatterns, MixSearch
from fragpack.engine.sizing.price_sums import least_sum_from
from fragpack.engine.sizing.problem import Purchase, SizingProblem
from fragpack.engine.solving.portfolio import Portfolio
from fragpack.model.plan import relative_gap
from fragpack_heuristics.arrays import Ints
from fragpack_heuristics.core import State
from fragpack_heuristics.parameters import SearchParameters
from fragpack_heuristics.tidying import tidied


class PurchaseSearch:
    """`improve` may be called again to go on."""

    def __init__(self, sizing: SizingProblem, start: Purchase, run: Run) -> None:
        self._run, self._parameters = run, run.parameters.sizing
        self._rng = np.random.default_rng(run.options.seed)
        self.best = start
        self.sizing = sizing.unranked() if self.best.is_complete else sizing
        self.known: KnownPatterns | None = None
        self._provers: list[Incumbent] = []
        """Their bounds hold for every purchase."""
        self._lock = threading.Lock()
        self._rounded = (0.0, 0.0)

    def offer(self, purchase: Purchase) -> None:
        """The purchase may come from a search with fewer kinds on sale."""
        with self._lock:
            if purchase.cost.compare(self.best.cost) < 0:
                self.best = purchase

    @property
    def cost(self) -> float:
        return self.sizing.price_of(self.best.bought)

    @property
    def lower_bound(self) -> float:
        """On the cost of every purchase that leaves out no more than the best one."""
        if self._closed_levels() > len(self.best.cost.stages):
            return self.cost
        return min(float(f"{self.sizing.problem.unit * self._bounds()[-1]:.14g}"), self.cost)

    @property
    def stop_reason(self) -> str | None:
        """Why no more search is needed, if it is not."""
        closed, stages = self._closed_levels(), len(self.best.cost.stages)
        if closed > stages:
            return "optimal"
        gap = relative_gap(self.cost, self.lower_bound) or 0.0
        return "gap_limit" if closed == stages and gap < self._run.options.gap_limit else None

    def _closed_levels(self) -> int:
        cost, bounds = self.best.cost, self._bounds()
        if self._provers:
            return self._provers[0].closed_levels(cost, bounds)
        return next((at for at, value in enumerate(cost.levels) if value), len(bounds))

    def _bounds(self) -> list[float]:
        cost, unit = self.best.cost, self.sizing.problem.unit
        proved = [prover.bounds_for(cost) for prover in self._provers]
        bounds = [
            max([0.0, *(each[at] or 0.0 for each in proved)]) for at in range(len(cost.levels))
        ]
        for at, (bound, value) in enumerate(zip(bounds, cost.levels, strict=True)):
            if bound > value * (1 + 1e-6):
                self._run.fault("dropped a bound: it is above a purchase that was found")
                bounds[at] = 0.0
        if bounds[-1] != self._rounded[0]:
            least = least_sum_from(unit * bounds[-1], self.sizing.prices, self.sizing.most)
            self._rounded = bounds[-1], max(least / unit, bounds[-1])
        return [*bounds[:-1], min(self._rounded[1], cost.total)]

    def improve(
        self, seconds: float, workers: int, *, overtime: float = 0.0, prove: bool = True
    ) -> None:
        """Search for so long on the clock, or until the best purchase is proved.

        The master may go into overtime to converge, as it has little to show before.
        """
        run, sizing = self._run, self.sizing
        deadline = run.now() + seconds
        if self._is_over(deadline):
            return
        mixer = MixSearch(sizing, self.best, self.known)
        self._mix_exactly(mixer, self._parameters.listing_share * seconds)
        sufficient, problem, proving = sizing.sufficient(self.best), sizing.problem, None
        small = sufficient.sum() <= self._parameters.small_stock
        tiny = small and is_tiny(sizing.stocked(sufficient), run.parameters.exact)
        if not (tiny or self._is_over(deadline)):
            if prove and workers > 1:
                proving = in_background(lambda: self._prove(deadline - run.now()))
            elif prove:
                self._prove(0.25 * (deadline - run.now()))
            rules = len(problem.limits) + len(problem.movable) + len(problem.choices)
            plain = problem.groups.loose.all() and not rules
            if plain and not small:
                self._mix(mixer, deadline - run.now(), overtime)
            else:
                self._mix(mixer, self._parameters.mixing_share * (deadline - run.now()), 0.0)
        if not self._is_over(deadline - 0.05 * seconds):
            self._polish(deadline - run.now(), workers)
        if proving is not None:
            proving.result()

    def _is_over(self, deadline: float) -> bool:
        return bool(self._run.now() >= deadline or self._run.halted() or self.stop_reason)

    def _mix_exactly(self, mixer: MixSearch, seconds: float) -> None:
        def mix() -> None:
            if purchase := mixer.exact_purchase(incumbent):
                self.offer(purchase)

        with self._incumbent(self.best.stock, self.best, seconds) as incumbent:
            incumbent.run.attempt("all patterns", mix)
            self._provers.append(incumbent)

    def _mix(self, mixer: MixSearch, seconds: float, overtime: float) -> None:
        def mix() -> None:
            for purchase in mixer.purchases(incumbent, seconds, self._rng):
                self.offer(purchase)

        with self._incumbent(self.best.stock, self.best, seconds + overtime) as incumbent:
            incumbent.run.attempt("patterns", mix)
        self.known = mixer.known

    def _prove(self, seconds: float) -> None:
        start = self.best
        stock = np.maximum(self.sizing.most_useful(start), start.stock)
        if stock.sum() > self._parameters.most_bounded_stock:
            self._run.warn("no bound was sought, as the kinds are too many for so many jobs")
            return
        with self._incumbent(stock, start, seconds) as incumbent:
            self._provers.append(incumbent)
            incumbent.run.attempt("bound", lambda: Bounder(incumbent).refine(seconds))

    def _polish(self, seconds: float, workers: int) -> None:
        """All the searches of `solve`, on the machines bought and some more."""
        sizing, stock = self.sizing, self.sizing.sufficient(self.best)
        parameters, proves = self._run.parameters, stock.sum() <= self._parameters.small_stock
        if (
            not proves
            and stock.sum() <= self._parameters.aggregated_factor * self._parameters.small_stock
        ):
            proves = is_large_fleet(sizing.stocked(stock), parameters.exact)
        if not proves:
            spare = max(
                self._parameters.least_spare,
                math.ceil(self._parameters.spare_share * self.best.stock.sum() / len(stock)),
            )
            stock = np.minimum(stock, self.best.stock + spare + sizing.racks.period - 1)
            left_out = parameters.portfolio.left_out | {"bound"}
            parameters = replace(
                parameters, portfolio=replace(parameters.portfolio, left_out=left_out)
            )
        with self._incumbent(stock, self.best, seconds, workers, parameters) as incumbent:
            if proves:
                self._provers.append(incumbent)
            incumbent.run.attempt("auto", Portfolio(incumbent).improve)
            layout = tidied(incumbent.problem, incumbent.layout)
            self.offer(sizing.purchase(stock, State(incumbent.problem, layout)))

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
        whole = self._run
        limit = {"work_limit" if whole.repeatable else "time_limit": max(seconds, 0.0)}
        part = whole.part(
            until=lambda: bool(self.stop_reason), parameters=parameters, workers=workers, **limit
        )
        incumbent = Incumbent(self.sizing.stocked(stock), part)
        incumbent.offer(self.sizing.laid_on(stock, start), "start")
        yield incumbent
        whole.charge(part.now())
