"""What a plan's bounds imply in GPUs, machines and money.

A bound says that some cost must be paid. Each figure is the best that a plan could do while paying
it, if it could choose freely, and in fractions, which jobs to leave out or which machines to use.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from pydantic import Field

from fragpack.checker import Cluster
from fragpack.checker.verdict import STAGE_TOLERANCE, TOLERANCE
from fragpack.model import Job, Objective, Plan, Stage, costs
from fragpack.model.fields import Record
from fragpack.model.workload import workload_types_of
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
    prover = _Prover(cluster, plan, objective, weights)
    stages = [limit for stage in plan.stages if (limit := prover.stage_limit(stage))]
    if plan.lower_bound is None or plan.lower_bound > objective.total + prover.rounding:
        return Certificate(stages=stages)
    slack = max(objective.total - plan.lower_bound, 0.0)
    return Certificate(
        more_gpus=prover.more_gpus(slack),
        places_jobs_without_gpu=any(
            not job.gpu_count and job.id in cluster.placed for job in cluster.instance.jobs
        ),
        fewer_machines=prover.fewer_machines(slack),
        fewer_stranded_gpus=prover.fewer_stranded_gpus(slack, stranded),
        lower_price=prover.lower_price(slack),
        stages=stages,
    )


def least_amount(items: Iterable[tuple[float, float]], cost: float) -> float:
    """No set of these (amount, cost) pairs that costs so much has a smaller amount."""
    counts = Counter(item for item in items if item[1] > 0)
    amount = 0.0
    for (each, price), count in sorted(counts.items(), key=lambda row: row[0][0] / row[0][1]):
        taken = max(min(count, cost / price), 0)
        amount, cost = amount + taken * each, cost - taken * price
    return amount


class _Prover:
    def __init__(
        self, cluster: Cluster, plan: Plan, objective: Objective, weights: dict[str, float]
    ) -> None:
        self._cluster, self._instance = cluster, cluster.instance
        self._objective, self._weights = objective, weights
        self._scale, self._slot = GpuScale(self._instance), self._instance.largest_slot
        self.rounding = TOLERANCE * abs(objective.total)
        """A bound is stated as the total itself once it is this near."""
        self._at_stake: dict[tuple[int, str], list[tuple[Job, float]]] = defaultdict(list)
        for job in self._instance.jobs if plan.stages else ():
            self._at_stake[job.rank, "unserved"].append((job, costs.unserved_cost(job, self._slot)))
        for running in self._instance.running:
            if running.preemptible:
                cost = costs.evict_cost(running, self._slot)
                self._at_stake[running.rank, "evicted"].append((running, cost))

    def stage_limit(self, stage: Stage) -> StageLimit | None:
        jobs = self._at_stake[stage.rank, stage.kind]
        lost = self._scale.total(job for job, _ in jobs if job.id not in self._cluster.spots)
        if stage.lower_bound is None:
            return None
        cost = stage.lower_bound * (1 - STAGE_TOLERANCE)
        least = least_amount([(self._scale.of(job), each) for job, each in jobs], cost)
        gain = self._in_steps(lost - least)
        return StageLimit(rank=stage.rank, kind=stage.kind, gpus=gain) if gain < lost else None

    def more_gpus(self, slack: float) -> float | None:
        """A plan that leaves out less must pay the difference in the other components."""
        placed, scale = self._cluster.placed, self._scale
        open_jobs = [job for job in self._instance.jobs if job.gpu_count or job.id not in placed]
        pairs = [(scale.of(job), self._penalty(job)) for job in open_jobs]
        out = [pair for job, pair in zip(open_jobs, pairs, strict=True) if job.id not in placed]
        waiting = math.fsum(gpus for gpus, _ in out)
        served = math.fsum(gpus for gpus, _ in pairs) - waiting
        cost = math.fsum(penalty for _, penalty in out) - slack - self.rounding
        least = least_amount(pairs, cost - self._most_added(served))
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
        members = Counter(job.group for job in (*instance.jobs, *instance.running))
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
        for (_, kind), jobs in self._at_stake.items():
            if kind == "evicted":
                kept = math.fsum(cost for job, cost in jobs if job.id in self._cluster.spots)
                taken += least_amount([(_fewest_units(job), cost) for job, cost in jobs], kept)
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
