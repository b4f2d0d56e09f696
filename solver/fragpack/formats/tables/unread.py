"""A column that has no meaning: a warning, or an error where it is likely to decide what fits."""

import difflib
import shlex
from dataclasses import replace

from fragpack.formats.notes import Notes
from fragpack.formats.tables.columns import Column
from fragpack.formats.tables.table import column_key
from fragpack.formats.tables.vocabulary import IGNORE, UNITS, Meaning
from fragpack.model import InputError

# How alike a header must be to pass for a typo. Any lower would take `gpu_time` for `gpu_type`.
_TYPO = 0.8
_AMOUNT_WORDS = {
    **dict.fromkeys(("vram", "hbm"), "gpu_memory"),
    **dict.fromkeys(("mem", "memory", "ram"), "memory"),
    **dict.fromkeys(("gpu", "gpus"), "gpus"),
    **dict.fromkeys(("cpu", "cpus", "core", "cores", "vcpu", "vcpus"), "cpus"),
}
# Beside an amount's word, these leave it that amount. `gpu_util` and `cpu_time` are not.
_PLAIN_WORDS = {
    *("req", "request", "requested", "required", "needed", "wanted", "alloc", "allocated"),
    *("allocatable", "available", "installed", "real", "system", "host", "physical", "logical"),
    *("total", "max", "min", "limit", "limits", "size", "amount", "count", "num", "qty", "plan"),
    *("for", "each", "worker"),
}
# The native column that would hold the same.
_NATIVE = {"cpus": "cpu_units", "memory": "memory_units", "gpus": "gpu_units"}
_DECISIVE = {*_AMOUNT_WORDS.values(), "min_gpu_memory", "gpu_share", "gpu_type", "machine_count"}


def column_option(header: str, meaning: str) -> str:
    """The option that gives a header a meaning, ready to paste."""
    quoted = shlex.quote(text := f"{header}={meaning}")
    return f"--column {quoted}" if quoted != text else f"--column '{text}'"


def report_unread(column: Column, unused: set[str], notes: Notes) -> None:
    """`unused` has the meanings that no column of the table has."""
    header, table = column.header, column.table
    if not header or all(cell is None for cell in table.cells(column.index)):
        return
    message, ignore = (
        f"{table.source}: column {header!r} is not read",
        column_option(header, IGNORE),
    )
    lacking = {name for name in unused if _NATIVE.get(name, name) in unused | {"gpu_units"}}
    words, per, _ = column_key(header).partition("_per_")
    meaning = _amount(words) or _mistyped(column_key(header), unused - {"app", "submission"})
    if meaning is None or meaning.name not in lacking or not _reads_as(column, meaning):
        notes.warn(message)
        return
    text = "_".join(filter(None, (meaning.name, meaning.unit)))
    if per:
        raise InputError(f"{message}: give the whole {meaning.name} in a column, or {ignore}")
    if meaning.name in _DECISIVE:
        remedy = f"give {column_option(header, text)}, or else {ignore}"
        raise InputError(f"{message}, and seems to hold the {meaning.name}; {remedy}")
    notes.warn(f"{message}; did you mean {text!r}? To read it, give {column_option(header, text)}")


def _amount(key: str) -> Meaning | None:
    words = set(key.split("_")) - _PLAIN_WORDS
    names = {_AMOUNT_WORDS[word] for word in words if word in _AMOUNT_WORDS}
    if names in ({"gpus", "memory"}, {"gpus", "gpu_memory"}):
        names = {"gpu_memory"}
    others = words - _AMOUNT_WORDS.keys()
    if len(names) != 1 or len(others) > 1 or not others <= UNITS[name := names.pop()].keys():
        return None
    return Meaning(name, unit=others.pop() if others else "")


def _mistyped(key: str, unused: set[str]) -> Meaning | None:
    close = difflib.get_close_matches(key, sorted(unused), n=1, cutoff=_TYPO)
    return Meaning(close[0]) if close else None


def _reads_as(column: Column, meaning: Meaning) -> bool:
    try:
        return any(replace(column, meaning=meaning, units={}, terms={}).values)
    except InputError:
        return False
