"""Keeping jobs out of the queue until those that they wait for have ended."""

from collections import defaultdict

import numpy as np

from fragpack.engine.scheduling.cluster import ClusterOverTime, JobRows
from fragpack.model.dependencies import dependants_by_name, names_of
from fragpack.model.variants import submitted_id
from fragpack_heuristics.arrays import ints


class Dependants:
    def __init__(self, cluster: ClusterOverTime) -> None:
        self._cluster, jobs = cluster, cluster.instance.jobs
        self._waiting_for = {
            name: [jobs[at].id for at in places]
            for name, places in dependants_by_name(jobs).items()
        }
        self._left = {job.id: len(job.withheld_until) for job in jobs if job.withheld_until}
        """By id, the number of names that it still waits for."""
        self._held: dict[str, list[int]] = defaultdict(list)
        self._rows: dict[str, list[int]] = defaultdict(list)
        for row, job in enumerate(cluster.jobs if self._left else ()):
            for name in names_of(job) & self._waiting_for.keys():
                self._rows[name].append(row)

    @property
    def held(self) -> JobRows:
        return ints(row for rows in self._held.values() for row in rows)

    def admit(self, arriving: JobRows) -> JobRows:
        """Hold those that must still wait, and return the others."""
        if not self._left:
            return arriving
        free: list[int] = []
        for row in arriving.tolist():
            name = submitted_id(self._cluster.jobs[row])
            (self._held[name] if self._left.get(name) else free).append(row)
        return ints(free)

    def release(self, ended: int) -> JobRows:
        """Those for which this row's end was the last."""
        free: list[int] = []
        for name in names_of(self._cluster.jobs[ended]) if self._left else ():
            if name in self._waiting_for and self._cluster.have_ended(np.array(self._rows[name])):
                for dependant in self._waiting_for.pop(name):
                    self._left[dependant] -= 1
                    free += () if self._left[dependant] else self._held.pop(dependant, ())
        return ints(free)
