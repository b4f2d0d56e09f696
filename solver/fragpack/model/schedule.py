"""Time: when jobs come, start and end, and a schedule as the steps that are taken."""

import math

from pydantic import Field

from fragpack.model.fields import Name, Record
from fragpack.model.instance import Instance
from fragpack.model.jobs import Job, RunningJob
from fragpack.model.plan import Placement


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


def started_at(job: RunningJob, instance: Instance) -> float:
    return min(arrival_of(job, instance), instance.now) if job.started is None else job.started


def end_of(job: Job, start: float) -> float:
    """A job without a duration never ends."""
    return start + job.duration if job.duration else math.inf


def waiting_again(job: RunningJob, since: float) -> Job:
    """An evicted job, which starts afresh."""
    stated = job.model_fields_set & Job.model_fields.keys()
    return Job(**{name: getattr(job, name) for name in stated} | {"arrival": since})


def at_time(instance: Instance, now: float) -> Instance:
    """The instance at another `now`, with the next batch as far off as it was."""
    later = None if instance.next_batch is None else now + (instance.next_batch - instance.now)
    return instance.model_copy(update={"now": now, "next_batch": later})
