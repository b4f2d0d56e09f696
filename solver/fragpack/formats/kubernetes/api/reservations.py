"""The objects with which schedulers keep room for pods that are not bound."""

from typing import Annotated

from pydantic import Field

from fragpack.formats.kubernetes.api.base import (
    ApiType,
    ClusterObject,
    LabelSelector,
    Object,
    Quantities,
    under,
)
from fragpack.formats.kubernetes.api.core import Taint, Template


class Reference(ApiType):
    """Each field that is set must match."""

    kind: str = ""
    namespace: str = ""
    name: str = ""
    uid: str = ""


class ReservationOwner(ApiType):
    object: Reference | None = None
    controller: Reference | None = None
    label_selector: LabelSelector | None = None


class KoordinatorReservation(ClusterObject):
    template: Annotated[Template | None, under("spec", "template")] = None
    owners: Annotated[tuple[ReservationOwner, ...], under("spec", "owners")] = ()
    allocate_once: Annotated[bool, under("spec", "allocateOnce")] = True
    unschedulable: Annotated[bool, under("spec", "unschedulable")] = False
    taints: Annotated[tuple[Taint, ...], under("spec", "taints")] = ()
    phase: Annotated[str, under("status", "phase")] = ""
    node: Annotated[str, under("status", "nodeName")] = ""
    allocatable: Annotated[Quantities, under("status", "allocatable")] = Field(default_factory=dict)
    allocated: Annotated[Quantities, under("status", "allocated")] = Field(default_factory=dict)
    current_owners: Annotated[tuple[Reference, ...], under("status", "currentOwners")] = ()

    @classmethod
    def kind_name(cls) -> str:
        return "Reservation"


class NodeReservation(ApiType):
    """What Koordinator keeps on a node for processes outside of pods."""

    resources: Quantities = Field(default_factory=dict)
    cpus: str = Field(default="", validation_alias="reservedCPUs")
    apply_policy: str = ""


class BindRequest(Object):
    """KAI's choice of a node, which its binder has yet to carry out."""

    pod_name: Annotated[str, under("spec", "podName")] = ""
    node: Annotated[str, under("spec", "selectedNode")] = ""
    gpu_groups: Annotated[tuple[str, ...], under("spec", "selectedGPUGroups")] = ()
    retries: Annotated[int, under("spec", "backoffLimit")] = 0
    failures: Annotated[int, under("status", "failedAttempts")] = 0
    phase: Annotated[str, under("status", "phase")] = ""

    @property
    def has_failed(self) -> bool:
        return self.phase == "Failed" and self.failures >= self.retries
