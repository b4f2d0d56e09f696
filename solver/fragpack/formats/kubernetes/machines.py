"""Nodes as machines, which always have room for what already runs on them."""

from collections import Counter
from collections.abc import Collection, Sequence

from fragpack.formats.kubernetes import api, origins
from fragpack.formats.kubernetes.drafts import Draft, Fields
from fragpack.formats.kubernetes.eligibility import excluding_taints
from fragpack.formats.kubernetes.gpus.holdings import Occupancy
from fragpack.formats.kubernetes.quantity import NANO, capacity_units
from fragpack.formats.notes import Notes

# The kubelet's default, for a hand-written node that states no limit.
_PODS_A_NODE = 110


def machine_fields(
    node: api.Node,
    hosted: Sequence[Draft],
    overhead: Collection[Draft],
    occupancy: Occupancy,
    requested: Collection[str],
    notes: Notes,
) -> Fields:
    """The machine, without its labels and GPU type. Only `requested` resources are listed."""
    name = node.metadata.name
    allocatable = {"pods": _PODS_A_NODE * NANO} | node.allocatable
    capacity = Counter({r: capacity_units(r, n) for r, n in allocatable.items() if r in requested})
    capacity.subtract(_total(overhead, requested))
    used = _total(hosted, requested)
    short = sorted(r for r in {*capacity, *used} if used[r] > capacity[r])
    short += ["GPUs"] * occupancy.overcommitted
    for resource in short:
        notes.untidy("node", name, f"overcommitted in {resource}: closed to new pods")
    if not node.allocatable:
        notes.untidy("node", name, "without status.allocatable: no room is assumed")
    is_ready = all(c.status.lower() == "true" for c in node.status.conditions if c.type == "Ready")
    if not is_ready:
        notes.untidy("node", name, "not ready: closed to new pods")
    resources = dict(sorted((capacity | used).items()))
    return {
        "id": name,
        "cpu_units": resources.pop("cpu", 0),
        "memory_units": resources.pop("memory", 0),
        "gpu_slots": occupancy.slots,
        "schedulable": is_ready and not (short or node.unschedulable),
        "taints": sorted(excluding_taints(node).values()),
        "resources": resources,
        "origin": origins.of_node(node, [draft.pod for draft in overhead]),
    }


def _total(pods: Collection[Draft], requested: Collection[str]) -> Counter[str]:
    total = Counter(pods=len(pods))
    for draft in pods:
        for name, amount in draft.request.items():
            if name in requested and name != "pods":
                total[name] += amount
    return total
