"""A schedule job by job: where each ran, from when to when."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from fragpack.model import Instance, Job
from fragpack.model.schedule import Step, end_of, started_at


@dataclass(slots=True)
class Run:
    """A job's stay on one machine. One that ran at the start has no place in the queue."""

    job: Job
    machine: str
    slots: list[int]
    start: float
    end: float
    queued: bool
    evicted: bool = False


def runs_of(instance: Instance, steps: Sequence[Step]) -> list[Run]:
    """For a schedule without moves. A running job that is past its end leaves at `now`."""
    jobs = {job.id: job for job in (*instance.jobs, *instance.running)}
    runs = []
    for job in instance.running:
        start = started_at(job, instance)
        end = max(end_of(job, start), instance.now)
        runs.append(Run(job, job.machine, job.slots, start, end, queued=False))
    at_first = {run.job.id: run for run in runs}
    for step in steps:
        for name in step.evictions:
            at_first[name].end, at_first[name].evicted = step.time, True
        for row in step.placements:
            end = end_of(jobs[row.job], step.time)
            runs.append(Run(jobs[row.job], row.machine, row.slots, step.time, end, queued=True))
    return runs


def finite(time: float) -> float | None:
    return time if time < math.inf else None
