"""Bringing amounts, and whole records, to an instance's units: or refusing to."""

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import Any, TypeVar, cast

from fragpack.model.card_shares import share_in_units
from fragpack.model.errors import UnsolvableError
from fragpack.model.fields import Record
from fragpack.model.jobs import Demand, Shape
from fragpack.model.machine import Machine
from fragpack.model.quotas import Quota
from fragpack.model.units import MIB, STANDARD, UNKNOWN, Dimension, Units

_Record = TypeVar("_Record", bound=Demand | Machine | Quota)
CARD_MEMORY = ("gpu_memory", "min_gpu_memory")
# Beside a record's fields, where copies and pickles keep it, and dumps and comparisons do not.
_MARK = "_units"
_WORDS = {"cpu": "CPU", "memory": "memory", "gpu": "GPU", "gpu_memory": "memory", "time": "time"}
_DIMENSION_OF: dict[str, Dimension] = {
    "cpu_units": "cpu",
    "memory_units": "memory",
    "gpu_memory": "gpu_memory",
    "min_gpu_memory": "gpu_memory",
    "gpu_units": "gpu",
    "gpu_slots": "gpu",
    "reserved": "gpu",
    "guarantee": "gpu",
    "arrival": "time",
    "duration": "time",
    "estimate": "time",
    "reported_start": "time",
    "deadline": "time",
    "started": "time",
    "start": "time",
    "end": "time",
}


class Ruler:
    """Measures cores, bytes, GPUs and seconds in some units. `subject` is what is measured.

    Card memory that their unit is too coarse for is refused, unless it `rounds_cards`.
    """

    def __init__(self, units: Units, subject: str, *, rounds_cards: bool = False) -> None:
        self.units, self._subject, self._rounds_cards = units, subject, rounds_cards
        self._sizes = {dimension: units.size(dimension) for dimension in _DIMENSION_OF.values()}

    def capacity(self, dimension: Dimension, amount: Fraction) -> int:
        self._require_fine_enough(dimension, amount)
        return math.floor(self._count(dimension, amount))

    def demand(self, dimension: Dimension, amount: Fraction) -> int:
        """Rounded up; but memory down to a MiB or less, so that 100 GB holds four times 25 GB."""
        self._require_fine_enough(dimension, amount)
        count = self._count(dimension, amount)
        if count.denominator == 1:
            return int(count)
        if dimension == "gpu":
            return share_in_units(amount, int(1 / self._size("gpu")))
        fine = Fraction(1, 1000) if self.units.is_unnamed(dimension) else MIB
        if dimension.endswith("memory") and self._size(dimension) <= fine:
            return max(math.floor(count), 1)
        return math.ceil(count)

    def time(self, seconds: float | Fraction) -> float:
        # To the microsecond, so that a time written in hours comes back as it was.
        return round(float(seconds), 6) / float(self._size("time")) if seconds else 0.0

    def written(self, dimension: Dimension, count: int, per: int = 1) -> float:
        """The shortest decimal, in `per` cores, bytes or GPUs, that is read back as that demand."""
        exact = count * self._size(dimension) / per
        rounded = (round(exact, digits) for digits in range(15))
        return float(next((r for r in rounded if self.demand(dimension, r * per) == count), exact))

    def require_comparable(self, dimension: Dimension, *, unnamed: bool) -> None:
        """Memory with a unit and memory without one cannot be compared."""
        self._size(dimension)
        if unnamed and not self.units.is_unnamed(dimension):
            raise UnsolvableError(
                f"{self._subject} gives {dimension} without a unit, and the instance counts it in "
                f"{self.units.of(dimension)}; give the unit in the cells, or in the header, as in "
                f"--column 'HEADER={dimension}_gib'"
            )
        if self.units.is_unnamed(dimension) and not unnamed:
            raise UnsolvableError(
                f"{self._subject} gives {dimension} with a unit, and the instance was imported "
                f"without one; import it again, as with --column 'HEADER={dimension}_gib'"
            )

    def _require_fine_enough(self, dimension: Dimension, amount: Fraction) -> None:
        if (
            dimension == "gpu_memory"
            and not self._rounds_cards
            and _is_too_coarse(self.units, amount)
        ):
            raise UnsolvableError(
                f"{self._subject} gives card memory that is no whole number of "
                f"{self.units.of(dimension)}, in which the instance counts it; count gpu_memory "
                "in MiB, as `apply` and `size` do by themselves"
            )

    def _count(self, dimension: Dimension, amount: Fraction) -> Fraction:
        return amount / self._size(dimension) if amount else amount

    def _size(self, dimension: Dimension) -> Fraction:
        if (size := self._sizes[dimension]) is None:
            raise UnknownUnitError(self.units, dimension, self._subject)
        return size


