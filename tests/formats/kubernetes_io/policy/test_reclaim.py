"""Whom each scheduler's queues let a plan evict."""

import json

import pytest

import fragpack
from kubernetes_objects import GPU, Imported, gpu_node, node, pod
from kubernetes_queues import (
    PRODUCT,
    UNLIMITED,
    cohort,
    elastic_quota,
    flavor,
    kai_queue,
    koordinator_quota,
    kueue_queue,
    outcome,
    queued,
    several,
    volcano_queue,
    workload,
)

ANY = {"reclaimWithinCohort": "Any"}
LOWER = {"reclaimWithinCohort": "LowerPriority"}
OWN = {"withinClusterQueue": "LowerPriority"}


def evicting(*objects, cards=4):
    return Imported(gpu_node(cards=cards), *objects, evict=True)


def two_queues(system, owed=2):
    make = {
        "kueue": lambda name: kueue_queue(name, preemption=ANY | OWN, any=owed),
        "kai": lambda name: [kai_queue(name, gpu={"quota": owed, "limit": -1})],
        "volcano": lambda name: [volcano_queue(name, deserved={GPU: owed})],
        "elastic": lambda name: [elastic_quota(name, min={GPU: owed})],
        "koordinator": lambda name: [koordinator_quota(name, min={GPU: owed})],
    }[system]
    return [*make("a"), *make("b")]


def test_an_eviction_beside_a_move_is_not_exported():
    running = [queued("kai", "b", name, 1, host) for name, host in zip("xyz", "nnm", strict=True)]
    objects = [gpu_node("m", 2), *two_queues("kai"), *running, queued("kai", "a", "p", 2)]
    instance = evicting(*objects, cards=2).with_moves_allowed()
    plan = fragpack.Plan(
        evictions=[{"job": "default/x"}],
        moves=[{"job": "default/y", "machine": "m", "slots": [1]}],
        placements=[{"job": "default/p", "machine": "n", "slots": [0, 1]}],
        unplaced=[],
    )
    with pytest.raises(fragpack.InputError, match="moves pods and evicts 'default/x'"):
        fragpack.export_kubernetes(instance.replace(max_moves=1), plan, script=True)


@pytest.mark.parametrize("system", ["kueue", "kai", "volcano", "elastic", "koordinator"])
class TestEveryScheduler:
    def test_an_owner_takes_back_what_is_borrowed_and_no_more(self, system):
        objects = [
            *two_queues(system),
            *several(4, system, "b", on="n", priority=9),
            *several(3, system, "a"),
        ]
        assert outcome(evicting(*objects)) == ("aa", "bb")
        assert outcome(Imported(gpu_node(), *objects)) == ("", "")

    def test_a_borrower_evicts_no_owner(self, system):
        running = [queued(system, "a", "x", 2, "n", priority=9), queued(system, "b", "y", 2, "n")]
        found = evicting(*two_queues(system), *running, queued(system, "a", "p", 1, priority=9))
        assert outcome(found) == ("", "")

    def test_priority_preempts_within_a_queue(self, system):
        running = [queued(system, "a", "x", 2, "n", priority=5), queued(system, "b", "y", 2, "n")]
        found = evicting(*two_queues(system), *running, queued(system, "a", "p", 2, priority=9))
        assert outcome(found) == ("p", "x")

    def test_priority_takes_nothing_from_another_borrower(self, system):
        running = [queued(system, "a", "x", 1, "n", priority=9), queued(system, "b", "y", 3, "n")]
        found = evicting(*two_queues(system), *running, queued(system, "a", "p", 2, priority=9))
        assert outcome(found) == ("", "")

    def test_a_pod_that_never_preempts_reclaims_nothing(self, system):
        pods = [
            queued(system, "b", "y", 4, "n"),
            queued(system, "a", "p", 1, preemptionPolicy="Never"),
        ]
        assert outcome(evicting(*two_queues(system), *pods)) == ("", "")


def borrowing(**fields):
    return LOWER | {"borrowWithinCohort": {"policy": "LowerPriority", **fields}}


@pytest.mark.parametrize(
    ("policy", "gpus", "priority", "evicts"),
    [
        ({}, 2, 9, False),
        (OWN, 2, 9, False),
        (ANY, 2, 0, True),
        (LOWER, 2, 5, False),
        (LOWER, 2, 6, True),
        (ANY, 3, 9, False),
        (borrowing(), 3, 9, True),
        (borrowing(), 3, 5, False),
        (borrowing(maxPriorityThreshold=5), 3, 9, True),
        (borrowing(maxPriorityThreshold=4), 3, 9, False),
    ],
)
@pytest.mark.parametrize("gates", [{}, {"schedulingGates": []}])
def test_kueues_policies_within_a_cohort(policy, gpus, priority, evicts, gates):
    queues = [*kueue_queue("a", preemption=policy, any=2), *kueue_queue("b", any=2)]
    pods = [
        queued("kueue", "b", "y", 4, "n", priority=5),
        queued("kueue", "a", "p", gpus, priority=priority, **gates),
    ]
    assert outcome(evicting(*queues, *pods)) == (("p", "y") if evicts else ("", ""))


