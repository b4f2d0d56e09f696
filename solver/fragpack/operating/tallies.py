"""What a plan does for the whole batch, for each rank and for each quota."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import cached_property

from fragpack.checker import Cluster
from fragpack.checker.quotas import CAPS, held
from fragpack.model import Job, Quota
from fragpack.model.fields import Record
from fragpack.operating.gpus import GpuScale


class Tally(Record):
    """Of some jobs. A gang is one submission: started, or evicted, if any member is."""

    submissions: int = 0
    started: int = 0
    evicted: int = 0
    gpus_asked: float = 0
    gpus_served: float = 0
    gpus_evicted: float = 0


class RankTally(Tally):
    rank: int


class QuotaTally(Tally):
    quota: str
    caps: dict[str, int]
    """Those of `gpu_units`, `cpu_units`, `memory_units` and `disruptions` that the quota states."""
    used: dict[str, int]
    """What counts against each of them after the plan."""
    gpu_size: int | None
    """The units of a whole GPU, if that is the same on all the types that the quota covers."""


class Tallies:
    """Counts on a cluster after a plan."""

    def __init__(self, cluster: Cluster, scale: GpuScale) -> None:
        self._cluster, self._instance, self._scale = cluster, cluster.instance, scale
        self._gangs = {group.id for group in self._instance.groups if group.min_placed > 1}
        self._evicted = [job for job in self._instance.running if job.id in cluster.evicted]

    @cached_property
    def in_all(self) -> Tally:
        return self._tally(self._instance.jobs, self._evicted)

    def by_rank(self) -> list[RankTally]:
        """The ranks of the batch and of the evicted jobs, from the highest down."""
        if len(ranks := {job.rank for job in (*self._instance.jobs, *self._evicted)}) == 1:
            return [RankTally(rank=ranks.pop(), **dict(self.in_all))]
        jobs: dict[int, tuple[list[Job], list[Job]]] = defaultdict(lambda: ([], []))
        sides: list[Sequence[Job]] = [self._instance.jobs, self._evicted]
        for side, listed in enumerate(sides):
            for job in listed:
                jobs[job.rank][side].append(job)
        return [
            RankTally(rank=r, **dict(self._tally(*jobs[r]))) for r in sorted(ranks, reverse=True)
        ]

    def by_quota(self) -> list[QuotaTally]:
        """In the instance's order. A job counts under each of its quotas."""
        instance = self._instance
        jobs: dict[str, tuple[list[Job], list[Job]]] = defaultdict(lambda: ([], []))
        sides: list[Sequence[Job]] = [instance.jobs, instance.running] if instance.quotas else []
        for side, listed in enumerate(sides):
            for job in listed:
                for name in job.quotas:
                    jobs[name][side].append(job)
        return [self._of_quota(quota, *jobs[quota.id]) for quota in instance.quotas]

    def _of_quota(self, quota: Quota, batch: list[Job], running: list[Job]) -> QuotaTally:
        cluster = self._cluster
        evicted = [job for job in running if job.id in cluster.evicted]
        caps = quota.model_dump(include={*CAPS, "disruptions"}, exclude_none=True)
        hosts = [(job, cluster.host(job.id)) for job in (*running, *batch)]
        used = {cap: sum(held(quota, cap, *pair) for pair in hosts) for cap in CAPS if cap in caps}
        if "disruptions" in caps:
            used["disruptions"] = len(evicted) + sum(job.id in cluster.moved for job in running)
        sizes = {size for name, size in self._scale.units.items() if quota.covers(name)}
        return QuotaTally(
            quota=quota.id,
            caps=caps,
            used=used,
            gpu_size=sizes.pop() if len(sizes) == 1 else None,
            **dict(self._tally(batch, evicted)),
        )

    def _tally(self, batch: Sequence[Job], evicted: Sequence[Job]) -> Tally:
        placed = [job for job in batch if job.id in self._cluster.placed]
        return Tally(
            submissions=self._submissions(batch),
            started=self._submissions(placed),
            evicted=self._submissions(evicted),
            gpus_asked=self._scale.total(batch),
            gpus_served=self._scale.total(placed),
            gpus_evicted=self._scale.total(evicted),
        )

    def _submissions(self, jobs: Sequence[Job]) -> int:
        gangs: list[Hashable] = (
            [job.group for job in jobs if job.group in self._gangs] if self._gangs else []
        )
        return len(jobs) - len(gangs) + len(set(gangs))
