"""Several searches under one time limit."""

from collections.abc import Callable

from fragpack.engine.plans import CheckedPlan
from fragpack.engine.run import Run
from fragpack.engine.solving.solve import solve_in
from fragpack.model import Instance, Plan, Progress
from fragpack.model.workload import workload_types_of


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
        self._types = workload_types_of(instance)
        """Learned once, and from the instance as it was given."""

    def solve(self, instance: Instance, share: float, start: Plan | None = None) -> CheckedPlan:
        """Search for this share of the remaining time; after an interruption, only greedily."""
        run = self.run
        if run.halted():
            part = Run(run.options.model_copy(update={"method": "greedy"}))
        else:
            part = run.part(time_limit=max(run.remaining(), 0.0) * share)
        if instance.workload_types is None:
            instance = instance.model_copy(update={"workload_types": self._types})
        if start is not None and start.found_by == "greedy" and not start.moves:
            start = None  # The search begins there anyway, and reading a plan takes time.
        found = solve_in(part, instance, start, self._on_progress)
        if found.plan.stop_reason == "interrupted":
            run.halt("interrupted")
        # The first search shows how long a pass takes.
        run.keep(self._passes_to_keep * run.parameters.finishing.whole_pass * part.preparation)
        self._passes_to_keep = 0
        return found
