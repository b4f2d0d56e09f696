"""Inference fleets of cut cards: made-up ones, and ParvaGPU's scenarios from a checkout."""

import argparse
import csv
import tempfile
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import Any

import fragpack
from benchmarks.running import print_header, print_row, solve

GPU = 1000
POPULARITY = {"1g.10gb": 6, "1g.20gb": 2, "2g.20gb": 4, "3g.40gb": 3, "4g.40gb": 3, "7g.80gb": 2}
OF_COMPUTE_SLICES = {1: "1g.10gb", 2: "2g.20gb", 3: "3g.40gb", 4: "4g.40gb", 7: "7g.80gb"}
Fields = dict[str, Any]


def cut_machines(count: int, cards: int, cores: int = 128, **fields: Any) -> Fields:
    room = {"cpu_units": cores, "memory_units": 0, "gpu_slots": [GPU] * cards}
    return {"id": "cut", "count": count, "geometry": "A100-80GB", **room} | fields


def churned(rng: Random, cores: int) -> fragpack.Instance:
    """First fit fills 400 machines, two jobs in five end, and more arrive than have room."""

    def jobs(prefix: str, count: int) -> list[Fields]:
        profiles = rng.choices(list(POPULARITY), list(POPULARITY.values()), k=count)
        return [
            {"id": f"{prefix}{at}", "profile": name, "cpu_units": int(name[0]) * rng.randint(1, 2)}
            for at, name in enumerate(profiles)
        ]

    empty = fragpack.Instance(machines=[cut_machines(400, 8, cores)], jobs=jobs("old", 9000))
    full = fragpack.apply(empty, fragpack.solve(empty, "first-fit"))
    running = [job for job in full.running if rng.random() < 0.6]
    return full.replace(running=running, jobs=jobs("new", 4000))


def zoned(rng: Random) -> fragpack.Instance:
    """Sixty services that must outlast a zone, on priced machines with cut and whole cards."""
    machines = []
    for zone in "abc":
        common = {"cpu_units": 128, "memory_units": 0, "labels": {"zone": zone}}
        machines.append(cut_machines(8, 8, id=f"{zone}-cut", price=30, labels={"zone": zone}))
        for name, cards, price in (("H100", 8, 58), ("L4", 4, 5)):
            kind = {"gpu_type": name, "gpu_slots": [GPU] * cards, "price": price, "count": 12}
            machines.append({"id": f"{zone}-{name}", **common, **kind})
    services = []
    for at in range(60):
        speeds = [({"profile": name}, 15 * size) for size, name in OF_COMPUTE_SLICES.items()]
        speeds = [({"gpu_type": "L4", "gpu_units": GPU}, 30), *speeds][rng.randint(0, 3) :]
        speeds.append(({"gpu_type": "H100", "gpu_units": GPU}, 220))
        shapes = [shape | {"throughput": round(n * rng.uniform(0.8, 1.2))} for shape, n in speeds]
        demand = rng.choice([40, 80, 150, 300, 600, 1200]) + rng.randrange(40)
        services.append({"id": f"s{at}", "demand": demand, "survive": "zone", "shapes": shapes})
    weights = {"fragmentation": 0, "activation": 0, "price": 1}
    return fragpack.Instance(machines=machines, jobs=[], services=services, weights=weights)


def parvagpu(checkout: Path) -> Iterator[tuple[str, fragpack.Instance]]:
    """The total is the number of machines. As in the paper, an instance runs up to five processes,
    and a batch takes under 45% of the latency limit."""

    def table(path: Path) -> list[list[str]]:
        return list(filter(None, csv.reader(path.read_text("utf-8-sig").splitlines())))

    def shapes(path: Path, limit_ms: float) -> list[Fields]:
        best = dict.fromkeys(OF_COMPUTE_SLICES, 0.0)
        for row in table(path)[1:]:
            slices, _, processes, each, seconds = map(float, row)
            if processes <= 5 and seconds < 0.45 * limit_ms / 1000:
                best[int(slices)] = max(best[int(slices)], round(processes * each, 3))
        return [{"profile": OF_COMPUTE_SLICES[n], "throughput": t} for n, t in best.items() if t]

    def scenario(number: int, times: int, cards: int) -> fragpack.Instance:
        rows = zip(models, rates[number - 1], limits[number - 1], strict=True)
        services = [
            {"id": path.stem, "demand": times * float(rate), "shapes": shapes(path, float(limit))}
            for path, rate, limit in rows
            if rate != "N/A"
        ]
        return fragpack.Instance(
            machines=[cut_machines(20 * times // cards, cards)],
            jobs=[],
            services=services,
            weights={"fragmentation": 0, "activation": 1},
        )

    models = sorted(checkout.glob("prof_data/*.csv"))
    rates, limits = (table(checkout / f"SLO/SLO_{name}.csv") for name in ("req_rate", "latency"))
    yield from ((f"parva{number}", scenario(number, 1, 1)) for number in range(1, 7))
    yield "parva6 × 100", scenario(6, 100, 8)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parvagpu", type=Path, help="a folder with its prof_data and SLO")
    parser.add_argument("--time-limit", type=float, default=20)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    cases = {
        "churned": churned(Random(args.seed), 128),
        "short of CPU": churned(Random(args.seed), 72),
        "zones": zoned(Random(args.seed)),
    }
    cases |= dict(parvagpu(args.parvagpu)) if args.parvagpu else {}
    print_header("Case", "First fit", "Greedy", "`auto`", "Its gap", "Seconds")
    for name, instance in cases.items():
        with tempfile.TemporaryDirectory() as folder:
            runs = [
                solve(instance, Path(folder, "cut.json"), method, args.time_limit)
                for method in ("first-fit", "greedy", "auto")
            ]
        best = runs[-1].plan
        gap = "optimal" if best.status == "optimal" else f"{best.gap:.2%}"
        totals = (f"{run.plan.objective.total:,.0f}" for run in runs)
        print_row([name, *totals, gap, f"{runs[-1].seconds:.1f}"])


if __name__ == "__main__":
    main()
