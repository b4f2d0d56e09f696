"""What one job adds to the objective, and the weights that an instance leaves out."""

from fragpack.model.instance import Instance, Weights
from fragpack.model.jobs import Job


def unserved_cost(job: Job, largest_slot: int) -> float:
    if job.unserved_cost is not None:
        return job.unserved_cost
    return job.priority * max(job.gpu_size, largest_slot // 10, 1)


def start_time(instance: Instance, *, placed: bool) -> float:
    return instance.now if placed or instance.next_batch is None else instance.next_batch


def waiting(job: Job, start: float, now: float) -> float:
    return job.priority * (start - (now if job.arrival is None else job.arrival))


def lateness(job: Job, start: float) -> float:
    if job.deadline is None:
        return 0.0
    return job.priority * max(0.0, start + job.duration - job.deadline)


def resolve_weights(instance: Instance, fallback: Weights | None = None) -> dict[str, float]:
    """All six weights: the instance's own, then those of `fallback`, then the defaults.

    The defaults are scaled to the instance so that they rank outcomes the same way in any units.
    """
    weights: dict[str, float] = fallback.model_dump(exclude_none=True) if fallback else {}
    weights |= instance.weights.model_dump(exclude_none=True)
    slot = instance.largest_slot
    fragmentation = weights.setdefault("fragmentation", 1.0)
    # One job changes the estimate by at most its machine's GPU units; 1% covers rounded sums.
    swing = 1.01 * fragmentation * max((sum(m.gpu_slots) for m in instance.machines), default=0)
    opening = [m.activation_cost for m in instance.machines if m.activation_cost] or [1.0]
    if "activation" not in weights:
        weights["activation"] = _above(2 * swing / min(opening))
        if "unserved" in weights:
            # Serving jobs goes before filling machines, so opening one must stay the cheaper.
            worth = weights["unserved"] * _least_unserved_cost(instance, slot)
            spare = 0.99 * (worth - swing) if worth > swing else worth / 2
            weights["activation"] = min(weights["activation"], spare / max(opening))
    if "unserved" not in weights:
        dearest_spot = swing + weights["activation"] * max(opening)
        weights["unserved"] = max(10.0, _above(dearest_spot / _least_unserved_cost(instance, slot)))
    # Without a later batch no plan changes these two, and a constant would only blur the gap.
    time_matters = float(start_time(instance, placed=False) > instance.now)
    weights.setdefault("waiting", time_matters)
    weights.setdefault("lateness", time_matters)
    weights.setdefault("migration", max(fragmentation * slot / 10, 0.1))
    return {name: float(weights[name]) for name in Weights.model_fields}


def _least_unserved_cost(instance: Instance, slot: int) -> float:
    return min((cost for job in instance.jobs if (cost := unserved_cost(job, slot))), default=1.0)


def _above(value: float) -> float:
    """The next whole number, kept within what a weight may be."""
    return min(value // 1 + 1, 1e15)
