"""What a timed replay lost to idle GPUs, how many jobs started in time, and how true it was."""

import math
from collections.abc import Sequence

from fragpack.model.phrases import Phrases
from fragpack.report.content.blocks import Listing
from fragpack.report.formatting import percent
from fragpack.simulation.replay.results import IdleGpus, Replay
from fragpack.wording import counted

_CAUSES = {
    "no_queue": "nothing waited",
    "unsuited": "no waiting job could use these machines",
    "fragments": "too few were free on one machine",
    "cpu_or_memory": "CPU, memory or another resource ran out",
    "quota": "quotas held jobs back",
    "gang": "a gang needed more",
    "kept": "a job fitted, but room was kept or its turn had not come",
}


def idle_listing(replay: Replay, phrases: Phrases) -> Listing:
    """A row for each cause, with one for the sum of those while jobs waited."""
    waited = [row for row in replay.idle if row.cause != "no_queue"]
    groups = {
        "While nothing waited": [row for row in replay.idle if row not in waited],
        "While jobs waited": waited,
        **{f"- {_CAUSES[row.cause]}": [row] for row in sorted(waited, key=lambda r: -r.gpus)},
    }
    groups = {title: rows for title, rows in groups.items() if rows}

    def sums(name: str) -> list[float]:
        return [_sum(rows, name) for rows in groups.values()]

    columns = {"Idle GPUs": list(groups), "Share": list(map(percent, sums("share")))}
    columns["On average"] = [f"{gpus:,.1f}" for gpus in sums("gpus")]
    if any(sums("gpu_hours")):
        columns["GPU-hours"] = [f"{hours:,.{int(hours < 100)}f}" for hours in sums("gpu_hours")]
    note = "" if "GPU-hours" in columns or not groups else "For GPU-hours, give a unit of time."
    name = "money" if any(sums("money")) else "price"
    if any(amounts := sums(name)):
        title = "Money" if name == "money" else phrases.per_period("Of the price")
        note += " Money is the idle GPUs' part of their machines' prices; unpriced ones add none."
        decimals = 2 * (max(amounts) < 1000)
        columns[title] = [phrases.in_currency(f"{each:,.{decimals}f}") for each in amounts]
    return Listing.of_columns(columns, note=note.strip())


def _sum(rows: Sequence[IdleGpus], name: str) -> float:
    return math.fsum(getattr(row, name) or 0.0 for row in rows)


def within(wait: float, phrases: Phrases) -> str:
    return f"within {phrases.span(wait)}{'' if phrases.knows('time') else ' time units'}"


def in_time_text(replay: Replay, phrases: Phrases) -> str:
    if replay.in_time is None or replay.settings.wait is None:
        return ""
    jobs, gpus = (share_text(share) for _, share in replay.in_time)
    return f"{jobs} of jobs and {gpus} of their GPUs start {within(replay.settings.wait, phrases)}"


def share_text(share: float) -> str:
    """Rounded down, so that one which misses a target never reads as if it met it."""
    return percent(math.floor(share * 1000 + 1e-9) / 1000)


def likeness_text(replay: Replay, phrases: Phrases) -> str:
    if (found := replay.likeness) is None:
        return ""
    ours, theirs, span = found.waiting, found.reported_waiting, phrases.span
    return (
        f"over {counted(found.jobs, 'job')}, the mean wait is {span(ours.mean)} and really was "
        f"{span(theirs.mean)}; 90% start within {span(ours.p90)}, and really did within "
        f"{span(theirs.p90)}; half of the starts are off by at most {span(found.difference.p50)}"
    )
