"""The account of how a table was read, for its author to check."""

from typing import Any

from fragpack.formats.tables.columns import BARE, CLOCK, DATE, Column
from fragpack.formats.tables.reading import GPU_AMOUNTS, Reading
from fragpack.formats.tables.vocabulary import (
    BYTES,
    EACH,
    IN_ALL,
    LENGTHS,
    MACHINE_KINDS,
    MOMENTS,
    OWED,
    PER_CARD,
    UNITS,
)
from fragpack.model.conversion import CARD_MEMORY

_DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
_BARE_UNITS = {
    "cpus": "cores",
    "gpus": "whole cards, or below 1 a share of one",
    "gpu_share": "a share of each card",
    **dict.fromkeys(("memory", *CARD_MEMORY, *MOMENTS, *LENGTHS), "no unit, so as it stands"),
}
_REMARKS = {
    "gpu_memory": "on each card",
    "min_gpu_memory": "that each card must have",
    "estimate": "the duration that a method is told",
    "reported_start": "when its own scheduler started it",
    "workers": "placed all or not at all",
    "alternative": "the rows of one name are its shapes",
    "shape_cost": "of choosing the row's shape",
    "throughput": "of one replica",
    "profile": "one instance on each of the job's cards",
    "mig": "whether the cards are cut",
    "offers": "the only instances that each card has",
    "app": "whose instances share max_per_machine",
}
_BASE_UNITS = {"cpus": "core", "gpus": "card", "gpu_share": "card", "probability": ""}
_BASE_UNITS |= dict.fromkeys(OWED, "card")


def describe(reading: Reading[Any]) -> list[str]:
    table = reading.table
    title = f"{table.source}: {len(dict(table.rows)):,} rows of {reading.kind.replace('_', ' ')}"
    if table.delimiter:
        title += f", separated by {_DELIMITERS[table.delimiter]}"
    if any(column.notation.decimal_mark == "," for column in reading.columns):
        title += ", with decimal commas"
    read = {column.index: _describe_column(column, reading.kind) for column in reading.columns}
    width = max(map(len, table.header), default=0)
    lines = [
        f"  {header:<{width}}  ->  {read.get(index, 'not read')}"
        for index, header in enumerate(table.header)
        if header
    ]
    if not reading.has_names:
        lines.append(f"  no names, so the rows are {reading.default_id(0)} and so on")
    if reading.kind != "quotas" and not reading.having(*GPU_AMOUNTS, "gpu_memory"):
        lines.append("  no column of GPUs, so no row has any")
    return [title, *lines]


def _describe_column(column: Column, kind: str) -> str:
    name, entry = column.meaning.name, column.meaning.entry
    remarks = list(dict.fromkeys(_describe_unit(name, unit) for unit in column.units))
    if name == "starts":
        remarks = ["slices, counted from 0"]
    if name == "gres":
        remarks = ["GPUs, their type and other resources"]
    if name == "gpus" and kind in (*MACHINE_KINDS, "quotas"):
        remarks = ["cards"]
    if name == "rank":
        remarks = [" > ".join(column.ranks) or "the highest number first"]
    if name == "quotas":
        entry = ""
    scope = column.meaning.scope
    if name in CARD_MEMORY and scope in (EACH, IN_ALL):
        remarks.append("divided among the cards")
    elif name == "price" and scope == PER_CARD:
        remarks.append("for each GPU, so multiplied by them")
    else:
        remarks += [_REMARKS.get(name, ""), scope if kind == "jobs" and scope != PER_CARD else ""]
    if blanks := column.blank_rows():
        remarks.append(f"{blanks:,} blank")
    details = "; ".join(filter(None, remarks))
    return (f"{name} {entry!r}" if entry else name) + (f" ({details})" if details else "")


def _describe_unit(name: str, unit: str) -> str:
    if unit == BARE:
        return _BARE_UNITS.get(name, "")
    if unit in (DATE, CLOCK):
        return "dates, in UTC unless they have a zone" if unit == DATE else "lengths of time"
    factor = UNITS[name][unit]
    if not name.endswith("memory"):
        return f"{unit} = {float(factor):g} {_BASE_UNITS.get(name, 's')}".strip()
    if factor == BYTES["b"]:
        return "bytes"
    prefix = unit[0].upper()
    power = "KMGTP".index(prefix) + 1
    return (
        f"{prefix}iB = 2^{10 * power} bytes" if "i" in unit else f"{prefix}B = 10^{3 * power} bytes"
    )
