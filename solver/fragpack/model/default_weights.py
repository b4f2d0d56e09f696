"""The weights that an instance leaves out.

They are scaled to the instance, so that they rank outcomes the same way in any units: serving jobs
first, then price, then the shapes that jobs prefer, then scatter, then using few machines, then
fragmentation.
"""

import math
from operator import attrgetter

from fragpack.model.costs import Losses, price_step, start_time
from fragpack.model.fields import MAX_NUMBER
from fragpack.model.instance import Instance, Weights, without_variants
from fragpack.model.jobs import GpuSizes, Group, Job, Service
from fragpack.model.schedule import jobs_to_come
from fragpack.model.variants import widest
from fragpack.model.workload import typical_jobs

_SCALED = {"activation", "scatter", "preference", "price", "unserved"}
# In slots. Under one, so that a machine without GPU is opened before a whole GPU is stranded.
_MIXED_OPENING = 0.9
# The least saving outweighs the lesser costs of this many machines. More would cost precision.
_REACH = 32
# A saving under this share of the dearest machine's or shape's need not come before all else.
_FINEST_STEP = 1e-4


def resolve_weights(instance: Instance, of_plan: Weights | None = None) -> dict[str, float]:
    """All the weights: the instance's own, then a plan's, then the defaults."""
    weights: dict[str, float] = of_plan.model_dump(exclude_none=True) if of_plan else {}
    if "unserved" in weights:
        # A plan that records its weights had no others.
        weights = dict.fromkeys(("price", "preference"), 0.0) | weights
    weights |= instance.weights.model_dump(exclude_none=True)
    if weights.keys() != Weights.model_fields.keys():
        _add_defaults(weights, without_variants(instance))
    return {name: float(weights[name]) for name in Weights.model_fields}


def _add_defaults(weights: dict[str, float], instance: Instance) -> None:
    fragmentation = weights.setdefault("fragmentation", 1.0)
    mixed = _can_spare_gpu_machines(instance)
    migration = max(fragmentation * instance.largest_slot / (20 if mixed else 10), 0.1)
    weights.setdefault("migration", min(migration, MAX_NUMBER))
    # Without a later batch no plan changes these two, and a constant would only blur the gap.
    time_matters = float(start_time(instance, placed=False) > instance.now)
    weights.setdefault("waiting", time_matters)
    weights.setdefault("lateness", time_matters)
    if not any(machine.price for machine in instance.machines):
        weights.setdefault("price", 0.0)
    shaped = list(filter(attrgetter("shapes"), instance.jobs))
    if not _shape_costs(shaped, instance.services):
        weights.setdefault("preference", 0.0)
    if not _most_labels(shaped, instance.groups):
        weights.setdefault("scatter", 0.0)
    if not weights.keys() >= _SCALED:
        _Ladder(instance, shaped, weights).complete(mixed)


