"""The master problem in whole machines, for the last few, solved by CP-SAT."""

from collections import Counter, defaultdict

import numpy as np

from fragpack.engine.searches.patterns.master import Master
from fragpack_heuristics.patterns import Pattern

MOST_COLUMNS = 300
COST_STEPS = 10**6
# Loading CP-SAT takes half a second, which a short solve cannot spare.
LEAST_SECONDS_LEFT = 2.0


class Remainder:
    """The machines and jobs that a solved master has not fixed, and its most promising columns."""

    def __init__(self, master: Master) -> None:
        self._master = master
        self._supply, self._machines = master.supply.copy(), master.machines.copy()
        order = np.argsort(master.reduced_costs(master.columns)).tolist()
        possible = [
            master.columns[at] for at in order if master.copies_possible(master.columns[at])
        ]
        self._columns = possible[:MOST_COLUMNS]

    def improved(self, rounded: list[Pattern], seconds: float) -> list[Pattern]:
        """A pattern for each machine used, at no more cost than the `rounded` ones."""
        if not rounded or self._master.board.remaining() < LEAST_SECONDS_LEFT:
            return rounded
        from ortools.sat.python import cp_model

        from fragpack.engine.exact.cp_sat import run

        master, hint = self._master, Counter(rounded)
        model, columns = cp_model.CpModel(), list(dict.fromkeys([*rounded, *self._columns]))
        copies = [model.new_int_var(0, int(self._machines[p.machine_class]), "") for p in columns]
        by_shape, by_class = defaultdict(list), defaultdict(list)
        for pattern, variable in zip(columns, copies, strict=True):
            model.add_hint(variable, hint[pattern])
            by_class[pattern.machine_class].append(variable)
            for shape, count in pattern.counts.items():
                by_shape[shape].append(count * variable)
        for terms, limits in ((by_shape, self._supply), (by_class, self._machines)):
            for row, used in terms.items():
                model.add(cp_model.LinearExpr.sum(used) <= int(limits[row]))
        costs = np.array([master.net_cost(pattern) for pattern in columns])
        steps = np.rint(costs * COST_STEPS / (np.abs(costs).max() or 1)).astype(int).tolist()
        model.minimize(cp_model.LinearExpr.weighted_sum(copies, steps))
        solver, status = run(model, master.board, seconds, 1, linearization_level=2)
        if status not in (cp_model.OPTIMAL, cp_model.FEASIBLE):
            return rounded
        found = [p for p, n in zip(columns, copies, strict=True) for _ in range(solver.value(n))]
        return min(rounded, found, key=lambda chosen: sum(map(master.net_cost, chosen)))
