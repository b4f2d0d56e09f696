"""A sweep's final figures: the mean over the seeds, on a line from the lowest to the highest."""

from collections.abc import Mapping

from fragpack.report.plots.canvas import INK, Plot, colours, label, name_axis, new_plot
from fragpack.simulation.sweep.results import Spread

_NARROW_LINE = 14
_PANELS = {
    "allocation": ("GPU allocation (% of capacity)", 100),
    "placed": ("Placed (jobs)", 1),
    "waiting_mean": ("Mean wait (time units)", 1),
    "fragmentation": ("Fragmentation (GPU units)", 1),
    "total": ("Total (weighted cost)", 1),
}


def spread_plot(variants: Mapping[str, Mapping[str, Spread]], *, narrow: bool) -> Plot | None:
    variants = {name: figures for name, figures in variants.items() if figures}
    if not variants:
        return None
    shown = {
        key: panel for key, panel in _PANELS.items() if any(key in v for v in variants.values())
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
