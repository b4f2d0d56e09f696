"""The ElasticQuotas of scheduler-plugins and of Koordinator."""

from collections import Counter
from collections.abc import Collection, Mapping

from fragpack.formats.kubernetes import api
from fragpack.formats.kubernetes.drafts import Draft
from fragpack.formats.kubernetes.dump import Dump
from fragpack.formats.kubernetes.policy.accounts import ELASTIC_QUOTA, Account, Policy, Seat
from fragpack.formats.kubernetes.policy.ceilings import Ceilings, note_missing_queue
from fragpack.formats.notes import Notes

_KOORDINATOR = "quota.scheduling.koordinator.sh/"
_ROOT, _DEFAULT = "koordinator-root-quota", "koordinator-default-quota"
_NAME = "elasticquota:{}"
_Quotas = Mapping[str, api.ElasticQuota]


def add_elastic_quotas(
    drafts: Collection[Draft], dump: Dump, ceilings: Ceilings, notes: Notes
) -> None:
    quotas = dump.all(api.ElasticQuota)
    if any(map(_is_of_koordinator, quotas.values())):
        _add_koordinator(drafts, quotas, dump, ceilings, notes)
    elif quotas:
        _add_scheduler_plugins(drafts, quotas, ceilings, notes)


def _is_of_koordinator(quota: api.ElasticQuota) -> bool:
    keys = (*quota.metadata.labels, *quota.metadata.annotations)
    return "sigs.k8s.io" in quota.api_version or any(key.startswith(_KOORDINATOR) for key in keys)


def _add_scheduler_plugins(
    drafts: Collection[Draft], quotas: _Quotas, ceilings: Ceilings, notes: Notes
) -> None:
    """All quotas together hold no more than the sum of their minimums."""
    minimums = Counter[str]()
    for quota in quotas.values():
        minimums.update(quota.min)
    root = Account(ELASTIC_QUOTA, most=dict(minimums))
    accounts = ceilings.accounts(_NAME, dict.fromkeys(quotas, ""), root)
    for id, quota in quotas.items():
        accounts[id].most, accounts[id].owed = quota.max, dict.fromkeys(minimums, 0) | quota.min
    local = {quota.metadata.namespace: id for id, quota in quotas.items()}
    policy = Policy(preempts="lower if it borrows")
    for draft in drafts:
        if own := local.get(draft.pod.metadata.namespace):
            draft.seats += (Seat(ELASTIC_QUOTA, own, policy, (accounts[own],)),)
            ceilings.join(draft, accounts[own])
            for name in () if draft.host else sorted(draft.request.keys() - minimums.keys()):
                reading = f"asking for {name}, which is in no ElasticQuota's min and may be refused"
                notes.untidy("pending pod", draft.id, reading)


def _add_koordinator(
    drafts: Collection[Draft], quotas: _Quotas, dump: Dump, ceilings: Ceilings, notes: Notes
) -> None:
    quotas = {id: quota for id, quota in quotas.items() if quota.metadata.name != _ROOT}
    named = {quota.metadata.name: id for id, quota in quotas.items()}
    parents = {
        id: named.get(q.metadata.mark(_KOORDINATOR + "parent"), "") for id, q in quotas.items()
    }
    accounts = ceilings.accounts(_NAME, parents, root := Account(ELASTIC_QUOTA))
    for id, quota in quotas.items():
        _add_amounts(accounts[id], quota)
        for name in accounts[id].reserved:
            root.most[name] = sum(node.allocatable.get(name, 0) for node in dump.nodes.values())
    firm = {
        id: Account(f"{accounts[id].name}:non-preemptible", most=quota.min)
        for id, quota in quotas.items()
    }
    local = {quota.metadata.namespace: id for id, quota in quotas.items()}
    covering = _by_namespace(quotas, notes)
    for draft in drafts:
        metadata = draft.pod.metadata
        if stated := metadata.mark(_KOORDINATOR + "name"):
            own = named.get(stated)
            if own is None:
                note_missing_queue(draft, notes)
        else:
            own = covering.get(metadata.namespace)
        if draft.pod.spec.scheduler_name.startswith("koord"):
            own = own or named.get(_DEFAULT)
        else:
            # Older releases of scheduler-plugins have the same API group.
            own = own or local.get(metadata.namespace)
        if own:
            # Quotas of one tree of nodes never lend to those of another.
            tree = quotas[own].metadata.mark(_KOORDINATOR + "tree-id")
            draft.seats += (Seat(ELASTIC_QUOTA + tree, own, Policy(), (accounts[own],)),)
            ceilings.join(draft, accounts[own])
            if metadata.mark(_KOORDINATOR + "preemptible") == "false":
                ceilings.join(draft, firm[own])


def _add_amounts(account: Account, quota: api.ElasticQuota) -> None:
    """Koordinator takes back only what is above `runtime`: the minimum and a share of the rest."""
    text = quota.metadata.mark(_KOORDINATOR + "runtime")
    runtime = (api.from_json(api.Quantities, text) if text else None) or {}
    account.most = quota.max
    account.owed = {
        name: max(quota.min.get(name, 0), runtime.get(name, 0)) for name in (*quota.min, *runtime)
    }
    if quota.metadata.mark(_KOORDINATOR + "allow-lent-resource") == "false":
        account.reserved = quota.min


def _by_namespace(quotas: _Quotas, notes: Notes) -> dict[str, str]:
    """A quota with the name of its own namespace counts before one that lists the namespace."""
    found = {
        q.metadata.name: id for id, q in quotas.items() if q.metadata.name == q.metadata.namespace
    }
    for id, quota in quotas.items():
        listed = api.from_json(list[str], quota.metadata.mark(_KOORDINATOR + "namespaces") or "[]")
        if listed is None:
            notes.untidy(
                "ElasticQuota", id, "with an unreadable list of namespaces: it covers none"
            )
        for namespace in listed or ():
            found.setdefault(namespace, id)
    return found
