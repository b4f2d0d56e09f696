"""What a pod asks of its node, as the scheduler counts it."""

from fragpack.formats.kubernetes import api
from fragpack.formats.kubernetes.quantity import request_units

Amounts = dict[str, int]


def pod_request(pod: api.Pod) -> Amounts:
    """The pod's effective request of each resource that it needs, in whole units."""
    spec = pod.spec
    total = _peak_of_containers(pod)
    if spec.resources is not None:
        # A pod's limit stands in for its request only where no container makes one.
        limits = {name: limit for name, limit in spec.resources.limits.items() if name not in total}
        for name, amount in (limits | spec.resources.requests).items():
            if name in ("cpu", "memory") or name.startswith("hugepages-"):
                total[name] = amount
    total = _sum(total, spec.overhead)
    return {name: request_units(name, amount) for name, amount in total.items() if amount}


def container_request(container: api.Container) -> Amounts:
    """In billionths. A limit without a request is the request."""
    return container.resources.limits | container.resources.requests


def _peak_of_containers(pod: api.Pod) -> Amounts:
    statuses = {s.name: s for s in (*pod.init_container_statuses, *pod.container_statuses)}

    def held_by(container: api.Container) -> Amounts:
        request = container_request(container)
        if (status := statuses.get(container.name)) is None:
            return request
        # While it is resized in place, a container holds the larger of its old and new size.
        return _larger(_larger(request, status.allocated_resources), status.actuated or {})

    lasting: Amounts = {}
    starting: Amounts = {}
    for container in pod.spec.init_containers:
        together = _sum(lasting, held_by(container))
        if container.restart_policy == "Always":
            lasting = together
        else:
            starting = _larger(starting, together)
    for container in pod.spec.containers:
        lasting = _sum(lasting, held_by(container))
    return _larger(lasting, starting)


def _sum(one: Amounts, other: Amounts) -> Amounts:
    return one | {name: amount + one.get(name, 0) for name, amount in other.items()}


def _larger(one: Amounts, other: Amounts) -> Amounts:
    return one | {name: amount for name, amount in other.items() if amount > one.get(name, -1)}
