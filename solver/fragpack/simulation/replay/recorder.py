"""Measuring a replay as it runs."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from fragpack.engine.compiling import compile_instance
from fragpack.model import Job, WorkloadType
from fragpack.simulation.replay.arrivals import arrival_of, gpu_capacity, start_of
from fragpack.simulation.replay.results import JobRow, Percentiles, Sample, SizeRow
from fragpack.simulation.replay.state import State
from fragpack_heuristics.arrays import NONE, Ints

MAX_SAMPLES = 400


class Recorder:
    """Notes when each job starts, and samples the cluster every so many comings and goings."""

    def __init__(self, state: State, types: list[WorkloadType], *, timed: bool) -> None:
        """Fragmentation is measured by `types` throughout, whatever the method knows."""
        self._state, self._timed = state, timed
        instance = state.instance
        self._yardstick = compile_instance(
            state.known.model_copy(update={"workload_types": types}),
            state.weights | {"fragmentation": 1.0},
        )
        self._capacity = gpu_capacity(instance) or math.inf
        running = sum(job.gpu_size for job in instance.running)
        self._demand = np.cumsum([float(running), *(job.gpu_size for job in instance.jobs)])
        self._starts: dict[int, tuple[float, int]] = {}
        self._stride = (2 * len(state.jobs) if timed else len(instance.jobs)) // MAX_SAMPLES + 1
        self._left = self._queued = self._longest_queue = self._sampled_at = 0
        self._times, self._allocations = [start_of(instance)], [self._allocation()]
        self._samples = [self._sample()]

    def started(self, jobs: Ints, now: float) -> list[int]:
        """Note those of the jobs that are now placed, and return them."""
        hosts = zip(jobs.tolist(), self._state.layout.machine[jobs].tolist(), strict=True)
        starts = {job: (now, machine) for job, machine in hosts if machine != NONE}
        self._starts |= starts
        return list(starts)

    def left(self) -> None:
        self._left += 1

    def observe(self, now: float, queued: int) -> None:
        """Note the cluster after all that happens at one moment."""
        self._queued, self._longest_queue = queued, max(self._longest_queue, queued)
        if self._timed:
            self._times.append(now)
            self._allocations.append(self._allocation())
        if (events := self._state.arrived + self._left) >= self._sampled_at + self._stride:
            self._sampled_at = events
            self._samples.append(self._sample())

    def figures(self) -> dict[str, Any]:
        """The measured fields of the result."""
        jobs, last = self._job_rows(), self._sample()
        return {
            "arrived": len(jobs),
            "placed": len(self._starts),
            "rejected": len(jobs) - len(self._starts),
            "allocation": self._mean_allocation() if self._timed else last.allocation,
            "longest_queue": self._longest_queue,
            "waiting": _percentiles(row.waiting for row in jobs),
            "lateness": _percentiles(row.lateness for row in jobs),
            "sizes": _size_rows(jobs),
            "samples": self._samples if last == self._samples[-1] else [*self._samples, last],
            "jobs": jobs,
        }

    def _allocation(self) -> float:
        state = self._state
        return float(
            (state.problem.slots - state.occupancy.slots).sum(dtype=float) / self._capacity
        )

    def _sample(self) -> Sample:
        state, occupancy = self._state, self._state.occupancy
        machines = np.arange(state.problem.machine_count)
        estimates = self._yardstick.fragmentation(machines, occupancy.free, occupancy.slots)
        return Sample(
            time=self._times[-1] if self._timed else None,
            arrived=state.arrived,
            load=self._demand[state.arrived] / self._capacity,
            allocation=self._allocation(),
            fragmentation=max(0.0, estimates.sum()),
            machines_in_use=int(np.count_nonzero(occupancy.hosted)),
            queued=self._queued,
            rejected=state.arrived - len(self._starts) - self._queued,
        )

    def _mean_allocation(self) -> float:
        """Up to the last arrival, as one long job would otherwise decide the figure."""
        state, times = self._state, np.array(self._times)
        if state.arrived:
            last = arrival_of(state.jobs[state.arrived - 1], state.instance)
            times = times.clip(max=last) if last > times[0] else times
        if times[-1] == times[0]:
            return self._allocations[-1]
        return float(np.average(self._allocations[:-1], weights=np.diff(times)))

    def _job_rows(self) -> list[JobRow]:
        instance, rows = self._state.instance, []
        whole: dict[str | None, int] = defaultdict(int)
        for machine in instance.machines:
            whole[machine.gpu_type] = max([whole[machine.gpu_type], *machine.gpu_slots])
        sizes: dict[int, str] = {}
        shapes = self._state.problem.shape.tolist()
        for at, job in enumerate(instance.jobs[: self._state.arrived]):
            if shapes[at] not in sizes:
                sizes[shapes[at]] = _size_of(job, whole)
            start, host = self._starts.get(at, (None, None))
            times: dict[str, float | None] = dict.fromkeys(("start", "waiting", "lateness"))
            if self._timed and start is not None:
                times |= {"start": start, "waiting": start - arrival_of(job, instance)}
                if job.deadline is not None:
                    times["lateness"] = max(0.0, start + job.duration - job.deadline)
            name = None if host is None else instance.machines[host].id
            rows.append(JobRow(job=job.id, size=sizes[shapes[at]], machine=name, **times))
        return rows


_SMALL_SIZES = ("no GPU", "part of a GPU", "1 GPU")


def _size_of(job: Job, whole: dict[str | None, int]) -> str:
    """`whole` has the units of a whole GPU of each type."""
    if job.gpu_count > 1:
        return f"{job.gpu_count} GPUs"
    shares = any(job.accepts(kind) and job.units_on(kind) < units for kind, units in whole.items())
    return _SMALL_SIZES[0 if not job.gpu_count else 1 if shares else 2]


def _size_rows(jobs: list[JobRow]) -> list[SizeRow]:
    by_size: dict[str, list[JobRow]] = defaultdict(list)
    for row in jobs:
        by_size[row.size].append(row)
    large = sorted(by_size.keys() - _SMALL_SIZES, key=lambda size: int(size.split()[0]))
    return [
        SizeRow(
            size=size,
            jobs=len(rows),
            rejected=sum(row.machine is None for row in rows),
            waiting=_percentiles(row.waiting for row in rows),
        )
        for size in (*_SMALL_SIZES, *large)
        if (rows := by_size[size])
    ]


def _percentiles(times: Iterable[float | None]) -> Percentiles | None:
    if not (known := [time for time in times if time is not None]):
        return None
    p50, p90, p99 = np.percentile(known, (50, 90, 99), method="inverted_cdf")
    return Percentiles(
        mean=math.fsum(known) / len(known), p50=p50, p90=p90, p99=p99, max=max(known)
    )
