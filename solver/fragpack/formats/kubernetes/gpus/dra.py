"""Dynamic resource allocation: what pods' claims ask of the supply, and what they hold."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache

from fragpack.formats.kubernetes import api
from fragpack.formats.kubernetes.drafts import Draft
from fragpack.formats.kubernetes.dump import Dump
from fragpack.formats.kubernetes.eligibility import Selectors
from fragpack.formats.kubernetes.gpus import dra_capacity, dra_cards, schemes
from fragpack.formats.kubernetes.gpus.cards import CardType, NodeCards
from fragpack.formats.kubernetes.gpus.cuts import UNCUT
from fragpack.formats.kubernetes.gpus.dra_asks import ClaimReader, claim_ids
from fragpack.formats.kubernetes.gpus.dra_counts import count_devices
from fragpack.formats.kubernetes.gpus.dra_fit import ClaimFit
from fragpack.formats.kubernetes.gpus.dra_grants import Grants, grants_of
from fragpack.formats.kubernetes.gpus.dra_supply import DeviceId, DeviceSupply
from fragpack.formats.kubernetes.gpus.shares import CardShare, GpuRequest, Way
from fragpack.formats.kubernetes.gpus.ways import NO_WAY, Ways
from fragpack.formats.kubernetes.policy.disruption import belongs_to_node
from fragpack.formats.notes import Notes


class Devices:
    def __init__(self, dump: Dump, drafts: Collection[Draft], notes: Notes) -> None:
        self._dump, self._notes, self._reader = dump, notes, ClaimReader(dump)
        self._claims = dump.all(api.ResourceClaim)
        self.extended_resources = extended = self._reader.class_of_resource.keys()
        users = [
            d
            for d in drafts
            if d.pod.spec.resource_claims
            or d.pod.extended_claim
            or (extended and not extended.isdisjoint(d.request))
        ]
        self._sharers: dict[str, list[Draft]] = defaultdict(list)
        """By claim. The first, which runs if any does, stands for its devices."""
        for draft in sorted(users, key=lambda draft: not draft.host):
            for id in claim_ids(draft.pod):
                self._sharers[id].append(draft)
        asked = {d: self._reader.asked(d.pod, d.request, self._of_others(d)) for d in users}
        asks = {ask for each in set(asked.values()) for own in each.requests for ask in own}
        running = {id for id, sharers in self._sharers.items() if sharers[0].host}
        self._supply = supply = DeviceSupply(dump, self._reader, asks, running)
        grants = {each: grants_of(each, supply) for each in set(asked.values())}
        self._grants = {draft: grants[each] for draft, each in asked.items()}
        self._resource_of = {
            supply.driver_of_class(name): found.extended_resource_name
            for name, found in dump.all(api.DeviceClass).items()
            if found.extended_resource_name in schemes.PLUGIN_RESOURCES
            and supply.is_of_whole_cards(name)
        }
        self.others: Mapping[str, Mapping[str, int]] = {}
        """What each node has of the devices other than GPUs that are claimed."""
        self.with_tainted_cards = frozenset[str]()
        """The nodes that offer such cards, for the sake of claims that tolerate them."""

    def _of_others(self, draft: Draft) -> list[str]:
        return [id for id in claim_ids(draft.pod) if self._sharers[id][0] is not draft]

    def _results(self, claim_id: str) -> list[api.AllocatedDevice]:
        results = self._claims[claim_id].results if claim_id in self._claims else ()
        return [result for result in results if not result.admin_access]

    def cards_of(self, node: api.V1Node) -> NodeCards | None:
        if (cards := dra_cards.cards_of(self._supply, node)) is None:
            return None
        resource = self._resource_of.get(cards.type.driver, "")
        return replace(cards, type=cards.type._replace(resource=resource))

    def add_claims(
        self, cards: Mapping[str, NodeCards], askers: Collection[Draft]
    ) -> tuple[dict[str, NodeCards], set[str]]:
        """Give pods their requests and holdings. `askers` ask for GPUs without a claim.

        Return the cards as they are then offered, and the nodes whose holdings are not known.
        """
        every = {grant for own in self._grants.values() for grant in own.options}
        fit = ClaimFit(self._supply, cards, every)
        self._open_cards(fit)
        ways_of = cache(lambda grants: _ways(grants, fit, self._supply))
        unknown, held = set(), {}
        for draft, grants in self._grants.items():
            asked = self._add_request(draft, grants)
            if asked and not (grants.faults or (draft.host and grants.is_open)):
                self._add_ways(draft, grants, ways_of(grants))
            if draft.host:
                own = (id for id in claim_ids(draft.pod) if self._sharers[id][0] is draft)
                results = [result for id in own for result in self._results(id)]
                held[draft] = set(map(DeviceId.of, results))
                if not self._add_holding(draft, results, asked, cards.get(draft.host)):
                    unknown.add(draft.host)
        others = {d: own.others for d, own in self._grants.items() if own.others}
        self.others = count_devices(self._supply, others, held)
        return self._with_claim_units(fit, askers), unknown

    def _open_cards(self, fit: ClaimFit) -> None:
        waiting = [(d, own) for d, own in self._grants.items() if not d.host and own.are_for_cards]
        if not waiting:
            return
        allowed = Selectors(self._dump.nodes).allowed_nodes
        cordoned = {name for name, node in self._dump.nodes.items() if node.unschedulable}
        alike = Counter((own, allowed(d)) for d, own in waiting if not (own.faults or d.gpus))
        for (grants, nodes), count in alike.items():
            fit.open_for(grants.options, nodes - cordoned, count)
        self.with_tainted_cards = fit.with_tainted_cards()
        for name in fit.reopened:
            reading = "where waiting claims accept only some cards: just those are offered"
            self._notes.untidy("node", name, reading)

    def _add_request(self, draft: Draft, grants: Grants) -> bool:
        """Return whether its claims ask for GPUs."""
        faults = [*grants.faults, *self._add_sharing(draft)]
        if grants.are_for_cards and draft.gpus:
            faults.append("beside another request for GPUs")
        draft.unmodelled += tuple(f"DRA resource claims {fault}" for fault in faults)
        draft.needs_scheduler |= bool(draft.pod.spec.resource_claims or grants.options[0])
        draft.picks_cards = grants.picks_cards
        draft.compute_domain = self._reader.compute_domain_of(draft.pod)
        if grants.is_cut_short and not draft.host:
            reading = "with a firstAvailable request that is not modelled: only earlier ones count"
            self._notes.untidy("pending pod", draft.id, reading)
        for key in () if draft.host else grants.taints:
            reading = f"kept from the devices that have the taint {key!r}"
            self._notes.untidy("pending pod", draft.id, reading)
        draft.request = draft.request | dict(grants.charges)
        if draft.host and grants.is_open:
            # Only its allocation says what it holds, and a replacement may get something else.
            draft.can_move = False
        elif grants.are_for_cards and not draft.gpus:
            draft.gpus = self._supply.request_of(grants.options[0])
            return True
        return grants.are_for_cards and not draft.gpus

    def _add_sharing(self, draft: Draft) -> Iterator[str]:
        """Yield the faults."""
        if any(claim.resource_claim_name for claim in draft.pod.spec.resource_claims):
            # The claim outlives the pod, and could take a replacement back to the same cards.
            draft.can_move = False
        for id in claim_ids(draft.pod):
            first, is_shared = self._sharers[id][0], len(self._sharers[id]) > 1
            if draft.host:
                if is_shared:
                    draft.keep_in_place()  # Its devices are free only once all have gone.
            elif first.host and id not in self._claims:
                yield "that are not in the dump"
            elif first.host:
                draft.require(api.Requirement(api.NODE_NAME, "In", (first.host,)))
            elif self._results(id):
                yield "that are allocated already"
            elif is_shared:
                draft.shared_claim = draft.shared_claim or id
                if self._sharers[draft.shared_claim] != self._sharers[id]:
                    yield "that it shares with several sets of pods"

    def _add_ways(self, draft: Draft, grants: Grants, ways: Ways) -> None:
        draft.ways, draft.tries_in_order = ways or NO_WAY, len(grants.options) > 1 and bool(ways)
        draft.claim_request, draft.claim_has_config = grants.mig_request, grants.has_config
        if ways and not draft.tries_in_order:
            draft.gpus = ways[-1].request or draft.gpus
        if not (ways or draft.host):
            reading = "with a claim that no node is sure to grant: not placed"
            self._notes.untidy("pending pod", draft.id, reading)

    def _add_holding(
        self,
        draft: Draft,
        results: Sequence[api.AllocatedDevice],
        asked: bool,
        cards: NodeCards | None,
    ) -> bool:
        """Return whether it is known which of its node's cards it holds."""
        supply, ids = self._supply, claim_ids(draft.pod)
        pieces = supply.pieces.get(draft.host)
        on_node = list(pieces or supply.whole_cards(draft.host))
        of_gpus = [result for result in results if supply.is_gpu_driver(result.driver)]
        held = [(id, result) for result in of_gpus if (id := DeviceId.of(result)) in on_node]
        is_allocated = ids and all(id in self._claims and self._claims[id].results for id in ids)
        if held:
            draft.gpus = draft.gpus or GpuRequest(schemes.DRA, held[0][0].driver, len(held))
            is_read = cards and cards.type.scheme == schemes.DRA
            if is_read and pieces:
                draft.instances = tuple(pieces[id] for id, _ in held)
                # Only an allocation would send a replacement to the card that is planned.
                draft.can_move &= bool(draft.claim_request) and not draft.claim_has_config
            elif is_read:
                units = Counter[int]()
                for id, result in held:
                    device = supply.devices[id]
                    units[on_node.index(id)] += dra_capacity.units_of(
                        device, result.consumed_capacity
                    )
                    # Nothing chooses the card of a replacement's share.
                    draft.can_move &= not device.allow_multiple_allocations
                draft.assignment = {card: (CardShare.of_units(n), 1) for card, n in units.items()}
        elif is_allocated and asked:
            draft.gpus, draft.ways = None, ()
        is_unstated = (asked and is_allocated) or draft.claim_request
        if len(held) < len(of_gpus) or (is_unstated and not (draft.instances or draft.assignment)):
            draft.keep_in_place()
            reading = "holding a GPU that is none of its node's cards: kept in place"
            self._notes.untidy("running pod", draft.id, reading)
        if not (held or on_node):
            # A claim may take a card behind the back of the node's device plugin.
            is_unseen = draft.unmodelled and not (is_allocated or draft.gpus)
            return not (of_gpus or (is_unseen and not belongs_to_node(draft.pod)))
        if held or is_allocated:
            return True
        may_hold = draft.unmodelled or (asked and not draft.gpus)
        return not (may_hold or (pieces and draft.gpus))

    def _with_claim_units(self, fit: ClaimFit, askers: Collection[Draft]) -> dict[str, NodeCards]:
        """Shares of one size fit wherever the scheduler puts them, so all count as the largest."""
        shared = {name: own.type for name, own in fit.cards.items() if own.type.claim_units}
        if not shared:
            return fit.cards
        by_resource = {draft.gpus.resource for draft in askers if draft.gpus and not draft.host}
        waiting = {(own, d.ways) for d, own in self._grants.items() if not d.host and d.ways}
        units: dict[CardType, int] = {}
        for name, kind in shared.items():
            suited = (own for own, ways in waiting if any(name in way.nodes for way in ways))
            sizes = [fit.units_on(grant, name) for own in suited for grant in own.options]
            sizes += [schemes.WHOLE_CARD] * (kind.resource in by_resource)
            units[kind] = max([units.get(kind, 0), *sizes])
        return fit.cards | {
            name: replace(fit.cards[name], type=kind._replace(claim_units=units[kind]))
            for name, kind in shared.items()
            if units[kind]
        }


def _ways(grants: Grants, fit: ClaimFit, supply: DeviceSupply) -> Ways:
    if len(grants.options) == 1:
        return fit.ways(grants.options[0])
    ways, unsure = [], set[str]()
    for grant in grants.options:
        nodes = {node for way in fit.ways(grant) if way.profile == UNCUT for node in way.nodes}
        if nodes - unsure:
            ways.append(Way(UNCUT, frozenset(nodes - unsure), supply.request_of(grant)))
        unsure |= fit.unsure_nodes(grant)
    return tuple(dict.fromkeys(ways))
