"""A table: a header and rows of cells, found among whatever else a sheet holds."""

import re
import unicodedata
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from fragpack.model import InputError, InputWarning

# A row's number in its file, and its cells: text, a typed value, or None where blank.
Row = tuple[int, list[Any]]
KnowsColumn = Callable[[str], bool]

HEADER_SEARCH_ROWS = 100
# Stands in a cell for a formula whose result the workbook does not hold.
UNCALCULATED = "#UNCALCULATED!"
_TOTAL = re.compile(r"((?i:(grand |sub-?)?totals?|summe|gesamt)|Sum|SUM):?")
# What a table that is copied from Markdown brings along.
_FENCE = re.compile(r"(`{3,}|~{3,}) ?\w*")
# The two ways to keep a spreadsheet from evaluating a cell: ="007" and '=text.
_GUARDED = re.compile(r"""="(.*)"|'([-=+@].*)""")
_INVISIBLE = "\ufeff\u200b\u200e\u200f\x1a"


class ColumnError(ValueError):
    """A fault that shows in one cell, but puts the others of its column in doubt."""


@dataclass
class InputTable:
    source: str
    header: list[str]
    rows: list[Row] = field(default_factory=list)
    row_word: str = "line"
    delimiter: str | None = None
    with_shapes: frozenset[int] = frozenset()
    """The numbers of rows that came from a cell `shapes`, whose amounts are for each machine."""

    def cells(self, column: int) -> list[Any]:
        return [cells[column] if column < len(cells) else None for _, cells in self.rows]

    def place(self, row: int, column: int | None = None) -> str:
        """Where a row or a cell is, as messages begin."""
        place = f"{self.source}: {self.row_word} {self.rows[row][0]}"
        return place if column is None else f"{place}, column {self.header[column]!r}"


def column_key(header: str) -> str:
    """A header without its case and punctuation: `GPU Type` and `gpuType` are `gpu_type`."""
    text = unicodedata.normalize("NFKC", header).replace("%", " percent ")
    text = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", text)
    return "_".join(re.findall(r"[^\W_]+", text.casefold()))


def tidy(cell: Any) -> Any:
    """Text without the spaces around it, and None if nothing is left."""
    if not isinstance(cell, str):
        return cell
    text = cell.strip().strip(_INVISIBLE).strip()
    if text.startswith(("=", "'")) and (guarded := _GUARDED.fullmatch(text)):
        text = guarded[1] or guarded[2]
    return text or None


def header_score(cells: Iterable[Any], knows: KnowsColumn) -> int:
    return sum(isinstance(cell, str) and knows(cell) for cell in cells)


def find_table(
    source: str,
    rows: list[Row],
    knows: KnowsColumn,
    delimiter: str | None = None,
    *,
    name_is_enough: bool = False,
) -> InputTable:
    """The table under the row that names the most known columns. A sheet has no delimiter."""
    rows = [(number, cells) for number, cells in rows if any(cell is not None for cell in cells)]
    if not rows:
        raise InputError(f"{source}: the file is empty")
    scores = [header_score(cells, knows) for _, cells in rows[:HEADER_SEARCH_ROWS]]
    if not any(scores):
        first = ", ".join(str(cell) for cell in rows[0][1] if cell is not None)
        raise InputError(f"{source}: no header with a known column; it starts with {first[:200]!r}")
    start = scores.index(max(scores))
    header = ["" if cell is None else str(cell) for cell in _trimmed(rows[start][1])]
    table = InputTable(source, header, [], "line" if delimiter else "row", delimiter)
    last_number = rows[-1][0]
    for number, cells in rows[start + 1 :]:
        if cells == rows[start][1]:
            continue  # Tables that were pasted together repeat their header.
        if _is_data(table, number, _trimmed(cells), last_number, name_is_enough):
            table.rows.append((number, cells))
    return table


def _trimmed(cells: list[Any]) -> list[Any]:
    end = len(cells)
    while cells[end - 1] is None:
        end -= 1
    return cells[:end]


def _is_data(
    table: InputTable, number: int, cells: list[Any], last_number: int, name_is_enough: bool
) -> bool:
    place = f"{table.source}: {table.row_word} {number}"
    filled = [cell for cell in cells if cell is not None]
    first = str(filled[0])
    if len(filled) == 1 and _FENCE.fullmatch(first):
        return False
    is_alone = len(filled) == 1 and len(table.header) > 1
    is_note = first.startswith("# ") or (is_alone and (" " in first or first.startswith("#")))
    is_total = _TOTAL.fullmatch(first) and (number == last_number or first[0].isupper())
    if is_note or is_total:
        message = f"{place}: skipped {first[:60]!r} as {'a note' if is_note else 'a total'}"
        warnings.warn(message, InputWarning, stacklevel=2)
        return False
    if is_alone and len(cells) == 1 and not name_is_enough:
        raise InputError(f"{place}: holds only {first[:60]!r}; complete the row or remove it")
    if table.delimiter and len(cells) > len(table.header):
        raise InputError(
            f"{place}: {len(cells)} cells under {len(table.header)} columns; "
            f"a cell that holds {table.delimiter!r} needs quotes around it"
        )
    return True
