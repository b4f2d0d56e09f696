"""The instance as it stands after a plan, from which the next batch starts."""

import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from numbers import Real

from fragpack.checker import Cluster
from fragpack.formats.validation import validate
from fragpack.model import Group, InputError, InputWarning, Instance, Job, Plan, RunningJob
from fragpack.model.errors import require_type
from fragpack.model.schedule import arrival_of, at_time, end_of, started_at, waiting_again
from fragpack.operating.naming import with_movable_jobs


def apply(
    instance: Instance,
    plan: Plan,
    *,
    now: float | None = None,
    jobs: Sequence[Job] = (),
    groups: Sequence[Group] = (),
    allow_moves: bool = False,
    drop_finished: bool = False,
) -> Instance:
    """Carry a plan out: placed jobs run, moved jobs are on their new spots, the rest stay pending.

    Placed jobs have `started` at the instance's `now`. Evicted jobs are pending again.

    Args:
        now: The time of the next batch; by default the clock stands still. `next_batch` keeps its
            distance from `now`, and pending jobs keep their arrival.
        jobs: New arrivals, to join the pending jobs.
        groups: The new groups that those name.
        allow_moves: Accept the moves of `defrag` on the instance that it was given: any number
            of any jobs that do not state `movable` as false.
        drop_finished: Drop the running jobs that have ended by the new `now`.
    """
    require_type("instance", instance, Instance)
    require_type("plan", plan, Plan)
    require_type("now", now, Real, optional=True)
    require_type("jobs", jobs, Iterable)
    require_type("groups", groups, Iterable)
    if isinstance(jobs, str | Instance):
        raise InputError(f"jobs: expected a list of jobs, not {jobs!r}")
    arrivals = list(jobs)
    judged = instance
    if allow_moves:
        judged = with_movable_jobs(instance).model_copy(update={"max_moves": None})
    cluster = Cluster(judged, plan).require_legal()
    later = instance if now is None else at_time(instance, now)
    now = later.now
    if now < instance.now:
        raise InputError(f"now: {now:.15g} is before the instance's now ({instance.now:.15g})")
    running, pending = _after(cluster, instance)
    if drop_finished:
        running = [job for job in running if end_of(job, started_at(job, instance)) > now]
    _require_new_ids([*running, *pending], arrivals)
    changes = {
        "jobs": [*pending, *arrivals],
        "running": running,
        "groups": [*_groups_left(instance, running, [*pending, *arrivals]), *groups],
    }
    return validate(Instance, dict(later) | changes, "the instance after the plan")


def _after(cluster: Cluster, instance: Instance) -> tuple[list[RunningJob], list[Job]]:
    """Who runs and who waits. Times that would follow `now` as it advances are stated."""
    running, pending = [], []
    for job in instance.running:
        started = started_at(job, instance)
        if job.id in cluster.evicted:
            pending.append(waiting_again(job, min(arrival_of(job, instance), started)))
        elif job.id in cluster.moved or (job.duration and job.started is None):
            running.append(_running_at(job, *cluster.spots[job.id], started))
        else:
            running.append(job)
    waiting = []
    for new in instance.jobs:
        if new.id in cluster.placed:
            running.append(_running_at(new, *cluster.spots[new.id], instance.now))
        elif new.arrival is None:
            waiting.append(new.model_copy(update={"arrival": instance.now}))
        else:
            waiting.append(new)
    return running, [*waiting, *pending]


def _groups_left(
    instance: Instance, running: list[RunningJob], waiting: list[Job]
) -> Iterator[Group]:
    """Once none of a gang runs, those who wait can start without the members that finished."""
    runs, waits = {job.group for job in running}, Counter[str | None]()
    for job in waiting:
        if isinstance(job, Job):
            waits[job.group] += job.count
    for group in instance.groups:
        yield group if group.id in runs or not waits[group.id] else _cut_to(group, waits[group.id])


def _cut_to(group: Group, members: int) -> Group:
    whole = members - members % group.segment.size if group.segment else members
    if whole >= max(group.min_placed, 1):
        return group
    least = min(group.min_placed, whole or members)
    message = f"group {group.id!r} waits with only {members} left, so min_placed is now {least}"
    warnings.warn(message + ("" if whole else ", without a segment"), InputWarning, stacklevel=4)
    return group.model_copy(update={"min_placed": least} | ({} if whole else {"segment": None}))


def _require_new_ids(present: Sequence[Job], jobs: Sequence[Job]) -> None:
    taken = {job.id for job in present}
    for job in jobs:
        if isinstance(job, Job) and job.count == 1 and job.id in taken:
            raise InputError(f"new job {job.id!r}: a running or pending job already has that id")


def _running_at(job: Job, machine: str, slots: list[int], started: float) -> RunningJob:
    # Only the fields that the job states: to state `movable` as false would pin it.
    stated = {name: getattr(job, name) for name in job.model_fields_set}
    return RunningJob(**stated | {"machine": machine, "slots": slots, "started": started})
