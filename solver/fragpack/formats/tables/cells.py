"""Cells as blanks, text, lists, pairs, dates and lengths of time, whatever their column means."""

import ast
import re
import unicodedata
from collections.abc import Callable, Iterable, Set
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from dateutil import parser

from fragpack.formats.tables.table import UNCALCULATED, ColumnError, InputTable
from fragpack.formats.tables.vocabulary import SECONDS
from fragpack.model import InputError

# These say that a value is not known, or does not apply; a dash says that there is none.
UNKNOWNS = {"n/a", "na", "null", "nan", "<na>", "nat", "\\n"}
BLANKS = UNKNOWNS | {"-", "--", "–", "—", "none", "(null)"}
_SPREADSHEET_ERROR = re.compile(r"#(N/A|NAME\?|[A-Z/0]+!)")
_SEPARATOR = re.compile(r"\s*[,;|\n]\s*")

_CLOCK = re.compile(r"(?:(\d+)(?:-| days?,? ))?(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?)")
_COMPOUND = re.compile(r"(\d+\s*[a-z]+\s*){2,}")
# The parser would also make a date of 1.000.000, and of a month alone.
_WHOLE_DATE = re.compile(
    r"(?i)\d[/.-](\d\d?|[a-z]+)[/.-]\d|\d\.? [a-z]{3,},? \d{4}|[a-z]{3} +\d\d?\b.* \d{4}"
)
_DAY_AND_MONTH = re.compile(r"(?<![\d/.:-])(?P<first>\d\d?)(?P<mark>[/.-])(?P<second>\d\d?)[/.-]")


def read_cells(
    table: InputTable,
    index: int,
    read: Callable[[Any], Any],
    blanks: Set[str] = BLANKS,
    odd_rows: dict[int, str] | None = None,
) -> list[Any]:
    """Each cell of a column as `read` gives it, or None where it is blank.

    With `odd_rows`, a fault that is the cell's own is noted there, and does not stop the reading.
    """
    values = []
    known: dict[str | None, Any] = {None: None}
    for row, cell in enumerate(table.cells(index)):
        try:
            if cell is not None and not isinstance(cell, str):
                values.append(read(cell))
                continue
            if cell not in known:  # Most columns repeat a few values.
                known[cell] = None if _is_blank(cell, blanks) else read(cell)
            values.append(known[cell])
        except ValueError as error:
            message = f"{table.place(row, index)}: {error}"
            if odd_rows is None or isinstance(error, ColumnError):
                raise InputError(message) from None
            odd_rows.setdefault(row, message)
            values.append(None)
    return values


def _is_blank(text: Any, blanks: Set[str]) -> bool:
    if text == UNCALCULATED:
        raise ValueError("a formula without a stored result; save the file in a spreadsheet first")
    if _SPREADSHEET_ERROR.fullmatch(text):
        raise ValueError(f"holds the spreadsheet error {text}")
    return text.lower() in blanks


def as_text(cell: Any) -> str:
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, dict | list | tuple | set):
        raise ValueError(f"expected one name, not {cell!r}")
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def folded(name: str) -> str:
    """A name without the differences that people do not mean: case, spacing and Unicode forms."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def as_list(cell: Any) -> list[Any]:
    cell = as_literal(cell)
    if isinstance(cell, list | tuple | set):
        return list(cell)
    return list(filter(None, _SEPARATOR.split(as_text(cell))))


def as_literal(cell: Any) -> Any:
    """A list or a map that JSON or pandas wrote into a cell."""
    if not isinstance(cell, str) or not cell.startswith(("[", "{")):
        return cell
    try:
        return ast.literal_eval(cell)
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return cell.strip("[]{}")


def as_pairs(cell: Any) -> dict[str, Any]:
    if isinstance(cell := as_literal(cell), dict):
        return cell
    pairs = {}
    for item in filter(None, re.split(r"\s*[,;\n]\s*|\s+(?=[^\s=]+=)", as_text(cell))):
        pair = re.split(r"\s*=\s*" if "=" in item else r"\s*:\s*", item, maxsplit=1)
        if len(pair) != 2 or pair[0] in pairs:
            raise ValueError(f"expected name=value pairs with distinct names, not {cell!r}")
        pairs[pair[0]] = pair[1]
    return pairs


def span_seconds(cell: Any) -> float | None:
    """The seconds of a clock reading or of several units in a row; None for anything else."""
    if isinstance(cell, timedelta):
        return cell.total_seconds()
    text = str(cell).lower() if isinstance(cell, str | time) else ""
    if clock := _CLOCK.fullmatch(text):
        parts = zip(clock.groups("0"), "dhms", strict=True)
        return sum(float(number) * SECONDS[unit] for number, unit in parts)
    if re.fullmatch(r"\d+:\d\d", text):
        raise ValueError(f"{cell!r} may be hours or minutes; write {cell}:00 or 0:{cell}")
    pairs = re.findall(r"(\d+)\s*([a-z]+)", text) if _COMPOUND.fullmatch(text) else []
    if pairs and all(unit in SECONDS for _, unit in pairs):
        return float(sum(int(number) * SECONDS[unit] for number, unit in pairs))
    return None


class DateReader:
    """Reads the dates of one column, whose own cells may prove which of 01/02 is the day."""

    def __init__(self, cells: Iterable[Any]) -> None:
        texts = {cell for cell in cells if isinstance(cell, str)}
        dates = list(filter(None, map(_DAY_AND_MONTH.search, texts)))
        day_may_lead = all(int(found["second"]) <= 12 for found in dates)
        month_may_lead = all(int(found["first"]) <= 12 for found in dates)
        self._day_first = [True, False] if day_may_lead == month_may_lead else [day_may_lead]
        """The values of `dayfirst` that the column leaves possible."""

    def unix_seconds(self, cell: Any) -> float | None:
        """The moment in a cell, in UTC unless it has a zone; None if it is no date."""
        moment = self._moment(cell) if isinstance(cell, str) else cell
        if not isinstance(moment, date):
            return None
        if not isinstance(moment, datetime):
            moment = datetime.combine(moment, time())
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()

    def _moment(self, text: str) -> datetime | None:
        if not _WHOLE_DATE.search(text):
            return None
        with suppress(ValueError):
            return datetime.fromisoformat(text)  # A hundred times faster, for long traces.
        orders = [False]
        if found := _DAY_AND_MONTH.search(text):
            orders = [True] if found["mark"] == "." else self._day_first
        # The parser reads UTC+1 as POSIX does, an hour behind.
        plain = re.sub(r"(UTC|GMT)(?=[+-])", "", text.upper())
        try:
            moments = {parser.parse(plain, dayfirst=order, tzinfos=_offset) for order in orders}
        except (ValueError, OverflowError):
            raise ValueError(
                f"expected a date such as 2026-03-02 08:00+01:00, not {text!r}"
            ) from None
        if len(moments) > 1:
            raise ValueError(f"{text!r} may have the day or the month first; write YYYY-MM-DD")
        return moments.pop()


def _offset(zone: str | None, seconds: int | None) -> int:
    """A name such as CST stands for several zones."""
    if zone and seconds is None:
        raise ValueError(zone)
    return seconds or 0
