"""Several searches under one time limit."""

from collections.abc import Callable
from typing import TypeVar

from fragpack.engine.plans import CheckedPlan
from fragpack.engine.run import Run
from fragpack.engine.solving.solve import solve_in
from fragpack.model import Instance, Plan, Progress
from fragpack.model.workload import workload_types_of

_Result = TypeVar("_Result")


class Searcher:
    """Hands out what is left of the run's time limit. A work limit holds for each search."""

    def __init__(
        self,
        run: Run,
        instance: Instance,
        on_progress: Callable[[Progress], object] | None,
        closing_passes: int,
    ) -> None:
        """`closing_passes` plans are still compiled and checked once the time is up."""
        self.run, self.parameters = run, run.parameters.defrag
        self._on_progress, self._passes_to_keep = on_progress, closing_passes
        self._pass_seconds = 0.0
        self._types = workload_types_of(instance)
        """Learned once, and from the instance as it was given."""

    def has_time(self) -> bool:
        """Whether a further search of the whole instance could do more than greedy does."""
        run = self.run
        return not run.halted() and (run.repeatable or run.remaining() >= self._pass_seconds)

    def gives_up(self) -> bool:
        """Whether the run is halted, and even greedy would keep the user waiting."""
        return self.run.halted() and self._pass_seconds > self.parameters.quick_pass_seconds

    def part(self, share: float) -> Run:
        return self.run.part(time_limit=max(self.run.remaining(), 0.0) * share)

    def finishing(self, step: Callable[[], _Result]) -> _Result:
        """Ctrl-C during the step halts the run, and loses nothing."""
        return self.run.watch(step, lambda: None)

    def cut_short(self, earlier: Plan) -> dict[str, object]:
        """The record of a plan that there was no time to search for."""
        return {"stop_reason": self.run.stop_reason() or "time_limit", "warnings": earlier.warnings}

    def solve(self, instance: Instance, share: float, start: Plan | None = None) -> CheckedPlan:
        """Search for this share of the remaining time; after an interruption, only greedily."""
        run = self.run
        if run.halted():
            part = Run(run.options.model_copy(update={"method": "greedy"}))
        else:
            part = self.part(share)
        if instance.workload_types is None:
            instance = instance.model_copy(update={"workload_types": self._types})
        if start is not None and start.found_by == "greedy" and not start.moves:
            start = None  # The search begins there anyway, and reading a plan takes time.
        found = solve_in(part, instance, start, self._on_progress)
        if part.stop_reason() == "interrupted":
            run.halt("interrupted")
        if not self._pass_seconds:  # The first search shows how long a pass takes.
            self._pass_seconds = run.parameters.finishing.whole_pass * part.preparation
            run.keep(self._passes_to_keep * self._pass_seconds)
        return found
