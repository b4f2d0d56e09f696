"""What a defragmentation did, and what each budget of moves buys."""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from fragpack.model.phrases import Phrases
from fragpack.operating.defrag import Defragmentation, GoalReport, Outcome
from fragpack.operating.summary import Summary
from fragpack.report.content import plain_units
from fragpack.report.content.blocks import Line, Listing, the_rest
from fragpack.report.content.plans import KEEPING, stage_columns
from fragpack.wording import amount, counted, listed, number, scores

MAX_LISTED = 20
_GAINS_AT_STAGES = {
    "unserved": "more work of rank {} served",
    "entitled": "more entitled work of rank {} served",
    "evicted": "less work of rank {} evicted",
}


def findings(result: Defragmentation) -> Iterator[Line]:
    """The gains, the goal and what is proved of it, and what blocks a drain."""
    last = result.outcomes[-1]
    falls_short = last.blockers or (last.goal and not last.goal.met)
    yield Line(_headline(result), "bold yellow" if falls_short else "bold")
    if last.goal is not None:
        yield from _goal_lines(last.goal)
    if last.moves and last.price_saved is not None:
        yield Line(_saving(last.price_saved, Phrases(result.instance.units)))
    yield from map(Line, _in_plain_units(last.summary))
    running = counted(result.movable + result.pinned, "running job")
    yield Line(
        f"{running}, {result.pinned:,} of them pinned; {len(result.instance.jobs):,} pending"
    )
    if replicas := Counter(row.service for row in last.plan.placements if row.service):
        counts = [f"{count:,} of {service}" for service, count in replicas.items()]
        yield Line(f"The plan also starts replicas: {listed(counts)}")
    yield from _drain_lines(last)


def budgets_listing(result: Defragmentation) -> Listing:
    # Without a goal, a budget of 0 would repeat the first row.
    budgets = [outcome for outcome in result.outcomes if outcome.max_moves != 0 or outcome.goal]
    rows, phrases = (result.without_moves, *budgets), Phrases(result.instance.units)
    columns = {
        "Budget": ["no limit" if row.max_moves is None else number(row.max_moves) for row in rows],
        "Moves": [number(len(row.moves)) for row in rows],
        "Placed": [_with_gain(row.placed, row.jobs_admitted) for row in rows],
        "Free GPUs": [_with_gain(row.usage.whole_gpus_free, row.gpus_freed) for row in rows],
        "Free machines": [_with_gain(row.usage.machines_free, row.machines_freed) for row in rows],
        "Fragmentation": [phrases.gpu_estimate(row.fragmentation_after) for row in rows],
    }
    if result.without_moves.usage.price is not None:
        prices = [row.usage.price or 0 for row in rows]
        columns[phrases.per_period("Price")] = [phrases.money(price, prices) for price in prices]
    columns |= stage_columns([row.plan.stages for row in rows], differing_only=True)
    columns["Total"] = scores(*(row.total for row in rows))
    note = ""
    if result.without_moves.cordoned:
        now = result.without_moves.usage_before
        free = counted(now.whole_gpus_free, "free GPU"), counted(now.machines_free, "free machine")
        note = f"Each row has the machines to drain cordoned. Now there are {' and '.join(free)}."
    return Listing.of_columns(columns, words=(), note=note)


def _with_gain(value: int, gain: int) -> str:
    return f"({gain:+,}) {value:,}" if gain else f"{value:,}"


def _saving(saved: float, phrases: Phrases) -> str:
    if not saved:
        return "The machines in use cost the same as without moves."
    change = f"{phrases.price(abs(saved))} {'less' if saved > 0 else 'more'}"
    return f"The machines in use cost {change} than without moves."


def _headline(result: Defragmentation) -> str:
    last = result.outcomes[-1]
    if last.goal is not None:
        return _goal_headline(last.goal, len(last.moves))
    if blocked := {blocker.machine for blocker in last.blockers}:
        done = f"{len(last.drained):,} of {len(last.drained) + len(blocked):,} drained"
        return f"Drain not complete: {done}, with {counted(len(last.moves), 'move')}"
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
    if gain := _gain_at_a_stage(result):
        gains.append(gain)
    estimate = Phrases(result.instance.units).gpu_estimate
    before, after = last.fragmentation_before, last.fragmentation_after
    if estimate(before) != estimate(after):
        gains.append(f"fragmentation from {estimate(before, bare=True)} to {estimate(after)}")
    total = "total from " + " to ".join(scores(result.without_moves.total, last.total))
    return f"{counted(len(last.moves), 'move')}: {', '.join(gains) or total}"


