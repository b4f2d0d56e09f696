"""Reading the cells of a column by its meaning, and keeping note of how that was done."""

import math
import re
import shlex
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Any

from fragpack.formats.tables.cells import (
    BLANKS,
    UNKNOWNS,
    DateReader,
    as_list,
    as_literal,
    as_pairs,
    as_text,
    read_cells,
    span_seconds,
)
from fragpack.formats.tables.node_counts import node_counts
from fragpack.formats.tables.numbers import Notation
from fragpack.formats.tables.prices import Price, read_price, terms_in_header
from fragpack.formats.tables.profile_cells import layouts_in, profile_named
from fragpack.formats.tables.table import ColumnError, InputTable
from fragpack.formats.tables.vocabulary import BYTES, MOMENTS, OWED, PER_CARD, UNITS, Meaning
from fragpack.model.fields import MAX_NUMBER, MAX_SLOTS

# Units as `Column.units` records them, beside those that cells and headers spell out.
BARE, DATE, CLOCK = "", "date", "clock"
YES = {"true", "yes", "y", "1", "x", "on", "ja", "wahr"}
NO = {"false", "no", "n", "0", "off", "nein", "falsch"}

_NO_LIMIT = {"-1", "unlimited", "inf", "∞", "partition_limit"}
_SPOT = {"spot", "preemptible", "besteffort"}
_NOT_SPOT = {"ondemand", "reserved", "guaranteed", "nonpreemptible", "hp"}


@dataclass
class Column:
    """One column with a known meaning."""

    table: InputTable
    index: int
    meaning: Meaning
    notation: Notation
    # The names of ranks, from the highest down.
    ranks: tuple[str, ...] = ()
    # Whether a cell such as `n/a` is a fault, as it is for what a job asks for, or a machine costs.
    must_be_known: bool = False
    # Whether its jobs are for an instance that exists.
    is_joining: bool = False
    # Whether it limits what a quota's jobs may hold.
    is_cap: bool = False
    # Each unit that its cells used, with the first cell that did.
    units: dict[str, Any] = field(default_factory=dict)
    # For prices, the currency and the period, each with the first cell that had it.
    terms: dict[str, tuple[str, Any]] = field(default_factory=dict)
    # Where rows may be skipped: those with a cell that cannot be read, and why.
    odd_rows: dict[int, str] | None = None

    @property
    def header(self) -> str:
        return self.table.header[self.index]

    @cached_property
    def values(self) -> list[Any]:
        blanks = BLANKS
        if self.meaning.name in ("id", "machine", "labels", "selector"):
            blanks = set()
        elif self.must_be_known:
            blanks = BLANKS - UNKNOWNS
        return read_cells(self.table, self.index, self.read, blanks, self.odd_rows)

    def blank_rows(self) -> int:
        """As the user counts them: one may have been repeated for each of its shapes."""
        rows = zip(self.table.rows, self.values, strict=True)
        return len({number for (number, _), value in rows if value is None})

    def read(self, cell: Any) -> Any:
        name, entry = self.meaning.name, self.meaning.entry
        if self.must_be_known and isinstance(cell, str) and cell.lower() in UNKNOWNS:
            what = "the machine costs" if name == "price" else "the job takes"
            raise ValueError(f"{cell!r} does not say how much {what}; write 0 for none")
        if self.is_cap and re.fullmatch(r"-1(\.0*)?", str(cell)):
            raise ValueError(f"must be at least 0, not {cell!r}; for no cap, leave the cell blank")
        if name not in _ENTRY_READERS:
            return _READERS[name](self, cell)
        if not entry and isinstance(cell, str) and cell.lower() in BLANKS:
            return None
        pairs = {entry: cell} if entry else as_pairs(cell)
        return {key: _ENTRY_READERS[name](self, value) for key, value in pairs.items()}

    def measure(self, cell: Any, *, signed: bool = False) -> Fraction:
        """The cell in cores, bytes, cards or seconds; as it stands where no unit is given."""
        factors = UNITS.get(self.meaning.name, {})
        number, unit = self.notation.quantity(cell, usually_whole=self._has_small_unit(cell))
        if (unit := unit or self.meaning.unit) and unit not in factors:
            known = f"; known units: {', '.join(factors)}" if factors else ""
            raise ValueError(f"unknown unit in {cell!r}{known}")
        if number < 0 and not signed:
            raise ValueError(f"must be at least 0, not {cell!r}")
        if abs(number) > MAX_NUMBER:
            raise ValueError(f"{cell!r} is above the limit of {MAX_NUMBER:,.0f}")
        if number:  # Zero is the same in any unit.
            self.units.setdefault(unit, cell)
        return number * factors.get(unit, 1)

    def _has_small_unit(self, cell: Any) -> bool:
        """Nobody writes thousandths of a MiB or of a millicore, so there 1,024 is whole."""
        unit = re.sub(r"[^a-z]", "", cell.lower()) if isinstance(cell, str) else ""
        unit = unit or self.meaning.unit
        if self.meaning.name.endswith("memory"):
            return BYTES.get(unit, math.inf) <= BYTES["mib"]
        if unit == "m":
            return self.meaning.name == "cpus"  # For a time, it is minutes.
        return unit in ("milli", "millicores", "s", "sec", "seconds")

    @cached_property
    def dates(self) -> DateReader:
        return DateReader(self.table.cells(self.index))


