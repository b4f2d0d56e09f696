"""Moves, gangs and the trace as it is imported, at full size."""

import random
import tempfile
from pathlib import Path

import fragpack
from benchmarks import running
from benchmarks.suite import SLOT_UNITS, build

RACK_SIZE = 18
GANG_SHARE, GANG_SIZES, RACK_GANG_SHARE = 0.2, (2, 16), 0.5
MAX_MOVES, MIGRATION_WEIGHT = 100, 100


def with_moves(instance: fragpack.Instance) -> fragpack.Instance:
    return instance.replace(
        running=[job.model_copy(update={"movable": True}) for job in instance.running],
        max_moves=MAX_MOVES,
        weights=instance.weights.model_copy(update={"migration": MIGRATION_WEIGHT}),
    )


def with_gangs(instance: fragpack.Instance, seed: int) -> fragpack.Instance:
    """A fifth of the whole-GPU jobs in all-or-nothing gangs, half of them within one rack."""
    rng = random.Random(seed)
    whole = [job.id for job in instance.jobs if job.gpu_units == SLOT_UNITS]
    waiting = rng.sample(whole, round(GANG_SHARE * len(whole)))
    groups, gang_of = [], {}
    while len(waiting) >= GANG_SIZES[0]:
        size = min(rng.randint(*GANG_SIZES), len(waiting))
        label = "rack" if rng.random() < RACK_GANG_SHARE else None
        groups.append(fragpack.Group(id=f"g{len(groups)}", min_placed=size, same_label=label))
        gang_of |= {waiting.pop(): groups[-1].id for _ in range(size)}
    return instance.replace(
        machines=[
            machine.model_copy(update={"labels": {"rack": f"r{at // RACK_SIZE}"}})
            for at, machine in enumerate(instance.machines)
        ],
        jobs=[job.model_copy(update={"group": gang_of.get(job.id)}) for job in instance.jobs],
        groups=groups,
    )


def main() -> None:
    parser = running.trace_parser(__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="a folder to keep instances and plans in")
    args = parser.parse_args()
    warm, full = (build(args.trace, case, args.seed) for case in ("warm", "full"))
    lists = ("openb_node_list_gpu_node.csv", "openb_pod_list_default.csv")
    trace = fragpack.import_openb(*(args.trace / name for name in lists))
    runs = [
        ("warm", warm, "auto"),
        ("warm with moves", with_moves(warm), "auto"),
        ("full", full, "auto"),
        ("full with gangs", with_gangs(full, args.seed), "auto"),
        ("imported trace", trace, "greedy"),
        ("imported trace", trace, "auto"),
    ]
    running.print_header("Instance", "Method", "Total", "Gap", "Unplaced", "Moves", "GPU allocated")
    with tempfile.TemporaryDirectory() as scratch:
        for name, instance, method in runs:
            path = (args.keep or Path(scratch)) / f"{name.replace(' ', '-')}-{args.seed}.json"
            run = running.solve(instance, path, method, args.time_limit)
            plan = run.plan
            figures = [
                f"{plan.objective.total:,.0f}",
                "–" if plan.gap is None else f"{plan.gap:.2%}",
            ]
            counts = [len(plan.unplaced), len(plan.moves), f"{run.allocation:.1%}"]
            running.print_row([name, method, *figures, *counts])


if __name__ == "__main__":
    main()
