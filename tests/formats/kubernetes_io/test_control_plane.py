"""Dump, import, solve, export and apply, against a real API server and scheduler."""

import os
import random
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from typer.testing import CliRunner

import fragpack
from control_plane import BIN, IS_INSTALLED, ControlPlane, path_of, until
from fragpack.cli.app import app
from kubernetes_claims import (
    CHANNEL,
    CHANNEL_DRIVER,
    CLIQUE,
    NIC,
    ROOT,
    ask,
    claim,
    class_of,
    devices,
    using,
)
from kubernetes_mig import EVERY, claiming, device_name, mig_slice, profile_claim
from kubernetes_objects import (
    GPU,
    HOSTNAME,
    REQUIRED,
    device_class,
    first_available,
    gpu_claim,
    gpu_slice,
    node,
)

pytestmark = [
    pytest.mark.skipif(
        not IS_INSTALLED and not os.environ.get("FRAGPACK_REQUIRE_KUBERNETES"),
        reason="no control plane; .ci/install-kubernetes installs one",
    ),
    pytest.mark.filterwarnings("ignore::fragpack.InputWarning"),
]
GATED = {"schedulingGates": [{"name": "fragpack/plan"}]}


@pytest.fixture(scope="module")
def control_plane(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("control-plane")) as running:
        yield running


@pytest.fixture
def cluster(control_plane, tmp_path, monkeypatch):
    control_plane.clear()
    monkeypatch.chdir(tmp_path)
    return control_plane


def host(name, gpus=4, room=(), labels=(), **spec):
    room = ({GPU: str(gpus)} if gpus else {}) | dict(room)
    made = node(name, room, {HOSTNAME: name, **dict(labels)}, **spec)
    made["status"]["capacity"] = made["status"]["allocatable"]
    made["status"]["conditions"] = [{"type": "Ready", "status": "True"}]
    return made


def box(limits, name="main", **fields):
    return {"name": name, "image": "none", "resources": {"limits": limits}, **fields}


def spec_of(gpus, **spec):
    # Without a kubelet, a pod with a grace period would never finish stopping.
    return {
        "containers": [box({GPU: gpus} if gpus else {})],
        "terminationGracePeriodSeconds": 0,
        **spec,
    }


def pod(name, gpus=1, metadata=(), **spec):
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, **dict(metadata)},
        "spec": spec_of(gpus, **spec),
    }


def deployment(name, gpus, replicas=1, **spec):
    labels = {"app": name}
    template = {"metadata": {"labels": labels}, "spec": spec_of(gpus, **spec)}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name},
        "spec": {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template},
    }


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output


def plan_for(cluster, *import_options, moves=0):
    """Leaves plan.sh and pins.yaml in the current folder."""
    run("import", "kubernetes", cluster.dump(), "-o", "cluster.json", *import_options)
    options = ("-o", "plan.json", "--method", "cpsat", "--time-limit", 60)
    run(*(("defrag", "--max-moves", moves) if moves else ("solve",)), "cluster.json", *options)
    for output in ("plan.sh", "pins.yaml"):
        run("export", "plan.instance.json" if moves else "cluster.json", "plan.json", "-o", output)
    return fragpack.load_plan("plan.json")


