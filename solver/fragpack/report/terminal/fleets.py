"""Evictions, ranks, quotas and stages, printed for people."""

from collections.abc import Sequence

from rich.console import Console

from fragpack.model import Plan, Stage
from fragpack.operating.summary import Summary
from fragpack.operating.tallies import Tally
from fragpack.report.formatting import counted, listed
from fragpack.report.plain_units import amount, quota_use
from fragpack.report.terminal.console import Cell, plain, table

_MAX_ROWS = 12


def print_evictions(console: Console, plan: Plan) -> None:
    rows = [(row.job, listed(row.makes_room_for) or None) for row in plan.evictions]
    _print_table(console, ("Evict first", "To make room for"), rows, "eviction", left=(0, 1))


def print_tallies(console: Console, summary: Summary) -> None:
    """By rank, where there are several, and by quota."""
    header = ["Started", "Of", "GPUs served", "Of"]
    header += ["Evicted", "GPUs evicted"] * bool(summary.evictions)

    def cells(row: Tally) -> list[Cell]:
        gpus = amount(row.gpus_served), amount(row.gpus_asked)
        evicted: list[Cell] = [row.evicted, amount(row.gpus_evicted)] if summary.evictions else []
        return [row.started, row.submissions, *gpus, *evicted]

    if len(summary.by_rank) > 1:
        ranks = [(str(row.rank), *cells(row)) for row in summary.by_rank]
        _print_table(console, ("Rank", *header), ranks, "rank")
    # Those that still wait for the most come first, in case the list is cut.
    by_quota = sorted(summary.by_quota, key=lambda row: row.gpus_served - row.gpus_asked)
    quotas = [(row.quota, *cells(row), quota_use(row)) for row in by_quota]
    _print_table(console, ("Quota", *header, "In use"), quotas, "quota", left=(0, len(header) + 1))


def print_stages(console: Console, stages: Sequence[Stage]) -> None:
    columns = 3 if any(stage.lower_bound is not None for stage in stages) else 2
    rows = [(stage_name(stage), stage.value, stage.lower_bound)[:columns] for stage in stages]
    _print_table(console, ("Stage", "Cost", "Bound")[:columns], rows, "stage")


def stage_name(stage: Stage) -> str:
    return f"rank {stage.rank} {stage.kind}"


def _print_table(
    console: Console,
    header: Sequence[str],
    rows: Sequence[Sequence[Cell]],
    noun: str,
    left: Sequence[int] = (0,),
) -> None:
    if rows:
        console.print()
        console.print(table(header, rows[:_MAX_ROWS], left=left))
    if len(rows) > _MAX_ROWS:
        console.print(plain(f"and {counted(len(rows) - _MAX_ROWS, f'more {noun}')}"))
