"""The Kubernetes objects of one or more files, however they are listed there."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, TypeVar

from fragpack.formats.documents import read_documents
from fragpack.formats.files import StrPath, source_name
from fragpack.formats.kubernetes import api, marks
from fragpack.formats.kubernetes.api.slimming import slim
from fragpack.formats.kubernetes.long_lists import IrregularList, is_long, long_list_items
from fragpack.formats.kubernetes.manifests import kinds
from fragpack.formats.notes import Notes
from fragpack.model import InputError

_Kept = TypeVar("_Kept", bound=api.Object)
OwnerKey = tuple[str, str]
"""An object's kind and id."""

_Found = tuple[str, str, dict[str, Any]]
"""An object's place, its kind, and its data."""


def _by_kind(*models: type[api.Object]) -> dict[str, type[api.Object]]:
    return {model.kind_name(): model for model in models}


# By kind alone. Hand-written objects often state no apiVersion.
_BUILT_IN_KINDS: dict[str, type[api.Object]] = {
    **_by_kind(api.V1Node, api.Pod, api.PriorityClass, api.RuntimeClass),
    **_by_kind(api.PersistentVolumeClaim, api.PersistentVolume, api.StorageClass),
    **_by_kind(api.PodDisruptionBudget, api.ResourceQuota, api.DaemonSet),
    **_by_kind(api.ResourceSlice, api.ResourceClaim, api.ResourceClaimTemplate, api.DeviceClass),
    **_by_kind(api.DeviceTaintRule),
}
_KINDS_OF_ANY_GROUP = {
    **_by_kind(api.PodGroup, api.CompositePodGroup, api.ElasticQuota),
    **_by_kind(api.Topology, api.HyperNode, api.ClusterNetworkTopology),
    **_by_kind(api.LocalQueue, api.ClusterQueue, api.KueueCohort, api.ResourceFlavor),
    **_by_kind(api.WorkloadPriorityClass),
}
_KINDS_BY_GROUP: dict[tuple[str, str], type[api.Object]] = {
    ("ComputeDomain", "resource.nvidia.com"): api.ComputeDomain,
    ("BindRequest", "scheduling.run.ai"): api.BindRequest,
    ("Reservation", "scheduling.koordinator.sh"): api.KoordinatorReservation,
    ("ClusterTrainingRuntime", "trainer.kubeflow.org"): api.TrainingRuntime,
    ("TrainingRuntime", "trainer.kubeflow.org"): api.TrainingRuntime,
    ("Queue", "scheduling.volcano.sh"): api.VolcanoQueue,
    ("Queue", "scheduling.run.ai"): api.KaiQueue,
    ("Workload", "kueue.x-k8s.io"): api.KueueWorkload,
    ("Workload", "scheduling.k8s.io"): api.NativeWorkload,
}
# What usually comes with a manifest, and neither makes pods nor restricts them.
_IRRELEVANT = (
    "ClusterRole",
    "ClusterRoleBinding",
    "ConfigMap",
    "HorizontalPodAutoscaler",
    "Ingress",
    "Namespace",
    "NetworkPolicy",
    "Role",
    "RoleBinding",
    "Secret",
    "Service",
    "ServiceAccount",
)
# Once submitted, these add nothing to what their pods say.
_SEEN_THROUGH_PODS = ("CronJob", "ReplicationController")


class Dump:
    """Objects by kind and id."""

    def __init__(self) -> None:
        self._objects: dict[type, dict[str, Any]] = defaultdict(dict)
        self.nodes, self.pods = self.all(api.V1Node), self.all(api.Pod)
        self.jobs: dict[str, api.Controller] = {}
        self.manifests: list[api.Pod | api.PodMaker] = []
        """What may stand for pods that do not exist yet."""
        self._makers: dict[OwnerKey, api.PodMaker] = {}

    def all(self, kind: type[_Kept]) -> dict[str, _Kept]:
        return self._objects[kind]

    def keep(self, found: api.Object, notes: Notes) -> None:
        kind = type(found)
        if self._objects[kind].setdefault(found.id, found) is not found:
            notes.untidy(kind.kind_name(), found.id, "given twice: the first counts")

    def keep_manifests(self, given: Sequence[api.Pod | api.PodMaker], notes: Notes) -> None:
        """Of those with one name the first counts, and a live one before a manifest."""
        chosen: dict[object, api.Pod | api.PodMaker] = {}
        for at, each in enumerate(given):
            # `generateName` makes a new object each time. Pods are told apart when they are added.
            if isinstance(each, api.Pod) or not each.metadata.name:
                chosen[at] = each
                continue
            first = chosen.setdefault(key := (type(each), each.kind, each.id), each)
            if first is not each:
                is_mixed = bool(first.metadata.uid) != bool(each.metadata.uid)
                which = "live one counts, and not its manifest" if is_mixed else "first counts"
                notes.untidy(each.kind, each.id, f"given twice: the {which}")
                chosen[key] = each if is_mixed and each.metadata.uid else first
        self.manifests = list(chosen.values())
        for each in self.manifests:
            if isinstance(each, api.PodMaker):
                self._makers.setdefault((each.kind, each.id), each)
            if isinstance(each, api.Controller) and each.kind == "Job":
                self.jobs.setdefault(each.id, each)

    def owners(self, kind: str, metadata: api.Metadata) -> list[OwnerKey]:
        """The object itself, and then those above it, as far as the dump tells."""
        line, unseen = [(kind, metadata.qualified(metadata.name))], [metadata]
        for own in unseen:
            above = [(owner.kind, own.qualified(owner.name)) for owner in own.owner_references]
            if job_set := own.mark(marks.JOB_SET):
                above.append(("JobSet", own.qualified(job_set)))
            # A TrainJob makes a JobSet of its own name.
            above += [("TrainJob", id) for kind, id in above if kind == "JobSet"]
            for key in above:
                if key not in line:
                    line.append(key)
                    unseen += [self._makers[key].metadata] if key in self._makers else []
        return line

    def job_of(self, pod: api.Pod) -> api.Controller | None:
        if not self.jobs or (owner := pod.owner) is None or owner.kind != "Job":
            return None
        return self.jobs.get(pod.metadata.qualified(owner.name))