def start_script(cluster, *options):
    """With nothing on its path but kubectl and sleep."""
    Path("bin").mkdir(exist_ok=True)
    for name, target in {"kubectl": BIN / "kubectl", "sleep": shutil.which("sleep")}.items():
        if not (link := Path("bin", name)).exists():
            link.symlink_to(target)
    environment = cluster.environment | {"PATH": str(Path("bin").resolve()), "TIMEOUT": "60"}
    return subprocess.Popen(
        ["/bin/sh", "plan.sh", *options],
        env=environment,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def script(cluster, *options, status=0):
    with start_script(cluster, *options) as process:
        said = process.stderr.read()
    assert process.returncode == status, said
    return said


def apply_patches(cluster):
    cluster.kubectl("apply", "--server-side", "--force-conflicts", "-f", "pins.yaml")
    lift = '{"spec":{"schedulingGates":[{"name":"fragpack/plan","$patch":"delete"}]}}'
    cluster.kubectl("patch", "-f", "pins.yaml", "-p", lift)


def planned(plan):
    return {spot.job.removeprefix("default/"): spot.machine for spot in plan.placements}


def bound(hosts):
    return {name: node for name, node in hosts.items() if node}


def replica_of(cluster, name):
    [found] = until(lambda: [pod for pod in cluster.pods() if pod.startswith(f"{name}-")])
    return found


def test_gated_pods_bind_as_planned_and_a_withheld_one_is_left_alone(cluster):
    rule = {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule"}
    cluster.create(
        *(host(name, labels={"zone": name}) for name in "ab"),
        *(pod(f"p{number}", gpus, **GATED) for number, gpus in enumerate((1, 3, 2))),
        pod("unclaimed", 2, schedulerName="nobody"),
        pod("spread", 0, topologySpreadConstraints=[rule], **GATED),
    )
    plan = plan_for(cluster)
    assert [(row.job, row.reason) for row in plan.unplaced] == [("default/spread", "withheld")]
    script(cluster)
    assert bound(cluster.hosts()) == planned(plan)
    assert "nodeSelector" not in cluster.pods()["spread"]["spec"]


def test_a_gang_starts_in_the_one_rack_that_holds_it(cluster):
    marks = {
        "labels": {"kueue.x-k8s.io/pod-group-name": "train"},
        "annotations": {
            "kueue.x-k8s.io/pod-group-total-count": "3",
            "kueue.x-k8s.io/podset-required-topology": "rack",
        },
    }
    nodes = ("a1", "a2", "b1", "b2", "b3")
    cluster.create(*(host(name, labels={"rack": name[0]}) for name in nodes))
    cluster.create(*(pod(f"w{number}", 4, marks, **GATED) for number in range(3)))
    plan_for(cluster)
    apply_patches(cluster)
    assert set(cluster.settled().values()) == {"b1", "b2", "b3"}


def test_pods_with_claims_get_the_cards_that_are_free(cluster):
    def claimant(name, cards, **spec):
        return pod(
            name,
            0,
            resourceClaims=[{"name": "gpu", "resourceClaimTemplateName": f"cards-{cards}"}],
            **spec,
        )

    cluster.create(*(host(name, 0) for name in ("a", "b", "cpu")), device_class())
    cluster.create(
        gpu_slice("a", 2), gpu_slice("b", 2), *(gpu_claim(f"cards-{n}", n) for n in (1, 2))
    )
    cluster.create(claimant("old", 1, nodeSelector={HOSTNAME: "a"}))
    until(lambda: cluster.hosts()["old"])
    cluster.create(
        claimant("one", 1, **GATED), claimant("two", 2, **GATED), claimant("three", 2, **GATED)
    )
    plan = plan_for(cluster)
    script(cluster)
    assert bound(cluster.hosts()) == {"old": "a"} | planned(plan)
    assert sorted(planned(plan).values()) == ["a", "b"]


def test_each_pod_is_granted_the_request_that_was_planned(cluster):
    claims = [{"name": "gpu", "resourceClaimTemplateName": "cards"}]
    cluster.create(*(host(name, 0) for name in "abc"), device_class(), first_available(4, 2, 1))
    cluster.create(gpu_slice("a", 4), gpu_slice("b", 3), gpu_slice("c", 1))
    cluster.create(*(pod(f"p{number}", 0, resourceClaims=claims, **GATED) for number in range(4)))
    # The card that is left on `b` is for a second plan, once the first request there is granted.
    for shapes in ([0, 1, 2], [2]):
        plan = plan_for(cluster)
        script(cluster)
        running = fragpack.import_kubernetes(cluster.dump()).running
        held = {(job.id, job.machine, job.gpu_count) for job in running}
        assert {(spot.job, spot.machine, len(spot.slots)) for spot in plan.placements} <= held
        assert sorted(spot.shape for spot in plan.placements) == shapes


def granted(cluster):
    """The devices of each pod's claim."""
    claims = cluster.request("GET", path_of("resource.k8s.io/v1", "ResourceClaim"))["items"]
    return {
        user["name"]: [each["device"] for each in status["allocation"]["devices"]["results"]]
        for status in (claim["status"] for claim in claims)
        for user in status.get("reservedFor", ())
    }


def cut_cluster(cluster):
    profiles = dict.fromkeys(profile for profile, _ in EVERY)
    cluster.create(*(host(name, 0) for name in ("a", "cpu")), *map(profile_claim, profiles))
    cluster.create(device_class(), device_class("mig.nvidia.com", "mig"), gpu_claim())


def named_devices(plan):
    jobs = {job.id: job for job in fragpack.load("cluster.json").jobs}
    return {
        spot.job.removeprefix("default/"): [device_name(*spot.slots, profile, *spot.starts)]
        for spot in plan.placements
        if (profile := jobs[spot.job].profile) != "whole"
    }


@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
def test_claims_get_the_mig_devices_that_the_plan_names(cluster, dynamic):
    fixed = [("1g.5gb", 0), ("1g.5gb", 1), ("2g.10gb", 2), ("3g.20gb", 4)]
    cut_cluster(cluster)
    cluster.create(mig_slice("a", *([EVERY] * 2 if dynamic else [fixed, []]), dynamic=dynamic))
    # Left to itself, the scheduler would give the 3g the lower half, and the rest would not fit.
    asks = {"a": "3g.20gb", "b": "1g.5gb", "c": "2g.10gb", "d": "1g.5gb", "whole": "cards"}
    cluster.create(*(pod(name, 0, **claiming(ask), **GATED) for name, ask in asks.items()))
    plan = plan_for(cluster)
    script(cluster)
    assert bound(cluster.hosts()) == dict.fromkeys(asks, "a")
    assert named_devices(plan).items() <= granted(cluster).items()
    running = fragpack.import_kubernetes(cluster.dump()).running
    assert {(job.id, *job.slots, *job.starts) for job in running} == {
        (spot.job, *spot.slots, *spot.starts) for spot in plan.placements
    }


def test_a_pod_without_a_gate_moves_to_another_start_and_admits_a_larger_one(cluster):
    cut_cluster(cluster)
    cluster.create(mig_slice("a", EVERY, dynamic=True), deployment("web", 0, **claiming("1g.5gb")))
    web = replica_of(cluster, "web")
    until(lambda: cluster.hosts()[web])
    cluster.create(pod("big", 0, **claiming("4g.20gb")))
    assert (cluster.settled()["big"], granted(cluster)[web]) == (
        None,
        [device_name(0, "1g.5gb", 0)],
    )
    [move] = plan_for(cluster, moves=1).moves
    script(cluster)
    assert granted(cluster) == {
        replica_of(cluster, "web"): [device_name(0, "1g.5gb", *move.starts)],
        "big": [device_name(0, "4g.20gb", 0)],
    }
    assert (set(cluster.hosts().values()), cluster.cordoned()) == ({"a"}, set())


def test_a_device_that_is_gone_stops_the_script(cluster):
    cut_cluster(cluster)
    cluster.create(mig_slice("a", [("3g.20gb", 4)]), pod("p", 0, **claiming("3g.20gb"), **GATED))
    plan_for(cluster)
    cluster.kubectl("delete", "resourceslice", "a")
    assert "node a no longer offers gpu.nvidia.com/a/gpu-0-mig" in script(cluster, status=1)
    assert bound(cluster.hosts()) == {}


def zone_spread(app, **fields):
    rule = {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule"}
    return rule | {"labelSelector": {"matchLabels": {"app": app}}} | fields


def test_under_min_domains_a_pinned_pod_binds_only_within_the_cap_on_its_node(cluster):
    def replica(name, **spec):
        rules = [zone_spread("web", minDomains=2)]
        return pod(name, 0, {"labels": {"app": "web"}}, topologySpreadConstraints=rules, **spec)

    cluster.create(*(host(name, labels={"zone": name}) for name in "ab"))
    cluster.create(*(replica(f"p{number}", **GATED) for number in range(4)))
    plan_for(cluster)
    script(cluster)
    assert sorted(bound(cluster.hosts()).values()) == ["a", "b"]
    cluster.create(replica("pinned", nodeSelector={HOSTNAME: "a"}))
    assert not cluster.settled()["pinned"]


def test_moves_and_new_pods_keep_a_spread_that_the_scheduler_checks(cluster):
    rules = [zone_spread("web", nodeAffinityPolicy="Ignore")]
    cluster.create(host("a1", 8, labels={"zone": "a"}), host("b1", 2, labels={"zone": "b"}))
    cluster.create(deployment("web", 2, 3, topologySpreadConstraints=rules, **GATED))
    until(lambda: len(cluster.pods()) == 3)
    plan_for(cluster)
    script(cluster)
    assert sorted(cluster.hosts().values()) == ["a1", "a1", "b1"]
    cluster.create(*(host(f"{zone}2", 2, labels={"zone": zone}) for zone in "ab"))
    cluster.create(pod("big", 8, **GATED))
    assert len(plan_for(cluster, moves=2).moves) == 2
    script(cluster)
    assert sorted(cluster.hosts().values()) == ["a1", "a2", "b1", "b2"]


def test_an_eviction_makes_room_that_the_replacement_does_not_take_back(cluster, monkeypatch):
    monkeypatch.setitem(cluster.environment, "GRACE", "0")
    cluster.create(host("a"), deployment("batch", 4, terminationGracePeriodSeconds=600))
    victim = replica_of(cluster, "batch")
    until(lambda: cluster.hosts()[victim])
    cluster.create(pod("urgent", 4, priorityClassName="system-cluster-critical", **GATED))
    assert plan_for(cluster).evictions == []
    assert [row.job for row in plan_for(cluster, "--evict").evictions] == [f"default/{victim}"]
    script(cluster)
    assert (bound(cluster.hosts()), cluster.cordoned()) == ({"urgent": "a"}, set())


def fragmented(cluster, **spec):
    """A pod of 8 GPUs fits once a replica leaves `a` for `b`. The scheduler prefers `a`."""
    cluster.create(host("a", 8), deployment("web", 2, **spec))
    web = replica_of(cluster, "web")
    if "schedulingGates" in spec:
        cluster.request("PATCH", f"{path_of('v1', 'Pod')}/{web}", {"spec": {"schedulingGates": []}})
    until(lambda: cluster.hosts()[web])
    ready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    cluster.request("PATCH", f"{path_of('v1', 'Pod')}/{web}/status", {"status": ready})
    stays = {"annotations": {"karpenter.sh/do-not-disrupt": "true"}}
    cluster.create(host("b"), host("c"), host("closed", unschedulable=True))
    cluster.create(pod("stays", 2, stays, nodeName="b"), pod("other", 4, **GATED))
    cluster.create(pod("big", 8, **GATED))
    return web


def plan_the_move(cluster, web):
    plan = plan_for(cluster, moves=1)
    assert [(move.job, move.machine) for move in plan.moves] == [(f"default/{web}", "b")]


@pytest.mark.parametrize(
    "spec",
    [{}, GATED, {"resourceClaims": [{"name": "none", "resourceClaimTemplateName": "none"}]}],
    ids=["ungated", "gated", "bound by its scheduler"],
)
def test_a_deployments_pod_moves_to_its_planned_node(cluster, spec):
    nothing = gpu_claim("none", 0)
    nothing["spec"]["spec"]["devices"] = {}
    cluster.create(nothing)
    web = fragmented(cluster, **spec)
    plan_the_move(cluster, web)
    script(cluster)
    replacement = replica_of(cluster, "web")
    assert replacement != web
    assert cluster.hosts() == {replacement: "b", "stays": "b", "big": "a", "other": "c"}
    assert cluster.cordoned() == {"closed"}


def test_a_budget_that_refuses_stops_the_script_and_then_the_plan(cluster):
    web = fragmented(cluster)
    plan_the_move(cluster, web)
    rule = {"minAvailable": 1, "selector": {"matchLabels": {"app": "web"}}}
    cluster.create(
        {
            "apiVersion": "policy/v1",
            "kind": "PodDisruptionBudget",
            "metadata": {"name": "web"},
            "spec": rule,
        }
    )
    budget = f"{path_of('policy/v1', 'PodDisruptionBudget')}/web"
    until(lambda: cluster.request("GET", budget)["status"].get("currentHealthy"))
    before = cluster.hosts()
    assert "disruption budget" in script(cluster, status=1)
    assert (cluster.hosts(), cluster.cordoned()) == (before, {"closed"})
    assert plan_for(cluster, moves=1).moves == []


def test_the_script_moves_no_pod_of_a_work_queue_once_another_has_succeeded(cluster):
    spec = {"parallelism": 2, "template": {"spec": spec_of(1, restartPolicy="Never")}}
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "queue"}, "spec": spec}
    cluster.create(host("a"), job)
    first, second = until(lambda: len(found := bound(cluster.hosts())) == 2 and found)
    cluster.create(host("b"))
    cluster.set_status(first, "Succeeded")
    queue = f"{path_of('batch/v1', 'Job')}/queue"
    until(lambda: cluster.request("GET", queue)["status"].get("succeeded"))
    [known] = fragpack.import_kubernetes(cluster.dump(), allow_restarts=True).running
    assert known.movable is False

    Path("pods.json").write_text(cluster.kubectl("get", "nodes,pods", "-o", "json"))
    instance = fragpack.import_kubernetes("pods.json", allow_restarts=True)
    drained = fragpack.defrag(instance, drain=["a"], work_limit=0.2)
    text = fragpack.export_kubernetes(drained.instance, drained.plan, script=True)
    Path("plan.sh").write_text(text)
    assert "jobs.batch/queue has a success and no completions" in script(cluster, status=1)
    assert cluster.hosts()[second] == "a"


def test_a_cluster_that_has_changed_is_left_alone(cluster):
    web = fragmented(cluster)
    plan_the_move(cluster, web)
    script(cluster, "--check")
    pods, b = path_of("v1", "Pod"), f"{path_of('v1', 'Node')}/b"

    def refusal():
        before = cluster.hosts()
        said = script(cluster, status=1)
        assert (cluster.hosts(), cluster.cordoned()) == (before, {"closed"})
        return said

    # In the reverse of the order in which they are checked, so each shows beside those before.
    late = {"metadata": {"annotations": {"karpenter.sh/do-not-disrupt": "true"}}}
    cluster.request("PATCH", f"{pods}/{web}", late)
    assert f"pod default/{web} must not be disrupted" in refusal()
    cluster.request("DELETE", f"{pods}/big")
    cluster.create(pod("big", 8, **GATED))
    assert "pod default/big is gone, bound or changed" in refusal()
    cluster.create(pod("newcomer", 1, nodeName="b"))
    assert "node b has a new or changed pod, default/newcomer" in refusal()
    cluster.request("PATCH", b, {"spec": {"taints": [{"key": "k", "effect": "NoSchedule"}]}})
    assert "node b now has taint:k=:NoSchedule" in refusal()
    cluster.request("DELETE", f"{pods}/{web}")
    until(lambda: any(n.startswith("web-") and n != web for n in bound(cluster.hosts())))
    assert "node a " in refusal()


@pytest.mark.parametrize(
    ("send", "how"),
    [
        (os.killpg, signal.SIGINT),
        (os.kill, signal.SIGTERM),
        (os.kill, signal.SIGKILL),
        (os.killpg, signal.SIGKILL),
    ],
    ids=["Ctrl-C", "terminated", "killed", "killed with its children"],
)
def test_an_interrupted_script_leaves_no_cordon_of_its_own(cluster, send, how):
    # Its replacement waits for ever behind a gate that is not ours, and the script with it.
    web = fragmented(cluster, schedulingGates=[{"name": "example.com/never"}])
    plan_the_move(cluster, web)
    with start_script(cluster) as process:
        assert any("evicted" in line for line in process.stderr)
        assert "a" in cluster.cordoned()
        send(process.pid, how)
        assert process.wait() != 0
    if (send, how) == (os.killpg, signal.SIGKILL):
        assert "--uncordon" in script(cluster, status=1)
        script(cluster, "--uncordon")
    elif how == signal.SIGKILL:
        until(lambda: cluster.cordoned() == {"closed"})
    assert cluster.cordoned() == {"closed"}


def random_host(rng, name):
    room = {"cpu": rng.choice(["4", "7500m", "16"]), "memory": rng.choice(["8Gi", "32Gi"])}
    room |= {"pods": rng.choice(["3", "110"]), "example.com/nic": rng.choice(["0", "2"])}
    labels = {"zone": rng.choice("xyz"), "size": rng.choice("139")}
    labels |= {"disk": "ssd"} if rng.random() < 0.5 else {}
    effect = rng.choice(["NoSchedule", "NoExecute", "PreferNoSchedule"])
    taints = [{"key": "team", "value": rng.choice("ab"), "effect": effect}] * (rng.random() < 0.4)
    return host(
        name,
        rng.choice([0, 2, 4, 8]),
        room,
        labels,
        taints=taints,
        unschedulable=rng.random() < 0.1,
    )


def random_pod(rng, name):
    def amounts():
        return {
            "cpu": rng.choice(["250m", "1", "2500m", "6"]),
            "memory": rng.choice(["512Mi", "2Gi", "7Gi"]),
        }

    def need():
        return rng.choice(
            [
                {
                    "key": "zone",
                    "operator": rng.choice(["In", "NotIn"]),
                    "values": rng.sample("xyz", 2),
                },
                {"key": "disk", "operator": rng.choice(["Exists", "DoesNotExist"])},
                {"key": "size", "operator": rng.choice(["Gt", "Lt"]), "values": ["3"]},
            ]
        )

    app = rng.choice(["apart", "web", "web", "db"])
    main = amounts() | {
        GPU: rng.choice([0, 0, 1, 1, 2, 4, 8]),
        "example.com/nic": int(rng.random() < 0.15),
    }
    terms = [
        {"matchExpressions": [need() for _ in range(rng.randint(1, 2))]}
        for _ in range(rng.randint(1, 2))
    ]
    affinity = (
        {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}} if rng.random() < 0.4 else {}
    )
    if app == "apart":
        peers = {"topologyKey": HOSTNAME, "labelSelector": {"matchLabels": {"app": app}}}
        affinity["podAntiAffinity"] = {REQUIRED: [peers]}
    starters = [box(amounts(), "init"), box(amounts(), "sidecar", restartPolicy="Always")]
    tolerations = [
        {"key": "team", "operator": "Exists"},
        {"key": "team", "value": "a"},
        {"key": "team", "value": "b", "effect": "NoSchedule"},
    ]
    return pod(
        name,
        metadata={"labels": {"app": app}},
        containers=[box(main)],
        initContainers=rng.sample(starters, rng.choice([0, 0, 0, 1, 2])),
        nodeSelector={"zone": rng.choice("xyz")} if rng.random() < 0.2 else {},
        tolerations=rng.sample(tolerations, rng.randint(0, 2)),
        affinity=affinity,
    )


