"""Devices other than GPUs, such as NICs and NVLink channels, as counted resources."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence

from fragpack.formats.kubernetes.drafts import Draft
from fragpack.formats.kubernetes.gpus.dra_asks import Ask
from fragpack.formats.kubernetes.gpus.dra_supply import DeviceId, DeviceSupply

COUNTED_PREFIX = "dra:"


def count_devices(
    supply: DeviceSupply,
    asks: Mapping[Draft, Sequence[Ask]],
    held: Mapping[Draft, Collection[DeviceId]],
) -> dict[str, Counter[str]]:
    """Give the pods their `devices`, and return what each node has.

    Each set of devices that some ask accepts is a resource. An ask is charged to every set of
    which the scheduler might give it a device, so the counts hold whichever devices it picks.
    """
    every = list(dict.fromkeys(ask for own in asks.values() for ask in own))
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    per_node = {ask: supply.count_by_node(ask) for ask in every}
    # `All` counts as what it is on the largest node.
    amount = {a: a.count_or_all or max(per_node[a].values(), default=1) for a in every}
    names = Counter[str]()
    for devices, first in {supply.accepted(ask): ask for ask in every}.items():
        names[first.of_class] += 1
        name = COUNTED_PREFIX + first.of_class + "'" * (names[first.of_class] - 1)
        rivals = {a for a in every if a == first or not devices.isdisjoint(supply.accepted(a))}
        is_all_or_none = all(
            a.count_or_all is None and a.selectors == first.selectors for a in rivals
        )
        room = Counter({n: len(supply.free_for(first, n)) for n in per_node[first]})
        if is_all_or_none:
            room.update({node: amount[first] - own for node, own in per_node[first].items()})
        charges = {d: sum(amount[a] for a in own if a in rivals) for d, own in asks.items()}
        charged = {draft: charge for draft, charge in charges.items() if charge}
        used = Counter[str]()
        for draft, charge in charged.items():
            draft.devices = (draft.devices or {}) | {name: charge}
            used[draft.host] += charge
            own = held.get(draft, ())
            alone = [id for id in own if id in devices and supply.is_taken(id)]
            if own and len(alone) < charge and not is_all_or_none:
                draft.keep_in_place()  # It would free less than it is charged.
        for draft, own in held.items():
            if draft not in charged:
                room[draft.host] -= len(supply.free_for(first, draft.host).intersection(own))
        for node in {*room, *used} - {""}:
            counts[node][name] = max(room[node], used[node])
    return counts
