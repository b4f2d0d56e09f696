"""The pods that do not exist yet: those of manifests, suspended jobs and queued Workloads."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from fragpack.formats.kubernetes import api, marks
from fragpack.formats.kubernetes.dump import Dump, OwnerKey
from fragpack.formats.kubernetes.gangs.kueue import Workloads
from fragpack.formats.kubernetes.gangs.runs import PodRun
from fragpack.formats.kubernetes.manifests.kinds import parts_of
from fragpack.formats.kubernetes.manifests.kubeflow import with_runtime
from fragpack.formats.kubernetes.manifests.parts import Part, from_template, stem_of
from fragpack.formats.notes import Notes
from fragpack.model import InputError
from fragpack.model.fields import MAX_JOBS


def add_backlog(dump: Dump, workloads: Workloads, source: str, notes: Notes) -> list[PodRun]:
    runs: dict[tuple[str, str], PodRun] = {}
    for part, pod in _add_pods(_parts(dump, workloads, notes), dump, source, notes):
        if part.run and pod.owner:
            id = pod.metadata.qualified(part.run)
            runs.setdefault((pod.owner.kind, id), PodRun(id, part.least, [])).pods.append(pod.id)
    return list(runs.values())


def add_pods_of_set(
    workload: api.KueueWorkload,
    pod_set: api.PodSet,
    count: int,
    dump: Dump,
    source: str,
    notes: Notes,
) -> list[api.Pod]:
    part = replace(_of_pod_set(workload, pod_set), pods=count)
    return [pod for _, pod in _add_pods([part], dump, source, notes)]


def _add_pods(
    parts: Iterable[Part], dump: Dump, source: str, notes: Notes
) -> Iterator[tuple[Part, api.Pod]]:
    total, checked = len(dump.pods), []
    for part in parts:
        if (total := total + part.pods) > MAX_JOBS:
            raise InputError(f"{source}: {total:,} pods with replicas; the limit is {MAX_JOBS:,}")
        checked.append(part)
    ordinals: dict[str, Iterator[int]] = defaultdict(itertools.count)
    for part in checked:
        spec = _admitted(part.spec, dump)
        if part.pod_group:
            dump.all(api.PodGroup)[part.pod_group.id] = part.pod_group
        for name in itertools.islice(_names(part, ordinals, dump), part.pods):
            metadata = replace(part.metadata, name=name, uid="")
            pod = api.Pod(metadata=metadata, spec=_with_own_claims(spec, metadata, part, dump))
            dump.keep(pod, notes)
            if dump.pods[pod.id] is pod:
                yield part, pod


def _parts(dump: Dump, workloads: Workloads, notes: Notes) -> Iterator[Part]:
    for workload in workloads.waiting():
        if workload.active:
            yield from (_of_pod_set(workload, pod_set) for pod_set in workload.pod_sets)
        else:
            notes.untidy("Workload", workload.id, "not active: left out")
    unmade = list(_without_pods(dump, workloads, notes))
    # A suspended JobSet has suspended Jobs, and the topmost object says most about the pods.
    counted = {(each.kind, each.id) for each in unmade if isinstance(each, api.PodMaker)}
    for each in unmade:
        if isinstance(each, api.Pod):
            yield Part("" if each.metadata.name else stem_of(each), 1, each.metadata, each.spec)
        elif counted.isdisjoint(dump.owners(each.kind, each.metadata)[1:]):
            yield from parts_of(each)


def _without_pods(
    dump: Dump, workloads: Workloads, notes: Notes
) -> Iterator[api.Pod | api.PodMaker]:
    """The manifests for whose pods neither real ones nor a Workload stand."""
    has_makers = any(isinstance(each, api.PodMaker) for each in dump.manifests)
    with_pods = _pods_by_owner(dump) if has_makers else Counter()
    for each in dump.manifests:
        if isinstance(each, api.Pod):
            yield each
        elif existing := with_pods[each.kind, each.id]:
            yield from () if each.metadata.uid else _beyond(existing, each, notes)
        elif each.metadata.uid and not each.is_queued:
            if each.kind != "Job":
                reading = "with a uid, so already submitted: no pods are added"
                notes.untidy("workload", each.id, reading)
        elif workloads.stands_for(each):
            continue
        elif not isinstance(each, api.TrainJob):
            yield each
        elif whole := with_runtime(each, dump.all(api.TrainingRuntime)):
            yield whole
        else:
            notes.unmodelled("TrainJob", each.id, "whose runtime is not in the dump: not read")


def _beyond(existing: int, manifest: api.PodMaker, notes: Notes) -> Iterator[api.PodMaker]:
    """What a manifest adds to the pods that it has in the cluster already."""
    if not isinstance(manifest, api.Controller) or manifest.kind == "Job":
        reading = "whose pods are in the dump: none is added; to plan for more, rename it"
        notes.untidy("manifest", manifest.id, reading)
    elif manifest.kind == "StatefulSet":
        yield manifest  # Its pods have fixed names, so each counts once.
    else:
        reading = "whose pods are in the dump: only further replicas are added"
        notes.untidy("manifest", manifest.id, reading)
        spec = manifest.spec.model_copy(
            update={"replicas": max(0, manifest.spec.replicas - existing)}
        )
        yield manifest.model_copy(update={"spec": spec})


def _pods_by_owner(dump: Dump) -> Counter[OwnerKey]:
    siblings = defaultdict(list)
    for pod in dump.pods.values():
        own = pod.metadata
        if not (pod.has_ended or own.deletion_timestamp):
            siblings[own.namespace, own.owner_references].append(own)
    counts = Counter[OwnerKey]()
    for own, *others in siblings.values():
        owners = set(dump.owners("Pod", own))
        # Dumps leave ReplicaSets out. A Deployment names each for itself and its template's hash.
        suffix = f"-{own.labels.get('pod-template-hash')}"
        owners |= {
            ("Deployment", id.removesuffix(suffix))
            for kind, id in owners
            if kind == "ReplicaSet" and id.endswith(suffix)
        }
        for owner in owners:
            counts[owner] += 1 + len(others)
    return counts


def _of_pod_set(workload: api.KueueWorkload, pod_set: api.PodSet) -> Part:
    labels = {marks.KUEUE_WORKLOAD: workload.metadata.name, marks.KUEUE_POD_SET: pod_set.name}
    # Its own marks are Kueue's bookkeeping, which no pod inherits.
    bare = replace(workload.metadata, labels={}, annotations={})
    stem = stem_of(workload)
    if len(workload.pod_sets) > 1:
        stem += f"-{pod_set.name}"
    return from_template(bare, "Workload", pod_set.template, stem, pod_set.count).labelled(labels)


def _names(part: Part, ordinals: dict[str, Iterator[int]], dump: Dump) -> Iterator[str]:
    stem, metadata = part.stem, part.metadata
    if not stem:
        return iter([metadata.name])
    if part.first_ordinal is not None:
        return (f"{stem}-{ordinal}" for ordinal in itertools.count(part.first_ordinal))
    names = (f"{stem}-{number}" for number in ordinals[metadata.qualified(stem)])
    return (name for name in names if metadata.qualified(name) not in dump.pods)


def _admitted(spec: api.PodSpec, dump: Dump) -> api.PodSpec:
    """With what its RuntimeClass adds when the pod is created."""
    if (runtime := dump.all(api.RuntimeClass).get(spec.runtime_class_name)) is None:
        return spec
    return replace(
        spec,
        overhead=runtime.overhead,
        node_selector=spec.node_selector | runtime.node_selector,
        tolerations=spec.tolerations + runtime.tolerations,
        runtime_class_name="",
    )


def _with_own_claims(spec: api.PodSpec, pod: api.Metadata, part: Part, dump: Dump) -> api.PodSpec:
    """A StatefulSet makes a claim for each pod, unless one is left from before."""
    for template in part.claims:
        name = f"{template.metadata.name}-{pod.name}"
        dump.all(api.PersistentVolumeClaim).setdefault(pod.qualified(name), template)
        spec = replace(spec, volumes=(*spec.volumes, api.Volume(claim=name)))
    return spec
