"""A state of the core that takes jobs which its instance has never seen."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fragpack.engine.compiling import extra_resources
from fragpack.model import InputError, Instance, Job, RunningJob
from fragpack.model.errors import near_match
from fragpack.model.workload import workload_types_of
from fragpack.operating.spots import Spots, compile_for_fragmentation
from fragpack_heuristics.arrays import NONE
from fragpack_heuristics.core import State
from fragpack_heuristics.problem import Layout, Problem
from fragpack_heuristics.subproblem import PER_JOB, PER_SHAPE

LEAST_SPARE_ROWS = 64


class Entry(NamedTuple):
    job: Job
    machine: int
    """NONE for a running job that is evicted."""
    slots: list[int]


class Roster:
    """The jobs on a cluster, each in a row of the problem. Eligibility is left to the caller.

    A state reads its problem's shapes and jobs by reference, so a newcomer is written into a spare
    row. The problem is compiled again only when those run out, or for a new resource or set of
    quotas. Its costs are the fragmentation estimate alone.
    """

    def __init__(
        self, instance: Instance, weights: dict[str, float], entries: Mapping[str, Entry]
    ) -> None:
        types = workload_types_of(instance)
        self._instance = instance.model_copy(update={"workload_types": types, "running": []})
        self._weights, self.entries = weights, dict(entries)
        self._machines = {machine.id: at for at, machine in enumerate(instance.machines)}
        self._gpu_types = list(dict.fromkeys(machine.gpu_type for machine in instance.machines))
        self._groups = {group.id: at for at, group in enumerate(instance.groups)}
        self._examples = {_needs_of(job): job for job in (*instance.running, *instance.jobs)}
        self._compile()

    def _compile(self) -> None:
        entries = list(self.entries.values())
        jobs = [*(entry.job for entry in entries), *self._examples.values()]
        instance = self._instance.model_copy(update={"jobs": jobs})
        compiled = compile_for_fragmentation(instance)
        problem = _with_spare_rows(compiled, max(LEAST_SPARE_ROWS, len(entries) // 4))
        for row, (job, _, _) in enumerate(entries):
            problem.home[row], slots = self._home_of(job)
            problem.home_slots[row, : len(slots)] = slots
        layout = Layout.untouched(problem)
        for row, (_, machine, slots) in enumerate(entries):
            layout.set(row, machine, sorted(slots))
        self._state = State(problem, layout)
        self.spots = Spots(self._instance, self._weights, self._state)
        self._extras = extra_resources(instance)
        sets = compiled.limit_set[len(entries) :].tolist()
        self._limit_sets = {needs[0]: at for needs, at in zip(self._examples, sets, strict=True)}
        self._rows = {id: row for row, id in enumerate(self.entries)}
        self._first_spare = len(jobs)
        self._spare = list(range(len(jobs), len(problem.shape)))
        self._written: Job | None = None

    @contextmanager
    def waiting(self, job: Job) -> Iterator[int]:
        """A row for the job, on no machine."""
        evicted = job.id in self._rows and self.entries[job.id].machine == NONE
        row = self._rows[job.id] if evicted else self._write(job)
        if not evicted:
            self._state.rehome(row, *self._home_of(job))
        try:
            yield row
        finally:
            if self._rows.get(job.id) != row:
                self._state.rehome(row, NONE, ())

    def place(self, job: Job, machine: int, slots: Sequence[int]) -> None:
        """On a spot with room."""
        with self.waiting(job) as row:
            self._state.put_at(row, machine, slots)
            self._state.commit()
            if job.id not in self._rows:
                self._rows[job.id], self._written = self._spare.pop(), None
        self.entries[job.id] = Entry(job, machine, list(slots))

    def remove(self, job_id: str) -> None:
        """The job has ended, so that it counts as no disruption."""
        row, self._written = self._rows.pop(job_id), None
        self._state.lift(row)
        self._state.commit()
        self._state.rehome(row, NONE, ())
        del self.entries[job_id]
        if row >= self._first_spare:
            self._spare.append(row)

    def _write(self, job: Job) -> int:
        """Into the next spare row, which has a shape of its own."""
        if job is self._written:
            return self._spare[-1]
        if job.group is not None and job.group not in self._groups:
            raise InputError(f"unknown group {job.group!r}{near_match(job.group, self._groups)}")
        if (needs := _needs_of(job)) not in self._examples:
            self._require_known_quotas(job)
            self._examples[needs] = job
            self._compile()
        elif not self._spare:
            self._compile()
        problem, row = self._state.problem, self._spare[-1]
        shape, extras = problem.shape[row], (job.resources.get(name, 0) for name in self._extras)
        problem.demand[shape] = [job.cpu_units, job.memory_units, *extras]
        problem.units[shape] = [job.units_on(name) for name in self._gpu_types]
        problem.slot_count[shape] = min(job.gpu_count, problem.home_slots.shape[1])
        problem.group[row] = NONE if job.group is None else self._groups[job.group]
        problem.limit_set[row] = self._limit_sets[needs[0]]
        self._written = job
        return row

    def _require_known_quotas(self, job: Job) -> None:
        known = {quota.id for quota in self._instance.quotas}
        for name in job.quotas:
            if name not in known:
                raise InputError(f"unknown quota {name!r}{near_match(name, known)}")

    def _home_of(self, job: Job) -> tuple[int, list[int]]:
        if isinstance(job, RunningJob) and job.machine in self._machines:
            machine = self._machines[job.machine]
            count = len(self._instance.machines[machine].gpu_slots)
            return machine, sorted({slot for slot in job.slots if slot < count})
        return NONE, []


def _needs_of(job: Job) -> tuple[frozenset[str], frozenset[str]]:
    """What a problem must have been compiled with, to take the job."""
    return frozenset(job.quotas), frozenset(job.resources)


def _with_spare_rows(problem: Problem, count: int) -> Problem:
    def longer(array: NDArray[Any]) -> NDArray[Any]:
        return np.concatenate([array, np.zeros((count, *array.shape[1:]), array.dtype)])

    jobs = len(problem.shape) + count
    arrays = {name: longer(getattr(problem, name)) for name in (*PER_SHAPE, *PER_JOB)}
    arrays |= {
        "shape": np.append(problem.shape, len(problem.demand) + np.arange(count)),
        "group": np.append(problem.group, np.full(count, NONE)),
        "stage": np.full(jobs, NONE),
        "home": np.full(jobs, NONE),
        "home_slots": np.full((jobs, problem.slots.shape[1] + 1), NONE, np.int8),
    }
    return replace(problem, **arrays)  # type: ignore[arg-type]
