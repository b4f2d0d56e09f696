"""What makes pods, and what makes gangs of them."""

from collections.abc import Iterable, Iterator
from itertools import islice, repeat
from typing import Annotated, Any

from pydantic import Field

from fragpack.formats.kubernetes.api.base import (
    ApiType,
    ClusterObject,
    Count,
    LabelSelector,
    Object,
    Priority,
    Quantities,
    under,
)
from fragpack.formats.kubernetes.api.core import Condition, PersistentVolumeClaim, Template


class _FailureRule(ApiType):
    action: str = ""
    on_pod_conditions: tuple[Condition, ...] = ()


class ControllerSpec(ApiType):
    template: Template
    replicas: Count = 1
    parallelism: Count = 1
    completions: int | None = Field(default=None, ge=0)
    first_ordinal: Annotated[int, under("ordinals", "start")] = 0
    volume_claim_templates: tuple[PersistentVolumeClaim, ...] = ()
    backoff_limit: int = Field(default=6, lt=2**31)
    backoff_limit_per_index: int | None = None
    failure_rules: Annotated[tuple[_FailureRule, ...], under("podFailurePolicy", "rules")] = ()


class PodMaker(Object):
    kind: str
    suspend: Annotated[bool, under("spec", "suspend")] = False

    @property
    def is_queued(self) -> bool:
        """Whether, once it is submitted, it waits without pods."""
        return self.suspend


class Controller(PodMaker):
    """A Deployment, ReplicaSet, StatefulSet or Job."""

    spec: ControllerSpec
    failed: Annotated[int, under("status", "failed"), Field(ge=0)] = 0
    succeeded: Annotated[int, under("status", "succeeded"), Field(ge=0)] = 0
    conditions: Annotated[tuple[Condition, ...], under("status", "conditions")] = ()


class NetworkTopology(ApiType):
    """Volcano's topology rule."""

    mode: str = "hard"
    highest_tier_allowed: int = 1
    highest_tier_name: str = ""


class _VolcanoTask(ApiType):
    name: str = "default"
    replicas: Count = 0
    min_available: Count | None = None
    template: Template
    partition_size: Annotated[Count, under("partitionPolicy", "partitionSize")] = 0
    partition_topology: Annotated[
        NetworkTopology | None, under("partitionPolicy", "networkTopology")
    ] = None
    depends_on: Any = None


class VolcanoJob(PodMaker):
    tasks: Annotated[tuple[_VolcanoTask, ...], under("spec", "tasks")] = ()
    min_available: Annotated[Count, under("spec", "minAvailable")] = 0
    queue: Annotated[str, under("spec", "queue")] = ""
    priority_class_name: Annotated[str, under("spec", "priorityClassName")] = ""
    network_topology: Annotated[NetworkTopology | None, under("spec", "networkTopology")] = None
    phase: Annotated[str, under("status", "state", "phase")] = "Pending"

    @property
    def is_queued(self) -> bool:
        return self.phase == "Pending"


class TopologyConstraint(ApiType):
    """KAI's topology rule."""

    topology: str = ""
    required_topology_level: str = ""
    preferred_topology_level: str = ""


class SubGroup(ApiType):
    name: str
    parent: str = ""
    min_member: Count = 0
    min_sub_group: Count | None = None
    topology_constraint: TopologyConstraint = Field(default_factory=TopologyConstraint)


class SubGroupPolicy(ApiType):
    sub_group_size: Count = 1
    min_sub_groups: Count = 0
    label_selector: LabelSelector | None = None
    match_label_keys: tuple[str, ...] = ()
    network_topology: NetworkTopology | None = None


class _TopologyKey(ApiType):
    key: str = Field(min_length=1)


class _SchedulingConstraints(ApiType, extra="allow"):
    topology: tuple[_TopologyKey, ...] = ()


class PodGroupSpec(ApiType, extra="allow"):
    """The fields of all four APIs that have a PodGroup."""

    min_member: Count = 0
    queue: str = ""
    priority: Priority | None = None
    priority_class_name: str = ""
    # Kubernetes
    scheduling_policy: dict[str, Any] = Field(default_factory=dict)
    scheduling_constraints: _SchedulingConstraints = Field(default_factory=_SchedulingConstraints)
    disruption_mode: dict[str, Any] | str = ""
    preemption_policy: str = ""
    parent_composite_pod_group_name: str = ""
    # Volcano
    min_task_member: dict[str, Count] = Field(default_factory=dict)
    network_topology: NetworkTopology | None = None
    sub_group_policy: tuple[SubGroupPolicy, ...] = ()
    # KAI
    min_sub_group: Count | None = None
    sub_groups: tuple[SubGroup, ...] = ()
    topology_constraint: TopologyConstraint = Field(default_factory=TopologyConstraint)
    preemptibility: str = ""


class PodGroup(Object):
    api_version: str = ""
    spec: PodGroupSpec = Field(default_factory=PodGroupSpec)
    min_count: Annotated[Count, under("spec", "schedulingPolicy", "gang", "minCount")] = 0


class CompositePodGroup(Object):
    spec: PodGroupSpec = Field(default_factory=PodGroupSpec)
    min_groups: Annotated[Count, under("spec", "schedulingPolicy", "gang", "minGroupCount")] = 0