@pytest.mark.parametrize(
    ("policy", "gpus", "evicted"), [({}, 2, ""), (ANY, 2, ""), (OWN, 2, "x"), (OWN, 3, "")]
)
def test_kueue_preempts_within_a_queue_only_by_policy_and_for_what_fits_it(policy, gpus, evicted):
    queues = [*kueue_queue("a", preemption=policy, any=2), *kueue_queue("b", any=2)]
    pods = [queued("kueue", "a", "x", 4, "n"), queued("kueue", "a", "p", gpus, priority=9)]
    assert outcome(evicting(*queues, *pods))[1] == evicted


def test_kueue_reclaims_nothing_from_another_cohort():
    queues = [*kueue_queue("a", "x", ANY, any=2), *kueue_queue("b", "y", any=2), cohort("y", any=2)]
    pods = [queued("kueue", "b", "y", 4, "n"), queued("kueue", "a", "p", 2, priority=9)]
    assert outcome(evicting(*queues, *pods)) == ("", "")


@pytest.mark.parametrize(("owed_to_y", "evicted"), [(0, "bb"), (4, "")])
def test_a_cohort_claims_its_own_quota_and_protects_it(owed_to_y, evicted):
    cohorts = [cohort("x", "top", any=2), cohort("y", "top", any=owed_to_y), cohort("top", any=2)]
    queues = [*kueue_queue("a", "x", ANY, any=0), *kueue_queue("b", "y", any=0)]
    pods = [*several(4, "kueue", "b", on="n"), queued("kueue", "a", "p", 2)]
    assert outcome(evicting(*cohorts, *queues, *pods))[1] == evicted


def test_a_queue_with_the_default_policy_does_not_stop_another_from_reclaiming():
    queues = [
        *kueue_queue("a", preemption=ANY, any=2),
        *kueue_queue("b", any=0),
        *kueue_queue("c", any=2),
    ]
    pods = [
        *several(4, "kueue", "b", on="n"),
        queued("kueue", "a", "a", 1),
        queued("kueue", "c", "c", 1, priority=9),
    ]
    found = evicting(*queues, *pods)
    assert outcome(found) == ("a", "b")
    assert found.warned(
        "ranked lower, so that no plan evicts what the scheduler would not (default/c)"
    )


@pytest.mark.parametrize("is_apart", [False, True])
def test_of_two_claims_that_clash_the_first_stands_and_the_other_is_named(is_apart):
    queues = [
        *kueue_queue("a", "x", ANY, any=2),
        *kueue_queue("b", "x", any=0),
        *kueue_queue("c", "y", ANY, any=2),
        *kueue_queue("d", "y", any=0),
    ]
    pods = [queued("kueue", "b", "b", 2, "m"), queued("kueue", "d", "d", 2, "n")]
    for name, pool, priority in (("a", "m", 9), ("c", "n", 0)):
        selector = {"pool": pool} if is_apart else {}
        pods.append(queued("kueue", name, name, 2, priority=priority, nodeSelector=selector))
    found = Imported(*(gpu_node(n, 2, pool=n) for n in "mn"), *queues, *pods, evict=True)
    assert outcome(found) == (("ac", "bd") if is_apart else ("a", "b"))
    assert found.warned("fewer victims than the scheduler allows") != is_apart


@pytest.mark.parametrize(("own", "lenders", "evicted"), [(4, 8, "y"), (1, 8, ""), (4, 0, "")])
def test_a_claim_needs_cpu_too_and_takes_none_for_cpu_alone(own, lenders, evicted):
    def quotas(gpus, cpu):
        return [{"name": GPU, "nominalQuota": gpus}, {"name": "cpu", "nominalQuota": cpu}]

    queues = [
        *kueue_queue("a", preemption=ANY, any=quotas(8, own)),
        *kueue_queue("b", any=quotas(1, 2)),
        *kueue_queue("c", any=quotas(0, lenders)),
    ]
    running = [
        queued("kueue", "b", "y", {GPU: 4, "cpu": 2}, "n"),
        queued("kueue", "c", "z", {"cpu": 4}, "n"),
    ]
    assert (
        outcome(evicting(*queues, *running, queued("kueue", "a", "p", {GPU: 2, "cpu": 2})))[1]
        == evicted
    )


def test_a_gang_is_reclaimed_whole_with_its_launcher():
    marks = {"annotations": {"kueue.x-k8s.io/workload": "w"}}
    gang = [pod("launcher", {"cpu": 1}, "n", **marks), pod("worker", {GPU: 4}, "n", **marks)]
    admitted = workload("w", "b", {GPU: 4}, granted={})
    assert outcome(
        evicting(*two_queues("kueue"), admitted, *gang, workload("p", "a", {GPU: 1}, 2))
    ) == ("pp", "lw")


