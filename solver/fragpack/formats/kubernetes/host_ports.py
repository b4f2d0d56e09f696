"""Host ports, as resources of which each node has one."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable

from fragpack.formats.kubernetes import api
from fragpack.formats.kubernetes.drafts import Draft
from fragpack.formats.kubernetes.quantity import NANO
from fragpack.model.phrases import HOST_PORT

_EVERY_ADDRESS = ("", "0.0.0.0", "::")
_Binding = tuple[str, str]
"""A port with its protocol, and an address; empty for every address."""


def add_host_ports(drafts: Iterable[Draft], nodes: Collection[api.V1Node]) -> None:
    """A port on every address also takes that port on each address that some pod names."""
    bound = {draft: own for draft in drafts if (own := _bindings(draft.pod.spec))}
    users = Counter(port for own in bound.values() for port, _ in own)
    # A port that only DaemonSets hold, or only one running pod, keeps nobody from a node.
    wanted: dict[str, set[str]] = defaultdict(set)
    for draft, own in bound.items():
        for port, address in own if draft.can_move else ():
            if users[port] > 1 or not draft.host:
                wanted[port].add(address)
    held: set[tuple[str, str]] = set()
    for draft, own in bound.items():
        names = {name for binding in own for name in _resources(binding, wanted)}
        if not draft.can_move:
            # Pods that stay may hold one port on addresses that are not told apart.
            names = {name for name in names if (draft.host, name) not in held}
            held.update((draft.host, name) for name in names)
        draft.request = draft.request | dict.fromkeys(sorted(names), 1)
    offered = {_name(port, each): NANO for port, addresses in wanted.items() for each in addresses}
    for node in nodes if offered else ():
        if node.allocatable:
            node.allocatable.update(offered)


def _bindings(spec: api.PodSpec) -> set[_Binding]:
    found, containers = set(), spec.containers
    if spec.init_containers:
        containers += tuple(c for c in spec.init_containers if c.restart_policy == "Always")
    for container in containers:
        for port in container.ports:
            if (number := port.host_port or (spec.host_network and port.container_port)) > 0:
                address = "" if port.host_ip in _EVERY_ADDRESS else port.host_ip
                found.add((f"{number}-{port.protocol.lower() or 'tcp'}", address))
    return found


def _resources(binding: _Binding, wanted: dict[str, set[str]]) -> list[str]:
    port, address = binding
    addresses = wanted.get(port, set())
    if address:
        addresses = addresses & {address if address in addresses else ""}
    return [_name(port, each) for each in addresses]


def _name(port: str, address: str) -> str:
    return f"{HOST_PORT}{port}@{address}" if address else f"{HOST_PORT}{port}"
