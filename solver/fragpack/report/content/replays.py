"""The sentences and tables of replays and sweeps, and which of their results is the best."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

from fragpack.model.phrases import Phrases
from fragpack.model.units import UNKNOWN
from fragpack.model.variants import submitted_ids
from fragpack.report.content.blocks import Listing
from fragpack.report.content.job_sizes import SizesByMethod, sizes_listing, wait_text
from fragpack.report.content.plans import measure_after_stages, plans_measure
from fragpack.report.formatting import TIME_UNIT, percent
from fragpack.simulation.replay.results import Replay
from fragpack.simulation.sweep.results import SeedStatistics, Sweep, SweepVariant, VariantSummary
from fragpack.wording import MISSING, counted, number, score, scores

_Row = TypeVar("_Row")
_BY_ALLOCATION = "the highest GPU allocation"
_BY_WAIT = "the fewest rejected jobs, and then the shortest mean wait"
_FIGURE_TITLES = {
    "total": "Total",
    "gap": "Gap",
    "allocation": "GPU allocation",
    "unplaced": "Unplaced",
    "rejected": "Rejected",
    "services_met": "Services met",
    "waiting_mean": "Mean wait",
    "waiting_p99": "99% within",
    "waiting_max": "Longest",
    "lateness_p99": "99% late by at most",
    "fragmentation": "Fragmentation",
    "machines_in_use": "Machines",
    "seconds": "Run time (s)",
}
_SHARES = ("allocation", "gap")
_SPANS = ("waiting_mean", "waiting_p99", "waiting_max", "lateness_p99")
# A timed replay has only the peaks of these, which say little.
_NOT_IF_TIMED = ("fragmentation", "machines_in_use")


@dataclass(frozen=True)
class Leaderboard(Generic[_Row]):
    """Results from the best to the worst, by `measure`."""

    rows: list[_Row]
    winners: list[_Row]
    """The first row and those that tie with it; none where there is nothing to compare."""
    measure: str


def ranked_replays(replays: Sequence[Replay]) -> Leaderboard[Replay]:
    is_timed = replays[0].settings.mode == "timed"

    def merit(replay: Replay) -> tuple[float, ...]:
        wait = replay.waiting.mean if replay.waiting else 0
        short = sum(map(bool, replay.services.values()))
        return (short, replay.rejected, wait) if is_timed else (short, -replay.allocation)

    measure = _BY_WAIT if is_timed else _BY_ALLOCATION
    return _ranked(replays, merit, _after_services(measure, bool(replays[0].services)))


def _after_services(measure: str, has_services: bool) -> str:
    """A method that starves the services would leave the most room for jobs."""
    return f"the most services met, then {measure}" if has_services else measure


def ranked_variants(sweep: Sweep) -> dict[str, Leaderboard[VariantSummary]]:
    """By instance."""
    by_instance = defaultdict(list)
    for row in sweep.summary:
        by_instance[row.instance].append(row)
    return {instance: _ranked_variants(sweep, rows) for instance, rows in by_instance.items()}


def _ranked_variants(sweep: Sweep, rows: list[VariantSummary]) -> Leaderboard[VariantSummary]:
    reserving = any("reservations" in row.figures for row in rows)

    def is_no_rival(row: VariantSummary) -> bool:
        """Such as a baseline, beside plans that keep reservations."""
        return reserving and "reservations" not in row.figures

    def means(*names: str) -> Callable[[VariantSummary], tuple[float, ...]]:
        return lambda row: tuple(
            math.inf if is_no_rival(row) else _lower_is_better(row, name) for name in names
        )

    served = [name for name in ["services_met"] if any(name in row.figures for row in rows)]
    if sweep.replay and sweep.replay.mode == "timed":
        measure = _after_services(_BY_WAIT, bool(served))
        return _ranked(rows, means(*served, "rejected", "waiting_mean"), measure)
    stages = max((row.stage_figures for row in rows), key=len, default=[])
    # Totals under different weights cannot be compared.
    if sweep.replay or len({row.weights_text for row in rows}) > 1:
        measure = measure_after_stages(_after_services(_BY_ALLOCATION, bool(served)), bool(stages))
        return _ranked(rows, means(*stages, *served, "allocation"), measure)
    return _ranked(rows, means(*stages, "total"), plans_measure(bool(stages)))


def _lower_is_better(row: VariantSummary, figure: str) -> float:
    if figure not in row.figures:
        return math.inf
    mean = row.figures[figure].mean
    return -mean if figure in ("allocation", "services_met") else mean


def _ranked(
    rows: Sequence[_Row], key: Callable[[_Row], tuple[float, ...]], measure: str
) -> Leaderboard[_Row]:
    ordered = sorted(rows, key=key)
    comparable = len(ordered) > 1 and math.isfinite(key(ordered[0])[0])
    winners = [row for row in ordered if comparable and key(row) == key(ordered[0])]
    return Leaderboard(ordered, winners, measure)


def clock_of(replay: Replay) -> Phrases:
    return Phrases(replay.units, replay.samples[0].time or 0.0)


def clock_in(sweep: Sweep, instance: str) -> Phrases:
    starts = (run.samples[0].time for run in sweep.runs if run.instance == instance and run.samples)
    return Phrases(sweep.units.get(instance, UNKNOWN), next(starts, None) or 0.0)


def allocation_period(replay: Replay) -> str:
    """Such as "at the end", or "on average from time 0 to the last arrival, at time 20"."""
    if replay.period is None:
        return "at the end"
    start, end = map(clock_of(replay).moment, replay.period)
    event = "end" if replay.period[1] == replay.samples[-1].time else "last arrival"
    return f"on average from {start} to the {event}, at {end}"


def later_shapes(replay: Replay) -> int:
    """How many jobs started in a shape other than their first."""
    rows = [row.job for row in replay.jobs if row.shape]
    return len(submitted_ids(replay.instance.jobs, rows)) if rows and replay.instance else 0


def run_names(replays: Sequence[Replay]) -> list[str]:
    seeded = len({replay.method for replay in replays}) < len(replays)
    return [replay.method + f" with seed {replay.seed}" * seeded for replay in replays]


def sizes_of_runs(replays: Sequence[Replay]) -> SizesByMethod:
    return dict(zip(run_names(replays), (replay.sizes for replay in replays), strict=True))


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
    if any(later := list(map(later_shapes, replays))):
        columns["Later shape"] = list(map(number, later))
    if any(replay.services for replay in replays):
        columns["Services met"] = [number(list(r.services.values()).count(0)) for r in replays]
    if any(replay.waiting for replay in replays):
        columns[clock.titled("Mean wait")] = [wait_text(clock, r.waiting, "mean") for r in replays]
        columns["Longest"] = [wait_text(clock, r.waiting, "max") for r in replays]
    if any(replay.moves for replay in replays):
        columns["Moves"] = [number(replay.moves) for replay in replays]
    if any(replay.evictions for replay in replays):
        columns["Evictions"] = [number(replay.evictions) for replay in replays]
    columns["Run time"] = [f"{replay.seconds:,.1f} s" for replay in replays]
    return Listing.of_columns(columns, best=range(winners))


def variant_name(variant: SweepVariant) -> str:
    return f"{variant.method} {variant.weights_text}".rstrip()


def sizes_of_variants(rows: Sequence[VariantSummary]) -> SizesByMethod:
    return {variant_name(row): row.sizes for row in rows}


def variant_sizes_listing(sweep: Sweep, rows: Sequence[VariantSummary]) -> Listing:
    pooled = any(row.runs > 1 for row in rows)
    return sizes_listing(sizes_of_variants(rows), clock_in(sweep, rows[0].instance), pooled=pooled)


def variants_listing(sweep: Sweep, rows: Sequence[VariantSummary], winners: int) -> Listing:
    """The first `winners` of the rows are the best."""
    timed = sweep.replay is not None and sweep.replay.mode == "timed"
    stages = {name: name.replace("_", " ").capitalize() for r in rows for name in r.stage_figures}
    columns = {
        "Method": [variant_name(row) for row in rows],
        "Runs": [f"{r.runs} ({r.failed} failed)" if r.failed else str(r.runs) for r in rows],
    }
    phrases = clock_in(sweep, rows[0].instance)
    titles = _FIGURE_TITLES | {"waiting_mean": phrases.titled(_FIGURE_TITLES["waiting_mean"])}
    for name, title in (stages | titles).items():
        if any(name in row.figures for row in rows) and not (timed and name in _NOT_IF_TIMED):
            columns[title] = _figure_column(name, [row.figures.get(name) for row in rows], phrases)
    notes = []
    if any(row.runs > 1 for row in rows):
        notes.append("Mean ± standard deviation over the seeds.")
    if timed:
        notes.append("GPU allocation is the mean up to the last arrival.")
        notes += [] if phrases.knows("time") else [TIME_UNIT]
    return Listing.of_columns(columns, best=range(winners), note=" ".join(notes))


def _figure_column(
    name: str, spreads: Sequence[SeedStatistics | None], phrases: Phrases
) -> list[str]:
    means = [spread.mean if spread else 0.0 for spread in spreads]
    worded = _wording_of(name, phrases)
    cells = []
    for spread, mean in zip(spreads, map(worded, means) if worded else scores(*means), strict=True):
        if spread and spread.std:
            mean += f" ± {worded(spread.std) if worded else score(round(spread.std, 2))}"
        cells.append(mean if spread else MISSING)
    return cells


def _wording_of(figure: str, phrases: Phrases) -> Callable[[float], str] | None:
    """None for a figure without a unit."""
    if figure in _SHARES:
        return partial(percent, decimals=2)
    if figure == "fragmentation" and phrases.knows("gpu"):
        return phrases.gpu_estimate
    return phrases.span if figure in _SPANS and phrases.knows("time") else None


def sweep_warnings(sweep: Sweep) -> list[str]:
    """Each failure, each distinct warning of a run, and how to go on after an interruption."""
    notes = []
    for run in sweep.runs:
        if run.error is not None:
            name = ", ".join(filter(None, (run.instance, run.method, run.weights_text)))
            notes.append(f"{name}, seed {run.seed} failed: {run.error}")
        notes += [f"{run.instance}, {run.method}: {warning}" for warning in run.warnings]
    if sweep.stop_reason != "finished":
        ended = f"{len(sweep.runs):,} of {counted(sweep.planned, 'run')}"
        notes.append(f"the table has only {ended}; give the same command again for the rest")
    return list(dict.fromkeys(notes))
