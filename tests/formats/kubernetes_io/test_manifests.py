"""The pods that operators' manifests stand for, each counted once."""

import pytest

from fragpack import InputError
from kubernetes_objects import (
    GPU,
    REQUIRED,
    Imported,
    api_object,
    container,
    gpu_node,
    owned_by,
    pod,
    template,
)

NODES = [gpu_node(name, rack=name[0]) for name in ("a1", "a2", "b1", "b2")]
CARDS, SMALL = template({GPU: 4}), template({"cpu": 1})
QUEUED = {"labels": {"kueue.x-k8s.io/queue-name": "q"}}
LIVE = {"uid": "u"}
TRAINER = "trainer.kubeflow.org/v1alpha1"


def replicated(name="w", replicas=1, pods=2, of=CARDS, **metadata):
    spec = {"parallelism": pods, "template": of}
    return {"name": name, "replicas": replicas, "template": {"metadata": metadata, "spec": spec}}


def job_set(*jobs, spec=(), **metadata):
    spec = {"replicatedJobs": jobs or [replicated()], **dict(spec)}
    return api_object("jobset.x-k8s.io/v1alpha2", "JobSet", "x", spec, **metadata)


def groups(replicas=2, size=2, leader=None, workers=CARDS, **metadata):
    group = {"size": size, "workerTemplate": workers, "leaderTemplate": leader}
    spec = {"replicas": replicas, "leaderWorkerTemplate": group}
    return api_object("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", "x", spec, **metadata)


def kubeflow(kind="PyTorchJob", key="pytorch", workers=2, of=CARDS, spec=(), **metadata):
    first = "Launcher" if key == "mpi" else "Master"
    roles = {first: {"template": SMALL}, "Worker": {"replicas": workers, "template": of}}
    spec = {f"{key}ReplicaSpecs": roles, **dict(spec)}
    return api_object("kubeflow.org/v1", kind, "x", spec, **metadata)


def ray_cluster(head=SMALL, **group):
    workers = {"groupName": "g", "replicas": 2, "template": CARDS, **group}
    return {"headGroupSpec": {"template": head}, "workerGroupSpecs": [workers]}


def ray(kind, spec, **metadata):
    return api_object("ray.io/v1", kind, "x", spec, **metadata)


def runtime(*jobs, kind="ClusterTrainingRuntime", **policy):
    nodes = replicated("node", pods=1, of=template(containers=[container({"cpu": 2}, name="node")]))
    spec = {"mlPolicy": policy, "template": {"spec": {"replicatedJobs": [*jobs, nodes]}}}
    return api_object(TRAINER, kind, "r", spec)


def train_job(spec=(), **metadata):
    trainer = {"numNodes": 2, "resourcesPerNode": {"limits": {GPU: 4}}}
    spec = {"runtimeRef": {"name": "r"}, "trainer": trainer, **dict(spec)}
    return api_object(TRAINER, "TrainJob", "x", spec, **metadata)


def cards_by_pod(found):
    return {job.id.removeprefix("default/"): job.gpu_count for job in found.instance.jobs}


RAY_PODS = {"x-head-0": 0, "x-g-0": 4, "x-g-1": 4}
WORKERS = {"x-worker-0": 4, "x-worker-1": 4}


