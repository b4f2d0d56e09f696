"""Topology spread: the groups that it becomes, and the order in which an export binds pods."""

import re
from collections import Counter

import pytest

from fragpack import InputError, InputWarning, Placement, Plan, export_kubernetes
from fragpack.model import Unplaced
from kubernetes_objects import GPU, HOSTNAME, REQUIRED, Imported, gpu_node, owned_by, pod, replicas

WEB = {"app": "web"}
NODES = [gpu_node(name, zone=name[0]) for name in ("a1", "a2", "b1", "c1")]
ZONES = {"label": "zone", "max_skew": 1}
IGNORE = {"nodeAffinityPolicy": "Ignore"}
GANG = {
    "labels": WEB | {"kueue.x-k8s.io/pod-group-name": "g"},
    "annotations": {"kueue.x-k8s.io/pod-group-total-count": "2"},
}


def over(label="zone", **fields):
    return {"topologyKey": label, "labelSelector": {"matchLabels": WEB}, **fields}


def web(name, *rules, labels=WEB, **fields):
    rules = list(rules or [over()])
    return pod(
        name,
        labels=labels,
        metadata=owned_by("ReplicaSet"),
        topologySpreadConstraints=rules,
        **fields,
    )


def several(count, *rules, **fields):
    return [web(f"w{number}", *rules, **fields) for number in range(count)]


def zones(found):
    return "".join(sorted(host[0] for host in found.placed().values()))


def test_a_zone_without_room_holds_the_others_back():
    nodes = [*NODES[:3], gpu_node("c1", 0, zone="c")]
    found = Imported(*nodes, *several(4, asks={GPU: 1}), strict=True)
    assert (found.rules(), zones(found)) == ([{"spread": ZONES}], "ab")


def test_running_pods_count_with_or_without_the_rule():
    found = Imported(*NODES, pod("old", on="a1", labels=WEB), web("r", on="b1"), web("w"))
    assert zones(found) == "c"
    assert found.is_pinned("old") and not found.is_pinned("r")


def test_terminating_pods_other_namespaces_and_other_revisions_do_not_count():
    rule = over(matchLabelKeys=["hash"])
    new = WEB | {"hash": "new"}
    found = Imported(
        *NODES,
        pod("ending", on="a1", labels=new, metadata={"deletionTimestamp": "2026-01-01T00:00:00Z"}),
        pod("far", on="a1", labels=new, metadata={"namespace": "other"}),
        web("old", rule, on="a1", labels=WEB | {"hash": "old"}),
        *several(3, rule, labels=new),
        strict=True,
    )
    assert zones(found) == "abc"


def test_a_pod_on_a_node_that_does_not_count_is_not_counted():
    nodes = [gpu_node(name, zone=name[0], pool=name[1]) for name in ("a1", "a2", "b1")]
    found = Imported(
        *nodes, pod("old", on="a2", labels=WEB), *several(2, nodeSelector={"pool": "1"})
    )
    assert (found["old"].group, found.is_pinned("old"), zones(found)) == (None, True, "ab")


@pytest.mark.parametrize(
    ("rule", "spec", "placed"),
    [
        (over(), {}, "ab"),
        (over(nodeTaintsPolicy="Honor"), {}, "aabb"),
        (over(), {"nodeSelector": {"pool": "own"}}, "aabb"),
        (over(**IGNORE), {"nodeSelector": {"pool": "own"}}, "ab"),
        (over(nodeTaintsPolicy="Honor", minDomains=3, **IGNORE), {}, "ab"),
        (over(nodeTaintsPolicy="Honor", minDomains=2, **IGNORE), {}, "aabb"),
    ],
)
def test_which_domains_count(rule, spec, placed):
    tainted = gpu_node("c1", zone="c")
    tainted["spec"]["taints"] = [{"key": "k", "effect": "NoSchedule"}]
    nodes = [gpu_node(f"{zone}1", zone=zone, pool="own") for zone in "ab"]
    found = Imported(*nodes, tainted, gpu_node("none"), *several(4, rule, **spec), strict=True)
    assert zones(found) == placed


