"""The profiles that each pod may get outside DRA, and the nodes on which it gets them."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cache

from fragpack.formats.kubernetes.drafts import Draft
from fragpack.formats.kubernetes.gpus import hami_mig, plugin_mig, schemes
from fragpack.formats.kubernetes.gpus.cards import NodeCards
from fragpack.formats.kubernetes.gpus.cuts import UNCUT, WHOLE_PROFILE
from fragpack.formats.kubernetes.gpus.shares import GpuRequest, Way
from fragpack.formats.notes import Notes

Ways = tuple[Way, ...]
NO_WAY = (Way(UNCUT, frozenset()),)


def add_ways(
    drafts: Iterable[Draft],
    nodes: Collection[str],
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

    @cache
    def of_request(request: GpuRequest, scheduler: str, only_mig: bool) -> Ways:
        found, barred = defaultdict(set), barred_nodes(scheduler, request)
        if not (cut or only_mig or barred):
            return ()
        for name, own in cards.items():
            if not own.cut and not only_mig and request.units_on(own.type):
                found[UNCUT].add(name)
            elif own.cut and (profile := _profile_for(request, own)) in offered[name]:
                found[profile].add(name)
        if not only_mig and found.keys() <= {UNCUT} and barred.isdisjoint(found.get(UNCUT, ())):
            return ()
        return as_ways({profile: own - barred for profile, own in found.items()}) or NO_WAY

    @cache
    def of_profile(profile: str) -> Ways:
        hosts = {n for n in mixed if profile in offered[n] and not cut[n].type.only_profile}
        return as_ways({UNCUT: counting, profile: hosts})

    for draft in drafts:
        if draft.ways:
            continue
        if mixed and (asked := plugin_mig.asked_instances(draft)):
            is_plain = len(asked) == 1 and not draft.gpus
            draft.ways = of_profile(min(asked)) if is_plain else (Way(UNCUT, counting),)
        elif draft.gpus and draft.gpus.scheme != schemes.DRA:
            only_mig = draft.pod.metadata.annotations.get(schemes.HAMI_MODE) == "mig"
            draft.ways = of_request(draft.gpus, draft.pod.spec.scheduler_name, only_mig)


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
    drafts: Iterable[Draft],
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

    for draft in drafts:
        if draft.host and (draft.ways or draft.instances):
            profile = draft.instances[0].profile if draft.instances else UNCUT
            draft.ways = tuple(way for way in draft.ways if way.profile == profile)
            draft.can_move &= any(way.nodes for way in draft.ways)
        elif draft.ways and not draft.tries_in_order:
            draft.ways = narrowed(draft.ways, hosts_of(draft))
            if draft.instance_count > 1 and all(
                way.profile not in (UNCUT, WHOLE_PROFILE) for way in draft.ways
            ):
                reading = "asking for several MIG instances: each is taken from another card"
                notes.untidy("pending pod", draft.id, reading)
