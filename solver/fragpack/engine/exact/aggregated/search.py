"""Solving one level with an aggregated model.

The linear relaxation gives a first bound, and says which variables are dear. CP-SAT then solves the
model with only the cheapest ones, and with ever more of them until the gap is closed.
"""

import logging
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from ortools.sat.python import cp_model

from fragpack.engine.exact.formulation import Formulation, LevelRun
from fragpack.engine.exact.job_rules import JobRules
from fragpack.engine.exact.packing import Packing
from fragpack.engine.exact.terms import Model, Terms
from fragpack.engine.solvers.cp_sat import LIGHT_PRESOLVE, solve_model
from fragpack.engine.solvers.errors import SolverError, StoppedError
from fragpack.engine.solvers.linear_program import ROUNDING_MARGIN, LinearProgram
from fragpack_heuristics.arrays import Bools, Floats
from fragpack_heuristics.parameters import Work

# The relaxation is tight only as a whole, and CP-SAT's other subsolvers make little use of it.
LED_BY_THE_RELAXATION: dict[str, object] = {
    "linearization_level": 2,
    "add_lp_constraints_lazily": False,
    "root_lp_iterations": 1_000_000,
    "subsolvers": ["max_lp"],
}
_LARGEST_COST = 2**14

log = logging.getLogger(__name__)


class Relaxation(NamedTuple):
    """Both figures are in the units of the integer objective, and hold whatever the rounding."""

    bound: float
    reduced_costs: Floats
    """A solution in which a variable is not 0 costs at least this much more than the bound."""
    values: Floats
    """The fractional optimum."""


def solve_aggregated(
    attempt: LevelRun, packing: Callable[[JobRules], Packing], workers: int
) -> bool:
    """Return whether the model was solved to the end. Raises `TooLargeError`."""
    level, started = attempt.level, attempt.run.now()
    formulation = attempt.built(
        packing,
        merge_running=True,
        # At a stage moves cost nothing, and idle ones would only be hard to order.
        fewest_moves=not level.is_total,
    )
    if formulation is None:
        return False
    size = len(formulation.model.most)
    attempt.run.charge(Work.AGGREGATED_VARIABLE * size)
    log.info("level %d: an aggregated model of %d variables", level.index, size)
    attempt.deadline -= attempt.run.parameters.exact.reading_share * (attempt.run.now() - started)
    try:
        relaxation = _relax(formulation.model, formulation.objective.terms, attempt)
    except StoppedError:
        return False
    except SolverError as error:
        attempt.run.fault(f"the aggregated model's relaxation failed: {error}")
        relaxation = Relaxation(0.0, np.zeros(size), np.ones(size))
    return _Widening(attempt, formulation, relaxation, workers).run()


