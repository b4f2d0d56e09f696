"""Numbers as people write them: 1.200,5 and 64 GiB."""

import math
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Any, Self

from fragpack.formats.tables.table import ColumnError, InputTable
from fragpack.model import InputError

_QUANTITY = re.compile(
    r"(?P<sign>[-+]?)(?P<digits>[.,]?\d[\d.,' ]{0,40}?)(?:e(?P<exponent>[-+]?\d{1,2}))?"
    r"(?:/(?P<divisor>[1-9]\d{0,3}))?\s*(?P<unit>[a-z%]*)"
)
_DIGITS = {
    mark: re.compile(rf"(\d*|[1-9]\d{{0,2}}(?:[{grouping}' ]\d{{3}})+)(?:[{mark}](\d*))?")
    for mark, grouping in {".": ",", ",": "."}.items()
}
_PLAIN_SIGNS = str.maketrans("\u2212\u2019\u2044", "-'/")


class AmbiguousNumberError(ColumnError):
    """A number such as 1,024 has two readings, and nothing in its table settles which."""


@dataclass(frozen=True)
class Notation:
    """How one table writes numbers. Only a number such as 1,024 depends on it."""

    decimal_mark: str | None
    delimiter: str | None

    @classmethod
    def of(
        cls,
        table: InputTable,
        columns: Iterable[int],
        decimal_mark: str | None = None,
        figures: Iterable[str] = (),
    ) -> Self:
        """With the decimal mark that the table's own numbers prove, if none is given."""
        if decimal_mark not in (None, ".", ","):
            raise InputError(f"the decimal mark is '.' or ',', not {decimal_mark!r}")
        texts = {
            cell for column in columns for cell in table.cells(column) if isinstance(cell, str)
        }
        texts.update(figures)
        readings = (_readings(parts["digits"]) for parts in map(_parts, texts) if parts)
        proved = {mark for reading in readings if len(reading) == 1 for mark in reading}
        return cls(decimal_mark or (proved.pop() if len(proved) == 1 else None), table.delimiter)

    def quantity(self, cell: Any, *, usually_whole: bool = False) -> tuple[Fraction, str]:
        """The exact number in a cell, and its unit in lower case. Raises `ValueError`."""
        if isinstance(cell, int | Fraction) and not isinstance(cell, bool):
            return Fraction(cell), ""
        if isinstance(cell, float | Decimal) and math.isfinite(cell):
            # 15 digits, as spreadsheets show: their 0.1 + 0.2 is 0.3.
            return Fraction(int(cell) if cell == int(cell) else f"{cell:.15g}"), ""
        parts = _parts(cell) if isinstance(cell, str) else None
        if not parts or not (readings := _readings(parts["digits"])):
            raise ValueError(f"expected a number, not {cell!r}")
        number = self._choose(readings, parts["digits"], usually_whole=usually_whole)
        number *= Fraction(10) ** int(parts["exponent"] or 0) / int(parts["divisor"] or 1)
        return -number if parts["sign"] == "-" else number, parts["unit"]

    def whole(self, cell: Any) -> int:
        """A count or an amount in native units."""
        number, unit = self.quantity(cell, usually_whole=True)
        if unit or number.denominator != 1 or number < 0:
            raise ValueError(f"expected a whole number from 0 up, without a unit, not {cell!r}")
        return int(number)

    def _choose(
        self, readings: dict[str, Fraction], digits: str, *, usually_whole: bool
    ) -> Fraction:
        if len(set(readings.values())) == 1:
            return next(iter(readings.values()))
        if self.decimal_mark:
            return readings[self.decimal_mark]
        # Semicolons, and sometimes tabs, come from the places that write a thousand as 1.000.
        dot_may_group = self.delimiter == ";" or (self.delimiter == "\t" and usually_whole)
        if "." in digits and not dot_may_group:
            return readings["."]
        low, high = sorted(readings.values())
        if usually_whole:
            return high
        raise AmbiguousNumberError(
            f"{digits!r} may be {float(low):g} or {high}; "
            "write it another way, or give the decimal mark (--decimal . or --decimal ,)"
        )


def _parts(text: str) -> re.Match[str] | None:
    return _QUANTITY.fullmatch(unicodedata.normalize("NFKC", text).translate(_PLAIN_SIGNS).lower())


def _readings(digits: str) -> dict[str, Fraction]:
    """The number under each decimal mark that can explain it."""
    readings = {}
    for mark, pattern in _DIGITS.items():
        if match := pattern.fullmatch(digits):
            whole, decimals = re.sub(r"\D", "", match[1]), match[2] or ""
            readings[mark] = Fraction(int(whole + decimals), 10 ** len(decimals))
    return readings
