"""The ceilings of namespaces and of KAI's, Volcano's and Koordinator's queues, and their nodes."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import TypeVar

from fragpack.formats.kubernetes import api, marks
from fragpack.formats.kubernetes.drafts import Draft
from fragpack.formats.kubernetes.dump import Dump
from fragpack.formats.kubernetes.gpus import schemes
from fragpack.formats.kubernetes.policy.ceilings import ANY_GPU, Ceilings, asked
from fragpack.formats.kubernetes.policy.disruption import is_protected_by_kai
from fragpack.formats.kubernetes.quantity import NANO, unit_of
from fragpack.formats.notes import Notes

_Queue = TypeVar("_Queue")

_NODE_POOL = "kai.scheduler/node-pool"
_NODE_GROUP = "volcano.sh/nodegroup-name"
_KOORDINATOR_QUOTA = "quota.scheduling.koordinator.sh/"
# KAI counts GPUs, thousandths of a core and megabytes. These are billionths of the usual units.
_KAI_UNITS = {ANY_GPU: NANO, "cpu": NANO // 1000, "memory": NANO * 10**6}


def add_queues(drafts: Collection[Draft], dump: Dump, ceilings: Ceilings, notes: Notes) -> None:
    in_namespace, of_kai, of_volcano = defaultdict(list), [], []
    for draft in drafts:
        in_namespace[draft.pod.metadata.namespace or "default"].append(draft)
        scheduler = draft.pod.spec.scheduler_name
        group = draft.gang.pod_group if draft.gang else None
        api_version = group.api_version if group else ""
        if (
            scheduler in marks.KAI_SCHEDULERS
            or "run.ai" in api_version
            or "kai.scheduler/queue" in draft.pod.metadata.labels
        ):
            of_kai.append(draft)
        elif scheduler == "volcano" or "volcano.sh" in api_version:
            of_volcano.append(draft)
    for quota in dump.all(api.ResourceQuota).values():
        _add_resource_quota(quota, in_namespace[quota.metadata.namespace or "default"], ceilings)
    _add_elastic_quotas(drafts, dump, ceilings)
    _add_kai(of_kai, dump, ceilings, notes)
    _add_volcano(of_volcano, dump, ceilings, notes)


def lineage(
    name: str, queues: Mapping[str, _Queue], parent_of: Callable[[_Queue], str]
) -> Iterator[str]:
    """The queue and those above it, as far as the dump has them."""
    seen = set()
    while name in queues and name not in seen:
        seen.add(name)
        yield name
        name = parent_of(queues[name])


def note_missing_queue(draft: Draft, notes: Notes) -> None:
    if not draft.host:
        notes.untidy("pending pod", draft.id, "of a queue that is not in the dump: no ceiling")


def _add_resource_quota(quota: api.ResourceQuota, pods: list[Draft], ceilings: Ceilings) -> None:
    scopes = [
        *quota.scope_rules,
        *(api.Scope.model_validate({"scopeName": name}) for name in quota.scopes),
    ]
    pods = [draft for draft in pods if all(_may_be_in(scope, draft) for scope in scopes)]
    new = [draft for draft in pods if not draft.pod.submitted]
    name = f"resourcequota:{quota.id}"
    hard = {
        key.removeprefix("requests."): n for key, n in quota.hard.items() if "limits." not in key
    }
    for resource, most in hard.items():
        is_stated = resource in ("cpu", "memory", *schemes.PLUGIN_RESOURCES) or resource.endswith(
            schemes.CLASS_SUFFIX
        )
        if is_stated and not scopes:
            ceilings.add(name, resource, most, pods)
        # It is checked when a pod is made, and from then on counts the pod, placed or not.
        live = [draft for draft in pods if draft.pod.submitted]
        if new and (scopes or not is_stated or not all(draft.host for draft in live)):
            used = sum(asked(draft, resource) for draft in live) * unit_of(resource)
            ceilings.add(f"{name}:new", resource, most - used, new)


def _may_be_in(scope: api.Scope, draft: Draft) -> bool:
    name = draft.pod.spec.priority_class_name
    if scope.scope_name == "PriorityClass":
        is_named = name in scope.values if scope.operator in ("In", "NotIn") else bool(name)
        return is_named == (scope.operator in ("In", "Exists"))
    if scope.scope_name in ("BestEffort", "NotBestEffort"):
        return draft.request.keys().isdisjoint(("cpu", "memory")) == (
            scope.scope_name == "BestEffort"
        )
    return True


def _add_elastic_quotas(drafts: Collection[Draft], dump: Dump, ceilings: Ceilings) -> None:
    quotas = dump.all(api.ElasticQuota)
    named = {quota.metadata.name: id for id, quota in quotas.items()}
    local = {quota.metadata.qualified(""): id for id, quota in quotas.items()}

    def parent_of(quota: api.ElasticQuota) -> str:
        return named.get(quota.metadata.mark(f"{_KOORDINATOR_QUOTA}parent"), "")

    members = defaultdict(list)
    for draft in drafts if quotas else ():
        metadata = draft.pod.metadata
        own = named.get(metadata.mark(f"{_KOORDINATOR_QUOTA}name")) or local.get(
            metadata.qualified(""), ""
        )
        for id in lineage(own, quotas, parent_of):
            members[id].append(draft)
    for id, pods in members.items():
        for resource, most in quotas[id].max.items():
            ceilings.add(f"elasticquota:{id}", resource, most, pods)


def _queue_of(draft: Draft, *keys: str) -> str:
    group = draft.gang.pod_group if draft.gang else None
    stated = group.spec.queue if group else ""
    return stated or next(filter(None, map(draft.pod.metadata.mark, keys)), "")


def _add_kai(drafts: list[Draft], dump: Dump, ceilings: Ceilings, notes: Notes) -> None:
    queues, members = dump.all(api.KaiQueue), defaultdict(list)
    has_pools = bool(drafts) and any(
        _NODE_POOL in node.metadata.labels for node in dump.nodes.values()
    )
    for draft in drafts:
        group = draft.gang.pod_group if draft.gang else None
        pool = (group.metadata.mark(_NODE_POOL) if group else "") or draft.pod.metadata.mark(
            _NODE_POOL
        )
        if pool or has_pools:
            need = (
                api.Requirement(_NODE_POOL, "In", (pool,))
                if pool
                else api.Requirement(_NODE_POOL, "DoesNotExist")
            )
            draft.node_rules += (api.NodeSelector.any_of([need]),)
        own = _queue_of(draft, "kai.scheduler/queue", "runai/queue")
        if own and own not in queues:
            note_missing_queue(draft, notes)
        for name in lineage(own, queues, lambda queue: queue.parent):
            members[name].append(draft)
    for name, pods in members.items():
        for resource, amounts in queues[name].resources.items():
            if (unit := _KAI_UNITS.get(resource)) and amounts.limit >= 0:
                ceilings.add(f"kai:{name}", resource, round(amounts.limit * unit), pods)
            if unit and amounts.quota >= 0:
                protected = filter(is_protected_by_kai, pods)
                ceilings.add(
                    f"kai:{name}:non-preemptible", resource, round(amounts.quota * unit), protected
                )


def _add_volcano(drafts: list[Draft], dump: Dump, ceilings: Ceilings, notes: Notes) -> None:
    queues, members = dump.all(api.VolcanoQueue), defaultdict(list)
    for draft in drafts:
        own = _queue_of(draft, "scheduling.volcano.sh/queue-name", "volcano.sh/queue-name")
        if own and own not in queues:
            note_missing_queue(draft, notes)
        for name in lineage(own or "default", queues, lambda queue: queue.parent):
            members[name].append(draft)
    for name, pods in members.items():
        queue = queues[name]
        for resource, most in queue.capability.items():
            ceilings.add(f"volcano:{name}", resource, most, pods)
        needs = [api.Requirement(_NODE_GROUP, "In", queue.node_groups)] * bool(queue.node_groups)
        needs += [api.Requirement(_NODE_GROUP, "NotIn", queue.not_node_groups)] * bool(
            queue.not_node_groups
        )
        for draft in pods:
            draft.node_rules += (api.NodeSelector.any_of(needs),) * bool(needs)
            if queue.state == "Closed":
                draft.waits_for = f"its queue {name} is closed"
