"""Kueue's ceilings and flavors."""

import pytest

from kubernetes_objects import (
    GPU,
    Imported,
    api_object,
    gpu_node,
    node,
    replicas,
)
from kubernetes_queues import (
    KUEUE,
    PRODUCT,
    cohort,
    flavor,
    kueue_queue,
    outcome,
    queued,
    several,
    workload,
)


def cluster_queue(name="main", cohort="", **flavors):
    listed = [
        {"name": flavor, "resources": [{"name": GPU, **quota}]} for flavor, quota in flavors.items()
    ]
    return api_object(
        KUEUE, "ClusterQueue", name, {"cohortName": cohort, "resourceGroups": [{"flavors": listed}]}
    )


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


@pytest.mark.parametrize(("peers_cohort", "most"), [("sibling", 7), ("elsewhere", 3)])
def test_a_queue_borrows_within_its_tree_of_cohorts(peers_cohort, most):
    lent = cluster_queue(any={"nominalQuota": 1})["spec"]["resourceGroups"]
    cohorts = [
        api_object(KUEUE, "Cohort", "own", {"parentName": "root", "resourceGroups": lent}),
        api_object(KUEUE, "Cohort", "sibling", {"parentName": "root"}),
    ]
    queues = [
        cluster_queue(cohort="own", any={"nominalQuota": 2}),
        cluster_queue("peer", peers_cohort, any={"nominalQuota": 4}),
    ]
    found = Imported(
        gpu_node(cards=8), LOCAL, *cohorts, *queues, replicas("w", 8, {GPU: 1}, **QUEUED)
    )
    assert len(found.placed()) == most


@pytest.mark.parametrize("resource", [GPU, "cpu", "example.com/nic"])
@pytest.mark.parametrize(("own", "placed"), [(0, 2), (3, 5), (6, 6)])
def test_two_borrowers_share_one_lending_limit(resource, own, placed):
    def quota(nominal, **limits):
        return [{"name": resource, "nominalQuota": nominal, **limits}]

    queues = [
        *kueue_queue("a", any=quota(0)),
        *kueue_queue("b", any=quota(0)),
        *kueue_queue("c", any=quota(6, lendingLimit=2)),
    ]
    pods = [
        p
        for name, n in {"a": 4, "b": 4, "c": own}.items()
        for p in several(n, "kueue", name, {resource: 1})
    ]
    started, _ = outcome(Imported(node(room={resource: 16}), *queues, *pods))
    assert len(started) == placed and len(started.strip("c")) <= 2


@pytest.mark.parametrize("resource", [GPU, "cpu"])
def test_a_pod_may_take_its_reserve_and_more(resource):
    queue = kueue_queue("a", any=[{"name": resource, "nominalQuota": 6, "lendingLimit": 2}])
    assert outcome(
        Imported(gpu_node(cards=8), *queue, queued("kueue", "a", "p", {resource: 6}))
    ) == ("p", "")


@pytest.mark.parametrize(
    ("own", "other", "placed"),
    [({}, {}, 7), ({"borrowingLimit": 1}, {}, 3), ({}, {"lendingLimit": 2}, 4)],
)
def test_cohorts_have_limits_of_their_own(own, other, placed):
    cohorts = [cohort("x", "top", any={"nominalQuota": 1, **own}), cohort("y", "top", any=other)]
    queues = [*kueue_queue("a", "x", any=1), *kueue_queue("b", "y", any=5)]
    assert (
        len(Imported(gpu_node(cards=8), *cohorts, *queues, *several(8, "kueue", "a")).placed())
        == placed
    )


def test_a_cycle_of_cohorts_stops_its_queues():
    found = Imported(
        gpu_node(),
        cohort("x", "y"),
        cohort("y", "x"),
        *kueue_queue("a", "x", any=1),
        *several(1, "kueue", "a"),
    )
    assert "cycle of parents" in found["a0"].withheld


@pytest.mark.parametrize(("nics", "placed"), [(64, 2), (32, 1)])
def test_a_quota_on_network_cards_withholds_no_backlog(nics, placed):
    asks = {GPU: 8, "example.com/nic": 32}
    quotas = [{"name": GPU, "nominalQuota": 16}, {"name": "example.com/nic", "nominalQuota": nics}]
    backlog = [workload(name, "a", asks) for name in "uvw"]
    found = Imported(
        *(node(n, asks) for n in "lmn"), *kueue_queue("a", any=quotas), *backlog, strict=True
    )
    assert len(found.placed()) == placed


def test_time_slices_of_another_flavor_do_not_shrink_a_quota():
    nodes = [
        node("big", {GPU: 8}, {"pool": "big"}),
        node("cut", {GPU: 8}, {f"{GPU}.replicas": "8"}),
    ]
    queue = [flavor("big", nodeLabels={"pool": "big"}), *kueue_queue("a", "", big=4)]
    found = Imported(*nodes, *queue, *several(3, "kueue", "a", 2))
    assert (found.caps("a0"), len(found.placed())) == ([{"gpu_units": 4000, "guarantee": 4000}], 2)
