"""Lines and tables of finished text, which the terminal and the page only lay out."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple


class Line(NamedTuple):
    text: str
    style: str = ""
    """Rich's words, such as "bold" or "yellow", which the page has classes for."""
    indented: bool = False
    hanging: bool = False
    """One of a list under the line before. It stays set in where a terminal folds it."""


@dataclass(frozen=True)
class Listing:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    words: Collection[int] = (0,)
    """The columns that hold words. These are aligned left, and figures right."""
    best: Collection[int] = ()
    """The rows that win a comparison."""
    note: str = ""
    unshown: Sequence[Sequence[str]] = ()
    """For each row, names that it stands for but does not show. A page's search finds them."""

    @classmethod
    def of_columns(
        cls,
        columns: Mapping[str, Sequence[str]],
        words: Collection[int] = (0,),
        best: Collection[int] = (),
        note: str = "",
    ) -> "Listing":
        return cls(list(columns), list(zip(*columns.values(), strict=True)), words, best, note)

    def first(self, most: int, listed_by: str = "--json") -> "Listing":
        """With no more rows than that, and a note of how many are left."""
        if len(self.rows) <= most:
            return self
        return replace(self, rows=self.rows[:most], note=the_rest(len(self.rows) - most, listed_by))


def the_rest(count: int, listed_by: str = "--json") -> str:
    return f"and {count:,} more, which {listed_by} lists"
