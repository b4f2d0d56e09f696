"""Solving one level with an aggregated model.

The linear relaxation gives a first bound, and says which variables are dear. CP-SAT then solves the
model with only the cheapest ones, and with ever more of them until the gap is closed.
"""

import logging
import math
from collections.abc import Callable

import numpy as np
from ortools.sat.python import cp_model

from fragpack.engine.exact.aggregated.covering import CoverMaster
from fragpack.engine.exact.aggregated.relaxation import Relaxation, RelaxedModel
from fragpack.engine.exact.formulation import Formulation, LevelRun
from fragpack.engine.exact.job_rules import JobRules
from fragpack.engine.exact.packing import Packing
from fragpack.engine.solvers.cp_sat import LIGHT_PRESOLVE, solve_model
from fragpack.engine.solvers.errors import SolverError, StoppedError
from fragpack_heuristics.arrays import Bools
from fragpack_heuristics.parameters import Work

# The relaxation is tight only as a whole, and CP-SAT's other subsolvers make little use of it.
LED_BY_THE_RELAXATION: dict[str, object] = {
    "linearization_level": 2,
    "add_lp_constraints_lazily": False,
    "root_lp_iterations": 1_000_000,
    "subsolvers": ["max_lp"],
}

log = logging.getLogger(__name__)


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
    covers = CoverMaster(attempt, formulation)
    try:
        covers.tighten_the_model()
        relaxation = RelaxedModel(formulation, attempt).solved()
    except StoppedError:
        return False
    except SolverError as error:
        attempt.run.fault(f"the aggregated model's relaxation failed: {error}")
        relaxation = Relaxation(0.0, np.zeros(size), np.ones(size))
    widening = _Widening(attempt, formulation, relaxation, workers)
    widening.try_covers(covers)
    return widening.run()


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

    def try_covers(self, covers: CoverMaster) -> None:
        """With each service held to a few good covers the search is easier, but proves nothing."""
        attempt = self._attempt
        if covers.has_some and not attempt.should_stop() and not self._is_good_enough(self._value):
            seconds = attempt.run.parameters.exact.covers_share * attempt.seconds_left()
            self._search(covers.restricted_model(), attempt.run.now() + seconds, 1)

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
        hint = None if self._best[~allowed].any() else self._best.tolist()
        log.info("a solve with %d variables", allowed.sum())
        model = self._model.without(np.flatnonzero(~allowed).tolist(), hint)
        return self._search(model, deadline, workers)

    def _search(
        self, model: cp_model.CpModel, deadline: float, workers: int
    ) -> tuple[cp_model.CpSolverStatus, float, list[int]]:
        """In a copy of the model, whose own variables come first."""
        attempt, found = self._attempt, [math.inf]
        status, objective, bound, values = solve_model(
            model,
            attempt.run,
            deadline - attempt.run.now(),
            workers,
            lambda solution: found.append(solution.objective_value),
            None,
            lambda: attempt.is_done() or self._is_good_enough(found[-1]),
            **LIGHT_PRESOLVE | LED_BY_THE_RELAXATION,
        )
        log.info("%s at %.10g", status.name, found[-1])
        if status == cp_model.INFEASIBLE:
            return status, math.inf, []
        stuck = []
        if status != cp_model.UNKNOWN and objective < self._value:
            jobs = attempt.offer(self._formulation, lambda count: values[count.index])
            stuck = self._formulation.packing.departures_of(jobs, lambda count: values[count.index])
            if not stuck:
                self._best, self._value = np.array(values[: len(self._best)]), objective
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
