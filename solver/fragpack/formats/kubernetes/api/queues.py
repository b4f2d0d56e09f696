"""Queues, quotas and disruption budgets."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from fragpack.formats.kubernetes.api.base import (
    REQUIRED,
    ApiType,
    ClusterObject,
    LabelSelector,
    Object,
    Priority,
    Quantities,
    Quantity,
    under,
)
from fragpack.formats.kubernetes.api.core import Taint, Toleration


class PodDisruptionBudget(Object):
    selector: Annotated[LabelSelector | None, under("spec", "selector")] = None
    allowed: Annotated[int | None, under("status", "disruptionsAllowed"), Field(lt=2**31)] = None
    observed_generation: Annotated[int, under("status", "observedGeneration")] = 0


@dataclass(frozen=True, slots=True)
class Scope:
    scope_name: str
    operator: str = "Exists"
    values: tuple[str, ...] = ()


class ResourceQuota(Object):
    hard: Annotated[Quantities, under("spec", "hard")] = Field(default_factory=dict)
    scopes: Annotated[tuple[str, ...], under("spec", "scopes")] = ()
    scope_rules: Annotated[
        tuple[Scope, ...], under("spec", "scopeSelector", "matchExpressions")
    ] = ()


class ElasticQuota(Object):
    api_version: str = ""
    min: Annotated[Quantities, under("spec", "min")] = Field(default_factory=dict)
    max: Annotated[Quantities, under("spec", "max")] = Field(default_factory=dict)


class LocalQueue(Object):
    cluster_queue: Annotated[str, under("spec", "clusterQueue")] = ""
    stop_policy: Annotated[str, under("spec", "stopPolicy")] = "None"


class FlavorQuota(ApiType):
    name: str
    nominal_quota: Quantity = 0
    borrowing_limit: Quantity | None = None
    lending_limit: Quantity | None = None


class _Flavor(ApiType):
    name: str
    resources: tuple[FlavorQuota, ...] = ()


class ResourceGroup(ApiType):
    flavors: tuple[_Flavor, ...] = ()


class _Lender(ClusterObject):
    resource_groups: Annotated[tuple[ResourceGroup, ...], under("spec", "resourceGroups")] = ()


class QueuePreemption(ApiType):
    within_cluster_queue: str = "Never"
    reclaim_within_cohort: str = "Never"
    borrow_within_cohort: Annotated[str, under("borrowWithinCohort", "policy")] = "Never"
    threshold: Annotated[Priority, under("borrowWithinCohort", "maxPriorityThreshold")] = 2**31 - 1


class ClusterQueue(_Lender):
    preemption: Annotated[QueuePreemption, under("spec", "preemption")] = Field(
        default_factory=QueuePreemption
    )
    cohort_name: Annotated[str, under("spec", "cohortName")] = ""
    cohort_in_v1beta1: Annotated[str, under("spec", "cohort")] = ""
    stop_policy: Annotated[str, under("spec", "stopPolicy")] = "None"

    @property
    def parent(self) -> str:
        return self.cohort_name or self.cohort_in_v1beta1


class KueueCohort(_Lender):
    parent: Annotated[str, under("spec", "parentName")] = ""

    @classmethod
    def kind_name(cls) -> str:
        return "Cohort"


class ResourceFlavor(ClusterObject):
    node_labels: Annotated[dict[str, str], under("spec", "nodeLabels")] = Field(
        default_factory=dict
    )
    node_taints: Annotated[tuple[Taint, ...], under("spec", "nodeTaints")] = ()
    tolerations: Annotated[tuple[Toleration, ...], under("spec", "tolerations")] = ()


class KaiAmounts(ApiType):
    """An amount of -1 is no limit."""

    quota: float = Field(default=0, allow_inf_nan=False, le=1e18)
    limit: float = Field(default=0, allow_inf_nan=False, le=1e18)


class KaiQueue(ClusterObject):
    parent: Annotated[str, under("spec", "parentQueue")] = ""
    resources: Annotated[dict[str, KaiAmounts], under("spec", "resources")] = Field(
        default_factory=dict
    )
    preempt_min_runtime: Annotated[str, under("spec", "preemptMinRuntime")] = ""
    reclaim_min_runtime: Annotated[str, under("spec", "reclaimMinRuntime")] = ""


class VolcanoQueue(ClusterObject):
    parent: Annotated[str, under("spec", "parent")] = ""
    capability: Annotated[Quantities, under("spec", "capability")] = Field(default_factory=dict)
    deserved: Annotated[Quantities, under("spec", "deserved")] = Field(default_factory=dict)
    guarantee: Annotated[Quantities, under("spec", "guarantee", "resource")] = Field(
        default_factory=dict
    )
    reclaimable: Annotated[bool, under("spec", "reclaimable")] = True
    state: Annotated[str, under("status", "state")] = "Open"
    node_groups: Annotated[
        tuple[str, ...], under("spec", "affinity", "nodeGroupAffinity", REQUIRED)
    ] = ()
    not_node_groups: Annotated[
        tuple[str, ...], under("spec", "affinity", "nodeGroupAntiAffinity", REQUIRED)
    ] = ()
