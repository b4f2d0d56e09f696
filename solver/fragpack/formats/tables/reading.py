"""One table as typed records, with what cannot be settled until the other tables are read."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import groupby
from typing import Any, Generic, TypeVar

from msgspec import structs

from fragpack.formats.builder import (
    DemandFields,
    KindFields,
    MachineFields,
    QuotaFields,
    WithheldFor,
    Withholding,
    WorkloadTypeFields,
)
from fragpack.formats.given_ids import origin_with
from fragpack.formats.notes import Notes
from fragpack.formats.tables.alternatives import (
    Cells,
    ShapeRow,
    has_choices,
    repeat_for_each_shape,
    rows_of_each,
)
from fragpack.formats.tables.cells import as_text
from fragpack.formats.tables.columns import Column
from fragpack.formats.tables.headers import columns_of
from fragpack.formats.tables.hosts import Hosts
from fragpack.formats.tables.nested_shapes import with_a_row_for_each_shape
from fragpack.formats.tables.records import TableJob
from fragpack.formats.tables.scopes import divide_among_cards, divide_among_parts
from fragpack.formats.tables.splitting import splits_of
from fragpack.formats.tables.table import InputTable
from fragpack.formats.tables.vocabulary import MACHINE_KINDS, Vocabulary
from fragpack.model import InputError, Instance
from fragpack.model.fields import MAX_JOBS, MAX_SLOTS, Location
from fragpack.model.machine import FREE_SPELLINGS

GPU_AMOUNTS = ("gpus", "gres", "gpu_share", "gpu_units", "gpu_slots", "profile")

# The meanings that can fill each native field.
_SOURCES = {
    "cpu_units": ("cpus", "cpu_units", "cpu_free"),
    "memory_units": ("memory", "memory_units", "memory_free"),
    "gpu_units": ("gpus", "gpu_share", "gpu_units", "gres"),
    "gpu_count": ("gpus",),
    "gpu_slots": ("gpus", "gpu_slots", "gres"),
}
# Where these fields have no column of their own, another has filled them.
_STAND_INS = {"geometry": ("mig", "offers"), "profile": ("gres", "gpu_type")}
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
    "services": ("demand", "throughput"),
    "workload_types": ("probability",),
}

_WITH_SHAPES = ("jobs", "services")
_WHOLE = Fraction(1)
# A card's memory is a field too, but its cell is not yet in the instance's units.
_OWN_FIELDS: dict[Any, set[str]] = {
    record_type: set(record_type.__struct_fields__) - {"gpu_memory", "min_gpu_memory"}
    for record_type in (MachineFields, KindFields, TableJob, WorkloadTypeFields, QuotaFields)
}

_Fields = TypeVar("_Fields", bound=MachineFields | DemandFields | QuotaFields)


@dataclass(slots=True)
class RowEntry(Generic[_Fields]):
    """One row: its record, and the cells whose meaning depends on other rows and tables."""

    record: _Fields
    # Exact, until the units are settled: in cores, bytes and GPUs, or as they stand without a unit.
    cpus: Fraction | None
    memory: Fraction | None
    gpus: Fraction | None
    """A machine's cards, a quota's GPUs, or a demand's share of each card."""
    gpu_memory: Fraction | None
    min_gpu_memory: Fraction | None
    shape_cost: float | None
    mig: bool | str | None
    # These make groups and quotas.
    gang: str | None
    workers: int | None
    app: str | None
    max_per_machine: int | None
    min_placed: int | None
    same_gpu_type: bool | None
    spread: dict[str, Any] | None
    apart_labels: list[str] | None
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
        hosts: Hosts | None = None,
        joining: Instance | None = None,
        *,
        split: bool = False,
    ) -> None:
        """A catalogue's rows that cannot be read are skipped, with a note."""
        self.kind, self._notes = vocabulary.kind, notes
        if self.kind in _WITH_SHAPES:
            # A copy, since its rows may be repeated and the table may be read again.
            table = with_a_row_for_each_shape(replace(table), vocabulary)
        self.table = table
        if len(table.rows) > MAX_JOBS:
            raise InputError(f"{table.source}: more than the limit of {MAX_JOBS:,} rows")
        self._is_demand = issubclass(record_type, DemandFields)
        self._odd_rows: dict[int, str] | None = {} if self.kind == "catalogue" else None
        self._first_number = _next_number(joining) if joining else 1
        self.columns = columns_of(
            table, vocabulary, decimal_mark, ranks, notes, self._odd_rows, is_joining=bool(joining)
        )
        self._shapes: list[ShapeRow] = []
        self._spread: dict[int, int] = {}
        if self.kind in _WITH_SHAPES:
            self._lay_out(hosts or Hosts(), split)
        divide_among_cards(self.columns, self.kind)
        self._require_all_prices_or_none()
        self._require_columns()
        self.has_names = self.kind == "workload_types" or bool(self.filling("id"))
        self._require_gpus_beside_types()
        entries = {row: self._entry(row, record_type) for row in range(len(table.rows))}
        self._rows = [row for row, entry in entries.items() if entry]
        self.entries = [entry for entry in entries.values() if entry]
        self.records = [entry.record for entry in self.entries]
        self._report_odd_rows()
        self._warn_of_blank_amounts()

    def _lay_out(self, hosts: Hosts, split: bool) -> None:
        """Leave a row for each shape, with what it takes of one machine."""
        table, columns, is_service = self.table, self.columns, self.kind == "services"
        has_shapes = is_service or has_choices(table, columns)
        owners = rows_of_each(table, columns, self.kind, self._notes) if has_shapes else None
        splits = splits_of(columns, hosts, self._notes, by_default=split)
        if owners or splits:
            owners = owners or [[row] for row in range(len(table.rows))]
            self._shapes = repeat_for_each_shape(table, columns, owners, splits)
        if not is_service:
            laid_out = {
                row
                for row, shape in enumerate(self._shapes)
                if shape.cells or table.rows[row][0] in table.with_shapes
            }
            self._spread = divide_among_parts(columns, hosts, self._notes, laid_out)

    def keep_first_rows(self) -> list[list[RowEntry[_Fields]]]:
        """Keep one entry for each job or service, and return all that each had."""
        if not self._shapes:
            return [[entry] for entry in self.entries if entry.shape_cost]
        owners = [list(rows) for _, rows in groupby(self._rows, lambda r: self._shapes[r].owner)]
        entries = [[self.entries[row] for row in rows] for rows in owners]
        self._rows = [rows[0] for rows in owners]
        self.entries = [each[0] for each in entries]
        self.records = [entry.record for entry in self.entries]
        return entries

    def name_copies(self, is_wanted: Callable[[_Fields], bool]) -> None:
        """Give each copy of such a job a record of its own, named as an instance would name it."""
        rows, entries = list[int](), list[RowEntry[_Fields]]()
        for row, entry in zip(self._rows, self.entries, strict=True):
            job, each = entry.record, [entry]
            if isinstance(job, TableJob) and copies(job) != 1 and is_wanted(job):
                if len(entries) + copies(job) > MAX_JOBS:
                    raise InputError(
                        f"{self.table.place(row)}: over the limit of {MAX_JOBS:,} jobs"
                    )
                ids = (f"{job.id}-{number}" for number in range(copies(job)))
                records: list[Any] = [structs.replace(job, id=id, count=None) for id in ids]
                each = [replace(entry, record=record) for record in records]
            rows += [row] * len(each)
            entries += each
        self._rows, self.entries = rows, entries
        self.records = [entry.record for entry in entries]

    def having(self, *meanings: str) -> list[Column]:
        return [column for column in self.columns if column.meaning.name in meanings]

    def filling(self, field: str) -> list[Column]:
        """The columns that a native field is made from."""
        return self.having(*_SOURCES.get(field, (field,)))

    def place(self, location: Location) -> str:
        """The cell behind a row's native field, as near as it can be told."""
        if not location:
            return self.table.source
        row, fields = self._rows[int(location[0])], location[1:]
        if fields[:1] == ("shapes",) and fields[1:]:
            row, fields = row + int(fields[1]), fields[2:]
        field = str(fields[0]) if fields else ""
        others = [c for c in self.having(*_STAND_INS.get(field, ())) if c.values[row]]
        own = self.filling(field)
        columns = own if any(column.values[row] for column in own) else others or own
        return self.table.place(row, columns[0].index if columns else None)

    def _require_columns(self) -> None:
        if not self.table.rows:
            return
        missing = [field for field in _REQUIRED.get(self.kind, ()) if not self.filling(field)]
        has_amount = any(map(self.filling, _SOURCES)) or self.having("gpu_memory", "profile")
        if self._is_demand and not has_amount:
            missing.append("gpu_units")
        if missing:
            name = _SOURCES.get(missing[0], missing)[0]
            headers = ", ".join(map(repr, self.table.header))
            raise InputError(
                f"{self.table.source}: no column for {name} among {headers}; "
                f"name it with --column 'HEADER={name}'"
            )

    def _report_odd_rows(self) -> None:
        faults = [fault for _, fault in sorted((self._odd_rows or {}).items())]
        if faults and not self.entries:
            raise InputError(faults[0])
        for fault in faults:
            self._notes.warn(f"{fault}; the row is skipped")

    def _warn_of_blank_amounts(self) -> None:
        for column in self.having("cpus", "memory") if self._is_demand else ():
            if blanks := column.blank_rows():
                place = self.table.place(column.values.index(None), column.index)
                others = f" (as in {blanks - 1:,} more rows)" if blanks > 1 else ""
                self._notes.warn(f"{place}: blank, so read as 0{others}")

    def _require_gpus_beside_types(self) -> None:
        """Many rows need no GPU, but a GPU type alone is likely an oversight."""
        gpus = [column.values for column in self.having(*GPU_AMOUNTS, "gpu_memory")]
        for column in self.having("gpu_type", "min_gpu_memory") if self.kind != "quotas" else ():
            for row, (value, *amounts) in enumerate(zip(column.values, *gpus, strict=True)):
                if value and all(amount is None for amount in amounts):
                    cause = "the row gives no number of GPUs; write 0 for none"
                    self._refuse(row, f"{self.table.place(row, column.index)}: {cause}")

    def _require_all_prices_or_none(self) -> None:
        """A machine without a price would be free, and so be used first."""
        for column in self.having("price") if self.kind == "machines" else ():
            if None in column.values and any(price and price.amount for price in column.values):
                raise InputError(
                    f"{self.table.place(column.values.index(None), column.index)}: blank, where "
                    "other machines have a price; write 0 for one that costs nothing to use"
                )

    def _refuse(self, row: int, message: str) -> None:
        if self._odd_rows is None:
            raise InputError(message)
        self._odd_rows.setdefault(row, message)

    def default_id(self, row: int) -> str:
        owner = self._shapes[row].owner if self._shapes else row
        return f"{self.kind.removesuffix('s')}-{owner + self._first_number}"

    def _cells(self, row: int) -> Cells:
        cells: Cells = {} if self.has_names else {"id": self.default_id(row)}
        for column in self.columns:
            name, value = column.meaning.name, column.values[row]
            if value is not None:
                # Only maps, such as labels, can come from several columns.
                cells[name] = cells[name] | value if name in cells else value
        if gres := cells.pop("gres", None):
            if cells.get("gpus", gres["gpus"]) != gres["gpus"] and gres["gpus"]:
                raise ValueError("gpus and gres give different numbers of GPUs")
            resources = gres.get("resources", {}) | cells.get("resources", {})
            cells = gres | cells | ({"resources": resources} if resources else {})
        cells |= self._shapes[row].cells if self._shapes else {}
        return cells | {"machine_count": self._spread[row]} if row in self._spread else cells

    def _given_id(self, row: int, cells: Cells) -> dict[str, str] | None:
        """An id that will not be the record's own as it stands, so that a frame can return it."""
        given = cells.get("submission")
        if given is None and (columns := self.having("id")):
            given = self.table.rows[row][1][columns[0].index]
        parts = max(cells.get(name, 1) for name in ("count", "workers", "machine_count"))
        is_native = "cpu_units" in cells or "gpu_units" in cells
        if given is None or (given == cells["id"] and (parts == 1 or is_native)):
            return None
        is_number = isinstance(given, int | float) and as_text(given).lstrip("-").isdigit()
        return origin_with(int(given) if is_number else as_text(given))

    def _entry(self, row: int, record_type: type[_Fields]) -> RowEntry[_Fields] | None:
        try:
            self._require_cells(cells := self._cells(row))
            record, gpus = _record(cells, record_type)
        except ValueError as error:
            if isinstance(error, InputError):
                raise
            self._refuse(row, f"{self.table.place(row)}: {error}")
        if self._odd_rows and row in self._odd_rows:
            return None
        is_one_machine = self.kind == "machines" and cells.get("count", 1) == 1
        is_job = self.kind in ("jobs", "running")
        if isinstance(record, TableJob | MachineFields) and (is_job or is_one_machine):
            record.origin = self._given_id(row, cells)
        return RowEntry(
            record,
            cpus=cells.get("cpus"),
            memory=cells.get("memory"),
            gpus=gpus,
            gpu_memory=cells.get("gpu_memory"),
            min_gpu_memory=cells.get("min_gpu_memory"),
            shape_cost=cells.get("shape_cost"),
            mig=cells.get("mig"),
            gang=cells.get("gang"),
            workers=cells.get("workers"),
            app=cells.get("app"),
            max_per_machine=cells.get("max_per_machine"),
            min_placed=cells.get("min_placed"),
            same_gpu_type=cells.get("same_gpu_type"),
            spread=cells.get("spread"),
            apart_labels=cells.get("apart_labels"),
            teams=list(cells.get("quotas", ())),
        )

    def _require_cells(self, cells: Cells) -> None:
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
    waiting: Reading[TableJob] | None
    running: Reading[TableJob] | None
    workload_types: Reading[WorkloadTypeFields] | None
    quotas: Reading[QuotaFields] | None
    services: Reading[TableJob] | None = None

    @property
    def jobs(self) -> list[Reading[TableJob]]:
        """With the services, which are read as jobs are."""
        return [reading for reading in (self.waiting, self.running, self.services) if reading]

    @property
    def demands(self) -> list[Reading[Any]]:
        return [reading for reading in (*self.jobs, self.workload_types) if reading]

    @property
    def beside_machines(self) -> list[Reading[Any]]:
        return [*self.demands, self.quotas] if self.quotas else self.demands

    @property
    def all(self) -> list[Reading[Any]]:
        return [self.machines, *self.beside_machines] if self.machines else self.beside_machines


