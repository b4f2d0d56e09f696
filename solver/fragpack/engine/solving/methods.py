"""The methods by name: each puts a first layout on the board, and some then improve it."""

from fragpack.engine.solving.board import Board
from fragpack.model.options import BASELINES
from fragpack_heuristics.baselines import baseline
from fragpack_heuristics.greedy import Greedy
from fragpack_heuristics.problem import Layout, Problem

ONE_PASS_METHODS = ("greedy", *BASELINES)


def placer(method: str, problem: Problem, seed: int, start: Layout | None = None) -> Greedy:
    """The named baseline, or for any other method the greedy rule."""
    return baseline(method, problem, seed, start) if method in BASELINES else Greedy(problem, start)


def construct(board: Board, start: Layout | None = None) -> None:
    """Place the batch in one pass. This outlasts the time limit, but not a cancellation."""
    problem, method, seed = board.problem, board.options.method, board.options.seed
    name = method if method in BASELINES else "greedy"
    layout = placer(method, problem, seed).place_all(problem.batch, board.halted)
    board.offer(layout, name, even_if_worse=True)
    if start is not None:
        board.offer(start, "start")
        board.offer(
            placer(method, problem, seed, start).place_all(problem.batch, board.halted), name
        )


def improve(board: Board) -> None:
    """Search until the board says to stop."""
    method = board.options.method
    if method in ONE_PASS_METHODS or board.should_stop():
        return
    # Imported late: OR-Tools and Numba take longer to load than greedy takes on most batches.
    if method == "cpsat":
        from fragpack.engine.exact.direct import solve_whole, too_large

        if too_large(board.problem, board.remaining()):
            board.halt("too_large")
        else:
            board.attempt("cpsat", solve_whole)
    else:
        from fragpack.engine.solving.portfolio import Portfolio

        Portfolio(board).run()
