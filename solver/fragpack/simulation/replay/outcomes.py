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
from fragpack.operating.gpus import GpuScale
from fragpack.operating.naming import gang_ids
from fragpack.simulation.replay.results import JobRow, Percentiles, SizeRow

_SMALL_SIZES = ("no GPU", "part of a GPU", "1 GPU")


class _Outcome(NamedTuple):
    """Of one job, or of a gang as one."""

    size: str
    order: tuple[bool, int]
    gpu_units: int
    placed: bool
    waiting: float | None
    lateness: float | None


def submissions(cluster: ClusterOverTime) -> JobRows:
    """Per job, a number that in timed mode the members of a gang share."""
    ids = gang_ids(cluster.instance) if cluster.timed else ()
    gangs = [group.id in ids for group in cluster.instance.groups]
    group, count = cluster.problem.jobs.group, len(cluster.jobs)
    return np.where(np.array([*gangs, False])[group], count + group, np.arange(count))


def job_figures(cluster: ClusterOverTime) -> dict[str, Any]:
    """The figures are of the jobs that came. The rows also have those that were evicted."""
    evicted = [
        job
        for job in cluster.index.values()
        if len(cluster.instance.jobs) <= job < cluster.first_running
    ]
    rows = _job_rows(cluster, [*range(cluster.arrived), *(evicted if cluster.timed else ())])
    members = defaultdict(list)
    for job, number in enumerate(submissions(cluster)[: cluster.arrived].tolist()):
        members[number].append(job)
    gpu_size = GpuSizes(cluster.instance.machines)
    outcomes = [_outcome(cluster, jobs, rows, gpu_size) for jobs in members.values()]
    placed = sum(outcome.placed for outcome in outcomes)
    weighed = [(o.waiting, o.gpu_units) for o in outcomes if o.waiting is not None and o.gpu_units]
    return {
        "arrived": len(outcomes),
        "placed": placed,
        "rejected": len(outcomes) - placed,
        "moves": sum(len(step.moves) for step in cluster.steps),
        "evictions": len(evicted),
        "waiting": _percentiles(outcome.waiting for outcome in outcomes),
        "waiting_by_gpu": fmean(*zip(*weighed, strict=True)) if weighed else None,
        "gang_waiting": _percentiles(outcome.waiting for outcome in outcomes if outcome.order[0]),
        "lateness": _percentiles(outcome.lateness for outcome in outcomes),
        "sizes": _size_rows(outcomes),
        "jobs": rows,
    }


def _job_rows(cluster: ClusterOverTime, jobs: list[int]) -> list[JobRow]:
    hosts = {row.job: row.machine for step in cluster.steps for row in step.placements}
    scale = GpuScale(cluster.instance)
    sizes: dict[int, str] = {}
    shapes, rows = cluster.problem.jobs.shape.tolist(), []
    arrivals, starts = cluster.lifetimes.arrival.tolist(), cluster.lifetimes.start.tolist()
    for at in jobs:
        job, start = cluster.jobs[at], starts[at]
        if shapes[at] not in sizes:
            sizes[shapes[at]] = _size_of(job, scale)
        times: dict[str, float | None] = dict.fromkeys(("start", "waiting", "lateness"))
        if cluster.timed and job.id in hosts:
            times |= {"start": start, "waiting": start - arrivals[at]}
            if job.deadline is not None:
                times["lateness"] = max(0.0, start + job.duration - job.deadline)
        rows.append(JobRow(job=job.id, size=sizes[shapes[at]], machine=hosts.get(job.id), **times))
    return rows


def _size_of(job: Job, scale: GpuScale) -> str:
    if job.gpu_count > 1:
        return f"{job.gpu_count} GPUs"
    return _SMALL_SIZES[0 if not job.gpu_count else 1 if scale.of(job) < 1 else 2]


def _outcome(
    cluster: ClusterOverTime, members: list[int], rows: list[JobRow], gpu_size: GpuSizes
) -> _Outcome:
    """A gang waits from when the last of its first members came, and is as late as any."""
    if len(members) == 1:
        row, job = rows[members[0]], cluster.jobs[members[0]]
        order = _SMALL_SIZES.index(row.size) - 1 if job.gpu_count < 2 else job.gpu_count
        placed = row.machine is not None
        return _Outcome(row.size, (False, order), gpu_size(job), placed, row.waiting, row.lateness)
    jobs, own = [cluster.jobs[at] for at in members], [rows[at] for at in members]
    gpus = sum(job.gpu_count for job in jobs)
    starts = sorted((row.start, row.waiting) for row in own if row.start is not None)
    return _Outcome(
        size=f"gang on {gpus} GPU{'s' * (gpus != 1)}",
        order=(True, gpus),
        gpu_units=sum(map(gpu_size, jobs)),
        placed=bool(starts),
        waiting=starts[0][1] if starts else None,
        lateness=max((row.lateness for row in own if row.lateness is not None), default=None),
    )


def _size_rows(outcomes: list[_Outcome]) -> list[SizeRow]:
    by_size: dict[str, list[_Outcome]] = defaultdict(list)
    for outcome in sorted(outcomes, key=lambda outcome: outcome.order):
        by_size[outcome.size].append(outcome)
    return [
        SizeRow(
            size=size,
            jobs=len(alike),
            rejected=sum(not outcome.placed for outcome in alike),
            waiting=_percentiles(outcome.waiting for outcome in alike),
        )
        for size, alike in by_size.items()
    ]


def _percentiles(times: Iterable[float | None]) -> Percentiles | None:
    if not (known := [time for time in times if time is not None]):
        return None
    p50, p90, p99 = np.percentile(known, (50, 90, 99), method="inverted_cdf")
    return Percentiles(
        mean=math.fsum(known) / len(known), p50=p50, p90=p90, p99=p99, max=max(known)
    )
