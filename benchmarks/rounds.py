"""A day of a pipeline that solves every ten minutes. The exit status is 1 if a target is missed.

Jobs are drawn from the trace, and arrive at random on every twelfth machine, at a rate that would
just fill it. Two days run side by side, on one thread each.
"""

import argparse
import csv
import math
import random
import statistics
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import fragpack
from benchmarks.running import print_header, print_row
from benchmarks.suite import SLOT_UNITS, read_machines, read_pods
from fragpack.model.jobs import demand_fields

ROUND, HOUR, DAY = 600, 3600, 86400
LONGEST_JOB = 6 * HOUR
MOST_WAIT_HOURS, MOST_P99_MINUTES, MOST_LOSS = 8, 100, 0.005


class Day(NamedTuple):
    gpu_hours: float
    mean_minutes: float
    p99_minutes: float
    longest_hours: float
    wide_jobs: int
    """Of four GPUs or more, that started."""


def arrivals(trace: Path, machines: list[fragpack.Machine], seed: int) -> list[fragpack.Job]:
    """Each runs as long as it did in the trace, in whole rounds and for six hours at most."""
    with (trace / "openb_pod_list_default.csv").open(newline="") as file:
        lives = [int(r["deletion_time"]) - int(r["creation_time"]) for r in csv.DictReader(file)]
    durations = [ROUND * max(math.ceil(min(life, LONGEST_JOB) / ROUND), 1) for life in lives]
    pods = list(zip(read_pods(trace, "default"), durations, strict=True))
    work = statistics.fmean(pod.gpu_size * duration for pod, duration in pods)
    count = int(DAY * sum(sum(machine.gpu_slots) for machine in machines) / work)
    rng, jobs = random.Random(seed), []
    for number, arrival in enumerate(sorted(rng.randrange(DAY) for _ in range(count))):
        pod, duration = rng.choice(pods)
        times = {"arrival": arrival, "duration": duration}
        jobs.append(fragpack.Job(id=f"j{number}", **demand_fields(pod), **times))
    return jobs


def run_day(trace: Path, seed: int, method: str, ages: bool, time_limit: float) -> Day:
    """A job that never starts waits until the day ends."""
    machines = [m.model_copy(update={"activation_cost": 1}) for m in read_machines(trace)[::12]]
    jobs, starts = arrivals(trace, machines, seed), {}
    cluster = fragpack.Instance(machines=machines, jobs=[], patience=None if ages else False)
    plan = fragpack.Plan(placements=[])
    for now in range(ROUND, DAY + 1, ROUND):
        new = [job for job in jobs if now - ROUND <= job.arrival < now]
        cluster = fragpack.apply(cluster, plan, now=now, jobs=new, drop_finished=True)
        plan = fragpack.solve(cluster, method, time_limit, workers=1)
        if plan.warnings:
            raise SystemExit(f"{method} at {now}: {plan.warnings}")
        starts |= {row.job: now for row in plan.placements}
    waits = sorted(starts.get(job.id, DAY) - job.arrival for job in jobs)
    started = [job for job in jobs if job.id in starts]
    work = sum(job.gpu_size * min(job.duration, DAY + ROUND - starts[job.id]) for job in started)
    return Day(
        gpu_hours=work / SLOT_UNITS / HOUR,
        mean_minutes=statistics.fmean(waits) / 60,
        p99_minutes=waits[int(0.99 * len(waits))] / 60,
        longest_hours=waits[-1] / HOUR,
        wide_jobs=sum(job.gpu_count >= 4 for job in started),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trace", type=Path, help="the folder with the trace's CSV files")
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--time-limit", type=float, default=0.6, help="for each round")
    args = parser.parse_args()
    ways = {
        "greedy, no ageing": ("greedy", False),
        "greedy": ("greedy", True),
        "auto": ("auto", True),
        "horizon": ("horizon", True),
    }
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        futures = {
            (seed, name): pool.submit(run_day, args.trace, seed, *way, args.time_limit)
            for seed in args.seeds
            for name, way in ways.items()
        }
        days = {key: future.result() for key, future in futures.items()}
    waits = ("Mean wait (min)", "99th percentile (min)", "Longest (h)")
    print_header("Seed", "Method", "GPU-hours", *waits, "Jobs of 4+ GPUs started")
    for key, day in days.items():
        print_row([*key, f"{day.gpu_hours:,.0f}", *(f"{v:.1f}" for v in day[1:4]), day.wide_jobs])
    missed = [
        seed
        for seed in args.seeds
        if (day := days[seed, "auto"]).longest_hours > MOST_WAIT_HOURS
        or day.p99_minutes >= MOST_P99_MINUTES
        or day.gpu_hours < (1 - MOST_LOSS) * days[seed, "greedy, no ageing"].gpu_hours
    ]
    if missed:
        raise SystemExit(f"missed a target on the seeds {missed}")


if __name__ == "__main__":
    main()
