"""Cut cards small enough to work out by hand, for tests of what fragpack says and draws."""

from fragpack.model import Instance, Plan
from small_cases import HOSTILE, machine

ONE, TWO, THREE, FOUR, WHOLE = "1g.10gb", "2g.20gb", "3g.40gb", "4g.40gb", "7g.80gb"


def cut(id="m", cards=1, **fields):
    return machine(id, [800] * cards, gpu_type="A100/mig", geometry="A100-80GB") | fields


def wanting(id, profile, **fields):
    return {"id": id, "profile": profile} | fields


def running(id, profile, start, slot=0, machine="m", **fields):
    return wanting(id, profile, machine=machine, slots=[slot], starts=[start], **fields)


def blocked(**fields):
    """A 1g at 1 keeps a 4g off a card that has seven slices free."""
    given = {"machines": [cut()], "running": [running("r", ONE, 1)], "jobs": [wanting("a", FOUR)]}
    return Instance(**given | fields)


def recut():
    """After the plan, slot 0 has a placed 4g, a moved 1g at 4 and a running 1g at 6.

    Slot 1 has a placed 2g at 2. Half of the workload wants a 4g, and so loses all that is free.
    """
    instance = Instance(
        machines=[cut(cards=2), machine("plain", gpu_type="T4")],
        running=[running("mover", ONE, 1, movable=True), running(HOSTILE, ONE, 6)],
        jobs=[wanting("four", FOUR), wanting("two", TWO), wanting("late", FOUR)],
        workload_types=[{"profile": each, "probability": 0.5} for each in (ONE, FOUR)],
    )
    plan = Plan(
        moves=[{"job": "mover", "machine": "m", "slots": [0], "starts": [4]}],
        placements=[
            {"job": "four", "machine": "m", "slots": [0], "starts": [0]},
            {"job": "two", "machine": "m", "slots": [1], "starts": [2]},
        ],
        unplaced=[{"job": "late", "reason": "fragmented"}],
        found_by="greedy",
    )
    return instance, plan


def many_cut():
    """Each of 160 machines has a 3g: on 100 of them at 0, and on the others at 4."""
    machines = [cut(f"m{at}") for at in range(160)]
    jobs = [running(f"r{at}", THREE, 4 * (at >= 100), machine=f"m{at}") for at in range(160)]
    return Instance(machines=machines, running=jobs, jobs=[], workload_types=[]), Plan(
        placements=[]
    )
