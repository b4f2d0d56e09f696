"""As many shares fit a slot as each system fits on the card."""

import json
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fragpack.checker import Cluster
from fragpack.formats.kubernetes.gpus.shares import memory_units, scale_for
from kubernetes_objects import (
    GPU,
    Imported,
    container,
    hami_node,
    hami_pod,
    node,
    pod,
    replicas,
    volcano_node,
)

SHARED = f"{GPU}.shared"


def free(found):
    return Cluster(found.instance).rooms["n"].gpu_slots


def copies(found, name="p"):
    return sum(units // found[name].gpu_units for units in free(found))


def labelled(room, **labels):
    return node(
        room=room, labels={f"{GPU}.{key.replace('_', '-')}": str(v) for key, v in labels.items()}
    )


@pytest.mark.parametrize(("share", "fit"), [(8192, 3), (8193, 2), (4096, 6), (3510, 7), (3511, 6)])
def test_hami_counts_mib(share, fit):
    assert copies(Imported(hami_node(cards=1, memory=24576), hami_pod(memory=share))) == fit


@pytest.mark.parametrize(
    ("memory", "asks", "fit"),
    [
        (15360, {"gpu-memory": "7680"}, 1),
        (15360, {"gpu-memory": "7650"}, 2),
        (23028, {"gpu-memory": "1000"}, 23),
        (23028, {"gpu-fraction": "0.3333"}, 3),
    ],
)
def test_kai_rounds_the_card_down_to_hundreds(memory, asks, fit):
    assert copies(Imported(labelled({GPU: 1}, memory=memory), pod(annotations=asks))) == fit


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.sampled_from([15360, 23028, 24576]),
    st.lists(st.integers(2000, 13000), min_size=1, max_size=3),
)
def test_rounding_never_overfills_a_card(memory, shares):
    scale = scale_for(memory, shares)
    for counts in product(*(range(memory // share + 2) for share in shares)):
        mix = [share for share, count in zip(shares, counts, strict=True) for _ in range(count)]
        if sum(memory_units(share, memory, scale) for share in mix) <= 1000:
            assert sum(mix) <= memory


def test_unlike_shares_that_fill_a_card_exactly():
    pods = [hami_pod(f"p{memory}", memory) for memory in (5000, 7000, 4384)]
    assert len(Imported(hami_node(cards=1, memory=16384), *pods).placed()) == 3


@pytest.mark.parametrize(("restart", "left"), [("", 562), ("Always", 125)])
def test_an_init_containers_share_ends_and_a_sidecars_does_not(restart, left):
    asks = {GPU: 1, f"{GPU}mem": 7000}
    held = {"hami.io/vgpu-devices-allocated": "GPU-n0,NVIDIA,7000,0:;" * 2}
    first = [container(asks, name="init", restartPolicy=restart)]
    found = Imported(
        hami_node(cards=1),
        pod("r", asks, "n", annotations=held, initContainers=first),
        pod("p", asks, initContainers=first),
    )
    assert (free(found), found["p"].gpu_units) == ([left], 1000 - left)


def test_a_mutex_pod_takes_only_an_idle_card():
    alone = hami_pod(memory=2000, annotations={"hami.io/gpu-scheduler-policy": "binpack,mutex"})
    assert (
        copies(Imported(hami_node(cards=2), hami_pod("r", 2000, on="n"), alone, strict=True)) == 1
    )


def test_unlike_cards_keep_their_sizes():
    register = "a,10,6000,100,T4,0,true:b,10,24000,100,T4,0,true:"
    host = node(room={GPU: 20}, annotations={"hami.io/node-nvidia-register": register})
    found = Imported(host, hami_pod("big", 22000), hami_pod("small", 6000), hami_pod("over", 6100))
    assert (found["n"].gpu_slots, set(found.placed())) == ([250, 1000], {"big", "small"})


def test_a_renamed_hami_resource_is_withheld_until_it_is_named():
    host, name = hami_node(memory=24000), "example.com/vgpu"
    host["status"]["allocatable"][name] = host["status"]["allocatable"].pop(GPU)
    objects = [host, pod(asks={name: 1, f"{GPU}mem": "10k"}), pod("plain", {GPU: 1})]
    assert Imported(*objects)["p"].withheld
    assert Imported(*objects).warned(f"--hami-resource {name}")
    found = Imported(*objects, hami_resource=name, strict=True)
    assert (copies(found), found.hosts_of("plain")) == (4, set())


def test_volcano_prefers_the_percentage_and_hami_the_amount():
    names = (
        "volcano.sh/vgpu-number",
        "volcano.sh/vgpu-memory",
        "volcano.sh/vgpu-memory-percentage",
    )
    volcano = pod("v", dict(zip(names, (1, 400, 80), strict=True)))
    hami = pod("h", {GPU: 1, f"{GPU}mem": 4000, f"{GPU}mem-percentage": 80})
    found = Imported(volcano_node("a"), hami_node("b"), volcano, hami)
    assert (found["v"].gpu_units, found["h"].gpu_units) == (800, 250)


def koordinator(**amounts):
    return {
        f"koordinator.sh/gpu{key.replace('_', '-')}".removesuffix("-both"): n
        for key, n in amounts.items()
    }


KOORDINATOR_NODE = node(
    room={GPU: 2} | koordinator(_both=200, _core=200, _memory_ratio=200, _memory="32Gi")
)


@pytest.mark.parametrize(
    ("asks", "units", "count"),
    [
        ({GPU: 1}, 1000, 1),
        (koordinator(_both=50), 500, 1),
        (koordinator(_both=200), 1000, 2),
        (koordinator(_core=60, _memory_ratio=30), 600, 1),
        (koordinator(_core=10, _memory="4Gi"), 250, 1),
        (koordinator(_memory_ratio=50) | {"koordinator.sh/gpu.shared": 2}, 250, 2),
    ],
)
def test_koordinators_shares_and_whole_cards_are_the_same_cards(asks, units, count):
    found = Imported(KOORDINATOR_NODE, pod(asks=asks), strict=True)
    assert (found["p"].gpu_units, found["p"].gpu_count, free(found)) == (units, count, [1000, 1000])
    assert found["p"].resources == {"pods": 1}


def test_a_running_koordinator_pod_is_on_its_recorded_card():
    asks = koordinator(_core=60, _memory_ratio=60)
    held = {
        "scheduling.koordinator.sh/device-allocated": json.dumps(
            {"gpu": [{"minor": 1, "resources": asks}]}
        )
    }
    found = Imported(KOORDINATOR_NODE, pod(asks=asks, on="n", annotations=held))
    assert (free(found), found.warnings) == ([1000, 400], [])


def test_mps_on_only_some_cards():
    host = labelled({GPU: 3, SHARED: 2}, count=4, replicas=2, sharing_strategy="mps")
    whole, parts = replicas("whole", 4, {GPU: 1}), replicas("part", 3, {SHARED: 1})
    assert len(Imported(host)["n"].gpu_slots) == 4
    assert [len(Imported(host, *pods).placed()) for pods in ([whole], [parts], [whole, parts])] == [
        3,
        2,
        5,
    ]


@pytest.mark.parametrize(("strategy", "placed"), [("mps", {}), ("time-slicing", {"p": "n"})])
def test_two_replicas_of_one_card(strategy, placed):
    host = labelled({GPU: 4}, replicas=4, sharing_strategy=strategy)
    assert Imported(host, pod(asks={GPU: 2})).placed() == placed


def test_free_time_slices_are_kept_together():
    running = [pod(name, {GPU: 1}, on="n") for name in "qrst"]
    assert Imported(labelled({GPU: 8}, replicas=4), *running, pod(asks={GPU: 4})).placed() == {
        "p": "n"
    }


def test_the_count_of_cards_outweighs_a_stale_replicas_label():
    found = Imported(labelled({GPU: 0, SHARED: 6}, count=1, replicas=1), pod(asks={SHARED: 1}))
    assert (len(free(found)), copies(found)) == (1, 6)


@pytest.mark.parametrize("resource", ["aliyun.com/gpu-mem", "tencent.com/vcuda-core"])
@pytest.mark.parametrize("marks", [{}, {"karpenter.sh/do-not-disrupt": "true"}])
def test_a_share_of_an_unknown_scheme_closes_its_nodes_cards(resource, marks):
    host = node(room={GPU: 2, resource: 32})
    found = Imported(host, pod("r", {resource: 4}, on="n", annotations=marks))
    assert (free(found), found["n"].schedulable) == ([0, 0], True)
