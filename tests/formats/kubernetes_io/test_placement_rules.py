"""Where a pod may go: taints, selectors, affinity, gangs, and the rules that are only named."""

import pytest

from fragpack.model import InputError
from kubernetes_objects import HOSTNAME, REQUIRED, Imported, container, kind_of, node, pod

NODES = [
    node("a", labels={"zone": "1", "disk": "ssd"}),
    node("b", labels={"zone": "2"}),
    node("c", labels={"zone": "x"}),
    node("d"),
]


def need(key, operator, *values):
    return {"key": key, "operator": operator, "values": list(values)}


def term(*needs):
    return {"matchExpressions": list(needs)}


def affinity(*terms):
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": list(terms)}}}


@pytest.mark.parametrize(
    ("terms", "hosts"),
    [
        ([term(need("zone", "In", "1", "2"))], "ab"),
        ([term(need("zone", "In", *map(str, range(2, 50))))], "b"),
        ([term(need("zone", "In", "1", "2"), need("zone", "In", "2", "x"))], "b"),
        ([term(need("zone", "In", "1"), need("zone", "In", "2"))], ""),
        ([term(need("zone", "NotIn", "1"))], "bcd"),
        ([term(need("zone", "Exists"), need("disk", "DoesNotExist"))], "bc"),
        ([term(need("zone", "Gt", "1"))], "b"),
        ([term(need("zone", "Lt", "2"))], "a"),
        ([term(need("disk", "Exists")), term(need("zone", "In", "x"))], "ac"),
        ([{"matchFields": [need("metadata.name", "In", "d")]}], "d"),
        ([{"matchFields": [need("metadata.name", "NotIn", "d")]}], "abc"),
        ([{}, term(need("disk", "Exists"))], "a"),
        ([{}], ""),
        ([], ""),
    ],
)
def test_required_node_affinity(terms, hosts):
    assert Imported(*NODES, pod(affinity=affinity(*terms))).hosts_of("p") == set(hosts)


@pytest.mark.parametrize("rule", [need("zone", "Exists"), need("zone", "In", "1", "2")])
def test_the_node_selector_applies_as_well(rule):
    found = Imported(*NODES, pod(nodeSelector={"zone": "2"}, affinity=affinity(term(rule))))
    assert found.hosts_of("p") == {"b"}


def test_replicas_share_one_label_and_running_pods_keep_their_rules():
    rule = affinity(term(need("zone", "NotIn", "1")))
    found = Imported(*NODES, pod("p", affinity=rule), pod("q", on="b", affinity=rule))
    assert found["p"].selector == found["q"].selector == {"fragpack/affinity-1": ["true"]}


@pytest.mark.parametrize(
    ("tolerations", "hosts"),
    [
        ([], {"prefer"}),
        ([{"operator": "Exists"}], {"prefer", "schedule", "execute"}),
        ([{"key": "k", "operator": "Exists"}], {"prefer", "schedule", "execute"}),
        ([{"key": "k", "value": "5"}], {"prefer", "schedule", "execute"}),
        ([{"key": "k", "value": "6"}, {"key": "other", "operator": "Exists"}], {"prefer"}),
        ([{"operator": "Exists", "effect": "NoExecute"}], {"prefer", "execute"}),
        ([{"key": "k", "operator": "Gt", "value": "4"}], {"prefer", "schedule", "execute"}),
        ([{"key": "k", "operator": "Lt", "value": "4"}], {"prefer"}),
    ],
)
def test_taints(tolerations, hosts):
    effects = {"prefer": "PreferNoSchedule", "schedule": "NoSchedule", "execute": "NoExecute"}
    nodes = [node(n, taints=[{"key": "k", "value": "5", "effect": e}]) for n, e in effects.items()]
    assert Imported(*nodes, pod(tolerations=tolerations)).hosts_of("p") == hosts


def test_cordoned_and_unready_nodes_take_nothing():
    states = ("True", "False", "Unknown")
    nodes = [node(s, status={"conditions": [{"type": "Ready", "status": s}]}) for s in states]
    found = Imported(*nodes, node("cordoned", unschedulable=True), pod())
    assert found.hosts_of("p") == {"True"}
    assert found.warnings == ["2 nodes not ready: closed to new pods (False, Unknown)"]


def pod_group(**spec):
    return kind_of("PodGroup", "g", apiVersion="scheduling.x-k8s.io/v1alpha1", spec=spec)


GANG = {"labels": {"scheduling.x-k8s.io/pod-group": "g"}}
KUEUE = {
    "labels": {"kueue.x-k8s.io/pod-group-name": "g"},
    "annotations": {"kueue.x-k8s.io/pod-group-total-count": "2"},
}


@pytest.mark.parametrize(
    ("member", "groups"),
    [
        (GANG, [pod_group(minMember=2)]),
        ({"annotations": {"scheduling.k8s.io/group-name": "g"}}, [pod_group(minMember=2)]),
        ({"annotations": {"pod-group-name": "g"}}, [pod_group(minMember=2)]),
        (KUEUE, []),
        (
            {"schedulingGroup": {"podGroupName": "g"}},
            [pod_group(schedulingPolicy={"gang": {"minCount": 2}})],
        ),
    ],
)
def test_gangs(member, groups):
    members = [pod("p", **member), pod("q", **member), pod("r", on="n", **member)]
    found = Imported(node(), *members, pod("other"), *groups)
    assert [(group.id, group.min_placed) for group in found.instance.groups] == [("default/g", 2)]
    assert [found[name].group for name in ("p", "r", "other")] == ["default/g", "default/g", None]
    assert not found.warnings


