"""Every case of the suite: `auto` beside greedy, best-fit, the direct model and Rebalancer."""

import tempfile
from argparse import Namespace
from pathlib import Path

from benchmarks import running
from benchmarks.running import Measured, print_header, print_row
from benchmarks.suite import CASES, build
from fragpack import Plan

PEERS = ("greedy", "best-fit", "cpsat")
# `huge` is ten times the trace, and gets twice the time.
TIME_FACTORS = {"huge": 2}


def seconds_to_one_percent(plan: Plan) -> str:
    """When the search had both a plan and a bound within 1% of each other."""
    close = (point.seconds for point in plan.history if point.gap is not None and point.gap <= 0.01)
    return next((f"{seconds:.1f}" for seconds in close), "–")


def run_case(args: Namespace, folder: Path, case: str, seed: int) -> dict[str, Measured]:
    instance, path = build(args.trace, case, seed, args.pod_list), folder / f"{case}-{seed}.json"
    limit = args.time_limit * TIME_FACTORS.get(case, 1)
    runs = {
        method: running.solve(instance, path, method, limit) for method in ("auto", *args.peers)
    }
    if args.rebalancer and "greedy" in runs:
        script, output = (
            Path(__file__).with_name("rebalancer_peer.py"),
            path.with_suffix(".peer.json"),
        )
        files = [path, path.with_suffix(".greedy.plan.json"), output]
        command = [args.rebalancer, script, *files, "--time-limit", limit]
        runs["rebalancer"] = running.measure(instance, command, output)
    return runs


def main() -> None:
    parser = running.trace_parser(__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--pod-list", help="in place of each case's own, e.g. gpuspec33")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    parser.add_argument("--rebalancer", metavar="PYTHON", help="a Python that has `rebalancer`")
    parser.add_argument("--keep", type=Path, help="a folder to keep instances and plans in")
    args = parser.parse_args()

    results = {}
    print_header("Case", "Seed", "Total", "Bound", "Gap", "To 1% (s)", "Time (s)", "Peak (MB)")
    with tempfile.TemporaryDirectory() as scratch:
        for seed, case in ((seed, case) for seed in args.seeds for case in args.cases):
            runs = results[case, seed] = run_case(args, args.keep or Path(scratch), case, seed)
            auto, plan = runs["auto"], runs["auto"].plan
            proof = (
                ["–"] * 2 if plan.gap is None else [f"{plan.lower_bound:,.0f}", f"{plan.gap:.2%}"]
            )
            costs = [seconds_to_one_percent(plan), f"{auto.seconds:.1f}", f"{auto.megabytes:.0f}"]
            print_row([case, seed, f"{plan.objective.total:,.0f}", *proof, *costs])

    methods = list(next(iter(results.values())))
    print("\nTotal and GPU allocation by method:")
    print_header("Case", "Seed", *methods)
    for key, runs in results.items():
        print_row(
            [*key, *(f"{r.plan.objective.total:,.0f} ({r.allocation:.1%})" for r in runs.values())]
        )
    if "greedy" in methods:
        print("\nGreedy, whole process:")
        print_header("Case", "Seed", "Time (s)", "Peak (MB)")
        for key, runs in results.items():
            print_row([*key, f"{runs['greedy'].seconds:.2f}", f"{runs['greedy'].megabytes:.0f}"])


if __name__ == "__main__":
    main()
