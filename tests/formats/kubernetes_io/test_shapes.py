"""DRA's `firstAvailable` and Kueue's flavors as shapes, and what an export makes of shapes."""

import pytest

from fragpack import InputError, InputWarning, Instance, Placement, Plan, export_kubernetes, solve
from kubernetes_objects import (
    DRA,
    DRIVER,
    GPU,
    Imported,
    api_object,
    first_available,
    gpu_slice,
    node,
    owned_by,
    pod,
    replicas,
)

CLAIMS = {"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": "cards"}]}
KUEUE = "kueue.x-k8s.io/v1beta2"
PRODUCT = "nvidia.com/gpu.product"
QUEUED = {"labels": {"kueue.x-k8s.io/queue-name": "q"}}
FORMS = [{}, {"bindings": True}, {"script": True}]


def with_cards(**cards):
    return [each for name, n in cards.items() for each in (node(name), gpu_slice(name, n))]


def best(found):
    return solve(found.instance, method="cpsat", time_limit=60, workers=1)


def chosen(found):
    return sorted((spot.machine, spot.shape, len(spot.slots)) for spot in best(found).placements)


def test_the_first_request_is_preferred_and_a_later_one_serves_more():
    cluster = [*with_cards(big=4, small=2), first_available(4, 2)]
    assert chosen(Imported(*cluster, pod(**CLAIMS), strict=True)) == [("big", 0, 4)]
    found = Imported(*cluster, *(pod(name, **CLAIMS) for name in "pqr"))
    # Two pods of two cards would fit on `big`, but the scheduler would give the first all four.
    assert chosen(found) == [("big", 0, 4), ("small", 1, 2)]
    assert export_kubernetes(found.instance, best(found)).count("kind: Pod") == 2


def test_several_requests_give_every_combination_in_the_schedulers_order():
    claim = first_available(4, 1)
    requests = claim["spec"]["spec"]["devices"]["requests"]
    requests += first_available(2, 1)["spec"]["spec"]["devices"]["requests"]
    shapes = Imported(*with_cards(n=8), claim, pod(**CLAIMS))["p"].shapes
    assert [(shape.gpu_count, shape.cost) for shape in shapes] == [(6, 0), (5, 1), (3, 2), (2, 3)]
    requests *= 4
    assert "more than 64" in Imported(*with_cards(n=8), claim, pod(**CLAIMS))["p"].withheld


def test_requests_count_up_to_one_that_is_not_modelled():
    unknown = {"selectors": [{"cel": {"expression": "device.absent"}}]}
    found = Imported(*with_cards(n=1), first_available(4, 2, unknown, 1), pod(**CLAIMS))
    assert [shape.gpu_count for shape in found["p"].shapes] == [4, 2]
    assert found.warned("only earlier ones count")
    found = Imported(*with_cards(n=1), first_available(unknown, 1), pod(**CLAIMS))
    assert "cannot be evaluated" in found["p"].withheld


def holder(*cards, **spec):
    results = [{"driver": DRIVER, "pool": "n", "device": f"gpu-{card}"} for card in cards]
    status = {"allocation": {"devices": {"results": results}}}
    made = {"resourceClaimStatuses": [{"name": "gpu", "resourceClaimName": "made"}]}
    return [
        api_object(DRA, "ResourceClaim", "made", first_available(4, 2)["spec"]["spec"], status),
        pod("r", on="n", status=made, metadata=owned_by("ReplicaSet"), **CLAIMS, **spec),
    ]


def test_a_running_pod_holds_what_it_was_granted_and_stays():
    found = Imported(*with_cards(n=4), first_available(4, 2), *holder(1, 3), pod(**CLAIMS))
    assert (found["r"].slots, found.is_pinned("r")) == ([1, 3], True)
    assert chosen(found) == [("n", 1, 2)]


@pytest.mark.parametrize("form", FORMS)
def test_no_pod_is_evicted_for_shapes_that_the_scheduler_would_not_grant(form):
    waiting = (pod(name, priority=9, **CLAIMS) for name in "pq")
    found = Imported(*with_cards(n=4), first_available(4, 2), *holder(1, 3), *waiting, evict=True)
    with pytest.raises(InputError, match="could grant an earlier firstAvailable"):
        export_kubernetes(found.instance, best(found), **form)


