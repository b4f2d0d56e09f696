"""The pods that KubeRay makes."""

from collections.abc import Iterator

from fragpack.formats.kubernetes import api
from fragpack.formats.kubernetes.manifests.parts import Part, from_template, stem_of
from fragpack.formats.kubernetes.quantity import billionths


def _asking(cpu: str, memory: str) -> api.Resources:
    return api.Resources({"cpu": billionths(cpu), "memory": billionths(memory)})


# The operator's defaults.
_AUTOSCALER = _asking("500m", "512Mi")
_SUBMITTER = api.Container("submitter", _asking("500m", "200Mi"))
_METRICS = api.Port(8080, name="metrics")


def of_cluster(owner: api.RayCluster | api.RayService) -> Iterator[Part]:
    return _of_cluster(owner, owner.cluster)


def of_job(job: api.RayJob) -> Iterator[Part]:
    parts = list(_of_cluster(job, job.cluster)) if job.cluster else []
    if parts and job.submission_mode == "SidecarMode":
        parts[0] = parts[0].with_container(_SUBMITTER)
    elif job.submission_mode == "K8sJobMode":
        name = stem_of(job)
        template = job.submitter or api.Template(spec=api.PodSpec((_SUBMITTER,)))
        submitter = from_template(job.metadata, job.kind, template, f"{name}-submitter", 1)
        parts.append(submitter.in_run(name, "submitter"))
    return iter(parts)


def _of_cluster(owner: api.PodMaker, cluster: api.RayClusterSpec) -> Iterator[Part]:
    """The head comes first."""
    name = stem_of(owner)
    groups = [group for group in cluster.worker_group_specs if not group.suspend]
    fewest = 1 + sum(group.min_replicas * group.num_of_hosts for group in groups)
    least = fewest if cluster.enable_in_tree_autoscaling else 0

    def part(template: api.Template, pods: int, pod_set: str, role: str, group: str) -> Part:
        made = from_template(owner.metadata, owner.kind, template, f"{name}-{pod_set}", pods)
        labels = {"ray.io/cluster": name, "ray.io/node-type": role, "ray.io/group": group}
        made = made.with_priority_class(owner.metadata.mark("ray.io/priority-class-name"))
        return made.labelled(labels).with_default_port(_METRICS).in_run(name, pod_set, least)

    head = part(cluster.head, 1, "head", "head", "headgroup")
    if cluster.enable_in_tree_autoscaling:
        head = head.with_container(api.Container("autoscaler", cluster.autoscaler or _AUTOSCALER))
    yield head
    for group in groups:
        pods = max(group.min_replicas, min(group.replicas, group.max_replicas)) * group.num_of_hosts
        yield part(group.template, pods, group.group_name, "worker", group.group_name)
