"""Bringing the tables' amounts and times to the instance's units. No row has a say in those."""

import math
from collections.abc import Iterable
from fractions import Fraction
from functools import cache
from typing import Any, NamedTuple

from fragpack.formats.builder import DemandFields, MachineFields
from fragpack.formats.tables.columns import BARE, DATE, Column
from fragpack.formats.tables.numbers import Notation
from fragpack.formats.tables.reading import Reading, Readings
from fragpack.formats.tables.records import TableJob
from fragpack.formats.tables.table import InputTable, column_key
from fragpack.formats.tables.unread import column_option
from fragpack.formats.tables.vocabulary import (
    EACH,
    IN_ALL,
    LENGTHS,
    MOMENTS,
    OWED,
    PER_CARD,
    SHARES,
    Meaning,
)
from fragpack.model import InputError, Units
from fragpack.model.conversion import CARD_MEMORY, Ruler
from fragpack.model.phrases import Phrases
from fragpack.model.units import STANDARD, UNNAMED, Dimension, is_date

SETTINGS = "the settings"
TIME_SETTINGS = ("now", "next_batch", "patience")
NATIVE_AMOUNTS = ("cpu_units", "memory_units", "gpu_units")
# Per dimension, the meanings in human units and those in the instance's own.
_MEANINGS: dict[Dimension, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "cpu": (("cpus",), ("cpu_units", "cpu_free")),
    "memory": (("memory",), ("memory_units", "memory_free")),
    "gpu": (("gpus", "gpu_share", "gres"), ("gpu_units", "gpu_slots")),
}
_EXAMPLES = {"cpu": "cpu_milli", "memory": "memory_mib", "gpu": "gpu_milli"}
_THOUSANDTHS = f"0.001 {UNNAMED}"


def units_of_import(readings: Readings, settings: dict[str, Any], stated: Units) -> Units:
    """Those that are stated; for the rest, the standard ones, unless the tables have their own."""
    chosen: dict[str, Any] = {}
    has_human_units = any(_human(readings.all, dimension) for dimension in _MEANINGS)
    for dimension, (_, native) in _MEANINGS.items():
        human, own = _human(readings.all, dimension), _used(readings.all, *native)
        if human and own and stated.of(dimension) is None:
            raise InputError(
                f"{name_of(own[0])} is in units of your own, which cannot be compared with "
                f"{name_of(human[0])}; use one kind of column throughout, or one with a unit "
                f"({_EXAMPLES[dimension]}), or say what your units are with --units"
            )
        if has_human_units and not own:
            chosen[dimension] = (
                _THOUSANDTHS if _is_bare(human, dimension) else STANDARD.of(dimension)
            )
    cards = _card_memory(readings.all)
    if cards and not (_is_bare(cards, "gpu_memory") and _used(readings.all, "memory_units")):
        unit = _THOUSANDTHS if _is_bare(cards, "gpu_memory") else STANDARD.memory
        if unit != (stated.memory or chosen.get("memory")):
            chosen["gpu_memory"] = unit
    times = _used(readings.jobs, *MOMENTS, *LENGTHS) or _times_among(settings)
    if not _is_bare(times, "time") and (has_human_units or times):
        chosen["time"] = STANDARD.time
    return stated.filled_from(Units(**chosen, **price_terms(readings.all)))


def price_terms(readings: Iterable[Reading[Any]]) -> dict[str, Any]:
    """The currency and the period, as far as the prices or their header say."""
    columns = (column for reading in readings for column in reading.having("price"))
    return {aspect: term for c in columns for aspect, (term, _) in c.terms.items() if term}


def settle_amounts(reading: Reading[Any], units: Units) -> None:
    """Give each record its CPU, memory and GPU."""
    ruler = Ruler(units, reading.table.source)
    for column in _used([reading], "memory"):
        _require_comparable(column, "memory", units)
    cards = _card_memory([reading])
    # Beside memory in the instance's own units, a bare number for a card's is in those too.
    is_native = _is_bare(cards, "gpu_memory") and not units.is_unnamed("gpu_memory")
    is_native &= not reading.having("cpus", "memory")
    for column in () if is_native else cards:
        _require_comparable(column, "gpu_memory", units)
    is_demand = any(isinstance(record, DemandFields) for record in reading.records[:1])
    measure = cache(ruler.demand if is_demand else ruler.capacity)
    for entry in reading.entries:
        record = entry.record
        if entry.cpus is not None:
            record.cpu_units = measure("cpu", entry.cpus)
        if entry.memory is not None:
            record.memory_units = measure("memory", entry.memory)
        if entry.gpus is not None and isinstance(record, MachineFields):
            record.gpu_slots = [measure("gpu", 1)] * int(entry.gpus) if entry.gpus else []
        elif entry.gpus is not None:
            record.gpu_units = measure("gpu", entry.gpus)
        has_cards = bool(record.gpu_slots) if isinstance(record, MachineFields) else is_demand
        for name in CARD_MEMORY if cards and has_cards else ():
            if size := getattr(entry, name):
                setattr(record, name, math.ceil(size) if is_native else measure("gpu_memory", size))
        if is_demand and not (record.gpu_units or record.gpu_memory or record.profile):
            record.min_gpu_memory = None  # It has no cards to ask that of.


