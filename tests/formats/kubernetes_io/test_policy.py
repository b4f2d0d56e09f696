"""Ranks, queues' ceilings, and which pods may be disrupted."""

import pytest

from fragpack import solve
from fragpack.operating.defrag import defrag
from kubernetes_objects import (
    GPU,
    REQUIRED,
    Imported,
    api_object,
    gpu_node,
    kind_of,
    node,
    owned_by,
    pod,
    replicas,
    template,
)

KUEUE = "kueue.x-k8s.io/v1beta2"
PRODUCT = "nvidia.com/gpu.product"


def test_a_pod_groups_priority_counts_before_its_pods():
    group = api_object(
        "scheduling.volcano.sh/v1beta1", "PodGroup", "g", {"priorityClassName": "high"}
    )
    urgent = pod("urgent", {GPU: 1}, annotations={"scheduling.k8s.io/group-name": "g"}, priority=0)
    found = Imported(
        gpu_node(),
        kind_of("PriorityClass", "high", value=1000),
        group,
        pod("casual", {GPU: 4}),
        urgent,
    )
    assert (found["urgent"].rank, found.placed()) == (1000, {"urgent": "n"})


@pytest.mark.parametrize(
    ("options", "victim", "claimant", "evicted"),
    [
        ({}, {}, {}, 0),
        ({"evict": True}, {}, {}, 1),
        ({"evict": True}, {}, {"preemptionPolicy": "Never"}, 0),
        ({"evict": True}, {"priority": 500}, {}, 0),
        ({"evict": True}, {"metadata": owned_by("DaemonSet")}, {}, 0),
        ({"evict": True}, {"annotations": {"volcano.sh/preemptable": "false"}}, {}, 0),
        ({"evict": True}, {"schedulerName": "kai-scheduler", "priority": 100}, {}, 0),
        ({"evict": True}, {"schedulerName": "kai-scheduler", "priority": 50}, {}, 1),
    ],
)
def test_who_is_evicted(options, victim, claimant, evicted):
    pods = [pod("old", {GPU: 4}, "n", **victim), pod("new", {GPU: 4}, priority=500, **claimant)]
    assert (
        len(solve(Imported(gpu_node(), *pods, **options).instance, method="cpsat").evictions)
        == evicted
    )


def budget(
    name="b",
    status=(("disruptionsAllowed", 1),),
    selector=(("matchLabels", {"app": "web"}),),
    **metadata,
):
    return api_object(
        "policy/v1", "PodDisruptionBudget", name, {"selector": dict(selector)}, status, **metadata
    )


WEB = [gpu_node(), pod("p", on="n", labels={"app": "web"}), pod("other", on="n")]


@pytest.mark.parametrize(
    ("rule", "own", "others"),
    [
        (budget(), [1], []),
        (budget(selector={}), [1], [1]),
        (budget(namespace="elsewhere"), [], []),
        (budget(generation=2, status={"disruptionsAllowed": 1, "observedGeneration": 1}), [0], []),
        (budget(status={}), [0], []),
    ],
)
def test_disruption_budgets(rule, own, others):
    found = Imported(*WEB, rule)
    assert [[cap["disruptions"] for cap in found.caps(name)] for name in ("p", "other")] == [
        own,
        others,
    ]


def test_a_pod_of_two_budgets_cannot_be_evicted():
    found = Imported(*WEB, budget("one"), budget("two"), evict=True)
    assert (found.is_pinned("p"), found["p"].preemptible) == (True, False)


def job(status=(), **spec):
    return api_object("batch/v1", "Job", "owner", {"template": template(), **spec}, status, uid="1")


def on_eviction(action):
    return {"rules": [{"action": action, "onPodConditions": [{"type": "DisruptionTarget"}]}]}


OF_JOB = {"metadata": owned_by("Job")}
LEADER = {"leaderworkerset.sigs.k8s.io/name": "llm", "leaderworkerset.sigs.k8s.io/group-index": "0"}


