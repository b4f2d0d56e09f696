"""Several searches under one time limit."""

import threading
import time
from collections.abc import Callable

from fragpack.engine.solving.solve import solve_with
from fragpack.model import Instance, Plan, Progress
from fragpack.model.options import Options

_SUMMING_UP_FACTOR = 2


class Searcher:
    """Hands out what is left of the time limit. A work limit holds for each search by itself."""

    def __init__(
        self,
        options: Options,
        on_progress: Callable[[Progress], object] | None,
        cancel: threading.Event | None,
    ) -> None:
        self._options, self._on_progress, self._cancel = options, on_progress, cancel
        self._started = time.monotonic()
        self._deadline = self._started + options.time_limit
        self.interrupted = False

    def reserve_for(self, plans: int) -> None:
        """Keep time for summing up so many plans, judged by how long preparing has taken."""
        self._deadline -= _SUMMING_UP_FACTOR * plans * (time.monotonic() - self._started)

    def solve(self, instance: Instance, share: float, start: Plan | None = None) -> Plan:
        """Search for this share of the remaining time; after an interruption, only greedily."""
        started = time.monotonic()
        limits: dict[str, object] = {"time_limit": max(0.0, self._deadline - started) * share}
        self.interrupted |= self._cancel is not None and self._cancel.is_set()
        if self.interrupted:
            limits["method"] = "greedy"
        options = self._options.model_copy(update=limits)
        cancel = None if self.interrupted else self._cancel
        plan = solve_with(instance, options, started, start, self._on_progress, cancel)
        self.interrupted |= plan.stop_reason in ("interrupted", "cancelled")
        return plan
