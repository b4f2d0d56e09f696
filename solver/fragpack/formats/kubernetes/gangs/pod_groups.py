"""The gangs that a PodGroup describes, for Kubernetes, scheduler-plugins, Volcano and KAI."""

from collections import defaultdict
from collections.abc import Iterator

from fragpack.formats.kubernetes import api, marks
from fragpack.formats.kubernetes.dump import Dump, lineage
from fragpack.formats.kubernetes.gangs.gang import (
    ANYWHERE,
    Locality,
    PodGang,
    Role,
    missing_part,
    unmodelled,
)
from fragpack.formats.kubernetes.gangs.networks import Networks
from fragpack.formats.kubernetes.labels import LabelIndex
from fragpack.formats.kubernetes.quantity import integer
from fragpack.formats.notes import Notes

_MEMBERSHIP = (
    "scheduling.x-k8s.io/pod-group",
    "pod-group.scheduling.sigs.k8s.io",
    "pod-group.scheduling.sigs.k8s.io/name",
    "gang.scheduling.koordinator.sh/name",
    marks.VOLCANO_GROUP,
    "scheduling.volcano.sh/group-name",
    "pod-group-name",
)
MINIMUMS = (
    "gang.scheduling.koordinator.sh/min-available",
    "pod-group.scheduling.sigs.k8s.io/min-available",
    "scheduling.volcano.sh/group-min-member",
    "kai.scheduler/batch-min-member",
)
_SUB_GROUP = "kai.scheduler/subgroup-name"
# Fields that `api.PodGroupSpec` does not list, and that are read elsewhere or do not restrict.
_KNOWN_FIELDS = {
    *("minResources", "scheduleTimeoutSeconds", "markUnschedulable", "schedulingBackoff"),
    *("parallelism", "completions", "backoffLimit", "preemptionDelay", "stalenessGracePeriod"),
    *("podGroupTemplateRef", "workloadRef", "schedulingPolicy.gang", "schedulingPolicy.basic"),
}


def group_name(pod: api.Pod) -> str:
    return pod.spec.pod_group_name or pod.metadata.mark(*_MEMBERSHIP)


