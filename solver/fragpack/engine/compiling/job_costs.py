"""What each job costs when it is left out, evicted or moved, in a unit that suits the solvers."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from fragpack.model import Instance, Job, RunningJob, costs
from fragpack.model.claims import Claims
from fragpack.model.schedule import arrival_of
from fragpack.model.variants import as_given, part_of_job, service_of
from fragpack_heuristics.arrays import NONE, Floats, Ints, floats, ints

TYPICAL_COST = 1000
FREE_EVICTIONS = "free_evictions"


class JobCosts(NamedTuple):
    penalty: Floats
    stage: Ints
    stage_cost: Floats
    move_cost: Floats
    stage_count: int
    if_all_placed: float
    """The waiting and lateness that no plan avoids, in the instance's own weights."""


def scaled_weights(instance: Instance, weights: dict[str, float]) -> tuple[dict[str, float], float]:
    """The weights in a unit of which the finest cost has about a thousand, and that unit.

    It is one of the weights times a power of ten, so scaling them all gives the same problem.
    """
    sizes: dict[str, Callable[[], float]] = {
        "fragmentation": lambda: instance.largest_slot,
        "activation": lambda: max((m.activation_cost for m in instance.machines), default=0),
        "price": lambda: max((m.price or 0 for m in instance.machines), default=0),
        "unserved": lambda: min(
            filter(None, map(costs.Losses(instance).fresh, instance.jobs)), default=0
        ),
    }
    unit = max(weights.values()) or 1.0
    for name, size in sizes.items():
        if weights[name] and (typical := size()):
            unit = weights[name] * 10.0 ** round(math.log10(typical / TYPICAL_COST))
            break
    return {name: float(f"{weight / unit:.14g}") for name, weight in weights.items()}, unit


class Stages:
    """The stages of a problem by number: a plan's, and its counts of free evictions."""

    def __init__(
        self, instance: Instance, keys: list[costs.StageKey], evictable: Iterable[Job]
    ) -> None:
        free, searched = (
            costs.ranks_with_free_evictions(instance, evictable),
            list[tuple[int, str]](),
        )
        for rank, kind in keys:
            searched.append((rank, kind))
            if kind == "evicted" and rank in free:
                searched.append((rank, FREE_EVICTIONS))
        self.number = {key: at for at, key in enumerate(searched)}
        self.losses = costs.Losses(instance)

    @classmethod
    def of_plans(cls, instance: Instance, claims: Claims) -> "Stages":
        return cls(instance, costs.stage_keys(instance, claims), instance.running)

    @classmethod
    def over_time(cls, instance: Instance) -> "Stages":
        """All that its jobs may come to have, as they start and as their claims change."""
        jobs = (*instance.jobs, *instance.running)
        keys: set[costs.StageKey] = {(job.rank, "evicted") for job in jobs if job.preemptible}
        ranks = {job.rank for job in instance.jobs}
        keys.update((rank, "unserved") for rank in ranks)
        if any(quota.guarantee is not None for quota in instance.quotas):
            keys.update((rank, "entitled") for rank in ranks)
        return cls(instance, costs.in_order(keys), jobs)

    def of_running(self, job: Job) -> tuple[int, float]:
        """The stage that counts its eviction, and the cost there."""
        if not job.preemptible:
            return NONE, 0.0
        cost = self.losses.evicted(job)
        return self.number[job.rank, "evicted" if cost else FREE_EVICTIONS], cost or 1.0


def job_costs(
    instance: Instance,
    running: Sequence[RunningJob],
    to_come: set[str],
    weights: dict[str, float],
    scaled: dict[str, float],
    stages: Stages,
    claims: Claims,
) -> JobCosts:
    """For the batch, and then these running jobs."""
    losses, now, batch = stages.losses, instance.now, instance.jobs
    unserved = floats(map(losses.unserved, batch))
    penalty, if_all_placed = scaled["unserved"] * unserved, 0.0
    if weights["waiting"] or weights["lateness"]:
        later = costs.start_time(instance, placed=False)
        late = floats(costs.lateness(job, now) for job in batch)
        waited = math.fsum(costs.waiting(job, now, now) for job in as_given(batch))
        if_all_placed = weights["waiting"] * waited + weights["lateness"] * math.fsum(
            costs.lateness(job, now) for job in as_given(batch)
        )
        part = floats(0.0 if service_of(job) else part_of_job(job) for job in batch)
        waits = floats(
            max(later - arrival_of(job, instance), 0) if job.id in to_come else later - now
            for job in batch
        )
        starts = (max(later, arrival_of(j, instance)) if j.id in to_come else later for j in batch)
        penalty += scaled["waiting"] * part * waits * floats(job.priority for job in batch)
        penalty += scaled["lateness"] * part * (floats(map(costs.lateness, batch, starts)) - late)
    keys = (
        costs.waiting_stage(j, claims) if claims.entitled else (j.rank, "unserved") for j in batch
    )
    if_evicted = list(map(stages.of_running, running))
    stage = [*(stages.number.get(key, NONE) for key in keys), *(at for at, _ in if_evicted)]
    evicted = [cost for _, cost in if_evicted]
    moved = scaled["migration"] * floats(job.move_cost for job in running)
    return JobCosts(
        penalty=np.append(penalty, np.zeros(len(running))),
        stage=ints(stage),
        stage_cost=np.append(unserved, evicted) * (ints(stage) != NONE),
        move_cost=np.append(np.zeros(len(batch)), moved),
        stage_count=len(stages.number),
        if_all_placed=if_all_placed,
    )
