"""Solving a whole problem level by level, each with the model that suits it."""

from fragpack.engine.exact.aggregated.graph import TooLargeError
from fragpack.engine.exact.aggregated.search import solve_aggregated
from fragpack.engine.exact.direct.search import solve_directly
from fragpack.engine.exact.level_run import LevelRun, is_closed
from fragpack.engine.exact.model_size import most_arcs, suits_aggregation, too_large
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

    def run(self) -> bool:
        """Return False if it ended for want of a model that is small enough."""
        levels = range(self._incumbent.problem.stage_count + 1)
        while waiting := [level for level in levels if self._is_open(level)]:
            for done, level in enumerate(waiting):
                now = self._clock.now()
                if self._incumbent.should_stop() or now >= self._deadline:
                    return True
                shares = min(len(waiting) - done, self._incumbent.parameters.stage_shares)
                if self._is_open(level):
                    self._solve(level, now + (self._deadline - now) / shares)
        return self._too_large_from == len(levels)

    def _known(self, level: int) -> tuple[float, ...]:
        return self._incumbent.cost.levels[: level + 1]

    def _is_open(self, level: int) -> bool:
        return (
            level < self._too_large_from
            and not is_closed(self._incumbent, level)
            and self._known(level) not in self._exhausted
        )

    def _solve(self, level: int, deadline: float) -> None:
        incumbent, before = self._incumbent, self._known(level)[-1]
        if not before:
            incumbent.prove(0.0, level)
            return
        finished = self._solve_aggregated(level, deadline)
        # Once a model is solved, an open gap means that the best moves have no order...
        for ordered in (False, True)[bool(finished) : 1 + bool(len(incumbent.problem.movable))]:
            if finished is False or is_closed(incumbent, level):
                return
            attempt = LevelRun(incumbent, level, deadline)
            if not too_large(attempt.level.problem, self._seconds):
                finished = solve_directly(attempt, self._workers, ordered=ordered)
        if finished is None:
            self._too_large_from = level
        # ...or that the weights, scaled to the starting value, were too coarse for a far lower one.
        elif finished and self._known(level)[-1] >= before / 2:
            self._exhausted.add(self._known(level))

    def _solve_aggregated(self, level: int, deadline: float) -> bool | None:
        """Whether the model was solved to the end; None if it does not suit."""
        incumbent, groups = self._incumbent, self._incumbent.problem.groups
        is_total, arcs = level == incumbent.problem.stage_count, most_arcs(self._seconds)
        scatters = is_total and groups.scatter_cost > 0 and Spread.NEAR in groups.kind
        # Without scatter the model is far easier, and its optimum is a good start and a bound.
        halfway = (self._clock.now() + deadline) / 2
        attempt = LevelRun(incumbent, level, halfway if scatters else deadline, scatter=False)
        if not suits_aggregation(attempt.level.problem, incumbent.parameters):
            return None
        try:
            finished = solve_aggregated(attempt, self._workers, arcs)
            if scatters and not attempt.is_closed():
                finished = solve_aggregated(
                    LevelRun(incumbent, level, deadline), self._workers, arcs
                )
        except TooLargeError:
            return None
        return finished
