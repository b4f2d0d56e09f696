"""Moments and lengths of time in words."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime

from fragpack.report.formatting import number

# Between these, a time is taken for seconds since 1970, as the importers write it.
_FIRST_DATE, _LAST_DATE = 1e9, 4e9
_HOUR = 3600
_SPANS = ((24 * _HOUR, "d"), (_HOUR, "h"), (60, "min"), (1, "s"))
TIME_UNIT = (
    "A time unit is that of the instance's arrivals and durations: "
    "a second, if they were imported with a unit or as dates."
)


@dataclass(frozen=True)
class Clock:
    """Times are dates and hours if `start` is a date. Otherwise their unit is unknown."""

    start: float

    @property
    def dated(self) -> bool:
        return _FIRST_DATE <= self.start <= _LAST_DATE

    @property
    def axis_unit(self) -> tuple[str, int]:
        """The unit in which plots show time, and its length."""
        return ("hours", _HOUR) if self.dated else ("time units", 1)

    def stamp(self, time: float) -> str:
        """For a table: such as "2026-03-01 14:05 UTC", or "12"."""
        if self.dated and time <= _LAST_DATE:
            return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M} UTC"
        return number(time)

    def moment(self, time: float) -> str:
        """For a sentence: the date, or such as "time 12"."""
        return self.stamp(time) if self.dated else f"time {self.stamp(time)}"

    def when(self, time: float, *, at: bool = False) -> str:
        """For a clock that starts now. With `at`, for a sentence."""
        if time == math.inf:
            return "never"
        if time <= self.start:
            return "now"
        return f"at {self.moment(time)}" if at else self.stamp(time)

    def span(self, length: float) -> str:
        """Such as "2 h 5 min", or a bare figure: `titled` then gives the unit."""
        if not self.dated:
            return number(length)
        if length < 1:
            return f"{number(length)} s"
        parts, left = list[tuple[int, str]](), round(length)
        for size, unit in _SPANS:
            if parts or left >= size:
                parts.append((left // size, unit))
                left %= size
        return " ".join(f"{count:,} {unit}" for count, unit in parts[:2] if count)

    def titled(self, title: str) -> str:
        """The title of a row or column of spans."""
        return title if self.dated else f"{title} (time units)"
