"""A forecast on a terminal, with its timeline."""

from rich.console import Console
from rich.text import Text

from fragpack.operating.forecast import Forecast
from fragpack.report.formatting import counted
from fragpack.report.terminal.console import Cell, facts, plain, table
from fragpack.report.timeline import Lane, TimelineView

WIDEST_BAR = 32
_WAITS, _RUNS = "·", "█"


def print_forecast(console: Console, forecast: Forecast, top: int) -> None:
    view = TimelineView(forecast)
    later = len(view.starting) - view.at_once
    starts = f"{view.at_once:,} start now, {later:,} later, {len(view.never):,} never"
    rows = [("Method", f"{forecast.method}, in {forecast.seconds:.1f} s"), ("Jobs", starts)]
    if later:
        mean, longest = map(view.span, view.waits)
        rows.append(("Wait to come", f"mean {mean}, longest {longest}"))
    if forecast.evicted:
        rows.append(("Evicted", counted(len(forecast.evicted), "running job")))
    console.print(facts(rows))
    if lanes := view.sample(top):
        console.print()
        _print_lanes(console, view, lanes)
    if view.never and top:
        console.print()
        _print_never(console, view.causes_of_never, top)


def _print_lanes(console: Console, view: TimelineView, lanes: list[Lane]) -> None:
    width = min(WIDEST_BAR, max(console.width // 4, 10))
    header = ["Job", "Start", "Wait", "Timeline", "On", "Why then"]
    rows: list[list[Cell]] = [
        [
            lane.name,
            view.moment(lane.start),
            view.span(lane.start - lane.waits_from),
            _bar(view, lane, width, plain_marks=not console.encoding.startswith("utf")),
            lane.where,
            lane.why,
        ]
        for lane in lanes
    ]
    # The last column would fold each row into many on a narrow screen.
    shown = len(header) - (console.width < 130 or not any(lane.why for lane in lanes))
    printed = table(header[:shown], [row[:shown] for row in rows], left=(0, 3, 4, 5))
    printed.columns[3].min_width, printed.columns[3].no_wrap = width, True
    console.print(printed)
    note = f"Each job waits, then runs; the timeline is from now to {view.moment(view.until)}."
    if len(lanes) < len(view.starting):
        note += f" These are {len(lanes):,} of {len(view.starting):,}; --top or --csv shows more."
    console.print(plain(note, "dim"))


def _bar(view: TimelineView, lane: Lane, width: int, *, plain_marks: bool) -> Text:
    def cell(time: float) -> int:
        return round(min((time - view.now) / (view.until - view.now), 1.0) * width)

    start = min(cell(lane.start), width - 1)
    first, end = min(cell(lane.waits_from), start), max(cell(lane.end), start + 1)
    waits, runs = (".", "#") if plain_marks else (_WAITS, _RUNS)
    return Text.assemble(
        " " * first, (waits * (start - first), "dim"), (runs * (end - start), "blue")
    )


def _print_never(console: Console, rows: list[tuple[str, str]], top: int) -> None:
    console.print(table(("Never starts", "Why"), rows[:top], left=(0, 1)))
    if len(rows) > top:
        console.print(plain(f"And {counted(len(rows) - top, 'other cause')}.", "dim"))
