"""A pod moves only if a replacement like it would start on the other node."""

import pytest

from kubernetes_claims import granted_to
from kubernetes_objects import (
    GPU,
    REQUIRED,
    Imported,
    api_object,
    gpu_claim,
    gpu_slice,
    node,
    owned_by,
    pod,
    template,
)

ARCH, OS = "kubernetes.io/arch", "kubernetes.io/os"


def owner(kind, status=(), metadata=(), **spec):
    version = "batch/v1" if kind == "Job" else "apps/v1"
    spec = {"template": template()} | spec
    return api_object(version, kind, "owner", spec, status, uid="1", **dict(metadata))


@pytest.mark.parametrize("allow_restarts", [False, True])
@pytest.mark.parametrize(
    ("above", "cause"),
    [
        (owner("Job"), ""),
        (owner("Job", {"succeeded": 1}, completions=2), ""),
        (owner("Job", {"succeeded": 1}, parallelism=2), "no completions"),
        (owner("Job", suspend=True), "is suspended"),
        (owner("Job", parallelism=0), "scaled to zero"),
        (owner("Job", {"conditions": [{"type": "FailureTarget", "status": "True"}]}), "is ending"),
        (owner("Job", metadata={"deletionTimestamp": "now"}), "being deleted"),
        (owner("Job", template=template(nodeName="n")), "sets nodeName"),
        (owner("ReplicaSet"), ""),
        (owner("ReplicaSet", replicas=0), "scaled to zero"),
        (owner("ReplicaSet", template=template(nodeName="n")), "sets nodeName"),
        (owner("StatefulSet", metadata={"deletionTimestamp": "now"}), "being deleted"),
    ],
)
def test_its_owner_must_start_a_pod_elsewhere(above, cause, allow_restarts):
    own = pod(on="n", metadata=owned_by(above["kind"]))
    found = Imported(node(), above, own, allow_restarts=allow_restarts, evict=True)
    assert (found.is_pinned("p"), found["p"].preemptible) == (bool(cause), True)
    assert found.warned(cause) == bool(cause)


@pytest.mark.parametrize(
    ("templates", "cause"),
    [
        ([gpu_claim()], ""),
        ([gpu_claim(allocationMode="ExactCount")], ""),
        ([gpu_claim(cards=2)], "differs from its claim"),
        ([gpu_claim("other")], "not in the dump"),
        ([], "not in the dump"),
    ],
)
def test_its_template_must_still_make_its_claim(templates, cause):
    holder = granted_to(pod(on="n"), gpu_claim(), "gpu-0")
    found = Imported(node(), gpu_slice(), *holder, *templates)
    assert (found.is_pinned("p"), found["p"].slots) == (bool(cause), [0])
    assert found.warned(cause) == bool(cause)


@pytest.mark.parametrize(
    ("source", "stays"),
    [
        ({"path": "/mnt/nvme/models"}, True),
        ({"path": "/etcetera"}, True),
        ({"path": "/etc/../data"}, True),
        ({"path": "/dev/nvme0n1"}, True),
        ({"path": "/etc/localtime"}, False),
        ({"path": "/home/kubernetes/bin/nvidia"}, False),
        ({"path": "/opt/agent.sock", "type": "Socket"}, False),
        ({"path": "/lustre/team"}, False),
    ],
)
def test_a_host_path_may_hold_its_data(source, stays):
    direct = pod(on="n", volumes=[{"name": "v", "hostPath": source}])
    claimed = pod("q", on="n", volumes=[{"name": "v", "persistentVolumeClaim": {"claimName": "c"}}])
    claim = api_object("v1", "PersistentVolumeClaim", "c", {"volumeName": "v"})
    volume = api_object("v1", "PersistentVolume", "v", {"hostPath": source})
    found = Imported(node(), direct, claimed, claim, volume, harmless="/lustre*")
    assert (found.is_pinned("p"), found.is_pinned("q"), found.warned("hostPath")) == (stays,) * 3


PLATFORMS = [
    node("n", labels={ARCH: "amd64", OS: "linux"}),
    node("twin", labels={ARCH: "amd64", OS: "linux"}),
    node("arm", labels={ARCH: "arm64", OS: "linux"}),
    node("win", labels={ARCH: "amd64", OS: "windows"}),
]
EITHER = {"matchExpressions": [{"key": ARCH, "operator": "In", "values": ["amd64", "arm64"]}]}


@pytest.mark.parametrize(
    ("own", "hosts"),
    [
        (pod(on="n"), {"n", "twin"}),
        (pod(on="arm", nodeSelector={OS: "linux"}), {"arm"}),
        (
            pod(on="n", affinity={"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [EITHER]}}}),
            {"n", "twin", "arm"},
        ),
        (pod(), {"n", "twin", "arm", "win"}),
        (pod(os={"name": "linux"}), {"n", "twin", "arm"}),
        (pod(os={"name": "windows"}), {"win"}),
    ],
)
def test_it_keeps_its_architecture_and_os(own, hosts):
    assert Imported(*PLATFORMS, own).hosts_of("p") == hosts


def test_a_cluster_of_one_platform_needs_no_selector():
    found = Imported(*PLATFORMS[:2], pod(on="n"), pod("w", os={"name": "windows"}))
    assert (found["p"].selector, found.hosts_of("w")) == ({}, set())


def test_skypilot_names_the_product():
    found = Imported(node(room={GPU: 1}, labels={"skypilot.co/accelerator": "h100"}))
    assert found["n"].gpu_type == "h100"
