"""The rows and sentences that the terminal and the page share."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from fragpack.model import COMPONENTS, Objective, Plan, Weights
from fragpack.operating.summary import Summary
from fragpack.report.formatting import number

_STOPS = {
    "time_limit": "stopped at the time limit",
    "work_limit": "stopped at the work limit",
    "gap_limit": "stopped at the gap limit",
    "too_large": "the model is too large for the time limit, so try --method auto",
    "interrupted": "interrupted",
    "cancelled": "cancelled",
    "failed": "part of the search failed",
}


class Reason(NamedTuple):
    """The jobs that were left out for one reason, and the explanation for the first of them."""

    reason: str
    jobs: list[str]
    detail: str


def unplaced_by_reason(plan: Plan) -> list[Reason]:
    """The most common reason first."""
    groups = defaultdict(list)
    for row in plan.unplaced:
        groups[reason_text(row.reason)].append(row)
    reasons = (
        Reason(reason, [row.job for row in rows], rows[0].detail) for reason, rows in groups.items()
    )
    return sorted(reasons, key=lambda reason: -len(reason.jobs))


def spot_text(machine: str, slots: Sequence[int]) -> str:
    """Such as "n1 [0, 1]"."""
    return f"{machine} {list(slots)}" if slots else machine


def reason_text(code: str) -> str:
    """Such as "short of CPU" for `short_of_cpu`."""
    words = (word.upper() if word in ("cpu", "gpu", "gpus") else word for word in code.split("_"))
    return " ".join(words).replace("GPUS", "GPUs") or "no reason given"


def outcome(summary: Summary) -> str:
    """Such as "feasible; found by greedy (1.3 s)"."""
    parts = [summary.status]
    if summary.found_by:
        parts.append(f"found by {summary.found_by}")
    if stop := _STOPS.get(summary.stop_reason):
        parts.append(stop)
    return "; ".join(parts) + (f" ({summary.seconds:,.1f} s)" if summary.seconds else "")


def component_rows(weights: Weights, *objectives: Objective) -> list[list[str]]:
    """Each component's weight, its value in each objective, and its weighted value in the last."""
    rows = []
    for name in COMPONENTS:
        weight, values = getattr(weights, name), [getattr(each, name) for each in objectives]
        rows.append([name, *map(number, (weight, *values, weight * values[-1]))])
    return rows
