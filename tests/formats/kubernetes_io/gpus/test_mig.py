"""Cards that are cut: under the device plugin, DRA and HAMi."""

import pytest

import fragpack
from kubernetes_mig import (
    EVERY,
    PRODUCT,
    best,
    claiming,
    hami_holder,
    hami_mig_node,
    holder,
    mig,
    mig_slice,
    mixed_node,
    profile_claim,
    selecting,
    spots,
)
from kubernetes_objects import (
    DRIVER,
    GPU,
    SAMPLES,
    Imported,
    api_object,
    device_class,
    gpu_claim,
    gpu_slice,
    hami_node,
    hami_pod,
    node,
    pod,
    replicas,
)
from kubernetes_queues import kueue_queue, queued

SLICES = "cloud.google.com/gke-gpu-partition-size"
SINGLE = {"nvidia.com/gpu.product": f"{PRODUCT}-MIG-2g.10gb"}
GKE = {"cloud.google.com/gke-accelerator": "nvidia-tesla-a100", SLICES: "2g.10gb"}
BALANCED = mig("1g.5gb", 2) | mig("2g.10gb") | mig("3g.20gb")


def held(job):
    return job.profile, job.slots, job.starts


def profiles(job):
    return [shape.profile for shape in job.shapes]


def quota(**hard):
    return api_object("v1", "ResourceQuota", "q", {"hard": hard})


def many(count, asks=(), **fields):
    return [pod(f"p{number}", asks, **fields) for number in range(count)]


class TestMixedStrategy:
    def test_instances_stay_as_they_are(self):
        pods = [pod("r", mig("1g.5gb"), "n"), *many(3, mig("1g.5gb")), pod("big", mig("4g.20gb"))]
        found = Imported(mixed_node(room=BALANCED), *pods, pod("whole", {GPU: 1}))
        offers = [("1g.5gb", 0), ("1g.5gb", 1), ("2g.10gb", 2), ("3g.20gb", 4)]
        assert (found["n"].geometry, found["n"].offers) == ("A100-40GB", [offers])
        assert held(found["r"]) == ("1g.5gb", [0], [0])
        assert list(spots(best(found)).values()) == [("n", [0], [1])]

    @pytest.mark.parametrize(
        "room",
        [
            {name: 8 * count for name, count in BALANCED.items()},
            mig("1g.5gb", 56),
            mig("7g.40gb", 4) | mig("1g.5gb", 28),
            mig("4g.20gb", 8) | mig("3g.20gb", 8),
            mig("3g.20gb", 8) | mig("2g.10gb", 12) | mig("1g.5gb", 4),
        ],
    )
    def test_usual_layouts_are_found(self, room):
        offers = Imported(mixed_node(room=room, cards=8))["n"].offers
        assert sum(map(len, offers)) == sum(room.values())

    @pytest.mark.parametrize(
        ("host", "asks"),
        [
            (mixed_node(room=mig("1g.5gb.me")), mig("1g.5gb.me")),
            (mixed_node(room=mig("1g.5gb") | {GPU: 1}, cards=2), mig("1g.5gb")),
            (mixed_node(room=mig("1g.5gb", 28)), mig("1g.5gb")),
        ],
    )
    def test_counts_remain_where_cards_cannot_stand_for_them(self, host, asks):
        found = Imported(host, pod(asks=asks))
        assert (found["n"].geometry, found["p"].profile, found.placed()) == (None, None, {"p": "n"})
        assert found.warned("MIG instances are only counted: their cards do not show as GPUs (n)")

    def test_a_pod_may_take_a_counted_instance_or_a_laid_out_one(self):
        nodes = mixed_node("a", mig("3g.20gb")), mixed_node("b", mig("3g.20gb") | {GPU: 1}, 2)
        found = Imported(*nodes, *many(3, mig("3g.20gb")))
        plan = best(found)
        assert sorted(spots(plan).values()) == [("a", [0], [4]), ("b", [], None)]
        assert fragpack.export_kubernetes(found.instance, plan, bindings=True).count("target") == 2

    @pytest.mark.parametrize("recut", [False, True])
    def test_a_quota_counts_instances(self, recut):
        ceiling = quota(**{"requests.nvidia.com/mig-1g.5gb": 3})
        nodes = [mixed_node(name, mig("1g.5gb", 7)) for name in "nm"]
        pods = [pod("r", mig("1g.5gb"), "n"), replicas("web", 5, mig("1g.5gb"))]
        assert len(best(Imported(*nodes, ceiling, *pods, recut=recut)).placements) == 2
        queue = kueue_queue("a", any=[{"name": "nvidia.com/mig-1g.5gb", "nominalQuota": 3}])
        pods = [queued("kueue", "a", f"p{number}", mig("1g.5gb")) for number in range(5)]
        assert len(best(Imported(*nodes, *queue, *pods, recut=recut)).placements) == 3


