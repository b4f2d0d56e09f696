"""Limits, and the field types that every record is built from."""

from contextlib import suppress
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    SerializationInfo,
)

MAX_MACHINES = 100_000
MAX_JOBS = 1_000_000
MAX_SLOTS = 128
MAX_SLICES = 15
MAX_PROFILES = 64
MAX_WORKLOAD_TYPES = 10_000
MAX_SHAPES = 64
MAX_SERVICES = 10_000
MAX_QUOTA_DEPTH = 32
MAX_REPLICAS = 100_000
# The largest integer that every JSON reader keeps exactly.
MAX_AMOUNT = 2**53
MAX_NUMBER = 1e15

Location = tuple[str | int, ...]


def path_text(location: Location) -> str:
    """A path such as `jobs[3].cpu_units`."""
    steps = (
        f".{step}" if isinstance(step, str) and step.isidentifier() else f"[{step!r}]"
        for step in location
    )
    return "".join(steps).removeprefix(".")


class FieldError(ValueError):
    """A fault that only a whole model can see, and the field where it shows."""

    def __init__(self, location: Location, cause: str) -> None:
        super().__init__(location, cause)
        self.location, self.cause = location, cause

    def __str__(self) -> str:
        return f"{path_text(self.location)}: {self.cause}"


def _number(value: Any) -> Any:
    if type(value) is int:
        return value
    if isinstance(value, bool):
        raise ValueError(f"expected a number, not {str(value).lower()}")
    if isinstance(value, str) and not value.isdigit():
        with suppress(ValueError):
            return float(value)  # YAML's 1e3 and 0.50 arrive as text.
    return value


def _text(value: Any) -> Any:
    return str(value).lower() if isinstance(value, bool) else value


_NUMERIC = BeforeValidator(_number)

# In YAML, people write a label's value `true` without quotes.
LabelValue = Annotated[str, BeforeValidator(_text)]
Name = Annotated[str, Field(min_length=1)]
Amount = Annotated[int, Field(ge=0, le=MAX_AMOUNT), _NUMERIC]
Rank = Annotated[int, Field(ge=-MAX_AMOUNT, le=MAX_AMOUNT), _NUMERIC]
PositiveAmount = Annotated[int, Field(gt=0, le=MAX_AMOUNT), _NUMERIC]
SliceTotal = Annotated[int, Field(gt=0, le=MAX_SLICES), _NUMERIC]
Cost = Annotated[float, Field(ge=0, le=MAX_NUMBER), _NUMERIC]
Throughput = Annotated[float, Field(gt=0, le=MAX_NUMBER), _NUMERIC]
Time = Annotated[float, Field(ge=-MAX_NUMBER, le=MAX_NUMBER), _NUMERIC]


def _patience(value: Any) -> Any:
    if value is False:
        return value
    with suppress(ValueError, TypeError, OverflowError):
        if 0 < (wait := float(_number(value))) <= MAX_NUMBER:
            return wait
    raise ValueError(f"expected a wait above 0, in the instance's time, or false; not {value!r}")


Patience = Annotated[
    float | Literal[False], PlainValidator(_patience, json_schema_input_type=float | Literal[False])
]
# No plan depends on it.
Origin = Annotated[
    dict[str, str] | None, Field(description="What an import saw, for an export to check.")
]


class Record(BaseModel):
    """An immutable record that refuses unknown keys and non-finite numbers."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
    )


# For a field whose default means one thing when it is stated, and another when it is not.


def without_none(data: Any, name: str) -> Any:
    """A record's input, in which None for that field stands for leaving it out."""
    if isinstance(data, dict) and data.get(name, False) is None:
        return {key: value for key, value in data.items() if key != name}
    return data


def with_unstated_as_none(
    record: Record, name: str, data: dict[str, Any], info: SerializationInfo
) -> dict[str, Any]:
    """A record's dump, in which that field is None if it is not stated, and kept if it is."""
    if name not in record.model_fields_set:
        if data.pop(name, None) is not None and not info.exclude_none:
            data[name] = None
    elif name in (info.include or [name]) and name not in (info.exclude or ()):
        data[name] = getattr(record, name)  # Also under `exclude_defaults`.
    return data
