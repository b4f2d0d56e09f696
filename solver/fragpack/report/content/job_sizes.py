"""How jobs fare by their size. A mean over all jobs hides what the few large ones pay for it."""

from collections.abc import Mapping, Sequence

from fragpack.model.phrases import Phrases
from fragpack.report.content.blocks import Listing
from fragpack.report.content.idleness import share_text
from fragpack.report.formatting import percent
from fragpack.simulation.replay.results import Percentiles, SizeRow, is_gang, size_order
from fragpack.wording import MISSING, number

_NOTABLY_LONGER = 1.5

SizesByMethod = Mapping[str, Sequence[SizeRow]]


def sizes_listing(by_method: SizesByMethod, clock: Phrases, *, pooled: bool = False) -> Listing:
    """Several methods follow each other under each size. `pooled` rows are over several seeds."""
    pairs = [(method, row) for method, rows in by_method.items() for row in rows]
    pairs.sort(key=lambda pair: size_order(pair[1].size))
    rows = [row for _, row in pairs]
    columns = {"Size": [row.size for row in rows]}
    if len(by_method) > 1:
        columns["Method"] = [method for method, _ in pairs]
    words = range(len(columns))
    columns["Jobs"] = [number(row.jobs) for row in rows]
    has_waits = any(row.waiting for row in rows)
    if any(row.rejected for row in rows) or not has_waits:
        columns["Rejected"] = [number(row.rejected) for row in rows]
        columns["Share rejected"] = [percent(row.rejected / row.jobs) for row in rows]
    if has_waits:
        titles = {"mean": clock.titled("Mean wait"), "p90": "90% within", "max": "Longest"}
        for name, title in titles.items():
            columns[title] = [wait_text(clock, row.waiting, name) for row in rows]
    if any(row.in_time is not None for row in rows):
        columns["In time"] = [share_text(row.in_time or 0.0) for row in rows]
    notes = ["A gang counts as one job."] if any(is_gang(row.size) for row in rows) else []
    if pooled:
        notes.append(
            "Counts and means are of all seeds together; other waits are the worst seed's."
        )
    return Listing.of_columns(columns, words, note=" ".join(notes))


def wait_text(clock: Phrases, waits: Percentiles | None, name: str) -> str:
    return clock.span(getattr(waits, name)) if waits else MISSING


def longest_wait_caveat(by_method: SizesByMethod, clock: Phrases) -> str:
    """The size whose longest wait the first method lengthens most, if it notably lengthens any."""
    longest = {
        method: {row.size: row.waiting.max for row in rows if row.waiting and not row.rejected}
        for method, rows in by_method.items()
    }
    first = next(iter(longest))
    worse = [
        (wait - theirs[size], size, method)
        for size, wait in longest[first].items()
        for method, theirs in longest.items()
        if size in theirs and wait > _NOTABLY_LONGER * theirs[size]
    ]
    if not worse:
        return ""
    _, size, rival = max(worse)
    own, theirs = longest[first][size], longest[rival][size]
    unit = "" if clock.knows("time") else " time units"
    return (
        f"But the longest wait for {'a ' * is_gang(size)}{size} is {clock.span(own)}{unit} "
        f"with {first}, and {clock.span(theirs)} with {rival}."
    )
