"""A column that has no meaning: a warning, or an error where it is likely to decide what fits."""

import difflib
import shlex
from dataclasses import replace

from fragpack.formats.notes import Notes
from fragpack.formats.tables.cells import BLANKS
from fragpack.formats.tables.columns import NO, YES, Column
from fragpack.formats.tables.prices import words_after_price
from fragpack.formats.tables.table import column_key
from fragpack.formats.tables.vocabulary import IGNORE, OWED, UNITS, Meaning
from fragpack.model import InputError

# How alike a header must be to pass for a typo. Any lower would take `gpu_time` for `gpu_type`.
_TYPO = 0.8
_AMOUNT_WORDS = {
    **dict.fromkeys(("vram", "hbm"), "gpu_memory"),
    **dict.fromkeys(("mem", "memory", "ram"), "memory"),
    **dict.fromkeys(("gpu", "gpus", "card", "cards", "accelerator", "accelerators"), "gpus"),
    **dict.fromkeys(("nodes", "machines", "hosts"), "machine_count"),
    **dict.fromkeys(("cpu", "cpus", "core", "cores", "vcpu", "vcpus"), "cpus"),
}
# Beside an amount's word, these leave it that amount. `gpu_util` and `cpu_time` are not.
_PLAIN_WORDS = {
    *("req", "request", "requested", "required", "needed", "wanted", "alloc", "allocated"),
    *("allocatable", "available", "installed", "real", "system", "host", "physical", "logical"),
    *("total", "max", "min", "limit", "limits", "size", "amount", "count", "num", "qty", "plan"),
    *("for", "each", "worker", "minimum", "maximum"),
}
# Beside a word for GPUs, these make it their type.
_TYPE_WORDS = {"type", "kind", "model", "name", "product", "family", "class", "sku"}
# The native column that would hold the same.
_NATIVE = {"cpus": "cpu_units", "memory": "memory_units", "gpus": "gpu_units"}
_DECISIVE = {*_AMOUNT_WORDS.values(), "min_gpu_memory", "gpu_share", "gpu_type", "machine_count"}
_DECISIVE |= {"parent", "profile", "geometry", *OWED}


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
    words, per, _ = (key := column_key(header)).partition("_per_")
    is_price = "price" in unused and words_after_price(key) is not None
    if is_price and _reads_as(column, Meaning("price")):
        raise InputError(
            f"{table.source}: column {header!r} does not say that it is the price of a machine or "
            f"of a GPU; give {column_option(header, 'price_per_machine')}, "
            f"{column_option(header, 'price_per_gpu')}, or else {ignore}"
        )
    meaning = (
        _gpu_type(column)
        or _amount(words)
        or _mistyped(key, unused - {"app", "submission", "split"})
    )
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


def _gpu_type(column: Column) -> Meaning | None:
    """A header such as `accelerator` or `gpu_kind`, over names."""
    words = set(column_key(column.header).split("_")) - _PLAIN_WORDS - _TYPE_WORDS
    cells = [str(cell) for cell in column.table.cells(column.index) if cell is not None]
    is_named = any(cell[0].isalpha() and cell.lower() not in BLANKS | YES | NO for cell in cells)
    names_gpus = {_AMOUNT_WORDS.get(word) for word in words} == {"gpus"}
    return Meaning("gpu_type") if names_gpus and is_named else None


def _amount(key: str) -> Meaning | None:
    words = set(key.split("_")) - _PLAIN_WORDS
    names = {_AMOUNT_WORDS[word] for word in words if word in _AMOUNT_WORDS}
    if names in ({"gpus", "memory"}, {"gpus", "gpu_memory"}):
        names = {"gpu_memory"}
    if names == {"gpu_memory"} and not {"min", "minimum"}.isdisjoint(key.split("_")):
        names = {"min_gpu_memory"}
    others = words - _AMOUNT_WORDS.keys()
    if len(names) != 1 or len(others) > 1 or others - UNITS.get(name := names.pop(), {}).keys():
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
