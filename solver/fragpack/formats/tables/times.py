"""Dates, and lengths of time such as 1h30m or 01:30:00."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from fragpack.formats.tables.vocabulary import SECONDS

_CLOCK = re.compile(r"(?:(\d+)(?:-| days?,? ))?(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?)")
_COMPOUND = re.compile(r"(\d+\s*[a-z]+\s*){2,}")
_DAY_FIRST, _MONTH_FIRST = ("%d/%m/%Y", "%d/%m/%y"), ("%m/%d/%Y", "%m/%d/%y")
_PLAIN_DAYS = ("%Y/%m/%d", "%d/%b/%Y", "%d/%b/%y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y")
_TIMES_OF_DAY = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")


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
        texts = {
            cell
            for cell in cells
            if isinstance(cell, str) and re.match(r"\d\d?[/.-]\d\d?[/.-]", cell)
        }
        orders = [_DAY_FIRST, _MONTH_FIRST]
        self._orders = [o for o in orders if all(_parse(text, o) for text in texts)] or orders

    def unix_seconds(self, cell: Any) -> float | None:
        """The moment in a cell, in UTC unless it has a zone; None if it is no date."""
        moment = self._moment(cell) if isinstance(cell, str) else cell
        if not isinstance(moment, date):
            return None
        if not isinstance(moment, datetime):
            moment = datetime.combine(moment, time())
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()

    def _moment(self, text: str) -> datetime | None:
        if not re.search(r"\d[/.-]\w+[/.-]\d|[a-zA-Z] \d{4}|, \d{4}", text):
            return None
        with suppress(ValueError):
            return datetime.fromisoformat(text.upper().removesuffix(" UTC"))
        orders = [_DAY_FIRST] if re.match(r"\d\d?\.", text) else self._orders
        moments = {_parse(text, order + _PLAIN_DAYS) for order in orders} - {None}
        if len(moments) > 1:
            raise ValueError(f"{text!r} may have the day or the month first; write YYYY-MM-DD")
        return moments.pop() if moments else None


def _parse(text: str, day_formats: tuple[str, ...]) -> datetime | None:
    for day in day_formats:
        for time_of_day in _TIMES_OF_DAY:
            with suppress(ValueError):
                return datetime.strptime(re.sub(r"[.-]", "/", text), day + time_of_day)
    return None
