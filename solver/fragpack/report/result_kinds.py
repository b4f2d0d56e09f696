"""Sorting out what a page or a set of plots is asked to show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

from fragpack.model import Instance, Plan
from fragpack.operating.compare import Comparison
from fragpack.operating.defrag import Defragmentation
from fragpack.operating.forecast import Forecast
from fragpack.operating.summary import Summary
from fragpack.report.content.forecast import TimelineView
from fragpack.report.review import Review, review
from fragpack.simulation.replay.results import Replay
from fragpack.simulation.sweep.results import Sweep
from fragpack.sizing.history.results import WaitSizing
from fragpack.sizing.results import Sizing

Result: TypeAlias = (
    Instance
    | Plan
    | Mapping[str, Plan]
    | Comparison
    | Defragmentation
    | Forecast
    | Sizing
    | WaitSizing
    | Replay
    | Sweep
)
Subject: TypeAlias = Review | TimelineView | Sizing | WaitSizing | Sweep | list[Replay]


@dataclass(frozen=True, kw_only=True)
class DefragReview(Review):
    """The review of a defragmentation's plan, with its goal and its budgets."""

    result: Defragmentation

    @property
    def is_beaten(self) -> bool:
        """Never: a plan that meets a goal may well cost more than one that ignores it."""
        return False

    @property
    def instance_before(self) -> Instance:
        return self.result.outcomes[-1].instance_before

    @cached_property
    def summary(self) -> Summary:
        return super().summary.model_copy(update={"before": self.result.outcomes[-1].usage_before})


def subjects_of(results: Sequence[Result]) -> list[Subject]:
    match results:
        case [Instance() as instance, Mapping() as plans]:
            return [review("", instance, plans)]
        case [Instance() as instance, *rest] if all(isinstance(plan, Plan) for plan in rest):
            return [review("", instance, _by_name([p for p in rest if isinstance(p, Plan)]))]
        case [Comparison() as comparison]:
            return [
                review(name, comparison.instances[name], plans)
                for name, plans in comparison.plans.items()
            ]
        case [Defragmentation() as result]:
            base = review("", result.instance, {"plan": result.plan})
            return [
                DefragReview("", base.instance, base.plans, base.best, base.added, result=result)
            ]
        case [Forecast() as forecast]:
            return [TimelineView(forecast)]
        case [Sizing() | WaitSizing() | Sweep() as result_in_full]:
            return [result_in_full]
        case [_, *_] if all(isinstance(result, Replay) for result in results):
            return [[result for result in results if isinstance(result, Replay)]]
    given = ", ".join(type(result).__name__ for result in results) or "nothing"
    expected = (
        "an instance and its plans, a comparison, a defragmentation, a forecast, a sizing, "
        "replays or a sweep"
    )
    raise TypeError(f"expected {expected}; got {given}")


def _by_name(plans: Sequence[Plan]) -> dict[str, Plan]:
    named: dict[str, Plan] = {}
    for number, plan in enumerate(plans, 1):
        name = plan.found_by or "plan"
        named[f"{name} {number}" if name in named else name] = plan
    return {"plan": plans[0]} if len(plans) == 1 else named
