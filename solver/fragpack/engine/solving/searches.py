"""The searches of `auto`. Each says which problems it supports, and how long it runs."""

import threading
from abc import ABC, abstractmethod
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.random import Generator

from fragpack.engine.exact.models import direct_size, is_large_fleet, is_tiny
from fragpack.engine.exact.stages import solve_exactly
from fragpack.engine.incumbent import Incumbent
from fragpack.engine.searches.cooling import anneal
from fragpack.engine.searches.packing import Packer
from fragpack.engine.searches.rechoosing import rounded_choices
from fragpack.engine.searches.tightening import Tightener
from fragpack_heuristics.arrays import NONE
from fragpack_heuristics.draining import drained
from fragpack_heuristics.greedy import greedy_layout
from fragpack_heuristics.problem import Layout

if TYPE_CHECKING:
    from fragpack.engine.bounds.bounder import Bounder


class Workshop:
    """What the searches of one solve share, beside the incumbent."""

    def __init__(self, incumbent: Incumbent) -> None:
        self.incumbent, self.packer = incumbent, Packer(incumbent)
        self.tightener = Tightener(incumbent)
        self.dropped = set(incumbent.run.parameters.portfolio.left_out)
        """The parts that are left out, or have failed."""
        self._loading = threading.Lock()
        self._bounder: Bounder | None = None

    @property
    def bounder(self) -> "Bounder":
        """Loaded by the thread that first needs it, so that no search waits for OR-Tools."""
        from fragpack.engine.bounds.bounder import Bounder

        with self._loading:
            self._bounder = self._bounder or Bounder(self.incumbent)
        return self._bounder


class Search(ABC):
    """Offers layouts or bounds to the incumbent."""

    part: str
    """What an ablation leaves out together, and what is dropped together if one of them fails."""

    def __init__(self, workshop: Workshop) -> None:
        self.workshop, self.incumbent = workshop, workshop.incumbent
        self.problem, self.run = self.incumbent.problem, self.incumbent.run
        self.parameters = self.run.parameters.portfolio

    def supports(self) -> bool:
        """Whether it can help on the problem."""
        return True

    @abstractmethod
    def search(self, rng: Generator) -> None: ...

    def is_available(self) -> bool:
        return self.part not in self.workshop.dropped and self.supports()

    def attempt(self, rng: Generator) -> None:
        if self.is_available() and not self.run.attempt(self.part, lambda: self.search(rng)):
            self.workshop.dropped.add(self.part)

    def share_of_time(self, share: float, most: float = np.inf) -> float:
        return min(share * self.run.remaining(), most)

    def share_unless_alone(self, share: float) -> float:
        alone = self.run.options.threads == 1
        return self.share_of_time(self.parameters.share_on_one_thread if alone else share)


class GangsFirst(Search):
    """Greedy with each rank's gangs first. The other searches then keep them placed."""

    part = "groups-first"

    def supports(self) -> bool:
        loose = self.problem.loose_jobs[self.problem.batch]
        return bool(loose.any() and not loose.all())

    def search(self, rng: Generator) -> None:
        problem, batch, should_stop = self.problem, self.problem.batch, self.incumbent.should_stop
        if not should_stop():
            stage = np.where(problem.jobs.stage == NONE, problem.stage_count, problem.jobs.stage)
            order = batch[np.lexsort((problem.loose_jobs[batch], stage[batch]))]
            self.incumbent.offer(greedy_layout(problem, None, should_stop, order=order), self.part)


class Draining(Search):
    """A first use of the budget of moves."""

    part = "annealing"

    def supports(self) -> bool:
        return len(self.problem.movable) > 0

    def search(self, rng: Generator) -> None:
        incumbent = self.incumbent
        deadline = self.run.now() + self.share_of_time(self.parameters.draining_share)

        def should_stop() -> bool:
            return incumbent.should_stop() or self.run.now() > deadline

        incumbent.offer(drained(self.problem, incumbent.layout, should_stop), "draining")


