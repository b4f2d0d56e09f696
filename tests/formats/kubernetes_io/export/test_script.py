"""What the exported script says and refuses. test_control_plane.py runs it."""

import json
import os
import subprocess

import pytest

from fragpack import export_kubernetes
from fragpack.model import Eviction, InputError, InputWarning, Placement, Plan
from kubernetes_objects import GPU, HOSTNAME, Imported, gpu_node, node, owned_by, pod, replicas


def spots(**hosts):
    return [Placement(job=f"default/{name}", machine=host) for name, host in hosts.items()]


def calls(found, placements=(), **plan):
    script = export_kubernetes(
        found.with_moves_allowed(), Plan(placements=list(placements), **plan), script=True
    )
    return [
        line.split() for line in script.partition("\nact() {\n")[2].partition("\n}")[0].splitlines()
    ]


def test_evictions_come_first_and_only_nodes_within_reach_are_cordoned():
    nodes = [
        gpu_node("a"),
        gpu_node("b"),
        gpu_node("rival"),
        node("cpu"),
        node("tainted", {GPU: 4}, taints=[{"key": "k", "effect": "NoSchedule"}]),
    ]
    found = Imported(
        *nodes,
        pod("m", {GPU: 1}, "a", metadata=owned_by("ReplicaSet")),
        pod("e", on="a"),
        pod("p"),
        evict=True,
    )
    move = Placement(job="default/m", machine="b", slots=[0])
    steps = calls(found, spots(p="a"), moves=[move], evictions=[Eviction(job="default/e")])
    assert steps[0] == ["cordon_all_but", "cpu", "tainted"]
    assert [step[0] for step in steps[1:]] == ["evict", "await_gone", "move", "place"]
    assert [step[0] for step in calls(found, spots(p="a"))] == ["place"]


def test_each_segment_gets_one_rack():
    marks = {
        "podset-slice-required-topology": "rack",
        "podset-slice-size": "2",
        "pod-group-name": "g",
    }
    annotations = {f"kueue.x-k8s.io/{key}": value for key, value in marks.items()}
    found = Imported(
        *(gpu_node(name, rack=name) for name in "ab"),
        *(pod(f"w-{n}", annotations=annotations) for n in (10, 11, 8, 9)),
    )
    steps = calls(found, spots(**{"w-8": "a", "w-9": "b", "w-10": "a", "w-11": "b"}))
    assert {step[2]: step[4] for step in steps} == {
        "w-8": "a",
        "w-9": "a",
        "w-10": "b",
        "w-11": "b",
    }


def test_a_pod_that_does_not_exist_yet_is_left_out():
    with pytest.warns(InputWarning, match="not yet in the cluster"):
        assert calls(Imported(node(), replicas("w", 1)), spots(**{"w-0": "n"})) == [[":"]]


def test_a_pod_that_nothing_would_replace_is_not_moved():
    bare = pod(on="a", metadata={"ownerReferences": []})
    with pytest.raises(InputError, match="defrag with --pin default/p"):
        calls(Imported(node("a"), node("b"), bare), moves=spots(p="b"))


def test_an_instance_that_is_not_from_a_dump_gets_no_script():
    found = Imported(node())
    found.instance = found.instance.replace(
        machines=[{"id": "n", "cpu_units": 1, "memory_units": 1}]
    )
    with pytest.raises(InputError, match="no record"):
        calls(found)


@pytest.mark.parametrize("form", [{}, {"bindings": True}, {"script": True}])
@pytest.mark.parametrize("what_if", [False, True])
def test_no_form_pins_a_pod_under_a_rule_that_is_not_modelled(form, what_if):
    found = Imported(
        node(), pod(topologySpreadConstraints=[{"topologyKey": "zone"}]), plan_withheld=what_if
    )
    with pytest.raises(InputError, match="topology spread"):
        export_kubernetes(found.instance, Plan(placements=spots(p="n")), **form)


