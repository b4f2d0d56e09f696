"""Jobs that are withheld until others have ended."""

from collections import defaultdict
from collections.abc import Iterable, Set
from typing import TypeVar

from fragpack.model.jobs import Job
from fragpack.model.variants import submitted_id

_Job = TypeVar("_Job", bound=Job)


def names_of(job: Job) -> set[str]:
    """Those by which another job may wait for it."""
    return {submitted_id(job), job.group or job.id}


def released(job: _Job) -> _Job:
    """The job once all that it waits for has ended."""
    return job.model_copy(update={"withheld": None, "withheld_until": []})


def after_ends(jobs: Iterable[Job], ended: Set[str]) -> list[Job]:
    """The jobs, of which none waits for these names any longer."""

    def updated(job: Job) -> Job:
        left = [name for name in job.withheld_until if name not in ended]
        return job.model_copy(update={"withheld_until": left}) if left else released(job)

    return [job if ended.isdisjoint(job.withheld_until) else updated(job) for job in jobs]


def dependants_by_name(jobs: Iterable[Job]) -> dict[str, list[int]]:
    """The places of the jobs that wait for each name."""
    found = defaultdict(list)
    for at, job in enumerate(jobs):
        for name in job.withheld_until:
            found[name].append(at)
    return dict(found)
