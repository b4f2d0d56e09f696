"""Nodes, pods and volumes. The parts of every pod are dataclasses, which take far less memory."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from fragpack.formats.kubernetes.api.base import (
    REQUIRED,
    ApiType,
    ClusterObject,
    LabelSelector,
    Metadata,
    NodeSelector,
    Object,
    Owner,
    Priority,
    Quantities,
    Requirement,
    under,
)

# The known fields of a pod's spec. Any other may be a rule of a newer Kubernetes.
_READ = """
    affinity containers hostNetwork initContainers nodeName nodeSelector os overhead
    preemptionPolicy priority priorityClassName resourceClaims resources runtimeClassName
    schedulerName schedulingGates schedulingGroup tolerations topologySpreadConstraints volumes
    workloadRef
"""
_NOT_ABOUT_PLACEMENT = """
    activeDeadlineSeconds automountServiceAccountToken dnsConfig dnsPolicy enableServiceLinks
    ephemeralContainers hostAliases hostIPC hostPID hostUsers hostname hostnameOverride
    imagePullSecrets readinessGates restartPolicy securityContext serviceAccount
    serviceAccountName setHostnameAsFQDN shareProcessNamespace subdomain
    terminationGracePeriodSeconds
"""
# The others are disks, which are in a zone or attach to one node.
_VOLUMES = """
    name persistentVolumeClaim ephemeral azureFile cephfs configMap csi downwardAPI emptyDir
    gitRepo glusterfs hostPath image nfs projected secret
