"""What fits on each sort of machine, and the cheapest purchase that covers some needs."""

import math
from typing import NamedTuple

import numpy as np
from ortools.sat.python import cp_model

from fragpack.engine.run import Run
from fragpack.engine.sizing.problem import SizingProblem
from fragpack.engine.solvers.cp_sat import solve_model
from fragpack_heuristics.arrays import Floats, Ints
from fragpack_heuristics.core import Rooms

# Each need is counted in so many parts, and the dearest price in about so many.
_PARTS_OF_A_NEED, _PARTS_OF_A_PRICE = 10**6, 10**9


class Sorts:
    """The kinds on sale, and then each class of alike owned machines."""

    def __init__(self, sizing: SizingProblem) -> None:
        problem, kinds = sizing.problem, len(sizing.kinds)
        class_of, first = problem.machines.take(slice(sizing.owned)).classes
        self.examples: Ints = np.append(sizing.owned + np.arange(kinds), first)
        """Of each, a machine of the sizing's `offer`."""
        self.owned: Ints = np.append(np.zeros(kinds, np.int64), np.bincount(class_of))
        self.capacity: Ints = problem.machines.free[self.examples]
        """[sort, resource]: all but GPUs."""
        self.shape: Ints = problem.jobs.shape
        self.demand: Ints = problem.shapes.demand
        few, shapes = problem.with_machines(self.examples), np.arange(len(problem.shapes))
        rooms = Rooms(few)
        eligible = few.eligible(shapes[:, None], np.arange(len(self.examples)))
        copies = [rooms.copies_by_machine(shape) for shape in shapes.tolist()]
        self.copies: Ints = np.reshape(copies, eligible.shape).astype(np.int64) * eligible
        """[shape, sort]: how many such jobs one empty machine takes."""


class Requirements(NamedTuple):
    """Each row asks that what the bought machines give sums to its amount, or more."""

    given: Floats
    """[row, kind]"""
    amount: Floats

    def are_met_by(self, bought: Ints) -> bool:
        return bool((self.given @ bought >= self.amount * (1 - 1e-9)).all())


class Cover(NamedTuple):
    bought: Ints
    bound: float
    """No purchase that covers the needs costs less."""


def cheapest_cover(needs: Requirements, prices: Floats, most: Ints, run: Run) -> Cover:
    """A need that all on sale cannot meet is cut down to that."""
    amounts = np.minimum(needs.amount, needs.given @ most)
    scale = 10.0 ** math.floor(math.log10(_PARTS_OF_A_PRICE / (prices.max() or 1.0)))
    model = cp_model.CpModel()
    counts = [model.new_int_var(0, limit, "") for limit in most.tolist()]
    for given, amount in zip(needs.given, amounts.tolist(), strict=True):
        if amount > 0:
            # Rounded in the buyer's favour, so that the bound holds.
            parts = np.ceil((given / amount).clip(max=1) * _PARTS_OF_A_NEED).astype(int).tolist()
            model.add(cp_model.LinearExpr.weighted_sum(counts, parts) >= _PARTS_OF_A_NEED)
    costs = np.floor(prices * scale + 1e-6).astype(int)
    model.minimize(cp_model.LinearExpr.weighted_sum(counts, costs.tolist()))
    answer = solve_model(model, run, run.parameters.sizing.cover_seconds, 1)
    if not answer.values:
        return Cover(most, 0.0)
    bought = np.array(answer.values, np.int64)
    # The solver is free to take any number of a kind that costs nothing.
    for kind in np.flatnonzero((costs == 0) & (bought > 0)).tolist():
        rows, bought[kind] = needs.given[:, kind] > 0, 0
        missing = (amounts - needs.given @ bought)[rows] / needs.given[rows, kind]
        bought[kind] = min(math.ceil(missing.max(initial=0)), most[kind])
    return Cover(bought, max(answer.bound, 0) / scale)
