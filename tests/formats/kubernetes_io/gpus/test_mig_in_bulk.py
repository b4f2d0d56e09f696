"""Pods with several MIG instances, layouts that pods count on, and requests that none meets."""

import random

import pytest

import fragpack
from kubernetes_mig import (
    EVERY,
    PRODUCT,
    best,
    claiming,
    hami_mig_node,
    holder,
    mig,
    mig_slice,
    mixed_node,
    profile_claim,
    spots,
)
from kubernetes_objects import GPU, Imported, api_object, hami_pod, node, owned_by, pod, replicas

SINGLE = {"nvidia.com/gpu.product": f"{PRODUCT}-MIG-1g.5gb"}
GKE = {
    "cloud.google.com/gke-accelerator": "nvidia-tesla-a100",
    "cloud.google.com/gke-gpu-partition-size": "1g.5gb",
}
CLIENTS = {"cloud.google.com/gke-max-shared-clients-per-gpu": "3"}
SMALL = "nvidia.com/mig-1g.5gb"
CONFIG = {"nvidia.com/mig.config": "all-1g.5gb"}
STRATEGIES = pytest.mark.parametrize("resource", [GPU, SMALL])


def host(resource, cards=1):
    room = {resource: 7 * cards}
    return node("n", room, SINGLE) if resource == GPU else mixed_node("n", room, cards)


def held_slices(found):
    return sorted(start for job in found.instance.running for start in job.starts or ())


class TestRunning:
    @STRATEGIES
    def test_instances_of_one_card_show_as_held(self, resource):
        pods = [pod("r", {resource: 6}, "n"), pod("p", {resource: 1}), pod("q", {resource: 1})]
        found = Imported(host(resource), *pods, evict=True)
        assert (held_slices(found), len(found.placed())) == ([0, 1, 2, 3, 4, 5], 1)
        assert not any(job.movable or job.preemptible for job in found.instance.running)

    def test_also_under_dra(self):
        supply = [node(), mig_slice("n", EVERY, dynamic=True), profile_claim("1g.5gb")]
        found = Imported(*supply, *holder("r", (0, "1g.5gb", 0), (0, "1g.5gb", 3)))
        assert held_slices(found) == [0, 3]

    @STRATEGIES
    @pytest.mark.parametrize(("most", "placed"), [(5, 1), (6, 2)])
    def test_a_quota_counts_each_once(self, resource, most, placed):
        quota = api_object("v1", "ResourceQuota", "q", {"hard": {f"requests.{resource}": most}})
        pods = [pod("r", {resource: 2}, "n"), replicas("web", 3, {resource: 2})]
        assert len(Imported(host(resource), quota, *pods).placed()) == placed

    def test_the_script_expects_only_the_pod(self):
        found = Imported(host(GPU), pod("r", {GPU: 3}, "n"), pod("p", {GPU: 4}))
        script = fragpack.export_kubernetes(found.instance, best(found), script=True)
        assert "default/r@" in script
        assert "place default p " in script
        assert "/instance-" not in script


class TestWaiting:
    @STRATEGIES
    @pytest.mark.parametrize("seed", range(6))
    def test_only_counts_matter_where_instances_are_fixed(self, resource, seed):
        draw = random.Random(seed)
        held, counts = draw.randint(1, 5), [draw.randint(1, 8) for _ in range(4)]
        pods = [pod(f"p{at}", {resource: count}) for at, count in enumerate(counts)]
        found = Imported(host(resource, 2), pod("r", {resource: held}, "n"), *pods)
        sums = {0}
        for count in counts:
            sums |= {total + count for total in sums if total + count <= 14 - held}
        assert sum(counts[int(name[1])] for name in found.placed()) == max(sums)
        assert found["n"].gpu_slots == [1000, 1000]

    def test_unlike_instances_are_counted_too(self):
        both = mig("1g.5gb", 2) | mig("3g.20gb")
        pods = [pod(name, both) for name in "pq"]
        found = Imported(mixed_node(room=mig("1g.5gb", 3) | mig("3g.20gb")), *pods)
        assert (found["n"].geometry, len(found.placed())) == ("A100-40GB", 1)

    @pytest.mark.parametrize(("cards", "is_withheld"), [(1, True), (2, False)])
    def test_a_claim_that_must_share_a_card_is_withheld(self, cards, is_withheld):
        supply = [node(), mig_slice("n", *[EVERY] * cards, dynamic=True)]
        found = Imported(*supply, profile_claim("1g.5gb", 2), pod(**claiming("1g.5gb")))
        assert ("share a card" in (found["p"].withheld or "")) == is_withheld

    def test_so_is_one_for_which_only_one_card_has_room(self):
        supply = [node(), mig_slice("n", EVERY, EVERY, dynamic=True), profile_claim("7g.40gb")]
        pods = [*holder("r", (0, "7g.40gb", 0)), pod(**claiming("1g.5gb"))]
        assert "share a card" in Imported(*supply, profile_claim("1g.5gb", 2), *pods)["p"].withheld


