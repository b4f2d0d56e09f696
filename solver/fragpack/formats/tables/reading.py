"""One table as records: which column means what, and each row with native fields."""

import math
import re
import warnings
from fractions import Fraction
from typing import Any

from fragpack.formats.tables.columns import NUMERIC, Column
from fragpack.formats.tables.numbers import Notation
from fragpack.formats.tables.table import Table, column_key
from fragpack.formats.tables.vocabulary import IGNORE, MEANINGS, Meaning, Vocabulary
from fragpack.model import InputError, InputWarning
from fragpack.model.errors import near_match
from fragpack.model.fields import MAX_JOBS, MAX_SLOTS, Location

CORE = SLOT = 1000
GPU_AMOUNTS = ("gpus", "gpu_share", "gpu_units", "gpu_slots")

# The meanings that can fill each native field.
_SOURCES = {
    "cpu_units": ("cpus", "cpu_units", "cpu_free"),
    "memory_units": ("memory", "memory_units", "memory_free"),
    "gpu_units": ("gpus", "gpu_share", "gpu_units"),
    "gpu_count": ("gpus",),
    "gpu_slots": ("gpus", "gpu_slots"),
}
_ALTERNATIVES = (
    *(_SOURCES[field] for field in ("cpu_units", "memory_units", "gpu_slots")),
    ("gpu_share", "gpu_units"),
    ("cordoned", "schedulable"),
)
_REQUIRED = {
    "machines": ("cpu_units", "memory_units"),
    "running": ("machine",),
    "workload_types": ("probability",),
}


class Reading:
    """A table, the columns that have a meaning, and its rows as records."""

    def __init__(self, table: Table, vocabulary: Vocabulary, decimal_mark: str | None) -> None:
        self.table, self.kind = table, vocabulary.kind
        if len(table.rows) > MAX_JOBS:
            raise InputError(f"{table.source}: more than the limit of {MAX_JOBS:,} rows")
        meanings = _meanings(table, vocabulary)
        numeric = [index for index, meaning in meanings.items() if meaning.name in NUMERIC]
        notation = Notation.of(table, numeric, decimal_mark)
        self.columns = [
            Column(table, index, meaning, notation) for index, meaning in meanings.items()
        ]
        self._require_columns()
        self._has_names = self.kind == "workload_types" or bool(self.filling("id"))
        self.records = [self._record(row) for row in range(len(table.rows))]
        self._warn_of_blank_amounts()

    def having(self, *meanings: str) -> list[Column]:
        return [column for column in self.columns if column.meaning.name in meanings]

    def filling(self, field: str) -> list[Column]:
        """The columns that a native field is made from."""
        return self.having(*_SOURCES.get(field, (field,)))

    def place(self, location: Location) -> str:
        """The cell behind a row's native field, as near as it can be told."""
        if not location:
            return self.table.source
        columns = self.filling(str(location[1])) if location[1:] else []
        return self.table.place(int(location[0]), columns[0].index if columns else None)

    def _require_columns(self) -> None:
        if not self.table.rows:
            return
        missing = [field for field in _REQUIRED.get(self.kind, ()) if not self.filling(field)]
        if self.kind != "machines" and not any(map(self.filling, _SOURCES)):
            missing.append("gpu_units")
        if missing:
            name = _SOURCES.get(missing[0], missing)[0]
            headers = ", ".join(map(repr, self.table.header))
            raise InputError(
                f"{self.table.source}: no column for {name} among {headers}; "
                f"name it with --column 'HEADER={name}'"
            )

    def _warn_of_blank_amounts(self) -> None:
        """Many rows need no GPU, but a GPU type alone, or no CPU, is likely an oversight."""
        for column in self.having("cpus", "memory"):
            self._warn(column, [value is None for value in column.values], "blank, so read as 0")
        gpus = [column.values for column in self.having(*GPU_AMOUNTS)]
        for column in self.having("gpu_type"):
            rows = zip(column.values, *gpus, strict=True)
            lacking = [bool(name) and all(n is None for n in amounts) for name, *amounts in rows]
            self._warn(column, lacking, "a type but no number of GPUs, so read as none")

    def _warn(self, column: Column, affected: list[bool], doubt: str) -> None:
        if rows := sum(affected):
            place = self.table.place(affected.index(True), column.index)
            others = f" (as in {rows - 1:,} more rows)" if rows > 1 else ""
            warnings.warn(f"{place}: {doubt}{others}", InputWarning, stacklevel=2)

    def default_id(self, row: int) -> str:
        return f"{self.kind.removesuffix('s')}-{row + 1}"

    def _record(self, row: int) -> dict[str, Any]:
        record: dict[str, Any] = {} if self._has_names else {"id": self.default_id(row)}
        for column in self.columns:
            name, value = column.meaning.name, column.values[row]
            if value is not None:
                record[name] = record[name] | value if name in record else value
        try:
            self._require_cells(record)
            _to_native(record, is_machine=self.kind == "machines")
        except ValueError as error:
            raise InputError(f"{self.table.place(row)}: {error}") from None
        return record

    def _require_cells(self, record: dict[str, Any]) -> None:
        for field in ("id", *_REQUIRED.get(self.kind, ())):
            if record.keys().isdisjoint(_SOURCES.get(field, (field,))) and (
                columns := self.filling(field)
            ):
                raise ValueError(f"{columns[0].header!r} is blank")


