"""A linear program that grows by columns, and a bound from it that no tolerance can spoil."""

import math
from collections.abc import Iterable

import numpy as np
from ortools.linear_solver import linear_solver_pb2, pywraplp

from fragpack.engine.solving.board import Board
from fragpack.engine.solving.interrupts import interrupting
from fragpack_heuristics.arrays import Floats

# Work for the board's repeatable clock, per simplex iteration and row or column, and to add one.
_WORK_PER_PIVOT_CELL = 1e-8
_WORK_PER_COLUMN = 4e-5
# Above the rounding error of the sums in `proved_bound`, relative to their terms.
_ROUNDING = 1e-13


class StoppedError(Exception):
    """The board said to stop, or the solver gave up, before the program was solved."""


class LinearProgram:
    """Minimise `cost · x` with `0 <= x <= most` and each row at most, or equal to, its limit."""

    def __init__(self, board: Board, parameters: str = "") -> None:
        self._board = board
        self._solver = pywraplp.Solver.CreateSolver("GLOP")
        self._solver.SetSolverSpecificParametersAsString(parameters)
        self._rows: list[pywraplp.Constraint] = []
        self._columns: list[pywraplp.Variable] = []
        self._objective = self._solver.Objective()
        self._limit: list[float] = []
        self._exact: list[bool] = []
        self._cost: list[float] = []
        self._most: list[float] = []
        self._entries: list[tuple[int, int, float]] = []
        self.values: Floats = np.zeros(0)
        self.duals: Floats = np.zeros(0)
        self.objective = 0.0

    def add_row(self, limit: float = 0.0, *, exact: bool = False) -> int:
        self._rows.append(self._solver.RowConstraint(limit if exact else -math.inf, limit, ""))
        self._limit.append(limit)
        self._exact.append(exact)
        return len(self._rows) - 1

    def add_column(self, cost: float, most: float, entries: Iterable[tuple[int, float]]) -> int:
        """`entries` are (row, coefficient), each row at most once."""
        index, column = len(self._columns), self._solver.NumVar(0.0, most, "")
        if index % 256 == 255:
            self.require_time()
        self._objective.SetCoefficient(column, cost)
        for row, coefficient in entries:
            if coefficient:
                self._rows[row].SetCoefficient(column, coefficient)
                self._entries.append((row, index, coefficient))
        self._columns.append(column)
        self._cost.append(cost)
        self._most.append(most)
        self._board.charge(_WORK_PER_COLUMN)
        return index

    def set_limit(self, row: int, limit: float) -> None:
        """Change the limit of a row that is not exact."""
        self._rows[row].SetUb(limit)
        self._limit[row] = limit

    def set_most(self, column: int, most: float) -> None:
        self._columns[column].SetUb(most)
        self._most[column] = most

    def require_time(self) -> None:
        if self._board.should_stop():
            raise StoppedError

    def solve(self) -> None:
        """Solve, starting from the last basis."""
        board = self._board
        self.require_time()
        # The work clock stands still during a solve, so a repeatable run is not cut at random.
        with interrupting(self._solver.InterruptSolve, board.should_stop):
            status = self._solver.Solve()
        cells = len(self._rows) + len(self._columns)
        board.charge(_WORK_PER_PIVOT_CELL * cells * (100 + self._solver.iterations()))
        if status != pywraplp.Solver.OPTIMAL:
            raise StoppedError
        response = linear_solver_pb2.MPSolutionResponse()
        self._solver.FillSolutionResponseProto(response)
        self.values, self.duals = np.array(response.variable_value), np.array(response.dual_value)
        self.objective = response.objective_value

    def proved_bound(self) -> float:
        """A value that no feasible point beats, however inexact the solver's duals are.

        Weak duality holds for any multipliers of the right sign, since every column is boxed.
        """
        duals = np.where(self._exact, self.duals, np.minimum(self.duals, 0.0))
        row, column, coefficient = np.array(self._entries).reshape(-1, 3).T
        terms, column = coefficient * duals[row.astype(int)], column.astype(int)
        cost, count = np.array(self._cost), len(self._cost)
        error = _ROUNDING * (np.abs(cost) + np.bincount(column, np.abs(terms), count))
        reduced = cost - np.bincount(column, terms, count) - error
        earned = duals * self._limit
        parts = [*earned, *np.minimum(reduced, 0.0) * self._most, -_ROUNDING * np.abs(earned).sum()]
        return math.fsum(parts)
