"""The instance as it stands after a plan, from which the next batch starts."""

from collections.abc import Iterable, Sequence
from numbers import Real

from fragpack.checker import Cluster
from fragpack.formats.validation import validate
from fragpack.model import Group, InputError, Instance, Job, Plan, RunningJob
from fragpack.model.errors import require_type
from fragpack.operating.naming import with_movable_jobs


def apply(
    instance: Instance,
    plan: Plan,
    *,
    now: float | None = None,
    jobs: Sequence[Job] = (),
    groups: Sequence[Group] = (),
    allow_moves: bool = False,
) -> Instance:
    """Carry a plan out: placed jobs run, moved jobs are on their new spots, the rest stay pending.

    Args:
        now: The time of the next batch; by default the clock stands still. `next_batch` keeps its
            distance from `now`, and pending jobs keep their arrival.
        jobs: New arrivals, to join the pending jobs.
        groups: The new groups that those name.
        allow_moves: Accept the moves of `defrag` on the instance that it was given: any number
            of any jobs that do not state `movable` as false.
    """
    require_type("instance", instance, Instance)
    require_type("plan", plan, Plan)
    require_type("now", now, Real, optional=True)
    require_type("jobs", jobs, Iterable)
    require_type("groups", groups, Iterable)
    if isinstance(jobs, str | Instance):
        raise InputError(f"jobs: expected a list of jobs, not {jobs!r}")
    arrivals = list(jobs)
    _require_new_ids(instance, arrivals)
    judged = instance
    if allow_moves:
        judged = with_movable_jobs(instance).model_copy(update={"max_moves": None})
    cluster = Cluster(judged, plan).require_legal()
    now = instance.now if now is None else now
    if now < instance.now:
        raise InputError(f"now: {now:.15g} is before the instance's now ({instance.now:.15g})")
    running = [
        _running_at(job, *cluster.spots[job.id]) if job.id in cluster.moved else job
        for job in instance.running
    ]
    pending = []
    for job in instance.jobs:
        if job.id in cluster.placed:
            running.append(_running_at(job, *cluster.spots[job.id]))
        elif job.arrival is None:
            pending.append(job.model_copy(update={"arrival": instance.now}))
        else:
            pending.append(job)
    later = instance.next_batch
    changes = {
        "jobs": [*pending, *arrivals],
        "running": running,
        "groups": [*instance.groups, *groups],
        "now": now,
        "next_batch": None if later is None else now + (later - instance.now),
    }
    return validate(Instance, dict(instance) | changes, "the instance after the plan")


def _require_new_ids(instance: Instance, jobs: Sequence[Job]) -> None:
    taken = {job.id for job in (*instance.running, *instance.jobs)}
    for job in jobs:
        if isinstance(job, Job) and job.count == 1 and job.id in taken:
            raise InputError(f"new job {job.id!r}: a running or pending job already has that id")


def _running_at(job: Job, machine: str, slots: list[int]) -> RunningJob:
    # Only the fields that the job states: to state `movable` as false would pin it.
    stated = {name: getattr(job, name) for name in job.model_fields_set}
    return RunningJob(**stated | {"machine": machine, "slots": slots})