"""
_SPEC_KEYS = frozenset((_READ + _NOT_ABOUT_PLACEMENT).split())
_VOLUME_KEYS = frozenset(_VOLUMES.split())
PLAIN_VOLUME_KEYS = _VOLUME_KEYS - {"persistentVolumeClaim", "ephemeral", "hostPath"}
VISIBLE_DEVICES = "NVIDIA_VISIBLE_DEVICES"
_RESOURCES_KEYS = frozenset({"requests", "limits", "claims"})
_AFFINITY_KEYS = frozenset({"nodeAffinity", "podAffinity", "podAntiAffinity"})
_TERM_KEYS = frozenset(
    f"{how}DuringSchedulingIgnoredDuringExecution" for how in ("required", "preferred")
)


def with_unknown_fields(spec: Any) -> Any:
    """The spec, with the paths of its unknown fields under `unknownFields`."""
    if not isinstance(spec, dict):
        return spec
    found = _unknown(spec, _SPEC_KEYS, "spec")
    if (affinity := spec.get("affinity")) and isinstance(affinity, dict):
        found += _unknown(affinity, _AFFINITY_KEYS, "spec.affinity")
        for kind, terms in affinity.items():
            found += _unknown(terms, _TERM_KEYS, f"spec.affinity.{kind}")
    if isinstance(volumes := spec.get("volumes"), list):
        for volume in volumes:
            found += _unknown(volume, _VOLUME_KEYS, "spec.volumes")
    # In a manifest, a misspelt `limits` would make a pod that asks for nothing.
    if "nodeName" not in spec and isinstance(containers := spec.get("containers"), list):
        for container in containers:
            resources = container.get("resources") if isinstance(container, dict) else None
            found += _unknown(resources, _RESOURCES_KEYS, "spec.containers.resources")
    return spec | {"unknownFields": found} if found else spec


def _unknown(part: Any, known: frozenset[str], path: str) -> list[str]:
    if not isinstance(part, dict) or known.issuperset(part):
        return []
    return [f"{path}.{key}" for key, value in part.items() if value and key not in known]


class PodTerm(ApiType):
    topology_key: str = Field(min_length=1)
    label_selector: LabelSelector | None = None
    namespaces: tuple[str, ...] = ()
    namespace_selector: Any = None
    mismatch_label_keys: tuple[str, ...] = ()


class Taint(ApiType):
    key: str
    value: str = ""
    effect: str

    @property
    def excludes(self) -> bool:
        return self.effect in ("NoSchedule", "NoExecute")


@dataclass(frozen=True, slots=True)
class Toleration:
    key: str = ""
    operator: Literal["", "Equal", "Exists", "Gt", "Lt"] = ""
    value: str = ""
    effect: str = ""


@dataclass(frozen=True, slots=True)
class Condition:
    type: str = ""
    status: str = ""
    reason: str = ""


def holds(conditions: tuple[Condition, ...], *kinds: str) -> bool:
    return any(c.type in kinds and c.status.lower() == "true" for c in conditions)


class NodeStatus(ApiType):
    capacity: Quantities = Field(default_factory=dict)
    allocatable: Quantities = Field(default_factory=dict)
    conditions: tuple[Condition, ...] = ()


class V1Node(ClusterObject):
    unschedulable: Annotated[bool, under("spec", "unschedulable")] = False
    taints: Annotated[tuple[Taint, ...], under("spec", "taints")] = ()
    status: NodeStatus = Field(default_factory=NodeStatus)
    allocatable_as_written: Annotated[dict[str, Any], under("status", "allocatable")] = Field(
        default_factory=dict
    )

    @classmethod
    def kind_name(cls) -> str:
        return "Node"

    @property
    def allocatable(self) -> dict[str, int]:
        return self.status.allocatable or self.status.capacity


@dataclass(frozen=True, slots=True)
class Resources:
    requests: Quantities = field(default_factory=dict)
    limits: Quantities = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Port:
    container_port: int = 0
    host_port: int = 0
    name: str = ""
    protocol: str = ""
    host_ip: Annotated[str, under("hostIP")] = ""


def _visible_devices(env: Any) -> str:
    """The last one counts. One that comes from elsewhere may be anything."""
    for own in reversed(env) if isinstance(env, list) else ():
        if isinstance(own, dict) and own.get("name") == VISIBLE_DEVICES:
            value = "all" if own.get("valueFrom") else own.get("value")
            return "" if value is None else str(value)
    return ""


@dataclass(frozen=True, slots=True)
class Container:
    name: str = ""
    resources: Resources = field(default_factory=Resources)
    restart_policy: str = ""
    ports: tuple[Port, ...] = ()
    visible_devices: Annotated[str, under("env"), BeforeValidator(_visible_devices)] = ""


@dataclass(frozen=True, slots=True)
class ContainerStatus:
    name: str = ""
    allocated_resources: Quantities = field(default_factory=dict)
    actuated: Annotated[Quantities | None, under("resources", "requests")] = None


class SpreadConstraint(ApiType):
    when_unsatisfiable: str = "DoNotSchedule"
    topology_key: str = ""
    max_skew: int = Field(default=1, ge=1, lt=2**31)
    min_domains: int = 1
    label_selector: LabelSelector | None = None
    match_label_keys: tuple[str, ...] = ()
    node_affinity_policy: str = "Honor"
    node_taints_policy: str = "Ignore"


@dataclass(frozen=True, slots=True)
class PodClaim:
    name: str = ""
    resource_claim_name: str = ""
    resource_claim_template_name: str = ""


@dataclass(frozen=True, slots=True)
class WorkloadRef:
    name: str = ""
    pod_group: str = ""
    pod_group_replica_key: str = ""


@dataclass(frozen=True, slots=True)
class Gate:
    name: str = ""


@dataclass(frozen=True, slots=True)
class ClaimSpec:
    volume_name: str = ""
    access_modes: tuple[str, ...] = ()
    storage_class_name: str | None = None


@dataclass(frozen=True, slots=True)
class HostPath:
    path: str = ""
    type: str = ""


@dataclass(frozen=True, slots=True)
class Volume:
    name: str = ""
    claim: Annotated[str, under("persistentVolumeClaim", "claimName")] = ""
    ephemeral: Annotated[ClaimSpec | None, under("ephemeral", "volumeClaimTemplate", "spec")] = None
    host_path: HostPath | None = None


@dataclass(frozen=True, slots=True)
class PodSpec:
    containers: tuple[Container, ...]
    init_containers: tuple[Container, ...] = ()
    resources: Resources | None = None
    overhead: Quantities = field(default_factory=dict)
    node_name: str = ""
    node_selector: dict[str, str] = field(default_factory=dict)
    node_affinity: Annotated[NodeSelector | None, under("affinity", "nodeAffinity", REQUIRED)] = (
        None
    )
    pod_affinity: Annotated[tuple[PodTerm, ...], under("affinity", "podAffinity", REQUIRED)] = ()
    pod_anti_affinity: Annotated[
        tuple[PodTerm, ...], under("affinity", "podAntiAffinity", REQUIRED)
    ] = ()
    tolerations: tuple[Toleration, ...] = ()
    priority: Priority | None = None
    priority_class_name: str = ""
    preemption_policy: str = ""
    scheduler_name: str = ""
    runtime_class_name: str = ""
    workload_ref: WorkloadRef | None = None
    pod_group_name: Annotated[str, under("schedulingGroup", "podGroupName")] = ""
    host_network: bool = False
    os: Annotated[str, under("os", "name")] = ""
    topology_spread_constraints: tuple[SpreadConstraint, ...] = ()
    scheduling_gates: tuple[Gate, ...] = ()
    resource_claims: tuple[PodClaim, ...] = ()
    volumes: tuple[Volume, ...] = ()
    unknown_fields: tuple[str, ...] = ()


_CheckedSpec = Annotated[PodSpec, BeforeValidator(with_unknown_fields)]


def _has_infeasible_resize(conditions: Any) -> bool:
    for condition in conditions if isinstance(conditions, list) else ():
        if isinstance(condition, dict) and condition.get("reason") == "Infeasible":
            return condition.get("type") == "PodResizePending"
    return False


class Pod(Object):
    spec: _CheckedSpec
    phase: Annotated[str, under("status", "phase")] = ""
    container_statuses: Annotated[
        tuple[ContainerStatus, ...], under("status", "containerStatuses")
    ] = ()
    init_container_statuses: Annotated[
        tuple[ContainerStatus, ...], under("status", "initContainerStatuses")
    ] = ()
    held_by_pod: Annotated[Quantities | None, under("status", "allocatedResources")] = None
    resize_is_infeasible: Annotated[
        bool, under("status", "conditions"), BeforeValidator(_has_infeasible_resize)
    ] = False
    nominated_node: Annotated[str, under("status", "nominatedNodeName")] = ""
    generated_claims: Annotated[tuple[PodClaim, ...], under("status", "resourceClaimStatuses")] = ()
    extended_claim: Annotated[
        str, under("status", "extendedResourceClaimStatus", "resourceClaimName")
    ] = ""

    @property
    def owner(self) -> Owner | None:
        """Its controller, or else its first owner."""
        owners = self.metadata.owner_references
        for owner in owners:
            if owner.controller:
                return owner
        return owners[0] if owners else None

    @property
    def has_ended(self) -> bool:
        return self.phase in ("Succeeded", "Failed")

    @property
    def submitted(self) -> bool:
        return bool(self.metadata.uid or self.phase)


class Template(ApiType):
    metadata: Metadata = Field(default_factory=Metadata)
    spec: _CheckedSpec


class DaemonSet(Object):
    template: Annotated[Template | None, under("spec", "template")] = None


class PriorityClass(ClusterObject):
    value: Priority
    global_default: bool = False
    preemption_policy: str = ""


class RuntimeClass(ClusterObject):
    overhead: Annotated[Quantities, under("overhead", "podFixed")] = Field(default_factory=dict)
    node_selector: Annotated[dict[str, str], under("scheduling", "nodeSelector")] = Field(
        default_factory=dict
    )
    tolerations: Annotated[tuple[Toleration, ...], under("scheduling", "tolerations")] = ()


class _TopologyValues(ApiType):
    key: str
    values: tuple[str, ...] = ()


class _TopologyTerm(ApiType):
    match_label_expressions: tuple[_TopologyValues, ...] = ()


class StorageClass(ClusterObject):
    provisioner: str = ""
    volume_binding_mode: str = "Immediate"
    allowed_topologies: tuple[_TopologyTerm, ...] = ()

    @property
    def node_affinity(self) -> NodeSelector | None:
        terms = [
            [Requirement(need.key, "In", need.values) for need in term.match_label_expressions]
            for term in self.allowed_topologies
        ]
        return NodeSelector.any_of(*terms) if terms else None


class PersistentVolumeClaim(Object):
    spec: ClaimSpec = Field(default_factory=ClaimSpec)


class PersistentVolume(ClusterObject):
    node_affinity: Annotated[NodeSelector | None, under("spec", "nodeAffinity", "required")] = None
    host_path: Annotated[HostPath | None, under("spec", "hostPath")] = None
