"""How much to merge for the bound: a quick level first, then finer ones while time allows."""

from typing import NamedTuple

import numpy as np

from fragpack.engine.board import Board
from fragpack.engine.bound.arc_flow import arc_flow_bound
from fragpack.engine.bound.merging import merged_shapes, pools

# A finer level takes up to about this many times as long as the one before.
_GROWTH = 8
_MOST_SLOT_SIZES = 40


class Level(NamedTuple):
    shapes: int
    pools: int
    nodes: int


LEVELS = (Level(400, 16, 50), Level(2000, 48, 100), Level(4000, 128, 200))


def prove_bound(board: Board) -> None:
    """Post the quick bound."""
    _prove(board, LEVELS[0])


def prove_finer_bound(board: Board, seconds: float) -> None:
    """Post finer bounds, as far as they merge less and promise to finish within the time."""
    problem, deadline, took = board.problem, board.now() + seconds, 0.5
    for coarser, level in zip(LEVELS, LEVELS[1:], strict=False):
        exact = len(problem.penalty) <= coarser.shapes and len(problem.classes[1]) <= coarser.pools
        started = board.now()
        if (exact and _few_sizes(board)) or started + _GROWTH * took > deadline:
            return
        _prove(board, level)
        took = board.now() - started


def _prove(board: Board, level: Level) -> None:
    problem = board.problem
    nodes = 1000 if _few_sizes(board) else level.nodes
    shapes = merged_shapes(problem, level.shapes)
    if (bound := arc_flow_bound(board, shapes, pools(problem, level.pools), nodes)) is not None:
        board.prove(bound)


def _few_sizes(board: Board) -> bool:
    """With few sizes of jobs and of free slots, exact paths reach few nodes."""
    problem = board.problem
    return (
        max(len(np.unique(problem.units)), len(np.unique(problem.slots)) // 3) <= _MOST_SLOT_SIZES
    )
