"""Measuring the cluster as a replay runs."""

import math
from typing import Any

import numpy as np

from fragpack.model import WorkloadType
from fragpack.model.schedule import arrival_of
from fragpack.operating.gpus import gpu_capacity
from fragpack.operating.spots import with_unweighted_estimate
from fragpack.scheduling.live import LiveCluster
from fragpack.simulation.replay.arrivals import start_of
from fragpack.simulation.replay.outcomes import job_figures, submissions
from fragpack.simulation.replay.results import Sample
from fragpack_heuristics.arrays import Ints
from fragpack_heuristics.core import Rooms

MAX_SAMPLES = 400


class Recorder:
    """Samples the cluster every so many comings and goings."""

    def __init__(self, live: LiveCluster, types: list[WorkloadType]) -> None:
        """Fragmentation is measured by `types` throughout, whatever the method knows."""
        self._live, instance = live, live.instance
        cluster = live.known.model_copy(update={"workload_types": types})
        yardstick = with_unweighted_estimate(live.problem, cluster)
        self._yardstick = Rooms(yardstick)
        self._unit, self._capacity = yardstick.unit, gpu_capacity(instance)
        running = sum(job.gpu_size for job in instance.running)
        self._demand = np.cumsum([float(running), *(job.gpu_size for job in instance.jobs)])
        self._submission = submissions(live)
        self._stride = (2 * len(live.jobs) if live.timed else len(instance.jobs)) // MAX_SAMPLES + 1
        self._longest_queue = self._sampled_at = 0
        self._queue = np.zeros(0, np.int64)
        self._times, self._allocations = [start_of(instance)], [self._allocation()]
        self._samples = [self._sample()]

    def observe(self, now: float, queue: Ints) -> None:
        """Note the cluster after all that happens at one moment."""
        live, self._queue = self._live, queue
        if len(queue) > self._longest_queue:
            self._longest_queue = max(self._longest_queue, self._count(queue))
        if live.timed:
            self._times.append(now)
            self._allocations.append(self._allocation())
        if (events := live.arrived + live.finished) >= self._sampled_at + self._stride:
            self._sampled_at = events
            self._samples.append(self._sample())

    def figures(self) -> dict[str, Any]:
        """The measured fields of the result."""
        last = self._sample()
        return job_figures(self._live) | {
            "allocation": self._mean_allocation() if self._live.timed else last.allocation,
            "period": self._period() if self._live.timed else None,
            "longest_queue": self._longest_queue,
            "samples": self._samples if last == self._samples[-1] else [*self._samples, last],
        }

    def _count(self, jobs: Ints) -> int:
        return int(np.count_nonzero(np.bincount(self._submission[jobs])))

    def _allocation(self) -> float:
        free = float(self._live.state.rooms.slots.sum(dtype=float))
        return (self._capacity - free) / (self._capacity or math.inf)

    def _sample(self) -> Sample:
        live, rooms = self._live, self._live.state.rooms
        self._yardstick.free[:], self._yardstick.slots[:] = rooms.free, rooms.slots
        come = np.arange(live.arrived)
        pending = np.isnan(live.lifetimes.start[come])
        arrived, queued = self._count(come), self._queue[self._queue < live.arrived]
        return Sample(
            time=self._times[-1] if live.timed else None,
            arrived=arrived,
            load=self._demand[live.arrived] / (self._capacity or math.inf),
            allocation=self._allocation(),
            fragmentation=self._unit * self._yardstick.fragmentation_by_machine().sum(),
            machines_in_use=int(np.count_nonzero(live.state.job_counts)),
            queued=self._count(self._queue),
            rejected=arrived - self._count(np.append(come[~pending], queued)),
        )

    def _period(self) -> tuple[float, float]:
        """Up to the last arrival, as one long job would otherwise decide the mean."""
        live, start, end = self._live, self._times[0], self._times[-1]
        last = arrival_of(live.jobs[live.arrived - 1], live.instance) if live.arrived else start
        return start, min(last, end) if last > start else end

    def _mean_allocation(self) -> float:
        times = np.array(self._times).clip(max=self._period()[1])
        if times[-1] == times[0]:
            return self._allocations[-1]
        return float(np.average(self._allocations[:-1], weights=np.diff(times)))
