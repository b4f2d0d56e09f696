"""A plan as a notebook shows it."""

from html import escape
from typing import TYPE_CHECKING, Any

from fragpack.model.fields import Record
from fragpack.model.phrases import Phrases
from fragpack.wording import score

if TYPE_CHECKING:
    from fragpack.model.plan import Plan

_MAX_SHOWN = 20


def plan_html(plan: "Plan") -> str:
    """The outcome, the components, and the first rows of each list."""
    jobs = len(plan.placements) + len(plan.unplaced)
    gap = "" if plan.gap is None else f", gap {plan.gap:.2%}"
    title = (
        f"{plan.status.capitalize()} plan: {len(plan.placements):,} of {jobs:,} jobs placed, "
        f"total {_shown(plan.objective.total)}{gap}"
    )
    if plan.reservations and (plan.status == "optimal" or gap):
        title += ", among plans that keep its reservations"
    components = [
        {"component": name, "weight": weight, "value": getattr(plan.objective, name)}
        for name, weight in plan.weights
        if name != "price" or weight or plan.objective.price
    ]
    lists = "".join(
        f"<details><summary>{name}: {len(rows):,}"
        f"{f', the first {_MAX_SHOWN}' if len(rows) > _MAX_SHOWN else ''}</summary>"
        f"{_html_table([_cells(row) for row in rows[:_MAX_SHOWN]])}</details>"
        for name in ("stages", "evictions", "moves", "placements", "unplaced", "reservations")
        if (rows := getattr(plan, name))
    )
    # The classes keep MathJax from reading names that hold a dollar sign.
    opening = '<div class="tex2jax_ignore mathjax_ignore">'
    return f"{opening}<b>{title}</b>{_html_table(components)}{lists}</div>"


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
    header = "".join(f"<th>{name}</th>" for name in rows[0])
    lines = ("".join(f"<td>{_shown(value)}</td>" for value in row.values()) for row in rows)
    return f"<table><tr>{header}</tr>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>"
