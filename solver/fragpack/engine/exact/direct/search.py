"""Solving the model of a whole problem, for layouts and for a proved bound."""

from functools import partial

from fragpack.engine.exact.direct.formulation import Formulation
from fragpack.engine.exact.model_size import model_size
from fragpack.engine.solving.board import Board
from fragpack_heuristics.problem import Problem

MAX_SIZE = 200_000
# A model larger than this for its time is still in presolve when the time is up.
SIZE_ALWAYS_TRIED, SIZE_PER_SECOND = 2000, 3000


def too_large(problem: Problem, seconds: float) -> bool:
    return model_size(problem) > min(MAX_SIZE, SIZE_ALWAYS_TRIED + SIZE_PER_SECOND * seconds)


def solve_whole(board: Board, seconds: float | None = None, workers: int | None = None) -> None:
    """Improve the board's layout and bound, unless the model is too large for the time."""
    seconds = board.remaining() if seconds is None else min(seconds, board.remaining())
    deadline = board.now() + seconds
    if too_large(board.problem, seconds):
        return
    offer, workers = partial(board.offer, found_by="cpsat"), workers or board.options.threads
    ordered = False
    while not board.should_stop():
        before, formulation = board.total, Formulation(board.problem, ordered=ordered)
        if not formulation.solve(board, board.layout, deadline, workers, offer, board.prove):
            return
        # Solved, yet the gap may be open. Either the best moves have no order, or the weights,
        # which are scaled to the starting total, were too coarse for a far lower one.
        if len(board.problem.movable) and not ordered:
            ordered = True
        elif board.total >= before / 2:
            return
