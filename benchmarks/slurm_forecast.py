"""How far forecasts are from the starts that a real Slurm plans, or makes, on random queues.

It starts a Slurm of eight nodes on loopback; `.ci/install-slurm` installs one.
"""

import argparse
import statistics
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import fragpack

sys.path.append(str(Path(__file__).parent.parent / "tests"))

import slurm_queues as queues


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--length", type=int, default=20, help="of each queue")
    parser.add_argument("--shares", action="store_true", help="jobs can share a node")
    parser.add_argument("--far", action="store_true", help="the reservation is hours off")
    parser.add_argument("--batches", action="store_true", help="without bf_window_linear=1")
    then = parser.add_mutually_exclusive_group()
    then.add_argument("--live", action="store_true", help="let jobs of 1-3 minutes run")
    then.add_argument("--pins", action="store_true", help="pin small jobs behind each queue")
    options = parser.parse_args()
    kind = {"shares": options.shares, "far": options.far, "length": options.length}
    if options.live:
        kind["minutes"] = 1, 3
    found, pin_count, started, delays = defaultdict(list), 0, 0, []
    scheduler = "" if options.batches else queues.EXACT
    with tempfile.TemporaryDirectory() as folder, queues.cluster(Path(folder), scheduler) as slurm:
        for seed in range(options.first_seed, options.first_seed + options.seeds):
            with queues.random_queue(slurm, seed, **kind) as rng:
                planned = queues.planned_starts(slurm)
                ours = queues.starts_of(fragpack.forecast(queues.imported(slurm).instance))
                found["Forecast, Slurm's plan"] += queues.distances(ours, planned)
                if options.live:
                    real = queues.real_starts(slurm, ours)
                    found["Forecast, real starts"] += queues.distances(ours, real)
                    found["Slurm's plan, real starts"] += queues.distances(planned, real)
                if options.pins:
                    pins, later = queues.pin_small_jobs(slurm, rng)
                    running = slurm.run("squeue -h -t RUNNING -o '%i %N'").splitlines()
                    started += len(pins.items() & {tuple(line.split()) for line in running})
                    pin_count += len(pins)
                    delays += later.values()
    print("| Between | Jobs | Within 2 min | Within 30 s | Median, s |\n|---|---:|---:|---:|---:|")
    for name, seconds in found.items():
        near, close = (statistics.mean(each <= most for each in seconds) for most in (120, 30))
        median = statistics.median(seconds)
        print(f"| {name} | {len(seconds)} | {near:.1%} | {close:.1%} | {median:,.0f} |")
    if options.pins:
        print(f"\nPins: {pin_count}, of which {started} started at once on their nodes.")
        late = sum(each > 0 for each in delays)
        print(f"Jobs ahead: {len(delays)}, of which {late} are planned later.")


if __name__ == "__main__":
    main()
