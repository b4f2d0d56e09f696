"""New jobs for an instance that exists, in its units."""

import os
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, TypedDict, Unpack

from pydantic import Field

from fragpack.formats.files import StrPath, source_name
from fragpack.formats.native import read_native
from fragpack.formats.tables.importer import jobs_for
from fragpack.formats.tables.sources import is_table_file
from fragpack.formats.tables.units import NATIVE_AMOUNTS
from fragpack.formats.validation import validate
from fragpack.model import Group, InputError, Instance, Job, Quota, Units
from fragpack.model.conversion import (
    CARD_MEMORY,
    Ruler,
    card_bytes,
    converted,
    marked_units,
    units_for_cards,
)
from fragpack.model.errors import require_type
from fragpack.model.fields import Record
from fragpack.model.joining import converting_for
from fragpack.model.phrases import Phrases
from fragpack.model.units import FIRST_DATE, UNKNOWN, is_date

# Under these keys, text means that a record is a row of a table.
_WITH_UNITS = ("gpu_memory", "min_gpu_memory", "arrival", "duration", "deadline", "rank")


class TableReading(TypedDict, total=False):
    """The keywords of `from_records` that say how a table is read."""

    columns: Mapping[str, str] | None
    decimal: str | None
    ranks: str | Sequence[str] | None


class Arrivals(Record):
    """New jobs, and the groups and quotas that they name."""

    jobs: list[Job]
    groups: list[Group] = Field(default_factory=list)
    quotas: list[Quota] = Field(default_factory=list)
    units: Units = UNKNOWN


def read_arrivals(
    source: Any, instance: Instance, name: str = "jobs", /, **reading: Unpack[TableReading]
) -> Arrivals:
    """From jobs, records, a data frame, another instance, or the `Path` of a file of those.

    Their `units` are the instance's, or finer for card memory. Messages call records `name`.
    """
    for keyword in reading.keys() - TableReading.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {keyword!r}")
    require_type("jobs", source, Iterable, os.PathLike)
    if isinstance(source, list | tuple) and not source:
        return Arrivals(jobs=[], units=instance.units)
    with converting_for(instance):
        new = _read(source, instance, name, reading)
    subject = source_name(source) if isinstance(source, os.PathLike) else name
    _require_its_clock(new.jobs, instance, subject)
    return new


def _read(source: Any, instance: Instance, name: str, reading: TableReading) -> Arrivals:
    if isinstance(source, os.PathLike) and not is_table_file(source):
        return _converted(_load(source), instance, source_name(source))
    if isinstance(source, Instance):
        return _converted(_of_instance(source, name), instance, "the new jobs")
    if isinstance(source, str | Mapping):
        raise InputError(f"{name}: expected a list of jobs or a data frame, not {source!r}")
    if not isinstance(source, os.PathLike) and not hasattr(source, "itertuples"):
        source = list(source)
        if not any(map(_is_row, source)):
            return _converted(validate(Arrivals, {"jobs": source}, "the new jobs"), instance)
    return _of_instance(jobs_for(instance, source, name, **reading), name)


def _is_row(record: Any) -> bool:
    """Whether it is to be read as a table is, and not as a job of the instance format."""
    if not isinstance(record, Mapping):
        return False
    # A count of whole GPUs is no native amount, and card memory is one only beside others.
    has_cards = any(record.get(key) for key in ("gpu_count", *CARD_MEMORY))
    takes_memory = record.get("gpu_memory") and not record.keys().isdisjoint(NATIVE_AMOUNTS)
    return not (
        "id" in record
        and record.keys() <= Job.model_fields.keys()
        and all(isinstance(record.get(key), int | float | None) for key in _WITH_UNITS)
        and ("gpu_units" in record or takes_memory or not has_cards)
    )


def _require_its_clock(jobs: list[Job], instance: Instance, subject: str) -> None:
    """On a clock of dates, a deadline of 4 hours would be in 1970."""
    if not (seconds := instance.units.size("time")) or not instance.states_now:
        return
    is_dated, phrases = instance.now * seconds >= FIRST_DATE, Phrases(instance.units, instance.now)
    for job in jobs:
        for key, time in (("arrival", job.arrival), ("deadline", job.deadline)):
            if time is None:
                continue
            # On either clock, a far-off deadline may stand for none.
            if time * seconds < FIRST_DATE if is_dated else is_date(time * seconds):
                remedy = "write it as a date" if is_dated else "that clock has no dates"
                raise InputError(
                    f"{subject}: job {job.id!r} has the {key} {phrases.stamp(time)}, but the "
                    f"instance's now is {phrases.stamp(instance.now)}; {remedy}"
                )


def _load(path: StrPath) -> Arrivals:
    file = read_native(path)
    if "machines" in file.data:
        return _of_instance(validate(Instance, file.data, file.source), file.source)
    return validate(Arrivals, file.data, file.source)


def _of_instance(other: Instance, name: str) -> Arrivals:
    if other.running:
        raise InputError(f"{name}: has running jobs, and only waiting ones can be added")
    return Arrivals(jobs=other.jobs, groups=other.groups, quotas=other.quotas, units=other.units)


def _converted(new: Arrivals, instance: Instance, subject: str = "the new jobs") -> Arrivals:
    """A job that states no units, and is from no instance, is in this one's."""
    sources = [marked_units(job) or new.units for job in new.jobs]
    sources = [instance.units if units == UNKNOWN else units for units in sources]
    cards = chain.from_iterable(map(card_bytes, new.jobs, sources))
    ruler = Ruler(units_for_cards(instance.units, cards), subject)
    changes = {
        "jobs": [
            job if units is ruler.units else converted(job, units, ruler)
            for job, units in zip(new.jobs, sources, strict=True)
        ],
        "quotas": [converted(quota, new.units, ruler) for quota in new.quotas],
        "units": ruler.units,
    }
    return new.model_copy(update=changes)
