"""Boards for tests that drive one search method by itself."""

from fragpack.engine.solving.board import Board
from fragpack.engine.solving.compile import compile_instance
from fragpack.engine.solving.methods import construct
from fragpack.engine.solving.plans import checked_plan
from fragpack.model import costs
from fragpack.model.options import Options


def greedy_board(instance, cancel=None, **options):
    """A board with the greedy layout on it, and by default more time than any test needs."""
    board = Board(
        compile_instance(instance),
        Options(**{"time_limit": 600} | options),
        cancelled=lambda: cancel is not None and cancel.is_set(),
    )
    construct(board)
    return board


def checked_total(instance, problem, layout):
    """The checker's total for a layout. An illegal one raises."""
    return checked_plan(instance, problem, layout, costs.resolve_weights(instance)).objective.total
