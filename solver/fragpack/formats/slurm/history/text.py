"""The text of `sacct`, as records."""

import re
import sys
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import lru_cache
from typing import TypeVar

from fragpack.formats.slurm.history.layout import ColumnLayout
from fragpack.formats.slurm.history.records import (
    SACCT_COMMAND,
    Allotment,
    OddRecord,
    PastJob,
    usage_of,
)
from fragpack.model import InputError

_Value = TypeVar("_Value")
# What is read, and the fields that can give it, the best first.
_FIELDS = {
    "JobID": ("jobid", "jobidraw"),
    "Cluster": ("cluster",),
    "Partition": ("partition",),
    "State": ("state",),
    "Submit": ("submit", "eligible"),
    "Eligible": ("eligible",),
    "Start": ("start",),
    "End": ("end",),
    "Elapsed": ("elapsedraw", "elapsed"),
    "Timelimit": ("timelimit",),
    "TimelimitRaw": ("timelimitraw", "timelimitr"),
    "AllocTRES": ("alloctres", "reqtres"),
    "NNodes": ("nnodes", "allocnodes"),
    "NCPUS": ("ncpus", "alloccpus"),
    "ReqMem": ("reqmem",),
}
_REQUIRED = (("JobID",), ("Submit",), ("Start",), ("Elapsed", "End"), ("AllocTRES",))
_NEEDED_WHOLE = ("JobID", "Submit", "Eligible", "Start", "End", "Elapsed", "AllocTRES", "ReqMem")
_NOTHING = {"", "unknown", "none", "unlimited", "partition_limit", "partition+", "invalid"}
_ID = re.compile(r"\d{1,20}(?:[_+]\d{1,10}|_\[.*)?")
_STEP = re.compile(r"[\d_+]+\.")
_SPAN = re.compile(r"(?:(\d{1,5})-)?(?:(\d{1,7}):)?(\d\d?):(\d\d)")
_SIZE = re.compile(r"(\d{1,15}(?:\.\d+)?)([KMGTP]?)")
_POWERS = {"K": 1, "M": 2, "G": 3, "T": 4, "P": 5}


def read_text(text: str, layout: ColumnLayout) -> Iterator[PastJob | OddRecord]:
    """Without the steps."""
    places = _places(layout)
    for number, line in layout.rows(text):
        try:
            cells = layout.cells(line, places.values())
            row = {name: cells[at].strip() for name, at in places.items()}
            if _STEP.match(row["JobID"]):
                continue
            if layout.widths:
                _require_whole_cells(row, number)
            yield _job(row)
        except InputError:
            raise
        except ValueError as error:
            yield OddRecord(f"line {number}", str(error))


def _places(layout: ColumnLayout) -> dict[str, int]:
    places = {
        name: layout.fields.index(field)
        for name, fields in _FIELDS.items()
        for field in reversed(fields)
        if field in layout.fields
    }
    if missing := [names[0] for names in _REQUIRED if places.keys().isdisjoint(names)]:
        raise InputError(
            f"this output of sacct lacks {', '.join(missing)}; make it with {SACCT_COMMAND}"
        )
    return places


def _require_whole_cells(row: dict[str, str], number: int) -> None:
    """The longest cells are those of jobs with GPUs, so to leave them out would mislead."""
    for name in _NEEDED_WHOLE if "[" not in row["JobID"] else ():
        if row.get(name, "").endswith("+"):
            raise InputError(
                f"line {number}: sacct cut {name} short, to {row[name]!r}; it cuts nothing "
                f"with -P, as in {SACCT_COMMAND}"
            )


def _job(row: dict[str, str]) -> PastJob:
    def read(name: str, reader: Callable[[str], _Value]) -> _Value | None:
        if (cell := row.get(name, "")).lower() in _NOTHING:
            return None
        try:
            return reader(cell)
        except ValueError as error:
            raise ValueError(f"{name} {error}") from None

    if not _ID.fullmatch(row["JobID"]):
        raise ValueError("JobID is no job's id")
    tres, others = row["AllocTRES"], (row.get(name, "") for name in ("NNodes", "NCPUS", "ReqMem"))
    return PastJob(
        id=row["JobID"],
        cluster=sys.intern(row.get("Cluster", "")),
        partition=sys.intern(row.get("Partition", "")),
        state=sys.intern(row.get("State", "").partition(" ")[0].rstrip("+").upper()),
        submitted=read("Submit", _moment) or 0,
        eligible=read("Eligible", _moment) or 0,
        start=read("Start", _moment) or 0,
        end=read("End", _moment) or 0,
        elapsed=read("Elapsed", _seconds),
        limit=read("Timelimit", _limit) or 60 * (read("TimelimitRaw", _whole) or 0),
        usage=_usage(tres, *others) if tres else None,
    )


def _moment(cell: str) -> int:
    try:
        return _whole(cell) if cell.isdecimal() else int(datetime.fromisoformat(cell).timestamp())
    except (ValueError, OverflowError):
        raise ValueError("is no time such as 2026-01-31T09:00:00") from None


def _whole(cell: str) -> int:
    if not cell.isdecimal() or len(cell) > 10:
        raise ValueError("is no whole number")
    return int(cell)


def _seconds(cell: str) -> int:
    return _whole(cell) if cell.isdecimal() else _span(cell)


def _span(cell: str) -> int:
    if (found := _SPAN.fullmatch(cell)) is None:
        raise ValueError("is no length of time such as 1-12:00:00")
    days, hours, minutes, seconds = map(int, found.groups("0"))
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds


@lru_cache(maxsize=4096)
def _limit(cell: str) -> int:
    """A limit is whole minutes, so `10-00:00:+` has lost nothing."""
    return _span(re.sub(r"(-\d\d:\d\d):?\+$", r"\1:00", cell))


@lru_cache(maxsize=65536)
def _usage(tres: str, nodes: str, cpus: str, memory: str) -> Allotment:
    """The other cells count only where the list of resources is silent."""
    amounts = {}
    for entry in tres.split(","):
        name, has_amount, amount = entry.strip().partition("=")
        if not has_amount:
            raise ValueError("AllocTRES is no list such as cpu=4,mem=8G")
        if name in ("cpu", "mem", "node") or name.startswith("gres/"):
            amounts[name] = _amount(amount, is_memory=name == "mem")
    for name, cell in (("node", nodes), ("cpu", cpus)):
        if name not in amounts and cell:
            amounts[name] = _amount(cell)
    if "mem" not in amounts and memory:
        # Up to 20.11 it is for each CPU or each node.
        times = amounts.get({"c": "cpu", "n": "node"}.get(memory[-1], ""), 1)
        amounts["mem"] = times * _amount(memory.rstrip("cn?"), is_memory=True)
    return usage_of(amounts)


def _amount(text: str, *, is_memory: bool = False) -> int:
    """Slurm's units are binary, even for a count. Memory is in MiB."""
    if (found := _SIZE.fullmatch(text)) is None:
        raise ValueError("an amount is no number such as 4 or 1.50G")
    power = _POWERS[found[2]] - 2 * is_memory if found[2] else 0
    return round(float(found[1]) * 1024.0**power)