def settle_what_is_owed(readings: Readings, units: Units, account: list[str]) -> None:
    """Bring the quotas' guarantees and reserves to the instance's units."""
    if not (reading := readings.quotas):
        return
    for column in reading.having("gpus"):
        for unit in column.units.keys() & SHARES:
            cell = column.units[unit]
            raise InputError(f"{name_of(column)} has {cell!r} as a percentage; give GPUs instead")
    for column in reading.having(*OWED):
        name, is_native = column.meaning.name, _is_in_gpu_units(column, readings, units)
        ruler = _ruler_for(column, units)
        for row, (record, value) in enumerate(zip(reading.records, column.values, strict=True)):
            if value is not None and is_native and value.denominator != 1:
                place = reading.table.place(row, column.index)
                raise InputError(f"{place}: expected a whole number of GPU units")
            if value is not None:
                setattr(record, name, int(value) if is_native else ruler.capacity("gpu", value))
        account.append(f"{name}: read in {'GPU units' if is_native else 'GPUs'}")


def _is_in_gpu_units(column: Column, readings: Readings, units: Units) -> bool:
    """`guarantee` and `reserved` are keys of the instance format too, where they count units."""
    name, quotas = column.meaning.name, readings.quotas
    if not quotas or column_key(column.header) != name or column.units.keys() - {BARE}:
        return False
    if quotas.having("gpus"):
        return False
    if quotas.having("gpu_units") or units.gpu is None:
        return True
    if column.units and (own := _used(readings.all, *_MEANINGS["gpu"][1])):
        raise InputError(
            f"{name_of(column)} may count GPUs, or units as {name_of(own[0])} does; for GPUs name "
            f"it {name}_gpus, and for units add a column gpu_units, which may be blank"
        )
    return False


def settle_times(readings: Readings, settings: dict[str, Any], units: Units) -> None:
    """Bring the jobs' times, and the settings', to the instance's clock.

    A number without a unit is in the instance's time, unless other cells of the tables have one.
    """
    columns = _used(readings.jobs, *MOMENTS, *LENGTHS)
    require_units_everywhere_or_nowhere(columns)
    given = _times_among(settings)
    if _is_bare(columns, "time") and units.time is None:
        require_units_everywhere_or_nowhere(columns + given)
    _require_one_clock([c for c in columns + given if c.meaning.name in MOMENTS])
    for column in given:
        [value] = column.values
        settings[column.header] = (
            value if BARE in column.units else _ruler_for(column, units).time(value)
        )
    for reading in readings.jobs:
        for column in _used([reading], *MOMENTS, *LENGTHS):
            if BARE not in column.units:
                _convert_times(reading.records, column.meaning.name, _ruler_for(column, units))


def require_units_to_join(readings: Readings, units: Units) -> None:
    """Beside cores and GiB, a bare 2 is more likely hours than the instance's seconds.

    A bare 70 is more likely GiB than the instance's MiB, unless native amounts stand beside it.
    """
    is_human = any(_human(readings.jobs, dimension) for dimension in _MEANINGS)
    is_native = any(reading.having(*NATIVE_AMOUNTS) for reading in readings.jobs)
    for column in _used(readings.jobs, *LENGTHS) if is_human else ():
        if units.time and BARE in column.units:
            raise _without_a_unit(column, units.time)
    for column in _card_memory(readings.jobs) if is_human or not is_native else ():
        if units.of("gpu_memory"):
            _require_comparable(column, "gpu_memory", units)


class GivenTime(NamedTuple):
    """In the instance's time, and how it was written."""

    time: float
    is_date: bool = False
    is_length: bool = False


def time_of(name: str, value: Any, units: Units) -> GivenTime:
    """A setting such as `now`: a number in the instance's time, a length of time, or a date."""
    settings = {name: value}
    forms = {form for column in _times_among(dict(settings)) for form in column.units}
    settle_times(Readings(None, None, None, None, None), settings, units)
    return GivenTime(settings[name], DATE in forms, is_length=not forms & {DATE, BARE})


def _convert_times(jobs: list[TableJob], name: str, ruler: Ruler) -> None:
    for job in jobs:
        if seconds := getattr(job, name):
            setattr(job, name, ruler.time(seconds))


def _require_one_clock(moments: list[Column]) -> None:
    if not (dated := next((column for column in moments if DATE in column.units), None)):
        return
    for column in moments:
        others = [cell for unit, cell in column.units.items() if unit != DATE]
        if others and not is_date(min(filter(None, column.values))):
            raise InputError(f"{name_of(column)} has {others[0]!r}, but {name_of(dated)} has dates")


