"""The pods that do not exist yet: those of manifests, suspended Jobs and queued Workloads."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from fragpack.formats.kubernetes import api, marks
from fragpack.formats.kubernetes.dump import Dump
from fragpack.formats.kubernetes.gangs.kueue import Workloads
from fragpack.formats.notes import Notes
from fragpack.model import InputError
from fragpack.model.fields import MAX_JOBS

# Schedulers read these from a pod's owner too.
_INHERITED = ("kai.scheduler/", "kueue.x-k8s.io/", "scheduling.volcano.sh/", "volcano.sh/")


class _Replicas(NamedTuple):
    """Some pods to add, alike but for their names."""

    stem: str
    pods: int
    metadata: api.Metadata
    spec: api.PodSpec
    controller: api.Controller | None = None


def add_backlog(dump: Dump, workloads: Workloads, source: str, notes: Notes) -> None:
    _add_pods(list(_replica_sets(dump, workloads, notes)), dump, source, notes)


def add_pods_of_set(
    workload: api.KueueWorkload,
    pod_set: api.PodSet,
    count: int,
    dump: Dump,
    source: str,
    notes: Notes,
) -> list[api.Pod]:
    return _add_pods([_of_pod_set(workload, pod_set)._replace(pods=count)], dump, source, notes)


def _add_pods(sets: list[_Replicas], dump: Dump, source: str, notes: Notes) -> list[api.Pod]:
    if (total := len(dump.pods) + sum(replicas.pods for replicas in sets)) > MAX_JOBS:
        raise InputError(f"{source}: {total:,} pods with replicas; the limit is {MAX_JOBS:,}")
    ordinals: dict[str, Iterator[int]] = defaultdict(itertools.count)
    added = []
    for replicas in sets:
        spec = _admitted(replicas.spec, dump)
        for name in itertools.islice(_names(replicas, ordinals, dump), replicas.pods):
            metadata = replace(replicas.metadata, name=name, uid="")
            own = _with_own_claims(spec, metadata, replicas.controller, dump)
            added.append(api.Pod(metadata=metadata, spec=own))
            dump.keep(added[-1], notes)
    return added


def _replica_sets(dump: Dump, workloads: Workloads, notes: Notes) -> Iterator[_Replicas]:
    for workload in workloads.waiting():
        if workload.active:
            yield from (_of_pod_set(workload, pod_set) for pod_set in workload.pod_sets)
        else:
            notes.untidy("Workload", workload.id, "not active: left out")
    if not dump.manifests:
        return
    with_pods = {pod.metadata.qualified(pod.owner.name) for pod in dump.pods.values() if pod.owner}
    for manifest in dump.manifests:
        if isinstance(manifest, api.Pod):
            stem = "" if manifest.metadata.name else _stem(manifest)
            yield _Replicas(stem, 1, manifest.metadata, manifest.spec)
        elif isinstance(manifest, api.VolcanoJob):
            # Volcano makes no pods while a job waits in its queue.
            is_queued = manifest.phase == "Pending" and manifest.id not in with_pods
            if is_queued or not manifest.metadata.uid:
                yield from _of_volcano_job(manifest, dump)
        elif manifest.metadata.uid and not manifest.spec.suspend:
            if manifest.kind != "Job":
                reading = "with a uid, so already submitted: no pods are added"
                notes.untidy("workload", manifest.id, reading)
        elif not workloads.stands_for(manifest):
            yield _of_controller(manifest)


def _stem(manifest: api.Object) -> str:
    return manifest.metadata.name or manifest.metadata.generate_name.removesuffix("-")


def _from_template(
    parent: api.Object, kind: str, template: api.Template, labels: dict[str, str]
) -> tuple[api.Metadata, api.PodSpec]:
    def inherited(values: dict[str, str]) -> dict[str, str]:
        return {key: value for key, value in values.items() if key.startswith(_INHERITED)}

    own, spec = parent.metadata, template.spec
    metadata = api.Metadata(
        namespace=own.namespace,
        creation_timestamp=own.creation_timestamp,
        labels=inherited(own.labels) | template.metadata.labels | labels,
        annotations=inherited(own.annotations) | template.metadata.annotations,
        owner_references=(api.Owner(kind, own.name or own.generate_name),),
    )
    if spec.node_name:
        # A manifest that names a node has yet to find room there, so it is not running.
        selector = spec.node_selector | {api.NODE_NAME: spec.node_name}
        spec = replace(spec, node_name="", node_selector=selector)
    return metadata, spec


def _of_controller(controller: api.Controller) -> _Replicas:
    spec = controller.spec
    count = spec.parallelism if controller.kind == "Job" else spec.replicas
    if controller.kind == "Job" and spec.completions is not None:
        count = max(0, min(count, spec.completions - controller.succeeded))
    pod = _from_template(controller, controller.kind, spec.template, {})
    return _Replicas(_stem(controller), count, *pod, controller)


def _of_pod_set(workload: api.KueueWorkload, pod_set: api.PodSet) -> _Replicas:
    labels = {marks.KUEUE_WORKLOAD: workload.metadata.name, marks.KUEUE_POD_SET: pod_set.name}
    # Its own marks are Kueue's bookkeeping, which no pod inherits.
    bare = api.Object(metadata=replace(workload.metadata, labels={}, annotations={}))
    stem = _stem(workload)
    if len(workload.pod_sets) > 1:
        stem += f"-{pod_set.name}"
    pod = _from_template(bare, "Workload", pod_set.template, labels)
    return _Replicas(stem, pod_set.count, *pod)


def _of_volcano_job(job: api.VolcanoJob, dump: Dump) -> Iterator[_Replicas]:
    """Its pods, and the PodGroup that Volcano makes for them."""
    name, total = _stem(job), sum(task.replicas for task in job.tasks)
    minimums = {
        t.name: t.replicas if t.min_available is None else t.min_available for t in job.tasks
    }
    least = job.min_available or sum(minimums.values())
    policies: list[dict[str, Any]] = []
    for task in job.tasks:
        labels = {marks.VOLCANO_GROUP: name, marks.VOLCANO_TASK: task.name}
        metadata, spec = _from_template(job, "Job.batch.volcano.sh", task.template, labels)
        if task.depends_on:
            spec = replace(spec, unknown_fields=(*spec.unknown_fields, "tasks.dependsOn"))
        size = task.partition_size or task.replicas
        for first in range(0, task.replicas, size or 1):
            partition = {marks.VOLCANO_PARTITION: str(first // size)}
            marked = replace(metadata, labels=metadata.labels | partition)
            yield _Replicas(f"{name}-{task.name}", min(size, task.replicas - first), marked, spec)
        if task.partition_size:
            policies.append(
                {
                    "subGroupSize": size,
                    "labelSelector": {"matchLabels": {marks.VOLCANO_TASK: task.name}},
                    "matchLabelKeys": [marks.VOLCANO_PARTITION],
                    "networkTopology": task.partition_topology,
                }
            )
    rules = {
        "minMember": least or min(total, MAX_JOBS),
        # Volcano looks at the tasks' minimums only if the job's own covers them.
        "minTaskMember": minimums if least >= sum(minimums.values()) else {},
        "queue": job.queue,
        "priorityClassName": job.priority_class_name,
        "networkTopology": job.network_topology,
        "subGroupPolicy": policies,
    }
    metadata = api.Metadata(name, namespace=job.metadata.namespace)
    data = {"apiVersion": "scheduling.volcano.sh/v1beta1", "metadata": metadata, "spec": rules}
    group = api.parse(api.PodGroup, data, f"Job {job.id}")
    dump.all(api.PodGroup)[group.id] = group


def _names(replicas: _Replicas, ordinals: dict[str, Iterator[int]], dump: Dump) -> Iterator[str]:
    stem, metadata, controller = replicas.stem, replicas.metadata, replicas.controller
    if not stem:
        return iter([metadata.name])
    if controller and controller.kind == "StatefulSet":
        return (f"{stem}-{ordinal}" for ordinal in itertools.count(controller.spec.first_ordinal))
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


def _with_own_claims(
    spec: api.PodSpec, pod: api.Metadata, controller: api.Controller | None, dump: Dump
) -> api.PodSpec:
    """A StatefulSet makes a claim for each pod, unless one is left from before."""
    for template in controller.spec.volume_claim_templates if controller else ():
        name = f"{template.metadata.name}-{pod.name}"
        dump.all(api.PersistentVolumeClaim).setdefault(pod.qualified(name), template)
        spec = replace(spec, volumes=(*spec.volumes, api.Volume(claim=name)))
    return spec
