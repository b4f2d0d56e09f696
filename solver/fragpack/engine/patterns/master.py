"""Column generation: how many machines of each class get each pattern, in fractions."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping

import numpy as np

from fragpack.engine.board import Board
from fragpack.engine.linear_program import LinearProgram
from fragpack_heuristics.arrays import Floats
from fragpack_heuristics.patterns import Pattern, Patterns

# Presolve and scaling would spoil the basis that makes each round's solve short.
PARAMETERS = "use_preprocessing: false use_scaling: false change_status_to_imprecise: false"
WORK_PER_PRICING_STEP = 3e-7
STARTS, STEPS = 128, 250


class Master:
    """The linear master problem over the machines and jobs that are not yet fixed.

    Pricing is heuristic, so its value guides the search but bounds nothing.
    """

    def __init__(self, board: Board, patterns: Patterns, rng: np.random.Generator) -> None:
        self.board, self.patterns, self._rng = board, patterns, rng
        problem = patterns.problem
        self.supply = np.bincount(problem.shape, minlength=len(problem.penalty))
        self.machines = np.bincount(patterns.class_of)
        self.fixed: list[Pattern] = []
        self.columns: list[Pattern] = []
        self._rebuild([])

    def _rebuild(self, columns: list[Pattern]) -> None:
        self._program = LinearProgram(PARAMETERS)
        for limit in (*self.supply.tolist(), *self.machines.tolist()):
            self._program.add_row(limit)
        self.columns = []
        self._known: dict[Hashable, float] = {}
        self.add(columns)

    def net_cost(self, pattern: Pattern) -> float:
        return pattern.cost - float(self.patterns.problem.penalty[pattern.shapes].sum())

    def add(self, patterns: Iterable[Pattern]) -> int:
        """Add those that are new and still possible. Return how many."""
        before = len(self.columns)
        for pattern in patterns:
            key = (pattern.machine_class, frozenset(pattern.counts.items()))
            if self._known.get(key, np.inf) > pattern.cost + 1e-9 and self.copies_possible(pattern):
                self._known[key] = pattern.cost
                entries = [*pattern.counts.items(), (len(self.supply) + pattern.machine_class, 1)]
                self._program.add_column(self.net_cost(pattern), np.inf, entries)
                self.columns.append(pattern)
        return len(self.columns) - before

    def copies_possible(self, pattern: Pattern) -> int:
        by_shape = (self.supply[shape] // count for shape, count in pattern.counts.items())
        return int(min(self.machines[pattern.machine_class], *by_shape))

    def solve(self) -> bool:
        return self._program.solve(self.board)

    @property
    def usage(self) -> Floats:
        """Per column, its machines in the last solution."""
        return self._program.values

    @property
    def value(self) -> float:
        """What the last solution adds to the total of placing nothing more."""
        return self._program.objective

    @property
    def worth(self) -> Floats:
        return self.patterns.problem.penalty + self._program.duals[: len(self.supply)]

    def reduced_costs(self, patterns: list[Pattern]) -> Floats:
        if not patterns:
            return np.zeros(0)
        sizes = np.cumsum([0, *(len(p.shapes) for p in patterns[:-1])])
        earned = np.add.reduceat(self.worth[np.concatenate([p.shapes for p in patterns])], sizes)
        rent = self._program.duals[[len(self.supply) + p.machine_class for p in patterns]]
        return np.array([p.cost for p in patterns]) - earned - rent

    def price(self, effort: float = 1) -> float:
        """Add patterns that pay at the last solution's prices. Return the most they could save."""
        in_use = [self.columns[at] for at in np.flatnonzero(self.usage > 1e-9)]
        starts = [in_use[at] for at in self._rng.permutation(len(in_use))[:STARTS]]
        started = {start.machine_class for start in starts}
        starts += [
            self.patterns.empty(c)
            for c in np.flatnonzero(self.machines).tolist()
            if c not in started
        ]
        steps = int(STEPS * effort)
        found = self.patterns.search(starts, self.worth, self.supply, steps)
        self.board.charge(WORK_PER_PRICING_STEP * steps * len(starts))
        reduced = self.reduced_costs(found)
        paying = [(p, cost) for p, cost in zip(found, reduced, strict=True) if cost < -1e-4]
        self._prune()
        self.add(pattern for pattern, _ in paying)
        saving: dict[int, float] = defaultdict(float)
        for pattern, cost in paying:
            saving[pattern.machine_class] = max(saving[pattern.machine_class], -cost)
        return sum(self.machines[c] * amount for c, amount in saving.items())

    def _prune(self) -> None:
        rows = len(self.supply) + len(self.machines)
        if len(self.columns) > 6 * rows + 500:
            keep = np.argsort(self.reduced_costs(self.columns) - self.usage)[: 3 * rows]
            self._rebuild([self.columns[at] for at in keep])

    def fix(self, copies: Mapping[int, int]) -> None:
        """Give some machines a column's pattern for good."""
        for column, wanted in copies.items():
            pattern = self.columns[column]
            count = min(wanted, self.copies_possible(pattern))
            self.fixed += [pattern] * count
            self.machines[pattern.machine_class] -= count
            np.subtract.at(self.supply, pattern.shapes, count)
        self._rebuild(self.columns)
