"""The ceilings of namespaces and of KAI's, Volcano's and Koordinator's queues, as quotas."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from fragpack.formats.builder import QuotaFields
from fragpack.formats.kubernetes import api, marks
from fragpack.formats.kubernetes.drafts import Draft
from fragpack.formats.kubernetes.dump import Dump, lineage
from fragpack.formats.kubernetes.gpus import schemes
from fragpack.formats.kubernetes.gpus.cards import CardType
from fragpack.formats.kubernetes.policy.disruption import is_protected_by_kai
from fragpack.formats.kubernetes.quantity import NANO, capacity_units, unit_of
from fragpack.formats.notes import Notes
from fragpack.model.fields import MAX_AMOUNT

ANY_GPU = "gpu"
"""Stands for cards and shares of cards, however they are asked for."""

_NODE_POOL = "kai.scheduler/node-pool"
_NODE_GROUP = "volcano.sh/nodegroup-name"
_QUOTA_NAME = "quota.scheduling.koordinator.sh/name"
_QUOTA_PARENT = "quota.scheduling.koordinator.sh/parent"
# KAI counts GPUs, thousandths of a core and megabytes. These are billionths of the usual units.
_KAI_UNITS = {ANY_GPU: NANO, "cpu": NANO // 1000, "memory": NANO * 10**6}


class ResourceCeilings:
    def __init__(self, type_names: Mapping[CardType, str]) -> None:
        self.quotas: dict[str, QuotaFields] = {}
        self._type_names = type_names

    def add(
        self,
        name: str,
        resource: str,
        most: int,
        pods: Iterable[Draft],
        gpu_types: Collection[str] = (),
    ) -> None:
        """Cap what the pods hold of a resource, in billionths, on those types of GPU or all."""
        members = [draft for draft in pods if asked(draft, resource)]
        if not members:
            return
        limit = capacity_units(resource, max(0, most))
        could_pass = sum(asked(draft, resource) for draft in members) > limit
        quota = QuotaFields(f"{name}:{resource}", gpu_type=sorted(gpu_types) or None)
        if resource == "cpu":
            quota.cpu_units = limit
        elif resource == "memory":
            quota.memory_units = limit
        elif resource == ANY_GPU:
            quota.gpu_units = min(most * schemes.WHOLE_CARD // NANO, MAX_AMOUNT)
        elif all(_counts_cards(draft, resource) for draft in members):
            # A share counts as one GPU too. Where shares differ, the smallest keeps the cap safe.
            units = self._units(members, gpu_types) or [schemes.WHOLE_CARD]
            quota.gpu_units = min(limit * (min(units) if could_pass else max(units)), MAX_AMOUNT)
        else:
            for draft in members:
                if could_pass and not draft.host:
                    draft.unmodelled += (f"a ceiling on {resource} that could be passed",)
            return
        self.quotas[quota.id] = quota
        for draft in members:
            draft.quotas += (quota.id,)

    def _units(self, members: list[Draft], gpu_types: Collection[str]) -> list[int]:
        """What one of their GPUs is, on each type that one of them could get."""
        kinds = [k for k, name in self._type_names.items() if not gpu_types or name in gpu_types]
        wishes = {(draft.gpus, _product_of(draft)) for draft in members if draft.gpus}
        return [
            units
            for request, product in wishes
            for kind in kinds
            if product in ("", kind.product) and (units := request.units_on(kind))
        ]


def _product_of(draft: Draft) -> str:
    """The product that the pod selects by the label that names types of GPU."""
    return draft.pod.spec.node_selector.get(schemes.PRODUCT_LABELS[0], "")


def asked(draft: Draft, resource: str) -> int:
    if resource == "pods":
        return 1
    if resource == ANY_GPU:
        return draft.gpus.cards if draft.gpus else 0
    return draft.request.get(resource, 0)


def _counts_cards(draft: Draft, resource: str) -> bool:
    if draft.later_gpus:
        return False  # It is charged for more than the shape that it gets.
    if draft.gpus is None:
        # A running pod that shares another's claim holds no cards of its own.
        return resource.endswith(schemes.CLASS_SUFFIX) and bool(draft.host)
    return draft.gpus.resource == resource or resource.endswith(schemes.CLASS_SUFFIX)


def add_queues(
    drafts: Collection[Draft], dump: Dump, ceilings: ResourceCeilings, notes: Notes
) -> None:
    in_namespace, of_kai, of_volcano = defaultdict(list), [], []
    for draft in drafts:
        metadata, scheduler = draft.pod.metadata, draft.pod.spec.scheduler_name
        in_namespace[metadata.namespace].append(draft)
        api_version = draft.pod_group.api_version if draft.pod_group else ""
        has_kai_marks = "run.ai" in api_version or marks.KAI_QUEUE in metadata.labels
        if scheduler in marks.KAI_SCHEDULERS or has_kai_marks:
            of_kai.append(draft)
        elif scheduler == "volcano" or "volcano.sh" in api_version:
            of_volcano.append(draft)
    for quota in dump.all(api.ResourceQuota).values():
        _add_resource_quota(quota, in_namespace[quota.metadata.namespace], ceilings)
    _add_elastic_quotas(drafts, dump, ceilings)
    _add_kai(of_kai, dump, ceilings, notes)
    _add_volcano(of_volcano, dump, ceilings, notes)


def note_missing_queue(draft: Draft, notes: Notes) -> None:
    if not draft.host:
        notes.untidy("pending pod", draft.id, "of a queue that is not in the dump: no ceiling")


def _add_resource_quota(
    quota: api.ResourceQuota, pods: list[Draft], ceilings: ResourceCeilings
) -> None:
    scopes = [*quota.scope_rules, *map(api.Scope, quota.scopes)]
    pods = [draft for draft in pods if all(_may_be_in(scope, draft) for scope in scopes)]
    live = [draft for draft in pods if draft.pod.submitted]
    new = [draft for draft in pods if not draft.pod.submitted]
    name = f"resourcequota:{quota.id}"
    hard: dict[str, int] = {}
    for key, most in quota.hard.items():
        # `cpu` and `requests.cpu` are one ceiling, as are `pods` and `count/pods`.
        resource = key.removeprefix("requests.").removeprefix("count/")
        hard[resource] = min(most, hard.get(resource, most))
    for resource, most in hard.items():
        is_cards = resource in schemes.PLUGIN_RESOURCES or resource.endswith(schemes.CLASS_SUFFIX)
        is_stated = is_cards or resource in ("cpu", "memory")
        if is_stated and not scopes:
            ceilings.add(name, resource, most, pods)
        # It is checked when a pod is made, and from then on counts the pod, placed or not.
        if new and (scopes or not is_stated or not all(draft.host for draft in live)):
            used = sum(asked(draft, resource) for draft in live) * unit_of(resource)
            ceilings.add(f"{name}:new", resource, most - used, new)


def _may_be_in(scope: api.Scope, draft: Draft) -> bool:
    name = draft.pod.spec.priority_class_name
    if scope.scope_name == "PriorityClass":
        is_named = name in scope.values if scope.operator in ("In", "NotIn") else bool(name)
        return is_named == (scope.operator in ("In", "Exists"))
    if scope.scope_name in ("BestEffort", "NotBestEffort"):
        is_best_effort = draft.request.keys().isdisjoint(("cpu", "memory"))
        return is_best_effort == (scope.scope_name == "BestEffort")
    return True


def _add_elastic_quotas(drafts: Collection[Draft], dump: Dump, ceilings: ResourceCeilings) -> None:
    if not (quotas := dump.all(api.ElasticQuota)):
        return
    named = {quota.metadata.name: id for id, quota in quotas.items()}
    local = {quota.metadata.namespace: id for id, quota in quotas.items()}
    parents = {id: named.get(q.metadata.mark(_QUOTA_PARENT), "") for id, q in quotas.items()}
    members = defaultdict(list)
    for draft in drafts:
        metadata = draft.pod.metadata
        own = named.get(metadata.mark(_QUOTA_NAME)) or local.get(metadata.namespace, "")
        for id in lineage(own, parents):
            members[id].append(draft)
    for id, pods in members.items():
        for resource, most in quotas[id].max.items():
            ceilings.add(f"elasticquota:{id}", resource, most, pods)


def _members(
    drafts: list[Draft],
    queues: Mapping[str, api.KaiQueue | api.VolcanoQueue],
    keys: tuple[str, ...],
    notes: Notes,
    default: str = "",
) -> dict[str, list[Draft]]:
    """The pods of each queue and of those under it. A pod's PodGroup counts before its `keys`."""
    parents, members = {name: queue.parent for name, queue in queues.items()}, defaultdict(list)
    for draft in drafts:
        group = draft.pod_group
        own = (group.spec.queue if group else "") or draft.pod.metadata.mark(*keys)
        if own and own not in queues:
            note_missing_queue(draft, notes)
        for name in lineage(own or default, parents):
            members[name].append(draft)
    return members


