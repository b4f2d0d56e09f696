"""Jobs that wait: when one is old, and when the jobs in its way are expected to end."""

import math
import statistics

from fragpack.model.instance import Instance
from fragpack.model.jobs import Job, RunningJob
from fragpack.model.plan import Plan
from fragpack.model.schedule import end_of, started_at
from fragpack.model.units import HOUR
from fragpack.model.variants import as_given

PATIENCE_IN_DURATIONS = 0.8
PATIENCE_IN_SECONDS = HOUR
OVERRUN_SHARE = 0.5
"""A job that is past its end is expected to run on for this share of its time so far."""


def patience_of(instance: Instance) -> float | None:
    """The wait after which a job is old; None if none ever is."""
    if instance.patience is not None:
        return instance.patience or None
    jobs = (*as_given(instance.jobs), *instance.running)
    if durations := [job.duration for job in jobs if job.duration]:
        return PATIENCE_IN_DURATIONS * statistics.median(durations)
    seconds = instance.units.size("time")
    return None if seconds is None else float(PATIENCE_IN_SECONDS / seconds)


def with_patience(instance: Instance) -> Instance:
    """With the patience stated, so that it stays the same for any part of the instance."""
    return instance.model_copy(update={"patience": patience_of(instance) or False})


def as_judged_by(plan: Plan, instance: Instance) -> Instance:
    """With the patience that the plan records. One with weights and no patience aged no job."""
    if plan.patience is None and plan.weights.unserved is None:
        return instance
    return instance.model_copy(update={"patience": plan.patience or False})


def wait_of(job: Job, now: float) -> float:
    return 0.0 if job.arrival is None else max(now - job.arrival, 0.0)


def old_jobs(instance: Instance) -> list[Job]:
    """In file order."""
    waiting = [job for job in instance.jobs if job.arrival is not None and not job.withheld]
    if not waiting or (patience := patience_of(instance)) is None:
        return []
    return [job for job in waiting if wait_of(job, instance.now) >= patience]


def expected_end(job: Job, instance: Instance) -> float:
    """Of a running job, or of a waiting one that starts now."""
    now = instance.now
    start = started_at(job, instance) if isinstance(job, RunningJob) else now
    if (end := end_of(job, start)) > now:
        return end
    return max(now + OVERRUN_SHARE * (now - start), math.nextafter(now, math.inf))
