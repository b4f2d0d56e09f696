"""Making the tables of one import agree on their units, and saying what those are."""

import math
import warnings
from collections.abc import Iterable
from fractions import Fraction
from typing import Any

from fragpack.formats.tables.columns import BARE, DATE, Column
from fragpack.formats.tables.headers import column_option
from fragpack.formats.tables.numbers import Notation
from fragpack.formats.tables.reading import CORE, SLOT, Reading
from fragpack.formats.tables.table import Table
from fragpack.formats.tables.vocabulary import BYTES, EACH, IN_ALL, Meaning
from fragpack.model import InputError, InputWarning

_MEMORY_UNITS = {"MiB": BYTES["mib"], "MB": BYTES["mb"], "bytes": 1}


def settle_amounts(readings: list[Reading]) -> list[str]:
    """Give every record its `memory_units`. Returns a line on each unit of the instance."""
    notes = []
    if cores := _used(readings, "cpus"):
        _require_one_kind(cores, _used(readings, "cpu_units", "cpu_free"), "cpu_milli")
        notes.append(f"cpu_units: {CORE} to a core")
    notes += _unbind_memory(readings)
    if memory := _used(readings, "memory"):
        _require_one_kind(memory, _used(readings, "memory_units", "memory_free"), "memory_mib")
        require_units_everywhere_or_nowhere(memory)
    notes += _settle_memory([r for reading in readings for r in reading.records], memory)
    # Beside gpu_units, a number of cards has no unit of its own.
    if cards := _used([r for r in readings if not r.having("gpu_units")], "gpus", "gpu_share"):
        _require_one_kind(cards, _used(readings, "gpu_units", "gpu_slots"), "gpu_milli")
        notes.append(f"gpu_units: {SLOT} to a GPU")
    return notes


def _unbind_memory(readings: list[Reading]) -> list[str]:
    """Where the machines' table does not give their memory, it keeps no job off."""
    machines = readings[0]
    if machines.kind != "machines" or not machines.records or machines.filling("memory_units"):
        return []
    for record in machines.records:
        record["memory_units"] = 0
    for reading in readings[1:]:
        for column in reading.filling("memory_units"):
            message = f"{_name(column)} is not read, as {machines.table.source} gives no memory"
            warnings.warn(message, InputWarning, stacklevel=2)
            reading.columns.remove(column)
            for record in reading.records:
                record.pop(column.meaning.name, None)
    return ["memory_units: none, so memory does not bind"]


def _settle_memory(records: list[dict[str, Any]], columns: list[Column]) -> list[str]:
    """Use a unit that keeps every amount exact: rounding would stop four quarters from fitting."""
    amounts = {record["memory"] for record in records if "memory" in record}
    units: dict[str, Fraction | int] = _MEMORY_UNITS
    if any(BARE in column.units for column in columns):
        units = {
            "the tables' own unit": 1,
            "thousandths of the tables' own unit": Fraction(1, 1000),
        }
    exact = (name for name, size in units.items() if all(amount % size == 0 for amount in amounts))
    name = next(exact, list(units)[-1])
    for record in records:
        if "memory" in record:
            record["memory_units"] = math.floor(record.pop("memory") / units[name])
    return [f"memory_units: {name}"] if columns else []


def settle_times(readings: list[Reading], settings: dict[str, Any]) -> list[str]:
    """Turn `now` and `next_batch` into numbers on the tables' clock, or choose a `now`."""
    given = [_setting(name, settings[name]) for name in ("now", "next_batch") if name in settings]
    settings.update({column.header: column.values[0] for column in given})
    moments = _used(readings, "arrival", "deadline", "started") + [c for c in given if c.units]
    columns = moments + _used(readings, "duration")
    require_units_everywhere_or_nowhere(columns)
    dated = [column for column in moments if DATE in column.units]
    for column in moments if dated else ():
        if others := [cell for unit, cell in column.units.items() if unit != DATE]:
            raise InputError(f"{_name(column)} has {others[0]!r}, but {_name(dated[0])} has dates")
    notes = []
    if any(BARE not in column.units for column in columns):
        notes.append("times: seconds since 1970 (UTC)" if dated else "times: seconds")
    records = [record for reading in readings for record in reading.records]
    past = [(r[name], name) for name in ("arrival", "started") for r in records if name in r]
    if "now" not in settings and (latest := max(past, default=(0, "")))[0] > 0:
        settings["now"] = latest[0]
        notes.append(f"now: {latest[0]:.15g}, the latest {latest[1].removesuffix('ed')}")
    if dated and not settings.get("now"):
        raise InputError(f"{_name(dated[0])} has dates; say when the batch starts with --now DATE")
    return notes


def _setting(name: str, value: Any) -> Column:
    table = Table("the settings", [name], [(1, [value])], "value")
    return Column(table, 0, Meaning("arrival"), Notation(".", None))


def _used(readings: Iterable[Reading], *meanings: str) -> list[Column]:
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
        elif bare[0].table.row_word == "value":
            remedy = "write the unit after it"
        raise InputError(
            f"{_name(bare[0])} has {bare[0].units[BARE]!r} without a unit, but {_name(other)} "
            f"has one ({cell!r}); {remedy}"
        )
