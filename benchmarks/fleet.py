"""Training fleets: `auto` beside placing one job at a time by best fit.

    python -m benchmarks.fleet                  # the drawn cases but the largest
    python -m benchmarks.fleet preempt10 --time-limit 120
    python -m benchmarks.fleet my-fleet.json

A drawn fleet has eight-GPU machines of three types in racks of 16 and blocks of 64. Its jobs have
the sizes of Microsoft's ITP trace; teams, ranks, CPU and memory are made up.
"""

import argparse
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

import fragpack
from benchmarks.running import print_header, print_row, solve
from fragpack.operating.summary import summarize

GPU = 1000
MACHINES = {"A100": (448, 128), "H800": (224, 192), "L40S": (192, 192)}
"""Per GPU type: how many, and their cores."""
JOBS_BY_GPUS = {1: 57682, 2: 1483, 4: 2371, 8: 7009, 16: 381, 32: 354, 64: 71}
TEAMS = 12
Fields = dict[str, Any]


@dataclass(frozen=True)
class Case:
    """`running` and `waiting` are shares of all GPUs; the other shares are of submissions."""

    running: float
    waiting: float
    preemptible: float = 0.0
    shared: float = 0.0
    """Of those with one GPU, the share that takes only a part of it."""
    segments: bool = False
    """One rank, and gangs of up to 256 GPUs that want pairs of machines in few racks."""
    flexible: float = 0.0
    """The share that also runs on another type, or on twice as many machines with half the GPUs."""
    lending: bool = False
    """One rank and equal guarantees. A few teams hold far more than theirs, and any team waits."""
    scale: int = 1


CASES = {
    "ranked": Case(0.6, 0.55),
    "preempt": Case(0.93, 0.22, preemptible=0.4),
    "racks": Case(0.55, 0.4, segments=True),
    "mixed": Case(0.85, 0.3, preemptible=0.3, shared=0.5),
    "choices": Case(0.6, 0.55, flexible=0.6),
    "reclaim": Case(0.93, 0.22, preemptible=0.5, lending=True),
    "preempt10": Case(0.93, 0.22, preemptible=0.4, scale=10),
}


def draw_fleet(case: Case, seed: int) -> fragpack.Instance:
    rng = Random(seed)
    machines = [
        {
            "id": f"{kind}-{number}",
            "gpu_type": kind,
            "gpu_slots": [GPU] * 8,
            "cpu_units": cores,
            "memory_units": 8 * cores,
            "activation_cost": 200,
            "labels": {"rack": f"{kind}-{number // 16}", "block": f"{kind}-{number // 64}"},
        }
        for kind, (count, cores) in MACHINES.items()
        for number in range(count * case.scale)
    ]
    weights = {"fragmentation": 1, "unserved": 10, "activation": 1, "scatter": 500}
    fleet = _in_use(rng, fragpack.Instance(machines=machines, jobs=[], weights=weights), case)
    # Large jobs wait longest, so the queue has more of them.
    sizes = {gpus: gpus * count for gpus, count in JOBS_BY_GPUS.items()}
    sizes |= {128: 6000, 256: 3000} if case.segments else {}
    jobs = _submissions(rng, "job", sizes, case.waiting * 8 * len(machines), case)
    for job in jobs:
        job["rank"] = 0 if case.segments else rng.choices([0, 1, 2], [3, 4, 3])[0]
        if case.segments and job.get("machine_count", 1) >= 8:
            job |= {"same_label": "block", "near_labels": ["rack"]}
            job["segment"] = {"label": "rack", "size": 2}
    if case.lending:
        return _with_equal_guarantees(rng, fleet, jobs)
    whole = fragpack.Instance(**dict(fleet) | {"jobs": jobs, "quotas": _quotas(rng, {})})
    wanted = Counter[str]()
    for each in (*whole.jobs, *whole.running):
        wanted[each.quotas[0]] += each.gpu_size
    quotas = _quotas(rng, wanted)
    for job in jobs:
        if rng.random() < case.flexible:
            job["shapes"] = _shapes_of(rng, job)
    return fragpack.Instance(**dict(fleet) | {"jobs": jobs, "quotas": quotas})


def _with_equal_guarantees(
    rng: Random, fleet: fragpack.Instance, jobs: list[Fields]
) -> fragpack.Instance:
    share = 8 * GPU * len(fleet.machines) // TEAMS
    quotas = [quota | {"guarantee": share} for quota in _quotas(rng, {})]
    jobs = [job | {"rank": 0, "quotas": [rng.choice(quotas)["id"]]} for job in jobs]
    running = [job.model_copy(update={"rank": 0}) for job in fleet.running]
    return fragpack.Instance(**dict(fleet) | {"jobs": jobs, "running": running, "quotas": quotas})


