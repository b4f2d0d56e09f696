"""The ceilings of namespaces, and of KAI's and Volcano's queues."""

import pytest

from kubernetes_objects import (
    GPU,
    REQUIRED,
    Imported,
    api_object,
    gpu_node,
    node,
    pod,
    replicas,
)

PRODUCT = "nvidia.com/gpu.product"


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


@pytest.mark.parametrize(
    ("state", "is_withheld"), [("Open", False), ("Closing", True), ("Closed", True)]
)
def test_only_an_open_volcano_queue_starts_pods(state, is_withheld):
    queue = api_object("scheduling.volcano.sh/v1beta1", "Queue", "default", {}, {"state": state})
    found = Imported(node(), queue, pod(schedulerName="volcano"))
    assert bool(found["p"].withheld) == is_withheld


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


@pytest.mark.parametrize("hard", [{"cpu": 2, "requests.cpu": 9}, {"cpu": 9, "requests.cpu": 2}])
def test_of_two_names_for_one_ceiling_the_lower_counts(hard):
    found = Imported(node(), resource_quota(**hard), replicas("w", 1, {"cpu": 1}))
    assert found.caps("w-0") == [{"cpu_units": 2000}]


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


@pytest.mark.parametrize("key", ["pods", "count/pods"])
@pytest.mark.parametrize(("most", "is_withheld"), [(3, False), (2, True)])
def test_a_ceiling_that_no_quota_states_withholds_pods_that_could_pass_it(key, most, is_withheld):
    found = Imported(node(), resource_quota(**{key: most}), replicas("w", 3))
    assert bool(found["w-0"].withheld) == is_withheld
