"""Plans, verdicts and comparisons, printed for people."""

from collections.abc import Sequence
from itertools import groupby

from rich.console import Console

from fragpack.checker import Verdict
from fragpack.model import Instance, Plan
from fragpack.operating.compare import Standing
from fragpack.operating.summary import Summary, summarize
from fragpack.report import plain_units, sentences
from fragpack.report.formatting import counted, listed, number, percent
from fragpack.report.terminal.console import Cell, plain, table
from fragpack.report.terminal.fleets import print_evictions, print_stages, print_tallies, stage_name
from fragpack.report.terminal.slot_map import print_slot_map

_MAX_LISTED = 20
_MAX_SPOTS = 12
_MAX_STAGES = 4
_MAX_GUARANTEES = 6


def print_plan(
    console: Console, instance: Instance, plan: Plan, summary: Summary | None = None
) -> None:
    summary = summary or summarize(instance, plan)
    console.print(plain(plain_units.headline(summary), "bold"))
    console.print(plain(_job_counts(summary)))
    guarantees = plain_units.guarantees(summary)
    del guarantees[_MAX_GUARANTEES - 2 : -2]  # Of many stages, the first few.
    for sentence in guarantees:
        console.print(plain(sentence))
    print_slot_map(console, instance, plan)
    print_evictions(console, plan)
    if len(plan.moves) + len(plan.placements) <= _MAX_SPOTS:
        _print_spots(console, plan)
    _print_unplaced(console, plan)
    print_tallies(console, summary)
    console.print()
    _print_before_and_after(console, summary)
    print_stages(console, summary.stages)
    console.print()
    bound = f"bound {number(summary.lower_bound)}, gap {percent(summary.gap, 2)}"
    proved = "no bound proved" if summary.lower_bound is None else bound
    console.print(plain(f"Total {number(summary.objective.total)}, {proved}", "bold"))
    console.print(plain(f"Status: {sentences.outcome(summary)}"))


def _job_counts(summary: Summary) -> str:
    steps = ((summary.evictions, "eviction"), (summary.moves, "move"))
    first = " and ".join(counted(count, noun) for count, noun in steps if count)
    text = f"Placed {summary.placed:,} of {counted(summary.jobs, 'job')}"
    if (tally := summary.tally).submissions != summary.jobs:
        text += f" ({tally.started:,} of {counted(tally.submissions, 'submission')})"
    text += f", after {first}" if first else ""
    return text + (f"; {summary.unplaced:,} unplaced" if summary.unplaced else "")


def _print_spots(console: Console, plan: Plan) -> None:
    for title, spots in (("Move, in order", plan.moves), ("Job", plan.placements)):
        if spots:
            rows = [(row.job, row.machine, ", ".join(map(str, row.slots)) or None) for row in spots]
            console.print()
            console.print(table((title, "Machine", "Slots"), rows, left=(0, 1, 2)))


def _print_unplaced(console: Console, plan: Plan) -> None:
    for reason, jobs, detail in sentences.unplaced_by_reason(plan):
        console.print()
        title = f"{counted(len(jobs), 'job')} unplaced, {reason}: "
        console.print(plain(title, "yellow"), plain(listed(jobs)), sep="")
        if detail:
            console.print(plain(f"  {jobs[0]}: {detail}"))


def _print_before_and_after(console: Console, summary: Summary) -> None:
    usages = (summary.before, summary.after)
    cluster: list[Sequence[Cell]] = [
        ("GPU allocation", *(percent(usage.gpu_allocation) for usage in usages), None),
        ("machines used", *(usage.machines_used for usage in usages), summary.machines),
        ("whole GPUs free", *(usage.whole_gpus_free for usage in usages), summary.gpus),
    ]
    stranded = (summary.gpus_stranded_before, summary.gpus_stranded)
    cluster.append(("GPUs stranded", *map(plain_units.amount, stranded), summary.gpus))
    rows = cluster if summary.gpus else cluster[1:2]
    if summary.after.price is not None:
        rows.append(("price", *(plain_units.amount(usage.price or 0) for usage in usages), None))
    console.print(table(("Cluster", "Before", "After", "Of"), rows))
    console.print()
    components = sentences.component_rows(
        summary.weights, summary.objective_before, summary.objective
    )
    console.print(table(("Component", "Weight", "Before", "After", "Weighted"), components))


def print_verdict(console: Console, verdict: Verdict) -> None:
    if verdict.violations:
        _print_faults(console, "Not legal", verdict.violations, "broken rule")
        return
    if verdict.misstatements:
        _print_faults(console, "Legal, but misstated", verdict.misstatements, "false figure")
    else:
        console.print(plain("The plan is legal, and its figures are true.", "bold green"))
    print_stages(console, verdict.stages)
    rows = sentences.component_rows(verdict.weights, verdict.objective)
    rows.append(["total", "", "", number(verdict.objective.total)])
    console.print()
    console.print(table(("Component", "Weight", "Value", "Weighted"), rows))


def _print_faults(console: Console, title: str, faults: Sequence[str], noun: str) -> None:
    console.print(plain(f"{title}: {counted(len(faults), noun)}", "bold red"))
    for fault in faults[:_MAX_LISTED]:
        console.print(plain(f"  {fault}"))
    if len(faults) > _MAX_LISTED:
        console.print(f"  and {len(faults) - _MAX_LISTED:,} more, which --json lists")


def print_comparison(console: Console, standings: Sequence[Standing]) -> None:
    for at, (name, group) in enumerate(groupby(standings, lambda row: row.instance)):
        rows = list(group)
        jobs = rows[0].placed + rows[0].unplaced
        bound = next(row.lower_bound for row in rows if row.best)
        proved = "no bound proved" if bound is None else f"best bound {number(bound)}"
        if at:
            console.print()
        console.print(plain(f"{name}: {counted(jobs, 'job')}, {proved}", "bold"))
        columns = _standing_columns(rows)
        shown = table(list(columns), zip(*columns.values(), strict=True))
        for row, line in zip(rows, shown.rows, strict=True):
            line.style = "bold" if row.best else None
        console.print(shown)
        if rows[0].stages:
            best = " and ".join(row.method for row in rows if row.best)
            console.print(plain(f"Best, by each stage in turn and then the total: {best}"))


def _standing_columns(rows: Sequence[Standing]) -> dict[str, Sequence[Cell]]:
    amount = plain_units.amount
    columns: dict[str, Sequence[Cell]] = {
        "Method": [row.method for row in rows],
        "Placed": [row.placed for row in rows],
    }
    if rows[0].gpu_allocation is not None:
        columns["GPUs served"] = [amount(row.gpus_served) for row in rows]
        columns["Stranded"] = [amount(row.gpus_stranded) for row in rows]
    columns["Machines"] = [row.machines_used for row in rows]
    if rows[0].price is not None:
        columns["Price"] = [amount(row.price or 0) for row in rows]
    if any(row.evictions for row in rows):
        columns["Evicted"] = [row.evictions for row in rows]
    stages = list(zip(*(row.stages for row in rows), strict=True))
    if len(stages) > _MAX_STAGES:
        stages = [each for each in stages if len({stage.value for stage in each}) > 1]
    for each in stages[:_MAX_STAGES]:
        columns[stage_name(each[0]).capitalize()] = [stage.value for stage in each]
    return columns | {
        "Total": [row.total for row in rows],
        "Gap": [percent(row.gap, 2) for row in rows],
        "Time": [f"{row.seconds:,.1f} s" for row in rows],
    }
