"""Pod affinity and anti-affinity, where a group or a node rule can state them."""

from collections.abc import Iterable, Mapping

from fragpack.formats.builder import GroupFields
from fragpack.formats.kubernetes import api
from fragpack.formats.kubernetes.drafts import Draft
from fragpack.formats.kubernetes.gangs.groups import JobGroups
from fragpack.formats.kubernetes.labels import PodIndex

_AFFINITY = "pod affinity"
_ANTI_AFFINITY = "pod anti-affinity"


def add_affinities(
    groups: JobGroups, drafts: Mapping[str, Draft], index: PodIndex, nodes: Mapping[str, api.V1Node]
) -> None:
    holders: dict[tuple[str, str, str], tuple[api.PodTerm, dict[str, Draft]]] = {}
    for draft in drafts.values():
        spec = draft.pod.spec
        for kind, terms in (
            (_AFFINITY, spec.pod_affinity),
            (_ANTI_AFFINITY, spec.pod_anti_affinity),
        ):
            for term in terms:
                key = (kind, draft.pod.metadata.namespace, term.model_dump_json())
                holders.setdefault(key, (term, {}))[1][draft.id] = draft
    for (kind, namespace, _), (term, own) in holders.items():
        selected = _selected_pods(term, namespace, index)
        is_among_peers = selected == own.keys() and not term.mismatch_label_keys
        rule = _as_rule(kind, term) if is_among_peers else None
        if rule and groups.add(f"{min(own)}/peers", own.values(), rule):
            continue
        for draft in own.values():
            draft.unmodelled += (kind,)
        if kind == _ANTI_AFFINITY:
            others = [drafts[id] for id in selected - own.keys()]
            _keep_away(term.topology_key, own.values(), others, nodes)


def _selected_pods(term: api.PodTerm, namespace: str, index: PodIndex) -> set[str]:
    """The labels of namespaces are not read, so a selector of those is taken to match all."""
    if term.label_selector is None:
        return set()
    namespaces = index.namespaces if term.namespace_selector is not None else term.namespaces
    needs = term.label_selector.requirements
    return set().union(*(index.matching(name, needs) for name in namespaces or [namespace]))


def _as_rule(kind: str, term: api.PodTerm) -> GroupFields | None:
    if kind == _AFFINITY:
        return GroupFields(same_label=term.topology_key)
    return GroupFields(max_per_machine=1) if term.topology_key == api.HOSTNAME else None


def _keep_away(
    key: str, holders: Iterable[Draft], others: list[Draft], nodes: Mapping[str, api.V1Node]
) -> None:
    """A running pod's anti-affinity also binds the pods that it selects."""
    labels = (nodes[draft.host].metadata.labels for draft in holders if draft.host)
    if taken := sorted({own[key] for own in labels if key in own}):
        rule = api.NodeSelector.any_of([api.Requirement(key, "NotIn", tuple(taken))])
        for draft in others:
            draft.node_rules += (rule,)