def test_a_pod_is_left_out_where_an_earlier_request_fits():
    found = Imported(*with_cards(n=4), first_available(4, 2), pod(**CLAIMS))
    job = found["p"].model_dump(exclude_unset=True)
    del job["shapes"][1]["selector"]
    plan = Plan(placements=[Placement(job=job["id"], machine="n", slots=[0, 1], shape=1)])
    with pytest.warns(InputWarning, match="left out, as the scheduler could grant an earlier"):
        assert "kind: Pod" not in export_kubernetes(found.instance.replace(jobs=[job]), plan)


def test_a_resource_quota_is_charged_for_the_largest_request():
    hard = {f"{DRIVER}.deviceclass.resource.k8s.io/devices": 4}
    cluster = [*with_cards(a=2, b=2), first_available(4, 2)]
    cluster.append(api_object("v1", "ResourceQuota", "q", {"hard": hard}))
    assert chosen(Imported(*cluster, replicas("w", 1, **CLAIMS)))[0][1:] == (1, 2)
    assert len(chosen(Imported(*cluster, replicas("w", 2, **CLAIMS)))) == 1


def kueue(label=PRODUCT, **quotas):
    flavors = [
        {"name": name, "resources": [{"name": GPU, "nominalQuota": quota}]}
        for name, quota in quotas.items()
    ]
    return [
        *(node(name, {GPU: 4}, {label: name}) for name in sorted(quotas)),
        *(api_object(KUEUE, "ResourceFlavor", n, {"nodeLabels": {label: n}}) for n in quotas),
        api_object(KUEUE, "ClusterQueue", "main", {"resourceGroups": [{"flavors": flavors}]}),
        api_object(KUEUE, "LocalQueue", "q", {"clusterQueue": "main"}),
    ]


def test_flavors_are_preferred_in_their_order_and_keep_their_quotas():
    found = Imported(*kueue(z=2, a=4), replicas("w", 3, {GPU: 1}, **QUEUED))
    assert chosen(found) == [("a", 1, 1), ("z", 0, 1), ("z", 0, 1)]


def test_a_workload_takes_one_flavor():
    job = api_object("batch/v1", "Job", "j", replicas("j", 1, {GPU: 1}, **QUEUED)["spec"])
    job["spec"]["parallelism"] = 3
    assert chosen(Imported(*kueue(z=2, a=4), job)) == [("a", 1, 1)] * 3


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("label", [PRODUCT, "market"])
def test_no_pod_is_pinned_before_kueue_chooses_its_flavor(form, label):
    found = Imported(*kueue(label, z=2, a=4), replicas("w", 1, {GPU: 1}, **QUEUED))
    with pytest.warns(InputWarning, match="left out, as Kueue has yet to choose its flavor"):
        assert "w-0" not in export_kubernetes(found.instance, best(found), **form)


@pytest.mark.parametrize("label", [PRODUCT, "market"])
def test_an_admitted_pod_keeps_its_flavor(label):
    admission = {"clusterQueue": "main", "podSetAssignments": [{"flavors": {GPU: "a"}}]}
    workload = api_object(KUEUE, "Workload", "w", {"queueName": "q"}, {"admission": admission})
    admitted = pod(asks={GPU: 1}, annotations={"kueue.x-k8s.io/workload": "w"})
    found = Imported(*kueue(label, z=2, a=4), workload, admitted)
    assert (found.hosts_of("p"), found["p"].shapes) == ({"a"}, None)
    assert "kind: Pod" in export_kubernetes(found.instance, best(found))


@pytest.mark.parametrize("form", FORMS[:2])
def test_shapes_and_replicas_that_no_pod_has_are_left_out(form):
    instance = Instance(
        machines=[{"id": name, "cpu_units": 9, "memory_units": 1} for name in "ab"],
        jobs=[{"id": "plain"}, {"id": "wide", "shapes": [{"machine_count": 2}]}],
        services=[{"id": "chat", "demand": 1, "shapes": [{"cpu_units": 1, "throughput": 1}]}],
    )
    with pytest.warns(InputWarning) as said:
        text = export_kubernetes(instance, solve(instance, method="greedy"), **form)
    assert text.count("kind: ") - text.count("kind: Node") == 1 and "name: plain" in text
    assert sorted(str(warning.message) for warning in said) == [
        "1 job left out, as it is a new replica of a service, which no pod stands for (chat-0)",
        "2 jobs left out, as no pin chooses among its shapes (wide-0, wide-1)",
    ]
