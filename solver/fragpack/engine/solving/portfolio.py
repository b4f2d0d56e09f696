"""`auto`: which search runs when. Every thread takes the next opening, then helps to polish."""

import threading
from collections import deque
from collections.abc import Callable, Collection
from concurrent.futures import wait
from dataclasses import dataclass
from functools import partial

import numpy as np
from fragpack_heuristics.cache import Compiler, Kernel
from numpy.random import Generator

from fragpack.engine.bounds import Bounder
from fragpack.engine.exact.model_size import model_size
from fragpack.engine.kernels import STILL_COMPILING, wait_for
from fragpack.engine.neighbourhoods import Neighbourhoods
from fragpack.engine.searches import steps as searches
from fragpack.engine.solving.board import Board
from fragpack.engine.solving.threads import in_background
from fragpack_heuristics.arrays import NONE
from fragpack_heuristics.greedy import Greedy

PARTS = ("cpsat", "bound", "annealing", "patterns", "cpsat-neighbourhood")
_KERNELS: dict[str, Kernel] = {"annealing": "annealing", "patterns": "pricing"}
# Models up to the first size are often proved at once; up to the second, they get a thread.
TINY_MODEL, SMALL_MODEL = 2_500, 4_500
MOST_PATTERN_SHAPES, MOST_PATTERN_CLASSES = 1_000, 4_000
LEADER_SHARE_FACTOR = 4
REPACK_SECONDS = 4.0

Search = Callable[[Generator], object]


@dataclass
class _Polisher:
    """A search that can run again and again."""

    name: str
    search: Search
    share: float
    """Of the time; several times that while it gains fastest."""
    due: float = 0.0
    gain_rate: float = 0.0


