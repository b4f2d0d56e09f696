"""A live cluster whose jobs go by their ids, and need not be known to its instance."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from fragpack.engine.compiling import ColumnNames, compile_for_fragmentation
from fragpack.engine.explanations.spots import Spots
from fragpack.model import InputError, Instance, Job, RunningJob
from fragpack.model.errors import near_match
from fragpack.model.room import spot_fault
from fragpack.model.workload import workload_types_of
from fragpack_heuristics.arrays import NONE
from fragpack_heuristics.cuts import positions_of
from fragpack_heuristics.live import LiveCluster
from fragpack_heuristics.problem import Layout

LEAST_SPARE_ROWS = 64


class Entry(NamedTuple):
    job: Job
    machine: int | None
    """None for a running job that is evicted."""
    positions: list[int]


class _Needs(NamedTuple):
    """What a problem must have been compiled with, to take a job."""

    quotas: frozenset[str]
    resources: frozenset[str]

    @classmethod
    def of(cls, job: Job) -> "_Needs":
        return cls(frozenset(job.quotas), frozenset(job.resources))


class Roster:
    """The jobs on a cluster, each with a row. Eligibility is left to the caller.

    The cluster is compiled again only when its spare rows run out, or for a new resource or set of
    quotas. Its costs are the fragmentation estimate alone.
    """

    def __init__(
        self, instance: Instance, weights: dict[str, float], entries: Mapping[str, Entry]
    ) -> None:
        types = workload_types_of(instance)
        self._instance = instance.model_copy(update={"workload_types": types, "running": []})
        self._weights, self.entries = weights, dict(entries)
        self._machines = {machine.id: at for at, machine in enumerate(instance.machines)}
        self._groups = {group.id: at for at, group in enumerate(instance.groups)}
        self._examples = {_Needs.of(job): job for job in (*instance.running, *instance.jobs)}
        self._guest: tuple[Job, int] | None = None
        """The job last asked about, which keeps its row for the questions that follow."""
        self._compile()

    @contextmanager
    def waiting(self, job: Job) -> Iterator[int]:
        """A row for the job, on no machine."""
        if job.id in self.entries and self.entries[job.id].machine is None:
            yield self._rows[job.id]
            return
        row = self._row_for_guest(job)
        self._live.set_home(row, *self._home_of(job))
        try:
            yield row
        finally:
            if self._guest is not None:
                self._live.set_home(row)

    def place(self, job: Job, machine: int, positions: Sequence[int]) -> None:
        """On a spot with room."""
        with self.waiting(job) as row:
            self._live.state.put_at(row, machine, positions)
            self._live.state.commit()
            if job.id not in self._rows:
                self._rows[job.id], self._guest = row, None
        self.entries[job.id] = Entry(job, machine, list(positions))

    def remove(self, job_id: str) -> None:
        self._live.remove(self._rows.pop(job_id))
        del self.entries[job_id]

    def _compile(self) -> None:
        entries = list(self.entries.values())
        jobs = [*(entry.job for entry in entries), *self._examples.values()]
        instance = self._instance.model_copy(update={"jobs": jobs})
        problem = compile_for_fragmentation(instance)
        homes, layout = Layout.untouched(problem), Layout.untouched(problem)
        for row, (job, machine, positions) in enumerate(entries):
            homes.set(row, *self._home_of(job))
            layout.set(row, NONE if machine is None else machine, sorted(positions))
        settled = problem.jobs.replace(
            home=homes.machine, home_slots=homes.slots, stage=np.full(len(jobs), NONE)
        )
        spare_rows = max(LEAST_SPARE_ROWS, len(entries) // 4)
        self._live = LiveCluster(problem.replace(jobs=settled), layout, spare_rows)
        self.spots = Spots(self._instance, self._weights, self._live.state)
        self._columns = ColumnNames.of(instance)
        limit_sets = problem.jobs.limit_set[len(entries) :].tolist()
        self._limit_sets = dict(zip(self._examples, limit_sets, strict=True))
        self._rows = {id: row for row, id in enumerate(self.entries)}
        self._guest = None

    def _row_for_guest(self, job: Job) -> int:
        if self._guest is not None and self._guest[0] is job:
            return self._guest[1]
        self._require_known_names(job)
        if self._guest is not None:
            self._live.remove(self._guest[1])
        if (needs := _Needs.of(job)) not in self._examples or not self._live.has_spare_row:
            self._examples.setdefault(needs, job)
            self._compile()
        group = NONE if job.group is None else self._groups[job.group]
        row = self._live.add(self._columns.shapes([job]), group, self._limit_sets[needs])
        self._guest = job, row
        return row

    def _require_known_names(self, job: Job) -> None:
        if job.group is not None and job.group not in self._groups:
            raise InputError(f"unknown group {job.group!r}{near_match(job.group, self._groups)}")
        if _Needs.of(job) not in self._examples:
            known = {quota.id for quota in self._instance.quotas}
            for name in job.quotas:
                if name not in known:
                    raise InputError(f"unknown quota {name!r}{near_match(name, known)}")

    def _home_of(self, job: Job) -> tuple[int, list[int]]:
        if isinstance(job, RunningJob) and job.machine in self._machines:
            machine = self._machines[job.machine]
            host = self._instance.machines[machine]
            if job.starts and not spot_fault(job, host, job.slots, job.starts):
                return machine, positions_of(job.slots, job.starts)
            count = len(host.gpu_slots)
            return machine, sorted({slot for slot in job.slots if slot < count})[: job.gpu_count]
        return NONE, []
