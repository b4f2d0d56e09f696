"""Kueue: which Workload a pod or a Job belongs to, and the gang that this makes."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from pydantic import ValidationError

from fragpack.formats.kubernetes import api, marks
from fragpack.formats.kubernetes.dump import Dump
from fragpack.formats.kubernetes.gangs.gang import (
    ANYWHERE,
    Locality,
    PodGang,
    Role,
    preferred,
    required,
    unmodelled,
)
from fragpack.formats.kubernetes.quantity import integer

_TOTAL = "kueue.x-k8s.io/pod-group-total-count"
_LEAST = "kueue.x-k8s.io/job-min-parallelism"
_POD_SET = "kueue.x-k8s.io/podset-"
_PREBUILT = "kueue.x-k8s.io/prebuilt-workload-name"


class Workloads:
    def __init__(self, dump: Dump) -> None:
        self._dump = dump
        self._by_id = {
            id: workload
            for id, workload in dump.all(api.KueueWorkload).items()
            if not api.holds(workload.conditions, "Finished")
        }
        self._by_owner = {
            (owner.kind, workload.metadata.qualified(owner.name)): workload
            for workload in self._by_id.values()
            for owner in workload.metadata.owner_references
        }

    def waiting(self) -> Iterator[api.KueueWorkload]:
        """Those that are not admitted and have no pods. A plain pod exists while it waits."""
        if not self._by_id:
            return
        pods = (pod for pod in self._dump.pods.values() if not pod.has_ended)
        with_pods = {workload.id for pod in pods if (workload := self.of(pod))}
        for id, workload in self._by_id.items():
            if workload.admission is None and id not in with_pods:
                yield workload

    def stands_for(self, job: api.PodMaker) -> bool:
        """Whether the pods of this suspended job are added from its Workload."""
        if (workload := self._of_object(job.kind, job.metadata)) is None:
            return False
        return workload.admission is None or has_assigned_nodes(workload)

    def admitted(self) -> list[api.KueueWorkload]:
        """Those that hold quota, even if they still wait for admission checks."""
        return [workload for workload in self._by_id.values() if workload.admission is not None]

    def gates(self, pod: api.Pod) -> bool:
        """Whether the pod exists, and waits for Kueue to lift a gate."""
        is_gated = any(gate.name in marks.KUEUE_GATES for gate in pod.spec.scheduling_gates)
        return is_gated and bool(self.of(pod) or self.mark(pod, marks.KUEUE_QUEUE))

    def of(self, pod: api.Pod) -> api.KueueWorkload | None:
        if not self._by_id:
            return None
        metadata, job = pod.metadata, self._dump.job_of(pod)
        name = metadata.mark(marks.KUEUE_WORKLOAD, marks.KUEUE_POD_GROUP)
        return (
            self._by_id.get(metadata.qualified(name))
            or self._of_object("Pod", metadata)
            or (self._of_object("Job", job.metadata) if job else None)
        )

    def _of_object(self, kind: str, metadata: api.Metadata) -> api.KueueWorkload | None:
        """That which it names, or that of the object itself or of one above it."""
        if named := self._by_id.get(metadata.qualified(metadata.mark(_PREBUILT))):
            return named
        found = map(self._by_owner.get, self._dump.owners(kind, metadata))
        return next(filter(None, found), None)

    def mark(self, pod: api.Pod, key: str) -> str:
        """Kueue's label or annotation, of the pod or of its Job."""
        job = self._dump.job_of(pod)
        return pod.metadata.mark(key) or (job.metadata.mark(key) if job else "")

    def gang_name(self, pod: api.Pod) -> str:
        metadata, owner = pod.metadata, pod.owner
        if name := metadata.mark(marks.KUEUE_POD_GROUP):
            return name
        if workload := self.of(pod):
            return workload.metadata.name
        if name := metadata.mark(marks.KUEUE_WORKLOAD):
            return name
        # Kueue admits the pods of a Deployment one by one.
        is_alone = owner is None or owner.kind in ("ReplicaSet", "Deployment")
        is_queued = not is_alone and self.mark(pod, marks.KUEUE_QUEUE)
        if not (is_queued or metadata.annotations_under(_POD_SET)):
            return ""
        if owner is None or is_alone:
            return metadata.name
        return metadata.mark(marks.JOB_SET) or owner.name

    def gang(self, id: str, pods: list[api.Pod]) -> PodGang:
        first, workload = pods[0], self.of(pods[0])
        gang = PodGang(
            id, is_disrupted_whole=True, priority=workload.priority if workload else None
        )
        classes = self._dump.all(api.WorkloadPriorityClass)
        if gang.priority is None and (found := classes.get(self.mark(first, marks.KUEUE_PRIORITY))):
            gang.priority = found.value
        if total := integer(first.metadata.mark(_TOTAL)):
            gang.roles.append(Role(pods, total))
        pod_sets = {s.name: s for s in workload.pod_sets} if workload else {}
        only_set = next(iter(pod_sets.values())) if len(pod_sets) == 1 else None
        members = defaultdict(list)
        for pod in pods:
            members[pod.metadata.mark(marks.KUEUE_POD_SET)].append(pod)
        joined: dict[str, Role] = {}
        for name, own in members.items():
            pod_set = pod_sets.get(name, only_set)
            least = integer(self.mark(own[0], _LEAST)) or (pod_set and pod_set.min_count)
            # Once it is admitted, its size is settled.
            minimum = min(least, len(own)) if least and not own[0].submitted else len(own)
            request = pod_set.topology_request if pod_set else None
            topology = _topology(request) if request else _annotated(own[0].metadata)
            # The sets of one such name share their domain.
            stated = request.pod_set_group_name if request else ""
            if stated := stated or own[0].metadata.mark(f"{_POD_SET}group-name"):
                joined.setdefault(stated, Role([], 0, replace(topology, slices=()))).pods += own
                topology = Locality(slices=topology.slices)
            gang.roles.append(Role(own, 0 if total else minimum, topology))
        gang.roles += joined.values()
        return gang


def has_assigned_nodes(workload: api.KueueWorkload) -> bool:
    return any(granted.topology_assignment for granted in workload.assignments)


def _topology(request: api.TopologyRequest) -> Locality:
    slices = [(s.topology, s.size) for s in request.podset_slice_required_topology_constraints]
    if request.pod_set_slice_required_topology:
        if not request.pod_set_slice_size:
            return unmodelled("a slice topology without a size")
        slices.append((request.pod_set_slice_required_topology, request.pod_set_slice_size))
    return (
        required(request.required) + preferred(request.preferred) + Locality(slices=tuple(slices))
    )


def _annotated(metadata: api.Metadata) -> Locality:
    own = metadata.annotations_under(_POD_SET)
    if not own:
        return ANYWHERE
    layers = own.get("slice-required-topology-constraints", "[]")
    fields = {
        "required": own.get("required-topology", ""),
        "preferred": own.get("preferred-topology", ""),
        "podSetSliceRequiredTopology": own.get("slice-required-topology", ""),
        "podSetSliceSize": own.get("slice-size", 0),
        "podsetSliceRequiredTopologyConstraints": api.from_json(list[api.TopologySlice], layers),
    }
    try:
        return _topology(api.TopologyRequest.model_validate(fields))
    except ValidationError:
        return unmodelled("an unreadable slice topology")
