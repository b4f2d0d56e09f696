"""Kueue's ClusterQueues and cohorts, with a tree of accounts for each flavor."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping

from fragpack.formats.kubernetes import api, marks
from fragpack.formats.kubernetes.drafts import Draft
from fragpack.formats.kubernetes.dump import Dump, lineage
from fragpack.formats.kubernetes.gangs.groups import JobGroups
from fragpack.formats.kubernetes.gangs.kueue import Workloads
from fragpack.formats.kubernetes.policy.accounts import KUEUE, Account, Policy, Seat
from fragpack.formats.kubernetes.policy.ceilings import Ceilings, note_missing_queue
from fragpack.formats.kubernetes.policy.charges import unit_of
from fragpack.formats.kubernetes.policy.flavors import Flavors
from fragpack.formats.kubernetes.policy.narrowing import Options, narrow_to_claims
from fragpack.formats.kubernetes.requests import pod_request
from fragpack.formats.notes import Notes

_Key = tuple[str, str]
"""A queue and a flavor."""
_ByFlavor = Counter[tuple[str, str]]
"""Billionths, by flavor and resource."""
_UNKNOWN_POLICY = Policy(preempts="never", reclaims="never")
_REQUEUED = "kept in place, as a replacement would have to wait in the queue"


class ClusterQueues:
    def __init__(
        self, dump: Dump, workloads: Workloads, flavors: Flavors, ceilings: Ceilings, notes: Notes
    ) -> None:
        self._dump, self._workloads, self._flavors = dump, workloads, flavors
        self._ceilings, self._notes = ceilings, notes
        self._queues = dump.all(api.ClusterQueue)
        self._accounts = _accounts(self._queues, dump.all(api.KueueCohort), ceilings)

    def add(self, drafts: Collection[Draft], groups: JobGroups, *, evict: bool) -> None:
        queued = {draft: name for draft in drafts if (name := self._queue_of(draft)) is not None}
        options = {draft: self._options(draft, name) for draft, name in queued.items()}
        self._add_promises(options)
        for draft in (draft for draft in queued if draft.host):
            self._seat(draft, queued[draft], options[draft], groups)
        waiting = [draft for draft in queued if not draft.host]
        if evict:
            claimants = (
                d for d in waiting if d.wants_quota and self._policy(queued[d]).reclaims != "never"
            )
            submissions = groups.submissions(claimants)
            narrow_to_claims(
                submissions, options, drafts, self._dump, self._flavors, self._ceilings
            )
        for draft in waiting:
            self._seat(draft, queued[draft], options[draft], groups)
        self._keep_those_that_would_queue_anew(queued)

    def _queue_of(self, draft: Draft) -> str | None:
        """The name of its ClusterQueue, empty if that is not known; None if it has none."""
        pod, workload = draft.pod, self._workloads.of(draft.pod)
        local_name = (
            workload.queue_name if workload else self._workloads.mark(pod, marks.KUEUE_QUEUE)
        )
        if not local_name and not workload:
            return None
        is_held = (
            not pod.submitted or api.Gate(marks.KUEUE_ADMISSION_GATE) in pod.spec.scheduling_gates
        )
        draft.wants_quota = not draft.host and (workload is None or workload.admission is None)
        draft.awaits_admission = is_held and draft.wants_quota
        local = self._dump.all(api.LocalQueue).get(pod.metadata.qualified(local_name))
        name = (workload.admitted_by if workload else "") or (local.cluster_queue if local else "")
        if (queue := self._queues.get(name)) is None:
            note_missing_queue(draft, self._notes)
            return ""
        if any(each and each.stop_policy != "None" for each in (queue, local)):
            if draft.awaits_admission:
                draft.waits_for = f"its queue {local_name} is stopped"
            elif draft.host and self._is_queued_alone(draft):
                self._keep(draft)
        if workload and not workload.active and draft.awaits_admission:
            draft.waits_for = "its Workload is not active"
        return name

    def _policy(self, queue: str) -> Policy:
        return _policy(self._queues[queue].preemption) if queue else _UNKNOWN_POLICY

    def _options(self, draft: Draft, queue: str) -> Options:
        granted, options = _granted_flavors(draft.pod, self._workloads.of(draft.pod)), []
        for group in self._queues[queue].resource_groups if queue else ():
            resources = (quota.name for flavor in group.flavors for quota in flavor.resources)
            if any(name == "pods" or name in draft.request for name in resources):
                names = self._flavors.options(draft, [f.name for f in group.flavors], granted)
                options.append({name: self._accounts[queue, name] for name in names})
                if not names:
                    draft.waits_for = f"no flavor of its queue {queue} suits it"
        return options

    def _seat(self, draft: Draft, queue: str, options: Options, groups: JobGroups) -> None:
        for choice in options:
            self._flavors.confine(draft, list(choice))
            if len(choice) > 1:
                for name, account in choice.items():
                    account.root.gpu_types = self._flavors.types[name]
                if draft.gang and draft.gang.binds and draft.group:
                    groups.rules[draft.group].same_gpu_type = True
        accounts = tuple(dict.fromkeys(each for choice in options for each in choice.values()))
        draft.seats += (Seat(KUEUE, queue, self._policy(queue), accounts),)
        # An admitted pod that waits has its quota already, as a promise.
        for account in accounts if draft.host or draft.wants_quota else ():
            self._ceilings.join(draft, account)

    def _add_promises(self, options: Mapping[Draft, Options]) -> None:
        """A Workload holds all of its quota from the moment that it is reserved."""
        pods_of = defaultdict(list)
        for draft in options:
            if workload := self._workloads.of(draft.pod):
                pods_of[workload.id].append(draft)
        for workload in self._workloads.admitted():
            pods = pods_of[workload.id]
            held = _granted_amounts(workload) | self._asked(pods, options)
            held -= self._asked([draft for draft in pods if draft.host], options)
            for (flavor, resource), amount in held.items():
                if account := self._accounts.get((workload.admitted_by, flavor)):
                    account.promised[resource] += amount

    def _asked(self, pods: list[Draft], options: Mapping[Draft, Options]) -> _ByFlavor:
        amounts = Counter[tuple[str, str]]()
        for draft in pods:
            for flavor, account in (item for choice in options[draft] for item in choice.items()):
                total = self._ceilings.charges.total([draft], account.owed)
                amounts.update({(flavor, resource): amount for resource, amount in total.items()})
        return amounts

    def _keep_those_that_would_queue_anew(self, queued: Collection[Draft]) -> None:
        def trees(draft: Draft) -> set[Account]:
            return {account.root for account in draft.seats[-1].accounts}

        wanted = {root for draft in queued if draft.wants_quota for root in trees(draft)}
        for draft in queued if wanted else ():
            if draft.host and not wanted.isdisjoint(trees(draft)) and self._is_queued_alone(draft):
                self._keep(draft)

    def _is_queued_alone(self, draft: Draft) -> bool:
        """Whether its Workload ends with it, as for the pods of a Deployment."""
        if workload := self._workloads.of(draft.pod):
            return [owner.kind for owner in workload.metadata.owner_references] == ["Pod"]
        return draft.gang is None

    def _keep(self, draft: Draft) -> None:
        if draft.can_move:
            draft.can_move = False
            self._notes.untidy("running pod", draft.id, _REQUEUED)


def _accounts(
    queues: Mapping[str, api.ClusterQueue],
    cohorts: Mapping[str, api.KueueCohort],
    ceilings: Ceilings,
) -> dict[_Key, Account]:
    lenders: dict[str, api.ClusterQueue | api.KueueCohort] = {
        f"kueue:{n}": q for n, q in queues.items()
    }
    lenders |= {f"cohort:{name}": cohort for name, cohort in cohorts.items()}
    parents = {key: each.parent and f"cohort:{each.parent}" for key, each in lenders.items()}
    # A cohort needs no object.
    parents = dict.fromkeys(filter(None, parents.values()), "") | parents
    offers: dict[str, dict[str, list[api.FlavorQuota]]] = defaultdict(lambda: defaultdict(list))
    for key, lender in lenders.items():
        for flavor in (flavor for group in lender.resource_groups for flavor in group.flavors):
            offers[flavor.name][key] += flavor.resources
    found: dict[_Key, Account] = {}
    for flavor_name, quotas in offers.items():
        keys = (upper for key in quotas for upper in lineage(key, parents))
        accounts = ceilings.accounts("{}:" + flavor_name, {key: parents[key] for key in keys})
        stated = {account: quotas.get(key, []) for key, account in accounts.items()}
        for root in (account for account in accounts.values() if account.parent is None):
            _add_amounts(root, stated)
        found |= {
            (name, flavor_name): accounts[key]
            for name in queues
            if (key := f"kueue:{name}") in accounts
        }
    return found


def _add_amounts(root: Account, stated: Mapping[Account, list[api.FlavorQuota]]) -> None:
    for account in root.bottom_up():
        nominal = Counter({quota.name: quota.nominal_quota for quota in stated[account]})
        for child in account.children:
            nominal.update(child.owed)
        if account.parent is None:
            # Nothing is above the root of a cohort, so it has no claim on anyone.
            account.most, account.owed = dict(nominal), {} if account.children else dict(nominal)
            return
        account.owed = dict(nominal)
        for quota in stated[account]:
            if quota.borrowing_limit is not None:
                account.most[quota.name] = nominal[quota.name] + quota.borrowing_limit
            if quota.lending_limit is not None:
                account.reserved[quota.name] = max(0, nominal[quota.name] - quota.lending_limit)


def _policy(stated: api.QueuePreemption) -> Policy:
    across = stated.reclaim_within_cohort
    while_borrowing = stated.borrow_within_cohort == "LowerPriority"
    policy = Policy(
        preempts="lower" if while_borrowing else "lower if it fits",
        reclaims="any" if across == "Any" else "lower" if across == "LowerPriority" else "never",
        reclaims_by_any_level=True,
        borrower_evicts_up_to=stated.threshold if while_borrowing else None,
    )
    preempts = stated.within_cluster_queue in ("LowerPriority", "LowerOrNewerEqualPriority")
    return policy if preempts else policy._replace(preempts="never")


def _granted_flavors(pod: api.Pod, workload: api.KueueWorkload | None) -> set[str]:
    """Those with which its part of the Workload was admitted, or else any part."""
    assignments = workload.assignments if workload else ()
    own = [each for each in assignments if each.name == pod.metadata.mark(marks.KUEUE_POD_SET)]
    return {flavor for each in own or assignments for flavor in each.flavors.values()}


def _granted_amounts(workload: api.KueueWorkload) -> _ByFlavor:
    amounts = Counter[tuple[str, str]]()
    for pod_set, granted, count in workload.admitted_sets():
        template = pod_set.template
        request = pod_request(api.Pod(metadata=template.metadata, spec=template.spec)) | {"pods": 1}
        admitted = granted.count or pod_set.count or 1
        for resource, flavor in granted.flavors.items():
            asked = request.get(resource, 0) * unit_of(resource) * admitted
            amounts[flavor, resource] += (
                granted.resource_usage.get(resource, asked) * count // admitted
            )
    return amounts
