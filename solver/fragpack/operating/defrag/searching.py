"""Several searches under one time limit."""

import threading
import time
from collections.abc import Callable

from fragpack.checker import Cluster
from fragpack.engine.solving.solve import solve_and_check
from fragpack.model import Instance, Plan, Progress
from fragpack.model.options import Options
from fragpack.model.workload import workload_types_of

# Compiling and checking take about this many times as long as reaching the first layout.
_PASS_FACTOR = 2


class Searcher:
    """Hands out what is left of the time limit. A work limit holds for each search by itself."""

    def __init__(
        self,
        instance: Instance,
        options: Options,
        on_progress: Callable[[Progress], object] | None,
        cancel: threading.Event | None,
    ) -> None:
        self._options, self._on_progress, self._cancel = options, on_progress, cancel
        self._deadline = time.monotonic() + options.time_limit
        self.interrupted = False
        self.closing_passes = 0
        """How often a plan is still compiled and checked once the time for searching is up."""
        self._pass_seconds = 0.0
        self._types = workload_types_of(instance)
        """Learned once, and from the instance as it was given."""

    def is_over(self) -> bool:
        """For work between the searches. Under a work limit, only a cancellation ends it."""
        late = self._options.work_limit is None and time.monotonic() > self._deadline
        return late or self.interrupted or (self._cancel is not None and self._cancel.is_set())

    def solve(self, instance: Instance, share: float, start: Plan | None = None) -> Plan:
        return self.solve_and_check(instance, share, start)[0]

    def solve_and_check(
        self, instance: Instance, share: float, start: Plan | None = None
    ) -> tuple[Plan, Cluster]:
        """Search for this share of the remaining time; after an interruption, only greedily."""
        started = time.monotonic()
        left = self._deadline - started - self.closing_passes * self._pass_seconds
        limits: dict[str, object] = {"time_limit": max(0.0, left) * share}
        self.interrupted |= self._cancel is not None and self._cancel.is_set()
        if self.interrupted:
            limits["method"] = "greedy"
        options = self._options.model_copy(update=limits)
        cancel = None if self.interrupted else self._cancel
        if instance.workload_types is None:
            instance = instance.model_copy(update={"workload_types": self._types})
        if start is not None and start.found_by == "greedy" and not start.moves:
            start = None  # The search begins there anyway, and reading a plan takes time.
        plan, cluster = solve_and_check(
            instance, options, started, start, self._on_progress, cancel
        )
        self.interrupted |= plan.stop_reason in ("interrupted", "cancelled")
        self._pass_seconds = self._pass_seconds or _PASS_FACTOR * plan.history[0].seconds
        return plan, cluster
