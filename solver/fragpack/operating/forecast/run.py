"""`forecast`: run the clock forward from `now`, with the stated durations."""

from collections import defaultdict
from collections.abc import Callable

from fragpack.engine.run import Run
from fragpack.engine.scheduling.cluster import ClusterOverTime, JobRows
from fragpack.engine.scheduling.placing import Placing
from fragpack.engine.scheduling.timeline import Timeline, batches_by_moment
from fragpack.engine.solving.methods import ONE_PASS_METHODS
from fragpack.formats.slurm.export import is_from_slurm
from fragpack.model import InputError, Instance, Job, Plan
from fragpack.model.errors import require_controls, require_type
from fragpack.model.options import DEFAULT_BATCH_TIME_LIMIT, Options, checked_options
from fragpack.model.schedule import Stay, arrival_of, end_of, finite, started_at, stays_of
from fragpack.model.variants import Variant, service_of, submitted_id
from fragpack.operating.chaining import apply
from fragpack.operating.forecast.causes import Causes
from fragpack.operating.forecast.results import Forecast, JobForecast
from fragpack.operating.forecast.without_start import without_start
from fragpack.wording import listed

_REPLACED: dict[str, object] = {
    "outlook": "never",
    "reason": "replica",
    "detail": "does not run again: its service asks for other replicas",
}


def forecast(
    instance: Instance,
    method: str | None = None,
    time_limit: float = DEFAULT_BATCH_TIME_LIMIT,
    *,
    seed: int = 0,
    work_limit: float | None = None,
    on_progress: Callable[[int, int], object] | None = None,
) -> Forecast:
    """When and where each waiting job starts, if durations hold and no other jobs come.

    Args:
        method: What schedules the cluster: any method of `solve`. By default it is "slurm" for an
            import from Slurm, and else "horizon".
        time_limit, work_limit: For each decision of a method that searches.
        on_progress: Called at each moment, with the jobs that have started and the number in all.
    """
    require_type("instance", instance, Instance)
    require_controls(on_progress)
    _require_no_history(instance)
    options = checked_options(
        method=method or _usual_method(instance),
        time_limit=time_limit,
        seed=seed,
        work_limit=work_limit,
    )

    def go_on(_: float, cluster: ClusterOverTime, queue: JobRows) -> bool:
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
        Options(method=_usual_method(instance), time_limit=DEFAULT_BATCH_TIME_LIMIT),
        lambda _, cluster, __: not cluster.has_started(job_id),
    )
    return next(
        row for row in result.jobs if job_id in (row.job, row.shape is not None and row.gang)
    )


def starts_until(instance: Instance, method: str, until: float) -> dict[str, float]:
    """By gang or job, the starts of those that start by then."""
    rows = _run(instance, Options(method=method), lambda now, *_: now <= until).jobs
    started = ((row.gang or row.job, row.start) for row in rows)
    return {name: start for name, start in started if start is not None and start <= until}


def _require_no_history(instance: Instance) -> None:
    """The start that a live queue reports is an estimate, which may be stale."""
    starts = ((job, job.reported_start) for job in instance.jobs if job.queue_place is None)
    if ended := sum(at is not None and end_of(job, at) <= instance.now for job, at in starts):
        raise InputError(
            f"this is a history: by their reported_start, {ended:,} of its jobs have ended, and a "
            "forecast would queue them all now. Use `replay --mode timed`"
        )


def _usual_method(instance: Instance) -> str:
    return "slurm" if is_from_slurm(instance) else "horizon"