class TestTimeSlices:
    @pytest.mark.parametrize("cards", [1, 4])
    def test_the_count_of_cards_is_true(self, cards):
        pods = [pod(f"p{number}", {GPU: 1}) for number in range(21 * cards + 1)]
        found = Imported(node("n", {GPU: 21 * cards}, GKE | CLIENTS), *pods)
        assert (len(found["n"].gpu_slots), len(best(found).placements)) == (cards, 21 * cards)

    def test_they_do_not_pass_for_whole_cards(self):
        nodes = [node("n", {GPU: 21}, GKE | CLIENTS), node("whole", {GPU: 1})]
        found = Imported(*nodes, pod("any", {GPU: 1}), pod("slice", {GPU: 1}, nodeSelector=GKE))
        assert (found.hosts_of("any"), found.hosts_of("slice")) == ({"whole"}, {"n"})


class TestCuttingAnew:
    def test_it_loses_no_pod_with_several_instances(self):
        nodes = [mixed_node("cut", mig("1g.5gb", 14), 2), mixed_node("whole", {GPU: 2}, 2)]
        found = Imported(*nodes, pod("p", mig("1g.5gb", 3)), pod("q", mig("3g.20gb")), recut=True)
        assert found.placed() == {"p": "cut", "q": "whole"}
        assert found.warned("not cut anew, as default/p asks for several of its instances (cut)")

    @pytest.mark.parametrize("label", [CONFIG, {f"{SMALL}.count": "14"}])
    @pytest.mark.parametrize("by_affinity", [False, True])
    def test_a_layout_that_a_pod_selects_stays(self, label, by_affinity):
        term = {"matchExpressions": [{"key": min(label), "operator": "Exists"}]}
        required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
        rule = {"affinity": {"nodeAffinity": required}} if by_affinity else {"nodeSelector": label}
        pods = [pod("p", mig("1g.5gb"), **rule), pod("big", mig("7g.40gb"))]
        found = Imported(mixed_node("n", mig("1g.5gb", 14), 2, label), *pods, recut=True)
        assert list(spots(best(found))) == ["p"]
        assert found.warned("default/p selects a label of its layout (n)")

    def test_the_product_is_no_part_of_the_layout(self):
        selecting = pod(asks=mig("7g.40gb"), nodeSelector={"nvidia.com/gpu.product": PRODUCT})
        assert Imported(host(SMALL), selecting, recut=True).placed() == {"p": "n"}

    def test_a_running_pod_that_selects_a_layout_does_not_move_to_such_a_node(self):
        nodes = [mixed_node(name, mig("1g.5gb", 7), 1, CONFIG) for name in ("busy", "idle")]
        running = pod("r", on="busy", nodeSelector=CONFIG, metadata=owned_by("ReplicaSet"))
        objects = [*nodes, running, pod("gpu", mig("1g.5gb"), "busy")]
        assert Imported(*objects).hosts_of("r") == {"busy", "idle"}
        assert Imported(*objects, recut=True).hosts_of("r") == {"busy"}


@pytest.mark.parametrize(
    ("asking", "cause"),
    [
        (hami_pod(memory=50000), "50,000 MiB, while HAMi's largest MIG instance has 40,000"),
        (hami_pod("p", 4000, 100), "100% of a card's cores"),
        (hami_pod("p", 4000, 20), "20% of a card's cores, while HAMi's 1g.5gb has only 14%"),
    ],
)
def test_what_no_instance_of_hami_has_is_named(asking, cause):
    assert Imported(hami_mig_node(), asking).warned(cause)


@pytest.mark.parametrize("recut", [False, True])
def test_a_mistyped_profile_gets_the_nearest_names(recut):
    found = Imported(host(SMALL), pod(asks=mig("1g.6gb")), pod("q", mig("1g.5gb")), recut=recut)
    [warning] = found.warnings
    assert "nvidia.com/mig-1g.6gb, which no node offers; the nearest" in warning
    assert SMALL in warning
