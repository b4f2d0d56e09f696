"""Getting a table from a text file, a workbook, records or a data frame."""

import csv
import io
import itertools
import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from fragpack.formats.files import MIB, StrPath, decode, read_bytes, source_name
from fragpack.formats.tables.table import (
    HEADER_SEARCH_ROWS,
    InputTable,
    KnowsColumn,
    Row,
    find_table,
    header_score,
    tidy,
)
from fragpack.model import InputError, Units
from fragpack.model.conversion import in_own_units

MAX_TABLE_BYTES = 256 * MIB

_DELIMITERS = ",;\t|"
_SHEET_OF_WORKBOOK = re.compile(r"(?i)(.+\.xls[xm]):(.+)")


def is_table_file(path: StrPath) -> bool:
    name = os.fspath(path).lower()
    return name.endswith((".csv", ".tsv", ".txt", ".xls", ".xlsx", ".xlsm")) or ".xlsx:" in name


def read_table(
    path: StrPath,
    knows: KnowsColumn,
    sheet_names: Sequence[str] = (),
    *,
    name_is_enough: bool = False,
) -> InputTable:
    """The table in a CSV, TSV or xlsx file. `BOOK.xlsx:NAME` is one sheet of a workbook."""
    sheet = None
    if (named := _SHEET_OF_WORKBOOK.fullmatch(os.fspath(path))) and not Path(path).exists():
        path, sheet = named.groups()
    source, data = source_name(path), read_bytes(path, MAX_TABLE_BYTES)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{source}: an old or encrypted Excel file; save it as xlsx or CSV")
    if data.startswith(b"PK\x03\x04"):
        from fragpack.formats.tables.workbook import read_sheet  # Late: it is slow to import.

        title, rows = read_sheet(data, source, sheet, sheet_names, knows)
        return find_table(f"{source}:{title}", rows, knows, name_is_enough=name_is_enough)
    text = decode(data, source)
    _refuse_sacct(text, source, knows)
    delimiter = max(_DELIMITERS, key=lambda mark: _best_header_score(text, mark, knows))
    rows = _text_rows(text, delimiter, source)
    table = find_table(source, rows, knows, delimiter, name_is_enough=name_is_enough)
    if not text.endswith(("\n", "\r")):
        _require_whole_last_row(table)
    return table


def _refuse_sacct(text: str, source: str, knows: KnowsColumn) -> None:
    """As a table, its steps would be jobs, its 32G decimal, and its GPUs lost."""
    # Late: few tables come from Slurm.
    from fragpack.formats.slurm.history.layout import layout_of

    if not re.search(r"(?i)jobid|tres", head := text[:MIB]) or not (layout := layout_of(head)):
        return
    # A table of someone's own may have such headers, and `--column` may say what they mean.
    lists = [name for name in ("alloctres", "reqtres") if name in layout.fields]
    has_steps = re.search(r"\d\.(batch|extern)\b", head)
    is_as_printed = layout.widths or (layout.delimiter == "|" and "reqmem" in layout.fields)
    if is_as_printed or has_steps or not all(map(knows, lists)):
        raise InputError(
            f"{source}: this is the output of sacct; read it with `fragpack import slurm`, "
            "alone or beside the output of `scontrol show node`"
        )


def _split(text: str, delimiter: str, *, strict: bool = False) -> Iterator[Row]:
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    number = 1
    for cells in reader:
        yield number, [tidy(cell) for cell in cells]
        number = reader.line_num + 1


def _best_header_score(text: str, delimiter: str, knows: KnowsColumn) -> int:
    best = 0
    with suppress(csv.Error):
        for _, cells in itertools.islice(_split(text[:MIB], delimiter), HEADER_SEARCH_ROWS):
            best = max(best, header_score(cells, knows))
    return best


def _text_rows(text: str, delimiter: str, source: str) -> list[Row]:
    # Only the strict reader notices an open quote, but it also refuses a space after a closed one.
    text = re.sub(rf'" +(?=[{delimiter}\r\n]|\Z)', '"', text)
    rows: list[Row] = []
    try:
        for row in _split(text, delimiter, strict=True):
            rows.append(row)
    except csv.Error as error:
        line = rows[-1][0] + 1 if rows else 1
        raise InputError(f"{source}: line {line}: a quote is out of place ({error})") from None
    return rows


def _require_whole_last_row(table: InputTable) -> None:
    widths = [len(cells) for _, cells in table.rows]
    if len(widths) > 1 and widths[-1] < len(table.header) <= min(widths[:-1]):
        raise InputError(f"{table.place(-1)}: the row stops short; is the file truncated?")


def table_of_records(records: Any, source: str, units: Units | None = None) -> InputTable:
    """A table from a pandas data frame, or from mappings or models, which are to be in `units`."""
    if hasattr(records, "itertuples"):
        frame = records.reset_index() if any(records.index.names) else records
        header, rows = list(frame.columns), list(frame.itertuples(index=False, name=None))
    elif (mappings := as_mappings(records, units)) is None:
        raise InputError(f"{source}: expected a data frame or a list of dictionaries")
    else:
        header = list(dict.fromkeys(key for mapping in mappings for key in mapping))
        rows = [[mapping.get(key) for key in header] for mapping in mappings]
    numbered = [(number, list(map(_plain, row))) for number, row in enumerate(rows)]
    filled = [row for row in numbered if any(cell is not None for cell in row[1])]
    return InputTable(source, list(map(str, header)), filled, "record")


def as_mappings(records: Any, units: Units | None = None) -> list[Mapping[str, Any]] | None:
    """The records, if all are mappings or models."""
    if not isinstance(records, Iterable) or isinstance(records, str | Mapping):
        return None
    if units is not None:
        records = (in_own_units(record, units) for record in records)
    mappings = [
        record.model_dump(exclude_unset=True) if isinstance(record, BaseModel) else record
        for record in records
    ]
    return mappings if all(isinstance(mapping, Mapping) for mapping in mappings) else None


def _plain(cell: Any) -> Any:
    """A NumPy or pandas value as Python's own, with None for their kinds of missing."""
    if hasattr(cell, "tolist"):
        cell = cell.tolist()
    is_nan = isinstance(cell, float) and math.isnan(cell)
    return None if is_nan or type(cell).__name__ in ("NAType", "NaTType") else tidy(cell)
