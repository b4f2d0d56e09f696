"""Public packing benchmarks, in which the fewest machines win.

`files` solves .vbp and .vmp files. `open` takes a clone of
github.com/neteasefans/virtual-machine-placement-problem, and solves what its authors left open.
"""

import argparse
import io
from collections import Counter
from pathlib import Path
from zipfile import ZipFile

import openpyxl

import fragpack
from benchmarks.running import print_header, print_row

Amounts = list[int]


def read_vbp(text: str) -> tuple[list[tuple[Amounts, int]], list[Amounts]]:
    """Dimensions, a capacity for each, a count of rows, and rows of a demand and its copies."""
    numbers = map(int, text.split())
    dimensions = range(next(numbers))
    capacity, jobs = [next(numbers) for _ in dimensions], []
    for _ in range(next(numbers)):
        jobs += [[next(numbers) for _ in dimensions]] * next(numbers)
    return [(capacity, len(jobs))], jobs


def read_vmp(text: str) -> tuple[list[tuple[Amounts, int]], list[Amounts]]:
    """A name, the count of each kind of machine, their CPU and memory, and then the jobs."""
    _, counts, *rest = text.splitlines()
    numbers = map(int, " ".join(rest).replace(",", " ").split())
    kinds = [([next(numbers), next(numbers)], int(count)) for count in counts.split(",")]
    rows = [[next(numbers) for _ in range(3)] for _ in range(next(numbers))]
    return kinds, [row[:2] for row in rows]


def solved(name: str, text: str, time_limit: float) -> fragpack.Plan:
    def amounts(row: Amounts) -> dict[str, object]:
        others = {f"resource-{at}": amount for at, amount in enumerate(row[2:])}
        return {"cpu_units": row[0], "memory_units": row[1], "resources": others}

    kinds, jobs = (read_vbp if name.endswith(".vbp") else read_vmp)(text)
    instance = fragpack.Instance(
        machines=[
            {"id": f"m{at}", "count": n, **amounts(row)} for at, (row, n) in enumerate(kinds)
        ],
        jobs=[{"id": f"j{at}", **amounts(row)} for at, row in enumerate(jobs)],
        workload_types=[],
        weights={"fragmentation": 0, "activation": 1, "unserved": 10},
    )
    plan = fragpack.solve(instance, time_limit=time_limit)
    if plan.unplaced or plan.warnings or not fragpack.check(instance, plan):
        raise SystemExit(f"{name}: no complete and legal plan; {plan.warnings}")
    return plan


def run_files(paths: list[Path], time_limit: float) -> None:
    print_header("Case", "Machines", "Proved bound", "Found after (s)")
    for path in paths:
        plan = solved(path.name, path.read_text(), time_limit)
        found = next(step.seconds for step in plan.history if step.total <= plan.objective.total)
        print_row(
            [path.stem, f"{plan.objective.total:.0f}", f"{plan.lower_bound:.0f}", f"{found:.1f}"]
        )


def run_open(clone: Path, time_limit: float) -> None:
    results = ZipFile(clone / "solutions" / "results.zip").read(
        "results/ResultsForEachInstance.xlsx"
    )
    rows = openpyxl.load_workbook(io.BytesIO(results), data_only=True).worksheets[0].values
    published = {name: best for name, _, best, _, is_optimal, _ in rows if is_optimal is False}
    archive, tallies = ZipFile(clone / "instances" / "Instances.zip"), Counter[tuple[str, str]]()
    for path in map(Path, archive.namelist()):
        if path.suffix == ".vmp" and path.stem in published:
            plan = solved(path.name, archive.read(path.as_posix()).decode(), time_limit)
            saved = published[path.stem] - round(plan.objective.total)
            counts = {
                "Open": 1,
                "Proved optimal": plan.status == "optimal",
                "Fewer machines": saved > 0,
                "As many": saved == 0,
                "More": saved < 0,
                "Machines saved": saved,
            }
            for title, count in counts.items():
                tallies[path.stem[:5], title] += count
            if saved < 0 or plan.status != "optimal":
                print(f"{path.stem}: {plan.objective.total:.0f} ({-saved:+}), gap {plan.gap:.2%}")
    print_header("Set", *counts)
    for name in sorted({name for name, _ in tallies}):
        print_row([name, *(tallies[name, title] for title in counts)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["files", "open"])
    parser.add_argument("paths", nargs="+", type=Path)
    parser.add_argument("--time-limit", type=float, help="by default 10 for files, and 2 for open")
    args = parser.parse_args()
    if args.part == "files":
        run_files(args.paths, args.time_limit or 10)
    else:
        run_open(args.paths[0], args.time_limit or 2)


if __name__ == "__main__":
    main()
