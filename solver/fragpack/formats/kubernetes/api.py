"""The part of the Kubernetes API that bears on placement.

Every other field is dropped here, so a container's environment, command and image go no further.
The parts that every pod has are dataclasses, which take far less memory than models.
"""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AliasPath, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from fragpack.formats.documents import MAX_DEPTH
from fragpack.formats.kubernetes.quantity import billionths
from fragpack.formats.validation import validate
from fragpack.model.fields import MAX_JOBS

HOSTNAME = "kubernetes.io/hostname"
# The one field that a node selector can match. It is treated as a label of every node.
NODE_NAME = "metadata.name"

_Part = TypeVar("_Part", bound="Part")
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_TEXT_MAPS = ("labels", "annotations", "nodeSelector", "matchLabels")

Quantities = dict[str, Annotated[int, BeforeValidator(lambda value: billionths(str(value)))]]
_Replicas = Annotated[int, Field(ge=0, le=MAX_JOBS)]


def parse(part: type[_Part], data: Any, source: str) -> _Part:
    with suppress(ValidationError):
        return part.model_validate(data)
    return validate(part, _tidied(data), source)


def _tidied(data: Any, key: str = "", depth: int = 0) -> Any:
    """Hand-written YAML as it is meant: an empty field is an absent one, `true` may be a word."""
    if depth > MAX_DEPTH:
        return data
    if isinstance(data, dict):
        if key in _TEXT_MAPS:
            data = {name: "" if value is None else value for name, value in data.items()}
        return {k: _tidied(value, k, depth + 1) for k, value in data.items() if value is not None}
    if isinstance(data, list):
        return [_tidied(value, "", depth + 1) for value in data]
    return str(data).lower() if isinstance(data, bool) else data


def _under(*path: str) -> Any:
    return Field(validation_alias=AliasPath(*path))


class Part(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel, frozen=True, coerce_numbers_to_str=True, defer_build=True
    )


@dataclass(frozen=True, slots=True)
class Owner:
    kind: str = ""


@dataclass(frozen=True, slots=True)
class Metadata:
    name: str = ""
    generate_name: str = ""
    namespace: str = ""
    uid: str = ""
    creation_timestamp: str = ""
    deletion_timestamp: str = ""
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)
    owner_references: tuple[Owner, ...] = ()

    def qualified(self, name: str) -> str:
        """The id of something of that name in this object's namespace."""
        return f"{self.namespace or 'default'}/{name}"


class Object(Part):
    metadata: Metadata

    @property
    def id(self) -> str:
        return self.metadata.qualified(self.metadata.name or self.metadata.generate_name)


@dataclass(frozen=True, slots=True)
class Requirement:
    key: str
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]
    values: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class NodeTerm:
    match_expressions: tuple[Requirement, ...] = ()
    match_fields: tuple[Requirement, ...] = ()


@dataclass(frozen=True, slots=True)
class NodeSelector:
    node_selector_terms: tuple[NodeTerm, ...] = ()


class LabelSelector(Part):
    match_labels: dict[str, str] = Field(default_factory=dict)
    match_expressions: tuple[Requirement, ...] = ()


class PodTerm(Part):
    topology_key: str = Field(min_length=1)
    label_selector: LabelSelector | None = None
    namespaces: tuple[str, ...] = ()
    namespace_selector: Any = None
    mismatch_label_keys: tuple[str, ...] = ()


class Taint(Part):
    key: str
    value: str = ""
    effect: str


@dataclass(frozen=True, slots=True)
class Toleration:
    key: str = ""
    operator: Literal["", "Equal", "Exists", "Gt", "Lt"] = ""
    value: str = ""
    effect: str = ""


class Condition(Part):
    type: str = ""
    status: str = ""


class NodeStatus(Part):
    capacity: Quantities = Field(default_factory=dict)
    allocatable: Quantities = Field(default_factory=dict)
    conditions: tuple[Condition, ...] = ()


