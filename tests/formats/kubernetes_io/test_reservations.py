"""Room that a scheduler keeps for some pods goes to no other."""

import json

import pytest

import fragpack
from kubernetes_objects import (
    GPU,
    Imported,
    api_object,
    container,
    gpu_node,
    node,
    owned_by,
    pod,
    template,
)

FOR_VIPS = [{"labelSelector": {"matchLabels": {"team": "vip"}}}]


def reservation(cards=4, spec=(), **status):
    spec = {"owners": FOR_VIPS, "template": template({GPU: cards}), **dict(spec)}
    status = {"phase": "Available", "nodeName": "n", "allocatable": {GPU: cards}} | status
    return api_object("scheduling.koordinator.sh/v1alpha1", "Reservation", "r", spec, status)


def asking(name, cards=4, team="other", **fields):
    fields = {"schedulerName": "koord-scheduler", "metadata": owned_by("Job", "j")} | fields
    return pod(name, {GPU: cards}, labels={"team": team}, **fields)


@pytest.mark.parametrize(
    ("held", "free"),
    [
        (reservation(), 0),
        (reservation(3), 1),
        (reservation(3, allocatable={GPU: 1}), 3),
        (reservation(3, phase="Waiting", allocatable={}), 1),
        (reservation(phase="Pending", nodeName=""), 4),
        (reservation(phase="Succeeded"), 4),
        (reservation(phase="Failed"), 4),
        (reservation(nodeName="gone"), 4),
    ],
)
def test_strangers_get_only_what_is_not_reserved(held, free):
    found = Imported(gpu_node(), held, *(asking(f"p{n}", 1) for n in range(4)), strict=True)
    assert len(found.placed()) == free


def test_what_an_owner_took_is_counted_once_and_stays():
    owners = [{"namespace": "default", "name": "in"}]
    held = reservation(3, {"allocateOnce": False}, allocated={GPU: 2}, currentOwners=owners)
    inside = asking("in", 2, "vip", on="n", metadata=owned_by("ReplicaSet"))
    found = Imported(gpu_node(), held, inside, asking("a", 1), asking("b", 1), evict=True)
    assert len(found.placed()) == 1
    assert all(found.is_pinned(job.id) and not job.preemptible for job in found.instance.running)


@pytest.mark.parametrize(
    ("spec", "fields", "may_use"),
    [
        ({}, {}, True),
        ({"owners": [{"object": {"name": "own", "namespace": "default"}}]}, {}, True),
        ({"owners": [{"controller": {"kind": "Job", "name": "j"}}]}, {}, True),
        ({"owners": [FOR_VIPS[0] | {"controller": {"name": "k"}}]}, {}, False),
        ({"owners": [{"object": {"name": "own", "namespace": "far"}}]}, {}, False),
        ({"owners": []}, {}, False),
        ({"unschedulable": True}, {}, False),
        ({"taints": [{"key": "k", "effect": "NoSchedule"}]}, {}, False),
        ({}, {"schedulerName": "default-scheduler"}, False),
    ],
)
def test_only_an_owner_is_placed_in_it(spec, fields, may_use):
    pods = [asking("stranger", metadata={}), asking("own", team="vip", **fields)]
    found = Imported(gpu_node(), reservation(4, spec), *pods)
    assert found.placed() == ({"own": "n"} if may_use else {})


def test_an_owner_that_is_not_placed_leaves_its_room_to_nobody():
    own = asking("own", team="vip", nodeSelector={"no": "node"})
    assert Imported(gpu_node(), reservation(), own, asking("stranger")).placed() == {}


@pytest.mark.parametrize(("once", "placed"), [(True, 1), (False, 2)])
def test_how_many_owners_may_use_it(once, placed):
    owners = [asking(name, 2, "vip") for name in "abc"]
    found = Imported(gpu_node(), reservation(4, {"allocateOnce": once}), *owners)
    assert len(found.placed()) == placed


def test_it_holds_its_host_ports():
    ported = [container({"cpu": 1}, ports=[{"hostPort": 80}])]
    held = reservation(1, {"template": template(containers=ported)})
    assert Imported(gpu_node(), held, pod(containers=ported), pod("q")).placed() == {"q": "n"}


def test_the_script_expects_no_pod_for_it():
    gated = asking("p", 1, schedulingGates=[{"name": "fragpack/plan"}], metadata={"uid": "u"})
    instance = Imported(gpu_node(), reservation(3), gated).instance
    plan = fragpack.solve(instance, work_limit=0.1, workers=1)
    script = fragpack.export_kubernetes(instance, plan, script=True)
    assert plan.placements
    assert "Reservation" not in script


@pytest.mark.parametrize(
    ("kept", "cores"),
    [
        ({"resources": {"cpu": "4"}}, 60),
        ({"resources": {"cpu": "1"}, "reservedCPUs": "0-3,8"}, 59),
        ({"reservedCPUs": "0-3", "applyPolicy": "ReservedCPUsOnly"}, 64),
        ({"resources": {"cpu": "100"}}, 0),
    ],
)
def test_what_a_node_keeps_for_itself(kept, cores):
    found = Imported(node(annotations={"node.koordinator.sh/reservation": json.dumps(kept)}))
    assert found["n"].cpu_units == 1000 * cores


@pytest.mark.parametrize(("phase", "placed"), [("Pending", 0), ("Failed", 1)])
def test_a_pod_that_kai_is_binding_has_its_room(phase, placed):
    spec = {"podName": "early", "selectedNode": "n"}
    request = api_object("scheduling.run.ai/v1alpha2", "BindRequest", "b", spec, {"phase": phase})
    found = Imported(gpu_node(), request, pod("early", {GPU: 4}), pod("late", {GPU: 4}))
    assert (len(found.placed()), len(found.instance.running)) == (placed, 1 - placed)
