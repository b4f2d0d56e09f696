"""Time: when jobs come, start and end, and a schedule as the steps that are taken."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import Field

from fragpack.model.fields import Name, Record
from fragpack.model.instance import Instance
from fragpack.model.jobs import Job, RunningJob, Service
from fragpack.model.plan import Placement
from fragpack.model.room import Whereabouts
from fragpack.model.variants import Variant, in_shape, members_of, owners_by_id, stated_fields


class Step(Record):
    """What is decided at one moment: evictions first, then the moves in order, then placements.

    A schedule is a list of steps. Jobs end by themselves, and an evicted one waits again.
    """

    time: float
    placements: list[Placement] = Field(default_factory=list)
    moves: list[Placement] = Field(default_factory=list)
    evictions: list[Name] = Field(default_factory=list)


def arrival_of(job: Job, instance: Instance) -> float:
    return instance.now if job.arrival is None else job.arrival


def jobs_to_come(instance: Instance) -> set[str]:
    """The jobs of the batch that cannot start yet, as they arrive after a stated `now`."""
    return arriving_later(instance) if instance.states_now else set()


def is_to_come(job: Job, instance: Instance) -> bool:
    return instance.states_now and arrival_of(job, instance) > instance.now


def arriving_later(instance: Instance) -> set[str]:
    now = instance.now
    return {job.id for job in instance.jobs if job.arrival is not None and job.arrival > now}


def with_all_arrived(instance: Instance) -> Instance:
    """The instance in which no job is still to come. Where `now` is 0, they keep their arrivals."""
    if not (later := jobs_to_come(instance)):
        return instance
    if instance.now == 0:
        unstated = instance.model_copy()
        unstated.model_fields_set.discard("now")
        return unstated
    at_once = {"arrival": instance.now}

    def arrived(job: Job) -> Job:
        if job.id not in later:
            return job
        whole = {"of": job.of.model_copy(update=at_once)} if isinstance(job, Variant) else {}
        return job.model_copy(update=at_once | whole)

    jobs = list(map(arrived, instance.jobs))
    return instance.model_copy(update={"jobs": jobs})


def started_at(job: RunningJob, instance: Instance) -> float:
    return min(arrival_of(job, instance), instance.now) if job.started is None else job.started


def end_of(job: Job, start: float) -> float:
    """A job without a duration never ends."""
    return start + job.duration if job.duration else math.inf


def running_on(
    job: Job, spot: Whereabouts | Placement | RunningJob, started: float, **changes: object
) -> RunningJob:
    """A job with shapes runs as a plain job of the shape that it got."""
    # Only the fields that the job states: to state `movable` as false would pin it.
    stated = stated_fields(job) | changes
    if isinstance(job, Variant) and job.service:
        stated |= {"service": job.service, "throughput": job.throughput}
    stated |= {"starts": spot.starts} if spot.starts else {}
    return RunningJob(**stated | {"machine": spot.machine, "slots": spot.slots, "started": started})


def waiting_again(job: Job, since: float) -> Job:
    """An evicted job, which starts afresh."""
    stated = {name: value for name, value in stated_fields(job).items() if name in Job.model_fields}
    return Job(**stated | {"arrival": since})


def at_time(instance: Instance, now: float) -> Instance:
    """The instance at another `now`, with the next batch as far off as it was."""
    later = None if instance.next_batch is None else now + (instance.next_batch - instance.now)
    return instance.model_copy(update={"now": now, "next_batch": later})


@dataclass(slots=True)
class Stay:
    """A job's stay on one machine. One that ran at the start has no place in the queue."""

    job: Job
    machine: str
    slots: list[int]
    starts: list[int] | None
    start: float
    end: float
    queued: bool
    evicted: bool = False
    evicted_at: float | None = None
    """When its stay before this one was cut short."""


def stays_of(instance: Instance, steps: Sequence[Step]) -> list[Stay]:
    """For a schedule without moves. A running job that is past its end leaves at `now`."""
    jobs = {job.id: job for job in (*instance.jobs, *instance.running)}
    owners: dict[str, Job | Service] = {service.id: service for service in instance.services}
    owners |= owners_by_id(instance.jobs)

    def started_by(row: Placement) -> Job:
        if (owner := owners.get(row.service or row.job)) is None:
            return jobs[row.job]
        member = members_of(in_shape(owner, row.shape or 0))[1][0]
        return member.model_copy(update={"id": row.job})

    stays = []
    for job in instance.running:
        start = started_at(job, instance)
        end = max(end_of(job, start), instance.now)
        stays.append(Stay(job, job.machine, job.slots, job.starts, start, end, queued=False))
    latest = {stay.job.id: stay for stay in stays}
    for step in steps:
        for name in step.evictions:
            latest[name].end, latest[name].evicted = step.time, True
        for row in step.placements:
            before = latest.get(row.job)
            end = end_of(started := before.job if before else started_by(row), step.time)
            stay = Stay(started, row.machine, row.slots, row.starts, step.time, end, queued=True)
            stay.evicted_at, latest[row.job] = before.end if before else None, stay
            stays.append(stay)
    return stays


def finite(time: float) -> float | None:
    return time if time < math.inf else None
