"""A forecast as people read it: a row for each job or gang, and times in words."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean, median

from fragpack.formats.slurm.export import is_from_slurm
from fragpack.model import Instance
from fragpack.model.phrases import Phrases
from fragpack.model.schedule import Stay, arrival_of, stays_of
from fragpack.model.variants import Variant
from fragpack.operating.forecast import Forecast, JobForecast
from fragpack.operating.shape_summary import ShapeWords
from fragpack.report.content.blocks import Listing
from fragpack.report.content.plans import spot_text
from fragpack.wording import MISSING, counted, listed

_LONGEST_NAMED = 5


@dataclass(frozen=True)
class Lane:
    """A row of the timeline: a job, or the members or replicas that start together.

    A time that never comes, or is unknown, is infinity.
    """

    id: str
    name: str
    members: Sequence[str]
    arrival: float
    waits_from: float
    start: float
    end: float
    where: str
    why: str
    is_unknown: bool
    """Whether it has no start, but could get one."""
    reported_start: float | None

    @property
    def wait(self) -> float:
        return self.start - self.waits_from


class TimelineView:
    """A forecast, arranged for the terminal, the page and the plots alike."""

    def __init__(self, forecast: Forecast) -> None:
        self.forecast, self.now = forecast, forecast.now
        self.instance = forecast.instance or Instance(machines=[], jobs=[], now=forecast.now)
        self.clock = Phrases(self.instance.units, forecast.now)
        self.scheduler = "Slurm" if is_from_slurm(self.instance) else "Its scheduler"

    @cached_property
    def lanes(self) -> list[Lane]:
        """Of jobs. By start, and so with those that have none last."""
        rows = (*self.forecast.jobs, *self.forecast.evicted)
        return self._lanes_of(row for row in rows if not row.service)

    @cached_property
    def replicas(self) -> list[Lane]:
        return self._lanes_of(row for row in self.forecast.jobs if row.service)

    def _lanes_of(self, rows: Iterable[JobForecast]) -> list[Lane]:
        together = defaultdict(list)
        for row in rows:
            submission = ("gang", row.gang) if row.gang else ("job", row.service or row.job)
            together[submission, row.start].append(row)
        arrivals = {job.id: arrival_of(job, self.instance) for job in self.instance.jobs}
        lanes = [
            # The members of a shape are not in the instance, but their job is.
            self._lane(each, arrivals.get(each[0].job, arrivals.get(name, self.now)))
            for ((_, name), _), each in together.items()
        ]
        return sorted(lanes, key=_by_time)

    @cached_property
    def _runs_as(self) -> dict[str, str]:
        words, hosts = ShapeWords(self.instance), {m.id: m for m in self.instance.machines}
        return {
            run.job.id: words(run.job, hosts[run.machine])
            for run in self.runs
            if isinstance(run.job, Variant)
        }

    def _lane(self, rows: list[JobForecast], arrival: float) -> Lane:
        first = rows[0]
        id = name = first.job
        if first.gang and len(rows) > 1:
            id, name = first.gang, f"{first.gang} ({len(rows):,} members)"
        if first.service:
            id, name = first.service, f"{first.service} ({counted(len(rows), 'replica')})"
        elif first.shape is not None and first.job in self._runs_as:
            sizes = f"shape {first.shape}: {self._runs_as[first.job]}"
            name = f"{id} ({sizes})"
        why = first.detail
        if first.evicted is not None:
            arrival = first.evicted
            why = f"evicted {self.clock.when(first.evicted, at=True)}; {why}"
        return Lane(
            id=id,
            name=name,
            members=[row.job for row in rows if row.job != id],
            arrival=arrival,
            waits_from=max(arrival, self.now),
            start=math.inf if first.start is None else first.start,
            end=max(math.inf if row.end is None else row.end for row in rows),
            where=listed(list(dict.fromkeys(_where(row) for row in rows if row.machine)), 2),
            why=why.rstrip("; "),
            is_unknown=first.outlook == "unknown",
            reported_start=first.reported_start,
        )

    @cached_property
    def starting(self) -> list[Lane]:
        return [lane for lane in self.lanes if lane.start < math.inf]

    @cached_property
    def drawn(self) -> list[Lane]:
        """The jobs that start, and the new replicas."""
        return sorted([*self.starting, *self.replicas], key=_by_time)

    @property
    def never(self) -> list[Lane]:
        return [lane for lane in self.lanes[len(self.starting) :] if not lane.is_unknown]

    @property
    def unknown(self) -> list[Lane]:
        return [lane for lane in self.lanes[len(self.starting) :] if lane.is_unknown]

    def never_listing(self) -> Listing:
        return self._by_cause("Never starts", self.never)

    def unknown_listing(self) -> Listing:
        return self._by_cause("Start unknown", self.unknown)

    @cached_property
    def distance_from_reports(self) -> str | None:
        """How far the starts are from those that the cluster's own scheduler expects."""
        pairs = [(each.start, each.reported_start) for each in self.starting]
        if not (gaps := [abs(ours - max(its, self.now)) for ours, its in pairs if its is not None]):
            return None
        middle, most = map(self.clock.span, (median(gaps), max(gaps)))
        jobs = counted(len(gaps), "job")
        return f"ours differ by a median of {middle} and at most {most}, over {jobs}"

    @staticmethod
    def _by_cause(title: str, lanes: list[Lane]) -> Listing:
        """The jobs that share a cause, and that cause."""
        alike = defaultdict(list)
        for lane in lanes:
            alike[lane.why].append(lane.name)
        rows = [(listed(names), why) for why, names in alike.items()]
        return Listing((title, "Why"), rows, words=(0, 1), unshown=[*alike.values()])

    @property
    def at_once(self) -> list[Lane]:
        return [lane for lane in self.starting if lane.start <= self.now]

    @property
    def later(self) -> list[Lane]:
        return [lane for lane in self.starting if lane.start > self.now]

    @property
    def waits(self) -> tuple[float, float]:
        """The mean and the longest that is still to come."""
        waits = [lane.wait for lane in self.starting] or [0.0]
        return fmean(waits), max(waits)

    @cached_property
    def longest(self) -> list[Lane]:
        """The few that wait longest, the longest first."""
        waiting = (lane for lane in self.starting if lane.wait)
        return sorted(waiting, key=lambda lane: -lane.wait)[:_LONGEST_NAMED]

    @cached_property
    def runs(self) -> list[Stay]:
        return stays_of(self.instance, self.forecast.schedule)

    @cached_property
    def until(self) -> float:
        """Where drawings end: at the last end, unless that would squeeze all starts together."""
        last_start = max((lane.start for lane in self.drawn), default=self.now) - self.now
        ends = [lane.end - self.now for lane in self.drawn if lane.end < math.inf]
        length = max([*ends, 1.1 * last_start])
        if last_start:
            length = min(length, 2 * last_start)
        return self.now + (length or 1.0)

    def starts_listing(self, starting: list[Lane], most: int, listed_by: str) -> Listing:
        """A row for each lane of `sample(starting, most)`."""
        lanes, note = sample(starting, most), ""
        if len(lanes) < len(starting):
            note = f"These are {len(lanes):,} of {len(starting):,}; {listed_by} lists more."
        arrivals = any(lane.arrival > self.now for lane in starting)
        return replace(self.listing(lanes, arrivals=arrivals), note=note)

    def listing(self, lanes: list[Lane], *, arrivals: bool = True) -> Listing:
        clock, columns = self.clock, {"Job": [lane.name for lane in lanes]}
        if arrivals:
            times = (lane.arrival for lane in lanes)
            columns["Arrival"] = ["now" if at == self.now else clock.stamp(at) for at in times]
        columns["Start"] = ["unknown" if x.is_unknown else clock.when(x.start) for x in lanes]
        if any(lane.reported_start is not None for lane in lanes):
            reports = (lane.reported_start for lane in lanes)
            columns[f"{self.scheduler} says"] = [
                MISSING if start is None else clock.when(start) for start in reports
            ]
        columns["Wait"] = [
            clock.span(lane.wait) if lane.start < math.inf else MISSING for lane in lanes
        ]
        columns["On"] = [lane.where for lane in lanes]
        words = (0, len(columns) - 1, len(columns))
        if any(lane.why for lane in lanes):
            columns["Why then"] = [lane.why for lane in lanes]
        return replace(Listing.of_columns(columns, words), unshown=[lane.members for lane in lanes])


def _where(row: JobForecast) -> str:
    """Its machine, and on a cut card its whole spot."""
    return spot_text(row.machine or "", row.slots if row.starts else (), row.starts)


def _by_time(lane: Lane) -> tuple[float, float]:
    return lane.start, lane.end


def sample(lanes: list[Lane], most: int) -> list[Lane]:
    """All the lanes, or so many of them at even steps from the first to the last."""
    if len(lanes) <= most:
        return lanes
    return [lanes[round(at * (len(lanes) - 1) / max(most - 1, 1))] for at in range(most)]


def forecast_sentence(row: JobForecast, clock: Phrases) -> str:
    if row.start is None:
        outlook = "its start is unknown" if row.outlook == "unknown" else "it never starts"
        return f"Forecast: {outlook}; {row.detail}"
    shape = "" if row.shape is None else f" in shape {row.shape}"
    if row.start <= clock.now:
        return f"Forecast: it can start now{shape}, on {_where(row)}"
    spot = f", on {_where(row)}" if row.starts else ""
    return f"Forecast: it {row.detail}, and can run{shape} {clock.when(row.start, at=True)}{spot}"
