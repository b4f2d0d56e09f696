"""`size_for_waits`: the cheapest purchase that is found with which a history starts in time."""

import math
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import nullcontext
from numbers import Real
from typing import Any, Literal

import numpy as np

from fragpack.engine.run import Run
from fragpack.engine.sizing.covering import Cover, Requirements, cheapest_cover
from fragpack.engine.sizing.problem import SizingProblem
from fragpack.formats.validation import validate
from fragpack.model import InputError, Instance, Unplaced
from fragpack.model.catalogue import MachineKind
from fragpack.model.dependencies import released
from fragpack.model.errors import require_controls, require_type
from fragpack.model.fields import MAX_MACHINES
from fragpack.model.options import DEFAULT_BATCH_TIME_LIMIT, Options, checked_options
from fragpack.model.plan import relative_gap
from fragpack.model.variants import submitted_ids
from fragpack.simulation.replay.results import Replay
from fragpack.simulation.replay.settings import Length, wait_in_units
from fragpack.simulation.sweep.processes import Processes, pool_size
from fragpack.simulation.sweep.tasks import PackedInstance
from fragpack.sizing.growth import Growth, growth_steps
from fragpack.sizing.history.replays import Replays
from fragpack.sizing.history.results import TriedPurchase, WaitSizing, WaitTarget
from fragpack.sizing.history.search import Counts, ReplaySearch, Shortfalls
from fragpack.sizing.history.work import WorkOverTime
from fragpack.sizing.offers import on_offer
from fragpack.sizing.results import BoughtKind, GrowthStep
from fragpack.wording import counted, listed

# Nothing tells how many calls an executor of the caller's runs at once.
_WIDTH_ON_AN_EXECUTOR = 8
_TIMES_THE_PEAK = (1, 2)


def size_for_waits(
    instance: Instance,
    catalogue: Any,
    wait: Length,
    share: float = 0.9,
    *,
    by: Literal["jobs", "gpus"] = "jobs",
    method: str = "horizon",
    growth: float = 0.0,
    time_limit: float = math.inf,
    rack_size: int | Mapping[str, int] | None = None,
    seed: int = 0,
    work_limit: float | None = None,
    executor: Executor | None = None,
    processes: int | None = None,
    on_progress: Callable[[int, float | None], object] | None = None,
    cancel: threading.Event | None = None,
) -> WaitSizing:
    """The cheapest purchase that is found, on which a timed replay meets a target for waits.

    Args:
        catalogue, rack_size: As for `size`.
        wait: A number in the instance's time, or a length such as "2h".
        share: Of the jobs, or `by` "gpus" of their GPUs, that are to start within it.
        method, seed, work_limit: For the replays, as for `replay`.
        growth: Also size for up to this share more arrivals, in five steps.
        time_limit: Seconds for the whole search. The first replays are always finished.
        executor, processes: Where the replays run, as for `sweep`.
        on_progress: Called about ten times a second, on the caller's thread, with the number of
            replays so far, and the cost of the cheapest purchase that is enough or None.
        cancel: Set this from any thread to get the best purchase so far. Ctrl-C does the same.
    """
    started = time.monotonic()
    require_type("instance", instance, Instance)
    require_type("growth", growth, Real, optional=True)
    require_controls(on_progress, cancel)
    asked = {"wait": wait_in_units(wait, instance), "share": share, "by": by}
    target = validate(WaitTarget, asked, "the target")
    options = checked_options(
        method=method,
        time_limit=DEFAULT_BATCH_TIME_LIMIT,
        seed=seed,
        workers=1,
        work_limit=work_limit,
    )
    deadline = started + checked_options(time_limit=time_limit).time_limit
    steps, width = growth_steps(instance, growth or 0.0), pool_size(processes, executor, options)
    if not any(job.duration for job in instance.jobs):
        raise InputError("wait: no job of the batch has a duration, so none would make room")
    run = Run(Options(time_limit=math.inf), started=started)
    instance, kinds = on_offer(instance, catalogue, run)
    sizers: list[_HistorySizer] = []

    def report() -> None:
        if on_progress is not None:
            on_progress(replays.ended, sizers[0].cost_so_far())

    with Processes(width) if executor is None else nullcontext(executor) as pool:
        replays = Replays(pool, options, target.wait, deadline, cancel, report)
        width = width if executor is None else _WIDTH_ON_AN_EXECUTOR
        grower = Growth(instance, kinds, over_time=True, seed=seed) if steps else None
        try:
            for step in (0.0, *steps):
                history = grower.grown(step) if grower and step else instance
                sizers.append(_HistorySizer(history, kinds, rack_size, target, replays, width, run))
                sizers[-1].size(sizers[-2].search.best if step else None)
                if replays.stop_reason:
                    break
        except KeyboardInterrupt:
            replays.stop_reason = "interrupted"
    if not (sizers and sizers[0].search.tried):
        if replays.stop_reason == "interrupted":
            raise KeyboardInterrupt
        raise InputError("the search was cancelled before its first replay had ended")
    if replays.stop_reason:
        run.warn("the search was stopped, so answers may be missing or dearer")
    done = [(step, each) for step, each in zip((0.0, *steps), sizers, strict=False) if each.is_done]
    grown = [each.step(step, grower.demand(step)) for step, each in done if grower and done[1:]]
    return sizers[0].result(grown)


