"""A linear program that grows by columns, and a bound from it that no tolerance can spoil."""

import math
from collections.abc import Iterable

import numpy as np
from ortools.linear_solver import linear_solver_pb2, pywraplp

from fragpack.engine.incumbent import Incumbent
from fragpack.engine.run import interrupting
from fragpack.engine.solvers.errors import SolverError, StoppedError
from fragpack_heuristics.arrays import Floats, owners
from fragpack_heuristics.parameters import Work

# Above the rounding error of the sums that make a bound, relative to their terms.
ROUNDING_MARGIN = 1e-13
# Inexact duals still prove a bound, so they are no failure.
_PARAMETERS = "change_status_to_imprecise:false "


class LinearProgram:
    """Minimise `cost · x` with `0 <= x <= most` and each row at most, or equal to, its limit."""

    def __init__(
        self,
        incumbent: Incumbent,
        parameters: str = "",
        deadline: float = math.inf,
        typical_cost: float = 1.0,
    ) -> None:
        """`parameters` are GLOP's, and `deadline` is on the incumbent's clock."""
        self._incumbent, self._run, self._deadline = incumbent, incumbent.run, deadline
        self._unit = 2.0 ** math.frexp(typical_cost)[1]
        self._solver = pywraplp.Solver.CreateSolver("GLOP")
        self._solver.SetSolverSpecificParametersAsString(_PARAMETERS + parameters)
        self._rows: list[pywraplp.Constraint] = []
        self._columns: list[pywraplp.Variable] = []
        self._objective = self._solver.Objective()
        self._exact: list[bool] = []
        self._cost: list[float] = []
        self._most: list[float] = []
        self._entry_counts: list[int] = []
        self._entry_rows: list[int] = []
        self._coefficients: list[float] = []
        self.values: Floats = np.zeros(0)
        self.duals: Floats = np.zeros(0)
        self.objective = 0.0

    @property
    def row_count(self) -> int:
        return len(self._rows)

    @property
    def column_count(self) -> int:
        return len(self._columns)

    def add_row(self, limit: float = 0.0, *, exact: bool = False) -> int:
        self._rows.append(self._solver.RowConstraint(limit if exact else -math.inf, limit, ""))
        self._exact.append(exact)
        return len(self._rows) - 1

    def add_column(self, cost: float, most: float, entries: Iterable[tuple[int, float]]) -> int:
        """`entries` are (row, coefficient), each row at most once."""
        index, column = len(self._columns), self._solver.NumVar(0.0, most, "")
        if index % 256 == 255:
            self.require_time()
        self._objective.SetCoefficient(column, cost / self._unit)
        before = len(self._entry_rows)
        for row, coefficient in entries:
            if coefficient:
                self._rows[row].SetCoefficient(column, coefficient)
                self._entry_rows.append(row)
                self._coefficients.append(coefficient)
        self._entry_counts.append(len(self._entry_rows) - before)
        self._columns.append(column)
        self._cost.append(cost)
        self._most.append(most)
        self._run.charge(Work.GLOP_COLUMN)
        return index

    def set_limit(self, row: int, limit: float) -> None:
        self._rows[row].SetBounds(limit if self._exact[row] else -math.inf, limit)

    def set_cost(self, column: int, cost: float) -> None:
        self._objective.SetCoefficient(self._columns[column], cost / self._unit)
        self._cost[column] = cost

    def should_stop(self) -> bool:
        return self._incumbent.should_stop() or self._run.now() > self._deadline

    def require_time(self) -> None:
        if self.should_stop():
            raise StoppedError

    def solve(self) -> None:
        """Solve, starting from the last basis."""
        self.require_time()
        # The work clock stands still during a solve, so a repeatable run is not cut at random.
        with interrupting(self._solver.InterruptSolve, self.should_stop):
            status = self._solver.Solve()
        cells = len(self._rows) + len(self._columns)
        self._run.charge(Work.GLOP_PIVOT_CELL * cells * (100 + self._solver.iterations()))
        if status != pywraplp.Solver.OPTIMAL:
            self.require_time()
            raise SolverError(f"GLOP ended with status {status}")
        response = linear_solver_pb2.MPSolutionResponse()
        self._solver.FillSolutionResponseProto(response)
        self.values = np.array(response.variable_value)
        self.duals = np.array(response.dual_value) * self._unit
        self.objective = response.objective_value * self._unit

    def least_reduced_cost(self, first_column: int = 0) -> float:
        """The least that the columns from this one on can sum to, at their reduced costs.

        With the duals times the rows' limits, that is a bound however inexact the duals are: weak
        duality holds for any multipliers of the right sign, since every column is boxed.
        """
        reduced = self.reduced_costs()
        return math.fsum((np.minimum(reduced, 0.0) * self._most)[first_column:].tolist())

    def reduced_costs(self) -> Floats:
        """Per column, erring on the low side."""
        duals = np.where(self._exact, self.duals, np.minimum(self.duals, 0.0))
        terms = np.array(self._coefficients) * duals[np.array(self._entry_rows, np.int64)]
        cost, count = np.array(self._cost), len(self._cost)
        column = owners(self._entry_counts)
        error = ROUNDING_MARGIN * (np.abs(cost) + np.bincount(column, np.abs(terms), count))
        return cost - np.bincount(column, terms, count) - error