@pytest.mark.parametrize(
    ("owed", "taken", "waiting", "expected"),
    [
        ({"x": 0, "y": 4}, "xy", 1, ("a", "y")),
        ({"x": 4, "y": 4}, "xy", 2, ("aa", "xy")),
        ({"x": 0, "y": 4}, "y", 1, ("a", "")),
    ],
)
def test_kueue_reclaims_on_the_flavor_that_has_the_quota(owed, taken, waiting, expected):
    pools = [
        each
        for n in "xy"
        for each in (node(n, {GPU: 4}, {PRODUCT: n}), flavor(n, nodeLabels={PRODUCT: n}))
    ]
    queues = [
        *kueue_queue("a", preemption=ANY, **owed),
        *kueue_queue("b", x=0, y=0),
        cohort("all", x=4 - owed["x"]),
    ]
    running = [queued("kueue", "b", name, 4, name) for name in taken]
    assert (
        outcome(Imported(*pools, *queues, *running, *several(waiting, "kueue", "a", 4), evict=True))
        == expected
    )


@pytest.mark.parametrize(
    ("owed_to_x", "owed_to_y", "evicted"),
    [(2, 2, "bb"), (2, 4, ""), (0, 2, ""), (-1, 2, "bb"), (2, -1, "")],
)
def test_kai_compares_departments(owed_to_x, owed_to_y, evicted):
    owed = {("x", ""): owed_to_x, ("y", ""): owed_to_y, ("a", "x"): 2, ("b", "y"): 1}
    queues = [kai_queue(*names, gpu={"quota": n, "limit": -1}) for names, n in owed.items()]
    assert (
        outcome(evicting(*queues, *several(4, "kai", "b", on="n"), queued("kai", "a", "p", 2)))[1]
        == evicted
    )


@pytest.mark.parametrize(("wait", "evicted"), [("0s", "y"), ("10m", "")])
def test_kai_keeps_a_pod_for_its_minimum_run_time(wait, evicted):
    top = kai_queue("top", spec={"reclaimMinRuntime": wait}, gpu=UNLIMITED)
    queues = [kai_queue(name, "top", gpu={"quota": 2, "limit": -1}) for name in "ab"]
    found = evicting(top, *queues, queued("kai", "b", "y", 4, "n"), queued("kai", "a", "p", 2))
    assert (outcome(found)[1], found.warned("minimum run time")) == (evicted, not evicted)


@pytest.mark.parametrize(
    ("spec", "size", "evicted"),
    [
        ({}, 1, "bb"),
        ({"reclaimable": False}, 1, ""),
        ({"guarantee": {"resource": {GPU: 2}}}, 1, "bb"),
        ({"guarantee": {"resource": {GPU: 2}}}, 4, ""),
    ],
)
def test_what_a_volcano_queue_gives_back(spec, size, evicted):
    queues = [volcano_queue("a", deserved={GPU: 2}), volcano_queue("b", deserved={GPU: 2}, **spec)]
    pods = [*several(4 // size, "volcano", "b", size, "n"), queued("volcano", "a", "p", 2)]
    assert outcome(evicting(*queues, *pods))[1] == evicted


def test_a_parents_capability_does_not_lower_what_a_volcano_queue_deserves():
    top, lower = (
        volcano_queue("top", capability={GPU: 2}),
        volcano_queue("b", parent="top", deserved={GPU: 4}),
    )
    pods = [*several(4, "volcano", "b", on="n"), queued("volcano", "a", "p", 2)]
    assert outcome(evicting(top, lower, volcano_queue("a", deserved={GPU: 2}), *pods)) == ("", "")


def test_volcano_queues_that_share_by_weight_give_nothing_back():
    queues = [volcano_queue("a", guarantee={"resource": {GPU: 2}}), volcano_queue("b")]
    pods = [*several(4, "volcano", "b", on="n"), queued("volcano", "a", "p", 2)]
    assert outcome(evicting(*queues, *pods)) == ("", "")


@pytest.mark.parametrize(
    ("marks", "evicted"), [({"runtime": json.dumps({GPU: "3"})}, "b"), ({"tree-id": "t"}, "")]
)
def test_koordinator_takes_back_only_above_runtime_and_in_one_tree(marks, evicted):
    quotas = [koordinator_quota("a", min={GPU: 2}), koordinator_quota("b", marks, min={GPU: 1})]
    pods = [*several(4, "koordinator", "b", on="n"), *several(2, "koordinator", "a")]
    assert outcome(evicting(*quotas, *pods))[1] == evicted


def test_no_queue_reclaims_where_gpus_are_unlike_shares():
    sliced = node("cut", {GPU: 4}, {f"{GPU}.replicas": "4"})
    running = [queued("kueue", "b", "y", 4, "n")]
    found = evicting(sliced, *two_queues("kueue"), *running, queued("kueue", "a", "p", 1))
    assert outcome(found) == ("", "") and found.warned("no queue in it reclaims")
