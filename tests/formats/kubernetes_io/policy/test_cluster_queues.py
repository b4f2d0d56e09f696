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

KUEUE = "kueue.x-k8s.io/v1beta2"
PRODUCT = "nvidia.com/gpu.product"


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


@pytest.mark.parametrize(("peers_cohort", "most"), [("sibling", 7000), ("elsewhere", 3000)])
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
    found = Imported(gpu_node(), LOCAL, *cohorts, *queues, replicas("w", 1, {GPU: 1}, **QUEUED))
    assert found.caps("w-0") == [{"gpu_units": most}] * 2
