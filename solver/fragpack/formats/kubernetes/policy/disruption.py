"""Which running pods may be moved or evicted, and how many at once."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping

from fragpack.formats.builder import GroupFields, QuotaFields
from fragpack.formats.kubernetes import api, marks
from fragpack.formats.kubernetes.drafts import Draft
from fragpack.formats.kubernetes.dump import Dump
from fragpack.formats.kubernetes.eligibility import tolerates
from fragpack.formats.kubernetes.gangs.groups import JobGroups
from fragpack.formats.kubernetes.gpus.holdings import is_reservation
from fragpack.formats.kubernetes.labels import PodIndex
from fragpack.formats.kubernetes.policy.protection import OF_NODES, is_marked
from fragpack.formats.kubernetes.quantity import integer
from fragpack.formats.notes import Notes

# Owners that are known to replace one pod and leave the others alone.
_REPLACING_OWNERS = ("ReplicaSet", "ReplicationController", "StatefulSet", "Deployment", "CloneSet")
# These only take their pods along when they are deleted, or run each pod once.
_PASSIVE_OWNERS = ("ConfigMap", "Secret", "Service", "PodGroup", "Workload", "Workflow", "TaskRun")
# Any other owner of a Job runs it as a part of something, as with the launcher of an MPIJob.
_MAKERS_OF_PLAIN_JOBS = ("CronJob", "ScaledJob")
_KUBEFLOW_JOB = "training.kubeflow.org/job-name"
_LEADER_WORKER_SET = "leaderworkerset.sigs.k8s.io/"
_KAI_PROTECTS_FROM = 100
_CORDON = api.Taint(key="node.kubernetes.io/unschedulable", effect="NoSchedule")
_KEYS_FOR_CORDONS = ("", _CORDON.key)


def belongs_to_node(pod: api.Pod) -> bool:
    """Whether this is a DaemonSet's pod or the mirror of a static pod."""
    if (owner := pod.owner) and owner.kind in ("DaemonSet", "Node"):
        return True
    return "kubernetes.io/config.mirror" in pod.metadata.annotations


def must_stay(pod: api.Pod) -> bool:
    metadata = pod.metadata
    if belongs_to_node(pod) or is_reservation(pod) or metadata.deletion_timestamp:
        return True
    return is_marked(metadata)


def is_protected_by_kai(draft: Draft) -> bool:
    stated = draft.pod_group.spec.preemptibility if draft.pod_group else ""
    stated = stated or draft.pod.metadata.mark("kai.scheduler/preemptibility")
    if stated in ("preemptible", "non-preemptible"):
        return stated == "non-preemptible"
    return (
        draft.pod.spec.scheduler_name in marks.KAI_SCHEDULERS and draft.rank >= _KAI_PROTECTS_FROM
    )


def keep_protected(running: Iterable[Draft], dump: Dump, notes: Notes) -> None:
    """Those that their group, class or node protects, and those that no move could carry out."""
    nodes = {name for name, node in dump.nodes.items() if is_marked(node.metadata, OF_NODES)}
    classes = dump.all(api.PriorityClass)
    guarded = {name for name, each in classes.items() if is_marked(each.metadata)}
    for draft in running:
        if not (draft.can_move or draft.can_be_evicted):
            continue
        if (
            draft.host in nodes
            or draft.pod.spec.priority_class_name in guarded
            or ((group := draft.pod_group) and is_marked(group.metadata))
            or is_protected_by_kai(draft)
        ):
            draft.keep_in_place()
        elif (owner := draft.pod.owner) is None or owner.kind in _PASSIVE_OWNERS:
            draft.can_move = False  # Nothing would replace it.
        elif draft.can_move and _ignores_cordons(draft):
            draft.can_move = False
            reading = "kept in place, as no cordon can steer a replacement"
            notes.untidy("running pod", draft.id, reading)


def _ignores_cordons(draft: Draft) -> bool:
    """Only a cordon or a gate gets a pod's replacement onto another node."""
    for toleration in draft.pod.spec.tolerations:
        if toleration.key in _KEYS_FOR_CORDONS and tolerates(toleration, _CORDON):
            return not draft.is_placed_by_plan
    return False


