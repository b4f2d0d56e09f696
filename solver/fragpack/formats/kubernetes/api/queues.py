"""Queues, quotas and disruption budgets."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

from pydantic import Field

from fragpack.formats.kubernetes.api.base import (
    REQUIRED,
    ApiType,
    ClusterObject,
    LabelSelector,
    Object,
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

    @cached_property
    def quotas(self) -> dict[tuple[str, str], FlavorQuota]:
        """By flavor and resource."""
        flavors = (flavor for group in self.resource_groups for flavor in group.flavors)
        return {(f.name, quota.name): quota for f in flavors for quota in f.resources}


class ClusterQueue(_Lender):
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


class _KaiAmounts(ApiType):
    """A negative amount is no limit."""

    quota: float = Field(default=-1, allow_inf_nan=False, le=1e18)
    limit: float = Field(default=-1, allow_inf_nan=False, le=1e18)


class KaiQueue(ClusterObject):
    parent: Annotated[str, under("spec", "parentQueue")] = ""
    resources: Annotated[dict[str, _KaiAmounts], under("spec", "resources")] = Field(
        default_factory=dict
    )


class VolcanoQueue(ClusterObject):
    parent: Annotated[str, under("spec", "parent")] = ""
    capability: Annotated[Quantities, under("spec", "capability")] = Field(default_factory=dict)
    state: Annotated[str, under("status", "state")] = "Open"
    node_groups: Annotated[
        tuple[str, ...], under("spec", "affinity", "nodeGroupAffinity", REQUIRED)
    ] = ()
    not_node_groups: Annotated[
        tuple[str, ...], under("spec", "affinity", "nodeGroupAntiAffinity", REQUIRED)
    ] = ()
