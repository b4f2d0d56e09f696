"""The sweep behind the default weights: what each choice serves when a workload is replayed.

Each case is shuffled by seed and replayed until demand reaches capacity. `unserved` keeps its
default throughout, so no job that fits is left out.
"""

import argparse
import statistics
from pathlib import Path

import fragpack
from benchmarks.running import print_header, print_row
from benchmarks.suite import ACTIVATION_COST, build
from fragpack.simulation.sweep.results import SeedStatistics, SweepRun
from fragpack.simulation.sweep.run import sweep

CASES = ("full", "typed", "shared", "cpuheavy", "multigpu")
# What opening a machine costs, in GPU units of fragmentation.
OPENING_COSTS = (0, 20, 200, 2000)
CHOICES = {
    **{f"opening costs {cost:,}": {"activation": cost / ACTIVATION_COST} for cost in OPENING_COSTS},
    "defaults": {},
    "defaults, but fragmentation 0": {"fragmentation": 0},
}


def machines_at_half_load(run: SweepRun) -> int:
    return next(sample.machines_in_use for sample in run.samples if sample.load >= 0.5)


def cells_of(runs: list[SweepRun]) -> list[str]:
    spreads = [
        SeedStatistics.of([100 * run.figures["allocation"] for run in runs if run.instance == case])
        for case in dict.fromkeys(run.instance for run in runs)
    ]
    cells = [f"{s.mean:.2f}" + (f" ± {s.std:.2f}" if s.std else "") for s in spreads]
    cells.append(f"{statistics.fmean(spread.mean for spread in spreads):.2f}")
    cells.append(f"{statistics.fmean(map(machines_at_half_load, runs)):,.0f}")
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trace", type=Path, help="the folder with the trace's CSV files")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--seeds", type=int, default=3, help="how many, from 1")
    parser.add_argument("--method", default="greedy")
    parser.add_argument("--batch-size", type=int, default=1)
    parser.add_argument("--time-limit", type=float, default=0.5, help="for each batch")
    parser.add_argument("--processes", type=int)
    parser.add_argument("--store", help="a folder to resume from")
    args = parser.parse_args()
    result = sweep(
        {
            name: build(args.trace, name, 1).replace(weights=fragpack.Weights())
            for name in args.cases
        },
        args.method,
        args.time_limit,
        seeds=range(1, args.seeds + 1),
        weights=CHOICES.values(),
        replay={"batch_size": args.batch_size, "shuffle": True},
        processes=args.processes,
        store=args.store,
    )
    if result.stop_reason != "finished" or any(run.error for run in result.runs):
        raise SystemExit(next((run.error for run in result.runs if run.error), "interrupted"))
    print_header("Weights", *args.cases, "Mean", "Machines at half load")
    for label, weights in CHOICES.items():
        print_row([label, *cells_of([run for run in result.runs if run.weights == weights])])
    print(f"\nGPU allocated (%) by {args.method}; mean ± deviation over {args.seeds} seeds.")


if __name__ == "__main__":
    main()
