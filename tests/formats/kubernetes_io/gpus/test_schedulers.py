"""A pod goes only where it can get its cards, and a move keeps their kind."""

import pytest

import fragpack
from fragpack.checker import Cluster
from fragpack.formats.kubernetes.gpus.schemes import is_part_of_a_card
from fragpack.model.moving import on_any_cards, on_their_own_cards
from kubernetes_mig import mig, mixed_node
from kubernetes_objects import (
    GPU,
    Imported,
    container,
    gpu_node,
    hami_node,
    hami_pod,
    node,
    owned_by,
    pod,
    replicas,
    volcano_node,
)

HELD = "hami.io/vgpu-devices-allocated"
VGPU = {"volcano.sh/vgpu-number": 1, "volcano.sh/vgpu-memory": 400}
KOORDINATOR = node("koord", {GPU: 2, "koordinator.sh/gpu-memory-ratio": 200})
PRODUCT = "nvidia.com/gpu.product"
MIXED = (hami_node("hami"), gpu_node("plain"))


def replica(name, asks, on, **fields):
    return pod(name, asks, on, metadata=owned_by("ReplicaSet"), **fields)


def drained(found, machine, **options):
    result = fragpack.defrag(found.instance, drain=machine, work_limit=0.2, **options)
    return [move.machine for move in result.plan.moves]


@pytest.mark.parametrize(
    ("scheduler", "hosts"),
    [
        ("hami-scheduler", {"hami"}),
        *((name, {"plain"}) for name in ("default-scheduler", "", "volcano", "kai-scheduler")),
    ],
)
def test_only_hami_serves_its_nodes_and_it_serves_no_others(scheduler, hosts):
    assert Imported(*MIXED, pod(asks={GPU: 1}, schedulerName=scheduler)).hosts_of("p") == hosts


def test_a_scheduler_of_another_name_is_known_by_the_cards_that_it_has_handed_out():
    waiting = pod(asks={GPU: 1}, schedulerName="ours")
    holder = hami_pod("r", on="hami")
    holder["spec"]["schedulerName"] = "ours"
    assert Imported(*MIXED, waiting).hosts_of("p") == {"plain"}
    assert Imported(*MIXED, waiting, holder).hosts_of("p") == {"hami"}
    elsewhere = pod("q", {GPU: 1}, "plain", schedulerName="ours")
    assert Imported(*MIXED, waiting, holder, elsewhere).hosts_of("p") == {"plain"}


def test_hamis_webhook_takes_a_manifest_unless_it_is_seen_to_leave_pods_alone():
    manifest, escaped = replicas("w", 1, {GPU: 1}), pod("r", {GPU: 1}, "plain")
    exempt = replicas("w", 1, {GPU: 1}, labels={"hami.io/webhook": "ignore"})
    found = [Imported(*MIXED, *more) for more in ([manifest], [manifest, escaped], [exempt])]
    assert [each.hosts_of("w-0") for each in found] == [{"hami"}, {"plain"}, {"plain"}]


@pytest.mark.parametrize(
    ("host", "fields", "own"),
    [
        (hami_node(), {"asks": {GPU: 1, f"{GPU}mem": 4000}}, "hami-scheduler"),
        (volcano_node(), {"asks": VGPU}, "volcano"),
        (gpu_node(), {"annotations": {"gpu-fraction": "0.5"}}, "kai-scheduler"),
        (KOORDINATOR, {"asks": {"koordinator.sh/gpu": 50}}, "koord-scheduler"),
    ],
)
def test_a_share_needs_the_scheduler_that_hands_it_out(host, fields, own):
    name = host["metadata"]["name"]
    found = Imported(
        host,
        pod("right", schedulerName=own, **fields),
        pod("wrong", schedulerName="default-scheduler", **fields),
        pod("runs", on=name, schedulerName="default-scheduler", **fields),
    )
    assert (found.hosts_of("right"), found.hosts_of("wrong")) == ({name}, set())
    assert found.is_pinned("runs") and found["runs"].gpu_count == 1
    assert found.warned("which its scheduler does not hand out")


def test_kais_reservations_do_not_make_the_default_scheduler_kai():
    where, default = {"namespace": "kai-resource-reservation"}, "default-scheduler"
    held = pod("g", {GPU: 1}, "n", {"runai-gpu-group": "g"}, metadata=where, schedulerName=default)
    share = pod(annotations={"gpu-fraction": "0.5"}, schedulerName=default)
    assert Imported(gpu_node(), held, share).hosts_of("p") == set()


def test_other_schedulers_keep_off_the_cards_that_koordinator_hands_out():
    cluster = (KOORDINATOR, gpu_node("plain"), pod(asks={GPU: 1}))
    assert Imported(*cluster).hosts_of("p") == {"koord", "plain"}
    found = Imported(*cluster, pod("k", {GPU: 1}, schedulerName="koord-scheduler"))
    assert (found.hosts_of("p"), found.hosts_of("k")) == ({"plain"}, {"koord", "plain"})


def test_kai_gives_no_whole_card_beside_mig_instances():
    pods = pod(asks={GPU: 1}), pod("kai", {GPU: 1}, schedulerName="kai-scheduler")
    found = Imported(mixed_node(room={GPU: 1} | mig("1g.5gb", 7), cards=2), *pods)
    assert (found.hosts_of("p"), found.hosts_of("kai")) == ({"n"}, set())


def gke(name, strategy, cards=2):
    labels = {"gpu-sharing-strategy": strategy, "max-shared-clients-per-gpu": "4"}
    return node(name, {GPU: 4 * cards}, {f"cloud.google.com/gke-{k}": v for k, v in labels.items()})


