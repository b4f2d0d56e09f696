"""What each job costs when it is left out, evicted or moved, in a unit that suits the solvers."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from fragpack.model import Instance, RunningJob, costs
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


def searched_stages(instance: Instance) -> list[tuple[int, str]]:
    """The rank and kind of the problem's stages: a plan's, and its counts of free evictions."""
    free, keys = costs.ranks_with_free_evictions(instance), list[tuple[int, str]]()
    for rank, kind in costs.stage_keys(instance):
        keys.append((rank, kind))
        if kind == "evicted" and rank in free:
            keys.append((rank, FREE_EVICTIONS))
    return keys


def job_costs(
    instance: Instance,
    running: Sequence[RunningJob],
    to_come: set[str],
    weights: dict[str, float],
    scaled: dict[str, float],
) -> JobCosts:
    """For the batch, and then these running jobs."""
    losses, now, batch = costs.Losses(instance), instance.now, instance.jobs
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
    stages = {key: at for at, key in enumerate(searched_stages(instance))}
    stage = [stages.get((job.rank, "unserved"), NONE) for job in batch]
    evicted = []
    for job in running:
        cost = losses.evicted(job) if job.preemptible else 0.0
        kind = "evicted" if cost else FREE_EVICTIONS
        stage.append(stages[job.rank, kind] if job.preemptible else NONE)
        evicted.append(cost or 1.0)
    moved = scaled["migration"] * floats(job.move_cost for job in running)
    return JobCosts(
        penalty=np.append(penalty, np.zeros(len(running))),
        stage=ints(stage),
        stage_cost=np.append(unserved, evicted) * (ints(stage) != NONE),
        move_cost=np.append(np.zeros(len(batch)), moved),
        stage_count=len(stages),
        if_all_placed=if_all_placed,
    )
