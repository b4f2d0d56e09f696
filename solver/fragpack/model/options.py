"""How a solve is to be run."""

import os
from typing import Annotated, Any

from pydantic import Field, ValidationError

from fragpack.model.errors import InputError, near_match
from fragpack.model.fields import Record

BASELINES = ("first-fit", "best-fit", "dot-product", "random")
TIMED_METHODS = ("horizon", "easy", "shortest-first")
METHODS = ("auto", "greedy", "cpsat", "lookahead", *BASELINES, *TIMED_METHODS)
DEFAULT_TIME_LIMIT = 10.0
DEFAULT_BATCH_TIME_LIMIT = 1.0


class Options(Record):
    """The settings of `fragpack.solve`, checked."""

    method: str = "auto"
    time_limit: Annotated[float, Field(ge=0, allow_inf_nan=True)] = DEFAULT_TIME_LIMIT
    work_limit: Annotated[float, Field(ge=0)] | None = None
    gap_limit: Annotated[float, Field(ge=0, le=1)] = 0
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    workers: Annotated[int, Field(ge=1, le=1024)] | None = None
    future_load: Annotated[float, Field(ge=0, le=10)] | None = None

    @property
    def threads(self) -> int:
        """Repeatable runs take one thread; otherwise as asked, or one a core up to eight."""
        if self.work_limit is not None:
            return 1
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return self.workers or min(cores or 1, 8)


def checked_options(**settings: Any) -> Options:
    """Build `Options`, or raise an `InputError` that names the setting."""
    try:
        options = Options(**settings)
    except ValidationError as error:
        fault = error.errors()[0]
        cause = fault["msg"].removeprefix("Input ")
        raise InputError(f"{fault['loc'][0]}: {cause}, but is {fault['input']!r}") from None
    if options.method not in METHODS:
        hint = near_match(options.method, METHODS) or f"; the methods are {', '.join(METHODS)}"
        raise InputError(f"unknown method {options.method!r}{hint}")
    return options