def _span(column: Column, cell: Any) -> float:
    if (seconds := span_seconds(cell)) is None:
        return float(column.measure(cell, signed=column.meaning.name in MOMENTS))
    column.units.setdefault(CLOCK, cell)
    return seconds


def _estimate(column: Column, cell: Any) -> float | None:
    return None if str(cell).lower() in _NO_LIMIT else _span(column, cell)


def _closures(_: Column, cell: Any) -> list[Any]:
    """As an instance has them, with times in its own unit."""
    closures = as_literal(cell)
    closures = [closures] if isinstance(closures, dict) else closures
    if not isinstance(closures, list | tuple):
        raise ValueError(f"expected a list such as [{{'start': 0, 'end': 3600}}], not {cell!r}")
    return list(closures)


def _moment(column: Column, cell: Any) -> float:
    if (seconds := column.dates.unix_seconds(cell)) is None:
        return _span(column, cell)
    column.units.setdefault(DATE, cell)
    return seconds


def _cores(column: Column, cell: Any) -> Fraction:
    """Inventories write sockets times cores: 2x48."""
    if isinstance(cell, str) and (product := re.fullmatch(r"(\d{1,3})\s*[x×*]\s*(\d.*)", cell)):
        return int(product[1]) * column.measure(product[2])
    return column.measure(cell)


def _gres(column: Column, cell: Any) -> dict[str, Any]:
    """Slurm's list of generic resources, as the cells that it stands for."""
    from fragpack.formats.slurm.gres import GPU, SHARES, parse_gres  # Late: few tables have one.

    entries = [entry for entry in parse_gres(as_text(cell)) if entry.amount]
    cards = [entry for entry in entries if entry.name == GPU]
    if len({entry.type for entry in cards}) > 1 or any(e.name in SHARES for e in entries):
        raise ValueError(f"{cell!r} has several GPU types, or shares; use `fragpack import slurm`")
    cells: dict[str, Any] = {"gpus": Fraction(sum(entry.amount for entry in cards))}
    if cards:
        column.units.setdefault(BARE, cell)
    if cards and cards[0].type:
        cells["gpu_type"] = cards[0].type
    if others := {entry.name: entry.amount for entry in entries if entry.name != GPU}:
        cells["resources"] = others
    return cells


def _flag(_: Column, cell: Any) -> bool:
    if (word := as_text(cell).lower().removesuffix(".0")) not in YES | NO:
        raise ValueError(f"expected yes or no, not {cell!r}")
    return word in YES


def _cut(_: Column, cell: Any) -> bool | str:
    """Whether a machine's cards are cut, or the name of their geometry."""
    word = (text := as_text(cell)).lower().removesuffix(".0")
    if word in YES | {"enabled"}:
        return True
    return False if word in NO | {"disabled", "[n/a]"} else text


