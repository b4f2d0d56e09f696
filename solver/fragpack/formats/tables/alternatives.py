"""Which rows are the shapes of one job or service, and in what order."""

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from fragpack.formats.notes import Notes
from fragpack.formats.tables.cells import folded
from fragpack.formats.tables.columns import NO, YES, Column
from fragpack.formats.tables.table import InputTable
from fragpack.formats.tables.vocabulary import ASKING_FOR_GPUS, OF_A_SHAPE
from fragpack.model import InputError
from fragpack.model.fields import MAX_JOBS, MAX_SHAPES

Cells = dict[str, Any]
"""The values of a row's cells that are not blank, by their meaning."""

# Left blank, these would ask for nothing.
_AS_IN_THE_FIRST = ("cpus", "memory", "cpu_units", "memory_units")
_NUMBER = re.compile(r"([0-9]{1,9})(\.0*|st|nd|rd|th)?")


class DisagreementError(InputError):
    """Rows of one job differ in what is the whole job's. Leaving the column out is no remedy."""


class ShapeRow(NamedTuple):
    owner: int
    """The number of its job or service, from 0."""
    cells: Cells
    """Those that a split sets."""


def rows_of_each(
    table: InputTable, columns: Sequence[Column], kind: str, notes: Notes
) -> list[list[int]]:
    """By job or service, in order of preference. Each row gets the cells of the whole."""
    by_name = {column.meaning.name: column for column in columns}
    names, marks = by_name.get("id"), by_name.get("alternative")
    if marks and not names and any(marks.values):
        raise InputError(f"{table.source}: {marks.header!r} needs a column of names beside it")
    joining = names.values if names and (marks or kind == "services") else [None] * len(table.rows)
    together: dict[Hashable, list[int]] = defaultdict(list)
    for row, ((number, _), name) in enumerate(zip(table.rows, joining, strict=True)):
        together[folded(name) if name and number not in table.with_shapes else number].append(row)
    owners = []
    for rows in together.values():
        if len(rows) == 1 or table.rows[rows[0]][0] in table.with_shapes:
            owners.append(rows)
        elif marks and any(_is_marked(marks.values[row]) for row in rows):
            owners.append(_share_cells(_in_marked_order(rows, marks), columns))
        elif kind == "services":
            owners.append(_share_cells(rows, columns))
        else:
            owners += ([row] for row in rows)
    if marks:
        _warn_of_lone_alternatives(owners, marks, notes)
    return sorted(owners, key=min)


def _warn_of_lone_alternatives(owners: list[list[int]], marks: Column, notes: Notes) -> None:
    """With a slip in its name, a second choice would run beside the first."""
    lone = (rows[0] for rows in owners if len(rows) == 1)
    if later := [row for row in lone if (_number(marks.values[row] or "") or 0) > 1]:
        notes.warn(
            f"{marks.table.place(later[0], marks.index)}: a later alternative, but no other row "
            "has its name, so it stands by itself"
        )


def _number(mark: str) -> int | None:
    return int(found[1]) if (found := _NUMBER.fullmatch(folded(mark))) else None


def _is_marked(mark: str | None) -> bool:
    return mark is not None and mark.lower() not in NO - {"0", "n"}


def _in_marked_order(rows: list[int], column: Column) -> list[int]:
    """A row without a mark comes first. Marks other than numbers or letters keep their order."""
    marks = {row: folded(column.values[row]) for row in rows if _is_marked(column.values[row])}
    unmarked = [row for row in rows if row not in marks]
    if len(unmarked) > 1:
        raise InputError(
            f"{column.table.place(unmarked[1], column.index)}: not marked, but other rows of that "
            "name are alternatives; number them all, or give it a name of its own"
        )
    numbers = {row: _number(mark) for row, mark in marks.items()}
    keys: dict[int, Any] = marks if None in numbers.values() else numbers
    seen = set()
    for row, key in keys.items():
        if key in seen and key not in YES:
            raise InputError(
                f"{column.table.place(row, column.index)}: another row of that name is also "
                f"{column.values[row]!r}; number the alternatives 1, 2 and so on"
            )
        seen.add(key)
    is_ordered = keys is numbers or all(len(mark) == 1 for mark in marks.values())
    return [*unmarked, *(sorted(keys, key=keys.__getitem__) if is_ordered else keys)]


def _require_gpus_stated(rows: list[int], columns: Sequence[Column]) -> None:
    """A blank may mean "as above", or "none"."""
    amounts = [column for column in columns if column.meaning.name in ASKING_FOR_GPUS]
    blank = [row for row in rows if all(column.values[row] is None for column in amounts)]
    stating = next((column for column in amounts if any(column.values[row] for row in rows)), None)
    if blank and stating:
        raise DisagreementError(
            f"{stating.table.place(blank[0], stating.index)}: blank, but another shape of that "
            "name takes GPUs; write this one's, or 0 for none"
        )


def _share_cells(rows: list[int], columns: Sequence[Column]) -> list[int]:
    _require_gpus_stated(rows, columns)
    for column in columns:
        name, values = column.meaning.name, column.values
        if name in _AS_IN_THE_FIRST:
            source = rows[0]
        elif name in OF_A_SHAPE or name in ("id", "alternative"):
            continue
        else:
            source = next((row for row in rows if values[row] is not None), rows[0])
        for row in rows:
            if values[row] is None:
                values[row] = values[source]
            elif values[row] != values[source] and name not in _AS_IN_THE_FIRST:
                raise _disagreement(column, row, source)
    return rows


def _disagreement(column: Column, row: int, other: int) -> DisagreementError:
    table, cells = column.table, column.table.cells(column.index)
    return DisagreementError(
        f"{table.place(row, column.index)}: {str(cells[row])!r}, but {table.row_word} "
        f"{table.rows[other][0]} of the same name has {str(cells[other])!r}; this holds for all "
        "of its shapes, so write it alike or only once"
    )


def repeat_for_each_shape(
    table: InputTable,
    columns: Sequence[Column],
    owners: list[list[int]],
    splits: dict[int, list[Cells]],
) -> list[ShapeRow]:
    """Leave the table and its columns with one row for each shape, and one number of nodes."""
    nodes = next((column for column in columns if column.meaning.name == "machine_count"), None)
    sources, counts, shapes = list[int](), list[int | None](), list[ShapeRow]()
    members = 0
    for owner, rows in enumerate(owners):
        start = len(shapes)
        for row in rows:
            stated = nodes.values[row] if nodes else None
            for count in stated if isinstance(stated, list) else [stated]:
                for cells in splits.get(row) or [{}]:
                    sources.append(row)
                    counts.append(count)
                    shapes.append(ShapeRow(owner, cells))
                    members += cells.get("machine_count") or count or 1
        if (size := len(shapes) - start) > MAX_SHAPES:
            raise InputError(f"{table.place(rows[0])}: {size:,} shapes; the limit is {MAX_SHAPES}")
        if members > MAX_JOBS:
            raise InputError(
                f"{table.place(rows[0])}: {members:,} jobs so far; the limit is {MAX_JOBS:,}, "
                "in which a job counts once for each machine of each shape"
            )
    for column in columns:
        column.values = counts if column is nodes else [column.values[row] for row in sources]
    table.rows = [table.rows[row] for row in sources]
    return shapes


def has_choices(table: InputTable, columns: Sequence[Column]) -> bool:
    """Whether some rows may be several shapes, or one of several."""
    return bool(table.with_shapes) or any(
        column.meaning.name == "alternative"
        or (column.meaning.name == "machine_count" and list in map(type, column.values))
        for column in columns
    )
