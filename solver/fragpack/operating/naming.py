"""Jobs, gangs and machines by the names that an operator gives, to pin, drain or ask about."""

import warnings
from collections.abc import Collection, Iterable
from fnmatch import filter as matching

from fragpack.model import InputError, InputWarning, Instance, Job, RunningJob
from fragpack.model.errors import near_match, require_type


def job_named(instance: Instance, job_id: str, also: Iterable[str] = ()) -> Job:
    """`also` has further names that may have been meant."""
    jobs = {job.id: job for job in (*instance.jobs, *instance.running)}
    if job_id not in jobs:
        if any(group.id == job_id for group in instance.groups):
            raise InputError(f"{job_id!r} is a group with no members")
        names = [
            *jobs,
            *(each.id for each in instance.groups),
            *(each.id for each in instance.services),
            *also,
        ]
        raise InputError(f"unknown job {job_id!r}{near_match(job_id, names)}")
    return jobs[job_id]


def members_named(instance: Instance, name: str) -> list[Job]:
    """Those of the group with this id, unless a job has it: then, or without a group, none."""
    jobs = (*instance.jobs, *instance.running)
    members = [job for job in jobs if job.group == name]
    return [] if any(job.id == name for job in jobs) else members


def machines_to_drain(instance: Instance, patterns: Iterable[str]) -> list[str]:
    ids, chosen = [machine.id for machine in instance.machines], []
    for pattern in patterns:
        if not (found := matches(pattern, ids)):
            raise InputError(f"drain: unknown machine {pattern!r}{near_match(pattern, ids)}")
        chosen += found
    return list(dict.fromkeys(chosen))


def gang_ids(instance: Instance) -> set[str]:
    """The groups that count as one submission."""
    return {group.id for group in instance.groups if group.min_placed > 1}


def matches(pattern: str, ids: list[str]) -> list[str]:
    """An id stands for itself, even one with brackets; anything else is a shell pattern."""
    require_type("an id or a pattern", pattern, str)
    return [pattern] if pattern in ids else matching(ids, pattern)


def may_move(job: RunningJob) -> bool:
    return job.movable and not job.withheld


def with_movable_jobs(instance: Instance, pin: Iterable[str] = ()) -> Instance:
    """Let every running job move, but those that `pin` matches or that state `movable` false."""
    ids, pinned = [job.id for job in instance.running], set()
    for pattern in pin:
        if not (found := matches(pattern, ids)):
            message = f"pin: no running job matches {pattern!r}{near_match(pattern, ids)}"
            warnings.warn(message, InputWarning, stacklevel=3)
        pinned.update(found)

    def is_free(job: RunningJob) -> bool:
        return job.id not in pinned and (job.movable or "movable" not in job.model_fields_set)

    running = [
        job
        if job.movable == is_free(job) and "movable" in job.model_fields_set
        else job.model_copy(update={"movable": is_free(job)})
        for job in instance.running
    ]
    return instance.model_copy(update={"running": running})


def with_cordons(instance: Instance, ids: Collection[str], *, lifted: bool = False) -> Instance:
    closed = set(ids)
    machines = [
        machine.model_copy(update={"schedulable": lifted}) if machine.id in closed else machine
        for machine in instance.machines
    ]
    return instance.model_copy(update={"machines": machines})
