"""A plan's sentences and tables."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from fragpack.model import Plan, Stage
from fragpack.operating.summary import Summary
from fragpack.report.content.blocks import Listing
from fragpack.report.formatting import number, percent

_STOPS = {
    "time_limit": "stopped at the time limit",
    "work_limit": "stopped at the work limit",
    "gap_limit": "stopped at the gap limit",
    "too_large": "the model is too large for the time limit, so try --method auto",
    "interrupted": "interrupted",
    "cancelled": "cancelled",
    "failed": "part of the search failed",
}


class Cause(NamedTuple):
    """Jobs that are left out with the same explanation."""

    detail: str
    jobs: list[str]


class Reason(NamedTuple):
    reason: str
    jobs: int
    causes: list[Cause]


def unplaced_by_reason(plan: Plan) -> list[Reason]:
    """The most common reason first, and within it the most common cause."""
    found: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for row in plan.unplaced:
        found[reason_text(row.reason)][row.detail].append(row.job)
    reasons = []
    for reason, by_detail in found.items():
        causes = sorted((Cause(*pair) for pair in by_detail.items()), key=lambda c: -len(c.jobs))
        reasons.append(Reason(reason, sum(map(len, by_detail.values())), causes))
    return sorted(reasons, key=lambda reason: -reason.jobs)


def spot_text(machine: str, slots: Sequence[int]) -> str:
    """Such as "n1 [0, 1]"."""
    return f"{machine} {list(slots)}" if slots else machine


def reason_text(code: str) -> str:
    """Such as "short of CPU" for `short_of_cpu`."""
    words = (word.upper() if word in ("cpu", "gpu", "gpus") else word for word in code.split("_"))
    return " ".join(words).replace("GPUS", "GPUs") or "no reason given"


def total_and_bound(summary: Summary) -> str:
    bound = f"bound {number(summary.lower_bound)}, gap {percent(summary.gap, 2)}"
    proved = "no bound proved" if summary.lower_bound is None else bound
    return f"Total {number(summary.objective.total)}, {proved}"


def outcome(summary: Summary) -> str:
    """Such as "feasible; found by greedy (1.3 s)"."""
    parts = [summary.status]
    if summary.found_by:
        parts.append(f"found by {summary.found_by}")
    if stop := _STOPS.get(summary.stop_reason):
        parts.append(stop)
    return "; ".join(parts) + (f" ({summary.seconds:,.1f} s)" if summary.seconds else "")


def stage_name(stage: Stage) -> str:
    return f"rank {stage.rank} {stage.kind}"


def stages_listing(stages: Sequence[Stage]) -> Listing:
    columns = {
        "Stage": [stage_name(stage) for stage in stages],
        "Cost": [number(stage.value) for stage in stages],
    }
    if any(stage.lower_bound is not None for stage in stages):
        columns["Bound"] = [number(stage.lower_bound) for stage in stages]
    return Listing.of_columns(columns)
