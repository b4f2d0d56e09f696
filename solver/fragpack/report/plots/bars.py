"""Plans side by side: the objective by component, and lost GPU by cause."""

from collections.abc import Mapping

from fragpack.model import COMPONENTS
from fragpack.operating.inspection import CAUSES
from fragpack.report.formatting import number
from fragpack.report.plots.canvas import INK, Plot, add_legend, colours, label, name_axis, new_plot
from fragpack.report.review import Review


def components_plot(review: Review, *, narrow: bool) -> Plot | None:
    weights = review.summary.weights
    values = {
        name: {part: getattr(weights, part) * getattr(objective, part) for part in COMPONENTS}
        for name, objective in review.objectives.items()
    }
    return _grouped_bars(values, review.best, "Weighted cost (lower is better)", narrow=narrow)


def losses_plot(review: Review, *, narrow: bool) -> Plot | None:
    values = {
        name: {CAUSES[cause]: units for cause, units in losses.total.causes.items()}
        for name, losses in reversed(review.losses.items())
    }
    return _grouped_bars(values, review.best, "Expected loss (GPU units)", narrow=narrow)


def _grouped_bars(
    values: Mapping[str, Mapping[str, float]], best: str, unit: str, *, narrow: bool
) -> Plot | None:
    """A group of bars for each part that is not always zero, and in it a bar for each plan."""
    parts = [part for part in values[best] if any(row[part] for row in values.values())]
    if not parts:
        return None
    plot, (axes,) = new_plot(
        5.8, max(2.4, 1.0 + len(parts) * (0.2 * len(values) + 0.16)), narrow=narrow
    )
    thickness = min(0.86 / len(values), 0.16 * len(parts))
    for at, (name, colour) in enumerate(colours(values, best).items()):
        offset = thickness * (at - (len(values) - 1) / 2)
        widths = [values[name][part] for part in parts]
        places = [row + offset for row in range(len(parts))]
        bars = axes.barh(places, widths, 0.9 * thickness, color=colour, label=label(name))
        axes.bar_label(bars, list(map(number, widths)), padding=4, fontsize=8.5, color=INK)
    axes.set_yticks(range(len(parts)), parts, color=INK)
    axes.set_ylim(len(parts) - 0.5, -0.5)
    axes.margins(x=0.4 if narrow else 0.2)
    name_axis(axes, "x", unit)
    if len(values) > 1:
        add_legend(plot, axes)
    return plot
