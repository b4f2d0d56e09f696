"""Column generation: how many machines of each class get each pattern, in fractions."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping

import numpy as np

from fragpack.engine.exact.linear_program import LinearProgram
from fragpack.engine.searches.regions import draw
from fragpack.engine.solving.board import Board
from fragpack_heuristics.arrays import Floats
from fragpack_heuristics.patterns import Pattern, Patterns

# Presolve and scaling would spoil the basis that makes each round's solve short.
PARAMETERS = (
    "use_preprocessing: false use_scaling: false change_status_to_imprecise: false "
    "allow_simplex_algorithm_change: true"
)
WORK_PER_STEP, WORK_PER_START, WORK_PER_ROUND = 3e-7, 3e-5, 1e-3
WORK_PER_PATTERN = 1e-5
STARTS, FRESH_STARTS, SINGLE_STARTS, STEPS = 192, 1500, 16, 150
# Prices swing from round to round; pricing at their running mean finds patterns that last.
SMOOTHING = 0.8
COLUMNS_PER_ROW = 6


class Master:
    """The linear master problem over the machines and jobs that are not yet fixed.

    Pricing is heuristic, so its value guides the search but bounds nothing.
    """

    def __init__(self, board: Board, patterns: Patterns, rng: np.random.Generator) -> None:
        self.board, self.patterns, self._rng = board, patterns, rng
        self.seconds_per_round = 1e-3
        self._mean_worth: Floats | None = None
        self.reopen([], [])

    def reopen(self, fixed: list[Pattern], columns: list[Pattern]) -> None:
        """Start again from these columns, with just these machines fixed."""
        problem = self.patterns.problem
        self.fixed = list(fixed)
        self.supply = np.bincount(problem.shape, minlength=len(problem.penalty))
        self.machines = np.bincount(self.patterns.class_of)
        np.subtract.at(self.supply, [shape for p in fixed for shape in p.shapes], 1)
        np.subtract.at(self.machines, [p.machine_class for p in fixed], 1)
        self.board.charge(WORK_PER_PATTERN * (len(fixed) + len(columns)))
        self._rebuild(columns)

    def _rebuild(self, columns: list[Pattern]) -> None:
        self._program = LinearProgram(self.board, PARAMETERS)
        for limit in (*self.supply.tolist(), *self.machines.tolist()):
            self._program.add_row(limit)
        self.columns: list[Pattern] = []
        self._known: dict[Hashable, float] = {}
        self._columns_of_row: dict[int, set[int]] = defaultdict(set)
        self._impossible: set[int] = set()
        self.add(columns)

    def net_cost(self, pattern: Pattern) -> float:
        return pattern.cost - float(self.patterns.problem.penalty.take(pattern.shapes).sum())

    def add(self, patterns: Iterable[Pattern]) -> None:
        """Add those that are new and still possible."""
        for pattern in patterns:
            key = (pattern.machine_class, frozenset(pattern.counts.items()))
            if self._known.get(key, np.inf) > pattern.cost + 1e-9 and self.copies_possible(pattern):
                self._known[key] = pattern.cost
                entries = self._entries(pattern)
                column = self._program.add_column(self.net_cost(pattern), np.inf, entries)
                self.columns.append(pattern)
                for row, _ in entries:
                    self._columns_of_row[row].add(column)

    def _entries(self, pattern: Pattern) -> list[tuple[int, int]]:
        return [*pattern.counts.items(), (len(self.supply) + pattern.machine_class, 1)]

    def copies_possible(self, pattern: Pattern) -> int:
        by_shape = (self.supply[shape] // count for shape, count in pattern.counts.items())
        return int(min(self.machines[pattern.machine_class], *by_shape))

    def solve(self) -> None:
        self._program.solve()

    @property
    def usage(self) -> Floats:
        """Per column, its machines in the last solution."""
        return self._program.values

    @property
    def value(self) -> float:
        """What the last solution adds to the total of placing nothing more."""
        return self._program.objective

    @property
    def prices(self) -> Floats:
        """In the last solution: what a job of each shape is worth, then each class's rent."""
        prices = self._program.duals.copy()
        prices[: len(self.supply)] += self.patterns.problem.penalty
        return prices

    @property
    def _worth(self) -> Floats:
        return self.prices[: len(self.supply)]

    def reduced_costs(self, patterns: list[Pattern], prices: Floats | None = None) -> Floats:
        """At the last solution's prices, unless others are given."""
        if not patterns:
            return np.zeros(0)
        prices = self.prices if prices is None else prices
        sizes = np.cumsum([0, *(len(p.shapes) for p in patterns[:-1])])
        earned = np.add.reduceat(prices[np.concatenate([p.shapes for p in patterns])], sizes)
        rent = prices[[len(self.supply) + p.machine_class for p in patterns]]
        return np.array([p.cost for p in patterns]) - earned - rent

    def price(self, effort: int = 1) -> float:
        """Add patterns that pay at the last solution's prices. Return the most they could save."""
        starts = self._starts()
        worth = self._worth
        if self._mean_worth is not None and effort == 1:
            worth += SMOOTHING * (self._mean_worth - worth)
        self._mean_worth = worth
        found = self.patterns.search(starts, worth, self.supply, STEPS * effort)
        self.board.charge(
            len(starts) * (WORK_PER_START + WORK_PER_STEP * STEPS * effort) + WORK_PER_ROUND
        )
        saving: dict[int, float] = defaultdict(float)
        paying = []
        for pattern, cost in zip(found, self.reduced_costs(found).tolist(), strict=True):
            if cost < -1e-4:
                paying.append(pattern)
                saving[pattern.machine_class] = max(saving[pattern.machine_class], -cost)
        self._prune()
        self.add(paying)
        return float(sum(self.machines[c] * amount for c, amount in saving.items()))

    def _starts(self) -> list[Pattern]:
        """Patterns in use; an empty one for each other class; and valuable jobs by themselves.

        A job that takes a whole machine is many steps away from any pattern without it.
        """
        rng, patterns = self._rng, self.patterns
        in_use = rng.permutation(np.flatnonzero(self.usage > 1e-9))
        starts = [self.columns[at] for at in in_use[:STARTS]]
        idle = np.setdiff1d(np.flatnonzero(self.machines), [s.machine_class for s in starts])
        starts += map(patterns.empty, rng.permutation(idle)[:FRESH_STARTS].astype(int).tolist())
        shapes = np.flatnonzero(self.supply)
        count = min(SINGLE_STARTS, len(starts) // 8 + 1)
        for shape in draw(rng, shapes, np.maximum(self._worth[shapes], 0) ** 2, count).tolist():
            starts += patterns.single(shape, self.machines > 0)
        return starts

    def _prune(self) -> None:
        rows = len(self.supply) + len(self.machines)
        if len(self.columns) > COLUMNS_PER_ROW * rows + 500:
            order = np.argsort(self.reduced_costs(self.columns) - self.usage).tolist()
            kept = [at for at in order if at not in self._impossible][: COLUMNS_PER_ROW // 2 * rows]
            self._rebuild([self.columns[at] for at in kept])

    def fix(self, copies: Mapping[int, int]) -> None:
        """Give some machines a column's pattern for good, as far as machines and jobs last."""
        rows: set[int] = set()
        for column, wanted in copies.items():
            pattern = self.columns[column]
            count = min(wanted, self.copies_possible(pattern))
            self.fixed += [pattern] * count
            self.machines[pattern.machine_class] -= count
            np.subtract.at(self.supply, pattern.shapes, count)
            rows.update(row for row, _ in self._entries(pattern))
        limits, suspects = np.append(self.supply, self.machines).tolist(), set()
        for row in sorted(rows):
            self._program.set_limit(row, limits[row])
            suspects |= self._columns_of_row[row]
        for column in sorted(suspects - self._impossible):
            if any(count > limits[row] for row, count in self._entries(self.columns[column])):
                self._impossible.add(column)
                self._program.set_most(column, 0)
        if 3 * len(self._impossible) > 2 * len(self.columns):
            self._rebuild([p for at, p in enumerate(self.columns) if at not in self._impossible])
