"""Topology spread constraints, as the `spread`, `max_per_machine` and `apart_labels` of groups."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache, partial
from typing import NamedTuple

from fragpack.formats.builder import GroupFields, SpreadFields
from fragpack.formats.kubernetes import api
from fragpack.formats.kubernetes.drafts import Draft
from fragpack.formats.kubernetes.eligibility import Selectors, excluding_taints, tolerates
from fragpack.formats.kubernetes.gangs.groups import JobGroups
from fragpack.formats.kubernetes.labels import PodIndex
from fragpack.formats.notes import Notes

# Below `minDomains` the least count is taken as 0. A value that no node can have does the same.
_MISSING_DOMAIN = "(no node yet)"
_STRICTER = "whose topology spread is read more strictly: at most maxSkew pods a node"


class _Rule(NamedTuple):
    """A constraint that binds, as it is for one pod. Replicas have equal ones."""

    namespace: str
    selector: frozenset[api.Requirement]
    label: str
    max_skew: int
    min_domains: int
    nodes: frozenset[str]
    """Those whose pods count."""
    honors_pin: bool
    """Whether a pin makes its node the only one that counts."""


class Spreads:
    def __init__(
        self,
        groups: JobGroups,
        drafts: Mapping[str, Draft],
        index: PodIndex,
        nodes: Mapping[str, api.V1Node],
        selectors: Selectors,
        notes: Notes,
    ) -> None:
        self._groups, self._drafts, self._index = groups, drafts, index
        self._nodes, self._selectors, self._notes = nodes, selectors, notes
        self._holders = [d for d in drafts.values() if d.pod.spec.topology_spread_constraints]
        self._counted_nodes = cache(partial(_nodes_meeting, nodes, selectors))
        self._domains = cache(partial(_domains_among, nodes))

    def add_required(self) -> None:
        """A group has one `spread`, and a rule over nodes can do without it, so those come last."""
        holders: dict[_Rule, list[Draft]] = defaultdict(list)
        for draft in self._holders:
            for rule in dict.fromkeys(self._rules_of(draft)):
                holders[rule].append(draft)
        for rule in sorted(holders, key=lambda rule: rule.label == api.HOSTNAME):
            if fault := self._add(rule, holders[rule]):
                for draft in holders[rule]:
                    draft.unmodelled += (f"topology spread {fault}",)

    def add_preferred(self) -> None:
        """Call it last: a wish must not take the group that a rule needs, nor change a rank."""
        holders: dict[tuple[str, frozenset[api.Requirement], str], list[Draft]] = defaultdict(list)
        for draft in self._holders:
            for each in draft.pod.spec.topology_spread_constraints:
                if not _binds(each) and each.topology_key and each.label_selector is not None:
                    key = draft.pod.metadata.namespace, _selector(each, draft), each.topology_key
                    holders[key].append(draft)
        for (namespace, selector, label), own in holders.items():
            if not any(not draft.host or draft.can_move for draft in own):
                continue
            members = self._selected(namespace, selector)
            is_among_peers = set(own) <= set(members) and len({m.rank for m in members}) == 1
            if is_among_peers and len(members) == 1:
                continue
            if is_among_peers and self._groups.add(_name(own), members, GroupFields()):
                group = self._groups.rules[members[0].group]
                group.apart_labels = [*(group.apart_labels or ()), label]
            else:
                reading = "with a ScheduleAnyway spread that no group can state: ignored"
                for draft in own:
                    self._notes.untidy("pod", draft.id, reading)

    def _rules_of(self, draft: Draft) -> Iterator[_Rule]:
        spec = draft.pod.spec
        tolerations = spec.tolerations + draft.assumed_tolerations
        binding = list(filter(_binds, spec.topology_spread_constraints))
        # A node counts only if it has the labels of all the constraints.
        labelled = tuple(api.Requirement(each.topology_key, "Exists") for each in binding)
        for each in binding:
            if each.label_selector is None or not each.topology_key:
                draft.unmodelled += ("topology spread without a labelSelector or a topologyKey",)
                continue
            honors_pin = each.node_affinity_policy == "Honor"
            nodes = self._counted_nodes(
                (*labelled, *api.exactly(draft.node_selector)) if honors_pin else labelled,
                spec.node_affinity if honors_pin else None,
                tolerations if each.node_taints_policy == "Honor" else None,
            )
            yield _Rule(
                draft.pod.metadata.namespace,
                _selector(each, draft),
                each.topology_key,
                each.max_skew,
                each.min_domains,
                nodes,
                honors_pin,
            )

    def _selected(self, namespace: str, selector: frozenset[api.Requirement]) -> list[Draft]:
        return [self._drafts[id] for id in sorted(self._index.matching(namespace, selector))]

    def _add(self, rule: _Rule, holders: list[Draft]) -> str:
        """State the rule in the group of the pods that it counts, or say what is in the way."""
        selected, own = self._selected(rule.namespace, rule.selector), set(holders)
        if not own.issubset(selected):
            return "whose selector leaves out the pod itself"
        members = [draft for draft in selected if not draft.host or draft.host in rule.nodes]
        others = [draft for draft in selected if draft not in own]
        if others and not _can_count_in(others, holders):
            return "that counts pods with other rules"
        if not members:
            return "that does not count the node that it is on"
        if (rules := self._as_rules(rule, members)) is None:
            return "over several labels"
        if not self._groups.add(_name(holders), members, rules):
            return "among other pods than its gang or its other rules"
        # A move of one of these would change the counts without being bound by the rule.
        for draft in (*others, *own.difference(members)):
            draft.can_move = False
        labelled = (api.Requirement(rule.label, "Exists"),)
        some_lack_label = len(self._counted_nodes(labelled, None, None)) < len(self._nodes)
        for draft in holders:
            draft.pin_keeps_spread |= not rule.honors_pin or rule.min_domains > 1
            if some_lack_label:
                draft.require(*labelled)
        return ""

    def _as_rules(self, rule: _Rule, members: list[Draft]) -> GroupFields | None:
        domains = self._domains(rule.label, rule.nodes)
        are_too_few = len(domains) < max(rule.min_domains, 1)
        group = self._groups.rules.get(members[0].group)
        has_spread = group is not None and group.spread is not None
        # Pinned, such a pod sees one domain, which is too few, and only the pods of its own node.
        is_capped = rule.honors_pin and rule.min_domains > 1
        cap = GroupFields(max_per_machine=rule.max_skew)
        # No node may pass `maxSkew` until every node has a pod.
        cap_is_enough = are_too_few or len(members) < len(domains) + rule.max_skew
        is_over_nodes = rule.label == api.HOSTNAME and len(domains) == len(rule.nodes)
        if is_over_nodes and cap_is_enough:
            return cap
        if has_spread and not is_over_nodes:
            return None
        if (has_spread or is_capped) and not are_too_few and len(members) > rule.max_skew:
            for draft in members:
                if not draft.host:
                    self._notes.untidy("pending pod", draft.id, _STRICTER)
        if has_spread:
            return cap
        spread: SpreadFields = {"label": rule.label, "max_skew": rule.max_skew}
        if are_too_few:
            spread["values"] = [*domains, _MISSING_DOMAIN]
        elif len(domains) < len(self._selectors.index.values(rule.label)):
            spread["values"] = domains
        return GroupFields(spread=spread, max_per_machine=rule.max_skew if is_capped else None)


def _nodes_meeting(
    nodes: Mapping[str, api.V1Node],
    selectors: Selectors,
    needs: tuple[api.Requirement, ...],
    affinity: api.NodeSelector | None,
    tolerations: tuple[api.Toleration, ...] | None,
) -> frozenset[str]:
    """Without `tolerations`, taints are ignored."""
    found = selectors.index.matching(needs)
    if affinity is not None:
        found &= selectors.nodes_meeting(affinity)
    if tolerations is None:
        return frozenset(found)

    def is_tolerated(taint: api.Taint) -> bool:
        return any(tolerates(toleration, taint) for toleration in tolerations)

    return frozenset(n for n in found if all(map(is_tolerated, excluding_taints(nodes[n]))))


def _domains_among(nodes: Mapping[str, api.V1Node], label: str, names: frozenset[str]) -> list[str]:
    return sorted({nodes[name].metadata.labels[label] for name in names})


def _binds(constraint: api.SpreadConstraint) -> bool:
    return constraint.when_unsatisfiable != "ScheduleAnyway"


def _selector(constraint: api.SpreadConstraint, draft: Draft) -> frozenset[api.Requirement]:
    labels, stated = draft.pod.metadata.labels, constraint.label_selector
    own = {key: labels[key] for key in constraint.match_label_keys if key in labels}
    return frozenset((*(stated.requirements if stated else ()), *api.exactly(own)))


def _can_count_in(others: list[Draft], holders: list[Draft]) -> bool:
    """Pods that run can stay as they are. Members share a rank, so they need the same class."""
    classes = {draft.pod.spec.priority_class_name for draft in (*others, *holders)}
    is_needed = not all(draft.host for draft in holders)
    return is_needed and len(classes) == 1 and all(draft.host for draft in others)


def _name(holders: list[Draft]) -> str:
    return f"{min(draft.id for draft in holders)}/peers"
