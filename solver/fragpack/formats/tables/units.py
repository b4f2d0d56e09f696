"""Making the tables of one import agree on their units, and saying what those are."""

import math
from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import Any

from fragpack.formats.builder import CORE, SLOT, JobFields, Units
from fragpack.formats.notes import Notes
from fragpack.formats.tables.columns import BARE, DATE, Column
from fragpack.formats.tables.headers import column_option
from fragpack.formats.tables.numbers import Notation
from fragpack.formats.tables.reading import Reading, Readings
from fragpack.formats.tables.table import InputTable
from fragpack.formats.tables.vocabulary import BYTES, EACH, IN_ALL, Meaning
from fragpack.model import InputError

_MEMORY_UNITS = {"MiB": BYTES["mib"], "MB": BYTES["mb"], "bytes": 1}
_UNNAMED_MEMORY_UNITS: dict[str, Fraction | int] = {
    "the tables' own unit": 1,
    "thousandths of the tables' own unit": Fraction(1, 1000),
}
SETTINGS = "the settings"


def settle_units(
    readings: Readings, settings: dict[str, Any], notes: Notes, account: list[str]
) -> Units:
    """Give each record its memory, and turn the settings' times into numbers on the same clock."""
    return Units(
        cpu_per_core=_settle_cpu(readings.all, account),
        bytes_per_memory=_settle_memory(readings, notes, account),
        gpu_per_card=_settle_gpus(readings.all, account),
        seconds_per_time=_settle_times(readings, settings, account),
    )


def _settle_cpu(readings: list[Reading[Any]], account: list[str]) -> int | None:
    if not (cores := _used(readings, "cpus")):
        return None
    _require_one_kind(cores, _used(readings, "cpu_units", "cpu_free"), "cpu_milli")
    account.append(f"cpu_units: {CORE} to a core")
    return CORE


def _settle_gpus(readings: list[Reading[Any]], account: list[str]) -> int | None:
    # Beside gpu_units, a number of cards has no unit of its own.
    in_cards = [reading for reading in readings if not reading.having("gpu_units")]
    if not (cards := _used(in_cards, "gpus", "gpu_share")):
        return None
    _require_one_kind(cards, _used(readings, "gpu_units", "gpu_slots"), "gpu_milli")
    account.append(f"gpu_units: {SLOT} to a GPU")
    return SLOT


def _settle_memory(readings: Readings, notes: Notes, account: list[str]) -> int | None:
    machines = readings.machines
    if machines and machines.records and not machines.filling("memory_units"):
        _drop_memory(readings.beside_machines, machines.table.source, notes)
        account.append("memory_units: none, so memory does not bind")
        return None
    if columns := _used(readings.all, "memory"):
        _require_one_kind(columns, _used(readings.all, "memory_units", "memory_free"), "memory_mib")
        require_units_everywhere_or_nowhere(columns)
    has_unit = not any(BARE in column.units for column in columns)
    sizes = _MEMORY_UNITS if has_unit else _UNNAMED_MEMORY_UNITS
    entries = [entry for reading in readings.all for entry in reading.entries]
    name = _largest_exact(sizes, {entry.memory for entry in entries if entry.memory})
    for entry in entries:
        if entry.memory is not None:
            entry.record.memory_units = math.floor(entry.memory / sizes[name])
    if not columns:
        return None
    account.append(f"memory_units: {name}")
    return int(sizes[name]) if has_unit else None


def _largest_exact(sizes: Mapping[str, Fraction | int], amounts: set[Fraction]) -> str:
    """Or the smallest, if none is exact. Rounded, four quarters of a machine would not fit it."""
    exact = (name for name, size in sizes.items() if all(amount % size == 0 for amount in amounts))
    return next(exact, list(sizes)[-1])


def _drop_memory(readings: list[Reading[Any]], machines: str, notes: Notes) -> None:
    for reading in readings:
        for column in reading.filling("memory_units"):
            notes.warn(f"{_name(column)} is not read, as {machines} gives no memory")
            reading.columns.remove(column)
        for record in reading.records:
            record.memory_units = None


def _settle_times(readings: Readings, settings: dict[str, Any], account: list[str]) -> int | None:
    given = [_setting(name, settings[name]) for name in ("now", "next_batch") if name in settings]
    settings.update({column.header: column.values[0] for column in given})
    moments = _used(readings.jobs, "arrival", "deadline", "started") + [c for c in given if c.units]
    columns = moments + _used(readings.jobs, "duration")
    require_units_everywhere_or_nowhere(columns)
    dated = next((column for column in moments if DATE in column.units), None)
    if dated:
        _require_dates(moments, dated)
    has_unit = any(BARE not in column.units for column in columns)
    if has_unit:
        account.append("times: seconds since 1970 (UTC)" if dated else "times: seconds")
    if "now" not in settings:
        _start_after_the_latest_job(readings.jobs, settings, account)
    if dated and not settings.get("now"):
        raise InputError(f"{_name(dated)} has dates; say when the batch starts with --now DATE")
    return 1 if has_unit else None


def _require_dates(moments: list[Column], dated: Column) -> None:
    for column in moments:
        if others := [cell for unit, cell in column.units.items() if unit != DATE]:
            raise InputError(f"{_name(column)} has {others[0]!r}, but {_name(dated)} has dates")


def _start_after_the_latest_job(
    readings: list[Reading[JobFields]], settings: dict[str, Any], account: list[str]
) -> None:
    jobs = [job for reading in readings for job in reading.records]
    events = [(job.arrival, "arrival") for job in jobs if job.arrival]
    events += [(job.started, "start") for job in jobs if job.started]
    moment, event = max(events, default=(0, ""))
    if moment > 0:
        settings["now"] = moment
        account.append(f"now: {moment:.15g}, the latest {event}")


def _setting(name: str, value: Any) -> Column:
    table = InputTable(SETTINGS, [name], [(1, [value])], "value")
    return Column(table, 0, Meaning("arrival"), Notation(".", None))


def _used(readings: Iterable[Reading[Any]], *meanings: str) -> list[Column]:
    """The columns with these meanings that hold more than blanks and zeros."""
    return [column for reading in readings for column in reading.having(*meanings) if column.units]


def _name(column: Column) -> str:
    return f"{column.table.source}: {column.header!r}"


def _require_one_kind(plain: list[Column], native: list[Column], example: str) -> None:
    if native:
        raise InputError(
            f"{_name(native[0])} is in units of your own, which cannot be compared with "
            f"{_name(plain[0])}; use one kind of column throughout, or one with a unit ({example})"
        )


def require_units_everywhere_or_nowhere(columns: list[Column]) -> None:
    bare = [column for column in columns if BARE in column.units]
    with_unit = [(c, cell) for c in columns for unit, cell in c.units.items() if unit != BARE]
    if bare and with_unit:
        other, cell = with_unit[0]
        meaning = bare[0].meaning
        unit = "gib" if meaning.name.endswith("memory") else "seconds"
        scope = {EACH: "_per_node", IN_ALL: "_total"}.get(meaning.scope, "")
        option = column_option(bare[0].header, f"{meaning.name}_{unit}{scope}")
        remedy = f"write the unit in the cell, or give it to the header, as in {option}"
        if meaning.name != "duration" and any(DATE in column.units for column in columns):
            remedy = "write every moment as a date"
        elif bare[0].table.source == SETTINGS:
            remedy = "write the unit after it"
        raise InputError(
            f"{_name(bare[0])} has {bare[0].units[BARE]!r} without a unit, but {_name(other)} "
            f"has one ({cell!r}); {remedy}"
        )
