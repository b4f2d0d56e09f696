"""Which labels and annotations of a pod may be rules that the import does not read."""

import glob
import re
import shlex
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

# A label or annotation is taken for a rule if a scheduler owns it, or if it speaks of gangs.
_RULE_LIKE = re.compile(
    r"""(^|\.)(
        kueue\.x-k8s\.io | kai\.scheduler | volcano\.sh | koordinator\.sh | yunikorn\.apache\.org
        | hami\.io | scheduling\.(x-|sigs\.)?k8s\.io | run\.ai | armadaproject\.io
    )(/|$)
    | ^nvidia\.com/((no)?use-|numa-bind|vgpu-mode)
    | (?<![a-z])(gang(?!lia)|pod-?group|co-?schedul|min-?(available|member)|exclusive-topology)""",
    re.VERBOSE | re.IGNORECASE,
)
# In these three tables, the names under each prefix are globs.
_READ = {
    "": "pod-group-name pod-group.scheduling.sigs.k8s.io",
    "scheduling.k8s.io": "group-name",
    "scheduling.x-k8s.io": "pod-group",
    "pod-group.scheduling.sigs.k8s.io": "name min-available",
    "kueue.x-k8s.io": """queue-name priority-class workload podset pod-group-name
        pod-group-total-count job-min-parallelism podset-required-topology podset-group-name
        podset-preferred-topology podset-slice-required-topology podset-slice-size
        podset-slice-required-topology-constraints prebuilt-workload-name""",
    "kai.scheduler": """queue node-pool subgroup-name preemptibility topology
        topology-required-placement topology-preferred-placement segment-size
        segment-topology-required-placement segment-topology-preferred-placement
        batch-min-member""",
    "scheduling.volcano.sh": "group-name queue-name group-min-member",
    "volcano.sh": "task-spec preemptable partition-id vgpu-ids-new queue-name",
    "hami.io": "vgpu-devices-allocated vgpu-mig-allocations gpu-scheduler-policy",
    "nvidia.com": "use-gputype nouse-gputype",
    "scheduling.koordinator.sh": "device-allocated reservation-ignored",
    "quota.scheduling.koordinator.sh": "name preemptible",
    "gang.scheduling.koordinator.sh": "name min-available groups network-topology-spec",
    "yunikorn.apache.org": "app-id task-groups task-group-name allow-preemption",
}
# Bookkeeping, order, scores, time-outs, and settings for the node's own agent.
_HARMLESS = {
    "": "gang-scheduling-enabled",
    "ray.io": "gang-scheduling-enabled",
    "kueue.x-k8s.io": """managed role-hash tas job-uid podset-unconstrained-topology
        pod-group-pod-index pod-group-pod-index-label pod-index-offset pod-group-serving
        pod-group-fast-admission retriable-in-group pod-suspending-parent max-exec-time-seconds
        local-queue-name cluster-queue-name multikueue-origin multikueue-origin-uid
        multikueue-worker-workload-pod workload-slice-name workload-slice-replacement-for
        elastic-job safe-to-forcefully-delete job-completions-equal-parallelism job-owner-gvk
        job-owner-name component-workload-index is-group-workload priority-boost stopping
        raycluster-generation raycluster-podset-replica-sizes auto-generated""",
    "provreq.kueue.x-k8s.io": "*",
    "kai.scheduler": """top-owner-metadata last-start-timestamp last-eviction-timestamp
        stale-podgroup-timestamp staleness-grace-period skip-podgrouper task-priority
        preemption-delay numa-placement-observed numa-placement-predicted accounting""",
    "run.ai": "top-owner-uid workload-id reserve_for_gpu_index karta-*",
    "volcano.sh": """job-name job-namespace job-version job-retry-count job-type task-index
        task-priority template-uid vgpu-node vgpu-time bind-time bind-phase devices-to-allocate
        predicate-time qos-level createdByJobFlow createdByJobTemplate cronjob-scheduled-timestamp
        cooldown-time sla-waiting-time job-allocated-hypernode topology-decision task-topology*
        resource-strategy-* scheduling-priority* revocable-zone enable-quota-burst
        quota-burst-time colocation-config colocation-config-name network-bandwidth-rate""",
    "hami.io": """*-devices-to-allocate vgpu-node vgpu-time bind-time bind-phase
        node-scheduler-policy device-scoring-weights webhook""",
    "koordinator.sh": """qosClass priority priority-class gpu-isolation-provider
        oom-score-adj* eviction-enabled eviction-policy eviction-priority evict-policy
        evict-reason evict-trigger *QOS""",
    "scheduling.koordinator.sh": """resource-status bind-timestamp bind-gang-* gpu-minors
        reservation-allocated load-estimated-* soft-eviction eviction-cost disable-preemptible
        questioned-object-key topology-key-to-explain""",
    "internal.scheduling.koordinator.sh": "bind-gang-* original-scheduler-name",
    "node.koordinator.sh": "extended-resource-spec resctrl",
    "pod.koordinator.sh": """mutating-update skip-enhanced-validation is-pre-allocatable
        pre-allocatable-priority""",
    "config.koordinator.sh": "skip-update-resources controller-managed",
    "descheduler.koordinator.sh": "pod-arbitrating passed-arbitration",
    "gang.scheduling.koordinator.sh": """total-number mode waiting-time match-policy timeout
        network-topology-index""",
    "yunikorn.apache.org": """queue parentqueue username user.info schedulingPolicyParameters
        scheduled-at""",
}
# These do restrict, so no warning suggests otherwise, and no user's glob covers them.
_RULES = {
    "nvidia.com": "use-gpuuuid nouse-gpuuuid numa-bind vgpu-mode",
    "hami.io": "*use-*",
    "volcano.sh": """vgpu-*use-* vgpu-mode vgpu-podgroup-policy numa-topology-policy jdb-*
        network-topology-mode network-topology-highest-tier job-forwarding""",
    "kueue.x-k8s.io": "admission-gated-by workload-allowed-resource-flavors",
    "scheduling.koordinator.sh": """reservation-affinity exact-match-reservation operating-mode
        numa-topology-spec device-allocate-hint device-joint-allocate gpu-partition-spec
        network-topology-selector""",
    "alpha.jobset.sigs.k8s.io": "exclusive-topology",
    "leaderworkerset.sigs.k8s.io": "*exclusive-topology",
}


@lru_cache(maxsize=4096)
def unknown_among(keys: tuple[str, ...], harmless: tuple[str, ...]) -> Sequence[str]:
    """`harmless` are the user's own keys and globs."""

    def is_harmless(key: str) -> bool:
        is_matched = not _is_in(_RULES, key) and any(fnmatchcase(key, each) for each in harmless)
        return is_matched or key in harmless or _is_in(_HARMLESS, key)

    return [k for k in keys if _RULE_LIKE.search(k) and not (_is_in(_READ, k) or is_harmless(k))]


@lru_cache(maxsize=256)
def advice(key: str) -> str:
    """What follows the key in a warning."""
    if _is_in(_RULES, key):
        return ""
    return f" (if it restricts nothing, add --harmless {shlex.quote(glob.escape(key))})"


def _is_in(table: Mapping[str, str], key: str) -> bool:
    prefix, _, name = key.rpartition("/")
    return any(fnmatchcase(name, each) for each in table.get(prefix, "").split())
