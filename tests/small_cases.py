"""Instances small enough to work out by hand, for tests of what fragpack prints and draws."""

from fragpack.model import Instance, Plan

HOSTILE = "</script><b>[red]$x^$\x1b[2J"


def machine(id, slots=(100, 100), **fields):
    return {"id": id, "cpu_units": 16, "memory_units": 64, "gpu_slots": list(slots)} | fields


def job(id, gpu_units, **fields):
    return {"id": id, "cpu_units": 2, "memory_units": 8, "gpu_units": gpu_units} | fields


def halves():
    """Two halves share one GPU, and one job fits nowhere: the total is 10 x 300 unserved."""
    return {
        "machines": [machine("n1")],
        "jobs": [job("a", 50), job("b", 50), job("whale", 300)],
        "workload_types": [{"gpu_units": 100, "probability": 1}],
        "weights": {"fragmentation": 1, "unserved": 10, "activation": 0},
    }


def busy():
    """An instance and a plan with every state of a slot, and a name that is markup everywhere.

    After the plan n1 has 100 and 30 taken, the other machine 40 and 0. Half the workload needs
    a whole GPU, so half of the 70 and of the 60 that are left is lost: 65.
    """
    instance = Instance.model_validate(
        {
            "machines": [machine("n1", gpu_type="T4"), machine(HOSTILE, gpu_type=HOSTILE)],
            "running": [
                job("old", 60, machine="n1", slots=[0]),
                job("mover", 40, machine=HOSTILE, slots=[1], movable=True),
            ],
            "jobs": [job("new", 30), job(f"job {HOSTILE}", 40), job("whale", 300)],
            "workload_types": [
                {"gpu_units": 100, "probability": 0.5},
                {"gpu_units": 10, "probability": 0.5},
            ],
            "weights": {"fragmentation": 1, "unserved": 10, "activation": 0, "migration": 5},
        }
    )
    plan = Plan.model_validate(
        {
            "moves": [{"job": "mover", "machine": "n1", "slots": [0]}],
            "placements": [
                {"job": "new", "machine": "n1", "slots": [1]},
                {"job": f"job {HOSTILE}", "machine": HOSTILE, "slots": [0]},
            ],
            "unplaced": [{"job": "whale", "reason": "too_big", "detail": HOSTILE}],
            "lower_bound": 2763,
            "history": [
                {"seconds": 0.1, "total": 3200, "found_by": "greedy"},
                {"seconds": 0.5, "total": 3070, "lower_bound": 2763, "found_by": "cpsat"},
            ],
        }
    )
    return instance, plan


def crowded(machines=200):
    """Many machines of two types, and a job for each GPU but the last few."""
    half = machines // 2
    return Instance.model_validate(
        {
            "machines": [
                machine("t4", gpu_type="T4", count=half),
                machine("a100", gpu_type="A100", count=half),
            ],
            "jobs": [job("job", 70, count=2 * machines - 10)],
        }
    )
