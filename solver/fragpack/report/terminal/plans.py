"""Plans, verdicts and comparisons, printed for people."""

from collections.abc import Sequence
from itertools import groupby

from rich.console import Console

from fragpack.checker import Verdict
from fragpack.model import Instance, Plan
from fragpack.operating.compare import Standing
from fragpack.operating.summary import Summary, summarize
from fragpack.report import sentences
from fragpack.report.formatting import counted, number, percent
from fragpack.report.terminal.console import Cell, plain, table
from fragpack.report.terminal.slot_map import print_slot_map

_MAX_LISTED = 20
_MAX_EXAMPLES = 3
_MAX_SPOTS = 12
_STANDING_HEADER = ("Method", "Placed", "GPU", "Machines", "Fragmentation", "Total", "Gap", "Time")


def print_plan(console: Console, instance: Instance, plan: Plan) -> None:
    summary = summarize(instance, plan)
    console.print(plain(_headline(summary), "bold"))
    print_slot_map(console, instance, plan)
    if len(plan.moves) + len(plan.placements) <= _MAX_SPOTS:
        _print_spots(console, plan)
    _print_unplaced(console, plan)
    console.print()
    _print_before_and_after(console, summary)
    console.print()
    bound = f"bound {number(summary.lower_bound)}, gap {percent(summary.gap, 2)}"
    proved = "no bound proved" if summary.lower_bound is None else bound
    console.print(plain(f"Total {number(summary.objective.total)}, {proved}", "bold"))
    console.print(plain(f"Status: {sentences.outcome(summary)}"))


def _headline(summary: Summary) -> str:
    moves = f", after {counted(summary.moves, 'move')}" if summary.moves else ""
    unplaced = f"; {summary.unplaced:,} unplaced" if summary.unplaced else ""
    return f"Placed {summary.placed:,} of {counted(summary.jobs, 'job')}{moves}{unplaced}"


def _print_spots(console: Console, plan: Plan) -> None:
    for title, spots in (("Move, in order", plan.moves), ("Job", plan.placements)):
        if spots:
            rows = [(row.job, row.machine, ", ".join(map(str, row.slots)) or None) for row in spots]
            console.print()
            console.print(table((title, "Machine", "Slots"), rows, left=(0, 1, 2)))


def _print_unplaced(console: Console, plan: Plan) -> None:
    for reason, jobs, detail in sentences.unplaced_by_reason(plan):
        more = f" and {len(jobs) - _MAX_EXAMPLES:,} more" if len(jobs) > _MAX_EXAMPLES else ""
        console.print()
        title = f"{counted(len(jobs), 'job')} unplaced, {reason}: "
        console.print(plain(title, "yellow"), plain(", ".join(jobs[:_MAX_EXAMPLES]) + more), sep="")
        if detail:
            console.print(plain(f"  {jobs[0]}: {detail}"))


def _print_before_and_after(console: Console, summary: Summary) -> None:
    usages = (summary.before, summary.after)
    cluster: list[Sequence[Cell]] = [
        ("GPU allocation", *(percent(usage.gpu_allocation) for usage in usages), None),
        ("machines used", *(usage.machines_used for usage in usages), summary.machines),
        ("whole GPUs free", *(usage.whole_gpus_free for usage in usages), summary.gpus),
    ]
    rows = cluster if summary.gpus else cluster[1:2]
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
        jobs, bound = rows[0].placed + rows[0].unplaced, rows[0].lower_bound
        proved = "no bound proved" if bound is None else f"best bound {number(bound)}"
        if at:
            console.print()
        console.print(plain(f"{name}: {counted(jobs, 'job')}, {proved}", "bold"))
        shown = table(_STANDING_HEADER, map(_standing_cells, rows))
        lowest = min(row.total for row in rows)
        for row, line in zip(rows, shown.rows, strict=True):
            line.style = "bold" if row.total == lowest else None
        console.print(shown)


def _standing_cells(row: Standing) -> Sequence[Cell]:
    figures = (row.machines_used, row.fragmentation, row.total, percent(row.gap, 2))
    return (row.method, row.placed, percent(row.gpu_allocation), *figures, f"{row.seconds:,.1f} s")
