"""An instance with more or less freedom: who may move or be evicted, and what is cordoned."""

import warnings
from collections.abc import Collection, Iterable

from fragpack.model import InputWarning, Instance, RunningJob
from fragpack.model.errors import near_match
from fragpack.operating.naming import matches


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


def with_cordons(instance: Instance, ids: Collection[str]) -> Instance:
    closed = set(ids)
    machines = [
        machine.model_copy(update={"schedulable": False}) if machine.id in closed else machine
        for machine in instance.machines
    ]
    return instance.model_copy(update={"machines": machines})


def without_evictions(running: Iterable[RunningJob]) -> list[RunningJob]:
    return [j.model_copy(update={"preemptible": False}) if j.preemptible else j for j in running]
