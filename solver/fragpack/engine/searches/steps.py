"""The portfolio's searches. Each imports Numba or CP-SAT only once it runs, as both are slow."""

import numpy as np

from fragpack.engine.searches.regions import offer_part, wasteful_region
from fragpack.engine.solving.board import Board
from fragpack_heuristics.arrays import NONE, Ints
from fragpack_heuristics.problem import Layout
from fragpack_heuristics.subproblem import Subproblem, subproblem

WARM = 0.02
REHEAT_SECONDS, REGION_SECONDS = 3.0, 1.0
SMALLEST_REGION, LARGEST_REGION = 13, 80
MOST_ROUNDS = 1000
UNPLACED_PER_MACHINE = 30


def solve_exactly(board: Board, seconds: float, workers: int | None = None) -> None:
    from fragpack.engine.exact.direct import solve_whole

    solve_whole(board, seconds, workers)


def anneal_all(
    board: Board,
    rng: np.random.Generator,
    seconds: float,
    steps_per_job: float,
    warmest: float = WARM,
    start: Layout | None = None,
) -> None:
    from fragpack.engine.searches.cooling import cool
    from fragpack_heuristics.annealing import Annealer

    def offer(layout: Layout) -> None:
        board.offer(layout, "annealing")

    if board.should_stop():  # Loading Numba may have taken the time that was left.
        return
    annealer = Annealer(board.problem, start or board.layout, rng)
    steps = steps_per_job * len(board.problem.shape)
    offer(cool(board, annealer, seconds, steps, warmest, offer=offer))


def reheat(board: Board, rng: np.random.Generator) -> None:
    """Anneal the best layout again, from a random temperature: the lower, the more is kept."""
    anneal_all(board, rng, REHEAT_SECONDS, 10 ** rng.uniform(3, 4.5), 10 ** rng.uniform(-2.5, -0.9))


def pack_all(board: Board, rng: np.random.Generator, seconds: float) -> Layout | None:
    """Lay out the whole batch by patterns. Groups and running jobs stay as in the best layout."""
    return _pack(board, rng, np.arange(board.problem.machine_count), seconds, MOST_ROUNDS)


def pack_region(board: Board, rng: np.random.Generator) -> None:
    size = int(np.exp(rng.uniform(*np.log([SMALLEST_REGION, LARGEST_REGION]))))
    machines = wasteful_region(board.problem, board.layout, size, rng)
    _pack(board, rng, machines, REGION_SECONDS, size // 3)


def _pack(
    board: Board, rng: np.random.Generator, machines: Ints, seconds: float, rounds: int
) -> Layout | None:
    from fragpack.engine.searches.patterns import pack

    part = _region(board, rng, machines)
    layout = None
    for layout in pack(board, part.problem, part.start, seconds, rounds, rng):
        offer_part(board, part, layout, "patterns")
    return layout and part.merge(layout)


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
