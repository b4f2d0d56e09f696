"""Two pods that want one port of their host are never on one node."""

import os
import random

import pytest

import fragpack
from control_plane import IS_INSTALLED, ControlPlane
from fragpack import export_kubernetes, import_kubernetes
from kubernetes_objects import HOSTNAME, Imported, container, node, owned_by, pod


def port(number=80, **fields):
    return {"containerPort": 1, "hostPort": number, **fields}


def ported(name, *ports, **fields):
    return pod(name, containers=[container(ports=ports, image="none")], **fields)


HERE, THERE = port(hostIP="10.0.0.1"), port(hostIP="10.0.0.2")
PAIRS = [
    (port(), port(), True),
    (port(), port(81), False),
    (port(), port(protocol="TCP"), True),
    (port(), port(protocol="UDP"), False),
    (port(), port(hostIP="0.0.0.0"), True),
    (port(), HERE, True),
    (HERE, port(), True),
    (HERE, HERE, True),
    (HERE, THERE, False),
    (port(), {"containerPort": 80}, False),
]


@pytest.mark.parametrize("owner", [None, "ReplicaSet", "DaemonSet"])
@pytest.mark.parametrize(("one", "other", "clash"), PAIRS)
def test_which_ports_clash(one, other, clash, owner):
    first = ported("a", one, on="n", metadata=owned_by(owner)) if owner else ported("a", one)
    found = Imported(node(), first, ported("b", other), strict=True)
    assert len(found.instance.jobs) - len(found.placed()) == clash


def test_on_the_host_network_a_container_port_is_a_host_port():
    trainers = [ported(name, {"containerPort": 80}, hostNetwork=True) for name in "abc"]
    assert sorted(Imported(node("m"), node("n"), *trainers).placed().values()) == ["m", "n"]


@pytest.mark.parametrize(("policy", "placed"), [("Always", 1), ("", 2)])
def test_of_init_containers_only_sidecars_hold_ports(policy, placed):
    first = pod("a", initContainers=[container(ports=[port()], restartPolicy=policy)])
    assert len(Imported(node(), first, ported("b", port())).placed()) == placed


@pytest.mark.parametrize("as_overhead", [False, True])
def test_daemons_on_two_addresses_take_the_port_but_leave_the_node_open(as_overhead):
    daemons = [
        ported(name, own, on="n", metadata=owned_by("DaemonSet"))
        for name, own in (("d", HERE), ("e", THERE))
    ]
    found = Imported(
        node(), *daemons, ported("a", port()), pod("b"), daemons_as_overhead=as_overhead
    )
    assert (found.placed(), found.warnings) == ({"b": "n"}, [])


def test_a_port_that_only_daemons_hold_is_not_counted():
    daemons = [ported(f"d{n}", port(), on=n, metadata=owned_by("DaemonSet")) for n in "mn"]
    assert Imported(node("m"), node("n"), *daemons)["m"].resources == {"pods": 110}


def test_a_running_pod_is_not_moved_to_a_node_where_its_port_is_taken():
    pods = [ported(f"p{n}", port(), on=n, metadata=owned_by("ReplicaSet")) for n in "lm"]
    found = Imported(*map(node, "lmn"), *pods)
    plan = fragpack.defrag(found.instance, drain=["l"], work_limit=0.2, workers=1).plan
    assert [(move.job, move.machine) for move in plan.moves] == [("default/pl", "n")]


@pytest.mark.skipif(
    not IS_INSTALLED and not os.environ.get("FRAGPACK_REQUIRE_KUBERNETES"),
    reason="no control plane; .ci/install-kubernetes installs one",
)
@pytest.mark.filterwarnings("ignore::fragpack.InputWarning")
def test_pods_bind_as_planned_and_the_scheduler_has_no_room_for_the_rest(tmp_path):
    choices = [port(), port(81), port(protocol="UDP"), HERE, THERE]
    with ControlPlane(tmp_path) as cluster:
        for seed in range(4):
            draws = random.Random(seed)
            cluster.clear()
            hosts = [node(name, labels={HOSTNAME: name}) for name in ("m", "n")]
            cluster.create(*hosts, ported("old", draws.choice(choices), nodeName="m"))
            for number, own in enumerate(draws.choices(choices, k=9)):
                is_direct = number % 3 == 0
                own = own | {"containerPort": own["hostPort"], "hostPort": 0} if is_direct else own
                gates = [{"name": "fragpack/plan"}]
                cluster.create(
                    ported(f"p{number}", own, hostNetwork=is_direct, schedulingGates=gates)
                )
            instance = import_kubernetes(cluster.dump())
            plan = fragpack.solve(instance, method="cpsat", time_limit=60, workers=1)
            planned = {spot.job.removeprefix("default/"): spot.machine for spot in plan.placements}
            assert planned
            assert plan.unplaced
            (pins := tmp_path / "pins.yaml").write_text(export_kubernetes(instance, plan))
            cluster.kubectl("apply", "--server-side", "--force-conflicts", "-f", pins)
            lift = '{"spec":{"schedulingGates":null}}'
            for names in (planned, cluster.pods().keys() - planned.keys()):
                cluster.kubectl("patch", "pod", *names, "--type", "merge", "-p", lift)
                cluster.settled()
            assert {name: on for name, on in cluster.hosts().items() if on} == planned | {
                "old": "m"
            }
