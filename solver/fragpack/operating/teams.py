"""What each team is owed, holds, borrows and lends, and who is evicted for whose claim."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from fragpack.checker import Cluster
from fragpack.model import Eviction, Instance, Job, Quota
from fragpack.model.fields import Record
from fragpack.model.quotas import GPU_UNITS, QuotaTree
from fragpack.model.variants import submitted_id
from fragpack.operating.gpus import GpuScale, JobTable


class Team(Record):
    """A quota with all below it. Amounts are in GPU units, and after the plan."""

    quota: str
    parent: str | None
    depth: int
    guarantee: int | None
    reserved: int
    held_before: int
    held: int
    borrowed: int | None
    """Held above its guarantee; or without one, all of it if no guarantee is over any."""
    lent: int | None
    """The guarantee that is neither held nor reserved. Others need not be using it."""
    gpu_size: int | None
    """The units of a whole GPU, if that is the same on all the types that the quota covers."""
    entitled_gpus: float
    entitled_gpus_served: float


class Reclaim(Record):
    """An evicted job that makes room for entitled ones."""

    job: str
    team: str | None
    claims: dict[str, str]
    """Each of those, with the quota that entitles it."""


class ClaimTally(Record):
    """What became of the entitled jobs."""

    gpus: float
    gpus_served: float
    failed: list[str]
    """Those that the plan leaves out."""
    reclaims: list[Reclaim]


def has_teams(instance: Instance) -> bool:
    """Whether any quota is more than a cap."""
    return any(q.parent or q.reserved or q.guarantee is not None for q in instance.quotas)


def teams_of(instance: Instance) -> Callable[[Job], str | None]:
    """A job's team is its lowest quota, of those that are more than a budget for disruptions."""
    depth, budgets = QuotaTree(instance.quotas).depth, _budgets(instance.quotas)
    return lambda job: max(
        (name for name in job.quotas if name not in budgets), key=depth.__getitem__, default=None
    )


def _budgets(quotas: Sequence[Quota]) -> set[str]:
    parents = {quota.parent for quota in quotas}
    return {
        quota.id
        for quota in quotas
        if quota.disruptions is not None
        and not (quota.caps or quota.counts_gpus or quota.parent or quota.id in parents)
    }


def entitler_of(cluster: Cluster, job: Job) -> str | None:
    """Of a job with a guarantee for each GPU type, the one for the type that it gets."""
    tree, name = cluster.holdings.tree, cluster.claims.entitled.get(submitted_id(job))
    host = cluster.host(job.id) or (cluster.host(f"{job.id}-0") if job.shapes else None)
    if name is None or host is None or tree.by_id[name].covers(host.gpu_type):
        return name
    covering = [q.id for q in tree.of(job) if q.guarantee is not None and q.covers(host.gpu_type)]
    return max(covering, key=tree.depth.__getitem__, default=name)


def claim_on(cluster: Cluster, victim: Job, taker: Job) -> str | None:
    """The quota by whose guarantee one job takes another's room. None where rank is the cause."""
    quota = entitler_of(cluster, taker)
    is_by_rank = taker.rank > victim.rank and quota in cluster.holdings.tree.ids_of(victim)
    return None if is_by_rank else quota


class Teams:
    """Counts on a cluster after a plan. `batch` has the jobs as they were submitted."""

    def __init__(self, cluster: Cluster, scale: GpuScale, batch: JobTable) -> None:
        self._cluster, self._scale, self._batch = cluster, scale, batch

    def top_down(self) -> list[Team]:
        """Each is followed by those below it. Empty where quotas are only caps."""
        if not has_teams(instance := self._cluster.instance):
            return []
        children, budgets = defaultdict(list), _budgets(instance.quotas)
        for quota in instance.quotas:
            if quota.id not in budgets:
                children[quota.parent].append(quota)

        def below(parent: str | None) -> Iterator[Quota]:
            for quota in children[parent]:
                yield quota
                yield from below(quota.id)

        entitled = self._entitled.split(self._credited)
        return [self._team(quota, entitled[quota.id]) for quota in below(None)]

    def claims(self, evictions: Sequence[Eviction]) -> ClaimTally | None:
        """None without guarantees."""
        if all(quota.guarantee is None for quota in self._cluster.instance.quotas):
            return None
        entitled = self._entitled
        jobs = zip(entitled.jobs, entitled.on_cluster, strict=True)
        return ClaimTally(
            gpus=entitled.gpus_of(),
            gpus_served=entitled.gpus_of(entitled.on_cluster),
            failed=[job.id for job, is_placed in jobs if not is_placed],
            reclaims=list(self._reclaims(evictions)),
        )

    @cached_property
    def _entitled(self) -> JobTable:
        claims = self._cluster.claims
        return self._batch.take(
            [row for row, job in enumerate(self._batch.jobs) if claims.is_entitled(job)]
        )

    def _credited(self, job: Job) -> list[str]:
        """Its quotas in line with the one that entitles it. One for another GPU type is not."""
        tree, entitler = self._cluster.holdings.tree, entitler_of(self._cluster, job) or ""

        def line(name: str) -> list[str]:
            return [quota.id for quota in tree.with_those_above((name,))]

        return [
            name for name in tree.ids_of(job) if name in line(entitler) or entitler in line(name)
        ]

    def _team(self, quota: Quota, entitled: JobTable) -> Team:
        holdings, guarantee = self._cluster.holdings, quota.guarantee
        held = holdings.after(quota, GPU_UNITS)
        not_lent = max(held + holdings.kept[quota.id], quota.reserved)
        return Team(
            quota=quota.id,
            parent=quota.parent,
            depth=holdings.tree.depth[quota.id],
            guarantee=guarantee,
            reserved=quota.reserved,
            held_before=holdings.before(quota, GPU_UNITS),
            held=held,
            borrowed=self._borrowed(quota, held),
            lent=None if guarantee is None else max(guarantee - not_lent, 0),
            gpu_size=self._scale.size_under(quota),
            entitled_gpus=entitled.gpus_of(),
            entitled_gpus_served=entitled.gpus_of(entitled.on_cluster),
        )

    def _borrowed(self, quota: Quota, held: int) -> int | None:
        if quota.guarantee is not None:
            return max(held - quota.guarantee, 0)
        holdings = self._cluster.holdings
        is_all_borrowed = holdings.tree.has_guarantees and not any(
            other.guarantee is not None and other.covers(after.gpu_type)
            for job, _, after in holdings.holders[quota.id]
            if after
            for other in holdings.tree.of(job)
        )
        return held if held and is_all_borrowed else None

    def _reclaims(self, evictions: Sequence[Eviction]) -> Iterator[Reclaim]:
        instance = self._cluster.instance
        jobs = {job.id: job for job in (*instance.running, *instance.jobs)} if evictions else {}
        team_of = teams_of(instance)
        for row in evictions:
            victim = jobs[row.job]
            claims = {
                name: quota
                for name in row.makes_room_for
                if name in jobs and (quota := claim_on(self._cluster, victim, jobs[name]))
            }
            if claims:
                yield Reclaim(job=row.job, team=team_of(victim), claims=claims)
