"""`auto`: which search runs when. Every thread takes the next opening, then helps to polish."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import wait
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.random import Generator

from fragpack.engine import exact
from fragpack.engine.searches.cooling import anneal, reheat
from fragpack.engine.searches.packing import Packer
from fragpack.engine.solving.incumbent import Incumbent
from fragpack.engine.solving.threads import in_background
from fragpack_heuristics.arrays import NONE
from fragpack_heuristics.draining import drained
from fragpack_heuristics.greedy import greedy_layout

if TYPE_CHECKING:
    from fragpack.engine.bounds import Bounder

LEADER_SHARE_FACTOR = 4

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
    """Improves the incumbent's layout and bounds until it says to stop."""

    def __init__(self, incumbent: Incumbent) -> None:
        self._incumbent, self._clock = incumbent, incumbent.clock
        self._parts, self._alone = set(incumbent.parameters.parts), incumbent.options.threads == 1
        self._packer, self._loading = Packer(incumbent), threading.Lock()
        self._loaded_bounder: Bounder | None = None
        self._outlook = exact.outlook(incumbent.problem)
        self._openings = deque(self._list_openings())
        self._polishers = [_Polisher("annealing", partial(reheat, incumbent), 0.5)]
        if self._packer.suits_regions:
            self._polishers.append(_Polisher("patterns", self._packer.pack_region, 0.45))
        if (
            self._packer.suits_whole
            and incumbent.problem.machine_count > incumbent.parameters.most_freed
        ):
            self._polishers.append(_Polisher("patterns", self._pack_again, 0.7))

    @property
    def _bounder(self) -> "Bounder":
        """Loaded by the thread that first needs it, so that no search waits for OR-Tools."""
        from fragpack.engine.bounds import Bounder

        with self._loading:
            self._loaded_bounder = self._loaded_bounder or Bounder(self._incumbent)
        return self._loaded_bounder

    def _list_openings(self) -> list[tuple[str, Search]]:
        packing: tuple[str, Search] = ("patterns", self._pack_first)
        bounding: tuple[str, Search] = ("bound", lambda _: self._bounder.prove_quickly())
        annealing: tuple[str, Search] = ("annealing", self._anneal_briefly)
        # Annealing settles the moves and evictions that patterns have to take as given.
        first = (
            [annealing, bounding, packing]
            if len(self._incumbent.problem.running)
            else [packing, bounding, annealing]
        )
        if self._alone:
            first.insert(0, first.pop(1))
        exactly: tuple[str, Search] = ("cpsat", self._solve_exactly)
        rest: list[tuple[str, Search]] = [
            ("bound", self._refine_bound),
            ("annealing", self._anneal_slowly),
        ]
        return (
            [exactly, *first, *rest]
            if self._outlook == "aggregated"
            else [*first, rest[0], exactly, rest[1]]
        )

    def run(self) -> None:
        incumbent = self._incumbent
        seeds = np.random.SeedSequence(incumbent.options.seed).spawn(incumbent.options.threads)
        rngs = [np.random.default_rng(seed) for seed in seeds]
        if self._outlook == "tiny":
            seconds = min(3.0, 0.5 * self._clock.remaining())
            self._attempt("cpsat", lambda _: exact.solve_exactly(incumbent, seconds), rngs[0])
        self._place_gangs_first()
        if len(incumbent.problem.movable):
            self._attempt("annealing", self._drain, rngs[0])
        for thread in wait([in_background(partial(self._work, rng)) for rng in rngs]).done:
            thread.result()
        found_by = incumbent.best.found_by
        if found_by != "greedy" and incumbent.stop_reason() != "optimal":
            # So that no job is left out that simply fits.
            incumbent.offer(
                greedy_layout(incumbent.problem, incumbent.layout, self._clock.overdue), found_by
            )

    def _place_gangs_first(self) -> None:
        """Within each rank, gangs find room first, and the searches then keep them placed."""
        incumbent, problem = self._incumbent, self._incumbent.problem
        loose = problem.loose_jobs[problem.batch]
        if not loose.all() and loose.any() and not incumbent.should_stop():
            stage = np.where(problem.stage == NONE, problem.stage_count, problem.stage)
            order = problem.batch[np.lexsort((loose, stage[problem.batch]))]
            incumbent.offer(
                greedy_layout(problem, None, incumbent.should_stop, order=order), "groups-first"
            )

    def _drain(self, _: Generator) -> None:
        incumbent, deadline = self._incumbent, self._clock.now() + 0.8 * self._clock.remaining()

        def should_stop() -> bool:
            return incumbent.should_stop() or self._clock.now() > deadline

        incumbent.offer(drained(incumbent.problem, incumbent.layout, should_stop), "draining")

    def _work(self, rng: Generator) -> None:
        while not self._incumbent.should_stop():
            try:
                name, search = self._openings.popleft()
            except IndexError:
                if not self._polish(rng):
                    return
            else:
                self._attempt(name, search, rng)

    def _polish(self, rng: Generator) -> bool:
        """Run the polisher that is due. Return False if there is none."""
        incumbent, clock = self._incumbent, self._clock
        able = [polisher for polisher in self._polishers if polisher.name in self._parts]
        if not able:
            return False
        # Bounds take the best layout's stages as given, and those may have changed.
        self._attempt("bound", lambda _: self._bounder.prove_quickly(), rng)
        polisher = min(able, key=lambda each: each.due)
        started, before = clock.now(), incumbent.cost.total
        # Paid in advance, so that other threads choose differently meanwhile.
        polisher.due += 1 / polisher.share
        self._attempt(polisher.name, polisher.search, rng)
        clock.charge(1e-3)
        seconds = clock.now() - started + 1e-6
        gain = (
            abs(before - incumbent.cost.total) if incumbent.best.found_by == polisher.name else 0.0
        )
        polisher.gain_rate += (gain / seconds - polisher.gain_rate) * (1 - 0.5**seconds)
        leads = 0 < polisher.gain_rate == max(each.gain_rate for each in able)
        polisher.due += (seconds / (LEADER_SHARE_FACTOR if leads else 1) - 1) / polisher.share
        return True

    def _attempt(self, name: str, search: Search, rng: Generator) -> None:
        """Run a part, and drop it for good if it fails."""
        if name in self._parts and not self._incumbent.attempt(name, partial(search, rng)):
            self._parts.discard(name)

    def _pack_first(self, rng: Generator) -> None:
        left = self._clock.remaining()
        # Polishing pays only after a few seconds of patterns, but a hurried rounding needs mending.
        self._pack(rng, max(0.4 * left, min(0.85 * left, 5.0)), coarse=left < 20)

    def _pack_again(self, rng: Generator) -> None:
        """What rounding loses varies widely by try."""
        self._pack(
            rng, min(0.8 * self._clock.remaining(), self._incumbent.parameters.repack_seconds)
        )

    def _pack(self, rng: Generator, seconds: float, *, coarse: bool = False) -> None:
        packed = (
            self._packer.pack_all(rng, seconds, coarse=coarse) if self._packer.suits_whole else None
        )
        if packed is not None and not self._incumbent.should_stop():
            # Its rounding is easy to mend, so it may overtake a layout that is better as yet.
            seconds = min(0.5 * self._clock.remaining(), 1.0)
            mend = partial(
                anneal, self._incumbent, seconds=seconds, steps_per_job=5000, start=packed
            )
            self._attempt("annealing", mend, rng)

    def _refine_bound(self, _: Generator) -> None:
        self._bounder.refine((0.5 if self._alone else 0.9) * self._clock.remaining())

    def _solve_exactly(self, _: Generator) -> None:
        if self._outlook is not None:
            workers = None if self._outlook == "aggregated" else 1
            exact.solve_exactly(
                self._incumbent, (0.5 if self._alone else 1) * self._clock.remaining(), workers
            )

    def _anneal_briefly(self, rng: Generator) -> None:
        anneal(self._incumbent, rng, 0.1 * self._clock.remaining(), 500)

    def _anneal_slowly(self, rng: Generator) -> None:
        incumbent, left = self._incumbent, self._clock.remaining()
        if incumbent.problem.max_moves < len(incumbent.problem.movable):
            anneal(incumbent, rng, 0.7 * left, 30_000, incumbent.parameters.warmest_with_moves)
        else:
            packing = self._packer.suits_whole and "patterns" in self._parts
            anneal(incumbent, rng, (0.3 if packing else 0.5) * left, 30_000)
