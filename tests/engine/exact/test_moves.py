"""Moves that CP-SAT proposes can be carried out, and each buys something."""

import fragpack
from fragpack.model import Instance
from rule_cases import mover
from small_cases import job, machine

WEIGHTS = {"unserved": 1, "activation": 0, "migration": 1}


def needing_a_swap():
    """The new job fits only if the two trade places, and neither can go first."""
    return Instance(
        machines=[machine("x", [100]), machine("y", [120])],
        running=[mover("small", "x", 0, 60), mover("large", "y", 0, 100)],
        jobs=[job("new", 60)],
        workload_types=[],
        weights=WEIGHTS,
    )


def test_a_swap_between_full_machines_is_proved_impossible():
    plan = fragpack.solve(needing_a_swap(), "cpsat")
    assert (plan.status, plan.objective.total, plan.moves) == ("optimal", 60, [])


def test_a_chain_of_moves_is_listed_last_link_first():
    # Only "first" tolerates z, and only once it has left y can "second" make way on x.
    instance = Instance(
        machines=[
            machine("x", [100], gpu_type="new"),
            machine("y", [100]),
            machine("z", [100], taints=["spot"]),
        ],
        running=[mover("second", "x", 0), mover("first", "y", 0, tolerations=["spot"])],
        jobs=[job("new", 100, gpu_type="new")],
        weights=WEIGHTS,
    )
    plan = fragpack.solve(instance, "cpsat")
    assert [(move.job, move.machine) for move in plan.moves] == [("first", "z"), ("second", "y")]


def test_free_moves_that_buy_nothing_are_not_made():
    instance = Instance(
        machines=[machine("x", [100] * 4), machine("y", [100] * 4)],
        running=[mover(f"{m}{s}", m, s, move_cost=0) for m in "xy" for s in (0, 1)],
        jobs=[job("triple", 100, gpu_count=3)],
        workload_types=[],
        weights=WEIGHTS,
    )
    plan = fragpack.solve(instance, "cpsat")
    assert (plan.status, plan.objective.total, len(plan.moves)) == ("optimal", 0, 1)
