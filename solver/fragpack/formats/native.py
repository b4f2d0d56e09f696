"""Reading and writing instances and plans, and reading a batch of jobs by itself."""

import io
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import msgspec
import pydantic_core

from fragpack.formats.documents import has_yaml_suffix, read_documents
from fragpack.formats.files import StrPath, source_name, write_atomically
from fragpack.formats.validation import place_in, validate
from fragpack.model import InputError, InputWarning, Instance, Job, Plan
from fragpack.model.errors import require_path, require_type
from fragpack.model.fields import Location, Record
from fragpack.model.instance import counted_twice
from fragpack.model.units import Units

FORMAT = 1

_JOINED = ("jobs", "running", "services", "groups", "quotas")
_MERGED = ("weights", "geometries")
# Written first, and even where they have their default, so that records line up.
_LEADING = (
    "id",
    "machine",
    "slots",
    "starts",
    "cpu_units",
    "memory_units",
    "gpu_slots",
    "gpu_units",
    "gpu_count",
)


@dataclass
class NativeFile:
    """What messages call a file, and its keys, not yet validated."""

    source: str
    data: dict[str, Any]


def load(path: StrPath, jobs: StrPath | None = None) -> Instance:
    """Read an instance, or a cluster file and a file of jobs, as JSON or YAML.

    `-` is standard input. Raises `InputError`, naming the file, the path in it and the cause.
    """
    require_path("path", path)
    require_path("jobs", jobs, optional=True)
    if jobs is not None and source_name(path) == source_name(jobs):
        raise InputError(f"{source_name(path)}: given as both the cluster and the jobs")
    files = [read_native(name) for name in (path, jobs) if name is not None]
    for file in files:
        _require_instance_keys(file)
    data = files[0].data if jobs is None else _join(*files)
    data = with_jobs_beside_services(data)
    _require_both_halves(data, files)
    return validate(Instance, data, lambda location: _place(location, files))


def load_plan(path: StrPath) -> Plan:
    """Read a plan, as JSON or YAML. `-` is standard input."""
    require_path("path", path)
    file = read_native(path)
    if "placements" not in file.data and not file.data.keys().isdisjoint(("machines", "jobs")):
        raise InputError(f"{file.source}: this is an instance, where a plan was expected")
    return validate(Plan, file.data, file.source)


def save(record: Instance | Plan, path: StrPath) -> None:
    """Write an instance or a plan atomically: YAML if the name ends so, or else JSON."""
    require_type("record", record, Instance, Plan)
    require_path("path", path)
    if isinstance(record, Instance) and (conflict := counted_twice(record)):
        message = f"{path}: what is free is saved as the whole capacity; but {conflict}"
        warnings.warn(message, InputWarning, stacklevel=2)
    data = _instance_data(record) if isinstance(record, Instance) else _plan_data(record)
    if has_yaml_suffix(path):
        from fragpack.formats.yaml_text import yaml_text  # Late: PyYAML is slow to import.

        whole = {key: list(v) if isinstance(v, Iterator) else v for key, v in data.items()}
        write_atomically(path, yaml_text(whole))
    else:
        write_atomically(path, _json_text(data))


def json_schema(model_class: type[Instance | Plan]) -> dict[str, Any]:
    """The JSON Schema of instance files or of plan files."""
    schema = model_class.model_json_schema()
    schema["properties"]["$schema"] = {"type": "string", "description": "For editors; not read."}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | schema


def read_native(path: StrPath) -> NativeFile:
    """Read one JSON or YAML document of a known format. A bare list is a list of jobs."""
    source = source_name(path)
    if source.lower().endswith((".csv", ".tsv", ".xlsx")):
        raise InputError(f"{source}: a table; make an instance of it with `fragpack import csv`")
    documents = read_documents(path)
    if not documents:
        raise InputError(f"{source}: the file is empty")
    data = {"jobs": documents[0]} if isinstance(documents[0], list) else documents[0]
    if not isinstance(data, dict):
        advice = "for a table or a scheduler's dump, see `fragpack import --help`"
        raise InputError(
            f"{source}: expected a JSON or YAML object, and found plain text; {advice}"
        )
    if "apiVersion" in data:
        raise InputError(f"{source}: make an instance of this with `fragpack import kubernetes`")
    if _is_from_slurm(data):
        raise InputError(f"{source}: make an instance of this with `fragpack import slurm`")
    if len(documents) > 1:
        raise InputError(f"{source}: holds {len(documents)} documents, where one was expected")
    _require_known_format(data.pop("format", FORMAT), source)
    data.pop("$schema", None)
    return NativeFile(source, _without_nulls(data))


def with_jobs_beside_services(data: dict[str, Any]) -> dict[str, Any]:
    """A file of services need not say that it has no jobs."""
    return {"jobs": []} | data if "services" in data else data


def _is_from_slurm(data: dict[str, Any]) -> bool:
    """Each of Slurm's replies names its version under `meta`."""
    meta = data.get("meta")
    return isinstance(meta, dict) and not meta.keys().isdisjoint(("slurm", "Slurm"))


def _require_known_format(number: Any, source: str) -> None:
    if str(number) not in (str(FORMAT), str(float(FORMAT))):
        advice = "; upgrade fragpack" if isinstance(number, int) and number > FORMAT else ""
        raise InputError(f"{source}: format: this release reads {FORMAT}, not {number!r}{advice}")


def _without_nulls(data: dict[str, Any]) -> dict[str, Any]:
    """A null, such as a YAML key with nothing after it, is the same as leaving the key out.

    A null amount stays, and is an error: a program may have written it for NaN, which is not 0.
    """
    kept = {key: value for key, value in data.items() if value is not None}
    if data.get("jobs", ()) is None:
        kept["jobs"] = []
    for records in kept.values():
        for index, record in enumerate(records if isinstance(records, list) else ()):
            if isinstance(record, dict) and None in record.values():
                records[index] = {
                    key: value
                    for key, value in record.items()
                    if value is not None or key.endswith("_units")
                }
    return kept