def _gain_at_a_stage(result: Defragmentation) -> str:
    """The first stage that differs decides between plans, even where the total rises."""
    for before, after in zip(result.without_moves.plan.stages, result.plan.stages, strict=True):
        if not all(map(math.isclose, before.levels, after.levels)):
            is_gain = after.levels < before.levels
            return _GAINS_AT_STAGES[after.kind].format(after.rank) if is_gain else ""
    return ""


def _in_plain_units(summary: Summary) -> list[str]:
    before = f"{summary.before.machines_used:,} now"
    if summary.before.price is not None:
        before += f", priced at {Phrases(summary.units).price(summary.before.price)}"
    lines = [f"{plain_units.headline(summary)} ({before})"]
    if summary.evictions:
        jobs = counted(summary.evictions, "job")
        if summary.claims and (reclaims := len(summary.claims.reclaims)):
            lines.append(f"First, {jobs} must be evicted, {reclaims:,} for entitled jobs.")
        else:
            lines.append(f"First, {jobs} of lower rank must be evicted.")
    # The last two are about the whole plan; any before them are about single stages.
    return lines + plain_units.guarantees(summary)[-2:]


def _goal_headline(goal: GoalReport, moves: int) -> str:
    noun, verb = ("job", "admitted") if goal.kind == "admit" else ("machine", "freed")
    done = f"{counted(goal.wanted, noun)} {verb} with {counted(moves, 'move')}"
    return f"Goal met: {done}" if goal.met else f"Goal not met: {goal.reached:,} of {done}"


def _goal_lines(goal: GoalReport) -> Iterator[Line]:
    cost, least = amount(goal.move_cost), goal.least_move_cost
    if goal.proved and goal.move_cost:
        nearer = "" if goal.met else "comes nearer, or "
        verdict = f"Proved: no plan {nearer}does it for a move cost under {cost}."
    elif goal.proved:
        verdict = "Proved: no plan " + ("does it for less." if goal.met else "comes nearer.")
    elif goal.reachable > goal.reached:
        verdict = f"Not proved: some plan may reach {goal.reachable:,}."
    else:
        bound = f"the least is {amount(least)} or more" if least else "less may do"
        verdict = f"Not proved: the moves cost {cost}, and {bound}."
    yield Line(verdict)
    for obstacle in goal.obstacles[:MAX_LISTED]:
        subject = f"{obstacle.job} ({obstacle.reason})" if obstacle.job else obstacle.reason
        yield Line(f"{subject}: {obstacle.detail}", "yellow", indented=True)
    if (more := len(goal.obstacles) - MAX_LISTED) > 0:
        yield Line(the_rest(more), indented=True)


def _why_none(result: Defragmentation) -> str:
    last = result.outcomes[-1]
    if last.drained:
        return "nothing runs on the machines to drain"
    if not result.movable:
        return "no running job may move"
    if last.max_moves == 0:
        return "the budget is 0"
    if last.plan.status == "optimal":
        return f"none would pay in {KEEPING}" if last.plan.reservations else "none would pay"
    more = "; a longer --time-limit may" if last.plan.stop_reason == "time_limit" else ""
    return f"the search found none that pays{more}"


def _drain_lines(outcome: Outcome) -> Iterator[Line]:
    if outcome.drained:
        yield Line(f"Drained: {', '.join(outcome.drained)}", "green")
    by_machine = sorted(outcome.blockers, key=lambda blocker: blocker.machine)
    for machine, blockers in groupby(by_machine, lambda blocker: blocker.machine):
        yield Line(f"Not drained: {machine}", "yellow")
        for blocker in blockers:
            yield Line(f"{blocker.job} ({blocker.reason}): {blocker.detail}", indented=True)
