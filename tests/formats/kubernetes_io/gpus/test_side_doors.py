"""A pod that gets at a GPU without asking is never taken for one without GPU."""

import pytest

from kubernetes_claims import granted_to
from kubernetes_objects import (
    GPU,
    Imported,
    container,
    gpu_claim,
    gpu_node,
    hami_node,
    owned_by,
    pod,
)

VARIABLE = "NVIDIA_VISIBLE_DEVICES"


def seeing(value, asks=(), where="containers"):
    env = [{"name": "TOKEN", "value": "secret"}, {"name": VARIABLE, "value": value}]
    return {where: [container(asks, env=env)]}


def mounting(path):
    return {"volumes": [{"name": "v", "hostPath": {"path": path}}]}


HOLDS = [
    seeing("0"),
    seeing("all"),
    seeing("GPU-secret", where="initContainers"),
    {"containers": [container(env=[{"name": VARIABLE, "valueFrom": {"configMapKeyRef": {}}}])]},
    mounting("/dev/nvidia0"),
    {"annotations": {"cdi.k8s.io/gpu": "nvidia.com/gpu=0"}},
    {"annotations": {"tensor-fusion.ai/gpu-ids": "gpu-1"}},
    {"labels": {"sharedgpu/gpu_request": "0.5"}},
    {"annotations": {"run.ai/gpu-memory": "1000"}},
    {"annotations": {"hami.io/vgpu-devices-allocated": "GPU-a,NVIDIA,4000,0:;"}},
    {"resourceClaims": [{"name": "g", "resourceClaimName": "gone"}]},
]


@pytest.mark.parametrize("fields", HOLDS)
def test_it_is_withheld_and_closes_the_cards_of_its_node(fields):
    found = Imported(gpu_node(cards=2), gpu_node("m", 1), pod(on="n", **fields), pod("w", **fields))
    assert found["p"].withheld
    assert found["w"].withheld
    assert (found["n"].gpu_slots, found["m"].gpu_slots) == ([0, 0], [1000])
    assert found.warned("they take no new pods (n)")
    assert "secret" not in found.instance.model_dump_json() + "".join(found.warnings)


@pytest.mark.parametrize(
    "fields",
    [
        *map(seeing, ("", "void", "none")),
        seeing("all", {GPU: 1}),
        mounting("/dev/nvidiactl"),
        {"annotations": {"cdi.k8s.io/net": "example.com/nic=0"}},
        {"annotations": {"hami.io/vgpu-devices-allocated": ";"}},
    ],
)
def test_others_move_and_close_nothing(fields):
    found = Imported(gpu_node(cards=2), pod(on="n", **fields))
    assert (found.is_pinned("p"), found["n"].gpu_slots, found.warnings) == (False, [1000] * 2, [])


@pytest.mark.parametrize("kind", ["DaemonSet", "ClusterPolicy"])
@pytest.mark.parametrize(
    ("fields", "units"),
    [
        (seeing("all"), 1000),
        (mounting("/dev"), 1000),
        (mounting("/dev/nvidia0"), 1000),
        ({"annotations": {"cdi.k8s.io/x": "management.nvidia.com/gpu=all"}}, 1000),
        (seeing("0"), 0),
    ],
)
def test_an_agent_that_sees_all_cards_only_watches_them(kind, fields, units):
    found = Imported(gpu_node(cards=1), pod(on="n", metadata=owned_by(kind), **fields))
    assert found["n"].gpu_slots == [units]


@pytest.mark.parametrize(("value", "slots"), [("GPU-n1", [1000, 0]), ("1", [0, 0])])
def test_only_a_card_that_pins_can_avoid_is_closed_alone(value, slots):
    assert Imported(hami_node(), pod(on="n", **seeing(value)))["n"].gpu_slots == slots


def test_a_claim_closes_the_cards_of_a_device_plugin():
    found = Imported(gpu_node(cards=1), *granted_to(pod(on="n"), gpu_claim(), "gpu-0"))
    assert (found.is_pinned("p"), found["n"].gpu_slots) == (True, [0])


def test_the_warning_gives_the_option_that_frees_it():
    objects = gpu_node(cards=1), pod(on="n", **seeing("all"))
    assert Imported(*objects).warned(f"--harmless {VARIABLE})")
    found = Imported(*objects, harmless=VARIABLE)
    assert (found.is_pinned("p"), found["n"].gpu_slots) == (False, [1000])
