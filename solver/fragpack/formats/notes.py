"""What an import or an export has to tell its user, gathered so that each thing is said once."""

import warnings
from collections import defaultdict

from fragpack.model import InputError, InputWarning
from fragpack.wording import counted

_NAMES_SHOWN = 3
_NamesByNote = dict[tuple[str, str], dict[str, None]]
"""For a noun and what is said of it, the names that it is true of, in order."""


class Notes:
    def __init__(self, *, strict_about: str | None = None) -> None:
        """In a strict import, `strict_about` names the files, for the error."""
        self._strict_about = strict_about
        self._sentences: list[str] = []
        self._untidy: _NamesByNote = defaultdict(dict)
        self._unmodelled: _NamesByNote = defaultdict(dict)

    def warn(self, sentence: str) -> None:
        """Note something that is said as it stands, and not counted."""
        self._sentences.append(sentence)

    def untidy(self, noun: str, name: str, reading: str) -> None:
        """Note something that was read in a way that cannot lead to a bad plan."""
        self._untidy[noun, reading][name] = None

    def unmodelled(self, noun: str, name: str, rule: str) -> None:
        """Note a rule that the instance does not state. It is an error in a strict import."""
        self._unmodelled[noun, rule][name] = None

    def report(self, stacklevel: int = 3) -> None:
        """Give an `InputWarning` for each note."""
        unmodelled = [f"not modelled: {line}" for line in _lines(self._unmodelled)]
        if self._strict_about is not None and unmodelled:
            raise InputError("\n".join(f"{self._strict_about}: {line}" for line in unmodelled))
        for line in (*self._sentences, *_lines(self._untidy), *unmodelled):
            warnings.warn(line, InputWarning, stacklevel=stacklevel)


def _lines(notes: _NamesByNote) -> list[str]:
    lines = []
    for (noun, text), names in notes.items():
        shown = ", ".join(list(names)[:_NAMES_SHOWN])
        more = ", ..." if len(names) > _NAMES_SHOWN else ""
        lines.append(f"{counted(len(names), noun)} {text} ({shown}{more})")
    return lines
