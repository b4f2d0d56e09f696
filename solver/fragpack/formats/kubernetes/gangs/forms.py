"""Which gang each pod belongs to, whichever scheduler's form says so."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from pydantic import Field

from fragpack.formats.kubernetes import api
from fragpack.formats.kubernetes.dump import Dump
from fragpack.formats.kubernetes.gangs.gang import ANYWHERE, PodGang, Role, missing_part, unmodelled
from fragpack.formats.kubernetes.gangs.kueue import Workloads
from fragpack.formats.kubernetes.gangs.networks import Networks
from fragpack.formats.kubernetes.gangs.pod_groups import MINIMUMS, PodGroups, group_name
from fragpack.formats.notes import Notes

_Form = Callable[[str, list[api.Pod]], PodGang]

_LINKED = "gang.scheduling.koordinator.sh/groups"
_GATHERING = "gang.scheduling.koordinator.sh/network-topology-spec"
_TASK_GROUPS = "yunikorn.apache.org/task-groups"
_TASK_GROUP = "yunikorn.apache.org/task-group-name"
_APPLICATION = ("yunikorn.apache.org/app-id", "applicationId", "spark-app-selector")
_MARKED_BY = ("group", "gang", "kueue", "kai.", "yunikorn")


class _TaskGroup(api.ApiType):
    name: str
    min_member: int = Field(ge=0)


class GangFinder:
    def __init__(self, dump: Dump, workloads: Workloads, networks: Networks, notes: Notes) -> None:
        self._dump, self._workloads, self._networks, self._notes = dump, workloads, networks, notes
        self._pod_groups = PodGroups(dump, networks, notes)
        self._has_workloads = bool(dump.all(api.KueueWorkload))
        self._is_marked: dict[tuple[str, ...], bool] = {}

    def gangs(self) -> Iterator[tuple[PodGang, list[api.Pod]]]:
        """Each gang, with those of its pods that wait, run or have succeeded."""
        members: dict[tuple[str, _Form], list[api.Pod]] = defaultdict(list)
        for pod in self._dump.pods.values():
            is_lost = pod.phase == "Failed" or pod.metadata.deletion_timestamp
            if not is_lost and self._may_be_member(pod) and (key := self._membership(pod)):
                members[key].append(pod)
        for (id, form), pods in members.items():
            yield form(id, pods), pods

    def _may_be_member(self, pod: api.Pod) -> bool:
        """A quick look, since most pods are in no gang."""
        keys = (*pod.metadata.labels, *pod.metadata.annotations)
        if keys not in self._is_marked:
            self._is_marked[keys] = any(word in key for key in keys for word in _MARKED_BY)
        spec = pod.spec
        is_named = spec.pod_group_name or spec.workload_ref or self._dump.job_of(pod)
        return self._is_marked[keys] or self._has_workloads or bool(is_named)

    def _membership(self, pod: api.Pod) -> tuple[str, _Form] | None:
        metadata = pod.metadata
        if ref := pod.spec.workload_ref:
            parts = filter(None, (ref.name, ref.pod_group, ref.pod_group_replica_key))
            return metadata.qualified("/".join(parts)), self._of_native_workload
        if name := group_name(pod):
            return self._id_with_pod_groups(pod, metadata.qualified(name)), self._of_pod_groups
        owner = pod.owner.name if pod.owner else metadata.name
        if metadata.mark(_TASK_GROUP, _TASK_GROUPS):
            return metadata.qualified(metadata.mark(*_APPLICATION) or owner), self._of_yunikorn
        if name := self._workloads.gang_name(pod):
            return metadata.qualified(name), self._workloads.gang
        if metadata.mark(*MINIMUMS) or self._networks.of_kai_annotations(pod) != ANYWHERE:
            return metadata.qualified(owner), self._of_owner
        return None

    def _id_with_pod_groups(self, pod: api.Pod, id: str) -> str:
        group = self._pod_groups.all.get(id)
        if linked := self._linked(pod):
            return min(id, *linked)
        if group is None:
            return id
        if ancestors := self._pod_groups.binding_ancestors(group):
            return ancestors[-1].id
        return f"{id}/{part}" if (part := self._pod_groups.independent_part(group, pod)) else id

    def _koordinator_mark(self, pod: api.Pod, key: str) -> str:
        group = self._pod_groups.all.get(pod.metadata.qualified(group_name(pod)))
        return pod.metadata.mark(key) or (group.metadata.mark(key) if group else "")

    def _linked(self, pod: api.Pod) -> list[str] | None:
        """The gangs that Koordinator starts together; None if the list is unreadable."""
        if not (text := self._koordinator_mark(pod, _LINKED)):
            return []
        if (names := api.from_json(list[str], text)) is None:
            return None
        return [name if "/" in name else pod.metadata.qualified(name) for name in names]

    def _of_pod_groups(self, id: str, pods: list[api.Pod]) -> PodGang:
        gang, linked = self._pod_groups.gang(id, pods), self._linked(pods[0])
        topology = self._networks.of_koordinator(self._koordinator_mark(pods[0], _GATHERING))
        if linked is None:
            topology += unmodelled(f"an unreadable {_LINKED}")
        elif not {pod.metadata.qualified(group_name(pod)) for pod in pods}.issuperset(linked):
            gang.roles.append(missing_part())
        gang.roles.append(Role(pods, 0, topology))
        if self._workloads.gang_name(pods[0]):
            # Kueue may queue what another scheduler places.
            queued = self._workloads.gang(id, pods)
            gang.roles += queued.roles
            gang.is_disrupted_whole = True
            gang.priority = gang.priority if queued.priority is None else queued.priority
        return gang

    def _of_native_workload(self, id: str, pods: list[api.Pod]) -> PodGang:
        first = pods[0]
        ref = first.spec.workload_ref or api.WorkloadRef()
        workload = self._dump.all(api.NativeWorkload).get(first.metadata.qualified(ref.name))
        for group in workload.pod_groups if workload else ():
            if group.name == ref.pod_group:
                return PodGang(id, [Role(pods, group.min_count)])
        self._notes.untidy("gang", id, "without its Workload in the dump: all pods or none")
        return PodGang(id, [Role(pods, len(pods))])

    def _of_yunikorn(self, id: str, pods: list[api.Pod]) -> PodGang:
        text = next(filter(None, (pod.metadata.mark(_TASK_GROUPS) for pod in pods)), "")
        if (groups := api.from_json(list[_TaskGroup], text)) is None:
            return PodGang(id, [Role(pods, len(pods), unmodelled(f"no readable {_TASK_GROUPS}"))])
        roles = [
            Role([pod for pod in pods if pod.metadata.mark(_TASK_GROUP) == g.name], g.min_member)
            for g in groups
        ]
        return PodGang(id, roles)

    def _of_owner(self, id: str, pods: list[api.Pod]) -> PodGang:
        """Volcano and KAI make a PodGroup for the pods of one owner."""
        return PodGang(id, [self._pod_groups.role_from_marks(pods)])
