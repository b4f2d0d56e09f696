"""What a pod asks of its node, as the scheduler counts it."""

from fragpack.formats.kubernetes import api
from fragpack.formats.kubernetes.quantity import request_units

Amounts = dict[str, int]


def pod_request(pod: api.Pod) -> Amounts:
    """The pod's effective request of each resource that it needs, in whole units."""
    return {name: request_units(name, n) for name, n in exact_request(pod).items() if n}


def exact_request(pod: api.Pod) -> Amounts:
    """In billionths."""
    spec = pod.spec
    total = _peak_of_containers(pod)
    if spec.resources is not None:
        # A pod's limit stands in for its request only where no container makes one.
        limits = {name: limit for name, limit in spec.resources.limits.items() if name not in total}
        for name, amount in (limits | spec.resources.requests).items():
            if name in ("cpu", "memory") or name.startswith("hugepages-"):
                total[name] = amount
        for name, amount in (pod.held_by_pod or {}).items():
            if name in spec.resources.requests:
                total[name] = (
                    amount if pod.resize_is_infeasible else max(amount, total.get(name, 0))
                )
    return _sum(total, spec.overhead) if spec.overhead else total


def container_request(container: api.Container) -> Amounts:
    """In billionths. A limit without a request is the request."""
    return container.resources.limits | container.resources.requests


def _peak_of_containers(pod: api.Pod) -> Amounts:
    if len(pod.spec.containers) == 1 and not (pod.spec.init_containers or pod.container_statuses):
        return container_request(pod.spec.containers[0])
    statuses = {s.name: s for s in (*pod.init_container_statuses, *pod.container_statuses)}

    def held_by(container: api.Container) -> Amounts:
        request = container_request(container)
        if (status := statuses.get(container.name)) is None:
            return request
        # While it is resized in place, a container holds the larger of its old and new size.
        held = _larger(status.allocated_resources, status.actuated or {})
        return request | held if pod.resize_is_infeasible else _larger(request, held)

    # Sidecars last as long as the pod. Other init containers run one by one, beside those so far.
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
    if not (one and other):
        return {**one, **other}
    return one | {name: amount + one.get(name, 0) for name, amount in other.items()}


def _larger(one: Amounts, other: Amounts) -> Amounts:
    if not other or one == other:
        return one
    return one | {name: amount for name, amount in other.items() if amount > one.get(name, -1)}
