"""The models of the machines' room, and which problems each of them supports."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from fragpack.engine.exact.aggregated.rooms import has_whole_gpus
from fragpack.engine.incumbent import Incumbent
from fragpack.engine.solvers.errors import TooLargeError
from fragpack_heuristics.parameters import ExactParameters
from fragpack_heuristics.problem import Problem
from fragpack_heuristics.rules import SCATTERING

if TYPE_CHECKING:
    from fragpack.engine.exact.aggregated.counts import CountedPacking
    from fragpack.engine.exact.aggregated.flow import FlowPacking
    from fragpack.engine.exact.job_rules import JobRules
    from fragpack.engine.exact.packing import Packing

# About so many, each of which has a variable where an uncut slot has one.
_STARTS_OF_A_PROFILE = 4


class ExactModel(ABC):
    """For a search that has so many seconds in all."""

    def __init__(self, parameters: ExactParameters, seconds: float) -> None:
        self._parameters, self._seconds = parameters, seconds

    @abstractmethod
    def supports(self, problem: Problem) -> bool: ...

    @abstractmethod
    def solve(self, incumbent: Incumbent, level: int, deadline: float, workers: int) -> bool:
        """Return whether the model was solved to the end. May raise `TooLargeError`."""

    def _most_size(self, at_once: int, per_second: int) -> int:
        return int(min(self._parameters.largest_size, at_once + per_second * self._seconds))


class DirectModel(ExactModel):
    """Machine by machine and slot by slot, with the moves in no order."""

    orders_moves = False

    def supports(self, problem: Problem) -> bool:
        parameters = self._parameters
        most = self._most_size(parameters.direct_size_at_once, parameters.direct_size_per_second)
        return direct_size(problem, parameters) <= most

    def solve(self, incumbent: Incumbent, level: int, deadline: float, workers: int) -> bool:
        from fragpack.engine.exact.direct.packing import solve_directly
        from fragpack.engine.exact.formulation import LevelRun

        attempt = LevelRun(incumbent, level, deadline)
        return solve_directly(attempt, workers, ordered=self.orders_moves)


class OrderedModel(DirectModel):
    """The same with a turn for each move, which is far harder."""

    orders_moves = True


class AggregatedModel(ExactModel):
    """For whole GPUs and cut cards."""

    def supports(self, problem: Problem) -> bool:
        return suits_aggregation(problem, self._parameters)

    def solve(self, incumbent: Incumbent, level: int, deadline: float, workers: int) -> bool:
        from fragpack.engine.exact.aggregated.cards import CardPacking
        from fragpack.engine.exact.aggregated.pools import needs_own_pool

        parameters, problem = self._parameters, incumbent.problem
        most = self._most_size(
            parameters.aggregated_size_at_once, parameters.aggregated_size_per_second
        )
        uncut = partial(self._packing(), most_size=most)
        if not problem.machines.cut.size:
            return self._solve_with(uncut, incumbent, level, deadline, workers)
        # Pooled, the model is small and gives a bound. Where that is not met, some machines part.
        apart = needs_own_pool(problem)
        pooled = partial(CardPacking, uncut=uncut, apart=apart & False, most_size=most)
        solved = self._solve_with(pooled, incumbent, level, deadline, workers)
        if solved and apart.any() and not incumbent.is_closed(level):
            parted = partial(pooled, apart=apart)
            with suppress(TooLargeError):
                return self._solve_with(parted, incumbent, level, deadline, workers)
        return solved

    def _solve_with(
        self,
        packing: "Callable[[JobRules], Packing]",
        incumbent: Incumbent,
        level: int,
        deadline: float,
        workers: int,
    ) -> bool:
        from fragpack.engine.exact.aggregated.search import solve_aggregated
        from fragpack.engine.exact.formulation import LevelRun

        parameters, groups = self._parameters, incumbent.problem.groups
        is_total = level == incumbent.problem.stage_count
        if is_total and groups.scatter_cost > 0 and np.isin(groups.kind, SCATTERING).any():
            # Without scatter the model is far easier, and its optimum is a good start and a bound.
            now = incumbent.run.now()
            sooner = now + parameters.stage_share * (deadline - now)
            attempt = LevelRun(incumbent, level, sooner, scatter=False)
            solved = solve_aggregated(attempt, packing, workers)
            if attempt.is_closed():
                return solved
        return solve_aggregated(LevelRun(incumbent, level, deadline), packing, workers)

    @abstractmethod
    def _packing(self) -> "type[FlowPacking | CountedPacking]": ...


class FlowModel(AggregatedModel):
    """Machines as paths through a graph of rooms."""

    def _packing(self) -> "type[FlowPacking]":
        from fragpack.engine.exact.aggregated.flow import FlowPacking

        return FlowPacking


class CountedModel(AggregatedModel):
    """Items counted machine by machine, without fragmentation."""

    def _packing(self) -> "type[CountedPacking]":
        from fragpack.engine.exact.aggregated.counts import CountedPacking

        return CountedPacking


MODELS: dict[str, type[ExactModel]] = {
    "flow": FlowModel,
    "direct": DirectModel,
    "counted": CountedModel,
}


def is_tiny(problem: Problem, parameters: ExactParameters) -> bool:
    """Whether the direct model is likely to be proved at once."""
    return direct_size(problem, parameters) <= parameters.tiny_size


def is_large_fleet(problem: Problem, parameters: ExactParameters) -> bool:
    """Whether an aggregated model is the best hope of a proof."""
    return not is_tiny(problem, parameters) and suits_aggregation(problem, parameters)


def suits_aggregation(problem: Problem, parameters: ExactParameters) -> bool:
    """Tiny problems with moves or cut cards go to the direct model, which relaxes nothing."""
    if (len(problem.movable) or problem.machines.cut.size) and is_tiny(problem, parameters):
        return False
    shapes = len(problem.shapes)
    return (
        shapes <= parameters.most_aggregated_shapes
        and shapes * problem.machine_count <= parameters.most_aggregated_pairs
        and has_whole_gpus(problem)
    )


def direct_size(problem: Problem, parameters: ExactParameters) -> int:
    """Roughly the number of variables of the direct model, erring on the high side."""
    shapes = np.unique(problem.jobs.shape[problem.batch])
    sizes = len(np.unique(problem.shapes.gpu_size[shapes]))
    estimator, movable = problem.estimator, len(problem.movable)
    thresholds = len(estimator.unit_steps) + len(estimator.wide_counts)
    arcs = min(sizes**2, parameters.most_arcs_per_slot)
    per_slot = 1 + max(sizes + movable + 2 * thresholds, arcs)
    per_machine = 1 + len(shapes) + movable + len(problem.groups) + 2 * len(estimator.workload)
    slots = int(problem.machines.open_slots.sum())
    slots += (_STARTS_OF_A_PROFILE - 1) * int(np.count_nonzero(problem.machines.cut))
    # Jobs are merged into counts, but reading a solution back still takes time for each.
    return problem.machine_count * per_machine + slots * per_slot + len(problem.jobs)
