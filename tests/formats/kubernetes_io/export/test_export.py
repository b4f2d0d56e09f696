import csv
import json
import subprocess
import sys

import pytest
import yaml
from kubernetes import client

from fragpack import solve
from fragpack.formats.kubernetes import export_kubernetes, import_kubernetes
from fragpack.formats.native import load, save
from fragpack.model import InputError, InputWarning, Placement, Plan, Unplaced
from fragpack.operating.defrag import defrag
from kubernetes_objects import (
    GPU,
    HOSTNAME,
    REQUIRED,
    SAMPLES,
    Imported,
    hami_node,
    hami_pod,
    node,
    open_gpu_node,
    open_gpu_pod,
    pod,
    replicas,
    volcano_node,
)


def spot(job, machine="n", *slots):
    return Placement(job=f"default/{job}", machine=machine, slots=list(slots))


def validated(text):
    """The documents, each of which the official models must keep whole."""
    api, documents = client.ApiClient(), list(yaml.safe_load_all(text))
    for document in documents:
        model = getattr(client, f"V1{document['kind']}").from_dict(document)
        assert api.sanitize_for_serialization(model) == document
    return documents


def exported(found, *placements, moves=(), **options):
    placed = {placement.job for placement in placements}
    unplaced = [Unplaced(job=job.id) for job in found.instance.jobs if job.id not in placed]
    plan = Plan(placements=list(placements), moves=list(moves), unplaced=unplaced)
    return validated(export_kubernetes(found.with_moves_allowed(), plan, **options))


def test_a_patch_adds_the_host_to_the_pods_own_selector():
    host = node(room={GPU: 4}, labels={HOSTNAME: "n.internal", "disk": "ssd"})
    rule = {"matchExpressions": [{"key": "disk", "operator": "Exists"}]}
    affinity = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [rule]}}}
    found = Imported(host, pod(asks={GPU: 2}, nodeSelector={"disk": "ssd"}, affinity=affinity))
    [patch] = exported(found, spot("p", "n", 1, 3))
    assert (patch["metadata"]["namespace"], patch["metadata"]["name"]) == ("default", "p")
    assert patch["spec"]["nodeSelector"] == {"disk": "ssd", HOSTNAME: "n.internal"}
    assert patch["metadata"]["annotations"]["fragpack/gpu-slots"] == "1,3"


SHARED = [
    (hami_node(), hami_pod(), {"nvidia.com/use-gpuuuid": "GPU-n1"}),
    (
        volcano_node(),
        pod(asks={"volcano.sh/vgpu-number": 1}),
        {"volcano.sh/vgpu-use-gpuuuid": "GPU-b"},
    ),
    (open_gpu_node(), open_gpu_pod(count="1", milli="500"), {"alibabacloud.com/gpu-index": "1"}),
    (node(room={GPU: 2}), pod(annotations={"gpu-fraction": "0.5"}), {}),
]


@pytest.mark.parametrize(("host", "sharer", "choice"), SHARED)
def test_the_card_is_chosen_where_the_scheme_allows(host, sharer, choice):
    [patch] = exported(Imported(host, sharer), spot("p", "n", 1))
    annotations = patch["metadata"]["annotations"]
    assert {k: v for k, v in annotations.items() if not k.startswith("fragpack/")} == choice
    assert annotations["fragpack/gpu-slots"] == "1"


@pytest.mark.parametrize(("host", "sharer"), [case[:2] for case in SHARED])
def test_bindings_leave_shared_cards_to_their_scheduler(host, sharer):
    found = Imported(host, sharer, pod("cpu"))
    with pytest.warns(InputWarning, match=r"1 job left out.*default/p"):
        [binding] = exported(found, spot("p", "n", 1), spot("cpu"), bindings=True)
    assert (binding["metadata"]["name"], binding["target"]["name"]) == ("cpu", "n")


@pytest.mark.parametrize("replicas", ["1", "4"])
def test_whole_and_time_sliced_cards_can_be_bound(replicas):
    host = node(room={GPU: 4}, labels={"nvidia.com/gpu.replicas": replicas})
    [binding] = exported(Imported(host, pod(asks={GPU: 1})), spot("p", "n", 0), bindings=True)
    assert binding["kind"] == "Binding"


def test_moves_come_first_in_order_and_leave_the_running_pods_spec_alone():
    found = Imported(node("a"), node("b"), pod("p"), pod("q", on="a"), pod("r", on="b"))
    moves = [spot("r", "a"), spot("q", "b")]
    with pytest.warns(InputWarning, match="only --format script"):
        first, second, placed = exported(found, spot("p", "a"), moves=moves)
    assert first["metadata"]["annotations"] == {"fragpack/move": "1 of 2", "fragpack/machine": "a"}
    assert (second["metadata"]["name"], "spec" in second, "spec" in placed) == ("q", False, True)
    with pytest.raises(InputError, match="moves must come first"):
        exported(found, moves=moves, bindings=True)


