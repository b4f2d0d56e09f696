"""How much to merge for the bound: a quick level first, then finer ones while they pay."""

import math
import threading
import time
from contextlib import suppress
from typing import NamedTuple

from fragpack.engine.bounds.arc_flow import arc_flow_bound
from fragpack.engine.bounds.merging import merged_shapes, pools
from fragpack.engine.exact.linear_program import StoppedError
from fragpack.engine.solving.board import Board
from fragpack_heuristics.problem import Layout, total

# A finer level takes up to about this many times as long as the one before.
_GROWTH = 8


class Level(NamedTuple):
    shapes: int
    pools: int
    arcs: int
    """In each pool."""


LEVELS = (Level(400, 16, 1200), Level(2000, 48, 4000), Level(4000, 128, 12_000))


class Bounder:
    """Posts bounds to the board, level by level."""

    def __init__(self, board: Board) -> None:
        self._board, self._levels = board, list(LEVELS)
        self._best, self._took = -math.inf, math.inf
        self._proving = threading.Lock()
        # Time spent waiting for other threads says nothing of how long the next level takes.
        self._clock = board.now if board.repeatable else time.thread_time

    def prove_quickly(self) -> None:
        """Prove the first level, or wait for the thread that is at it."""
        problem = self._board.problem
        with self._proving:
            if not problem.machine_count or not len(problem.shape):
                self._board.prove(total(problem, Layout.untouched(problem)))
            elif len(self._levels) == len(LEVELS):
                self._prove_next()

    def refine(self, seconds: float) -> None:
        """Go on while a level raises the bound and the next promises to finish in the time."""
        deadline = self._board.now() + seconds
        self.prove_quickly()
        while self._levels and self._board.now() + _GROWTH * self._took < deadline:
            if not self._prove_next():
                return

    def _prove_next(self) -> bool:
        board, level, started = self._board, self._levels.pop(0), self._clock()
        with suppress(StoppedError):
            shapes = merged_shapes(board.problem, level.shapes)
            bound = arc_flow_bound(board, shapes, pools(board.problem, level.pools), level.arcs)
            if bound > self._best:
                # No cost but the constant can be negative.
                board.prove(_rounded_up(board, max(bound, board.problem.constant)))
                self._best, self._took = bound, self._clock() - started
                return True
        return False


def _rounded_up(board: Board, bound: float) -> float:
    """Without fragmentation, whole costs allow only totals that are whole steps apart."""
    problem = board.problem
    costs = {*problem.activation.tolist(), *problem.penalty.tolist(), *problem.move_cost.tolist()}
    fragments = problem.estimator.at_stake.any() and problem.slots.any()
    if fragments or not all(cost.is_integer() for cost in costs):
        return bound
    step = math.gcd(*map(int, costs)) or 1
    return problem.constant + step * math.ceil((bound - problem.constant) / step - 1e-6)
