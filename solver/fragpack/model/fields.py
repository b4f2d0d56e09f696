"""Limits, and the field types that every record is built from."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

MAX_MACHINES = 100_000
MAX_JOBS = 1_000_000
MAX_SLOTS = 128
MAX_WORKLOAD_TYPES = 10_000
# The largest integer that every JSON reader keeps exactly.
MAX_AMOUNT = 2**53
MAX_NUMBER = 1e15


def _not_boolean(value: Any) -> Any:
    if value is True or value is False:
        raise ValueError(f"expected a number, not {str(value).lower()}")
    return value


_NUMERIC = BeforeValidator(_not_boolean)

Name = Annotated[str, Field(min_length=1)]
Amount = Annotated[int, Field(ge=0, le=MAX_AMOUNT), _NUMERIC]
PositiveAmount = Annotated[int, Field(gt=0, le=MAX_AMOUNT), _NUMERIC]
Cost = Annotated[float, Field(ge=0, le=MAX_NUMBER), _NUMERIC]
Time = Annotated[float, Field(ge=-MAX_NUMBER, le=MAX_NUMBER), _NUMERIC]


class Record(BaseModel):
    """An immutable record that refuses unknown keys and non-finite numbers."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
    )
