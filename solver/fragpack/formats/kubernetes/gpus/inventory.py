"""The cards of a whole cluster, what its pods ask of them, and which ones they hold."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from shlex import quote

from fragpack.formats.kubernetes import api
from fragpack.formats.kubernetes.drafts import Draft
from fragpack.formats.kubernetes.dump import Dump
from fragpack.formats.kubernetes.gpus import cuts, hami_mig, plugin_mig, schemes
from fragpack.formats.kubernetes.gpus.asking import gpu_request, unread_shares, virtual_request
from fragpack.formats.kubernetes.gpus.cards import (
    CardType,
    NodeCards,
    Registered,
    counted_cards,
    name_types,
    register_of,
    registered_cards,
)
from fragpack.formats.kubernetes.gpus.dra import Devices
from fragpack.formats.kubernetes.gpus.holdings import (
    GpuOccupancy,
    assignment_of,
    occupy,
    occupy_cut,
)
from fragpack.formats.kubernetes.gpus.layout_needs import needed_layouts
from fragpack.formats.kubernetes.gpus.schedulers import Schedulers
from fragpack.formats.kubernetes.gpus.shares import CardShare, GpuRequest, scale_for
from fragpack.formats.kubernetes.gpus.side_doors import SideDoor, side_doors
from fragpack.formats.kubernetes.gpus.ways import NO_WAY, add_ways
from fragpack.formats.notes import Notes
from fragpack.model.geometry_faults import nearest_names


class Inventory:
    def __init__(
        self,
        dump: Dump,
        drafts: Collection[Draft],
        hami_resource: str,
        notes: Notes,
        *,
        recut: bool,
        harmless: tuple[str, ...],
    ) -> None:
        self._notes = notes
        self._virtual = (replace(schemes.HAMI, count=hami_resource), schemes.VOLCANO)
        self.resources = schemes.GPU_RESOURCES | {hami_resource}
        """Those that become slots and shares of slots."""
        self.hosted = hosted = defaultdict[str, list[Draft]](list)
        """The pods by node. Those that wait are under the empty name."""
        for draft in drafts:
            hosted[draft.host].append(draft)
            draft.gpus = gpu_request(draft.pod, draft.request, self._virtual, notes)
        askers = [draft for draft in drafts if draft.gpus]
        doors = {d: used for d in drafts if not d.gpus and (used := side_doors(d.pod, harmless))}
        in_use = {d.host for d in drafts if d in doors or _has_gpu(d)} if recut else set()
        self.geometries = cuts.GeometryNames()
        self._needed = needed_layouts(hosted[""], dump.nodes) if recut else {}
        devices = Devices(dump, drafts, notes)
        self.resources |= set(devices.extended_resources)
        found = {
            name: self._cards_of(node, devices, recut and name not in in_use)
            for name, node in dump.nodes.items()
        }
        self.cards = {name: self._named(cards) for name, cards in found.items() if cards}
        schedulers = Schedulers(askers, dump.nodes, self.cards)
        self._settle_requests(askers, schedulers)
        self.cards, self._not_known = devices.add_claims(self.cards, askers)
        self._other_devices = devices.others
        self._withhold_unasked_use(doors)

        def barred_nodes(scheduler: str, request: GpuRequest) -> frozenset[str]:
            return schedulers.barred_nodes(scheduler, request) | devices.with_tainted_cards

        add_ways(drafts, dump.nodes, self.cards, barred_nodes)
        self._note_missing_profiles(hosted[""], dump.nodes.values())
        for name, own in self.cards.items():
            self._keep_unsure_holders(own.type, hosted[name])
        self._of_cut_nodes = {
            name: self._occupy_cut(name, hosted[name]) for name, c in self.cards.items() if c.cut
        }
        for draft in drafts:
            cards = self.cards.get(draft.host)
            if draft.gpus and draft.assignment is None and cards and not cards.cut:
                draft.assignment = assignment_of(draft.pod, draft.gpus, cards, notes)
        self._choose_scales(drafts)
        self.type_names = name_types(own.type for own in self.cards.values())
        self.gpu_types = {node: self.type_names[own.type] for node, own in self.cards.items()}

    def _settle_requests(self, askers: Collection[Draft], schedulers: Schedulers) -> None:
        """What a request means depends on the pod's scheduler, and on the cluster's cards."""
        hami, kinds = self._virtual[0], {own.type for own in self.cards.values()}
        settled = cache(lambda request: request.settled_for(kinds))
        for draft in askers:
            pod, request = draft.pod, draft.gpus
            if (
                request
                and request[:2] == (schemes.PLUGIN, hami.count)
                and schedulers.gives_to_hami(pod)
            ):
                request = virtual_request(pod, hami)
            if not request or request.scheme == schemes.PLUGIN:
                continue
            draft.gpus = settled(request) if len(request.shares) > 1 else request
            draft.unmodelled += unread_shares(pod, request)
            if not schedulers.hands_out(pod, request):
                draft.ways = NO_WAY
                cause = f"asking for {request.scheme} shares, which its scheduler does not hand out"
                self._notes.untidy("pod", draft.id, f"{cause}: not placed or moved")

    def _note_missing_profiles(self, waiting: Sequence[Draft], nodes: Iterable[api.V1Node]) -> None:
        asked = set[str]().union(*(draft.request for draft in waiting)) - self.resources
        if not (asked := {name for name in asked if name.startswith(schemes.MIG_PREFIX)}):
            return
        offered = {schemes.MIG_PREFIX + p for n in nodes for p in plugin_mig.counted_instances(n)}
        offered.update(*(own.cut.resources for own in self.cards.values() if own.cut))
        hints = {name: nearest_names(name, offered) if offered else "" for name in asked - offered}
        for draft in waiting if hints else ():
            for name in sorted(hints.keys() & draft.request.keys()):
                reading = f"asking for {name}, which no node offers{hints[name]}"
                self._notes.untidy("pending pod", draft.id, reading)

    def _keep_unsure_holders(self, kind: CardType, hosted: Sequence[Draft]) -> None:
        if len(kind.models) > 1:
            for draft in hosted:
                draft.can_move &= not draft.gpus  # Another card of this type may be another model.

    def _withhold_unasked_use(self, doors: Mapping[Draft, list[SideDoor]]) -> None:
        for draft, own in doors.items():
            asked = (name for name in draft.request if name not in self.resources)
            if draft.instance_count or any(map(schemes.is_part_of_a_card, asked)):
                continue
            draft.unmodelled += tuple(
                f"a GPU that it does not ask for, by {door.what} "
                f"(if it uses none, add --harmless {quote(door.key)})"
                for door in own
            )
            if draft.host in self.cards:
                self._close(draft.host, {card for door in own for card in door.cards})

    def _close(self, node: str, ids: set[str]) -> None:
        """Only where a pin chooses the card can new pods be kept off some of a node's."""
        cards = self.cards[node]
        if cards.type.scheme in schemes.VIRTUAL and not cards.cut and ids.issubset(cards.ids):
            usable = (ok and id not in ids for ok, id in zip(cards.usable, cards.ids, strict=True))
            self.cards[node] = replace(cards, usable=tuple(usable))
            reading = "where a pod holds a card without asking: that card takes no new pods"
            self._notes.untidy("node", node, reading)
        else:
            self._not_known.add(node)

    def _cards_of(self, node: api.V1Node, devices: Devices, may_cut: bool) -> NodeCards | None:
        name, claimed = node.metadata.name, devices.cards_of(node)
        for scheme in self._virtual:
            if (register := register_of(node, scheme)) is not None:
                cards = self._registered(register, node, scheme)
                break
        else:
            cards = self._of_plugin(node, may_cut and not claimed)
        if claimed:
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

    def _registered(
        self, register: list[Registered], node: api.V1Node, scheme: schemes.VirtualGpus
    ) -> NodeCards | None:
        cards = registered_cards(register, node, scheme, self._notes)
        if not cards or all(card.mode != "mig" for card in register):
            return cards
        if cut := hami_mig.cut_cards(register, cards):
            return cut
        rule = "with dynamic MIG on some cards only, or without placements: those take no new pods"
        self._notes.unmodelled("node", node.metadata.name, rule)
        pairs = zip(cards.usable, register, strict=True)
        return replace(cards, usable=tuple(ok and card.mode != "mig" for ok, card in pairs))

    def _of_plugin(self, node: api.V1Node, may_cut: bool) -> NodeCards | None:
        cards = counted_cards(node, self._notes)
        if cards and cards.type.scheme != schemes.PLUGIN:
            return cards
        if may_cut and (anew := plugin_mig.cards_to_cut(node, self._notes)):
            if node.metadata.name not in self._needed:
                return anew
            pod, cause = self._needed[node.metadata.name]
            self._notes.untidy("node", node.metadata.name, f"not cut anew, as {pod} {cause}")
        if cards and (sliced := plugin_mig.sliced_cards(node, cards, self._notes)):
            return sliced
        if not (cards and any(cards.usable)) and (mixed := plugin_mig.mixed_cards(node)):
            return mixed
        if plugin_mig.counted_instances(node):
            reading = "whose MIG instances are only counted: their cards do not show as GPUs"
            self._notes.untidy("node", node.metadata.name, reading)
        return cards

    def _named(self, cards: NodeCards) -> NodeCards:
        if not cards.cut:
            return cards
        name = self.geometries.name(cards.cut.geometry, cards.type.product)
        return replace(cards, type=cards.type._replace(geometry=name))

    def _occupy_cut(self, node: str, hosted: Sequence[Draft]) -> GpuOccupancy:
        cards = self.cards[node]
        if cards.type.scheme == schemes.PLUGIN:
            plugin_mig.deal_instances(cards, hosted)
        for draft in hosted:
            if draft.gpus and cards.type.scheme == schemes.HAMI.name:
                draft.instances = hami_mig.instances_of(draft.pod, cards)
            elif draft.gpus and not draft.instances:
                draft.instances = tuple(map(cuts.all_of, range(len(cards.usable))))
        if self._is_closed(node, hosted):
            cards = replace(cards, usable=(False,) * len(cards.usable))
        held = {draft.id: draft.instances for draft in hosted if draft.instances}
        occupancy, unlisted = occupy_cut(cards, held, self._notes)
        for draft in hosted:
            draft.holds_unlisted = draft.id in unlisted
        return occupancy

    def _choose_scales(self, drafts: Collection[Draft]) -> None:
        requests = {draft.gpus for draft in drafts if draft.gpus}
        held: dict[CardType, set[CardShare]] = defaultdict(set)
        for draft in drafts:
            if draft.gpus and (cards := self.cards.get(draft.host)):
                assigned = [share for share, _ in (draft.assignment or {}).values()]
                held[cards.type].update(assigned or [draft.gpus.share_on(cards.type)])
        scaled = {}
        for kind in {own.type for own in self.cards.values()}:
            asked = {request.share_on(kind) for request in requests if request.units_on(kind)}
            sizes = [share.memory_on(kind) for share in asked | held[kind]]
            scaled[kind] = kind._replace(scale=scale_for(kind.divisible_memory, sizes))
        self.cards = {name: replace(own, type=scaled[own.type]) for name, own in self.cards.items()}

    def occupancy(self, node: str, hosted: Sequence[Draft]) -> GpuOccupancy:
        occupancy = self._on_cards(node, hosted)
        occupancy.devices = self._other_devices.get(node, {})
        return occupancy

    def _on_cards(self, node: str, hosted: Sequence[Draft]) -> GpuOccupancy:
        if node in self._of_cut_nodes:
            return self._of_cut_nodes[node]
        on_gpus = [(draft.pod, draft.gpus, draft.assignment) for draft in hosted if draft.gpus]
        if node not in self.cards:
            for pod, _, _ in on_gpus:
                self._notes.untidy(
                    "running pod", pod.id, "on a node that shows no GPU: kept in place"
                )
            return GpuOccupancy(pinned={pod.id for pod, _, _ in on_gpus})
        cards = self.cards[node]
        if self._is_closed(node, hosted):
            closed = replace(cards, usable=(False,) * len(cards.usable))
            return replace(occupy(closed, on_gpus, self._notes), overcommitted=False)
        return occupy(cards, on_gpus, self._notes)

    def _is_closed(self, node: str, hosted: Sequence[Draft]) -> bool:
        others = {name for draft in hosted for name in draft.request} - self.resources
        if is_closed := any(map(schemes.is_part_of_a_card, others)) or node in self._not_known:
            reading = "where a pod holds cards in a way that is not read: they take no new pods"
            self._notes.untidy("node", node, reading)
        return is_closed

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


def _has_gpu(draft: Draft) -> bool:
    has_claims = draft.pod.spec.resource_claims or draft.pod.extended_claim
    return bool(
        draft.instance_count or has_claims or any(map(schemes.is_part_of_a_card, draft.request))
    )