@pytest.mark.parametrize("seed", range(int(os.environ.get("FRAGPACK_SEEDS", 2))))
def test_the_scheduler_agrees_on_random_clusters(cluster, seed):
    rng = random.Random(seed)
    cluster.create(*(random_host(rng, f"n{number}") for number in range(12)))
    # A guard keeps one application out of its zone, though that has no rule of its own.
    keep_out = {"topologyKey": "zone", "labelSelector": {"matchLabels": {"app": "db"}}}
    cluster.create(
        pod("guard", 0, nodeName="n0", affinity={"podAntiAffinity": {REQUIRED: [keep_out]}})
    )
    for number in range(50):
        made = random_pod(rng, f"p{number}")
        made["spec"] |= GATED if number >= 8 else {}
        cluster.create(made)
    for name, found in cluster.settled().items():
        if not found and "schedulingGates" not in cluster.pods()[name]["spec"]:
            cluster.request("DELETE", f"{path_of('v1', 'Pod')}/{name}")

    instance = fragpack.import_kubernetes(cluster.dump())
    plan = fragpack.solve(instance, method="greedy")
    Path("pins.yaml").write_text(fragpack.export_kubernetes(instance, plan))
    apply_patches(cluster)
    until(lambda: planned(plan).items() <= cluster.hosts().items(), 30)

    instance = fragpack.import_kubernetes(cluster.dump())
    hopeless = [
        job.id.removeprefix("default/")
        for job in instance.jobs
        if not job.withheld
        and not fragpack.solve(instance.replace(jobs=[job]), method="greedy").placements
    ]
    for name in hopeless:
        cluster.request(
            "PATCH", f"{path_of('v1', 'Pod')}/{name}", {"spec": {"schedulingGates": []}}
        )
    hosts = cluster.settled()
    assert [name for name in hopeless if hosts[name]] == []
    assert min(len(plan.placements), len(hopeless)) >= 3


