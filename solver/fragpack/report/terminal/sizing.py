"""A sizing, printed for people."""

from rich.console import Console

from fragpack.report import buying
from fragpack.report.terminal.console import plain, table
from fragpack.sizing.results import Sizing

_MOST_NAMED, _MOST_ROWS, _BAR_WIDTH = 5, 20, 24


def print_sizing(console: Console, result: Sizing) -> None:
    console.print(plain(buying.headline(result), "bold"))
    for sentence in buying.findings(result):
        console.print(plain(sentence))
    unplaced = buying.unplaced_listing(result, _MOST_NAMED)
    listings = (
        buying.order_listing(result),
        unplaced,
        buying.alternatives_listing(result),
        buying.growth_listing(result),
    )
    for listing in listings:
        if listing.rows:
            console.print()
            shown = listing.rows[: _MOST_ROWS if listing is unplaced else None]
            console.print(table(listing.header, shown, left=listing.words))
            if len(shown) < len(listing.rows):
                console.print(f"and {len(listing.rows) - len(shown):,} more; --json lists them all")
    _print_growth_bars(console, result)


def _print_growth_bars(console: Console, result: Sizing) -> None:
    if not (dearest := max((step.cost for step in result.growth), default=0)):
        return
    console.print()
    labels = [row[0] for row in buying.growth_listing(result).rows]
    for label, step in zip(labels, result.growth, strict=True):
        bar = ("#" if console.options.ascii_only else "█") * round(_BAR_WIDTH * step.cost / dearest)
        cost = buying.money(step.cost, result)
        console.print(f"{label:>{max(map(len, labels))}} {bar:<{_BAR_WIDTH}} {cost}")
