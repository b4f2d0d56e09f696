"""`auto`: which search runs when. Every thread takes the next opening, then helps to polish."""

import threading
from collections import deque
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np

from fragpack.engine.board import Board
from fragpack.engine.bound import prove_bound, prove_finer_bound
from fragpack.engine.cpsat import model_size, solve_whole
from fragpack.engine.kernels import wait_for
from fragpack.engine.neighbourhoods import Neighbourhoods
from fragpack_heuristics.arrays import NONE
from fragpack_heuristics.cache import Compiler, Kernel
from fragpack_heuristics.greedy import Greedy

PARTS = ("exact", "bound", "annealing", "patterns", "neighbourhoods")
# Models up to the first size are often proved at once; up to the second, given a thread and time.
TINY_MODEL, SMALL_MODEL = 2_000, 4_000
MOST_PATTERN_SHAPES = 1_000
Rng = np.random.Generator


@dataclass
class _Polisher:
    """A search that can run again and again, and what it has gained lately."""

    name: str
    run: Callable[[Rng], object]
    share: float
    """Of the time, while none gains."""
    spent: float = 0.0
    recent_gain: float = 0.0
    recent_seconds: float = 1e-3


class Portfolio:
    """Improves the board's layout and bound until it says to stop. `parts` is for ablations."""

    def __init__(self, board: Board, parts: Collection[str] = PARTS) -> None:
        self._board, self._parts = board, set(parts)
        self._compiler = Compiler()
        self._neighbourhoods = Neighbourhoods(board, board.options.seed)
        self._filling_in = threading.Lock()
        self._size = model_size(board.problem)
        self._packable = (board.problem.group == NONE).sum() <= MOST_PATTERN_SHAPES
        self._openings: deque[tuple[str, Callable[[Rng], object]]] = deque(
            [
                ("bound", lambda _: prove_bound(board)),
                ("annealing", self._anneal_briefly),
                ("patterns", self._pack),
                ("bound", lambda _: prove_finer_bound(board, 0.5 * board.remaining())),
                ("exact", self._solve_exactly),
                ("annealing", self._anneal_slowly),
            ]
        )
        self._polishers = [
            _Polisher("annealing", self._reheat, 0.5),
            _Polisher("patterns", self._pack_region, 0.4),
            _Polisher("neighbourhoods", lambda _: self._neighbourhoods.step(), 0.1),
        ]

    def run(self) -> None:
        board = self._board
        if self._size <= TINY_MODEL:
            self._attempt("exact", lambda: solve_whole(board, min(3.0, 0.4 * board.remaining())))
        if board.problem.groups:
            self._place_groups_first()
        seeds = np.random.SeedSequence(board.options.seed).spawn(board.options.threads)
        with ThreadPoolExecutor(len(seeds), "fragpack") as pool:
            list(pool.map(self._work, map(np.random.default_rng, seeds)))
        if not board.halted() and board.found_by != "greedy":
            # So that no job is left out that simply fits.
            greedy = Greedy(board.problem, board.layout)
            board.offer(greedy.place_all(board.problem.batch, self._overdue), board.found_by)

    def _overdue(self) -> bool:
        return self._board.halted() or (
            not self._board.repeatable and self._board.remaining() < -0.2
        )

    def _place_groups_first(self) -> None:
        """Gangs find room while the cluster is empty, and the searches then keep them placed."""
        board, problem = self._board, self._board.problem
        grouped = problem.group[problem.shape[problem.batch]] != NONE
        order = problem.batch[np.argsort(~grouped, kind="stable")]
        board.offer(Greedy(problem).place_all(order, board.should_stop), "greedy")

    def _work(self, rng: Rng) -> None:
        while not self._board.should_stop():
            try:
                name, opening = self._openings.popleft()
            except IndexError:
                if not self._polish(rng):
                    return
            else:
                self._attempt(name, partial(opening, rng))

    def _attempt(self, name: str, search: Callable[[], object]) -> None:
        """Run a part, and drop it for good if it fails."""
        if name in self._parts and not self._board.attempt(name, lambda _: search()):
            self._parts.discard(name)

    def _polish(self, rng: Rng) -> bool:
        """Run whichever gains fastest, or every other time whichever is due. False if none can."""
        board = self._board
        able = [polisher for polisher in self._polishers if polisher.name in self._parts]
        if not able:
            return False
        polisher = max(able, key=lambda p: p.recent_gain / p.recent_seconds)
        if not polisher.recent_gain or polisher.spent > 4 * polisher.share * (
            1 + min(p.spent / p.share for p in able)
        ):
            polisher = min(able, key=lambda p: p.spent / p.share)
        started, before = board.now(), board.total
        polisher.spent += 1.0  # So that other threads choose differently meanwhile.
        self._attempt(polisher.name, partial(polisher.run, rng))
        board.charge(1e-3)
        seconds = board.now() - started
        gain = (
            before - board.total
            if polisher.name.startswith(board.found_by[-5:]) or board.found_by in polisher.name
            else 0
        )
        kept = 0.5**seconds
        polisher.spent += seconds - 1.0
        polisher.recent_gain = kept * polisher.recent_gain + gain
        polisher.recent_seconds = kept * polisher.recent_seconds + seconds
        return True

    def _compiled(self, kernel: Kernel) -> bool:
        """Wait for a kernel's first compilation; meanwhile one thread runs CP-SAT."""
        board = self._board
        if (
            board.repeatable
            or "neighbourhoods" not in self._parts
            or not self._filling_in.acquire(False)
        ):
            return wait_for(kernel, board.should_stop, self._compiler)
        try:
            return wait_for(kernel, board.should_stop, self._compiler, self._neighbourhoods.step)
        finally:
            self._filling_in.release()

    def _solve_exactly(self, _: Rng) -> None:
        if self._size <= SMALL_MODEL:
            share = 0.5 if self._board.options.threads == 1 else 1
            solve_whole(self._board, share * self._board.remaining(), 1)

    def _anneal_briefly(self, rng: Rng) -> None:
        if self._compiled("annealing"):
            from fragpack.engine.searches import anneal_all

            anneal_all(self._board, rng, 0.1 * self._board.remaining(), 300)

    def _anneal_slowly(self, rng: Rng) -> None:
        if self._compiled("annealing"):
            from fragpack.engine.searches import anneal_all

            share = 0.3 if self._packable and "patterns" in self._parts else 0.9
            anneal_all(self._board, rng, share * self._board.remaining(), 30_000)

    def _reheat(self, rng: Rng) -> None:
        if self._compiled("annealing"):
            from fragpack.engine.searches import reheat

            reheat(self._board, rng, 3.0)

    def _pack(self, rng: Rng) -> None:
        if self._packable and self._compiled("pricing"):
            from fragpack.engine.searches import pack_all

            pack_all(self._board, rng, 0.5 * self._board.remaining())

    def _pack_region(self, rng: Rng) -> None:
        if self._compiled("pricing"):
            from fragpack.engine.searches import pack_region

            pack_region(self._board, rng, 1.0)