def read_dump(paths: Sequence[StrPath], source: str, notes: Notes) -> Dump:
    dump, manifests = Dump(), list[api.Pod | api.PodMaker]()
    for path in paths:
        for found in _objects_in(path, notes):
            if type(found) is api.Pod and found.submitted:
                dump.keep(found, notes)
            elif isinstance(found, api.Pod | api.PodMaker):
                manifests.append(found)
            else:
                dump.keep(found, notes)
    dump.keep_manifests(manifests, notes)
    if not dump.nodes:
        raise InputError(f"{source}: no nodes; add the output of `kubectl get nodes -o json`")
    return dump


def _objects_in(path: StrPath, notes: Notes) -> list[api.Object]:
    if is_long(path):
        with suppress(IrregularList):
            return list(_relevant(_in_long_list(path), notes))
    return list(_relevant(_in_documents(path), notes))


def _in_long_list(path: StrPath) -> Iterator[_Found]:
    source = source_name(path)
    for index, (item, kind) in enumerate(long_list_items(path)):
        place = f"{source}: items[{index}]"
        if type(item) is dict and item.get("kind") == "Pod":
            yield place, "Pod", item
        else:
            yield from _flattened(item, place, kind.removesuffix("List"))


def _in_documents(path: StrPath) -> Iterator[_Found]:
    source, documents = source_name(path), read_documents(path)
    if not documents:
        raise InputError(f"{source}: the file is empty")
    for number, document in enumerate(documents, 1):
        place = f"{source}: document {number}" if len(documents) > 1 else source
        yield from _flattened(document, place, "")


def _relevant(found: Iterator[_Found], notes: Notes) -> Iterator[api.Object]:
    for place, kind, data in found:
        group = _text_at(data, "apiVersion").rpartition("/")[0]
        if model := _model_of(kind, group):
            yield _parsed(model, kind, data, place)
        elif not _is_irrelevant(kind, data):
            name = _text_at(data.get("metadata"), "name")
            of = f"{kind}.{group}" if group else kind
            notes.unmodelled("object", name or place, f"of kind {of}, which is not read")


@lru_cache(maxsize=256)
def _model_of(kind: str, group: str) -> type[api.Object] | None:
    # Other projects reuse the names of built-in kinds: Volcano has a Job, for one.
    is_built_in = "." not in group or group.endswith(".k8s.io")
    if is_built_in and kind in _BUILT_IN_KINDS:
        return _BUILT_IN_KINDS[kind]
    found = _KINDS_BY_GROUP.get((kind, group)) or _KINDS_OF_ANY_GROUP.get(kind)
    return found or kinds.model_of(kind, group)


def _is_irrelevant(kind: str, data: dict[str, Any]) -> bool:
    is_submitted = bool(_text_at(data.get("metadata"), "uid"))
    return kind in _IRRELEVANT or (is_submitted and kind in _SEEN_THROUGH_PODS)


def _flattened(data: Any, place: str, kind: str) -> Iterator[_Found]:
    """The objects in lists of any depth. The items of a `PodList` do not state their kind."""
    if isinstance(data, list):
        for index, item in enumerate(data):
            yield from _flattened(item, f"{place}: items[{index}]", kind)
        return
    kind = _text_at(data, "kind") or kind
    if not kind or not isinstance(data, dict):
        hint = "expected a manifest, or what `kubectl get` prints with `-o json` or `-o yaml`"
        raise InputError(f"{place}: not a Kubernetes object, as it has no 'kind'; {hint}")
    if kind.endswith("List") and "items" in data:
        yield from _flattened(data["items"] or [], place, kind.removesuffix("List"))
    else:
        yield place, kind, data


def _text_at(data: Any, key: str) -> str:
    value = data.get(key) if isinstance(data, dict) else None
    return value if isinstance(value, str) else ""


def _parsed(model: type[api.Object], kind: str, data: dict[str, Any], place: str) -> api.Object:
    if name := _text_at(metadata := data.get("metadata"), "name"):
        namespace = _text_at(metadata, "namespace")
        id = f"{namespace}/{name}" if namespace else name
        place = f"{place} ({kind} {id})"
    if model is api.Pod:
        slim(data)
    found = api.parse(model, data if "kind" in data else data | {"kind": kind}, place)
    if not found.metadata.name and not found.metadata.generate_name:
        raise InputError(f"{place}: metadata: the {kind} has no name")
    return found


def lineage(name: str, parents: Mapping[str, str]) -> list[str]:
    """A queue, quota or group and its ancestors, until one is not in `parents` or repeats."""
    line: dict[str, None] = {}
    while name in parents and name not in line:
        line[name] = None
        name = parents[name]
    return list(line)
