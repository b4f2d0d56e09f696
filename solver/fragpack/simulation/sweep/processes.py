"""An executor of local processes.

`ProcessPoolExecutor` imports the caller's script again in each worker, and fails every pending call
once one worker dies. Loky's processes avoid the first, and Pebble's pool the second.
"""

import multiprocessing
import os
import signal
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor, Future
from typing import Any

from loky.backend import get_context
from pebble import ProcessPool


class Processes(Executor):
    """Workers that are replaced if they die, and that end at once on shutdown."""

    def __init__(self, count: int) -> None:
        self._pool = ProcessPool(count, initializer=_prepare_worker, context=get_context("loky"))
        self._futures: list[Future[Any]] = []
        # A daemon may have no children, lest they outlive it. These end when their pipe closes.
        self._caller = multiprocessing.current_process()
        self._was_daemon, self._caller.daemon = self._caller.daemon, False

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        self._futures.append(future := self._pool.schedule(fn, args, kwargs))
        future.add_done_callback(self._cancel_all_if_broken)
        return future

    def _cancel_all_if_broken(self, ended: Future[Any]) -> None:
        """When no worker can start, Pebble gives up and leaves its queue unanswered."""
        if not ended.cancelled() and isinstance(ended.exception(), BrokenExecutor):
            while self._futures:
                self._futures.pop().cancel()

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._pool.stop()  # type: ignore[no-untyped-call]
        self._pool.join()
        self._caller.daemon = self._was_daemon


def _prepare_worker() -> None:
    # Pebble's handler could not run until a solver outside Python had returned.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if hasattr(os, "setsid"):
        os.setsid()  # A signal to the whole process group is for the caller to handle.