@pytest.mark.parametrize(("own", "hosts"), [({}, {"a", "b"}), ({HOSTNAME: "a"}, {"a"})])
def test_a_pod_that_a_plan_pinned_can_move_again(own, hosts):
    nodes = [hami_node(name) for name in "ab"]
    for host in nodes:
        host["metadata"]["labels"] = {HOSTNAME: host["metadata"]["name"]}
    pending = hami_pod()
    pending["spec"]["nodeSelector"] = own
    [patch] = exported(Imported(*nodes, pending), spot("p", "a", 0))
    running = hami_pod(on="a", annotations=patch["metadata"]["annotations"])
    running["spec"]["nodeSelector"] = patch["spec"]["nodeSelector"]
    found = Imported(*nodes, running)
    assert ({"a"} if found.is_pinned("p") else found.hosts_of("p")) == hosts


@pytest.mark.parametrize("name", ["1e3", "08", "y"])
def test_names_that_kubectl_would_misread_are_quoted(name):
    plan = Plan(placements=[spot(name)])
    assert f'name: "{name}"' in export_kubernetes(Imported(node(), pod(name)).instance, plan)


def test_an_id_that_no_pod_can_have_is_named():
    with pytest.warns(InputWarning, match="not the name of a pod"):
        exported(Imported(node(), pod("My Job")), spot("My Job"))


def test_the_sample_is_a_dump_that_the_official_models_accept():
    items = yaml.safe_load((SAMPLES / "cluster.yaml").read_text())["items"]
    built_in = [item for item in items if item["kind"] != "PodGroup"]
    for item in built_in:
        # The client writes times in another notation.
        item["metadata"].pop("creationTimestamp", None)
    assert len(validated(yaml.safe_dump_all(built_in))) == 49


def test_three_moves_admit_the_two_pods_that_the_sample_leaves_out():
    with pytest.warns(InputWarning):
        instance = import_kubernetes(SAMPLES / "cluster.yaml")
    result = defrag(instance, [3], method="cpsat", time_limit=120)
    assert (len(result.without_moves.plan.unplaced), len(result.plan.unplaced)) == (2, 0)
    script = export_kubernetes(result.instance, result.plan, script=True)
    assert (script.count("\n  move "), script.count("\n  place ")) == (3, 9)


def fragpack(*arguments, stdin=None):
    command = [sys.executable, "-m", "fragpack", *map(str, arguments)]
    return subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)


def test_the_import_command(tmp_path):
    dump = (SAMPLES / "cluster.yaml").read_text()
    done = fragpack("import", "kubernetes", "-", SAMPLES / "what-if.yaml", stdin=dump)
    assert len(json.loads(done.stdout)["jobs"]) == 13
    assert "warning: 1 node not ready" in done.stderr
    assert "example-not-a-secret" not in done.stdout + done.stderr
    (tmp_path / "saved.json").write_text(done.stdout)
    assert "movable" in load(tmp_path / "saved.json").running[0].model_fields_set
    unknown = dump.replace("topologySpreadConstraints:", "topologyRules:")
    refused = fragpack("import", "kubernetes", "-", "--strict", stdin=unknown)
    assert (refused.returncode, refused.stdout) == (2, "")
    assert "1 pending pod with the field spec.topologyRules" in refused.stderr


def test_the_export_command(tmp_path):
    files = tmp_path / "instance.json", tmp_path / "plan.json"
    save(Imported(node(), pod("p", {"cpu": 40}), pod("q", {"cpu": 40})).instance, files[0])
    save(Plan(placements=[spot("p")], unplaced=[Unplaced(job="default/q")]), files[1])
    assert len(validated(fragpack("export", *files).stdout)) == 1
    fragpack("export", *files, "-o", tmp_path / "plan.csv")
    rows = csv.DictReader((tmp_path / "plan.csv").read_text("utf-8-sig").splitlines())
    assert [(row["job"], row["machine"]) for row in rows] == [("default/p", "n"), ("default/q", "")]
    save(Plan(placements=[spot("p"), spot("q")]), files[1])
    refused = fragpack("export", *files)
    assert (refused.returncode, refused.stdout) == (2, "")
    assert "not legal" in refused.stderr


@pytest.mark.parametrize("bindings", [False, True])
def test_a_pod_that_does_not_exist_yet_is_named(bindings):
    instance = Imported(node(), pod("live"), replicas("w", 1)).instance
    plan = solve(instance, method="greedy")
    with pytest.warns(InputWarning, match=r"1 pod not yet in the cluster.*\(default/w-0\)"):
        export_kubernetes(instance, plan, bindings=bindings)
