"""A defragmentation, printed for people."""

from itertools import groupby

from rich.console import Console

from fragpack.operating.defrag import Defragmentation, GoalReport, Outcome
from fragpack.operating.summary import Summary
from fragpack.report import plain_units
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
    _print_goal(console, last)
    for line in _in_plain_units(last.summary):
        console.print(plain(line))
    running = counted(result.movable + result.pinned, "running job")
    pending = f"{len(result.instance.jobs):,} pending"
    console.print(f"{running}, {result.pinned:,} of them pinned; {pending}")
    _print_drain(console, last)
    outcomes = [result.without_moves, *(r for r in result.outcomes if r.max_moves != 0 or r.goal)]
    console.print()
    console.print(table(_HEADER, map(_cells, outcomes), left=()))
    if with_moves:
        _print_moves(console, result)


def _headline(result: Defragmentation) -> str:
    last = result.outcomes[-1]
    if last.goal is not None:
        return _goal_headline(last.goal, len(last.moves))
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


def _in_plain_units(summary: Summary) -> list[str]:
    before = f"{summary.before.machines_used:,} now"
    if summary.before.price is not None:
        before += f", priced at {plain_units.amount(summary.before.price)}"
    lines = [f"{plain_units.headline(summary)} ({before})"]
    if summary.evictions:
        lines.append(f"First, {counted(summary.evictions, 'job')} of lower rank must be evicted.")
    return lines + plain_units.guarantees(summary)[-2:]


def _goal_headline(goal: GoalReport, moves: int) -> str:
    noun, verb = ("job", "admitted") if goal.kind == "admit" else ("machine", "freed")
    done = f"{counted(goal.wanted, noun)} {verb} with {counted(moves, 'move')}"
    return f"Goal met: {done}" if goal.met else f"Goal not met: {goal.reached:,} of {done}"


def _print_goal(console: Console, outcome: Outcome) -> None:
    if (goal := outcome.goal) is None:
        return
    cost, least = plain_units.amount(goal.move_cost), goal.least_move_cost
    if goal.proved and goal.move_cost:
        nearer = "" if goal.met else "comes nearer, or "
        verdict = f"Proved: no plan {nearer}does it for a move cost under {cost}."
    elif goal.proved:
        verdict = "Proved: no plan " + ("does it for less." if goal.met else "comes nearer.")
    elif goal.reachable > goal.reached:
        verdict = f"Not proved: some plan may reach {goal.reachable:,}."
    else:
        bound = f"the least is {plain_units.amount(least)} or more" if least else "less may do"
        verdict = f"Not proved: the moves cost {cost}, and {bound}."
    console.print(plain(verdict))
    for obstacle in goal.obstacles[:_MAX_LISTED]:
        subject = f"{obstacle.job} ({obstacle.reason})" if obstacle.job else obstacle.reason
        console.print(plain(f"  {subject}: {obstacle.detail}", "yellow"))
    if (more := len(goal.obstacles) - _MAX_LISTED) > 0:
        console.print(f"  and {more:,} more, which --json lists")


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
