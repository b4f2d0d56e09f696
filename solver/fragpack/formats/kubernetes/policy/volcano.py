"""Volcano's queues, as its `capacity` plugin reads them."""

from collections import Counter
from collections.abc import Collection

from fragpack.formats.kubernetes import api
from fragpack.formats.kubernetes.drafts import Draft
from fragpack.formats.kubernetes.dump import Dump, lineage
from fragpack.formats.kubernetes.policy.accounts import VOLCANO, Account, Billionths, Policy, Seat
from fragpack.formats.kubernetes.policy.ceilings import Ceilings, note_missing_queue
from fragpack.formats.kubernetes.policy.kai import is_of_kai
from fragpack.formats.notes import Notes

_NODE_GROUP = "volcano.sh/nodegroup-name"
_QUEUE = ("scheduling.volcano.sh/queue-name", "volcano.sh/queue-name")
_ROOT = "root"
_NATIVE = ("cpu", "memory")


def add_volcano_queues(
    drafts: Collection[Draft], dump: Dump, ceilings: Ceilings, notes: Notes
) -> None:
    if not (pods := list(filter(_is_of_volcano, drafts))):
        return
    queues = dump.all(api.VolcanoQueue)
    parents = {name: queue.parent for name, queue in queues.items()}
    root = Account(f"volcano:{_ROOT}")
    accounts = ceilings.accounts(
        "volcano:{}", {k: v for k, v in parents.items() if k != _ROOT}, root
    )
    accounts[_ROOT] = root
    _add_amounts(root, {accounts[name]: queue for name, queue in queues.items()}, dump)
    # Without `deserved`, shares go by weight, and nothing here says who is above its own.
    has_shares = any(queue.deserved for name, queue in queues.items() if name != _ROOT)
    for draft in pods:
        stated = draft.pod_group.spec.queue if draft.pod_group else ""
        stated = stated or draft.pod.metadata.mark(*_QUEUE)
        if (name := stated or "default") not in queues:
            draft.seats += (Seat(VOLCANO, name, Policy()),)
            if stated:
                note_missing_queue(draft, notes)
            continue
        policy = Policy(
            reclaims="any" if has_shares else "never", is_reclaimed=queues[name].reclaimable
        )
        draft.seats += (Seat(VOLCANO, name, policy, (accounts[name],)),)
        ceilings.join(draft, accounts[name])
        for each in lineage(name, parents):
            _add_rules(draft, queues[each])


def _is_of_volcano(draft: Draft) -> bool:
    group = draft.pod_group
    is_named = draft.pod.spec.scheduler_name == "volcano" or (
        group and "volcano.sh" in group.api_version
    )
    return bool(is_named) and not is_of_kai(draft)


def _add_amounts(root: Account, queues: dict[Account, api.VolcanoQueue], dump: Dump) -> None:
    total = Counter[str]()
    for node in dump.nodes.values():
        total.update(node.allocatable)
    root.most = _capability(queues[root]) if root in queues else {}
    ceilings = {root: dict(total) | root.most}
    below = list(root.bottom_up())[:-1]
    for upper in (root, *reversed(below)):
        guaranteed = sum(
            (Counter(queues[each].guarantee) for each in upper.children), Counter[str]()
        )
        for account in upper.children:
            account.floor, account.most = queues[account].guarantee, _capability(queues[account])
            for name, amount in guaranteed.items():
                left = max(0, ceilings[upper].get(name, 0) - amount) + account.floor.get(name, 0)
                account.most[name] = min(left, account.most.get(name, left))
            ceilings[account] = ceilings[upper] | {
                name: min(most, ceilings[upper].get(name, most))
                for name, most in account.most.items()
            }
    is_flat = len(below) == len(root.children)
    for account in below:
        deserved = Counter(queues[account].deserved)
        deserved |= sum((Counter(each.owed) for each in account.children), Counter[str]())
        # In a hierarchy, Volcano does not clip it.
        ceiling = ceilings[account] if is_flat else {}
        clipped = {name: min(n, ceiling.get(name, n)) for name, n in deserved.items()}
        # A pod may reclaim if any one of its resources is within `deserved`, so GPUs are enough.
        owed = Counter(clipped) | Counter(account.floor)
        account.owed = {name: amount for name, amount in owed.items() if name not in _NATIVE}


def _capability(queue: api.VolcanoQueue) -> Billionths:
    """For CPU and memory, 0 is no limit."""
    return {name: most for name, most in queue.capability.items() if most or name not in _NATIVE}


def _add_rules(draft: Draft, queue: api.VolcanoQueue) -> None:
    needs = []
    if queue.node_groups:
        needs.append(api.Requirement(_NODE_GROUP, "In", queue.node_groups))
    if queue.not_node_groups:
        needs.append(api.Requirement(_NODE_GROUP, "NotIn", queue.not_node_groups))
    if needs:
        draft.require(*needs)
    if queue.state in ("Closed", "Closing"):
        draft.waits_for = f"its queue {queue.id} is {queue.state.lower()}"
