"""From up to four tables to one instance."""

import os
import warnings
from collections.abc import Callable, Mapping
from typing import Any

from fragpack.formats.documents import collector_paused
from fragpack.formats.files import StrPath, read_bytes, source_name
from fragpack.formats.tables.account import describe
from fragpack.formats.tables.links import gather_groups, locate_running, match_gpu_types
from fragpack.formats.tables.reading import Reading
from fragpack.formats.tables.sources import MAX_TABLE_BYTES, read_table, table_of_records
from fragpack.formats.tables.table import Table, column_key
from fragpack.formats.tables.units import settle_amounts, settle_times
from fragpack.formats.tables.vocabulary import IGNORE, MEANINGS, SHEET_NAMES, Vocabulary
from fragpack.formats.tables.workbook import sheet_titles
from fragpack.formats.validation import place_in, validate
from fragpack.model import InputError, InputWarning, Instance
from fragpack.model.errors import near_match, require_path, require_type
from fragpack.model.fields import Location


def import_tables(
    machines: StrPath,
    jobs: StrPath | None = None,
    running: StrPath | None = None,
    workload_types: StrPath | None = None,
    *,
    columns: Mapping[str, str] | None = None,
    decimal: str | None = None,
    account: Callable[[str], object] | None = None,
    **settings: Any,
) -> Instance:
    """Read CSV, TSV or xlsx tables. One workbook alone is searched for a sheet of each kind.

    `columns` maps a header to its meaning, such as `{"RAM": "memory_gib"}`. `decimal` is "." or
    ",", for numbers such as 1,024. `account`, such as `print`, gets a line on how each column was
    read. `settings` are the instance's other fields, such as `weights` and `now`.
    """
    require_path("machines", machines, optional=jobs is not None)
    for name, path in _by_kind(machines, jobs, running, workload_types).items():
        require_path(name, path)
    paths = _by_kind(machines, jobs, running, workload_types)
    if [os.fspath(path) for path in paths.values()].count("-") > 1:
        raise InputError("standard input can hold only one of the tables")
    if jobs is None:
        paths = _sheets_of(machines) | paths
    renamed = _checked_meanings(columns or {})
    tables = {
        kind: read_table(paths[kind], Vocabulary(kind, renamed).knows, SHEET_NAMES[kind])
        for kind in MEANINGS
        if kind in paths
    }
    return _assemble(tables, renamed, decimal, account, settings)


def from_records(
    machines: Any,
    jobs: Any,
    running: Any = None,
    workload_types: Any = None,
    *,
    columns: Mapping[str, str] | None = None,
    decimal: str | None = None,
    account: Callable[[str], object] | None = None,
    **settings: Any,
) -> Instance:
    """Build an instance from pandas data frames or lists of dictionaries.

    Keys are the instance's own fields (`cpu_units`) or the columns of a table (`cpus`). The other
    arguments are those of `import_tables`.
    """
    given = _by_kind(machines, jobs, running, workload_types)
    tables = {kind: table_of_records(records, kind) for kind, records in given.items()}
    return _assemble(tables, _checked_meanings(columns or {}), decimal, account, settings)


def _by_kind(*tables: Any) -> dict[str, Any]:
    return {kind: table for kind, table in zip(MEANINGS, tables, strict=True) if table is not None}


def _sheets_of(path: StrPath) -> dict[str, str]:
    source = source_name(path)
    is_workbook = source.lower().endswith((".xlsx", ".xlsm"))
    titles = sheet_titles(read_bytes(path, MAX_TABLE_BYTES), source) if is_workbook else []
    sheets = {
        kind: source
        for kind, names in SHEET_NAMES.items()
        if any(column_key(title) in names for title in titles)
    }
    if "jobs" not in sheets:
        advice = "give a table of jobs too, or a workbook with a sheet 'jobs'"
        if len(titles) > 1:
            advice = (
                f"no sheet is called 'jobs'; name the machines' sheet and then the jobs', each as "
                f"{source}:SHEET; it has {', '.join(map(repr, titles))}"
            )
        raise InputError(f"{source}: {advice}")
    return sheets


def _checked_meanings(renamed: Mapping[str, str]) -> Mapping[str, str]:
    require_type("columns", renamed, Mapping)
    vocabularies = [Vocabulary(kind, {}) for kind in MEANINGS]
    for header, name in renamed.items():
        if name != IGNORE and not any(vocabulary.knows(name) for vocabulary in vocabularies):
            hint = near_match(name, (known for names in MEANINGS.values() for known in names))
            if any(vocabulary.knows(header) for vocabulary in vocabularies):
                hint = f"; the header comes first, as in '{name}={header}'"
            raise InputError(f"column {header!r}: {name!r} is not a known meaning{hint}")
    return renamed


def _require_headers(tables: dict[str, Table], renamed: Mapping[str, str]) -> None:
    headers = {column_key(header): header for table in tables.values() for header in table.header}
    for header in renamed:
        if column_key(header) not in headers:
            raise InputError(
                f"no table has a column {header!r}{near_match(header, headers.values())}"
            )


def _warn_if_swapped(tables: dict[str, Table], renamed: Mapping[str, str]) -> None:
    """Machines and jobs share most columns, so each would often pass for the other."""

    def gain(kind: str, other: str) -> int:
        header = tables[kind].header if kind in tables else []
        known = [sum(map(Vocabulary(each, renamed).knows, header)) for each in (kind, other)]
        return known[1] - known[0]

    if gain("machines", "jobs") > 0 and gain("jobs", "machines") >= 0:
        source = tables["machines"].source
        message = (
            f"{source}: read as machines, but its columns look like jobs'; machines come first"
        )
        warnings.warn(message, InputWarning, stacklevel=2)


@collector_paused()
def _assemble(
    tables: dict[str, Table],
    renamed: Mapping[str, str],
    decimal: str | None,
    account: Callable[[str], object] | None,
    settings: dict[str, Any],
) -> Instance:
    require_type("account", account, Callable, optional=True)
    if decimal not in (None, ".", ","):
        raise InputError(f"the decimal mark is '.' or ',', not {decimal!r}")
    _require_headers(tables, renamed)
    _warn_if_swapped(tables, renamed)
    readings = {
        kind: Reading(table, Vocabulary(kind, renamed), decimal) for kind, table in tables.items()
    }
    settings = {name: value for name, value in settings.items() if value is not None}
    notes = _reconcile(readings, settings)
    if account:
        described = [line for reading in readings.values() for line in describe(reading)]
        for line in (
            described + ["In the instance:"] * bool(notes) + [f"  {note}" for note in notes]
        ):
            account(line)

    def place(location: Location) -> str:
        reading = readings.get(str(location[0])) if location else None
        return reading.place(location[1:]) if reading else place_in("the settings", location)

    data = {kind: reading.records for kind, reading in readings.items()}
    return validate(Instance, settings | data, place)


def _reconcile(readings: dict[str, Reading], settings: dict[str, Any]) -> list[str]:
    """Make the records and the settings agree with one another; returns what was decided."""
    every = list(readings.values())
    notes = settle_amounts(every) + settle_times(every, settings)
    if machines := readings.get("machines"):
        match_gpu_types(machines, every[1:])
        if "running" in readings:
            notes += locate_running(machines, readings["running"])
    if (groups := gather_groups(every)) and "groups" not in settings:
        settings["groups"] = groups
        gangs = sum(bool(group["min_placed"]) for group in groups)
        notes.append(f"groups: {gangs:,} all-or-nothing, {len(groups) - gangs:,} without rules")
    return notes
