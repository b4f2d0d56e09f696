"""The report's plots, as matplotlib figures, and which ones each kind of result has."""

from collections import defaultdict

from fragpack.report.content.forecast import TimelineView
from fragpack.report.content.replays import (
    clock_in,
    clock_of,
    ranked_replays,
    ranked_variants,
    variant_name,
)
from fragpack.report.plots.canvas import Plot
from fragpack.report.plots.planning import growth_plot, load_plot, timeline_plot, trials_plot
from fragpack.report.plots.plans import components_plot, losses_plot, progress_plot
from fragpack.report.plots.replays import curves_plot, spread_plot
from fragpack.report.result_kinds import Subject
from fragpack.report.review import Review
from fragpack.simulation.replay.results import Sample
from fragpack.simulation.sweep.results import Sweep, VariantSummary
from fragpack.sizing.history.results import WaitSizing
from fragpack.sizing.results import Sizing


def plots_of(subject: Subject, *, narrow: bool = False) -> dict[str, dict[str, Plot]]:
    """By instance and name. Narrow ones are for a phone."""
    return {
        instance: {name: plot for name, plot in plots.items() if plot is not None}
        for instance, plots in _drawn(subject, narrow).items()
    }


def _drawn(subject: Subject, narrow: bool) -> dict[str, dict[str, Plot | None]]:
    """None stands for a plot with nothing to show."""
    match subject:
        case Review():
            plots = {
                "components": components_plot(subject, narrow=narrow),
                "progress": progress_plot(subject, narrow=narrow),
                "losses": losses_plot(subject, narrow=narrow),
            }
            return {subject.title: plots}
        case TimelineView():
            timeline = timeline_plot(subject, narrow=narrow)
            return {"": {"timeline": timeline, "load": load_plot(subject, narrow=narrow)}}
        case Sizing():
            return {"": {"growth": growth_plot(subject, narrow=narrow)}}
        case WaitSizing():
            trials = trials_plot(subject, narrow=narrow)
            return {"": {"trials": trials, "growth": growth_plot(subject, narrow=narrow)}}
        case Sweep():
            boards = ranked_variants(subject).items()
            return {name: _sweep_plots(subject, board.rows, narrow) for name, board in boards}
        case _:
            runs = defaultdict(list)
            for replay in ranked_replays(subject).rows:
                runs[replay.method].append(replay.samples)
            return {"": {"curves": curves_plot(runs, clock_of(subject[0]), narrow=narrow)}}


def _sweep_plots(sweep: Sweep, rows: list[VariantSummary], narrow: bool) -> dict[str, Plot | None]:
    figures = {variant_name(row): row.figures for row in rows}
    runs: dict[str, list[list[Sample]]] = {name: [] for name in figures}
    for run in sweep.runs:
        if run.instance == rows[0].instance:
            runs[variant_name(run)].append(run.samples)
    phrases = clock_in(sweep, rows[0].instance)
    return {
        "spread": spread_plot(figures, phrases, narrow=narrow),
        "curves": curves_plot(runs, phrases, narrow=narrow),
    }