SELECTORS = (
    "A.productName.lowerAscii().matches('h[12]00')",
    "A.productName in ['T4', 'H200']",
    "A.at % 2 == 0",
    "A.cuda.isGreaterThan(semver('8.0.0'))",
    "A.cuda.major() < 9 || A.at == 1",
    "C.memory.compareTo(quantity('48Gi')) >= 0",
    "C.memory.isLessThan(quantity('100G'))",
    "has(device.attributes['example.com'].fast)",
    "'example.com' in device.attributes && device.attributes['example.com'].fast == 1",
    "device.attributes[?'example.com'].hasValue() && !('example.com' in device.capacity)",
    "device.attributes['example.com'].?fast.orValue(0) == 0",
)


def random_devices(rng, name):
    model, cuda, memory = rng.choice(
        [("T4", "7.5.0", "16Gi"), ("H100", "9.0.0", "80Gi"), ("H200", "9.0.0", "141Gi")]
    )
    alike = {"productName": model, "cuda": {"version": cuda}}
    alike |= rng.choice([{}, {"example.com/fast": 0}, {"example.com/fast": 1}])
    roots = [{ROOT: f"pci{at // 2}"} for at in range(rng.choice([1, 2, 4, 8]))]
    cards = (alike | root | {"at": at} for at, root in enumerate(roots))
    return (
        devices(name, *cards, capacity={"memory": {"value": memory}}),
        devices(name, *roots[: rng.choice([1, 8])], driver=NIC, kind="nic"),
    )


