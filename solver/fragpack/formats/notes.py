"""What an import has to tell its user, gathered so that each thing is said once, with a count."""

import warnings
from collections import defaultdict

from fragpack.model import InputError, InputWarning
from fragpack.wording import counted

_NAMES_SHOWN = 3


class Notes:
    """Each note is a noun, what is said of it, and the names that it is true of."""

    def __init__(self) -> None:
        self._untidy: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
        self._unmodelled: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)

    def untidy(self, noun: str, name: str, reading: str) -> None:
        """Note something that was read in a way that cannot lead to a bad plan."""
        self._untidy[noun, reading][name] = None

    def unmodelled(self, noun: str, name: str, rule: str) -> None:
        """Note a rule that the instance does not state. It is an error in a strict import."""
        self._unmodelled[noun, rule][name] = None

    def report(self, source: str, *, strict: bool) -> None:
        unmodelled = [f"not modelled: {line}" for line in _lines(self._unmodelled)]
        if strict and unmodelled:
            raise InputError("\n".join(f"{source}: {line}" for line in unmodelled))
        for line in (*_lines(self._untidy), *unmodelled):
            warnings.warn(line, InputWarning, stacklevel=3)


def _lines(notes: dict[tuple[str, str], dict[str, None]]) -> list[str]:
    lines = []
    for (noun, text), names in notes.items():
        shown = ", ".join(list(names)[:_NAMES_SHOWN]) + ", ..." * (len(names) > _NAMES_SHOWN)
        lines.append(f"{counted(len(names), noun)} {text} ({shown})")
    return lines
