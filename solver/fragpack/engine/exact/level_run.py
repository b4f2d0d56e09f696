"""One try at one level: what its models get from the incumbent, and what they give back."""

from collections.abc import Callable, Iterator

from fragpack.engine.exact.cohorts import Cohorts
from fragpack.engine.exact.formulation import Formulation
from fragpack.engine.exact.job_rules import JobRules
from fragpack.engine.exact.level import Level
from fragpack.engine.exact.packing import Packing
from fragpack.engine.exact.terms import Values
from fragpack.engine.solving.incumbent import Incumbent


class LevelRun:
    """It starts from the best layout. `deadline` is on the incumbent's clock."""

    def __init__(
        self, incumbent: Incumbent, index: int, deadline: float, *, scatter: bool = True
    ) -> None:
        self.incumbent, self.clock, self.deadline = incumbent, incumbent.clock, deadline
        best = incumbent.best
        known = best.cost.levels[: index + 1]
        self.level = Level(incumbent.problem, best.layout, known, scatter=scatter)

    def seconds_left(self) -> float:
        return self.deadline - self.clock.now()

    def is_closed(self) -> bool:
        return self.incumbent.is_closed(self.level.index)

    def should_stop(self) -> bool:
        return self.incumbent.should_stop() or self.seconds_left() <= 0 or self.is_closed()

    def built(
        self,
        packing: Callable[[JobRules], Packing],
        *,
        merge_running: bool,
        fewest_moves: bool,
        ordered: bool = False,
    ) -> Formulation | None:
        """None if it was time to stop first."""
        cohorts = Cohorts(self.level.problem, merge_running=merge_running, ordered=ordered)
        if not self._completes(cohorts.build()):
            return None
        formulation = Formulation(cohorts, self.level.start, packing)
        steps = formulation.build(self.level.known, fewest_moves=fewest_moves)
        return formulation if self._completes(steps) else None

    def _completes(self, steps: Iterator[None]) -> bool:
        return not any(not at % 4 and self.should_stop() for at, _ in enumerate(steps))

    def offer(self, formulation: Formulation, value: Values) -> list[int]:
        """Offer a solution. Return the jobs whose moves could not be ordered."""
        layout, stuck = formulation.layout(value)
        if layout is not None:
            self.incumbent.offer(self.level.completed(layout), "cpsat")
        return stuck

    def prove(self, bound: float) -> None:
        self.incumbent.prove(bound, self.level.index, self.level.known[:-1])
