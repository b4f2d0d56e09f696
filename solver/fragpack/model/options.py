"""How a solve is to be run."""

import os
import warnings
from collections.abc import Collection
from typing import Annotated, Any

from pydantic import Field, ValidationError

from fragpack.model.errors import InputError, InputWarning, near_match
from fragpack.model.fields import Record
from fragpack.wording import joined

BASELINES = ("first-fit", "best-fit", "dot-product", "random")
TIMED_METHODS = ("horizon", "easy", "slurm", "shortest-first")
METHODS = ("auto", "greedy", "cpsat", "lookahead", *BASELINES, *TIMED_METHODS)
# The options that mean something only to some methods. The others are limits that all methods keep.
_USED_BY = {"future_load": ("lookahead",), "gap_limit": ("auto", "cpsat")}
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

    def for_method(self, method: str) -> "Options":
        """With that method, and without the options that it ignores."""
        ignored = self._ignored_by([method])
        return Options(**self.model_dump(exclude=set(ignored)) | {"method": method})

    def warn_if_ignored(self, methods: Collection[str] = ()) -> None:
        """Of each option that none of these methods uses; by default, that its own does not."""
        for name in self._ignored_by(methods or [self.method]):
            users = joined(_USED_BY[name], "and")
            warnings.warn(f"{name} has no effect: it is for {users}", InputWarning, stacklevel=3)

    def _ignored_by(self, methods: Collection[str]) -> list[str]:
        return [
            name
            for name, users in _USED_BY.items()
            if getattr(self, name) != Options.model_fields[name].default
            and set(users).isdisjoint(methods)
        ]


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
