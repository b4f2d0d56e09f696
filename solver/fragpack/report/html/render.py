"""Filling the page's templates. They lay figures out; whatever is computed is computed here."""

import base64
from collections.abc import Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from fragpack.model import COMPONENTS
from fragpack.operating.compare import standings
from fragpack.operating.inspection import CAUSES
from fragpack.report import sentences
from fragpack.report.formatting import counted, number, percent, printable
from fragpack.report.html.map_data import map_data
from fragpack.report.occupancy import STATE_COLOURS, STATE_NAMES
from fragpack.report.plots.canvas import Plot
from fragpack.report.plots.choice import plots_of, variant_name
from fragpack.report.result_kinds import Subject
from fragpack.report.review import Review
from fragpack.simulation.replay.results import Replay
from fragpack.simulation.sweep.results import Sweep


def page_html(subjects: Sequence[Subject], title: str | None) -> str:
    parts = [_part(subject) for subject in subjects]
    kind = "Comparison" if len(parts) != 1 else parts[0]["kind"]
    names = [subject.title for subject in subjects if isinstance(subject, Review)]
    title = title or (names[0] if len(names) == 1 else "")
    return _environment().get_template("page.html").render(parts=parts, kind=kind, title=title)


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("fragpack.report.html"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_printable_unless_markup,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters |= {
        "number": number,
        "percent": percent,
        "counted": counted,
        "image": _data_url,
        "variant_name": variant_name,
    }
    environment.globals |= {
        "CAUSES": CAUSES,
        "COMPONENTS": COMPONENTS,
        "STATE_COLOURS": STATE_COLOURS,
        "STATE_NAMES": STATE_NAMES,
        "sentences": sentences,
    }
    return environment


def _printable_unless_markup(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _data_url(plot: Plot) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(plot.svg().encode()).decode()


def _part(subject: Subject) -> dict[str, Any]:
    plots = plots_of(subject)
    if isinstance(subject, Review):
        return _review_part(subject) | {"plots": plots[subject.title]}
    if isinstance(subject, Sweep):
        return {"template": "sweep.html", "kind": "Sweep", "sweep": subject, "plots": plots}
    return _replays_part(subject) | {"plots": plots[""]}


def _review_part(review: Review) -> dict[str, Any]:
    instance = review.instance
    tidies = review.plan.moves or (instance.running and not instance.jobs)
    return {
        "template": "plans.html",
        "kind": "Defragmentation" if tidies else "Placement",
        "review": review,
        "standings": standings(review.title, instance, review.plans),
        "running": {job.id: job for job in instance.running},
        "map": map_data(instance, review.states, review.best),
    }


def _replays_part(replays: list[Replay]) -> dict[str, Any]:
    best = max(replays, key=lambda replay: replay.allocation)
    # Seeds shuffle and pad the jobs, so only the runs of one seed share an instance.
    plans = {r.method: r.plan for r in replays if r.plan and r.instance == best.instance}
    drawn = map_data(best.instance, plans, best.method) if best.instance and best.plan else None
    return {
        "template": "replays.html",
        "kind": "Replay",
        "replays": replays,
        "best": best,
        "map": drawn,
    }
