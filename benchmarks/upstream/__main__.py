"""The share of the GPU examples of upstream projects that are planned, and the causes of the rest.

    python -m benchmarks.upstream CHECKOUT... [--list]

A checkout's folder must have its repository's name: see `examples.FOLDERS`. An example is a YAML
file, or a chart as a README installs it, with a workload that asks for a GPU. It is planned if it
imports, every workload in it is read, and a plan places all its pods on an idle cluster that was
made to match it. Charts need `helm`, and their variables are filled with a word. An example is
unusable if it does not render, is not YAML, or has claims that no cluster of today would serve.
The target is for the usable ones, and the share of all is given too.
The exit status is 1 if the target is missed.
"""

import argparse
import json
import re
import sys
import tempfile
import warnings
from collections import Counter, defaultdict
from pathlib import Path

import fragpack
from benchmarks.upstream.clusters import cluster_for
from benchmarks.upstream.examples import Example, Object, examples_in, makes_pods

TARGET = 0.97


def imported(objects: list[Object], pods: int) -> tuple[fragpack.Instance, list[str]]:
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        path = Path(folder, "example.json")
        path.write_text(json.dumps([*objects, *cluster_for(objects, pods)], default=str))
        return fragpack.import_kubernetes(path), [str(each.message) for each in said]


def cause_of_failure(example: Example) -> str:
    """Empty if it is planned."""
    try:
        instance, _ = imported(example.objects, 1)
        instance, said = imported(example.objects, max(1, len(instance.jobs)))
    except fragpack.InputError as error:
        return f"refused: {str(error).splitlines()[0].rpartition('): ')[2]}"
    for kind in sorted({each["kind"] for each in example.objects if makes_pods(each)}):
        if any(re.search(rf"of kind {kind}\b|{kind} whose runtime", line) for line in said):
            return f"the kind {kind} is not read"
    if causes := sorted(job.withheld for job in instance.jobs if job.withheld):
        return min(causes, key=lambda cause: "a member of its gang" in cause)
    if not instance.jobs:
        return "no pods"
    # Solving proves nothing if the import took the pods for ones without a GPU.
    if not any(job.gpu_count or job.shapes for job in instance.jobs):
        return "no pod was read as asking for a GPU"
    plan = fragpack.solve(instance, work_limit=0.2, workers=1)
    return f"unplaced: {plan.unplaced[0].reason}" if plan.unplaced else ""


def row(name: str, counts: Counter[str]) -> str:
    planned, usable, unusable = counts["planned"], counts["usable"], counts["unusable"]
    shares = (f"{planned / max(1, total):.1%}" for total in (usable, usable + unusable))
    return (
        "| " + " | ".join(map(str, (name, usable, planned, next(shares), unusable, *shares))) + " |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("checkouts", nargs="+", type=Path)
    parser.add_argument("--list", action="store_true", help="name the examples of each cause")
    arguments = parser.parse_args()
    if missing := [path for path in arguments.checkouts if not path.is_dir()]:
        parser.error(f"{missing[0]} is not a folder")
    print("| Project | Usable | Planned | Share | Unusable | Share of all |")
    print("|---|---:|---:|---:|---:|---:|")
    total, names = Counter[str](), defaultdict(list)
    for checkout in map(Path.resolve, arguments.checkouts):
        counts = Counter[str]()
        for example in examples_in(checkout):
            counts["unusable" if example.fault else "usable"] += 1
            cause = f"unusable: {example.fault}" if example.fault else cause_of_failure(example)
            if cause:
                names[cause].append(f"{checkout.name}/{example.name}")
            else:
                counts["planned"] += 1
        print(row(checkout.name, counts), flush=True)
        total += counts
    print(row("All", total), "\n\n| Examples | Cause |\n|---:|---|")
    for cause, own in sorted(names.items(), key=lambda item: -len(item[1])):
        print(f"| {len(own)} | {cause}{': ' + ', '.join(own) if arguments.list else ''} |")
    sys.exit(0 if total["planned"] >= TARGET * total["usable"] > 0 else "The target was missed.")


if __name__ == "__main__":
    main()
