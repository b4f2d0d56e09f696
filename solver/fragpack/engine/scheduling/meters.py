"""Measuring a cluster over time, whatever its method knows: its fragmentation and its idle GPUs."""

import numpy as np

from fragpack.engine.compiling import with_unweighted_estimate
from fragpack.engine.scheduling.cluster import ClusterOverTime, JobRows
from fragpack.model import WorkloadType
from fragpack_heuristics.arrays import Floats
from fragpack_heuristics.core import IDLE_CAUSES, Idleness, Rooms, State


class Yardstick:
    """Measures fragmentation by fixed workload types."""

    def __init__(self, cluster: ClusterOverTime, types: list[WorkloadType]) -> None:
        known = cluster.known.model_copy(update={"workload_types": types})
        self._cluster, self._problem = cluster, with_unweighted_estimate(cluster.problem, known)

    def fragmentation(self) -> float:
        now = self._problem.replace(machines=self._cluster.state.rooms.as_machines())
        return float(now.unit * Rooms(now).fragmentation_by_machine().sum())


class IdleMeter:
    def __init__(self, cluster: ClusterOverTime) -> None:
        self._cluster, self._unloaded = cluster, Rooms(cluster.problem)
        self._lost = np.zeros(cluster.problem.machine_count * len(IDLE_CAUSES))
        self._followed: State | None = None

    def add(self, queue: JobRows, length: float) -> None:
        """The cluster and its queue stay as they are for so long."""
        if self._followed is not self._cluster.state:
            self._followed = self._cluster.state
            self._idleness = Idleness(self._cluster.new_vacancies(), self._unloaded)
        self._idleness.add(queue, length, self._lost)

    def by_cause(self) -> dict[str, Floats]:
        """Per machine, idle GPU units times time."""
        return dict(zip(IDLE_CAUSES, self._lost.reshape(-1, len(IDLE_CAUSES)).T, strict=True))
