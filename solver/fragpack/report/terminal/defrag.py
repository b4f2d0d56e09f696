"""A defragmentation, printed for people."""

from itertools import groupby

from rich.console import Console

from fragpack.operating.defrag import Defragmentation, Outcome
from fragpack.report.formatting import counted, number
from fragpack.report.sentences import spot_text
from fragpack.report.terminal.console import Cell, plain, table

_MAX_LISTED = 20
_HEADER = ("Budget", "Moves", "Placed", "Free GPUs", "Free machines", "Fragmentation", "Total")


def print_defragmentation(
    console: Console, result: Defragmentation, *, with_moves: bool = True
) -> None:
    """The page shows all this too, but lists the moves itself."""
    last = result.outcomes[-1]
    console.print(plain(_headline(result), "bold"))
    running = counted(result.movable + result.pinned, "running job")
    pending = f"{len(result.instance.jobs):,} pending"
    console.print(f"{running}, {result.pinned:,} of them pinned; {pending}")
    _print_drain(console, last)
    outcomes = [result.without_moves, *(row for row in result.outcomes if row.max_moves != 0)]
    console.print()
    console.print(table(_HEADER, map(_cells, outcomes), left=()))
    if with_moves:
        _print_moves(console, result)


def _headline(result: Defragmentation) -> str:
    last = result.outcomes[-1]
    if not last.moves:
        return f"No moves: {_why_none(result)}"
    gains = [
        f"{counted(count, noun)} {verb}"
        for count, noun, verb in (
            (len(last.drained), "machine", "drained"),
            (last.jobs_admitted, "job", "admitted"),
            (last.gpus_freed, "whole GPU", "freed"),
            (last.machines_freed, "machine", "freed"),
        )
        if count > 0
    ]
    before, after = number(last.fragmentation_before), number(last.fragmentation_after)
    if before != after:
        gains.append(f"fragmentation from {before} to {after}")
    total = f"total from {number(result.without_moves.total)} to {number(last.total)}"
    return f"{counted(len(last.moves), 'move')}: {', '.join(gains) or total}"


def _why_none(result: Defragmentation) -> str:
    last = result.outcomes[-1]
    if last.blockers:
        return "the drain is blocked"
    if last.drained:
        return "nothing runs on the machines to drain"
    if not result.movable:
        return "no running job may move"
    if last.max_moves == 0:
        return "the budget is 0"
    if last.plan.status == "optimal":
        return "none would pay"
    more = "; a longer --time-limit may" if last.plan.stop_reason == "time_limit" else ""
    return f"the search found none that pays{more}"


def _cells(outcome: Outcome) -> list[Cell]:
    def with_gain(value: int, gain: int) -> str:
        return f"({gain:+,}) {value:,}" if gain else f"{value:,}"

    return [
        "no limit" if outcome.max_moves is None else outcome.max_moves,
        len(outcome.moves),
        with_gain(outcome.placed, outcome.jobs_admitted),
        with_gain(outcome.usage.whole_gpus_free, outcome.gpus_freed),
        with_gain(outcome.usage.machines_free, outcome.machines_freed),
        outcome.fragmentation_after,
        outcome.total,
    ]


def _print_drain(console: Console, outcome: Outcome) -> None:
    if outcome.drained:
        console.print(plain(f"Drained: {', '.join(outcome.drained)}", "green"))
    for machine, blockers in groupby(
        sorted(outcome.blockers, key=lambda blocker: blocker.machine), lambda b: b.machine
    ):
        console.print(plain(f"Not drained: {machine}", "yellow"))
        for blocker in blockers:
            console.print(plain(f"  {blocker.job} ({blocker.reason}): {blocker.detail}"))


def _print_moves(console: Console, result: Defragmentation) -> None:
    if not (moves := result.plan.moves):
        return
    home = {job.id: spot_text(job.machine, job.slots) for job in result.instance.running}
    rows = [(m.job, home[m.job], spot_text(m.machine, m.slots)) for m in moves[:_MAX_LISTED]]
    console.print()
    console.print(table(("Move, in order", "From", "To"), rows, left=(0, 1, 2)))
    if len(moves) > _MAX_LISTED:
        console.print(f"and {len(moves) - _MAX_LISTED:,} more, which the plan and --json list")
