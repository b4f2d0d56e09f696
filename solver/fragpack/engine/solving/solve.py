"""`solve`: compile, search under one deadline, check, and return the plan."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import wait

from fragpack.engine.idle_moves import without_idle_moves
from fragpack.engine.solving.board import Board
from fragpack.engine.solving.compile import compile_instance
from fragpack.engine.solving.methods import ONE_PASS_METHODS, construct, improve
from fragpack.engine.solving.plans import IllegalLayoutError, checked_plan, layout_of, with_bound
from fragpack.engine.solving.threads import in_background
from fragpack.model import Instance, Plan, Progress, costs
from fragpack.model.errors import require_type
from fragpack.model.options import DEFAULT_TIME_LIMIT, Options, checked_options
from fragpack_heuristics.problem import Layout

PROGRESS_INTERVAL = 0.1
MAX_HISTORY = 200


def solve(
    instance: Instance,
    method: str = "auto",
    time_limit: float = DEFAULT_TIME_LIMIT,
    *,
    seed: int = 0,
    workers: int | None = None,
    gap_limit: float = 0.0,
    work_limit: float | None = None,
    future_load: float | None = None,
    start: Plan | None = None,
    on_progress: Callable[[Progress], object] | None = None,
    cancel: threading.Event | None = None,
) -> Plan:
    """Place the instance's batch, and return a plan that has passed the checker.

    Args:
        method: "auto", "greedy", "cpsat", "lookahead", or a baseline: "first-fit", "best-fit",
            "dot-product" or "random".
        time_limit: Seconds for the whole call. Greedy always finishes, however short this is.
        seed: Seeds every random choice.
        workers: Threads to search on; by default one a core, up to eight.
        gap_limit: Stop once the gap is at most this share of the total.
        work_limit: Replaces the time limit by counted work, in rough seconds on one thread.
            The same instance, seed and work limit then give the same plan.
        future_load: For "lookahead", the GPU demand still to come, as a share of the cluster's
            capacity; by default enough to fill it.
        start: A legal plan to improve on.
        on_progress: Called about ten times a second, on the caller's thread.
        cancel: Set this from any thread to get the best plan so far. Ctrl-C does the same.
    """
    started = time.monotonic()
    require_type("instance", instance, Instance)
    options = checked_options(
        method=method,
        time_limit=time_limit,
        seed=seed,
        workers=workers,
        gap_limit=gap_limit,
        work_limit=work_limit,
        future_load=future_load,
    )
    return solve_with(instance, options, started, start, on_progress, cancel)


def solve_with(
    instance: Instance,
    options: Options,
    started: float,
    start: Plan | None = None,
    on_progress: Callable[[Progress], object] | None = None,
    cancel: threading.Event | None = None,
) -> Plan:
    """As `solve`, with the time limit counted from `started` on the monotonic clock."""
    weights = costs.resolve_weights(instance)
    problem = compile_instance(instance, weights)
    start_layout = None if start is None else layout_of(instance, problem, start)
    board = Board(problem, options, started=started, cancelled=(cancel or threading.Event()).is_set)
    # The search gets a thread of its own, so that Ctrl-C finds this one only waiting.
    search = in_background(lambda: _search(instance, weights, board, start_layout))
    try:
        while not search.done():
            try:
                wait([search], PROGRESS_INTERVAL)
                if on_progress is not None:
                    on_progress(board.progress())
            except KeyboardInterrupt:
                board.halt("interrupted")
    finally:
        board.halt("cancelled")
        wait([search])
    return search.result()


def _search(
    instance: Instance, weights: dict[str, float], board: Board, start: Layout | None
) -> Plan:
    def best_as_plan() -> Plan:
        layout = without_idle_moves(board.problem, board.layout)
        return checked_plan(instance, board.problem, layout, weights, found_by=board.found_by)

    construct(board, start)
    checking_from = time.monotonic()
    first_layout, plan = board.layout, best_as_plan()
    board.reserve = time.monotonic() - checking_from
    checked_history = list(board.history)
    if board.options.method == "lookahead" and not board.halted():
        from fragpack.engine.searches.lookahead import look_ahead  # Late: see `improve`.

        board.attempt("lookahead", lambda board: look_ahead(instance, board))
    else:
        board.attempt(board.options.method, improve)
    one_pass = board.options.method in ONE_PASS_METHODS and not board.halted()
    stop_reason = "finished" if one_pass else board.stop_reason() or "finished"
    if board.layout is not first_layout:
        try:
            plan = best_as_plan()
        except IllegalLayoutError as error:
            board.warnings.append(f"the checker refused the plan of {board.found_by}: {error}")
            board.history, stop_reason = checked_history, "failed"
    return _with_outcome(plan, board, stop_reason)


def _with_outcome(plan: Plan, board: Board, stop_reason: str) -> Plan:
    plan = with_bound(plan, board.bound)
    if board.bound is not None and plan.lower_bound is None:
        board.warnings.append(f"dropped the bound {board.bound:.10g}: it is above a checked plan")
        stop_reason = "failed"
    elif board.warnings and stop_reason == "finished":
        stop_reason = "failed"
    last = Progress(
        seconds=time.monotonic() - board.started,
        total=plan.objective.total,
        lower_bound=plan.lower_bound,
        found_by=plan.found_by,
    )
    stride = len(board.history) // MAX_HISTORY + 1
    return plan.model_copy(
        update={
            "stop_reason": stop_reason,
            "seconds": last.seconds,
            "history": [*board.history[::stride], last],
            "warnings": board.warnings,
        }
    )
