"""The import names the setting that keeps a pod from evicting."""

import pytest

from kubernetes_objects import GPU, Imported, gpu_node
from kubernetes_queues import (
    flavor,
    kai_queue,
    kueue_queue,
    outcome,
    queued,
    several,
    volcano_queue,
)

ANY, LOWER = {"reclaimWithinCohort": "Any"}, {"reclaimWithinCohort": "LowerPriority"}
TWO = {"quota": 2, "limit": -1}


def kueue(policy=(), cohort="all"):
    return [flavor("any"), *kueue_queue("a", cohort, policy, any=2), *kueue_queue("b", any=2)]


def kai(**spec):
    return [kai_queue("a", gpu=TWO), kai_queue("b", spec=spec, gpu=TWO)]


def volcano(**spec):
    return [volcano_queue("a", deserved={GPU: 2}), volcano_queue("b", deserved={GPU: 2}, **spec)]


@pytest.mark.parametrize(
    ("system", "queues", "claimant", "expected"),
    [
        ("kueue", kueue(), {}, ["reclaimWithinCohort: Never of queue a"]),
        ("kueue", kueue(LOWER), {}, ["reclaimWithinCohort: LowerPriority of queue a"]),
        ("kueue", kueue(LOWER), {"priority": 9}, []),
        ("kueue", kueue(ANY), {}, []),
        ("kueue", kueue(ANY), {"preemptionPolicy": "Never"}, ["preemptionPolicy: Never"]),
        ("kueue", kueue(), {"queue": "b", "priority": 9}, ["withinClusterQueue: Never of queue b"]),
        # No setting would help these.
        ("kueue", kueue(), {"queue": "b"}, []),
        ("kueue", kueue(cohort="other"), {}, []),
        ("kueue", kueue(), {"asks": 3}, []),
        ("kai", kai(reclaimMinRuntime="1h"), {}, ["reclaimMinRuntime of queue b"]),
        (
            "kai",
            kai(preemptMinRuntime="1h"),
            {"queue": "b", "priority": 9},
            ["preemptMinRuntime of queue b"],
        ),
        ("volcano", volcano(reclaimable=False), {}, ["reclaimable: false of queue b"]),
        ("volcano", volcano(), {}, []),
    ],
)
def test_the_setting_in_the_way_is_named(system, queues, claimant, expected):
    waiting = queued(system, **{"queue": "a", "name": "w", "asks": 2} | claimant)
    running = several(2, system, "b", 2, "n", priority=5)
    found = Imported(gpu_node(), *queues, *running, waiting, evict=True)
    start = "1 pending pod kept from evicting some pods by "
    assert [line for line in found.warnings if line.startswith(start)] == [
        f"{start}{setting} (default/w)" for setting in expected
    ]


def test_a_volcano_guarantee_of_nothing_protects_nothing():
    queues = [
        volcano_queue("a", deserved={GPU: 4}),
        volcano_queue("c", deserved={GPU: 0}, guarantee={"resource": {GPU: 0}}),
    ]
    pods = [queued("volcano", "c", "r", 3, "n"), queued("volcano", "c", "s", 1, "n")]
    found = Imported(gpu_node(), *queues, *pods, queued("volcano", "a", "w", 3), evict=True)
    assert outcome(found) == ("w", "r")


def test_a_queue_that_borrows_can_end_below_its_guarantee():
    queues = kai_queue("a", gpu={"quota": 8, "limit": -1}), kai_queue("b", gpu=TWO)
    pods = queued("kai", "b", "r", 2, "n"), queued("kai", "b", "s", 6, "n")
    found = Imported(gpu_node(cards=8), *queues, *pods, queued("kai", "a", "w", 8), evict=True)
    assert outcome(found) == ("w", "rs")
