"""HAMi's dynamic MIG, which makes an instance for each pod from the memory that it asks for."""

from collections.abc import Sequence
from dataclasses import replace

from fragpack.formats.kubernetes import api
from fragpack.formats.kubernetes.gpus import cuts, schemes
from fragpack.formats.kubernetes.gpus.cards import NodeCards, Placed, Registered
from fragpack.formats.kubernetes.gpus.cuts import UNCUT, Cut, Piece
from fragpack.formats.kubernetes.gpus.shares import GpuRequest

_ALLOCATIONS = "hami.io/vgpu-mig-allocations"


class _Allocation(api.ApiType):
    card: str = api.under("gpuUUID")
    profile: str
    placement: Placed


def cut_cards(register: Sequence[Registered], cards: NodeCards) -> NodeCards | None:
    """If all the node's cards are under dynamic MIG, and alike."""
    first = register[0]
    if any(
        (card.mode, card.mig_profiles, card.devmem) != ("mig", first.mig_profiles, first.devmem)
        for card in register
    ):
        return None
    pieces = [
        Piece(card, profile.name, place.start, place.size)
        for card in range(len(register))
        for profile in first.mig_profiles
        for place in profile.placements
    ]
    geometry = cuts.geometry_of(cards.type.product, pieces)
    if not (pieces and geometry) or any(
        piece.start + piece.size > geometry.slices for piece in pieces
    ):
        return None
    # Of the profiles with enough memory, HAMi tries them in this order.
    ordered = sorted(first.mig_profiles, key=lambda profile: (profile.memory, profile.slice_count))
    charges = {profile.name: (profile.memory, profile.core) for profile in ordered}
    cut = Cut(geometry, tuple(p for p in pieces if cards.usable[p.card]), charges=charges)
    return replace(cards, type=cards.type._replace(product=f"{cards.type.product}/mig"), cut=cut)


def profile_for(request: GpuRequest, cards: NodeCards) -> str:
    if request.scheme != schemes.HAMI.name or not request.is_served_by(cards.type):
        return UNCUT
    if len(request.shares) > 1:
        return UNCUT  # Each container would get an instance of its own.
    share = request.share_on(cards.type)
    for name, (memory, cores) in cards.cut.charges.items() if cards.cut else ():
        if memory >= share.memory_on(cards.type):
            # HAMi checks the cores that are asked for, and then counts the profile's.
            return name if share.cores <= cores else UNCUT
    return UNCUT


def misfit(request: GpuRequest, cards: NodeCards) -> str:
    """What it asks for that no instance of these cards gives, if anything."""
    is_served = request.scheme == schemes.HAMI.name and request.is_served_by(cards.type)
    if not (is_served and cards.cut and cards.cut.charges) or profile_for(request, cards):
        return ""
    if len(request.shares) > 1:
        return "HAMi's MIG instances in several containers, which is not modelled"
    share, charges = request.share_on(cards.type), cards.cut.charges
    asked = share.memory or share.memory_on(cards.type)
    for name, (memory, cores) in charges.items():
        if memory >= asked:
            return f"{share.cores}% of a card's cores, while HAMi's {name} has only {cores}%"
    amount = f"{asked:,} MiB" if share.memory else f"{asked:,} MiB, as a part or all of a card"
    return f"{amount}, while HAMi's largest MIG instance has {max(charges.values())[0]:,}"


def instances_of(pod: api.Pod, cards: NodeCards) -> tuple[Piece, ...]:
    listed = api.from_json(list[_Allocation], pod.metadata.annotations.get(_ALLOCATIONS, ""))
    if not listed or any(each.card not in cards.ids for each in listed):
        return tuple(map(cuts.all_of, range(len(cards.ids))))
    return tuple(
        Piece(cards.ids.index(each.card), each.profile, each.placement.start, each.placement.size)
        for each in listed
    )
