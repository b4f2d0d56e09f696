"""One line on a terminal that follows a search."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from fragpack.model import Progress
from fragpack.report.formatting import number, percent
from fragpack.report.terminal.console import open_console, plain


class ShowProgress(Protocol):
    def __call__(self, progress: Progress, label: str = "searching") -> None: ...


@contextmanager
def live_progress() -> Iterator[ShowProgress]:
    """A progress callback. It draws on standard error, and only if that is a terminal."""
    if not sys.stderr.isatty():
        yield lambda progress, label="": None
        return
    with open_console(stderr=True).status("starting") as status:
        yield lambda progress, label="searching": status.update(plain(_line(progress, label)))


def _line(progress: Progress, label: str) -> str:
    parts = [label, f"{progress.seconds:.1f} s"]
    if progress.found_by != "none":
        parts.append(f"best {number(progress.total)} ({progress.found_by})")
    if progress.lower_bound is not None:
        parts += [f"bound {number(progress.lower_bound)}", f"gap {percent(progress.gap, 2)}"]
    return "  ".join(parts)
