"""What each service has after a plan: its replicas, what they serve, and what they cost."""

import math
from collections import defaultdict
from collections.abc import Iterable

from fragpack.checker import Cluster
from fragpack.checker.choices import Replica, Supply
from fragpack.model import Job, Machine, Plan, Shortfall
from fragpack.model.fields import Record
from fragpack.model.variants import Variant, service_of
from fragpack.operating.shape_summary import ShapeWords


class ReplicaSet(Record):
    """A service's replicas that are alike, and in one zone."""

    shape: int | None
    """None for those that ran before the plan."""
    runs_as: str
    zone: str | None
    replicas: int
    throughput: float
    """Of all of them."""


class ServiceSummary(Record):
    service: str
    rank: int
    demand: float
    throughput: float
    survive: str | None
    after_worst_loss: float | None
    """The throughput without the best-supplied value of `survive`; None without that label."""
    unmet: float
    """The share of the demand that the objective counts as not met."""
    replicas: int
    new_replicas: int
    price: float | None
    """Its share of its machines' price; None if no machine has one."""
    preference: float
    """The `cost` of the new replicas' shapes."""
    zone_label: str | None
    """The label whose values are the zones: `survive`, or else one that is called a zone."""
    by_shape_and_zone: list[ReplicaSet]
    reason: str = ""
    detail: str = ""
    """Why it is short, if the plan says."""


def service_summaries(cluster: Cluster, plan: Plan) -> list[ServiceSummary]:
    """In file order. `cluster` is as the plan leaves it."""
    if not cluster.supplies:
        return []
    machines, words = cluster.instance.machines, ShapeWords(cluster.instance)
    prices = _prices(cluster) if any(m.price is not None for m in machines) else None
    shortfalls, zone_label = {row.service: row for row in plan.shortfalls}, _zone_label(machines)

    def summary(name: str, supply: Supply) -> ServiceSummary:
        service, unmet = supply.service, supply.unmet()
        new = [replica.job for replica in supply.replicas if isinstance(replica.job, Variant)]
        label = service.survive or zone_label
        why = shortfalls[name] if unmet and name in shortfalls else Shortfall(service=name)
        return ServiceSummary(
            service=name,
            rank=service.rank,
            demand=service.demand,
            throughput=supply.throughput,
            survive=service.survive,
            after_worst_loss=max(supply.after_worst_loss(), 0.0) if service.survive else None,
            unmet=unmet,
            replicas=len(supply.replicas),
            new_replicas=len(new),
            price=None if prices is None else math.fsum(prices[name]),
            preference=math.fsum(job.stated_shape.cost for job in new),
            zone_label=label,
            by_shape_and_zone=_replica_sets(supply.replicas, label, words),
            reason=why.reason,
            detail=why.detail,
        )

    return [summary(name, supply) for name, supply in cluster.supplies.items()]


def _zone_label(machines: Iterable[Machine]) -> str | None:
    """Such as `zone` or `topology.kubernetes.io/zone`."""
    names = {name for machine in machines for name in machine.labels}
    return min((n for n in names if n.lower().split("/")[-1] == "zone"), key=len, default=None)


def _replica_sets(
    replicas: Iterable[Replica], label: str | None, words: ShapeWords
) -> list[ReplicaSet]:
    """Those that ran come first, and then the new ones by shape."""
    alike = defaultdict(list)
    for job, throughput, host in replicas:
        shape = job.shape if isinstance(job, Variant) else -1
        alike[shape, words(job, host), host.labels.get(label or "", "")].append(throughput)
    return [
        ReplicaSet(
            shape=None if shape < 0 else shape,
            runs_as=runs_as,
            zone=zone or None,
            replicas=len(throughputs),
            throughput=math.fsum(throughputs),
        )
        for (shape, runs_as, zone), throughputs in sorted(alike.items())
    ]


def _prices(cluster: Cluster) -> defaultdict[str | None, list[float]]:
    """By service. The jobs on a machine pay all of its price, each by its size there."""
    tenants = defaultdict(list)
    for job in (*cluster.instance.running, *cluster.instance.jobs):
        if (host := cluster.host(job.id)) and host.price:
            tenants[host.id].append(job)
    prices = defaultdict(list)
    for name, jobs in tenants.items():
        host = cluster.rooms[name].machine
        sizes = [_size(job, host) for job in jobs]
        total = math.fsum(sizes)
        for job, size in zip(jobs, sizes, strict=True):
            prices[service_of(job)].append(
                (host.price or 0) * (size / total if total else 1 / len(jobs))
            )
    return prices


def _size(job: Job, host: Machine) -> float:
    """The largest share that it takes of the machine's GPU, CPU or memory."""
    taken = (job.units_on_card(host.card) * job.gpu_count, job.cpu_units, job.memory_units)
    own = (sum(host.gpu_slots), host.cpu_units, host.memory_units)
    return max(part / (whole or 1) for part, whole in zip(taken, own, strict=True))
