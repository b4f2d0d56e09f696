"""An instance with a job for each shape and each possible replica, of which a plan takes some."""

import math
from collections import defaultdict
from collections.abc import Sequence

from fragpack.model import Instance, Job, Machine, Service
from fragpack.model.errors import UnsolvableError
from fragpack.model.fields import MAX_JOBS, MAX_REPLICAS
from fragpack.model.instance import without_variants
from fragpack.model.machine import Card
from fragpack.model.variants import in_each_shape, members_of, throughput_of


def expanded(instance: Instance, *, may_grow: bool = False) -> Instance:
    """The jobs keep their order, and replicas follow them. Ids repeat.

    Unless the cluster `may_grow`, there are no more replicas than it could hold.
    """
    if not instance.has_choices:
        return instance
    instance = without_variants(instance)
    jobs, groups = list[Job](), list(instance.groups)
    for job in instance.jobs:
        jobs += [] if job.shapes else [job]
        for own, members in map(members_of, in_each_shape(job)):
            groups += own
            jobs += members
    lasting: dict[str | None, float] = defaultdict(float)
    for running in instance.running:
        if not (running.preemptible or running.duration):
            lasting[running.service] += throughput_of(running)
    capacity = None if may_grow else _Capacity(instance.machines)
    for service in instance.services:
        for replica in in_each_shape(service):
            count = _most_needed(service, throughput_of(replica), lasting[service.id])
            count = min(count, capacity.copies(replica) if capacity else count)
            _require_few_enough(service, replica.shape, count, len(jobs))
            # One more, so that there is always one of which to ask why it is left out.
            jobs += [replica] * (count + 1)
    return instance.model_copy(update={"jobs": jobs, "groups": groups})


def _most_needed(service: Service, throughput: float, lasting: float) -> int:
    """To survive, the best-supplied value and all others together each need at most the demand."""
    if service.survive:
        return 2 * math.ceil(min(service.demand / throughput, 1e18))
    return math.ceil(min(max(service.demand - lasting, 0) / throughput, 1e18))


def _require_few_enough(service: Service, shape: int, count: int, before: int) -> None:
    place = f"services: {service.id!r} may need {count:,} replicas in shape {shape}"
    if count > MAX_REPLICAS:
        hint = "are its demand and throughput in one unit?"
        raise UnsolvableError(f"{place}, and the limit is {MAX_REPLICAS:,}; {hint}")
    if before + count > MAX_JOBS:
        raise UnsolvableError(
            f"{place}, and with all others and the jobs the limit is {MAX_JOBS:,}"
        )


class _Capacity:
    def __init__(self, machines: Sequence[Machine]) -> None:
        self._cpu = sum(machine.cpu_units for machine in machines)
        self._memory = sum(machine.memory_units for machine in machines)
        self._gpu: dict[Card, int] = defaultdict(int)
        for machine in machines:
            self._gpu[machine.card] += sum(machine.gpu_slots)

    def copies(self, job: Job) -> int:
        """No more fit on the empty machines."""
        sums = [(self._cpu, job.cpu_units), (self._memory, job.memory_units)]
        limits = [total // each for total, each in sums if each]
        if job.gpu_count:
            cards = [card for card in self._gpu if job.accepts_card(card)]
            sizes = [(self._gpu[card], job.units_on_card(card) * job.gpu_count) for card in cards]
            limits.append(sum(total // each for total, each in sizes if each))
        return min(limits, default=10**18)
