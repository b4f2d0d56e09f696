"""The instance as it stands after a plan, from which the next batch starts."""

import os
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from numbers import Integral, Real
from typing import Any, Unpack

from fragpack.checker import Cluster
from fragpack.checker.choices import ChoicesMade
from fragpack.formats.arrivals import TableReading, read_arrivals
from fragpack.formats.tables.cells import as_text, folded
from fragpack.formats.validation import validate
from fragpack.model import Group, InputError, InputWarning, Instance, Job, Plan, RunningJob, Service
from fragpack.model.dependencies import after_ends, names_of
from fragpack.model.errors import require_type
from fragpack.model.joining import with_units
from fragpack.model.multi_machine import stands_for_gang
from fragpack.model.schedule import arrival_of, end_of, running_on, started_at, waiting_again
from fragpack.model.variants import as_given, plain_group, widest
from fragpack.operating.clock import with_clock_moved
from fragpack.operating.events import after_failures, jobs_named, parts_named, stopped_by
from fragpack.operating.naming import with_movable_jobs


def apply(
    instance: Instance,
    plan: Plan | None,
    *,
    now: float | str | datetime | timedelta | None = None,
    jobs: Any = (),
    groups: Sequence[Group] = (),
    services: Any = (),
    finished: Iterable[Any] = (),
    failed: Iterable[Any] = (),
    repaired: Iterable[Any] = (),
    allow_moves: bool = False,
    drop_finished: bool = False,
    **reading: Unpack[TableReading],
) -> Instance:
    """Carry a plan out, if there is one, and then what has happened since.

    Placed jobs run, with `started` at the instance's `now`. Moved jobs are on their new spots.
    Unplaced and evicted jobs are pending. A job with shapes runs as a plain job of the one that it
    got. A replica that is stopped is gone, and its service then asks for more.

    Args:
        now: The time of the next batch: a number in the instance's time, a length such as "10m",
            or a date. A length advances a clock of dates by so much. By default the clock stands
            still. `next_batch` keeps its distance from `now`, and pending jobs keep their arrival.
        jobs: New arrivals, to join the pending jobs: records or a data frame as for
            `from_records`, jobs, services or an instance. They are converted to this
            instance's units.
        groups: The new groups that those name.
        services: New services, in the same forms. One with the id of a present one replaces it,
            and keeps its replicas.
        finished: The ids of jobs, gangs, rows or services that have ended or been withdrawn.
        failed: Machines, and cards as pairs of a machine and a slot. Their jobs wait again.
        repaired: Those that had failed, and are back.
        allow_moves: Accept the moves of `defrag` on the instance that it was given: any number
            of any jobs that do not state `movable` as false.
        drop_finished: Drop the running jobs that have ended by the new `now`.
        reading: `columns`, `decimal`, `ranks` and `split` for the new jobs, as for `from_records`.
    """
    require_type("instance", instance, Instance)
    require_type("plan", plan, Plan, optional=True)
    require_type("now", now, Real, str, datetime, timedelta, optional=True)
    require_type("groups", groups, Iterable)
    require_type("services", services, Iterable, os.PathLike)
    judged = instance
    if allow_moves:
        judged = with_movable_jobs(instance).model_copy(update={"max_moves": None})
    cluster = Cluster(judged, plan).require_legal()
    instance, later = with_clock_moved(instance, now)
    instance = ChoicesMade(instance, plan.placements if plan else ()).instance
    running, pending = _after(cluster, instance)
    names = _listed("finished", finished)
    ended = {service.id for service in instance.services}.intersection(map(as_text, names))
    gone = jobs_named((name for name in names if as_text(name) not in ended), [*running, *pending])
    gone |= {job.id for job in running if job.service in ended}
    if drop_finished:
        gone |= {job.id for job in running if end_of(job, started_at(job, instance)) <= later.now}
    running, pending = _without(gone, running, pending)
    broken = parts_named("failed", _listed("failed", failed), instance.machines)
    mended = parts_named("repaired", _listed("repaired", repaired), instance.machines)
    if stopped := stopped_by(broken, running, instance.groups) if broken else None:
        pending += _waiting_again((job for job in running if job.id in stopped), instance)
        running = [job for job in running if job.id not in stopped]
    new = read_arrivals(jobs, later, **reading)
    _require_new_ids([*running, *pending], new.jobs)
    more = read_arrivals(
        services, with_units(later, new.units), "services", **_for_services(reading)
    )
    if more.jobs:
        raise InputError("services: expected a demand and a throughput for each")
    known = {quota.id for quota in instance.quotas}
    changes = {
        "machines": after_failures(instance.machines, broken, mended),
        "jobs": pending,
        "running": running,
        "groups": _groups_after(instance, running, pending, new.jobs, [*new.groups, *groups]),
        "quotas": [
            *instance.quotas,
            *{q.id: q for q in (*new.quotas, *more.quotas) if q.id not in known}.values(),
        ],
    }
    later = with_units(later.model_copy(update=changes), more.units)
    going_on = [service for service in later.services if service.id not in ended]
    joining = {
        "jobs": [*later.jobs, *new.jobs],
        "services": _services_after(going_on, [*new.services, *more.services]),
    }
    return validate(Instance, dict(later) | joining, "the instance after the plan")


