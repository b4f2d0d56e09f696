"""New jobs for an instance that exists, in its units."""

import os
from collections.abc import Iterable, Mapping, Sequence, Set
from itertools import chain
from typing import Any, TypedDict, TypeVar, Unpack

from pydantic import Field

from fragpack.formats.files import StrPath, source_name
from fragpack.formats.native import read_native, with_jobs_beside_services
from fragpack.formats.tables.importer import jobs_and_services, jobs_for
from fragpack.formats.tables.profile_cells import profile_named
from fragpack.formats.tables.sources import is_table_file
from fragpack.formats.tables.units import NATIVE_AMOUNTS
from fragpack.formats.tables.vocabulary import LENGTHS, MOMENTS
from fragpack.formats.validation import validate
from fragpack.model import Group, InputError, Instance, Job, Quota, Service, Shape, Units
from fragpack.model.conversion import (
    CARD_MEMORY,
    Ruler,
    card_bytes,
    converted,
    marked_units,
    units_for_cards,
)
from fragpack.model.errors import require_type
from fragpack.model.fields import MAX_SERVICES, Record
from fragpack.model.joining import converting_for
from fragpack.model.phrases import Phrases
from fragpack.model.units import FIRST_DATE, UNKNOWN, is_date

# Under these keys, text means that a record is a row of a table.
_WITH_UNITS = (*CARD_MEMORY, *MOMENTS, *LENGTHS, "rank")
_KEYS_WITH_SHAPES = {*Job.model_fields, *Service.model_fields, *Shape.model_fields}
_Owner = TypeVar("_Owner", Job, Service)


class TableReading(TypedDict, total=False):
    """The keywords of `from_records` that say how a table is read."""

    columns: Mapping[str, str] | None
    decimal: str | None
    ranks: str | Sequence[str] | None
    split: bool


class Arrivals(Record):
    """New jobs and services, and the groups and quotas that they name."""

    jobs: list[Job]
    services: list[Service] = Field(default_factory=list, max_length=MAX_SERVICES)
    groups: list[Group] = Field(default_factory=list)
    quotas: list[Quota] = Field(default_factory=list)
    units: Units = UNKNOWN


def read_arrivals(
    source: Any, instance: Instance, name: str = "jobs", /, **reading: Unpack[TableReading]
) -> Arrivals:
    """From jobs, services, records, a data frame, another instance, or the `Path` of a file.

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
            jobs, services = jobs_and_services(source)
            new = validate(Arrivals, {"jobs": jobs, "services": services}, "the new jobs")
            return _converted(new, instance)
    return _of_instance(jobs_for(instance, source, name, **reading), name)


def _is_row(record: Any) -> bool:
    """Whether it is to be read as a table is, and not as a record of the instance format."""
    if not isinstance(record, Mapping):
        return False
    shapes = record.get("shapes")
    if isinstance(shapes, list | tuple) and shapes:
        parts = (shape if isinstance(shape, Mapping) else {} for shape in shapes)
        return any(_is_plain_row({**record, **part}, _KEYS_WITH_SHAPES) for part in parts)
    return _is_plain_row(record, Job.model_fields.keys())


def _is_plain_row(record: Mapping[str, Any], native_keys: Set[str]) -> bool:
    # A count of whole GPUs is no native amount, and card memory is one only beside others.
    has_cards = any(record.get(key) for key in ("gpu_count", *CARD_MEMORY))
    takes_memory = record.get("gpu_memory") and not record.keys().isdisjoint(NATIVE_AMOUNTS)
    profile = record.get("profile")
    return not (
        "id" in record
        and (not isinstance(profile, str) or profile == profile_named(profile))
        and record.keys() <= native_keys
        and all(isinstance(record.get(key), int | float | None) for key in _WITH_UNITS)
        and ("gpu_units" in record or takes_memory or profile or not has_cards)
    )


def _require_its_clock(jobs: list[Job], instance: Instance, subject: str) -> None:
    """On a clock of dates, a deadline of 4 hours would be in 1970."""
    if not (seconds := instance.units.size("time")) or not instance.states_now:
        return
    is_dated, phrases = instance.now * seconds >= FIRST_DATE, Phrases(instance.units, instance.now)
    for job in jobs:
        for key in MOMENTS:
            if (time := getattr(job, key, None)) is None:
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
    data = with_jobs_beside_services(file.data)
    if "machines" in data:
        return _of_instance(validate(Instance, data, file.source), file.source)
    return validate(Arrivals, data, file.source)


def _of_instance(other: Instance, name: str) -> Arrivals:
    if other.running:
        raise InputError(f"{name}: has running jobs, and only waiting ones can be added")
    return Arrivals(
        jobs=other.jobs,
        services=other.services,
        groups=other.groups,
        quotas=other.quotas,
        units=other.units,
    )


def _converted(new: Arrivals, instance: Instance, subject: str = "the new jobs") -> Arrivals:
    """A job that states no units, and is from no instance, is in this one's."""

    def units_of(owner: Job | Service) -> Units:
        units = marked_units(owner) or new.units
        return instance.units if units == UNKNOWN else units

    def joined(owner: _Owner) -> _Owner:
        units = units_of(owner)
        return owner if units is ruler.units else converted(owner, units, ruler)

    owners: list[Job | Service] = [*new.jobs, *new.services]
    cards = chain.from_iterable(card_bytes(owner, units_of(owner)) for owner in owners)
    ruler = Ruler(units_for_cards(instance.units, cards), subject)
    changes = {
        "jobs": [joined(job) for job in new.jobs],
        "services": [joined(service) for service in new.services],
        "quotas": [converted(quota, new.units, ruler) for quota in new.quotas],
        "units": ruler.units,
    }
    return new.model_copy(update=changes)
