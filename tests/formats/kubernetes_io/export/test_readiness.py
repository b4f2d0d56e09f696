"""On a real control plane, a move waits until its replacement is ready."""

import os
import signal
import subprocess

import pytest

import fragpack
from control_plane import IS_INSTALLED, ControlPlane, path_of, until
from fragpack import Placement, Plan
from kubernetes_objects import HOSTNAME, api_object, node, template

pytestmark = pytest.mark.skipif(
    not IS_INSTALLED and not os.environ.get("FRAGPACK_REQUIRE_KUBERNETES"),
    reason="no control plane; .ci/install-kubernetes installs one",
)
# Without a kubelet, a pod with a grace period would never finish stopping.
SPEC = {"containers": [{"name": "main", "image": "none"}], "terminationGracePeriodSeconds": 0}


@pytest.fixture(scope="module")
def control_plane(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("control-plane")) as running:
        yield running


class Moves:
    """Three replicas leave `a`, for `b`, `c` and `b`. Then a new pod goes to `a`."""

    def __init__(self, cluster, script):
        self.cluster, self.script = cluster, script
        labels = {"app": "web"}
        web = {"replicas": 3, "selector": {"matchLabels": labels}}
        web["template"] = template(labels=labels, **SPEC)
        cluster.create(node("a", labels={HOSTNAME: "a"}))
        cluster.create(api_object("apps/v1", "Deployment", "web", web))
        until(lambda: len(self.ready()) == 3)
        self.old = sorted(self.ready())
        cluster.create(*(node(name, labels={HOSTNAME: name}) for name in "bc"))
        cluster.create(api_object("v1", "Pod", "new", SPEC | {"schedulerName": "nobody"}))
        instance = fragpack.import_kubernetes(cluster.dump())
        running = [job.model_copy(update={"movable": True}) for job in instance.running]
        hosts = zip(self.old, "bcb", strict=True)
        plan = Plan(
            placements=[Placement(job="default/new", machine="a")],
            moves=[Placement(job=f"default/{name}", machine=host) for name, host in hosts],
        )
        instance = instance.replace(running=running)
        script.write_text(fragpack.export_kubernetes(instance, plan, script=True))

    def ready(self):
        """The node of each replica that is ready."""
        return {
            name: pod["spec"]["nodeName"]
            for name, pod in self.cluster.pods().items()
            for condition in pod["status"].get("conditions", ())
            if name != "new" and (condition["type"], condition["status"]) == ("Ready", "True")
        }

    def start(self, timeout):
        environment = self.cluster.environment | {"TIMEOUT": str(timeout)}
        return subprocess.Popen(
            ["/bin/sh", self.script],
            env=environment,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def stuck_replacement(self):
        # One request, since pods come and go between two.
        started = f"{path_of('v1', 'Pod')}?fieldSelector=status.phase=Running,spec.nodeName=c"
        [pod] = until(lambda: self.cluster.request("GET", started)["items"])
        return pod["metadata"]["name"]

    def assert_stopped_at_the_second(self, process, cause):
        said = process.communicate()[1].splitlines()
        first, second, third = self.old
        assert process.returncode == 1
        assert cause in said[-6]
        assert said[-5:-1] == [
            f"  done:         move default/{first} to b",
            f"  not finished: move default/{second} to c",
            f"  not done:     move default/{third} to b",
            "  not done:     place default/new on a",
        ]
        assert self.ready()[third] == "a"
        assert (self.cluster.hosts()["new"], self.cluster.cordoned()) == (None, set())


@pytest.fixture
def moves(control_plane, tmp_path):
    control_plane.clear()
    control_plane.broken_nodes = {"c"}
    return Moves(control_plane, tmp_path / "plan.sh")


def test_a_replacement_that_never_becomes_ready_stops_the_script(moves):
    moves.assert_stopped_at_the_second(moves.start(timeout=8), "to be ready")
    assert sorted(moves.ready().values()) == ["a", "b"]


def test_a_replacement_that_fails_stops_it_without_waiting(moves):
    process = moves.start(timeout=120)
    moves.cluster.set_status(moves.stuck_replacement(), "Failed")
    moves.assert_stopped_at_the_second(process, "before it was ready")


def test_a_replacement_that_is_deleted_is_not_taken_for_ready(moves):
    process = moves.start(timeout=120)
    assert any("is on c" in line for line in process.stderr)
    replacement = moves.stuck_replacement()
    # A pod is marked as deleted a moment before it is gone, so the script must not look meanwhile.
    os.killpg(process.pid, signal.SIGSTOP)
    try:
        moves.cluster.request("DELETE", f"{path_of('v1', 'Pod')}/{replacement}")
    finally:
        os.killpg(process.pid, signal.SIGCONT)
    moves.assert_stopped_at_the_second(process, "is gone before it was ready")


def test_the_next_move_starts_once_a_slow_replacement_is_ready(moves):
    process = moves.start(timeout=120)
    slow = moves.stuck_replacement()
    assert moves.ready()[moves.old[2]] == "a"
    moves.cluster.set_status(slow, "Running", is_ready=True)
    said = process.communicate()[1]
    assert process.returncode == 0, said
    assert said.index(f"{slow} is ready") < said.index(f"evicted default/{moves.old[2]}")
    assert sorted(moves.ready().values()) == ["b", "b", "c"]
