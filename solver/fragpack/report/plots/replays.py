"""Plots of replays and sweeps: the mean over the seeds, with the lowest and the highest."""

from collections.abc import Callable, Mapping, Sequence
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes

from fragpack.model.phrases import Phrases
from fragpack.report.plots.canvas import INK, Plot, add_legend, colours, label, name_axis, new_plot
from fragpack.simulation.replay.results import Sample
from fragpack.simulation.sweep.results import SeedStatistics

_Reading = Callable[[Sample], float]
_POINTS = 400
_NOTICEABLE = 0.001
_ALLOCATION: dict[str, _Reading] = {"GPU allocation (% of capacity)": lambda s: 100 * s.allocation}
_FILL: dict[str, _Reading] = {
    "Left out (% of GPU capacity)": lambda s: round(100 * (s.load - s.allocation), 6)
}
_TIMED: dict[str, _Reading] = {"Waiting (jobs)": lambda s: s.queued}
_NARROW_LINE = 14


def curves_plot(
    runs: Mapping[str, Sequence[Sequence[Sample]]], phrases: Phrases, *, narrow: bool
) -> Plot | None:
    """`runs` has, for each method, the samples of each seed."""
    # A failed run has no samples.
    runs = {name: list(filter(None, seeds)) for name, seeds in runs.items() if any(seeds)}
    if not runs:
        return None
    samples = [sample for seeds in runs.values() for run in seeds for sample in run]
    one_run = next(iter(runs.values()))[0]
    first, last = one_run[0], one_run[-1]
    x_title, x = _horizontal(first, last, phrases)
    readings = _ALLOCATION | (_FILL if last.time is None else _TIMED)
    readings[f"Fragmentation ({phrases.gpu_unit})"] = lambda s: phrases.in_gpu_unit(s.fragmentation)
    readings["In use (machines)"] = lambda s: s.machines_in_use
    plot, panels = new_plot(11.6, 5.4 if narrow else 6.4, rows=2, columns=2, narrow=narrow)
    for axes, (y_title, y) in zip(panels, readings.items(), strict=True):
        dashes = cycle(("-", "--", "-.", ":"))
        for name, colour in colours(runs).items():
            _draw_curve(axes, runs[name], x, y, label(name), colour, next(dashes))
        name_axis(axes, "x", x_title, grid=False)
        name_axis(axes, "y", y_title)
    if last.time is None:
        _zoom_to_shortfall(panels[0], samples)
    add_legend(plot, panels[0])
    return plot


def _zoom_to_shortfall(axes: Axes, samples: Sequence[Sample]) -> None:
    """Until something is left out, every method allocates just what has arrived."""
    short = [s.allocation for s in samples if s.load - s.allocation > _NOTICEABLE]
    if short and (start := 100 * min(short) - 5) > 0:
        axes.set_xlim(left=start)
        axes.set_ylim(start, 100 * max(s.allocation for s in samples) + 1)


def _horizontal(first: Sample, last: Sample, phrases: Phrases) -> tuple[str, _Reading]:
    if (start := first.time) is not None:
        unit, length = phrases.time_axis((last.time or 0.0) - start)
        return f"From the start ({unit})", lambda s: ((s.time or 0.0) - start) / length
    if last.load:
        return "GPU demand arrived (% of capacity)", lambda s: 100 * s.load
    return "Arrived (jobs)", lambda s: s.arrived


def _draw_curve(
    axes: Axes,
    seeds: Sequence[Sequence[Sample]],
    x: _Reading,
    y: _Reading,
    name: str,
    colour: str,
    dash: str,
) -> None:
    curves = [np.array([(x(sample), y(sample)) for sample in samples]).T for samples in seeds]
    # Seeds are sampled at different places, and are compared only as far as all of them went.
    end = min(xs[-1] for xs, _ in curves)
    grid = np.unique(np.concatenate([xs[xs <= end] for xs, _ in curves]))
    if len(curves) > 1 and len(grid) > _POINTS:
        grid = np.linspace(grid[0], end, _POINTS)
    if seeds[0][0].time is None:
        values = np.array([np.interp(grid, xs, ys) for xs, ys in curves])
    else:  # Over time a cluster stays as it is until the next change.
        values = np.array([ys[np.searchsorted(xs, grid, "right") - 1] for xs, ys in curves])
        grid, values = grid.repeat(2)[1:], values.repeat(2, axis=1)[:, :-1]
    marker = "o" if len(grid) == 1 else None
    axes.plot(grid, values.mean(0), color=colour, linestyle=dash, marker=marker, label=name)
    if len(curves) > 1:
        axes.fill_between(grid, values.min(0), values.max(0), color=colour, alpha=0.2, linewidth=0)


def spread_plot(
    variants: Mapping[str, Mapping[str, SeedStatistics]], phrases: Phrases, *, narrow: bool
) -> Plot | None:
    variants = {name: figures for name, figures in variants.items() if figures}
    if not variants:
        return None
    waits = [each["waiting_mean"].max for each in variants.values() if "waiting_mean" in each]
    time_unit, length = phrases.time_axis(max(waits, default=0))
    # For each figure, its axis's title and what to multiply it by.
    titles = {
        "allocation": ("GPU allocation (% of capacity)", 100.0),
        "placed": ("Placed (jobs)", 1.0),
        "waiting_mean": (f"Mean wait ({time_unit})", 1 / length),
        "fragmentation": (f"Fragmentation ({phrases.gpu_unit})", phrases.in_gpu_unit(1)),
        "total": ("Total (weighted cost)", 1.0),
    }
    shown = {
        key: panel for key, panel in titles.items() if any(key in v for v in variants.values())
    }
    plot, panels = new_plot(
        11.6, 0.9 + (0.45 if narrow else 0.34) * len(variants), columns=len(shown), narrow=narrow
    )
    for axes, (figure, (title, scale)) in zip(panels, shown.items(), strict=True):
        for row, (name, colour) in enumerate(colours(variants).items()):
            if spread := variants[name].get(figure):
                ends = [scale * spread.min, scale * spread.max]
                axes.plot(ends, [row, row], "-|", color=colour)
                axes.plot(scale * spread.mean, row, "o", color=colour)
        axes.set_ylim(len(variants) - 0.5, -0.5)
        axes.set_yticks([])
        name_axis(axes, "x", title)
    names = [label(name, _NARROW_LINE) if narrow else label(name) for name in variants]
    for axes in panels if narrow else panels[:1]:
        axes.set_yticks(range(len(variants)), names, color=INK)
    return plot
