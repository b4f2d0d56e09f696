"""A sizing, printed for people."""

from rich.console import Console

from fragpack.report.content import sizing
from fragpack.report.content.blocks import Line
from fragpack.report.terminal.console import print_blocks
from fragpack.sizing.results import Sizing

_MOST_NAMED, _MOST_ROWS, _BAR_WIDTH = 5, 20, 24


def print_sizing(console: Console, result: Sizing) -> None:
    print_blocks(
        console,
        Line(sizing.headline(result), "bold"),
        *map(Line, sizing.findings(result)),
        sizing.order_listing(result),
        sizing.unplaced_listing(result, _MOST_NAMED).first(_MOST_ROWS),
        sizing.alternatives_listing(result),
        sizing.growth_listing(result),
    )
    _print_growth_bars(console, result)


def _print_growth_bars(console: Console, result: Sizing) -> None:
    if not (dearest := max((step.cost for step in result.growth), default=0)):
        return
    console.print()
    labels = [row[0] for row in sizing.growth_listing(result).rows]
    for label, step in zip(labels, result.growth, strict=True):
        bar = ("#" if console.options.ascii_only else "█") * round(_BAR_WIDTH * step.cost / dearest)
        cost = sizing.money(step.cost, result)
        console.print(f"{label:>{max(map(len, labels))}} {bar:<{_BAR_WIDTH}} {cost}")
