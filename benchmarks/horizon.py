"""Waits on weeks of Microsoft's ITP trace, and the time that a large forecast takes.

TRACE is a cluster's CSV file from github.com/microsoft/elasticflow-traces, such as cluster04.csv.
"""

import argparse
import csv
import math
import random
import time
from pathlib import Path
from typing import Any, NamedTuple

import fragpack
from benchmarks import running

HOUR, WEEK, SLOT, GPUS = 3600, 7 * 86_400, 1000, 8
# For each week, about a fifth fewer machines than its jobs would keep busy.
MACHINES = {0: 64, 1: 48, 2: 64, 3: 48, 4: 56, 5: 44, 6: 40, 7: 48}
METHODS = ("best-fit", "easy", "shortest-first", "horizon")
FLEET, RACK, BACKLOG, TEAMS = 1000, 20, 2000, 8


class Submission(NamedTuple):
    time: int
    duration: int
    gpus: int


def read_trace(path: Path) -> list[Submission]:
    with path.open(newline="") as file:
        columns = ("submission_time", "duration", "num_gpu")
        rows = [Submission(*(int(row[name]) for name in columns)) for row in csv.DictReader(file)]
    return sorted(rows, key=lambda row: row.time)


def machines(count: int) -> list[dict[str, Any]]:
    sizes = {"cpu_units": 128, "memory_units": 1024, "gpu_slots": [SLOT] * GPUS}
    return [sizes | {"id": f"m{at}", "labels": {"rack": f"r{at // RACK}"}} for at in range(count)]


def job(number: int, row: Submission) -> dict[str, Any]:
    """One of more than eight GPUs takes whole machines."""
    demand = {"gpu_units": SLOT, "gpu_count": min(row.gpus, GPUS)}
    spans = {"machine_count": math.ceil(row.gpus / GPUS)}
    return {"id": f"j{number}", "duration": row.duration} | demand | spans


def week(trace: list[Submission], number: int) -> fragpack.Instance:
    rows = [row for row in trace if row.time // WEEK == number]
    jobs = [job(at, row) | {"arrival": row.time % WEEK} for at, row in enumerate(rows)]
    return fragpack.Instance(machines=machines(MACHINES[number]), jobs=jobs)


def backlog(trace: list[Submission], *, with_rules: bool) -> fragpack.Instance:
    """A full fleet part way through its jobs, and a queue. All are drawn from the trace."""
    rng = random.Random(1)

    def draw(number: int) -> dict[str, Any]:
        drawn = job(number, rng.choice(trace))
        if with_rules:
            drawn |= {"rank": rng.randrange(3), "quotas": f"team{rng.randrange(TEAMS)}"}
            drawn |= {"same_label": "rack"} if drawn["machine_count"] > 1 else {}
        return drawn

    quotas = [{"id": f"team{at}", "gpu_units": FLEET * GPUS * SLOT // 7} for at in range(TEAMS)]
    jobs = [draw(number) for number in range(3 * FLEET)]
    first = fragpack.Instance(machines=machines(FLEET), jobs=jobs, quotas=quotas * with_rules)
    full = fragpack.apply(first, fragpack.solve(first, "best-fit"))
    done = {job.group or job.id: rng.random() for job in full.running}
    runs = [
        job.model_copy(
            update={
                "started": -job.duration * done[job.group or job.id],
                "preemptible": with_rules and job.rank == 0,
            }
        )
        for job in full.running
    ]
    return full.replace(running=runs, jobs=[draw(len(jobs) + at) for at in range(BACKLOG)])


def waits(instance: fragpack.Instance, method: str, error: float) -> str:
    result = fragpack.replay(instance, method, mode="timed", estimate_error=error)
    if result.rejected:
        raise SystemExit(f"{method} never started {result.rejected} jobs")
    means = (result.waiting.mean, result.waiting_by_gpu, result.gang_waiting.mean)
    per_job, by_gpu, gangs = (mean / HOUR for mean in means)
    return f"{per_job:.2f} / {by_gpu:.2f} / {gangs:.1f} ({result.waiting.max / HOUR:.0f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trace", type=Path)
    parser.add_argument("--parts", nargs="+", choices=("waits", "speed"), default=["waits"])
    parser.add_argument("--weeks", nargs="+", type=int, choices=MACHINES, default=list(MACHINES))
    parser.add_argument("--methods", nargs="+", default=METHODS)
    parser.add_argument("--errors", nargs="+", type=float, default=[1], help="of the estimates")
    args = parser.parse_args()
    trace = read_trace(args.trace)
    if "waits" in args.parts:
        running.print_header("Week", "Estimates off by", *args.methods)
        for number in args.weeks:
            for error in args.errors:
                cells = [waits(week(trace, number), method, error) for method in args.methods]
                running.print_row([number, f"{error:g}×" if error > 1 else "exact", *cells])
    if "speed" in args.parts:
        running.print_header("Case", "Running", "Waiting", "Forecast (s)")
        cases = {
            "week 3": week(trace, 3),
            "backlog": backlog(trace, with_rules=False),
            "backlog with ranks, quotas, racks and eviction": backlog(trace, with_rules=True),
        }
        for name, instance in cases.items():
            started = time.perf_counter()
            fragpack.forecast(instance)
            sizes = (f"{len(jobs):,}" for jobs in (instance.running, instance.jobs))
            running.print_row([name, *sizes, f"{time.perf_counter() - started:.1f}"])


if __name__ == "__main__":
    main()
