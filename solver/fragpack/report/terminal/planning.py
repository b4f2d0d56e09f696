"""Forecasts and sizings, printed for people."""

from rich.console import Console
from rich.text import Text

from fragpack.operating.forecast import Forecast
from fragpack.report.content import sizing, wait_sizing
from fragpack.report.content.blocks import Line
from fragpack.report.content.choices import unmet_text
from fragpack.report.content.forecast import Lane, TimelineView, sample
from fragpack.report.content.idleness import idle_listing
from fragpack.report.terminal.choices import service_blocks, shape_blocks
from fragpack.report.terminal.console import Cell, facts, plain, print_blocks, table
from fragpack.sizing.history.results import WaitSizing
from fragpack.sizing.results import Sizing
from fragpack.wording import counted

_WIDEST_TIMELINE = 32
_GROWTH_BAR = 24
_MAX_NAMED = 5
_MAX_ROWS = 20


def print_forecast(console: Console, forecast: Forecast, top: int) -> None:
    view = TimelineView(forecast)
    without = {"unknown": view.unknown, "never": view.never}
    starts = f"{len(view.at_once):,} start now, {len(view.later):,} later" + "".join(
        f", {len(lanes):,} {word}" for word, lanes in without.items() if lanes
    )
    rows = [("Method", f"{forecast.method}, in {forecast.seconds:.1f} s")]
    if view.lanes or not forecast.services:
        rows.append(("Jobs", starts))
    if forecast.services:
        rows.append(("Services in the end", unmet_text(forecast.services)))
    if view.later:
        mean, longest = map(view.clock.span, view.waits)
        rows.append((view.clock.titled("Wait to come"), f"mean {mean}, longest {longest}"))
    if view.longest:
        waits = (f"{lane.id} ({view.clock.span(lane.wait)})" for lane in view.longest)
        rows.append(("Longest waits", ", ".join(waits)))
    if view.distance_from_reports:
        rows.append((f"{view.scheduler}'s estimates", view.distance_from_reports))
    if forecast.evicted:
        rows.append(("Evicted", counted(len(forecast.evicted), "running job")))
    console.print(facts(rows))
    if view.drawn and top:
        console.print()
        _print_starts(console, view, top)
    for listing in (view.unknown_listing(), view.never_listing()):
        print_blocks(console, listing.first(top, "--top or --csv"))


def _print_starts(console: Console, view: TimelineView, top: int) -> None:
    width, ascii_only = (
        min(_WIDEST_TIMELINE, max(console.width // 4, 10)),
        console.options.ascii_only,
    )
    listing = view.starts_listing(view.drawn, top, "--top or --csv")
    # The last column would fold each row into many on a narrow screen.
    bar = listing.header.index("On")
    after_bar = slice(bar, bar + 1 if console.width < 130 else None)
    rows: list[list[Cell]] = [
        [*row[:bar], _timeline(view, lane, width, ascii_only=ascii_only), *row[after_bar]]
        for lane, row in zip(sample(view.drawn, top), listing.rows, strict=True)
    ]
    header = [*listing.header[:bar], "Timeline", *listing.header[after_bar]]
    printed = table(header, rows, left=(0, bar, bar + 1, bar + 2))
    printed.columns[bar].min_width, printed.columns[bar].no_wrap = width, True
    console.print(printed)
    note = (
        f"Each job waits, then runs; the timeline is from now to {view.clock.moment(view.until)}."
    )
    console.print(plain(f"{note} {listing.note}".rstrip(), "dim"))


def _timeline(view: TimelineView, lane: Lane, width: int, *, ascii_only: bool) -> Text:
    def cell(time: float) -> int:
        return round(min((time - view.now) / (view.until - view.now), 1.0) * width)

    start = min(cell(lane.start), width - 1)
    first, end = min(cell(lane.waits_from), start), max(cell(lane.end), start + 1)
    waits, runs = (".", "#") if ascii_only else ("·", "█")
    return Text.assemble(
        " " * first, (waits * (start - first), "dim"), (runs * (end - start), "blue")
    )


def print_sizing(console: Console, result: Sizing) -> None:
    chosen = sizing.choices_of(result)
    print_blocks(
        console,
        Line(sizing.headline(result), "bold"),
        *map(Line, sizing.findings(result)),
        sizing.order_listing(result),
        *service_blocks(chosen.services, sizing.phrases_of(result)),
        *shape_blocks(chosen.shapes),
        sizing.unplaced_listing(result, _MAX_NAMED).first(_MAX_ROWS),
        sizing.alternatives_listing(result),
        sizing.growth_listing(result),
    )
    _print_growth_bars(console, result)


def print_wait_sizing(console: Console, result: WaitSizing) -> None:
    print_blocks(
        console,
        Line(wait_sizing.headline(result), "bold"),
        *map(Line, wait_sizing.findings(result)),
        sizing.order_listing(result),
        sizing.unplaced_listing(result, _MAX_NAMED).first(_MAX_ROWS),
        wait_sizing.waits_listing(result),
        wait_sizing.trials_listing(result),
        idle_listing(result.replay, sizing.phrases_of(result)),
        sizing.growth_listing(result),
    )
    _print_growth_bars(console, result)


def _print_growth_bars(console: Console, result: sizing.AnySizing) -> None:
    if not (dearest := max((step.cost for step in result.growth if not step.is_missed), default=0)):
        return
    console.print()
    labels = [row[0] for row in sizing.growth_listing(result).rows]
    for label, step in zip(labels, result.growth, strict=True):
        bar = ("#" if console.options.ascii_only else "█") * round(
            _GROWTH_BAR * step.cost / dearest
        )
        shown = f"{bar:<{_GROWTH_BAR}} {sizing.money(step.cost, result)}"
        outcome = "the target is missed" if step.is_missed else shown
        console.print(f"{label:>{max(map(len, labels))}} {outcome}")
