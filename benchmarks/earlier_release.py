"""This code beside an earlier release: greedy's process, and `auto` in a third of the time."""

import statistics
import tempfile
from pathlib import Path

from benchmarks import running
from benchmarks.suite import build

LIMITS = [
    ("full", 2),
    ("full", 5),
    ("typed", 5),
    ("shared", 5),
    ("cpuheavy", 10),
    ("warm", 10),
    ("huge", 15),
]
GREEDY_RUNS = {"full": 3, "huge": 1}


def main() -> None:
    parser = running.trace_parser(__doc__)
    parser.add_argument("earlier", help="the `fragpack` program of that release, prepared")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    programs = (running.FRAGPACK, [args.earlier])
    with tempfile.TemporaryDirectory() as scratch:
        cases = {
            case: (build(args.trace, case, args.seed), Path(scratch, f"{case}.json"))
            for case in dict(LIMITS)
        }
        running.print_header("Greedy", "Now (s)", "Earlier (s)", "Ratio")
        for case, count in GREEDY_RUNS.items():
            pairs = [
                [running.solve(*cases[case], "greedy", 0, each).seconds for each in programs]
                for _ in range(count)
            ]
            now, earlier = map(statistics.median, zip(*pairs, strict=True))
            running.print_row([case, f"{now:.2f}", f"{earlier:.2f}", f"{now / earlier:.2f}"])
        running.print_header(
            "`auto`", "Limits (s)", "Now", "Gap", "Earlier", "Difference", "Peak (MB)"
        )
        for case, limit in LIMITS:
            new = running.solve(*cases[case], "auto", limit)
            old = running.solve(*cases[case], "auto", 3 * limit, programs[1])
            totals = new.plan.objective.total, old.plan.objective.total
            gap = "–" if new.plan.gap is None else f"{new.plan.gap:.2%}"
            figures = [
                f"{totals[0]:,.0f}",
                gap,
                f"{totals[1]:,.0f}",
                f"{totals[0] / totals[1] - 1:+.2%}",
            ]
            running.print_row([case, f"{limit}, {3 * limit}", *figures, f"{new.megabytes:.0f}"])


if __name__ == "__main__":
    main()