def _shapes_of(rng: Random, job: Fields) -> list[Fields]:
    other_type = rng.choice([kind for kind in MACHINES if kind != job["gpu_type"]])
    shapes = [{}, {"gpu_type": other_type, "cost": 1}]
    if job["gpu_count"] == 8:
        halves = {name: job[name] // 2 for name in ("gpu_count", "cpu_units", "memory_units")}
        shapes.append(halves | {"machine_count": 2 * job.get("machine_count", 1), "cost": 2})
    return shapes


def _in_use(rng: Random, idle: fragpack.Instance, case: Case) -> fragpack.Instance:
    """Fill the fleet by best fit, and let submissions end at random."""
    gpus = 8 * len(idle.machines)
    jobs = _submissions(rng, "old", JOBS_BY_GPUS, 1.05 * gpus, case)
    full = fragpack.Instance(**dict(idle) | {"jobs": jobs, "quotas": _quotas(rng, {})})
    full = fragpack.apply(full, fragpack.solve(full, "best-fit"))
    submissions: dict[str, list[fragpack.RunningJob]] = {}
    for job in full.running:
        submissions.setdefault(job.group or job.id, []).append(job)
    running, held = [], 0
    for members in rng.sample(list(submissions.values()), len(submissions)):
        if held < case.running * gpus * GPU:
            spot = rng.random() < case.preemptible
            standing = {"preemptible": spot, "rank": 0 if spot else 2}
            running += [job.model_copy(update=standing) for job in members]
            held += sum(job.gpu_size for job in members)
    names = {job.group for job in running}
    groups = [group for group in full.groups if group.id in names]
    return full.model_copy(update={"jobs": [], "running": running, "groups": groups})


def _submissions(
    rng: Random, prefix: str, sizes: dict[int, int], gpus: float, case: Case
) -> list[Fields]:
    jobs: list[Fields] = []
    while gpus > 0:
        (size,) = rng.choices(list(sizes), list(sizes.values()))
        units = rng.choice([250, 300, 500]) if size == 1 and rng.random() < case.shared else GPU
        per_gpu = rng.choices([8, 12, 14, 24], [5, 4, 2, 1])[0]
        cores = min(min(size, 8) * per_gpu * units // GPU, 120)
        job = {
            "id": f"{prefix}{len(jobs)}",
            "gpu_units": units,
            "gpu_count": min(size, 8),
            "gpu_type": rng.choices(list(MACHINES), [n for n, _ in MACHINES.values()])[0],
            "cpu_units": cores,
            "memory_units": 6 * cores,
            "quotas": [f"team{int(TEAMS * rng.random() ** 2)}"],
        }
        jobs.append(job | ({"machine_count": size // 8, "same_label": "rack"} if size > 8 else {}))
        gpus -= size * units / GPU
    return jobs


def _quotas(rng: Random, wanted: dict[str, int]) -> list[Fields]:
    """About what each team holds and asks for; no cap for a team that is not named."""
    return [
        {
            "id": team,
            "gpu_units": int(wanted[team] * rng.uniform(0.85, 1.2)) if team in wanted else None,
        }
        for team in (f"team{number}" for number in range(TEAMS))
    ]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("cases", nargs="*", help=f"instance files, or any of {', '.join(CASES)}")
    parser.add_argument("--time-limit", type=float, default=30)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    titles = ("Stages, in GPUs", "Their bounds", "GPUs left out", "Total", "Gap", "Seconds", "MB")
    print_header("Case", "Method", *titles)
    for name in args.cases or [name for name, case in CASES.items() if case.scale == 1]:
        instance = draw_fleet(CASES[name], args.seed) if name in CASES else fragpack.load(name)
        with tempfile.TemporaryDirectory() as folder:
            for method in ("best-fit", "auto"):
                run = solve(instance, Path(folder, "fleet.json"), method, args.time_limit)
                figures = _figures(instance, run.plan)
                print_row(
                    [
                        Path(name).stem,
                        method,
                        *figures,
                        f"{run.seconds:.1f}",
                        f"{run.megabytes:.0f}",
                    ]
                )


def _figures(instance: fragpack.Instance, plan: fragpack.Plan) -> list[str]:
    def in_gpus(values: list[float | None]) -> str:
        slot = instance.largest_slot
        return (
            "; ".join("-" if value is None else f"{value / slot:,.6g}" for value in values) or "-"
        )

    tally = summarize(instance, plan).tally
    gap = "-" if plan.gap is None else f"{plan.gap:.2%}"
    return [
        in_gpus([stage.value for stage in plan.stages]),
        in_gpus([stage.lower_bound for stage in plan.stages]),
        f"{tally.gpus_asked - tally.gpus_served:,.6g}",
        f"{plan.objective.total:,.0f}",
        "optimal" if plan.status == "optimal" else gap,
    ]


if __name__ == "__main__":
    main()
