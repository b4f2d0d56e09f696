"""The pods of Kubeflow's jobs: a PyTorchJob and its siblings, and the TrainJob that follows."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from fragpack.formats.kubernetes import api
from fragpack.formats.kubernetes.manifests.jobs import of_job_set
from fragpack.formats.kubernetes.manifests.parts import Part, from_template, stem_of, with_marks_of

_PREFIX = "training.kubeflow.org/"
_STEP = "trainer.kubeflow.org/trainjob-ancestor-step"
# The name of the Job that trains, and of the container that does.
_NODE = "node"
_TORCH_PORT = api.Port(29500, name="torch")


def of_job(job: api.KubeflowJob) -> Iterator[Part]:
    name, policy = stem_of(job), job.policy
    roles = {role.lower(): spec for role, spec in job.roles.items()}
    least = policy.min_available if policy else 0
    if not least and job.fewest_workers is not None:
        others = sum(spec.replicas for role, spec in roles.items() if role != "worker")
        least = others + job.fewest_workers
    for role, spec in roles.items():
        part = from_template(job.metadata, job.kind, spec.template, f"{name}-{role}", spec.replicas)
        labels = {f"{_PREFIX}job-name": name, f"{_PREFIX}replica-type": role}
        if job.kind == "MPIJob" or role in ("master", "chief"):
            labels[f"{_PREFIX}job-role"] = "master" if role == "chief" else role
        if policy and part.spec.scheduler_name == "volcano":
            part = part.with_default_annotation("scheduling.volcano.sh/queue-name", policy.queue)
            part = part.with_priority_class(policy.priority_class)
        yield part.labelled(labels).in_run(name, role, least)


def with_runtime(
    job: api.TrainJob, runtimes: Mapping[str, api.TrainingRuntime]
) -> api.TrainJob | None:
    """None if its runtime is not among these."""
    is_local = job.runtime_kind == "TrainingRuntime"
    found = runtimes.get(job.metadata.qualified(job.runtime_name) if is_local else job.runtime_name)
    return job.model_copy(update={"runtime": found}) if found else None


def of_train_job(job: api.TrainJob) -> Iterator[Part]:
    """Those of the JobSet in its runtime, with its own numbers and patches."""
    metadata, runtime = job.metadata, job.runtime
    assert runtime
    for upper in (*(patch.marks for patch in reversed(job.patches)), runtime.marks):
        metadata = with_marks_of(upper, metadata)
    jobs = tuple(
        _patched(_sized(own, job, runtime), job) for own in runtime.job_set.replicated_jobs
    )
    spec = runtime.job_set.model_copy(update={"replicated_jobs": jobs})
    for part in of_job_set(api.JobSet(kind=job.kind, metadata=metadata, spec=spec)):
        own = part.with_unread("podTemplateOverrides") if job.older_patches else part
        trains = any(container.name == _NODE for container in own.spec.containers)
        yield own.with_default_port(_TORCH_PORT) if trains and runtime.torch is not None else own


def _sized(
    own: api.ReplicatedJob, job: api.TrainJob, runtime: api.TrainingRuntime
) -> api.ReplicatedJob:
    """Under MPI the launcher is marked as the trainer, but the nodes are another Job."""
    if own.name != _NODE and own.metadata.labels.get(_STEP) != "trainer":
        return own
    nodes = runtime.nodes if job.nodes is None else job.nodes
    if runtime.launcher_is_node:
        nodes = max(1, nodes - 1)
    has_nodes = any(each.name == _NODE for each in runtime.job_set.replicated_jobs)
    if has_nodes and own.name != _NODE:
        nodes = 1

    def sized(container: api.Container) -> api.Container:
        old, new = container.resources, job.per_node
        merged = api.Resources(old.requests | new.requests, old.limits | new.limits)
        return replace(container, resources=merged) if container.name == _NODE else container

    template = own.spec.template
    pods = replace(template.spec, containers=tuple(map(sized, template.spec.containers)))
    template = api.Template(metadata=template.metadata, spec=pods)
    spec = own.spec.model_copy(
        update={"template": template, "parallelism": nodes, "completions": nodes}
    )
    return own.model_copy(update={"spec": spec})


def _patched(own: api.ReplicatedJob, job: api.TrainJob) -> api.ReplicatedJob:
    metadata, template = own.metadata, own.spec.template
    for patch in (each for whole in job.patches for each in whole.jobs if each.name == own.name):
        metadata = _marked(metadata, patch.metadata)
        template = _merged(template, patch.pods) if patch.pods else template
    spec = own.spec.model_copy(update={"template": template})
    return own.model_copy(update={"metadata": metadata, "spec": spec})


def _marked(old: api.Metadata, new: api.Metadata) -> api.Metadata:
    return replace(
        old, labels=old.labels | new.labels, annotations=old.annotations | new.annotations
    )


def _merged(template: api.Template, patch: api.Template) -> api.Template:
    old, new = template.spec, patch.spec
    spec = replace(
        old,
        node_selector=old.node_selector | new.node_selector,
        node_affinity=new.node_affinity or old.node_affinity,
        pod_affinity=new.pod_affinity or old.pod_affinity,
        pod_anti_affinity=new.pod_anti_affinity or old.pod_anti_affinity,
        tolerations=new.tolerations or old.tolerations,
        scheduling_gates=old.scheduling_gates + new.scheduling_gates,
        volumes=tuple({volume.name: volume for volume in old.volumes + new.volumes}.values()),
        unknown_fields=old.unknown_fields + new.unknown_fields,
    )
    return api.Template(metadata=_marked(template.metadata, patch.metadata), spec=spec)
