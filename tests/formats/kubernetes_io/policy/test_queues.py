"""The ceilings of namespaces, of KAI's and Volcano's queues, and of ElasticQuotas."""

import pytest

from fragpack import InputError
from kubernetes_objects import (
    GPU,
    REQUIRED,
    Imported,
    api_object,
    container,
    gpu_node,
    hami_node,
    hami_pod,
    node,
    pod,
    replicas,
)
from kubernetes_queues import (
    KOORDINATOR,
    UNLIMITED,
    elastic_quota,
    kai_queue,
    koordinator_quota,
    outcome,
    queued,
    several,
    volcano_queue,
)

PRODUCT = "nvidia.com/gpu.product"


def test_kai_queues_cap_shares_up_the_tree():
    queues = [
        kai_queue("team", "department", gpu={"limit": 1.5, "quota": 1}, cpu={"limit": -1}),
        kai_queue("department", gpu={"limit": 8, "quota": 2}, cpu={"limit": 4000}),
    ]
    fields = {
        "labels": {"kai.scheduler/queue": "team"},
        "annotations": {"gpu-fraction": "0.5"},
        "schedulerName": "kai-scheduler",
    }
    found = Imported(
        gpu_node(), *queues, pod("p", {"cpu": 1}, **fields), pod("firm", priority=125, **fields)
    )
    team = {"gpu_units": 1500, "guarantee": 1000, "parent": "kai:department:gpu"}
    assert found.caps("p") == [team, {"cpu_units": 4000}]
    assert found.instance.quotas[0].caps == {"gpu_units": 8000}
    assert 1000 in [quota.get("gpu_units") for quota in found.caps("firm")]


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


@pytest.mark.parametrize("key", ["pods", "count/pods", "requests.example.com/nic", "limits.cpu"])
def test_a_ceiling_on_another_resource_admits_what_fits(key):
    asks = {"example.com/nic": 1}
    containers = [
        container() | {"resources": {"requests": {"cpu": "1m"}, "limits": asks | {"cpu": 1}}}
    ]
    pods = [pod("old", on="n", containers=containers), replicas("w", 4, containers=containers)]
    found = Imported(
        node(room={"example.com/nic": 9}), resource_quota(**{key: 3}), *pods, strict=True
    )
    assert len(found.placed()) == 2


def test_unlike_shares_each_count_as_one_gpu():
    nodes = [node("a", {GPU: 2}, {PRODUCT: "A100"}), node("b", {GPU: 4}, {f"{GPU}.replicas": "4"})]
    quota = resource_quota(**{f"requests.{GPU}": 5})
    assert len(Imported(*nodes, quota, replicas("w", 6, {GPU: 1})).placed()) == 5


@pytest.mark.parametrize(
    ("hard", "asks", "placed"),
    [
        ({"gpumem": 9000}, {"gpumem": 4000}, 1),
        ({"gpumem": 13000}, {"gpumem-percentage": 25}, 2),
        ({"gpumem": 21000}, {}, 1),
        ({"gpucores": 70}, {"gpumem": 100, "gpucores": 30}, 2),
    ],
)
def test_hami_counts_what_it_hands_out_of_cards(hard, asks, placed):
    quota = resource_quota(**{f"limits.nvidia.com/{name}": n for name, n in hard.items()})
    asks = {GPU: 1} | {f"nvidia.com/{name}": n for name, n in asks.items()}
    pods = [hami_pod("old", 4000, on="n"), *(pod(f"p{n}", asks) for n in range(3))]
    assert len(Imported(hami_node(cards=4), quota, *pods, strict=True).placed()) == placed


@pytest.mark.parametrize(
    ("resources", "placed"),
    [
        ({"gpu": UNLIMITED}, "aaa"),
        ({"gpu": {"limit": 2}}, "aa"),
        ({"gpu": {"quota": 2}}, ""),
        ({"gpu": {"quota": 2, "limit": -2}}, ""),
        ({}, ""),
        ({"gpu": UNLIMITED, "cpu": {}}, ""),
    ],
)
def test_under_kai_only_minus_one_is_unlimited(resources, placed):
    pods = several(3, "kai", "a", {GPU: 1, "cpu": 1})
    assert outcome(Imported(gpu_node(), kai_queue("a", **resources), *pods))[0] == placed


