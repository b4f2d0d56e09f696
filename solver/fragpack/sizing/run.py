"""`size`: the cheapest purchase, and then what a buyer asks next, under one deadline."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from fragpack.engine.run import Run, side_by_side
from fragpack.engine.sizing.delivery import Delivery, require_within_limit
from fragpack.engine.sizing.filling import first_purchase, refilled
from fragpack.engine.sizing.problem import Purchase, SizingProblem
from fragpack.engine.sizing.search import PurchaseSearch
from fragpack.model import InputError, Instance, Progress
from fragpack.model.errors import require_controls, require_type
from fragpack.model.options import DEFAULT_TIME_LIMIT, checked_options
from fragpack.model.plan import relative_gap
from fragpack.model.schedule import arrival_of, end_of
from fragpack.simulation.replay.arrivals import start_of
from fragpack.sizing.growth import Growth, growth_steps
from fragpack.sizing.offers import on_offer
from fragpack.sizing.results import Alternative, BoughtKind, GrowthStep, Sizing

MOST_ALTERNATIVES = 6
# Stands in for an infinite time limit, of which no share could be taken.
LONGEST_SEARCH = 1e9


def size(
    instance: Instance,
    catalogue: Any,
    *,
    growth: float = 0.0,
    at_once: bool = False,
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
        at_once: Add up the jobs even if they come and go. For a history, see `size_for_waits`.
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
    if not at_once:
        _require_no_history(instance)
    run = Run(options, cancel, started=started)
    return size_in(run, instance, catalogue, growth or 0.0, rack_size, on_progress)


def _require_no_history(instance: Instance) -> None:
    """Refuse jobs of which one could have ended before another comes."""
    start = start_of(instance)
    arrivals = [max(start, arrival_of(job, instance)) for job in instance.jobs]
    last = max(arrivals, default=start)
    if ended := sum(end_of(*pair) <= last for pair in zip(instance.jobs, arrivals, strict=True)):
        raise InputError(
            f"these jobs come and go: {ended:,} of {len(arrivals):,} could end before the last "
            "arrives. To size for them over time, say how long they may wait, as in --wait 2h; "
            "to place them all together, give --at-once"
        )


def size_in(
    run: Run,
    instance: Instance,
    catalogue: Any,
    growth: float = 0.0,
    rack_size: int | Mapping[str, int] | None = None,
    on_progress: Callable[[Progress], object] | None = None,
) -> Sizing:
    """As `size`, within a run that the caller has started."""
    steps = growth_steps(instance, growth)
    instance, kinds = on_offer(instance, catalogue, run)
    posed = partial(SizingProblem, kinds=kinds, rack_size=rack_size)
    sizer = _Sizer(instance, posed, run)

    def report() -> None:
        if on_progress is not None and sizer.main is not None:
            on_progress(sizer.progress(sizer.main))

    return run.watch(partial(sizer.size, steps), report)


class _Sizer:
    def __init__(
        self, instance: Instance, sizing_of: Callable[[Instance], SizingProblem], run: Run
    ) -> None:
        self._instance, self._sizing_of, self._run = instance, sizing_of, run
        self._without: dict[int, Purchase] = {}
        self._growth: Growth | None = None
        self._grown: dict[float, GrowthStep] = {}
        self.main: PurchaseSearch | None = None

    def progress(self, main: PurchaseSearch) -> Progress:
        seconds, bound = self._run.elapsed(), main.lower_bound or None
        return Progress(seconds=seconds, total=main.cost, lower_bound=bound, found_by="size")

    def size(self, steps: list[float]) -> Sizing:
        run, threads = self._run, self._run.options.threads
        with run.preparing(run.parameters.finishing.whole_pass):
            sizing = self._sizing_of(self._instance)
        for warning in sizing.racks.warnings:
            run.warn(warning)
        main = self.main = self._search(sizing)
        require_within_limit(sizing, main.best)
        share, overtime = run.parameters.sizing.main_shares if len(sizing.kinds) > 1 else (1.0, 0.0)
        if steps:
            share, overtime = run.parameters.sizing.main_shares_with_growth
        left = min(run.remaining(), LONGEST_SEARCH)
        main.improve(share * left, threads, overtime=overtime * left)
        growth = self._growth = Growth(self._instance, sizing.kinds) if steps else None
        questions = [partial(self._grow, main, growth, step) for step in steps if growth]
        self._answer([*questions, *self._alternatives_to_find(main)])
        if run.remaining() > 0.1 * run.now():
            main.improve(0.9 * run.remaining(), threads)
        # The mix may have changed.
        self._answer(self._alternatives_to_find(main))
        return self._result(main)

    def _search(self, sizing: SizingProblem, start: Purchase | None = None) -> PurchaseSearch:
        start = start or first_purchase(sizing, self._run.halted)
        return PurchaseSearch(sizing, start, self._run)

    def _answer(self, questions: list[Callable[[float], None]]) -> None:
        """Each gets a thread, and an equal part of the time that is left."""
        run, threads, queue = self._run, self._run.options.threads, deque(questions)

        def work() -> None:
            while not run.halted():
                try:
                    question = queue.popleft()
                except IndexError:
                    return
                question(run.now() + run.remaining() / math.ceil((len(queue) + 1) / threads))

        side_by_side([work] * threads)

    def _alternatives_to_find(self, main: PurchaseSearch) -> list[Callable[[float], None]]:
        return [
            partial(self._do_without, main, kind)
            for kind in _main_kinds(main)
            if kind not in self._without
        ]

    def _do_without(self, main: PurchaseSearch, kind: int, deadline: float) -> None:
        sizing = main.sizing.without(kind)
        search = self._search(sizing, refilled(sizing, main.best, self._run.halted))
        # With fewer kinds, a search would hardly make up for what a shortage already leaves out.
        short = not main.best.is_complete and not search.best.serves_as_well_as(main.best)
        if not short and not sizing.cannot_match(main.best):
            search.known = main.known
            search.improve(deadline - self._run.now(), 1, prove=False)
        if not self._run.halted():
            self._without[kind] = search.best
            main.offer(search.best)

    def _grow(self, main: PurchaseSearch, growth: Growth, share: float, deadline: float) -> None:
        search = self._search(self._sizing_of(growth.grown(share)))
        search.known = main.known
        search.improve(deadline - self._run.now(), 1)
        if not self._run.halted():
            self._grown[share] = _step(share, search, growth)

    def _result(self, main: PurchaseSearch) -> Sizing:
        sizing, run, bound = main.sizing, self._run, main.lower_bound
        delivery = Delivery(sizing, main.best)
        instance = delivery.instance()
        plan, in_use = delivery.plan(instance), delivery.in_use()
        stop_reason = main.stop_reason or run.stop_reason()
        if run.halted():
            run.warn("the search was stopped, so answers may be missing or dearer")
        outcome: dict[str, Any] = {
            "stop_reason": stop_reason or ("work_limit" if run.repeatable else "time_limit"),
            "seconds": run.elapsed(),
            "warnings": run.warnings,
        }
        return Sizing(
            buy=sizing.order_of(main.best.bought),
            cost=main.cost,
            lower_bound=bound,
            gap=relative_gap(main.cost, bound) or 0.0,
            status="optimal" if stop_reason == "optimal" else "feasible",
            owned=sizing.owned,
            jobs=len(instance.jobs),
            placed=len(instance.jobs) - len(plan.unplaced),
            moves=len(plan.moves),
            unplaced=delivery.unplaced(),
            kinds=_bought_kinds(main, delivery),
            in_use=in_use,
            binding=max(in_use, key=in_use.__getitem__, default=None),
            alternatives=self._alternatives(main),
            growth=self._growth_steps(main),
            rack_sizes=sizing.racks.sizes if main.best.bought.any() else {},
            instance=instance,
            plan=plan.model_copy(update={"seconds": outcome["seconds"]}),
            **outcome,
        )

    def _growth_steps(self, main: PurchaseSearch) -> list[GrowthStep]:
        if not (self._growth and self._grown):
            return []
        later = (self._grown[share] for share in sorted(self._grown))
        return _consistent([_step(0.0, main, self._growth), *later], self._growth)

    def _alternatives(self, main: PurchaseSearch) -> list[Alternative]:
        """Any purchase that was found may be the best without some kind."""
        sizing, rows = main.sizing, []
        for kind in _main_kinds(main):
            if found := [each for each in self._without.values() if not each.bought[kind]]:
                best = min(found, key=lambda each: each.cost.levels)
                serves = best.serves_as_well_as(main.best)
                row = Alternative(
                    without=sizing.kinds[kind].id,
                    buy=sizing.order_of(best.bought) if serves else {},
                    cost=sizing.price_of(best.bought) if serves else None,
                    unplaced=len(sizing.left_out(best)),
                )
                rows.append(row)
        return sorted(rows, key=lambda row: (row.cost is None, row.cost))


def _bought_kinds(main: PurchaseSearch, delivery: Delivery) -> list[BoughtKind]:
    sizing, bought = main.sizing, main.best.bought
    return [
        BoughtKind.of(kind, int(bought[at]), delivery.in_use(at))
        for at, kind in enumerate(sizing.kinds)
        if bought[at]
    ]


def _main_kinds(main: PurchaseSearch) -> list[int]:
    """Those that are bought, if there is a choice; the most spent on first."""
    bought, prices = main.best.bought, main.sizing.prices
    kinds = np.flatnonzero(bought * (len(prices) > 1))
    return kinds[np.argsort(-(bought * prices)[kinds], kind="stable")][:MOST_ALTERNATIVES].tolist()


def _step(share: float, search: PurchaseSearch, growth: Growth) -> GrowthStep:
    return GrowthStep(
        growth=share,
        jobs=len(search.sizing.instance.jobs),
        demand=growth.demand(share),
        buy=search.sizing.order_of(search.best.bought),
        cost=search.cost,
        lower_bound=search.lower_bound,
        unplaced=len(search.sizing.left_out(search.best)),
    )


def _consistent(steps: list[GrowthStep], growth: Growth) -> list[GrowthStep]:
    """What places all of a step's jobs places those of a step within it, and obeys its bound."""
    complete, result = [step for step in steps if not step.unplaced], list(steps)
    for at, step in enumerate(steps):
        if step.unplaced:
            continue
        within = (each for each in complete if growth.includes(step.growth, each.growth))
        bound = max(each.lower_bound for each in within)
        later = [each for each in complete if at and growth.includes(each.growth, step.growth)]
        best = min([step, *later], key=lambda step: step.cost)
        changes = {"buy": best.buy, "cost": best.cost, "lower_bound": bound}
        result[at] = step.model_copy(update=changes)
    return result
