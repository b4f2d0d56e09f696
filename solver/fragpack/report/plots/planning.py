"""Plots of a forecast's waits and load, and of a sizing's cost as demand grows."""

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from fragpack.model.schedule import arrival_of
from fragpack.report.content.forecast import TimelineView, sample
from fragpack.report.content.sizing import AnySizing, phrases_of
from fragpack.report.content.wait_sizing import frontier
from fragpack.report.plots.canvas import (
    BLUE,
    GREY,
    INK,
    MUTED,
    ORANGE,
    Plot,
    add_legend,
    label,
    name_axis,
    new_plot,
)
from fragpack.sizing.history.results import WaitSizing

_MAX_LANES = 400
_MAX_NAMED_LANES = 30
_STEPS = 600


def timeline_plot(view: TimelineView, *, narrow: bool) -> Plot | None:
    if not (lanes := sample(view.drawn, _MAX_LANES)):
        return None
    named = len(lanes) <= _MAX_NAMED_LANES
    plot, (axes,) = new_plot(10, 1.3 + 0.26 * min(len(lanes), 18), narrow=narrow)
    if named:
        plot.set_figheight(1.3 + 0.26 * len(lanes))
    times = np.array([(lane.waits_from, lane.start, lane.end) for lane in lanes])
    arrival, start, end = _from_now(view, times.clip(max=view.until)).T
    rows, height = np.arange(len(lanes)), 0.66 if named else 1.0
    axes.barh(rows, start - arrival, height, arrival, color="#f6dca6", linewidth=0, label="Waits")
    axes.barh(rows, end - start, height, start, color=BLUE, linewidth=0, label="Runs")
    axes.set_ylim(len(lanes) - 0.5, -0.5)
    names = [label(lane.id, 14) if narrow else label(lane.name) for lane in lanes if named]
    axes.set_yticks(rows[: len(names)], names, color=INK)
    if not named:
        which = f"{len(lanes)} of {len(view.drawn):,} jobs" if view.drawn[_MAX_LANES:] else "Jobs"
        axes.set_ylabel(f"{which}, by start", fontsize=9, color=MUTED)
    _time_axis(axes, view)
    add_legend(plot, axes)
    return plot


def load_plot(view: TimelineView, *, narrow: bool) -> Plot | None:
    instance = view.instance
    if not (slot := instance.largest_slot) or not view.drawn:
        return None
    if size := instance.units.size("gpu"):
        slot = size.denominator
    moments = np.linspace(view.now, view.until, _STEPS)
    evicted = {run.job.id: run.end for run in view.runs if run.evicted}
    cards = {machine.id: machine.card for machine in instance.machines}
    # Each run adds its GPUs at one moment and takes them away at another; sums follow below.
    running, queued = np.zeros((2, _STEPS + 1))
    for run in view.runs:
        gpus = run.job.units_on_card(cards[run.machine]) * run.job.gpu_count / slot
        np.add.at(running, moments.searchsorted([run.start, run.end]), (gpus, -gpus))
        if run.queued:
            since = evicted.get(run.job.id, arrival_of(run.job, instance))
            np.add.at(queued, moments.searchsorted([since, run.start]), (gpus, -gpus))
    plot, (axes,) = new_plot(10, 2.8, narrow=narrow)
    x = _from_now(view, moments)
    capacity = sum(sum(machine.gpu_slots) for machine in instance.machines) / slot
    axes.fill_between(x, running.cumsum()[:-1], step="post", color=BLUE, lw=0, label="In use")
    axes.step(x, queued.cumsum()[:-1].round(6), where="post", color=ORANGE, label="Queued")
    axes.axhline(capacity, color=GREY, linestyle="--", linewidth=1, label="Capacity")
    axes.set_ylim(bottom=0)
    name_axis(axes, "y", "GPUs")
    _time_axis(axes, view)
    add_legend(plot, axes)
    return plot


def _from_now(view: TimelineView, times: NDArray[np.float64]) -> NDArray[np.float64]:
    return (times - view.now) / view.clock.time_axis(view.until - view.now)[1]


def _time_axis(axes: Axes, view: TimelineView) -> None:
    axes.set_xlim(0, _from_now(view, np.array([view.until]))[0])
    name_axis(axes, "x", f"From now ({view.clock.time_axis(view.until - view.now)[0]})")


def growth_plot(sizing: AnySizing, *, narrow: bool) -> Plot | None:
    """None without growth."""
    if not sizing.growth:
        return None
    plot, (axes,) = new_plot(5.8, 2.9, narrow=narrow)
    shares = [100 * step.growth for step in sizing.growth]
    costs = [np.nan if step.is_missed else step.cost for step in sizing.growth]
    bounds = [np.nan if step.is_missed else step.lower_bound for step in sizing.growth]
    axes.plot(shares, costs, "-o", color=BLUE, ms=4, label="cost")
    axes.plot(shares, bounds, "--", color=INK, lw=1, label="bound")
    axes.fill_between(shares, bounds, costs, color=BLUE, alpha=0.12, linewidth=0)
    failing = (step for step in sizing.growth if step.unplaced or step.is_missed)
    if short := [(100 * step.growth, step.cost) for step in failing]:
        name = "target missed" if isinstance(sizing, WaitSizing) else "jobs left out"
        axes.plot(*zip(*short, strict=True), "X", color=ORANGE, ms=8, label=name)
    axes.set_ylim(0, 1.05 * max(step.cost for step in sizing.growth) or 1)
    name_axis(axes, "x", "Growth (% more jobs)", grid=False)
    name_axis(axes, "y", _cost_title(sizing))
    axes.set_xticks(shares)
    add_legend(plot, axes)
    return plot


def trials_plot(sizing: WaitSizing, *, narrow: bool) -> Plot:
    plot, (axes,) = new_plot(5.8, 2.9, narrow=narrow)
    served = [trial for trial in frontier(sizing) if not trial.rejected]
    costs, shares = [each.cost for each in served], [100 * each.share for each in served]
    axes.step(costs, shares, "-o", where="post", color=BLUE, ms=4, label="replays")
    if rejecting := [(each.cost, 100 * each.share) for each in sizing.trials if each.rejected]:
        axes.plot(*zip(*rejecting, strict=True), "X", color=GREY, ms=6, label="jobs rejected")
    axes.plot([sizing.cost], [100 * sizing.share], "o", color=ORANGE, ms=8, label="the order")
    axes.axhline(100 * sizing.target.share, color=INK, linestyle="--", lw=1, label="target")
    name_axis(axes, "x", _cost_title(sizing), grid=False)
    name_axis(axes, "y", f"Start in time (% of {'jobs' if sizing.target.by == 'jobs' else 'GPUs'})")
    axes.locator_params(axis="x", nbins=3 if narrow else 5)
    add_legend(plot, axes)
    return plot


def _cost_title(sizing: AnySizing) -> str:
    phrases = phrases_of(sizing)
    unit = label(phrases.units.currency or "as the catalogue's prices")
    return f"{phrases.per_period('Cost')} ({unit})"
