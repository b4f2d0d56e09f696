"""What a plan does for one quota: its place in the tree, and the jobs that wait or are evicted."""

from fragpack.checker import Cluster
from fragpack.model import Eviction, Plan, Unplaced
from fragpack.model.fields import Record
from fragpack.model.variants import submitted_id
from fragpack.operating.summary import summarize
from fragpack.operating.tallies import QuotaTally
from fragpack.operating.teams import Reclaim, Team


class QuotaExplanation(Record):
    """Its jobs include those of the quotas below it."""

    tallies: list[QuotaTally]
    """Its own, and then those of the quotas above it, whose caps bind it too."""
    teams: list[Team]
    """Those above it, itself and those below it, from the top down."""
    unplaced: list[Unplaced]
    """With the reasons that the plan states."""
    failed_claims: list[str]
    """Those of them that are entitled."""
    evictions: list[Eviction]
    """Of its jobs, and for its jobs."""
    reclaims: list[Reclaim]
    """Those of them that are for a claim."""


def explain_quota(cluster: Cluster, plan: Plan, name: str) -> QuotaExplanation:
    instance, tree = cluster.instance, cluster.holdings.tree
    summary = summarize(instance, plan, cluster)

    def line(quota: str) -> list[str]:
        return [each.id for each in tree.with_those_above((quota,))]

    jobs = [job for job in (*instance.jobs, *instance.running) if name in tree.ids_of(job)]
    own = {*(job.id for job in jobs), *map(submitted_id, jobs)}
    evictions = [
        row for row in plan.evictions if not own.isdisjoint((row.job, *row.makes_room_for))
    ]
    evicted = {row.job for row in evictions}
    tallies, claims = {row.quota: row for row in summary.by_quota}, summary.claims
    return QuotaExplanation(
        tallies=[tallies[quota] for quota in line(name)],
        teams=[row for row in summary.teams if row.quota in line(name) or name in line(row.quota)],
        unplaced=[row for row in plan.unplaced if row.job in own],
        failed_claims=[job for job in claims.failed if job in own] if claims else [],
        evictions=evictions,
        reclaims=[row for row in claims.reclaims if row.job in evicted] if claims else [],
    )
