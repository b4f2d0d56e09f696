"""What a file may hold, so that it opens and its plans check, but no solver may be given."""

from collections import defaultdict
from collections.abc import Sequence
from operator import attrgetter

from fragpack.model import Instance, Job, Service
from fragpack.model.errors import UnsolvableError, near_match
from fragpack.model.fields import Record, path_text
from fragpack.model.instance import counted_twice
from fragpack.model.machine import label_values
from fragpack.model.quotas import QuotaTree
from fragpack.model.variants import as_given

# Costs are multiplied and divided by one another, and the results must stay within a double.
LEAST_COST = 1e-100
# What a quota's jobs hold is summed in 64 bits.
MOST_UNDER_QUOTA = 2**60

_JOB_COSTS = ("priority", "unserved_cost", "evict_cost")
_COSTS = {
    "machines": ("activation_cost", "price"),
    "jobs": _JOB_COSTS,
    "running": (*_JOB_COSTS, "move_cost"),
    "services": ("priority", "unserved_cost"),
    "workload_types": ("probability",),
}


def require_solvable(instance: Instance) -> None:
    if conflict := counted_twice(instance):
        raise UnsolvableError(conflict)
    for name, weight in instance.weights:
        _require_not_tiny(weight, path_text(("weights", name)))
    for key, names in _COSTS.items():
        for name in names:
            _require_none_tiny(getattr(instance, key) or (), key, name)
    owners: list[Job | Service] = [*as_given(instance.jobs), *instance.services]
    for owner in filter(attrgetter("shapes"), owners):
        for at, shape in enumerate(owner.shapes or ()):
            _require_not_tiny(shape.cost, f"the cost of shape {at} of {owner.id!r}")
    for service in {each.survive: each for each in instance.services[::-1]}.values():
        _require_values_to_lose(service, instance)
    if instance.quotas:
        _require_quotas_countable(instance)


def _require_values_to_lose(service: Service, instance: Instance) -> None:
    if (label := service.survive) is None:
        return
    if len(values := label_values(instance.machines, label)) > 1:
        return
    known = {name for machine in instance.machines for name in machine.labels}
    found = f"no machine has that label{near_match(label, known)}"
    if values:
        found = f"its only value on the machines is {values.pop()!r}, so nothing would be left"
    raise UnsolvableError(
        f"services: {service.id!r} is to survive the loss of a {label!r}, but {found}"
    )


def _require_none_tiny(records: Sequence[Record], key: str, name: str) -> None:
    values = list(map(attrgetter(name), records))
    if least := min(filter(None, values), default=None):
        at = values.index(least)
        _require_not_tiny(least, f"{key}: {name} of {getattr(records[at], 'id', at)!r}")


def _require_not_tiny(value: float | None, place: str) -> None:
    if value and value < LEAST_COST:
        raise UnsolvableError(f"{place} is {value:.3g}; give 0, or at least {LEAST_COST:g}")


def _require_quotas_countable(instance: Instance) -> None:
    asked: dict[str, int] = defaultdict(int)
    tree = QuotaTree(instance.quotas)
    for job in (*instance.jobs, *instance.running):
        for quota in tree.of(job):
            capped = (job.resources.get(name, 0) for name in quota.resources)
            asked[quota.id] += max(job.gpu_size, job.cpu_units, job.memory_units, *capped)
    for name, amount in asked.items():
        if amount > MOST_UNDER_QUOTA:
            raise UnsolvableError(
                f"quotas: the jobs of {name!r} ask for {amount:.3g} units in all, and the limit is "
                "2^60; count in larger units"
            )
