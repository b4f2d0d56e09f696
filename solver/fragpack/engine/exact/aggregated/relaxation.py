"""A model's linear relaxation, and the bound that it proves."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fragpack.engine.exact.formulation import Formulation, LevelRun
from fragpack.engine.exact.terms import Row
from fragpack.engine.solvers.linear_program import ROUNDING_MARGIN, LinearProgram
from fragpack_heuristics.arrays import Floats

_LARGEST_COST = 2**13


class Relaxation(NamedTuple):
    """Both figures are in the units of the integer objective, and hold whatever the rounding."""

    bound: float
    reduced_costs: Floats
    """A solution in which a variable is not 0 costs at least this much more than the bound."""
    values: Floats
    """The fractional optimum."""


class RelaxedModel:
    """Raises the linear program's `StoppedError` or `SolverError`."""

    def __init__(
        self, formulation: Formulation, attempt: LevelRun, further_rows: Sequence[Row] = ()
    ) -> None:
        """The further rows come first."""
        model, objective = formulation.model, formulation.objective.terms
        self.program = program = LinearProgram(attempt.incumbent, deadline=attempt.deadline)
        self._rows, self._limits = [*further_rows, *model.rows], list[float]()
        columns: list[list[tuple[int, float]]] = [[] for _ in model.most]
        for row in self._rows:
            unit = _power_of_two(max(map(abs, row.amounts.values()), default=1))
            self._limits.append(row.limit / unit)
            index = program.add_row(self._limits[-1], exact=row.exact)
            for variable, amount in row.amounts.items():
                columns[variable].append((index, amount / unit))
        costs = np.zeros(len(columns))
        np.add.at(costs, [count.index for count, _ in objective], [float(w) for _, w in objective])
        self._unit = _power_of_two(costs.max()) / _LARGEST_COST
        for cost, most, entries in zip(
            (costs / self._unit).tolist(), model.most, columns, strict=True
        ):
            program.add_column(cost, most, entries)

    def solved(self) -> Relaxation:
        program = self.program
        program.solve()
        exact = [row.exact for row in self._rows]
        earned = np.where(exact, program.duals, np.minimum(program.duals, 0.0)) * self._limits
        margin = ROUNDING_MARGIN * np.abs(earned).sum()
        bound = math.fsum([*earned, program.least_reduced_cost(), -margin])
        reduced = np.maximum(program.reduced_costs(), 0.0)
        return Relaxation(self._unit * bound, self._unit * reduced, program.values)


def _power_of_two(amount: float) -> float:
    """The largest that is not above the amount. Dividing by it rounds nothing."""
    return math.ldexp(0.5, math.frexp(amount)[1])
