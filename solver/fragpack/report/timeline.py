"""A forecast as people read it: a row for each job or gang, and times in words."""

import math
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from statistics import fmean

from fragpack.model import Instance
from fragpack.model.schedule import arrival_of
from fragpack.operating.forecast import Forecast, JobForecast
from fragpack.report.formatting import listed, number
from fragpack.scheduling.runs import Run, runs_of

# Between these, a `now` is taken for seconds since 1970, as the importers write it.
_DATES = (1e9, 4e9)
_SPANS = ((86_400, "d"), (3600, "h"), (60, "min"), (1, "s"))


@dataclass(frozen=True)
class Lane:
    """A job, or the members of a gang that start together. Never is infinity."""

    id: str
    name: str
    waits_from: float
    start: float
    end: float
    where: str
    why: str


class TimelineView:
    def __init__(self, forecast: Forecast) -> None:
        self.forecast, self.now = forecast, forecast.now
        self.instance = forecast.instance or Instance(machines=[], jobs=[], now=forecast.now)
        self.dated = _DATES[0] <= self.now <= _DATES[1]

    @cached_property
    def lanes(self) -> list[Lane]:
        """By start, and so with those that never start last."""
        together = defaultdict(list)
        for row in (*self.forecast.jobs, *self.forecast.evicted):
            together[row.gang, None if row.gang else row.job, row.start].append(row)
        arrivals = {job.id: arrival_of(job, self.instance) for job in self.instance.jobs}
        lanes = [
            self._lane(rows, arrivals.get(rows[0].job, self.now)) for rows in together.values()
        ]
        return sorted(lanes, key=lambda lane: (lane.start, lane.end))

    def _lane(self, rows: list[JobForecast], arrival: float) -> Lane:
        first = rows[0]
        name = f"{first.gang} ({len(rows):,} members)" if len(rows) > 1 else first.job
        why = first.detail
        if first.evicted is not None:
            arrival, why = first.evicted, f"evicted {self.moment(first.evicted, at=True)}; {why}"
        return Lane(
            id=(len(rows) > 1 and first.gang) or first.job,
            name=name,
            waits_from=max(arrival, self.now),
            start=math.inf if first.start is None else first.start,
            end=max(math.inf if row.end is None else row.end for row in rows),
            where=listed(list(dict.fromkeys(row.machine for row in rows if row.machine)), 2),
            why=why.rstrip("; "),
        )

    @cached_property
    def starting(self) -> list[Lane]:
        return [lane for lane in self.lanes if lane.start < math.inf]

    @property
    def never(self) -> list[Lane]:
        return self.lanes[len(self.starting) :]

    @property
    def causes_of_never(self) -> list[tuple[str, str]]:
        """The jobs that share a cause, and that cause."""
        alike = defaultdict(list)
        for lane in self.never:
            alike[lane.why].append(lane.name)
        return [(listed(names), why) for why, names in alike.items()]

    @property
    def at_once(self) -> int:
        return sum(lane.start <= self.now for lane in self.lanes)

    @property
    def waits(self) -> tuple[float, float]:
        """The mean and the longest that is still to come."""
        waits = [lane.start - lane.waits_from for lane in self.starting] or [0.0]
        return fmean(waits), max(waits)

    @cached_property
    def runs(self) -> list[Run]:
        return runs_of(self.instance, self.forecast.schedule)

    @cached_property
    def until(self) -> float:
        """Where drawings end: at the last end, unless that would squeeze all starts together."""
        last_start = max((lane.start for lane in self.starting), default=self.now) - self.now
        ends = [lane.end - self.now for lane in self.starting if lane.end < math.inf]
        length = max([*ends, 1.1 * last_start])
        return self.now + ((min(length, 2 * last_start) if last_start else length) or 1.0)

    def sample(self, most: int) -> list[Lane]:
        """The lanes that start, or so many of them at even steps from the first to the last."""
        lanes = self.starting
        if len(lanes) <= most:
            return lanes
        return [lanes[round(at * (len(lanes) - 1) / max(most - 1, 1))] for at in range(most)]

    def moment(self, time: float, *, at: bool = False) -> str:
        return moment_text(time, self.now, at=at)

    def span(self, length: float) -> str:
        return span_text(length, self.now)


def forecast_sentence(row: JobForecast, now: float) -> str:
    if row.start is None:
        return f"Forecast: it never starts; {row.detail}"
    if row.start <= now:
        return f"Forecast: it can start now, on {row.machine}"
    return f"Forecast: it {row.detail}, and can run {moment_text(row.start, now, at=True)}"


def moment_text(time: float, now: float, *, at: bool = False) -> str:
    if time == math.inf:
        return "never"
    if time <= now:
        return "now"
    text = number(time)
    if _DATES[0] <= now <= time <= _DATES[1]:
        text = f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M} UTC"
    return f"at {text}" if at else text


def span_text(length: float, now: float) -> str:
    """Such as "2 h 5 min" where times are dates; otherwise their unit is unknown."""
    if not _DATES[0] <= now <= _DATES[1] or length < 1:
        return number(length)
    parts, left = list[tuple[int, str]](), round(length)
    for size, unit in _SPANS:
        if parts or left >= size:
            parts.append((left // size, unit))
            left %= size
    return " ".join(f"{count:,} {unit}" for count, unit in parts[:2] if count)
