"""Whole cards under dynamic resource allocation: slices are the supply, and claims the demand."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import reduce
from itertools import islice, product, takewhile
from operator import or_
from typing import NamedTuple

from fragpack.formats.kubernetes import api
from fragpack.formats.kubernetes.drafts import Draft
from fragpack.formats.kubernetes.dump import Dump
from fragpack.formats.kubernetes.gpus import schemes
from fragpack.formats.kubernetes.gpus.cards import CardType, NodeCards, product_of
from fragpack.formats.kubernetes.gpus.shares import WHOLE, GpuRequest
from fragpack.formats.notes import Notes
from fragpack.model.fields import MAX_SHAPES, MAX_SLOTS

_NVIDIA = "gpu.nvidia.com"
# All the CEL that is understood, without its spaces and with one kind of quote.
_OF_DRIVER = re.compile(r"device\.driver=='([^']+)'")
_OF_TYPE_GPU = re.compile(r"device\.attributes\['[^']+'\](\.type|\['type'\])=='gpu'")


class _DeviceId(NamedTuple):
    driver: str
    pool: str
    name: str

    def shares_pool_with(self, other: "_DeviceId") -> bool:
        return (self.driver, self.pool) == (other.driver, other.pool)


class Devices:
    def __init__(self, dump: Dump, drafts: Collection[Draft], notes: Notes) -> None:
        self._notes = notes
        self._dump, self._claims = dump, dump.all(api.ResourceClaim)
        self._users = [d for d in drafts if d.pod.spec.resource_claims or d.pod.extended_claim]
        self._user_counts = Counter(id for d in self._users for id in _claim_ids(d.pod))
        self._on_node: dict[str, dict[_DeviceId, api.Device]] = defaultdict(dict)
        self._incomplete: set[tuple[str, str]] = set()
        self._not_local: set[str] = set()
        self._read_slices()
        self._allocated = {device for id in self._claims for device in self._results(id)}
        running = (id for d in self._users if d.host for id in _claim_ids(d.pod))
        self._held_by_pods = {device for id in running for device in self._results(id)}
        self._drivers = {id.driver for own in self._on_node.values() for id in own}
        classes = dump.all(api.DeviceClass)
        self._driver_of_class = {_NVIDIA: _NVIDIA} | {
            name: _driver_of(found, name) for name, found in classes.items()
        }
        self._resource_of = {
            self._driver_of_class[name]: found.extended_resource_name
            for name, found in classes.items()
            if found.extended_resource_name in schemes.PLUGIN_RESOURCES
        }

    def _read_slices(self) -> None:
        pools = defaultdict(list)
        for found in self._dump.all(api.ResourceSlice).values():
            if "gpu" in found.driver:
                pools[found.driver, found.pool].append(found)
        for pool, slices in pools.items():
            newest = max(found.generation for found in slices)
            current = [found for found in slices if found.generation == newest]
            if len(current) < current[0].slice_count:
                self._incomplete.add(pool)
            for found in current:
                if found.devices and not found.node_name:
                    self._not_local.add(found.driver)
                self._on_node[found.node_name] |= {
                    _DeviceId(*pool, device.name): device for device in found.devices
                }

    def _results(self, claim_id: str) -> list[_DeviceId]:
        results = self._claims[claim_id].results if claim_id in self._claims else ()
        return [_DeviceId(r.driver, r.pool, r.device) for r in results if not r.admin_access]

    def _whole_cards(self, node: str) -> dict[_DeviceId, api.Device]:
        """A machine has one type of GPU, so of two drivers the first counts."""
        cards = {
            id: d for id, d in self._on_node.get(node, {}).items() if d.text("type") in ("gpu", "")
        }
        # By length first, so that gpu-2 comes before gpu-10.
        ids = sorted(cards, key=lambda id: (id.driver, id.pool, len(id.name), id.name))
        return {id: cards[id] for id in ids[:MAX_SLOTS] if id.driver == ids[0].driver}

    def cards_of(self, node: api.V1Node) -> NodeCards | None:
        if not (cards := self._whole_cards(node.metadata.name)):
            return None
        in_use = {
            id: d for id, d in self._on_node[node.metadata.name].items() if id in self._allocated
        }

        def is_usable(id: _DeviceId, card: api.Device) -> bool:
            others = (
                d for other, d in in_use.items() if other != id and other.shares_pool_with(id)
            )
            return not (
                (id.driver, id.pool) in self._incomplete
                or any(taint.excludes for taint in card.taints)
                or (id in in_use and id not in self._held_by_pods)
                or any(_hardware(card) & _hardware(other) for other in others)
            )

        (driver, _, _), first = next(iter(cards.items()))
        model = product_of(node) or first.text("productName").replace(" ", "-") or "gpu"
        kind = CardType(model, schemes.DRA, self._resource_of.get(driver, ""), driver=driver)
        usable = tuple(is_usable(id, card) for id, card in cards.items())
        return NodeCards(kind, usable, tuple(id.name for id in cards))

    def add_claims(self, cards: Mapping[str, NodeCards]) -> set[str]:
        """Give pods their requests and holdings. Return the nodes whose holdings are not known."""
        unknown, counted = set(), set[_DeviceId]()
        for draft in self._users:
            asked = self._add_request(draft) if draft.pod.spec.resource_claims else 0
            if not draft.host:
                continue
            ids, on_node = _claim_ids(draft.pod), list(self._whole_cards(draft.host))
            held = [d for id in ids for d in self._results(id) if d in on_node and d not in counted]
            counted.update(held)
            if held:
                draft.gpus = draft.gpus or GpuRequest(schemes.DRA, held[0].driver, len(held))
                if draft.host in cards and cards[draft.host].type.scheme == schemes.DRA:
                    draft.assignment = {on_node.index(device): (WHOLE, 1) for device in held}
            elif ids and all(id in self._claims and self._claims[id].results for id in ids):
                if asked:
                    draft.gpus = None  # A pod that shares the claim holds them.
            elif on_node and (draft.unmodelled or not draft.gpus):
                unknown.add(draft.host)
        return unknown

    def _add_request(self, draft: Draft) -> int:
        """Return how many cards its claims ask for."""
        pod, faults, choices = draft.pod, [], []
        has_choice = False
        for claim in pod.spec.resource_claims:
            if claim.resource_claim_name:
                # The claim outlives the pod, and could take a replacement back to the same cards.
                draft.can_move = False
            if (source := self._source(claim, pod)) is None:
                faults.append("that are not in the dump")
                continue
            faults += _unknown_keys(source.devices)
            for request in source.devices.requests:
                options = self._options(request, draft)
                has_choice |= len(request.first_available) > 1
                faults += self._faults(options[0])
                faults += _unknown_keys(request) if request.first_available else ()
                choices.append(options)
        for id in _claim_ids(pod):
            if self._user_counts[id] > 1:
                faults.append("that other pods share")
            elif not draft.host and self._results(id):
                faults.append("that are allocated already")
        # The scheduler tries all the alternatives of a later request before an earlier one's next.
        ways = [_cards_by_class(way) for way in islice(product(*choices), MAX_SHAPES + 1)]
        drivers = [{self._driver_of_class.get(name, "") for name in way} for way in ways]
        if len(ways) > MAX_SHAPES:
            faults.append(f"with more than {MAX_SHAPES} alternatives")
        if not faults and any(len(own) > 1 or (own and draft.gpus) for own in drivers):
            faults.append("beside another request for GPUs")
        draft.unmodelled += tuple(f"DRA resource claims {fault}" for fault in faults)
        draft.needs_scheduler = True
        counts = [sum(n for c, n in way.items() if self._driver_of_class.get(c)) for way in ways]
        if not counts[0] or draft.gpus:
            return 0
        # A ResourceQuota is charged for the largest alternative of each class.
        most = reduce(or_, ways)
        draft.request = draft.request | {f"{c}{schemes.CLASS_SUFFIX}": n for c, n in most.items()}
        if draft.host and has_choice:
            # Only its allocation says what it holds, and a replacement may get something else.
            draft.can_move = False
            return counts[0]
        asks = (
            GpuRequest(schemes.DRA, max(own), n) for own, n in zip(drivers, counts, strict=True)
        )
        draft.gpus, *later = dict.fromkeys(asks)
        draft.later_gpus = () if faults else tuple(later)
        return counts[0]

    def _options(self, request: api.DeviceRequest, draft: Draft) -> Sequence[api.DeviceRequest]:
        """Its alternatives, up to one that is not modelled: the scheduler might take that one."""
        first, *later = request.first_available or (request,)
        known = list(takewhile(lambda option: option.count and not self._faults(option), later))
        if len(known) < len(later) and not (draft.host or self._faults(first)):
            reading = "with a firstAvailable request that is not modelled: only earlier ones count"
            self._notes.untidy("pending pod", draft.id, reading)
        return [first, *known]

    def _source(
        self, claim: api.PodClaim, pod: api.Pod
    ) -> api.ResourceClaim | api.ResourceClaimTemplate | None:
        """The pod's claim or, until that is made, its template."""
        made = {own.name: own.resource_claim_name for own in pod.generated_claims}
        name = claim.resource_claim_name or made.get(claim.name, "")
        templates, id_of = self._dump.all(api.ResourceClaimTemplate), pod.metadata.qualified
        template = templates.get(id_of(claim.resource_claim_template_name))
        return self._claims.get(id_of(name), template)

    def _faults(self, request: api.DeviceRequest) -> list[str]:
        faults, driver = (
            _unknown_keys(request),
            self._driver_of_class.get(request.device_class_name),
        )
        if not request.device_class_name:
            faults.append("for no class")
        elif request.allocation_mode != "ExactCount":
            faults.append(f"that use allocationMode {request.allocation_mode}")
        elif not driver:
            faults.append(f"for {request.device_class_name}, which is not a class of whole GPUs")
        elif driver not in self._drivers:
            faults.append(f"for {driver}, whose ResourceSlices are not in the dump")
        elif driver in self._not_local:
            faults.append(f"for {driver}, whose devices are not each on one node")
        return faults


