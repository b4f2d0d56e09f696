"""The cards of a node, whole or cut, as its ResourceSlices describe them."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping

from fragpack.formats.kubernetes import api, origins
from fragpack.formats.kubernetes.gpus import cuts, schemes
from fragpack.formats.kubernetes.gpus.cards import CardType, NodeCards, product_of, unnamed_product
from fragpack.formats.kubernetes.gpus.cuts import WHOLE_PROFILE, Cut, Piece
from fragpack.formats.kubernetes.gpus.dra_supply import (
    DeviceId,
    DeviceSupply,
    card_name,
    hardware,
    in_order,
)
from fragpack.model.fields import MAX_SLOTS

# NVIDIA's driver names the slices of a static instance in its capacity, and else in its counters.
_SLICE = re.compile(r"(?:memorySlice|memory-slice-)([0-9]{1,2})")
# The card, the profile, its id, and the start.
_NAME = re.compile(r"gpu-[0-9]+-mig-[0-9]+g[0-9]+gb.*-[0-9]+-([0-9]{1,2})")


def cards_of(supply: DeviceSupply, node: api.V1Node) -> NodeCards | None:
    """Cards stay whole until a claim wants less."""
    name = node.metadata.name
    own, whole = supply.on_node.get(name, {}), supply.whole_cards(name)
    instances = [id for id in own if id in supply.instances]
    is_cut = any(not whole or id in supply.in_use or id in supply.wanted for id in instances)
    if is_cut and (cards := _cut_cards(supply, node, in_order([*whole, *instances]))):
        return cards
    if not whole:
        return None
    devices, usable = [own[id] for id in whole], supply.sound_cards(name) - supply.taints.keys()
    models = tuple(sorted({device.text("productName") for device in devices}))
    kind = CardType(_product(node, devices), schemes.DRA, "", driver=whole[0].driver)
    if len(models) > 1:
        kind = kind._replace(models=models)
    if all(device.allow_multiple_allocations for device in devices):
        kind = kind._replace(claim_units=schemes.WHOLE_CARD)
    return NodeCards(kind, tuple(id in usable for id in whole), tuple(id.name for id in whole))


def _cut_cards(supply: DeviceSupply, node: api.V1Node, ids: list[DeviceId]) -> NodeCards | None:
    own, in_use = supply.on_node[node.metadata.name], supply.in_use
    card_of, names = _group_by_card({id: own[id] for id in ids})
    product = _product(node, [own[ids[0]]])
    pieces = {id: _piece(own[id], card_of[id], product) for id in ids if id in supply.instances}
    geometry = cuts.geometry_of(product, pieces.values())
    if not geometry or len(names) > MAX_SLOTS or len({id[:2] for id in ids}) > 1:
        return None
    if whole := [id for id in ids if id not in supply.instances]:
        geometry = cuts.with_whole(geometry)
        pieces |= {id: Piece(card_of[id], WHOLE_PROFILE, 0, geometry.slices) for id in whole}
    # Such as a card that is passed through to a virtual machine.
    for other in own.keys() & in_use - pieces.keys():
        under = {card_of[id] for id in ids if hardware(own[id]) & hardware(own[other])}
        if under:
            pieces[other] = cuts.all_of(min(under))
    supply.pieces[node.metadata.name] = pieces
    taken = [p for id, p in pieces.items() if id in supply.unheld]
    offered = {
        id: piece
        for id, piece in pieces.items()
        if piece.is_plain
        and supply.is_offered(id)
        and not (own[id].allow_multiple_allocations or own[id].binding_conditions)
        and not any(map(piece.overlaps, taken))
    }
    usable = [True] * len(names)
    on_card: dict[int, dict[DeviceId, Piece]] = defaultdict(dict)
    for id, piece in pieces.items():
        if id in offered or id in in_use:
            on_card[piece.card][id] = piece
    for card, possible in on_card.items():
        usable[card] = _slices_decide(supply, possible)
    record = origins.of_devices(ids[0][:2], {id.name: piece for id, piece in pieces.items()})
    cut = Cut(geometry, tuple(p for p in offered.values() if usable[p.card]), origin=record)
    kind = CardType(f"{product}/mig", schemes.DRA, "", driver=ids[0].driver)
    return NodeCards(kind, tuple(usable), tuple(names), cut=cut)


def _slices_decide(supply: DeviceSupply, pieces: Mapping[DeviceId, Piece]) -> bool:
    """Whether devices of one card that do not overlap always stay within its counters."""
    most_before: dict[int, Counter[tuple[str, str, str, str]]] = {}
    most = Counter[tuple[str, str, str, str]]()
    for id, piece in sorted(pieces.items(), key=lambda item: item[1].start + item[1].size):
        end = max((end for end in most_before if end <= piece.start), default=None)
        total = Counter() if end is None else most_before[end].copy()
        for use in supply.devices[id].consumes_counters:
            for name, counter in use.counters.items():
                total[id.driver, id.pool, use.counter_set, name] += counter.value
        most_before[piece.start + piece.size] = most = most | total
    return all(amount <= supply.counters.get(key, 0) for key, amount in most.items())


def _group_by_card(
    devices: Mapping[DeviceId, api.Device],
) -> tuple[dict[DeviceId, int], Collection[str]]:
    """The card of each device, and the cards' names."""
    card_of, names, known = dict[DeviceId, int](), list[str](), dict[str, int]()
    for id, device in devices.items():
        marks = {*hardware(device), card_name(id)}
        card = min((known[mark] for mark in marks if mark in known), default=len(names))
        if card == len(names):
            names.append(card_name(id))
        card_of[id] = card
        known |= dict.fromkeys(marks, card)
    return card_of, names


def _piece(device: api.Device, card: int, product: str) -> Piece:
    profile = device.text("profile")
    names = (*device.capacity, *(name for use in device.consumes_counters for name in use.counters))
    found = (_SLICE.fullmatch(name.rpartition("/")[2]) for name in names)
    if slices := [int(match[1]) for match in found if match]:
        return Piece(card, profile, min(slices), max(slices) - min(slices) + 1)
    plain = re.split("[+-]", profile)[0]
    if (named := _NAME.fullmatch(device.name)) and (known := cuts.built_in_for(product, [plain])):
        return Piece(card, profile, int(named[1]), known.profiles[plain].size)
    return cuts.all_of(card)


def _product(node: api.V1Node, devices: Iterable[api.Device]) -> str:
    names = sorted({device.text("productName").replace(" ", "-") for device in devices})
    return product_of(node) or "+".join(names) or unnamed_product(node)
