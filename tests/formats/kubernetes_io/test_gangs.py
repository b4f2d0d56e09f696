"""The backlog, and the gangs of each scheduler."""

import json

import pytest

from kubernetes_objects import GPU, Imported, api_object, gpu_node, kind_of, owned_by, pod, template

KUEUE = "kueue.x-k8s.io/"
RACKS = [gpu_node(name, rack=name[0], zone="z") for name in ("a1", "a2", "b1", "b2")]
NODE = {GPU: 4}


def pods(count, stem="p", **fields):
    return [pod(f"{stem}{number}", NODE, **fields) for number in range(count)]


def pod_group(api="scheduling.x-k8s.io", name="g", annotations=(), **spec):
    return api_object(f"{api}/v1", "PodGroup", name, spec, annotations=dict(annotations))


def kai(**spec):
    return pod_group("scheduling.run.ai", **spec)


def volcano(**spec):
    return pod_group("scheduling.volcano.sh", **spec)


def native(name="g", least=2, **spec):
    return pod_group(
        "scheduling.k8s.io", name, schedulingPolicy={"gang": {"minCount": least}}, **spec
    )


GANG = {"labels": {"scheduling.x-k8s.io/pod-group": "g"}}
OF_VOLCANO = {"annotations": {"scheduling.k8s.io/group-name": "g"}}
OF_NATIVE = {"schedulingGroup": {"podGroupName": "g"}}
KOORDINATOR = "gang.scheduling.koordinator.sh/"


def of_kai(sub_group=None):
    labels = {"kai.scheduler/subgroup-name": sub_group} if sub_group else {}
    return {"annotations": {"pod-group-name": "g"}, "labels": labels}


def of_yunikorn(name, **minimums):
    groups = json.dumps([{"name": key, "minMember": n} for key, n in minimums.items()])
    marks = {"yunikorn.apache.org/task-group-name": name, "yunikorn.apache.org/task-groups": groups}
    return {"annotations": marks, "labels": {"applicationId": "g"}}


@pytest.mark.parametrize(
    ("member", "others"),
    [
        (GANG, [pod_group(minMember=2)]),
        (OF_VOLCANO, [volcano(minMember=2)]),
        (of_kai(), [kai(minMember=2)]),
        (
            of_kai("w"),
            [kai(minSubGroup=1, subGroups=[{"name": "w", "minMember": 2}], topologyConstraint={})],
        ),
        (
            {
                "labels": {f"{KUEUE}pod-group-name": "g"},
                "annotations": {f"{KUEUE}pod-group-total-count": "2"},
            },
            [],
        ),
        (OF_NATIVE, [native()]),
        (
            {"workloadRef": {"name": "w", "podGroup": "g"}},
            [
                api_object(
                    "scheduling.k8s.io/v1alpha1",
                    "Workload",
                    "w",
                    {"podGroups": [{"name": "g", "policy": {"gang": {"minCount": 2}}}]},
                )
            ],
        ),
        ({"annotations": {f"{KOORDINATOR}name": "g", f"{KOORDINATOR}min-available": "2"}}, []),
        (of_yunikorn("w", w=2), []),
    ],
)
def test_each_form_of_a_gang(member, others):
    found = Imported(gpu_node(), *pods(3, **member), pod("other"), *others)
    assert (found.rules(), found.warnings) == ([{"min_placed": 2}], [])
    assert (found["p0"].group, found["other"].group) == (found.instance.groups[0].id, None)
    alone = Imported(gpu_node(), *pods(1, **member), *others)
    assert "fewer pods than its minimum" in alone["p0"].withheld


@pytest.mark.parametrize("member", [GANG, {"workloadRef": {"name": "w", "podGroup": "g"}}])
def test_a_gang_without_its_object_is_all_or_nothing(member):
    found = Imported(gpu_node(), *pods(3, **member))
    assert (found.rules(), found.placed()) == ([{"min_placed": 3}], {})
    assert found.warned("in the dump: all pods or none")


def test_members_that_have_succeeded_count_towards_the_minimum():
    done = pod("done", on="n", status={"phase": "Succeeded"}, **GANG)
    assert Imported(gpu_node(), pod_group(minMember=2), pod(**GANG), done).placed() == {"p": "n"}


def job(count, labels=(), annotations=(), own=(), **metadata):
    spec = {
        "suspend": True,
        "parallelism": count,
        "template": template(NODE, annotations=annotations),
    }
    labels = {f"{KUEUE}queue-name": "q", **dict(labels)}
    return api_object(
        "batch/v1", "Job", "j", spec, labels=labels, annotations=dict(own), uid="1", **metadata
    )


def workload(*pod_sets, status=(), **spec):
    spec = {"podSets": list(pod_sets), **spec}
    return api_object(
        f"{KUEUE}v1beta2", "Workload", "w", spec, status, uid="2", **owned_by("Job", "j")
    )


def pod_set(name="main", count=2, **fields):
    return {"name": name, "count": count, "template": template(NODE), **fields}


