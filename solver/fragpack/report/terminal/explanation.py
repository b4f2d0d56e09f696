"""Why one job is where it is, printed for people."""

from collections import Counter
from collections.abc import Iterator

from rich.console import Console

from fragpack.engine.explanations.obstacles import rule_texts
from fragpack.engine.explanations.spots import RULES, positions_of
from fragpack.model import COMPONENTS
from fragpack.model.phrases import Phrases
from fragpack.operating.explanation import Explanation, Spot
from fragpack.operating.outcome import GroupExplanation
from fragpack.report.content.blocks import Line, Listing
from fragpack.report.content.choices import Chosen, replicas_listing, services_listing, supply_text
from fragpack.report.content.forecast import forecast_sentence
from fragpack.report.content.plans import reason_text, spot_text
from fragpack.report.content.reservations import reservations_listing
from fragpack.report.terminal.choices import detail_lines
from fragpack.report.terminal.console import plain, print_blocks, table
from fragpack.report.terminal.teams import quota_blocks
from fragpack.wording import counted, joined, listed, scores

_MAX_NAMED = 8
_MAX_RESERVATIONS = 12
_GANG_RULES = {
    "room": "anywhere",
    "same_gpu_type": "and on one GPU type",
    "same_label": "and within one value of the label",
    "segment": "and in whole segments",
    "skew": "and within its skew",
}
_STATES = {"placed": "is placed on", "running": "runs on", "moved": "moves to"}


def print_explanation(console: Console, explanation: Explanation, choices: Chosen) -> None:
    if explanation.quota:
        print_blocks(console, *quota_blocks(explanation.quota, explanation.units))
        return
    phrases = Phrases(explanation.units, explanation.now)
    if explanation.group:
        _print_group(console, explanation.group)
    chosen = explanation.chosen
    if explanation.state in ("met", "short"):
        print_blocks(console, *_service_blocks(explanation, choices, phrases))
    elif chosen:
        where = spot_text(chosen.machine, chosen.slots, chosen.starts)
        where += f", as a {explanation.profile}" if explanation.profile else ""
        console.print(plain(f"{explanation.job} {_STATES[explanation.state]} {where}", "bold"))
        print_blocks(console, *_choice_lines(explanation, choices))
    else:
        state = "evicted" if explanation.state == "evicted" else f"unplaced: {explanation.reason}"
        console.print(plain(f"{explanation.job} is {state}", "bold"))
        print_blocks(console, *detail_lines("", explanation.detail or ""))
    if explanation.held_by:
        holders = listed(explanation.held_by, _MAX_NAMED)
        console.print(plain(f"  Room that it lacks is held by withheld jobs: {holders}"))
    if explanation.entitled is not None:
        by = f"entitled by the guarantee of {explanation.entitled_by}"
        console.print(plain(f"  It is {by if explanation.entitled else 'not entitled'}"))
    if explanation.forecast:
        console.print(plain(f"  {forecast_sentence(explanation.forecast, phrases)}"))
    if explanation.evicts:
        console.print(plain(f"  Evicted to make room: {listed(explanation.evicts, _MAX_NAMED)}"))
    rows = [(RULES[rule], count) for rule, count in explanation.excluded.items()]
    rows.append(("none: it has room", explanation.feasible))
    console.print()
    if explanation.shape is not None and not chosen:
        subject = "one more replica" if explanation.service else "the job"
        console.print(f"For {subject} in shape {explanation.shape}, the nearest to running:")
    console.print(table(("First rule that excludes it", "Machines"), rows))
    if explanation.spots or chosen:
        console.print()
        _print_spots(console, explanation)
    print_blocks(
        console, reservations_listing(explanation.reservations, phrases).first(_MAX_RESERVATIONS)
    )
    if explanation.reservations and explanation.feasible:
        console.print("The rules and spots above take no notice of these reservations.")


def _service_blocks(
    explanation: Explanation, choices: Chosen, phrases: Phrases
) -> Iterator[Line | Listing]:
    [service] = [row for row in choices.services if row.service == explanation.service]
    state = f"short: {explanation.reason}" if explanation.reason else "met"
    yield Line(f"Service {service.service} is {state}", "bold")
    yield Line(supply_text(service), indented=True)
    yield from detail_lines("", explanation.detail) if explanation.detail else ()
    yield services_listing([service], phrases)
    yield replicas_listing([service])


def _choice_lines(explanation: Explanation, choices: Chosen) -> Iterator[Line]:
    """Of a job that is on the cluster."""
    if explanation.service:
        shape = "" if explanation.shape is None else f", in shape {explanation.shape}"
        yield Line(f"It is a replica of {explanation.service}{shape}", indented=True)
    elif explanation.shape is not None:
        # A member's job has the id of its gang.
        runs_as = {row.job: row.runs_as for row in choices.shapes}
        words = runs_as.get(explanation.job) or (
            explanation.group and runs_as[explanation.group.group.id]
        )
        yield Line(f"The job runs in shape {explanation.shape}, as {words}", indented=True)
    if why := explanation.fallback:
        yield Line(f"Not in its first, {reason_text(why.reason)}: {why.detail}", indented=True)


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
    return spot_text(spot.machine, spot.slots, spot.starts) + (
        f" ({', '.join(notes)})" if notes else ""
    )


def _same(spot: Spot, other: Spot) -> bool:
    own, others = (positions_of(each.slots, each.starts) for each in (spot, other))
    return spot.machine == other.machine and own == others
