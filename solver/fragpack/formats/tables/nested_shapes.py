"""A cell `shapes`, as records and frames have it, turned into a row for each shape."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

from fragpack.formats.tables.cells import as_literal
from fragpack.formats.tables.table import InputTable, column_key, tidy
from fragpack.formats.tables.vocabulary import OF_A_SHAPE, Vocabulary
from fragpack.model import InputError, Shape
from fragpack.model.fields import MAX_SHAPES

_COST = "shape_cost"
_OF_A_CARD = {"gpu_share", "gpu_units", "gpu_memory"}


def with_a_row_for_each_shape(table: InputTable, vocabulary: Vocabulary) -> InputTable:
    """A shape's keys override its row's cells. The new rows share the number of the old."""
    keys = list(map(column_key, table.header))
    if "shapes" not in keys or vocabulary.knows(table.header[at := keys.index("shapes")]):
        return table
    cells = list(map(as_literal, table.cells(at)))
    if not any(isinstance(cell, list | tuple) for cell in cells):
        return table
    header = ["" if index == at else name for index, name in enumerate(table.header)]

    @cache
    def meaning_of(key: str) -> str:
        return meaning.name if (meaning := vocabulary.meaning(key)) else ""

    rows, nested, columns = [], set(), dict[str, int]()
    for row, ((number, own), shapes) in enumerate(zip(table.rows, cells, strict=True)):
        own = own[: len(table.header)]
        if shapes is None:
            rows.append((number, own))
            continue
        nested.add(number)
        try:
            for shape in _as_mappings(shapes):
                for key in shape:
                    if key not in columns:
                        columns[key] = _column_for(key, header, vocabulary)
                merged = own + [None] * (len(header) - len(own))
                for index in _replaced_by(map(meaning_of, shape), map(meaning_of, header)):
                    merged[index] = None
                for key, value in shape.items():
                    merged[columns[key]] = tidy(value)
                rows.append((number, merged))
        except ValueError as error:
            raise InputError(f"{table.place(row, at)}: {error}") from None
    return replace(table, header=header, rows=rows, with_shapes=frozenset(nested))


def _replaced_by(of_shape: Iterable[str], of_columns: Iterable[str]) -> list[int]:
    """As in an instance, a shape's profile replaces its job's amount of GPU, and the reverse."""
    stated = set(of_shape)
    replaced = _OF_A_CARD if "profile" in stated else {"profile"} if _OF_A_CARD & stated else ()
    return [index for index, meaning in enumerate(of_columns) if meaning in replaced]


def _as_mappings(shapes: Any) -> list[dict[str, Any]]:
    """As in an instance, a shape that states no cost has none."""
    if not isinstance(shapes, list | tuple) or not all(
        isinstance(shape, Mapping | Shape) for shape in shapes
    ):
        raise ValueError("expected a list with a dictionary for each shape")
    if not 0 < len(shapes) <= MAX_SHAPES:
        raise ValueError(f"expected 1 to {MAX_SHAPES} shapes, but there are {len(shapes):,}")
    return [
        {_COST: 0}
        | {
            _COST if key == "cost" else str(key): value
            for key, value in dict(shape).items()
            if value is not None
        }
        for shape in shapes
    ]


def _column_for(key: str, header: list[str], vocabulary: Vocabulary) -> int:
    """The header gains the key, unless it has a column of that meaning."""
    meaning = vocabulary.meaning(key)
    if meaning is None or meaning.name not in OF_A_SHAPE:
        raise ValueError(f"a shape cannot have the key {key!r}")
    for index, name in enumerate(header):
        other = vocabulary.meaning(name)
        is_alike = other and (other.name, other.entry) == (meaning.name, meaning.entry)
        if other and is_alike and not (other.name == _COST and other.tentative):
            if (other.unit, other.scope) != (meaning.unit, meaning.scope):
                raise ValueError(f"{key!r} and {name!r} both mean {meaning.name}; use one of them")
            return index
    header.append(key)
    return len(header) - 1