def random_claim(rng, name):
    def cards(**fields):
        return ask(
            *rng.sample(SELECTORS, rng.randint(0, 2)), **{"count": rng.randint(1, 3)} | fields
        )

    rule = [{"matchAttribute": ROOT}]
    return rng.choice(
        [
            claim(name, cards()),
            claim(name, cards()),
            claim(name, [cards(), cards()]),
            claim(name, cards(count=2), constraints=rule),
            claim(name, cards(count=None, allocationMode="All")),
            claim(name, cards(count=1), ask(of=NIC), constraints=rule),
        ]
    )


@pytest.mark.parametrize("seed", range(int(os.environ.get("FRAGPACK_SEEDS", 2))))
def test_the_scheduler_agrees_on_random_claims(cluster, seed):
    rng = random.Random(seed)
    names = [f"n{number}" for number in range(8)]
    cluster.create(device_class(), class_of(NIC), *(host(name, 0) for name in names))
    cluster.create(*(each for name in names for each in random_devices(rng, name)))

    # Alone and unpinned, a pod is bound just if a plan places it.
    for number, selector in enumerate(rng.sample(SELECTORS, 6)):
        name, there = f"free{number}", {HOSTNAME: rng.choice(names)}
        cluster.create(
            claim(name, ask(selector)), pod(name, 0, nodeSelector=there, **using(name), **GATED)
        )
        plan = fragpack.solve(fragpack.import_kubernetes(cluster.dump()), method="greedy")
        path = f"{path_of('v1', 'Pod')}/{name}"
        until(lambda path=path: cluster.request("GET", path)["status"].get("resourceClaimStatuses"))
        cluster.request("PATCH", path, {"spec": {"schedulingGates": []}})
        assert cluster.settled()[name] == planned(plan).get(name), selector
        if not plan.placements:
            cluster.request("DELETE", path)

    # Together, all that are planned are bound, with as many cards as planned.
    for number in range(10):
        cluster.create(random_claim(rng, f"c{number}"))
        cluster.create(*(pod(f"c{number}-{n}", 0, **using(f"c{number}"), **GATED) for n in "ab"))
    placed = 0
    for _ in range(2):
        instance = fragpack.import_kubernetes(cluster.dump())
        plan = fragpack.solve(instance, method="greedy")
        Path("pins.yaml").write_text(fragpack.export_kubernetes(instance, plan))
        if plan.placements:
            apply_patches(cluster)
        until(lambda plan=plan: planned(plan).items() <= cluster.hosts().items(), 30)
        held = {job.id: job.gpu_count for job in fragpack.import_kubernetes(cluster.dump()).running}
        assert {spot.job: len(spot.slots) for spot in plan.placements}.items() <= held.items()
        placed += len(plan.placements)
    assert placed >= 3


