"""What a plan's bounds imply in GPUs, machines and money.

A bound says that some cost must be paid. Each figure is the best that a plan could do while paying
it, if it could choose freely, and in fractions, which jobs to leave out or which machines to use.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence

from pydantic import Field

from fragpack.checker import Cluster
from fragpack.checker.verdict import STAGE_TOLERANCE, TOLERANCE
from fragpack.model import Job, Objective, Plan, Stage, costs
from fragpack.model.fields import Record
from fragpack.model.workload import workload_types_of
from fragpack.operating.alike import Alike, alike_jobs
from fragpack.operating.gpus import GpuScale


class StageLimit(Record):
    """No plan that is as good at each earlier stage loses over `gpus` fewer GPUs at this one."""

    rank: int
    kind: str
    gpus: float


class Certificate(Record):
    """The most that another plan, no worse at any stage, could gain on this one.

    A figure is None where the bound rules nothing out.
    """

    more_gpus: float | None = None
    """Served by a plan that also places the jobs without GPU that this one does."""
    places_jobs_without_gpu: bool = False
    """Whether this one places any, so that the condition matters."""
    fewer_machines: int | None = None
    fewer_stranded_gpus: float | None = None
    lower_price: float | None = None
    """These three are for plans in which no other component of the total is higher."""
    stages: list[StageLimit] = Field(default_factory=list)


def certificate_of(
    cluster: Cluster, plan: Plan, objective: Objective, weights: dict[str, float], stranded: float
) -> Certificate:
    """`cluster` is as the plan leaves it, with that objective and so many stranded GPUs."""
    if not plan.weights.model_dump(exclude_none=True).items() <= weights.items():
        return Certificate()  # Its bounds speak of another total.
    if plan.lower_bound is None and all(stage.lower_bound is None for stage in plan.stages):
        return Certificate()
    batch = alike_jobs(cluster, cluster.instance.jobs)
    prover = _Prover(cluster, batch, plan, objective, weights)
    stages = [limit for stage in plan.stages if (limit := prover.stage_limit(stage))]
    if plan.lower_bound is None or plan.lower_bound > objective.total + prover.rounding:
        return Certificate(stages=stages)
    slack = max(objective.total - plan.lower_bound, 0.0)
    return Certificate(
        more_gpus=prover.more_gpus(slack),
        places_jobs_without_gpu=any(row.on_cluster and not row.job.gpu_count for row in batch),
        fewer_machines=prover.fewer_machines(slack),
        fewer_stranded_gpus=prover.fewer_stranded_gpus(slack, stranded),
        lower_price=prover.lower_price(slack),
        stages=stages,
    )


def least_amount(items: Iterable[tuple[float, float]], cost: float) -> float:
    """No set of these (amount, cost) pairs that costs so much has a smaller amount.

    A `Counter` stands for so many of each pair.
    """
    counts = {item: count for item, count in Counter(items).items() if item[1] > 0}
    amount = 0.0
    for (each, price), count in sorted(counts.items(), key=lambda row: row[0][0] / row[0][1]):
        taken = max(min(count, cost / price), 0)
        amount, cost = amount + taken * each, cost - taken * price
    return amount


def _pairs(
    rows: Iterable[tuple[Alike, float]], amount: Callable[[Job], float]
) -> Counter[tuple[float, float]]:
    """The (amount, cost) pairs of jobs that each have that cost."""
    pairs: Counter[tuple[float, float]] = Counter()
    for row, cost in rows:
        pairs[amount(row.job), cost] += row.copies
    return pairs


class _Prover:
    def __init__(
        self,
        cluster: Cluster,
        batch: Sequence[Alike],
        plan: Plan,
        objective: Objective,
        weights: dict[str, float],
    ) -> None:
        self._cluster, self._instance, self._batch = cluster, cluster.instance, batch
        self._objective, self._weights = objective, weights
        self._scale, self._slot = GpuScale(self._instance), self._instance.largest_slot
        self.rounding = TOLERANCE * abs(objective.total)
        """A bound is stated as the total itself once it is this near."""
        self._at_stake: dict[tuple[int, str], list[tuple[Alike, float]]] = defaultdict(list)
        for row in batch if plan.stages else ():
            cost = costs.unserved_cost(row.job, self._slot)
            self._at_stake[row.job.rank, "unserved"].append((row, cost))
        for row in alike_jobs(cluster, [job for job in self._instance.running if job.preemptible]):
            cost = costs.evict_cost(row.job, self._slot)
            self._at_stake[row.job.rank, "evicted"].append((row, cost))

    def stage_limit(self, stage: Stage) -> StageLimit | None:
        rows = self._at_stake[stage.rank, stage.kind]
        lost = self._scale.of_alike(row for row, _ in rows if not row.on_cluster)
        if stage.lower_bound is None:
            return None
        cost = stage.lower_bound * (1 - STAGE_TOLERANCE)
        least = least_amount(_pairs(rows, self._scale.of), cost)
        gain = self._in_steps(lost - least)
        return StageLimit(rank=stage.rank, kind=stage.kind, gpus=gain) if gain < lost else None

    def more_gpus(self, slack: float) -> float | None:
        """A plan that leaves out less must pay the difference in the other components."""
        rows = [
            (r, self._penalty(r.job)) for r in self._batch if r.job.gpu_count or not r.on_cluster
        ]
        out = [(row, penalty) for row, penalty in rows if not row.on_cluster]
        waiting = math.fsum(row.copies * self._scale.of(row.job) for row, _ in out)
        served = math.fsum(row.copies * self._scale.of(row.job) for row, _ in rows) - waiting
        cost = math.fsum(row.copies * penalty for row, penalty in out) - slack - self.rounding
        least = least_amount(_pairs(rows, self._scale.of), cost - self._most_added(served))
        gain = self._in_steps(waiting - least)
        return gain if gain < waiting - 1e-9 else None

    def _penalty(self, job: Job) -> float:
        """What leaving the job out adds to the total."""
        weights, now = self._weights, self._instance.now
        penalty = weights["unserved"] * costs.unserved_cost(job, self._slot)
        if (later := costs.start_time(self._instance, placed=False)) > now:
            penalty += weights["waiting"] * job.priority * (later - now)
            penalty += weights["lateness"] * (costs.lateness(job, later) - costs.lateness(job, now))
        return penalty

    def _most_added(self, served: float) -> float:
        """To the components that are not the batch's own, by a plan that serves so many GPUs."""
        instance = self._instance
        hosts = {job.machine for job in instance.running}
        moves = sorted((job.move_cost for job in instance.running if job.movable), reverse=True)
        jobs = (*instance.jobs, *instance.running) if instance.groups else ()
        members = Counter(job.group for job in jobs)
        share = math.fsum(kind.probability for kind in workload_types_of(instance))
        most = {
            "fragmentation": share * self._most_free(served),
            "activation": math.fsum(
                m.activation_cost for m in instance.machines if m.schedulable or m.id in hosts
            ),
            "migration": math.fsum(moves[: instance.max_moves]),
            "scatter": sum(
                len(group.near_labels) * max(members[group.id] - 1, 0) for group in instance.groups
            ),
        }
        return math.fsum(
            self._weights[name] * (value - getattr(self._objective, name))
            for name, value in most.items()
        )

    def _most_free(self, served: float) -> float:
        """GPU units, after a plan that serves so many GPUs and evicts at no more cost."""
        instance = self._instance
        taken = served * min(self._scale.units.values(), default=0)
        taken += sum(_fewest_units(job) for job in instance.running if not job.preemptible)
        for (_, kind), rows in self._at_stake.items():
            if kind == "evicted":
                kept = math.fsum(row.copies * cost for row, cost in rows if row.on_cluster)
                taken += least_amount(_pairs(rows, _fewest_units), kept)
        return max(sum(sum(machine.gpu_slots) for machine in instance.machines) - taken, 0.0)

    def fewer_machines(self, slack: float) -> int | None:
        amounts = [1.0] * len(self._instance.machines)
        saving = self._saving_on_machines(amounts, slack)
        return None if saving is None else math.floor(saving + 1e-9)

    def lower_price(self, slack: float) -> float | None:
        prices = [machine.price or 0.0 for machine in self._instance.machines]
        saving = self._saving_on_machines(prices, slack)
        if saving is not None and all(price.is_integer() for price in prices):
            return float(math.floor(saving + 1e-9))
        return saving

    def _saving_on_machines(self, amounts: Sequence[float], slack: float) -> float | None:
        """Of an amount that each machine in use adds."""
        if not (weight := self._weights["activation"]):
            return None
        pairs = list(zip(amounts, self._cluster.rooms.values(), strict=True))
        cost = self._objective.activation - (slack + self.rounding) / weight
        least = least_amount([(each, room.machine.activation_cost) for each, room in pairs], cost)
        in_use = math.fsum(each for each, room in pairs if room.jobs)
        return max(in_use - least, 0.0) if least > 0 else None

    def fewer_stranded_gpus(self, slack: float, stranded: float) -> float | None:
        if not (weight := self._weights["fragmentation"]) or not self._slot:
            return None
        least = (self._objective.fragmentation - slack / weight) / self._slot
        return max(round(stranded - least, 9), 0.0) if least > 0 else None

    def _in_steps(self, gpus: float) -> float:
        """Rounded down to what whole jobs can add up to."""
        step = self._scale.step
        return float(math.floor(max(gpus, 0.0) / step + 1e-6) * step) if step else 0.0


def _fewest_units(job: Job) -> int:
    units = job.gpu_units
    return job.gpu_count * (min(units.values()) if isinstance(units, dict) else units)
