"""Time and memory of `fragpack import kubernetes` as a dump grows, and how soon bad files fail.

    python -m benchmarks.kubernetes_import [--nodes 5000]

The dumps are generated, at 30 pods a node, and indented as `kubectl get -o json` prints them.
They need about 2 GB in the temporary folder. The exit status is 1 if a target is missed.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import textwrap
import time
import uuid
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from fragpack.formats.documents import MAX_JSON_BYTES

Object = dict[str, Any]

PODS_A_NODE = 30
IMPORT_SECONDS = 60
REFUSAL_SECONDS = 5
# How much more time or memory a pod may take in the largest dump than in the smallest.
GROWTH = 1.5
STAMP = "2025-03-10T06:00:00Z"
DAEMONS = ("kube-proxy", "cni", "node-exporter", "device-plugin")
# Of the pods of a node, by position. The last one is pending.
GPU_PODS = range(len(DAEMONS), len(DAEMONS) + 6)


class Run(NamedTuple):
    status: int
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    last_line: str


def uid(*parts: object) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_OID, repr(parts)))


def uses_hami(node: int) -> bool:
    return node % 3 == 0


def conditions(*kinds: str) -> list[Object]:
    return [{"lastTransitionTime": STAMP, "status": "True", "type": kind} for kind in kinds]


def node_object(number: int) -> Object:
    name = f"node-{number}"
    labels = {f"feature.node.kubernetes.io/cpu-cpuid.F{n}": "true" for n in range(40)} | {
        "kubernetes.io/hostname": name,
        "topology.kubernetes.io/zone": f"zone-{number % 5}",
        "nvidia.com/gpu.product": "Tesla-T4" if uses_hami(number) else "NVIDIA-A100-SXM4-80GB",
        "rack": f"rack-{number // 18}",
    }
    register = "".join(
        f"GPU-{uid(number, c)},10,15360,100,NVIDIA-Tesla T4,0,true:" for c in range(8)
    )
    room = {"cpu": "95690m", "memory": "1051447296Ki", "pods": "110"}
    room["nvidia.com/gpu"] = "80" if uses_hami(number) else "8"
    images = [{"names": [f"example.com/image@sha256:{n:064}"], "sizeBytes": n} for n in range(30)]
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {
            "annotations": {"hami.io/node-nvidia-register": register} if uses_hami(number) else {},
            "labels": labels,
            "name": name,
            "uid": uid(name),
        },
        "spec": {"taints": [{"effect": "NoSchedule", "key": "nvidia.com/gpu"}]},
        "status": {
            "allocatable": room,
            "capacity": room,
            "conditions": conditions("Ready"),
            "images": images,
        },
    }


def container(name: str, amounts: dict[str, str]) -> Object:
    probe = {"failureThreshold": 3, "httpGet": {"path": "/", "port": 8080}, "periodSeconds": 10}
    return {
        "env": [{"name": f"SETTING_{n}", "value": f"value-{n}"} for n in range(8)],
        "image": f"example.com/{name}:1.4",
        "imagePullPolicy": "IfNotPresent",
        "name": name,
        "ports": [{"containerPort": 8080, "name": "http", "protocol": "TCP"}],
        "readinessProbe": probe,
        "resources": {"limits": amounts, "requests": amounts},
        "terminationMessagePath": "/dev/termination-log",
        "terminationMessagePolicy": "File",
        "volumeMounts": [{"mountPath": "/var/run/secrets/token", "name": "api", "readOnly": True}],
    }


def container_status(spec: Object, pod: str) -> Object:
    return {
        "allocatedResources": spec["resources"]["requests"],
        "containerID": f"containerd://{uid(pod, spec['name'])}",
        "image": spec["image"],
        "name": spec["name"],
        "ready": True,
        "resources": spec["resources"],
        "restartCount": 0,
        "state": {"running": {"startedAt": STAMP}},
    }


def affinity(app: str, node: int, position: int) -> Object:
    """A DaemonSet's pin, or for some applications a zone to avoid or one replica a node."""
    required = "requiredDuringSchedulingIgnoredDuringExecution"
    if position < len(DAEMONS):
        term = {
            "matchFields": [{"key": "metadata.name", "operator": "In", "values": [f"node-{node}"]}]
        }
    elif position % 5 == 0:
        zone = {"key": "topology.kubernetes.io/zone", "values": [f"zone-{node // 10 % 5}"]}
        term = {"matchExpressions": [zone | {"operator": "NotIn"}]}
    elif position % 7 == 0:
        own = {"labelSelector": {"matchLabels": {"app": app}}}
        return {"podAntiAffinity": {required: [own | {"topologyKey": "kubernetes.io/hostname"}]}}
    else:
        return {}
    return {"nodeAffinity": {required: {"nodeSelectorTerms": [term]}}}


