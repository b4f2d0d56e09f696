"""The levels of a network that KAI, Volcano and Koordinator name, as labels of nodes."""

import re
from contextlib import suppress
from functools import cache, partial

from fragpack.formats.kubernetes import api
from fragpack.formats.kubernetes.dump import Dump
from fragpack.formats.kubernetes.eligibility import Selectors
from fragpack.formats.kubernetes.gangs.gang import (
    ANYWHERE,
    Locality,
    preferred,
    required,
    unmodelled,
)
from fragpack.formats.kubernetes.quantity import integer


class _Gathering(api.ApiType):
    layer: str
    strategy: str = ""
    pod_count_multiple: int = 0


class _KoordinatorRule(api.ApiType):
    gather_strategy: tuple[_Gathering, ...] = ()


class Networks:
    def __init__(self, dump: Dump, selectors: Selectors) -> None:
        self._dump, self._selectors = dump, selectors
        self._hyper_nodes = dump.all(api.HyperNode)
        self._labelled_tiers: set[int] = set()
        self.is_within = cache(partial(_is_within, selectors.labels))

    def of_kai(self, rule: api.TopologyConstraint) -> Locality:
        return self._of_kai_levels(
            rule.topology, rule.required_topology_level, rule.preferred_topology_level
        )

    def _of_kai_levels(self, topology: str, hard_level: str, soft_level: str) -> Locality:
        hard, soft = self._kai_label(topology, hard_level), self._kai_label(topology, soft_level)
        if hard_level and not hard:
            return unmodelled("a KAI topology level that is not in the dump")
        return required(hard) + preferred(soft)

    def of_kai_annotations(self, pod: api.Pod) -> Locality:
        """KAI copies these into the PodGroup. A manifest has none yet."""
        own = pod.metadata.annotations_under("kai.scheduler/")
        if not own:
            return ANYWHERE

        def rule(prefix: str) -> Locality:
            levels = (own.get(f"{prefix}-{how}-placement", "") for how in ("required", "preferred"))
            return self._of_kai_levels(own.get("topology", ""), *levels)

        segment, size = rule("segment-topology"), integer(own.get("segment-size")) or 0
        if segment.required and size < 1:
            return unmodelled("a segment topology without a size")
        slices = tuple((label, size) for label in segment.required)
        return rule("topology") + Locality((), segment.preferred, slices, segment.unmodelled)

    def _kai_label(self, topology: str, level: str) -> str:
        if not level:
            return ""
        found = self._dump.all(api.Topology).get(topology)
        for known in found.levels if found else ():
            if level in (known.alias, known.node_label):
                return known.node_label
        return level if self._selectors.index.values(level) else ""

    def of_volcano(self, rule: api.NetworkTopology | None) -> Locality:
        if rule is None:
            return ANYWHERE
        tiers = {h.tier_name: h.tier for h in self._hyper_nodes.values()}
        name = rule.highest_tier_name
        tier = tiers.get(name) if name else rule.highest_tier_allowed
        if tier is None or not tiers:
            missing = "a PodGroup's networkTopology, whose HyperNodes are not in the dump"
            return ANYWHERE if rule.mode == "soft" else unmodelled(missing)
        return (preferred if rule.mode == "soft" else required)(self._label_tier(tier))

    def _label_tier(self, tier: int) -> str:
        """Label each node with its widest HyperNode up to that tier."""
        label, nodes_in = f"fragpack/hypernode-tier-{tier}", dict[str, set[str]]()
        if tier in self._labelled_tiers:
            return label
        self._labelled_tiers.add(tier)
        for name, found in sorted(self._hyper_nodes.items(), key=lambda item: item[1].tier):
            if found.tier <= tier:
                nodes_in[name] = {n for m in found.members for n in self._nodes_of(m, nodes_in)}
                for node in nodes_in[name]:
                    self._selectors.labels[node][label] = name
        return label

    def _nodes_of(self, member: api.HyperNodeMember, nodes_in: dict[str, set[str]]) -> set[str]:
        if member.labels is not None:
            return self._selectors.index.matching(member.labels.requirements)
        candidates = nodes_in if member.type == "HyperNode" else self._dump.nodes
        names = {member.name} & candidates.keys()
        if member.pattern:
            with suppress(re.error):
                names = set(filter(re.compile(member.pattern).search, candidates))
        if member.type == "HyperNode":
            return {node for name in names for node in nodes_in[name]}
        return names

    def of_koordinator(self, text: str) -> Locality:
        if not text:
            return ANYWHERE
        if (found := api.from_json(_KoordinatorRule, text)) is None:
            return unmodelled("an unreadable network-topology-spec")
        networks = self._dump.all(api.ClusterNetworkTopology).values()
        labels = {"NodeTopologyLayer": api.HOSTNAME} | {
            layer.topology_layer: layer.label_key[0]
            for network in networks
            for layer in network.layers
            if len(layer.label_key) == 1
        }
        topology = ANYWHERE
        for rule in found.gather_strategy:
            label, is_hard = labels.get(rule.layer, ""), rule.strategy == "MustGather"
            if not label and (is_hard or rule.pod_count_multiple > 1):
                return unmodelled("a network layer that is not in the dump")
            topology += (required if is_hard else preferred)(label)
            if rule.pod_count_multiple > 1:
                topology += Locality(slices=((label, rule.pod_count_multiple),))
        return topology


def _is_within(labels: dict[str, dict[str, str]], narrow: str, wide: str) -> bool:
    """Whether sharing a value of the first label implies sharing one of the second."""
    pairs = {(own[narrow], own.get(wide)) for own in labels.values() if narrow in own}
    wide_of_narrow = dict(pairs)
    return len(wide_of_narrow) == len(pairs) and None not in wide_of_narrow.values()