@pytest.mark.parametrize(
    ("fields", "others", "moves"),
    [
        ({"metadata": owned_by("ReplicaSet")}, [], 1),
        (OF_JOB, [job()], 1),
        (OF_JOB, [job(backoffLimit=0, podFailurePolicy=on_eviction("Ignore"))], 1),
        (OF_JOB, [job(backoffLimit=0)], 0),
        (OF_JOB, [job({"failed": 6})], 0),
        (OF_JOB, [job(backoffLimitPerIndex=0)], 0),
        (OF_JOB, [job(podFailurePolicy=on_eviction("FailJob"))], 0),
        (OF_JOB, [], 0),
        (OF_JOB | {"labels": {"jobset.sigs.k8s.io/jobset-name": "s"}}, [job()], 0),
        ({"metadata": owned_by("PyTorchJob")}, [], 0),
        ({"metadata": owned_by("StatefulSet"), "labels": LEADER}, [], 0),
    ],
)
def test_no_move_fails_a_job_or_restarts_a_group(fields, others, moves):
    pods = [pod(f"p{host}", {GPU: 2}, host, **fields) for host in "ab"]
    objects = [gpu_node("a"), gpu_node("b"), *pods, pod("big", {GPU: 4}), *others]
    assert len(defrag(Imported(*objects).instance, 1, method="cpsat").plan.moves) == moves
    assert not Imported(*objects, allow_restarts=True).is_pinned("pa")


def test_a_job_loses_no_more_pods_than_it_has_retries():
    pods = [pod(name, on="n", **OF_JOB) for name in "pqr"]
    assert Imported(node(), job({"failed": 1}, backoffLimit=3), *pods).caps("p") == [
        {"disruptions": 2}
    ]


def test_pods_that_restart_together_are_evicted_together():
    pods = [pod(name, on="n", metadata=owned_by("StatefulSet"), labels=LEADER) for name in "pq"]
    assert Imported(node(), *pods, evict=True).rules() == [{"min_placed": 2}]


def test_a_pod_that_ignores_cordons_cannot_be_steered():
    assert Imported(node(), pod(on="n", tolerations=[{"operator": "Exists"}])).is_pinned("p")


def cluster_queue(name="main", cohort="", **flavors):
    listed = [
        {"name": flavor, "resources": [{"name": GPU, **quota}]} for flavor, quota in flavors.items()
    ]
    return api_object(
        KUEUE, "ClusterQueue", name, {"cohortName": cohort, "resourceGroups": [{"flavors": listed}]}
    )


def flavor(name, **spec):
    return api_object(KUEUE, "ResourceFlavor", name, spec)


LOCAL = api_object(KUEUE, "LocalQueue", "q", {"clusterQueue": "main"})
QUEUED = {"labels": {"kueue.x-k8s.io/queue-name": "q"}}


@pytest.mark.parametrize(
    ("own", "lender", "placed"),
    [({}, None, 2), ({}, {}, 6), ({"borrowingLimit": 1}, {}, 3), ({}, {"lendingLimit": 3}, 5)],
)
def test_a_cluster_queues_ceiling(own, lender, placed):
    queues = [cluster_queue(cohort="c", any={"nominalQuota": 2, **own})]
    queues += (
        [] if lender is None else [cluster_queue("peer", "c", any={"nominalQuota": 4, **lender})]
    )
    found = Imported(
        gpu_node(cards=8), flavor("any"), LOCAL, *queues, replicas("w", 8, {GPU: 1}, **QUEUED)
    )
    assert len(found.placed()) == placed


@pytest.mark.parametrize(("label", "hosts"), [(PRODUCT, "abb"), ("market", "a")])
def test_flavors_choose_nodes_and_add_tolerations(label, hosts):
    nodes = [
        node(n, {GPU: 4}, {label: n}, taints=[{"key": "k", "effect": "NoSchedule"}]) for n in "abc"
    ]
    flavors = [flavor(n, nodeLabels={label: n}, tolerations=[{"key": "k"}]) for n in "ab"]
    queue = cluster_queue(a={"nominalQuota": 1}, b={"nominalQuota": 2})
    found = Imported(*nodes, *flavors, LOCAL, queue, replicas("w", 6, {GPU: 1}, **QUEUED))
    assert "".join(sorted(found.placed().values())) == hosts


def kai_queue(name, parent="", **resources):
    return api_object(
        "scheduling.run.ai/v2", "Queue", name, {"parentQueue": parent, "resources": resources}
    )


