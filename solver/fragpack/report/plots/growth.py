"""The cost of the machines to buy, as demand grows."""

from fragpack.report.plots.canvas import BLUE, INK, ORANGE, Plot, add_legend, name_axis, new_plot
from fragpack.sizing.results import Sizing


def growth_plot(sizing: Sizing, *, narrow: bool) -> Plot | None:
    """None without growth."""
    if not sizing.growth:
        return None
    plot, (axes,) = new_plot(5.8, 2.9, narrow=narrow)
    shares = [100 * step.growth for step in sizing.growth]
    costs = [step.cost for step in sizing.growth]
    bounds = [step.lower_bound for step in sizing.growth]
    axes.plot(shares, costs, "-o", color=BLUE, ms=4, label="cost")
    axes.plot(shares, bounds, "--", color=INK, lw=1, label="bound")
    axes.fill_between(shares, bounds, costs, color=BLUE, alpha=0.12, linewidth=0)
    if short := [(100 * step.growth, step.cost) for step in sizing.growth if step.unplaced]:
        axes.plot(*zip(*short, strict=True), "X", color=ORANGE, ms=8, label="jobs left out")
    axes.set_ylim(0, 1.05 * max(costs) or 1)
    name_axis(axes, "x", "Growth (% more jobs)", grid=False)
    name_axis(axes, "y", "Cost (as the catalogue's prices)")
    axes.set_xticks(shares)
    add_legend(plot, axes)
    return plot