class UnknownUnitError(UnsolvableError):
    """Shows the line to add, in which a GPU has `slot` units."""

    def __init__(self, units: Units, dimension: Dimension, subject: str, slot: int = 1000) -> None:
        super().__init__(units, dimension, subject, slot)

    def with_slot(self, slot: int) -> "UnknownUnitError":
        units, dimension, subject, _ = self.args
        return UnknownUnitError(units, dimension, subject, slot)

    def __str__(self) -> str:
        units, dimension, subject, slot = self.args
        wanted = {"cpu", "memory", "gpu", dimension} - {"gpu_memory"}
        usual = STANDARD.replace(gpu=f"1/{slot} GPU")
        example = units.filled_from(usual).model_dump(include=wanted)
        line = ", ".join(f'"{name}": "{unit}"' for name, unit in example.items())
        option = ",".join(f"{name}={unit.removesuffix(' GPU')}" for name, unit in example.items())
        return (
            f"the instance does not say what a unit of its {_WORDS[dimension]} is, so {subject} "
            "cannot be converted. Add this line to it, with your own units where they differ:\n"
            f'"units": {{{line}}},\n'
            f"or give the option --units {option}"
        )


def _is_too_coarse(units: Units, memory: Fraction) -> bool:
    """In whole GiB, a job that needs 80 GB would not accept a card of 80 GB."""
    size = units.size("gpu_memory")
    return size is not None and size > MIB and bool(memory % size)


def units_for_cards(units: Units, sizes: Iterable[Fraction]) -> Units:
    """With card memory in MiB, if their own unit is too coarse for these sizes."""
    is_kept = not any(_is_too_coarse(units, size) for size in sizes)
    return units if is_kept else units.replace(gpu_memory=STANDARD.memory)


def card_bytes(record: object, units: Units | None) -> list[Fraction]:
    """The sizes of card memory in a record that is in these units, if they tell."""
    if units is None or units.is_unnamed("gpu_memory") or not (size := units.size("gpu_memory")):
        return []
    parts = (record, *(getattr(record, "shapes", None) or ()))
    counts = (getattr(part, name, None) for part in parts for name in CARD_MEMORY)
    return [size * count for count in counts if count]


def converted(record: _Record, source: Units, ruler: Ruler) -> _Record:
    """An amount whose unit the source does not know is taken to be in the instance's own."""
    changes: dict[str, Any] = {}
    for name, dimension in _DIMENSION_OF.items():
        value, size = getattr(record, name, None), source.size(dimension)
        if value and size and source.of(dimension) != ruler.units.of(dimension):
            ruler.require_comparable(dimension, unnamed=source.is_unnamed(dimension))
            is_capacity = not isinstance(record, Demand | Shape)
            changes[name] = _converted(value, size, dimension, ruler, is_capacity)
    for name in ("shapes", "closures"):
        if parts := record.__dict__.get(name):
            changes[name] = [converted(part, source, ruler) for part in parts]
    copy = record.model_copy(update=changes)
    copy.__dict__[_MARK] = ruler.units
    return cast(_Record, copy)


def _converted(
    value: Any, size: Fraction, dimension: Dimension, ruler: Ruler, is_capacity: bool
) -> Any:
    if isinstance(value, list):
        return [_converted(each, size, dimension, ruler, is_capacity) for each in value]
    if isinstance(value, dict):
        return {key: _converted(each, size, dimension, ruler, False) for key, each in value.items()}
    if dimension == "time":
        return ruler.time(value * size)
    return (ruler.capacity if is_capacity else ruler.demand)(dimension, value * size)


def mark_units(records: Iterable[Record], units: Units) -> None:
    """So that a record which is taken out of its instance is converted when it joins another."""
    for record in records if units != UNKNOWN else ():
        record.__dict__.setdefault(_MARK, units)  # Instances may share a record.


def marked_units(record: object) -> Units | None:
    """Those of the instance that it was taken from."""
    return getattr(record, "__dict__", {}).get(_MARK)


def unmarked(record: Record) -> Record:
    """A copy that is taken to be in the units of whichever instance it joins."""
    (copy := record.model_copy()).__dict__.pop(_MARK, None)
    return copy


def units_among(machines: Any, jobs: Any) -> Units:
    """What a new instance's numbers mean, if its machines, or else its jobs, are another's."""
    records = jobs if isinstance(machines, Sequence | None) and not machines else machines
    marks = map(marked_units, records if isinstance(records, Sequence) else ())
    return next((units for units in marks if units is not None), UNKNOWN)


def in_own_units(record: Any, units: Units, machines: Iterable[Machine] = ()) -> Any:
    """A record of another instance in these units. Anything else is in them already."""
    if (source := marked_units(record)) is None or source is units or source == units:
        return record
    name = f"{type(record).__name__} {getattr(record, 'id', '')!r}".removesuffix(" ''")
    try:
        return converted(record, source, Ruler(units, f"{name}, from another instance,"))
    except UnknownUnitError as error:
        slot = max((slot for machine in machines for slot in machine.gpu_slots), default=0)
        raise (error.with_slot(slot) if slot else error) from None
