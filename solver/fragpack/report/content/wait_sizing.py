"""A sizing for a history, in a planner's words: what is simulated, proved and assumed."""

from fragpack.report.content import sizing
from fragpack.report.content.blocks import Listing
from fragpack.report.content.idleness import in_time_text, likeness_text, share_text, within
from fragpack.report.content.job_sizes import sizes_listing
from fragpack.report.formatting import percent
from fragpack.sizing.history.results import TriedPurchase, WaitSizing
from fragpack.wording import counted

_COUNTED = {"jobs": "jobs", "gpus": "the jobs' GPUs"}


def target_text(result: WaitSizing) -> str:
    target = result.target
    wait = within(target.wait, sizing.phrases_of(result))
    return f"{100 * target.share:.6g}% of {_COUNTED[target.by]} start {wait}"


def headline(result: WaitSizing) -> str:
    bought = sizing.headline(result)
    if result.status == "missed":
        outcome = "The target is missed. Nearest to it"
        if result.stop_reason != "finished" and not result.growth:
            outcome = "The search was stopped before it met the target. Nearest so far"
        return f"{outcome}: {bought[0].lower()}{bought[1:]}"
    return f"{bought}, so that {target_text(result)}"


def findings(result: WaitSizing) -> list[str]:
    phrases, replay = sizing.phrases_of(result), result.replay
    owned = f" with {counted(result.owned, 'owned machine')}" if result.owned else ""
    rejected = f"{replay.rejected:,} can never start" if replay.rejected else "none is rejected"
    simulated = (
        f"Simulated by {result.method}{owned}, over {counted(replay.arrived, 'job')}: "
        f"{in_time_text(replay, phrases)}, and {rejected}."
    )
    missed = [f"The target was that {target_text(result)}, and all start in the end."]
    return [
        *missed * (result.status == "missed"),
        *result.obstacles,
        simulated,
        *_large_jobs(result),
        *_proved(result),
        *sizing.racks(result),
    ]


def _large_jobs(result: WaitSizing) -> list[str]:
    in_time, target = result.replay.in_time, result.target
    if target.by == "gpus" or not in_time or not in_time.gpus < target.share <= in_time.jobs:
        return []
    return ["Large jobs wait more than small ones; --by gpus holds their GPUs to the share."]


def _proved(result: WaitSizing) -> list[str]:
    if not result.buy:
        return []
    if result.lower_bound >= result.cost:
        return ["No purchase that does as well costs less, under any scheduler: that is proved."]
    tried = f"Of {counted(len(result.trials), 'purchase')} replayed, none cheaper does as well."
    if not result.lower_bound:
        return [f"{tried} No least cost is proved."]
    least = sizing.money(result.lower_bound, result, down=True)
    least = sizing.phrases_of(result).per_period(least)
    return [f"{tried} Proved: even a scheduler that knew the future would need {least}."]


def frontier(result: WaitSizing) -> list[TriedPurchase]:
    """The trials that serve better than every cheaper one, with the one that is chosen."""
    found: list[TriedPurchase] = []
    for trial in result.trials:
        is_better = all(
            trial.share > each.share or trial.rejected < each.rejected for each in found
        )
        found += [trial] if is_better or trial.buy == result.buy else []
    return found


def trials_listing(result: WaitSizing) -> Listing:
    trials, title = frontier(result), sizing.phrases_of(result).per_period("Cost")
    columns = {
        "Purchase": [sizing.order_text(trial.buy) for trial in trials],
        title: [sizing.money(trial.cost, result) for trial in trials],
        "In time": [share_text(trial.share) for trial in trials],
    }
    if any(trial.rejected for trial in trials):
        columns["Rejected"] = [f"{trial.rejected:,}" for trial in trials]
    chosen = [at for at, trial in enumerate(trials) if trial.buy == result.buy]
    return Listing.of_columns(columns, best=chosen)


def waits_listing(result: WaitSizing) -> Listing:
    return sizes_listing({result.method: result.replay.sizes}, sizing.phrases_of(result))


def assumptions(result: WaitSizing) -> list[str]:
    phrases, replay, jobs = sizing.phrases_of(result), result.replay, result.instance.jobs
    start, end = replay.period or (0.0, 0.0)
    told = "estimate" if any(job.estimate for job in jobs) else "true duration"
    found = [
        f"The future is like this history: {counted(replay.arrived, 'job')} that arrive from "
        f"{phrases.moment(start)} to {phrases.moment(end)}, however long they wait.",
        f"The method {result.method} schedules the cluster, and is told each job's {told}.",
        "A job runs equally long on every machine that it accepts, and no machine fails.",
        "Owned machines are free, and only the catalogue's prices count.",
        f"The cluster starts {'as the instance has it' if result.instance.running else 'empty'}, "
        f"and its GPUs are then {percent(replay.allocation)} allocated on average.",
    ]
    if result.growth:
        found.append("Growth adds copies of past jobs, each at the arrival of another.")
    if likeness := likeness_text(replay, phrases):
        found.append(f"On this purchase, and beside the history: {likeness}.")
    return found
