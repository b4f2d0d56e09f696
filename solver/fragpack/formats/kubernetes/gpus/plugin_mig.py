"""MIG under the device plugin, which counts a node's instances and does not say where they are."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from fragpack.formats.builder import divide_up
from fragpack.formats.kubernetes import api, origins
from fragpack.formats.kubernetes.drafts import Draft
from fragpack.formats.kubernetes.gpus import cuts, schemes
from fragpack.formats.kubernetes.gpus.cards import (
    CardType,
    NodeCards,
    card_count,
    labelled_memory,
    product_of,
)
from fragpack.formats.kubernetes.gpus.cuts import UNCUT, WHOLE_PROFILE, Cut, Piece
from fragpack.formats.kubernetes.gpus.schemes import MIG_PREFIX
from fragpack.formats.kubernetes.gpus.shares import GpuRequest
from fragpack.formats.kubernetes.quantity import NANO, integer
from fragpack.formats.notes import Notes
from fragpack.model.fields import MAX_SLOTS
from fragpack.model.geometry import Geometry, Profile

_GKE_SLICES = "cloud.google.com/gke-gpu-partition-size"
_PROFILE = re.compile(r"([1-9])g\.\d+gb")
_MOST_PER_CARD = 7


def asked_instances(draft: Draft) -> dict[str, int]:
    """By profile, under the mixed strategy."""
    own = draft.request.items()
    return {name.removeprefix(MIG_PREFIX): n for name, n in own if name.startswith(MIG_PREFIX)}


def sliced_cards(node: api.V1Node, counted: NodeCards, notes: Notes) -> NodeCards | None:
    """Under the single strategy and on GKE, what a node offers as GPUs are instances."""
    kind, labels = counted.type, node.metadata.labels
    product, _, suffix = kind.product.partition("-MIG-")
    if not (stated := suffix or labels.get(_GKE_SLICES)) or kind.scheme != schemes.PLUGIN:
        return None
    found = _PROFILE.search(stated)
    profile = found[0] if found else stated
    known = cuts.built_in_for(product, [profile])
    if not (geometry := known):
        # Only the count matters, so each instance is one slice.
        slices = max(1, _MOST_PER_CARD // int(found[1])) if found else 1
        only = Profile(size=1, starts=list(range(slices)))
        geometry = Geometry(slices=slices, profiles={profile: only})
    per_card = len(geometry.profiles[profile].starts) * kind.tasks
    count = node.allocatable.get(kind.resource, 0) // NANO
    installed = max(count, node.status.capacity.get(kind.resource, 0) // NANO)
    if (cards := max(1, divide_up(installed, per_card))) > MAX_SLOTS:
        notes.untidy("node", node.metadata.name, f"with over {MAX_SLOTS} GPUs: that many are used")
        cards = MAX_SLOTS
    name = kind.product if suffix else f"{product}-MIG-{stated}"
    sliced = CardType(name, schemes.PLUGIN, kind.resource, only_profile=profile)
    sliced = sliced._replace(is_one_each=kind.is_one_each)
    if kind.tasks > 1:
        # Time slices of a card's instances are all alike, and too many for a geometry.
        tasks = min(count // cards, per_card, schemes.WHOLE_CARD)
        if tasks * cards < count:
            reading = "whose time slices do not divide among its cards: the rest are not used"
            notes.untidy("node", node.metadata.name, reading)
        return NodeCards(sliced._replace(tasks=tasks or 1), (tasks > 0,) * cards)
    pieces = [p for p in cuts.pieces_of(geometry, range(cards)) if p.profile == profile]
    return NodeCards(sliced, (True,) * cards, cut=Cut(geometry, tuple(pieces[:count])))


def counted_instances(node: api.V1Node) -> dict[str, int]:
    """By profile, under the mixed strategy."""
    return {
        name.removeprefix(MIG_PREFIX): amount // NANO
        for name, amount in node.allocatable.items()
        if name.startswith(MIG_PREFIX) and amount >= NANO
    }


def mixed_cards(node: api.V1Node) -> NodeCards | None:
    """For a node without whole cards, if cards can stand for its counts."""
    labels, counts = node.metadata.labels, counted_instances(node)
    if not counts or _is_time_sliced(labels):
        return None
    geometry = cuts.built_in_for(product_of(node), counts, labelled_memory(labels))
    cards = card_count(labels)
    if not geometry or not 0 < cards <= MAX_SLOTS:
        return None
    pieces = _laid_out(geometry, counts, cards, 1) or _laid_out(geometry, counts, cards, -1)
    return _cards(node, "mig", Cut(geometry, pieces)) if pieces else None


def cards_to_cut(node: api.V1Node, notes: Notes) -> NodeCards | None:
    """For a node on which no pod has a GPU, if it would offer any layout that it is given."""
    labels = node.metadata.labels
    if labels.get("nvidia.com/mig.capable") != "true":
        return None
    known = cuts.built_in_for(product_of(node), (), labelled_memory(labels))
    installed = {r: n for r, n in node.status.capacity.items() if r.startswith("nvidia.com/")}
    if labels.get("nvidia.com/mig.strategy") != "mixed":
        cause = "its MIG strategy is not mixed"
    elif not known or not 0 < card_count(labels) <= MAX_SLOTS:
        cause = "its cards are not known"
    elif _is_time_sliced(labels):
        cause = "it is time-sliced"
    elif labels.get(f"{schemes.MIG_CONFIG_LABEL}.state", "success") != "success":
        cause = "its last layout is pending or has failed"
    elif any(0 < node.allocatable.get(name, 0) < amount for name, amount in installed.items()):
        cause = "some of its cards are unhealthy"
    else:
        cards, geometry = card_count(labels), cuts.with_whole(known)
        most = {MIG_PREFIX + name: cards * len(p.starts) for name, p in known.profiles.items()}
        pieces = cuts.pieces_of(geometry, range(cards))
        return _cards(node, "recut", Cut(geometry, pieces, most, {origins.RECUT: "true"}))
    notes.untidy("node", node.metadata.name, f"not cut anew, as {cause}")
    return None


def _cards(node: api.V1Node, suffix: str, cut: Cut) -> NodeCards:
    labels = node.metadata.labels
    name, memory = f"{product_of(node)}/{suffix}", labelled_memory(labels)
    kind = CardType(name, schemes.PLUGIN, schemes.NVIDIA_GPU, memory)
    return NodeCards(kind, (True,) * card_count(labels), cut=cut)


def _is_time_sliced(labels: Mapping[str, str]) -> bool:
    own = (v for k, v in labels.items() if k.startswith("nvidia.com/") and k.endswith(".replicas"))
    return any((integer(value) or 1) > 1 for value in own)


def _laid_out(
    geometry: Geometry, counts: Mapping[str, int], cards: int, emptiest_first: int
) -> tuple[Piece, ...]:
    """Some layout with these instances. The largest go first, as far up a card as they can."""
    used, pieces = Counter[int](), list[Piece]()
    free = list(cuts.pieces_of(geometry, range(cards)))
    profiles = geometry.profiles
    for name in sorted(counts, key=lambda name: (-profiles[name].size, len(profiles[name].starts))):
        for _ in range(counts[name]):
            if not (own := [piece for piece in free if piece.profile == name]):
                return ()
            piece = min(own, key=lambda p: (emptiest_first * used[p.card], p.card, -p.start))
            pieces.append(piece)
            used[piece.card] += piece.size
            free = [other for other in free if not other.overlaps(piece)]
    return tuple(sorted(pieces))


def is_recut(cards: NodeCards) -> bool:
    return bool(cards.cut and origins.RECUT in cards.cut.origin)


def profile_for(request: GpuRequest, cards: NodeCards) -> str:
    """What a plain request for GPUs gets on cards that are cut, if anything."""
    if (request.scheme, request.resource) != (schemes.PLUGIN, cards.type.resource):
        return UNCUT
    if cards.type.is_one_each and request.most_each > 1:
        return UNCUT
    return WHOLE_PROFILE if is_recut(cards) else cards.type.only_profile


def deal_instances(cards: NodeCards, hosted: Sequence[Draft]) -> None:
    """Instances of one profile are alike, so any will do: of distinct cards where possible."""
    free = list(cards.cut.open if cards.cut else ())
    wants = {draft: asked_instances(draft) for draft in hosted}
    for draft in hosted:
        if draft.gpus and (profile := profile_for(draft.gpus._replace(most_each=1), cards)):
            wants[draft] = {profile: draft.gpus.cards}
        elif draft.gpus:
            draft.instances = tuple(map(cuts.all_of, range(len(cards.usable))))
    for draft, wanted in sorted(wants.items(), key=lambda item: -sum(item[1].values())):
        for profile, count in wanted.items():
            if count > len(own := [piece for piece in free if piece.profile == profile]):
                draft.instances = tuple(map(cuts.all_of, range(len(cards.usable))))
                continue
            for _ in range(count):
                taken = {piece.card for piece in draft.instances}
                piece = next((piece for piece in own if piece.card not in taken), own[0])
                own.remove(piece)
                free.remove(piece)
                draft.instances += (piece,)