def _profile(_: Column, cell: Any) -> str | None:
    return None if (text := as_text(cell)).lower() in NO else profile_named(text)


def _whole(column: Column, cell: Any) -> int:
    if number := column.notation.whole(cell):
        column.units.setdefault(BARE, cell)
    return number


def _gpu_units(column: Column, cell: Any) -> int | dict[str, int]:
    if isinstance(cell, dict) or (isinstance(cell, str) and re.search("[=:]", cell)):
        return {name: _whole(column, units) for name, units in as_pairs(cell).items()}
    return _whole(column, cell)


def _wholes(column: Column, cell: Any) -> list[Any]:
    """Slot capacities or slot indices: `0 1`, `0,1` or `0-1`."""
    numbers: list[Any] = []
    if isinstance(cell, str) and not cell.startswith("["):
        cell = cell.replace(" ", ",")
    for item in as_list(cell):
        if isinstance(item, dict):
            numbers.append(item)
        elif run := re.fullmatch(r"(\d{1,3})-(\d{1,3})", str(item)):
            numbers += range(int(run[1]), int(run[2]) + 1)[: MAX_SLOTS + 1]
        else:
            numbers.append(_whole(column, item))
    return numbers


def _names(_: Column, cell: Any) -> list[str]:
    return [as_text(name) for name in as_list(cell)]


def _one_or_more_names(column: Column, cell: Any) -> str | list[str]:
    names = _names(column, cell)
    return names[0] if len(names) == 1 and not isinstance(cell, list) else names


def _gpu_type(column: Column, cell: Any) -> str | list[str] | None:
    names = _one_or_more_names(
        column, re.sub(r"(?i) or ", "|", cell) if isinstance(cell, str) else cell
    )
    # An empty list accepts any type. Unlike a blank, it also lets a running job move to any.
    return [] if isinstance(names, str) and names.lower() in ("any", "*") else names or None


def _text(_: Column, cell: Any) -> str:
    return as_text(cell)


def _number(column: Column, cell: Any) -> float:
    return float(column.measure(cell))


def _price(column: Column, cell: Any) -> Price:
    price = read_price(cell, column.notation, column.header)
    currency, period = terms_in_header(column.header)
    terms = {"currency": price.currency or currency, "period": price.period or period}
    for aspect, term in terms.items():
        # A price without a period may be paid once, and so is no rent. Only 0 is the same in any.
        if not (term or (aspect == "period" and price.amount)):
            continue
        first_term, first_cell = column.terms.setdefault(aspect, (term, cell))
        if term != first_term:
            raise ColumnError(
                f"{cell!r} has another {aspect} than {first_cell!r}; use one throughout"
            )
    return price._replace(is_per_card=price.is_per_card or column.meaning.scope == PER_CARD)


def _rank(column: Column, cell: Any) -> int:
    names = [name.casefold() for name in reversed(column.ranks)]
    if (name := as_text(cell).casefold()) in names:
        return names.index(name)
    if names:
        raise ValueError(f"{cell!r} is not among the ranks given: {', '.join(column.ranks)}")
    with suppress(ValueError):
        number, unit = column.notation.quantity(cell, usually_whole=True)
        if number.denominator == 1 and not unit:
            return int(number)
    if column.is_joining:
        raise ValueError(
            f"{cell!r} is a name, and an instance keeps only the numbers of ranks; list all the "
            "names again, from the highest down, with --ranks or ranks= as for the import"
        )
    found = dict.fromkeys(str(cell) for cell in column.table.cells(column.index) if cell)
    raise ValueError(
        f"expected a whole number, not {cell!r}; for names, list them from the highest down, "
        f"as in --ranks {shlex.quote(','.join(list(found)[:10]))}"
    )


def _quota_names(column: Column, cell: Any) -> dict[str, None]:
    """As a map, so that the names in several columns merge. A team's name may have a comma."""
    is_list = not isinstance(cell, str) or column.meaning.entry in ("quotas", "teams")
    return dict.fromkeys(_names(column, cell) if is_list else [cell])


