"""A replay's tables and sentences."""

from collections.abc import Sequence

from fragpack.report.content.blocks import Listing
from fragpack.report.content.clock import Clock
from fragpack.report.formatting import MISSING, number, percent
from fragpack.simulation.replay.results import Percentiles, Replay


def clock_of(replay: Replay) -> Clock:
    return Clock(replay.samples[0].time or 0.0)


def allocation_period(replay: Replay) -> str:
    """Such as "at the end", or "on average from time 0 to the last arrival, at time 20"."""
    if replay.period is None:
        return "at the end"
    start, end = map(clock_of(replay).moment, replay.period)
    event = "end" if replay.period[1] == replay.samples[-1].time else "last arrival"
    return f"on average from {start} to the {event}, at {end}"


def sizes_listing(replay: Replay) -> Listing:
    sizes, clock = replay.sizes, clock_of(replay)
    columns = {
        "Size": [row.size for row in sizes],
        "Jobs": [number(row.jobs) for row in sizes],
    }
    if replay.rejected or not replay.waiting:
        columns["Rejected"] = [number(row.rejected) for row in sizes]
        columns["Share rejected"] = [percent(row.rejected / row.jobs) for row in sizes]
    if replay.waiting:
        for title, name in (("Mean wait", "mean"), ("90% within", "p90"), ("Longest", "max")):
            waits = [_wait(clock, row.waiting, name) for row in sizes]
            columns[clock.titled(title) if name == "mean" else title] = waits
    note = "A gang counts as one job." if replay.gang_waiting else ""
    return Listing.of_columns(columns, note=note)


def runs_listing(replays: Sequence[Replay], winners: int) -> Listing:
    """The first `winners` of them are the best."""
    clock = clock_of(replays[0])
    columns = {
        "Method": [replay.method for replay in replays],
        "Seed": [str(replay.seed) for replay in replays],
        "GPU allocation": [percent(replay.allocation, 2) for replay in replays],
        "Placed": [number(replay.placed) for replay in replays],
        "Rejected": [number(replay.rejected) for replay in replays],
    }
    if any(replay.waiting for replay in replays):
        columns[clock.titled("Mean wait")] = [_wait(clock, r.waiting, "mean") for r in replays]
    if any(replay.moves for replay in replays):
        columns["Moves"] = [number(replay.moves) for replay in replays]
    if any(replay.evictions for replay in replays):
        columns["Evictions"] = [number(replay.evictions) for replay in replays]
    columns["Run time"] = [f"{replay.seconds:,.1f} s" for replay in replays]
    return Listing.of_columns(columns, best=range(winners))


def _wait(clock: Clock, waits: Percentiles | None, name: str) -> str:
    return clock.span(getattr(waits, name)) if waits else MISSING
