"""The errors that fragpack raises, and the wording that they share."""

import difflib
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime, timedelta
from numbers import Integral, Real
from os import PathLike
from typing import Any

_KIND_WORDS: dict[Any, str] = {
    str: "text",
    Integral: "a whole number",
    Real: "a number",
    PathLike: "a path",
    datetime: "a date",
    timedelta: "a length of time",
    Callable: "a function",
    Iterable: "a list",
    Mapping: "a mapping",
}


class InputError(ValueError):
    """A file, an instance or an option is wrong. The message names the place and the cause."""


class UnsolvableError(InputError):
    """An instance that opened cannot be solved as it stands. The message does not name its file."""


class InputWarning(UserWarning):
    """The input was read, but in a way that its author should know about."""


def require_type(name: str, value: object, *kinds: Any, optional: bool = False) -> None:
    """Catch a path or swapped arguments early, where an `AttributeError` would explain nothing."""
    if not isinstance(value, kinds) and not (optional and value is None):
        wanted = " or ".join(_KIND_WORDS.get(kind, f"a fragpack.{kind.__name__}") for kind in kinds)
        raise TypeError(f"{name} must be {wanted}, not {type(value).__name__}")


def require_path(name: str, value: object, *, optional: bool = False) -> None:
    if not isinstance(value, str):
        require_type(name, value, PathLike, optional=optional)


def require_controls(on_progress: object, cancel: object = None) -> None:
    """Both are first used in the middle of a search, where an error would lose its work."""
    require_type("on_progress", on_progress, Callable, optional=True)
    if cancel is not None and not hasattr(cancel, "is_set"):
        raise TypeError(f"cancel must be a threading.Event, not {type(cancel).__name__}")


def near_match(word: str, known: Iterable[str]) -> str:
    """Return "; did you mean ...?" for the known name closest to `word`, or nothing."""
    by_folded = {name.casefold(): name for name in known}
    close = difflib.get_close_matches(word.casefold(), by_folded, n=1)
    return f"; did you mean {by_folded[close[0]]!r}?" if close else ""