class Node(Object):
    unschedulable: Annotated[bool, _under("spec", "unschedulable")] = False
    taints: Annotated[tuple[Taint, ...], _under("spec", "taints")] = ()
    status: NodeStatus = Field(default_factory=NodeStatus)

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


@dataclass(frozen=True, slots=True)
class Container:
    name: str = ""
    resources: Resources = field(default_factory=Resources)
    restart_policy: str = ""
    ports: tuple[Port, ...] = ()


@dataclass(frozen=True, slots=True)
class ContainerStatus:
    name: str = ""
    allocated_resources: Quantities = field(default_factory=dict)
    actuated: Annotated[Quantities | None, _under("resources", "requests")] = None


@dataclass(frozen=True, slots=True)
class Spread:
    when_unsatisfiable: str = "DoNotSchedule"


@dataclass(frozen=True, slots=True)
class Gate:
    name: str = ""


@dataclass(frozen=True, slots=True)
class Volume:
    name: str = ""
    claim: Annotated[str, _under("persistentVolumeClaim", "claimName")] = ""
    ephemeral: Any = None


@dataclass(frozen=True, slots=True)
class PodSpec:
    containers: tuple[Container, ...]
    init_containers: tuple[Container, ...] = ()
    resources: Resources | None = None
    overhead: Quantities = field(default_factory=dict)
    node_name: str = ""
    node_selector: dict[str, str] = field(default_factory=dict)
    node_affinity: Annotated[NodeSelector | None, _under("affinity", "nodeAffinity", _REQUIRED)] = (
        None
    )
    pod_affinity: Annotated[tuple[PodTerm, ...], _under("affinity", "podAffinity", _REQUIRED)] = ()
    pod_anti_affinity: Annotated[
        tuple[PodTerm, ...], _under("affinity", "podAntiAffinity", _REQUIRED)
    ] = ()
    tolerations: tuple[Toleration, ...] = ()
    priority: int | None = None
    priority_class_name: str = ""
    runtime_class_name: str = ""
    pod_group_name: Annotated[str, _under("schedulingGroup", "podGroupName")] = ""
    host_network: bool = False
    topology_spread_constraints: tuple[Spread, ...] = ()
    scheduling_gates: tuple[Gate, ...] = ()
    resource_claims: tuple[Part, ...] = ()
    volumes: tuple[Volume, ...] = ()


class Pod(Object):
    spec: PodSpec
    phase: Annotated[str, _under("status", "phase")] = ""
    container_statuses: Annotated[
        tuple[ContainerStatus, ...], _under("status", "containerStatuses")
    ] = ()
    init_container_statuses: Annotated[
        tuple[ContainerStatus, ...], _under("status", "initContainerStatuses")
    ] = ()

    @property
    def submitted(self) -> bool:
        return bool(self.metadata.uid or self.phase)


class Template(Part):
    metadata: Metadata = Field(default_factory=Metadata)
    spec: PodSpec


class WorkloadSpec(Part):
    template: Template
    replicas: _Replicas = 1
    parallelism: _Replicas = 1
    completions: int | None = Field(default=None, ge=0)
    suspend: bool = False
    first_ordinal: Annotated[int, _under("ordinals", "start")] = 0
    volume_claim_templates: tuple[Object, ...] = ()


class Workload(Object):
    """A Deployment, ReplicaSet, StatefulSet or Job."""

    kind: str
    spec: WorkloadSpec


class PodGroup(Object):
    min_member: Annotated[int, _under("spec", "minMember")] = 0
    min_count: Annotated[int, _under("spec", "schedulingPolicy", "gang", "minCount")] = 0
    spec: dict[str, Any] = Field(default_factory=dict)


class PriorityClass(Object):
    value: int
    global_default: bool = False


class PersistentVolumeClaim(Object):
    volume_name: Annotated[str, _under("spec", "volumeName")] = ""
    access_modes: Annotated[tuple[str, ...], _under("spec", "accessModes")] = ()


class PersistentVolume(Object):
    node_affinity: Annotated[NodeSelector | None, _under("spec", "nodeAffinity", "required")] = None
