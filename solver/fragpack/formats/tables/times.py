"""Dates, and lengths of time such as 1h30m or 01:30:00."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from dateutil import parser

from fragpack.formats.tables.vocabulary import SECONDS

_CLOCK = re.compile(r"(?:(\d+)(?:-| days?,? ))?(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?)")
_COMPOUND = re.compile(r"(\d+\s*[a-z]+\s*){2,}")
# The parser would also make a date of 1.000.000, and of a month alone.
_WHOLE_DATE = re.compile(
    r"(?i)\d[/.-](\d\d?|[a-z]+)[/.-]\d|\d\.? [a-z]{3,},? \d{4}|[a-z]{3} +\d\d?\b.* \d{4}"
)
_DAY_AND_MONTH = re.compile(r"(?<![\d/.:-])(?P<first>\d\d?)(?P<mark>[/.-])(?P<second>\d\d?)[/.-]")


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


class Calendar:
    """Reads the dates of one column, whose own cells may prove which of 01/02 is the day."""

    def __init__(self, cells: Iterable[Any]) -> None:
        texts = {cell for cell in cells if isinstance(cell, str)}
        dates = list(filter(None, map(_DAY_AND_MONTH.search, texts)))
        self._day_first = [
            day_first
            for day_first, month in ((True, "second"), (False, "first"))
            if all(int(found[month]) <= 12 for found in dates)
        ] or [True, False]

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
