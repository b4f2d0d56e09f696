"""Filling the page's templates. They lay figures out, and compute none."""

import base64
from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from fragpack.model import COMPONENTS
from fragpack.operating.inspection import CAUSES
from fragpack.report.content import plain_units, plans, replays, sizing, sweeps
from fragpack.report.content.clock import TIME_UNIT
from fragpack.report.content.standings import standings_listing
from fragpack.report.formatting import amount, gpus, number, percent, printable
from fragpack.report.html.pages import part_of
from fragpack.report.occupancy import STATE_COLOURS
from fragpack.report.plots.canvas import Plot
from fragpack.report.plots.choice import plots_of
from fragpack.report.ranking import plans_measure, verdict
from fragpack.report.result_kinds import Subject
from fragpack.report.review import Review
from fragpack.wording import counted


def page_html(subjects: Sequence[Subject], title: str | None) -> str:
    parts = [(part_of(subject), _pictures(subject)) for subject in subjects]
    kind = "Comparison" if len(parts) != 1 else parts[0][0].kind
    names = [subject.title for subject in subjects if isinstance(subject, Review)]
    title = title or (names[0] if len(names) == 1 else "")
    return _environment().get_template("page.html").render(parts=parts, kind=kind, title=title)


def _pictures(subject: Subject) -> dict[str, dict[str, tuple[str, str]]]:
    """By instance and name, each plot as drawn for a wide screen and for a narrow one."""
    narrow = plots_of(subject, narrow=True)
    return {
        instance: {
            name: (_data_url(plot), _data_url(narrow[instance][name]))
            for name, plot in plots.items()
        }
        for instance, plots in plots_of(subject).items()
    }


def _data_url(plot: Plot) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(plot.svg().encode()).decode()


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("fragpack.report.html"),
        autoescape=True,
        extensions=["jinja2.ext.do"],
        undefined=StrictUndefined,
        finalize=_printable_unless_markup,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters |= {
        "amount": amount,
        "gpus": gpus,
        "number": number,
        "percent": percent,
        "counted": counted,
        "variant_name": sweeps.variant_name,
    }
    environment.globals |= {
        "CAUSES": CAUSES,
        "COMPONENTS": COMPONENTS,
        "STATE_COLOURS": STATE_COLOURS,
        "TIME_UNIT": TIME_UNIT,
        "plain_units": plain_units,
        "plans": plans,
        "replays": replays,
        "sizing": sizing,
        "sweeps": sweeps,
        "plans_measure": plans_measure,
        "standings_listing": standings_listing,
        "verdict": verdict,
    }
    return environment


def _printable_unless_markup(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value
