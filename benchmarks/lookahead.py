"""Look-ahead beside greedy in replays of the trace, also where it knows less or jobs leave.

Two replays run side by side, on one thread each. The exit status is 1 if a target is missed.
"""

import argparse
import random
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import fragpack
from benchmarks.fgd import PUBLISHED_FGD
from benchmarks.running import print_header, print_row
from benchmarks.suite import CASES, build, read_pods
from fragpack.model.workload import learn_workload_types
from fragpack.operating.gpus import gpu_capacity
from fragpack.simulation.replay.results import Replay
from fragpack.simulation.replay.run import replay

PARTS = ("batch", "single", "learned", "other", "timed", "speed")
TARGETS = {"full": 96.1, "typed": 92.3, "shared": 88.6, "cpuheavy": 95.7, "multigpu": 97.8}
BATCH_SIZE = 100
LEARNED_SHARE = 0.2
# The queueing cluster: every twelfth machine, and jobs that keep it this busy on average.
TIMED_STRIDE, TIMED_JOBS, TIMED_LOAD = 12, 3000, 1.0
MEAN_DURATION, WINDOW = 3600, 180

FILL_TITLES = {
    "batch": f"Batches of {BATCH_SIZE}",
    "single": "One job at a time",
    "learned": f"Batches of {BATCH_SIZE}, types learned from the first fifth of the jobs",
    "other": f"Batches of {BATCH_SIZE}, with the types of another pod list",
}


@dataclass(frozen=True)
class Trial:
    trace: Path
    part: str
    case: str
    seed: int
    method: str
    time_limit: float

    def run(self) -> Replay:
        instance = build(self.trace, self.case, self.seed)
        settings: dict[str, object] = {"batch_size": 1 if self.part == "single" else BATCH_SIZE}
        if self.part == "learned":
            settings["learn_from"] = LEARNED_SHARE
        elif self.part == "other":
            pods = read_pods(self.trace, other_list(self.case))
            instance = instance.replace(workload_types=learn_workload_types(pods))
        elif self.part == "timed":
            instance = queueing(instance, self.seed)
            settings = {"mode": "timed", "batch_window": WINDOW}
        result = replay(
            instance, self.method, self.time_limit, seed=self.seed, workers=1, **settings
        )
        for warning in result.warnings:
            print(f"{self.part}, {self.case}: {warning}", file=sys.stderr)
        return result.model_copy(update={"plan": None, "instance": None, "jobs": []})


def other_list(case: str) -> str:
    return "gpushare100" if CASES[case].pod_list == "default" else "default"


def queueing(instance: fragpack.Instance, seed: int) -> fragpack.Instance:
    """A part of the cluster, with Poisson arrivals and exponential durations."""
    rng = random.Random(seed)
    instance = instance.replace(machines=instance.machines[::TIMED_STRIDE])
    jobs = instance.jobs[:TIMED_JOBS]
    at_once = TIMED_LOAD * gpu_capacity(instance) / statistics.fmean(j.gpu_size for j in jobs)
    timed, now = [], 0.0
    for job in jobs:
        now += rng.expovariate(at_once / MEAN_DURATION)
        times = {"arrival": now, "duration": rng.expovariate(1 / MEAN_DURATION)}
        timed.append(job.model_copy(update=times))
    return instance.replace(jobs=timed)


def mean(results: list[Replay], figure: Callable[[Replay], float]) -> float:
    return statistics.fmean(map(figure, results))


def allocation(results: list[Replay]) -> float:
    return mean(results, lambda result: 100 * result.allocation)


def large_rejected(result: Replay) -> int:
    return sum(row.rejected for row in result.sizes if row.size.endswith("GPUs"))


def large_waiting(result: Replay) -> float:
    rows = [row for row in result.sizes if row.size.endswith("GPUs") and row.waiting]
    started = [row.jobs - row.rejected for row in rows]
    return statistics.fmean([row.waiting.mean for row in rows], started) if rows else 0.0


