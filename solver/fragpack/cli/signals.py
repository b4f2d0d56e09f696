"""How the program takes SIGINT and SIGTERM. The library installs no handler."""

import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

# `timeout` signals the process and then its group, and the repeat would cut the clean-up short.
_REPEAT_SECONDS = 1.0


def interrupt_on_sigterm() -> None:
    """Make SIGTERM do what Ctrl-C does, unless the parent has chosen to ignore it."""
    last = -math.inf

    def interrupt(*_: object) -> None:
        nonlocal last
        if time.monotonic() - last > _REPEAT_SECONDS:
            last = time.monotonic()
            raise KeyboardInterrupt

    if signal.getsignal(signal.SIGTERM) is signal.SIG_DFL:
        signal.signal(signal.SIGTERM, interrupt)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Finish writing a result despite one signal. A second one still ends a stuck write."""
    before: dict[int, Any] = {}

    def restore(*_: object) -> None:
        for number, handler in before.items():
            signal.signal(number, handler)

    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGINT, signal.SIGTERM):
            if callable(handler := signal.getsignal(number)):
                before[number] = handler
                signal.signal(number, restore)
    try:
        yield
    finally:
        restore()
