"""An instance and a plan with shapes, services and spread, small enough to work out by hand."""

from fragpack.model import Instance, Plan
from small_cases import HOSTILE, job, machine

NO_ROOM = "in shape 0: wants 4 GPUs; in shapes 1, 2: wants 3 GPUs"


def spot(job, machine, slots, **fields):
    return {"job": job, "machine": machine, "slots": slots} | fields


def chosen():
    """`train` takes a1 and a2, and `chat` has 100 + 30 in zone a and 100 in zone b.

    On a3 the replicas take half and a quarter, and `side` a quarter: `chat` pays 6 of its 8.
    On b1 it takes half, and `tune` an eighth of the CPU and a quarter of the GPU: it pays 2 of 3.
    """

    def host(id, gpu_type, price):
        return machine(id, gpu_type=gpu_type, price=price, labels={"zone": id[0]})

    halves = {"gpu_count": 2, "machine_count": 2, "cost": 5}
    instance = Instance(
        machines=[*(host(id, "A100", 8) for id in ("a1", "a2", "a3")), host("b1", "L4", 3)],
        running=[job("old", 50, machine="a3", slots=[0], service="chat", throughput=30)],
        jobs=[
            job("train", 100, shapes=[{"gpu_count": 3}, halves], quotas=["team"]),
            job("tune", 50, shapes=[{}, {"gpu_units": 100}]),
            job("whale", 100, shapes=[{"gpu_count": n, "machine_count": 3} for n in (4, 3, 3)]),
            job("side", 50, group="web"),
        ],
        services=[
            {
                "id": "chat",
                "demand": 200,
                "survive": "zone",
                "gpu_units": 100,
                "quotas": ["team"],
                "shapes": [
                    {"gpu_type": "A100", "throughput": 100},
                    {"gpu_type": "L4", "throughput": 100, "cost": 2},
                ],
            },
            {"id": HOSTILE, "demand": 10, "shapes": [{"gpu_units": 900, "throughput": 1}]},
        ],
        groups=[{"id": "web", "spread": {"label": "zone", "max_skew": 1}, "apart_labels": "zone"}],
        quotas=[{"id": "team", "gpu_units": 800}],
    )
    plan = Plan(
        placements=[
            spot("train-0", "a1", [0, 1], shape=1),
            spot("train-1", "a2", [0, 1], shape=1),
            spot("tune", "b1", [1], shape=0),
            spot("side", "a3", [0]),
            spot("chat-0", "a3", [1], service="chat", shape=0),
            spot("chat-1", "b1", [0], service="chat", shape=1),
        ],
        unplaced=[{"job": "whale", "reason": "too_big", "detail": NO_ROOM}],
        fallbacks=[{"job": "train", "shape": 1, "reason": "too_big", "detail": "wants 3 GPUs"}],
        shortfalls=[
            {"service": "chat", "reason": "cluster_full", "detail": "wants 1 GPU"},
            {"service": HOSTILE, "reason": "too_big", "detail": HOSTILE},
        ],
    )
    return instance, plan


def only_a_service():
    """Two replicas meet it."""
    shapes = [{"gpu_units": 100, "throughput": 60}]
    return Instance(
        machines=[machine("m", labels={"topology.kubernetes.io/zone": "west"})],
        jobs=[],
        services=[{"id": "chat", "demand": 100, "shapes": shapes}],
    )
