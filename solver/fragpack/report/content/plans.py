"""The sentences and tables of a plan, and of plans side by side."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

from fragpack.model import Stage, Unplaced
from fragpack.model.phrases import Phrases
from fragpack.operating.compare import Standing
from fragpack.operating.shape_summary import ChosenShape
from fragpack.operating.summary import Summary
from fragpack.report.content.blocks import Listing
from fragpack.report.formatting import percent
from fragpack.wording import amount, joined, number, scores

_STOPS = {
    "time_limit": "stopped at the time limit",
    "work_limit": "stopped at the work limit",
    "gap_limit": "stopped at the gap limit",
    "too_large": "the model is too large for the time limit, so try --method auto",
    "interrupted": "interrupted",
    "cancelled": "cancelled",
    "failed": "part of the search failed",
}
_MAX_STAGES = 4
_MAX_TEAMS = 4
_BEFORE_GUARANTOR = "(?<=the guarantee of )"
# A name as `repr` quotes it.
_GUARANTOR = re.compile(_BEFORE_GUARANTOR + r"""(['"])(?:\\.|(?!\1)[^\\])*\1""")
KEEPING = "plans that keep the reservations"


class JobsByCause(NamedTuple):
    """Jobs that are left out, or not in their first shape, with the same explanation."""

    detail: str
    jobs: list[str]


class JobsByReason(NamedTuple):
    reason: str
    jobs: int
    causes: list[JobsByCause]


def by_reason(rows: Iterable[Unplaced | ChosenShape], by_team: bool = False) -> list[JobsByReason]:
    """The most common reason first, and within it the most common cause.

    Unless `by_team`, causes that differ only in whose guarantee they name are one.
    """
    found: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        found[reason_text(row.reason)][row.detail].append(row.job)
    reasons = []
    for reason, by_detail in found.items():
        causes = [JobsByCause(detail, jobs) for detail, jobs in by_detail.items()]
        causes = causes if by_team else _across_teams(causes)
        causes.sort(key=lambda cause: -len(cause.jobs))
        reasons.append(JobsByReason(reason, sum(map(len, by_detail.values())), causes))
    return sorted(reasons, key=lambda reason: -reason.jobs)


def _across_teams(causes: Iterable[JobsByCause]) -> list[JobsByCause]:
    alike: dict[tuple[str, ...], dict[str, list[str]]] = defaultdict(dict)
    for detail, jobs in causes:
        team = found[0] if (found := _GUARANTOR.search(detail)) else ""
        around = re.split(_BEFORE_GUARANTOR + re.escape(team), detail) if team else [detail]
        alike[tuple(around)][team] = jobs
    merged = []
    for parts, by_team in alike.items():
        teams = list(by_team)
        if len(teams) > _MAX_TEAMS:
            teams[_MAX_TEAMS - 1 :] = [f"one of {len(teams) - _MAX_TEAMS + 1:,} others"]
        merged.append(JobsByCause(joined(teams, "or").join(parts), list(chain(*by_team.values()))))
    return merged


def cause_by_shape(detail: str) -> list[str]:
    """The parts of "in shape 0: ...; in shapes 1, 2: ...". Any other cause has one."""
    if not detail.startswith("in shape"):
        return [detail]
    return re.split(r"; (?=in shapes? \d|and [\d,]+ more$)", detail)


def spot_text(machine: str, slots: Sequence[int], starts: Sequence[int] | None) -> str:
    """Such as "n1 [0, 1]", or on a cut card "n1 [0] at slice 4"."""
    text = f"{machine} {list(slots)}" if slots else machine
    if not starts:
        return text
    return f"{text} at slice{'s' * (len(starts) > 1)} {', '.join(map(str, starts))}"


def reason_text(code: str) -> str:
    """Such as "short of CPU" for `short_of_cpu`."""
    spellings = {"cpu": "CPU", "gpu": "GPU", "gpus": "GPUs"}
    return " ".join(spellings.get(word, word) for word in code.split("_")) or "no reason given"


def total_and_bound(summary: Summary) -> str:
    total, bound = scores(summary.objective.total, summary.lower_bound)
    if summary.lower_bound is None:
        return f"Total {total}, no bound proved"
    among = f" for {KEEPING}" if summary.reservations else ""
    return f"Total {total}, bound {bound}{among}, gap {percent(summary.gap, 2)}"


def search_outcome(summary: Summary) -> str:
    """Such as "feasible; found by greedy (1.3 s)"."""
    conditional = summary.reservations and summary.status == "optimal"
    parts = [f"optimal among {KEEPING}" if conditional else summary.status]
    if summary.found_by:
        parts.append(f"found by {summary.found_by}")
    if stop := _STOPS.get(summary.stop_reason):
        parts.append(stop)
    return "; ".join(parts) + (f" ({summary.seconds:,.1f} s)" if summary.seconds else "")


def stage_name(stage: Stage) -> str:
    return f"rank {stage.rank} {stage.kind}"


def stages_listing(stages: Sequence[Stage]) -> Listing:
    figures = [scores(stage.value, stage.lower_bound) for stage in stages]
    columns = {
        "Stage": [stage_name(stage) for stage in stages],
        "Cost": [cost for cost, _ in figures],
    }
    if any(stage.lower_bound is not None for stage in stages):
        columns["Bound"] = [bound for _, bound in figures]
    return Listing.of_columns(columns)


def stage_columns(
    stages_by_plan: Sequence[Sequence[Stage]], differing_only: bool
) -> dict[str, list[str]]:
    """The costs of the first few stages, with a row for each plan."""
    shown = [
        each
        for each in zip(*stages_by_plan, strict=True)
        if not differing_only or len({stage.value for stage in each}) > 1
    ]
    return {
        stage_name(each[0]).capitalize(): scores(*(stage.value for stage in each))
        for each in shown[:_MAX_STAGES]
    }


def standings_listing(
    rows: Sequence[Standing], title: str, winners: Sequence[str], phrases: Phrases
) -> Listing:
    """`title` heads the column of the plans' names."""
    columns = {title: [row.method for row in rows]}
    has_services = rows[0].services_met is not None
    if counts_jobs := rows[0].placed or rows[0].unplaced or not has_services:
        columns["Placed"] = [number(row.placed) for row in rows]
    if rows[0].in_later_shapes is not None:
        columns["Later shape"] = [number(row.in_later_shapes) for row in rows]
    if has_services:
        columns["Services met"] = [number(row.services_met) for row in rows]
        columns["Replicas"] = [number(row.replicas) for row in rows]
    if rows[0].gpu_allocation is not None:
        if counts_jobs:
            columns["GPUs served"] = [amount(row.gpus_served) for row in rows]
        if rows[0].entitled_gpus_served is not None:
            columns["Of them entitled"] = [amount(row.entitled_gpus_served or 0) for row in rows]
        columns["Stranded"] = [amount(row.gpus_stranded) for row in rows]
    columns["Machines"] = [number(row.machines_used) for row in rows]
    if rows[0].price is not None:
        prices = [row.price or 0 for row in rows]
        columns[phrases.per_period("Price")] = [phrases.money(price, prices) for price in prices]
    if any(row.evictions for row in rows):
        columns["Evicted"] = [number(row.evictions) for row in rows]
    if any(row.moves for row in rows):
        columns["Moves"] = [number(row.moves) for row in rows]
    if any(row.reservations for row in rows):
        columns["Reservations"] = [number(row.reservations) for row in rows]
    count, note = len(rows[0].stages), ""
    if count > _MAX_STAGES:
        note = f"Of {count:,} stages, only the first in which the plans differ are shown."
    columns |= stage_columns([row.stages for row in rows], differing_only=count > _MAX_STAGES)
    columns["Total"] = scores(*(row.total for row in rows))
    columns["Gap"] = [percent(row.gap, 2) for row in rows]
    columns["Time"] = [f"{row.seconds:,.1f} s" for row in rows]
    best = [at for at, row in enumerate(rows) if row.method in winners]
    return Listing.of_columns(columns, best=best, note=note)


def verdict(winners: Sequence[str], measure: str) -> str:
    """Such as "The best is auto, with the lowest total." Empty without a winner."""
    if not winners:
        return ""
    start = "The best is" if len(winners) == 1 else "Equally best are"
    return f"{start} {joined(winners, 'and')}, with {measure}."


def plans_measure(has_stages: bool, has_reservations: bool = False) -> str:
    among = f" of the {KEEPING}" if has_reservations else ""
    return measure_after_stages(f"the lowest total{among}", has_stages)


def measure_after_stages(measure: str, has_stages: bool) -> str:
    return f"the least loss at each stage in turn, and then {measure}" if has_stages else measure