class TinyModel(Search):
    """A proof at once makes every other search needless."""

    part = "cpsat"

    def supports(self) -> bool:
        return is_tiny(self.problem, self.run.parameters.exact)

    def search(self, rng: Generator) -> None:
        share, most = self.parameters.tiny_model_share, self.parameters.tiny_model_seconds
        solve_exactly(self.incumbent, self.share_of_time(share, most))


class ExactModels(Search):
    part = "cpsat"

    @cached_property
    def leads(self) -> bool:
        """Whether it is the most promising search, and so goes first and gets all workers."""
        return is_large_fleet(self.problem, self.run.parameters.exact)

    def supports(self) -> bool:
        parameters = self.run.parameters.exact
        return self.leads or direct_size(self.problem, parameters) <= parameters.small_size

    def search(self, rng: Generator) -> None:
        solve_exactly(self.incumbent, self.share_unless_alone(1.0), None if self.leads else 1)


class QuickBound(Search):
    part = "bound"

    def search(self, rng: Generator) -> None:
        self.workshop.bounder.prove_quickly()


class FinerBound(Search):
    part = "bound"

    def search(self, rng: Generator) -> None:
        self.workshop.bounder.refine(self.share_unless_alone(self.parameters.bounding_share))


class FirstPacking(Search):
    """Patterns for the whole batch."""

    part = "patterns"

    def supports(self) -> bool:
        return self.workshop.packer.supports_whole

    def search(self, rng: Generator) -> None:
        parameters, (least, most) = self.parameters, self.parameters.packing_shares
        seconds = max(
            self.share_of_time(least), self.share_of_time(most, parameters.packing_seconds)
        )
        is_short = self.run.remaining() < parameters.coarse_below_seconds
        self._pack(rng, seconds, parameters.coarse_shapes if is_short else None)

    def _pack(self, rng: Generator, seconds: float, shapes: int | None) -> None:
        packed = self.workshop.packer.pack_all(rng, seconds, shapes=shapes)
        if packed is not None and not self.incumbent.should_stop():
            Mending(self.workshop, packed).attempt(rng)


class Sketch(FirstPacking):
    """With few shapes the master converges in a moment, and is often nearly as good."""

    def supports(self) -> bool:
        is_large = self.problem.machine_count > self.run.parameters.patterns.most_freed
        has_many = len(self.problem.shapes) > 2 * self.parameters.sketch_shapes
        is_plain = not len(self.problem.running) and self.run.options.threads > 1
        return is_large and has_many and is_plain and super().supports()

    def search(self, rng: Generator) -> None:
        seconds = self.share_of_time(self.parameters.sketch_share, self.parameters.sketch_seconds)
        self.workshop.packer.pack_all(rng, seconds, shapes=self.parameters.sketch_shapes)


class Repacking(FirstPacking):
    """What rounding loses varies widely by try."""

    def supports(self) -> bool:
        larger_than_a_region = self.problem.machine_count > self.run.parameters.patterns.most_freed
        return larger_than_a_region and super().supports()

    def search(self, rng: Generator) -> None:
        share, most = self.parameters.repacking_share, self.parameters.repacking_seconds
        self._pack(rng, self.share_of_time(share, most), None)


class RegionPacking(Search):
    part = "patterns"

    def supports(self) -> bool:
        return self.workshop.packer.supports_regions

    def search(self, rng: Generator) -> None:
        self.workshop.packer.pack_region(rng)


class ZonePacking(Search):
    part = "patterns"

    def supports(self) -> bool:
        return self.workshop.packer.supports_zones

    def search(self, rng: Generator) -> None:
        share, most = self.parameters.zone_share, self.parameters.zone_seconds
        self.workshop.packer.pack_zone(rng, self.share_of_time(share, most))