def protect_jobs(
    running: Iterable[Draft], dump: Dump, groups: JobGroups, notes: Notes, *, evict: bool
) -> Iterator[QuotaFields]:
    """Move no pod whose loss harms others. Yield a quota for each Job with few retries left."""
    fates: dict[tuple[str, str], list[Draft]] = defaultdict(list)
    retrying: dict[str, list[Draft]] = defaultdict(list)
    for draft in running:
        if not (draft.can_move or draft.can_be_evicted):
            continue
        if fate := _shared_fate(draft, dump):
            fates[fate].append(draft)
        elif job := dump.job_of(draft.pod):
            retrying[job.id].append(draft)
    for (id, loss), members in fates.items():
        for member in members:
            if member.can_move and not member.unmodelled:
                reading = f"kept in place, as a move {loss}; --allow-restarts lets it move"
                notes.untidy("running pod", member.id, reading)
            member.can_move = False
        all_or_none = GroupFields(min_placed=len(members))
        if evict and len(members) > 1 and not groups.add(id, members, all_or_none):
            for member in members:
                member.can_be_evicted = False
    for id, members in retrying.items():
        if (retries := _retries(dump.jobs[id])) < len(members):
            quota = f"job:{id}"
            for member in members:
                member.quotas += (quota,)
            yield QuotaFields(quota, disruptions=int(retries))


def _shared_fate(draft: Draft, dump: Dump) -> tuple[str, str] | None:
    """The name of what suffers if the pod is lost, and how."""
    metadata, owner = draft.pod.metadata, draft.pod.owner
    if name := metadata.labels.get(f"{_LEADER_WORKER_SET}name"):
        if metadata.mark(f"{_LEADER_WORKER_SET}size") == "1":
            return None
        index = metadata.mark(f"{_LEADER_WORKER_SET}group-index")
        return metadata.qualified(f"{name}-{index}"), "restarts its group"
    if name := metadata.labels.get(marks.JOB_SET):
        return metadata.qualified(name), "restarts its group"
    if name := metadata.labels.get(_KUBEFLOW_JOB):
        return metadata.qualified(name), "may fail or restart its training job"
    if owner is None or owner.kind in _REPLACING_OWNERS:
        return None
    id = metadata.qualified(owner.name)
    if owner.kind != "Job":
        return id, f"may fail or restart its {owner.kind}"
    if draft.gang and draft.gang.binds:
        return draft.gang.id, "restarts its group"
    if (job := dump.job_of(draft.pod)) is None:
        return id, "may fail its Job, which is not in the dump"
    for above in job.metadata.owner_references:
        if above.kind not in (*_MAKERS_OF_PLAIN_JOBS, *_PASSIVE_OWNERS):
            return metadata.qualified(above.name), f"may fail or restart its {above.kind}"
    return (id, "fails its Job") if _retries(job, draft.pod) < 1 else None


def _retries(job: api.Controller, pod: api.Pod | None = None) -> float:
    """How many more evicted pods the Job survives."""
    spec = job.spec
    for rule in spec.failure_rules:
        is_for_evictions = any(c.type == "DisruptionTarget" for c in rule.on_pod_conditions)
        if is_for_evictions and rule.action == "Ignore":
            return float("inf")
        # A rule on exit codes may match the code of a pod that is killed.
        if rule.action.startswith("Fail") and (is_for_evictions or not rule.on_pod_conditions):
            return 0
    if pod is not None and spec.backoff_limit_per_index is not None:
        failures = pod.metadata.mark("batch.kubernetes.io/job-index-failure-count")
        if (integer(failures) or 0) >= spec.backoff_limit_per_index:
            return 0
    return spec.backoff_limit - job.failed


def budget_quotas(
    drafts: Mapping[str, Draft], dump: Dump, index: PodIndex, notes: Notes
) -> Iterator[QuotaFields]:
    covered = Counter[str]()
    for id, budget in dump.all(api.PodDisruptionBudget).items():
        if budget.selector is None:
            continue
        ids = index.matching(budget.metadata.namespace, budget.selector.requirements)
        if not (members := [drafts[pod] for pod in ids if drafts[pod].host]):
            continue
        allowed = budget.allowed
        if allowed is None or budget.observed_generation < budget.metadata.generation:
            allowed = 0
            notes.untidy(
                "disruption budget", id, "without a current status: no disruption is allowed"
            )
        for member in members:
            member.quotas += (f"pdb:{id}",)
            covered[member.id] += 1
        yield QuotaFields(f"pdb:{id}", disruptions=max(0, allowed))
    for id in sorted(id for id, count in covered.items() if count > 1):
        drafts[id].keep_in_place()
        notes.untidy("running pod", id, "kept in place, as Kubernetes evicts no pod of two budgets")
