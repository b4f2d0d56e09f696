"""Running CP-SAT on any model under the board's clock: quietly, stoppably, and repeatably."""

from collections.abc import Callable
from typing import Any

from ortools.sat.python import cp_model

from fragpack.engine.solving.board import Board
from fragpack.engine.solving.interrupts import interrupting

SECONDS_PER_DETERMINISTIC_UNIT = 2.5
# Loading and presolving are hardly counted in the solver's deterministic time.
SECONDS_PER_RUN, SECONDS_PER_VARIABLE = 0.002, 1e-4

OnSolution = Callable[[cp_model.CpSolverSolutionCallback], object]


class SolverError(RuntimeError):
    """CP-SAT gave an answer that cannot be right: a fault in fragpack or in OR-Tools."""


def run(
    model: cp_model.CpModel,
    board: Board,
    seconds: float,
    workers: int,
    on_solution: OnSolution | None = None,
    on_bound: Callable[[float], object] | None = None,
    **parameters: Any,
) -> tuple[cp_model.CpSolver, cp_model.CpSolverStatus]:
    """Solve until done, until `seconds` have passed, or until the board says to stop.

    `on_solution` gets an object with `value(variable)`, and `on_bound` each better bound on the
    model's objective. `parameters` are further settings of CP-SAT. An invalid model raises.
    """
    solver = _solver(board, max(0.0, min(seconds, board.remaining())), workers)
    for name, value in parameters.items():
        setattr(solver.parameters, name, value)
    relay = _Relay(solver, board, on_solution)
    if on_bound is not None:
        solver.best_bound_callback = lambda bound: relay.call(on_bound, bound)
    # A repeatable run may stop for its results only in a callback, whose moment repeats.
    with interrupting(solver.stop_search, board.halted if board.repeatable else board.should_stop):
        status = solver.solve(model, relay)
    if relay.error is not None:
        raise relay.error
    if status == cp_model.MODEL_INVALID:
        raise SolverError(f"invalid model: {solver.solution_info()[:200]}")
    if board.repeatable:
        loading = SECONDS_PER_RUN + SECONDS_PER_VARIABLE * len(model.proto.variables)
        board.charge(loading + solver.deterministic_time * SECONDS_PER_DETERMINISTIC_UNIT)
    return solver, status


def _solver(board: Board, seconds: float, workers: int) -> cp_model.CpSolver:
    solver = cp_model.CpSolver()
    parameters = solver.parameters
    parameters.random_seed = board.options.seed
    parameters.catch_sigint_signal = False
    # Models here break their own symmetry, and looking for more can take a second unasked.
    parameters.symmetry_level = 0
    # That presolve step adds coefficients in 32 bits and then proves false optima (OR-Tools 9.15).
    parameters.presolve_inclusion_work_limit = 0
    if board.repeatable:
        parameters.num_workers = 1
        parameters.max_deterministic_time = seconds / SECONDS_PER_DETERMINISTIC_UNIT
    else:
        parameters.num_workers = workers
        parameters.max_time_in_seconds = seconds
    return solver


class _Relay(cp_model.CpSolverSolutionCallback):
    """Calls back from the solver's threads, where an exception would end the process."""

    def __init__(
        self, solver: cp_model.CpSolver, board: Board, on_solution: OnSolution | None
    ) -> None:
        super().__init__()
        self._stop, self._board, self._on_solution = solver.stop_search, board, on_solution
        self.error: Exception | None = None

    def on_solution_callback(self) -> None:
        if self._on_solution is not None:
            self.call(self._on_solution, self)

    def call(self, listener: Callable[[Any], object], news: object) -> None:
        try:
            listener(news)
        except Exception as error:
            self.error = error
        if self.error is not None or self._board.should_stop():
            self._stop()
