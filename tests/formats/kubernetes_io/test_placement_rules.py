"""Where a pod may go: taints, selectors, affinity and volumes, and what is withheld."""

import pytest

from fragpack.model import InputError
from kubernetes_objects import (
    GPU,
    HOSTNAME,
    REQUIRED,
    Imported,
    container,
    gpu_node,
    kind_of,
    node,
    owned_by,
    pod,
    replicas,
)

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


def peers(kind, key=HOSTNAME, app="web"):
    return {kind: {REQUIRED: [{"topologyKey": key, "labelSelector": {"matchLabels": {"a": app}}}]}}


def test_affinity_among_replicas_joins_their_gang_in_one_group():
    rules = peers("podAntiAffinity") | peers("podAffinity", "zone")
    members = [pod(name, labels={"a": "web"} | GANG["labels"], affinity=rules) for name in "pq"]
    found = Imported(node(), pod_group(minMember=2), *members, strict=True)
    [group] = found.instance.groups
    assert (group.min_placed, group.max_per_machine, group.same_label) == (2, 1, "zone")


def test_a_running_pods_anti_affinity_keeps_other_pods_out_of_its_domain():
    guard = pod("guard", on="a", affinity=peers("podAntiAffinity", "zone"))
    found = Imported(*NODES, guard, pod(labels={"a": "web"}), pod("other"))
    assert (found.hosts_of("p"), found.hosts_of("other")) == (set("bcd"), set("abcd"))
    assert found["guard"].withheld
    assert not found.instance.groups


def test_a_manifest_is_assumed_to_tolerate_the_taint_of_its_resource():
    host = node(room={GPU: 2}, taints=[{"key": GPU, "value": "present", "effect": "NoSchedule"}])
    found = Imported(host, replicas("w", 1, {GPU: 1}), replicas("cpu", 1), pod("live", {GPU: 1}))
    assert [found.hosts_of(name) for name in ("w-0", "cpu-0", "live")] == [{"n"}, set(), set()]
    assert found.warned("1 pending pod assumed to get a toleration")


def test_a_manifest_gets_what_its_runtime_class_adds():
    runtime = kind_of(
        "RuntimeClass",
        "vm",
        overhead={"podFixed": {"cpu": 1}},
        scheduling={"nodeSelector": {"zone": "2"}},
    )
    found = Imported(
        *NODES, runtime, replicas("w", 1, {"cpu": 1}, runtimeClassName="vm"), strict=True
    )
    assert (found.hosts_of("w-0"), found["w-0"].cpu_units) == ({"b"}, 2000)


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


