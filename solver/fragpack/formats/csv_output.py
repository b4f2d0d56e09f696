"""Writing CSV that a spreadsheet opens safely."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

_FORMULA_STARTS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")


def csv_text(rows: Iterable[Mapping[str, Any] | Sequence[Any]]) -> str:
    """CSV from mappings, whose keys are the header, or from sequences, of which the first is.

    None is an empty cell. Text that a spreadsheet would run as a formula gets a leading `'`.
    """
    text = io.StringIO()
    # Quoting all text keeps it in one cell where a spreadsheet splits on semicolons or tabs.
    plain = csv.writer(text, lineterminator="\n")
    quoted = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_ALL)
    for row in _with_header(list(rows)):
        cells = [_as_text(cell) if isinstance(cell, str) else cell for cell in row]
        may_split = any(mark in cell for cell in cells if isinstance(cell, str) for mark in ";\t\r")
        (quoted if may_split else plain).writerow(cells)
    return text.getvalue()


def _with_header(rows: list[Any]) -> list[Any]:
    if not rows or not isinstance(rows[0], Mapping):
        return rows
    header = list(dict.fromkeys(key for row in rows for key in row))
    return [header, *([row.get(key) for key in header] for row in rows)]


def _as_text(cell: str) -> str:
    is_formula = cell.startswith(("\t", "\r")) or cell.lstrip().startswith(_FORMULA_STARTS)
    return f"'{cell}" if is_formula else cell
