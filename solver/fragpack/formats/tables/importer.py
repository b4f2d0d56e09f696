"""Reading the tables of one import, from files or from records."""

import os
import re
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

from fragpack.formats.files import StrPath, read_bytes, source_name
from fragpack.formats.tables.assembly import TableImport, assemble
from fragpack.formats.tables.plan_rows import as_running_jobs
from fragpack.formats.tables.sources import MAX_TABLE_BYTES, read_table, table_of_records
from fragpack.formats.tables.table import InputTable, column_key
from fragpack.formats.tables.vocabulary import IGNORE, OWED, SHEET_NAMES, Vocabulary
from fragpack.formats.validation import validate
from fragpack.model import InputError, InputWarning, Instance, Service, Units
from fragpack.model.conversion import units_among
from fragpack.model.errors import near_match, require_path, require_type

_KINDS = ("machines", "jobs", "running", "workload_types", "quotas", "services")


def import_tables(
    machines: StrPath | None,
    jobs: StrPath | None = None,
    running: StrPath | None = None,
    workload_types: StrPath | None = None,
    *,
    quotas: StrPath | None = None,
    services: StrPath | None = None,
    ranks: str | Sequence[str] | None = None,
    columns: Mapping[str, str] | None = None,
    decimal: str | None = None,
    gpus_per_machine: int | None = None,
    split: bool = False,
    account: Callable[[str], object] | None = None,
    **settings: Any,
) -> Instance:
    """Read CSV, TSV or xlsx tables. One workbook alone is searched for a sheet of each kind.

    `machines` is None for jobs that are still to be sized; a lone table with arrivals and durations
    is read as such jobs too. `ranks` lists the names in a column of ranks, from the highest down.
    `columns` maps a header to its meaning, such as `{"RAM": "memory_gib"}`. `decimal` is "." or
    ",", for numbers such as 1,024. A job with more GPUs than `gpus_per_machine`, by default the
    largest machine's, is spread over several.
    With `split`, a job's total of GPUs or GPU memory becomes a shape for each kind of machine.
    `account`, such as `print`, gets a line on how each column was read. `settings` are the
    instance's other fields, such as `weights`, `units` and `now`.
    """
    require_path("machines", machines, optional=jobs is not None or services is not None)
    require_type("account", account, Callable, optional=True)
    paths = _by_kind(machines, jobs, running, workload_types, quotas, services)
    for kind, path in paths.items():
        require_path(kind, path)
    if [os.fspath(path) for path in paths.values()].count("-") > 1:
        raise InputError("standard input can hold only one of the tables")
    renamed = _checked_meanings(columns or {})
    tables: dict[str, InputTable] = {}
    is_alone = jobs is None and services is None
    if past := _table_of_past_jobs(paths["machines"], renamed) if is_alone else None:
        paths["jobs"] = paths.pop("machines")
    elif machines is not None and jobs is None:
        paths = _sheets_of(machines, renamed, has_services=services is not None) | paths

    def read(kinds: Sequence[str]) -> Instance:
        tables.clear()
        for kind in filter(paths.__contains__, kinds):
            knows = Vocabulary(kind, renamed).knows
            tables[kind] = (kind == "jobs" and past) or read_table(
                paths[kind], knows, SHEET_NAMES[kind], name_is_enough=kind == "quotas"
            )
        return assemble(
            _import(tables, renamed, decimal, ranks, settings, split, gpus_per_machine), account
        )

    try:
        return read(_KINDS)
    except InputError as error:
        if quotas is not None or "quotas" not in paths:
            raise
        if "quotas" in tables and _states_a_tree(tables["quotas"], renamed):
            raise
        # The user did not ask for the workbook's sheet of quotas, which may be only for people.
        instance = read([kind for kind in _KINDS if kind != "quotas"])
        warnings.warn(f"{error}; the sheet of quotas is not read", InputWarning, stacklevel=2)
        return instance


def _table_of_past_jobs(path: StrPath, renamed: Mapping[str, str]) -> InputTable | None:
    """No machine has an arrival or a duration, so a lone table with both is one of jobs."""
    if len(titles := _sheet_titles(path)) > 1 or "machines" in _kinds_of_sheets(titles):
        return None
    vocabulary = Vocabulary("jobs", renamed)
    table = read_table(path, vocabulary.knows, SHEET_NAMES["jobs"])
    names = {meaning.name for meaning in map(vocabulary.meaning, table.header) if meaning}
    return table if names >= {"arrival", "duration"} else None


