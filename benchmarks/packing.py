"""Hard packing: no two jobs alike, and a planted plan that fills each machine with three."""

import argparse
import random

import fragpack
from benchmarks import running
from fragpack.operating.summary import summarize

CAPACITY = 1000
METHODS = ("best-fit", "greedy", "auto")


def planted(job_count: int, seed: int) -> fragpack.Instance:
    """Each amount lies between a quarter and a half of a machine, so no machine can hold four."""
    rng, jobs = random.Random(seed), []

    def thirds() -> list[int]:
        first = rng.randint(251, 498)
        second = rng.randint(251, CAPACITY - first - 251)
        return rng.sample([first, second, CAPACITY - first - second], 3)

    for _ in range(job_count // 3):
        jobs += zip(thirds(), thirds(), thirds(), strict=True)
    rng.shuffle(jobs)
    amounts = {"cpu_units": CAPACITY, "memory_units": CAPACITY, "gpu_slots": [CAPACITY]}
    return fragpack.Instance(
        machines=[fragpack.Machine(id="m", count=job_count // 2, **amounts)],
        jobs=[
            fragpack.Job(id=f"j{at}", cpu_units=cpu, memory_units=memory, gpu_units=gpu)
            for at, (cpu, memory, gpu) in enumerate(jobs)
        ],
        workload_types=[],
        weights=fragpack.Weights(fragmentation=0, activation=1),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", nargs="+", type=int, default=[60, 120])
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3, 4, 5])
    parser.add_argument("--time-limit", type=float, default=10)
    args = parser.parse_args()
    print("Machines used, by seed:")
    running.print_header("Jobs", "Optimum", *METHODS, "Longest auto (s)")
    for count in args.jobs:
        cells = []
        for method in METHODS:
            instances = [planted(count, seed) for seed in args.seeds]
            runs = [summarize(i, fragpack.solve(i, method, args.time_limit)) for i in instances]
            used = [
                f"{r.after.machines_used}" + f" ({r.unplaced} out)" * bool(r.unplaced) for r in runs
            ]
            cells.append(", ".join(used))
        running.print_row([count, count // 3, *cells, f"{max(run.seconds for run in runs):.1f}"])


if __name__ == "__main__":
    main()