def test_a_gang_without_its_pod_group_is_all_or_nothing():
    found = Imported(node(), *(pod(name, **GANG) for name in "pqr"))
    assert found.instance.groups[0].min_placed == 3
    assert found.warned("1 gang without a PodGroup")


def test_a_gang_below_its_minimum_waits_unless_members_have_finished():
    objects = [node(), pod_group(minMember=2), pod(**GANG)]
    assert Imported(*objects).hosts_of("p") == set()
    assert Imported(*objects).warned("fewer pods than its minimum")
    done = pod("done", on="n", status={"phase": "Succeeded"}, **GANG)
    assert Imported(*objects, done).hosts_of("p") == {"n"}


def peers(kind, key=HOSTNAME, app="web"):
    return {kind: {REQUIRED: [{"topologyKey": key, "labelSelector": {"matchLabels": {"a": app}}}]}}


def test_affinity_among_replicas_joins_their_gang_in_one_group():
    rules = peers("podAntiAffinity") | peers("podAffinity", "zone")
    members = [pod(name, labels={"a": "web"} | GANG["labels"], affinity=rules) for name in "pq"]
    found = Imported(node(), pod_group(minMember=2), *members, strict=True)
    [group] = found.instance.groups
    assert (group.min_placed, group.max_per_machine, group.same_label) == (2, 1, "zone")


def test_anti_affinity_that_reaches_other_pods_is_not_passed_off_as_a_group():
    guard = pod("guard", on="n", labels={"a": "web"}, affinity=peers("podAntiAffinity"))
    found = Imported(node(), guard, pod(labels={"a": "web"}))
    assert not found.instance.groups
    assert found.warned("not modelled: 1 running pod whose anti-affinity keeps others away")


CLAIMS = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}


def storage(mode):
    claim = kind_of(
        "PersistentVolumeClaim", "data", spec={"volumeName": "v", "accessModes": [mode]}
    )
    where = {"required": {"nodeSelectorTerms": [term(need("zone", "In", "2"))]}}
    return claim, kind_of("PersistentVolume", "v", spec={"nodeAffinity": where})


def test_a_volume_keeps_its_pod_in_its_zone():
    found = Imported(*NODES, pod(**CLAIMS), *storage("ReadWriteOnce"), strict=True)
    assert found.hosts_of("p") == {"b"}


@pytest.mark.parametrize(("mode", "named"), [("ReadWriteOnce", True), ("ReadWriteMany", False)])
def test_a_shared_volume_for_one_node_is_named(mode, named):
    found = Imported(*NODES, pod("p", **CLAIMS), pod("q", **CLAIMS), *storage(mode))
    assert found.warned("2 pending pods with a shared volume") == named


@pytest.mark.parametrize(
    ("fields", "rule"),
    [
        ({"affinity": peers("podAffinity", app="db")}, "pod affinity"),
        ({"affinity": peers("podAntiAffinity", "zone")}, "pod anti-affinity"),
        (
            {"topologySpreadConstraints": [{"whenUnsatisfiable": "DoNotSchedule"}]},
            "topology spread",
        ),
        ({"containers": [container(ports=[{"hostPort": 80}])]}, "host ports"),
        (
            {"hostNetwork": True, "containers": [container(ports=[{"containerPort": 1}])]},
            "host ports",
        ),
        ({"schedulingGates": [{"name": "kueue.x-k8s.io/admission"}]}, "scheduling gates"),
        ({"resourceClaims": [{"name": "gpu"}]}, "DRA resource claims"),
        ({"annotations": {"nvidia.com/use-gpuuuid": "x"}}, "the annotation nvidia.com/use-gpuuuid"),
        ({"asks": {"aliyun.com/gpu-mem": 3}}, "aliyun.com/gpu-mem"),
        (CLAIMS, "a volume claim"),
        (GANG, "a PodGroup's networkTopology"),
    ],
)
def test_an_unmodelled_rule_is_counted_pins_running_pods_and_fails_when_strict(fields, rule):
    objects = [
        node(room={"aliyun.com/gpu-mem": 8}),
        pod_group(networkTopology={"mode": "hard"}),
        *(pod(name, on=host, **fields) for name, host in [("p", None), ("q", None), ("r", "n")]),
    ]
    found = Imported(*objects)
    assert found.warned(f"not modelled: 2 pending pods with {rule}")
    assert found.warned(f"1 running pod kept in place because of {rule}")
    assert found.is_pinned("r")
    with pytest.raises(InputError, match=f"dump: not modelled: 2 pending pods with {rule}"):
        Imported(*objects, strict=True)


def test_preferences_and_our_own_gate_restrict_nothing():
    found = Imported(
        node(),
        pod(
            affinity={"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{}]}},
            topologySpreadConstraints=[{"whenUnsatisfiable": "ScheduleAnyway"}],
            schedulingGates=[{"name": "fragpack/plan"}],
            containers=[container(ports=[{"containerPort": 80}])],
        ),
    )
    assert (found.hosts_of("p"), found.warnings) == ({"n"}, [])
