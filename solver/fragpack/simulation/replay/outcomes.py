"""How the jobs of a replay fared: one by one, by size, and in all."""

import math
from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from fragpack.engine.scheduling.cluster import ClusterOverTime, JobRows
from fragpack.model import Job
from fragpack.model.jobs import GpuSizes
from fragpack.model.variants import Variant, shape_of, submitted_id
from fragpack.operating.gpus import GpuScale
from fragpack.operating.naming import gang_ids
from fragpack.simulation.replay.results import (
    SMALL_SIZES,
    InTime,
    JobRow,
    Likeness,
    Percentiles,
    SizeRow,
    is_gang,
    size_order,
)


class _Outcome(NamedTuple):
    """Of one job, or of a gang as one."""

    size: str
    gpu_units: int
    gpus: int
    placed: bool
    waiting: float | None
    lateness: float | None
    reported_waiting: float | None

    def starts_within(self, wait: float) -> bool:
        return self.waiting is not None and self.waiting <= wait


def submissions(cluster: ClusterOverTime) -> JobRows:
    """Per job, a number that a job's shapes share, and in timed mode the members of a gang."""
    ids = gang_ids(cluster.instance) if cluster.timed else set()
    problem, count = cluster.problem, len(cluster.jobs)
    in_gang = np.array([job.group in ids for job in cluster.jobs], bool)
    has_shapes = (problem.need >= 0) & (np.arange(count) < cluster.first_rerun)
    own = np.where(has_shapes, count + len(problem.groups) + problem.need, np.arange(count))
    return np.where(in_gang, count + problem.jobs.group, own)


def job_figures(cluster: ClusterOverTime, wait: float | None) -> dict[str, Any]:
    """The figures are of the jobs that came. The rows also have those that were evicted."""
    evicted = [
        job for job in cluster.index.values() if cluster.first_rerun <= job < cluster.first_running
    ]
    came = _in_one_shape(cluster)
    jobs = [*came, *(evicted if cluster.timed else ())]
    rows = dict(zip(jobs, _job_rows(cluster, jobs), strict=True))
    members, submission = defaultdict(list), submissions(cluster).tolist()
    for job in came:
        members[submission[job]].append(job)
    gpu_size = GpuSizes(cluster.instance.machines)
    outcomes = [_outcome(cluster, each, rows, gpu_size) for each in members.values()]
    placed = sum(outcome.placed for outcome in outcomes)
    weighed = [(o.waiting, o.gpu_units) for o in outcomes if o.waiting is not None and o.gpu_units]
    return {
        "arrived": len(outcomes),
        "placed": placed,
        "rejected": len(outcomes) - placed,
        "moves": sum(len(step.moves) for step in cluster.steps),
        "evictions": sum(len(step.evictions) for step in cluster.steps)
        if cluster.timed
        else len(evicted) + cluster.evicted_replicas(),
        "waiting": _percentiles(outcome.waiting for outcome in outcomes),
        "waiting_by_gpu": fmean(*zip(*weighed, strict=True)) if weighed else None,
        "gang_waiting": _percentiles(o.waiting for o in outcomes if is_gang(o.size)),
        "lateness": _percentiles(outcome.lateness for outcome in outcomes),
        "in_time": None if wait is None else _in_time(outcomes, wait),
        "likeness": _likeness(outcomes),
        "sizes": _size_rows(outcomes, wait),
        "jobs": list({row.job: row for row in rows.values()}.values()),
    }


def _in_one_shape(cluster: ClusterOverTime) -> list[int]:
    """The jobs that came; each in the shape that it started in, or else in its first."""
    jobs, started = cluster.jobs, ~np.isnan(cluster.lifetimes.start[: cluster.arrived_rows])
    got = {submitted_id(jobs[at]): shape_of(jobs[at]) for at in np.flatnonzero(started).tolist()}
    came = range(cluster.arrived_rows)
    return [at for at in came if shape_of(jobs[at]) == got.get(submitted_id(jobs[at]), 0)]