def test_a_pinned_pod_under_min_domains_sees_only_its_own_node():
    found = Imported(*NODES, *several(6, over(minDomains=2)))
    assert found.rules() == [{"spread": ZONES, "max_per_machine": 1}]
    assert found.warned("read more strictly")


def test_a_pod_that_a_plan_pinned_is_still_a_peer():
    marks = {"annotations": {"fragpack/pinned-by-plan": "true"}, "nodeSelector": {HOSTNAME: "a1"}}
    found = Imported(*NODES, web("r", on="a1", **marks), *several(2), strict=True)
    assert (zones(found), found.is_pinned("r")) == ("bc", False)


@pytest.mark.parametrize("rules", [(over(), over(HOSTNAME)), (over(HOSTNAME), over())])
def test_zones_and_nodes_together(rules):
    found = Imported(*NODES, *several(6, *rules))
    assert found.rules() == [{"spread": ZONES, "max_per_machine": 1}]
    assert zones(found) == "aabc"


def test_a_gang_spreads():
    found = Imported(*NODES, *several(2, **GANG), strict=True)
    assert found.rules() == [{"min_placed": 2, "spread": ZONES}]


@pytest.mark.parametrize(
    ("pods", "cause"),
    [
        ([web("w0", labels={})], "leaves out the pod itself"),
        ([web("w0"), pod("other", labels=WEB)], "counts pods with other rules"),
        ([web("w0"), web("w1", over(maxSkew=2))], "counts pods with other rules"),
        ([web("w0"), web("w1", nodeSelector={"zone": "a"})], "counts pods with other rules"),
        (
            [web("w0"), pod("r", on="a1", labels=WEB, priorityClassName="system-node-critical")],
            "counts pods with other rules",
        ),
        ([web("w0", over(), over("rack"))], "over several labels"),
        ([*several(2, **GANG), web("w2")], "other pods than its gang"),
    ],
)
def test_a_spread_that_no_group_states_is_withheld(pods, cause):
    assert cause in Imported(*NODES, *pods)["w0"].withheld


def test_a_wish_keeps_pods_apart_and_holds_none_back():
    wish = over(whenUnsatisfiable="ScheduleAnyway")
    found = Imported(*NODES, *several(6, wish), strict=True)
    assert (found.rules(), zones(found)) == ([{"apart_labels": ["zone"]}], "aabbcc")
    assert zones(Imported(NODES[0], *several(3, wish))) == "aaa"


def test_a_wish_never_displaces_a_gang():
    wish = over(whenUnsatisfiable="ScheduleAnyway")
    found = Imported(*NODES, *several(2, wish, **GANG), web("w2", wish), strict=True)
    assert found.rules() == [{"min_placed": 2}]
    assert found.warned("3 pods with a ScheduleAnyway spread that no group can state")


@pytest.mark.parametrize(
    ("cards", "pods", "counts"),
    [
        ((4, 4, 4), 3, [1, 1, 1]),
        ((4, 4, 4), 4, [1, 1, 2]),
        ((4, 4, 2), 20, [2, 3, 3]),
        ((4, 4, 0), 4, [1, 1]),
    ],
)
def test_spread_over_hostnames(cards, pods, counts):
    rule = {"maxSkew": 1, "topologyKey": HOSTNAME, "labelSelector": {"matchLabels": {"a": "s"}}}
    nodes = [gpu_node(f"n{number}", own) for number, own in enumerate(cards)]
    found = Imported(
        *nodes,
        replicas("s", pods, {GPU: 1}, labels={"a": "s"}, topologySpreadConstraints=[rule]),
        strict=True,
    )
    assert sorted(Counter(found.placed().values()).values()) == counts