def pod_object(node: int, position: int) -> Object:
    """Applications have ten replicas, so the number of distinct pods grows with the cluster."""
    is_daemon, is_pending = position < len(DAEMONS), position == PODS_A_NODE - 1
    app = DAEMONS[position] if is_daemon else f"app-{node // 10}-{position}"
    name, sizes = f"{app}-{node}", random.Random(app)
    amounts = {"cpu": f"{sizes.randrange(50, 2500, 50)}m", "memory": f"{sizes.randint(1, 30)}Gi"}
    annotations = {"prometheus.io/scrape": "true", "checksum/config": uid(app)}
    if position in GPU_PODS or is_pending:
        amounts["nvidia.com/gpu"] = "1"
    if position in GPU_PODS and uses_hami(node):
        amounts |= {"nvidia.com/gpumem": "6k", "nvidia.com/gpucores": "30"}
        annotations["hami.io/vgpu-devices-allocated"] = (
            f"GPU-{uid(node, position // 2)},NVIDIA,6000,30:;"
        )
    containers = [container("main", amounts)]
    containers += [container("proxy", {"cpu": "100m", "memory": "128Mi"})] * (position % 4 == 3)
    owner = {"controller": True, "kind": "DaemonSet" if is_daemon else "ReplicaSet", "name": app}
    field = {"fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.namespace"}, "path": "ns"}
    sources = [
        {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
        {"configMap": {"items": [{"key": "ca.crt", "path": "ca.crt"}], "name": "kube-root-ca.crt"}},
        {"downwardAPI": {"items": [field]}},
    ]
    tolerated = ("nvidia.com/gpu", "node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")
    running = {
        "conditions": conditions("Initialized", "Ready", "ContainersReady", "PodScheduled"),
        "containerStatuses": [container_status(spec, name) for spec in containers],
        "phase": "Running",
        "startTime": STAMP,
    }
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "annotations": annotations,
            "creationTimestamp": STAMP,
            "labels": {"app": app, "pod-template-hash": uid(app)[:8]},
            "name": name,
            "namespace": "kube-system" if is_daemon else f"team-{node // 100}",
            "ownerReferences": [owner | {"apiVersion": "apps/v1", "uid": uid(app)}],
            "uid": uid(name),
        },
        "spec": {
            "affinity": affinity(app, node, position),
            "containers": containers,
            "dnsPolicy": "ClusterFirst",
            **({} if is_pending else {"nodeName": f"node-{node}"}),
            "priority": 0,
            "restartPolicy": "Always",
            "schedulerName": "default-scheduler",
            "tolerations": [{"key": key, "operator": "Exists"} for key in tolerated],
            "volumes": [{"name": "api", "projected": {"defaultMode": 420, "sources": sources}}],
        },
        "status": {"phase": "Pending"} if is_pending else running,
    }


def write_dump(path: Path, nodes: int) -> None:
    items = (
        *(partial(node_object, node) for node in range(nodes)),
        *(partial(pod_object, node, at) for node in range(nodes) for at in range(PODS_A_NODE)),
    )
    with path.open("w") as file:
        file.write('{\n    "apiVersion": "v1",\n    "items": [')
        for number, item in enumerate(items):
            file.write(",\n" if number else "\n")
            file.write(textwrap.indent(json.dumps(item(), indent=4), " " * 8))
        file.write('\n    ],\n    "kind": "List"\n}\n')


def run_import(dump: Path) -> Run:
    command = [sys.executable, "-m", "fragpack", "import", "kubernetes", str(dump)]
    command += ["-o", str(dump.with_name("instance.json"))]
    start = time.perf_counter()
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        said = "".join(process.stderr or ()).replace(f"{dump.parent}{os.sep}", "")
        _, status, usage = os.wait4(process.pid, 0)
    seconds, cpu_seconds = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Run(os.waitstatus_to_exitcode(status), seconds, cpu_seconds, peak, said.splitlines()[-1])


def bad_files(dump: Path) -> Iterator[tuple[str, Path]]:
    os.truncate(dump, dump.stat().st_size * 9 // 10)
    yield "The largest dump, cut at 90%", dump
    os.truncate(dump, MAX_JSON_BYTES + 1)
    yield "Past the size limit", dump
    dump.write_text("[" * 1_000_000)
    yield "A million open brackets", dump
    aliases = dump.with_suffix(".yaml")
    levels = (f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 10}]\n" for n in range(12))
    aliases.write_text("a0: &a0 x\n" + "".join(levels))
    yield "YAML aliases, 10^12 values", aliases


def measure_growth(dump: Path, most_nodes: int) -> bool:
    print("| Nodes | Pods | Dump, MB | Seconds | CPU seconds | Peak memory, MB | CPU µs a pod |")
    print("|---:|---:|---:|---:|---:|---:|---:|")
    costs = []
    for nodes in (most_nodes // 4, most_nodes // 2, most_nodes):
        write_dump(dump, nodes)
        run, pods = run_import(dump), nodes * PODS_A_NODE
        if run.status:
            raise SystemExit(run.last_line)
        costs.append((run.cpu_seconds / pods, run.peak_bytes / pods))
        print(
            f"| {nodes:,} | {pods:,} | {dump.stat().st_size / 1e6:,.0f} | {run.seconds:.1f} "
            f"| {run.cpu_seconds:.1f} | {run.peak_bytes / 1e6:,.0f} | {1e6 * costs[-1][0]:.0f} |",
            flush=True,
        )
    is_linear = all(last <= GROWTH * first for first, last in zip(costs[0], costs[-1], strict=True))
    return is_linear and run.seconds <= IMPORT_SECONDS


def measure_refusals(dump: Path) -> bool:
    print("\n| Bad file | Seconds | Message |\n|---|---:|---|")
    runs = []
    for name, path in bad_files(dump):
        runs.append(run := run_import(path))
        print(f"| {name} | {run.seconds:.1f} | `{run.last_line}` |", flush=True)
    return all(run.status == 2 and run.seconds <= REFUSAL_SECONDS for run in runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--nodes", type=int, default=5000, help="the size of the largest dump")
    nodes = parser.parse_args().nodes
    with tempfile.TemporaryDirectory() as folder:
        dump = Path(folder, "dump.json")
        met = [measure_growth(dump, nodes), measure_refusals(dump)]
    sys.exit(0 if all(met) else "A target was missed.")


if __name__ == "__main__":
    main()
