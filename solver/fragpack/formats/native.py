"""Reading and writing instances and plans."""

import json
from pathlib import Path

from fragpack.formats.files import StrPath, write_atomically
from fragpack.model import Instance, Plan


def load(path: StrPath, jobs: StrPath | None = None) -> Instance:
    """Read an instance, or a cluster file and a file of jobs."""
    data = json.loads(Path(path).read_bytes())
    if jobs is not None:
        data |= json.loads(Path(jobs).read_bytes())
    return Instance.model_validate(data)


def load_plan(path: StrPath) -> Plan:
    """Read a plan."""
    return Plan.model_validate_json(Path(path).read_bytes())


def save(record: Instance | Plan, path: StrPath) -> None:
    """Write an instance or a plan atomically."""
    data = record.model_dump(exclude_defaults=isinstance(record, Instance))
    write_atomically(path, json.dumps({"format": 1} | data))
