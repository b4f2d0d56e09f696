"""The benchmark instances, sampled by seed from Alibaba's 2023 GPU trace."""

import csv
import random
from dataclasses import dataclass, replace
from pathlib import Path

import fragpack
from fragpack.model.jobs import demand_fields
from fragpack.model.room import Room, excluding_rule
from fragpack.model.workload import learn_workload_types

SLOT_UNITS = 1000
ACTIVATION_COST = 200
WEIGHTS = fragpack.Weights(fragmentation=1, unserved=10, activation=1, waiting=0, lateness=0)
MACHINES_TRIED = 50


@dataclass(frozen=True)
class Case:
    load: float
    """The batch's GPU demand, as a share of capacity."""
    pod_list: str = "default"
    machines: int | None = None
    """Draw this many machines instead of taking the trace's own."""
    busy: float = 0.0
    """The share of capacity that is already running, on random machines."""
    jitter: float = 0.0
    """Each job's amounts are off by up to this share, so that no two are alike."""


CASES = {
    "tiny": Case(0.7, machines=4),
    "small": Case(0.9, machines=16),
    "medium": Case(0.9, machines=100),
    "light": Case(0.6),
    "full": Case(1.0),
    "typed": Case(1.0, "gpuspec33"),
    "multigpu": Case(1.0, "multigpu50"),
    "shared": Case(1.0, "gpushare100"),
    "cpuheavy": Case(1.0, "cpu250"),
    "warm": Case(0.15, busy=0.75),
    "unlike": Case(0.95, machines=300, jitter=0.2),
    "huge": Case(1.0, machines=12_130),
}


def build(trace: Path, name: str, seed: int, pod_list: str | None = None) -> fragpack.Instance:
    """The named case, from the folder that holds the trace's CSV files."""
    case = replace(CASES[name], pod_list=pod_list) if pod_list else CASES[name]
    rng = random.Random(seed)
    pods = read_pods(trace, case.pod_list)
    machines = read_machines(trace)
    if case.machines:
        drawn = rng.choices(machines, k=case.machines)
        machines = [m.model_copy(update={"id": f"m{at}"}) for at, m in enumerate(drawn)]
    capacity = sum(sum(machine.gpu_slots) for machine in machines)
    running = _scattered(rng, machines, _sample(rng, pods, case.busy * capacity, "r", 0))
    return fragpack.Instance(
        machines=machines,
        running=running,
        jobs=_sample(rng, pods, case.load * capacity, "j", case.jitter),
        workload_types=learn_workload_types(pods),
        weights=WEIGHTS,
    )


def read_machines(trace: Path) -> list[fragpack.Machine]:
    return [
        fragpack.Machine(
            id=f"m{at}",
            cpu_units=row["cpu_milli"],
            memory_units=row["memory_mib"],
            gpu_slots=[SLOT_UNITS] * int(row["gpu"]),
            gpu_type=row["model"],
            activation_cost=ACTIVATION_COST,
        )
        for at, row in enumerate(_table(trace / "openb_node_list_gpu_node.csv"))
    ]


def read_pods(trace: Path, pod_list: str) -> list[fragpack.Job]:
    return [
        fragpack.Job(
            id=row["name"],
            cpu_units=row["cpu_milli"],
            memory_units=row["memory_mib"],
            gpu_units=row["gpu_milli"],
            gpu_count=row["num_gpu"],
            gpu_type=sorted(set(spec.split("|"))) if (spec := row.get("gpu_spec")) else None,
        )
        for row in _table(trace / f"openb_pod_list_{pod_list}.csv")
    ]


def _table(path: Path) -> list[dict[str, str]]:
    if not path.is_file():
        raise SystemExit(f"{path}: no such file; name the folder with the trace's CSV files")
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def _sample(
    rng: random.Random, pods: list[fragpack.Job], gpu_units: float, prefix: str, jitter: float
) -> list[fragpack.Job]:
    def shaken(amount: int) -> int:
        return int(amount * rng.uniform(1 - jitter, 1 + jitter)) if jitter else amount

    jobs: list[fragpack.Job] = []
    while gpu_units > 0:
        pod = rng.choice(pods)
        cpu, memory, units = shaken(pod.cpu_units), shaken(pod.memory_units), pod.gpu_units
        if 0 < units < SLOT_UNITS:
            units = min(SLOT_UNITS, shaken(units))
        amounts = {"cpu_units": cpu, "memory_units": memory, "gpu_units": units}
        cost = units * pod.gpu_count or cpu // 100
        fields = demand_fields(pod) | amounts
        jobs.append(fragpack.Job(id=f"{prefix}{len(jobs)}", unserved_cost=cost, **fields))
        gpu_units -= jobs[-1].gpu_size
    return jobs


def _scattered(
    rng: random.Random, machines: list[fragpack.Machine], jobs: list[fragpack.Job]
) -> list[fragpack.RunningJob]:
    """Start each job on the first of some random machines that has room, on its tightest slots."""
    rooms = [Room.of(machine) for machine in machines]
    running = []
    for job in jobs:
        for room in rng.sample(rooms, min(MACHINES_TRIED, len(rooms))):
            tightest = sorted(range(len(room.gpu_slots)), key=room.gpu_slots.__getitem__)
            slots = [s for s in tightest if room.gpu_slots[s] >= job.gpu_units]
            slots = slots[: job.gpu_count]
            if len(slots) < job.gpu_count or room.shortfall(job, slots, None):
                continue
            if not excluding_rule(job, room.machine):
                room.take(job, slots, None)
                spot = {"machine": room.machine.id, "slots": slots}
                running.append(fragpack.RunningJob(id=job.id, **demand_fields(job), **spot))
                break
    return running
