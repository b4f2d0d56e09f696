"""Why one job is where it is, printed for people."""

from collections import Counter

from rich.console import Console

from fragpack.engine.explanations.obstacles import rule_texts
from fragpack.engine.explanations.spots import RULES
from fragpack.model import COMPONENTS
from fragpack.model.phrases import Phrases
from fragpack.operating.explanation import Explanation, Spot
from fragpack.operating.outcome import GroupExplanation
from fragpack.report.content.forecast import forecast_sentence
from fragpack.report.content.plans import spot_text
from fragpack.report.content.reservations import reservations_listing
from fragpack.report.terminal.console import plain, print_blocks, table
from fragpack.wording import counted, joined, listed, scores

_MAX_NAMED = 8
_MAX_RESERVATIONS = 12
_GANG_RULES = {
    "room": "anywhere",
    "same_gpu_type": "and on one GPU type",
    "same_label": "and within one value of the label",
    "segment": "and in whole segments",
}
_STATES = {"placed": "is placed on", "running": "runs on", "moved": "moves to"}


def print_explanation(console: Console, explanation: Explanation) -> None:
    phrases = Phrases(explanation.units, explanation.now)
    if explanation.group:
        _print_group(console, explanation.group)
    if chosen := explanation.chosen:
        where = spot_text(chosen.machine, chosen.slots)
        console.print(plain(f"{explanation.job} {_STATES[explanation.state]} {where}", "bold"))
    else:
        state = "evicted" if explanation.state == "evicted" else f"unplaced: {explanation.reason}"
        console.print(plain(f"{explanation.job} is {state}", "bold"))
        console.print(plain(f"  {explanation.detail}"))
    if explanation.forecast:
        console.print(plain(f"  {forecast_sentence(explanation.forecast, phrases)}"))
    if explanation.evicts:
        console.print(plain(f"  Evicted to make room: {listed(explanation.evicts, _MAX_NAMED)}"))
    rows = [(RULES[rule], count) for rule, count in explanation.excluded.items()]
    rows.append(("none: it has room", explanation.feasible))
    console.print()
    console.print(table(("First rule that excludes it", "Machines"), rows))
    if explanation.spots or chosen:
        console.print()
        _print_spots(console, explanation)
    print_blocks(
        console, reservations_listing(explanation.reservations, phrases).first(_MAX_RESERVATIONS)
    )
    if explanation.reservations and explanation.feasible:
        console.print("The rules and spots above take no notice of these reservations.")


def _print_group(console: Console, explained: GroupExplanation) -> None:
    group, members = explained.group, explained.members
    states = Counter(member.state for member in members)
    counts = ", ".join(f"{count:,} {state}" for state, count in states.items())
    console.print(
        plain(f"Group {group.id} has {counted(len(members), 'member')}: {counts}", "bold")
    )
    rules = [f"needs {group.min_placed:,} at once"] * (group.min_placed > 1)
    if rules := rules + rule_texts(group):
        console.print(plain(f"  It {joined(rules, 'and')}"))
    if machines := list(dict.fromkeys(member.machine for member in members if member.machine)):
        console.print(plain(f"  Machines: {listed(machines, _MAX_NAMED)}"))
    for label, values in explained.spans.items():
        console.print(plain(f"  Label {label}: {listed(values, _MAX_NAMED) or 'none'}"))
    if explained.room:
        rows = [(_GANG_RULES[row.rule], row.now, row.if_empty) for row in explained.room]
        console.print()
        console.print(table(("Waiting members that fit", "Now", "On empty machines"), rows))
    console.print()


def _print_spots(console: Console, explanation: Explanation) -> None:
    spots, chosen = explanation.spots, explanation.chosen
    rows = [(_spot_label(spot, chosen), spot) for spot in spots]
    if chosen and not any(_same(spot, chosen) for spot in spots):
        rows.append((_spot_label(chosen, chosen), chosen))
    weights = explanation.weights.model_dump()
    shown = [c for c in COMPONENTS if any(weights[c] * getattr(s.score, c) for _, s in rows)]
    columns = [scores(*(weights[c] * getattr(spot.score, c) for _, spot in rows)) for c in shown]
    totals = scores(*(spot.score.total for _, spot in rows))
    cells = zip((label for label, _ in rows), *columns, totals, strict=True)
    console.print(table(("Best spots", *map(str.capitalize, shown), "Score"), cells))
    console.print()
    console.print("Each figure is the weighted change against being without the job; low is good.")


def _spot_label(spot: Spot, chosen: Spot | None) -> str:
    notes = ["in the plan"] if chosen and _same(spot, chosen) else []
    notes += [f"{spot.alike:,} more alike"] if spot.alike else []
    return spot_text(spot.machine, spot.slots) + (f" ({', '.join(notes)})" if notes else "")


def _same(spot: Spot, other: Spot) -> bool:
    return (spot.machine, set(spot.slots)) == (other.machine, set(other.slots))
