"""GPU memory, turned into shares of a card and into the GPU types that have enough."""

import math
from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from fragpack.formats.tables.columns import BARE, Column
from fragpack.formats.tables.reading import SLOT, Reading
from fragpack.formats.tables.units import require_units_everywhere_or_nowhere
from fragpack.formats.tables.vocabulary import BYTES
from fragpack.model import InputError
from fragpack.model.jobs import as_names

_ASKED = ("gpu_memory", "min_gpu_memory")
_Sizes = dict[str | None, Fraction]


def settle_gpu_memory(machines: Reading | None, others: Sequence[Reading]) -> list[str]:
    """A job's `gpu_memory` is what it takes of each card; `min_gpu_memory`, what each must have."""
    asked = [column for reading in others for column in reading.having(*_ASKED) if column.units]
    offered = machines.having("gpu_memory") if machines else []
    if asked and not (machines and offered):
        raise InputError(
            f"{asked[0].table.source}: {asked[0].header!r} needs a column gpu_memory in the "
            "machines' table, with the memory of one card"
        )
    if asked and machines:
        require_units_everywhere_or_nowhere(asked + offered)
        sizes = _sizes_by_type(machines, offered[0], others)
        for record in (record for reading in others for record in reading.records):
            _fit(record, sizes)
    for reading in filter(None, (machines, *others)):
        for record in reading.records if reading.having(*_ASKED) else ():
            for name in _ASKED:
                record.pop(name, None)
    return ["gpu_memory: turned into GPU units and types, by each type's cards"] if asked else []


def _sizes_by_type(machines: Reading, column: Column, others: Sequence[Reading]) -> _Sizes:
    """Shares go by GPU type, so a type with cards of several sizes becomes several types."""
    hosts = [(row, host) for row, host in enumerate(machines.records) if host.get("gpu_slots")]
    found: dict[str | None, set[Fraction]] = defaultdict(set)
    for row, host in hosts:
        if not host.get("gpu_memory") or set(host["gpu_slots"]) != {SLOT}:
            place = machines.table.place(row, column.index)
            raise InputError(f"{place}: jobs ask for GPU memory, so give this one's, and its gpus")
        found[host.get("gpu_type")].add(host["gpu_memory"])
    all_alike = len(set().union(*found.values())) == 1
    new_names: dict[str | None, set[str]] = defaultdict(set)
    for _, host in hosts:
        name = host.get("gpu_type")
        if len(found[name]) > 1 or (name is None and not all_alike):
            host["gpu_type"] = "-".join(filter(None, (name, _spelt(host["gpu_memory"], column))))
            new_names[name].add(host["gpu_type"])
    for record in (record for reading in others for record in reading.records):
        wanted = as_names(record.get("gpu_type"))
        if any(name in new_names for name in wanted):
            record["gpu_type"] = sorted(new for old in wanted for new in new_names.get(old, [old]))
    return {host.get("gpu_type"): host["gpu_memory"] for _, host in hosts}


def _spelt(size: Fraction, column: Column) -> str:
    if BARE in column.units:
        return f"{float(size):g}"
    unit = next((unit for unit in ("GiB", "GB") if size % BYTES[unit.lower()] == 0), "MiB")
    return f"{float(size / BYTES[unit.lower()]):g}{unit}"


def _fit(job: dict[str, Any], sizes: _Sizes) -> None:
    taken, least = (job.get(name, 0) for name in _ASKED)
    if not sizes or not (taken or (least and job.get("gpu_units"))):
        return
    if wanted := as_names(job.get("gpu_type")):
        sizes = {name: size for name, size in sizes.items() if name in wanted} or sizes
    stated = job.get("gpu_units", 0)
    # Beside its memory, a whole number of GPUs says only how many cards the job is on.
    share = 0 if taken and stated == SLOT else stated
    need, largest = max(taken, least), max(sizes.values())
    units = {
        name: max(1, share, math.floor(taken / size * SLOT))
        for name, size in sizes.items()
        if size >= need
    }
    if not units:
        job["gpu_units"] = math.ceil(need / largest * SLOT)  # More than a card: the plan says so.
    elif len(units) == len(sizes) and len(set(units.values())) == 1:
        job["gpu_units"] = next(iter(units.values()))
    else:
        job["gpu_units"] = units
