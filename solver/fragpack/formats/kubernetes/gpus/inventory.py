"""The cards of a whole cluster, what its pods ask of them, and which ones they hold."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from fragpack.formats.kubernetes import api
from fragpack.formats.kubernetes.drafts import Draft
from fragpack.formats.kubernetes.dump import Dump
from fragpack.formats.kubernetes.gpus import schemes
from fragpack.formats.kubernetes.gpus.asking import gpu_request
from fragpack.formats.kubernetes.gpus.cards import (
    CardType,
    NodeCards,
    counted_cards,
    name_types,
    register_of,
    registered_cards,
)
from fragpack.formats.kubernetes.gpus.dra import Devices
from fragpack.formats.kubernetes.gpus.holdings import GpuOccupancy, assignment_of, occupy
from fragpack.formats.kubernetes.gpus.shares import CardShare, scale_for
from fragpack.formats.notes import Notes


class Inventory:
    def __init__(
        self, dump: Dump, drafts: Collection[Draft], hami_resource: str, notes: Notes
    ) -> None:
        self._notes = notes
        self._virtual = (replace(schemes.HAMI, count=hami_resource), schemes.VOLCANO)
        self.resources = schemes.GPU_RESOURCES | {hami_resource}
        """Those that become slots and shares of slots."""
        devices = Devices(dump, drafts, notes)
        found = {name: self._cards_of(node, devices) for name, node in dump.nodes.items()}
        self.cards = {name: cards for name, cards in found.items() if cards}
        for draft in drafts:
            draft.gpus = gpu_request(draft.pod, draft.request, self._virtual, notes)
            if draft.gpus and len(draft.gpus.shares) > 1:
                draft.unmodelled += ("GPU shares in several containers",)
        self._not_known = devices.add_claims(self.cards)
        for draft in drafts:
            if draft.gpus and draft.assignment is None and (cards := self.cards.get(draft.host)):
                draft.assignment = assignment_of(draft.pod, draft.gpus, cards, notes)
        self._choose_scales(drafts)
        self.type_names = name_types(own.type for own in self.cards.values())
        self.gpu_types = {node: self.type_names[own.type] for node, own in self.cards.items()}

    def _cards_of(self, node: api.V1Node, devices: Devices) -> NodeCards | None:
        for scheme in self._virtual:
            if (register := register_of(node, scheme)) is not None:
                cards = registered_cards(register, node, scheme, self._notes)
                break
        else:
            cards = counted_cards(node, self._notes)
        name = node.metadata.name
        if claimed := devices.cards_of(node):
            if cards and any(cards.usable) and not claimed.type.resource:
                reading = "with both a device plugin and ResourceSlices: the plugin's cards count"
                self._notes.untidy("node", name, reading)
            else:
                cards = claimed
        if cards is not None and not all(cards.usable):
            self._notes.untidy(
                "node", name, "with unhealthy or withheld cards: those take no new pods"
            )
        return cards

    def _choose_scales(self, drafts: Collection[Draft]) -> None:
        requests = {draft.gpus for draft in drafts if draft.gpus}
        held: dict[CardType, set[CardShare]] = defaultdict(set)
        for draft in drafts:
            if draft.gpus and (cards := self.cards.get(draft.host)):
                assigned = [share for share, _ in (draft.assignment or {}).values()]
                held[cards.type].update(assigned or draft.gpus.shares)
        scaled = {}
        for kind in {own.type for own in self.cards.values()}:
            asked = {
                share for request in requests if request.units_on(kind) for share in request.shares
            }
            sizes = [share.memory_on(kind) for share in asked | held[kind]]
            scaled[kind] = kind._replace(scale=scale_for(kind.divisible_memory, sizes))
        self.cards = {name: replace(own, type=scaled[own.type]) for name, own in self.cards.items()}

    def occupancy(self, node: str, hosted: Sequence[Draft]) -> GpuOccupancy:
        on_gpus = [(draft.pod, draft.gpus, draft.assignment) for draft in hosted if draft.gpus]
        if node not in self.cards:
            for pod, _, _ in on_gpus:
                self._notes.untidy(
                    "running pod", pod.id, "on a node that shows no GPU: kept in place"
                )
            return GpuOccupancy(pinned={pod.id for pod, _, _ in on_gpus})
        cards = self.cards[node]
        others = {name for draft in hosted for name in draft.request} - self.resources
        if any(map(_is_part_of_a_card, others)) or node in self._not_known:
            reading = "where a pod holds cards in a way that is not read: they take no new pods"
            self._notes.untidy("node", node, reading)
            closed = replace(cards, usable=(False,) * len(cards.usable))
            return replace(occupy(closed, on_gpus, self._notes), overcommitted=False)
        return occupy(cards, on_gpus, self._notes)

    def counted_resources(self, drafts: Collection[Draft]) -> set[str]:
        """Those that some pod asks for, and that slots do not stand for."""
        asked = {"cpu", "memory", "pods"}.union(*(draft.request for draft in drafts))
        as_slots = set(self.resources)
        if any(kind.shared_tasks for kind in self.type_names):
            as_slots.remove(schemes.SHARED_GPU)  # Only a count keeps these off the whole cards.
        return {name for name in asked - as_slots if not name.endswith(schemes.CLASS_SUFFIX)}

    def labels(self, node: str) -> dict[str, str]:
        """What an export needs to know in order to name a card, or to leave that to a scheduler."""
        if (cards := self.cards.get(node)) is None:
            return {}
        if cards.type.scheme == schemes.PLUGIN:
            replicas = cards.type.replicas
            return {schemes.REPLICAS_LABEL: str(replicas)} if replicas > 1 else {}
        ids = {schemes.CARD_IDS_LABEL: ",".join(cards.ids)} if cards.ids else {}
        return {schemes.SCHEME_LABEL: cards.type.scheme} | ids


def _is_part_of_a_card(resource: str) -> bool:
    return ("gpu" in resource or "cuda" in resource) and not resource.endswith(schemes.CLASS_SUFFIX)
