"""Gangs, and the pod affinity rules that a group can state."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from fragpack.formats.kubernetes import api
from fragpack.formats.kubernetes.dump import Dump
from fragpack.formats.kubernetes.labels import LabelIndex
from fragpack.formats.kubernetes.notes import Notes
from fragpack.formats.kubernetes.quantity import integer

_MEMBERSHIP = (
    "scheduling.x-k8s.io/pod-group",
    "pod-group.scheduling.sigs.k8s.io",
    "kueue.x-k8s.io/pod-group-name",
    "scheduling.k8s.io/group-name",
    "scheduling.volcano.sh/group-name",
    "pod-group-name",
)
_KUEUE_TOTAL = "kueue.x-k8s.io/pod-group-total-count"
_TOPOLOGY_RULES = ("networkTopology", "schedulingConstraints", "topologyConstraint")
_MINIMUMS_BY_ROLE = ("minTaskMember", "subGroupPolicy", "subGroups")
AFFINITY = "pod affinity"
ANTI_AFFINITY = "pod anti-affinity"


class Groups:
    """The groups of the pods that become jobs. A job has one group, so rules must share members."""

    def __init__(self, pods: Mapping[str, api.Pod], dump: Dump, notes: Notes) -> None:
        self.rules: dict[str, dict[str, Any]] = {}
        self.group_of: dict[str, str] = {}
        self.incomplete: set[str] = set()
        """Pods that wait for members of their gang that do not exist yet."""
        self.unstated: dict[str, list[str]] = defaultdict(list)
        """By pod, its affinity rules that no group states."""
        self._members: dict[str, set[str]] = {}
        self._pods = {id: pod for id, pod in pods.items() if not pod.metadata.deletion_timestamp}
        labels: dict[str, dict[str, dict[str, str]]] = defaultdict(dict)
        for id, pod in self._pods.items():
            labels[pod.metadata.qualified("")][id] = pod.metadata.labels
        self._index = cache(lambda namespace: LabelIndex(labels[namespace]))
        self._add_gangs(dump, notes)
        self._add_affinities()

    def _add_gangs(self, dump: Dump, notes: Notes) -> None:
        gangs = defaultdict(list)
        for pod in self._pods.values():
            gangs[_gang_of(pod)].append(pod)
        succeeded = Counter(_gang_of(pod) for pod in dump.pods.values() if pod.phase == "Succeeded")
        for gang, members in gangs.items():
            if gang is None:
                continue
            spec = dump.pod_groups[gang].spec if gang in dump.pod_groups else {}
            rules: tuple[str, ...] = _TOPOLOGY_RULES
            if not all(pod.spec.node_name for pod in members):
                least = _minimum(gang, members, succeeded[gang], dump, notes)
                self._add_gang(gang, members, least, notes)
                rules += _MINIMUMS_BY_ROLE * (least < len(members))
            for rule in filter(spec.get, rules):
                for pod in members:
                    self.unstated[pod.id].append(f"a PodGroup's {rule}")

    def _add_gang(self, gang: str, members: list[api.Pod], least: int, notes: Notes) -> None:
        if least > len(members):
            self.incomplete.update(pod.id for pod in members)
            notes.untidy("gang", gang, "with fewer pods than its minimum: none is placed")
        elif least > 1:
            self._add(gang, {pod.id for pod in members}, {"min_placed": least})

    def _add_affinities(self) -> None:
        carriers: dict[tuple[str, str, str], tuple[api.PodTerm, set[str]]] = {}
        for id, pod in self._pods.items():
            for kind, term in _terms(pod):
                key = (kind, pod.metadata.qualified(""), term.model_dump_json())
                carriers.setdefault(key, (term, set()))[1].add(id)
        for (kind, namespace, _), (term, ids) in carriers.items():
            if not self._add_affinity(kind, namespace, term, ids):
                for id in ids:
                    self.unstated[id].append(kind)

    def _add_affinity(self, kind: str, namespace: str, term: api.PodTerm, ids: set[str]) -> bool:
        """State a term that selects just the pods that have it, if a group can."""
        if kind == AFFINITY:
            rule: dict[str, Any] = {"same_label": term.topology_key}
        elif term.topology_key == api.HOSTNAME:
            rule = {"max_per_machine": 1}
        else:
            return False
        reaches_out = any(f"{other}/" != namespace for other in term.namespaces)
        if reaches_out or term.namespace_selector is not None or term.label_selector is None:
            return False
        needs = _requirements(term.label_selector)
        if term.mismatch_label_keys or self._index(namespace).matching(needs) != ids:
            return False
        first = min(ids)
        return self._add(self.group_of.get(first, f"{first}/peers"), ids, rule)

    def _add(self, group: str, members: set[str], rule: dict[str, Any]) -> bool:
        if group in self._members:
            clashes = any(self.rules[group].get(key, value) != value for key, value in rule.items())
            if clashes or self._members[group] != members:
                return False
        elif any(member in self.group_of for member in members):
            return False
        self._members[group] = members
        self.rules[group] = self.rules.get(group, {"id": group}) | rule
        self.group_of |= dict.fromkeys(members, group)
        return True


def _gang_of(pod: api.Pod) -> str | None:
    metadata = pod.metadata
    names = map((metadata.annotations | metadata.labels).get, _MEMBERSHIP)
    name = pod.spec.pod_group_name or next(filter(None, names), None)
    return metadata.qualified(name) if name else None


def _minimum(gang: str, members: list[api.Pod], succeeded: int, dump: Dump, notes: Notes) -> int:
    if group := dump.pod_groups.get(gang):
        return (group.min_member or group.min_count) - succeeded
    if total := integer(members[0].metadata.annotations.get(_KUEUE_TOTAL)):
        return total - succeeded
    notes.untidy("gang", gang, "without a PodGroup in the dump: all pods or none")
    return len(members)


def _terms(pod: api.Pod) -> Iterator[tuple[str, api.PodTerm]]:
    yield from ((AFFINITY, term) for term in pod.spec.pod_affinity)
    yield from ((ANTI_AFFINITY, term) for term in pod.spec.pod_anti_affinity)


def _requirements(selector: api.LabelSelector) -> list[api.Requirement]:
    exact = selector.match_labels.items()
    listed = [api.Requirement(key=key, operator="In", values=(value,)) for key, value in exact]
    return [*listed, *selector.match_expressions]
