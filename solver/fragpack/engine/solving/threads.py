"""Running a function on a thread of its own."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

from fragpack.engine.solving.clock import Clock

PROGRESS_INTERVAL = 0.1

_Result = TypeVar("_Result")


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


def watched(work: Callable[[], _Result], clock: Clock, report: Callable[[], object]) -> _Result:
    """The work gets a thread of its own, so that Ctrl-C finds this one only waiting."""
    search = in_background(work)
    try:
        while not search.done():
            try:
                wait([search], PROGRESS_INTERVAL)
                report()
            except KeyboardInterrupt:
                clock.halt("interrupted")
    finally:
        clock.halt("cancelled")
        wait([search])
    return search.result()
