"""A plan as a notebook shows it."""

from html import escape
from typing import TYPE_CHECKING, Any

from fragpack.model.fields import Record
from fragpack.model.phrases import Phrases
from fragpack.wording import counted, score

if TYPE_CHECKING:
    from fragpack.model.plan import Plan

_MAX_SHOWN = 20
_LISTS = (
    "stages",
    "evictions",
    "moves",
    "placements",
    "unplaced",
    "fallbacks",
    "shortfalls",
    "reservations",
)


def plan_html(plan: "Plan") -> str:
    """The outcome, the components, and the first rows of each list."""
    gap = "" if plan.gap is None else f", gap {plan.gap:.2%}"
    title = (
        f"{plan.status.capitalize()} plan: {_counts(plan)}, total {_shown(plan.objective.total)}"
    )
    title += gap
    if plan.reservations and (plan.status == "optimal" or gap):
        title += ", among plans that keep its reservations"
    components = [
        {"component": name, "weight": weight, "value": getattr(plan.objective, name)}
        for name, weight in plan.weights
        if name not in ("price", "preference") or weight or getattr(plan.objective, name)
    ]
    lists = "".join(
        f"<details><summary>{name}: {len(rows):,}"
        f"{f', the first {_MAX_SHOWN}' if len(rows) > _MAX_SHOWN else ''}</summary>"
        f"{_html_table([_cells(row) for row in rows[:_MAX_SHOWN]])}</details>"
        for name in _LISTS
        if (rows := getattr(plan, name))
    )
    # The classes keep MathJax from reading names that hold a dollar sign.
    opening = '<div class="tex2jax_ignore mathjax_ignore">'
    return f"{opening}<b>{title}</b>{_html_table(components)}{lists}</div>"


def _counts(plan: "Plan") -> str:
    of_jobs = [row for row in plan.placements if not row.service]
    replicas, unplaced = len(plan.placements) - len(of_jobs), len(plan.unplaced)
    if any(row.shape is not None for row in of_jobs):
        # Without the instance, the members of one job cannot be told from copies of it.
        parts = [f"{counted(len(of_jobs), 'placement')}, {counted(unplaced, 'job')} unplaced"]
    elif of_jobs or unplaced or not (replicas or plan.shortfalls):
        parts = [f"{len(of_jobs):,} of {len(of_jobs) + unplaced:,} jobs placed"]
    else:
        parts = []
    others = {
        f"{counted(len(plan.fallbacks), 'job')} in a later shape": plan.fallbacks,
        counted(replicas, "new replica"): replicas,
        f"{counted(len(plan.shortfalls), 'service')} short": plan.shortfalls,
    }
    return ", ".join(parts + [text for text, any_of_them in others.items() if any_of_them])


def _cells(row: Record) -> dict[str, Any]:
    """A plan does not know its units, but a date can be told by its size."""
    cells = dict(row)
    if "start" in cells:
        cells["start"] = Phrases(now=cells["start"]).stamp(cells["start"])
    return cells


def _shown(value: Any) -> str:
    if isinstance(value, float):
        return score(value)
    return "-" if value is None else escape(str(value))


def _html_table(rows: list[dict[str, Any]]) -> str:
    names = [
        name
        for name in rows[0]
        if name not in ("shape", "service") or any(row[name] is not None for row in rows)
    ]
    header = "".join(f"<th>{name}</th>" for name in names)
    lines = ("".join(f"<td>{_shown(row[name])}</td>" for name in names) for row in rows)
    return f"<table><tr>{header}</tr>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>"
