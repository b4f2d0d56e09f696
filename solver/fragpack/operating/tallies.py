"""What a plan does for the whole batch, for each rank and for each quota."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from fragpack.checker import Cluster
from fragpack.checker.quotas import CAPS, held
from fragpack.model import Job, Quota
from fragpack.model.fields import Record
from fragpack.operating.alike import Alike, alike_jobs
from fragpack.operating.gpus import GpuScale

_Key = TypeVar("_Key")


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

    def __init__(self, cluster: Cluster, scale: GpuScale, batch: Sequence[Alike]) -> None:
        self._cluster, self._instance, self._scale = cluster, cluster.instance, scale
        self._gangs = {group.id for group in self._instance.groups if group.min_placed > 1}
        evicted = [job for job in self._instance.running if job.id in cluster.evicted]
        self._sides = batch, alike_jobs(cluster, evicted)

    def in_all(self) -> Tally:
        return self._tally(*self._sides)

    def by_rank(self) -> list[RankTally]:
        """The ranks of the batch and of the evicted jobs, from the highest down."""
        rows = self._split(lambda job: [job.rank])
        return [RankTally(rank=r, **dict(self._tally(*rows[r]))) for r in sorted(rows)[::-1]]

    def by_quota(self) -> list[QuotaTally]:
        """In the instance's order. A job counts under each of its quotas."""
        instance, rows, jobs = (
            self._instance,
            self._split(lambda job: job.quotas),
            defaultdict(list),
        )
        for job in (*instance.running, *instance.jobs) if instance.quotas else ():
            for name in job.quotas:
                jobs[name].append(job)
        return [self._of_quota(q, jobs[q.id], self._tally(*rows[q.id])) for q in instance.quotas]

    def _split(
        self, keys_of: Callable[[Job], Iterable[_Key]]
    ) -> dict[_Key, tuple[list[Alike], list[Alike]]]:
        """For each key, its jobs of the batch and its evicted jobs."""
        split: dict[_Key, tuple[list[Alike], list[Alike]]] = defaultdict(lambda: ([], []))
        for side, rows in enumerate(self._sides):
            for row in rows:
                for key in keys_of(row.job):
                    split[key][side].append(row)
        return split

    def _of_quota(self, quota: Quota, jobs: list[Job], tally: Tally) -> QuotaTally:
        cluster = self._cluster
        caps = quota.model_dump(include={*CAPS, "disruptions"}, exclude_none=True)
        hosts = [(job, cluster.host(job.id)) for job in jobs]
        used = {cap: sum(held(quota, cap, *pair) for pair in hosts) for cap in CAPS if cap in caps}
        if "disruptions" in caps:
            used["disruptions"] = sum(
                j.id in cluster.moved or j.id in cluster.evicted for j in jobs
            )
        sizes = {size for name, size in self._scale.units.items() if quota.covers(name)}
        return QuotaTally(
            quota=quota.id,
            caps=caps,
            used=used,
            gpu_size=sizes.pop() if len(sizes) == 1 else None,
            **dict(tally),
        )

    def _tally(self, batch: Sequence[Alike], evicted: Sequence[Alike]) -> Tally:
        placed = [row for row in batch if row.on_cluster]
        return Tally(
            submissions=self._submissions(batch),
            started=self._submissions(placed),
            evicted=self._submissions(evicted),
            gpus_asked=self._scale.of_alike(batch),
            gpus_served=self._scale.of_alike(placed),
            gpus_evicted=self._scale.of_alike(evicted),
        )

    def _submissions(self, rows: Sequence[Alike]) -> int:
        singles = sum(row.copies for row in rows if row.job.group not in self._gangs)
        return singles + len(self._gangs & {row.job.group for row in rows})
