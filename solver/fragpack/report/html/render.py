"""The page: each result's template, and the figures that fill it. Templates compute none."""

import base64
from collections.abc import Sequence
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from fragpack.model.phrases import IN_GPUS, Phrases
from fragpack.model.quotas import GPU_UNITS
from fragpack.operating.compare import standings
from fragpack.operating.inspection import CAUSES
from fragpack.operating.tallies import QuotaTally
from fragpack.report.content import (
    choices,
    defrag,
    idleness,
    job_sizes,
    plain_units,
    plans,
    replays,
    sizing,
    teams,
    wait_sizing,
)
from fragpack.report.content.components import plans_by_component
from fragpack.report.content.forecast import TimelineView
from fragpack.report.content.replays import ranked_replays, ranked_variants
from fragpack.report.content.reservations import reservations_listing
from fragpack.report.content.slices import slices_listing
from fragpack.report.formatting import TIME_UNIT, percent, printable
from fragpack.report.html.job_tables import JobTables
from fragpack.report.html.map_data import map_data
from fragpack.report.occupancy import STATE_COLOURS
from fragpack.report.plots import plots_of
from fragpack.report.plots.canvas import Plot
from fragpack.report.result_kinds import DefragReview, Subject
from fragpack.report.review import Review, has_work
from fragpack.simulation.replay.results import Replay
from fragpack.simulation.sweep.results import Sweep
from fragpack.sizing.history.results import WaitSizing
from fragpack.sizing.results import Sizing
from fragpack.wording import amount, counted, gpus, number


def page_html(subjects: Sequence[Subject], title: str | None) -> str:
    parts = [(_part_of(subject), _pictures(subject)) for subject in subjects]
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
        "variant_name": replays.variant_name,
    }
    environment.globals |= {
        "CAUSES": CAUSES,
        "IN_GPUS": IN_GPUS,
        "STATE_COLOURS": STATE_COLOURS,
        "TIME_UNIT": TIME_UNIT,
        "choices": choices,
        "idleness": idleness,
        "job_sizes": job_sizes,
        "plain_units": plain_units,
        "plans": plans,
        "replays": replays,
        "sizing": sizing,
        "teams": teams,
        "wait_sizing": wait_sizing,
    }
    return environment


def _printable_unless_markup(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


class PagePart(NamedTuple):
    kind: str
    template: str
    data: dict[str, Any]


def _part_of(subject: Subject) -> PagePart:
    match subject:
        case DefragReview():
            data = _plan_data(subject) | {
                "findings": list(defrag.findings(subject.result)),
                "budgets": defrag.budgets_listing(subject.result),
            }
            return PagePart("Defragmentation", "plans.html", data)
        case Review(instance=instance):
            tidies = subject.plan.moves or (instance.running and not has_work(instance))
            kind = "Defragmentation" if tidies else "Placement"
            return PagePart(kind, "plans.html", _plan_data(subject))
        case TimelineView():
            return PagePart("Forecast", "forecast.html", {"view": subject})
        case Sizing():
            drawn = map_data(subject.instance, {"plan": subject.plan}, "plan", owned=subject.owned)
            data = {"sizing": subject, "map": drawn, "chosen": sizing.choices_of(subject)}
            return PagePart("Sizing", "sizing.html", data)
        case WaitSizing():
            return PagePart("Capacity plan", "wait_sizing.html", {"sizing": subject})
        case Sweep():
            return PagePart(
                "Sweep", "sweep.html", {"sweep": subject, "rankings": ranked_variants(subject)}
            )
        case _:
            return PagePart("Replay", "replays.html", _replay_data(subject))


def _plan_data(review: Review) -> dict[str, Any]:
    instance = review.instance
    phrases, claims = Phrases(instance.units, instance.now), review.summary.claims
    failed, others = teams.claims_first(review.plan.unplaced, claims.failed if claims else ())
    return {
        "findings": [],
        "review": review,
        "has_work": has_work(instance),
        "phrases": phrases,
        "components": plans_by_component(review.objectives, review.summary.weights, phrases),
        "reservations": reservations_listing(review.plan.reservations, phrases),
        "slices": slices_listing(review.losses[review.best].slices),
        "standings": standings(review.title, instance, review.ranked),
        "running": {job.id: job for job in instance.running},
        "quotas": _fullest_first(review.summary.by_quota),
        "tables": JobTables(instance, review.plan, claims.reclaims if claims else ()),
        "failed_claims": plans.by_reason(failed, by_team=True),
        "other_reasons": plans.by_reason(others),
        "map": map_data(instance, review.states, review.best, before=review.instance_before),
    }


def _fullest_first(quotas: list[QuotaTally]) -> list[tuple[float, QuotaTally]]:
    """Each quota, after the share that it uses of its tightest cap."""

    def fullness(quota: QuotaTally) -> float:
        # A cap of 0 is full when unused, and exceeded otherwise.
        idle = {GPU_UNITS: quota.idle_reserves}
        uses = ((quota.used[key] + idle.get(key, 0), cap) for key, cap in quota.caps.items())
        return max((used / cap if cap else 1.0 + used for used, cap in uses), default=0)

    return sorted(((fullness(quota), quota) for quota in quotas), key=lambda pair: -pair[0])


def _replay_data(replays: list[Replay]) -> dict[str, Any]:
    ranking = ranked_replays(replays)
    best = ranking.rows[0]
    # Seeds shuffle and pad the jobs, so only the runs of one seed share an instance.
    plans = {r.method: r.plan for r in ranking.rows if r.plan and r.instance == best.instance}
    drawn = map_data(best.instance, plans, best.method) if best.instance and best.plan else None
    return {"ranking": ranking, "map": drawn}
