"""How a replay is to be run."""

import math
from collections.abc import Mapping
from datetime import timedelta
from numbers import Real
from typing import Annotated, Any, Literal

from pydantic import Field

from fragpack.formats.tables.units import time_of
from fragpack.formats.validation import validate
from fragpack.model import InputError, Instance
from fragpack.model.errors import require_type
from fragpack.model.fields import Record

Length = float | str | timedelta
"""A number in the instance's time, or such as "2h"."""
_Period = Annotated[float, Field(gt=0)]


class ReplaySettings(Record):
    """The settings of `fragpack.replay` that say how jobs come and go."""

    mode: Literal["fill", "timed"] = "fill"
    batch_size: Annotated[int, Field(ge=1)] | None = None
    batch_window: _Period | None = None
    shuffle: bool = False
    load: Annotated[float, Field(gt=0, le=100)] | None = None
    learn_from: Annotated[float, Field(gt=0, le=1)] | None = None
    defrag_every: _Period | None = None
    defrag_moves: Annotated[int, Field(ge=0)] | None = None
    estimate_error: Annotated[float, Field(ge=1, le=1000)] | None = None
    wait: Annotated[float, Field(ge=0)] | None = None


def checked_settings(given: Mapping[str, Any]) -> ReplaySettings:
    """Build the settings, or raise an `InputError` that names the ones at fault."""
    settings = validate(ReplaySettings, dict(given), "replay")
    if conflict := _conflict(settings):
        raise InputError(f"replay: {conflict}")
    return settings


def wait_in_units(wait: Length, instance: Instance) -> float:
    require_type("wait", wait, Real, str, timedelta)
    time = None
    if isinstance(wait, Real):
        time = float(wait)
    elif not str(wait).lstrip().startswith("-"):
        time = time_of("wait", wait, instance.units).time
    if time is None or not 0 <= time < math.inf:
        raise InputError(f"wait: expected a length of time, such as 2h, not {wait!r}")
    return time


def _conflict(settings: ReplaySettings) -> str | None:
    timed, windowed = settings.mode == "timed", settings.batch_window is not None
    if windowed and settings.batch_size is not None:
        return "give a batch size or a batch window, not both"
    if (settings.shuffle or settings.load) and (timed or windowed):
        return "shuffle and load ignore arrival times: use fill mode and a batch size"
    if (settings.defrag_every is None) != (settings.defrag_moves is None):
        return "defragmenting takes both a period and a number of moves"
    if settings.defrag_every and not timed:
        return "defragmenting takes timed mode: in fill mode jobs stay where they are put"
    if settings.wait is not None and not timed:
        return "a wait takes timed mode: in fill mode no job waits"
    if settings.estimate_error and not timed:
        return "estimates take timed mode: in fill mode no job ends"
    return None
