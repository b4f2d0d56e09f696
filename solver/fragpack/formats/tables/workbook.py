"""The cells of one sheet of an xlsx workbook."""

import io
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from fragpack.formats.files import MIB, require_size
from fragpack.formats.tables.table import (
    HEADER_SEARCH_ROWS,
    KnowsColumn,
    Row,
    column_key,
    header_score,
    tidy,
)
from fragpack.model import InputError

MAX_UNPACKED_BYTES = 256 * MIB
UNCALCULATED = "#UNCALCULATED!"


def sheet_titles(data: bytes, source: str) -> list[str]:
    return _open(data, source, read_only=True).sheetnames


def read_sheet(
    data: bytes, source: str, title: str | None, usual_names: Sequence[str], knows: KnowsColumn
) -> tuple[str, list[Row]]:
    """The sheet with that title, or else with a usual name, or else the only one with a table."""
    book, formulas = _open(data, source, data_only=True), _open(data, source)
    wanted = usual_names if title is None else [column_key(title)]
    sheets = [sheet for sheet in book.worksheets if column_key(sheet.title) in wanted]
    if not sheets and title is None:
        sheets = book.worksheets
    found = [(sheet.title, _rows(sheet, formulas[sheet.title])) for sheet in sheets]
    if len(found) > 1:
        found = [(name, rows) for name, rows in found if _has_table(rows, knows)]
    if len(found) != 1:
        titles = ", ".join(map(repr, book.sheetnames))
        raise InputError(f"{source}: say which sheet to read, as {source}:SHEET; it has {titles}")
    return found[0]


def _has_table(rows: list[Row], knows: KnowsColumn) -> bool:
    return any(header_score(cells, knows) > 1 for _, cells in rows[:HEADER_SEARCH_ROWS])


def _open(data: bytes, source: str, **options: bool) -> Any:
    import openpyxl  # Late: it is slow to import.

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            size = sum(member.file_size for member in archive.infolist())
        require_size(size, MAX_UNPACKED_BYTES, f"{source} (unpacked)")
        with warnings.catch_warnings(action="ignore"):  # About styles and features we do not read.
            return openpyxl.load_workbook(io.BytesIO(data), **options)
    except InputError:
        raise
    except Exception as error:  # A damaged workbook raises any of a dozen kinds.
        raise InputError(f"{source}: not an xlsx workbook, or a damaged one: {error}") from error


def _rows(sheet: Any, formulas: Any) -> list[Row]:
    values: dict[int, dict[int, Any]] = defaultdict(dict)
    # iter_rows would visit billions of cells in a sheet with one formatted far corner.
    for (row, column), cell in sheet._cells.items():
        if cell.value is not None:
            values[row][column] = tidy(cell.value)
        elif cell.data_type == "n" and formulas.cell(row, column).data_type == "f":
            values[row][column] = UNCALCULATED
    for merged in sheet.merged_cells.ranges:
        value = values.get(merged.min_row, {}).get(merged.min_col)
        for row in range(merged.min_row + 1, merged.max_row + 1):
            if row in values:
                values[row][merged.min_col] = value
    return [
        (row, [cells.get(column) for column in range(1, max(cells) + 1)])
        for row, cells in sorted(values.items())
    ]
