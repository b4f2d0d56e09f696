"""The profiles that each pod may get outside DRA, and the nodes on which it gets them."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cache

from fragpack.formats.kubernetes import api
from fragpack.formats.kubernetes.drafts import Draft
from fragpack.formats.kubernetes.gpus import hami_mig, plugin_mig, schemes
from fragpack.formats.kubernetes.gpus.cards import NodeCards
from fragpack.formats.kubernetes.gpus.cuts import UNCUT, WHOLE_PROFILE, Piece
from fragpack.formats.kubernetes.gpus.shares import GpuRequest, Way
from fragpack.formats.notes import Notes

Ways = tuple[Way, ...]
NO_WAY = (Way(UNCUT, frozenset()),)


def add_ways(
    drafts: Iterable[Draft],
    nodes: Mapping[str, api.V1Node],
    cards: Mapping[str, NodeCards],
    barred_nodes: Callable[[str, GpuRequest], frozenset[str]],
) -> None:
    """A pod that may get its GPUs on any node of a fitting type keeps none."""
    cut = {name: own for name, own in cards.items() if own.cut}
    offered = {
        name: {piece.profile for piece in own.cut.open if piece.is_plain}
        for name, own in cut.items()
        if own.cut
    }
    mixed = {n for n, c in cut.items() if c.type.scheme == schemes.PLUGIN}
    counting = frozenset(nodes) - mixed
    fixed = frozenset(name for name in mixed if not plugin_mig.is_recut(cut[name]))
    sliced = {name for name, own in cards.items() if own.type.only_profile}

    @cache
    def in_bulk(ways: Ways) -> Ways:
        """For a waiting pod that asks for several instances."""
        counted = (way._replace(nodes=way.nodes & fixed, is_counted=True) for way in ways)
        others = (way._replace(nodes=way.nodes - fixed) for way in ways)
        found = (way for way in (*counted, *others) if way.nodes)
        return tuple(sorted(found, key=lambda way: way.profile)) or ways

    @cache
    def of_request(request: GpuRequest, scheduler: str, only_mig: bool) -> Ways:
        found, barred = defaultdict(set), barred_nodes(scheduler, request)
        if not (cut or sliced or only_mig or barred):
            return ()
        for name, own in cards.items():
            if not own.cut and not only_mig and request.units_on(own.type):
                found[UNCUT].add(name)
            elif own.cut and (profile := _profile_for(request, own)) in offered[name]:
                found[profile].add(name)
        is_plain = found.keys() <= {UNCUT} and (barred | sliced).isdisjoint(found.get(UNCUT, ()))
        if is_plain and not only_mig:
            return ()
        return as_ways({profile: own - barred for profile, own in found.items()}) or NO_WAY

    @cache
    def of_profiles(*profiles: str) -> Ways:
        """A job states one profile, so only a node that counts the others will do for several."""
        hosts = (fixed if profiles[1:] else mixed) - sliced
        hosts = {name for name in hosts if offered[name].issuperset(profiles)}
        counts = (plugin_mig.counted_instances(nodes[name]) for name in counting)
        is_counted = not hosts or any(own.keys() >= set(profiles) for own in counts)
        ways = as_ways({UNCUT: counting if is_counted else (), max(profiles): hosts})
        return ways or (NO_WAY if profiles[1:] else ())

    for draft in drafts:
        if draft.ways:
            continue
        if mixed and (asked := plugin_mig.asked_instances(draft)):
            draft.ways = (Way(UNCUT, counting),) if draft.gpus else of_profiles(*asked)
        elif draft.gpus and draft.gpus.scheme != schemes.DRA:
            only_mig = draft.pod.metadata.annotations.get(schemes.HAMI_MODE) == "mig"
            draft.ways = of_request(draft.gpus, draft.pod.spec.scheduler_name, only_mig)
        if fixed and draft.ways and not draft.host and draft.instance_count > 1:
            draft.ways = in_bulk(draft.ways)


def _profile_for(request: GpuRequest, cards: NodeCards) -> str:
    if cards.type.scheme == schemes.HAMI.name:
        return hami_mig.profile_for(request, cards)
    if cards.type.scheme == schemes.DRA:
        is_served = (request.scheme, request.resource) == (schemes.PLUGIN, cards.type.resource)
        return WHOLE_PROFILE if is_served else UNCUT
    return plugin_mig.profile_for(request, cards)


def as_ways(nodes: Mapping[str, Collection[str]]) -> Ways:
    return tuple(Way(profile, frozenset(own)) for profile, own in sorted(nodes.items()) if own)


def narrow_ways(
    drafts: Collection[Draft],
    hosts_of: Callable[[Draft], frozenset[str]],
    cards: Mapping[str, NodeCards],
    notes: Notes,
) -> None:
    """Drop the ways that a pod's other rules close, and those that would pass for something else.

    A running pod keeps its profile. A pod that could get a whole card is not given an instance.
    """
    sliced = {name for name, own in cards.items() if own.type.only_profile}

    @cache
    def narrowed(ways: Ways, hosts: frozenset[str]) -> Ways:
        if not hosts <= sliced:
            hosts -= sliced
        rest = tuple(way._replace(nodes=own) for way in ways if (own := way.nodes - sliced))
        chosen = ways if hosts & sliced else rest
        return tuple(way for way in chosen if way.nodes & hosts) or chosen[:1] or ways[:1]

    @cache
    def free_on(node: str) -> list[Piece]:
        held = held_by_node()[node]
        return [piece for piece in _open(cards[node]) if not any(map(piece.overlaps, held))]

    @cache
    def held_by_node() -> dict[str, list[Piece]]:
        held: dict[str, list[Piece]] = defaultdict(list)
        for draft in drafts:
            held[draft.host] += draft.instances
        return held

    @cache
    def must_share_a_card(ways: Ways, hosts: frozenset[str], count: int) -> bool:
        """On the empty cluster or on today's, only cards that give it several would do."""
        places = [(way.profile, node) for way in ways for node in way.nodes & hosts]
        for pieces_on in (lambda node: _open(cards[node]), free_on):
            found = [[p.card for p in pieces_on(n) if p.profile == own] for own, n in places]
            if all(len(set(own)) < count for own in found):
                return any(len(own) >= count for own in found)
        return False

    for draft in drafts:
        if draft.host and (draft.ways or draft.instances):
            profile = draft.instances[0].profile if draft.instances else UNCUT
            draft.ways = tuple(way for way in draft.ways if way.profile == profile)
            draft.can_move &= any(way.nodes for way in draft.ways)
        elif draft.ways and not draft.tries_in_order:
            draft.ways = narrowed(draft.ways, hosts_of(draft))
            if (count := draft.instance_count) < 2:
                continue
            if any(way.is_counted for way in draft.ways):
                reading = "asking for several MIG instances: a plan shows one, and counts the rest"
                notes.untidy("pending pod", draft.id, reading)
            elif any(way.profile in (UNCUT, WHOLE_PROFILE) for way in draft.ways):
                continue
            elif must_share_a_card(draft.ways, hosts_of(draft), count):
                draft.unmodelled += ("several MIG instances that would have to share a card",)
            else:
                reading = "asking for several MIG instances: each is taken from another card"
                notes.untidy("pending pod", draft.id, reading)


def _open(cards: NodeCards) -> Sequence[Piece]:
    return cards.cut.open if cards.cut else ()
