"""One table as typed records, with what cannot be settled until the other tables are read."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Generic, TypeVar

from fragpack.formats.builder import (
    CORE,
    SLOT,
    DemandFields,
    JobFields,
    MachineFields,
    QuotaFields,
    WithheldFor,
    Withholding,
    WorkloadTypeFields,
)
from fragpack.formats.notes import Notes
from fragpack.formats.tables.columns import Column
from fragpack.formats.tables.headers import columns_of, divide_among_parts, largest_amounts
from fragpack.formats.tables.table import InputTable
from fragpack.formats.tables.vocabulary import Vocabulary
from fragpack.model import InputError
from fragpack.model.fields import MAX_JOBS, MAX_SLOTS, Location
from fragpack.model.machine import FREE_SPELLINGS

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
# A row may give the first of each, or another, but not both.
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

_Fields = TypeVar("_Fields", bound=MachineFields | DemandFields | QuotaFields)
_Cells = dict[str, Any]
"""The values of a row's cells that are not blank, by their meaning."""


@dataclass(slots=True)
class RowEntry(Generic[_Fields]):
    """One row: its record, and the cells whose meaning depends on other rows and tables."""

    record: _Fields
    # In bytes, or as they stand where the table gives no unit.
    memory: Fraction | None
    gpu_memory: Fraction | None
    min_gpu_memory: Fraction | None
    # These make groups and quotas.
    gang: str | None
    workers: int | None
    app: str | None
    max_per_machine: int | None
    teams: list[str]


class Reading(Generic[_Fields]):
    """A table, the columns that have a meaning, and an entry for each row."""

    def __init__(
        self,
        table: InputTable,
        vocabulary: Vocabulary,
        record_type: type[_Fields],
        notes: Notes,
        decimal_mark: str | None,
        ranks: Sequence[str] = (),
        machines: "Reading[MachineFields] | None" = None,
    ) -> None:
        self.table, self.kind, self._notes = table, vocabulary.kind, notes
        if len(table.rows) > MAX_JOBS:
            raise InputError(f"{table.source}: more than the limit of {MAX_JOBS:,} rows")
        self.columns = columns_of(table, vocabulary, decimal_mark, ranks, notes)
        divide_among_parts(
            self.columns, largest_amounts(machines.columns if machines else ()), notes
        )
        self._is_demand = issubclass(record_type, DemandFields)
        self._require_columns()
        self.has_names = self.kind == "workload_types" or bool(self.filling("id"))
        self.entries = [self._entry(row, record_type) for row in range(len(table.rows))]
        self.records = [entry.record for entry in self.entries]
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
        has_amount = any(map(self.filling, _SOURCES)) or self.having("gpu_memory")
        if self._is_demand and not has_amount:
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
            self._notes.warn(f"{place}: {doubt}{others}")

    def default_id(self, row: int) -> str:
        return f"{self.kind.removesuffix('s')}-{row + 1}"

    def _entry(self, row: int, record_type: type[_Fields]) -> RowEntry[_Fields]:
        cells: _Cells = {} if self.has_names else {"id": self.default_id(row)}
        for column in self.columns:
            name, value = column.meaning.name, column.values[row]
            if value is not None:
                # Only maps, such as labels, can come from several columns.
                cells[name] = cells[name] | value if name in cells else value
        try:
            self._require_cells(cells)
            record = _record(cells, record_type)
        except ValueError as error:
            raise InputError(f"{self.table.place(row)}: {error}") from None
        return RowEntry(
            record,
            memory=cells.get("memory"),
            gpu_memory=cells.get("gpu_memory"),
            min_gpu_memory=cells.get("min_gpu_memory"),
            gang=cells.get("gang"),
            workers=cells.get("workers"),
            app=cells.get("app"),
            max_per_machine=cells.get("max_per_machine"),
            teams=list(cells.get("quotas", ())),
        )

    def _require_cells(self, cells: _Cells) -> None:
        capacities = ("memory_units",) if self.kind in MACHINE_KINDS else ()
        for field in ("id", *_REQUIRED.get(self.kind, ()), *capacities):
            is_blank = cells.keys().isdisjoint(_SOURCES.get(field, (field,)))
            if is_blank and (columns := self.filling(field)):
                raise ValueError(f"{columns[0].header!r} is blank")
        for plain, *natives in _ALTERNATIVES:
            if plain in cells and (clash := cells.keys() & natives):
                raise ValueError(f"give {plain} or {clash.pop()}, not both")
        for native, free in FREE_SPELLINGS.items():
            if native in cells and free in cells:
                raise ValueError(f"give {native!r} or {free!r}, not both")


