"""What pods ask for, what nodes offer, and who holds it."""

import pytest

from kubernetes_objects import GPU, Imported, container, kind_of, node, pod

SIDECAR = container({"cpu": 1}, name="sidecar", restartPolicy="Always")
INIT = container({"cpu": 4}, name="init")


@pytest.mark.parametrize(
    ("init", "cpu"), [([SIDECAR, INIT], 5250), ([INIT, SIDECAR], 4250), ([SIDECAR], 3250)]
)
def test_init_containers_sidecars_and_overhead(init, cpu):
    job = Imported(node(), pod(asks={"cpu": 2}, initContainers=init, overhead={"cpu": 0.25}))["p"]
    assert job.cpu_units == cpu


def test_a_limit_without_a_request_is_the_request():
    resources = {"requests": {"cpu": "1"}, "limits": {"cpu": "4", "memory": "1Gi", GPU: 2}}
    job = Imported(node(room={GPU: 2}), pod(containers=[{"resources": resources}]))["p"]
    assert (job.cpu_units, job.memory_units, job.gpu_count) == (1000, 1024, 2)


def test_pod_level_resources_replace_cpu_memory_and_huge_pages_only():
    level = {"requests": {"cpu": 3, "hugepages-2Mi": "4Mi", "a/b": 9}, "limits": {"memory": "1Gi"}}
    job = Imported(node(), pod(asks={"cpu": 1, "a/b": 2}, resources=level))["p"]
    assert (job.cpu_units, job.memory_units) == (3000, 1024)
    assert job.resources == {"a/b": 2, "hugepages-2Mi": 4, "pods": 1}


def test_a_pod_being_shrunk_holds_its_old_size():
    status = {"containerStatuses": [{"name": "main", "resources": {"requests": {"cpu": 3}}}]}
    assert Imported(node(), pod(asks={"cpu": 1}, on="n", status=status))["p"].cpu_units == 3000


@pytest.mark.parametrize(("reason", "cpu"), [("Infeasible", 4000), ("Deferred", 50_000)])
def test_a_resize_that_can_never_happen_does_not_count(reason, cpu):
    status = {
        "conditions": [{"type": "PodResizePending", "status": "True", "reason": reason}],
        "containerStatuses": [{"name": "main", "allocatedResources": {"cpu": 4}}],
    }
    assert Imported(node(), pod(asks={"cpu": 50}, on="n", status=status))["p"].cpu_units == cpu


def test_capacity_rounds_down_and_requests_up_after_summing():
    amounts = {"cpu": "1500u", "memory": "100M"}  # 95.4 MiB
    found = Imported(node(room=amounts), pod(containers=[container(amounts)] * 2))
    assert (found["n"].cpu_units, found["n"].memory_units) == (1, 95)
    assert (found["p"].cpu_units, found["p"].memory_units) == (3, 191)


def test_allocatable_counts_and_only_requested_resources_are_listed():
    room = {"cpu": 6, "pods": 3, "rdma/hca": "1k", "unused/thing": 1}
    found = Imported(node(room=room, status={"capacity": {"cpu": 8}}), pod(asks={"rdma/hca": 1}))
    assert (found["n"].cpu_units, found["n"].resources) == (6000, {"pods": 3, "rdma/hca": 1000})
    assert found["p"].resources == {"pods": 1, "rdma/hca": 1}


def test_who_holds_room_and_who_waits():
    leaving = {"deletionTimestamp": "2025-01-01T00:00:00Z"}
    found = Imported(
        node(),
        pod("done", on="n", status={"phase": "Succeeded"}),
        pod("failed", status={"phase": "Failed"}),
        pod("pulling", on="n", status={"phase": "Pending"}),
        pod("leaving", on="n", metadata=leaving),
        pod("withdrawn", metadata=leaving),
        pod("newer", metadata={"namespace": "ml", "creationTimestamp": "2025-02-01T00:00:00Z"}),
        pod("older", metadata={"creationTimestamp": "2025-01-01T00:00:00Z"}),
    )
    assert [job.id for job in found.instance.running] == ["default/pulling", "default/leaving"]
    assert [job.id for job in found.instance.jobs] == ["default/older", "ml/newer"]
    assert not found.warnings


