"""The list of what is modelled. A pod with any other rule, resource or mark is withheld."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache

from fragpack.formats.kubernetes import api, marks
from fragpack.formats.kubernetes.drafts import Draft
from fragpack.formats.kubernetes.gpus import schemes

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
# By prefix, the names that are read, and after the bar those that are known not to restrict.
_KNOWN_MARKS = {
    "": "pod-group-name pod-group.scheduling.sigs.k8s.io | gang-scheduling-enabled",
    "scheduling.k8s.io": "group-name |",
    "scheduling.x-k8s.io": "pod-group |",
    "pod-group.scheduling.sigs.k8s.io": "name min-available |",
    "ray.io": "| gang-scheduling-enabled",
    "kueue.x-k8s.io": """queue-name priority-class workload podset pod-group-name
        pod-group-total-count job-min-parallelism podset-required-topology
        podset-preferred-topology podset-slice-required-topology podset-slice-size
        podset-slice-required-topology-constraints
        | managed role-hash tas job-uid podset-unconstrained-topology podset-group-name
        pod-group-pod-index pod-group-pod-index-label pod-index-offset pod-group-serving
        pod-group-fast-admission retriable-in-group pod-suspending-parent prebuilt-workload-name
        max-exec-time-seconds local-queue-name cluster-queue-name multikueue-origin""",
    "kai.scheduler": """queue node-pool subgroup-name preemptibility topology
        topology-required-placement topology-preferred-placement segment-size
        segment-topology-required-placement segment-topology-preferred-placement batch-min-member
        | top-owner-metadata last-start-timestamp stale-podgroup-timestamp skip-podgrouper""",
    "run.ai": "| top-owner-uid workload-id reserve_for_gpu_index",
    "scheduling.volcano.sh": "group-name queue-name group-min-member |",
    "volcano.sh": """task-spec preemptable partition-id vgpu-ids-new
        | job-name job-namespace job-version job-retry-count queue-name task-index task-priority
        template-uid vgpu-node vgpu-time bind-time bind-phase devices-to-allocate
        predicate-time qos-level""",
    "hami.io": """vgpu-devices-allocated vgpu-mig-allocations gpu-scheduler-policy
        | vgpu-devices-to-allocate vgpu-node vgpu-time bind-time bind-phase
        node-scheduler-policy webhook""",
    "nvidia.com": "use-gputype nouse-gputype |",
    "koordinator.sh": "| qosClass priority priority-class gpu-isolation-provider",
    "scheduling.koordinator.sh": "device-allocated | resource-status",
    "node.koordinator.sh": "| extended-resource-spec",
    "quota.scheduling.koordinator.sh": "name preemptible |",
    "gang.scheduling.koordinator.sh": """name min-available groups network-topology-spec
        | total-number mode waiting-time match-policy""",
    "yunikorn.apache.org": """app-id task-groups task-group-name
        | queue username user.info schedulingPolicyParameters allow-preemption scheduled-at""",
}
_CHOICES_OF_CARD = tuple(scheme.use_cards for scheme in schemes.VIRTUAL.values())


def add_unmodelled_rules(
    drafts: Iterable[Draft], nodes: Iterable[api.V1Node], gpus: Collection[str]
) -> None:
    """`gpus` are the resources that become slots."""
    offered = {name for node in nodes for name in (*node.allocatable, *node.status.capacity)}
    counted = {name for name in offered if not _is_part_of_a_device(name)}
    known = counted | {*gpus, "cpu", "memory", "ephemeral-storage"}
    for draft in drafts:
        if draft.can_move or draft.can_be_evicted:
            draft.unmodelled += (*_spec_rules(draft), *_unknown_marks(draft.pod))
            if not known.issuperset(draft.request):
                draft.unmodelled += tuple(_unknown_resources(draft.request.keys() - known))


def _spec_rules(draft: Draft) -> Iterator[str]:
    pod, spec = draft.pod, draft.pod.spec
    for path in spec.unknown_fields:
        yield f"the field {path}"
    for container in spec.init_containers + spec.containers:
        for port in container.ports:
            if port.host_port or (spec.host_network and port.container_port):
                yield "host ports"
    for gate in spec.scheduling_gates:
        if gate.name != marks.GATE and not (
            draft.gated_by_kueue and gate.name in marks.KUEUE_GATES
        ):
            yield f"scheduling gates other than {marks.GATE}"
    if spec.runtime_class_name and not pod.submitted:
        yield "a RuntimeClass that is not in the dump"
    if pod.nominated_node and not spec.node_name:
        yield "a node on which the scheduler is already making room for it"


def _unknown_marks(pod: api.Pod) -> Iterator[str]:
    labels, annotations = pod.metadata.labels, pod.metadata.annotations
    has_planned_cards = pod.spec.node_name and marks.PLANNED_NODE in annotations
    for key in _unknown_among((*labels, *annotations)):
        wants_mig = key == schemes.HAMI_MODE and annotations.get(key) == "mig"
        if not (wants_mig or (has_planned_cards and key in _CHOICES_OF_CARD)):
            yield f"the {'label' if key in labels else 'annotation'} {key}"
    if not pod.spec.node_name and schemes.OPEN_GPU_INDEX in annotations:
        yield f"the annotation {schemes.OPEN_GPU_INDEX}"


@lru_cache(maxsize=4096)
def _unknown_among(keys: tuple[str, ...]) -> Sequence[str]:
    return [key for key in keys if _RULE_LIKE.search(key) and not _is_known(key)]


def _is_known(key: str) -> bool:
    prefix, _, name = key.rpartition("/")
    return name in _KNOWN_MARKS.get(prefix, "").split()


def _is_part_of_a_device(resource: str) -> bool:
    """A count for the whole node does not describe such a resource."""
    return schemes.is_part_of_a_card(resource) or "koordinator.sh/" in resource


def _unknown_resources(names: Iterable[str]) -> Iterator[str]:
    for name in sorted(name for name in names if not name.endswith(schemes.CLASS_SUFFIX)):
        if _is_part_of_a_device(name):
            yield f"{name}, a resource whose devices are not read"
        elif not name.startswith(("hugepages-", schemes.MIG_PREFIX)):
            yield f"{name}, a resource that no node offers"


def withhold_whole_gangs(drafts: Collection[Draft]) -> None:
    causes: dict[str, str] = {}
    for draft in drafts:
        if draft.unmodelled and draft.gang and draft.gang.binds:
            causes.setdefault(draft.gang.id, draft.unmodelled[0])
    for draft in drafts:
        if draft.gang and not draft.unmodelled and (cause := causes.get(draft.gang.id)):
            draft.unmodelled = (f"a member of its gang that has {cause}",)