def _next_number(instance: Instance) -> int:
    """For rows without names, after those of earlier rounds."""
    ids = [job.id for job in (*instance.jobs, *instance.running)]
    ids += (group.id for group in instance.groups)
    numbered = filter(None, map(re.compile(r"job-([0-9]{1,18})\b").match, ids))
    return 1 + max((int(found[1]) for found in numbered), default=0)


def copies(record: MachineFields | TableJob) -> int:
    return 1 if record.count is None else record.count


def _record(cells: Cells, record_type: type[_Fields]) -> tuple[Any, Fraction | None]:
    """The record without what waits for the units, and its `RowEntry.gpus`."""
    fields = _OWN_FIELDS[record_type]
    record: Any = record_type(**{name: value for name, value in cells.items() if name in fields})
    gpus = cells.get("gpus")
    if record.gpu_type == [] and not isinstance(record, TableJob):
        record.gpu_type = None
    if isinstance(record, MachineFields):
        if "price" in cells:
            record.price = cells["price"].of_machine(_cards(gpus or len(record.gpu_slots)))
        record.cpu_units = cells.get("cpu_free", record.cpu_units)
        record.memory_units = cells.get("memory_free", record.memory_units)
        record.given_as_free = tuple(key for key in FREE_SPELLINGS.values() if key in cells)
        if "cordoned" in cells:
            record.schedulable = not cells["cordoned"]
        return record, gpus and Fraction(_cards(gpus))
    if isinstance(record, TableJob) and "withheld" in cells:
        record.withheld = Withholding(WithheldFor.OWN_REASON, cells["withheld"])
    return record, gpus if isinstance(record, QuotaFields) else _share_of_cards(record, cells)


