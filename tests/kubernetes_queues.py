"""Small queues of each scheduler for tests, and the pods in them."""

from fragpack import solve
from kubernetes_objects import GPU, api_object, owned_by, pod, template

KUEUE = "kueue.x-k8s.io/v1beta2"
PRODUCT = "nvidia.com/gpu.product"
UNLIMITED = {"quota": -1, "limit": -1}
KOORDINATOR = "quota.scheduling.koordinator.sh/"


def resource_groups(**flavors):
    """Each flavor has a nominal quota of GPUs, the fields of that quota, or a list of quotas."""

    def quotas(stated):
        if isinstance(stated, list):
            return stated
        return [{"name": GPU} | (stated if isinstance(stated, dict) else {"nominalQuota": stated})]

    return [{"flavors": [{"name": name, "resources": quotas(q)} for name, q in flavors.items()]}]


def kueue_queue(name, cohort="all", preemption=(), **flavors):
    spec = {
        "cohortName": cohort,
        "preemption": dict(preemption),
        "resourceGroups": resource_groups(**flavors),
    }
    return [
        api_object(KUEUE, "ClusterQueue", name, spec),
        api_object(KUEUE, "LocalQueue", name, {"clusterQueue": name}),
    ]


def cohort(name, parent="", **flavors):
    spec = {"parentName": parent, "resourceGroups": resource_groups(**flavors)}
    return api_object(KUEUE, "Cohort", name, spec)


def flavor(name, **spec):
    return api_object(KUEUE, "ResourceFlavor", name, spec)


def workload(name, queue, asks, count=1, owner="Job", granted=None, status=(), **spec):
    """`granted` has more fields of its assignment, once it holds quota."""
    sets = [{"name": "main", "count": count, "template": template(asks)}]
    if granted is not None:
        own = {"name": "main", "flavors": dict.fromkeys(asks, "any"), **granted}
        status = {"admission": {"clusterQueue": queue, "podSetAssignments": [own]}, **dict(status)}
    spec = {"queueName": queue, "podSets": sets, **spec}
    return api_object(KUEUE, "Workload", name, spec, status, uid=name, **owned_by(owner, name))


def kai_queue(name, parent="", spec=(), **resources):
    resources = {"cpu": UNLIMITED, "memory": UNLIMITED, **resources}
    spec = {"parentQueue": parent, "resources": resources, **dict(spec)}
    return api_object("scheduling.run.ai/v2", "Queue", name, spec)


def volcano_queue(name, **spec):
    return api_object("scheduling.volcano.sh/v1beta1", "Queue", name, spec)


def elastic_quota(name, **spec):
    return api_object("scheduling.x-k8s.io/v1alpha1", "ElasticQuota", name, spec, namespace=name)


def koordinator_quota(name, marks=(), **spec):
    marks = {KOORDINATOR + key: value for key, value in dict(marks).items()}
    version = "scheduling.sigs.k8s.io/v1alpha1"
    return api_object(version, "ElasticQuota", name, spec, namespace="quotas", annotations=marks)


def queued(system, queue, name, asks, on=None, **spec):
    """`asks` may be a number of GPUs."""
    asks = {GPU: asks} if isinstance(asks, int) else asks
    metadata = owned_by("ReplicaSet")
    label, scheduler = {
        "kueue": ("kueue.x-k8s.io/queue-name", ""),
        "kai": ("kai.scheduler/queue", "kai-scheduler"),
        "volcano": ("volcano.sh/queue-name", "volcano"),
        "koordinator": (KOORDINATOR + "name", "koord-scheduler"),
        "elastic": ("team", "scheduler-plugins-scheduler"),
    }[system]
    if system == "elastic":
        metadata["namespace"] = queue
    if system == "kueue" and not on:
        spec = {"schedulingGates": [{"name": "kueue.x-k8s.io/admission"}], **spec}
    labels = {label: queue, **spec.pop("labels", {})}
    return pod(name, asks, on, labels, metadata=metadata, schedulerName=scheduler, **spec)


def several(count, system, queue, asks=1, on=None, stem=None, **spec):
    return [queued(system, queue, f"{stem or queue}{n}", asks, on, **spec) for n in range(count)]


def best_plan(found):
    plan = solve(found.instance, method="cpsat", time_limit=60, workers=1)
    assert plan.status == "optimal"
    return plan


def outcome(found):
    """The first letters of the pods that are placed, and of those that are evicted."""
    plan = best_plan(found)
    return tuple(
        "".join(sorted(row.job.split("/")[1][0] for row in rows))
        for rows in (plan.placements, plan.evictions)
    )
