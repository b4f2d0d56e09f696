"""The pods of Kubernetes' own controllers, of a JobSet and of a LeaderWorkerSet."""

from collections.abc import Iterator
from dataclasses import replace

from fragpack.formats.kubernetes import api, marks
from fragpack.formats.kubernetes.manifests.parts import Part, from_template, stem_of, with_marks_of

_JOB_SET = "jobset.sigs.k8s.io/"
_GROUPS = "leaderworkerset.sigs.k8s.io/"
_SLICES = "kueue.x-k8s.io/podset-slice-"


def of_replicas(owner: api.Controller) -> Iterator[Part]:
    spec = owner.spec
    yield from_template(owner.metadata, owner.kind, spec.template, stem_of(owner), spec.replicas)


def of_stateful_set(owner: api.Controller) -> Iterator[Part]:
    [part], spec = of_replicas(owner), owner.spec
    yield replace(part, first_ordinal=spec.first_ordinal, claims=spec.volume_claim_templates)


def of_job(job: api.Controller) -> Iterator[Part]:
    yield _of_job(job.metadata, "Job", job.spec, stem_of(job), job.succeeded)


def _of_job(
    parent: api.Metadata, kind: str, spec: api.ControllerSpec, name: str, succeeded: int = 0
) -> Part:
    """As many pods as run at once."""
    count = spec.parallelism
    if spec.completions is not None:
        count = max(0, min(count, spec.completions - succeeded))
    part = from_template(parent, kind, spec.template, name, count)
    return part.labelled({"job-name": name, "batch.kubernetes.io/job-name": name})


def of_job_set(job_set: api.JobSet) -> Iterator[Part]:
    name = stem_of(job_set)
    for job in job_set.spec.replicated_jobs:
        own = replace(
            job_set.metadata, labels=job.metadata.labels, annotations=job.metadata.annotations
        )
        parent = with_marks_of(job_set.metadata, own)
        for index in range(job.replicas):
            part = _of_job(parent, job_set.kind, job.spec, f"{name}-{job.name}-{index}")
            if f"{_SLICES}required-topology" in part.metadata.annotations:
                part = part.with_default_annotation(f"{_SLICES}size", str(part.pods))
            if job_set.spec.volume_claim_policies:
                part = part.with_unread("volumeClaimPolicies")
            labels = {
                marks.JOB_SET: name,
                f"{_JOB_SET}replicatedjob-name": job.name,
                f"{_JOB_SET}job-index": str(index),
            }
            yield part.labelled(labels).in_run(name, job.name)


def of_groups(owner: api.LeaderWorkerSet) -> Iterator[Part]:
    name, group = stem_of(owner), owner.group
    of_leader = group.leader_template or group.worker_template
    leader = from_template(owner.metadata, owner.kind, of_leader, name, 1)
    leader = leader.labelled({f"{_GROUPS}worker-index": "0"})
    workers = from_template(owner.metadata, owner.kind, group.worker_template, "", group.size - 1)
    # Kueue tells the leader apart only if it has a template of its own.
    sets = ("leader", "worker") if group.leader_template else ("main", "main")
    for index in range(owner.replicas):
        run = f"{name}-{index}"
        labels = {f"{_GROUPS}name": name, f"{_GROUPS}group-index": str(index)}
        both = (replace(leader, first_ordinal=index), replace(workers, stem=run, first_ordinal=1))
        for part, pod_set in zip(both, sets, strict=True):
            own = part.labelled(labels).in_run(run, pod_set)
            yield replace(own, claims=group.volume_claim_templates)
