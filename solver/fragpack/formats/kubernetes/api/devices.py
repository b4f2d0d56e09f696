"""Dynamic resource allocation: slices, classes and claims."""

from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import ConfigDict, Field, model_validator

from fragpack.formats.kubernetes.api.base import (
    ApiType,
    ClusterObject,
    Count,
    Object,
    Quantities,
    Quantity,
    under,
)
from fragpack.formats.kubernetes.api.core import Taint, Toleration


def _lifted(data: Any, key: str) -> Any:
    """The beta and final APIs differ in whether some fields are wrapped in `key`."""
    if isinstance(data, dict) and isinstance(data.get(key), dict):
        return {name: value for name, value in data.items() if name != key} | data[key]
    return data


class _Amount(ApiType):
    value: Quantity = 0


class _Range(ApiType):
    min: Quantity = 0
    max: Quantity | None = None
    step: Quantity = 0


class _RequestPolicy(ApiType):
    default: Quantity | None = None
    valid_values: tuple[Quantity, ...] = ()
    valid_range: _Range | None = None


class DeviceCapacity(ApiType):
    value: Quantity = 0
    request_policy: _RequestPolicy = Field(default_factory=_RequestPolicy)


class _CounterSet(ApiType):
    name: str = ""
    counters: dict[str, _Amount] = Field(default_factory=dict)


class _CounterUse(ApiType):
    counter_set: str = ""
    counters: dict[str, _Amount] = Field(default_factory=dict)


class Device(ApiType):
    name: str
    attributes: dict[str, dict[str, Any]] = Field(default_factory=dict)
    capacity: dict[str, DeviceCapacity] = Field(default_factory=dict)
    taints: tuple[Taint, ...] = ()
    allow_multiple_allocations: bool = False
    binding_conditions: tuple[str, ...] = ()
    consumes_counters: tuple[_CounterUse, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _unwrap(cls, data: Any) -> Any:
        return _lifted(data, "basic")

    def text(self, attribute: str) -> str:
        """An attribute's name may start with its driver's."""
        values = (v for name, v in self.attributes.items() if name.split("/")[-1] == attribute)
        return str(next(values, {}).get("string", ""))


class ResourceSlice(ClusterObject):
    driver: Annotated[str, under("spec", "driver")]
    pool: Annotated[str, under("spec", "pool", "name")]
    generation: Annotated[int, under("spec", "pool", "generation")] = 0
    slice_count: Annotated[int, under("spec", "pool", "resourceSliceCount")] = 1
    node_name: Annotated[str, under("spec", "nodeName")] = ""
    devices: Annotated[tuple[Device, ...], under("spec", "devices")] = ()
    shared_counters: Annotated[tuple[_CounterSet, ...], under("spec", "sharedCounters")] = ()


class _DeviceSelector(ApiType):
    expression: Annotated[str, under("cel", "expression")] = ""


class DeviceClass(ClusterObject):
    selectors: Annotated[tuple[_DeviceSelector, ...], under("spec", "selectors")] = ()
    extended_resource_name: Annotated[str, under("spec", "extendedResourceName")] = ""
    config: Annotated[ApiType | list[ApiType] | None, under("spec", "config")] = None


class _TaintedDevices(ApiType):
    """What it leaves out may be anything. Only old releases have the last two."""

    driver: str = ""
    pool: str = ""
    device: str = ""
    device_class_name: str = ""
    selectors: tuple[_DeviceSelector, ...] = ()


class DeviceTaintRule(ClusterObject):
    devices: Annotated[_TaintedDevices | None, under("spec", "deviceSelector")] = None
    taint: Annotated[Taint, under("spec", "taint")]


class ComputeDomain(Object):
    template: Annotated[str, under("spec", "channel", "resourceClaimTemplate", "name")] = ""


class _CapacityRequests(ApiType):
    requests: Quantities = Field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class _DeviceToleration(Toleration):
    # Else it would keep unknown fields, as a request does, and it has no room for them.
    __pydantic_config__ = ConfigDict(extra="ignore", coerce_numbers_to_str=True)


class DeviceRequest(ApiType, extra="allow"):
    name: str = ""
    device_class_name: str = ""
    allocation_mode: str = "ExactCount"
    count: Count = 1
    selectors: tuple[_DeviceSelector, ...] = ()
    tolerations: tuple[_DeviceToleration, ...] = ()
    capacity: _CapacityRequests | None = None
    first_available: tuple["DeviceRequest", ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _unwrap(cls, data: Any) -> Any:
        return _lifted(data, "exactly")


class DeviceConstraint(ApiType, extra="allow"):
    requests: tuple[str, ...] = ()
    match_attribute: str = ""
    distinct_attribute: str = ""


class DeviceClaim(ApiType, extra="allow"):
    requests: tuple[DeviceRequest, ...] = ()
    constraints: tuple[DeviceConstraint, ...] = ()
    config: ApiType | list[ApiType] | None = None


class AllocatedDevice(ApiType):
    driver: str
    pool: str
    device: str
    admin_access: bool = False
    consumed_capacity: Quantities | None = None


class ResourceClaim(Object):
    devices: Annotated[DeviceClaim, under("spec", "devices")] = Field(default_factory=DeviceClaim)
    results: Annotated[
        tuple[AllocatedDevice, ...], under("status", "allocation", "devices", "results")
    ] = ()


class ResourceClaimTemplate(Object):
    devices: Annotated[DeviceClaim, under("spec", "spec", "devices")] = Field(
        default_factory=DeviceClaim
    )
