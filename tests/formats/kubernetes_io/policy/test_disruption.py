"""Which running pods may be moved or evicted."""

import pytest

from fragpack.operating.defrag import defrag
from kubernetes_objects import (
    GPU,
    Imported,
    api_object,
    gpu_node,
    node,
    owned_by,
    pod,
    template,
)


def budget(
    name="b",
    status=(("disruptionsAllowed", 1),),
    selector=(("matchLabels", {"app": "web"}),),
    **metadata,
):
    return api_object(
        "policy/v1", "PodDisruptionBudget", name, {"selector": dict(selector)}, status, **metadata
    )


WEB = [gpu_node(), pod("p", on="n", labels={"app": "web"}), pod("other", on="n")]


@pytest.mark.parametrize(
    ("rule", "own", "others"),
    [
        (budget(), [1], []),
        (budget(selector={}), [1], [1]),
        (budget(namespace="elsewhere"), [], []),
        (budget(generation=2, status={"disruptionsAllowed": 1, "observedGeneration": 1}), [0], []),
        (budget(status={}), [0], []),
    ],
)
def test_disruption_budgets(rule, own, others):
    found = Imported(*WEB, rule)
    assert [[cap["disruptions"] for cap in found.caps(name)] for name in ("p", "other")] == [
        own,
        others,
    ]


def test_a_pod_of_two_budgets_cannot_be_evicted():
    found = Imported(*WEB, budget("one"), budget("two"), evict=True)
    assert (found.is_pinned("p"), found["p"].preemptible) == (True, False)


def job(status=(), **spec):
    return api_object("batch/v1", "Job", "owner", {"template": template(), **spec}, status, uid="1")


def on_eviction(action):
    return {"rules": [{"action": action, "onPodConditions": [{"type": "DisruptionTarget"}]}]}


OF_JOB = {"metadata": owned_by("Job")}
CONTROLLER = {"kind": "ReplicaSet", "controller": True}
LEADER = {"leaderworkerset.sigs.k8s.io/name": "llm", "leaderworkerset.sigs.k8s.io/group-index": "0"}


@pytest.mark.parametrize(
    ("fields", "others", "moves"),
    [
        ({"metadata": owned_by("ReplicaSet")}, [], 1),
        ({"metadata": {"ownerReferences": [{"kind": "ConfigMap"}, CONTROLLER]}}, [], 1),
        (OF_JOB, [job()], 1),
        (OF_JOB, [job(backoffLimit=0, podFailurePolicy=on_eviction("Ignore"))], 1),
        (OF_JOB, [job(backoffLimit=0)], 0),
        (OF_JOB, [job({"failed": 6})], 0),
        (OF_JOB, [job(backoffLimitPerIndex=0)], 0),
        (OF_JOB, [job(podFailurePolicy=on_eviction("FailJob"))], 0),
        (OF_JOB, [], 0),
        (OF_JOB | {"labels": {"jobset.sigs.k8s.io/jobset-name": "s"}}, [job()], 0),
        ({"metadata": owned_by("PyTorchJob")}, [], 0),
        ({"metadata": owned_by("StatefulSet"), "labels": LEADER}, [], 0),
    ],
)
def test_no_move_fails_a_job_or_restarts_a_group(fields, others, moves):
    pods = [pod(f"p{host}", {GPU: 2}, host, **fields) for host in "ab"]
    objects = [gpu_node("a"), gpu_node("b"), *pods, pod("big", {GPU: 4}), *others]
    assert len(defrag(Imported(*objects).instance, 1, method="cpsat").plan.moves) == moves
    assert not Imported(*objects, allow_restarts=True).is_pinned("pa")


def test_a_job_loses_no_more_pods_than_it_has_retries():
    pods = [pod(name, on="n", **OF_JOB) for name in "pqr"]
    assert Imported(node(), job({"failed": 1}, backoffLimit=3), *pods).caps("p") == [
        {"disruptions": 2}
    ]


def test_pods_that_restart_together_are_evicted_together():
    pods = [pod(name, on="n", metadata=owned_by("StatefulSet"), labels=LEADER) for name in "pq"]
    assert Imported(node(), *pods, evict=True).rules() == [{"min_placed": 2}]


def test_a_pod_that_ignores_cordons_cannot_be_steered():
    assert Imported(node(), pod(on="n", tolerations=[{"operator": "Exists"}])).is_pinned("p")