@pytest.mark.parametrize(
    ("metadata", "pinned"),
    [
        ({"ownerReferences": [{"kind": "DaemonSet"}]}, True),
        ({"annotations": {"kubernetes.io/config.mirror": "x"}}, True),
        ({"annotations": {"karpenter.sh/do-not-disrupt": "true"}}, True),
        ({"annotations": {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}}, True),
        ({"deletionTimestamp": "2025-01-01T00:00:00Z"}, True),
        ({"ownerReferences": [{"kind": "ReplicaSet"}]}, False),
        ({}, False),
    ],
)
def test_only_pods_that_cannot_move_state_movable(metadata, pinned):
    found = Imported(node(), pod(on="n", metadata=metadata))
    assert found.is_pinned("p") == pinned
    assert not found["p"].movable


def test_daemons_as_overhead_leave_a_smaller_idle_machine():
    owner = {"ownerReferences": [{"kind": "DaemonSet"}]}
    daemon = pod(asks={"cpu": 1, "a/b": 1}, on="n", metadata=owner)
    found = Imported(node(room={"a/b": 3}), daemon, daemons_as_overhead=True)
    assert (found["n"].cpu_units, found["n"].resources) == (63000, {"pods": 109, "a/b": 2})
    assert (found.instance.running, found.warnings) == ([], [])


def test_an_overcommitted_node_keeps_its_pods_and_takes_no_more():
    found = Imported(node(), pod("a", {"cpu": 40}, on="n"), pod("b", {"cpu": 40}, on="n"))
    assert (found["n"].cpu_units, found["n"].schedulable) == (80000, False)
    assert found.warnings == ["1 node overcommitted in cpu: closed to new pods (n)"]


def test_untidiness_is_a_warning_even_when_strict():
    lost = [pod(f"p{number}", on="gone") for number in range(5)]
    found = Imported(node(), node(), kind_of("Node", "bare"), *lost, strict=True)
    assert not found.instance.running
    assert found["bare"].cpu_units == 0
    assert found.warnings == [
        "1 Node given twice: the first counts (n)",
        "5 pods on a node that is not in the dump: left out "
        "(default/p0, default/p1, default/p2, ...)",
        "1 node without status.allocatable: no room is assumed (bare)",
    ]


def test_priorities_become_factors_in_the_same_order():
    found = Imported(
        node(),
        kind_of("PriorityClass", "usual", value=50, globalDefault=True),
        pod("running", on="n", priority=900, priorityClassName="seen"),
        pod("low", priority=-10),
        pod("default"),
        pod("named", priorityClassName="seen"),
        pod("critical", priorityClassName="system-node-critical"),
    )
    assert [job.priority for job in found.instance.jobs] == [1, 10, 100, 1000]
    assert [job.rank for job in found.instance.jobs] == [-10, 50, 900, 2_000_001_000]


def test_many_priorities_stay_distinct_and_within_range():
    found = Imported(node(), *(pod(f"p{value}", priority=value) for value in range(200)))
    factors = [job.priority for job in found.instance.jobs]
    assert factors == sorted(set(factors))
    assert factors[-1] == pytest.approx(10_000)


def test_an_unknown_priority_class_is_named():
    assert Imported(node(), pod(priorityClassName="gold")).warned("PriorityClass that is not in")


def test_workload_types_come_from_gpu_pods_only():
    small = [pod(f"s{number}", {"cpu": 1}, on="n") for number in range(40)]
    [kind] = Imported(node(room={GPU: 1}), pod(asks={GPU: 1}), *small).instance.workload_types
    assert (kind.gpu_units, kind.probability) == (1000, 1)