def test_gke_gives_a_container_one_replica():
    nodes = gke("time", "time-sharing"), gke("mps", "mps"), gke("single", "mps", cards=1)
    two = pod("two", containers=[container({GPU: 1}, name=name) for name in "ab"])
    found = Imported(*nodes, pod(asks={GPU: 2}), two)
    assert (found.hosts_of("p"), found.hosts_of("two")) == ({"single"}, {"time", "mps", "single"})


@pytest.mark.parametrize(("home", "other"), [("whole", "sliced"), ("sliced", "whole")])
def test_no_move_swaps_a_card_and_a_time_slice(home, other):
    found = Imported(gpu_node("whole"), gke("sliced", "time-sharing"), replica("r", {GPU: 1}, home))
    assert other not in drained(found, home, any_gpu_type=True)


@pytest.mark.parametrize(
    "label",
    [
        PRODUCT,
        "eks.amazonaws.com/instance-gpu-name",
        "eks.amazonaws.com/instance-gpu-memory",
        "gpu.nvidia.com/class",
        "node.kubernetes.io/instance-type",
        "accelerator",
    ],
)
@pytest.mark.parametrize("more", [[], [hami_node("hami")], [node("amd", {"amd.com/gpu": 8})]])
def test_a_moved_pod_keeps_its_kind_of_card(label, more):
    nodes = [gpu_node(name, **{label: name[0]}) for name in ("1", "2")]
    cluster = (*nodes, *more, replica("r", {GPU: 1}, "1"))
    found = Imported(*cluster)
    assert (drained(found, "1"), drained(found, "1", any_gpu_type=True)) == ([], ["2"])
    assert drained(Imported(*cluster, gpu_node("1b", **{label: "1"})), "1") == ["1b"]
    kept = on_their_own_cards(on_their_own_cards(found.with_moves_allowed()))
    assert on_any_cards(kept).running == found.with_moves_allowed().running


def test_a_pod_that_lists_products_may_move_among_them():
    need = {"key": PRODUCT, "operator": "In", "values": ["a", "b"]}
    rule = {"nodeSelectorTerms": [{"matchExpressions": [need]}]}
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": rule}}
    nodes = (gpu_node(name, **{PRODUCT: name}) for name in "abc")
    assert drained(Imported(*nodes, replica("r", {GPU: 1}, "a", affinity=affinity)), "a") == ["b"]


def test_a_pod_that_hami_gave_a_card_under_an_unknown_name_stays():
    holder = replica("r", {"example.com/card": 1}, "n", annotations={HELD: "GPU-n0,NVIDIA,9,0:;"})
    found = Imported(hami_node(), node("cpu", {"example.com/card": 1}), holder)
    assert (found.is_pinned("r"), found["n"].gpu_slots) == (True, [0, 1000])


@pytest.mark.parametrize(
    ("resource", "is_card"),
    [
        ("networking.gke.io.networks/gpu-net-1.IP", False),
        ("rdma/gpu_shared", False),
        ("example.com/gpu_nic0", False),
        ("example.com/input", False),
        ("example.net/gpu-mem", True),
        ("tencent.com/vcuda-core", True),
        ("huawei.com/Ascend910", True),
    ],
)
def test_which_resources_are_parts_of_cards(resource, is_card):
    assert is_part_of_a_card(resource) == is_card
    found = Imported(node(room={GPU: 2, resource: 4}), replica("r", {resource: 1}, "n"))
    assert (bool(found["r"].withheld), any(found["n"].gpu_slots)) == (is_card, not is_card)


def sharing(*memories, **fields):
    boxes = [container({GPU: 1, f"{GPU}mem": m}, name=f"c{n}") for n, m in enumerate(memories)]
    return pod(containers=boxes, **fields)


@pytest.mark.parametrize(
    ("memories", "start", "units", "count"),
    [
        ((8000, 4000, 2000), 0, 875, 1),
        ((2000, 2000), 12000, 750, 1),
        ((16, 16, 16), 0, 300, 1),  # Three of ten task slots.
        ((12000, 10000), 0, 750, 2),
        ((8000, 8000, 8000), 0, 1000, 3),  # Two might land on one card.
    ],
)
def test_shares_in_several_containers(memories, start, units, count):
    first = [container({GPU: 1, f"{GPU}mem": start})] if start else []
    found = Imported(hami_node(cards=4), sharing(*memories, initContainers=first), strict=True)
    assert (found["p"].gpu_units, found["p"].gpu_count) == (units, count)


@pytest.mark.parametrize(
    ("second", "left", "stays"), [(0, [500, 1000], False), (1, [750, 750], True)]
)
def test_running_containers_move_only_if_they_lie_as_a_replacement_would(second, left, stays):
    held = {HELD: f"GPU-n0,NVIDIA,4000,0:;GPU-n{second},NVIDIA,4000,0:;"}
    running = sharing(4000, 4000, on="n", annotations=held, metadata=owned_by("ReplicaSet"))
    found = Imported(hami_node(), running)
    assert (Cluster(found.instance).rooms["n"].gpu_slots, found.is_pinned("p")) == (left, stays)


def test_containers_under_other_schemes():
    two = [container(VGPU, name=name) for name in "ab"]
    kai = {f"nvidia.com/container.{name}.gpu-memory.request": "1Gi" for name in "ab"}
    pods = pod(containers=two), pod("init", initContainers=two[:1]), pod("kai", annotations=kai)
    found = Imported(volcano_node(), *pods)
    assert (found["p"].gpu_units, found["p"].gpu_count) == (500, 1)
    assert "init container" in found["init"].withheld
    assert "several containers" in found["kai"].withheld