def _run(
    instance: Instance, options: Options, go_on: Callable[[float, ClusterOverTime, JobRows], bool]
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
    timeline.run(lambda now, queue: None if go_on(now, cluster, queue) else run.halt("cancelled"))
    rows, reruns = _rows(cluster, {} if run.halted() else without_start(cluster, timeline))
    late = _past_deadlines(instance, rows) if options.method == "slurm" else []
    names = [job.id for job in instance.jobs] + [service.id for service in instance.services]
    return Forecast(
        method=options.method,
        now=instance.now,
        jobs=[row for name in names for row in rows.pop(name, [])],
        evicted=reruns,
        services=cluster.unmet_shares(),
        warnings=[*_doubts(instance, options), *late, *run.warnings],
        instance=instance,
        schedule=cluster.steps,
        seconds=run.elapsed(),
    )


def _rows(
    cluster: ClusterOverTime, reasons: dict[str, dict[str, object]]
) -> tuple[dict[str, list[JobForecast]], list[JobForecast]]:
    """By job or service. One with shapes has a row for each member, if it starts.

    Then comes a row for each eviction, with the run that follows it.
    """
    instance = cluster.instance
    stays = stays_of(instance, cluster.steps)
    causes = Causes(instance, stays)
    rows: dict[str, list[JobForecast]] = defaultdict(list)
    reruns: list[JobForecast] = []

    def row_of(job: Job, evicted: float | None, fields: dict[str, object]) -> JobForecast:
        gang = job.group if job.group in causes.gangs else None
        own = {"job": job.id, "gang": gang, "reported_start": job.reported_start}
        outlook = {"outlook": "starts" if "start" in fields else "unknown"}
        return JobForecast.model_validate(outlook | fields | own | {"evicted": evicted})

    def of_stay(stay: Stay, evicted: float | None) -> JobForecast:
        job = stay.job
        since = (
            max(arrival_of(job, instance), instance.now)
            if stay.evicted_at is None
            else stay.evicted_at
        )
        spot = {"machine": stay.machine, "slots": stay.slots, "starts": stay.starts}
        times = {"start": stay.start, "end": finite(stay.end)}
        choice = {"shape": job.shape, "service": job.service} if isinstance(job, Variant) else {}
        return row_of(job, evicted, {**spot, **times, **choice, **causes.of(stay, since)._asdict()})

    following = {(s.job.id, s.evicted_at): s for s in stays if s.evicted_at is not None}
    for stay in stays:
        if stay.queued and stay.evicted_at is None:
            rows[submitted_id(stay.job)].append(of_stay(stay, stay.end if stay.evicted else None))
        if stay.evicted and (again := following.get((stay.job.id, stay.end))):
            reruns.append(of_stay(again, stay.end))
        elif stay.evicted:
            service = service_of(stay.job)
            fate = _REPLACED | {"service": service} if service else reasons.get(stay.job.id, {})
            reruns.append(row_of(stay.job, stay.end, fate))
    for job in instance.jobs:
        if job.id not in rows:
            rows[job.id].append(row_of(job, None, reasons.get(job.id, {})))
    return rows, reruns


def _past_deadlines(instance: Instance, rows: dict[str, list[JobForecast]]) -> list[str]:
    late = {
        job.group or job.id: None
        for job in instance.jobs
        if job.deadline is not None and any((row.end or 0) > job.deadline for row in rows[job.id])
    }
    doubt = "Slurm ends a job that would miss its deadline, which is shown here as starting"
    return [f"{doubt}: {listed(list(late))}"] if late else []


def _doubts(instance: Instance, options: Options) -> list[str]:
    jobs, doubts = (*instance.jobs, *instance.running), []
    if endless := sum(not job.duration for job in jobs):
        count = f"{endless:,} of {len(jobs):,}"
        doubts.append(f"jobs whose end is unknown are taken to keep their room: {count}")
    if late := sum(end_of(j, started_at(j, instance)) < instance.now for j in instance.running):
        doubts.append(f"running jobs that are past their end are taken to end now: {late:,}")
    limited = options.time_limit != DEFAULT_BATCH_TIME_LIMIT or options.work_limit is not None
    if limited and options.method in ONE_PASS_METHODS:
        doubts.append(f"{options.method} does not search, so a time or work limit has no effect")
    return doubts
