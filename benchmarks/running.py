"""Running the `fragpack` program as a user would, and printing what was measured."""

import argparse
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import fragpack
from fragpack.operating.summary import summarize

FRAGPACK = (sys.executable, "-m", "fragpack")


@dataclass(frozen=True)
class Measured:
    """One process and its plan, which the checker has passed."""

    plan: fragpack.Plan
    allocation: float
    seconds: float
    megabytes: float


def trace_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("trace", type=Path, help="the folder with the trace's CSV files")
    parser.add_argument("--time-limit", type=float, default=30)
    return parser


def run_process(command: Sequence[object]) -> tuple[float, float]:
    """Return a command's seconds and its peak memory in MB."""
    started = time.monotonic()
    # A child's peak starts at its parent's size, so a small launcher stands between.
    launcher = (
        "import resource, subprocess, sys\n"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)\n"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    peak = subprocess.check_output([sys.executable, "-S", "-c", launcher, *map(str, command)])
    return time.monotonic() - started, int(peak) / (1e6 if sys.platform == "darwin" else 1e3)


def measure(instance: fragpack.Instance, command: Sequence[object], plan_path: Path) -> Measured:
    seconds, megabytes = run_process(command)
    plan = fragpack.load_plan(plan_path)
    verdict = fragpack.check(instance, plan)
    if not verdict or plan.warnings:
        raise SystemExit(
            f"{plan_path}: {verdict.violations + verdict.misstatements + plan.warnings}"
        )
    plan = plan.model_copy(update={"objective": verdict.objective})
    return Measured(plan, summarize(instance, plan).after.gpu_allocation or 0, seconds, megabytes)


def solve(instance: fragpack.Instance, path: Path, method: str, time_limit: float) -> Measured:
    """Save the instance at `path` if it is not there, and solve it into a file beside it."""
    if not path.exists():
        fragpack.save(instance, path)
    plan_path = path.with_suffix(f".{method}.plan.json")
    options = ["--method", method, "--time-limit", time_limit, "-o", plan_path]
    return measure(instance, [*FRAGPACK, "solve", path, *options], plan_path)


def print_header(*titles: str) -> None:
    print()
    print_row(titles)
    print_row(["---", *["---:"] * (len(titles) - 1)])


def print_row(cells: Iterable[object]) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