class TestSlicesOfferedAsGpus:
    @pytest.mark.parametrize("labels", [SINGLE, GKE])
    def test_they_are_never_whole_cards(self, labels):
        whole = node("whole", {GPU: 1}, {"cloud.google.com/gke-accelerator": "nvidia-tesla-a100"})
        pods = [pod("r", {GPU: 1}, "n"), pod("slice", {GPU: 1}, nodeSelector=labels)]
        found = Imported(node("n", {GPU: 6}, labels), whole, *pods, pod("any", {GPU: 1}))
        assert (found["n"].geometry, found["n"].gpu_slots) == ("A100-40GB", [1000, 1000])
        assert (held(found["r"]), found["slice"].profile) == (("2g.10gb", [0], [0]), "2g.10gb")
        assert (found.hosts_of("any"), found.hosts_of("slice")) == ({"whole"}, {"n"})

    def test_a_pod_that_can_get_nothing_else_gets_one_within_its_quota(self):
        ceiling = quota(**{f"requests.{GPU}": 2})
        found = Imported(node("n", {GPU: 6}, GKE), ceiling, *many(3, {GPU: 1}))
        assert (found["p0"].profile, len(best(found).placements)) == ("2g.10gb", 2)

    def test_time_slices_of_instances_are_counted(self):
        labels = GKE | {"cloud.google.com/gke-max-shared-clients-per-gpu": "2"}
        found = Imported(node("n", {GPU: 6}, labels), *many(7, {GPU: 1}))
        assert (len(found["n"].gpu_slots), len(best(found).placements)) == (1, 6)

    def test_two_of_one_card_are_held_and_counted(self):
        objects = [node("n", {GPU: 3}, GKE), pod("r", {GPU: 2}, "n"), *many(2, {GPU: 1})]
        found = Imported(*objects, evict=True)
        assert (list(spots(best(found)).values()), found.is_pinned("r")) == (
            [("n", [0], [4])],
            True,
        )
        assert not found["r"].preemptible
        assert best(Imported(*objects, quota(**{f"requests.{GPU}": 2}))).placements == []


class TestCuttingAnew:
    def test_only_on_request_and_only_without_gpu_pods(self):
        nodes = [mixed_node(name, mig("1g.5gb", 14), 2) for name in ("busy", "idle")]
        pods = [pod("r", mig("1g.5gb"), "busy"), pod("cpu", on="idle")]
        pods += [pod("half", mig("4g.20gb")), pod("whole", {GPU: 1})]
        assert best(Imported(*nodes, *pods)).placements == []
        found = Imported(*nodes, *pods, recut=True)
        assert (found["idle"].offers, len(found["busy"].offers[0])) == (None, 7)
        assert [spot.machine for spot in best(found).placements] == ["idle", "idle"]

    @pytest.mark.parametrize(
        ("label", "value", "cause"),
        [
            ("mig.strategy", "single", "not mixed"),
            ("gpu.product", "Z1", "not known"),
            ("gpu.replicas", "2", "time-sliced"),
            ("mig.config.state", "pending", "pending or has failed"),
        ],
    )
    def test_a_node_that_would_not_offer_the_layout_stays(self, label, value, cause):
        host = mixed_node(room={GPU: 2}, labels={f"nvidia.com/{label}": value})
        found = Imported(host, recut=True)
        assert (found["n"].geometry, found.warned(cause)) == (None, True)

    def test_a_pod_with_unlike_instances_does_not_slip_onto_such_a_node(self):
        both = pod(asks=mig("1g.5gb") | mig("3g.20gb"))
        assert best(Imported(mixed_node(room={GPU: 1}), both, recut=True)).placements == []