@pytest.mark.parametrize(
    ("objects", "pods", "gangs"),
    [
        (
            [job_set(replicated("a", 2, 1), replicated("b", 1, 1, SMALL), replicated("c", 0))],
            {"x-a-0-0": 4, "x-a-1-0": 4, "x-b-0-0": 0},
            [3],
        ),
        ([groups()], {"x-0": 4, "x-0-1": 4, "x-1": 4, "x-1-1": 4}, [2, 2]),
        ([groups(1, 3, SMALL)], {"x-0": 0, "x-0-1": 4, "x-0-2": 4}, [3]),
        ([groups(2, 1)], {"x-0": 4, "x-1": 4}, []),
        ([kubeflow()], {"x-master-0": 0} | WORKERS, [3]),
        ([kubeflow("TFJob", "tf")], {"x-master-0": 0} | WORKERS, [3]),
        ([kubeflow("MPIJob", "mpi")], {"x-launcher-0": 0} | WORKERS, [3]),
        ([kubeflow(spec={"elasticPolicy": {"minReplicas": 1}})], {"x-master-0": 0} | WORKERS, [2]),
        ([ray("RayCluster", ray_cluster())], RAY_PODS, [3]),
        ([ray("RayCluster", ray_cluster(replicas=9, maxReplicas=1, numOfHosts=2))], RAY_PODS, [3]),
        ([ray("RayCluster", ray_cluster(replicas=0, minReplicas=2))], RAY_PODS, [3]),
        ([ray("RayCluster", ray_cluster(suspend=True))], {"x-head-0": 0}, []),
        ([ray("RayService", {"rayClusterConfig": ray_cluster()})], RAY_PODS, [3]),
        ([ray("RayJob", {"rayClusterSpec": ray_cluster()})], RAY_PODS | {"x-submitter-0": 0}, [4]),
        (
            [ray("RayJob", {"rayClusterSpec": ray_cluster(), "submissionMode": "HTTPMode"})],
            RAY_PODS,
            [3],
        ),
        ([ray("RayJob", {"clusterSelector": {"a": "b"}})], {"x-submitter-0": 0}, []),
        ([train_job(), runtime()], {"x-node-0-0": 4, "x-node-0-1": 4}, [2]),
    ],
)
def test_the_pods_of_each_kind(objects, pods, gangs):
    found = Imported(*NODES, *objects, strict=True)
    assert cards_by_pod(found) == pods
    assert found.rules() == [{"min_placed": least} for least in gangs]
    assert found.warnings == []


def test_only_whole_groups_are_placed():
    assert len(Imported(*NODES[:3], groups()).placed()) == 2


def test_an_autoscaled_ray_cluster_needs_its_minimum_and_a_sidecar():
    cluster = ray_cluster(replicas=3, minReplicas=1) | {"enableInTreeAutoscaling": True}
    found = Imported(*NODES, ray("RayCluster", cluster))
    assert (found.rules(), found["x-head-0"].cpu_units) == ([{"min_placed": 2}], 1500)


def test_a_train_job_is_its_runtime_with_its_patches():
    patch = {"name": "node", "template": {"spec": {"template": {"spec": {}}}}}
    patch["template"]["spec"]["template"]["spec"]["nodeSelector"] = {"rack": "b"}
    patches = [{"trainingRuntimeSpec": {"template": {"spec": {"replicatedJobs": [patch]}}}}]
    found = Imported(*NODES, train_job({"runtimePatches": patches}), runtime())
    assert (found.hosts_of("x-node-0-0"), found["x-node-0-0"].cpu_units) == ({"b1", "b2"}, 2000)


def test_an_mpi_launcher_may_be_one_of_the_nodes():
    marked = {"trainer.kubeflow.org/trainjob-ancestor-step": "trainer"}
    pods = template(containers=[container(name="node")])
    launcher = replicated("launcher", pods=1, of=pods, labels=marked)
    found = Imported(*NODES, train_job(), runtime(launcher, mpi={"runLauncherAsNode": True}))
    assert cards_by_pod(found) == {"x-launcher-0-0": 4, "x-node-0-0": 4}


def test_a_train_job_without_its_runtime_is_named():
    found = Imported(*NODES, train_job(), runtime(kind="TrainingRuntime"))
    assert not found.instance.jobs
    assert found.warned("not modelled: 1 TrainJob whose runtime is not in the dump")


EXCLUSIVE = "alpha.jobset.sigs.k8s.io/exclusive-topology"
EXCLUSIVE_GROUPS = "leaderworkerset.sigs.k8s.io/exclusive-topology"


@pytest.mark.parametrize(
    ("objects", "rule"),
    [
        ([job_set(annotations={EXCLUSIVE: "rack"})], EXCLUSIVE),
        ([job_set(replicated(annotations={EXCLUSIVE: "rack"}))], EXCLUSIVE),
        ([groups(annotations={EXCLUSIVE_GROUPS: "rack"})], EXCLUSIVE_GROUPS),
        ([job_set(spec={"volumeClaimPolicies": [{}]})], "volumeClaimPolicies"),
        ([train_job({"podTemplateOverrides": [{}]}), runtime()], "podTemplateOverrides"),
        ([kubeflow(of=template(newRule="x"))], "spec.newRule"),
    ],
)
def test_a_rule_that_is_not_read_withholds_the_whole_run(objects, rule):
    jobs = Imported(*NODES, *objects).instance.jobs
    assert jobs
    assert all(rule in job.withheld for job in jobs)


