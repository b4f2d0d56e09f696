"""A sweep's table and warnings."""

from collections.abc import Sequence

from fragpack.report.content.blocks import Listing
from fragpack.report.content.clock import TIME_UNIT
from fragpack.report.formatting import MISSING, number, percent
from fragpack.simulation.sweep.results import Spread, Sweep, Variant, VariantSummary
from fragpack.wording import counted

_TITLES = {
    "total": "Total",
    "gap": "Gap",
    "allocation": "GPU allocation",
    "unplaced": "Unplaced",
    "rejected": "Rejected",
    "waiting_mean": "Mean wait (time units)",
    "waiting_p99": "99% within",
    "lateness_p99": "99% late by at most",
    "fragmentation": "Fragmentation",
    "machines_in_use": "Machines",
    "seconds": "Run time (s)",
}
_SHARES = ("allocation", "gap")
# A timed replay has only the peaks of these, which say little.
_NOT_IF_TIMED = ("fragmentation", "machines_in_use")


def variant_name(variant: Variant) -> str:
    return f"{variant.method} {variant.weights_text}".rstrip()


def variants_listing(sweep: Sweep, rows: Sequence[VariantSummary], winners: int) -> Listing:
    """The first `winners` of the rows are the best."""
    timed = sweep.replay is not None and sweep.replay.mode == "timed"
    stages = {name: name.replace("_", " ").capitalize() for r in rows for name in r.stage_figures}
    columns = {
        "Method": [variant_name(row) for row in rows],
        "Runs": [f"{r.runs} ({r.failed} failed)" if r.failed else str(r.runs) for r in rows],
    }
    for name, title in (stages | _TITLES).items():
        if any(name in row.figures for row in rows) and not (timed and name in _NOT_IF_TIMED):
            columns[title] = [_spread(name, row.figures.get(name)) for row in rows]
    notes = ["Mean ± standard deviation over the seeds."] * any(row.runs > 1 for row in rows)
    notes += ["GPU allocation is the mean up to the last arrival.", TIME_UNIT] * timed
    return Listing.of_columns(columns, best=range(winners), note=" ".join(notes))


def _spread(name: str, spread: Spread | None) -> str:
    if spread is None:
        return MISSING
    if name in _SHARES:
        return percent(spread.mean, 2) + (f" ± {percent(spread.std, 2)}" if spread.std else "")
    return number(spread.mean) + (f" ± {number(round(spread.std, 2))}" if spread.std else "")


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
