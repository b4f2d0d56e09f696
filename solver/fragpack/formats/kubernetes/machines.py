"""Nodes as machines."""

from collections import Counter
from collections.abc import Collection, Sequence

from fragpack.formats.builder import MachineFields
from fragpack.formats.kubernetes import api, origins
from fragpack.formats.kubernetes.drafts import Draft
from fragpack.formats.kubernetes.eligibility import excluding_taints
from fragpack.formats.kubernetes.gpus.cards import NodeCards
from fragpack.formats.kubernetes.gpus.holdings import GpuOccupancy
from fragpack.formats.kubernetes.quantity import NANO, capacity_units
from fragpack.formats.notes import Notes

# The kubelet's default, for a hand-written node that states no limit.
_PODS_PER_NODE = 110


def machine_fields(
    node: api.V1Node,
    hosted: Sequence[Draft],
    overhead: Collection[Draft],
    occupancy: GpuOccupancy,
    requested: Collection[str],
    notes: Notes,
) -> MachineFields:
    """The machine, without its labels and GPU type. Only `requested` resources are listed.

    It always has room for what already runs on it.
    """
    name = node.metadata.name
    allocatable = {"pods": _PODS_PER_NODE * NANO} | node.allocatable
    capacity = Counter({r: capacity_units(r, n) for r, n in allocatable.items() if r in requested})
    capacity.update(occupancy.devices)
    capacity.subtract(_total(overhead, requested))
    used = _total(hosted, requested)
    short = sorted(r for r in {*capacity, *used} if used[r] > capacity[r])
    if occupancy.overcommitted:
        short.append("GPUs")
    for resource in short:
        notes.untidy("node", name, f"overcommitted in {resource}: closed to new pods")
    if not node.allocatable:
        notes.untidy("node", name, "without status.allocatable: no room is assumed")
    is_ready = all(c.status.lower() == "true" for c in node.status.conditions if c.type == "Ready")
    if not is_ready:
        notes.untidy("node", name, "not ready: closed to new pods")
    resources = dict(sorted((capacity | used).items()))
    return MachineFields(
        id=name,
        cpu_units=resources.pop("cpu", 0),
        memory_units=resources.pop("memory", 0),
        gpu_slots=occupancy.slots,
        schedulable=is_ready and not (short or node.unschedulable),
        taints=sorted(excluding_taints(node).values()),
        resources=resources,
        origin=origins.of_node(node, [draft.pod for draft in overhead]),
    )


def add_cut(
    machine: MachineFields, cards: NodeCards, occupancy: GpuOccupancy, requested: Collection[str]
) -> None:
    if cut := cards.cut:
        machine.geometry, machine.offers = cards.type.geometry, occupancy.offers
        machine.origin = (machine.origin or {}) | dict(cut.origin)
        counts = {name: most for name, most in cut.resources.items() if name in requested}
        machine.resources = (machine.resources or {}) | counts


def _total(pods: Collection[Draft], requested: Collection[str]) -> Counter[str]:
    total = Counter(pods=len(pods))
    for draft in pods:
        for name, amount in draft.request.items():
            if name in requested and name != "pods":
                total[name] += amount
        if draft.devices:
            total.update(draft.devices)
    return total