class TestDra:
    def test_static_devices_are_offers(self):
        supply = mig_slice("n", [("3g.20gb", 4), ("2g.10gb", 0)], [("3g.20gb", 0)])
        objects = [node(), supply, profile_claim("3g.20gb"), *holder("r", (0, "3g.20gb", 4))]
        found = Imported(*objects, *many(2, **claiming("3g.20gb")), strict=True)
        assert found["n"].offers == [[("2g.10gb", 0), ("3g.20gb", 4)], [("3g.20gb", 0)]]
        assert (found["n"].geometry, held(found["r"])) == ("A100-40GB", ("3g.20gb", [0], [4]))
        assert list(spots(best(found)).values()) == [("n", [1], [0])]

    def test_a_name_gives_the_start_where_nothing_else_does(self):
        found = fragpack.import_kubernetes(SAMPLES / "mig.yaml").machines[2]
        assert (found.geometry, found.offers) == ("H100-80GB", [[("3g.40gb", 4), ("4g.40gb", 0)]])

    def test_a_dynamic_card_is_cut_freely_or_taken_whole(self):
        objects = [node(), mig_slice("n", EVERY, EVERY, dynamic=True), gpu_claim()]
        objects += many(2, **claiming("cards"))
        assert Imported(*objects)["n"].geometry is None
        objects += [profile_claim("4g.20gb"), pod("half", **claiming("4g.20gb"))]
        found = Imported(*objects, *holder("r", (0, "1g.5gb", 6)))
        assert (found["n"].offers, found["p0"].profile) == (None, "whole")
        assert sorted(spots(best(found)).values()) == [("n", [0], [0]), ("n", [1], [0])]

    def test_a_selector_that_several_profiles_meet_prefers_the_smallest(self):
        enough = f"device.capacity['{DRIVER}'].memory.compareTo(quantity('20Gi')) >= 0"
        objects = [node(), mig_slice("n", EVERY, dynamic=True), selecting("big", enough)]
        job = Imported(*objects, pod(**claiming("big")))["p"]
        assert profiles(job) == ["3g.20gb", "4g.20gb", "7g.40gb"]
        assert [shape.cost for shape in job.shapes] == [0, 0, 1]

    def test_a_profile_with_media_engines_is_withheld_with_its_room(self):
        supply = mig_slice("n", [*EVERY, ("1g.5gb+me", 0), ("1g.5gb+me", 6)], dynamic=True)
        objects = [node(), supply, profile_claim("1g.5gb+me"), *holder("r", (0, "1g.5gb+me", 0))]
        found = Imported(*objects, pod(**claiming("1g.5gb+me")))
        assert all("+me" in found[name].withheld for name in "pr")
        assert held(found["r/instance-0"]) == ("1g.5gb", [0], [0])

    def test_a_claim_without_a_pod_and_a_taint_close_their_devices(self):
        supply = mig_slice("n", [("1g.5gb", start) for start in range(3)])
        supply["spec"]["devices"][1]["taints"] = [{"key": "xid", "effect": "NoSchedule"}]
        found = Imported(node(), supply, holder("gone", (0, "1g.5gb", 0))[0])
        assert found["n"].offers == [[("1g.5gb", 2)]]

    def test_a_card_with_a_counter_that_could_run_out_takes_nothing(self):
        supply = mig_slice("n", *[[("1g.5gb", 0), ("1g.5gb", 1)]] * 2, dynamic=True)
        for device in supply["spec"]["devices"]:
            device["consumesCounters"][0]["counters"]["decoders"] = {"value": "1"}
        for shared, decoders in zip(supply["spec"]["sharedCounters"], "12", strict=True):
            shared["counters"]["decoders"] = {"value": decoders}
        found = Imported(node(), supply, profile_claim("1g.5gb"), pod(**claiming("1g.5gb")))
        assert found["n"].gpu_slots == [0, 1000]

    def test_a_quota_on_the_class_counts_devices_of_any_size(self):
        ceiling = quota(**{"mig.nvidia.com.deviceclass.resource.k8s.io/devices": 2})
        objects = [node(), mig_slice("n", EVERY, dynamic=True), profile_claim("1g.5gb"), ceiling]
        pods = [*holder("r", (0, "3g.20gb", 4)), *many(3, **claiming("1g.5gb"))]
        assert len(best(Imported(*objects, *pods)).placements) == 1

    @pytest.mark.parametrize(("kind", "slots"), [("gpu", [[1]]), ("mig", [])])
    def test_the_usual_resource_gets_only_whole_cards(self, kind, slots):
        supply = mig_slice("n", [("1g.5gb", 0), ("1g.5gb", 1)], [])
        objects = [node(), supply, device_class("any", kind, extendedResourceName=GPU)]
        found = Imported(*objects, *holder("r", (0, "1g.5gb", 0)), *many(2, {GPU: 1}))
        assert [spot.slots for spot in best(found).placements] == slots

    def test_selectors_choose_among_nodes_of_whole_cards(self):
        supplies = [gpu_slice(name) for name in "abc"]
        for supply, sizes in zip(supplies, [(80, 80), (40, 40), (80, 40)], strict=True):
            for device, size in zip(supply["spec"]["devices"], sizes, strict=True):
                device["capacity"] = {"memory": {"value": f"{size}Gi"}}
        large = f"device.capacity['{DRIVER}'].memory.isGreaterThan(quantity('48Gi'))"
        claim = selecting("large", large, DRIVER)
        found = Imported(*map(node, "abc"), *supplies, claim, pod(**claiming("large")))
        assert (found.hosts_of("p"), found["p"].gpu_units) == ({"a"}, 1000)


