"""The report's plots, as matplotlib figures, and which ones each kind of result has."""

from collections import defaultdict
from collections.abc import Mapping

from fragpack.report.content.forecast import TimelineView
from fragpack.report.content.replays import ranked_replays, ranked_variants, variant_name
from fragpack.report.plots.canvas import Plot
from fragpack.report.plots.planning import growth_plot, load_plot, timeline_plot
from fragpack.report.plots.plans import components_plot, losses_plot, progress_plot
from fragpack.report.plots.replays import curves_plot, spread_plot
from fragpack.report.result_kinds import Subject
from fragpack.report.review import Review
from fragpack.simulation.replay.results import Replay, Sample
from fragpack.simulation.sweep.results import Sweep, VariantSummary
from fragpack.sizing.results import Sizing


def plots_of(subject: Subject, *, narrow: bool = False) -> dict[str, dict[str, Plot]]:
    """By instance and name. Narrow ones are for a phone."""
    drawn: Mapping[str, Mapping[str, Plot | None]]
    if isinstance(subject, Review):
        drawn = {subject.title: _plan_plots(subject, narrow)}
    elif isinstance(subject, TimelineView):
        draw = {"timeline": timeline_plot, "load": load_plot}
        drawn = {"": {name: plot(subject, narrow=narrow) for name, plot in draw.items()}}
    elif isinstance(subject, Sizing):
        drawn = {"": {"growth": growth_plot(subject, narrow=narrow)}}
    elif isinstance(subject, Sweep):
        drawn = {
            instance: _sweep_plots(subject, ranking.rows, narrow)
            for instance, ranking in ranked_variants(subject).items()
        }
    else:
        drawn = {"": _replay_plots(subject, narrow)}
    return {
        instance: {name: figure for name, figure in plots.items() if figure is not None}
        for instance, plots in drawn.items()
    }


def _plan_plots(review: Review, narrow: bool) -> dict[str, Plot | None]:
    return {
        "components": components_plot(review, narrow=narrow),
        "progress": progress_plot(review, narrow=narrow),
        "losses": losses_plot(review, narrow=narrow),
    }


def _replay_plots(replays: list[Replay], narrow: bool) -> dict[str, Plot | None]:
    runs = defaultdict(list)
    for replay in ranked_replays(replays).rows:
        runs[replay.method].append(replay.samples)
    return {"curves": curves_plot(runs, narrow=narrow)}


def _sweep_plots(sweep: Sweep, rows: list[VariantSummary], narrow: bool) -> dict[str, Plot | None]:
    figures = {variant_name(row): row.figures for row in rows}
    runs: dict[str, list[list[Sample]]] = {name: [] for name in figures}
    for run in sweep.runs:
        if run.instance == rows[0].instance:
            runs[variant_name(run)].append(run.samples)
    return {
        "spread": spread_plot(figures, narrow=narrow),
        "curves": curves_plot(runs, narrow=narrow),
    }
