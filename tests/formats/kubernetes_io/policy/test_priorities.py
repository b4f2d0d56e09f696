"""Ranks, and who evicts whom."""

import pytest

from fragpack import solve
from kubernetes_objects import (
    GPU,
    Imported,
    api_object,
    gpu_node,
    kind_of,
    owned_by,
    pod,
    replicas,
)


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


def test_a_manifest_gets_the_preemption_policy_of_the_default_class():
    default = kind_of("PriorityClass", "c", value=9, globalDefault=True, preemptionPolicy="Never")
    old, new = pod("old", {GPU: 4}, "n", priority=0), replicas("new", 1, {GPU: 4})
    assert Imported(gpu_node(), default, old, new, evict=True).placed() == {}
