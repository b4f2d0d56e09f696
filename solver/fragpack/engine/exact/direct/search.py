"""Solving one level with the direct model."""

from functools import partial

from ortools.sat.python import cp_model

from fragpack.engine.exact.cp_sat import LIGHT_PRESOLVE, run
from fragpack.engine.exact.direct.packing import DirectPacking
from fragpack.engine.exact.errors import SolverError
from fragpack.engine.exact.level_run import LevelRun


def solve_directly(attempt: LevelRun, workers: int, *, ordered: bool) -> bool:
    """Return whether the model was solved to the end."""
    level = attempt.level
    formulation = attempt.built(
        DirectPacking, merge_running=False, ordered=ordered, fewest_moves=True
    )
    if formulation is None:
        return False

    def prove(bound: float, short_by: float = 0.0) -> None:
        attempt.prove(formulation.objective.at_least(bound) - short_by)

    # A closed gap would end the search, perhaps before an equal layout with fewer moves.
    patient = level.is_total and bool(formulation.rules.moves)
    margin = 2 * patient * attempt.incumbent.tolerance(level.index, level.known[-1])
    solver, status = run(
        formulation.model,
        attempt.incumbent,
        attempt.seconds_left(),
        workers,
        lambda solution: attempt.offer(formulation, solution.value),
        partial(prove, short_by=margin),
        attempt.is_closed,
        **LIGHT_PRESOLVE,
    )
    if status == cp_model.INFEASIBLE:
        raise SolverError("the model is infeasible, though its starting layout is legal")
    if status != cp_model.UNKNOWN:
        prove(solver.best_objective_bound)
    return status == cp_model.OPTIMAL
