"""Solving a whole problem level by level, each with the first model that supports it."""

import math

from fragpack.engine.exact.level import Level
from fragpack.engine.exact.models import MODELS, ExactModel, OrderedModel
from fragpack.engine.incumbent import Incumbent
from fragpack.engine.solvers.errors import TooLargeError


def solve_exactly(
    incumbent: Incumbent, seconds: float = math.inf, workers: int | None = None
) -> bool:
    """Improve the incumbent's layout and bounds. False if some level is too large for any model."""
    run = incumbent.run
    search = _StageSearch(incumbent, min(seconds, run.remaining()), workers or run.options.threads)
    return search.solve_levels()


class _StageSearch:
    """A level that is not proved in its share of the time is kept as it is, and taken up again."""

    def __init__(self, incumbent: Incumbent, seconds: float, workers: int) -> None:
        self._incumbent, self._run, self._workers = incumbent, incumbent.run, workers
        self._parameters = parameters = incumbent.run.parameters.exact
        self._deadline = self._run.now() + seconds
        self._models = [MODELS[name](parameters, seconds) for name in parameters.models]
        self._ordered = OrderedModel(parameters, seconds)
        self._exhausted: set[tuple[float, ...]] = set()
        """The values up to each level whose models have nothing more to give."""
        self._too_large_from = incumbent.problem.stage_count + 1
        """Each level's problem holds the jobs of those before it, so none is smaller."""
        self._outgrown_at: dict[ExactModel, int] = {}
        """The same, for a model that proved too large only as it was built."""

    def solve_levels(self) -> bool:
        levels = range(self._incumbent.problem.stage_count + 1)
        while waiting := [level for level in levels if self._is_open(level)]:
            for level in waiting:
                now = self._run.now()
                if self._incumbent.should_stop() or now >= self._deadline:
                    return True
                share = 1 if level == waiting[-1] else self._parameters.stage_share
                if self._is_open(level):
                    self._solve(level, now + share * (self._deadline - now))
        return self._too_large_from == len(levels)

    def _known(self, level: int) -> tuple[float, ...]:
        return self._incumbent.cost.levels[: level + 1]

    def _is_open(self, level: int) -> bool:
        return (
            level < self._too_large_from
            and not self._incumbent.is_closed(level)
            and self._known(level) not in self._exhausted
        )

    def _supports(self, model: ExactModel, level: int) -> bool:
        if level >= self._outgrown_at.get(model, math.inf):
            return False
        return model.supports(Level.of(self._incumbent, level).problem)

    def _solve(self, level: int, deadline: float) -> None:
        incumbent, before = self._incumbent, self._known(level)[-1]
        if not before:
            incumbent.prove(0.0, level)
            return
        try:
            solved = self._solve_by_first_model(level, deadline)
        except TooLargeError:
            self._too_large_from = level
            return
        # Solved with the gap open: the best moves may have no order.
        unordered = solved and len(incumbent.problem.movable) and not incumbent.is_closed(level)
        if (
            unordered
            and "direct" in self._parameters.models
            and self._supports(self._ordered, level)
        ):
            solved = self._ordered.solve(incumbent, level, deadline, self._workers)
        # Weights are scaled to the starting value, so a far lower one deserves another try.
        if solved and self._known(level)[-1] >= before / 2:
            self._exhausted.add(self._known(level))

    def _solve_by_first_model(self, level: int, deadline: float) -> bool:
        for model in self._models:
            if self._supports(model, level):
                try:
                    return model.solve(self._incumbent, level, deadline, self._workers)
                except TooLargeError:
                    self._outgrown_at[model] = level
        raise TooLargeError
