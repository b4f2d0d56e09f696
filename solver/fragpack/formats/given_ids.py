"""The ids that a table gave. An instance's own are text, and number a row's copies."""

import json
from contextlib import suppress

from fragpack.model import Job, Machine

_KEY = "given_id"


def origin_with(given: str | int) -> dict[str, str]:
    return {_KEY: json.dumps(given)}


def given_id(record: Job | Machine) -> str | int:
    """That of the row which the record came from."""
    if record.origin and _KEY in record.origin:
        with suppress(ValueError):
            if isinstance(given := json.loads(record.origin[_KEY]), str | int):
                return given
    return record.id


def typed_id(record: Job | Machine) -> str | int:
    """Its own id, as a number if it was given as one."""
    return given if str(given := given_id(record)) == record.id else record.id
