"""Plots of plans: the objective by component, lost GPU by cause, and the search over time."""

from collections.abc import Mapping

from fragpack.model import COMPONENTS
from fragpack.model.phrases import Phrases
from fragpack.operating.inspection import CAUSES
from fragpack.report.plots.canvas import (
    BLUE,
    INK,
    Plot,
    add_legend,
    colours,
    label,
    name_axis,
    new_plot,
)
from fragpack.report.review import Review
from fragpack.wording import scores


def components_plot(review: Review, *, narrow: bool) -> Plot | None:
    weights = review.summary.weights
    values = {
        name: {part: getattr(weights, part) * getattr(objective, part) for part in COMPONENTS}
        for name, objective in review.objectives.items()
    }
    return _grouped_bars(values, review.best, "Weighted cost (lower is better)", narrow=narrow)


def losses_plot(review: Review, *, narrow: bool) -> Plot | None:
    phrases = Phrases(review.instance.units)
    values = {
        name: {
            CAUSES[cause]: phrases.in_gpu_unit(units)
            for cause, units in losses.total.causes.items()
        }
        for name, losses in reversed(review.losses.items())
    }
    return _grouped_bars(values, review.best, f"Expected loss ({phrases.gpu_unit})", narrow=narrow)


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
    texts = {part: scores(*(row[part] for row in values.values())) for part in parts}
    thickness = min(0.86 / len(values), 0.16 * len(parts))
    for at, (name, colour) in enumerate(colours(values, best).items()):
        offset = thickness * (at - (len(values) - 1) / 2)
        widths = [values[name][part] for part in parts]
        places = [row + offset for row in range(len(parts))]
        bars = axes.barh(places, widths, 0.9 * thickness, color=colour, label=label(name))
        axes.bar_label(
            bars, [texts[part][at] for part in parts], padding=4, fontsize=8.5, color=INK
        )
    axes.set_yticks(range(len(parts)), parts, color=INK)
    axes.set_ylim(len(parts) - 0.5, -0.5)
    axes.margins(x=0.4 if narrow else 0.2)
    name_axis(axes, "x", unit)
    if len(values) > 1:
        add_legend(plot, axes)
    return plot


def progress_plot(review: Review, *, narrow: bool) -> Plot | None:
    """None if neither the total nor the bound ever changed."""
    history = [step for step in review.plan.history if step.found_by != "none"]
    bounded = review.summary.lower_bound is not None
    points = {(step.total, step.lower_bound if bounded else None) for step in history}
    if len(points) < 2:
        return None
    plot, (axes,) = new_plot(5.8, 2.9, narrow=narrow)
    if name := review.reference:
        axes.axhline(
            review.objectives[name].total,
            color=colours([name], review.best)[name],
            linestyle=":",
            label=label(name),
        )
    seconds, totals = [step.seconds for step in history], [step.total for step in history]
    axes.step(
        seconds, totals, "-o", where="post", color=BLUE, markevery=[-1], ms=4, label="best total"
    )
    proved = [(s.seconds, s.lower_bound, s.total) for s in history if s.lower_bound is not None]
    if proved and bounded:
        times, bounds, above = zip(*proved, strict=True)
        axes.fill_between(times, bounds, above, step="post", color=BLUE, alpha=0.12, linewidth=0)
        axes.step(
            times, bounds, "--_", where="post", color=INK, lw=1, markevery=[-1], label="bound"
        )
    axes.set_xlim(left=0)
    name_axis(axes, "x", "Time (seconds)", grid=False)
    name_axis(axes, "y", "Total (weighted cost)")
    add_legend(plot, axes)
    return plot