def _require_instance_keys(file: NativeFile) -> None:
    if "placements" in file.data:
        raise InputError(f"{file.source}: this is a plan, where an instance was expected")
    if unknown := {key: None for key in file.data if key not in Instance.model_fields}:
        # This fails, with the usual message for an unknown key.
        validate(Instance, {"machines": [], "jobs": []} | unknown, file.source)


def _join(cluster: NativeFile, batch: NativeFile) -> dict[str, Any]:
    if "machines" in cluster.data and "machines" in batch.data:
        raise InputError(f"{batch.source}: has machines, which belong only in {cluster.source}")
    if "units" in batch.data and _units_of(batch).filled_from(own := _units_of(cluster)) != own:
        raise InputError(
            f"{batch.source}: units: {cluster.source} does not state the same; state them there, "
            "or convert the jobs with `fragpack apply --add`"
        )
    data = cluster.data | batch.data | {"units": _units_of(cluster)}
    for key in (*_JOINED, *_MERGED):
        first, second = cluster.data.get(key), batch.data.get(key)
        if first is None or second is None:
            continue
        kind = dict if key in _MERGED else list
        for file in (cluster, batch):
            if not isinstance(file.data[key], kind):
                expected = "an object" if kind is dict else "a list"
                raise InputError(f"{file.source}: {key}: expected {expected}")
        data[key] = first | second if kind is dict else first + second
    if cluster.data.get("jobs") and "jobs" in batch.data:
        message = f"{cluster.source} has jobs too; the batch is those, then {batch.source}'s"
        warnings.warn(message, InputWarning, stacklevel=3)
    return data


def _units_of(file: NativeFile) -> Units:
    return validate(
        Units, file.data.get("units", {}), lambda at: place_in(file.source, ("units", *at))
    )


def _require_both_halves(data: dict[str, Any], files: list[NativeFile]) -> None:
    if "machines" not in data:
        advice = (
            "give the cluster's file (cluster_config.json) first, then the file of jobs; "
            'to size from nothing, add "machines": []'
        )
        raise InputError(f"{files[0].source}: the key 'machines' is missing; {advice}")
    if "jobs" not in data:
        advice = 'give a file of jobs too (as JOBS or --jobs: see --help), or add "jobs": []'
        raise InputError(f"{files[-1].source}: the key 'jobs' is missing; {advice}")


def _place(location: Location, files: list[NativeFile]) -> str:
    """The file and the path there of a place in the joined data."""
    holders = [file for file in files if not location or location[0] in file.data] or files
    if len(holders) == 1:
        return place_in(holders[0].source, location)
    cluster, batch = holders
    match location:
        case (str(key), int(index), *rest) if key in _JOINED:
            if index < (skipped := len(cluster.data[key])):
                return place_in(cluster.source, location)
            return place_in(batch.source, (key, index - skipped, *rest))
    return place_in(f"{cluster.source} and {batch.source}", location)


def _instance_data(instance: Instance) -> dict[str, Any]:
    """The batch is dumped as it is written, so that a million jobs are not held three times."""
    rest = instance.model_copy(update={"jobs": []})
    data: dict[str, Any] = {"format": FORMAT} | rest.model_dump(exclude_defaults=True)
    for key, records in instance:
        if key == "jobs" and records:
            dump = partial(Job.__pydantic_serializer__.to_python, exclude_defaults=True)
            data[key] = map(_record_data, records, map(dump, records))
        elif key in data and isinstance(records, list):
            data[key] = list(map(_record_data, records, data[key]))
    return data


def _record_data(record: Record, changed: dict[str, Any]) -> dict[str, Any]:
    fields = record.__dict__
    # Beside shapes, a default would read as what the record asks for.
    leading = (
        [k for k in _LEADING if k in record.model_fields_set] if fields.get("shapes") else _LEADING
    )
    data = {key: fields[key] for key in leading if fields.get(key) is not None}
    if fields.get("profile"):
        data.pop("gpu_units", None)
    for key, value in changed.items():
        data[key] = int(value) if isinstance(value, float) and value.is_integer() else value
    return data


def _plan_data(plan: Plan) -> dict[str, Any]:
    sparse = {"objective", "weights", "placements", "moves", "reservations"}
    data = plan.model_dump(exclude=sparse) | plan.model_dump(include=sparse, exclude_none=True)
    return {key: data[key] for key in Plan.model_fields}


def _json_text(data: dict[str, Any]) -> bytes:
    """JSON with one record a line, which suits readers, grep and diff."""
    text = io.BytesIO()

    def write_lines(lines: Iterator[bytes], opening: bytes, closing: bytes) -> None:
        text.writelines(
            b"%s\n    %s" % (b"," if at else opening, line) for at, line in enumerate(lines)
        )
        text.write(b"\n  " + closing)

    for at, (key, value) in enumerate(data.items()):
        text.write(b'%s\n  "%s": ' % (b"," if at else b"{", key.encode()))
        if value and isinstance(value, list | Iterator):
            write_lines(map(_one_line, value), b"[", b"]")
        elif value and key == "geometries":
            write_lines((_one_line({name: each})[1:-1] for name, each in value.items()), b"{", b"}")
        else:
            text.write(_one_line(value))
    text.write(b"\n}\n")
    return text.getvalue()


def _one_line(value: Any) -> bytes:
    return msgspec.json.format(pydantic_core.to_json(value), indent=0)
