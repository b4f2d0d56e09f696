"""Which plots each kind of result has."""

from collections import defaultdict
from collections.abc import Mapping

from fragpack.report.plots.bars import components_plot, losses_plot
from fragpack.report.plots.canvas import Plot
from fragpack.report.plots.curves import curves_plot
from fragpack.report.plots.progress import progress_plot
from fragpack.report.plots.spread import spread_plot
from fragpack.report.result_kinds import Subject
from fragpack.report.review import Review
from fragpack.simulation.replay.results import Replay
from fragpack.simulation.sweep.results import Sweep, Variant


def plots_of(subject: Subject) -> dict[str, dict[str, Plot]]:
    """By instance and name."""
    drawn: Mapping[str, Mapping[str, Plot | None]]
    if isinstance(subject, Review):
        drawn = {subject.title: _plan_plots(subject)}
    elif isinstance(subject, Sweep):
        instances = dict.fromkeys(run.instance for run in subject.runs)
        drawn = {instance: _sweep_plots(subject, instance) for instance in instances}
    else:
        drawn = {"": _replay_plots(subject)}
    return {
        instance: {name: figure for name, figure in plots.items() if figure is not None}
        for instance, plots in drawn.items()
    }


def variant_name(variant: Variant) -> str:
    return f"{variant.method} {variant.weights_text}".rstrip()


def _plan_plots(review: Review) -> dict[str, Plot | None]:
    return {
        "components": components_plot(review),
        "progress": progress_plot(review),
        "losses": losses_plot(review),
    }


def _replay_plots(replays: list[Replay]) -> dict[str, Plot | None]:
    runs = defaultdict(list)
    for replay in replays:
        runs[replay.method].append(replay.samples)
    return {"curves": curves_plot(runs)}


def _sweep_plots(sweep: Sweep, instance: str) -> dict[str, Plot | None]:
    runs = defaultdict(list)
    for run in sweep.runs:
        if run.instance == instance:
            runs[variant_name(run)].append(run.samples)
    figures = {variant_name(row): row.figures for row in sweep.summary if row.instance == instance}
    return {"spread": spread_plot(figures), "curves": curves_plot(runs)}
