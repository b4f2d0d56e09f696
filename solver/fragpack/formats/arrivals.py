"""New jobs for an instance that exists, in its units."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypedDict, Unpack

from pydantic import Field

from fragpack.formats.files import StrPath, source_name
from fragpack.formats.native import read_native
from fragpack.formats.tables.importer import jobs_for
from fragpack.formats.tables.sources import is_table_file
from fragpack.formats.validation import validate
from fragpack.model import Group, InputError, Instance, Job, Quota, Units
from fragpack.model.conversion import Ruler, converted, in_own_units
from fragpack.model.errors import require_type
from fragpack.model.fields import Record
from fragpack.model.units import UNKNOWN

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


def read_arrivals(source: Any, instance: Instance, **reading: Unpack[TableReading]) -> Arrivals:
    """From jobs, records, a data frame, another instance, or the `Path` of a file of those."""
    for name in reading.keys() - TableReading.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {name!r}")
    require_type("jobs", source, Iterable, os.PathLike)
    if isinstance(source, os.PathLike) and not is_table_file(source):
        return _converted(_load(source), instance, source_name(source))
    if isinstance(source, Instance):
        return _converted(_of_instance(source, "jobs"), instance, "the new jobs")
    if isinstance(source, str | Mapping):
        raise InputError(f"jobs: expected a list of jobs or a data frame, not {source!r}")
    if not isinstance(source, os.PathLike) and not hasattr(source, "itertuples"):
        source = [in_own_units(record, instance.units) for record in source]
        if not any(map(_is_row, source)):
            return validate(Arrivals, {"jobs": source}, "the new jobs")
    return _of_instance(jobs_for(instance, source, **reading), "jobs")


def _is_row(record: Any) -> bool:
    return isinstance(record, Mapping) and not (
        record.keys() <= Job.model_fields.keys()
        and all(isinstance(record.get(key), int | float | None) for key in _WITH_UNITS)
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


def _converted(new: Arrivals, instance: Instance, subject: str) -> Arrivals:
    ruler = Ruler(instance.units, subject)
    changes = {
        "jobs": [converted(job, new.units, ruler) for job in new.jobs],
        "quotas": [converted(q, new.units, ruler) for q in new.quotas],
    }
    return new.model_copy(update=changes)
