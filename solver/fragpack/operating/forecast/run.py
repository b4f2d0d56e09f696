"""`forecast`: run the clock forward from `now`, with the stated durations."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from fragpack.engine.compiling import compile_instance, expanded
from fragpack.engine.explanations.choices import reasons_of_plan
from fragpack.engine.run import Run
from fragpack.engine.scheduling.cluster import ClusterOverTime, JobRows
from fragpack.engine.scheduling.placing import Placing
from fragpack.engine.scheduling.snapshots import Snapshots
from fragpack.engine.scheduling.timeline import Timeline, batches_by_moment
from fragpack.engine.solving.methods import ONE_PASS_METHODS
from fragpack.model import Instance, Job, Plan, Unplaced
from fragpack.model.errors import require_controls, require_type
from fragpack.model.options import DEFAULT_BATCH_TIME_LIMIT, Options, checked_options
from fragpack.model.schedule import arrival_of, end_of, finite, started_at, stays_of
from fragpack.model.variants import Variant, submitted_id
from fragpack.operating.chaining import apply
from fragpack.operating.forecast.causes import Causes
from fragpack.operating.forecast.results import Forecast, JobForecast

_REPLACED: dict[str, object] = {
    "reason": "replica",
    "detail": "does not run again: its service asks for other replicas",
}


def forecast(
    instance: Instance,
    method: str = "horizon",
    time_limit: float = DEFAULT_BATCH_TIME_LIMIT,
    *,
    seed: int = 0,
    work_limit: float | None = None,
    on_progress: Callable[[int, int], object] | None = None,
) -> Forecast:
    """When and where each waiting job starts, if durations hold and no other jobs come.

    Args:
        method: What schedules the cluster: any method of `solve`.
        time_limit, work_limit: For each decision of a method that searches.
        on_progress: Called at each moment, with the jobs that have started and the number in all.
    """
    require_type("instance", instance, Instance)
    require_controls(on_progress)
    options = checked_options(
        method=method, time_limit=time_limit, seed=seed, work_limit=work_limit
    )

    def go_on(cluster: ClusterOverTime, queue: JobRows) -> bool:
        if on_progress is not None:
            on_progress(max(cluster.arrived - cluster.count(queue), 0), len(instance.jobs))
        return True

    return _run(instance, options, go_on)


def forecast_after(instance: Instance, plan: Plan, job_id: str) -> JobForecast | None:
    """For one job that waits after the plan; or None if no job has a duration."""
    if not any(job.duration for job in (*instance.jobs, *instance.running)):
        return None
    result = _run(
        apply(instance, plan),
        Options(method="horizon", time_limit=DEFAULT_BATCH_TIME_LIMIT),
        lambda cluster, _: not cluster.has_started(job_id),
    )
    return next(
        row for row in result.jobs if job_id in (row.job, row.shape is not None and row.gang)
    )


def _run(
    instance: Instance, options: Options, go_on: Callable[[ClusterOverTime, JobRows], bool]
) -> Forecast:
    run = Run(options)
    jobs = sorted(instance.jobs, key=lambda job: arrival_of(job, instance))
    cluster = ClusterOverTime(
        instance.model_copy(update={"jobs": jobs}),
        run,
        timed=True,
        learn_from=float(instance.workload_types is None),
    )
    placing = Placing(cluster)
    batches = batches_by_moment([max(instance.now, arrival_of(job, instance)) for job in jobs])
    timeline = Timeline(placing, batches, instance.now)
    timeline.run(lambda _, queue: None if go_on(cluster, queue) else run.halt("cancelled"))
    rows = _rows(cluster, [] if run.halted() else _never_started(cluster, timeline))
    names = [job.id for job in instance.jobs] + [service.id for service in instance.services]
    return Forecast(
        method=options.method,
        now=instance.now,
        jobs=[row for name in names for row in rows.pop(name, [])],
        evicted=[row for each in rows.values() for row in each],
        services=cluster.unmet_shares(),
        warnings=[*_doubts(instance, options), *run.warnings],
        instance=instance,
        schedule=cluster.steps,
        seconds=run.elapsed(),
    )


def _never_started(cluster: ClusterOverTime, timeline: Timeline) -> list[Unplaced]:
    """The reasons of a plan for the cluster as it is left once every job that can end has."""
    if not len(timeline.queue):
        return []
    left = expanded(Snapshots(cluster).instance(np.sort(timeline.queue), timeline.now))
    problem = compile_instance(left, cluster.weights)
    rows = reasons_of_plan(left, problem).unplaced
    if not left.running:
        return rows
    emptied = left.model_copy(update={"running": []})
    problem = compile_instance(emptied, cluster.weights)
    for_good = reasons_of_plan(emptied, problem).unplaced
    return [
        row.model_copy(update={"detail": f"jobs that never end are in its way: {row.detail}"})
        if other.reason == "passed_over" != row.reason
        else row
        for row, other in zip(rows, for_good, strict=True)
    ]


def _rows(cluster: ClusterOverTime, never: list[Unplaced]) -> dict[str, list[JobForecast]]:
    """By job or service. One with shapes has a row for each member, if it starts."""
    instance = cluster.instance
    stays = stays_of(instance, cluster.steps)
    causes = Causes(instance, stays)
    evicted = {stay.job.id: stay.end for stay in stays if stay.evicted}
    rows: dict[str, list[JobForecast]] = defaultdict(list)

    def add(job: Job, fields: dict[str, object]) -> None:
        gang = job.group if job.group in causes.gangs else None
        known = {"job": job.id, "evicted": evicted.get(job.id), "gang": gang}
        rows[submitted_id(job)].append(JobForecast.model_validate(fields | known))

    for stay in stays[len(instance.running) :]:
        job = stay.job
        arrival = evicted.get(job.id, max(arrival_of(job, instance), instance.now))
        spot = {"machine": stay.machine, "slots": stay.slots}
        times = {"start": stay.start, "end": finite(stay.end)}
        choice = {"shape": job.shape, "service": job.service} if isinstance(job, Variant) else {}
        add(job, {**spot, **times, **choice, **causes.of(stay, arrival)._asdict()})
    reasons = {row.job: dict(row) for row in never}
    for job in instance.jobs:
        if job.id not in rows:
            add(job, reasons.get(job.id, {}))
    for running in (job for job in instance.running if job.id in evicted):
        rows[running.id] = rows.pop(running.id, [])  # In the order of the instance.
        if not rows[running.id]:
            add(
                running,
                _REPLACED | {"service": running.service}
                if running.service
                else reasons.get(running.id, {}),
            )
    return rows


def _doubts(instance: Instance, options: Options) -> list[str]:
    jobs, doubts = (*instance.jobs, *instance.running), []
    if endless := sum(not job.duration for job in jobs):
        doubts.append(f"jobs without a duration never end: {endless:,} of {len(jobs):,}")
    if late := sum(end_of(j, started_at(j, instance)) < instance.now for j in instance.running):
        doubts.append(f"running jobs that are past their end are taken to end now: {late:,}")
    limited = options.time_limit != DEFAULT_BATCH_TIME_LIMIT or options.work_limit is not None
    if limited and options.method in ONE_PASS_METHODS:
        doubts.append(f"{options.method} does not search, so a time or work limit has no effect")
    return doubts
