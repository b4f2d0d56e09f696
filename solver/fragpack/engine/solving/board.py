"""What the methods of one search share: the best layout, the best bound, and the clock."""

import math
import threading
import time
from collections.abc import Callable

from fragpack.model import Progress
from fragpack.model.options import Options
from fragpack.model.plan import relative_gap
from fragpack_heuristics.problem import Layout, Problem, total

# Tighter than the checker's tolerance, so that rounding cannot turn "optimal" into a false claim.
CLOSED_GAP = 2e-7
GRACE = 0.3


class Board:
    """Methods read the best layout here, post better ones and bounds, and ask when to stop.

    With a work limit the clock counts the work that methods report, in rough seconds, and not
    the time that passes. Whatever is decided by `now` and `remaining` then repeats exactly.
    """

    def __init__(
        self,
        problem: Problem,
        options: Options,
        *,
        started: float | None = None,
        cancelled: Callable[[], bool] = lambda: False,
    ) -> None:
        self.problem, self.options = problem, options
        self.started = time.monotonic() if started is None else started
        self.reserve = 0.0
        """Seconds of the time limit that are kept for checking and returning the plan."""
        self.layout = Layout.untouched(problem)
        self.total = total(problem, self.layout)
        self.found_by = "none"
        self.bound: float | None = None
        self.history: list[Progress] = []
        self.warnings: list[str] = []
        self._cancelled = cancelled
        self._halted: str | None = None
        self._work = 0.0
        self._lock = threading.Lock()

    @property
    def repeatable(self) -> bool:
        return self.options.work_limit is not None

    def now(self) -> float:
        return self._work if self.repeatable else time.monotonic() - self.started

    def remaining(self) -> float:
        if self.options.work_limit is not None:
            return self.options.work_limit - self._work
        return self.options.time_limit - self.reserve - self.now()

    def charge(self, work: float) -> None:
        """Report work done, in rough seconds, counted from the input and never from a clock."""
        self._work += work

    def offer(self, layout: Layout, found_by: str, *, even_if_worse: bool = False) -> bool:
        """Keep a copy of a legal layout if it is the best so far."""
        value = total(self.problem, layout)
        with self._lock:
            if not (even_if_worse or self._improves(value, layout)):
                return False
            self.layout, self.total, self.found_by = layout.copy(), value, found_by
            self._record()
        return True

    def _improves(self, value: float, layout: Layout) -> bool:
        if not math.isclose(value, self.total, rel_tol=1e-12, abs_tol=1e-9):
            return value < self.total
        return len(layout.moved(self.problem)) < len(self.layout.moved(self.problem))

    def prove(self, bound: float) -> None:
        """Post a value that no legal layout of the whole problem can beat."""
        with self._lock:
            if self.bound is None or bound > self.bound:
                self.bound = bound
                self._record()

    def _record(self) -> None:
        self.history.append(self.progress())

    def progress(self) -> Progress:
        return Progress(
            seconds=time.monotonic() - self.started,
            total=self.total,
            lower_bound=None if self.bound is None else min(self.bound, self.total),
            found_by=self.found_by,
        )

    def halt(self, reason: str) -> None:
        self._halted = self._halted or reason

    def halted(self) -> bool:
        """Whether the caller asked for a stop, which even greedy obeys."""
        return self._halted is not None or self._cancelled()

    def overdue(self) -> bool:
        """Whether even the tidying up after a search has to be cut short."""
        return self.halted() or (not self.repeatable and self.remaining() < -self.reserve - GRACE)

    def stop_reason(self) -> str | None:
        """Why the search should end now, or None while it should go on."""
        if self.bound is not None and is_closed(self.total, self.bound):
            return "optimal"
        if self.halted():
            return self._halted or "cancelled"
        gap = relative_gap(self.total, self.bound)
        if gap is not None and gap <= self.options.gap_limit:
            return "gap_limit"
        if self.remaining() <= 0:
            return "work_limit" if self.repeatable else "time_limit"
        return None

    def should_stop(self) -> bool:
        return self.stop_reason() is not None

    def attempt(self, name: str, method: Callable[["Board"], object]) -> bool:
        """Run a method. If it fails, say so in the plan, keep what was found, and return False."""
        try:
            method(self)
        except Exception as error:
            self.warnings.append(f"{name} failed: {type(error).__name__}: {error}")
            return False
        return True


def is_closed(value: float, bound: float) -> bool:
    """Whether the bound proves the total optimal."""
    return value - bound <= CLOSED_GAP * max(1.0, value)
