"""Gathering the objects of one or more files, and the pods that their manifests would make."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from fragpack.formats.files import StrPath
from fragpack.formats.kubernetes import api
from fragpack.formats.kubernetes.notes import Notes
from fragpack.formats.kubernetes.objects import objects_in
from fragpack.model import InputError
from fragpack.model.fields import MAX_JOBS

_Kept = TypeVar("_Kept", bound=api.Object)
_Ordinals = dict[str, Iterator[int]]


@dataclass
class Dump:
    """Objects by `namespace/name`, or by name where they have no namespace."""

    nodes: dict[str, api.Node] = field(default_factory=dict)
    pods: dict[str, api.Pod] = field(default_factory=dict)
    pod_groups: dict[str, api.PodGroup] = field(default_factory=dict)
    priority_classes: dict[str, api.PriorityClass] = field(default_factory=dict)
    claims: dict[str, api.PersistentVolumeClaim] = field(default_factory=dict)
    volumes: dict[str, api.PersistentVolume] = field(default_factory=dict)


def read_dump(paths: Sequence[StrPath], source: str, notes: Notes) -> Dump:
    dump = Dump()
    manifests: list[api.Pod | api.Workload] = []
    for path in paths:
        for found in objects_in(path, notes):
            match found:
                case api.Pod() if found.submitted:
                    _keep(dump.pods, found.id, found, notes)
                case api.Pod() | api.Workload():
                    manifests.append(found)
                case api.Node():
                    _keep(dump.nodes, found.metadata.name, found, notes)
                case api.PodGroup():
                    _keep(dump.pod_groups, found.id, found, notes)
                case api.PriorityClass():
                    _keep(dump.priority_classes, found.metadata.name, found, notes)
                case api.PersistentVolumeClaim():
                    _keep(dump.claims, found.id, found, notes)
                case api.PersistentVolume():
                    _keep(dump.volumes, found.metadata.name, found, notes)
    if not dump.nodes:
        raise InputError(f"{source}: no nodes; add the output of `kubectl get nodes -o json`")
    if (total := len(dump.pods) + sum(map(_pod_count, manifests))) > MAX_JOBS:
        raise InputError(f"{source}: {total:,} pods with replicas; the limit is {MAX_JOBS:,}")
    ordinals: _Ordinals = defaultdict(itertools.count)
    for manifest in manifests:
        for pod in _pods_of(manifest, _unused_names(manifest, ordinals, dump), notes):
            _keep(dump.pods, pod.id, pod, notes)
    return dump


def _keep(known: dict[str, _Kept], key: str, found: _Kept, notes: Notes) -> None:
    if known.setdefault(key, found) is not found:
        notes.untidy(type(found).__name__, key, "given twice: the first counts")


def _pod_count(manifest: api.Pod | api.Workload) -> int:
    """How many pods it would add at once."""
    if isinstance(manifest, api.Pod):
        return 1
    spec = manifest.spec
    if manifest.metadata.uid and not spec.suspend:
        return 0
    if manifest.kind != "Job":
        return spec.replicas
    return spec.parallelism if spec.completions is None else min(spec.parallelism, spec.completions)


def _pods_of(
    manifest: api.Pod | api.Workload, names: Iterator[str], notes: Notes
) -> Iterator[api.Pod]:
    if isinstance(manifest, api.Pod):
        name = manifest.metadata.name or next(names)
        metadata = replace(manifest.metadata, name=name)
        yield manifest.model_copy(update={"metadata": metadata})
        return
    if manifest.metadata.uid and not manifest.spec.suspend:
        notes.untidy("workload", manifest.id, "with a uid, so already submitted: no pods are added")
    if manifest.kind == "StatefulSet":
        ordinals = itertools.count(manifest.spec.first_ordinal)
        names = (f"{manifest.metadata.name}-{ordinal}" for ordinal in ordinals)
    for name in itertools.islice(names, _pod_count(manifest)):
        yield _replica(manifest, name)


def _unused_names(manifest: api.Object, ordinals: _Ordinals, dump: Dump) -> Iterator[str]:
    metadata = manifest.metadata
    stem = metadata.name or metadata.generate_name.removesuffix("-")
    names = (f"{stem}-{number}" for number in ordinals[metadata.qualified(stem)])
    return (name for name in names if metadata.qualified(name) not in dump.pods)


def _replica(workload: api.Workload, name: str) -> api.Pod:
    template, changes = workload.spec.template, dict[str, Any]()
    if node := template.spec.node_name:
        # It has yet to find room there.
        changes["node_name"] = ""
        changes["node_selector"] = template.spec.node_selector | {api.NODE_NAME: node}
    if claims := workload.spec.volume_claim_templates:
        own = (api.Volume(claim=f"{c.metadata.name}-{name}") for c in claims)
        changes["volumes"] = (*template.spec.volumes, *own)
    return api.Pod(
        metadata=replace(template.metadata, name=name, namespace=workload.metadata.namespace),
        spec=replace(template.spec, **changes) if changes else template.spec,
    )
