"""Jobs as columns, so that a summary goes through a large batch only once."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from fragpack.checker import Cluster
from fragpack.model import Job
from fragpack.operating.gpus import GpuScale
from fragpack_heuristics.arrays import Bools, Floats

_Key = TypeVar("_Key")


class JobTable(NamedTuple):
    jobs: Sequence[Job]
    gpus: Floats
    on_cluster: Bools

    @classmethod
    def of(cls, jobs: Sequence[Job], cluster: Cluster, scale: GpuScale) -> "JobTable":
        gpus = np.fromiter(map(scale.of, jobs), float)
        return cls(jobs, gpus, np.array([job.id in cluster.spots for job in jobs], bool))

    def take(self, rows: list[int]) -> "JobTable":
        return JobTable([self.jobs[row] for row in rows], self.gpus[rows], self.on_cluster[rows])

    def split(self, keys_of: Callable[[Job], Iterable[_Key]]) -> defaultdict[_Key, "JobTable"]:
        """The jobs of each key. Any other key has none."""
        rows = defaultdict(list)
        for row, job in enumerate(self.jobs):
            for key in keys_of(job):
                rows[key].append(row)
        return defaultdict(lambda: self.take([]), {key: self.take(rows[key]) for key in rows})

    def gpus_of(self, chosen: Bools | slice = slice(None)) -> float:
        return round(math.fsum(self.gpus[chosen].tolist()), 9)
