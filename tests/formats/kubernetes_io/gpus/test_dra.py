"""Whole cards under dynamic resource allocation."""

import pytest

from fragpack.checker import Cluster
from kubernetes_objects import (
    DRA,
    DRIVER,
    GPU,
    Imported,
    api_object,
    device_class,
    gpu_claim,
    gpu_slice,
    node,
    pod,
)

FROM_TEMPLATE = {"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": "cards"}]}
NAMED = {"resourceClaims": [{"name": "gpu", "resourceClaimName": "made"}]}


def free(found):
    return Cluster(found.instance).rooms["n"].gpu_slots


def allocated(*devices, **result):
    results = [{"driver": DRIVER, "pool": "n", "device": name, **result} for name in devices]
    spec = gpu_claim(cards=len(devices))["spec"]["spec"]
    return api_object(
        DRA, "ResourceClaim", "made", spec, {"allocation": {"devices": {"results": results}}}
    )


def test_a_claim_asks_for_cards_of_slices_only():
    objects = [
        node(),
        node("cpu"),
        node("plugin", {GPU: 8}),
        gpu_slice(cards=4),
        gpu_claim(cards=2),
    ]
    found = Imported(
        *objects, device_class(), pod(**FROM_TEMPLATE), pod("plain", {GPU: 1}), strict=True
    )
    assert (found["n"].gpu_type, free(found)) == ("NVIDIA-H100", [1000] * 4)
    assert (found["p"].gpu_count, found["p"].gpu_units, found["p"].resources) == (
        2,
        1000,
        {"pods": 1},
    )
    assert (found.hosts_of("p"), found.hosts_of("plain")) == ({"n"}, {"plugin"})


def test_a_class_may_serve_the_usual_resource():
    status = {"extendedResourceClaimStatus": {"resourceClaimName": "made"}}
    pods = [pod("r", {GPU: 1}, "n", status=status), pod(asks={GPU: 1})]
    found = Imported(
        node(), gpu_slice(), device_class(extendedResourceName=GPU), allocated("gpu-1"), *pods
    )
    assert (found["r"].slots, found.placed()) == ([1], {"p": "n"})


def test_a_running_pod_holds_the_cards_of_its_claim():
    status = {"resourceClaimStatuses": [{"name": "gpu", "resourceClaimName": "made"}]}
    found = Imported(
        node(),
        gpu_slice(cards=12),
        allocated("gpu-2", "gpu-10"),
        gpu_claim(cards=2),
        pod(on="n", status=status, **FROM_TEMPLATE),
    )
    assert (found["p"].slots, found.is_pinned("p"), found.warnings) == ([2, 10], False, [])


def test_a_shared_claim_counts_once_and_keeps_its_pods_on_its_node():
    pods = [pod("p", on="n", **NAMED), pod("q", on="n", **NAMED), pod("r", **NAMED)]
    found = Imported(node(), node("cpu"), gpu_slice(), allocated("gpu-0"), *pods, evict=True)
    assert free(found) == [0, 1000]
    assert all(found.is_pinned(name) and not found[name].preemptible for name in "pq")
    assert (found.hosts_of("r"), found["r"].gpu_count) == ({"n"}, 0)


@pytest.mark.parametrize(
    ("result", "left"), [({}, [0, 1000]), ({"adminAccess": True}, [1000, 1000])]
)
def test_a_claim_without_a_pod_still_holds_its_card(result, left):
    assert free(Imported(node(), gpu_slice(), allocated("gpu-0", **result))) == left


def test_cards_are_closed_where_it_is_not_known_which_a_pod_holds():
    assert free(Imported(node(), gpu_slice(), pod(on="n", **NAMED))) == [0, 0]


def test_only_a_pools_newest_generation_counts_and_only_when_complete():
    assert free(Imported(node(), gpu_slice(cards=8), gpu_slice(generation=2))) == [1000, 1000]
    assert free(Imported(node(), gpu_slice(slices=2))) == [0, 0]


def test_a_card_with_a_taint_or_a_mig_slice_in_use_takes_nothing():
    supply = gpu_slice(cards=3)
    devices, counters = supply["spec"]["devices"], {"consumesCounters": [{"counterSet": "card-0"}]}
    devices[0] |= counters
    devices[1]["taints"] = [{"key": "xid", "effect": "NoSchedule"}]
    devices += [
        {"name": f"mig-{n}", "attributes": {"type": {"string": "mig"}}} | counters for n in range(7)
    ]
    assert free(Imported(node(), supply)) == [1000, 0, 1000]
    assert free(Imported(node(), supply, allocated("mig-3"))) == [0, 0, 1000]


def claim_with(**devices):
    claim = gpu_claim()
    claim["spec"]["spec"]["devices"] |= devices
    return claim


@pytest.mark.parametrize(
    ("claim", "cause"),
    [
        (gpu_claim(selectors=[{"cel": {"expression": "false"}}]), "select no device"),
        (gpu_claim(selectors=[{"cel": {"expression": "device.absent"}}]), "cannot be evaluated"),
        (gpu_claim(allocationMode="Most"), "use allocationMode Most"),
        (gpu_claim(cards=0), "for no device"),
        (gpu_claim(adminAccess=True), "use adminAccess"),
        (gpu_claim(capacity={"requests": {"memory": "1Gi"}}), "select no device"),
        (gpu_claim(deviceClassName="mig.nvidia.com"), "not a class of GPUs"),
        (gpu_claim(deviceClassName="channels.example.com"), "not a class of GPUs"),
        (claim_with(constraints=[{"matchAttribute": "a/numa"}]), "select no device"),
        (claim_with(constraints=[{"matchExpression": "x"}]), "use matchExpression"),
        (claim_with(requests=[{"name": "gpu", "firstAvailable": [{}]}]), "for no class"),
        (gpu_claim("another"), "not in the dump"),
    ],
)
def test_any_other_claim_is_withheld(claim, cause):
    found = Imported(
        node(), gpu_slice(), device_class("mig.nvidia.com", "mig"), claim, pod(**FROM_TEMPLATE)
    )
    assert cause in found["p"].withheld


def test_a_claim_without_slices_in_the_dump_is_withheld():
    assert "ResourceSlices" in Imported(node(), gpu_claim(), pod(**FROM_TEMPLATE))["p"].withheld
