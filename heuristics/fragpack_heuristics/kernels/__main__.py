"""Compile the kernels into the cache, by running each on a toy problem."""

from collections.abc import Callable

import numpy as np

from fragpack_heuristics.annealing import Annealer
from fragpack_heuristics.arrays import NONE
from fragpack_heuristics.cache import Kernel, compile_afresh, is_compiled
from fragpack_heuristics.estimate import Estimator, Workload
from fragpack_heuristics.patterns import Patterns
from fragpack_heuristics.problem import Layout, Problem


def _toy_problem() -> Problem:
    zero, one, none = (np.array([value]) for value in (0, 1, NONE))
    yes, cost, pair = np.array([[True]]), np.ones(1), np.ones((1, 2), np.int64)
    return Problem(
        free=pair,
        slots=pair,
        gpu_kind=zero,
        profile=zero,
        activation=cost,
        demand=pair,
        units=one[None],
        slot_count=one,
        eligible=yes,
        penalty=cost,
        group=none,
        shape=zero,
        urgency=zero,
        home=none,
        home_slots=np.array([[NONE]], np.int8),
        move_cost=cost,
        groups=(),
        max_moves=0,
        estimator=Estimator(Workload(one, one, one[None], one, yes, cost, stranded=False)),
        constant=0.0,
    )


def main() -> None:
    problem, rng = _toy_problem(), np.random.default_rng(0)
    patterns = Patterns(problem, rng)
    runs: dict[Kernel, Callable[[], object]] = {
        "pricing": lambda: patterns.search(
            [patterns.empty(0)], problem.penalty, problem.slot_count, 1
        ),
        "annealing": lambda: Annealer(problem, Layout.untouched(problem), rng).run(1, 1.0, 0.0),
    }
    for kernel, run_it in runs.items():
        if not is_compiled(kernel):
            compile_afresh(kernel, run_it)


if __name__ == "__main__":
    main()
