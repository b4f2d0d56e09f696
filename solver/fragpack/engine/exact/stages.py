"""Solving a whole problem level by level, each with the model that suits it."""

from functools import partial

from fragpack.engine.exact.aggregated.counts import CountedPacking
from fragpack.engine.exact.aggregated.flow import FlowPacking
from fragpack.engine.exact.aggregated.search import solve_aggregated
from fragpack.engine.exact.direct.search import solve_directly
from fragpack.engine.exact.errors import TooLargeError
from fragpack.engine.exact.level_run import LevelRun
from fragpack.engine.exact.model_size import most_aggregated_size, suits_aggregation, too_large
from fragpack.engine.solving.incumbent import Incumbent
from fragpack_heuristics.rules import Spread


class StageSearch:
    """A level that is not proved in its share of the time is kept as it is, and taken up again."""

    def __init__(self, incumbent: Incumbent, deadline: float, workers: int) -> None:
        self._incumbent, self._clock = incumbent, incumbent.clock
        self._deadline, self._workers = deadline, workers
        self._seconds = deadline - self._clock.now()
        self._exhausted: set[tuple[float, ...]] = set()
        """The values up to each level whose models have nothing more to give."""
        self._too_large_from = incumbent.problem.stage_count + 1
        """Each level's problem holds the jobs of those before it, so none is smaller."""
        self._outgrown: dict[type, int] = {}
        """The same, for each aggregated model."""

    def run(self) -> bool:
        """Return False if it ended for want of a model that is small enough."""
        levels = range(self._incumbent.problem.stage_count + 1)
        while waiting := [level for level in levels if self._is_open(level)]:
            for level in waiting:
                now = self._clock.now()
                if self._incumbent.should_stop() or now >= self._deadline:
                    return True
                share = 1 if level == waiting[-1] else self._incumbent.parameters.stage_share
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

    def _solve(self, level: int, deadline: float) -> None:
        incumbent, before = self._incumbent, self._known(level)[-1]
        if not before:
            incumbent.prove(0.0, level)
            return
        # Each is None if its model does not suit, and else whether that was solved to the end.
        finished = self._solve_aggregated(level, deadline, FlowPacking)
        if finished is None:
            finished = self._solve_directly(level, deadline, ordered=False)
        if finished is None:
            finished = self._solve_aggregated(level, deadline, CountedPacking)
        # Solved with the gap open: the best moves may have no order.
        if finished and len(incumbent.problem.movable) and not incumbent.is_closed(level):
            finished = self._solve_directly(level, deadline, ordered=True) is not False
        if finished is None:
            self._too_large_from = level
        # Weights are scaled to the starting value, so a far lower one deserves another try.
        elif finished and self._known(level)[-1] >= before / 2:
            self._exhausted.add(self._known(level))

    def _solve_directly(self, level: int, deadline: float, *, ordered: bool) -> bool | None:
        attempt = LevelRun(self._incumbent, level, deadline)
        if too_large(attempt.level.problem, self._seconds):
            return None
        return solve_directly(attempt, self._workers, ordered=ordered)

    def _solve_aggregated(
        self, level: int, deadline: float, kind: type[FlowPacking | CountedPacking]
    ) -> bool | None:
        incumbent, groups = self._incumbent, self._incumbent.problem.groups
        if level >= self._outgrown.get(kind, level + 1):
            return None
        is_total = level == incumbent.problem.stage_count
        scatters = is_total and groups.scatter_cost > 0 and Spread.NEAR in groups.kind
        # Without scatter the model is far easier, and its optimum is a good start and a bound.
        now, share = self._clock.now(), incumbent.parameters.stage_share if scatters else 1
        attempt = LevelRun(incumbent, level, now + share * (deadline - now), scatter=False)
        if not suits_aggregation(attempt.level.problem, incumbent.parameters):
            return None
        packing = partial(kind, most_size=most_aggregated_size(self._seconds))
        try:
            finished = solve_aggregated(attempt, packing, self._workers)
            if scatters and not attempt.is_closed():
                attempt = LevelRun(incumbent, level, deadline)
                finished = solve_aggregated(attempt, packing, self._workers)
        except TooLargeError:
            self._outgrown[kind] = level
            return None
        return finished