def _meanings(table: Table, vocabulary: Vocabulary) -> dict[int, Meaning]:
    found = {index: _meaning(table, index, vocabulary) for index in range(len(table.header))}
    known = [
        (index, meaning) for index, meaning in found.items() if meaning and meaning.name != IGNORE
    ]
    chosen: dict[tuple[str, str], tuple[int, Meaning]] = {}
    for index, meaning in sorted(known, key=lambda pair: pair[1].rank):
        first, better = chosen.setdefault((meaning.name, meaning.entry), (index, meaning))
        if first == index:
            continue
        if better.rank == meaning.rank or (meaning.name in NUMERIC and better.rank >= 0):
            raise InputError(
                f"{table.source}: columns {table.header[first]!r} and {table.header[index]!r} both "
                f"mean {meaning.name}; remove one, or drop it with --column 'HEADER={IGNORE}'"
            )
        found[index] = None
    unread = [index for index, meaning in found.items() if meaning is None]
    _warn_of_unread(table, unread, set(MEANINGS[vocabulary.kind]) - {name for name, _ in chosen})
    return dict(sorted(chosen.values(), key=lambda pair: pair[0]))


def _meaning(table: Table, index: int, vocabulary: Vocabulary) -> Meaning | None:
    header = table.header[index]
    meaning = vocabulary.meaning(header)
    if meaning and meaning.rank >= 0 and column_key(header) == "gpu":
        # A column "GPU" holds either a number of cards or their type.
        with_digits = [str(cell) for cell in table.cells(index) if re.search(r"\d", str(cell))]
        if with_digits and all(cell[0].isalpha() for cell in with_digits):
            return Meaning("gpu_type", rank=1)
    return meaning


def _warn_of_unread(table: Table, columns: list[int], unused: set[str]) -> None:
    for index in columns:
        header = table.header[index]
        if header and any(cell is not None for cell in table.cells(index)):
            hint = near_match(column_key(header), sorted(unused))
            if hint or re.search("gpu|cpu|mem", column_key(header)):
                hint += f"{' To' if hint else '; to'} read it, give --column '{header}=MEANING'"
            message = f"{table.source}: column {header!r} is not read{hint}"
            warnings.warn(message, InputWarning, stacklevel=2)


def _to_native(record: dict[str, Any], *, is_machine: bool) -> None:
    """Turn cores and cards into units. Memory waits until every table's unit is known."""
    record.pop("name", None)
    for plain, *natives in _ALTERNATIVES:
        if plain in record and (clash := record.keys() & natives):
            raise ValueError(f"give {plain} or {clash.pop()}, not both")
    if "cpus" in record:
        record["cpu_units"] = (math.floor if is_machine else math.ceil)(record.pop("cpus") * CORE)
    if "cordoned" in record:
        record["schedulable"] = not record.pop("cordoned")
    if not is_machine:
        record |= _gpu_demand(record)
    elif "gpus" in record:
        record["gpu_slots"] = [SLOT] * _cards(record.pop("gpus"))


def _gpu_demand(record: dict[str, Any]) -> dict[str, Any]:
    gpus, share = record.pop("gpus", None), record.pop("gpu_share", None)
    if "gpu_units" in record:
        return {} if gpus is None else {"gpu_count": _cards(gpus)}
    if share is None and gpus is not None:
        share, gpus = (gpus, 1) if 0 < gpus < 1 else (1, gpus)
    if share is None or gpus == 0 or (share == 0 and gpus is None):
        return {}
    if not 0 < share <= 1:
        raise ValueError(f"a share of one GPU is above 0 and at most 1, not {float(share):g}")
    # Down, so that three thirds fit one card.
    return {"gpu_units": max(1, math.floor(share * SLOT)), "gpu_count": _cards(gpus or 1)}


def _cards(gpus: Fraction | int) -> int:
    if gpus.denominator != 1:
        raise ValueError(
            f"{float(gpus):g} GPUs is not a whole number of cards; a job may take a share of one "
            "(gpus 0.5), or the same share of several (gpus 2, gpu_share 0.75)"
        )
    if gpus > MAX_SLOTS:
        raise ValueError(f"{gpus} GPUs on one machine; the limit is {MAX_SLOTS}")
    return int(gpus)
