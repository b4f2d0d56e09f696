"""One table as records: which column means what, and each row with native fields."""

import math
import warnings
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from fragpack.formats.tables.columns import Column
from fragpack.formats.tables.headers import columns_of, divide_among_parts, largest_amounts
from fragpack.formats.tables.table import Table
from fragpack.formats.tables.vocabulary import Vocabulary
from fragpack.model import InputError, InputWarning
from fragpack.model.fields import MAX_JOBS, MAX_SLOTS, Location

CORE = SLOT = 1000
GPU_AMOUNTS = ("gpus", "gpu_share", "gpu_units", "gpu_slots")
MACHINE_KINDS = ("machines", "catalogue")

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
    "machines": ("cpu_units",),
    "catalogue": ("cpu_units", "price"),
    "quotas": ("id",),
    "running": ("machine",),
    "workload_types": ("probability",),
}


class Reading:
    """A table, the columns that have a meaning, and its rows as records."""

    def __init__(
        self,
        table: Table,
        vocabulary: Vocabulary,
        decimal_mark: str | None,
        ranks: Sequence[str] = (),
        machines: "Reading | None" = None,
    ) -> None:
        self.table, self.kind = table, vocabulary.kind
        if len(table.rows) > MAX_JOBS:
            raise InputError(f"{table.source}: more than the limit of {MAX_JOBS:,} rows")
        self.columns = columns_of(table, vocabulary, decimal_mark, ranks)
        divide_among_parts(self.columns, largest_amounts(machines.columns if machines else ()))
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
        is_demand = self.kind not in (*MACHINE_KINDS, "quotas")
        if is_demand and not any(map(self.filling, _SOURCES)) and not self.having("gpu_memory"):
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
        if self.kind == "quotas":
            return  # There a blank is no cap.
        for column in self.having("cpus", "memory"):
            self._warn(column, [value is None for value in column.values], "blank, so read as 0")
        gpus = [column.values for column in self.having(*GPU_AMOUNTS, "gpu_memory")]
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
            _to_native(record, self.kind)
        except ValueError as error:
            raise InputError(f"{self.table.place(row)}: {error}") from None
        return record

    def _require_cells(self, record: dict[str, Any]) -> None:
        capacities = ("memory_units",) if self.kind in MACHINE_KINDS else ()
        for field in ("id", *_REQUIRED.get(self.kind, ()), *capacities):
            if record.keys().isdisjoint(_SOURCES.get(field, (field,))) and (
                columns := self.filling(field)
            ):
                raise ValueError(f"{columns[0].header!r} is blank")


def _to_native(record: dict[str, Any], kind: str) -> None:
    """Turn cores and cards into units. Memory waits until every table's unit is known."""
    record.pop("name", None)
    is_demand = kind not in (*MACHINE_KINDS, "quotas")
    for plain, *natives in _ALTERNATIVES:
        if plain in record and (clash := record.keys() & natives):
            raise ValueError(f"give {plain} or {clash.pop()}, not both")
    if "cpus" in record:
        record["cpu_units"] = (math.ceil if is_demand else math.floor)(record.pop("cpus") * CORE)
    if "cordoned" in record:
        record["schedulable"] = not record.pop("cordoned")
    if is_demand:
        record |= _gpu_demand(record)
    elif "gpus" in record and kind == "quotas":
        record["gpu_units"] = math.floor(record.pop("gpus") * SLOT)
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
