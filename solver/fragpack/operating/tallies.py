"""What a plan does for the whole batch, for each rank and for each quota."""

from fragpack.checker import Cluster
from fragpack.model import Quota
from fragpack.model.fields import Record
from fragpack.operating.gpus import GpuScale, JobTable, count_submissions


class Tally(Record):
    """Of some jobs. A gang is one submission: started, or evicted, if any member is.

    A job with shapes has the GPUs of its first, and new replicas do not count.
    """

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
    """Those that it states, by keys such as `gpu_units`, `resources.NAME` and `disruptions`."""
    used: dict[str, int]
    """What counts against each of them after the plan."""
    gpu_size: int | None
    """The units of a whole GPU, if that is the same on all the types that the quota covers."""
    idle_reserves: int = 0
    """GPU units that the quotas below it reserve and do not hold. They count against its cap."""


class Tallies:
    """Counts on a cluster after a plan."""

    def __init__(self, cluster: Cluster, scale: GpuScale, batch: JobTable) -> None:
        self._cluster, self._instance, self._scale = cluster, cluster.instance, scale
        evicted = [job for job in self._instance.running if job.id in cluster.evicted]
        self._sides = batch, JobTable.of(evicted, cluster, scale)

    def in_all(self) -> Tally:
        return self._tally(*self._sides)

    def by_rank(self) -> list[RankTally]:
        """The ranks of the batch and of the evicted jobs, from the highest down."""
        batch, evicted = (side.split(lambda job: [job.rank]) for side in self._sides)
        return [
            RankTally(rank=rank, **dict(self._tally(batch[rank], evicted[rank])))
            for rank in sorted({*batch, *evicted}, reverse=True)
        ]

    def by_quota(self) -> list[QuotaTally]:
        """In the instance's order. A job counts under each of its quotas."""
        if not (quotas := self._instance.quotas):
            return []
        tree = self._cluster.holdings.tree
        batch, evicted = (side.split(tree.ids_of) for side in self._sides)
        return [self._of_quota(q, self._tally(batch[q.id], evicted[q.id])) for q in quotas]

    def _of_quota(self, quota: Quota, tally: Tally) -> QuotaTally:
        cluster, holdings, caps = self._cluster, self._cluster.holdings, quota.caps
        used = {key: holdings.after(quota, key) for key in caps}
        if quota.disruptions is not None:
            ids = (holder.job.id for holder in holdings.holders[quota.id])
            used["disruptions"] = sum(id in cluster.moved or id in cluster.evicted for id in ids)
            caps["disruptions"] = quota.disruptions
        return QuotaTally(
            quota=quota.id,
            caps=caps,
            used=used,
            gpu_size=self._scale.size_under(quota),
            idle_reserves=holdings.kept[quota.id],
            **dict(tally),
        )

    def _tally(self, batch: JobTable, evicted: JobTable) -> Tally:
        return Tally(
            submissions=count_submissions(batch.submission),
            started=count_submissions(batch.submission[batch.on_cluster]),
            evicted=count_submissions(evicted.submission),
            gpus_asked=batch.gpus_of(),
            gpus_served=batch.gpus_of(batch.on_cluster),
            gpus_evicted=evicted.gpus_of(),
        )
