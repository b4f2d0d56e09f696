"""A line on the terminal that shows that a command is at work, whenever it has long been silent."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO, cast

SILENT_SECONDS = 1.0
_TICK_SECONDS = 0.2


@contextmanager
def showing_work() -> Iterator[None]:
    """Whatever the command prints takes the line's place, its own progress included."""
    if not sys.stderr.isatty():
        yield
        return
    line = _WaitingLine(sys.stderr)
    # A pager may share the terminal, so the line ends for good once results go to a pipe.
    on_result = line.give_way if sys.stdout.isatty() else line.end
    stdout, stderr = _Announced(sys.stdout, on_result), _Announced(sys.stderr, line.give_way)
    threading.Thread(target=line.keep_up, name="fragpack-waiting", daemon=True).start()
    stdin = sys.stdin
    if stdin is not None and stdin.isatty():  # The line would be drawn over what is typed.
        sys.stdin = cast(TextIO, _Announced(stdin, line.end))
    try:
        with redirect_stdout(cast(TextIO, stdout)), redirect_stderr(cast(TextIO, stderr)):
            yield
    finally:
        sys.stdin = stdin
        line.end()


class _WaitingLine:
    def __init__(self, terminal: TextIO) -> None:
        self._terminal, self._shown = terminal, ""
        self._started = self._last_output = time.monotonic()
        self._ended, self._lock = threading.Event(), threading.Lock()

    def keep_up(self) -> None:
        while not self._ended.wait(_TICK_SECONDS):
            with self._lock:
                now = time.monotonic()
                if now - self._last_output > SILENT_SECONDS and not self._ended.is_set():
                    self._shown = f"working  {now - self._started:.1f} s"
                    print(f"\r{self._shown}", end="", file=self._terminal, flush=True)

    def give_way(self) -> None:
        with self._lock:
            if self._shown:
                print(f"\r{' ' * len(self._shown)}\r", end="", file=self._terminal, flush=True)
            self._shown, self._last_output = "", time.monotonic()

    def end(self) -> None:
        self._ended.set()
        self.give_way()


class _Announced:
    """A stream that calls a function before it is written to, or its bytes are read."""

    def __init__(self, stream: TextIO, announce: Callable[[], None]) -> None:
        self._stream, self._announce = stream, announce

    def __getattr__(self, name: str) -> Any:
        if name in ("write", "writelines", "buffer"):
            self._announce()
        return getattr(self._stream, name)
