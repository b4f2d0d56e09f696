"""What a command prints, as lines and tables for the page, so that both say the same."""

from typing import Any, NamedTuple

from rich.console import Console
from rich.table import Table
from rich.text import Text


class Line(NamedTuple):
    text: str
    style: str
    """Rich's words, such as "bold" or "yellow", which the page has classes for."""


class Grid(NamedTuple):
    header: list[str]
    rows: list[list[str]]
    words: list[bool]
    """For each column, whether it holds words and not figures."""


class Transcript(Console):
    """A console that keeps what it is given. Pass it to a function of `report.terminal`."""

    def __init__(self) -> None:
        super().__init__()
        self.blocks: list[Line | Grid] = []

    def print(self, *objects: Any, sep: str = " ", **_: Any) -> None:
        match objects:
            case [Table() as table]:
                self.blocks.append(_grid(table))
            case [first, *_rest]:
                text = sep.join(map(str, objects))
                style = str(first.style) if isinstance(first, Text) else ""
                self.blocks.append(Line(text, style + " indented" * text.startswith(" ")))


def _grid(table: Table) -> Grid:
    columns = table.columns
    return Grid(
        header=[str(column.header) for column in columns] if table.show_header else [],
        rows=[list(map(str, row)) for row in zip(*(c.cells for c in columns), strict=True)],
        words=[column.justify == "left" for column in columns],
    )