@pytest.mark.parametrize(("scheduler", "is_withheld"), [("", False), ("volcano", True)])
def test_workers_keep_their_own_affinity(scheduler, is_withheld):
    labels = {"training.kubeflow.org/job-role": "worker"}
    term = {"labelSelector": {"matchLabels": labels}, "topologyKey": "rack"}
    near = template({GPU: 4}, affinity={"podAffinity": {REQUIRED: [term]}}, schedulerName=scheduler)
    found = Imported(*NODES, kubeflow("MPIJob", "mpi", of=near))
    assert [bool(job.withheld) for job in found.instance.jobs] == [is_withheld] * 3
    if not is_withheld:
        assert found.rules() == [{"min_placed": 2, "same_label": "rack"}]


def test_kueue_keeps_a_leader_and_its_worker_in_one_domain():
    marks = {"required-topology": "rack", "group-name": "both"}
    pods = template(
        {GPU: 4}, annotations={f"kueue.x-k8s.io/podset-{k}": v for k, v in marks.items()}
    )
    found = Imported(*NODES, groups(2, 2, pods, pods, **QUEUED))
    assert found.rules() == [{"min_placed": 2, "same_label": "rack"}] * 2


def test_a_slice_of_a_job_set_is_one_of_its_jobs():
    marks = {"kueue.x-k8s.io/podset-slice-required-topology": "rack"}
    pods = template({GPU: 4}, annotations=marks)
    found = Imported(*NODES, job_set(replicated(replicas=2, of=pods), **QUEUED))
    assert found.rules() == [{"min_placed": 4, "segment": {"label": "rack", "size": 2}}]


@pytest.mark.parametrize(
    ("objects", "port"),
    [
        ([kubeflow(of=template(hostNetwork=True))], 23456),
        ([kubeflow("TFJob", "tf", of=template(hostNetwork=True))], 2222),
        ([ray("RayCluster", ray_cluster(template=template(hostNetwork=True)))], 8080),
    ],
)
def test_the_port_that_an_operator_adds_is_taken_on_the_host_network(objects, port):
    last = Imported(*NODES, *objects).instance.jobs[-1]
    assert last.resources == {"pods": 1, f"fragpack/host-port-{port}-tcp": 1}


SUSPENDED = {"suspend": True}
OF_SET = {"jobset.sigs.k8s.io/jobset-name": "x"}
CHILD_JOB = api_object(
    "batch/v1",
    "Job",
    "x-w-0",
    {"parallelism": 2, "template": CARDS} | SUSPENDED,
    labels=OF_SET,
    **LIVE | owned_by("JobSet", "x"),
)
CHILD_SET = job_set(spec=SUSPENDED, **LIVE, **owned_by("TrainJob", "x"))
WAITING_TRAIN_JOB = train_job(SUSPENDED, **LIVE)
WAITING_RAY_JOB = ray(
    "RayJob",
    {"rayClusterSpec": ray_cluster(replicas=1), "submissionMode": "HTTPMode"} | SUSPENDED,
    **LIVE,
)


def workload(kind):
    spec = {"podSets": [{"count": 2, "template": CARDS}]}
    return api_object("kueue.x-k8s.io/v1beta2", "Workload", "w", spec, **owned_by(kind, "x"))


def children(kind, name="x", **fields):
    return [pod(f"p{n}", {GPU: 4}, metadata=owned_by(kind, name), **fields) for n in range(2)]


