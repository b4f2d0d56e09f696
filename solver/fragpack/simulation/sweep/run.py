"""`sweep`: plan the runs, hand those that are not done to an executor, and gather the results."""

import threading
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import FIRST_COMPLETED, CancelledError, Executor, Future, wait
from contextlib import nullcontext
from itertools import product
from typing import Any, Literal

from fragpack.engine.run import PROGRESS_INTERVAL
from fragpack.formats.files import StrPath
from fragpack.formats.validation import validate
from fragpack.model import InputError, Instance, Weights
from fragpack.model.errors import require_controls, require_path, require_type
from fragpack.model.options import (
    DEFAULT_BATCH_TIME_LIMIT,
    DEFAULT_TIME_LIMIT,
    Options,
    checked_options,
)
from fragpack.simulation.replay.settings import ReplaySettings, checked_settings
from fragpack.simulation.sweep.processes import Processes, pool_size
from fragpack.simulation.sweep.results import Sweep, SweepRun
from fragpack.simulation.sweep.tasks import PackedInstance, Store, Task, perform

MAX_RUNS = 100_000


def sweep(
    instances: Instance | Mapping[str, Instance],
    methods: str | Iterable[str] = ("greedy", "auto"),
    time_limit: float | None = None,
    *,
    seeds: Iterable[int] = (0,),
    weights: Iterable[Weights | Mapping[str, float | None]] = ({},),
    replay: Mapping[str, Any] | None = None,
    workers: int = 1,
    work_limit: float | None = None,
    future_load: float | None = None,
    store: StrPath | None = None,
    executor: Executor | None = None,
    processes: int | None = None,
    on_progress: Callable[[int, int], object] | None = None,
    cancel: threading.Event | None = None,
) -> Sweep:
    """Run every instance with every method, set of weights and seed.

    A run that fails is recorded with its error, and the others go on.

    Args:
        instances: One, or several by name.
        time_limit: Seconds for each solve, or for each batch of a replay; by default as there.
        weights: Sets of weights that replace the instance's own. None asks for the default.
        replay: Replay in place of solving, with these settings of `fragpack.replay`, such as
            `{"batch_size": 100, "shuffle": True}`.
        workers: Threads that each run searches on.
        work_limit, future_load: As for `solve`.
        store: A folder that keeps each finished run. A run found there is not done again.
        executor: Any `concurrent.futures` executor; by default local processes, which need no
            main guard. It is left open.
        processes: How many of those; by default as many as the cores allow.
        on_progress: Called about ten times a second, on the caller's thread, with the number of
            runs that have ended and the number in all.
        cancel: Set this from any thread to get the runs that have ended. Ctrl-C does the same.
    """
    require_type("replay", replay, Mapping, ReplaySettings, optional=True)
    for name, axis in (("methods", methods), ("seeds", seeds), ("weights", weights)):
        require_type(name, axis, Iterable)
    require_path("store", store, optional=True)
    require_controls(on_progress, cancel)
    settings = None if replay is None else checked_settings(replay)
    if time_limit is None:
        time_limit = DEFAULT_TIME_LIMIT if settings is None else DEFAULT_BATCH_TIME_LIMIT
    shared = checked_options(
        time_limit=time_limit, workers=workers, work_limit=work_limit, future_load=future_load
    )
    count = pool_size(processes, executor, shared)
    named = {"instance": instances} if isinstance(instances, Instance) else instances
    runs = _planned(named, [methods] if isinstance(methods, str) else methods, weights, seeds)
    shared.warn_if_ignored({run.method for run in runs})
    packed = {name: PackedInstance.of(instance) for name, instance in named.items()}
    tasks = [Task(run, packed[run.instance], _options_of(run, shared), settings) for run in runs]
    collector = _Collector(tasks, None if store is None else Store(store), on_progress)
    resumed = len(collector.runs)
    with Processes(count) if executor is None else nullcontext(executor) as pool:
        stop_reason = collector.gather(pool, cancel or threading.Event())
    return Sweep(
        replay=settings,
        stop_reason=stop_reason,
        planned=len(tasks),
        resumed=resumed,
        runs=[run for _, run in sorted(collector.runs.items())],
        units={name: instance.units for name, instance in named.items()},
    )


def _planned(
    instances: Mapping[str, Instance],
    methods: Iterable[str],
    weights: Iterable[Weights | Mapping[str, float | None]],
    seeds: Iterable[int],
) -> list[SweepRun]:
    """Each combination once, without results yet."""
    if not isinstance(instances, Mapping):
        raise InputError("instances: expected an instance, or a mapping from names to instances")
    for instance in instances.values():
        require_type("each of the instances", instance, Instance)
    sets = [validate(Weights, given, "weights").model_dump(exclude_unset=True) for given in weights]
    distinct_weights = {tuple(given.items()): given for given in sets}
    axes: dict[str, list[Any]] = {
        "instance": list(instances),
        "method": list(dict.fromkeys(methods)),
        "weights": list(distinct_weights.values()),
        "seed": list(dict.fromkeys(seeds)),
    }
    count = 1
    for name, values in axes.items():
        if not values:
            raise InputError(f"sweep: no {name} to run")
        count *= len(values)
    if count > MAX_RUNS:
        raise InputError(f"sweep: {count:,} runs; the limit is {MAX_RUNS:,}")
    rows = (dict(zip(axes, values, strict=True)) for values in product(*axes.values()))
    return [validate(SweepRun, row, "sweep") for row in rows]


def _options_of(run: SweepRun, shared: Options) -> Options:
    return checked_options(**dict(shared.for_method(run.method)) | {"seed": run.seed})


class _Collector:
    """Submits the tasks, and holds the runs that have ended by their place among those."""

    def __init__(
        self,
        tasks: list[Task],
        store: Store | None,
        on_progress: Callable[[int, int], object] | None,
    ) -> None:
        self._tasks, self._store, self._on_progress = tasks, store, on_progress
        self._pending: dict[Future[SweepRun], int] = {}
        stored = map(store.find, tasks) if store else ()
        self.runs = {at: run for at, run in enumerate(stored) if run is not None}

    def gather(
        self, executor: Executor, cancel: threading.Event
    ) -> Literal["finished", "interrupted", "cancelled"]:
        try:
            self._submit_all(executor)
            while True:
                self._collect()
                if self._on_progress is not None:
                    self._on_progress(len(self.runs), len(self._tasks))
                if not self._pending:
                    return "finished"
                if cancel.is_set():
                    return "cancelled"
                wait(self._pending, PROGRESS_INTERVAL, FIRST_COMPLETED)
        except KeyboardInterrupt:
            return "interrupted"
        finally:
            self._collect()
            for future in self._pending:
                future.cancel()

    def _submit_all(self, executor: Executor) -> None:
        for at, task in enumerate(self._tasks):
            if at not in self.runs:
                try:
                    self._pending[executor.submit(perform, task)] = at
                except Exception as error:  # Such as a pool that a dead worker has broken.
                    self.runs[at] = task.failed(error)

    def _collect(self) -> None:
        for future in [future for future in self._pending if future.done()]:
            at = self._pending[future]
            task = self._tasks[at]
            error = CancelledError("by the executor") if future.cancelled() else future.exception()
            self.runs[at] = future.result() if error is None else task.failed(error)
            if self._store is not None:
                self._store.keep(task, self.runs[at])
            del self._pending[future]
