"""KAI's queues and node pools."""

import re
from collections.abc import Collection

from fragpack.formats.kubernetes import api, marks
from fragpack.formats.kubernetes.drafts import Draft
from fragpack.formats.kubernetes.dump import Dump, lineage
from fragpack.formats.kubernetes.policy.accounts import KAI, Account, Billionths, Policy, Seat
from fragpack.formats.kubernetes.policy.ceilings import Ceilings, note_missing_queue
from fragpack.formats.kubernetes.policy.charges import ANY_GPU, unit_of
from fragpack.formats.kubernetes.policy.disruption import is_protected_by_kai
from fragpack.formats.kubernetes.quantity import NANO
from fragpack.formats.notes import Notes

_NODE_POOL = "kai.scheduler/node-pool"
# KAI counts GPUs, thousandths of a core and megabytes. These are billionths of the usual units.
_UNITS = {ANY_GPU: NANO, "cpu": NANO // 1000, "memory": NANO * 10**6}
_UNLIMITED = -1


def is_of_kai(draft: Draft) -> bool:
    if draft.pod.spec.scheduler_name in marks.KAI_SCHEDULERS:
        return True
    group = draft.pod_group
    return marks.KAI_QUEUE in draft.pod.metadata.labels or bool(
        group and "run.ai" in group.api_version
    )


def add_kai_queues(
    drafts: Collection[Draft], dump: Dump, ceilings: Ceilings, notes: Notes, *, evict: bool
) -> None:
    if not (pods := list(filter(is_of_kai, drafts))):
        return
    _add_node_pools(pods, dump)
    queues = dump.all(api.KaiQueue)
    parents = {name: queue.parent for name, queue in queues.items()}
    accounts = ceilings.accounts("kai:{}", parents, Account(KAI))
    acyclic = {name: "" if accounts[name].is_under_cycle else parents[name] for name in queues}
    firm = ceilings.accounts("kai:{}:non-preemptible", acyclic)
    policies = {name: _policy([queues[each] for each in lineage(name, parents)]) for name in queues}
    for name, queue in queues.items():
        account = accounts[name]
        account.most, firm[name].most = _amounts(queue, "limit"), _amounts(queue, "quota")
        account.owed = dict(firm[name].most)
        if not account.children:
            account.owed.setdefault(ANY_GPU, ceilings.charges.all_gpu_units * unit_of(ANY_GPU))
        account.is_boundless = ANY_GPU not in account.owed
        if evict and policies[name] != Policy():
            reading = "with a minimum run time: its pods are taken to be within it"
            notes.untidy("queue", name, reading)
    for draft in pods:
        name = draft.pod_group.spec.queue if draft.pod_group else ""
        name = name or draft.pod.metadata.mark(marks.KAI_QUEUE, "runai/queue")
        if name not in queues:
            draft.seats += (Seat(KAI, name, Policy()),)
            if name:
                note_missing_queue(draft, notes)
            continue
        draft.seats += (Seat(KAI, name, policies[name], (accounts[name],)),)
        ceilings.join(draft, accounts[name])
        if is_protected_by_kai(draft):
            ceilings.join(draft, firm[name])


def _amounts(queue: api.KaiQueue, key: str) -> Billionths:
    stated = {name: getattr(queue.resources.get(name, api.KaiAmounts()), key) for name in _UNITS}
    return {name: round(max(0, n) * _UNITS[name]) for name, n in stated.items() if n != _UNLIMITED}


def _policy(upwards: list[api.KaiQueue]) -> Policy:
    """A dump does not say when it was taken, so no minimum run time is known to be over."""
    return Policy(
        is_preempted=not any(re.search("[1-9]", queue.preempt_min_runtime) for queue in upwards),
        is_reclaimed=not any(re.search("[1-9]", queue.reclaim_min_runtime) for queue in upwards),
    )


def _add_node_pools(drafts: list[Draft], dump: Dump) -> None:
    has_pools = any(_NODE_POOL in node.metadata.labels for node in dump.nodes.values())
    in_no_pool = api.NodeSelector.any_of([api.Requirement(_NODE_POOL, "DoesNotExist")])
    for draft in drafts:
        of_group = draft.pod_group.metadata.mark(_NODE_POOL) if draft.pod_group else ""
        if pool := of_group or draft.pod.metadata.mark(_NODE_POOL):
            draft.require(*api.exactly({_NODE_POOL: pool}))
        elif has_pools:
            draft.node_rules += (in_no_pool,)
