"""GPUs allocated by fragpack and by the real kube-scheduler, on the same nodes and pods.

    python -m benchmarks.kube_scheduler TRACE [--nodes 50] [--seeds 3]

It starts a control plane on loopback, which `.ci/install-kubernetes` installs. Nodes and pods are
drawn from the openb trace, until the pods ask for all the GPUs. The scheduler cannot share a card,
so a share counts as a whole one. Each figure is read back from the API server.
"""

import argparse
import random
import statistics
import tempfile
from pathlib import Path
from typing import Any

from tests.control_plane import IS_INSTALLED, ControlPlane, until

import fragpack
from fragpack.model import Job, Machine

Object = dict[str, Any]

GPU = "nvidia.com/gpu"
POD_LISTS = ("default", "multigpu50", "cpu250")
COLUMNS = ("kube-scheduler", "`MostAllocated`", "fragpack")


def amounts(record: Machine | Job, gpus: int) -> dict[str, str]:
    return {"cpu": f"{record.cpu_units}m", "memory": f"{record.memory_units}Mi", GPU: str(gpus)}


def node_object(name: str, machine: Machine) -> Object:
    room = amounts(machine, len(machine.gpu_slots)) | {"pods": "110"}
    metadata = {"name": name, "labels": {"kubernetes.io/hostname": name}}
    return {"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": {"capacity": room}}


def pod_object(name: str, job: Job, spec: Object) -> Object:
    main = {"name": "main", "image": "none", "resources": {"limits": amounts(job, job.gpu_count)}}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name},
        "spec": {"containers": [main], **spec},
    }


def draw(trace: fragpack.Instance, nodes: int, seed: int) -> tuple[list[Machine], list[Job]]:
    rng = random.Random(seed)
    machines, jobs = rng.sample(trace.machines, nodes), []
    wanted = sum(len(machine.gpu_slots) for machine in machines)
    while wanted > 0:
        jobs.append(rng.choice(trace.jobs))
        wanted -= jobs[-1].gpu_count
    return machines, jobs


def apply_plan(cluster: ControlPlane, time_limit: float) -> None:
    instance = fragpack.import_kubernetes(cluster.dump(), strict=True)
    plan = fragpack.solve(instance, time_limit=time_limit)
    (pins := cluster.folder / "pins.yaml").write_text(fragpack.export_kubernetes(instance, plan))
    cluster.kubectl("apply", "--server-side", "--force-conflicts", "-f", pins)
    cluster.kubectl("patch", "-f", pins, "--type", "merge", "-p", '{"spec":{"schedulingGates":[]}}')
    planned = {spot.job.removeprefix("default/"): spot.machine for spot in plan.placements}
    until(lambda: planned.items() <= cluster.hosts().items())


def allocated(
    cluster: ControlPlane, machines: list[Machine], jobs: list[Job], way: str, time_limit: float
) -> float:
    """The percentage of GPUs held by bound pods. `way` is fragpack or a scheduler's profile."""
    is_planned = way == "fragpack"
    spec = (
        {"schedulingGates": [{"name": "fragpack/plan"}]} if is_planned else {"schedulerName": way}
    )
    cluster.clear()
    cluster.create(*(node_object(f"n{number}", machine) for number, machine in enumerate(machines)))
    cluster.create(*(pod_object(f"p{number}", job, spec) for number, job in enumerate(jobs)))
    if is_planned:
        apply_plan(cluster, time_limit)
    hosts = cluster.settled()
    held = sum(job.gpu_count for number, job in enumerate(jobs) if hosts[f"p{number}"])
    return 100 * held / sum(len(machine.gpu_slots) for machine in machines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("trace", type=Path, help="the folder with the trace's CSV files")
    parser.add_argument("--nodes", type=int, default=50)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--time-limit", type=float, default=10)
    options = parser.parse_args()
    if not IS_INSTALLED:
        raise SystemExit("No control plane; .ci/install-kubernetes installs one.")
    print(f"| Pod list | {' | '.join(COLUMNS)} |\n|---|{'---:|' * len(COLUMNS)}")
    with tempfile.TemporaryDirectory() as folder, ControlPlane(folder) as cluster:
        for name in POD_LISTS:
            trace = fragpack.import_openb(
                options.trace / "openb_node_list_gpu_node.csv",
                options.trace / f"openb_pod_list_{name}.csv",
            )
            draws = [draw(trace, options.nodes, seed) for seed in range(1, options.seeds + 1)]
            cells = []
            for way in ("default-scheduler", "most-allocated", "fragpack"):
                shares = [allocated(cluster, *each, way, options.time_limit) for each in draws]
                cells.append(f"{statistics.mean(shares):.1f} ({min(shares):.1f}–{max(shares):.1f})")
            print(f"| `{name}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