class PodGroups:
    def __init__(self, dump: Dump, networks: Networks, notes: Notes) -> None:
        self.all, self._composites = dump.all(api.PodGroup), dump.all(api.CompositePodGroup)
        self._networks, self._notes = networks, notes
        self._parents = {id: _parent_id(composite) for id, composite in self._composites.items()}
        self._under: dict[str, list[api.PodGroup]] = defaultdict(list)
        for group in self.all.values():
            for composite in self.binding_ancestors(group):
                self._under[composite.id].append(group)

    def binding_ancestors(self, group: api.PodGroup) -> list[api.CompositePodGroup]:
        """The composites above it, up to the last one that ties its children together."""
        ancestors = [self._composites[id] for id in lineage(_parent_id(group), self._parents)]
        while ancestors and self._is_loose(ancestors[-1], ancestors[-1].min_groups):
            ancestors.pop()
        return ancestors

    def independent_part(self, group: api.PodGroup, pod: api.Pod) -> str:
        """The pod's top subgroup, if any one of those may start without the others."""
        least = group.spec.min_sub_group
        if least is None or not self._is_loose(group, least):
            return ""
        tops = [sub.name for sub in group.spec.sub_groups if not sub.parent]
        names = _sub_groups_of(pod, group)
        return names[-1] if names and len(tops) > 1 else ""

    def _is_loose(self, group: api.PodGroup | api.CompositePodGroup, least_parts: int) -> bool:
        return least_parts <= 1 and self._topology(group) == ANYWHERE

    def gang(self, id: str, pods: list[api.Pod]) -> PodGang:
        """The gang of pods that name one PodGroup, or several that start together."""
        members = defaultdict(list)
        for pod in pods:
            members[pod.metadata.qualified(group_name(pod))].append(pod)
        gang = PodGang(id)
        for group_id, own in members.items():
            if group := self.all.get(group_id):
                gang.roles += self._roles(group, own)
                _take_policy(gang, group.spec)
                gang.pod_group = gang.pod_group or group
            else:
                gang.roles.append(self.role_from_marks(own))
                if _stated_minimum(own[0]) is None and not all(pod.spec.node_name for pod in own):
                    reading = "without a PodGroup in the dump: all pods or none"
                    self._notes.untidy("gang", group_id, reading)
        if gang.pod_group and (ancestors := self.binding_ancestors(gang.pod_group)):
            gang.roles += self._roles_of_composites(ancestors[-1], members)
            _take_policy(gang, ancestors[-1].spec)
        return gang

    def role_from_marks(self, pods: list[api.Pod]) -> Role:
        """What pods say of their gang where there is no PodGroup to say it."""
        least, topology = _stated_minimum(pods[0]), self._networks.of_kai_annotations(pods[0])
        return Role(pods, len(pods) if least is None else least, topology)

    def _roles(self, group: api.PodGroup, pods: list[api.Pod]) -> Iterator[Role]:
        spec, topology = group.spec, self._topology(group)
        if not spec.sub_groups and topology == ANYWHERE:
            topology = self._networks.of_kai_annotations(pods[0])
        yield Role(pods, spec.min_member or group.min_count, topology)
        if spec.min_member >= sum(spec.min_task_member.values()):
            for task, least in spec.min_task_member.items():
                yield Role([p for p in pods if p.metadata.mark(marks.VOLCANO_TASK) == task], least)
        for policy in spec.sub_group_policy:
            yield from self._roles_of_policy(policy, pods)
        if spec.sub_groups:
            yield from self._roles_of_sub_groups(group, pods)

    def _topology(self, group: api.PodGroup | api.CompositePodGroup) -> Locality:
        spec, constraints = group.spec, group.spec.scheduling_constraints
        stated = [key for key, value in (spec.model_extra or {}).items() if value]
        stated += [f"schedulingConstraints.{key}" for key in constraints.model_extra or ()]
        stated += [f"schedulingPolicy.{key}" for key in spec.scheduling_policy]
        unknown = [key for key in stated if key not in _KNOWN_FIELDS]
        if spec.parent_composite_pod_group_name and _parent_id(group) not in self._composites:
            unknown.append("parent, which is not in the dump")
        own = Locality(
            required=tuple(rule.key for rule in constraints.topology),
            unmodelled=tuple(f"a PodGroup's {key}" for key in unknown),
        )
        own += self._networks.of_kai(spec.topology_constraint)
        return own + self._networks.of_volcano(spec.network_topology)

    def _roles_of_policy(self, policy: api.SubGroupPolicy, pods: list[api.Pod]) -> Iterator[Role]:
        index = LabelIndex({pod.id: pod.metadata.labels for pod in pods})
        chosen = index.matching(policy.label_selector.requirements if policy.label_selector else ())
        parts = defaultdict(list)
        for pod in pods:
            if pod.id in chosen:
                parts[tuple(map(pod.metadata.labels.get, policy.match_label_keys))].append(pod)
        topology = self._networks.of_volcano(policy.network_topology)
        yield from (Role(part, policy.sub_group_size, topology) for part in parts.values())
        if len(parts) < policy.min_sub_groups:
            yield missing_part()

    def _roles_of_sub_groups(self, group: api.PodGroup, pods: list[api.Pod]) -> Iterator[Role]:
        members, children = defaultdict(list), defaultdict(list)
        for pod in pods:
            if not (names := _sub_groups_of(pod, group)):
                yield Role(pods, 0, unmodelled("a PodGroup's subGroups, none of which it names"))
            for name in names:
                members[name].append(pod)
        for sub in group.spec.sub_groups:
            children[sub.parent].append(sub)
        part = self.independent_part(group, pods[0])
        unseen = [("", None if part else group.spec.min_sub_group)]
        while unseen:
            parent, least = unseen.pop()
            subs = [s for s in children.pop(parent, ()) if parent or part in ("", s.name)]
            if least is not None and least < len(subs):
                subs = [s for s in subs if len(members[s.name]) >= max(1, s.min_member)]
                if least < len(subs):
                    self._note_all_needed(group.id)
            if least is not None and len(subs) < least:
                yield missing_part()
            for sub in subs:
                # The minimum of a subgroup that has others under it counts those, not pods.
                minimum = 0 if children.get(sub.name) else sub.min_member
                topology = self._networks.of_kai(sub.topology_constraint)
                yield Role(members[sub.name], minimum, topology)
                unseen.append((sub.name, sub.min_sub_group))

    def _roles_of_composites(
        self, top: api.CompositePodGroup, members: dict[str, list[api.Pod]]
    ) -> Iterator[Role]:
        present = [group for group in self._under[top.id] if group.id in members]
        composites = {c.id: c for group in present for c in self.binding_ancestors(group)}
        nodes: list[api.PodGroup | api.CompositePodGroup] = [*present, *composites.values()]
        for id, composite in composites.items():
            pods = [pod for group in self._under[id] for pod in members.get(group.id, ())]
            children = sum(_parent_id(child) == id for child in nodes)
            yield Role(pods, 0, self._topology(composite))
            if children < composite.min_groups:
                yield missing_part()
            elif children > composite.min_groups:
                self._note_all_needed(id)

    def _note_all_needed(self, id: str) -> None:
        self._notes.untidy("gang", id, "that could start with some of its parts: all are required")


def _parent_id(group: api.PodGroup | api.CompositePodGroup) -> str:
    return group.metadata.qualified(group.spec.parent_composite_pod_group_name)


def _stated_minimum(pod: api.Pod) -> int | None:
    return integer(pod.metadata.mark(*MINIMUMS))


def _sub_groups_of(pod: api.Pod, group: api.PodGroup) -> list[str]:
    """The pod's subgroup, and those above it."""
    parents = {sub.name: sub.parent for sub in group.spec.sub_groups}
    return lineage(pod.metadata.mark(_SUB_GROUP), parents)


def _take_policy(gang: PodGang, spec: api.PodGroupSpec) -> None:
    gang.priority = gang.priority if spec.priority is None else spec.priority
    gang.priority_class = spec.priority_class_name or gang.priority_class
    gang.never_preempts |= spec.preemption_policy == "Never"
    # An alpha release spells it as a word.
    mode = spec.disruption_mode
    gang.is_disrupted_whole |= (
        "all" in mode if isinstance(mode, dict) else mode in ("All", "PodGroup")
    )
