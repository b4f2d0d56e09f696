"""The devices of ResourceSlices: which are whole cards or instances, and which a selector picks."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Set
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

from fragpack.formats.kubernetes import api, origins
from fragpack.formats.kubernetes.dump import Dump
from fragpack.formats.kubernetes.gpus import cel, cuts, schemes
from fragpack.formats.kubernetes.gpus.cards import CardType, NodeCards, product_of
from fragpack.formats.kubernetes.gpus.cuts import WHOLE_PROFILE, Cut, Piece
from fragpack.model.fields import MAX_SLOTS

# NVIDIA's driver names the slices of a static instance in its capacity, and else in its counters.
_SLICE = re.compile(r"(?:memorySlice|memory-slice-)([0-9]{1,2})")
# The card, the profile, its id, and the start.
_NAME = re.compile(r"gpu-[0-9]+-mig-[0-9]+g[0-9]+gb.*-[0-9]+-([0-9]{1,2})")


class DeviceId(NamedTuple):
    driver: str
    pool: str
    name: str

    def shares_pool_with(self, other: "DeviceId") -> bool:
        return (self.driver, self.pool) == (other.driver, other.pool)


class DeviceSupply:
    def __init__(self, dump: Dump) -> None:
        self._devices: dict[DeviceId, api.Device] = {}
        self.on_node: dict[str, dict[DeviceId, api.Device]] = defaultdict(dict)
        """Those of drivers for GPUs."""
        self.not_local: set[str] = set()
        self._incomplete: set[tuple[str, str]] = set()
        self._counters: dict[tuple[str, str, str, str], int] = {}
        self._selected: dict[tuple[str, ...], Set[DeviceId] | None] = {}
        self.pieces: dict[str, dict[DeviceId, Piece]] = {}
        """For each node whose cards are cut: what each device covers."""
        pools = defaultdict(list)
        for found in dump.all(api.ResourceSlice).values():
            pools[found.driver, found.pool].append(found)
        for pool, slices in pools.items():
            newest = max(found.generation for found in slices)
            current = [found for found in slices if found.generation == newest]
            if len(current) < current[0].slice_count:
                self._incomplete.add(pool)
            for found in current:
                self._add(found)
        self.drivers = {id.driver for own in self.on_node.values() for id in own}
        self.instances = {
            id for own in self.on_node.values() for id, d in own.items() if d.text("type") == "mig"
        }

    def _add(self, found: api.ResourceSlice) -> None:
        devices = {DeviceId(found.driver, found.pool, d.name): d for d in found.devices}
        self._devices |= devices
        if "gpu" not in found.driver:
            return
        if devices and not found.node_name:
            self.not_local.add(found.driver)
        self.on_node[found.node_name] |= devices
        for shared in found.shared_counters:
            for name, counter in shared.counters.items():
                self._counters[found.driver, found.pool, shared.name, name] = counter.value

    @cached_property
    def _facts(self) -> dict[DeviceId, dict[str, Any]]:
        return {id: cel.facts_of(id.driver, device) for id, device in self._devices.items()}

    def selected(self, expressions: tuple[str, ...]) -> Set[DeviceId] | None:
        """None if one of them fails. Each sees only the devices that pass those before it."""
        if not expressions:
            return self._devices.keys()
        if expressions not in self._selected:
            self._selected[expressions] = None
            if (earlier := self.selected(expressions[:-1])) is not None:
                with suppress(cel.SelectorError):
                    self._selected[expressions] = {
                        id for id in earlier if cel.selects(expressions[-1], self._facts[id])
                    }
        return self._selected[expressions]

    def whole_cards(self, node: str) -> list[DeviceId]:
        """A machine has one type of GPU, so of two drivers the first counts."""
        own = self.on_node.get(node, {})
        ids = _in_order(id for id, device in own.items() if device.text("type") in ("gpu", ""))
        return [id for id in ids[:MAX_SLOTS] if id.driver == ids[0].driver]

    def cards_of(
        self, node: api.V1Node, in_use: Set[DeviceId], unheld: Set[DeviceId], wanted: Set[DeviceId]
    ) -> NodeCards | None:
        """`unheld` are in use, but by no running pod. Cards stay whole until a claim wants less."""
        name = node.metadata.name
        own, whole = self.on_node.get(name, {}), self.whole_cards(name)
        instances = [id for id in own if id in self.instances]
        is_cut = any(not whole or id in in_use or id in wanted for id in instances)
        if is_cut and (
            cards := self._cut_cards(node, _in_order([*whole, *instances]), in_use, unheld)
        ):
            return cards
        if not whole:
            return None
        busy = [id for id in own if id in in_use]

        def is_usable(id: DeviceId) -> bool:
            others = (own[other] for other in busy if other != id and other.shares_pool_with(id))
            is_shared = any(_hardware(own[id]) & _hardware(other) for other in others)
            return self._is_offered(id) and id not in unheld and not is_shared

        kind = CardType(_product(node, own[whole[0]]), schemes.DRA, "", driver=whole[0].driver)
        return NodeCards(kind, tuple(map(is_usable, whole)), tuple(id.name for id in whole))

    def _is_offered(self, id: DeviceId) -> bool:
        is_tainted = any(taint.excludes for taint in self._devices[id].taints)
        return not is_tainted and (id.driver, id.pool) not in self._incomplete

    def _cut_cards(
        self, node: api.V1Node, ids: list[DeviceId], in_use: Set[DeviceId], unheld: Set[DeviceId]
    ) -> NodeCards | None:
        own = self.on_node[node.metadata.name]
        card_of, names = _cards_of({id: own[id] for id in ids})
        product = _product(node, own[ids[0]])
        pieces = {id: _piece(own[id], card_of[id], product) for id in ids if id in self.instances}
        geometry = cuts.geometry_of(product, pieces.values())
        if not geometry or len(names) > MAX_SLOTS or len({id[:2] for id in ids}) > 1:
            return None
        if whole := [id for id in ids if id not in self.instances]:
            geometry = cuts.with_whole(geometry)
            pieces |= {id: Piece(card_of[id], WHOLE_PROFILE, 0, geometry.slices) for id in whole}
        # Such as a card that is passed through to a virtual machine.
        for other in own.keys() & in_use - pieces.keys():
            under = {card_of[id] for id in ids if _hardware(own[id]) & _hardware(own[other])}
            if under:
                pieces[other] = cuts.all_of(min(under))
        self.pieces[node.metadata.name] = pieces
        taken = [p for id, p in pieces.items() if id in unheld]
        offered = {
            id: piece
            for id, piece in pieces.items()
            if piece.is_plain
            and self._is_offered(id)
            and not (own[id].allow_multiple_allocations or own[id].binding_conditions)
            and not any(map(piece.overlaps, taken))
        }
        usable = [True] * len(names)
        on_card: dict[int, dict[DeviceId, Piece]] = defaultdict(dict)
        for id, piece in pieces.items():
            if id in offered or id in in_use:
                on_card[piece.card][id] = piece
        for card, possible in on_card.items():
            usable[card] = self._slices_decide(possible)
        record = origins.of_devices(ids[0][:2], {id.name: piece for id, piece in pieces.items()})
        cut = Cut(geometry, tuple(p for p in offered.values() if usable[p.card]), origin=record)
        kind = CardType(f"{product}/mig", schemes.DRA, "", driver=ids[0].driver)
        return NodeCards(kind, tuple(usable), tuple(names), cut=cut)

    def _slices_decide(self, pieces: Mapping[DeviceId, Piece]) -> bool:
        """Whether devices of one card that do not overlap always stay within its counters."""
        most_before: dict[int, Counter[tuple[str, str, str, str]]] = {}
        most = Counter[tuple[str, str, str, str]]()
        for id, piece in sorted(pieces.items(), key=lambda item: item[1].start + item[1].size):
            end = max((end for end in most_before if end <= piece.start), default=None)
            total = Counter() if end is None else most_before[end].copy()
            for use in self._devices[id].consumes_counters:
                for name, counter in use.counters.items():
                    total[id.driver, id.pool, use.counter_set, name] += counter.value
            most_before[piece.start + piece.size] = most = most | total
        return all(amount <= self._counters.get(key, 0) for key, amount in most.items())


def _in_order(ids: Iterable[DeviceId]) -> list[DeviceId]:
    """By length first, so that gpu-2 comes before gpu-10."""

    def key(id: DeviceId) -> tuple[str, str, int, str, str]:
        card = _card_name(id)
        return id.driver, id.pool, len(card), card, id.name

    return sorted(ids, key=key)


def _card_name(id: DeviceId) -> str:
    return id.name.partition("-mig-")[0]


def _cards_of(
    devices: Mapping[DeviceId, api.Device],
) -> tuple[dict[DeviceId, int], Collection[str]]:
    """The card of each device, and the cards' names."""
    card_of, names, known = dict[DeviceId, int](), list[str](), dict[str, int]()
    for id, device in devices.items():
        marks = {*_hardware(device), _card_name(id)}
        card = min((known[mark] for mark in marks if mark in known), default=len(names))
        if card == len(names):
            names.append(_card_name(id))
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


def _product(node: api.V1Node, device: api.Device) -> str:
    return product_of(node) or device.text("productName").replace(" ", "-") or "gpu"


def _hardware(device: api.Device) -> set[str]:
    """Names that a card has in common with its MIG slices and its passthrough form."""
    counters = {counters.counter_set for counters in device.consumes_counters}
    return {*counters, device.text("uuid"), device.text("parentUUID")} - {""}
