"""Each kind of result's part of the page: its template, and the figures that fill it."""

from typing import Any, NamedTuple

from fragpack.operating.compare import standings
from fragpack.operating.tallies import QuotaTally
from fragpack.report.content import defrag
from fragpack.report.content.forecast import TimelineView
from fragpack.report.html.job_tables import JobTables
from fragpack.report.html.map_data import map_data
from fragpack.report.ranking import ranked_replays, ranked_variants
from fragpack.report.result_kinds import DefragReview, Subject
from fragpack.report.review import Review
from fragpack.simulation.replay.results import Replay
from fragpack.simulation.sweep.results import Sweep
from fragpack.sizing.results import Sizing


class Part(NamedTuple):
    kind: str
    template: str
    data: dict[str, Any]


def part_of(subject: Subject) -> Part:
    match subject:
        case DefragReview():
            data = _plan_data(subject) | {
                "findings": list(defrag.findings(subject.result)),
                "budgets": defrag.budgets_listing(subject.result),
            }
            return Part("Defragmentation", "plans.html", data)
        case Review(instance=instance):
            tidies = subject.plan.moves or (instance.running and not instance.jobs)
            kind = "Defragmentation" if tidies else "Placement"
            return Part(kind, "plans.html", _plan_data(subject))
        case TimelineView():
            return Part("Forecast", "forecast.html", {"view": subject})
        case Sizing():
            drawn = map_data(subject.instance, {"plan": subject.plan}, "plan")
            return Part("Sizing", "sizing.html", {"sizing": subject, "map": drawn})
        case Sweep():
            return Part(
                "Sweep", "sweep.html", {"sweep": subject, "rankings": ranked_variants(subject)}
            )
        case _:
            return Part("Replay", "replays.html", _replay_data(subject))


def _plan_data(review: Review) -> dict[str, Any]:
    instance = review.instance
    return {
        "findings": [],
        "review": review,
        "standings": standings(review.title, instance, review.ranked),
        "running": {job.id: job for job in instance.running},
        "quotas": _fullest_first(review.summary.by_quota),
        "tables": JobTables(instance, review.plan),
        "map": map_data(instance, review.states, review.best),
    }


def _fullest_first(quotas: list[QuotaTally]) -> list[tuple[float, QuotaTally]]:
    """Each quota, after the share that it uses of its tightest cap."""

    def share(used: int, cap: int) -> float:
        return used / cap if cap else 1.0 + used

    shares = [max((share(q.used[k], cap) for k, cap in q.caps.items()), default=0) for q in quotas]
    return sorted(zip(shares, quotas, strict=True), key=lambda pair: -pair[0])


def _replay_data(replays: list[Replay]) -> dict[str, Any]:
    ranking = ranked_replays(replays)
    best = ranking.rows[0]
    # Seeds shuffle and pad the jobs, so only the runs of one seed share an instance.
    plans = {r.method: r.plan for r in ranking.rows if r.plan and r.instance == best.instance}
    drawn = map_data(best.instance, plans, best.method) if best.instance and best.plan else None
    return {"ranking": ranking, "map": drawn}
