"""Solving a whole problem level by level, for layouts and for proved bounds."""

from collections.abc import Callable
from functools import partial

from ortools.sat.python import cp_model

from fragpack.engine.exact.cohorts import Cohorts
from fragpack.engine.exact.cp_sat import SolverError, run
from fragpack.engine.exact.direct.packing import DirectPacking
from fragpack.engine.exact.formulation import Formulation
from fragpack.engine.exact.level import Level
from fragpack.engine.exact.terms import Values
from fragpack.engine.solving.incumbent import Incumbent

# Probing and further rounds take seconds on a hundred machines; expanded reservoirs are quadratic.
LIGHT_PRESOLVE: dict[str, object] = {
    "cp_model_probing_level": 0,
    "max_presolve_iterations": 1,
    "expand_reservoir_constraints": False,
}
# A level may take one in so many parts of the time that is left, if that many levels are open.
MOST_SHARES = 3


class StageSearch:
    """A level that is not proved in its share of the time is kept as it is, and taken up again."""

    def __init__(self, incumbent: Incumbent, deadline: float, workers: int) -> None:
        self._incumbent, self._clock = incumbent, incumbent.clock
        self._deadline, self._workers = deadline, workers
        self._exhausted: set[tuple[float, ...]] = set()
        """The values up to each level whose model has nothing more to give."""

    def run(self) -> None:
        levels = range(self._incumbent.problem.stage_count + 1)
        while any(map(self._is_open, levels)):
            for level in levels:
                if self._should_stop(self._deadline):
                    return
                if self._is_open(level):
                    shares = min(sum(map(self._is_open, levels[level:])), MOST_SHARES)
                    now = self._clock.now()
                    self._solve(level, now + (self._deadline - now) / max(shares, 1))

    def _should_stop(self, deadline: float) -> bool:
        return self._incumbent.should_stop() or self._clock.now() >= deadline

    def _known(self, level: int) -> tuple[float, ...]:
        return self._incumbent.cost.levels[: level + 1]

    def _is_closed(self, level: int) -> bool:
        value, bound = self._incumbent.cost.levels[level], self._incumbent.bounds[level]
        return bound is not None and value - bound <= self._incumbent.tolerance(level, value)

    def _is_open(self, level: int) -> bool:
        return not self._is_closed(level) and self._known(level) not in self._exhausted

    def _solve(self, index: int, deadline: float) -> None:
        incumbent, ordered = self._incumbent, False
        while True:
            best = incumbent.best
            if not best.cost.levels[index]:
                incumbent.prove(0.0, index)
                return
            level = Level(incumbent.problem, best.layout, best.cost.levels[: index + 1])
            if not self._solve_directly(level, deadline, ordered=ordered):
                return
            if self._is_closed(index):
                return
            # Solved, yet the gap is open. Either the best moves have no order, or the weights,
            # which are scaled to the starting value, were too coarse for a far lower one.
            if len(level.problem.movable) and not ordered:
                ordered = True
            elif self._known(index)[-1] >= level.known[-1] / 2:
                self._exhausted.add(self._known(index))
                return

    def _solve_directly(self, level: Level, deadline: float, *, ordered: bool) -> bool:
        """Return whether the model was solved to the end."""
        cohorts = Cohorts(level.problem, merge_running=False, ordered=ordered)
        formulation = Formulation(cohorts, level.start, DirectPacking)
        steps = formulation.build(level.known, fewest_moves=True)
        if any(self._should_stop(deadline) for _ in steps):
            return False
        offer = partial(self._offer, level, formulation)
        prove = partial(self._prove, level, formulation)
        # A closed gap would end the search, perhaps before an equal layout with fewer moves.
        patient = level.is_total and bool(formulation.rules.moves)
        solver, status = run(
            formulation.model,
            self._incumbent,
            deadline - self._clock.now(),
            self._workers,
            lambda solution: offer(solution.value),
            partial(prove, short=patient),
            self._closing(level.index),
            **LIGHT_PRESOLVE,
        )
        if status == cp_model.INFEASIBLE:
            raise SolverError("the model is infeasible, though its starting layout is legal")
        if status != cp_model.UNKNOWN:
            prove(solver.best_objective_bound)
        return status == cp_model.OPTIMAL

    def _closing(self, level: int) -> Callable[[], bool]:
        return lambda: self._is_closed(level)

    def _offer(self, level: Level, formulation: Formulation, value: Values) -> None:
        if (layout := formulation.layout(value)) is not None:
            self._incumbent.offer(level.completed(layout), "cpsat")

    def _prove(
        self, level: Level, formulation: Formulation, bound: float, *, short: bool = False
    ) -> None:
        proved = formulation.objective.at_least(bound)
        if short:
            proved -= 2 * self._incumbent.tolerance(level.index, level.known[-1])
        self._incumbent.prove(proved, level.index, level.known[:-1])
