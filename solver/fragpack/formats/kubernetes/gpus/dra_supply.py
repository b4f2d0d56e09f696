"""The devices of ResourceSlices: what they are, which are in use, and which a request accepts."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Set
from functools import cache, cached_property
from typing import Any, NamedTuple

from fragpack.formats.kubernetes import api
from fragpack.formats.kubernetes.dump import Dump
from fragpack.formats.kubernetes.eligibility import tolerates_all
from fragpack.formats.kubernetes.gpus import cel, dra_capacity, schemes
from fragpack.formats.kubernetes.gpus.cuts import WHOLE_PROFILE, Piece
from fragpack.formats.kubernetes.gpus.dra_asks import (
    CHANNEL_CLASS,
    CHANNEL_DRIVER,
    Ask,
    ClaimReader,
    Grant,
)
from fragpack.formats.kubernetes.gpus.shares import GpuRequest
from fragpack.model.fields import MAX_SLOTS


class DeviceId(NamedTuple):
    driver: str
    pool: str
    name: str

    @classmethod
    def of(cls, result: api.AllocatedDevice) -> "DeviceId":
        return cls(result.driver, result.pool, result.device)

    def shares_pool_with(self, other: "DeviceId") -> bool:
        return (self.driver, self.pool) == (other.driver, other.pool)


class DeviceSupply:
    def __init__(
        self, dump: Dump, reader: ClaimReader, asks: Collection[Ask], running: Set[str]
    ) -> None:
        """`running` are the claims of running pods."""
        self._reader = reader
        self.devices: dict[DeviceId, api.Device] = {}
        self.on_node: dict[str, dict[DeviceId, api.Device]] = defaultdict(dict)
        """Those of drivers for GPUs."""
        self._node_of: dict[DeviceId, str] = {}
        self.not_local: set[str] = set()
        self._incomplete: set[tuple[str, str]] = set()
        self.counters: dict[tuple[str, str, str, str], int] = {}
        self._selected: dict[tuple[str, ...], Set[DeviceId] | None] = {}
        self._errors: dict[tuple[str, ...], str] = {}
        self.pieces: dict[str, dict[DeviceId, Piece]] = {}
        """For each node whose cards are cut: what each device covers."""
        self.driver_of_class, self.matching = cache(self._find_driver), cache(self._find_matching)
        self.accepted, self._free_for = cache(self._find_accepted), cache(self._find_free)
        self.whole_cards = cache(self._find_whole_cards)
        self.has_instances = cache(lambda ask: self._selects(ask, self.instances))
        pools = defaultdict(list)
        for found in (*dump.all(api.ResourceSlice).values(), *_assumed_channels(dump, asks)):
            pools[found.driver, found.pool].append(found)
        for pool, slices in pools.items():
            newest = max(found.generation for found in slices)
            current = [found for found in slices if found.generation == newest]
            if len(current) < current[0].slice_count:
                self._incomplete.add(pool)
            for found in current:
                self._add(found)
        of_type = defaultdict(set)
        for own in self.on_node.values():
            for id, device in own.items():
                of_type[device.text("type") or "gpu"].add(id)
        self.instances, self._passed_through = of_type["mig"], of_type["vfio"]
        self._gpus = of_type["gpu"]
        self.wanted = {id for own in {a.selectors for a in asks} for id in self.selected(own) or ()}
        self.taints = self._taints(dump.all(api.DeviceTaintRule).values())
        self.in_use, self.unheld = set[DeviceId](), set[DeviceId]()
        """The latter are in use, but by no running pod."""
        for name, claim in dump.all(api.ResourceClaim).items():
            held = {DeviceId.of(result) for result in claim.results if not result.admin_access}
            self.in_use |= held
            if name not in running:
                self.unheld |= held

    def _add(self, found: api.ResourceSlice) -> None:
        devices = {DeviceId(found.driver, found.pool, d.name): d for d in found.devices}
        self.devices |= devices
        self._node_of |= dict.fromkeys(devices, found.node_name)
        if devices and not found.node_name:
            self.not_local.add(found.driver)
        if not self.is_gpu_driver(found.driver):
            return
        self.on_node[found.node_name] |= devices
        for shared in found.shared_counters:
            for name, counter in shared.counters.items():
                self.counters[found.driver, found.pool, shared.name, name] = counter.value

    def _taints(self, rules: Iterable[api.DeviceTaintRule]) -> dict[DeviceId, list[api.Taint]]:
        """Of the devices that have some which exclude."""
        taints = defaultdict(list)
        for id, device in self.devices.items():
            for taint in device.taints:
                taints[id].append(taint)
        for rule in rules:
            if (chosen := rule.devices) is None:
                continue
            name, parts = chosen.device_class_name, (chosen.driver, chosen.pool, chosen.device)
            of_class = self._reader.selectors_of(name) if name else ()
            selected = self.selected((*of_class, *(each.expression for each in chosen.selectors)))
            for id in self.devices if selected is None else selected:
                if all(part in ("", own) for part, own in zip(parts, id, strict=True)):
                    taints[id].append(rule.taint)
        return {id: own for id, own in taints.items() if not tolerates_all((), own)}

    @cached_property
    def _facts(self) -> dict[DeviceId, dict[str, Any]]:
        return {id: cel.facts_of(id.driver, device) for id, device in self.devices.items()}

    def selected(self, expressions: tuple[str, ...]) -> Set[DeviceId] | None:
        """None if one of them fails. Each sees only the devices that pass those before it."""
        if not expressions:
            return self.devices.keys()
        if expressions not in self._selected:
            self._selected[expressions] = None
            if (earlier := self.selected(expressions[:-1])) is not None:
                try:
                    self._selected[expressions] = {
                        id for id in earlier if cel.selects(expressions[-1], self._facts[id])
                    }
                except cel.SelectorError as error:
                    self._errors[expressions] = f"{' '.join(expressions[-1].split())!r}: {error}"
        return self._selected[expressions]

    def error_in(self, expressions: tuple[str, ...]) -> str:
        """The first of them that fails, and why; or nothing."""
        if self.selected(expressions) is not None:
            return ""
        return self._errors.get(expressions) or self.error_in(expressions[:-1])

    @staticmethod
    def is_gpu_driver(driver: str) -> bool:
        return "gpu" in driver and schemes.is_part_of_a_card(f"{driver}/")

    def _find_driver(self, class_name: str) -> str:
        """The driver of the devices that the class selects, if it selects just those of one."""
        drivers = {id.driver for id in self.selected(self._reader.selectors_of(class_name)) or ()}
        return min(drivers) if len(drivers) == 1 else ""

    def driver_of(self, ask: Ask) -> str:
        return self.driver_of_class(ask.of_class)

    def is_for_gpus(self, ask: Ask) -> bool:
        return self.is_gpu_driver(self.driver_of(ask))

    def for_gpus(self, grant: Grant) -> Grant:
        return tuple(filter(self.is_for_gpus, grant))

    def request_of(self, grant: Grant) -> GpuRequest:
        asks = self.for_gpus(grant)
        count = sum(ask.count_or_all or 1 for ask in asks)
        return GpuRequest(schemes.DRA, self.driver_of(asks[0]), count)

    def is_of_whole_cards(self, class_name: str) -> bool:
        """Whether the class selects every whole card of its driver, and no instance."""
        driver = self.driver_of_class(class_name)
        selected = self.selected(self._reader.selectors_of(class_name)) or set()
        has_all = all(id in selected for id in self._gpus if id.driver == driver)
        return has_all and self.instances.isdisjoint(selected)

    def takes_any_card(self, ask: Ask) -> bool:
        """Also one of a type that the cluster does not have."""
        is_plain = ask.selectors == self._reader.selectors_of(ask.of_class) and ask.count_or_all
        is_of_driver = ask.of_class == self.driver_of(ask)
        return bool(is_plain and is_of_driver and not (ask.capacity or ask.constraints))

    def _selects(self, ask: Ask, devices: Set[DeviceId]) -> bool:
        return not devices.isdisjoint(self.selected(ask.selectors) or ())

    def has_plain_devices(self, ask: Ask) -> bool:
        profiles = {self.devices[id].text("profile") for id in self.selected(ask.selectors) or ()}
        return any(Piece(0, profile or WHOLE_PROFILE, 0, 0).is_plain for profile in profiles)

    def _find_matching(self, ask: Ask) -> frozenset[DeviceId]:
        """The devices that it would take, but for their taints."""
        asked, attributes = dict(ask.capacity), {each.attribute for each in ask.constraints}
        return frozenset(
            id
            for id in self.selected(ask.selectors) or ()
            if dra_capacity.consumed(id.driver, self.devices[id], asked) is not None
            and all(self.value(id, attribute) for attribute in attributes)
        )

    def _find_accepted(self, ask: Ask) -> frozenset[DeviceId]:
        refused = (id for id, own in self.taints.items() if not tolerates_all(ask.tolerations, own))
        return self.matching(ask).difference(refused)

    def barring_taints(self, ask: Ask) -> list[str]:
        """The keys of those that keep it from a device that it would take."""
        own = (t for id in self.matching(ask) - self.accepted(ask) for t in self.taints[id])
        return sorted({t.key for t in own if not tolerates_all(ask.tolerations, [t])})

    def value(self, id: DeviceId, attribute: str) -> tuple[str, str] | None:
        """Its type and value. A list, which may match in part, is not read."""
        own = self.devices[id].attributes
        found = own.get(attribute) or own.get(attribute.removeprefix(f"{id.driver}/")) or {}
        kinds = (kind for kind in ("string", "int", "bool", "version") if kind in found)
        return next(((kind, str(found[kind])) for kind in kinds), None)

    def count_by_node(self, ask: Ask) -> Counter[str]:
        return Counter(self._node_of[id] for id in self.selected(ask.selectors) or ())

    def free_for(self, ask: Ask, node: str) -> set[DeviceId]:
        """The devices that can be counted for it there, were no pod running."""
        return self._free_for(ask).get(node, set())

    def _find_free(self, ask: Ask) -> dict[str, set[DeviceId]]:
        free = defaultdict(set)
        for id in self.accepted(ask) - self.unheld:
            # Devices that draw on counters may overlap.
            if id[:2] not in self._incomplete and not self.devices[id].consumes_counters:
                free[self._node_of[id]].add(id)
        return free

    def is_offered(self, id: DeviceId) -> bool:
        return id not in self.taints and id[:2] not in self._incomplete

    def is_taken(self, id: DeviceId) -> bool:
        return id in self.in_use and not self.devices[id].allow_multiple_allocations

    def _find_whole_cards(self, node: str) -> list[DeviceId]:
        """A machine has one type of GPU, so of two drivers the first counts.

        The scheduler may not know a card's passthrough form for that card, so only one is offered.
        """
        own = self.on_node.get(node, {}).keys()
        passed = own & self._passed_through
        claimed = own & self.in_use or own & self.wanted
        is_passed = passed and (own == passed or (claimed and claimed <= passed))
        ids = in_order(passed if is_passed else own & self._gpus)
        return [id for id in ids[:MAX_SLOTS] if id.driver == ids[0].driver]

    def sound_cards(self, node: str) -> list[DeviceId]:
        """The whole cards that could be offered, but for their taints."""
        own = self.on_node[node]
        busy = [id for id in own if id in self.in_use]

        def is_sound(id: DeviceId) -> bool:
            others = (own[other] for other in busy if other != id and other.shares_pool_with(id))
            is_shared = any(hardware(own[id]) & hardware(other) for other in others)
            return not (id[:2] in self._incomplete or id in self.unheld or is_shared)

        return list(filter(is_sound, self.whole_cards(node)))


def in_order(ids: Iterable[DeviceId]) -> list[DeviceId]:
    """By length first, so that gpu-2 comes before gpu-10."""

    def key(id: DeviceId) -> tuple[str, str, int, str, str]:
        card = card_name(id)
        return id.driver, id.pool, len(card), card, id.name

    return sorted(ids, key=key)


def card_name(id: DeviceId) -> str:
    return id.name.partition("-mig-")[0]


def _assumed_channels(dump: Dump, asks: Iterable[Ask]) -> Iterator[api.ResourceSlice]:
    """If the dump lacks the driver's slices: the one channel of each node in a clique."""
    drivers = {found.driver for found in dump.all(api.ResourceSlice).values()}
    if CHANNEL_DRIVER in drivers or all(ask.of_class != CHANNEL_CLASS for ask in asks):
        return
    channel = {"name": "channel-0", "attributes": {"type": {"string": "channel"}, "id": {"int": 0}}}
    for name, node in dump.nodes.items():
        if schemes.CLIQUE_LABEL in node.metadata.labels:
            spec = {"driver": CHANNEL_DRIVER, "pool": {"name": name}, "nodeName": name}
            yield api.ResourceSlice.model_validate(
                {"metadata": {}, "spec": spec | {"devices": [channel]}}
            )


def hardware(device: api.Device) -> set[str]:
    """Names that a card has in common with its MIG slices and its passthrough form."""
    counters = {counters.counter_set for counters in device.consumes_counters}
    return {*counters, device.text("uuid"), device.text("parentUUID")} - {""}
