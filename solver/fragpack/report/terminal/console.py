"""Consoles, tables and progress lines. Names show as they are: never as markup, nor cut short."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from textwrap import wrap
from typing import Any, Protocol

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from fragpack.model import Progress
from fragpack.report.content.blocks import Line, Listing
from fragpack.report.formatting import percent, printable
from fragpack.wording import MISSING, counted, number, scores

Cell = str | float | Text | None

# A pipe has no width, and programs that read it expect one row a line.
_PIPE_WIDTH = 100_000
_LEAST_WIDTH = 20


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # Rich would exit with 1, which here means that a check failed.


def open_console(*, stderr: bool = False) -> Console:
    """A console on standard output, for results, or on standard error, for progress."""
    stream = sys.stderr if stderr else sys.stdout
    width = None if stream.isatty() else _PIPE_WIDTH
    return _Console(stderr=stderr, width=width, markup=False, emoji=False, highlight=False)


def table(
    header: Sequence[str], rows: Iterable[Sequence[Cell]], *, left: Iterable[int] = (0,)
) -> Table:
    """A table whose `left` columns hold words and the others figures. None shows as a dash."""
    result = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    words = set(left)
    for at, title in enumerate(header):
        result.add_column(plain(title), justify="left" if at in words else "right", overflow="fold")
    for row in rows:
        result.add_row(*map(plain, row))
    return result


def print_blocks(console: Console, *blocks: Line | Listing) -> None:
    """A blank line comes before each listing. One without rows is left out."""
    for block in blocks:
        if isinstance(block, Line) and block.hanging:
            width = max(console.width, _LEAST_WIDTH)
            lines = wrap(
                printable(block.text), width, initial_indent=" " * 4, subsequent_indent=" " * 6
            )
            console.print(Text("\n".join(lines), block.style))
        elif isinstance(block, Line):
            indent = "  " if block.indented else ""
            console.print(plain(indent + block.text, block.style))
        elif block.rows:
            console.print()
            print_listing(console, block)


def print_listing(console: Console, listing: Listing) -> None:
    shown = table(listing.header, listing.rows, left=listing.words)
    for at in listing.best:
        shown.rows[at].style = "bold"
    console.print(shown)
    if listing.note:
        console.print(plain(listing.note, "dim"))


def facts(rows: Iterable[tuple[str, Cell]]) -> Table:
    """Labels on the left and their values beside them."""
    result = Table.grid(padding=(0, 2))
    result.add_column(style="bold", overflow="fold")
    result.add_column(overflow="fold")
    for label, value in rows:
        result.add_row(plain(label), plain(value))
    return result


def plain(cell: Cell, style: str = "") -> Text:
    """Text or a figure, safe to print."""
    if isinstance(cell, Text):
        return cell
    if cell is None:
        return Text(MISSING, style)
    return Text(printable(cell) if isinstance(cell, str) else number(cell), style)


def print_json(data: Any) -> None:
    """Write plain data to standard output, for a program to read."""
    print(json.dumps(data, indent=2, allow_nan=False))


class ShowProgress(Protocol):
    def __call__(self, progress: Progress, label: str = "searching") -> None: ...


@contextmanager
def live_progress() -> Iterator[ShowProgress]:
    """A progress callback. It draws on standard error, and only if that is a terminal."""
    if not sys.stderr.isatty():
        yield lambda progress, label="": None
        return
    with open_console(stderr=True).status("starting") as status:
        yield lambda progress, label="searching": status.update(
            plain(_progress_text(progress, label))
        )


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


@contextmanager
def replays_progress() -> Iterator[Callable[[int, float | None], None]]:
    """A status on a terminal, and elsewhere a line whenever a cheaper purchase is found."""

    def text(replays: int, cost: float | None) -> str:
        best = "none is enough yet" if cost is None else f"the best costs {number(cost)}"
        return f"{counted(replays, 'replay')}; {best}"

    if sys.stderr.isatty():
        with open_console(stderr=True).status("starting") as status:
            yield lambda replays, cost: status.update(plain(text(replays, cost)))
        return
    logged: set[float | None] = {None}

    def write(replays: int, cost: float | None) -> None:
        if cost not in logged:
            logged.add(cost)
            print(text(replays, cost), file=sys.stderr, flush=True)

    yield write


def _progress_text(progress: Progress, label: str) -> str:
    parts = [label, f"{progress.seconds:.1f} s"]
    best, bound = scores(progress.total, progress.lower_bound)
    if progress.found_by != "none":
        parts.append(f"best {best} ({progress.found_by})")
    if progress.lower_bound is not None:
        parts += [f"bound {bound}", f"gap {percent(progress.gap, 2)}"]
    return "  ".join(parts)