class Rechoosing(Search):
    """Patterns for the shapes that a bound's relaxation chooses, with all needs in view."""

    part = "patterns"

    def supports(self) -> bool:
        return self.incumbent.option_shares is not None and self.workshop.packer.supports_whole

    def search(self, rng: Generator) -> None:
        problem, incumbent, shares = self.problem, self.incumbent, self.incumbent.option_shares
        assert shares is not None
        chosen, start = rounded_choices(problem, shares), incumbent.layout.copy()
        reopened = problem.is_alternative & (problem.party >= len(problem.groups))
        start.machine[reopened & ~problem.may_justify] = NONE
        order = problem.batch[chosen[problem.batch]]
        start = greedy_layout(problem, start, incumbent.should_stop, order=order)
        seconds = self.share_of_time(
            self.parameters.rechoosing_share, self.parameters.repacking_seconds
        )
        chosen = (chosen | (start.machine != NONE)) & (
            (problem.jobs.group == NONE) | ~problem.is_alternative
        )
        packed = self.workshop.packer.pack_all(rng, seconds, start=(start, chosen))
        if not incumbent.should_stop():
            Mending(
                self.workshop, greedy_layout(problem, packed or start, self.run.overdue)
            ).attempt(rng)


class Mending(Search):
    """A rounding is easy to mend, so it may overtake a layout that is better as yet."""

    part = "annealing"

    def __init__(self, workshop: Workshop, rounded: Layout) -> None:
        super().__init__(workshop)
        self._rounded = rounded

    def search(self, rng: Generator) -> None:
        parameters = self.parameters
        seconds = self.share_of_time(parameters.mending_share, parameters.mending_seconds)
        anneal(self.incumbent, rng, seconds, parameters.mending_steps_per_job, start=self._rounded)


class Tightening(Search):
    """Emptying machines, and forcing in jobs that are left out, through overfull machines."""

    part = "tightening"

    def search(self, rng: Generator) -> None:
        self.workshop.tightener.tighten(rng, self.parameters.tightening_seconds)


class FirstTightening(Tightening):
    """For as long as it gains. Where jobs are alike, patterns get further, and sooner."""

    def supports(self) -> bool:
        return len(self.problem.shapes) > self.parameters.unlike_share * len(self.problem.jobs)

    def search(self, rng: Generator) -> None:
        seconds = self.share_of_time(self.parameters.first_tightening_share)
        # With no fragmentation to lower, the other searches have little to add.
        is_main = self.run.options.threads > 1 and not self.problem.estimator.stranded_cost.any()
        patience = np.inf if is_main else self.parameters.first_tightening_patience
        self.workshop.tightener.tighten(rng, seconds, patience)


class BriefAnnealing(Search):
    part = "annealing"

    def search(self, rng: Generator) -> None:
        seconds = self.share_of_time(self.parameters.brief_annealing_share)
        anneal(self.incumbent, rng, seconds, self.parameters.brief_steps_per_job)


class SlowAnnealing(Search):
    part = "annealing"

    def search(self, rng: Generator) -> None:
        parameters, warmest = self.parameters, None
        if self.problem.rations_moves:
            share = parameters.slow_share_with_rationed_moves
            warmest = self.run.parameters.annealing.warmest_with_moves
        elif FirstPacking(self.workshop).is_available():
            share = parameters.slow_share_beside_patterns
        else:
            share = parameters.slow_annealing_share
        seconds = self.share_of_time(share)
        anneal(self.incumbent, rng, seconds, parameters.slow_steps_per_job, warmest)


class Reheating(Search):
    """Annealing again from a random temperature: the lower, the more of the layout is kept."""

    part = "annealing"

    def search(self, rng: Generator) -> None:
        parameters = self.run.parameters.annealing
        steps_per_job = 10 ** rng.uniform(*parameters.reheat_steps_per_job)
        warmest = 10 ** rng.uniform(*parameters.reheat_temperatures)
        anneal(self.incumbent, rng, parameters.reheat_seconds, steps_per_job, warmest)
