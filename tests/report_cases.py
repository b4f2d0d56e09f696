"""Results with what the page must show: racks, teams, gangs, evictions, and awkward sizes."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import fragpack
from fragpack.model import Instance, Plan
from fragpack.model.units import STANDARD
from small_cases import HOSTILE, crowded, job, machine

INSTANCES = Path(__file__).parent.parent / "instances"
HOST = "prod-eu-west-gpu-node-{}.internal"
A1, A2, B1, B2 = map(HOST.format, range(1, 5))


def fleet():
    """Gang `train` takes a machine in each of two racks, for which `spot` is evicted."""

    def node(id, rack, gpu_type="H100", **fields):
        return machine(id, gpu_type=gpu_type, labels={"rack": rack}, price=1000, **fields)

    instance = Instance.model_validate(
        {
            "machines": [
                node(A1, "a"),
                node(A2, "a", schedulable=False),
                node(B1, HOSTILE),
                node(B2, HOSTILE, "T4"),
            ],
            "running": [
                job("spot", 100, machine=A1, slots=[0], quotas=["ads"], preemptible=True),
                job("note", 2, count=25, cpu_units=0, memory_units=0, machine=B2, slots=[0]),
            ],
            "jobs": [
                job("train", 100, gpu_count=2, machine_count=2, near_labels=["rack"], rank=2)
                | {"quotas": ["pdb", HOSTILE]},
                job("wide", 100, gpu_count=4, rank=2, quotas=["ads"]),
                job("hungry", 100, cpu_units=99, quotas=["ads"]),
                job("heavy", 100, memory_units=999),
            ],
            "quotas": [
                {"id": "ads", "gpu_units": 200},
                {"id": HOSTILE, "gpu_units": 500},
                {"id": "pdb", "disruptions": 1},
            ],
            "workload_types": [{"gpu_units": 100, "probability": 1}],
        }
    )
    causes = {"wide": "wants 4 GPUs", "hungry": "wants 99 CPUs", "heavy": "wants 999 of memory"}
    plan = Plan(
        evictions=[{"job": "spot", "makes_room_for": ["train-0"]}],
        placements=[
            {"job": "train-0", "machine": A1, "slots": [0, 1]},
            {"job": "train-1", "machine": B1, "slots": [0, 1]},
        ],
        unplaced=[{"job": id, "reason": "too_big", "detail": why} for id, why in causes.items()],
        found_by="greedy",
    )
    return instance, plan


def sized():
    """A purchase with growth, an alternative, and a job that fits no kind."""
    jobs = [job("web", 100, count=9), job(f"whale {HOSTILE}", 300)]
    kinds = [machine(HOSTILE, [100] * 4, price=1_250_000), machine("small", [100], price=400_000)]
    return (fragpack.size(Instance(machines=[], jobs=jobs), kinds, growth=1, work_limit=2),)


def sized_for_waits():
    """Four jobs come at the top of each of three hours, and one fits no kind."""
    times = ({"arrival": 60 * hour, "duration": 10} for hour in range(3))
    jobs = [job(f"web{at}", 100, count=4, **each) for at, each in enumerate(times)]
    history = Instance(machines=[], jobs=[*jobs, job(HOSTILE, 300)], units={"time": "minute"})
    kinds = [machine(HOSTILE, [100], price=400_000)]
    with ThreadPoolExecutor(1) as pool:
        return (fragpack.size_for_waits(history, kinds, 10, growth=0.5, executor=pool),)


def backlog():
    return (fragpack.forecast(fragpack.load(INSTANCES / "backlog.yaml")),)


def many_machines():
    instance = crowded()
    return instance, fragpack.solve(instance, "first-fit")


def eight_plans():
    """The last plan is the only one that places every job."""
    instance = Instance(
        machines=[machine("n1")], jobs=[job("job", 10, count=8, unserved_cost=117_375)]
    )
    ids = [job.id for job in instance.jobs]
    names = (
        "greedy",
        "random",
        "first-fit",
        "best-fit",
        "dot-product",
        "lookahead",
        "cpsat",
        "auto",
    )
    return instance, {
        name: Plan(
            placements=[{"job": id, "machine": "n1", "slots": [0]} for id in ids[:placed]],
            unplaced=[{"job": id} for id in ids[placed:]],
            found_by=name,
        )
        for placed, name in enumerate(names, 1)
    }


def timed_replays():
    """Greedy keeps a GPU whole for the large job. First fit makes it wait from 20 to 100."""
    instance = Instance(
        machines=[machine("a", [100]), machine("b", [50])],
        jobs=[
            job("half", 50, arrival=0, duration=100),
            job("whole", 100, arrival=20, duration=10),
        ],
        workload_types=[{"gpu_units": 100, "probability": 1}],
    )
    return [fragpack.replay(instance, name, mode="timed") for name in ("first-fit", "greedy")]


def timed_sweep():
    instances = {"two": timed_replays()[0].instance}
    settings = {"seeds": [1, 2], "replay": {"mode": "timed"}}
    with ThreadPoolExecutor(1) as threads:
        return (fragpack.sweep(instances, ["first-fit", "greedy"], executor=threads, **settings),)


def gangs():
    """Gang `four` runs in rack east-1, `late` finds no room, and `prep` needs no GPU."""
    east = machine("e", [1000] * 8, count=4, gpu_type="H100", labels={"rack": "east-1"})
    mixed = [
        machine(id, [1000] * 2, gpu_type=type, labels={"rack": "west-1"})
        for id, type in (("w-0", "H100"), ("w-1", "L4"))
    ]
    instance = Instance(
        machines=[east, *mixed],
        running=[
            job("four", 1000, gpu_count=8, machine=f"e-{n}", slots=list(range(8)), group="four")
            | {"id": f"part-{n}", "quotas": ["vision"]}
            for n in range(4)
        ]
        + [
            job("prep", 0, machine="w-1"),
            job("pair", 1000, gpu_count=2, machine="w-0", slots=[0, 1]),
        ],
        jobs=[job("late", 1000, gpu_count=8, machine_count=4)],
        groups=[{"id": "four", "min_placed": 4}],
        quotas=[{"id": "lab"}, {"id": "vision", "parent": "lab"}],
    )
    return instance, fragpack.solve(instance, "greedy")


def many_gangs():
    """Their table is long, and lies below a map that a search shortens."""
    pairs = [job(f"g{n}", 100, gpu_count=2, machine_count=2) for n in range(60)]
    instance = Instance(machines=[machine("m", count=120)], jobs=pairs)
    return instance, fragpack.solve(instance, "first-fit")


def long_forecast():
    """A job comes every 10 and runs for 1. `slow` holds up gang `pair`, which comes just after."""
    jobs = [job(f"j{n}", 100, arrival=10 * n, duration=1) for n in range(1, 601)]
    jobs.append(job("slow", 100, gpu_count=2, arrival=7000, duration=500))
    jobs.append(job("pair", 100, gpu_count=2, machine_count=2, arrival=7001, duration=1))
    jobs += [job("whale", 900, count=5)]
    return (fragpack.forecast(Instance(machines=[machine("m", count=2)], jobs=jobs)),)


def baselines():
    """Greedy, which nobody asked for, is better than either."""
    instance = fragpack.load(INSTANCES / "untidy.json")
    return (fragpack.compare(instance, ["first-fit", "best-fit"]),)


def half_drained():
    return (fragpack.defrag(fragpack.load(INSTANCES / "untidy.json"), drain=["a1", "b1"]),)


def topped_up():
    """Two machines are owned, and two more of their kind are bought."""
    instance = Instance(machines=[machine("old", count=2)], jobs=[job("web", 100, count=8)])
    return (fragpack.size(instance, [machine("new", price=5)], work_limit=2),)


def rented():
    """With units, card memory, prices and dates. `wide` is old, and has `big` reserved."""
    now, gib = 1_767_225_600, 1024
    kinds = {"big": (80, 2, 16.37), "small": (24, 1, 0.8)}
    machines = [
        {"id": id, "cpu_units": 8000, "memory_units": 64 * gib, "gpu_slots": [1000] * cards}
        | {"gpu_memory": size * gib, "price": price}
        for id, (size, cards, price) in kinds.items()
    ]
    chat = {"id": "chat", "gpu_memory": 20 * gib, "cpu_units": 1500, "memory_units": 512}
    instance = Instance(
        units=STANDARD.replace(currency="USD", period="hour"),
        now=now,
        machines=machines,
        running=[
            chat | {"machine": "big", "slots": [0], "started": now, "duration": 7500, "quotas": "t"}
        ],
        jobs=[
            {"id": "wide", "gpu_units": 1000, "gpu_count": 2, "arrival": now - 9e4, "duration": 60},
            {"id": "long", "gpu_units": 1000, "min_gpu_memory": 40 * gib, "duration": 9000},
        ],
        quotas=[{"id": "t", "cpu_units": 8000, "memory_units": 2 * gib}],
    )
    return instance, fragpack.solve(instance, "cpsat", work_limit=1)
