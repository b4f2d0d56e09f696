"""What one job adds to the objective."""

import math
from collections.abc import Iterable
from fractions import Fraction
from typing import Literal

from fragpack.model.ageing import patience_of, wait_of
from fragpack.model.instance import Instance
from fragpack.model.jobs import GpuSizes, Job

StageKey = tuple[int, Literal["evicted", "unserved"]]

# So that one job that waits for ever does not swamp the total.
_MOST_AGEING = 1e4


class Losses:
    """What an instance loses by leaving a job out, or by evicting it."""

    def __init__(self, instance: Instance) -> None:
        self._gpu_size = GpuSizes(instance.machines)
        self._least_size = max(instance.largest_slot // 10, 1)
        self._now, self._patience = instance.now, patience_of(instance)

    def fresh(self, job: Job) -> float:
        """Its `unserved_cost` before it has waited."""
        if (stated := job.unserved_cost) is not None:
            return stated
        size = self._gpu_size(job) if job.gpu_memory else job.gpu_size
        return job.priority * max(size, self._least_size)

    def unserved(self, job: Job) -> float:
        if job.arrival is None or self._patience is None or job.unserved_cost is not None:
            return self.fresh(job)
        # A wait weighs more on a short job, and serving those first shortens the mean wait.
        wait, short = wait_of(job, self._now), min(self._patience, job.duration / 4 or math.inf)
        # The square keeps a stream of short jobs from passing a long one again and again.
        overdue = 2 * wait / self._patience
        return self.fresh(job) * min(1 + wait / short + overdue * overdue, _MOST_AGEING)

    def evicted(self, job: Job) -> float:
        return self.fresh(job) if job.evict_cost is None else job.evict_cost


def stage_keys(instance: Instance) -> list[StageKey]:
    """The rank and kind of each stage, in order. The total stands for a last `unserved` one."""
    keys: set[StageKey] = {(job.rank, "evicted") for job in instance.running if job.preemptible}
    keys.update((rank, "unserved") for rank in {job.rank for job in instance.jobs})
    ordered = sorted(keys, key=lambda key: (-key[0], key[1]))
    return ordered[:-1] if ordered and ordered[-1][1] == "unserved" else ordered


def ranks_with_free_evictions(instance: Instance) -> set[int]:
    """Those with a job that costs nothing to evict. Its eviction must count all the same."""
    preemptible = [job for job in instance.running if job.preemptible]
    if not preemptible:
        return set()
    losses = Losses(instance)
    return {job.rank for job in preemptible if not losses.evicted(job)}


def start_time(instance: Instance, *, placed: bool) -> float:
    return instance.now if placed or instance.next_batch is None else instance.next_batch


def waiting(job: Job, start: float, now: float) -> float:
    """For a job that has arrived by `now`, or is taken to have."""
    return job.priority * (start - (now if job.arrival is None else min(job.arrival, now)))


def lateness(job: Job, start: float) -> float:
    if job.deadline is None:
        return 0.0
    return job.priority * max(0.0, start + job.duration - job.deadline)


def price_step(prices: Iterable[float]) -> float:
    """The least by which two sums of these prices can differ; 0 if all are 0."""
    exact = [Fraction(f"{price:.12g}") for price in set(prices)]
    numerator = math.gcd(*(price.numerator for price in exact))
    return numerator / math.lcm(*(price.denominator for price in exact))
