"""The cells of one sheet of an xlsx workbook.

openpyxl's `load_workbook` warns of every feature that it could not write back, such as a drop-down
list, and warnings cannot be silenced for one thread alone. So it is asked for the cells only.
"""

import io
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from openpyxl.reader.excel import ExcelReader
from openpyxl.styles.stylesheet import Stylesheet
from openpyxl.worksheet._reader import FORMULA_TAG, ROW_TAG, WorkSheetParser
from openpyxl.worksheet.cell_range import CellRange
from openpyxl.xml.constants import ARC_STYLE, SHEET_MAIN_NS
from openpyxl.xml.functions import fromstring, iterparse

from fragpack.formats.files import MIB, require_size
from fragpack.formats.tables.table import (
    HEADER_SEARCH_ROWS,
    UNCALCULATED,
    KnowsColumn,
    Row,
    column_key,
    header_score,
    tidy,
)
from fragpack.model import InputError

MAX_UNPACKED_BYTES = 256 * MIB

_MERGE_TAG = f"{{{SHEET_MAIN_NS}}}mergeCell"
_Cells = dict[int, dict[int, Any]]
"""The values of a sheet, by row and then by column."""


def sheet_titles(data: bytes, source: str) -> list[str]:
    with _reporting_damage(source):
        return list(_Book(data, source).paths)


def read_sheet(
    data: bytes, source: str, title: str | None, usual_names: Sequence[str], knows: KnowsColumn
) -> tuple[str, list[Row]]:
    """The sheet with that title, or else with a usual name, or else the only one with a table."""
    wanted = usual_names if title is None else [column_key(title)]
    with _reporting_damage(source):
        book = _Book(data, source)
        titles = [name for name in book.paths if column_key(name) in wanted]
        if not titles and title is None:
            titles = list(book.paths)
        found = [(name, book.rows(name)) for name in titles]
    if len(found) > 1:
        found = [(name, rows) for name, rows in found if _has_table(rows, knows)]
    if len(found) != 1:
        names = ", ".join(map(repr, book.paths))
        raise InputError(f"{source}: say which sheet to read, as {source}:SHEET; it has {names}")
    return found[0]


def _has_table(rows: list[Row], knows: KnowsColumn) -> bool:
    return any(header_score(cells, knows) > 1 for _, cells in rows[:HEADER_SEARCH_ROWS])


@contextmanager
def _reporting_damage(source: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # A damaged workbook raises any of a dozen kinds.
        raise InputError(f"{source}: not an xlsx workbook, or a damaged one: {error}") from error


class _Book:
    def __init__(self, data: bytes, source: str) -> None:
        self._reader = reader = ExcelReader(io.BytesIO(data), keep_links=False)
        size = sum(member.file_size for member in reader.archive.infolist())
        require_size(size, MAX_UNPACKED_BYTES, f"{source} (unpacked)")
        reader.read_manifest()
        reader.read_strings()
        reader.read_workbook()
        self.paths = {
            sheet.name: link.target
            for sheet, link in reader.parser.find_sheets()
            if link.target in reader.valid_files and "chartsheet" not in link.Type
        }
        """By title, where each sheet is in the archive."""
        # Only its style tells a date from a number.
        self._styles: Any = Stylesheet()
        if ARC_STYLE in reader.valid_files:
            tree: Any = fromstring(reader.archive.read(ARC_STYLE))
            self._styles = Stylesheet.from_tree(tree)

    def rows(self, title: str) -> list[Row]:
        reader, styles = self._reader, self._styles
        sheet = io.BytesIO(reader.archive.read(self.paths[title]))
        parser = WorkSheetParser(
            sheet,
            reader.shared_strings,
            data_only=True,
            epoch=reader.wb.epoch,
            date_formats=styles.date_formats,
            timedelta_formats=styles.timedelta_formats,
        )
        values: _Cells = defaultdict(dict)
        for _, element in iterparse(sheet):
            if element.tag == ROW_TAG:
                row, cells = parser.parse_row(element)
                for cell, written in zip(cells, element, strict=True):
                    if cell["value"] is not None:
                        values[row][cell["column"]] = tidy(cell["value"])
                    elif cell["data_type"] == "n" and written.find(FORMULA_TAG) is not None:
                        values[row][cell["column"]] = UNCALCULATED
                element.clear()
            elif element.tag == _MERGE_TAG:
                _fill_merged(values, CellRange(element.get("ref")))
        return [
            (row, [cells.get(column) for column in range(1, max(cells) + 1)])
            for row, cells in sorted(values.items())
        ]


def _fill_merged(values: _Cells, merged: CellRange) -> None:
    """Give each row the merged cell's value, in place of any values that the merge hides."""
    shown = values.get(merged.min_row, {}).get(merged.min_col)
    for row in range(merged.min_row, merged.max_row + 1):
        if row in values:
            outside = {
                column: value
                for column, value in values[row].items()
                if not merged.min_col <= column <= merged.max_col
            }
            values[row] = outside | {merged.min_col: shown}