def _unknown_keys(part: api.DeviceClaim | api.DeviceRequest) -> list[str]:
    return [f"that use {key}" for key, value in (part.model_extra or {}).items() if value]


def _cards_by_class(requests: Iterable[api.DeviceRequest]) -> Counter[str]:
    counts = Counter[str]()
    for request in requests:
        counts[request.device_class_name] += request.count
    return counts


def _claim_ids(pod: api.Pod) -> list[str]:
    names = [c.resource_claim_name for c in (*pod.spec.resource_claims, *pod.generated_claims)]
    return [
        pod.metadata.qualified(name) for name in dict.fromkeys([*names, pod.extended_claim]) if name
    ]


def _driver_of(device_class: api.DeviceClass, name: str) -> str:
    """The driver whose whole cards the class selects, if it selects just those."""
    text = "&&".join(selector.expression for selector in device_class.selectors)
    terms = [term.strip("()") for term in re.sub(r"\s", "", text).replace('"', "'").split("&&")]
    drivers = {found[1] for term in terms if (found := _OF_DRIVER.fullmatch(term))}
    if not text and name == _NVIDIA:
        return name
    is_understood = all(_OF_DRIVER.fullmatch(t) or _OF_TYPE_GPU.fullmatch(t) for t in terms)
    if len(drivers) != 1 or not is_understood:
        return ""
    [driver] = drivers
    return driver if "gpu" in driver else ""


def _hardware(device: api.Device) -> set[str]:
    """Names that a card has in common with its MIG slices and its passthrough form."""
    counters = {counters.counter_set for counters in device.consumes_counters}
    return {*counters, device.text("uuid"), device.text("parentUUID")} - {""}
