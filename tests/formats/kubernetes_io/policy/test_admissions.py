"""What Kueue has admitted, has assigned, and still holds back."""

import pytest

from fragpack import InputWarning, export_kubernetes
from kubernetes_objects import (
    GPU,
    HOSTNAME,
    Imported,
    api_object,
    gpu_node,
    owned_by,
    pod,
    template,
)
from kubernetes_queues import best_plan, flavor, kueue_queue, outcome, queued, several, workload

PLAN, TOPOLOGY = "fragpack/plan", "kueue.x-k8s.io/topology"


def pod_of(name, gpus, on=None, gates=(), **spec):
    gates = [{"name": gate} for gate in gates]
    marks = {"kueue.x-k8s.io/workload": "w"}
    return pod(name, {GPU: gpus}, on, annotations=marks, schedulingGates=gates, **spec)


@pytest.mark.parametrize(
    ("granted", "status", "pods", "placed"),
    [
        ({}, {}, [], "aa"),
        ({"count": 1}, {}, [], "aaaa"),
        ({"resourceUsage": {GPU: 5}}, {}, [], "a"),
        ({}, {"reclaimablePods": [{"name": "main", "count": 1}]}, [], "aaaa"),
        ({}, {"conditions": [{"type": "Finished", "status": "True"}]}, [], "aaaaaa"),
        ({}, {}, [pod_of("p", 2, "n")], "aa"),
        ({}, {}, [pod_of("p", 2), pod_of("q", 2)], "aapq"),
    ],
)
@pytest.mark.parametrize("holder", "ab")
def test_reserved_quota_is_held_with_or_without_pods(granted, status, pods, placed, holder):
    queues = [*kueue_queue("a", any=3), *kueue_queue("b", any=3)]
    early = workload("w", holder, {GPU: 2}, 2, granted=granted, status=status)
    late = several(8, "kueue", "a", priority=9)
    assert outcome(Imported(gpu_node(cards=16), *queues, early, *pods, *late))[0] == placed


def test_an_admitted_pod_goes_to_its_flavor_when_the_first_is_full():
    pools = [
        each for n in "xy" for each in (gpu_node(n, pool=n), flavor(n, nodeLabels={"pool": n}))
    ]
    admitted = workload("w", "a", {GPU: 4}, granted={"flavors": {GPU: "y"}})
    pods = [queued("kueue", "a", "old", 4, "x"), pod_of("p", 4, nodeSelector={"pool": "y"})]
    assert Imported(*pools, *kueue_queue("a", x=4, y=4), admitted, *pods).placed() == {"p": "y"}


def sliced(values, counts):
    return {"slices": [{"domainCount": 2, "valuesPerLevel": [values], "podCounts": counts}]}


ROOTS = {"individual": {"prefix": "n", "roots": ["1", "2"]}}
FORMS = [
    {"domains": [{"values": [name], "count": 1} for name in ("n1", "n2")]},
    sliced(ROOTS, {"universal": 1}),
    sliced(ROOTS, {"individual": [1, 1]}),
]


def assigned(form, *pods, level=HOSTNAME):
    granted = {"topologyAssignment": {"levels": [level], **form}}
    nodes = [gpu_node(f"n{n}", rack="r" if n < 3 else "s") for n in (1, 2, 3)]
    late = [pod(f"late{n}", {GPU: 2}, priority=9) for n in range(6)]
    admitted = workload("w", "a", {GPU: 2}, 2, granted=granted)
    return Imported(
        *nodes, *kueue_queue("a", any=9), admitted, *pods, *late, evict=True, strict=True
    )


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "pods",
    [
        [],
        [pod_of(name, 2, gates=[TOPOLOGY]) for name in "qp"],
        [pod_of("p", 2, "n2"), pod_of("q", 2, gates=[TOPOLOGY, PLAN])],
        [pod_of("p", 2, gates=[TOPOLOGY]), pod_of("q", 2, nodeSelector={HOSTNAME: "n1"})],
    ],
)
def test_assigned_room_is_offered_to_no_other_pod(form, pods):
    found = assigned(form, *pods)
    assert sorted(found.placed().values()) == ["n1", "n2", "n3", "n3"]
    assert not pods or (found["p"].machine, found["q"].machine) == ("n2", "n1")


def test_the_script_expects_no_pod_that_is_only_assigned():
    found = assigned(FORMS[0], pod_of("p", 2, "n2"), pod_of("q", 2, gates=[TOPOLOGY]))
    script = export_kubernetes(found.instance, best_plan(found), script=True)
    assert "default/p@" in script and "default/q" not in script


def test_an_assigned_pod_that_waits_for_a_plan_is_placed_there():
    pods = [pod_of(f"p{n}", 2, gates=[PLAN], nodeSelector={HOSTNAME: f"n{n}"}) for n in (1, 2)]
    placed = assigned(FORMS[0], *pods).placed()
    assert (placed.pop("p1"), placed.pop("p2"), set(placed.values())) == ("n1", "n2", {"n3"})


def test_an_assigned_rack_is_closed_until_its_pods_are_bound():
    form = {"domains": [{"values": ["r"], "count": 2}]}
    found = assigned(form, level="rack")
    assert found.hosts_of("late0") == {"n3"} and found.warned("Kueue has assigned")
    found = assigned(form, *(pod_of(name, 2, "n1") for name in "pq"), level="rack")
    assert found.hosts_of("late0") == {"n1", "n2", "n3"}


def test_a_pod_behind_kueues_gate_is_backlog_that_no_export_pins():
    pods = [queued("kueue", "a", "api", 1), workload("api", "a", {GPU: 1}, owner="Pod")]
    found = Imported(gpu_node(), *kueue_queue("a", any=1), *pods, strict=True)
    assert found.placed() == {"api": "n"}
    with pytest.warns(InputWarning, match="left out, as Kueue has yet to lift its gate"):
        assert "api" not in export_kubernetes(found.instance, best_plan(found))


@pytest.mark.parametrize(("waits_in", "is_pinned"), [("a", True), ("b", True), ("apart", False)])
def test_a_pod_stays_if_its_replacement_would_queue_behind_others(waits_in, is_pinned):
    queues = [*kueue_queue("a", any=1), *kueue_queue("b", any=0), *kueue_queue("apart", "", any=0)]
    serving = [
        queued("kueue", "a", "api", 1, "n"),
        workload("api", "a", {GPU: 1}, owner="Pod", granted={}),
    ]
    found = Imported(gpu_node(), *queues, *serving, workload("w", waits_in, {GPU: 1}))
    assert found.is_pinned("api") == found.warned("would have to wait in the queue") == is_pinned


@pytest.mark.parametrize(
    ("owner", "metadata"),
    [
        ("TrainJob", {"labels": {"jobset.sigs.k8s.io/jobset-name": "w"}}),
        ("TrainJob", owned_by("JobSet", "w")),
        ("Other", {"labels": {"kueue.x-k8s.io/prebuilt-workload-name": "w"}}),
    ],
)
def test_a_workload_and_its_suspended_job_count_once(owner, metadata):
    spec = {"suspend": True, "parallelism": 2, "template": template({GPU: 2})}
    job = api_object("batch/v1", "Job", "w-node", spec, uid="j", **metadata)
    found = Imported(
        gpu_node(), *kueue_queue("a", any=2), workload("w", "a", {GPU: 2}, 2, owner), job
    )
    assert [row.reason for row in best_plan(found).unplaced] == ["quota"] * 2
