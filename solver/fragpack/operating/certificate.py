"""What a plan's bounds imply in GPUs, machines and money.

A bound says that some cost must be paid. Each figure is the best that a plan could do while paying
it, if it could choose freely, and in fractions, which jobs to leave out or which machines to use.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from fragpack.checker import Cluster
from fragpack.checker.verdict import STAGE_TOLERANCE, TOLERANCE
from fragpack.engine.explanations.reasons import never_starting
from fragpack.engine.incumbent import CLOSED_SHARE_OF_A_CHOICE
from fragpack.model import Job, Objective, Plan, Stage, costs
from fragpack.model.fields import Record
from fragpack.model.schedule import with_all_arrived
from fragpack.model.variants import has_variants
from fragpack.model.workload import workload_types_of
from fragpack.operating.gpus import GpuScale, JobTable, gpu_capacity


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


def least_amount(amounts: NDArray[np.float64], prices: NDArray[np.float64], cost: float) -> float:
    """No set of these items whose prices come to that cost has a smaller amount."""
    amounts, prices = amounts[prices > 0], prices[prices > 0]
    order = np.argsort(amounts / prices)
    amounts, prices = amounts[order], prices[order]
    left = cost - np.append(0.0, prices.cumsum()[:-1])
    return math.fsum((amounts * (left / prices).clip(0, 1)).tolist())


def _column(figure: Callable[[Job], float], table: JobTable) -> NDArray[np.float64]:
    return np.fromiter(map(figure, table.jobs), float)


class Prover:
    """`cluster` is as a plan leaves it, with that objective."""

    def __init__(
        self,
        cluster: Cluster,
        scale: GpuScale,
        batch: JobTable,
        objective: Objective,
        weights: dict[str, float],
    ) -> None:
        self._cluster, self._instance, self._batch = cluster, cluster.instance, batch
        self._objective, self._weights = objective, weights
        self._scale, self._slot = scale, self._instance.largest_slot
        self._losses = costs.Losses(self._instance)
        self._later = costs.start_time(self._instance, placed=False)

    @cached_property
    def _rounding(self) -> float:
        """A bound is stated as the total itself once it is this near."""
        total, weights = abs(self._objective.total), self._weights
        if not weights["price"] or not (weights["fragmentation"] * self._objective.fragmentation):
            return TOLERANCE * total
        # Prices make totals huge, but a proof still tells a small part of one slot from none.
        part_of_a_slot = CLOSED_SHARE_OF_A_CHOICE * weights["fragmentation"] * self._slot
        return min(TOLERANCE * total, part_of_a_slot + 1e-12 * total)

    def certificate(self, plan: Plan, stranded: float) -> Certificate:
        """For that plan, which strands so many GPUs."""
        if not plan.weights.model_dump(exclude_none=True).items() <= self._weights.items():
            return Certificate()  # Its bounds speak of another total.
        # With a choice of shapes, what a plan loses says nothing of how many GPUs it serves.
        in_gpus = not (self._instance.services or has_variants(self._instance.jobs))
        stages = [limit for stage in plan.stages if in_gpus and (limit := self._stage_limit(stage))]
        total, batch = self._objective.total, self._batch
        if plan.lower_bound is None or plan.lower_bound > total + self._rounding:
            return Certificate(stages=stages)
        slack = max(total - plan.lower_bound, 0.0)
        return Certificate(
            more_gpus=self._more_gpus(slack) if in_gpus else None,
            places_jobs_without_gpu=bool((batch.on_cluster & (batch.gpus == 0)).any()),
            fewer_machines=self._fewer_machines(slack),
            fewer_stranded_gpus=self._fewer_stranded_gpus(slack, stranded),
            lower_price=self._lower_price(slack),
            stages=stages,
        )

    @cached_property
    def _hopeless(self) -> set[str]:
        """The jobs that every plan leaves out, so that no plan gains by them."""
        cluster, instance = self._cluster, self._instance
        if not (left_out := {job.id for job in instance.jobs} - cluster.placed):
            return left_out
        return never_starting(instance if cluster.to_come else with_all_arrived(instance), left_out)

    def _without_hopeless(self, table: JobTable) -> JobTable:
        hopeless = self._hopeless
        rows = [row for row, job in enumerate(table.jobs) if job.id not in hopeless]
        return table.take(rows) if hopeless else table

    @cached_property
    def _waiting_by_stage(self) -> dict[costs.StageKey, JobTable]:
        return self._batch.split(lambda job: [costs.waiting_stage(job, self._cluster.claims)])

    @cached_property
    def _preemptible_by_rank(self) -> dict[int, JobTable]:
        jobs = [job for job in self._instance.running if job.preemptible]
        return JobTable.of(jobs, self._cluster, self._scale).split(lambda job: [job.rank])

    def _stage_limit(self, stage: Stage) -> StageLimit | None:
        if stage.lower_bound is None:
            return None
        if stage.kind == "evicted":
            table, cost_of = self._preemptible_by_rank[stage.rank], self._losses.evicted
        else:
            table, cost_of = self._waiting_by_stage[stage.rank, stage.kind], self._losses.unserved
        lost = table.gpus_of(~table.on_cluster)
        unavoidable = math.fsum(cost_of(j) for j in table.jobs if j.id in self._hopeless)
        table = self._without_hopeless(table)
        prices = _column(cost_of, table)
        cost = stage.lower_bound * (1 - STAGE_TOLERANCE) - unavoidable
        gain = table.gpus_of(~table.on_cluster) - least_amount(table.gpus, prices, cost)
        gain = self._in_steps(gain, table)
        return StageLimit(rank=stage.rank, kind=stage.kind, gpus=gain) if gain < lost else None

    def _more_gpus(self, slack: float) -> float | None:
        """A plan that leaves out less must pay the difference in the other components."""
        batch = self._without_hopeless(self._batch)
        out = ~batch.on_cluster
        penalties = _column(self._penalty, batch) * (out | (batch.gpus > 0))
        waiting, served = math.fsum(batch.gpus[out]), math.fsum(batch.gpus[~out])
        cost = math.fsum(penalties[out]) - slack - self._rounding - self._most_added(served)
        gain = self._in_steps(waiting - least_amount(batch.gpus, penalties, cost), batch)
        return gain if gain < self._batch.gpus_of(~self._batch.on_cluster) - 1e-9 else None

    def _penalty(self, job: Job) -> float:
        """What leaving the job out adds to the total."""
        weights, now = self._weights, self._instance.now
        penalty = weights["unserved"] * self._losses.unserved(job)
        if (later := self._later) > now:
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
        usable = [m for m in instance.machines if m.schedulable or m.id in hosts]
        most = {
            "fragmentation": share * self._most_free(served),
            "activation": math.fsum(machine.activation_cost for machine in usable),
            "price": math.fsum(machine.price or 0.0 for machine in usable),
            "migration": math.fsum(moves[: instance.max_moves]),
            "scatter": sum(
                len(group.near_labels + group.apart_labels) * max(members[group.id] - 1, 0)
                for group in instance.groups
            ),
        }
        return math.fsum(
            self._weights[name] * (value - getattr(self._objective, name))
            for name, value in most.items()
        )

    def _most_free(self, served: float) -> float:
        """GPU units, after a plan that serves so many GPUs and evicts at no more cost."""
        instance, fewest_units = self._instance, self._scale.fewest_units
        taken = served * self._scale.smallest
        taken += sum(fewest_units(job) for job in instance.running if not job.preemptible)
        for table in self._preemptible_by_rank.values():
            prices = _column(self._losses.evicted, table)
            kept = math.fsum(prices[table.on_cluster])
            taken += least_amount(_column(fewest_units, table), prices, kept)
        return max(gpu_capacity(instance) - taken, 0.0)

    def _fewer_machines(self, slack: float) -> int | None:
        amounts = [1.0] * len(self._instance.machines)
        saving = self._saving_on_machines(amounts, slack)
        return None if saving is None else math.floor(saving + 1e-9)

    def _lower_price(self, slack: float) -> float | None:
        prices = [machine.price or 0.0 for machine in self._instance.machines]
        saving = self._saving_on_machines(prices, slack)
        step = costs.price_step(prices)
        return (
            float(f"{math.floor(saving / step + 1e-9) * step:.12g}") if saving and step else saving
        )

    def _saving_on_machines(self, amounts: Sequence[float], slack: float) -> float | None:
        """Of an amount that each machine in use adds."""
        weights, objective = self._weights, self._objective
        pairs = list(zip(amounts, self._cluster.rooms.values(), strict=True))
        opening = [
            weights["activation"] * machine.activation_cost
            + weights["price"] * (machine.price or 0)
            for machine in self._instance.machines
        ]
        cost = weights["activation"] * objective.activation + weights["price"] * objective.price
        least = least_amount(np.array(amounts), np.array(opening), cost - slack - self._rounding)
        in_use = math.fsum(each for each, room in pairs if room.jobs)
        return max(in_use - least, 0.0) if least > 0 else None

    def _fewer_stranded_gpus(self, slack: float, stranded: float) -> float | None:
        if not (weight := self._weights["fragmentation"]) or not self._slot:
            return None
        least = (self._objective.fragmentation - slack / weight) / self._slot
        return max(round(stranded - least, 9), 0.0) if least > 0 else None

    @cached_property
    def _whole_gangs(self) -> set[str]:
        instance = self._instance
        jobs = (*instance.jobs, *instance.running) if instance.groups else ()
        members = Counter(job.group for job in jobs)
        return {group.id for group in instance.groups if group.min_placed >= members[group.id]}

    def _in_steps(self, gpus: float, table: JobTable) -> float:
        """Rounded down to what these jobs can add up to. A gang that needs them all is one."""
        submissions = defaultdict(list)
        for job, count in zip(table.jobs, table.gpus.tolist(), strict=True):
            submissions[job.group if job.group in self._whole_gangs else count].append(count)
        step = self._scale.step(
            counts if isinstance(key, str) else counts[:1] for key, counts in submissions.items()
        )
        return float(math.floor(max(gpus, 0.0) / step + 1e-6) * step) if step else 0.0
