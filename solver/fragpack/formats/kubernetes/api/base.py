"""What all objects share: metadata, quantities, selectors, and how they are parsed."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    AfterValidator,
    AliasPath,
    BaseModel,
    ConfigDict,
    Field,
    GetPydanticSchema,
    TypeAdapter,
    ValidationError,
)
from pydantic.alias_generators import to_camel
from pydantic_core import core_schema

from fragpack.formats.documents import MAX_DEPTH
from fragpack.formats.kubernetes.quantity import billionths
from fragpack.formats.validation import validate
from fragpack.model.fields import MAX_JOBS

HOSTNAME = "kubernetes.io/hostname"
# The one field that a node selector can match. It is treated as a label of every node.
NODE_NAME = "metadata.name"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"

_Parsed = TypeVar("_Parsed", bound="ApiType")
_Value = TypeVar("_Value")
_TEXT_MAPS = ("labels", "annotations", "nodeSelector", "matchLabels")

# A dump has millions of these, and in this form one that was seen before runs no Python.
_QUANTITY = core_schema.no_info_after_validator_function(
    billionths, core_schema.str_schema(coerce_numbers_to_str=True)
)
Quantity = Annotated[int, GetPydanticSchema(lambda *_: _QUANTITY)]
Quantities = dict[str, Quantity]
# Priorities are 32-bit integers.
Priority = Annotated[int, Field(ge=-(2**31), lt=2**31)]
Count = Annotated[int, Field(ge=0, le=MAX_JOBS)]


def parse(part: type[_Parsed], data: Any, source: str) -> _Parsed:
    # Not chained to the error below, since pydantic's own message may quote a secret.
    with suppress(ValidationError):
        return part.model_validate(data)
    return validate(part, _tidied(data), source)


def from_json(kind: type[_Value], text: str) -> _Value | None:
    """The value in an annotation, if it is readable. Kubernetes itself accepts any text there."""
    with suppress(ValidationError):
        return _adapter(kind).validate_json(text)
    return None


_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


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


def under(*path: str) -> Any:
    return Field(validation_alias=AliasPath(*path))


class ApiType(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel, frozen=True, coerce_numbers_to_str=True, defer_build=True
    )


@dataclass(frozen=True, slots=True)
class Owner:
    kind: str = ""
    name: str = ""
    controller: bool = False
    uid: str = ""


@dataclass(frozen=True, slots=True)
class Metadata:
    name: str = ""
    generate_name: str = ""
    namespace: Annotated[str, AfterValidator(lambda name: name or "default")] = "default"
    uid: str = ""
    generation: int = 0
    creation_timestamp: str = ""
    deletion_timestamp: str = ""
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)
    owner_references: tuple[Owner, ...] = ()

    def qualified(self, name: str) -> str:
        """The id of something of that name in this object's namespace."""
        return f"{self.namespace}/{name}"

    def mark(self, *keys: str) -> str:
        """The first of these that is set, as a label or else as an annotation."""
        for key in keys:
            if value := self.labels.get(key) or self.annotations.get(key):
                return value
        return ""

    def annotations_under(self, prefix: str) -> dict[str, str]:
        """Those that start with the prefix, by the rest of their names."""
        own = self.annotations.items()
        return {key.removeprefix(prefix): value for key, value in own if key.startswith(prefix)}


class Object(ApiType):
    metadata: Metadata

    @classmethod
    def kind_name(cls) -> str:
        """What Kubernetes calls this kind of object."""
        return cls.__name__

    @property
    def id(self) -> str:
        return self.metadata.qualified(self.metadata.name or self.metadata.generate_name)


class ClusterObject(Object):
    """An object that is in no namespace."""

    @property
    def id(self) -> str:
        return self.metadata.name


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

    @classmethod
    def any_of(cls, *alternatives: Iterable[Requirement]) -> "NodeSelector":
        return cls(tuple(NodeTerm(tuple(needs)) for needs in alternatives))


class LabelSelector(ApiType):
    match_labels: dict[str, str] = Field(default_factory=dict)
    match_expressions: tuple[Requirement, ...] = ()

    @property
    def requirements(self) -> list[Requirement]:
        return [*exactly(self.match_labels), *self.match_expressions]


def exactly(labels: Mapping[str, str]) -> list[Requirement]:
    return [Requirement(key, "In", (value,)) for key, value in labels.items()]