def _add_kai(drafts: list[Draft], dump: Dump, ceilings: ResourceCeilings, notes: Notes) -> None:
    has_pools = any(_NODE_POOL in node.metadata.labels for node in dump.nodes.values())
    in_no_pool = api.NodeSelector.any_of([api.Requirement(_NODE_POOL, "DoesNotExist")])
    for draft in drafts:
        of_group = draft.pod_group.metadata.mark(_NODE_POOL) if draft.pod_group else ""
        if pool := of_group or draft.pod.metadata.mark(_NODE_POOL):
            draft.node_rules += (api.NodeSelector.any_of(api.exactly({_NODE_POOL: pool})),)
        elif has_pools:
            draft.node_rules += (in_no_pool,)
    queues = dump.all(api.KaiQueue)
    for name, pods in _members(drafts, queues, (marks.KAI_QUEUE, "runai/queue"), notes).items():
        protected = list(filter(is_protected_by_kai, pods))
        for resource, amounts in queues[name].resources.items():
            if (unit := _KAI_UNITS.get(resource)) and amounts.limit >= 0:
                ceilings.add(f"kai:{name}", resource, round(amounts.limit * unit), pods)
            if unit and amounts.quota >= 0:
                most = round(amounts.quota * unit)
                ceilings.add(f"kai:{name}:non-preemptible", resource, most, protected)


def _add_volcano(drafts: list[Draft], dump: Dump, ceilings: ResourceCeilings, notes: Notes) -> None:
    queues = dump.all(api.VolcanoQueue)
    keys = ("scheduling.volcano.sh/queue-name", "volcano.sh/queue-name")
    for name, pods in _members(drafts, queues, keys, notes, "default").items():
        queue = queues[name]
        for resource, most in queue.capability.items():
            ceilings.add(f"volcano:{name}", resource, most, pods)
        needs = []
        if queue.node_groups:
            needs.append(api.Requirement(_NODE_GROUP, "In", queue.node_groups))
        if queue.not_node_groups:
            needs.append(api.Requirement(_NODE_GROUP, "NotIn", queue.not_node_groups))
        for draft in pods:
            if needs:
                draft.node_rules += (api.NodeSelector.any_of(needs),)
            if queue.state in ("Closed", "Closing"):
                draft.waits_for = f"its queue {name} is {queue.state.lower()}"