def _states_a_tree(quotas: InputTable, renamed: Mapping[str, str]) -> bool:
    """Such a sheet is surely meant to be read."""
    meanings = filter(None, map(Vocabulary("quotas", renamed).meaning, quotas.header))
    names = {meaning.name for meaning in meanings}
    return "id" in names and not names.isdisjoint(("parent", *OWED))


def from_records(
    machines: Any,
    jobs: Any = None,
    running: Any = None,
    workload_types: Any = None,
    *,
    quotas: Any = None,
    services: Any = None,
    ranks: str | Sequence[str] | None = None,
    columns: Mapping[str, str] | None = None,
    decimal: str | None = None,
    gpus_per_machine: int | None = None,
    split: bool = False,
    account: Callable[[str], object] | None = None,
    **settings: Any,
) -> Instance:
    """Build an instance from pandas data frames or lists of dictionaries.

    Keys are the instance's own fields (`cpu_units`) or the columns of a table (`cpus`). The other
    arguments are those of `import_tables`.
    """
    require_type("account", account, Callable, optional=True)
    given = _by_kind(machines, jobs, running, workload_types, quotas, services)
    if jobs is None and services is None:
        raise InputError("jobs: expected a data frame or a list of dictionaries")
    units = validate(Units, settings.get("units") or {}, "units")
    settings["units"] = units = units.filled_from(units_among(machines, jobs))
    tables = {kind: table_of_records(records, kind, units) for kind, records in given.items()}
    renamed = _checked_meanings(columns or {})
    return assemble(
        _import(tables, renamed, decimal, ranks, settings, split, gpus_per_machine), account
    )


def jobs_for(
    instance: Instance,
    source: Any,
    name: str,
    *,
    ranks: str | Sequence[str] | None = None,
    columns: Mapping[str, str] | None = None,
    decimal: str | None = None,
    split: bool = False,
) -> Instance:
    """Jobs and services from a file or from records, in the instance's units and with no machines.

    `name` is what messages call records.
    """
    renamed = _checked_meanings(columns or {})
    if isinstance(source, str | os.PathLike):
        found = [read_table(source, Vocabulary("jobs", renamed).knows, SHEET_NAMES["jobs"])]
        if "services" in _kinds_of_sheets(_sheet_titles(source)):
            found += filter(None, [_sheet_of_services(source, renamed)])
    else:
        parts = jobs_and_services(source) if isinstance(source, list) else [source]
        found = [table_of_records(part, name, instance.units) for part in parts]
    tables = {
        "services" if _holds_services(table, renamed) else "jobs": table
        for table in found
        if table.header
    }
    given = _import(tables, renamed, decimal, ranks, {"now": instance.now}, split)
    return assemble(replace(given, joining=instance), None)


def jobs_and_services(records: list[Any]) -> tuple[list[Any], list[Any]]:
    """Only the first row of a service need have its demand."""
    keys = [record.keys() if isinstance(record, Mapping) else set() for record in records]
    has_demand = any("demand" in each for each in keys)
    jobs, services = list[Any](), list[Any]()
    for record, own in zip(records, keys, strict=True):
        is_row = has_demand and ("throughput" in own or own >= {"demand", "shapes"})
        (services if is_row or isinstance(record, Service) else jobs).append(record)
    return jobs, services


def _holds_services(table: InputTable, renamed: Mapping[str, str]) -> bool:
    meanings = map(Vocabulary("services", renamed).meaning, table.header)
    names = {meaning.name for meaning in meanings if meaning}
    return "demand" in names and ("throughput" in names or "shapes" in table.header)


def _sheet_of_services(path: StrPath, renamed: Mapping[str, str]) -> InputTable | None:
    """A workbook's sheet of that name may be only for people."""
    try:
        table = read_table(path, Vocabulary("services", renamed).knows, SHEET_NAMES["services"])
    except InputError as error:
        cause = str(error)
    else:
        if _holds_services(table, renamed):
            return table
        cause = f"{table.source}: needs the columns demand and throughput"
    warnings.warn(f"{cause}; the sheet of services is not read", InputWarning, stacklevel=2)
    return None


