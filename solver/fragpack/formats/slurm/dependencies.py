"""What `--dependency` makes a job wait for, where the dump makes that sure."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

from fragpack.formats.slurm.dump import SlurmDump
from fragpack.formats.slurm.hostlists import numbers
from fragpack.formats.slurm.records import SlurmJob
from fragpack.model import InputError
from fragpack.model.fields import MAX_JOBS

# Slurm lists only the conditions that are not yet met, each with one job.
_CONDITION = re.compile(
    r"(?P<kind>[a-z_]+)(?::(?P<job>\d{1,10})(?:_(?P<task>\d{1,10}|\*))?(?:\+(?P<minutes>\d{1,9}))?)?"
    r"(?:\(unfulfilled\))?"
)
# An array that waits for an array names each task once for each of its own.
_MOST_NAMES = 1_000_000


class Awaited(NamedTuple):
    jobs: list[str]
    """These must end."""
    moment: int = 0
    """This must pass."""


class Dependencies:
    """Every job is taken to succeed."""

    def __init__(self, dump: SlurmDump, ends: Mapping[str, float]) -> None:
        self._jobs, self._ends, self._names_left = dump.jobs, ends, _MOST_NAMES
        self._tasks: dict[str, dict[str, None]] = {}

    def of(self, job: SlurmJob, id: str) -> Awaited | None:
        """For the job, or its task of that id. None if that is not sure."""
        if self._names_left < 0:
            return None
        if "?" in job.dependency:
            open_ones = [each for each in job.dependency.split("?") if "(failed)" not in each]
            found = self._first([self._condition(each, job, id) for each in open_ones])
        else:
            found = _all([self._condition(each, job, id) for each in job.dependency.split(",")])
        self._names_left -= len(found.jobs) if found else 0
        return found

    def _first(self, choices: list[Awaited | None]) -> Awaited | None:
        """Which is met first is known only where all of them wait for jobs that run."""
        known = [each for each in choices if each]
        if not known or len(known) < len(choices):
            return None
        times = [max((e.moment, *(self._ends.get(id, math.inf) for id in e.jobs))) for e in known]
        return known[times.index(min(times))] if len(known) == 1 or max(times) < math.inf else None

    def _condition(self, text: str, job: SlurmJob, id: str) -> Awaited | None:
        if (found := _CONDITION.fullmatch(text)) is None:
            return None
        kind, task = found["kind"], found["task"]
        if kind == "singleton":
            return self._namesakes_ahead(job)
        if kind == "aftercorr" and job.array_job_id:
            task = id.partition("_")[2]
        if not (targets := self._targets(found["job"] or "", task)):
            return None
        if kind in ("afterany", "afterok", "aftercorr"):
            return Awaited(targets)
        if kind == "after" and all(target in self._ends for target in targets):
            latest = max(self._jobs[target].start_time for target in targets)
            return Awaited([], latest + 60 * int(found["minutes"] or 0))
        return None

    def _targets(self, number: str, task: str | None) -> list[str]:
        if task not in (None, "*"):
            return [name] if (name := f"{number}_{task}") in self._tasks_of(number) else []
        if number in self._arrays:
            return list(self._tasks_of(number))
        return [self._ids[number]] if number in self._ids and not task else []

    def _tasks_of(self, array: str) -> dict[str, None]:
        """Those that have not ended; none if they are not all known."""
        if array not in self._tasks:
            try:
                ids = [id for record in self._arrays.get(array, ()) for id in _ids_in(record)]
            except InputError:
                ids = []
            self._tasks[array] = dict.fromkeys(ids)
        return self._tasks[array]

    def _namesakes_ahead(self, job: SlurmJob) -> Awaited | None:
        """Its user's jobs of its name that have started, or that were submitted before it."""
        if job.array_job_id or not job.series:
            return None
        ahead = [e for e in self._series[job.series] if not e.is_waiting or e.job_id < job.job_id]
        if not ahead or any(each.array_task_string for each in ahead):
            return None
        return Awaited([each.id for each in ahead])

    @cached_property
    def _ids(self) -> dict[str, str]:
        """A task of an array also has a number of its own."""
        return {str(job.job_id): id for id, job in self._jobs.items()}

    @cached_property
    def _arrays(self) -> dict[str, list[SlurmJob]]:
        found = defaultdict(list)
        for job in self._jobs.values():
            if job.array_job_id:
                found[str(job.array_job_id)].append(job)
        return dict(found)

    @cached_property
    def _series(self) -> dict[int, list[SlurmJob]]:
        found = defaultdict(list)
        for job in self._jobs.values():
            found[job.series].append(job)
        return found


def _all(conditions: list[Awaited | None]) -> Awaited | None:
    known = [each for each in conditions if each]
    if len(known) < len(conditions):
        return None
    jobs = dict.fromkeys(id for each in known for id in each.jobs)
    return Awaited(list(jobs), max(each.moment for each in known))


def _ids_in(record: SlurmJob) -> list[str]:
    if not record.array_task_string:
        return [record.id]
    return [f"{record.array_job_id}_{task}" for task in numbers(record.task_list, MAX_JOBS)]
