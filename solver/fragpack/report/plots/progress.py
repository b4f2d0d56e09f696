"""The best total and the bound while a search ran."""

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


def progress_plot(review: Review, *, narrow: bool) -> Plot | None:
    """None if neither the total nor the bound ever changed."""
    history = [step for step in review.plan.history if step.found_by != "none"]
    bounded = review.summary.lower_bound is not None
    if len({(step.total, bounded and step.lower_bound) for step in history}) < 2:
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
