"""Stopping a solver that runs outside Python."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

POLL_INTERVAL = 0.03


@contextmanager
def interrupting(
    interrupt: Callable[[], object], should_stop: Callable[[], bool]
) -> Iterator[None]:
    """While the block runs, call `interrupt` whenever `should_stop` holds."""
    finished = threading.Event()

    def watch() -> None:
        while not finished.wait(POLL_INTERVAL):
            if should_stop():
                interrupt()

    watcher = threading.Thread(target=watch, name="fragpack-watch", daemon=True)
    watcher.start()
    try:
        yield
    finally:
        finished.set()
        watcher.join()