def test_kai_queues_cap_shares_up_the_tree():
    queues = [
        kai_queue("team", "department", gpu={"limit": 1.5, "quota": 1}, cpu={"limit": -1}),
        kai_queue("department", gpu={"limit": 8}, cpu={"limit": 4000}),
    ]
    fields = {
        "labels": {"kai.scheduler/queue": "team"},
        "annotations": {"gpu-fraction": "0.5"},
        "schedulerName": "kai-scheduler",
    }
    found = Imported(
        gpu_node(), *queues, pod("p", {"cpu": 1}, **fields), pod("firm", priority=125, **fields)
    )
    assert found.caps("p") == [{"gpu_units": 1500}, {"gpu_units": 8000}, {"cpu_units": 4000}]
    assert {"gpu_units": 1000} in found.caps("firm")


def test_a_kai_shard_sees_only_its_pool():
    pool = {"kai.scheduler/node-pool": "a"}
    pods = [
        pod("p", labels=pool, schedulerName="kai-scheduler"),
        pod("q", schedulerName="kai-scheduler"),
        pod("r"),
    ]
    found = Imported(node("a", labels=pool), node("b"), *pods, strict=True)
    assert [found.hosts_of(name) for name in "pqr"] == [{"a"}, {"b"}, {"a", "b"}]


def test_a_volcano_queues_capability_and_node_groups():
    spec = {"capability": {GPU: 2}, "affinity": {"nodeGroupAffinity": {REQUIRED: ["mine"]}}}
    queue = api_object("scheduling.volcano.sh/v1beta1", "Queue", "default", spec)
    nodes = [gpu_node("a"), gpu_node("b", **{"volcano.sh/nodegroup-name": "mine"})]
    found = Imported(*nodes, queue, replicas("w", 3, {GPU: 1}, schedulerName="volcano"))
    assert list(found.placed().values()) == ["b", "b"]


def test_an_elastic_quota_caps_its_namespace():
    quota = api_object(
        "scheduling.x-k8s.io/v1alpha1", "ElasticQuota", "e", {"max": {"memory": "1Gi"}}
    )
    pods = [pod(name, {"memory": 1}, metadata={"namespace": name}) for name in ("default", "other")]
    found = Imported(node(), quota, *pods)
    assert (found.caps("default"), found.caps("other/other")) == ([{"memory_units": 1024}], [])


def resource_quota(**hard):
    return api_object("v1", "ResourceQuota", "r", {"hard": hard})


def test_a_resource_quota_counts_pods_that_fit_nowhere_too():
    live = [pod("running", {GPU: 1}, "n"), pod("stuck", {GPU: 2}, nodeSelector={"a": "b"})]
    found = Imported(
        gpu_node(cards=8),
        resource_quota(**{f"requests.{GPU}": 5}),
        *live,
        replicas("w", 6, {GPU: 1}),
    )
    assert len(found.placed()) == 2


def test_a_time_slice_counts_as_one_gpu():
    host = node(room={GPU: 8}, labels={f"{GPU}.replicas": "4"})
    assert (
        len(
            Imported(
                host, resource_quota(**{f"requests.{GPU}": 3}), replicas("w", 8, {GPU: 1})
            ).placed()
        )
        == 3
    )


@pytest.mark.parametrize(("pods", "selector"), [(3, {}), (4, {PRODUCT: "A100"})])
def test_time_slices_elsewhere_do_not_shrink_a_quota_needlessly(pods, selector):
    nodes = [node("a", {GPU: 4}, {PRODUCT: "A100"}), node("b", {GPU: 4}, {f"{GPU}.replicas": "4"})]
    quota = resource_quota(**{f"requests.{GPU}": 3})
    found = Imported(*nodes, quota, replicas("w", pods, {GPU: 1}, nodeSelector=selector))
    assert found.caps("w-0") == [{"gpu_units": 3000}]


@pytest.mark.parametrize(("most", "is_withheld"), [(3, False), (2, True)])
def test_a_ceiling_that_no_quota_states_withholds_pods_that_could_pass_it(most, is_withheld):
    assert (
        bool(Imported(node(), resource_quota(pods=most), replicas("w", 3))["w-0"].withheld)
        == is_withheld
    )