@pytest.mark.parametrize(
    ("queued", "rules", "placed"),
    [
        (job(5), {"min_placed": 5}, 0),
        (job(5, own={f"{KUEUE}job-min-parallelism": "3"}), {"min_placed": 3}, 4),
        (
            job(3, annotations={f"{KUEUE}podset-required-topology": "rack"}),
            {"min_placed": 3, "same_label": "rack"},
            0,
        ),
        (
            job(3, annotations={f"{KUEUE}podset-preferred-topology": "rack"}),
            {"min_placed": 3, "near_labels": ["rack"]},
            3,
        ),
        (
            job(
                3,
                annotations={
                    f"{KUEUE}podset-slice-required-topology": "rack",
                    f"{KUEUE}podset-slice-size": "3",
                },
            ),
            {"min_placed": 3, "segment": {"label": "rack", "size": 3}},
            0,
        ),
        (workload(pod_set(count=5, minCount=2)), {"min_placed": 2}, 4),
        (workload(pod_set("leader", 1), pod_set("workers", 4)), {"min_placed": 5}, 0),
        (
            workload(
                pod_set(
                    count=4,
                    topologyRequest={
                        "required": "zone",
                        "podSetSliceRequiredTopology": "rack",
                        "podSetSliceSize": 2,
                    },
                )
            ),
            {"min_placed": 4, "same_label": "zone", "segment": {"label": "rack", "size": 2}},
            4,
        ),
    ],
)
def test_kueues_backlog(queued, rules, placed):
    found = Imported(*RACKS, queued, strict=True)
    assert (found.rules(), len(found.placed())) == ([rules], placed)


def test_a_suspended_job_and_its_workload_count_once():
    found = Imported(*RACKS, job(2), workload(pod_set(), priority=70))
    assert [(each.id, each.rank) for each in found.instance.jobs] == [
        ("default/w-0", 70),
        ("default/w-1", 70),
    ]


@pytest.mark.parametrize(
    "gone",
    [
        workload(pod_set(), status={"admission": {"clusterQueue": "q"}}),
        workload(pod_set(), status={"conditions": [{"type": "Finished", "status": "True"}]}),
        workload(pod_set(), active=False),
    ],
    ids=["admitted", "finished", "inactive"],
)
def test_only_a_waiting_workload_adds_pods(gone):
    assert Imported(*RACKS, gone).instance.jobs == []


def test_an_admitted_workloads_pods_are_evicted_together_and_never_moved():
    admitted = workload(
        pod_set(minCount=1), status={"admission": {"clusterQueue": "q"}}, priority=7
    )
    running = [pod(f"p{n}", NODE, f"a{n}", metadata=owned_by("Job", "j")) for n in (1, 2)]
    found = Imported(*RACKS, admitted, *running, evict=True)
    assert found.rules() == [{"min_placed": 2}]
    assert (found["p1"].rank, found["p1"].preemptible, found.is_pinned("p1")) == (7, True, True)


def test_slices_in_several_layers_are_withheld():
    layers = json.dumps([{"topology": "zone", "size": 4}, {"topology": "rack", "size": 2}])
    found = Imported(
        *RACKS, job(4, annotations={f"{KUEUE}podset-slice-required-topology-constraints": layers})
    )
    assert all("topology slices" in each.withheld for each in found.instance.jobs)


def volcano_job(**fields):
    spec = {"minAvailable": 2, "tasks": [{"name": "w", "replicas": 2, "template": template(NODE)}]}
    return api_object("batch.volcano.sh/v1alpha1", "Job", "v", spec, **fields)


@pytest.mark.parametrize(
    ("fields", "count"),
    [
        ({}, 2),
        ({"uid": "1", "status": {"state": {"phase": "Pending"}}}, 2),
        ({"uid": "1", "status": {"state": {"phase": "Completed"}}}, 0),
    ],
)
def test_a_volcano_job_that_has_no_pods_yet(fields, count):
    found = Imported(*RACKS, volcano_job(**fields))
    assert (len(found.placed()), found.rules(), found.warnings) == (
        count,
        [{"min_placed": 2}] * bool(count),
        [],
    )


def hyper_node(name, tier, kind, **selector):
    spec = {"tier": tier, "members": [{"type": kind, "selector": selector}]}
    return api_object("topology.volcano.sh/v1alpha1", "HyperNode", name, spec)


HYPER_NODES = [
    hyper_node("left", 1, "Node", regexMatch={"pattern": "^a"}),
    hyper_node("right", 1, "Node", labelMatch={"matchLabels": {"rack": "b"}}),
    hyper_node("spine", 2, "HyperNode", regexMatch={"pattern": "t$"}),
]


@pytest.mark.parametrize(
    ("rule", "placed"),
    [({"highestTierAllowed": 1}, 0), ({"highestTierAllowed": 2}, 3), ({"mode": "soft"}, 3)],
)
def test_volcanos_tiers(rule, placed):
    found = Imported(
        *RACKS,
        *HYPER_NODES,
        volcano(minMember=3, networkTopology=rule),
        *pods(3, **OF_VOLCANO),
        strict=True,
    )
    assert len(found.placed()) == placed


