"""The pods of a Volcano Job, and the PodGroup that Volcano makes for them."""

from collections.abc import Iterator
from dataclasses import replace

from fragpack.formats.kubernetes import api, marks
from fragpack.formats.kubernetes.manifests.parts import Part, from_template, stem_of
from fragpack.model.fields import MAX_JOBS


def of_job(job: api.VolcanoJob) -> Iterator[Part]:
    name, group = stem_of(job), _pod_group(job)
    for task in job.tasks:
        stem = f"{name}-{task.name}"
        part = from_template(job.metadata, "Job.batch.volcano.sh", task.template, stem, 0)
        part = part.labelled({marks.VOLCANO_GROUP: name, marks.VOLCANO_TASK: task.name})
        if task.depends_on:
            part = part.with_unread("tasks.dependsOn")
        size = task.partition_size or task.replicas
        for first in range(0, task.replicas, size or 1):
            marked = part.labelled({marks.VOLCANO_PARTITION: str(first // size)})
            yield replace(marked, pods=min(size, task.replicas - first), pod_group=group)


def _pod_group(job: api.VolcanoJob) -> api.PodGroup:
    minimums = {
        t.name: t.replicas if t.min_available is None else t.min_available for t in job.tasks
    }
    least = job.min_available or sum(minimums.values())
    rules = {
        "minMember": least or min(sum(task.replicas for task in job.tasks), MAX_JOBS),
        # Volcano looks at the tasks' minimums only if the job's own covers them.
        "minTaskMember": minimums if least >= sum(minimums.values()) else {},
        "queue": job.queue,
        "priorityClassName": job.priority_class_name,
        "networkTopology": job.network_topology,
        "subGroupPolicy": [
            {
                "subGroupSize": task.partition_size,
                "labelSelector": {"matchLabels": {marks.VOLCANO_TASK: task.name}},
                "matchLabelKeys": [marks.VOLCANO_PARTITION],
                "networkTopology": task.partition_topology,
            }
            for task in job.tasks
            if task.partition_size
        ],
    }
    metadata = api.Metadata(stem_of(job), namespace=job.metadata.namespace)
    data = {"apiVersion": "scheduling.volcano.sh/v1beta1", "metadata": metadata, "spec": rules}
    return api.parse(api.PodGroup, data, f"Job {job.id}")