def start_after_the_latest_job(
    readings: Readings, settings: dict[str, Any], units: Units
) -> str | None:
    """Set `now` if it is not given, and say so."""
    jobs = [job for reading in readings.jobs for job in reading.records]
    events = [(job.arrival, "arrival") for job in jobs if job.arrival]
    events += [(job.started, "start") for job in jobs if job.started]
    moment, event = max(events, default=(0, ""))
    if "now" not in settings and moment > 0:
        settings["now"] = moment
        return f"now: {Phrases(units, moment).stamp(moment)}, the latest {event}"
    dated = [column for column in _used(readings.jobs, *MOMENTS) if DATE in column.units]
    if dated and not settings.get("now"):
        raise InputError(
            f"{name_of(dated[0])} has dates; say when the batch starts with --now DATE"
        )
    return None


def _times_among(settings: dict[str, Any]) -> list[Column]:
    """Each as a column of one cell, which has been read."""
    columns = []
    for name in (*TIME_SETTINGS, "wait"):
        if name == "patience" and str(settings.get(name)).lower() in ("false", "off", "no"):
            settings[name] = False
        elif name in settings:
            table = InputTable(SETTINGS, [name], [(1, [settings[name]])], "value")
            meaning = Meaning("duration" if name in ("patience", "wait") else "arrival")
            columns.append(column := Column(table, 0, meaning, Notation(".", None)))
            settings[name] = settings[name] if column.values[0] else column.values[0]
    return [column for column in columns if column.units]


def _require_comparable(column: Column, dimension: Dimension, units: Units) -> None:
    is_bare = _is_bare([column], dimension)
    if is_bare and (unit := units.of(dimension)) and not units.is_unnamed(dimension):
        raise _without_a_unit(column, unit)
    _ruler_for(column, units).require_comparable(dimension, unnamed=is_bare)


def _without_a_unit(column: Column, unit: str) -> InputError:
    return InputError(
        f"{name_of(column)} has {column.units[BARE]!r} without a unit, and the instance's is "
        f"{unit}; {_give_a_unit(column)}"
    )


def _give_a_unit(column: Column) -> str:
    meaning = column.meaning
    unit = "gib" if meaning.name.endswith("memory") else "seconds"
    scope = {EACH: "_per_node", IN_ALL: "_total", PER_CARD: "_per_gpu"}.get(meaning.scope, "")
    option = column_option(column.header, f"{meaning.name}_{unit}{scope}")
    example = "64Gi" if meaning.name.endswith("memory") else "90s"
    return f"write the unit, as in {example}; or give it to the header, as in {option}"


def _ruler_for(column: Column, units: Units) -> Ruler:
    return Ruler(units, name_of(column))


def _human(readings: list[Reading[Any]], dimension: Dimension) -> list[Column]:
    if dimension == "gpu":  # Beside gpu_units, a number of cards has no unit of its own.
        readings = [reading for reading in readings if not reading.having("gpu_units")]
    return _used(readings, *_MEANINGS[dimension][0])


def _card_memory(readings: list[Reading[Any]]) -> list[Column]:
    return _used(readings, *CARD_MEMORY)


def card_sizes(readings: list[Reading[Any]]) -> set[Fraction]:
    """Those that are in bytes."""
    columns = (column for column in _card_memory(readings) if BARE not in column.units)
    return {size for column in columns for size in column.values if size}


def _is_bare(columns: list[Column], dimension: Dimension) -> bool:
    """Cores and GPUs need no unit."""
    if dimension in ("cpu", "gpu"):
        return False
    require_units_everywhere_or_nowhere(columns)
    return any(BARE in column.units for column in columns)


def _used(readings: Iterable[Reading[Any]], *meanings: str) -> list[Column]:
    """The columns with these meanings that hold more than blanks and zeros."""
    return [column for reading in readings for column in reading.having(*meanings) if column.units]


def name_of(column: Column) -> str:
    return f"{column.table.source}: {column.header!r}"


def require_units_everywhere_or_nowhere(columns: list[Column]) -> None:
    bare = [column for column in columns if BARE in column.units]
    with_unit = [(c, cell) for c in columns for unit, cell in c.units.items() if unit != BARE]
    if bare and with_unit:
        other, cell = with_unit[0]
        remedy = _give_a_unit(bare[0])
        if bare[0].meaning.name in MOMENTS and any(DATE in column.units for column in columns):
            remedy = "write every moment as a date"
        elif bare[0].table.source == SETTINGS:
            remedy = "write the unit after it"
        raise InputError(
            f"{name_of(bare[0])} has {bare[0].units[BARE]!r} without a unit, but {name_of(other)} "
            f"has one ({cell!r}); {remedy}"
        )