@dataclass
class Readings:
    """The tables of one import."""

    machines: Reading[MachineFields] | None
    waiting: Reading[JobFields] | None
    running: Reading[JobFields] | None
    workload_types: Reading[WorkloadTypeFields] | None
    quotas: Reading[QuotaFields] | None

    @property
    def jobs(self) -> list[Reading[JobFields]]:
        return [reading for reading in (self.waiting, self.running) if reading]

    @property
    def beside_machines(self) -> list[Reading[Any]]:
        return [reading for reading in (*self.jobs, self.workload_types, self.quotas) if reading]

    @property
    def all(self) -> list[Reading[Any]]:
        return [self.machines, *self.beside_machines] if self.machines else self.beside_machines


def copies(record: MachineFields | JobFields) -> int:
    return 1 if record.count is None else record.count


def _record(cells: _Cells, record_type: type[_Fields]) -> _Fields:
    """Cores and cards become units here. Memory waits until every table's unit is known."""
    fields = record_type.__struct_fields__
    record: Any = record_type(**{name: value for name, value in cells.items() if name in fields})
    if isinstance(record, MachineFields):
        _finish_machine(record, cells)
    elif isinstance(record, QuotaFields):
        _finish_quota(record, cells)
    else:
        _finish_demand(record, cells)
    return record


def _finish_machine(machine: MachineFields, cells: _Cells) -> None:
    machine.cpu_units = cells.get("cpu_free", machine.cpu_units)
    machine.memory_units = cells.get("memory_free", machine.memory_units)
    if "cpus" in cells:
        machine.cpu_units = math.floor(cells["cpus"] * CORE)
    if "gpus" in cells:
        machine.gpu_slots = [SLOT] * _cards(cells["gpus"])
    if "cordoned" in cells:
        machine.schedulable = not cells["cordoned"]


def _finish_quota(quota: QuotaFields, cells: _Cells) -> None:
    if "cpus" in cells:
        quota.cpu_units = math.floor(cells["cpus"] * CORE)
    if "gpus" in cells:
        quota.gpu_units = math.floor(cells["gpus"] * SLOT)


def _finish_demand(demand: DemandFields, cells: _Cells) -> None:
    if "cpus" in cells:
        demand.cpu_units = math.ceil(cells["cpus"] * CORE)
    gpus = cells.get("gpus")
    if demand.gpu_units is None:
        demand.gpu_units, demand.gpu_count = _gpu_demand(gpus, cells.get("gpu_share"))
    elif gpus is not None:
        demand.gpu_count = _cards(gpus)
    if isinstance(demand, JobFields) and "withheld" in cells:
        demand.withheld = Withholding(WithheldFor.OWN_REASON, cells["withheld"])


def _gpu_demand(gpus: Fraction | None, share: Fraction | None) -> tuple[int | None, int | None]:
    """The units of each card, and the number of cards."""
    if gpus == 0 or (gpus is None and not share):
        return None, None
    if share is None and gpus is not None and gpus < 1:
        share, gpus = gpus, None
    if share is not None and not 0 < share <= 1:
        raise ValueError(f"a share of one GPU is above 0 and at most 1, not {float(share):g}")
    # Rounded down, so that three thirds fit one card.
    return max(1, math.floor((share or 1) * SLOT)), _cards(gpus or 1)


def _cards(gpus: Fraction | int) -> int:
    if gpus.denominator != 1:
        raise ValueError(
            f"{float(gpus):g} GPUs is not a whole number of cards; a job may take a share of one "
            "(gpus 0.5), or the same share of several (gpus 2, gpu_share 0.75)"
        )
    if gpus > MAX_SLOTS:
        raise ValueError(f"{gpus} GPUs on one machine; the limit is {MAX_SLOTS}")
    return int(gpus)
