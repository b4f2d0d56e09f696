"""Dynamic resource allocation: what pods' claims ask of the supply, and what they hold."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from dataclasses import replace
from functools import cache, reduce
from itertools import islice, product, takewhile
from operator import or_

from fragpack.formats.kubernetes import api
from fragpack.formats.kubernetes.drafts import Draft
from fragpack.formats.kubernetes.dump import Dump
from fragpack.formats.kubernetes.gpus import schemes
from fragpack.formats.kubernetes.gpus.cards import NodeCards
from fragpack.formats.kubernetes.gpus.cuts import UNCUT
from fragpack.formats.kubernetes.gpus.dra_supply import DeviceId, DeviceSupply
from fragpack.formats.kubernetes.gpus.shares import WHOLE, GpuRequest
from fragpack.formats.kubernetes.gpus.ways import Ways, as_ways
from fragpack.formats.notes import Notes
from fragpack.model.fields import MAX_SHAPES

_NVIDIA = "gpu.nvidia.com"
_Selectors = tuple[str, ...]
# For a dump without DeviceClasses: those that NVIDIA's driver installs.
_USUAL_CLASSES: dict[str, _Selectors] = {
    name: (f"device.driver == '{_NVIDIA}' && device.attributes['{_NVIDIA}'].type == '{kind}'",)
    for name, kind in {_NVIDIA: "gpu", "mig.nvidia.com": "mig"}.items()
}


class Devices:
    def __init__(self, dump: Dump, drafts: Collection[Draft], notes: Notes) -> None:
        self._notes = notes
        self._dump, self._claims = dump, dump.all(api.ResourceClaim)
        self._users = [d for d in drafts if d.pod.spec.resource_claims or d.pod.extended_claim]
        self._user_counts = Counter(id for d in self._users for id in _claim_ids(d.pod))
        self._supply = DeviceSupply(dump)
        self._allocated = {device for id in self._claims for device in self._results(id)}
        running = (id for d in self._users if d.host for id in _claim_ids(d.pod))
        self._unheld = self._allocated.difference(*map(self._results, running))
        self._classes = classes = dump.all(api.DeviceClass)
        self._selectors_of_class = _USUAL_CLASSES | {
            name: tuple(selector.expression for selector in found.selectors)
            for name, found in classes.items()
            if found.selectors or name not in _USUAL_CLASSES
        }
        self._cards: Mapping[str, NodeCards] = {}
        self._driver_of, self._ways_of = cache(self._find_driver), cache(self._find_ways)
        self._instances_of = cache(self._find_instances)
        self._resource_of = {
            self._driver_of(name): found.extended_resource_name
            for name, found in classes.items()
            if found.extended_resource_name in schemes.PLUGIN_RESOURCES
            and self._is_of_whole_cards(name)
        }
        sources = (self._source(c, d.pod) for d in self._users for c in d.pod.spec.resource_claims)
        requests = (request for source in sources if source for request in source.devices.requests)
        asked = set(map(self._selectors, requests)) if self._supply.instances else set()
        self._wanted = set[DeviceId]().union(*map(self._instances_of, asked))

    def _results(self, claim_id: str) -> list[DeviceId]:
        results = self._claims[claim_id].results if claim_id in self._claims else ()
        return [DeviceId(r.driver, r.pool, r.device) for r in results if not r.admin_access]

    def _selectors(self, request: api.DeviceRequest) -> _Selectors:
        of_class = self._selectors_of_class.get(request.device_class_name, ("false",))
        return (*of_class, *(selector.expression for selector in request.selectors))

    def _find_driver(self, class_name: str) -> str:
        """The driver of the GPUs that the class selects, if it selects just those of one."""
        selected = self._supply.selected(self._selectors_of_class.get(class_name, ("false",)))
        drivers = {id.driver for id in selected or ()}
        return min(drivers) if len(drivers) == 1 and drivers <= self._supply.drivers else ""

    def _is_of_whole_cards(self, class_name: str) -> bool:
        """Whether the class selects every whole card of its driver, and no instance."""
        driver, supply = self._driver_of(class_name), self._supply
        selected = supply.selected(self._selectors_of_class[class_name]) or set()
        cards = (id for node in supply.on_node for id in supply.whole_cards(node))
        has_all = all(id in selected for id in cards if id.driver == driver)
        return has_all and supply.instances.isdisjoint(selected)

    def _find_instances(self, selectors: _Selectors) -> Set[DeviceId]:
        return self._supply.instances.intersection(self._supply.selected(selectors) or ())

    def _find_ways(self, requests: frozenset[_Selectors]) -> Ways:
        """A node counts for a profile if every request would take any device that it has of it."""
        found = [self._supply.selected(selectors) or set() for selectors in requests]
        nodes = defaultdict(set)
        for name, cards in self._cards.items():
            if cards.type.scheme != schemes.DRA:
                continue
            devices = defaultdict(list)
            if cards.cut:
                for id, piece in self._supply.pieces[name].items():
                    if piece.is_plain:
                        devices[piece.profile].append(id)
            else:
                devices[UNCUT] = self._supply.whole_cards(name)
            for profile, ids in devices.items():
                if all(id in selected for selected in found for id in ids):
                    nodes[profile].add(name)
        return as_ways(nodes)

    def _takes_any_card(self, request: api.DeviceRequest) -> bool:
        """Whether it asks for whole cards only, and is content with all that its driver has."""
        selectors = self._selectors(request)
        of_driver = (f"device.driver == {self._driver_of(request.device_class_name)!r}",)
        own, every = (self._ways_of(frozenset([each])) for each in (selectors, of_driver))
        is_any = dict(own).get(UNCUT) == dict(every).get(UNCUT)
        return is_any and not self._instances_of(selectors)

    def cards_of(self, node: api.V1Node) -> NodeCards | None:
        cards = self._supply.cards_of(node, self._allocated, self._unheld, self._wanted)
        if cards is None:
            return None
        resource = self._resource_of.get(cards.type.driver, "")
        return replace(cards, type=cards.type._replace(resource=resource))

    def add_claims(self, cards: Mapping[str, NodeCards]) -> set[str]:
        """Give pods their requests and holdings. Return the nodes whose holdings are not known."""
        self._cards = cards
        unknown, counted = set(), set[DeviceId]()
        for draft in self._users:
            asked = self._add_request(draft) if draft.pod.spec.resource_claims else 0
            if not draft.host:
                continue
            ids, pieces = _claim_ids(draft.pod), self._supply.pieces.get(draft.host)
            on_node = list(pieces or self._supply.whole_cards(draft.host))
            held = [d for id in ids for d in self._results(id) if d in on_node and d not in counted]
            counted.update(held)
            if held:
                draft.gpus = draft.gpus or GpuRequest(schemes.DRA, held[0].driver, len(held))
                is_read = draft.host in cards and cards[draft.host].type.scheme == schemes.DRA
                if is_read and pieces:
                    draft.instances = tuple(pieces[device] for device in held)
                    # Only an allocation would send a replacement to the card that is planned.
                    draft.can_move &= bool(draft.claim_request) and not draft.claim_has_config
                elif is_read:
                    draft.assignment = {on_node.index(device): (WHOLE, 1) for device in held}
            elif ids and all(id in self._claims and self._claims[id].results for id in ids):
                if asked:
                    draft.gpus = None  # A pod that shares the claim holds them.
            elif on_node and (pieces or draft.unmodelled or not draft.gpus):
                unknown.add(draft.host)
            if draft.claim_request and not (draft.instances or draft.assignment):
                draft.keep_in_place()  # Its job does not say what it holds.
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
            draft.claim_has_config |= bool(source.devices.config)
            for request in source.devices.requests:
                options = self._options(request, draft)
                has_choice |= len(request.first_available) > 1
                faults += self._faults(options[0], is_choice=bool(request.first_available))
                faults += _unknown_keys(request) if request.first_available else ()
                choices.append(options)
        for id in _claim_ids(pod):
            if self._user_counts[id] > 1:
                faults.append("that other pods share")
            elif not draft.host and self._results(id):
                faults.append("that are allocated already")
        # The scheduler tries all the alternatives of a later request before an earlier one's next.
        grants = [_cards_by_class(each) for each in islice(product(*choices), MAX_SHAPES + 1)]
        drivers = [set(map(self._driver_of, grant)) for grant in grants]
        if len(grants) > MAX_SHAPES:
            faults.append(f"with more than {MAX_SHAPES} alternatives")
        if not faults and any(len(own) > 1 or (own and draft.gpus) for own in drivers):
            faults.append("beside another request for GPUs")
        if choices and not faults:
            faults += self._add_ways(draft, [options[0] for options in choices], has_choice)
        draft.unmodelled += tuple(f"DRA resource claims {fault}" for fault in faults)
        draft.needs_scheduler = True
        counts = [sum(n for c, n in grant.items() if self._driver_of(c)) for grant in grants]
        if not counts[0] or draft.gpus:
            return 0
        # A ResourceQuota is charged for the largest alternative of each class.
        most = reduce(or_, grants)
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

    def _add_ways(
        self, draft: Draft, requests: Sequence[api.DeviceRequest], has_choice: bool
    ) -> list[str]:
        """Return the faults."""
        if has_choice:
            return [fault for each in requests for fault in self._faults(each, is_choice=True)]
        selectors = frozenset(map(self._selectors, requests))
        if any(map(self._instances_of, selectors)):
            if len(requests) > 1 or len(draft.pod.spec.resource_claims) > 1:
                return ["for MIG devices, beside another request"]
            draft.claim_request = requests[0].name
            of_class = self._classes.get(requests[0].device_class_name)
            draft.claim_has_config |= bool(of_class and of_class.config)
        draft.ways = self._ways_of(selectors)
        if not draft.ways:
            return ["that select no device, only some of a node's, or only such as +me profiles"]
        return []

    def _options(self, request: api.DeviceRequest, draft: Draft) -> Sequence[api.DeviceRequest]:
        """Its alternatives, up to one that is not modelled: the scheduler might take that one."""
        first, *later = request.first_available or (request,)
        known = list(takewhile(lambda option: not self._faults(option, is_choice=True), later))
        if len(known) < len(later) and not (draft.host or self._faults(first, is_choice=True)):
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

    def _faults(self, request: api.DeviceRequest, *, is_choice: bool) -> list[str]:
        faults, name = _unknown_keys(request), request.device_class_name
        driver = self._driver_of(name)
        if not name:
            faults.append("for no class")
        elif request.allocation_mode != "ExactCount":
            faults.append(f"that use allocationMode {request.allocation_mode}")
        elif not request.count:
            faults.append("for no device")
        elif not self._supply.drivers:
            faults.append(f"for {name}, whose ResourceSlices are not in the dump")
        elif self._supply.selected(self._selectors(request)) is None:
            faults.append("with a selector that cannot be evaluated")
        elif not driver:
            faults.append(f"for {name}, which is not a class of GPUs that the dump has")
        elif driver in self._supply.not_local:
            faults.append(f"for {driver}, whose devices are not each on one node")
        elif is_choice and not self._takes_any_card(request):
            faults.append("that use firstAvailable with selectors or MIG devices")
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