LEVELS = kind_of(
    "Topology", "t", spec={"levels": [{"nodeLabel": "zone"}, {"nodeLabel": "rack", "alias": "r"}]}
)
LAYERS = kind_of(
    "ClusterNetworkTopology",
    "default",
    spec={"networkTopologySpec": [{"topologyLayer": "Block", "labelKey": ["rack"]}]},
)
GATHER = json.dumps({"gatherStrategy": [{"layer": "Block", "strategy": "MustGather"}]})


@pytest.mark.parametrize(
    ("member", "others", "rules"),
    [
        (
            OF_NATIVE,
            [native(schedulingConstraints={"topology": [{"key": "rack"}]})],
            {"same_label": "rack"},
        ),
        (
            of_kai(),
            [
                LEVELS,
                kai(
                    minMember=2,
                    topologyConstraint={
                        "topology": "t",
                        "requiredTopologyLevel": "zone",
                        "preferredTopologyLevel": "r",
                    },
                ),
            ],
            {"same_label": "zone", "near_labels": ["rack"]},
        ),
        (
            GANG,
            [
                LAYERS,
                pod_group(minMember=2, annotations={f"{KOORDINATOR}network-topology-spec": GATHER}),
            ],
            {"same_label": "rack"},
        ),
    ],
)
def test_topology_of_pod_groups(member, others, rules):
    assert Imported(*RACKS, *pods(2, **member), *others, strict=True).rules() == [
        {"min_placed": 2} | rules
    ]


def test_equal_subgroups_that_each_need_a_rack_are_segments():
    rule = {"topology": "t", "requiredTopologyLevel": "r"}
    subs = [{"name": name, "minMember": 2, "topologyConstraint": rule} for name in "xy"]
    members = [*pods(2, "x", **of_kai("x")), *pods(2, "y", **of_kai("y"))]
    found = Imported(*RACKS, LEVELS, kai(minSubGroup=2, subGroups=subs), *members, strict=True)
    assert found.rules() == [{"min_placed": 4, "segment": {"label": "rack", "size": 2}}]


def test_subgroups_of_which_one_is_enough_are_gangs_of_their_own():
    subs = [{"name": "x", "minMember": 2}, {"name": "y", "minMember": 3}]
    members = [*pods(2, "x", **of_kai("x")), *pods(3, "y", **of_kai("y"))]
    found = Imported(*RACKS[:2], kai(minSubGroup=1, subGroups=subs), *members)
    assert set(found.placed()) == {"x0", "x1"}


def test_no_role_is_left_under_its_minimum():
    def task(name):
        return {"labels": {"volcano.sh/task-spec": name}} | OF_VOLCANO

    members = [*pods(2, "ps", **task("ps")), *pods(4, "w", **task("w"))]
    group = volcano(minMember=3, minTaskMember={"ps": 1, "w": 2})
    assert Imported(*RACKS, group, *members).rules() == [{"min_placed": 5}]


def test_yunikorn_waits_for_every_task_group():
    assert Imported(*RACKS, *pods(1, **of_yunikorn("driver", driver=1, executor=2)))["p0"].withheld


@pytest.mark.parametrize(
    ("policy", "rules"), [({"gang": {"minGroupCount": 2}}, [4]), ({"basic": {}}, [2, 2])]
)
def test_a_composite_pod_group(policy, rules):
    parent = api_object(
        "scheduling.k8s.io/v1alpha3", "CompositePodGroup", "c", {"schedulingPolicy": policy}
    )
    children = [native(name, parentCompositePodGroupName="c") for name in "xy"]
    members = [p for name in "xy" for p in pods(2, name, schedulingGroup={"podGroupName": name})]
    found = Imported(*RACKS, parent, *children, *members, strict=True)
    assert found.rules() == [{"min_placed": count} for count in rules]
    assert "parent" in Imported(*RACKS, *children, *members)["x0"].withheld


def test_koordinator_starts_linked_gangs_together():
    def member(name):
        marks = {"name": name, "min-available": "2", "groups": '["default/x", "default/y"]'}
        return {"annotations": {KOORDINATOR + key: value for key, value in marks.items()}}

    first, second = (pods(2, name, **member(name)) for name in "xy")
    assert Imported(*RACKS, *first, *second).rules() == [{"min_placed": 4}]
    assert Imported(*RACKS, *first)["x0"].withheld


def test_a_group_that_is_disrupted_whole_loses_no_single_member():
    running = [pod(f"p{n}", NODE, host, **OF_NATIVE) for n, host in enumerate(("a1", "a2", "b1"))]
    found = Imported(*RACKS, native(disruptionMode={"all": {}}), *running)
    assert (found.rules(), found.is_pinned("p0")) == ([{"min_placed": 3}], True)
    assert Imported(*RACKS, native(), *running).rules() == [{"min_placed": 2}]


def test_an_unknown_field_of_a_pod_group_withholds_it():
    found = Imported(*RACKS, native(resourceClaims=[{"name": "c"}]), *pods(2, **OF_NATIVE))
    assert "a PodGroup's resourceClaims" in found["p1"].withheld
