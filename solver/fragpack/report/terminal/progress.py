"""One line on standard error that follows a search, a replay or a sweep."""

import sys
from collections.abc import Callable, Iterator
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


@contextmanager
def progress_bar(noun: str, *, log: bool = False) -> Iterator[Callable[[int, int], None]]:
    """A progress callback: a bar on a terminal, and elsewhere with `log` a line for each step."""
    if not sys.stderr.isatty():
        logged = set()

        def write(done: int, total: int) -> None:
            if log and done not in logged:
                logged.add(done)
                print(f"{done:,} of {total:,} {noun}", file=sys.stderr, flush=True)

        yield write
        return
    from rich import progress  # Here, as it would slow the start of every solve.

    with progress.Progress(
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TextColumn(noun),
        progress.TimeElapsedColumn(),
        console=open_console(stderr=True),
        transient=True,
    ) as bar:
        task = bar.add_task(noun, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def _line(progress: Progress, label: str) -> str:
    parts = [label, f"{progress.seconds:.1f} s"]
    if progress.found_by != "none":
        parts.append(f"best {number(progress.total)} ({progress.found_by})")
    if progress.lower_bound is not None:
        parts += [f"bound {number(progress.lower_bound)}", f"gap {percent(progress.gap, 2)}"]
    return "  ".join(parts)
