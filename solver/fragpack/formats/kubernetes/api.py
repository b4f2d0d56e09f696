"""The part of the Kubernetes API that bears on placement.

Every other field is dropped here, so a container's environment, command and image go no further.
"""

from contextlib import suppress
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


def _at(*path: str, default: Any = ()) -> Any:
    return Field(default=default, validation_alias=AliasPath(*path))


class Part(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel, frozen=True, coerce_numbers_to_str=True, defer_build=True
    )


class Owner(Part):
    kind: str = ""


class Metadata(Part):
    name: str = ""
    generate_name: str = ""
    namespace: str = ""
    uid: str = ""
    creation_timestamp: str = ""
    deletion_timestamp: str = ""
    labels: dict[str, str] = Field(default_factory=dict)
    annotations: dict[str, str] = Field(default_factory=dict)
    owner_references: tuple[Owner, ...] = ()

    def qualified(self, name: str) -> str:
        """The id of something of that name in this object's namespace."""
        return f"{self.namespace or 'default'}/{name}"


class Object(Part):
    metadata: Metadata

    @property
    def id(self) -> str:
        return self.metadata.qualified(self.metadata.name or self.metadata.generate_name)


class Requirement(Part):
    key: str
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]
    values: tuple[str, ...] = ()


class NodeTerm(Part):
    match_expressions: tuple[Requirement, ...] = ()
    match_fields: tuple[Requirement, ...] = ()


class NodeSelector(Part):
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


class Toleration(Part):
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
    unschedulable: bool = _at("spec", "unschedulable", default=False)
    taints: tuple[Taint, ...] = _at("spec", "taints")
    status: NodeStatus = Field(default_factory=NodeStatus)

    @property
    def allocatable(self) -> dict[str, int]:
        return self.status.allocatable or self.status.capacity


class Resources(Part):
    requests: Quantities = Field(default_factory=dict)
    limits: Quantities = Field(default_factory=dict)


class Port(Part):
    container_port: int = 0
    host_port: int = 0


class Container(Part):
    name: str = ""
    resources: Resources = Field(default_factory=Resources)
    restart_policy: str = ""
    ports: tuple[Port, ...] = ()


class ContainerStatus(Part):
    name: str = ""
    allocated_resources: Quantities = Field(default_factory=dict)
    actuated: Quantities | None = _at("resources", "requests", default=None)


class Spread(Part):
    when_unsatisfiable: str = "DoNotSchedule"


class Gate(Part):
    name: str = ""


class Volume(Part):
    name: str = ""
    claim: str = _at("persistentVolumeClaim", "claimName", default="")
    ephemeral: Any = None


class PodSpec(Part):
    containers: tuple[Container, ...]
    init_containers: tuple[Container, ...] = ()
    resources: Resources | None = None
    overhead: Quantities = Field(default_factory=dict)
    node_name: str = ""
    node_selector: dict[str, str] = Field(default_factory=dict)
    node_affinity: NodeSelector | None = _at("affinity", "nodeAffinity", _REQUIRED, default=None)
    pod_affinity: tuple[PodTerm, ...] = _at("affinity", "podAffinity", _REQUIRED)
    pod_anti_affinity: tuple[PodTerm, ...] = _at("affinity", "podAntiAffinity", _REQUIRED)
    tolerations: tuple[Toleration, ...] = ()
    priority: int | None = None
    priority_class_name: str = ""
    runtime_class_name: str = ""
    pod_group_name: str = _at("schedulingGroup", "podGroupName", default="")
    host_network: bool = False
    topology_spread_constraints: tuple[Spread, ...] = ()
    scheduling_gates: tuple[Gate, ...] = ()
    resource_claims: tuple[Part, ...] = ()
    volumes: tuple[Volume, ...] = ()


class Pod(Object):
    spec: PodSpec
    phase: str = _at("status", "phase", default="")
    container_statuses: tuple[ContainerStatus, ...] = _at("status", "containerStatuses")
    init_container_statuses: tuple[ContainerStatus, ...] = _at("status", "initContainerStatuses")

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
    first_ordinal: int = _at("ordinals", "start", default=0)
    volume_claim_templates: tuple[Object, ...] = ()


class Workload(Object):
    """A Deployment, ReplicaSet, StatefulSet or Job."""

    kind: str
    spec: WorkloadSpec


class PodGroup(Object):
    min_member: int = _at("spec", "minMember", default=0)
    min_count: int = _at("spec", "schedulingPolicy", "gang", "minCount", default=0)
    spec: dict[str, Any] = Field(default_factory=dict)


class PriorityClass(Object):
    value: int
    global_default: bool = False


class PersistentVolumeClaim(Object):
    volume_name: str = _at("spec", "volumeName", default="")
    access_modes: tuple[str, ...] = _at("spec", "accessModes")


class PersistentVolume(Object):
    node_affinity: NodeSelector | None = _at("spec", "nodeAffinity", "required", default=None)