def _share_of_cards(demand: DemandFields, cells: Cells) -> Fraction | None:
    """Give the demand its number of cards, and return what share of each it asks for."""
    gpus, share = cells.get("gpus"), cells.get("gpu_share")
    if demand.gpu_units is not None:
        demand.gpu_count = None if gpus is None else _cards(gpus)
        return None
    if gpus == 0 and cells.get("gpu_memory"):
        raise ValueError("it takes GPU memory, but no GPUs")
    if gpus == 0 or (gpus is None and not share):
        return None
    if share is None and gpus is not None and gpus < 1:
        share, gpus = gpus, None
    if share is not None and not 0 < share <= 1:
        raise ValueError(f"a share of one GPU is above 0 and at most 1, not {float(share):g}")
    demand.gpu_count = _cards(gpus or 1)
    # Beside its memory, a whole number of GPUs says only how many cards the job is on.
    return share or (None if cells.get("gpu_memory") else _WHOLE)


def _cards(gpus: Fraction | int) -> int:
    if gpus.denominator != 1:
        raise ValueError(
            f"{float(gpus):g} GPUs is not a whole number of cards; a job may take a share of one "
            "(gpus 0.5), or the same share of several (gpus 2, gpu_share 0.75)"
        )
    if gpus > MAX_SLOTS:
        raise ValueError(f"{gpus} GPUs on one machine; the limit is {MAX_SLOTS}")
    return int(gpus)
