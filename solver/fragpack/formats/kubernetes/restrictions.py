"""What keeps a pod where it is, and the rules on its placement that an instance cannot state."""

from collections import Counter
from collections.abc import Iterable, Iterator

from fragpack.formats.kubernetes import api, schemes
from fragpack.formats.kubernetes.dump import Dump
from fragpack.formats.kubernetes.holdings import is_reservation

# The gate with which a pod waits for a plan, and so for nothing that a plan must respect.
_OWN_GATE = "fragpack/plan"
_DO_NOT_EVICT = {
    "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
    "karpenter.sh/do-not-disrupt": "true",
}
_MANY_NODES = {"ReadWriteMany", "ReadOnlyMany"}
_CHOICES_OF_CARD = tuple(scheme.use_cards for scheme in schemes.VIRTUAL.values())
_RESTRICTING_ANNOTATIONS = frozenset(
    {
        *_CHOICES_OF_CARD,
        *(scheme.avoid_cards for scheme in schemes.VIRTUAL.values()),
        "kai.scheduler/topology-required-placement",
        "kueue.x-k8s.io/podset-required-topology",
        "nvidia.com/numa-bind",
        "nvidia.com/vgpu-mode",
        "volcano.sh/vgpu-mode",
    }
)


def belongs_to_node(pod: api.Pod) -> bool:
    """Whether this is a DaemonSet's pod or the mirror of a static pod."""
    return "kubernetes.io/config.mirror" in pod.metadata.annotations or any(
        owner.kind in ("DaemonSet", "Node") for owner in pod.metadata.owner_references
    )


def cannot_move(pod: api.Pod) -> bool:
    annotations = pod.metadata.annotations
    return (
        belongs_to_node(pod)
        or is_reservation(pod)
        or bool(pod.metadata.deletion_timestamp)
        or any(annotations.get(key) == value for key, value in _DO_NOT_EVICT.items())
    )


def is_placed_by_plan(pod: api.Pod) -> bool:
    """Whether its pin to a node and cards came from an export, and would not outlive the pod."""
    return bool(pod.spec.node_name) and schemes.PINNED_ANNOTATION in pod.metadata.annotations


def unstated_rules(pod: api.Pod, resources: Iterable[str]) -> Iterator[str]:
    spec, annotations = pod.spec, pod.metadata.annotations
    if any(s.when_unsatisfiable == "DoNotSchedule" for s in spec.topology_spread_constraints):
        yield "topology spread constraints"
    ports = (port for c in (*spec.init_containers, *spec.containers) for port in c.ports)
    if any(port.host_port or (spec.host_network and port.container_port) for port in ports):
        yield "host ports"
    if any(gate.name != _OWN_GATE for gate in spec.scheduling_gates):
        yield "scheduling gates"
    if spec.resource_claims:
        yield "DRA resource claims"
    if spec.runtime_class_name and not pod.submitted:
        yield "a RuntimeClass, which may add overhead and selectors on submission"
    for key in filter(_RESTRICTING_ANNOTATIONS.__contains__, annotations):
        if not (key in _CHOICES_OF_CARD and is_placed_by_plan(pod)):
            yield f"the annotation {key}"
    if not spec.node_name and schemes.OPEN_GPU_INDEX in annotations:
        yield f"the annotation {schemes.OPEN_GPU_INDEX}"
    for name in resources:
        if "gpu" in name and ("mem" in name or "core" in name):
            yield f"{name}, which is counted by node and not by card"


class Volumes:
    """Where a pod's persistent volumes can be reached from."""

    def __init__(self, dump: Dump, pods: Iterable[api.Pod]) -> None:
        self._dump = dump
        self._users = Counter(claim for pod in pods for claim in _claims(pod))

    def node_rules(self, pod: api.Pod) -> list[api.NodeSelector]:
        volumes = filter(None, map(self._volume, _claims(pod)))
        return [volume.node_affinity for volume in volumes if volume.node_affinity]

    def unstated_rules(self, pod: api.Pod) -> Iterator[str]:
        for id in _claims(pod):
            if self._volume(id) is None:
                yield "a volume claim whose PersistentVolume is not in the dump"
            elif self._users[id] > 1 and not _MANY_NODES & {*self._dump.claims[id].access_modes}:
                yield "a shared volume that only one node can mount"

    def _volume(self, claim_id: str) -> api.PersistentVolume | None:
        claim = self._dump.claims.get(claim_id)
        return self._dump.volumes.get(claim.volume_name) if claim else None


def _claims(pod: api.Pod) -> list[str]:
    names = (
        volume.claim or f"{pod.metadata.name}-{volume.name}"
        for volume in pod.spec.volumes
        if volume.claim or volume.ephemeral
    )
    return [pod.metadata.qualified(name) for name in dict.fromkeys(names)]
