"""The searches that run on compiled kernels. Importing this loads Numba."""

import numpy as np

from fragpack.engine.board import Board
from fragpack.engine.cooling import cool
from fragpack.engine.patterns import pack
from fragpack.engine.regions import offer_part, wasteful_region
from fragpack_heuristics.annealing import Annealer
from fragpack_heuristics.arrays import NONE, Ints
from fragpack_heuristics.problem import Layout
from fragpack_heuristics.subproblem import Subproblem, subproblem

WARM = 0.1
UNPLACED_PER_MACHINE = 30


def anneal_all(
    board: Board,
    rng: np.random.Generator,
    seconds: float,
    steps_per_job: float,
    warmest: float = WARM,
) -> None:
    def offer(layout: Layout) -> None:
        board.offer(layout, "annealing")

    annealer = Annealer(board.problem, board.layout, rng)
    steps = steps_per_job * len(board.problem.shape)
    offer(cool(board, annealer, seconds, steps, warmest, offer=offer))


def reheat(board: Board, rng: np.random.Generator, seconds: float) -> None:
    """Anneal the best layout again, from a random temperature: the lower, the more is kept."""
    anneal_all(board, rng, seconds, 10 ** rng.uniform(3, 4.5), 10 ** rng.uniform(-2.5, -0.7))


def pack_all(board: Board, rng: np.random.Generator, seconds: float) -> None:
    """Lay out the whole batch by patterns. Groups and running jobs stay as in the best layout."""
    part = _region(board, rng, np.arange(board.problem.machine_count))
    if len(part.jobs) and (layout := pack(board, part.problem, part.start, seconds, rng)):
        offer_part(board, part, layout, "patterns")


def pack_region(board: Board, rng: np.random.Generator, seconds: float) -> None:
    size = int(10 ** rng.uniform(1.1, 1.9))
    part = _region(board, rng, wasteful_region(board.problem, board.layout, size, rng))
    if len(part.jobs) and (
        layout := pack(board, part.problem, part.start, seconds, rng, size // 3)
    ):
        offer_part(board, part, layout, "patterns")


def _region(board: Board, rng: np.random.Generator, machines: Ints) -> Subproblem:
    """The machines with their ungrouped jobs of the batch, and ungrouped jobs that are left out."""
    problem, layout = board.problem, board.layout
    board.charge(2e-3 + 5e-7 * len(problem.shape))
    loose = (problem.home == NONE) & (problem.group[problem.shape] == NONE)
    placed = np.flatnonzero(loose & np.isin(layout.machine, machines))
    unplaced = rng.permutation(np.flatnonzero(loose & (layout.machine == NONE)))
    if len(machines) < problem.machine_count:
        unplaced = unplaced[: UNPLACED_PER_MACHINE * len(machines)]
    return subproblem(problem, layout, machines, np.union1d(placed, unplaced))
