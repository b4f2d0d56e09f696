"""The errors that fragpack raises, and the wording that they share."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """A file, an instance or an option is wrong. The message names the place and the cause."""


class InputWarning(UserWarning):
    """The input was read, but in a way that its author should know about."""


def require_type(name: str, value: object, kind: type) -> None:
    """Catch a path or swapped arguments early, where an `AttributeError` would explain nothing."""
    if not isinstance(value, kind):
        found = type(value).__name__
        raise TypeError(f"{name} must be a fragpack.{kind.__name__}, not {found}")


def near_match(word: str, known: Iterable[str]) -> str:
    """Return "; did you mean ...?" for the known name closest to `word`, or nothing."""
    by_folded = {name.casefold(): name for name in known}
    close = difflib.get_close_matches(word.casefold(), by_folded, n=1)
    return f"; did you mean {by_folded[close[0]]!r}?" if close else ""