def _job_rows(cluster: ClusterOverTime, jobs: list[int]) -> list[JobRow]:
    hosts = cluster.hosts
    scale = GpuScale(cluster.instance)
    sizes: dict[int, str] = {}
    shapes, rows = cluster.problem.jobs.shape.tolist(), []
    arrivals, starts = cluster.lifetimes.arrival.tolist(), cluster.lifetimes.start.tolist()
    for at in jobs:
        job, start = cluster.jobs[at], starts[at]
        if shapes[at] not in sizes:
            sizes[shapes[at]] = _size_of(job, scale)
        times: dict[str, float | None] = dict.fromkeys(("start", "waiting", "lateness"))
        if cluster.timed and at in hosts:
            times |= {"start": start, "waiting": start - arrivals[at]}
            if job.deadline is not None:
                times["lateness"] = max(0.0, start + job.duration - job.deadline)
        host = hosts.get(at)
        name = job.id if host else submitted_id(job)
        shape = job.shape if host and isinstance(job, Variant) else None
        rows.append(JobRow(job=name, size=sizes[shapes[at]], machine=host, shape=shape, **times))
    return rows


def _size_of(job: Job, scale: GpuScale) -> str:
    if job.gpu_count > 1:
        return f"{job.gpu_count} GPUs"
    return SMALL_SIZES[0 if not job.gpu_count else 1 if scale.of(job) < 1 else 2]


def _outcome(
    cluster: ClusterOverTime, members: list[int], rows: dict[int, JobRow], gpu_size: GpuSizes
) -> _Outcome:
    """A gang waits from when the last of its first members came, and is as late as any."""
    if len(members) == 1:
        row, job = rows[members[0]], cluster.jobs[members[0]]
        placed = row.machine is not None
        times = row.waiting, row.lateness, _reported_waiting(job)
        return _Outcome(row.size, gpu_size(job), job.gpu_count, placed, *times)
    jobs, own = [cluster.jobs[at] for at in members], [rows[at] for at in members]
    gpus = sum(job.gpu_count for job in jobs)
    starts = sorted((row.start, row.waiting) for row in own if row.start is not None)
    return _Outcome(
        size=f"gang on {gpus} GPU{'s' * (gpus != 1)}",
        gpu_units=sum(map(gpu_size, jobs)),
        gpus=gpus,
        placed=any(row.machine is not None for row in own),
        waiting=starts[0][1] if starts else None,
        lateness=max((row.lateness for row in own if row.lateness is not None), default=None),
        reported_waiting=_reported_waiting(jobs[-1]),
    )


def _reported_waiting(job: Job) -> float | None:
    if job.reported_start is None or job.arrival is None:
        return None
    return max(job.reported_start - job.arrival, 0.0)


def _in_time(outcomes: list[_Outcome], wait: float) -> InTime:
    """With no jobs, or no GPUs, none is late."""
    in_time = [outcome for outcome in outcomes if outcome.starts_within(wait)]
    gpus = sum(outcome.gpus for outcome in outcomes)
    return InTime(
        jobs=len(in_time) / len(outcomes) if outcomes else 1.0,
        gpus=sum(outcome.gpus for outcome in in_time) / gpus if gpus else 1.0,
    )


def _likeness(outcomes: list[_Outcome]) -> Likeness | None:
    pairs = [
        (each.waiting, each.reported_waiting)
        for each in outcomes
        if each.waiting is not None and each.reported_waiting is not None
    ]
    if not pairs:
        return None
    ours, theirs = map(list, zip(*pairs, strict=True))
    return Likeness(
        jobs=len(pairs),
        waiting=_spread(ours),
        reported_waiting=_spread(theirs),
        difference=_spread([abs(one - other) for one, other in pairs]),
    )


def _size_rows(outcomes: list[_Outcome], wait: float | None) -> list[SizeRow]:
    by_size: dict[str, list[_Outcome]] = defaultdict(list)
    for outcome in outcomes:
        by_size[outcome.size].append(outcome)
    return [
        SizeRow(
            size=size,
            jobs=len(alike),
            rejected=sum(not outcome.placed for outcome in alike),
            waiting=_percentiles(outcome.waiting for outcome in alike),
            in_time=None if wait is None else _in_time(alike, wait).jobs,
        )
        for size, alike in sorted(by_size.items(), key=lambda pair: size_order(pair[0]))
    ]


def _percentiles(times: Iterable[float | None]) -> Percentiles | None:
    return _spread(known) if (known := [time for time in times if time is not None]) else None


def _spread(known: list[float]) -> Percentiles:
    p50, p90, p99 = np.percentile(known, (50, 90, 99), method="inverted_cdf")
    return Percentiles(
        mean=math.fsum(known) / len(known), p50=p50, p90=p90, p99=p99, max=max(known)
    )
