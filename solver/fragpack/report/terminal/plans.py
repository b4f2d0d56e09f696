"""Plans, verdicts and comparisons, printed for people."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from rich.console import Console

from fragpack.checker import Verdict
from fragpack.checker.choices import ChoicesMade
from fragpack.model import Instance, Placement, Plan
from fragpack.model.phrases import Phrases
from fragpack.operating.compare import Comparison
from fragpack.operating.summary import Summary
from fragpack.report.content import plain_units
from fragpack.report.content.blocks import Line, Listing, the_rest
from fragpack.report.content.choices import Chosen, in_later_shapes
from fragpack.report.content.components import component_rows
from fragpack.report.content.plans import (
    KEEPING,
    plans_measure,
    search_outcome,
    spot_text,
    stages_listing,
    standings_listing,
    total_and_bound,
    verdict,
)
from fragpack.report.content.reservations import reservations_listing
from fragpack.report.content.teams import claims_first, claims_sentence, evictions_listing
from fragpack.report.formatting import percent
from fragpack.report.terminal.choices import cause_lines, service_blocks, shape_blocks
from fragpack.report.terminal.console import plain, print_blocks, print_listing
from fragpack.report.terminal.slot_map import print_slot_map
from fragpack.report.terminal.teams import quotas_listing, tally_cells, tally_header, team_tree
from fragpack.wording import MISSING, amount, counted, listed, number, score, scores

_MAX_FAULTS = 20
_MAX_SPOTS = 12
_MAX_GUARANTEES = 6
MAX_ROWS = 12


def print_plan(console: Console, instance: Instance, plan: Plan, summary: Summary) -> None:
    guarantees = plain_units.guarantees(summary)
    if len(guarantees) > _MAX_GUARANTEES:
        # Those of the first stages, and the last two, which are about the whole plan.
        guarantees = guarantees[: _MAX_GUARANTEES - 2] + guarantees[-2:]
    headline = Line(plain_units.headline(summary), "bold")
    print_blocks(console, headline, *map(Line, _counts(summary)), *map(Line, guarantees))
    print_slot_map(console, instance, plan)
    phrases = Phrases(instance.units, instance.now)
    objectives = (summary.objective_before, summary.objective)
    components = component_rows(instance, summary.weights, objectives)
    claims = summary.claims
    failed, others = claims_first(plan.unplaced, claims.failed if claims else ())
    evictions = evictions_listing(plan.evictions, claims.reclaims if claims else ())
    print_blocks(
        console,
        *cause_lines(failed, "unplaced", "entitled job"),
        team_tree(summary.teams, summary.units),
        evictions.first(MAX_ROWS, "the plan"),
        *_spots(instance, plan),
        *service_blocks(summary.services, phrases),
        *shape_blocks(summary.shapes),
        *cause_lines(others, "unplaced"),
        reservations_listing(plan.reservations, phrases).first(MAX_ROWS, "the plan"),
        *_tally_listings(summary),
        _before_and_after(summary, phrases),
        Listing(("Component", "Weight", "Before", "After", "Weighted"), components),
        stages_listing(summary.stages).first(MAX_ROWS),
        Line(""),
        Line(total_and_bound(summary), "bold"),
        Line(f"Status: {search_outcome(summary)}"),
    )


def _counts(summary: Summary) -> Iterator[str]:
    yield _job_counts(summary)
    if summary.claims:
        yield claims_sentence(summary.claims)
    if later := len(in_later_shapes(summary.shapes)):
        gpus = "; GPUs served count the first" if summary.tally.gpus_asked else ""
        yield f"{counted(later, 'job')} in a later shape{gpus}"


def _job_counts(summary: Summary) -> str:
    steps = ((summary.evictions, "eviction"), (summary.moves, "move"))
    first = " and ".join(counted(count, noun) for count, noun in steps if count)
    text = f"Placed {summary.placed:,} of {counted(summary.jobs, 'job')}"
    if (tally := summary.tally).submissions != summary.jobs:
        text += f" ({tally.started:,} of {counted(tally.submissions, 'submission')})"
    if summary.services:
        replicas = counted(sum(row.new_replicas for row in summary.services), "new replica")
        text = f"{text} and {replicas}" if summary.jobs else f"Placed {replicas}"
    text += f", after {first}" if first else ""
    return text + (f"; {summary.unplaced:,} unplaced" if summary.unplaced else "")


def _spots(instance: Instance, plan: Plan) -> Iterator[Listing]:
    if len(plan.moves) + len(plan.placements) > _MAX_SPOTS:
        return
    for title, spots in (("Move, in order", plan.moves), ("Job", plan.placements)):
        columns = {
            title: [row.job for row in spots],
            "Machine": [row.machine for row in spots],
            "Slots": [_numbers(row.slots) for row in spots],
        }
        if any(row.starts for row in spots):
            columns["Starts"] = [_numbers(row.starts or ()) for row in spots]
            columns["Profile"] = _profiles(ChoicesMade(instance, plan.placements).instance, spots)
        yield Listing.of_columns(columns, words=range(len(columns)))


def _numbers(values: Sequence[int]) -> str:
    return ", ".join(map(str, values)) or MISSING


def _profiles(instance: Instance, spots: Sequence[Placement]) -> list[str]:
    profiles = {job.id: job.profile for job in (*instance.running, *instance.jobs)}
    return [profiles[row.job] or MISSING for row in spots]


def moves_listing(instance: Instance, moves: Sequence[Placement]) -> Listing:
    homes = {job.id: spot_text(job.machine, job.slots, job.starts) for job in instance.running}
    columns = {
        "Move, in order": [move.job for move in moves],
        "From": [homes[move.job] for move in moves],
        "To": [spot_text(move.machine, move.slots, move.starts) for move in moves],
    }
    if any(move.starts for move in moves):
        columns["Profile"] = _profiles(instance, moves)
    return Listing.of_columns(columns, words=range(len(columns)))


def _before_and_after(summary: Summary, phrases: Phrases) -> Listing:
    usages, gpus = (summary.before, summary.after), number(summary.gpus)
    stranded = (summary.gpus_stranded_before, summary.gpus_stranded)
    rows = [("machines used", *(number(u.machines_used) for u in usages), number(summary.machines))]
    if summary.gpus:
        rows = [
            ("GPU allocation", *(percent(usage.gpu_allocation) for usage in usages), MISSING),
            *rows,
            ("whole GPUs free", *(number(usage.whole_gpus_free) for usage in usages), gpus),
            ("GPUs stranded", *map(amount, stranded), gpus),
        ]
    if summary.after.price is not None:
        prices = [usage.price or 0 for usage in usages]
        cells = (phrases.money(price, prices) for price in prices)
        rows.append((phrases.per_period("price"), *cells, MISSING))
    return Listing(("Cluster", "Before", "After", "Of"), rows)


def print_verdict(console: Console, instance: Instance, plan: Plan, checked: Verdict) -> None:
    early = _early_starts(checked.taken_to_have_arrived)
    if checked.violations:
        print_blocks(console, *_faults("Not legal", checked.violations, "broken rule"), *early)
        return
    lines = [Line("The plan is legal, and its figures are true.", "bold green")]
    if checked.misstatements:
        lines = _faults("Legal, but misstated", checked.misstatements, "false figure")
    phrases = Phrases(instance.units, instance.now)
    rows = component_rows(instance, checked.weights, [checked.objective])
    rows.append(["total", "", "", score(checked.objective.total)])
    components = Listing(("Component", "Weight", "Value", "Weighted"), rows)
    stages = stages_listing(checked.stages).first(MAX_ROWS)
    services = service_blocks(Chosen.of(instance, plan).services, phrases)
    print_blocks(console, *lines, *early, *services, stages, components)


def _early_starts(jobs: Sequence[str]) -> list[Line]:
    if not jobs:
        return []
    early = (
        f"{counted(len(jobs), 'job')} before {'it arrives' if len(jobs) == 1 else 'they arrive'}"
    )
    return [
        Line(f"It takes every job to have arrived, and starts {early}: {listed(jobs)}", "yellow")
    ]


def _faults(title: str, faults: Sequence[str], noun: str) -> list[Line]:
    shown = list(faults[:_MAX_FAULTS])
    if len(faults) > _MAX_FAULTS:
        shown.append(the_rest(len(faults) - _MAX_FAULTS))
    headline = Line(f"{title}: {counted(len(faults), noun)}", "bold red")
    return [headline, *(Line(text, indented=True) for text in shown)]


def print_comparison(console: Console, comparison: Comparison) -> None:
    for at, (name, group) in enumerate(groupby(comparison.rows, lambda row: row.instance)):
        rows = list(group)
        instance, jobs = comparison.instances[name], rows[0].placed + rows[0].unplaced
        asked = [counted(jobs, "job")] if jobs or not instance.services else []
        asked += [counted(len(instance.services), "service")] if instance.services else []
        bound = next(row.lower_bound for row in rows if row.best)
        reserving = any(row.reservations for row in rows)
        proved = "no bound proved"
        if bound is not None:
            proved = f"best bound {scores(bound, *(row.total for row in rows))[0]}"
            proved += f" for {KEEPING}" if reserving else ""
        if at:
            console.print()
        console.print(plain(f"{name}: {', '.join(asked)}, {proved}", "bold"))
        winners = [row.method for row in rows if row.best]
        phrases = Phrases(instance.units)
        print_listing(console, standings_listing(rows, "Method", winners, phrases))
        if len(rows) > 1 or rows[0].stages or reserving:
            console.print(plain(verdict(winners, plans_measure(bool(rows[0].stages), reserving))))


def _tally_listings(summary: Summary) -> tuple[Listing, Listing]:
    """By rank, where there are several, and by quota."""
    evicting = summary.evictions > 0
    by_rank = summary.by_rank if len(summary.by_rank) > 1 else []
    ranks = [(str(row.rank), *tally_cells(row, evicting)) for row in by_rank]
    # Those that still wait for the most come first, in case the list is cut.
    by_quota = sorted(summary.by_quota, key=lambda row: row.gpus_served - row.gpus_asked)
    return (
        Listing(("Rank", *tally_header(evicting)), ranks).first(MAX_ROWS),
        quotas_listing(by_quota, summary.units, evicting).first(MAX_ROWS),
    )
