"""What one job adds to the objective, and the weights that an instance leaves out."""

import math
from typing import Literal

from fragpack.model.fields import MAX_NUMBER
from fragpack.model.instance import Instance, Weights
from fragpack.model.jobs import Job

StageKey = tuple[int, Literal["evicted", "unserved"]]

_SCALED = {"activation", "scatter", "unserved"}
# In slots. Under one, so that a machine without GPU is opened before a whole GPU is stranded.
_MIXED_OPENING = 0.9


def unserved_cost(job: Job, largest_slot: int) -> float:
    if (stated := job.unserved_cost) is not None:
        return stated
    return job.priority * max(job.gpu_size, largest_slot // 10, 1)


def evict_cost(job: Job, largest_slot: int) -> float:
    return unserved_cost(job, largest_slot) if job.evict_cost is None else job.evict_cost


def stage_keys(instance: Instance) -> list[StageKey]:
    """The rank and kind of each stage, in order. The total stands for a last `unserved` one."""
    keys: set[StageKey] = {(job.rank, "evicted") for job in instance.running if job.preemptible}
    keys.update((rank, "unserved") for rank in {job.rank for job in instance.jobs})
    ordered = sorted(keys, key=lambda key: (-key[0], key[1]))
    return ordered[:-1] if ordered and ordered[-1][1] == "unserved" else ordered


def ranks_with_free_evictions(instance: Instance) -> set[int]:
    """Those with a job that costs nothing to evict. Its eviction must count all the same."""
    preemptible = [job for job in instance.running if job.preemptible]
    slot = instance.largest_slot if preemptible else 0
    return {job.rank for job in preemptible if not evict_cost(job, slot)}


def start_time(instance: Instance, *, placed: bool) -> float:
    return instance.now if placed or instance.next_batch is None else instance.next_batch


def waiting(job: Job, start: float, now: float) -> float:
    """For a job that has arrived by `now`, or is taken to have."""
    return job.priority * (start - (now if job.arrival is None else min(job.arrival, now)))


def lateness(job: Job, start: float) -> float:
    if job.deadline is None:
        return 0.0
    return job.priority * max(0.0, start + job.duration - job.deadline)


def resolve_weights(instance: Instance, fallback: Weights | None = None) -> dict[str, float]:
    """All the weights: the instance's own, then those of `fallback`, then the defaults.

    The defaults are scaled to the instance so that they rank outcomes the same way in any units.
    """
    weights: dict[str, float] = fallback.model_dump(exclude_none=True) if fallback else {}
    weights |= instance.weights.model_dump(exclude_none=True)
    slot = instance.largest_slot
    fragmentation = weights.setdefault("fragmentation", 1.0)
    # One job changes the estimate by at most its machine's GPU units; 1% covers rounded sums.
    swing = 1.01 * fragmentation * max((sum(m.gpu_slots) for m in instance.machines), default=0)
    opening = [m.activation_cost for m in instance.machines if m.activation_cost] or [1.0]
    mixed = _can_spare_gpu_machines(instance)
    least_unserved = 0.0 if weights.keys() >= _SCALED else _least_unserved_cost(instance, slot)
    # What a spot may cost beside its fragmentation, so that serving a job still comes first.
    spare = math.inf
    if "unserved" in weights:
        worth = weights["unserved"] * least_unserved
        spare = 0.99 * (worth - swing) if worth > swing else worth / 2
    if "activation" not in weights:
        wanted = _MIXED_OPENING * fragmentation * slot if mixed else 2 * swing
        step = 0.0 if mixed else fragmentation or 1.0
        activation = _above(wanted / min(opening), step) or 1.0
        weights["activation"] = min(activation, spare / max(opening))
    dearest_opening = weights["activation"] * max(opening)
    labels = max((len(group.near_labels) for group in instance.groups), default=0)
    if "scatter" not in weights:
        scatter = _above(swing + dearest_opening, fragmentation or 1.0) if labels else 0.0
        left = max(spare - dearest_opening, 0.005 * spare)
        weights["scatter"] = min(scatter, left / max(labels, 1))
    if "unserved" not in weights:
        dearest_spot = swing + dearest_opening + labels * weights["scatter"]
        weights["unserved"] = max(10.0, _above(dearest_spot / least_unserved, 1.0))
    # Without a later batch no plan changes these two, and a constant would only blur the gap.
    time_matters = float(start_time(instance, placed=False) > instance.now)
    weights.setdefault("waiting", time_matters)
    weights.setdefault("lateness", time_matters)
    migration = max(fragmentation * slot / (20 if mixed else 10), 0.1)
    weights.setdefault("migration", min(migration, MAX_NUMBER))
    return {name: float(weights[name]) for name in Weights.model_fields}


def _least_unserved_cost(instance: Instance, slot: int) -> float:
    return min(filter(None, [unserved_cost(job, slot) for job in instance.jobs]), default=1.0)


def _can_spare_gpu_machines(instance: Instance) -> bool:
    """Whether jobs without GPU have a choice between machines with and without."""
    with_gpu = {any(machine.gpu_slots) for machine in instance.machines if machine.schedulable}
    return len(with_gpu) == 2 and not all(j.gpu_count for j in (*instance.jobs, *instance.running))


def _above(value: float, step: float) -> float:
    """The next whole multiple of a step that is not 0, kept within what a weight may be."""
    value = min(value, MAX_NUMBER)
    return min((value // step + 1) * step if step else value, MAX_NUMBER)