def test_a_compute_domain_binds_in_one_clique_and_grows_within_it(cluster):
    nodes = ("a1", "a2", "b1", "b2", "b3", "b4")
    marks = {
        "labels": {"kueue.x-k8s.io/pod-group-name": "ring"},
        "annotations": {"kueue.x-k8s.io/pod-group-total-count": "3"},
    }
    cluster.create(*(host(name, labels={CLIQUE: name[0]}) for name in nodes))
    cluster.create(*(devices(name, {}, driver=CHANNEL_DRIVER, kind="channel") for name in nodes))
    cluster.create(class_of(CHANNEL_DRIVER, CHANNEL), claim("link", ask(of=CHANNEL)))
    cluster.create(*(pod(f"w{n}", 1, marks, **using("link"), **GATED) for n in range(3)))
    plan = plan_for(cluster)
    script(cluster)
    assert bound(cluster.hosts()) == planned(plan)
    assert [name[0] for name in set(planned(plan).values())] == ["b"] * 3
    cluster.create(*(pod(f"late{n}", 1, **using("link"), **GATED) for n in range(2)))
    plan_for(cluster)
    script(cluster)
    assert sorted(bound(cluster.hosts()).values()) == ["b1", "b2", "b3", "b4"]


def test_pods_that_share_a_claim_bind_on_its_one_card(cluster):
    shared = claim("ours", ask())
    shared |= {"kind": "ResourceClaim", "spec": shared["spec"]["spec"]}
    claims = [{"name": "gpu", "resourceClaimName": "ours"}]
    cluster.create(host("cpu", 0), host("a", 0), gpu_slice("a", 1), device_class(), shared)
    for names in ("pq", "r"):
        cluster.create(*(pod(name, 0, resourceClaims=claims, **GATED) for name in names))
        plan_for(cluster)
        script(cluster)
    assert cluster.hosts() == dict.fromkeys("pqr", "a")


