"""Nodes as machines, which always have room for what already runs on them."""

from collections import Counter
from collections.abc import Collection, Sequence

from fragpack.formats.kubernetes import api, schemes
from fragpack.formats.kubernetes.cards import Cards
from fragpack.formats.kubernetes.eligibility import excluding_taints
from fragpack.formats.kubernetes.holdings import Occupancy, occupy
from fragpack.formats.kubernetes.jobs import Fields, Needs
from fragpack.formats.kubernetes.notes import Notes
from fragpack.formats.kubernetes.quantity import NANO, capacity_units

# The kubelet's default, for a hand-written node that states no limit.
_PODS_A_NODE = 110


def occupancy_of(cards: Cards | None, hosted: Sequence[Needs], notes: Notes) -> Occupancy:
    on_gpus = [(needs.pod, needs.gpus) for needs in hosted if needs.gpus]
    if cards is not None:
        return occupy(cards, on_gpus, notes)
    for pod, _ in on_gpus:
        notes.untidy("running pod", pod.id, "on a node that shows no GPU: kept in place")
    return Occupancy(pinned={pod.id for pod, _ in on_gpus})


def machine_fields(
    node: api.Node,
    hosted: Sequence[Needs],
    overhead: Collection[Needs],
    occupancy: Occupancy,
    requested: Collection[str],
    notes: Notes,
) -> Fields:
    """The machine, without its labels and GPU type. Only `requested` resources are listed."""
    name = node.metadata.name
    allocatable = {"pods": _PODS_A_NODE * NANO} | node.allocatable
    capacity = Counter({r: capacity_units(r, n) for r, n in allocatable.items() if r in requested})
    capacity.subtract(_total(overhead))
    used = _total(hosted)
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
    }


def _total(pods: Collection[Needs]) -> Counter[str]:
    total: Counter[str] = Counter()
    for needs in pods:
        total.update(needs.amounts)
    return total


def sharing_labels(cards: Cards) -> dict[str, str]:
    """What an export needs to know in order to name a card."""
    if cards.type.scheme == schemes.PLUGIN:
        return {}
    ids = {schemes.CARD_IDS_LABEL: ",".join(cards.ids)} if cards.ids else {}
    return {schemes.SCHEME_LABEL: cards.type.scheme} | ids
