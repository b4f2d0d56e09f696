"""Reading the cells of a column by its meaning, and keeping note of how that was done."""

import ast
import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Any

from fragpack.formats.tables.numbers import Notation
from fragpack.formats.tables.table import Table
from fragpack.formats.tables.times import Calendar, span_seconds
from fragpack.formats.tables.vocabulary import BYTES, UNITS, Meaning
from fragpack.formats.tables.workbook import UNCALCULATED
from fragpack.model import InputError
from fragpack.model.fields import MAX_NUMBER, MAX_SLOTS

# Units as `Column.units` records them, beside those that cells and headers spell out.
BARE, DATE, CLOCK = "", "date", "clock"
YES = {"true", "yes", "y", "1", "x", "on", "ja", "wahr"}
NO = {"false", "no", "n", "0", "off", "nein", "falsch"}

_BLANKS = {"-", "--", "–", "—", "n/a", "na", "null", "none", "nan", "<na>", "nat", "\\n"}
_SPREADSHEET_ERROR = re.compile(r"#(N/A|NAME\?|[A-Z/0]+!)")
_SEPARATOR = re.compile(r"\s*[,;|\n]\s*")


def read_cells(
    table: Table, index: int, read: Callable[[Any], Any], *, is_name: bool = False
) -> list[Any]:
    """Each cell of a column as `read` gives it, or None where it is blank."""
    values = []
    known: dict[str | None, Any] = {None: None}
    for row, cell in enumerate(table.cells(index)):
        try:
            if cell is not None and not isinstance(cell, str):
                values.append(read(cell))
                continue
            if cell not in known:  # Most columns repeat a few values.
                known[cell] = None if _is_blank(cell, is_name=is_name) else read(cell)
            values.append(known[cell])
        except ValueError as error:
            raise InputError(f"{table.place(row, index)}: {error}") from None
    return values


def _is_blank(text: Any, *, is_name: bool) -> bool:
    if text == UNCALCULATED:
        raise ValueError("a formula without a stored result; save the file in a spreadsheet first")
    if _SPREADSHEET_ERROR.fullmatch(text):
        raise ValueError(f"holds the spreadsheet error {text}")
    return not is_name and text.lower() in _BLANKS


def as_text(cell: Any) -> str:
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, dict | list | tuple | set):
        raise ValueError(f"expected one name, not {cell!r}")
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def as_list(cell: Any) -> list[Any]:
    cell = _literal(cell)
    if isinstance(cell, list | tuple | set):
        return list(cell)
    return list(filter(None, _SEPARATOR.split(as_text(cell))))


def _literal(cell: Any) -> Any:
    """A list or a map that JSON or pandas wrote into a cell."""
    if not isinstance(cell, str) or not cell.startswith(("[", "{")):
        return cell
    try:
        return ast.literal_eval(cell)
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return cell.strip("[]{}")


def _pairs(cell: Any) -> dict[str, Any]:
    if isinstance(cell := _literal(cell), dict):
        return cell
    pairs = {}
    for item in filter(None, re.split(r"\s*[,;\n]\s*|\s+(?=[^\s=]+=)", as_text(cell))):
        pair = re.split(r"\s*=\s*" if "=" in item else r"\s*:\s*", item, maxsplit=1)
        if len(pair) != 2 or pair[0] in pairs:
            raise ValueError(f"expected name=value pairs with distinct names, not {cell!r}")
        pairs[pair[0]] = pair[1]
    return pairs


@dataclass
class Column:
    """One column with a known meaning."""

    table: Table
    index: int
    meaning: Meaning
    notation: Notation
    # Each unit that its cells used, with the first cell that did.
    units: dict[str, Any] = field(default_factory=dict)

    @property
    def header(self) -> str:
        return self.table.header[self.index]

    @cached_property
    def values(self) -> list[Any]:
        is_name = self.meaning.name in ("id", "machine", "labels", "selector")
        return read_cells(self.table, self.index, self.read, is_name=is_name)

    def read(self, cell: Any) -> Any:
        name, entry = self.meaning.name, self.meaning.entry
        if name not in _ENTRY_READERS:
            return _READERS[name](self, cell)
        if not entry and isinstance(cell, str) and cell.lower() in _BLANKS:
            return None
        pairs = {entry: cell} if entry else _pairs(cell)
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
        if self.meaning.name == "memory":
            return BYTES.get(unit, math.inf) <= BYTES["mib"]
        return unit in ("milli", "millicores", "s", "sec", "seconds") or (
            unit == "m" and self.meaning.name == "cpus"
        )

    @cached_property
    def calendar(self) -> Calendar:
        return Calendar(self.table.cells(self.index))


def _span(column: Column, cell: Any) -> float:
    if (seconds := span_seconds(cell)) is None:
        return float(column.measure(cell, signed=column.meaning.name != "duration"))
    column.units.setdefault(CLOCK, cell)
    return seconds


def _moment(column: Column, cell: Any) -> float:
    if (seconds := column.calendar.unix_seconds(cell)) is None:
        return _span(column, cell)
    column.units.setdefault(DATE, cell)
    return seconds


def _flag(_: Column, cell: Any) -> bool:
    if (word := as_text(cell).lower().removesuffix(".0")) not in YES | NO:
        raise ValueError(f"expected yes or no, not {cell!r}")
    return word in YES


def _whole(column: Column, cell: Any) -> int:
    if number := column.notation.whole(cell):
        column.units.setdefault(BARE, cell)
    return number


def _gpu_units(column: Column, cell: Any) -> int | dict[str, int]:
    if isinstance(cell, dict) or (isinstance(cell, str) and re.search("[=:]", cell)):
        return {name: _whole(column, units) for name, units in _pairs(cell).items()}
    return _whole(column, cell)


def _wholes(column: Column, cell: Any) -> list[Any]:
    """Slot capacities or slot indices: `0 1`, `0,1` or `0-1`."""
    numbers: list[Any] = []
    for item in as_list(
        cell.replace(" ", ",") if isinstance(cell, str) and cell[0] != "[" else cell
    ):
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
    return None if isinstance(names, str) and names.lower() in ("any", "*") else names


def _text(_: Column, cell: Any) -> str:
    return as_text(cell)


def _number(column: Column, cell: Any) -> float:
    return float(column.measure(cell))


_Reader = Callable[[Column, Any], Any]
_ENTRY_READERS: dict[str, _Reader] = {
    "labels": _text,
    "selector": _one_or_more_names,
    "resources": _whole,
}
_READERS: dict[str, _Reader] = {
    **dict.fromkeys(("id", "name", "machine", "group", "gang"), _text),
    **dict.fromkeys(("cpus", "memory", "gpus", "gpu_share"), Column.measure),
    **dict.fromkeys(("cpu_units", "memory_units", "cpu_free", "memory_free", "count"), _whole),
    **dict.fromkeys(("priority", "probability"), _number),
    **dict.fromkeys(("activation_cost", "unserved_cost", "move_cost"), _number),
    **dict.fromkeys(("schedulable", "cordoned", "movable"), _flag),
    **dict.fromkeys(("taints", "tolerations"), _names),
    **dict.fromkeys(("gpu_slots", "slots"), _wholes),
    **dict.fromkeys(("arrival", "deadline"), _moment),
    "duration": _span,
    "gpu_units": _gpu_units,
    "gpu_type": _gpu_type,
}
NUMERIC = {
    name
    for name, read in _READERS.items()
    if read in (Column.measure, _whole, _number, _span, _moment)
}