@pytest.mark.parametrize(
    ("objects", "first"),
    [
        ([CHILD_SET], "x-w-0-0"),
        ([CHILD_SET, CHILD_SET], "x-w-0-0"),
        ([CHILD_JOB, CHILD_SET], "x-w-0-0"),
        ([CHILD_JOB, CHILD_SET, workload("JobSet")], "w-0"),
        ([CHILD_JOB, CHILD_SET, WAITING_TRAIN_JOB], "x-w-0-0"),
        ([CHILD_JOB, CHILD_SET, WAITING_TRAIN_JOB, runtime()], "x-node-0-0"),
        ([CHILD_JOB, WAITING_TRAIN_JOB, runtime()], "x-node-0-0"),
        ([CHILD_JOB, CHILD_SET, WAITING_TRAIN_JOB, runtime(), workload("TrainJob")], "w-0"),
        ([CHILD_SET, *children("Job", "x-w-0", labels=OF_SET)], "p0"),
        ([kubeflow(workers=1, spec={"runPolicy": SUSPENDED}, **LIVE)], "x-master-0"),
        ([kubeflow(spec={"runPolicy": SUSPENDED}, **LIVE), workload("PyTorchJob")], "w-0"),
        ([kubeflow(**LIVE), *children("PyTorchJob")], "p0"),
        ([groups(**LIVE), *children("StatefulSet")], "p0"),
        ([WAITING_RAY_JOB], "x-head-0"),
        ([WAITING_RAY_JOB, workload("RayJob")], "w-0"),
        (
            [
                WAITING_RAY_JOB,
                ray("RayCluster", ray_cluster(), **LIVE, **owned_by("RayJob", "x")),
                workload("RayJob"),
                *children("RayCluster"),
            ],
            "p0",
        ),
    ],
)
def test_no_pod_is_counted_twice(objects, first):
    names = list(cards_by_pod(Imported(*NODES, *objects)))
    assert (len(names), names[0]) == (2, first)


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        (groups(size=0), r"\(LeaderWorkerSet x\): spec.leaderWorkerTemplate.size: must be"),
        (job_set(replicated(replicas=-1)), r"\(JobSet x\): spec.replicatedJobs\[0\].replicas"),
        (kubeflow(key="torch"), r"\(PyTorchJob x\): spec.*pytorchReplicaSpecs"),
        (ray("RayCluster", {}), r"\(RayCluster x\): spec.*headGroupSpec"),
        (groups(100_000, 100_000), "pods with replicas; the limit is"),
    ],
)
def test_a_faulty_manifest_is_refused(manifest, message):
    with pytest.raises(InputError, match=message):
        Imported(*NODES, manifest)


def plain_job(kind="Job", version="batch/v1", name="x", spec=(), **metadata):
    return api_object(version, kind, name, {"template": CARDS, **dict(spec)}, **metadata)


def running_for(kind, name="x", **labels):
    return pod("old", {GPU: 4}, "a1", labels, metadata=owned_by(kind, name))


SUSPENDED = plain_job(spec={"suspend": True}, **LIVE)
WIDER = plain_job(spec={"parallelism": 3})
GENERATED = plain_job(name="", generateName="x-")
THREE = plain_job("Deployment", "apps/v1", spec={"replicas": 3})
HASHED = {"pod-template-hash": "5d4"}


@pytest.mark.parametrize(
    ("objects", "added", "warning"),
    [
        ((kubeflow(**LIVE), kubeflow(), running_for("PyTorchJob")), 0, "the live one counts"),
        ((job_set(), job_set(**LIVE)), 0, "the live one counts"),
        ((WIDER, SUSPENDED), 1, "the live one counts"),
        ((SUSPENDED, WIDER), 1, "the live one counts"),
        ((WIDER, plain_job()), 3, "the first counts"),
        ((kubeflow(), running_for("PyTorchJob")), 0, "to plan for more, rename it"),
        ((THREE, running_for("ReplicaSet", "x-5d4", **HASHED)), 2, "only further replicas"),
        ((THREE, running_for("ReplicaSet", "x-y-5d4", **HASHED)), 3, None),
        ((GENERATED, GENERATED), 2, None),
        ((WIDER, THREE, plain_job(namespace="other")), 7, None),
    ],
)
def test_an_object_adds_its_pods_once(objects, added, warning):
    found = Imported(*NODES, *objects)
    assert len(found.instance.jobs) == added
    assert found.warned(warning) if warning else not found.warnings