class TestHami:
    def test_a_pod_gets_the_smallest_profile_with_its_memory(self):
        pods = [hami_holder("r", "2g.10gb", 2), hami_pod(memory=12000), hami_pod("q", 5000, 50)]
        found = Imported(hami_mig_node(), *pods)
        assert (held(found["r"]), found.is_pinned("r")) == (("2g.10gb", [0], [2]), False)
        assert spots(best(found)) == {"p": ("n", [0], [4])}

    def test_it_may_take_a_share_instead_unless_it_asks_for_mig(self):
        only = hami_pod("q", annotations={"nvidia.com/vgpu-mode": "mig"})
        found = Imported(hami_mig_node(), hami_node("t4"), hami_pod(), only, strict=True)
        assert (profiles(found["p"]), found.hosts_of("q")) == ([None, "1g.5gb"], {"n"})
        assert Imported(hami_node("t4"), only).hosts_of("q") == set()

    def test_a_pod_whose_instance_is_not_known_closes_the_cards(self):
        found = Imported(hami_mig_node(), hami_pod("r", on="n"))
        assert (found["n"].gpu_slots, found.is_pinned("r")) == ([0], True)

    def test_a_quota_counts_all_of_an_instances_memory(self):
        ceiling = quota(**{"limits.nvidia.com/gpumem": 16000})
        pods = [hami_holder("r", "1g.5gb", 6), *(hami_pod(name, 100) for name in "abcd")]
        assert len(best(Imported(hami_mig_node(), ceiling, *pods)).placements) == 2