def _without(
    gone: set[str], running: list[RunningJob], pending: list[Job]
) -> tuple[list[RunningJob], list[Job]]:
    """Jobs that were withheld only until those had ended are released."""
    jobs = (*running, *pending) if any(job.withheld_until for job in pending) else ()
    ended = {name for job in jobs if job.id in gone for name in names_of(job)}
    ended.difference_update(*(names_of(job) for job in jobs if job.id not in gone))
    waiting = after_ends((job for job in pending if job.id not in gone), ended)
    return [job for job in running if job.id not in gone], waiting


def _for_services(reading: TableReading) -> TableReading:
    """`columns` is for the jobs' table, and would be refused by one without those headers."""
    return {"decimal": reading.get("decimal"), "ranks": reading.get("ranks")}


def _services_after(present: list[Service], new: Iterable[Service]) -> list[Service]:
    """Names match in any case, as they do within one table."""
    by_id = {service.id: service for service in present}
    spelling = {folded(name): name for name in by_id}
    for service in new:
        name = service.id if service.id in by_id else spelling.get(folded(service.id), service.id)
        by_id[name] = service.model_copy(update={"id": name})
    return list(by_id.values())


def _listed(name: str, values: Any) -> list[Any]:
    """One id stands for a list of it, and a data frame for its column `job`."""
    require_type(name, values, Iterable, Integral)
    if hasattr(values, "itertuples"):
        if "job" not in values:
            raise InputError(f"{name}: expected a list of ids, or a data frame with a column job")
        values = values["job"]
    return [values] if isinstance(values, str | Integral) else list(values)


def _waiting_again(jobs: Iterable[RunningJob], instance: Instance) -> list[Job]:
    return [
        waiting_again(job, min(arrival_of(job, instance), started_at(job, instance)))
        for job in jobs
        if job.service is None
    ]


def _after(cluster: Cluster, instance: Instance) -> tuple[list[RunningJob], list[Job]]:
    """Who runs and who waits. Times that would follow `now` as it advances are stated."""
    running, pending = [], []
    for job in instance.running:
        started = started_at(job, instance)
        if job.id in cluster.evicted:
            pending += _waiting_again([job], instance)
        elif job.id in cluster.moved or (job.duration and job.started is None):
            running.append(running_on(job, cluster.spots[job.id], started))
        else:
            running.append(job)
    waiting = []
    for new in instance.jobs:
        if new.id in cluster.placed:
            running.append(running_on(new, cluster.spots[new.id], instance.now))
        else:
            (given,) = as_given([new])
            since = {"arrival": instance.now}
            waiting.append(given.model_copy(update=since) if given.arrival is None else given)
    return running, [*waiting, *pending]


def _groups_after(
    instance: Instance,
    running: list[RunningJob],
    pending: list[Job],
    arrivals: list[Job],
    new: list[Group],
) -> list[Group]:
    """Once none of a gang runs, those who wait can start without the members that finished."""
    runs, waits = {job.group for job in running}, Counter[str | None]()
    for job in (*pending, *arrivals):
        waits[job.group] += job.count
    in_use = runs | {job.group for job in pending}
    had_members = {job.group for job in (*instance.jobs, *instance.running)}
    taken = {group.id for group in new if isinstance(group, Group) and group.min_placed}
    taken |= {job.id for job in arrivals if stands_for_gang(job) or widest(job) > 1}
    groups = []
    for group in map(plain_group, instance.groups):
        is_over = group.min_placed > 1 and group.id in had_members and not waits[group.id]
        if group.id in in_use or not (is_over or group.id in taken):
            is_whole = group.id in runs or not waits[group.id]
            groups.append(group if is_whole else _cut_to(group, waits[group.id]))
    # A row that only names a group, or repeats its rules, joins the one that is there.
    present = {group.id: group for group in groups}
    return [*groups, *(group for group in new if not _joins(group, present))]


def _joins(new: Group, present: dict[str, Group]) -> bool:
    if not isinstance(new, Group) or new.id not in present or new.min_placed:
        return False
    return all(getattr(present[new.id], name) == rule for name, rule in new if rule)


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
        if job.count == 1 and job.id in taken:
            raise InputError(f"new job {job.id!r}: a running or pending job already has that id")
