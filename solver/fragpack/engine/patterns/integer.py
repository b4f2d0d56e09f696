"""The master problem in whole machines, over the patterns found so far."""

from collections import defaultdict

import numpy as np
from ortools.sat.python import cp_model

from fragpack.engine.cpsat.runner import run
from fragpack.engine.patterns.master import Master
from fragpack_heuristics.patterns import Pattern

COST_STEPS = 10**6


def best_whole_copies(master: Master, seconds: float) -> list[Pattern]:
    """CP-SAT's best choice for the machines that are not fixed, a pattern for each one used."""
    model, columns = cp_model.CpModel(), master.columns
    copies = [model.new_int_var(0, master.copies_possible(p), "") for p in columns]
    by_shape, by_class = defaultdict(list), defaultdict(list)
    for pattern, variable in zip(columns, copies, strict=True):
        by_class[pattern.machine_class].append(variable)
        for shape, count in pattern.counts.items():
            by_shape[shape].append(count * variable)
    for terms, limits in ((by_shape, master.supply), (by_class, master.machines)):
        for row, used in terms.items():
            model.add(cp_model.LinearExpr.sum(used) <= int(limits[row]))
    costs = np.array([master.net_cost(pattern) for pattern in columns])
    steps = np.rint(costs * COST_STEPS / np.abs(costs).max()).astype(int).tolist()
    model.minimize(cp_model.LinearExpr.weighted_sum(copies, steps))
    solver, status = run(model, master.board, seconds, 1, linearization_level=2)
    if status not in (cp_model.OPTIMAL, cp_model.FEASIBLE):
        return []
    return [p for p, count in zip(columns, copies, strict=True) for _ in range(solver.value(count))]
