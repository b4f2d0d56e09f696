"""Plans for one instance, made comparable: checked, scored alike, and set beside greedy's."""

import math
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, cmp_to_key
from typing import NamedTuple

from fragpack.checker import check
from fragpack.engine.solving.solve import solve
from fragpack.model import (
    InputError,
    InputWarning,
    Instance,
    Objective,
    Plan,
    Stage,
    Weights,
)
from fragpack.model.default_weights import resolve_weights
from fragpack.model.plan import relative_gap
from fragpack.operating.compare import best_bound, best_plan, compare_plans
from fragpack.operating.inspection import Inspection, inspect
from fragpack.operating.summary import Summary, summarize

BEFORE = "before"
GREEDY = "greedy"
_best_first = cmp_to_key(compare_plans)


class Lead(NamedTuple):
    """By how much a plan beats the reference, at the first stage where they differ."""

    stage: Stage | None
    """None for the total."""
    saving: float
    """As a share of the reference's value."""


@dataclass(frozen=True)
class Review:
    """The plans by name. `best` names the one that the report is about."""

    title: str
    instance: Instance
    plans: dict[str, Plan]
    best: str
    added: str | None = None
    """The reference, if the report had to make it. Nobody asked for it, so it never wins."""

    @property
    def plan(self) -> Plan:
        return self.plans[self.best]

    @property
    def ranked(self) -> dict[str, Plan]:
        """The plan that the report is about, and then the others from the best to the worst."""
        names = sorted(self.plans, key=lambda name: _best_first(self.plans[name]))
        return {name: self.plans[name] for name in (self.best, *names)}

    @property
    def winners(self) -> list[str]:
        """Of several plans that were asked for, those that no other of them beats."""
        asked = {name: plan for name, plan in self.ranked.items() if name != self.added}
        winners = [name for name, plan in asked.items() if compare_plans(plan, self.plan) == 0]
        return winners if len(asked) > 1 else []

    @property
    def is_beaten(self) -> bool:
        """Whether the reference that the report added is the better plan."""
        winner = best_plan(self.plans.values())
        return winner is self.plans.get(self.added or "") and compare_plans(winner, self.plan) < 0

    @property
    def instance_before(self) -> Instance:
        return self.instance

    @property
    def lead(self) -> Lead | None:
        """Where the plan first differs from the reference, if it is better there."""
        if self.reference is None or compare_plans(self.plan, self.plans[self.reference]) >= 0:
            return None
        other = self.plans[self.reference]
        for ours, theirs in zip(self.plan.stages, other.stages, strict=True):
            if not math.isclose(ours.value, theirs.value):
                return Lead(ours, 1 - ours.value / theirs.value)
        saved = other.objective.total - self.plan.objective.total
        return Lead(None, saved / (abs(other.objective.total) or 1))

    @cached_property
    def summary(self) -> Summary:
        """Of the best plan, with the best bound that any of the plans has."""
        bound = best_bound(self.plans.values(), self.plan)
        gap = relative_gap(self.plan.objective.total, bound)
        status = "feasible" if bound is None else self.plan.status
        proved = {"lower_bound": bound, "gap": gap, "status": status}
        return summarize(self.instance, self.plan).model_copy(update=proved)

    @property
    def reference(self) -> str | None:
        """What the best plan is measured against: greedy's, or without a batch, doing nothing."""
        name = _greedy_among(self.plans) if has_work(self.instance) else BEFORE
        return None if name == self.best else name

    @cached_property
    def states(self) -> dict[str, Plan | None]:
        """The clusters worth a look: as it stands if anything runs, the reference, the best."""
        names = (BEFORE if self.instance.running else None, self.reference, self.best)
        return {name: None if name == BEFORE else self.plans[name] for name in names if name}

    @property
    def objectives(self) -> dict[str, Objective]:
        return {name: plan.objective for name, plan in self.ranked.items()}

    @cached_property
    def losses(self) -> dict[str, Inspection]:
        return {
            name: inspect(self.instance if plan else self.instance_before, plan)
            for name, plan in self.states.items()
        }


def review(title: str, instance: Instance, plans: Mapping[str, Plan]) -> Review:
    """Raises `InputError` for a plan that is not legal. The first plan's weights score them all."""
    if not plans:
        raise InputError("a report on an instance needs at least one plan")
    weights = Weights(**resolve_weights(instance, next(iter(plans.values())).weights))
    instance = instance.model_copy(update={"weights": weights})
    scored = {
        f"{name} (plan)" if name == BEFORE else name: _scored(name, instance, plan)
        for name, plan in plans.items()
    }
    winner = best_plan(scored.values())
    equal = (name for name, plan in scored.items() if compare_plans(plan, winner) == 0)
    # Of equal plans, one that keeps reservations is the safer, and one with a bound says more.
    best = min(equal, key=lambda name: (not scored[name].reservations, scored[name].gap is None))
    if not has_work(instance):
        added, reference = BEFORE, Plan(placements=[])
    elif _greedy_among(scored) is None:
        added, reference = "greedy rule" if GREEDY in scored else GREEDY, solve(instance, "greedy")
    else:
        return Review(title, instance, scored, best)
    return Review(
        title, instance, {added: _scored(added, instance, reference)} | scored, best, added
    )


def has_work(instance: Instance) -> bool:
    """Whether a plan has anything to place."""
    return bool(instance.jobs or instance.services)


def _greedy_among(plans: Mapping[str, Plan]) -> str | None:
    """A search that never improved on greedy has greedy's plan too, unless it was cut short."""
    names = [
        name
        for name, plan in plans.items()
        if plan.found_by == GREEDY and plan.stop_reason not in ("interrupted", "cancelled")
    ]
    return GREEDY if GREEDY in names else next(iter(names), None)


def _scored(name: str, instance: Instance, plan: Plan) -> Plan:
    verdict = check(instance, plan)
    if verdict.violations:
        raise InputError(f"{name}: not a legal plan for this instance: {verdict.violations[0]}")
    update: dict[str, object] = {"objective": verdict.objective, "weights": verdict.weights}
    stated = plan.weights.model_dump(exclude_none=True)
    reweighted = not stated.items() <= verdict.weights.model_dump().items()
    if reweighted or verdict.misstatements:
        cause = "it was made with other weights" if reweighted else verdict.misstatements[0]
        message = f"{name}: {cause}; showing recomputed figures, without its bound"
        warnings.warn(message, InputWarning, stacklevel=2)
        update |= {"status": "feasible", "lower_bound": None, "gap": None, "history": []}
    if verdict.misstatements or not plan.stages:
        update["stages"] = verdict.stages
    return plan.model_copy(update=update)
