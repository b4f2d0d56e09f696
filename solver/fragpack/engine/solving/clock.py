"""How long a solve may still run, and whether the caller has asked it to stop."""

import time
from collections.abc import Callable

from fragpack.model.options import Options

GRACE = 0.3


class Clock:
    """With a work limit this counts the work that searches report, in rough seconds, and not the
    time that passes. Whatever is decided by `now` and `remaining` then repeats exactly.
    """

    def __init__(
        self,
        options: Options,
        started: float | None = None,
        cancelled: Callable[[], bool] = lambda: False,
    ) -> None:
        self.options = options
        self.started = time.monotonic() if started is None else started
        self.reserve = 0.0
        """Seconds of the time limit that are kept for checking and returning the plan."""
        self._cancelled = cancelled
        self._halted: str | None = None
        self._work = 0.0

    @property
    def repeatable(self) -> bool:
        return self.options.work_limit is not None

    def elapsed(self) -> float:
        return time.monotonic() - self.started

    def now(self) -> float:
        return self._work if self.repeatable else self.elapsed()

    def remaining(self) -> float:
        if self.options.work_limit is not None:
            return self.options.work_limit - self._work
        return self.options.time_limit - self.reserve - self.elapsed()

    def charge(self, work: float) -> None:
        """Report work done, in rough seconds, counted from the input and never from a clock."""
        self._work += work

    def halt(self, reason: str) -> None:
        self._halted = self._halted or reason

    def halted(self) -> bool:
        """Whether the caller asked for a stop, which even greedy obeys."""
        return self._halted is not None or self._cancelled()

    def overdue(self) -> bool:
        """Whether even the tidying up after a search has to be cut short."""
        return self.halted() or (not self.repeatable and self.remaining() < -GRACE)

    def stop_reason(self) -> str | None:
        if self.halted():
            return self._halted or "cancelled"
        if self.remaining() <= 0:
            return "work_limit" if self.repeatable else "time_limit"
        return None
