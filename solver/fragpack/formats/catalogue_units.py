"""Bringing a catalogue's cores, bytes and cards to the units of an instance.

An instance does not record its units. But the usual ones lie a thousandfold apart, and its largest
machine or job is of about the size of the largest kind on offer, which tells them apart.
"""

import math
import statistics
from collections.abc import Mapping, Sequence
from fractions import Fraction

from fragpack.formats.builder import CORE, SLOT, KindFields
from fragpack.formats.notes import Notes
from fragpack.formats.tables.columns import BARE
from fragpack.formats.tables.reading import Reading
from fragpack.formats.tables.units import require_units_everywhere_or_nowhere
from fragpack.formats.tables.vocabulary import BYTES
from fragpack.model import Instance, Job, Machine
from fragpack.model.catalogue import Catalogue
from fragpack.model.fields import MAX_AMOUNT

_Units = Mapping[str, Fraction | int]

# The size of each unit in those of a reading. The first of each is a table import's own.
_CPU: _Units = {f"{CORE} to a core": 1, "cores": CORE}
_BINARY: _Units = {name: BYTES[name.lower()] for name in ("MiB", "GiB", "KiB", "bytes")}
_DECIMAL: _Units = {name: BYTES[name.lower()] for name in ("MB", "GB", "bytes")}
_BARE: _Units = {
    "the catalogue's own unit": 1,
    "1024 to the catalogue's unit": Fraction(1, 2**10),
    "bytes, and the catalogue's in GiB": Fraction(1, 2**30),
}
_BARE_THOUSANDTHS: _Units = {
    "the catalogue's own unit": 1,
    "thousandths of the catalogue's unit": Fraction(1, 1000),
}
# The largest job is expected to take about this share of the largest kind.
_USUAL_SHARE = 0.1


def convert_amounts(reading: Reading[KindFields], instance: Instance | None, notes: Notes) -> None:
    """Give each of the table's kinds its native amounts."""
    instance = instance or Instance(machines=[], jobs=[])
    assumed = [
        _convert_cpu(reading, instance),
        _convert_memory(reading, instance, notes),
        _convert_gpus(reading, instance),
    ]
    if any(assumed):
        message = (
            f"{reading.table.source}: took the instance's {', '.join(filter(None, assumed))}; "
            "if that is wrong, give the columns cpu_units, memory_units and gpu_slots in its units"
        )
        notes.warn(message)


def warn_of_other_units(
    catalogue: Catalogue, instance: Instance, source: str, notes: Notes
) -> None:
    """Native amounts are taken as they stand, but a thousandfold difference is likely a slip."""
    cards = [units for kind in catalogue.machines for units in kind.gpu_slots]
    sizes = {
        field: (_amounts(instance, field), [getattr(kind, field) for kind in catalogue.machines])
        for field in ("cpu_units", "memory_units")
    } | {"gpu_slots": (_card_amounts(instance), cards)}
    for field, (theirs, ours) in sizes.items():
        there, here = max(theirs, default=0), max(ours, default=0)
        if there and here and not here / 1000 <= there <= 8 * here:
            message = (
                f"{source}: its {field} reach {here:,}, and the instance's {there:,}; "
                "are both in the same units?"
            )
            notes.warn(message)


def _convert_cpu(reading: Reading[KindFields], instance: Instance) -> str | None:
    if not reading.having("cpus"):
        return None
    offered = [kind.cpu_units for kind in reading.records]
    unit = _likeliest(_CPU, _amounts(instance, "cpu_units"), offered)
    for kind in reading.records:
        kind.cpu_units //= int(_CPU[unit])
    return None if _CPU[unit] == 1 else f"CPU to be in {unit}"


def _convert_memory(reading: Reading[KindFields], instance: Instance, notes: Notes) -> str | None:
    amounts = _amounts(instance, "memory_units")
    if not reading.filling("memory_units"):
        if amounts:
            notes.warn(f"{reading.table.source}: gives no memory, so memory does not bind")
        everything = sum(job.memory_units for job in (*instance.jobs, *instance.running))
        for kind in reading.records:
            kind.memory_units = min(everything, MAX_AMOUNT)
    if not (columns := reading.having("memory")):
        return None
    require_units_everywhere_or_nowhere(columns)
    # Sizes alone cannot tell MB from MiB, but round numbers can.
    is_binary = 2 * sum(amount % 128 == 0 for amount in amounts) >= len(amounts)
    is_decimal = bool(amounts) and all(amount % 50 == 0 for amount in amounts)
    if BARE in columns[0].units:
        units = _BARE_THOUSANDTHS if is_decimal and not is_binary else _BARE
    else:
        in_gb = any("i" not in unit for unit in columns[0].units) and max(amounts, default=0) < 4096
        units = _DECIMAL if amounts and (in_gb or (is_decimal and not is_binary)) else _BINARY
    unit = _likeliest(units, amounts, [entry.memory or 0 for entry in reading.entries])
    for entry in reading.entries:
        if entry.memory is not None:
            entry.record.memory_units = math.floor(entry.memory / units[unit])
    is_plain = unit == "bytes" or (unit == "MiB" and is_binary and not is_decimal)
    return f"memory to be in {unit}" if amounts and not is_plain else None


def _convert_gpus(reading: Reading[KindFields], instance: Instance) -> str | None:
    if not reading.having("gpus") or not (amounts := _card_amounts(instance)):
        return None
    usual_card = instance.largest_slot or _card_that_holds(amounts)
    card_of_type = {
        machine.gpu_type and machine.gpu_type.casefold(): max(machine.gpu_slots)
        for machine in instance.machines
        if machine.gpu_slots
    }
    cards = set()
    for kind in reading.records:
        if kind.gpu_slots:
            name = kind.gpu_type.casefold() if isinstance(kind.gpu_type, str) else None
            cards.add(card := card_of_type.get(name, usual_card))
            kind.gpu_slots = [card] * len(kind.gpu_slots)
    if cards <= {SLOT}:
        return None
    return f"GPU to be {' or '.join(map(str, sorted(cards)))} to a card"


def _card_that_holds(shares: Sequence[int]) -> int:
    """Without machines to show a card's size, it is a round number that holds the shares."""
    for card in (1, 100):
        if max(shares) <= card:
            return card
    return SLOT if statistics.median(shares) <= SLOT else max(shares)


def _likeliest(units: _Units, amounts: Sequence[int], offered: Sequence[Fraction | int]) -> str:
    if not amounts or not any(offered):
        return next(iter(units))
    share = Fraction(max(amounts)) / max(offered)
    return min(units, key=lambda name: abs(math.log(share * units[name] / _USUAL_SHARE)))


def _amounts(instance: Instance, field: str) -> list[int]:
    records: list[Machine | Job] = [*instance.machines, *instance.jobs, *instance.running]
    return list({getattr(record, field) for record in records} - {0})


def _card_amounts(instance: Instance) -> list[int]:
    shares = [job.gpu_size // job.gpu_count for job in instance.jobs if job.gpu_count]
    return [instance.largest_slot] if instance.largest_slot else shares