@pytest.mark.parametrize(
    ("mode", "is_withheld"), [("WaitForFirstConsumer", False), ("Immediate", True)]
)
def test_a_volume_that_is_yet_to_be_made(mode, is_withheld):
    zones = [{"matchLabelExpressions": [{"key": "zone", "values": ["1"]}]}]
    made_by = kind_of("StorageClass", "fast", volumeBindingMode=mode, allowedTopologies=zones)
    claim = kind_of("PersistentVolumeClaim", "data", spec={"storageClassName": "fast"})
    found = Imported(*NODES, pod(**CLAIMS), claim, made_by)
    assert bool(found["p"].withheld) == is_withheld
    assert is_withheld or found.hosts_of("p") == {"a"}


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
        ({"schedulingGates": [{"name": "kueue.x-k8s.io/admission"}]}, "scheduling gates"),
        ({"resourceClaims": [{"name": "gpu"}]}, "DRA resource claims"),
        ({"annotations": {"nvidia.com/use-gpuuuid": "x"}}, "the annotation nvidia.com/use-gpuuuid"),
        ({"asks": {"aliyun.com/gpu-mem": 3}}, "aliyun.com/gpu-mem"),
        (CLAIMS, "a volume claim"),
        ({"volumes": [{"name": "d", "iscsi": {"lun": 1}}]}, "the field spec.volumes.iscsi"),
        ({"placementOfTomorrow": {"a": 1}}, "the field spec.placementOfTomorrow"),
        ({"affinity": {"rackAffinity": {"a": 1}}}, "the field spec.affinity.rackAffinity"),
        ({"asks": {"example.com/fpga": 1}}, "example.com/fpga, a resource that no node offers"),
        ({"labels": {"example.com/gang-name": "g"}}, "the label example.com/gang-name"),
        *(
            ({"annotations": {key: "x"}}, f"the annotation {key}")
            for key in (
                "kueue.x-k8s.io/rule-of-tomorrow",
                "volcano.sh/vgpu-podgroup-policy",
                "leaderworkerset.sigs.k8s.io/exclusive-topology",
            )
        ),
        (GANG, "a PodGroup's networkTopology"),
    ],
)
def test_a_pod_with_a_rule_that_is_not_modelled_is_withheld(fields, rule):
    objects = [
        node(room={"aliyun.com/gpu-mem": 8}),
        pod_group(networkTopology={"mode": "hard"}),
        *(pod(name, on=host, **fields) for name, host in [("p", None), ("q", None), ("r", "n")]),
    ]
    found = Imported(*objects, evict=True)
    assert found.warned(f"not modelled: 2 pending pods with {rule}")
    assert found.warned(f"not modelled: 1 running pod with {rule}")
    assert all(rule in found[name].withheld for name in "pqr")
    assert found.is_pinned("r")
    assert not found["r"].preemptible
    what_if = Imported(*objects, plan_withheld=True)
    assert not any(what_if[name].withheld for name in "pqr")
    with pytest.raises(InputError, match=f"dump: not modelled: 2 pending pods with {rule}"):
        Imported(*objects, strict=True)


@pytest.mark.parametrize("resources", [{"limit": {GPU: 1}}, {GPU: 1}])
def test_a_misspelt_request_is_not_taken_for_none(resources):
    found = Imported(gpu_node(), replicas("w", 1, containers=[{"resources": resources}]))
    assert "the field spec.containers.resources." in found["w-0"].withheld


def test_a_gang_is_withheld_whole_and_still_holds_its_room():
    members = [
        pod("p", {GPU: 1}, newRule="x", **GANG),
        pod("q", **GANG),
        pod("r", {GPU: 4}, "n", **GANG),
    ]
    found = Imported(
        gpu_node(), pod_group(minMember=3), *members, pod("other", {GPU: 1}), pod("cpu")
    )
    assert all("spec.newRule" in found[name].withheld for name in "pqr")
    assert found.placed() == {"cpu": "n"}


def test_a_node_where_the_scheduler_is_making_room_takes_nothing_else():
    found = Imported(node("a"), node("b"), pod("first", status={"nominatedNodeName": "a"}), pod())
    assert (bool(found["first"].withheld), found.hosts_of("p")) == (True, {"b"})


def test_ordinary_pods_are_not_withheld():
    usual = (
        "kubectl.kubernetes.io/restartedAt prometheus.io/scrape sidecar.istio.io/status "
        "cni.projectcalico.org/podIP k8s.v1.cni.cncf.io/networks kubernetes.io/psp "
        "vault.hashicorp.com/agent-inject nvidia.com/last-applied-hash example.com/organization"
    )
    kinds = ("emptyDir", "configMap", "secret", "projected", "hostPath", "nfs", "downwardAPI")
    fields = {
        "annotations": dict.fromkeys(usual.split(), "x"),
        "asks": {"ephemeral-storage": "1Gi", "rdma/hca": 1},
        "volumes": [{"name": kind, kind: {"path": "/var/log"}} for kind in kinds],
        "initContainers": [container(restartPolicy="Always")],
        "runtimeClassName": "nvidia",
        "securityContext": {"runAsUser": 1},
    }
    daemon = pod(
        "daemon",
        on="n",
        metadata=owned_by("DaemonSet"),
        containers=[container(ports=[{"hostPort": 80}])],
    )
    found = Imported(
        node(room={"ephemeral-storage": "9Gi", "rdma/hca": 9}),
        pod(**fields),
        pod("r", on="n", **fields),
        daemon,
        strict=True,
    )
    assert (found["p"].withheld, found["r"].withheld, found.warnings) == (None, None, [])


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
