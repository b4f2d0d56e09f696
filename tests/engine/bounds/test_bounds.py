"""No bound exceeds the exhaustive optimum, however much is merged or rounded."""

from functools import cache

import numpy as np
import pytest

from boards import greedy_board
from exhaustive import optimum
from fragpack import Instance, generate
from fragpack.engine.bounds import Bounder, levels
from fragpack.engine.bounds.arc_flow import arc_flow_bound
from fragpack.engine.bounds.merging import merged_shapes, pools
from fragpack.engine.exact.linear_program import LinearProgram
from random_instances import busy_instance, tiny_instance

EXACT = {"shapes": 1000, "pools": 1000, "arcs": 10**6}
RELAXATIONS = {
    "exact": EXACT,
    "merged shapes": EXACT | {"shapes": 1},
    "merged classes": EXACT | {"pools": 1},
    "coarse grid": EXACT | {"arcs": 1},
    "all at once": {"shapes": 2, "pools": 2, "arcs": 7},
}


@cache
def solved(seed):
    instance = tiny_instance(seed, groups=seed % 3 == 1, moves=seed % 3 == 2)
    return instance, optimum(instance)


def bound_of(instance, level):
    board = greedy_board(instance)
    shapes = merged_shapes(board.problem, level["shapes"])
    return arc_flow_bound(board, shapes, pools(board.problem, level["pools"]), level["arcs"])


@pytest.mark.parametrize("relaxation", RELAXATIONS)
def test_the_bound_never_exceeds_the_optimum(relaxation):
    tight = 0
    for seed in range(150):
        instance, best = solved(seed)
        bound = bound_of(instance, RELAXATIONS[relaxation])
        assert bound <= best + 1e-9 * max(1, abs(best)), seed
        tight += bound >= best - 1e-4 * max(1, abs(best))
    assert tight >= 10, "a bound that is never tight would pass too easily"


@pytest.mark.parametrize("seed", range(4))
def test_merging_only_loosens_the_bound(seed):
    instance = busy_instance(seed)
    exact = bound_of(instance, EXACT)
    for level in RELAXATIONS.values():
        assert bound_of(instance, level) <= exact + 1e-6 * abs(exact)


def test_slots_do_not_pool():
    # Each slot takes one 60 and keeps 40 that no type can use; one job stays out at 10 × 60.
    instance = Instance(
        machines=[{"id": "m", "cpu_units": 9, "memory_units": 9, "gpu_slots": [100], "count": 4}],
        jobs=[{"id": "j", "gpu_units": 60, "count": 5}],
        workload_types=[{"gpu_units": 60, "probability": 1}],
        weights={"fragmentation": 1, "unserved": 10, "activation": 0},
    )
    board = greedy_board(instance)
    Bounder(board).prove_quickly()
    assert board.bound == pytest.approx(4 * 40 + 600)
    assert board.stop_reason() == "optimal"


def test_wrong_duals_still_give_a_true_bound():
    # Minimise -x - 2y with x + y <= 4 and both at most 3: the optimum is -7.
    program = LinearProgram(greedy_board(tiny_instance(0)))
    row = program.add_row(4)
    program.add_column(-1, 3, [(row, 1)])
    program.add_column(-2, 3, [(row, 1)])
    program.solve()
    assert program.proved_bound() == pytest.approx(-7)
    for dual in np.linspace(-5, 5, 41):
        program.duals = np.array([dual])
        assert program.proved_bound() <= -7


def test_whole_costs_round_the_bound_up():
    for seed in range(60):
        weights = {
            "fragmentation": 0,
            "unserved": 10,
            "activation": 20,
            "waiting": 0,
            "lateness": 0,
        }
        instance = tiny_instance(seed).replace(weights=weights)
        board = greedy_board(instance)
        Bounder(board).prove_quickly()
        assert board.bound <= optimum(instance) + 1e-9, seed
    # Five halves need two and a half machines, and so three.
    halves = Instance(
        machines=[{"id": "m", "cpu_units": 2, "memory_units": 0, "count": 4}],
        jobs=[{"id": "j", "cpu_units": 1, "count": 5}],
        weights={"activation": 1},
    )
    board = greedy_board(halves)
    Bounder(board).prove_quickly()
    assert board.bound == 3


def test_refining_does_not_depend_on_the_quick_bound_being_done_first(monkeypatch):
    # With several workers, one reaches the finer levels while another is still at the first.
    monkeypatch.setattr(levels, "LEVELS", (levels.Level(1, 1, 10), levels.LEVELS[0]))
    coarse, fine = (greedy_board(generate(machines=12, seed=1)) for _ in range(2))
    Bounder(coarse).prove_quickly()
    Bounder(fine).refine(600)
    assert coarse.bound < fine.bound <= fine.total
