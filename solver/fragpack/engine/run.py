"""One call to the engine: its options, its clock, its threads, and what went wrong."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from typing import TypeVar

import numpy as np

from fragpack.model.options import Options
from fragpack_heuristics.parameters import SearchParameters

PROGRESS_INTERVAL = 0.1
POLL_INTERVAL = 0.03
RAISE_FAULTS = "FRAGPACK_RAISE_FAULTS"
"""With this environment variable set, a fault raises instead of becoming a warning."""

_Result = TypeVar("_Result")

log = logging.getLogger(__name__)


class FaultError(RuntimeError):
    """A fault in fragpack or a solver, and never in the input."""


class Run:
    """With a work limit, the clock counts the work that searches report, in rough seconds.

    Whatever is decided by `now` and `remaining` then repeats exactly.
    """

    def __init__(
        self,
        options: Options,
        cancel: threading.Event | None = None,
        *,
        started: float | None = None,
        parameters: SearchParameters | None = None,
    ) -> None:
        """The time limit counts from `started` on the monotonic clock; by default from now."""
        self.options, self.parameters = options, parameters or SearchParameters()
        self.warnings: list[str] = []
        self.preparation = 0.0
        """The seconds that the last `preparing` block took."""
        self._started = time.monotonic() if started is None else started
        self._cancelled: Callable[[], bool] = (cancel or threading.Event()).is_set
        self._whole: Run | None = None
        self._halted: str | None = None
        self._work = self._kept = 0.0

    def part(
        self,
        *,
        until: Callable[[], bool] = lambda: False,
        parameters: SearchParameters | None = None,
        **options: object,
    ) -> "Run":
        """A run that starts now, with some options changed and a clock of its own.

        It halts when this one does, or once `until` holds. Its warnings are this one's too.
        """
        part = Run(
            self.options.model_copy(update=options), parameters=parameters or self.parameters
        )
        part._whole, part._cancelled = self, lambda: self.halted() or until()
        return part

    def generators(self) -> "list[np.random.Generator]":
        """One for each thread."""
        seeds = np.random.SeedSequence(self.options.seed).spawn(self.options.threads)
        return [np.random.default_rng(seed) for seed in seeds]

    # The clock.

    @property
    def repeatable(self) -> bool:
        return self.options.work_limit is not None

    def elapsed(self) -> float:
        return time.monotonic() - self._started

    def now(self) -> float:
        return self._work if self.repeatable else self.elapsed()

    def remaining(self) -> float:
        if self.options.work_limit is not None:
            return self.options.work_limit - self._work
        return self.options.time_limit - self._kept - self.elapsed()

    def charge(self, work: float) -> None:
        """Report work done, in rough seconds, counted from the input and never from a clock."""
        self._work += work

    def keep(self, seconds: float) -> None:
        """Keep so much more of the time limit for what follows the search."""
        self._kept += seconds

    @contextmanager
    def preparing(self, finishing_factor: float) -> Iterator[None]:
        """Time reading or compiling, and keep that many times as long for finishing."""
        started = time.thread_time()
        yield
        self.preparation = time.thread_time() - started
        self.keep(finishing_factor * self.preparation)

    # Stopping.

    def halt(self, reason: str) -> None:
        self._halted = self._halted or reason

    def halted(self) -> bool:
        """Whether the caller asked for a stop, which even greedy obeys."""
        return self._halted is not None or self._cancelled()

    def overdue(self) -> bool:
        """Whether even the tidying up after a search has to be cut short."""
        late = not self.repeatable and self.remaining() < -self.parameters.finishing.grace
        return late or self.halted()

    def should_stop(self) -> bool:
        return self.stop_reason() is not None

    def stop_reason(self) -> str | None:
        if self.halted():
            return self._halted or "cancelled"
        if self.remaining() <= 0:
            return "work_limit" if self.repeatable else "time_limit"
        return None

    def watch(self, work: Callable[[], _Result], report: Callable[[], object]) -> _Result:
        """Do the work on a thread of its own, so that Ctrl-C finds this one only waiting."""
        search = in_background(work)
        try:
            while not search.done():
                try:
                    wait([search], PROGRESS_INTERVAL)
                    report()
                except KeyboardInterrupt:
                    self.halt("interrupted")
        except BaseException:
            self.halt("cancelled")
            wait([search])
            raise
        return search.result()

    # What went wrong.

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)
        if self._whole is not None:
            self._whole.warn(message)

    def fault(self, message: str) -> None:
        """Report a fault of fragpack's own. Users still get a checked plan, but a test fails."""
        if os.environ.get(RAISE_FAULTS):
            raise FaultError(message)
        self.warn(message)

    def attempt(self, name: str, search: Callable[[], object]) -> bool:
        """Run a search. If it fails, report that, keep what was found, and return False."""
        try:
            search()
        except Exception as error:
            log.info("%s failed", name, exc_info=True)
            self.fault(f"{name} failed: {type(error).__name__}: {error}")
            return False
        return True


def in_background(function: Callable[[], _Result]) -> Future[_Result]:
    """Unlike an executor, this also works once the program's main thread has ended."""
    future: Future[_Result] = Future()

    def run() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name="fragpack").start()
    return future


def side_by_side(functions: list[Callable[[], object]]) -> None:
    """Give each a thread, and wait for them all."""
    for thread in wait(list(map(in_background, functions))).done:
        thread.result()


@contextmanager
def interrupting(
    interrupt: Callable[[], object], should_stop: Callable[[], bool]
) -> Iterator[None]:
    """While the block runs a solver outside Python, call `interrupt` whenever it should stop."""
    finished = threading.Event()

    def poll() -> None:
        while not finished.wait(POLL_INTERVAL):
            if should_stop():
                interrupt()

    poller = threading.Thread(target=poll, name="fragpack-watch", daemon=True)
    poller.start()
    try:
        yield
    finally:
        finished.set()
        poller.join()