class _Widening:
    """Values here are those of the integer objective."""

    def __init__(
        self, attempt: LevelRun, formulation: Formulation, relaxation: Relaxation, workers: int
    ) -> None:
        self._attempt, self._formulation, self._workers = attempt, formulation, workers
        self._model, self._objective = formulation.model, formulation.objective
        self._relaxation, self._bound = relaxation, 0
        self._best = np.array(self._model.start)
        self._value = self._model.at_start(self._objective.terms)
        self._prove(relaxation.bound)
        if attempt.level.problem.machines.cut.size:
            # The model lays each card out at its best, which the start may not have done.
            attempt.offer(formulation, lambda count: self._model.start[count.index])

    def run(self) -> bool:
        attempt, relaxation = self._attempt, self._relaxation
        reduced = np.where(relaxation.values > 1e-6, 0.0, relaxation.reduced_costs)
        ascending = np.sort(reduced)
        count = int(ascending.searchsorted(1e-9 * self._value, "right"))
        parameters = attempt.run.parameters.exact
        while not attempt.should_stop() and not self._is_good_enough(self._value):
            useful = reduced <= self._value - relaxation.bound
            allowed = reduced <= ascending[min(count, len(reduced)) - 1]
            if allowed[useful].all():
                return self._solve_rest(useful | (self._best > 0))
            before = self._value
            seconds = parameters.cheapest_share * attempt.seconds_left()
            status = self._solve_part(allowed, attempt.run.now() + seconds)
            count = math.ceil(parameters.widening * allowed.sum())
            # Out of time, or likely at the optimum with only the proof missing.
            improved = status == cp_model.OPTIMAL and self._value < before
            if status != cp_model.INFEASIBLE and not improved:
                count = len(reduced)
        return attempt.is_closed() or self._is_good_enough(self._value)

    def _solve_part(self, allowed: Bools, deadline: float) -> cp_model.CpSolverStatus:
        status, bound, stuck = self._solve(allowed, deadline, 1)
        if status != cp_model.UNKNOWN:
            dearer = self._relaxation.bound + self._relaxation.reduced_costs[~allowed].min()
            self._prove(min(bound, dearer))
        self._avoid_deadlocks(allowed, stuck, deadline)
        return status

    def _solve_rest(self, allowed: Bools) -> bool:
        """No better solution has any other variable."""
        deadline, known = self._attempt.deadline, self._value
        status, bound, stuck = self._solve(allowed, deadline, self._workers)
        if status == cp_model.INFEASIBLE:
            raise SolverError("the model is infeasible, though its starting layout is legal")
        if status != cp_model.UNKNOWN:
            self._prove(min(bound, known))
        self._avoid_deadlocks(allowed, stuck, deadline)
        return status == cp_model.OPTIMAL or self._is_good_enough(self._value)

    def _avoid_deadlocks(self, allowed: Bools, stuck: list[int], deadline: float) -> None:
        """Solve again without the departures that could not be ordered, which proves nothing."""
        allowed = allowed.copy()
        while stuck and not self._attempt.should_stop() and self._attempt.run.now() < deadline:
            allowed[stuck] = False
            stuck = self._solve(allowed, deadline, 1)[2]

    def _solve(
        self, allowed: Bools, deadline: float, workers: int
    ) -> tuple[cp_model.CpSolverStatus, float, list[int]]:
        """The status, the bound with just these variables, and those to blame for a deadlock."""
        attempt, found = self._attempt, [math.inf]
        hint = None if self._best[~allowed].any() else self._best.tolist()
        status, objective, bound, values = solve_model(
            self._model.without(np.flatnonzero(~allowed).tolist(), hint),
            attempt.run,
            deadline - attempt.run.now(),
            workers,
            lambda solution: found.append(solution.objective_value),
            None,
            lambda: attempt.is_done() or self._is_good_enough(found[-1]),
            **LIGHT_PRESOLVE | LED_BY_THE_RELAXATION,
        )
        log.info("%d variables: %s at %.10g", allowed.sum(), status.name, found[-1])
        if status == cp_model.INFEASIBLE:
            return status, math.inf, []
        stuck = []
        if status != cp_model.UNKNOWN and objective < self._value:
            jobs = attempt.offer(self._formulation, lambda count: values[count.index])
            stuck = self._formulation.packing.departures_of(jobs, lambda count: values[count.index])
            if not stuck:
                self._best, self._value = np.array(values), objective
        return status, bound, stuck

    def _is_good_enough(self, value: float) -> bool:
        attempt, level = self._attempt, self._attempt.level
        if value == math.inf:
            return False
        found, bound = self._objective.at_least(value), self._objective.at_least(self._bound)
        allowed_gap = attempt.run.options.gap_limit * found if level.is_total else 0.0
        tolerance = attempt.incumbent.tolerance(level.index, found) / 2
        return found - bound <= max(tolerance, allowed_gap)

    def _prove(self, bound: float) -> None:
        self._bound = max(self._bound, math.ceil(bound))
        self._attempt.prove(self._objective.at_least(self._bound))


def _relax(model: Model, objective: Terms, attempt: LevelRun) -> Relaxation:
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