class _NamedGroup(ApiType):
    name: str
    min_count: Annotated[Count, under("policy", "gang", "minCount")] = 0


class NativeWorkload(Object):
    """The Workload of Kubernetes itself, which holds the gangs in 1.35."""

    pod_groups: Annotated[tuple[_NamedGroup, ...], under("spec", "podGroups")] = ()


class TopologySlice(ApiType):
    topology: str = Field(min_length=1)
    size: int = Field(ge=1)


class TopologyRequest(ApiType):
    """Kueue's topology rule."""

    required: str = ""
    preferred: str = ""
    pod_set_group_name: str = ""
    pod_set_slice_required_topology: str = ""
    pod_set_slice_size: Count = 0
    podset_slice_required_topology_constraints: tuple[TopologySlice, ...] = ()


class PodSet(ApiType):
    name: str = "main"
    template: Template
    count: Count = 1
    min_count: Count | None = None
    topology_request: TopologyRequest | None = None


class _LevelValues(ApiType):
    universal: str | None = None
    prefix: Annotated[str, under("individual", "prefix")] = ""
    roots: Annotated[tuple[str, ...], under("individual", "roots")] = ()
    suffix: Annotated[str, under("individual", "suffix")] = ""

    def each(self) -> Iterable[str]:
        if self.universal is not None:
            return repeat(self.universal)
        return (self.prefix + root + self.suffix for root in self.roots)


class _AssignedSlice(ApiType):
    domain_count: Count = 0
    values_per_level: tuple[_LevelValues, ...] = ()
    count: Annotated[Count | None, under("podCounts", "universal")] = None
    counts: Annotated[tuple[Count, ...], under("podCounts", "individual")] = ()


class _AssignedDomain(ApiType):
    values: tuple[str, ...] = ()
    count: Count = 0


class TopologyAssignment(ApiType):
    levels: tuple[str, ...] = ()
    domains: tuple[_AssignedDomain, ...] = ()
    """In v1beta1."""
    slices: tuple[_AssignedSlice, ...] = ()

    def pods_by_domain(self) -> Iterator[tuple[dict[str, str], int]]:
        """The labels of each domain, and its number of pods."""
        for domain in self.domains:
            yield dict(zip(self.levels, domain.values, strict=False)), domain.count
        for part in self.slices:
            counts = part.counts if part.count is None else repeat(part.count)
            rows = zip(counts, *(level.each() for level in part.values_per_level), strict=False)
            for count, *values in islice(rows, part.domain_count):
                yield dict(zip(self.levels, values, strict=False)), count


class _ReclaimablePods(ApiType):
    name: str = ""
    count: Count = 0


class PodSetAssignment(ApiType):
    name: str = ""
    flavors: dict[str, str] = Field(default_factory=dict)
    """By resource."""
    count: Count | None = None
    resource_usage: Quantities = Field(default_factory=dict)
    topology_assignment: TopologyAssignment | None = None


class KueueWorkload(Object):
    pod_sets: Annotated[tuple[PodSet, ...], under("spec", "podSets")] = ()
    queue_name: Annotated[str, under("spec", "queueName")] = ""
    priority: Annotated[Priority | None, under("spec", "priority")] = None
    active: Annotated[bool, under("spec", "active")] = True
    admission: Annotated[ApiType | None, under("status", "admission")] = None
    admitted_by: Annotated[str, under("status", "admission", "clusterQueue")] = ""
    assignments: Annotated[
        tuple[PodSetAssignment, ...], under("status", "admission", "podSetAssignments")
    ] = ()
    conditions: Annotated[tuple[Condition, ...], under("status", "conditions")] = ()
    reclaimable: Annotated[tuple[_ReclaimablePods, ...], under("status", "reclaimablePods")] = ()

    def admitted_sets(self) -> Iterator[tuple[PodSet, PodSetAssignment, int]]:
        """Each with the number of pods for which it still holds quota."""
        done = {each.name: each.count for each in self.reclaimable}
        for pod_set in self.pod_sets:
            for granted in self.assignments:
                if granted.name in (pod_set.name, ""):
                    count = pod_set.count if granted.count is None else granted.count
                    yield pod_set, granted, max(0, count - done.get(pod_set.name, 0))


class WorkloadPriorityClass(ClusterObject):
    value: Priority


class _TopologyLevel(ApiType):
    node_label: str
    alias: str = ""


class Topology(ClusterObject):
    levels: Annotated[tuple[_TopologyLevel, ...], under("spec", "levels")] = ()


class HyperNodeMember(ApiType):
    type: str = "Node"
    name: Annotated[str, under("selector", "exactMatch", "name")] = ""
    pattern: Annotated[str, under("selector", "regexMatch", "pattern")] = ""
    labels: Annotated[LabelSelector | None, under("selector", "labelMatch")] = None


class HyperNode(ClusterObject):
    tier: Annotated[int, under("spec", "tier")] = 1
    tier_name: Annotated[str, under("spec", "tierName")] = ""
    members: Annotated[tuple[HyperNodeMember, ...], under("spec", "members")] = ()


class _NetworkLayer(ApiType):
    topology_layer: str
    label_key: tuple[str, ...] = ()


class ClusterNetworkTopology(ClusterObject):
    """Koordinator's names for the levels of a network."""

    layers: Annotated[tuple[_NetworkLayer, ...], under("spec", "networkTopologySpec")] = ()
