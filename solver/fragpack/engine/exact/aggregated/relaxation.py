"""The aggregated model's linear relaxation, which is nearly always as good as the model."""

import math
from typing import NamedTuple

import numpy as np

from fragpack.engine.exact.level_run import LevelRun
from fragpack.engine.exact.linear_program import ROUNDING_MARGIN, LinearProgram
from fragpack.engine.exact.terms import Model, Terms
from fragpack_heuristics.arrays import Floats

_LARGEST_COST = 2**14


class Relaxation(NamedTuple):
    """Both figures are in the units of the integer objective, and hold whatever the rounding."""

    bound: float
    reduced_costs: Floats
    """A solution in which a variable is not 0 costs at least this much more than the bound."""
    values: Floats
    """The fractional optimum."""


def relax(model: Model, objective: Terms, attempt: LevelRun) -> Relaxation:
    """Raises the linear program's `StoppedError` or `SolverError`."""
    program = LinearProgram(attempt.incumbent, deadline=attempt.deadline)
    columns: list[list[tuple[int, float]]] = [[] for _ in model.most]
    limits = []
    for row in model.rows:
        unit = _power_of_two(max(map(abs, row.amounts.values()), default=1))
        limits.append(row.limit / unit)
        index = program.add_row(limits[-1], exact=row.exact)
        for variable, amount in row.amounts.items():
            columns[variable].append((index, amount / unit))
    costs = np.zeros(len(columns))
    np.add.at(costs, [count.index for count, _ in objective], [float(w) for _, w in objective])
    unit = _power_of_two(costs.max()) / _LARGEST_COST
    for cost, most, entries in zip((costs / unit).tolist(), model.most, columns, strict=True):
        program.add_column(cost, most, entries)
    program.solve()
    exact = [row.exact for row in model.rows]
    earned = np.where(exact, program.duals, np.minimum(program.duals, 0.0)) * limits
    margin = ROUNDING_MARGIN * np.abs(earned).sum()
    bound = math.fsum([*earned, program.least_reduced_cost(), -margin])
    reduced = np.maximum(program.reduced_costs(), 0.0)
    return Relaxation(unit * bound, unit * reduced, program.values)


def _power_of_two(amount: float) -> float:
    """Near the amount. Dividing by it rounds nothing."""
    return math.ldexp(1.0, math.frexp(amount)[1])
