"""From the tables of one import to one instance."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from fragpack.formats.builder import (
    InstanceBuilder,
    MachineFields,
    QuotaFields,
    WorkloadTypeFields,
)
from fragpack.formats.notes import Notes
from fragpack.formats.tables.account import describe
from fragpack.formats.tables.alternatives import DisagreementError
from fragpack.formats.tables.geometries import (
    Geometries,
    part_types,
    settle_geometries,
    warn_if_cut_in_vain,
)
from fragpack.formats.tables.gpus import by_name, settle_gpus
from fragpack.formats.tables.groups import describe_groups, gather_groups
from fragpack.formats.tables.hosts import HostCells, Hosts, host_of
from fragpack.formats.tables.offered import (
    require_offered,
    require_selectors_read,
    warn_of_idle_caps,
)
from fragpack.formats.tables.profiles import has_profiles, settle_profiles
from fragpack.formats.tables.quotas import gather_quotas, warn_of_guarantees_beyond_the_fleet
from fragpack.formats.tables.reading import Reading, Readings
from fragpack.formats.tables.records import TableJob
from fragpack.formats.tables.shapes import join_shapes
from fragpack.formats.tables.starts import settle_starts
from fragpack.formats.tables.table import InputTable
from fragpack.formats.tables.units import (
    SETTINGS,
    card_sizes,
    require_units_to_join,
    settle_amounts,
    settle_times,
    settle_what_is_owed,
    start_after_the_latest_job,
    units_of_import,
)
from fragpack.formats.tables.vocabulary import DISPENSABLE, IGNORE, PLAIN_AMOUNTS, Vocabulary
from fragpack.formats.validation import place_in, validate
from fragpack.model import InputError, Instance, Units
from fragpack.model.conversion import units_for_cards
from fragpack.model.fields import Location


@dataclass(frozen=True)
class TableImport:
    """The tables by kind, and what the user said about them."""

    tables: dict[str, InputTable]
    renamed: Mapping[str, str]
    decimal: str | None
    ranks: tuple[str, ...]
    settings: dict[str, Any]
    gpus_per_machine: int | None = None
    split: bool = False
    joining: Instance | None = None
    """The instance that these jobs are for. They get its units, and an instance of their own."""


class _Attempt:
    """One way to read the tables. What it has to say is kept until it is known to be the one."""

    def __init__(self, given: TableImport) -> None:
        self.notes = Notes()
        self.account: list[str] = []
        self.outcome: Instance | InputError
        try:
            self.outcome = _gather(given, self.notes, self.account).instance()
        except InputError as error:
            self.outcome = error
            return
        if quotas := given.tables.get("quotas"):
            warn_of_guarantees_beyond_the_fleet(self.outcome, quotas.source, self.notes)

    @property
    def succeeded(self) -> bool:
        return isinstance(self.outcome, Instance)


def assemble(given: TableImport, account: Callable[[str], object] | None) -> Instance:
    attempt = _Attempt(given)
    if isinstance(attempt.outcome, InputError):
        attempt = _retry_without_tentative_columns(given, attempt.outcome) or attempt
    attempt.notes.report()
    if account:
        for line in attempt.account:
            account(line)
    if isinstance(attempt.outcome, InputError):
        raise attempt.outcome
    return attempt.outcome


def _retry_without_tentative_columns(given: TableImport, error: InputError) -> _Attempt | None:
    """Leave out the columns of one tentative meaning if that is enough, or else all of them."""

    def without(headers: list[str]) -> _Attempt:
        renamed = {**given.renamed, **dict.fromkeys(headers, IGNORE)}
        attempt = _Attempt(replace(given, renamed=renamed))
        names = ", ".join(map(repr, dict.fromkeys(headers)))
        attempt.notes.warn(f"{error}; so these are not read: {names}")
        return attempt

    if isinstance(error, DisagreementError) or not (by_meaning := _tentative_headers(given)):
        return None
    without_all = without([header for headers in by_meaning for header in headers])
    if not without_all.succeeded:
        return None
    without_one = map(without, by_meaning if len(by_meaning) > 1 else ())
    return next((attempt for attempt in without_one if attempt.succeeded), without_all)


def _tentative_headers(given: TableImport) -> list[list[str]]:
    """For each tentative meaning that the tables can do without, the headers that have it."""
    is_asked_for = {"rank": bool(given.ranks or given.joining), "quotas": "quotas" in given.tables}
    dispensable = {name for name in DISPENSABLE if not is_asked_for.get(name)}
    by_meaning: dict[str, list[str]] = {}
    for kind, table in given.tables.items():
        vocabulary = Vocabulary(kind, given.renamed)
        for header in table.header:
            meaning = vocabulary.meaning(header)
            if meaning and meaning.tentative and meaning.name in dispensable:
                by_meaning.setdefault(meaning.name, []).append(header)
    return list(by_meaning.values())


def _gather(given: TableImport, notes: Notes, account: list[str]) -> InstanceBuilder:
    geometries = _geometries(given)
    readings = _read(given, geometries, notes)
    settings = {name: value for name, value in given.settings.items() if value is not None}
    joining, decided = given.joining, list[str]()
    hosts = joining.machines if joining else readings.machines.records if readings.machines else []
    settings |= {"geometries": geometries} if geometries else {}
    of_cuts = _settle_cut_types(readings.machines) if readings.machines else []
    for reading in readings.demands:
        settle_profiles(reading, hosts, geometries, notes)
    if joining is None:
        stated = validate(Units, settings.pop("units", {}), "units")
        units = units_of_import(readings, settings, stated)
        decided += [f"unit of {name}: {unit}" for name, unit in units if unit]
    else:
        require_units_to_join(readings, joining.units)
        units = units_for_cards(joining.units, card_sizes(readings.jobs))
    for reading in readings.all:
        settle_amounts(reading, units)
    settle_what_is_owed(readings, units, decided)
    settle_times(readings, settings, units)
    decided += filter(None, [start_after_the_latest_job(readings, settings, units)])
    if readings.machines:
        decided += of_cuts
        demands = (record for reading in readings.demands for record in reading.records)
        warn_if_cut_in_vain(readings.machines, demands, notes)
    for reading in readings.jobs if hosts else ():
        require_offered(reading, hosts, readings.machines, notes)
    if readings.quotas and hosts:
        warn_of_idle_caps(readings.quotas, hosts, notes)
    with_shapes = [reading for reading in (readings.waiting, readings.services) if reading]
    for reading in with_shapes:
        require_selectors_read(reading, hosts, Vocabulary(reading.kind, given.renamed))
    settle_gpus(readings, hosts, notes, decided)
    decided += filter(None, map(join_shapes, with_shapes))

    builder = InstanceBuilder(lambda location: _place(location, given, readings), units, notes)
    builder.settings = settings
    builder.machines = readings.machines.records if readings.machines else []
    builder.jobs = list(readings.waiting.records) if readings.waiting else []
    builder.workload_types = readings.workload_types.records if readings.workload_types else None
    if groups := gather_groups(readings.jobs):
        if "groups" in settings:
            _refuse_columns_that_make_groups(readings)
        else:
            builder.groups = list(groups)
            decided.append(describe_groups(groups))
    existing = joining.quotas if joining else []
    builder.quotas = gather_quotas(readings, existing, notes, decided)
    builder.quotas += (QuotaFields(quota.id) for quota in existing)
    if running := readings.running:
        if assumed := settle_starts(running, by_name(builder.machines), geometries):
            notes.warn(assumed)
        builder.running = list(running.records)
    if readings.services:
        settings["services"] = [service.stated() for service in readings.services.records]

    account += [line for reading in readings.all for line in describe(reading)]
    if decided:
        account += ["In the instance:", *(f"  {line}" for line in decided)]
    return builder


def _geometries(given: TableImport) -> Geometries:
    """Those that are not built in."""
    if given.joining:
        return given.joining.geometries
    if (stated := given.settings.get("geometries")) is None:
        return {}
    data = {"machines": [], "jobs": [], "geometries": stated}
    return validate(Instance, data, SETTINGS).geometries


def _settle_cut_types(machines: Reading[MachineFields]) -> list[str]:
    """Return lines for the account."""
    parted = part_types(machines)
    cut = dict.fromkeys((str(each.gpu_type or ""), each.geometry) for each in machines.records)
    return [
        f"geometry{f' of {name}' if name else ''}: {geometry}"
        + (f"; the type is new, since other {parted[name]} differ" if name in parted else "")
        for name, geometry in cut
        if geometry
    ]


def _read(given: TableImport, geometries: Geometries, notes: Notes) -> Readings:
    ranks = given.ranks
    is_cut = bool(geometries or (given.joining and any(m.geometry for m in given.joining.machines)))

    def read(kind: str, record_type: type[Any], hosts: Hosts | None = None) -> Reading[Any] | None:
        if kind not in given.tables:
            return None
        # Without services, a running job's `service` is something else.
        lacking = [] if "services" in given.tables else ["service", "throughput"]
        table = given.tables[kind]
        if not is_cut and not has_profiles(table, Vocabulary(kind, given.renamed)):
            lacking += ["profile", "starts"]
        vocabulary = Vocabulary(kind, given.renamed, lacking)
        return Reading(
            table,
            vocabulary,
            record_type,
            notes,
            given.decimal,
            ranks,
            hosts,
            given.joining,
            split=given.split and kind == "jobs",
        )

    if machines := read("machines", MachineFields):
        settle_geometries(machines, geometries)
        is_cut |= any(record.geometry for record in machines.records)
    readings = Readings(
        machines,
        waiting=read("jobs", TableJob, _hosts(given, machines)),
        running=read("running", TableJob),
        workload_types=read("workload_types", WorkloadTypeFields),
        quotas=read("quotas", QuotaFields),
        services=read("services", TableJob),
    )
    # A pipeline gives its ranks in every round, whatever jobs come.
    has_jobs = not given.joining and any(reading.entries for reading in readings.jobs)
    if ranks and has_jobs and not any(reading.having("rank") for reading in readings.jobs):
        raise InputError("ranks: no table has a column rank; name one with --column 'HEADER=rank'")
    return readings


def _hosts(given: TableImport, machines: Reading[MachineFields] | None) -> Hosts:
    if (gpus := given.gpus_per_machine) is not None and gpus < 1:
        raise InputError(f"gpus_per_machine: must be at least 1, not {gpus}")
    if given.joining:
        return Hosts((host_of(each, given.joining.units) for each in given.joining.machines), gpus)
    hosts = (
        HostCells(
            each.record, each.gpu_memory, {name: getattr(each, name) for name in PLAIN_AMOUNTS}
        )
        for each in (machines.entries if machines else ())
    )
    return Hosts(hosts, gpus)


def _refuse_columns_that_make_groups(readings: Readings) -> None:
    for reading in readings.jobs:
        if columns := reading.having("workers", "max_per_machine", "spread", "apart_labels"):
            raise InputError(f"groups: given, but the column {columns[0].header!r} makes its own")


def _place(location: Location, given: TableImport, readings: Readings) -> str:
    """The table and the cell behind a place in the instance."""
    key = location[0] if location else None
    for reading in readings.all:
        if reading.kind == key:
            return reading.place(location[1:])
    if key == "groups" and "groups" not in given.settings and readings.waiting:
        return readings.waiting.table.source
    return place_in(SETTINGS, location)