@pytest.mark.parametrize("name", ["$(touch x)", "a b", "--all", "a/../b", "a\nb", 'a"b'])
def test_a_name_that_kubernetes_would_refuse_is_refused(name):
    with pytest.raises(InputError, match="not the"):
        calls(Imported(node(), pod(name)), spots(**{name: "n"}))
    with pytest.raises(InputError, match="not the name of a node"):
        calls(Imported(node(name), pod()), spots(p=name))


def test_other_text_reaches_kubectl_as_it_is(tmp_path):
    text = """a'b"$(touch ran)`touch ran`;*"""
    found = Imported(node(labels={HOSTNAME: text}), pod(metadata={"uid": "u"}))
    script = export_kubernetes(found.instance, Plan(placements=spots(p="n")), script=True)
    (tmp_path / "plan.sh").write_text(script.replace('\nmain "$@"', "\nact"))
    (tmp_path / "kubectl").write_text(
        '#!/bin/sh\nfor last; do :; done\nprintf %s "$last" > last\necho u fragpack/plan\n'
    )
    (tmp_path / "kubectl").chmod(0o755)
    subprocess.run(
        ["/bin/sh", "plan.sh"],
        cwd=tmp_path,
        env=os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"},
        check=True,
    )
    assert json.loads((tmp_path / "last").read_text())["spec"]["nodeSelector"] == {HOSTNAME: text}
    assert not (tmp_path / "ran").exists()


def test_nodes_of_another_architecture_are_cordoned_too():
    arch = {"a": "amd64", "b": "amd64", "arm": "arm64"}
    nodes = (node(name, labels={"kubernetes.io/arch": own}) for name, own in arch.items())
    assert calls(Imported(*nodes, pod(on="a")), moves=spots(p="b"))[0] == ["cordon_all_but"]


# Answers the checks of a move from the environment.
KUBECTL = """#!/bin/sh
case $* in
  'get pod '*urlquery*) echo "a app=web $ON_POD" ;;
  'get pod '*) echo "apps/v1/ReplicaSet/web cards/own" ;;
  'get node '*) echo "$ON_NODE" ;;
  *replicasets.apps/web*) printf %s "${OBSTACLE_FOUND-.}" ;;
  'get resourceclaim '*) echo one ;;
  'get resourceclaimtemplate '*) echo "${TEMPLATE-one}" ;;
esac
"""


@pytest.mark.parametrize(
    ("cluster", "cause"),
    [
        ({}, ""),
        ({"ON_POD": "karpenter.sh/do-not-disrupt=False volcano.sh/preemptable=true"}, ""),
        ({"ON_POD": "karpenter.sh/do-not-disrupt=30m"}, "pod default/p must not be disrupted"),
        ({"ON_POD": "volcano.sh/preemptable=tRue"}, "pod default/p must not be disrupted"),
        ({"ON_NODE": "cluster-autoscaler.kubernetes.io/scale-down-disabled=true"}, "node a must"),
        ({"OBSTACLE_FOUND": "sets nodeName."}, "web sets nodeName; defrag with --pin default/p"),
        ({"OBSTACLE_FOUND": ""}, "replicasets.apps/web is gone"),
        ({"TEMPLATE": "two"}, "ResourceClaimTemplate cards is gone, or differs"),
    ],
)
def test_a_move_is_checked_against_marks_and_owners_as_they_are_now(tmp_path, cluster, cause):
    instance = Imported(node("a"), node("b"), pod(on="a")).with_moves_allowed()
    script = export_kubernetes(instance, Plan(placements=[], moves=spots(p="b")), script=True)
    (tmp_path / "plan.sh").write_text(script.replace("\nmain ", "\nexpect_node() { :; }\nmain "))
    (tmp_path / "kubectl").write_text(KUBECTL)
    (tmp_path / "kubectl").chmod(0o755)
    done = subprocess.run(
        ["/bin/sh", tmp_path / "plan.sh", "--check"],
        env={"PATH": str(tmp_path)} | cluster,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, cause in done.stderr) == (bool(cause), True), done.stderr
    assert ("Nothing was changed" in done.stderr) == bool(cause)