class Portfolio:
    """Improves the board's layout and bound until it says to stop. `parts` is for ablations."""

    def __init__(self, board: Board, parts: Collection[str] = PARTS) -> None:
        self._board, self._parts = board, set(parts)
        self._compiler, self._bounder = Compiler(), Bounder(board)
        self._neighbourhoods = Neighbourhoods(board, board.options.seed)
        self._filling_in = threading.Lock()
        self._ended_cold = False
        self._size = model_size(board.problem)
        self._openings: deque[tuple[str, Search]] = deque(
            [
                ("bound", lambda _: self._bounder.prove_quickly()),
                ("patterns", self._pack_first),
                ("annealing", self._anneal_briefly),
                ("bound", self._refine_bound),
                ("cpsat", self._solve_exactly),
                ("annealing", self._anneal_slowly),
            ]
        )
        if board.options.threads > 1 or len(board.problem.movable):
            # Annealing gains first, and settles the moves that patterns have to take as given.
            self._openings[1], self._openings[2] = self._openings[2], self._openings[1]
        self._polishers = [
            _Polisher("annealing", partial(searches.reheat, board), 0.5),
            _Polisher("patterns", partial(searches.pack_region, board), 0.45),
            _Polisher("cpsat-neighbourhood", lambda _: self._neighbourhoods.step(), 0.05),
        ]
        if board.problem.machine_count > searches.LARGEST_REGION:
            self._polishers.append(_Polisher("patterns", self._pack_again, 0.7))

    def run(self) -> None:
        board = self._board
        seeds = np.random.SeedSequence(board.options.seed).spawn(board.options.threads)
        rngs = [np.random.default_rng(seed) for seed in seeds]
        if self._size <= TINY_MODEL:
            seconds = min(3.0, 0.5 * board.remaining())
            self._attempt("cpsat", lambda _: searches.solve_exactly(board, seconds), rngs[0])
        if board.problem.groups:
            self._place_groups_first()
        for thread in wait([in_background(partial(self._work, rng)) for rng in rngs]).done:
            thread.result()
        if self._ended_cold and board.stop_reason() == "time_limit":
            board.warnings.append(STILL_COMPILING)
        if board.found_by != "greedy":
            # So that no job is left out that simply fits.
            greedy = Greedy(board.problem, board.layout)
            board.offer(greedy.place_all(board.problem.batch, board.overdue), board.found_by)

    def _place_groups_first(self) -> None:
        """Gangs find room while the cluster is empty, and the searches then keep them placed."""
        board, problem = self._board, self._board.problem
        grouped = problem.group[problem.shape[problem.batch]] != NONE
        order = problem.batch[np.argsort(~grouped, kind="stable")]
        board.offer(Greedy(problem).place_all(order, board.should_stop), "groups-first")

    def _work(self, rng: Generator) -> None:
        while not self._board.should_stop():
            try:
                name, search = self._openings.popleft()
            except IndexError:
                if not self._polish(rng):
                    return
            else:
                self._attempt(name, search, rng)

    def _polish(self, rng: Generator) -> bool:
        """Run the polisher that is due. Return False if there is none."""
        board = self._board
        able = [polisher for polisher in self._polishers if polisher.name in self._parts]
        if not able:
            return False
        polisher = min(able, key=lambda each: each.due)
        started, before = board.now(), board.total
        # Paid in advance, so that other threads choose differently meanwhile.
        polisher.due += 1 / polisher.share
        self._attempt(polisher.name, polisher.search, rng)
        board.charge(1e-3)
        seconds = board.now() - started + 1e-6
        gain = before - board.total if board.found_by == polisher.name else 0.0
        polisher.gain_rate += (gain / seconds - polisher.gain_rate) * (1 - 0.5**seconds)
        leads = 0 < polisher.gain_rate == max(each.gain_rate for each in able)
        polisher.due += (seconds / (LEADER_SHARE_FACTOR if leads else 1) - 1) / polisher.share
        return True

    def _attempt(self, name: str, search: Search, rng: Generator) -> None:
        """Run a part once its kernel is compiled, and drop it for good if it fails."""

        def when_compiled(_: Board) -> None:
            if name not in _KERNELS or self._wait_for(_KERNELS[name]):
                search(rng)
            else:
                self._ended_cold = True

        if name in self._parts and not self._board.attempt(name, when_compiled):
            self._parts.discard(name)

    def _wait_for(self, kernel: Kernel) -> bool:
        """While the kernels compile for the first time, one thread runs neighbourhoods."""
        board, compiler = self._board, self._compiler
        may_fill_in = not board.repeatable and "cpsat-neighbourhood" in self._parts
        if not (may_fill_in and self._filling_in.acquire(blocking=False)):
            return wait_for(kernel, board.should_stop, compiler)
        try:
            return wait_for(kernel, board.should_stop, compiler, self._neighbourhoods.step)
        finally:
            self._filling_in.release()

    def _packable(self) -> bool:
        problem = self._board.problem
        return (
            "patterns" in self._parts
            and (problem.group[np.unique(problem.shape[problem.batch])] == NONE).sum()
            <= MOST_PATTERN_SHAPES
            and len(problem.classes[1]) <= MOST_PATTERN_CLASSES
        )

    def _pack_first(self, rng: Generator) -> None:
        left = self._board.remaining()
        # Polishing pays only after a few seconds of patterns, but a hurried rounding needs mending.
        self._pack(rng, max(0.55 * left, min(0.75 * left, 8.0)))

    def _pack_again(self, rng: Generator) -> None:
        """What rounding loses varies widely by try, and the best layout is a head start."""
        self._pack(rng, min(0.8 * self._board.remaining(), REPACK_SECONDS))

    def _pack(self, rng: Generator, seconds: float) -> None:
        if not self._packable():
            return
        board = self._board
        packed = searches.pack_all(board, rng, seconds)
        if packed is not None and not board.should_stop():
            # Its rounding is easy to mend, so it may overtake a layout that is better as yet.
            seconds = min(0.2 * board.remaining(), 2.0)
            mend = partial(
                searches.anneal_all, board, seconds=seconds, steps_per_job=5000, start=packed
            )
            self._attempt("annealing", mend, rng)

    def _refine_bound(self, _: Generator) -> None:
        share = 0.5 if self._board.options.threads == 1 else 0.8
        self._bounder.refine(share * self._board.remaining())

    def _solve_exactly(self, _: Generator) -> None:
        if self._size <= SMALL_MODEL:
            share = 0.5 if self._board.options.threads == 1 else 1
            searches.solve_exactly(self._board, share * self._board.remaining(), 1)

    def _anneal_briefly(self, rng: Generator) -> None:
        searches.anneal_all(self._board, rng, 0.1 * self._board.remaining(), 500)

    def _anneal_slowly(self, rng: Generator) -> None:
        share = 0.3 if self._packable() else 0.5
        searches.anneal_all(self._board, rng, share * self._board.remaining(), 30_000)