def test_a_node_that_a_neighbour_rules_out_still_counts_in_a_spread():
    rule = {"topologyKey": HOSTNAME, "labelSelector": {"matchLabels": {"a": "web"}}}
    guard = pod("guard", on="a", affinity={"podAntiAffinity": {REQUIRED: [rule]}})
    spread = replicas("s", 4, labels={"a": "web"}, topologySpreadConstraints=[rule])
    found = Imported(*map(gpu_node, "abc"), guard, spread)
    assert sorted(found.placed().values()) == ["b", "c"]


def test_no_namespace_and_the_default_one_are_the_same():
    rule = {"topologyKey": HOSTNAME, "labelSelector": {}}
    pods = [
        pod(name, metadata=metadata, topologySpreadConstraints=[rule])
        for name, metadata in [("p", {}), ("q", {"namespace": ""}), ("r", {"namespace": "default"})]
    ]
    assert Imported(*map(gpu_node, "abc"), *pods, strict=True).rules() == [{"max_per_machine": 1}]


def plan_of(found, moves=(), **hosts):
    def spots(pairs):
        return [Placement(job=f"default/{name}", machine=host) for name, host in pairs]

    out = [job.id for job in found.instance.jobs if job.id.removeprefix("default/") not in hosts]
    return Plan(
        placements=spots(hosts.items()),
        moves=spots(moves),
        unplaced=[Unplaced(job=id) for id in out],
    )


def test_pods_are_released_into_the_emptiest_zone_first():
    found = Imported(*NODES, web("r", on="a1"), *several(5))
    plan = plan_of(found, w0="a2", w1="b1", w2="b1", w3="c1", w4="c1")
    script = export_kubernetes(found.instance, plan, script=True)
    assert re.findall(r"  place default (\w+)", script) == ["w1", "w3", "w0", "w2", "w4"]


@pytest.mark.parametrize(
    ("when", "checked"), [("DoNotSchedule", ["a1", "b1"]), ("ScheduleAnyway", ["b1"])]
)
def test_the_script_checks_the_nodes_of_peers_only_for_a_rule_that_binds(when, checked):
    rule = over(whenUnsatisfiable=when)
    found = Imported(*NODES, web("r", rule, on="a1"), web("w", rule))
    script = export_kubernetes(found.instance, plan_of(found, w="b1"), script=True)
    assert re.findall(r"  expect_node (\w+)", script) == checked


def test_a_pod_is_not_pinned_on_the_strength_of_pods_that_do_not_exist():
    manifest = replicas("m", 2, labels=WEB, topologySpreadConstraints=[over()])
    found = Imported(*NODES, *several(2), manifest)
    plan = plan_of(found, w0="a1", w1="a2", **{"m-0": "b1", "m-1": "c1"})
    with pytest.warns(InputWarning) as said:
        script = export_kubernetes(found.instance, plan, script=True)
    assert re.findall(r"  place default (\w+)", script) == ["w0"]
    assert "holds only with pods that are not placed (default/w1)" in str(said[0].message)


@pytest.mark.parametrize(
    ("rule", "spec", "is_checked"),
    [(over(), {}, False), (over(**IGNORE), {}, True), (over(), {"schedulerName": "volcano"}, True)],
)
def test_a_move_that_the_scheduler_would_refuse_at_its_turn_is_refused(rule, spec, is_checked):
    pods = [web(f"r{host}", rule, on=host, **spec) for host in ("a1", "b1", "c1")]
    found = Imported(*NODES, *pods)
    instance = found.with_moves_allowed()
    within_zone = plan_of(found, [("ra1", "a2")])
    assert "  move default ra1" in export_kubernetes(instance, within_zone, script=True)
    swap = plan_of(found, [("ra1", "b1"), ("rb1", "a1")])
    if is_checked:
        with pytest.raises(InputError, match=r"topology spread.* --pin default/ra1$"):
            export_kubernetes(instance, swap, script=True)
    else:
        assert export_kubernetes(instance, swap, script=True).count("  move default") == 2
