"""Why one job is where it is, printed for people."""

from rich.console import Console

from fragpack.model import COMPONENTS
from fragpack.operating.explanation import RULES, Explanation, Spot
from fragpack.report.sentences import spot_text
from fragpack.report.terminal.console import plain, table

_STATES = {"placed": "is placed on", "running": "runs on", "moved": "moves to"}


def print_explanation(console: Console, explanation: Explanation) -> None:
    if chosen := explanation.chosen:
        where = spot_text(chosen.machine, chosen.slots)
        console.print(plain(f"{explanation.job} {_STATES[explanation.state]} {where}", "bold"))
    else:
        console.print(plain(f"{explanation.job} is unplaced: {explanation.reason}", "bold"))
        console.print(plain(f"  {explanation.detail}"))
    rows = [(RULES[rule], count) for rule, count in explanation.excluded.items()]
    rows.append(("none: it has room", explanation.feasible))
    console.print()
    console.print(table(("First rule that excludes it", "Machines"), rows))
    if explanation.spots or chosen:
        console.print()
        _print_spots(console, explanation)


def _print_spots(console: Console, explanation: Explanation) -> None:
    spots, chosen = explanation.spots, explanation.chosen
    rows = [(_spot_label(spot, chosen), spot) for spot in spots]
    if chosen and not any(_same(spot, chosen) for spot in spots):
        rows.append((_spot_label(chosen, chosen), chosen))
    weights = explanation.weights.model_dump()
    shown = [c for c in COMPONENTS if any(weights[c] * getattr(s.score, c) for _, s in rows)]
    cells = [
        (label, *(weights[c] * getattr(spot.score, c) for c in shown), spot.score.total)
        for label, spot in rows
    ]
    console.print(table(("Best spots", *map(str.capitalize, shown), "Score"), cells))
    console.print()
    console.print("Each figure is the weighted change against being without the job; low is good.")


def _spot_label(spot: Spot, chosen: Spot | None) -> str:
    notes = ["in the plan"] if chosen and _same(spot, chosen) else []
    notes += [f"{spot.alike:,} more alike"] if spot.alike else []
    return spot_text(spot.machine, spot.slots) + (f" ({', '.join(notes)})" if notes else "")


def _same(spot: Spot, other: Spot) -> bool:
    return (spot.machine, set(spot.slots)) == (other.machine, set(other.slots))