@pytest.mark.parametrize(("parent", "placed"), [("", 5), ("department", 3)])
def test_a_volcano_queue_leaves_room_for_its_siblings_guarantees(parent, placed):
    queues = [
        volcano_queue("root"),
        volcano_queue("department", parent="root", capability={GPU: 6, "cpu": 0}),
        volcano_queue("a", parent=parent),
        volcano_queue("b", parent=parent, guarantee={"resource": {GPU: 3}}),
    ]
    pods = several(8, "volcano", "a", {GPU: 1, "cpu": 1})
    assert len(Imported(gpu_node(cards=8), *queues, *pods).placed()) == placed


def test_elastic_quotas_together_hold_no_more_than_their_minimums():
    quotas = [elastic_quota("a", min={GPU: 1}, max={GPU: 8}), elastic_quota("b", min={GPU: 2})]
    found = Imported(gpu_node(cards=8), *quotas, *several(8, "elastic", "a", {GPU: 1, "cpu": 1}))
    assert len(found.placed()) == 3
    assert found.warned("cpu, which is in no ElasticQuota's min")


@pytest.mark.parametrize(
    ("marks", "namespace", "labels", "placed"),
    [
        ({"namespaces": '["lab"]'}, "lab", {}, 2),
        ({"namespaces": '["lab"]'}, "other", {}, 4),
        ({"namespaces": "lab"}, "lab", {}, 4),
        ({}, "quotas", {}, 4),
        ({}, "lab", {KOORDINATOR + "name": "a"}, 2),
        ({"parent": "top"}, "lab", {KOORDINATOR + "name": "a"}, 1),
        ({}, "lab", {KOORDINATOR + "name": "a", KOORDINATOR + "preemptible": "false"}, 1),
    ],
)
def test_the_pods_of_a_koordinator_quota(marks, namespace, labels, placed):
    quotas = [
        koordinator_quota("a", marks, min={GPU: 1}, max={GPU: 2}),
        koordinator_quota("top", max={GPU: 1}),
    ]
    fields = {"metadata": {"namespace": namespace}, "schedulerName": "koord-scheduler"}
    pods = [pod(f"p{n}", {GPU: 1}, labels=labels, **fields) for n in range(4)]
    assert len(Imported(gpu_node(), *quotas, *pods).placed()) == placed


@pytest.mark.parametrize(("lends", "placed"), [("true", 4), ("false", 1)])
def test_a_koordinator_quota_may_keep_its_minimum_idle(lends, placed):
    quotas = [
        koordinator_quota("a"),
        koordinator_quota("b", {"allow-lent-resource": lends}, min={GPU: 3}),
    ]
    assert len(Imported(gpu_node(), *quotas, *several(4, "koordinator", "a")).placed()) == placed


def test_a_guarantee_is_clipped_to_its_cap():
    queue = kai_queue("a", gpu={"quota": 4, "limit": 2})
    found = Imported(gpu_node(), queue, queued("kai", "a", "p", 1))
    assert found.caps("p") == [{"gpu_units": 2000, "guarantee": 2000}]


def test_no_pod_under_a_cycle_of_parents_starts():
    parents = {"a": "x", "x": "y", "y": "x", "b": ""}
    queues = [kai_queue(name, parent, gpu=UNLIMITED) for name, parent in parents.items()]
    found = Imported(gpu_node(), *queues, *(queued("kai", name, name, 1) for name in "ab"))
    assert (found["a"].withheld, found["b"].withheld) == (
        "its queue is under a cycle of parents",
        None,
    )
    assert found.warned("in a cycle of parents: no pod under it starts (kai:x)")


def test_too_deep_a_tree_is_refused():
    queues = [kai_queue(f"q{n}", f"q{n + 1}", gpu=UNLIMITED) for n in range(2000)]
    with pytest.raises(InputError, match=r"dump: queue 'q\d+' is below too many others"):
        Imported(gpu_node(), *queues, queued("kai", "q0", "p", 1))


def test_a_pod_whose_pod_group_kai_does_not_make_is_planned():
    marks = {"kai.scheduler/skip-podgrouper": "true"}
    pods = several(2, "kai", "a", annotations=marks)
    assert (
        outcome(Imported(gpu_node(), kai_queue("a", gpu=UNLIMITED), *pods, strict=True))[0] == "aa"
    )