def fill_row(part: str, case: str, greedy: list[Replay], ahead: list[Replay]) -> dict[str, str]:
    row = {"Case": case}
    if part == "other":
        row["Types from"] = other_list(case)
    if part in ("batch", "single"):
        row["FGD, published"] = f"{PUBLISHED_FGD[CASES[case].pod_list][0]:.2f}"
    if part == "batch":
        row["Target"] = f"{TARGETS[case]:.1f}"
    return row | {
        "greedy, % of GPU": f"{allocation(greedy):.2f}",
        "lookahead": f"{allocation(ahead):.2f}",
        "Gain": f"{allocation(ahead) - allocation(greedy):+.2f}",
        "Rejected": pair(greedy, ahead, lambda result: result.rejected),
        "of them multi-GPU": pair(greedy, ahead, large_rejected),
        "Seconds": pair(greedy, ahead, lambda result: result.seconds),
    }


def timed_row(case: str, greedy: list[Replay], ahead: list[Replay]) -> dict[str, str]:
    return {
        "Case": case,
        "Mean % of GPU": f"{allocation(greedy):.2f} / {allocation(ahead):.2f}",
        "Mean wait, s": pair(greedy, ahead, lambda result: result.waiting.mean),
        "99th percentile": pair(greedy, ahead, lambda result: result.waiting.p99),
        "Mean wait of multi-GPU jobs": pair(greedy, ahead, large_waiting),
        "Longest queue": pair(greedy, ahead, lambda result: result.longest_queue),
        "Never started": pair(greedy, ahead, lambda result: result.rejected),
    }


def pair(greedy: list[Replay], ahead: list[Replay], figure: Callable[[Replay], float]) -> str:
    return f"{mean(greedy, figure):,.0f} / {mean(ahead, figure):,.0f}"


def print_table(title: str, rows: list[dict[str, str]]) -> None:
    print(f"\n{title}")
    print_header(*rows[0])
    for row in rows:
        print_row(row.values())


def print_speed(trace: Path) -> None:
    """Greedy on `full`, replayed one job at a time and solved as one batch: the best of three."""
    instance = build(trace, "full", 1)
    seconds: dict[str, list[float]] = {"solve": [], "replay": []}
    for name, function in [("solve", fragpack.solve), ("replay", replay)] * 3:
        started = time.perf_counter()
        function(instance, "greedy")
        seconds[name].append(time.perf_counter() - started)
    solving, replaying = min(seconds["solve"]), min(seconds["replay"])
    row = {"One batch, s": solving, "One job at a time, s": replaying, "Ratio": replaying / solving}
    print_table("Greedy on `full`", [{name: f"{value:.2f}" for name, value in row.items()}])


def compare(args: argparse.Namespace, parts: list[str]) -> list[str]:
    """Print a table for each part, and return the cases that miss their target."""
    limits = {"single": args.single_time_limit, "timed": args.timed_time_limit}
    methods, missed = ("greedy", "lookahead"), []
    with ProcessPoolExecutor(args.processes, get_context("spawn")) as pool:
        futures = {
            (part, case, method): [
                pool.submit(
                    Trial(args.trace, part, case, s, method, limits.get(part, args.time_limit)).run
                )
                for s in args.seeds
            ]
            for part in parts
            for method in reversed(methods)
            for case in args.cases
        }
        for part in parts:
            rows = []
            for case in args.cases:
                greedy, ahead = ([f.result() for f in futures[part, case, m]] for m in methods)
                row_of = timed_row if part == "timed" else partial(fill_row, part)
                rows.append(row_of(case, greedy, ahead))
                if part == "batch" and allocation(ahead) < TARGETS[case]:
                    missed.append(case)
            title = FILL_TITLES.get(part, f"Timed, on a twelfth of the machines, every {WINDOW} s")
            limit = limits.get(part, args.time_limit)
            print_table(f"{title}; {limit:g} s a batch. Pairs are greedy / lookahead.", rows)
    return missed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trace", type=Path, help="the folder with the trace's CSV files")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--cases", nargs="+", choices=TARGETS, default=list(TARGETS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[1], help="figures are their mean")
    parser.add_argument("--time-limit", type=float, default=0.5, help="for a batch of 100")
    parser.add_argument("--single-time-limit", type=float, default=0.005, help="for one job")
    parser.add_argument("--timed-time-limit", type=float, default=0.1, help="for one window")
    parser.add_argument("--processes", type=int, default=2)
    args = parser.parse_args()
    missed = compare(args, [part for part in args.parts if part != "speed"])
    if "speed" in args.parts:
        print_speed(args.trace)
    if missed:
        raise SystemExit(f"missed the target: {', '.join(missed)}")


if __name__ == "__main__":
    main()