def random_spread(rng, service):
    """The spec that the replicas of one application share."""
    rule = zone_spread(
        service,
        maxSkew=rng.choice([1, 1, 2]),
        nodeAffinityPolicy=rng.choice(["Honor", "Ignore"]),
        nodeTaintsPolicy=rng.choice(["Honor", "Ignore"]),
    )
    rule |= {"minDomains": rng.choice([2, 4])} if rng.random() < 0.3 else {}
    return {
        "topologySpreadConstraints": [rule],
        "nodeSelector": rng.choice([{}, {}, {"disk": "ssd"}]),
        "tolerations": [{"key": "team", "operator": "Exists"}] * (rng.random() < 0.5),
    }


@pytest.mark.parametrize("seed", range(int(os.environ.get("FRAGPACK_SEEDS", 2))))
def test_the_scheduler_agrees_on_random_zone_spreads(cluster, seed):
    rng = random.Random(seed)
    nodes = [random_host(rng, f"n{number}") for number in range(9)]
    del nodes[0]["metadata"]["labels"]["zone"]
    for made in nodes:
        made["status"]["allocatable"]["pods"] = "110"
    cluster.create(*nodes)
    specs = {service: random_spread(rng, service) for service in "abcd"}

    def replica(service, name, **spec):
        return pod(
            f"{service}-{name}",
            int(service < "c"),
            {"labels": {"app": service}},
            **specs[service],
            **spec,
        )

    for service in specs:
        for number in range(rng.randint(0, 3)):
            on = {"nodeName": f"n{rng.randrange(9)}"}
            cluster.create(pod(f"{service}-old{number}", 0, {"labels": {"app": service}}, **on))

    # Unpinned, the scheduler binds a pod just if a plan can, and where a plan may put it.
    for service in [*specs] * 2:
        cluster.create(made := replica(service, f"free{rng.randrange(10**6)}", **GATED))
        name = made["metadata"]["name"]
        instance = fragpack.import_kubernetes(cluster.dump())
        [job] = instance.jobs
        assert not job.withheld
        # The cap on a node is only for pinned pods.
        groups = [group.model_copy(update={"max_per_machine": None}) for group in instance.groups]
        instance = instance.replace(groups=groups)
        cluster.request(
            "PATCH", f"{path_of('v1', 'Pod')}/{name}", {"spec": {"schedulingGates": []}}
        )
        if found := cluster.settled()[name]:
            there = job.model_copy(update={"selector": job.selector | {HOSTNAME: found}})
            instance = instance.replace(jobs=[there])
        else:
            cluster.request("DELETE", f"{path_of('v1', 'Pod')}/{name}")
        assert bool(fragpack.solve(instance, method="greedy").placements) == bool(found), name

    cluster.create(*(replica(service, number, **GATED) for service in specs for number in range(6)))
    instance = fragpack.import_kubernetes(cluster.dump())
    plan = fragpack.solve(instance, method="greedy")
    Path("pins.yaml").write_text(fragpack.export_kubernetes(instance, plan))
    apply_patches(cluster)
    until(lambda: planned(plan).items() <= cluster.hosts().items(), 30)
    assert plan.placements
