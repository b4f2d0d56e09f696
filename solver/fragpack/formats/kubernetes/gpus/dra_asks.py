"""What a pod's claims ask for, in a form that is the same for all of its replicas."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from fragpack.formats.kubernetes import api
from fragpack.formats.kubernetes.dump import Dump
from fragpack.formats.kubernetes.gpus import schemes

CHANNEL_DRIVER = "compute-domain.nvidia.com"
CHANNEL_CLASS = "compute-domain-default-channel.nvidia.com"
_NVIDIA = "gpu.nvidia.com"
# Before the name of any DeviceClass, this makes an extended resource for its devices.
_CLASS_PREFIX = "deviceclass.resource.kubernetes.io/"
# For a dump without DeviceClasses: those that NVIDIA's driver installs.
_USUAL_CLASSES = {
    name: (f"device.driver == '{driver}' && device.attributes['{driver}'].type == '{kind}'",)
    for name, driver, kind in (
        (_NVIDIA, _NVIDIA, "gpu"),
        ("mig.nvidia.com", _NVIDIA, "mig"),
        ("vfio.gpu.nvidia.com", _NVIDIA, "vfio"),
        (CHANNEL_CLASS, CHANNEL_DRIVER, "channel"),
    )
}


class Constraint(NamedTuple):
    """The devices of the asks that have it share a value of the attribute, or all differ in it."""

    place: tuple[int, int]
    attribute: str
    is_distinct: bool


class Ask(NamedTuple):
    """A request for devices, or one of its alternatives. An extended resource has no name."""

    name: str
    of_class: str
    selectors: tuple[str, ...]
    count_or_all: int | None = 1
    tolerations: tuple[api.Toleration, ...] = ()
    capacity: tuple[tuple[str, int], ...] = ()
    constraints: tuple[Constraint, ...] = ()
    faults: tuple[str, ...] = ()


Grant = tuple[Ask, ...]
"""One alternative of each of a pod's requests."""


class Asked(NamedTuple):
    requests: tuple[tuple[Ask, ...], ...]
    """Each is its alternatives, in order."""
    faults: tuple[str, ...]
    has_config: bool


class ClaimReader:
    def __init__(self, dump: Dump) -> None:
        self._claims, self._classes = dump.all(api.ResourceClaim), dump.all(api.DeviceClass)
        channel = api.DeviceRequest.model_validate({"deviceClassName": CHANNEL_CLASS})
        # The controller of a ComputeDomain makes its template, so a manifest comes without.
        self._templates = {
            domain.metadata.qualified(domain.template): api.DeviceClaim(requests=(channel,))
            for domain in dump.all(api.ComputeDomain).values()
        } | {id: found.devices for id, found in dump.all(api.ResourceClaimTemplate).items()}
        self._selectors = _USUAL_CLASSES | {
            name: tuple(selector.expression for selector in found.selectors)
            for name, found in self._classes.items()
            if found.selectors or name not in _USUAL_CLASSES
        }
        counted = {r for node in dump.nodes.values() for r, n in node.allocatable.items() if n}
        self.class_of_resource = {
            resource: name
            for name, found in self._classes.items()
            for resource in (found.extended_resource_name, _CLASS_PREFIX + name)
            if resource and resource not in counted and resource not in schemes.GPU_RESOURCES
        }
        """The extended resources that stand for claims."""

    def selectors_of(self, class_name: str) -> tuple[str, ...]:
        return self._selectors.get(class_name, ("false",))

    def asked(self, pod: api.Pod, amounts: dict[str, int], passed_over: Collection[str]) -> Asked:
        """Without the named claims in `passed_over`."""
        requests, faults, has_config = list[tuple[Ask, ...]](), list[str](), False
        for place, claim in enumerate(pod.spec.resource_claims):
            if pod.metadata.qualified(claim.resource_claim_name) in passed_over:
                continue
            if (source := self._source(claim, pod)) is None:
                faults.append("that are not in the dump")
                continue
            for part in (source, *source.constraints):
                faults += _unknown_keys(part)
            has_config |= bool(source.config)
            requests += (tuple(self._asks(each, source, place)) for each in source.requests)
        for resource, count in amounts.items():
            if name := self.class_of_resource.get(resource):
                requests.append((Ask("", name, self.selectors_of(name), count),))
        classes = (self._classes.get(ask.of_class) for asks in requests for ask in asks)
        has_config |= any(found and found.config for found in classes)
        return Asked(tuple(requests), tuple(faults), has_config)

    def compute_domain_of(self, pod: api.Pod) -> str:
        """A domain has one template, which stands for it."""
        for claim in pod.spec.resource_claims:
            source = self._source(claim, pod)
            if source and any(r.device_class_name == CHANNEL_CLASS for r in source.requests):
                name = claim.resource_claim_template_name or claim.resource_claim_name
                return pod.metadata.qualified(name)
        return ""

    def _source(self, claim: api.PodClaim, pod: api.Pod) -> api.DeviceClaim | None:
        """The pod's claim or, until that is made, its template."""
        made = {own.name: own.resource_claim_name for own in pod.generated_claims}
        id_of = pod.metadata.qualified
        if found := self._claims.get(id_of(claim.resource_claim_name or made.get(claim.name, ""))):
            return found.devices
        return self._templates.get(id_of(claim.resource_claim_template_name))

    def _asks(
        self, request: api.DeviceRequest, claim: api.DeviceClaim, place: int
    ) -> Iterator[Ask]:
        for option in request.first_available or (request,):
            names = {request.name, f"{request.name}/{option.name}"}
            constraints = tuple(
                Constraint(
                    (place, at), c.match_attribute or c.distinct_attribute, not c.match_attribute
                )
                for at, c in enumerate(claim.constraints)
                if not c.requests or names.intersection(c.requests)
            )
            own = (selector.expression for selector in option.selectors)
            yield Ask(
                name=request.name or "unnamed",
                of_class=option.device_class_name,
                selectors=(*self.selectors_of(option.device_class_name), *own),
                count_or_all=None if option.allocation_mode == "All" else option.count,
                tolerations=option.tolerations,
                capacity=tuple(option.capacity.requests.items()) if option.capacity else (),
                constraints=constraints,
                faults=(*_unknown_keys(request), *_faults(option)),
            )


def _faults(request: api.DeviceRequest) -> Iterator[str]:
    yield from _unknown_keys(request)
    if not request.device_class_name:
        yield "for no class"
    elif request.allocation_mode not in ("ExactCount", "All"):
        yield f"that use allocationMode {request.allocation_mode}"
    elif request.allocation_mode == "ExactCount" and not request.count:
        yield "for no device"


def _unknown_keys(part: api.ApiType) -> list[str]:
    return [f"that use {key}" for key, value in (part.model_extra or {}).items() if value]


def claim_ids(pod: api.Pod) -> list[str]:
    names = [c.resource_claim_name for c in (*pod.spec.resource_claims, *pod.generated_claims)]
    return [
        pod.metadata.qualified(name) for name in dict.fromkeys([*names, pod.extended_claim]) if name
    ]
