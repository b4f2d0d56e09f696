"""The forms that dumps and manifests come in, and those that are refused."""

import copy
import json
from contextlib import suppress

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from fragpack.formats.kubernetes import import_kubernetes
from fragpack.model import InputError
from kubernetes_objects import SAMPLES, Imported, container, kind_of, node, pod


def workload(kind, name="w", pod_spec=(), uid="", **spec):
    template = {"spec": {"containers": [container({"cpu": 2})], **dict(pod_spec)}}
    metadata = {"name": name, "namespace": "ml", "uid": uid}
    return {"kind": kind, "metadata": metadata, "spec": {"template": template, **spec}}


def batch(found):
    return [job.id.removeprefix("ml/") for job in found.instance.jobs]


@pytest.mark.parametrize(
    ("manifest", "names"),
    [
        (workload("Deployment"), ["w-0"]),
        (workload("Deployment", replicas=0), []),
        (workload("StatefulSet", replicas=2, ordinals={"start": 5}), ["w-5", "w-6"]),
        (workload("Job", parallelism=2, completions=9), ["w-0", "w-1"]),
        (workload("Job", parallelism=9, completions=1), ["w-0"]),
        (workload("Deployment", uid="live", replicas=3), []),
        (workload("Job", uid="queued", suspend=True), ["w-0"]),
    ],
)
def test_manifests_add_their_pods(manifest, names):
    found = Imported(node(), manifest)
    assert batch(found) == names
    assert all(job.cpu_units == 2000 for job in found.instance.jobs)


def test_names_never_collide_and_a_stateful_set_only_grows():
    live = pod("db-0", on="n", metadata={"namespace": "ml"})
    generated = {"kind": "Pod", "metadata": {"generateName": "w-", "namespace": "ml"}}
    generated["spec"] = live["spec"] | {"nodeName": ""}
    manifests = [workload("StatefulSet", "db", replicas=2), workload("Deployment"), workload("Job")]
    assert batch(Imported(*manifests, generated, node(), live)) == ["db-1", "w-0", "w-1", "w-2"]


def test_a_template_that_names_a_node_must_still_find_room_there():
    found = Imported(node("a"), node("b"), workload("Job", pod_spec={"nodeName": "b"}))
    assert (batch(found), found.hosts_of("ml/w-0")) == (["w-0"], {"b"})


def test_claims_and_runtime_classes_of_a_manifest_are_named():
    claims = [{"metadata": {"name": "data"}}]
    spec = {"runtimeClassName": "kata"}
    found = Imported(node(), workload("StatefulSet", pod_spec=spec, volumeClaimTemplates=claims))
    assert found.warned("with a volume claim")
    assert found.warned("with a RuntimeClass")


def test_other_kinds_are_named_unless_they_cannot_matter():
    found = Imported(
        node(),
        kind_of("Service", "web"),
        {"kind": "DaemonSet", "metadata": {"name": "live", "uid": "1"}},
        kind_of("Job", "train", apiVersion="example.com/v1"),
    )
    [warning] = found.warnings
    assert warning == "not modelled: 1 object of kind Job.example.com, which is not read (train)"


def unkinded(item):
    return {key: value for key, value in item.items() if key != "kind"}


@pytest.mark.parametrize(
    "write",
    [
        yaml.safe_dump_all,
        json.dumps,
        lambda items: "\n".join(map(json.dumps, items)),
        lambda items: yaml.safe_dump_all(
            {"kind": f"{item['kind']}List", "items": [unkinded(item)]} for item in items
        ),
    ],
)
def test_every_layout_gives_the_same_instance(write):
    items = [node(), pod("p", {"cpu": 1}), pod("q", on="n")]
    assert Imported(text=write(items)).instance == Imported(*items).instance


def test_hand_written_yaml():
    found = Imported(
        text="""
kind: Node
metadata: {name: 7, labels: {gpu: true, cuda: 12.10, country: no, worker: }}
spec:
status: {capacity: {cpu: 8, memory: 1e10}, conditions: [{type: Ready, status: True}]}
---
---
kind: Pod
metadata: {name: p, creationTimestamp: null, annotations: }
spec:
  nodeSelector: {gpu: true, cuda: 12.10, country: no, worker: ""}
  tolerations:
  containers: [{resources: {requests: {cpu: 0.1}, limits: }}]
status: {}
"""
    )
    assert (found.hosts_of("p"), found["p"].cpu_units, found["7"].memory_units) == (
        {"7"},
        100,
        9536,
    )


def test_several_files(tmp_path):
    for name, item in {"pods.json": pod(on="n"), "nodes.json": node()}.items():
        (tmp_path / name).write_text(json.dumps(item))
    instance = import_kubernetes(tmp_path / "pods.json", tmp_path / "nodes.json")
    assert instance.running[0].machine == "n"


def test_no_secret_reaches_the_instance_or_a_message():
    leaky = container(env=[{"name": "KEY", "value": "hunter2"}], args=["hunter2"], image="hunter2")
    applied = {"kubectl.kubernetes.io/last-applied-configuration": "hunter2"}
    found = Imported(
        node(annotations=applied),
        kind_of("Secret", "s", stringData={"key": "hunter2"}),
        *(pod(f"p{on}", on=on, containers=[leaky], annotations=applied) for on in ("", "n")),
    )
    assert "hunter2" not in found.instance.model_dump_json() + str(found.warnings)
    with pytest.raises(InputError) as refusal:
        Imported(node(), pod(containers={"main": leaky}))
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the file is empty"),
        ("NAME STATUS\nn Ready", "not a Kubernetes object"),
        (json.dumps(pod()), "no nodes"),
        (json.dumps([node(), pod()])[:-40], "truncated"),
        (json.dumps([node(), {"kind": "Node", "metadata": {}}]), r"items\[1\].*has no name"),
        (
            json.dumps([node(), pod(asks={"memory": "4GB"})]),
            r"\(Pod p\): spec.containers\[0\].resources.requests.memory: '4GB' is not a quantity",
        ),
        (json.dumps([node(room={"cpu": "-1"})]), "allocatable.cpu: -1 is negative"),
        (json.dumps([node(), pod(containers="main")]), "spec.containers: "),
        (json.dumps([node(), workload("Job", parallelism=10**9)]), "above the limit"),
        (
            json.dumps([node(), *(workload("Job", name, parallelism=10**6) for name in "ab")]),
            "2,000,000 pods",
        ),
    ],
)
def test_refusals_name_the_file_the_place_and_the_cause(text, message):
    with pytest.raises(InputError, match=f"dump: .*{message}"):
        Imported(text=text)


def places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


@pytest.fixture(scope="module")
def sample_items():
    items = yaml.safe_load((SAMPLES / "cluster.yaml").read_text())["items"]
    return [
        i for i in items if {i["metadata"]["name"], i.get("spec", {}).get("nodeName")} & {"t4-1"}
    ]


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.randoms(use_true_random=False))
def test_a_damaged_dump_is_read_or_refused_but_never_crashes(sample_items, random):
    items = copy.deepcopy(sample_items)
    for holder, key in random.sample(list(places(items)), 3):
        holder[key] = random.choice(
            [None, "", "0", "1E", "0.5", "x", -1, 10**30, True, [], {}, [[]]]
        )
    with suppress(InputError):
        assert len(Imported(*items).instance.machines) == 1


def test_the_order_of_a_nodes_resources_does_not_matter():
    one, other = node(room={"a/a": 1, "b/b": 2}), node(room={"b/b": 2, "a/a": 1})
    assert Imported(one).instance == Imported(other).instance
