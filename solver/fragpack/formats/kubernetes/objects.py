"""The Kubernetes objects in a file, however they are listed there."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from fragpack.formats.documents import read_documents
from fragpack.formats.files import StrPath, source_name
from fragpack.formats.kubernetes import api
from fragpack.formats.kubernetes.long_lists import IrregularList, long_list_items
from fragpack.formats.kubernetes.notes import Notes
from fragpack.model import InputError

_Found = tuple[str, str, dict[str, Any]]
"""An object's place, its kind, and its data."""

_KINDS: dict[str, type[api.Object]] = {
    "Node": api.Node,
    "Pod": api.Pod,
    "PodGroup": api.PodGroup,
    "PriorityClass": api.PriorityClass,
    "PersistentVolumeClaim": api.PersistentVolumeClaim,
    "PersistentVolume": api.PersistentVolume,
    **dict.fromkeys(("Deployment", "ReplicaSet", "StatefulSet", "Job"), api.Workload),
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
        name = _text_at(data.get("metadata"), "name")
        # Other projects reuse these names: Volcano has a Job, for one.
        group = _text_at(data, "apiVersion").rpartition("/")[0]
        if kind in _KINDS and ("." not in group or kind in ("PodGroup", "PriorityClass")):
            yield _parsed(kind, data, f"{place} ({kind} {name})" if name else place)
        elif not _is_irrelevant(kind, data):
            of = f"{kind}.{group}" if group else kind
            notes.unmodelled("object", name or place, f"of kind {of}, which is not read")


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


def _parsed(kind: str, data: dict[str, Any], place: str) -> api.Object:
    found = api.parse(_KINDS[kind], {**data, "kind": kind}, place)
    if not found.metadata.name and not found.metadata.generate_name:
        raise InputError(f"{place}: metadata: the {kind} has no name")
    return found
