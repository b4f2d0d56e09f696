"""Cards and shares of cards, under each scheme."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fragpack
from fragpack.checker import Cluster
from kubernetes_objects import (
    GPU,
    Imported,
    container,
    hami_node,
    hami_pod,
    node,
    open_gpu_node,
    open_gpu_pod,
    pod,
    volcano_node,
)

PRODUCT = "nvidia.com/gpu.product"
REGISTER = "hami.io/node-nvidia-register"
HELD = "hami.io/vgpu-devices-allocated"


def free(found, machine="n"):
    return Cluster(found.instance).rooms[machine].gpu_slots


def plain(name="n", cards=4, product="A100", memory="40000", **labels):
    labels |= {PRODUCT: product, "nvidia.com/gpu.memory": memory}
    return node(name, {GPU: cards}, labels)


def sliced(name="n", cards=2, replicas=4, resource=GPU):
    labels = {PRODUCT: "T4-SHARED", "nvidia.com/gpu.replicas": str(replicas)}
    return node(name, {resource: cards * replicas}, labels)


@pytest.mark.parametrize("resource", [GPU, "amd.com/gpu"])
def test_whole_gpu_pods_get_distinct_cards(resource):
    pods = [pod("p", {resource: 1}, on="n"), pod("q", {resource: 2}, on="n")]
    found = Imported(node(room={resource: 4}), *pods)
    assert sorted(found["p"].slots + found["q"].slots) == [0, 1, 2]
    assert (free(found), found.warnings) == ([0, 0, 0, 1000], [])


def test_a_product_selector_is_a_gpu_type_too():
    chooser = pod(asks={GPU: 1}, nodeSelector={PRODUCT: "L4"})
    found = Imported(plain("a"), plain("b", product="L4"), chooser, pod("any", {GPU: 1}))
    assert (found["p"].gpu_type, found["any"].gpu_type) == (["L4"], None)


def test_cards_missing_from_allocatable_take_nothing():
    found = Imported(node(room={GPU: 2}, status={"capacity": {GPU: 3}}), pod("p", {GPU: 1}, on="n"))
    assert (free(found), found["n"].schedulable) == ([0, 1000, 0], True)
    assert found.warned("1 node with unhealthy")


@pytest.mark.parametrize("installed", [2, 3])
def test_more_gpus_in_use_than_allocatable_closes_the_node(installed):
    pods = [pod(name, {GPU: 1}, on="n") for name in "pqr"]
    found = Imported(node(room={GPU: 2}, status={"capacity": {GPU: installed}}), *pods)
    assert (sum(free(found)), found["n"].schedulable) == (0, False)
    assert found.warned("overcommitted in GPUs")


def test_a_gpu_pod_on_a_node_whose_plugin_is_gone_stays():
    found = Imported(node(), pod(asks={GPU: 1}, on="n"), pod("waits", {GPU: 1}))
    assert found.is_pinned("p")
    assert found.hosts_of("waits") == set()
    assert found.warned("on a node that shows no GPU")
    assert found.warned("in a way that no node offers")


@pytest.mark.parametrize("replicas", [2, 3, 7, 48])
def test_a_time_sliced_card_takes_exactly_its_replicas(replicas):
    found = Imported(sliced(replicas=replicas), pod(asks={GPU: 1}))
    assert found["n"].gpu_slots == [replicas * found["p"].gpu_units] * 2


def test_one_request_is_a_card_or_a_slice_by_node():
    renamed = sliced("renamed", resource=f"{GPU}.shared")
    pods = [pod("p", {GPU: 1}), pod("q", {f"{GPU}.shared": 1})]
    found = Imported(plain("whole"), sliced("sliced"), renamed, *pods)
    assert found["p"].gpu_units == {"A100": 1000, found["sliced"].gpu_type: 250}
    assert (found.hosts_of("p"), found.hosts_of("q")) == ({"whole", "sliced"}, {"renamed"})


def test_a_running_pod_may_have_more_slices_than_there_are_cards():
    found = Imported(sliced(), pod(asks={GPU: 5}, on="n"))
    assert (sum(free(found)), found["n"].schedulable) == (750, True)


def test_mig_slices():
    single = {"nvidia.com/mig.strategy": "single"}
    found = Imported(
        plain("on", 7, "A100-MIG-1g.5gb", **single),
        plain("off", 1, **single),
        node("mixed", {"nvidia.com/mig-1g.5gb": 4}, {"nvidia.com/gpu.count": "1"}),
        pod("slice", {"nvidia.com/mig-1g.5gb": 1}),
        pod("fraction", annotations={"gpu-fraction": "0.5"}),
    )
    assert [len(machine.gpu_slots) for machine in found.instance.machines] == [1, 1, 0]
    assert found["mixed"].resources["nvidia.com/mig-1g.5gb"] == 4
    assert found["slice"].resources["nvidia.com/mig-1g.5gb"] == 1
    assert found.hosts_of("fraction") == {"off"}


@pytest.mark.parametrize(
    ("asks", "units", "count"),
    [
        ({GPU: 2}, 1000, 2),
        ({GPU: 2, f"{GPU}mem": "4k"}, 250, 2),
        ({f"{GPU}mem": 4001}, 251, 1),
        ({GPU: 1, f"{GPU}mem-percentage": 30}, 300, 1),
        ({GPU: 1, f"{GPU}mem": 4000, f"{GPU}cores": 60}, 600, 1),
        ({GPU: 1, f"{GPU}mem": 4000, f"{GPU}cores": 100}, 1000, 1),
        ({GPU: 1, f"{GPU}cores": 10}, 1000, 1),
        ({GPU: 1, f"{GPU}mem": 16}, 100, 1),  # One of ten task slots.
        ({GPU: 0, f"{GPU}mem": 4000}, 0, 0),
    ],
)
def test_hami_takes_the_largest_of_memory_cores_and_task_slots(asks, units, count):
    found = Imported(hami_node(), pod(asks=asks))
    assert found["n"].gpu_slots == [1000, 1000]
    assert (found["p"].gpu_units, found["p"].gpu_count) == (units, count)
    assert found["p"].resources == {"pods": 1}


@pytest.mark.parametrize(
    "register",
    [
        "a,10,16000,100,NVIDIA-T4,0,true:b,10,16000,100,NVIDIA-T4,0,false:",
        "a,10,16000,100,NVIDIA-T4,0,true,0,hami-core:b,10,16000,100,NVIDIA-T4,0,false,1,hami-core:",
        json.dumps(
            [
                {"id": "a", "count": 10, "devmem": 16000, "type": "NVIDIA-T4", "health": True},
                {"id": "b", "index": 1, "count": 10, "devmem": 16000, "type": "NVIDIA-T4"},
            ]
        ),
    ],
)
def test_each_form_of_the_hami_register(register):
    machine = Imported(node(room={GPU: 20}, annotations={REGISTER: register}))["n"]
    assert (machine.gpu_type, machine.gpu_slots) == ("T4", [1000, 0])


@pytest.mark.parametrize("register", ["nonsense", "a,b,c,d,e,f,g:", "[{", "[1]"])
def test_an_unreadable_register_does_not_turn_task_slots_into_cards(register):
    found = Imported(node(room={GPU: 20}, annotations={REGISTER: register}))
    assert found["n"].gpu_slots == []
    assert found.warned("unreadable")


@pytest.mark.parametrize("former", [hami_node(), volcano_node()])
def test_a_register_left_behind_by_a_former_plugin_is_ignored(former):
    host = node(room={GPU: 2}, annotations=former["metadata"]["annotations"])
    found = Imported(host, pod("whole", {GPU: 1}), hami_pod("share"))
    assert found["n"].gpu_slots == [1000, 1000]
    assert (found.hosts_of("whole"), found.hosts_of("share")) == ({"n"}, set())


def test_cordoned_and_dynamic_mig_cards_take_nothing():
    modes = {"a": "hami-core", "b": "mig", "c": "hami-core"}
    register = "".join(f"{id},10,16000,100,T4,0,true,0,{mode}:" for id, mode in modes.items())
    annotations = {REGISTER: register, "hami.io/device-cordon": " c"}
    found = Imported(node(room={GPU: 30}, annotations=annotations))
    assert found["n"].gpu_slots == [1000, 0, 0]
    assert found.warned("not modelled: 1 node with dynamic MIG")


def test_hami_memory_and_models_by_type():
    found = Imported(
        hami_node("t4"),
        hami_node("a10", memory=24000, model="NVIDIA-NVIDIA A10"),
        plain("whole", product="Tesla-T4"),
        hami_pod("p", 6000),
        hami_pod("use", annotations={"nvidia.com/use-gputype": "a10,V100"}),
        hami_pod("avoid", annotations={"nvidia.com/nouse-gputype": "A10"}),
    )
    assert found["p"].gpu_units == {"Tesla-T4/hami": 375, "NVIDIA-A10": 250}
    assert (found.hosts_of("use"), found.hosts_of("avoid")) == ({"a10"}, {"t4"})


def test_a_running_hami_pod_is_on_its_recorded_card():
    found = Imported(hami_node(), hami_pod(on="n", card=1))
    assert (free(found), found.is_pinned("p"), found.warnings) == ([1000, 750], False, [])


def test_what_was_assigned_counts_over_what_was_asked():
    held = {HELD: "GPU-n1,NVIDIA,8000,0:;"}
    assert free(Imported(hami_node(), hami_pod(on="n", annotations=held))) == [1000, 500]


@pytest.mark.parametrize("held", ["", "GPU-replaced,NVIDIA,4000,0:;", "GPU-n1,NVIDIA,x"])
def test_a_pod_on_no_known_card_still_holds_its_share(held):
    found = Imported(hami_node(), hami_pod(on="n", annotations={HELD: held}))
    assert sum(free(found)) == 1750
    assert found.warned("on no known card")


def test_uneven_shares_of_two_containers_are_held_exactly():
    containers = [container({GPU: 1, f"{GPU}mem": memory}) for memory in (4000, 8000)]
    held = {HELD: "GPU-n0,NVIDIA,4000,0:;GPU-n1,NVIDIA,8000,0:;"}
    pods = [
        pod("p", on="n", annotations=held, containers=containers),
        pod("q", containers=containers),
    ]
    found = Imported(hami_node(), *pods)
    assert (free(found), found.is_pinned("p")) == ([750, 500], True)
    assert (found["q"].gpu_units, found["q"].gpu_count) == (750, 1)


def test_shares_that_only_add_up_to_too_much_close_one_card():
    found = Imported(hami_node(), hami_pod("p", 12800, 10, "n"), hami_pod("q", 1600, 80, "n"))
    assert (free(found), found["n"].schedulable) == ([0, 1000], True)
    assert [found.is_pinned(name) for name in "pq"] == [True, True]


def test_an_unhealthy_card_keeps_its_pod_and_offers_nothing():
    found = Imported(hami_node(sick=[0]), hami_pod(on="n"))
    assert (free(found), found["p"].slots, found.is_pinned("p")) == ([0, 1000], [0], True)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.integers(1, 9000), st.integers(0, 60)), max_size=5),
    st.tuples(st.integers(1, 9000), st.integers(0, 60)),
    st.integers(1, 5),
)
def test_whatever_fits_a_slot_fits_all_three_capacities_of_the_card(running, new, tasks):
    pods = [hami_pod(f"r{number}", *size, on="n") for number, size in enumerate(running)]
    found = Imported(hami_node(cards=1, tasks=tasks), *pods, hami_pod("new", *new))
    copies = free(found)[0] // found["new"].gpu_units
    together = running + [new] * copies
    assert copies or running
    if copies:
        assert len(together) <= tasks
        assert sum(memory for memory, _ in together) <= 16000
        assert sum(cores for _, cores in together) <= 100


def test_volcano_needs_no_memory_factor():
    asks = {"volcano.sh/vgpu-number": 1, "volcano.sh/vgpu-memory": 400}
    held = {"volcano.sh/vgpu-ids-new": "GPU-b,NVIDIA,400,0:"}
    pods = [pod("p", asks), pod("r", asks, "n", annotations=held), pod("whole", {GPU: 1})]
    found = Imported(volcano_node(), plain("other"), *pods)
    assert (found["p"].gpu_units, free(found)) == (250, [1000, 750])
    assert (found.hosts_of("p"), found.hosts_of("whole")) == ({"n"}, {"other"})


@pytest.mark.parametrize(
    ("annotations", "units", "count"),
    [
        ({"gpu-fraction": "0.07"}, 70, 1),
        ({"gpu-memory": "10000", "gpu-fraction-num-devices": "2"}, 250, 2),
        ({"nvidia.com/container.main.gpu-memory.request": "20000Mi"}, 500, 1),
        ({"gpu-fraction": "half"}, 1000, 1),
    ],
)
def test_kai_requests(annotations, units, count):
    found = Imported(plain(), pod(annotations=annotations))
    assert (found["p"].gpu_units, found["p"].gpu_count) == (units, count)
    assert found.warned("unreadable gpu-fraction") == (units == 1000)


def test_an_annotation_does_not_shrink_a_request_for_whole_cards():
    job = Imported(plain(), pod(asks={GPU: 2}, annotations={"gpu-memory": "100"}))["p"]
    assert (job.gpu_units, job.gpu_count) == (1000, 2)


def test_kai_groups_share_cards_and_a_reservation_is_not_counted_twice():
    def sharer(name, labels, devices="1"):
        asks = {"gpu-fraction": "0.3", "gpu-fraction-num-devices": devices}
        return pod(name, on="n", labels=labels, annotations=asks)

    def reservation(group):
        where = {"namespace": "kai-resource-reservation"}
        return pod(group, {GPU: 1}, "n", {"runai-gpu-group": group}, metadata=where)

    found = Imported(
        plain(cards=5),
        pod("whole", {GPU: 1}, on="n"),
        *map(reservation, ("g", "h", "empty")),
        sharer("p", {"runai-gpu-group": "g"}),
        sharer("q", {"runai-gpu-group/g": "g", "runai-gpu-group/h": "h"}, devices="2"),
    )
    assert sorted(free(found)) == [0, 0, 400, 700, 1000]
    assert found.is_pinned("kai-resource-reservation/g")
    assert not found.warnings


def test_open_gpu_share():
    found = Imported(
        open_gpu_node("n", "T4"),
        open_gpu_node("v", "V100"),
        open_gpu_node("a", "A10"),
        open_gpu_pod("list", "n", milli="1000", count="2", index="0-3"),
        open_gpu_pod("twice", "n", milli="200", count="2", index="1-1"),
        open_gpu_pod("p", milli="460", count="1", card_model="T4|V100"),
        open_gpu_pod("none", milli="0", count="0"),
    )
    assert (free(found), found.warnings) == ([0, 600, 1000, 0], [])
    assert (found["p"].gpu_units, found.hosts_of("p")) == (460, {"n", "v"})
    assert found["none"].gpu_count == 0


def labelled(described, memory):
    described["metadata"]["labels"]["nvidia.com/gpu.memory"] = str(memory)
    return described


@pytest.mark.parametrize(
    ("described", "memory"),
    [
        (plain(), 40000),
        (plain(product="A100-MIG-1g.5gb", memory="4864"), None),
        (plain(**{"cloud.google.com/gke-gpu-partition-size": "1g.5gb"}), None),
        (sliced(), None),
        (labelled(sliced(), 15360), 15360),
        (hami_node(), 16000),
        (labelled(hami_node(memory=32000), 16000), None),
        (volcano_node(), None),
    ],
)
def test_card_memory_is_kept_where_the_node_leaves_no_doubt(described, memory):
    assert Imported(described)["n"].gpu_memory == memory


def test_an_import_takes_card_memory_and_lengths_of_time():
    nodes = plain("a", memory="81920"), plain("b", product="T4", memory="15360"), sliced("c")
    instance = Imported(*nodes).instance
    assert fragpack.headroom(instance, {"gpus": 1, "min_gpu_memory": "40Gi"})[0].count == 4
    assert fragpack.apply(instance, None, now="10m").now == 600
