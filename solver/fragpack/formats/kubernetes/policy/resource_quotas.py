"""The ResourceQuotas of namespaces."""

from collections import defaultdict
from collections.abc import Collection

from fragpack.formats.kubernetes import api
from fragpack.formats.kubernetes.drafts import Draft
from fragpack.formats.kubernetes.dump import Dump
from fragpack.formats.kubernetes.gpus import schemes
from fragpack.formats.kubernetes.policy.ceilings import Ceilings
from fragpack.formats.kubernetes.policy.charges import HAMI_LIMITS


def add_resource_quotas(drafts: Collection[Draft], dump: Dump, ceilings: Ceilings) -> None:
    if not (quotas := dump.all(api.ResourceQuota)):
        return
    in_namespace = defaultdict(list)
    for draft in drafts:
        in_namespace[draft.pod.metadata.namespace].append(draft)
    for quota in quotas.values():
        _add(quota, in_namespace[quota.metadata.namespace], ceilings)


def _add(quota: api.ResourceQuota, in_namespace: list[Draft], ceilings: Ceilings) -> None:
    scopes = [*quota.scope_rules, *map(api.Scope, quota.scopes)]
    pods = [draft for draft in in_namespace if all(_may_be_in(scope, draft) for scope in scopes)]
    live = [draft for draft in pods if draft.pod.submitted]
    new = [draft for draft in pods if not draft.pod.submitted]
    name = f"resourcequota:{quota.id}"
    hard: dict[str, int] = {}
    for key, most in quota.hard.items():
        # `cpu` and `requests.cpu` are one ceiling, as are `pods` and `count/pods`.
        resource = key.removeprefix("requests.").removeprefix("count/")
        hard[resource] = min(most, hard.get(resource, most))
    for resource, most in hard.items():
        if resource in HAMI_LIMITS:
            # HAMi checks these as it schedules a pod, and knows no scopes.
            ceilings.cap(name, resource, most, in_namespace)
            continue
        is_cards = resource in schemes.PLUGIN_RESOURCES or resource.endswith(schemes.CLASS_SUFFIX)
        is_stated = is_cards or resource in ("cpu", "memory")
        if is_stated and not scopes:
            ceilings.cap(name, resource, most, pods)
        # It is checked when a pod is made, and from then on counts the pod, placed or not.
        if new and (scopes or not is_stated or not all(draft.host for draft in live)):
            used = ceilings.charges.total(live, [resource]).get(resource, 0)
            ceilings.cap(f"{name}:new", resource, most - used, new)


def _may_be_in(scope: api.Scope, draft: Draft) -> bool:
    name = draft.pod.spec.priority_class_name
    if scope.scope_name == "PriorityClass":
        is_named = name in scope.values if scope.operator in ("In", "NotIn") else bool(name)
        return is_named == (scope.operator in ("In", "Exists"))
    if scope.scope_name in ("BestEffort", "NotBestEffort"):
        is_best_effort = draft.request.keys().isdisjoint(("cpu", "memory"))
        return is_best_effort == (scope.scope_name == "BestEffort")
    return True
