"""An export evicts nothing for a pod that it leaves out."""

import re
import warnings

import pytest

from fragpack import export_kubernetes
from fragpack.model import Eviction, InputError, Placement, Plan
from kubernetes_objects import GPU, Imported, gpu_node, owned_by, pod, replicas
from kubernetes_queues import best_plan, flavor, kueue_queue, queued, several


def exported(instance, plan, **form):
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        return export_kubernetes(instance, plan, **form), [str(each.message) for each in said]


def steps(found, plan):
    script, _ = exported(found.instance, plan, script=True)
    return re.findall(r"^  (evict|move|place) default (\S+)", script, re.MULTILINE)


def plan_of(evicted, **hosts):
    spots = [Placement(job=f"default/{name}", machine=host) for name, host in hosts.items()]
    return Plan(placements=spots, evictions=[Eviction(job=f"default/{name}") for name in evicted])


@pytest.mark.parametrize("spare_nodes", [[], [gpu_node("free")]], ids=["room", "quota"])
def test_kueue_is_left_to_preempt_for_the_pods_behind_its_gate(spare_nodes):
    reclaiming = {"reclaimWithinCohort": "Any"}
    queues = flavor("any"), *kueue_queue("a", "all", reclaiming, any=2), *kueue_queue("b", any=2)
    pods = *several(2, "kueue", "b", 2, "n"), queued("kueue", "a", "w", 2)
    found = Imported(gpu_node(), *spare_nodes, *queues, *pods, evict=True)
    plan = best_plan(found)
    assert len(plan.evictions) == 1
    if spare_nodes:
        spot = Placement(job="default/w", machine="free", slots=[0, 1])
        plan = Plan(placements=[spot], evictions=plan.evictions)
    assert steps(found, plan) == []
    patches, said = exported(found.instance, plan)
    assert "fragpack/evict" not in patches
    assert any("1 pod not evicted, as the room is for a pod that is left out" in s for s in said)


def test_other_evictions_stand_and_a_pod_in_spared_room_is_left_out():
    half, whole = {"cpu": 32}, {"cpu": 64}
    found = Imported(
        *(gpu_node(name) for name in "ab"),
        *(pod(f"old-{name}", whole, name) for name in "ab"),
        replicas("absent", 1, half, priority=9),
        pod("beside", half, priority=9),
        pod("apart", whole, priority=9),
        evict=True,
    )
    plan = plan_of(["old-a", "old-b"], beside="a", apart="b", **{"absent-0": "a"})
    assert steps(found, plan) == [("evict", "old-b"), ("place", "apart")]


def test_victims_that_go_together_are_spared_together():
    whole, owner = {"cpu": 64}, owned_by("PyTorchJob")
    found = Imported(
        *(gpu_node(name) for name in "ab"),
        *(pod(f"old-{name}", whole, name, metadata=owner) for name in "ab"),
        replicas("absent", 1, whole, priority=9),
        evict=True,
    )
    assert steps(found, plan_of(["old-a", "old-b"], **{"absent-0": "a"})) == []


def test_a_move_into_spared_room_is_refused():
    found = Imported(
        *(gpu_node(name) for name in "ab"),
        pod("old", {"cpu": 64}, "a"),
        pod("m", {GPU: 1, "cpu": 1}, "b"),
        replicas("absent", 1, {"cpu": 32}, priority=9),
        evict=True,
    )
    move = Placement(job="default/m", machine="a", slots=[0])
    plan = plan_of(["old"], **{"absent-0": "a"}).model_copy(update={"moves": [move]})
    with pytest.raises(InputError, match="the move of 'default/m' may need an eviction"):
        exported(found.with_moves_allowed(), plan, script=True)
