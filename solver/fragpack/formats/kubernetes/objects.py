"""The Kubernetes objects in a file, however they are listed there."""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

from fragpack.formats.documents import read_documents
from fragpack.formats.files import StrPath, source_name
from fragpack.formats.kubernetes import api
from fragpack.formats.kubernetes.long_lists import IrregularList, long_list_items
from fragpack.formats.notes import Notes
from fragpack.model import InputError

_Found = tuple[str, str, dict[str, Any]]
"""An object's place, its kind, and its data."""

# By kind alone. Hand-written objects often state no apiVersion.
_KINDS: dict[str, type[api.Object]] = {
    **dict.fromkeys(("Deployment", "ReplicaSet", "StatefulSet", "Job"), api.Controller),
    **{
        kind.__name__: kind
        for kind in (
            *(api.Node, api.Pod, api.PriorityClass, api.RuntimeClass),
            *(api.PersistentVolumeClaim, api.PersistentVolume, api.StorageClass),
            *(api.PodDisruptionBudget, api.ResourceQuota),
            *(api.ResourceSlice, api.ResourceClaim, api.ResourceClaimTemplate, api.DeviceClass),
        )
    },
}
_KINDS_OF_ANY_GROUP: dict[str, type[api.Object]] = {
    kind.__name__: kind
    for kind in (
        *(api.PodGroup, api.CompositePodGroup, api.ElasticQuota),
        *(api.Topology, api.HyperNode, api.ClusterNetworkTopology),
        *(api.LocalQueue, api.ClusterQueue, api.Cohort, api.ResourceFlavor),
        api.WorkloadPriorityClass,
    )
}
_KINDS_BY_GROUP: dict[tuple[str, str], type[api.Object]] = {
    ("Job", "batch.volcano.sh"): api.VolcanoJob,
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
_SEEN_THROUGH_PODS = ("CronJob", "DaemonSet", "ReplicationController")


def objects_in(path: StrPath, notes: Notes) -> list[api.Object]:
    with suppress(IrregularList):
        return list(_relevant(_in_long_list(path), notes))
    return list(_relevant(_in_documents(path), notes))


def _in_long_list(path: StrPath) -> Iterator[_Found]:
    source = source_name(path)
    for index, (item, kind) in enumerate(long_list_items(path)):
        yield from _unlisted(item, f"{source}: items[{index}]", kind.removesuffix("List"))


def _in_documents(path: StrPath) -> Iterator[_Found]:
    source, documents = source_name(path), read_documents(path)
    if not documents:
        raise InputError(f"{source}: the file is empty")
    for number, document in enumerate(documents, 1):
        place = f"{source}: document {number}" if len(documents) > 1 else source
        yield from _unlisted(document, place, "")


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
    if is_built_in and kind in _KINDS:
        return _KINDS[kind]
    return _KINDS_BY_GROUP.get((kind, group)) or _KINDS_OF_ANY_GROUP.get(kind)


def _is_irrelevant(kind: str, data: dict[str, Any]) -> bool:
    is_submitted = bool(_text_at(data.get("metadata"), "uid"))
    return kind in _IRRELEVANT or (is_submitted and kind in _SEEN_THROUGH_PODS)


def _unlisted(data: Any, place: str, kind: str) -> Iterator[_Found]:
    """The objects in lists of any depth. The items of a `PodList` do not state their kind."""
    if isinstance(data, list):
        for index, item in enumerate(data):
            yield from _unlisted(item, f"{place}: items[{index}]", kind)
        return
    kind = _text_at(data, "kind") or kind
    if not kind or not isinstance(data, dict):
        hint = "expected a manifest, or what `kubectl get` prints with `-o json` or `-o yaml`"
        raise InputError(f"{place}: not a Kubernetes object, as it has no 'kind'; {hint}")
    if kind.endswith("List") and "items" in data:
        yield from _unlisted(data["items"] or [], place, kind.removesuffix("List"))
    else:
        yield place, kind, data


def _text_at(data: Any, key: str) -> str:
    value = data.get(key) if isinstance(data, dict) else None
    return value if isinstance(value, str) else ""


def _parsed(model: type[api.Object], kind: str, data: dict[str, Any], place: str) -> api.Object:
    if name := _text_at(metadata := data.get("metadata"), "name"):
        namespace = _text_at(metadata, "namespace")
        place = f"{place} ({kind} {namespace}{'/' * bool(namespace)}{name})"
    if model is api.Pod:
        api.drop_settled_statuses(data)
    found = api.parse(model, data if "kind" in data else data | {"kind": kind}, place)
    if not found.metadata.name and not found.metadata.generate_name:
        raise InputError(f"{place}: metadata: the {kind} has no name")
    return found
