"""Measuring the cluster as a replay runs."""

import math
from functools import partial
from typing import Any

import numpy as np

from fragpack.engine.scheduling.cluster import ClusterOverTime, JobRows
from fragpack.engine.scheduling.meters import IdleMeter, Yardstick
from fragpack.model import WorkloadType
from fragpack.model.jobs import GpuSizes
from fragpack.model.schedule import arrival_of
from fragpack.model.variants import first_gpu_size
from fragpack.operating.gpus import count_submissions, gpu_capacity
from fragpack.simulation.replay.arrivals import start_of
from fragpack.simulation.replay.losses import idle_gpus
from fragpack.simulation.replay.outcomes import job_figures, submissions
from fragpack.simulation.replay.results import Sample

MAX_SAMPLES = 400
_SAMPLES_BY_TIME = 200


class Recorder:
    """Samples the cluster every so many comings and goings, and in quiet times by the clock."""

    def __init__(self, cluster: ClusterOverTime, types: list[WorkloadType]) -> None:
        """Fragmentation is measured by `types` throughout, whatever the method knows."""
        self._cluster, instance = cluster, cluster.instance
        self._yardstick, self._capacity = Yardstick(cluster, types), gpu_capacity(instance)
        gpu_size = partial(first_gpu_size, GpuSizes(instance.machines))
        running = sum(map(gpu_size, instance.running))
        self._demand = np.cumsum([float(running), *map(gpu_size, instance.jobs)])
        self._submission = submissions(cluster)
        self._stride = (
            2 * (len(instance.jobs) + len(cluster.jobs) - cluster.first_rerun)
            if cluster.timed
            else len(instance.jobs)
        ) // MAX_SAMPLES + 1
        self._longest_queue = self._sampled_at = 0
        self._queue = np.zeros(0, np.int64)
        self._times, self._allocations = [start_of(instance)], [self._allocation()]
        self._samples = [self._sample()]
        ends = (arrival_of(job, instance) + job.duration for job in instance.jobs)
        self._earliest_end, self._due = max(ends, default=-math.inf), self._times[0]
        self._idle, self._metered_to = IdleMeter(cluster), self._times[0]
        last = arrival_of(instance.jobs[-1], instance) if instance.jobs else self._times[0]
        self._period_ends = last if last > self._times[0] else math.inf

    def meter(self, until: float) -> None:
        """Count the GPUs that are idle from now until then."""
        if (until := min(until, self._period_ends)) > self._metered_to:
            self._idle.add(self._queue, until - self._metered_to)
            self._metered_to = until

    def observe(self, now: float, queue: JobRows, until: float = -math.inf) -> None:
        """Note the cluster after all that happens at one moment. It stays so `until` the next."""
        cluster, self._queue = self._cluster, queue
        if len(queue) > self._longest_queue:
            self._longest_queue = max(self._longest_queue, self._count(queue))
        if cluster.timed:
            self._times.append(now)
            self._allocations.append(self._allocation())
            self.meter(until)
        events = cluster.arrived + cluster.finished
        if events >= self._sampled_at + self._stride or until > self._due:
            length = max(now, self._earliest_end) - self._times[0]
            self._sampled_at, self._due = events, until + length / _SAMPLES_BY_TIME
            if (sample := self._sample()) != self._samples[-1]:
                self._samples.append(sample)

    def figures(self, wait: float | None) -> dict[str, Any]:
        """The measured fields of the result."""
        last = self._sample()
        metered = self._metered_to - self._times[0]
        return job_figures(self._cluster, wait) | {
            "idle": idle_gpus(self._idle, self._cluster.instance, metered),
            "allocation": self._mean_allocation() if self._cluster.timed else last.allocation,
            "period": self._period() if self._cluster.timed else None,
            "longest_queue": self._longest_queue,
            "services": self._cluster.unmet_shares(),
            "samples": self._samples if last == self._samples[-1] else [*self._samples, last],
        }

    def _count(self, jobs: JobRows) -> int:
        return count_submissions(self._submission[jobs])

    def _allocation(self) -> float:
        free = float(self._cluster.state.rooms.gpu_by_machine().sum(dtype=float))
        return (self._capacity - free) / (self._capacity or math.inf)

    def _sample(self) -> Sample:
        cluster = self._cluster
        come = np.arange(cluster.arrived_rows)
        pending = np.isnan(cluster.lifetimes.start[come])
        arrived, queued = self._count(come), self._queue[self._queue < cluster.arrived_rows]
        return Sample(
            time=self._times[-1] if cluster.timed else None,
            arrived=arrived,
            load=self._demand[cluster.arrived] / (self._capacity or math.inf),
            allocation=self._allocation(),
            fragmentation=self._yardstick.fragmentation(),
            machines_in_use=int(np.count_nonzero(cluster.state.job_counts)),
            queued=self._count(self._queue),
            rejected=arrived - self._count(np.append(come[~pending], queued)),
        )

    def _period(self) -> tuple[float, float]:
        """Up to the last arrival, as one long job would otherwise decide the mean."""
        cluster, start, end = self._cluster, self._times[0], self._times[-1]
        last = (
            arrival_of(cluster.instance.jobs[cluster.arrived - 1], cluster.instance)
            if cluster.arrived
            else start
        )
        return start, min(last, end) if last > start else end

    def _mean_allocation(self) -> float:
        times = np.array(self._times).clip(max=self._period()[1])
        if times[-1] == times[0]:
            return self._allocations[-1]
        return float(np.average(self._allocations[:-1], weights=np.diff(times)))
