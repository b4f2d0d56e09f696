"""`size`: the cheapest purchase, and then what a buyer asks next, under one deadline."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import wait
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from fragpack.engine.solving.clock import Clock
from fragpack.engine.solving.threads import in_background, watched
from fragpack.formats.catalogue import read_catalogue
from fragpack.model import Instance, Progress
from fragpack.model.catalogue import Catalogue
from fragpack.model.errors import require_controls, require_type
from fragpack.model.options import DEFAULT_TIME_LIMIT, checked_options
from fragpack.model.plan import relative_gap
from fragpack.sizing.delivery import Delivery, left_out, order_of, require_within_limit
from fragpack.sizing.filling import first_purchase, refilled
from fragpack.sizing.growth import Growth, growth_steps
from fragpack.sizing.market import Market, Purchase
from fragpack.sizing.results import Alternative, GrowthStep, Sizing
from fragpack.sizing.search import PurchaseSearch

MOST_ALTERNATIVES = 6
# Of the time, for the purchase itself: as a rule, and as overtime. Growth needs more of the rest.
MAIN_SHARES, MAIN_SHARES_WITH_GROWTH = (0.65, 0.23), (0.3, 0.3)
# Stands in for an infinite time limit, of which no share could be taken.
LONGEST_SEARCH = 1e9
# Writing out and checking the plan takes about this many times as long as compiling the market.
FINISHING_FACTOR = 3.5


def size(
    instance: Instance,
    catalogue: Any,
    *,
    growth: float = 0.0,
    time_limit: float = DEFAULT_TIME_LIMIT,
    rack_size: int | Mapping[str, int] | None = None,
    seed: int = 0,
    workers: int | None = None,
    gap_limit: float = 0.0,
    work_limit: float | None = None,
    on_progress: Callable[[Progress], object] | None = None,
    cancel: threading.Event | None = None,
) -> Sizing:
    """The cheapest machines to add to the instance's own, so that every job is placed.

    Args:
        catalogue: The kinds on sale, each with a `price` and perhaps a `most`: a path,
            `{"machines": [...]}`, a list of kinds, a data frame or a `Catalogue`.
        growth: Also size for up to this share more of each kind of job, in five steps.
        rack_size: How many bought machines share a value of the labels that gangs go by, or a
            mapping from each label to its size. By default all bought machines share one.

    The other arguments are as for `solve`.
    """
    started = time.monotonic()
    require_type("instance", instance, Instance)
    require_type("growth", growth, Real, optional=True)
    require_controls(on_progress, cancel)
    options = checked_options(
        time_limit=time_limit,
        seed=seed,
        workers=workers,
        gap_limit=gap_limit,
        work_limit=work_limit,
    )
    steps = growth_steps(instance, growth or 0.0)
    if not isinstance(catalogue, Catalogue):
        catalogue = read_catalogue(catalogue, instance)
    clock = Clock(options, started, (cancel or threading.Event()).is_set)
    sizer = _Sizer(instance, partial(Market, kinds=catalogue.machines, rack_size=rack_size), clock)

    def report() -> None:
        if on_progress is not None and sizer.main is not None:
            on_progress(sizer.progress(sizer.main))

    return watched(partial(sizer.run, steps), clock, report)


class _Sizer:
    def __init__(
        self, instance: Instance, market_of: Callable[[Instance], Market], clock: Clock
    ) -> None:
        self._instance, self._market_of, self._clock = instance, market_of, clock
        self._warnings: list[str] = []
        self._without: dict[int, Purchase] = {}
        self._grown: dict[float, GrowthStep] = {}
        self.main: PurchaseSearch | None = None

    def progress(self, main: PurchaseSearch) -> Progress:
        seconds, bound = self._clock.elapsed(), main.lower_bound or None
        return Progress(seconds=seconds, total=main.cost, lower_bound=bound, found_by="size")

    def run(self, steps: list[float]) -> Sizing:
        clock, threads = self._clock, self._clock.options.threads
        compiling_from = time.thread_time()
        market = self._market_of(self._instance)
        clock.reserve = FINISHING_FACTOR * (time.thread_time() - compiling_from)
        self._warnings += market.racks.warnings
        main = self.main = self._search(market)
        require_within_limit(market, main.best)
        share, overtime = MAIN_SHARES if len(market.kinds) > 1 else (1.0, 0.0)
        if steps:
            share, overtime = MAIN_SHARES_WITH_GROWTH
        left = min(clock.remaining(), LONGEST_SEARCH)
        main.improve(share * left, threads, overtime=overtime * left)
        growth = Growth(self._instance) if steps else None
        questions = [partial(self._grow, main, growth, step) for step in steps if growth]
        self._answer([*questions, *self._alternatives_to_find(main)])
        if clock.remaining() > 0.1 * clock.now():
            main.improve(0.9 * clock.remaining(), threads)
        # The mix may have changed.
        self._answer(self._alternatives_to_find(main))
        return self._result(main)

    def _search(self, market: Market, start: Purchase | None = None) -> PurchaseSearch:
        start = start or first_purchase(market, self._clock.halted)
        return PurchaseSearch(market, start, self._clock, self._warnings)

    def _answer(self, questions: list[Callable[[float], None]]) -> None:
        """Each gets a thread, and an equal part of the time that is left."""
        clock, threads, queue = self._clock, self._clock.options.threads, deque(questions)

        def work() -> None:
            while not clock.halted():
                try:
                    question = queue.popleft()
                except IndexError:
                    return
                question(clock.now() + clock.remaining() / math.ceil((len(queue) + 1) / threads))

        for thread in wait([in_background(work) for _ in range(threads)]).done:
            thread.result()

    def _alternatives_to_find(self, main: PurchaseSearch) -> list[Callable[[float], None]]:
        return [
            partial(self._do_without, main, kind)
            for kind in _main_kinds(main)
            if kind not in self._without
        ]

    def _do_without(self, main: PurchaseSearch, kind: int, deadline: float) -> None:
        market = main.market.without(kind)
        search = self._search(market, refilled(market, main.best, self._clock.halted))
        # With fewer kinds, a search would hardly make up for what a shortage already leaves out.
        short = not main.best.is_complete and not _serves_as_well(search.best, main.best)
        if not short and not (market.hopeless() & (main.best.layout.machine >= 0)).any():
            search.known = main.known
            search.improve(deadline - self._clock.now(), 1, prove=False)
        if not self._clock.halted():
            self._without[kind] = search.best
            main.offer(search.best)

    def _grow(self, main: PurchaseSearch, growth: Growth, share: float, deadline: float) -> None:
        search = self._search(self._market_of(growth.grown(share)))
        search.known = main.known
        search.improve(deadline - self._clock.now(), 1)
        if not self._clock.halted():
            self._grown[share] = _step(share, search)

    def _result(self, main: PurchaseSearch) -> Sizing:
        market, clock, bound = main.market, self._clock, main.lower_bound
        delivery = Delivery(market, main.best)
        instance = delivery.instance()
        plan, in_use = delivery.plan(instance), delivery.in_use()
        stop_reason = main.stop_reason or clock.stop_reason()
        if clock.halted():
            self._warnings.append("the search was stopped, so answers may be missing or dearer")
        outcome: dict[str, Any] = {
            "stop_reason": stop_reason or ("work_limit" if clock.repeatable else "time_limit"),
            "seconds": clock.elapsed(),
            "warnings": self._warnings,
        }
        steps = [_step(0.0, main), *(self._grown[share] for share in sorted(self._grown))]
        return Sizing(
            buy=order_of(market, main.best.bought),
            cost=main.cost,
            lower_bound=bound,
            gap=relative_gap(main.cost, bound) or 0.0,
            status="optimal" if stop_reason == "optimal" else "feasible",
            owned=market.owned,
            jobs=len(instance.jobs),
            placed=len(plan.placements),
            moves=len(plan.moves),
            unplaced=delivery.unplaced(),
            kinds=delivery.kinds(),
            in_use=in_use,
            binding=max(in_use, key=in_use.__getitem__, default=None),
            alternatives=self._alternatives(main),
            growth=_consistent(steps) if self._grown else [],
            rack_sizes=market.racks.sizes if main.best.bought.any() else {},
            instance=instance,
            plan=plan.model_copy(update={"seconds": outcome["seconds"]}),
            **outcome,
        )

    def _alternatives(self, main: PurchaseSearch) -> list[Alternative]:
        """Any purchase that was found may be the best without some kind."""
        market, rows = main.market, []
        for kind in _main_kinds(main):
            if found := [each for each in self._without.values() if not each.bought[kind]]:
                best = min(found, key=lambda each: each.cost.levels)
                serves = _serves_as_well(best, main.best)
                row = Alternative(
                    without=market.kinds[kind].id,
                    buy=order_of(market, best.bought) if serves else {},
                    cost=market.price_of(best.bought) if serves else None,
                    unplaced=len(left_out(best)),
                )
                rows.append(row)
        return sorted(rows, key=lambda row: (row.cost is None, row.cost))


def _serves_as_well(purchase: Purchase, other: Purchase) -> bool:
    return purchase.cost._replace(total=0).compare(other.cost) <= 0


def _main_kinds(main: PurchaseSearch) -> list[int]:
    """Those that are bought, if there is a choice; the most spent on first."""
    bought, prices = main.best.bought, main.market.prices
    kinds = np.flatnonzero(bought * (len(prices) > 1))
    return kinds[np.argsort(-(bought * prices)[kinds], kind="stable")][:MOST_ALTERNATIVES].tolist()


def _step(share: float, search: PurchaseSearch) -> GrowthStep:
    return GrowthStep(
        growth=share,
        jobs=len(search.market.instance.jobs),
        buy=order_of(search.market, search.best.bought),
        cost=search.cost,
        lower_bound=search.lower_bound,
        unplaced=len(left_out(search.best)),
    )


def _consistent(steps: list[GrowthStep]) -> list[GrowthStep]:
    """What places all of a step's jobs places an earlier step's too, and obeys its bound."""
    complete = [at for at, step in enumerate(steps) if not step.unplaced]
    result = list(steps)
    for at in complete:
        bound = max(steps[other].lower_bound for other in complete if other <= at)
        later = [steps[other] for other in complete if other >= at > 0] or [steps[at]]
        best = min(later, key=lambda step: step.cost)
        changes = {"buy": best.buy, "cost": best.cost, "lower_bound": bound}
        result[at] = steps[at].model_copy(update=changes)
    return result
