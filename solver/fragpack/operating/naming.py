"""Jobs and machines that an operator names: to ask about, to pin and to drain."""

import warnings
from collections.abc import Collection, Iterable
from fnmatch import filter as matching

from fragpack.model import InputError, InputWarning, Instance, Job, RunningJob
from fragpack.model.errors import near_match


def job_named(instance: Instance, job_id: str) -> Job:
    jobs = {job.id: job for job in (*instance.jobs, *instance.running)}
    if job_id not in jobs:
        names = [*jobs, *(group.id for group in instance.groups)]
        raise InputError(f"unknown job {job_id!r}{near_match(job_id, names)}")
    return jobs[job_id]


def members_named(instance: Instance, name: str) -> list[Job]:
    """Those of the group with this id, unless a job has it: then, or without a group, none."""
    jobs = (*instance.jobs, *instance.running)
    members = [job for job in jobs if job.group == name]
    return [] if any(job.id == name for job in jobs) else members


def with_movable_jobs(instance: Instance, pin: Iterable[str] = ()) -> Instance:
    """Let every running job move, but those that `pin` matches or that state `movable` false."""
    ids, pinned = [job.id for job in instance.running], set()
    for pattern in pin:
        if not (found := matches(pattern, ids)):
            message = f"pin: no running job matches {pattern!r}{near_match(pattern, ids)}"
            warnings.warn(message, InputWarning, stacklevel=3)
        pinned.update(found)

    def may_move(job: RunningJob) -> bool:
        return job.id not in pinned and (job.movable or "movable" not in job.model_fields_set)

    running = [
        job
        if job.movable == may_move(job) and "movable" in job.model_fields_set
        else job.model_copy(update={"movable": may_move(job)})
        for job in instance.running
    ]
    return instance.model_copy(update={"running": running})


def machines_to_drain(instance: Instance, patterns: Iterable[str]) -> list[str]:
    ids, chosen = [machine.id for machine in instance.machines], []
    for pattern in patterns:
        if not (found := matches(pattern, ids)):
            raise InputError(f"drain: unknown machine {pattern!r}{near_match(pattern, ids)}")
        chosen += found
    return list(dict.fromkeys(chosen))


def with_cordons(instance: Instance, ids: Collection[str]) -> Instance:
    closed = set(ids)
    machines = [
        machine.model_copy(update={"schedulable": False}) if machine.id in closed else machine
        for machine in instance.machines
    ]
    return instance.model_copy(update={"machines": machines})


def matches(pattern: str, ids: list[str]) -> list[str]:
    """An id stands for itself, even one with brackets; anything else is a shell pattern."""
    return [pattern] if pattern in ids else matching(ids, pattern)