class _Ladder:
    """Each weight that is not stated is set just above what those below it can add."""

    def __init__(self, instance: Instance, shaped: list[Job], weights: dict[str, float]) -> None:
        self._instance, self._weights = instance, weights
        self._fragmentation = weights["fragmentation"]
        largest = max((sum(machine.gpu_slots) for machine in instance.machines), default=0)
        # One job changes the estimate by at most its machine's GPU units; 1% covers rounded sums.
        self._swing = 1.01 * self._fragmentation * largest
        self._opening = [m.activation_cost for m in instance.machines if m.activation_cost] or [1.0]
        self._prices = {machine.price for machine in instance.machines if machine.price}
        self._shape_costs, losses = _shape_costs(shaped, instance.services), Losses(instance)
        self._widest = max(map(widest, shaped), default=1)
        self._labels = _most_labels(shaped, instance.groups)
        costs = [
            *map(losses.fresh, instance.jobs),
            *(losses.fresh(job) / widest(job) for job in shaped),
            *map(losses.of_replica, instance.services),
        ]
        self._least_unserved = min(filter(None, costs), default=1.0)

    def complete(self, mixed: bool) -> None:
        weights, spare = self._weights, self._spare()
        dearest_price = max(self._prices, default=0.0)
        if "price" in weights:
            below_price = max(spare - weights["price"] * dearest_price, 0.005 * spare)
        else:
            below_price = spare / (1 + 2 * self._reach * dearest_price / _finest_step(self._prices))
        if "activation" not in weights:
            weights["activation"] = min(self._activation(mixed), below_price / max(self._opening))
        opening = weights["activation"] * max(self._opening)
        if "scatter" not in weights:
            left = max(below_price - opening, 0.005 * below_price)
            wanted = _above(self._swing + opening, self._fragmentation or 1.0)
            weights["scatter"] = min(wanted, left / self._labels)
        scattering = self._labels * weights["scatter"]
        dearest_shape = max(self._shape_costs, default=0.0)
        if "preference" not in weights:
            left = max(below_price - opening - scattering, 0.005 * below_price)
            of_a_job = self._widest * (self._swing + opening + scattering)
            wanted = _above(of_a_job / _finest_step(self._shape_costs), 1.0)
            weights["preference"] = min(wanted, left / dearest_shape)
        preferring = weights["preference"] * dearest_shape
        if "price" not in weights:
            left = max(spare - opening - scattering - preferring, 0.005 * spare)
            weights["price"] = min(self._price(preferring), left / dearest_price)
        dearest_spot = self._swing + opening + scattering + preferring
        # To serve one more job, a plan may have to trade several machines for dearer ones.
        dearest_spot += min(self._reach, 4) * weights["price"] * dearest_price
        weights.setdefault("unserved", max(10.0, _above(dearest_spot / self._least_unserved, 1.0)))

    @property
    def _reach(self) -> int:
        return min(len(self._instance.machines), _REACH)

    def _spare(self) -> float:
        """What a spot may cost beside its fragmentation, for serving a job to come first."""
        if "unserved" not in self._weights:
            return math.inf
        worth = self._weights["unserved"] * self._least_unserved
        return 0.99 * (worth - self._swing) if worth > self._swing else worth / 2

    def _activation(self, mixed: bool) -> float:
        if mixed:
            wanted, step = _MIXED_OPENING * self._fragmentation * self._instance.largest_slot, 0.0
        else:
            # One more machine's CPU and memory can make the idle GPUs of many others usable.
            stranded = 1.01 * self._fragmentation * _gpu_idle_when_packed(self._instance)
            wanted = max(2 * self._swing, min(stranded, _REACH * self._swing))
            step = self._fragmentation or 1.0
        return _above(wanted / min(self._opening), step) or 1.0

    def _price(self, preferring: float) -> float:
        instance, weights = self._instance, self._weights
        moves = math.fsum(job.move_cost for job in instance.running) / len(instance.machines)
        of_a_machine = (
            self._swing
            + weights["activation"] * max(self._opening)
            + weights["scatter"] * self._labels
            + weights["migration"] * moves
            + preferring
        )
        return _above(self._reach * of_a_machine / _finest_step(self._prices), 0.0) or 1.0


def _finest_step(costs: set[float]) -> float:
    return max(price_step(costs), _FINEST_STEP * max(costs))


def _most_labels(shaped: list[Job], groups: list[Group]) -> int:
    labels = [len(group.near_labels) + len(group.apart_labels) for group in groups]
    return max([0, *labels, *(len(job.near_labels) for job in shaped)])


def _shape_costs(shaped: list[Job], services: list[Service]) -> set[float]:
    owners: list[Job | Service] = [*shaped, *services]
    return {shape.cost for owner in owners for shape in owner.shapes or () if shape.cost}


def _can_spare_gpu_machines(instance: Instance) -> bool:
    """Whether jobs without GPU have a choice between machines with and without."""
    with_gpu = {any(machine.gpu_slots) for machine in instance.machines if machine.schedulable}
    return len(with_gpu) == 2 and not all(
        job.gpu_count for job in (*typical_jobs(instance), *instance.running)
    )


def _gpu_idle_when_packed(instance: Instance) -> float:
    """About how many GPU units stay free on the machines that the jobs fill in CPU or memory."""
    machines, to_come = instance.machines, jobs_to_come(instance)
    cpu = max((machine.cpu_units for machine in machines), default=0)
    memory = max((machine.memory_units for machine in machines), default=0)
    fitting = (j for j in typical_jobs(instance) if j.cpu_units <= cpu and j.memory_units <= memory)
    jobs = [
        *(job for job in fitting if not job.withheld and job.id not in to_come),
        *instance.running,
    ]
    filled = max(
        sum(map(amount, jobs)) / (sum(map(amount, machines)) or math.inf)
        for amount in (attrgetter("cpu_units"), attrgetter("memory_units"))
    )
    capacity = sum(sum(machine.gpu_slots) for machine in machines)
    return min(filled, 1.0) * capacity - sum(map(GpuSizes(machines), jobs))


def _above(value: float, step: float) -> float:
    """The next whole multiple of a step that is not 0, kept within what a weight may be."""
    value = min(value, MAX_NUMBER)
    return min((value // step + 1) * step if step else value, MAX_NUMBER)
