"""Solving the model of a whole problem, for layouts and for a proved bound."""

from ortools.sat.python import cp_model

from fragpack.engine.board import Board
from fragpack.engine.cpsat.formulation import Formulation
from fragpack.engine.cpsat.runner import SolverError, run
from fragpack.engine.cpsat.size import model_size
from fragpack.engine.cpsat.solution import read_layout

MAX_SIZE = 200_000
# A model larger than this for its time is still in presolve when the time is up.
SIZE_PER_SECOND = 10_000


def solve_whole(board: Board, seconds: float | None = None, workers: int | None = None) -> None:
    """Improve the board's layout and bound, unless the model is too large for the time."""
    seconds = board.remaining() if seconds is None else min(seconds, board.remaining())
    deadline = board.now() + seconds
    if model_size(board.problem) > min(MAX_SIZE, SIZE_PER_SECOND * seconds):
        return
    formulation = Formulation(board.problem)
    if not formulation.build(board.layout, lambda: board.should_stop() or board.now() > deadline):
        return

    def offer(solution: cp_model.CpSolverSolutionCallback) -> None:
        if (layout := read_layout(formulation.variables, solution.value)) is not None:
            board.offer(layout, "cpsat")

    def prove(bound: float) -> None:
        board.prove(formulation.objective.total_at_least(bound))

    workers = workers or board.options.threads
    solver, status = run(formulation.model, board, deadline - board.now(), workers, offer, prove)
    if status == cp_model.INFEASIBLE:
        raise SolverError("the model is infeasible, though leaving all as it is, is legal")
    if status != cp_model.UNKNOWN:
        prove(solver.best_objective_bound)
