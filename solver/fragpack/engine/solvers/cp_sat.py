"""Running CP-SAT on any model under a solve's clock: quietly, stoppably, and repeatably."""

import logging
from collections.abc import Callable
from typing import Any, NamedTuple

from ortools.sat.python import cp_model

from fragpack.engine.run import Run, interrupting
from fragpack.engine.solvers.errors import SolverError
from fragpack_heuristics.parameters import Work

# Probing and further rounds take seconds on a hundred machines; expanded reservoirs are quadratic.
LIGHT_PRESOLVE: dict[str, object] = {
    "cp_model_probing_level": 0,
    "max_presolve_iterations": 1,
    "expand_reservoir_constraints": False,
}

OnSolution = Callable[[cp_model.CpSolverSolutionCallback], object]

log = logging.getLogger(__name__)


class Answer(NamedTuple):
    """The objective is a sum of integers, but CP-SAT reports it as 9.000000000000004, say.

    So `objective` and `bound` are rounded here, before anyone can round them up.
    """

    status: cp_model.CpSolverStatus
    objective: int
    bound: int
    values: list[int]
    """Per variable's index; empty without a solution."""


def solve_model(
    model: cp_model.CpModel,
    run: Run,
    seconds: float,
    workers: int,
    on_solution: OnSolution | None = None,
    on_bound: Callable[[int], object] | None = None,
    done: Callable[[], bool] = lambda: False,
    **parameters: Any,
) -> Answer:
    """Solve to the end, until `seconds` have passed, or until `done` or the run says so.

    `on_solution` gets an object with `value(variable)`, and `on_bound` each better bound on the
    model's objective. `parameters` are further settings of CP-SAT. An invalid model raises.
    """

    def should_stop() -> bool:
        return run.should_stop() or done()

    solver = _solver(run, max(0.0, min(seconds, run.remaining())), workers)
    for name, value in parameters.items():
        if isinstance(value, list):
            getattr(solver.parameters, name).extend(value)
        else:
            setattr(solver.parameters, name, value)
    relay = _Relay(solver, should_stop, on_solution)
    if on_bound is not None:
        solver.best_bound_callback = lambda bound: relay.call(on_bound, round(bound))
    # A repeatable run may stop for its results only in a callback, whose moment repeats.
    with interrupting(solver.stop_search, run.halted if run.repeatable else should_stop):
        status = solver.solve(model, relay)
    if relay.error is not None:
        raise relay.error
    if status == cp_model.MODEL_INVALID:
        raise SolverError(f"invalid model: {solver.solution_info()[:200]}")
    if run.repeatable:
        loading = Work.CP_SAT_RUN + Work.CP_SAT_VARIABLE * len(model.proto.variables)
        run.charge(loading + solver.deterministic_time * Work.CP_SAT_DETERMINISTIC_UNIT)
    values = list(solver.response_proto.solution)
    return Answer(status, round(solver.objective_value), round(solver.best_objective_bound), values)


def _solver(run: Run, seconds: float, workers: int) -> cp_model.CpSolver:
    solver = cp_model.CpSolver()
    parameters = solver.parameters
    parameters.random_seed = run.options.seed
    # Its own handler would not put Python's back, so a later Ctrl-C would kill the process.
    parameters.catch_sigint_signal = False
    # Models here break their own symmetry, and looking for more can take a second unasked.
    parameters.symmetry_level = 0
    # That presolve step adds coefficients in 32 bits and then proves false optima (OR-Tools 9.15).
    parameters.presolve_inclusion_work_limit = 0
    if log.isEnabledFor(logging.DEBUG):
        parameters.log_search_progress, parameters.log_to_stdout = True, False
        solver.log_callback = lambda line: log.debug("%s", line)
    if run.repeatable:
        parameters.num_workers = 1
        parameters.max_deterministic_time = seconds / Work.CP_SAT_DETERMINISTIC_UNIT
    else:
        parameters.num_workers = workers
        parameters.max_time_in_seconds = seconds
    return solver


class _Relay(cp_model.CpSolverSolutionCallback):
    """Calls back from the solver's threads, where an exception would end the process."""

    def __init__(
        self,
        solver: cp_model.CpSolver,
        should_stop: Callable[[], bool],
        on_solution: OnSolution | None,
    ) -> None:
        super().__init__()
        self._stop, self._should_stop = solver.stop_search, should_stop
        self._on_solution = on_solution
        self.error: Exception | None = None

    def on_solution_callback(self) -> None:
        if self._on_solution is not None:
            self.call(self._on_solution, self)

    def call(self, listener: Callable[[Any], object], news: object) -> None:
        try:
            listener(news)
        except Exception as error:
            self.error = error
        if self.error is not None or self._should_stop():
            self._stop()
