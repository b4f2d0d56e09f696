"""`replay`: arrange the jobs, feed them to a method, and return what was measured."""

import threading
import time
from collections.abc import Callable, Mapping
from typing import Literal

from fragpack.engine.run import Run
from fragpack.engine.scheduling.cluster import ClusterOverTime
from fragpack.engine.scheduling.placing import Placing, Policy
from fragpack.engine.scheduling.timeline import Timeline, fill
from fragpack.model import Instance
from fragpack.model.errors import require_controls, require_type
from fragpack.model.options import DEFAULT_BATCH_TIME_LIMIT, TIMED_METHODS, checked_options
from fragpack.model.workload import workload_types_of
from fragpack.simulation.replay.arrivals import arranged, batches, start_of
from fragpack.simulation.replay.estimates import estimates_for
from fragpack.simulation.replay.recorder import Recorder
from fragpack.simulation.replay.results import Replay
from fragpack.simulation.replay.settings import (
    Length,
    ReplaySettings,
    checked_settings,
    wait_in_units,
)


def replay(
    instance: Instance,
    method: str | Policy = "auto",
    time_limit: float = DEFAULT_BATCH_TIME_LIMIT,
    *,
    mode: Literal["fill", "timed"] = "fill",
    batch_size: int | None = None,
    batch_window: float | None = None,
    shuffle: bool = False,
    load: float | None = None,
    learn_from: float | None = None,
    defrag_every: float | None = None,
    defrag_moves: int | None = None,
    estimate_error: float | None = None,
    estimates: Mapping[str, float] | None = None,
    wait: Length | None = None,
    seed: int = 0,
    workers: int | None = None,
    work_limit: float | None = None,
    future_load: float | None = None,
    on_progress: Callable[[int, int], object] | None = None,
    cancel: threading.Event | None = None,
) -> Replay:
    """Feed the instance's jobs to a method in batches, never showing a batch the later ones.

    Args:
        method: As for `solve`, or a policy: `policy(batch, free)` gets an instance with the batch
            and all that runs, and each machine by id with its free amounts. It returns a plan or
            placements, which are checked.
        time_limit: Seconds for each batch. `work_limit` is for each batch too.
        mode: In "fill", jobs come in file order and stay, and one that is left out is dropped.
            In "timed", they come at `arrival`, leave after `duration`, and queue when left out.
        batch_size: Jobs in a batch; by default 1, or in timed mode all that come at one moment.
        batch_window: In place of a size, the time between batches.
        shuffle: Shuffle the jobs first.
        load: Pad the jobs with draws from themselves, or cut them short, so that GPU demand is
            this share of capacity.
        learn_from: Ignore the instance's workload types, and learn them from the jobs that have
            come, until this share has. An instance without types learns from all that have come.
        defrag_every: In timed mode, the time between chances to move running jobs.
        defrag_moves: How many may move each time.
        estimate_error: In timed mode, the method sees each duration too long or too short by a
            random factor of up to this.
        estimates: In timed mode, the durations that the method sees, by job id.
        wait: In timed mode, also give the share of jobs that start within this, such as "2h".
        seed, workers, work_limit, future_load: As for `solve`.
        on_progress: Called about ten times a second, on the caller's thread, with the number of
            jobs that have come and the number in all.
        cancel: Set this from any thread to get the results so far. Ctrl-C does the same.
    """
    started = time.monotonic()
    require_type("instance", instance, Instance)
    require_controls(on_progress, cancel)
    settings = checked_settings(
        {
            "mode": mode,
            "batch_size": batch_size,
            "batch_window": batch_window,
            "shuffle": shuffle,
            "load": load,
            "learn_from": learn_from,
            "defrag_every": defrag_every,
            "defrag_moves": defrag_moves,
            "estimate_error": estimate_error,
            "wait": None if wait is None else wait_in_units(wait, instance),
        }
    )
    policy = method if callable(method) else None
    options = checked_options(
        method="greedy" if policy else method,
        time_limit=time_limit,
        seed=seed,
        workers=workers,
        work_limit=work_limit,
        future_load=future_load,
    )
    options.warn_if_ignored()
    run = Run(options, cancel, started=started)
    cluster = ClusterOverTime(
        arranged(instance, settings, options.seed),
        run,
        timed=settings.mode == "timed",
        learn_from=settings.learn_from or float(instance.workload_types is None),
        estimates=estimates_for(instance, settings, options.seed, estimates),
    )
    placing, types = Placing(cluster, policy), workload_types_of(instance)
    recorder = Recorder(cluster, types)

    def feed() -> str | None:
        _feed(placing, recorder, settings)
        return run.stop_reason() if run.halted() else "finished"

    def report() -> None:
        if on_progress is not None:
            on_progress(cluster.arrived, len(cluster.instance.jobs))

    stop_reason = run.watch(feed, report)

    replayed = cluster.instance
    if replayed is not instance:  # Types learned from the same jobs can depend on their order.
        replayed = replayed.model_copy(update={"workload_types": types})
    name = getattr(policy, "__name__", type(policy).__name__) if policy else options.method
    outcome = {"stop_reason": stop_reason, "seconds": run.elapsed()}
    notes = {"warnings": [*_doubts(instance, settings, name), *run.warnings]}
    plan = (
        None if cluster.timed else cluster.whole_plan(replayed, found_by=name, **outcome, **notes)
    )
    if plan and len(plan.evictions) < sum(len(step.evictions) for step in cluster.steps):
        cluster.reinstate(plan)
    return Replay(
        method=name,
        seed=options.seed,
        settings=settings,
        batches=placing.batches,
        units=instance.units,
        instance=replayed,
        plan=plan,
        schedule=cluster.steps if cluster.timed else None,
        **(outcome | notes | recorder.figures(settings.wait)),
    )


def _feed(placing: Placing, recorder: Recorder, settings: ReplaySettings) -> None:
    instance = placing.cluster.instance
    coming = batches(instance, settings)
    if settings.mode == "fill":
        fill(placing, coming, recorder.observe)
        return
    timeline = Timeline(
        placing,
        coming,
        start_of(instance),
        window=settings.batch_window,
        defrag_every=settings.defrag_every,
        defrag_moves=settings.defrag_moves or 0,
    )
    recorder.meter(timeline.next_moment)
    timeline.run(lambda now, queue: recorder.observe(now, queue, timeline.next_moment))


def _doubts(instance: Instance, settings: ReplaySettings, method: str) -> list[str]:
    doubts, timed = [], settings.mode == "timed"
    if instance.jobs and (timed or settings.batch_window):
        if all(job.arrival is None for job in instance.jobs):
            doubts.append("no job has an arrival time, so all come at once")
        if timed and not any(job.duration for job in (*instance.jobs, *instance.running)):
            doubts.append("no job has a duration, so none leaves")
    if method in TIMED_METHODS and not timed:
        doubts.append(f"no job ends in fill mode, so {method} has no use for durations")
    return doubts
