"""`fragpack size` on a serving trace, beside first-fit decreasing and greedy."""

import argparse
import csv
import json
import math
import tempfile
from pathlib import Path
from typing import Any

import fragpack
from benchmarks import running

DAY, SLOT = 86_400, 1000
KINDS = [
    fragpack.MachineKind(
        id=name,
        cpu_units=cores,
        memory_units=1024 * gib,
        gpu_slots=[SLOT] * gpus,
        resources={"disk": disk, "rdma": rdma},
        price=price,
    )
    for name, cores, gib, gpus, disk, rdma, price in (
        ("cpu192", 192, 1024, 0, 4000, 200, 20_000),
        ("gpu1", 128, 512, 1, 2000, 200, 18_000),
        ("gpu4", 192, 1024, 4, 4000, 200, 45_000),
        ("gpu8", 192, 1536, 8, 8000, 400, 75_000),
    )
]


def serving(trace: Path, day: float) -> fragpack.Instance:
    """The instances that run at that moment, with their caps per machine, and no machines."""
    with trace.open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if _runs_at(row, day * DAY)]
    jobs, caps = [], {}
    for row in rows:
        job: dict[str, Any] = {
            "id": row["instance_sn"],
            "cpu_units": int(row["cpu_request"]),
            "memory_units": math.ceil(1024 * float(row["memory_request"])),
            "resources": {n: math.ceil(float(row[f"{n}_request"])) for n in ("disk", "rdma")},
        }
        if gpus := int(row["gpu_request"]):
            job |= {"gpu_units": SLOT, "gpu_count": gpus}
        if (cap := int(row["max_instance_per_node"])) > 0:
            job["group"] = f"{row['app_name']} {row['role']} {cap}"
            caps[job["group"]] = cap
        jobs.append(job)
    groups = [{"id": name, "max_per_machine": cap} for name, cap in caps.items()]
    return fragpack.Instance(machines=[], jobs=jobs, groups=groups, workload_types=[])


def _runs_at(row: dict[str, str], moment: float) -> bool:
    """An empty time lies outside the trace."""
    start, end = row["scheduled_time"], row["deletion_time"]
    return (not start or float(start) <= moment) and (not end or moment < float(end))


def one_pass(instance: fragpack.Instance, kinds: list[fragpack.MachineKind], method: str) -> float:
    """The price of the machines that a method uses, or infinity if some job fits none.

    The stock has the cheapest kind first, and for first-fit the jobs come largest first.
    """
    kinds = sorted(kinds, key=lambda kind: kind.price)
    stock = [
        kind.machine(kind.id).model_copy(
            update={"count": len(instance.jobs), "activation_cost": kind.price}
        )
        for kind in kinds
    ]
    jobs = instance.jobs
    if method == "first-fit":
        jobs = sorted(jobs, key=lambda j: (j.gpu_size, j.cpu_units, j.memory_units), reverse=True)
    stocked = instance.replace(machines=stock, jobs=jobs)
    plan = fragpack.solve(stocked, method)
    return math.inf if plan.unplaced else plan.objective.activation


def sized(instance: fragpack.Instance, time_limit: float, folder: Path) -> list[str]:
    """Run the program, and check the plan that it saves."""
    jobs, catalogue, plan, fleet, figures = (folder / f"{name}.json" for name in "abcde")
    fragpack.save(instance, jobs)
    catalogue.write_text(fragpack.Catalogue(machines=KINDS).model_dump_json(exclude_unset=True))
    flags = ["--time-limit", time_limit, "-o", plan, "--save-instance", fleet, "--json"]
    command = [*running.FRAGPACK, "size", jobs, catalogue, *flags]
    seconds, megabytes = running.run_process(
        ["sh", "-c", '"$@" > "$0" 2>/dev/null', figures, *command]
    )
    result, bought = json.loads(figures.read_text()), fragpack.load(fleet)
    priced = sum(machine.price for machine in bought.machines) == result["cost"]
    faults = result["unplaced"] or result["warnings"]
    if faults or not priced or not fragpack.check(bought, fragpack.load_plan(plan)):
        raise SystemExit(f"the purchase does not check: {faults}")
    return [
        _millions(result["cost"]),
        _millions(result["lower_bound"]),
        f"{result['gap']:.2%}",
        f"{seconds:.1f}",
        f"{megabytes:.0f}",
    ]


def _millions(cost: float) -> str:
    return f"{cost / 1e6:.3f}" if cost < math.inf else "–"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trace", type=Path, help="disaggregated_DLRM_trace.csv")
    parser.add_argument("--days", type=float, nargs="+", default=[5, 20, 28])
    parser.add_argument("--time-limit", type=float, default=10)
    args = parser.parse_args()
    rivals = [f"{name}, {on}" for name in ("FFD", "Greedy") for on in ("one kind", "all kinds")]
    running.print_header("Day", "Jobs", *rivals, "`size`", "Bound", "Gap", "Seconds", "MB")
    for day in args.days:
        instance, costs = serving(args.trace, day), []
        for method in ("first-fit", "greedy"):
            costs.append(min(one_pass(instance, [kind], method) for kind in KINDS))
            costs.append(one_pass(instance, KINDS, method))
        with tempfile.TemporaryDirectory() as folder:
            ours = sized(instance, args.time_limit, Path(folder))
        running.print_row([f"{day:g}", f"{len(instance.jobs):,}", *map(_millions, costs), *ours])


if __name__ == "__main__":
    main()
