"""Users' text, figures and times, as people read them."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime

MISSING = "-"
# Between these, a time is taken for seconds since 1970, as the importers write it.
_FIRST_DATE, _LAST_DATE = 1e9, 4e9
_HOUR = 3600
_SPANS = ((24 * _HOUR, "d"), (_HOUR, "h"), (60, "min"), (1, "s"))
TIME_UNIT = (
    "A time unit is that of the instance's arrivals and durations: "
    "a second, if they were imported with a unit or as dates."
)


def printable(text: str) -> str:
    """Escape control characters, so that a name cannot move the cursor or fake a line."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def number(value: float | None) -> str:
    """A figure with thousands marked, and decimals only where it is small."""
    if value is None:
        return MISSING
    if abs(value) >= 1000 or value == round(value):
        return f"{round(value):,}"
    return f"{value:,.4g}" if abs(value) >= 1 else f"{value:.3g}"


def amount(value: float) -> str:
    """GPUs or money, to two decimals at most."""
    if 1e-9 < value < 0.005:
        return "<0.01"
    return f"{value:,.2f}".rstrip("0").removesuffix(".")


def gpus(value: float) -> str:
    return f"{amount(value)} GPU{'' if amount(value) == '1' else 's'}"


def percent(share: float | None, decimals: int = 1) -> str:
    """A share of 1 as a percentage, which is never rounded to none or to all."""
    if share is None:
        return MISSING
    step, value = 10.0**-decimals, 100 * share
    if 1e-7 < value < step / 2:
        return f"<{step:.{decimals}f}%"
    if 1e-7 < 100 - value < step / 2:
        return f">{100 - step:.{decimals}f}%"
    return f"{value:,.{decimals}f}%"


@dataclass(frozen=True)
class DisplayClock:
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
        """Such as "now", "never" or "12", if the clock starts now. With `at`, "at time 12"."""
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
        parts: list[tuple[int, str]] = []
        left = round(length)
        for size, unit in _SPANS:
            if parts or left >= size:
                parts.append((left // size, unit))
                left %= size
        return " ".join(f"{count:,} {unit}" for count, unit in parts[:2] if count)

    def titled(self, title: str) -> str:
        """The title of a row or column of spans."""
        return title if self.dated else f"{title} (time units)"
