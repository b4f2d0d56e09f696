"""What one job adds to the objective."""

import math
from collections import defaultdict
from collections.abc import Iterable
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import Literal

from fragpack.model.ageing import patience_of, wait_of
from fragpack.model.claims import Claims
from fragpack.model.fields import MAX_SERVICES
from fragpack.model.instance import Instance
from fragpack.model.jobs import GpuSizes, Job, Service
from fragpack.model.variants import Variant, in_each_shape, in_shape, throughput_of

StageKey = tuple[int, Literal["entitled", "evicted", "unserved"]]

# So that one job that waits for ever does not swamp the total.
_MOST_AGEING = 1e4
# A smaller share of a service's demand is not worth a replica of its own.
_LEAST_SHARE = 1e-6
_MOST_REMAINDERS = 2000


class Losses:
    """What an instance loses by leaving a job out, or by evicting it."""

    def __init__(self, instance: Instance) -> None:
        self._gpu_size = GpuSizes(instance.machines)
        self._least_size = max(instance.largest_slot // 10, 1)
        self._now, self._patience = instance.now, patience_of(instance)
        self._instance = instance
        self._of_owner: dict[str, float] = {}

    def fresh(self, job: Job) -> float:
        """Its `unserved_cost` before it has waited."""
        if type(job) is Variant:  # Far quicker than pydantic's `isinstance`.
            return self._part_for(job)
        if (stated := job.unserved_cost) is not None:
            return stated
        return job.priority * self._size(in_shape(job, 0) if job.shapes else job)

    def _size(self, job: Job) -> int:
        size = self._gpu_size(job) if job.gpu_memory or job.profile else job.gpu_size
        return max(size, self._least_size) * job.machine_count

    def _part_for(self, variant: Variant) -> float:
        """Its part of its job's cost; or the share of its service's that it could save."""
        owner = variant.of
        if isinstance(owner, Service):
            return self.of_service(owner) * min(throughput_of(variant) / owner.demand, 1.0)
        if owner.id not in self._of_owner:
            self._of_owner[owner.id] = self.fresh(owner)
        return self._of_owner[owner.id] / variant.members

    def of_service(self, service: Service) -> float:
        """By default, the least share that a needed replica can meet is worth a job like it."""
        if service.unserved_cost is not None:
            return service.unserved_cost
        if service.id not in self._of_owner:
            self._of_owner[service.id] = self.of_replica(service) / self._least_share(service)
        return self._of_owner[service.id]

    def of_replica(self, service: Service) -> float:
        """About the least that a needed replica saves."""
        if service.unserved_cost is None:
            return service.priority * max(map(self._size, in_each_shape(service)))
        least = min(shape.throughput or 0.0 for shape in service.shapes)
        return (
            service.unserved_cost * min(least / service.demand, 1.0) / (1 + bool(service.survive))
        )

    def _least_share(self, service: Service) -> float:
        shapes = (shape.throughput or 0.0 for shape in service.shapes)
        throughputs = frozenset([*shapes, *self._running_throughputs[service.id]])
        last = _least_remainder(service.demand, throughputs)
        return max(last, _LEAST_SHARE) / (1 + bool(service.survive))

    @cached_property
    def _running_throughputs(self) -> dict[str | None, set[float]]:
        found = defaultdict(set)
        for job in self._instance.running:
            found[job.service].add(throughput_of(job))
        return found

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


@lru_cache(MAX_SERVICES)
def _least_remainder(demand: float, throughputs: frozenset[float]) -> float:
    """No replicas that fall short of the demand leave a smaller share of it."""
    unit = exact_step([demand, *throughputs])
    whole, *sizes = (int(as_fraction(each) / unit) for each in (demand, *throughputs))
    *others, least = sorted(sizes, reverse=True)
    left = {whole}
    for size in others:
        if len(left) * (whole // size + 1) > _MOST_REMAINDERS:
            left, least = {whole}, math.gcd(*sizes)
            break
        left = {each for before in left for each in range(before, 0, -size)}
    return min(each % least or least for each in left) / whole


def waiting_stage(job: Job, claims: Claims) -> StageKey:
    return job.rank, "entitled" if claims.is_entitled(job) else "unserved"


def stage_keys(instance: Instance, claims: Claims) -> list[StageKey]:
    """The rank and kind of each stage, in order."""
    keys: set[StageKey] = {(job.rank, "evicted") for job in instance.running if job.preemptible}
    keys.update((service.rank, "unserved") for service in instance.services)
    if claims.entitled:
        keys.update(waiting_stage(job, claims) for job in instance.jobs)
    else:
        keys.update((rank, "unserved") for rank in {job.rank for job in instance.jobs})
    return in_order(keys)


def in_order(keys: Iterable[StageKey]) -> list[StageKey]:
    """The total stands for a last `unserved` one."""
    ordered = sorted(keys, key=lambda key: (key[1] != "entitled", -key[0], key[1]))
    return ordered[:-1] if ordered and ordered[-1][1] == "unserved" else ordered


def ranks_with_free_evictions(instance: Instance, jobs: Iterable[Job]) -> set[int]:
    """Those with a job that costs nothing to evict. Its eviction must count all the same."""
    preemptible = [job for job in jobs if job.preemptible]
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
    return float(exact_step(prices))


def exact_step(amounts: Iterable[float]) -> Fraction:
    """The largest of which all are multiples."""
    exact = list(map(as_fraction, set(amounts)))
    numerator = math.gcd(*(amount.numerator for amount in exact))
    return Fraction(numerator, math.lcm(*(amount.denominator for amount in exact)))


def as_fraction(amount: float) -> Fraction:
    """As it was typed or worked out, so that 0.1 is a tenth and 100 / 3 a third of 100."""
    simple = Fraction(amount).limit_denominator(1000)
    return simple if float(simple) == amount else Fraction(f"{amount:.12g}")