def _by_kind(*tables: Any) -> dict[str, Any]:
    return {kind: table for kind, table in zip(_KINDS, tables, strict=True) if table is not None}


def _sheet_titles(path: StrPath) -> list[str]:
    if not (source := source_name(path)).lower().endswith((".xlsx", ".xlsm")):
        return []
    from fragpack.formats.tables.workbook import sheet_titles  # Late: it is slow to import.

    return sheet_titles(read_bytes(path, MAX_TABLE_BYTES), source)


def _kinds_of_sheets(titles: list[str]) -> list[str]:
    keys = set(map(column_key, titles))
    return [kind for kind, names in SHEET_NAMES.items() if not keys.isdisjoint(names)]


def _sheets_of(path: StrPath, renamed: Mapping[str, str], *, has_services: bool) -> dict[str, str]:
    source, titles = source_name(path), _sheet_titles(path)
    sheets = dict.fromkeys(_kinds_of_sheets(titles), source)
    if "services" in sheets and not has_services and not _sheet_of_services(path, renamed):
        del sheets["services"]
    if not has_services and sheets.keys().isdisjoint(("jobs", "services")):
        advice = "give a table of jobs too, or a workbook with a sheet 'jobs' (jobs alone: --jobs)"
        if len(titles) > 1:
            advice = (
                f"no sheet is called 'jobs'; name the machines' sheet and then the jobs', each as "
                f"{source}:SHEET; it has {', '.join(map(repr, titles))}"
            )
        raise InputError(f"{source}: {advice}")
    return sheets


def _checked_meanings(renamed: Mapping[str, str]) -> Mapping[str, str]:
    require_type("columns", renamed, Mapping)
    vocabularies = [Vocabulary(kind, {}) for kind in _KINDS]
    for header, name in renamed.items():
        if name != IGNORE and not any(vocabulary.knows(name) for vocabulary in vocabularies):
            hint = near_match(name, (known for each in vocabularies for known in each.meanings))
            if any(vocabulary.knows(header) for vocabulary in vocabularies):
                hint = f"; the header comes first, as in '{name}={header}'"
            raise InputError(f"column {header!r}: {name!r} is not a known meaning{hint}")
    return renamed


def _require_headers(tables: dict[str, InputTable], renamed: Mapping[str, str]) -> None:
    headers = {column_key(header): header for table in tables.values() for header in table.header}
    for header in renamed:
        if column_key(header) not in headers:
            raise InputError(
                f"no table has a column {header!r}{near_match(header, headers.values())}"
            )


def _warn_if_swapped(tables: dict[str, InputTable], renamed: Mapping[str, str]) -> None:
    """Machines and jobs share most columns, so each would often pass for the other."""

    def known(table: str, read_as: str) -> int:
        header = tables[table].header if table in tables else []
        return sum(map(Vocabulary(read_as, renamed).knows, header))

    machines_look_like_jobs = known("machines", "jobs") > known("machines", "machines")
    if machines_look_like_jobs and known("jobs", "machines") >= known("jobs", "jobs"):
        source = tables["machines"].source
        message = (
            f"{source}: read as machines, but its columns look like jobs'; machines come first"
        )
        warnings.warn(message, InputWarning, stacklevel=2)


def _import(
    tables: dict[str, InputTable],
    renamed: Mapping[str, str],
    decimal: str | None,
    ranks: str | Sequence[str] | None,
    settings: dict[str, Any],
    split: bool,
    gpus_per_machine: int | None = None,
) -> TableImport:
    require_type("gpus_per_machine", gpus_per_machine, Integral, optional=True)
    require_type("split", split, bool)
    require_type("ranks", ranks, str, Iterable, optional=True)
    names = re.split(r"[,>]", ranks) if isinstance(ranks, str) else map(str, ranks or ())
    _require_headers(tables, renamed)
    if "running" in tables:
        tables = tables | {"running": as_running_jobs(tables["running"])}
    _warn_if_swapped(tables, renamed)
    return TableImport(
        tables,
        renamed,
        decimal,
        tuple(filter(None, map(str.strip, names))),
        settings,
        gpus_per_machine,
        split,
    )