def _preemptible(column: Column, cell: Any) -> bool:
    word = re.sub(r"[\s_-]", "", as_text(cell).lower())
    return word in _SPOT or (word not in _NOT_SPOT and _flag(column, cell))


def _cap(column: Column, cell: Any) -> int | None:
    """Traces write -1 for no cap."""
    is_open = as_text(cell).lower() in ("-1", "unlimited", "any", "inf", "∞")
    return None if is_open else _whole(column, cell)


def _segment(column: Column, cell: Any) -> dict[str, Any]:
    if len(pairs := as_pairs(cell)) != 1:
        return pairs
    [(label, size)] = pairs.items()
    return {"label": label, "size": _whole(column, size)}


def _spread(column: Column, cell: Any) -> dict[str, Any]:
    """A label, and after it a skew other than 1: `zone` or `zone=2`."""
    is_label = isinstance(cell, str) and not re.search("[=:]", cell)
    pairs = {_label(column, cell): 1} if is_label else as_pairs(cell)
    if "label" in pairs:
        return pairs
    if len(pairs) != 1 or re.search("[,;|]", str(*pairs)):
        raise ValueError(f"expected one label, such as zone or zone=2, not {cell!r}")
    [(label, skew)] = pairs.items()
    return {"label": label, "max_skew": _whole(column, skew)}


def _label(_: Column, cell: Any) -> str:
    if (name := as_text(cell)).lower() in YES or not any(map(str.isalpha, name)):
        raise ValueError(f"expected the name of a label, such as zone, not {cell!r}")
    return name


def _or_none(read: "_Reader") -> "_Reader":
    """For a rule, which `no` turns off."""
    return lambda column, cell: None if str(cell).lower() in NO else read(column, cell)


def _nodes(column: Column, cell: Any) -> int | list[int]:
    return node_counts(cell, column.notation)


_Reader = Callable[[Column, Any], Any]
_ENTRY_READERS: dict[str, _Reader] = {
    "labels": _text,
    "selector": _one_or_more_names,
    "resources": _whole,
}
_READERS: dict[str, _Reader] = {
    **dict.fromkeys(("id", "name", "machine", "group", "gang", "app", "parent"), _text),
    **dict.fromkeys(("withheld", "same_label", "service", "alternative"), _text),
    **dict.fromkeys(("gpu_memory", "min_gpu_memory"), Column.measure),
    **dict.fromkeys(("workers", "min_placed", "disruptions", "queue_place"), _whole),
    **dict.fromkeys(("max_per_machine", "most"), _cap),
    **dict.fromkeys(("memory", "gpus", "gpu_share", *OWED), Column.measure),
    "cpus": _cores,
    "gres": _gres,
    "submission": lambda _, cell: cell,
    **dict.fromkeys(("cpu_units", "memory_units", "cpu_free", "memory_free", "count"), _whole),
    **dict.fromkeys(("priority", "probability", "demand", "throughput", "shape_cost"), _number),
    **dict.fromkeys(("activation_cost", "unserved_cost", "move_cost", "evict_cost"), _number),
    **dict.fromkeys(("schedulable", "cordoned", "movable", "same_gpu_type", "split"), _flag),
    "reclaims": _flag,
    **dict.fromkeys(("taints", "tolerations", "near_labels", "apart_labels"), _names),
    "withheld_until": _names,
    "closures": _closures,
    **dict.fromkeys(("gpu_slots", "slots", "starts"), _wholes),
    **dict.fromkeys(("geometry", "mig"), _cut),
    "offers": lambda _, cell: layouts_in(cell),
    "profile": _profile,
    **dict.fromkeys(MOMENTS, _moment),
    "duration": _span,
    "estimate": _estimate,
    "gpu_units": _gpu_units,
    "gpu_type": _gpu_type,
    "price": _price,
    "rank": _rank,
    "quotas": _quota_names,
    "preemptible": _preemptible,
    "segment": _segment,
    "spread": _or_none(_spread),
    "survive": _or_none(_label),
    "machine_count": _nodes,
}
NUMERIC = {
    name
    for name, read in _READERS.items()
    if read in (Column.measure, _cores, _whole, _nodes, _number, _span, _estimate, _moment)
}