class _HistorySizer:
    def __init__(
        self,
        history: Instance,
        kinds: Sequence[MachineKind],
        rack_size: int | Mapping[str, int] | None,
        target: WaitTarget,
        replays: Replays,
        width: int,
        run: Run,
    ) -> None:
        self._history, self._target, self._replays, self._run = history, target, replays, run
        self._sizing = sizing = SizingProblem(_on_empty_machines(history), kinds, rack_size)
        for warning in sizing.racks.warnings:
            run.warn(warning)
        self._work = work = WorkOverTime(history, sizing)
        self._most = sizing.within_most(max(MAX_MACHINES - sizing.owned, 0) // len(kinds))
        self._to_run_each, self._to_meet = work.to_run_each(), work.to_meet(target)
        self._packed = PackedInstance.of(sizing.racks.with_bought(history, [()] * len(kinds)))
        self._replay_of: dict[Counts, Replay] = {}
        self._goal, needs = Shortfalls(0, 1 - target.share), _both(self._to_run_each, self._to_meet)

        def could_do(counts: Counts) -> bool:
            return needs.are_met_by(np.array(counts))

        self.search = ReplaySearch(
            sizing.prices, self._most, self._goal, width, self._serve, could_do
        )
        self.is_done = False

    def size(self, for_less: Counts | None) -> None:
        """`for_less` is what a smaller history needed."""
        average = self._cover(self._work.on_average()).bought
        scant = tuple(np.maximum(average, for_less or 0).tolist())
        self.search.run(self._ample(scant), scant)
        self.is_done = not self.search.is_stopped

    def _ample(self, scant: Counts) -> Iterator[Counts]:
        for factor in _TIMES_THE_PEAK:
            bought = self._cover(_both(self._to_run_each, self._work.for_no_wait(factor))).bought
            yield tuple(np.maximum(bought, scant).tolist())
        # Owned machines may be busy, closed or in the wrong racks, and free room may be scattered.
        yield tuple(np.maximum(self._work.machine_for_each(), scant).clip(max=self._most).tolist())

    def _cover(self, needs: Requirements) -> Cover:
        return cheapest_cover(needs, self._sizing.prices, self._most, self._run)

    def _with_bought(self, counts: Counts) -> Instance:
        return self._sizing.racks.with_bought(self._history, list(map(range, counts)))

    def _serve(self, purchases: Sequence[Counts]) -> dict[Counts, Shortfalls]:
        clusters = [self._with_bought(counts).machines for counts in purchases]
        ended = self._replays.on_each(self._packed, clusters)
        self._replay_of |= {purchases[at]: replay for at, replay in ended.items()}
        trials = {purchases[at]: self._trial(purchases[at]) for at in ended}
        return {
            counts: Shortfalls(each.rejected, 1 - each.share) for counts, each in trials.items()
        }

    def _trial(self, counts: Counts) -> TriedPurchase:
        replay = self._replay_of[counts]
        return TriedPurchase(
            buy=self._sizing.order_of(np.array(counts)),
            cost=self.search.cost(counts),
            share=getattr(replay.in_time, self._target.by),
            rejected=replay.rejected + sum(map(bool, replay.services.values())),
        )

    def cost_so_far(self) -> float | None:
        search = self.search
        is_enough = search.tried and search.tried[search.best].meets(self._goal)
        return search.cost(search.best) if is_enough else None

    def _lower_bound(self, best: TriedPurchase) -> float:
        needs = self._to_meet
        if best.share < self._target.share:
            needs = self._work.to_meet(self._target.model_copy(update={"share": best.share}))
        return self._cover(needs if best.rejected else _both(self._to_run_each, needs)).bound

    def step(self, growth: float, demand: dict[str, float]) -> GrowthStep:
        best = self._trial(self.search.best)
        return GrowthStep(
            growth=growth,
            jobs=self._replay_of[self.search.best].arrived,
            demand=demand,
            buy=best.buy,
            cost=best.cost,
            lower_bound=self._lower_bound(best),
            unplaced=best.rejected,
            share=best.share,
            is_missed=not self.search.tried[self.search.best].meets(self._goal),
        )

    def result(self, growth: list[GrowthStep]) -> WaitSizing:
        search, sizing, counts = self.search, self._sizing, self.search.best
        best, replay = self._trial(counts), self._replay_of[counts]
        bound = self._lower_bound(best)
        status = "optimal" if bound >= best.cost else "feasible"
        is_met = search.tried[counts].meets(self._goal)
        return WaitSizing.model_validate(
            {
                "buy": best.buy,
                "cost": best.cost,
                "lower_bound": bound,
                "gap": relative_gap(best.cost, bound) or 0.0,
                "status": status if is_met else "missed",
                "method": replay.method,
                "share": best.share,
                "target": self._target,
                "owned": sizing.owned,
                "unplaced": list(self._rejected(replay)),
                "obstacles": [] if is_met or search.is_stopped else list(self._obstacles()),
                "kinds": [
                    BoughtKind.of(k, n) for k, n in zip(sizing.kinds, counts, strict=True) if n
                ],
                "replay": replay,
                "trials": sorted(map(self._trial, search.tried), key=lambda trial: trial.cost),
                "growth": growth,
                "rack_sizes": sizing.racks.sizes if best.buy else {},
                "stop_reason": self._replays.stop_reason or "finished",
                "seconds": self._run.elapsed(),
                "warnings": [*replay.warnings, *self._run.warnings],
                "instance": self._with_bought(counts),
            }
        )

    def _obstacles(self) -> Iterator[str]:
        largest = max(self.search.tried, key=sum)
        if count := self._work.count_fitting_no_kind():
            yield (
                f"No kind on sale takes {counted(count, 'job')}: see their sizes, GPU types and "
                "selectors. An import from Slurm drops the types with --any-gpu-type."
            )
        pairs = zip(self._sizing.kinds, largest, strict=True)
        if names := [kind.id for kind, count in pairs if count == kind.most]:
            yield f"The catalogue's `most` allows no more of {listed(names)}."
        if any(row.cause == "quota" for row in self._replay_of[largest].idle):
            yield "Quotas hold jobs back while GPUs are idle."

    def _rejected(self, replay: Replay) -> Iterator[Unplaced]:
        jobs, nowhere = self._history.jobs, self._work.fitting_nowhere()
        rejected = submitted_ids(jobs, (row.job for row in replay.jobs))
        for job in (job for job in jobs if job.id in rejected):
            if job.withheld:
                yield Unplaced(job=job.id, reason="withheld", detail=job.withheld)
            elif job.id in nowhere:
                detail = "fits no kind, and no owned machine"
                yield Unplaced(job=job.id, reason="no_kind", detail=detail)
            else:
                detail = "never starts"
                if not self.search.is_stopped:
                    detail += " on any purchase tried: see its quotas and its group's rules"
                yield Unplaced(job=job.id, reason="rejected", detail=detail)


def _both(one: Requirements, other: Requirements) -> Requirements:
    return Requirements(np.r_[one.given, other.given], np.r_[one.amount, other.amount])


def _on_empty_machines(history: Instance) -> Instance:
    """In time, running jobs end, closures pass, and jobs that wait for others are released."""
    changes = {
        "machines": [each.model_copy(update={"closures": []}) for each in history.machines],
        "jobs": [released(job) if job.withheld_until else job for job in history.jobs],
        "running": [],
    }
    return history.model_copy(update=changes)
