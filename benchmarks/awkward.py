"""Instances whose structure defeats merging and caching, and one at the input limits."""

import argparse
import json
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from random import Random
from typing import Any

import fragpack
from benchmarks import running
from fragpack.model.fields import MAX_JOBS, MAX_MACHINES

Fields = dict[str, Any]
# CPU, memory, GPU units and GPUs.
DEMANDS = [
    (4, 16, 250, 1),
    (4, 32, 500, 1),
    (6, 32, 300, 1),
    (8, 64, 1000, 1),
    (12, 64, 700, 1),
    (16, 128, 1000, 2),
    (32, 256, 1000, 4),
]


def demand(cores: float, gib: float, units: int, gpus: int) -> Fields:
    return {
        "cpu_units": int(1000 * cores),
        "memory_units": int(1024 * gib),
        "gpu_units": units,
        "gpu_count": gpus,
    }


def odd_demand(rng: Random) -> Fields:
    return demand(
        rng.uniform(1, 16), rng.uniform(2, 100), rng.randint(50, 1000), rng.choice([1, 1, 1, 2, 4])
    )


def cluster(
    rng: Random, machines: int, jobs: int, own: Callable[[], Fields] = dict, rack: int = 4
) -> Fields:
    size = {"cpu_units": 96_000, "memory_units": 768 * 1024, "gpu_slots": [1000] * 8}
    return {
        "machines": [
            size | {"id": f"m{n}", "labels": {"host": f"m{n}", "rack": str(n // rack)}}
            for n in range(machines)
        ],
        "jobs": [demand(*rng.choice(DEMANDS)) | own() | {"id": f"j{n}"} for n in range(jobs)],
    }


def with_selectors(rng: Random, machines: int, jobs: int) -> Fields:
    return cluster(
        rng,
        machines,
        jobs,
        lambda: {"selector": {"host": [f"m{rng.randrange(machines)}" for _ in range(3)]}},
    )


def with_gangs(rng: Random, machines: int, gangs: int, size: int, rack: int = 4) -> Fields:
    names = [f"g{n}" for n in range(gangs)]
    jobs = [
        demand(8 * (n := rng.choice([1, 2, 4])), 64 * n, 1000, n)
        | {"id": name, "group": name, "count": size}
        for name in names
    ]
    groups = [{"id": name, "min_placed": size, "same_label": "rack"} for name in names]
    return cluster(rng, machines, 0, rack=rack) | {"jobs": jobs, "groups": groups}


def with_movable_jobs(rng: Random, machines: int = 6000, jobs: int = 50_000) -> Fields:
    free, running_jobs = [1000] * (8 * machines), []
    while len(running_jobs) < jobs:
        slot, units = rng.randrange(len(free)), rng.choice([250, 300, 500, 700])
        if free[slot] >= units:
            free[slot] -= units
            spot = {"machine": f"m{slot // 8}", "slots": [slot % 8], "movable": True}
            running_jobs.append(demand(2, 8, units, 1) | spot | {"id": f"r{len(running_jobs)}"})
    return cluster(rng, machines, jobs // 25) | {"running": running_jobs, "max_moves": 1000}


CASES: dict[str, Callable[[Random], Fields]] = {
    "8,000 jobs, all unlike": lambda rng: cluster(rng, 1200, 8000, lambda: odd_demand(rng)),
    "80,000 priorities": lambda rng: cluster(
        rng, 12_000, 80_000, lambda: {"priority": 1 + rng.random()}
    ),
    "8,000 selectors": lambda rng: with_selectors(rng, 1200, 8000),
    "80,000 selectors": lambda rng: with_selectors(rng, 12_000, 80_000),
    "10,000 workload types": lambda rng: (
        cluster(rng, 1200, 8000)
        | {"workload_types": [odd_demand(rng) | {"probability": 1e-4} for _ in range(10_000)]}
    ),
    "Gangs too wide for a rack": lambda rng: with_gangs(rng, 1200, 50, 64),
    "Gangs that fill the racks": lambda rng: with_gangs(rng, 1200, 600, 16),
    "A gang of 2,000": lambda rng: with_gangs(rng, 12_000, 1, 2000, rack=16),
    "50,000 movable jobs": with_movable_jobs,
}


def seconds_after_ctrl_c(path: Path) -> float:
    """Ctrl-C comes a moment after greedy's plan."""
    command = [
        *running.FRAGPACK,
        "solve",
        path,
        "-t",
        "600",
        "--verbose",
        "-o",
        path.with_suffix(".out.json"),
    ]
    with subprocess.Popen(
        command,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert process.stderr is not None
        process.stderr.readline()
        time.sleep(1)
        process.send_signal(signal.SIGINT)
        pressed = time.monotonic()
        process.communicate()
    return time.monotonic() - pressed


def at_the_limits(path: Path, time_limit: float) -> None:
    path.write_text(json.dumps(cluster(Random(1), MAX_MACHINES, MAX_JOBS)))
    plan_path = path.with_suffix(".plan.json")
    seconds, megabytes = running.run_process(
        [*running.FRAGPACK, "solve", path, "-t", time_limit, "-o", plan_path]
    )
    plan = json.loads(plan_path.read_text())
    print(f"{seconds:.0f} s, {megabytes:,.0f} MB, found by {plan['found_by']}, gap {plan['gap']}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "files", nargs="*", type=Path, help="instances, in place of the made-up ones"
    )
    parser.add_argument("--time-limit", type=float, default=10)
    parser.add_argument("--limits", action="store_true", help="only the run at the input limits")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "instance.json")
        if args.limits:
            at_the_limits(path, args.time_limit)
            return
        running.print_header("Case", "Time (s)", "Gain on greedy", "After Ctrl-C (s)")
        for name in args.files or CASES:
            path.write_text(name.read_text() if args.files else json.dumps(CASES[name](Random(1))))
            run = running.solve(fragpack.load(path), path, "auto", args.time_limit)
            gain = 1 - run.plan.objective.total / run.plan.history[0].total
            running.print_row(
                [name, f"{run.seconds:.1f}", f"{gain:.1%}", f"{seconds_after_ctrl_c(path):.1f}"]
            )


if __name__ == "__main__":
    main()
