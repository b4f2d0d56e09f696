"""Why a job with shapes is left out or not in its first, and why a service is short."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from fragpack.engine.explanations.reasons import HAS_ROOM, Diagnosis, plain_reasons
from fragpack.engine.explanations.shortages import Reason
from fragpack.model import Fallback, Instance, Reservation, Shortfall, Unplaced
from fragpack.model.variants import shape_of, submitted_id
from fragpack.wording import listed
from fragpack_heuristics.arrays import NONE, Ints
from fragpack_heuristics.choosing import ChoicePlacer
from fragpack_heuristics.core import Preemption, Ranking
from fragpack_heuristics.problem import Layout, Problem

MOST_SHAPES_TOLD = 4
_LASTING = ("too_big", "excluded")


class PlanReasons(NamedTuple):
    unplaced: list[Unplaced]
    fallbacks: list[Fallback]
    shortfalls: list[Shortfall]


def reasons_of_plan(
    instance: Instance,
    problem: Problem,
    layout: Layout | None = None,
    reservations: Sequence[Reservation] = (),
) -> PlanReasons:
    """Each list is in file order. The instance is `expanded`; by default nothing is placed."""
    layout = layout or Layout.untouched(problem)
    if not len(problem.choices) and (layout.machine[problem.batch] != NONE).all():
        return PlanReasons([], [], [])
    diagnosis = Diagnosis(instance, problem, layout, reservations)
    left_out, found = plain_reasons(instance, diagnosis), PlanReasons([], [], [])
    choices = ChoiceDiagnosis(instance, diagnosis)
    for need in range(len(problem.choices)):
        jobs = problem.jobs_of_need(need)
        name, placed = submitted_id(instance.jobs[jobs[0]]), jobs[layout.machine[jobs] != NONE]
        if problem.choices.needs.is_service[need]:
            if diagnosis.state.supplies.unmet(need):
                code, detail = choices.of_service(need)
                found.shortfalls.append(Shortfall(service=name, reason=code, detail=detail))
        elif not len(placed):
            left_out[int(jobs[0])] = choices.of_job(need)
        elif shape := choices.shape_of(placed[0]):
            code, detail = choices.of_first_shape(need)
            found.fallbacks.append(Fallback(job=name, shape=shape, reason=code, detail=detail))
    found.unplaced.extend(
        Unplaced(job=submitted_id(instance.jobs[job]), reason=code, detail=detail)
        for job, (code, detail) in sorted(left_out.items())
    )
    return found


class ChoiceDiagnosis:
    """Each shape is diagnosed as a job of its own."""

    def __init__(self, instance: Instance, diagnosis: Diagnosis) -> None:
        self._instance, self._diagnosis = instance, diagnosis
        self._state, self._problem = diagnosis.state, diagnosis.state.problem

    def shape_of(self, job: int) -> int:
        return shape_of(self._instance.jobs[job])

    def likeliest(self, need: int) -> int:
        """A job of the shape that is nearest to running."""
        return min(self._examples(need), key=lambda job: _distance(self._diagnosis.blocked(job)))

    def of_job(self, need: int) -> Reason:
        """For one that is left out."""
        jobs = self._examples(need)
        return _combined({self.shape_of(job): self._diagnosis.reason(job) for job in jobs})

    def of_first_shape(self, need: int) -> Reason:
        """As things would be if the job gave up the shape that it has."""
        diagnosis, first = self._diagnosis, self._examples(need)[0]
        jobs = self._problem.jobs_of_need(need)
        placed = jobs[self._state.machines[jobs] != NONE]
        if not self._is_in_its_own_way(first, placed) and (reason := diagnosis.blocked(first)):
            return reason
        with diagnosis.without(placed) as saved:
            reason = diagnosis.reason(first)
            return diagnosis.beside(first, saved) if reason.code in HAS_ROOM else reason

    def of_service(self, need: int) -> Reason:
        """For one whose demand is not all met."""
        jobs, blocked = self._examples(need), self._diagnosis.blocked
        reasons = {self.shape_of(job): reason for job in jobs if (reason := blocked(job))}
        if len(reasons) == len(jobs):
            return _combined(reasons)
        return self._of_service_with_room(need)

    def _of_service_with_room(self, need: int) -> Reason:
        state, problem = self._state, self._problem
        jobs = problem.jobs_of_need(need)
        jobs = jobs[problem.is_alternative[jobs]]
        before, unmet = state.layout().take(jobs), state.supplies.unmet(need)
        for placer, reason in zip(self._placers, _WITH_ROOM, strict=True):
            placer.place(jobs[state.machines[jobs] == NONE].tolist(), may_evict=False)
            gains = state.supplies.unmet(need) < unmet
            self._diagnosis.restore(jobs, before)
            if gains:
                return self._diagnosis.unless_reserved(self._examples(need), reason)
        name = submitted_id(self._instance.jobs[jobs[0]])
        label = next(each.survive for each in self._instance.services if each.id == name)
        detail = f"has room only where more replicas would not outlast the loss of a {label!r}"
        return Reason("survive", detail)

    @cached_property
    def _placers(self) -> list[ChoicePlacer]:
        """One that places what pays, and one that places what fits."""
        ranking = Ranking(self._state)
        preemption = Preemption(self._state, ranking)
        return [ChoicePlacer(self._state, ranking, preemption, weighs) for weighs in (True, False)]

    def _examples(self, need: int) -> list[int]:
        """A job of each shape that is on no machine."""
        problem, found = self._problem, []
        for option in problem.choices.options_of(need):
            jobs = problem.jobs_of_option(option)
            found += jobs[(self._state.machines[jobs] == NONE) & problem.is_alternative[jobs]][
                :1
            ].tolist()
        return found

    def _is_in_its_own_way(self, first: int, placed: Ints) -> bool:
        problem, jobs = self._problem, self._problem.jobs
        shares_rules = jobs.limit_set[first] or NONE != jobs.group[first] == jobs.group[placed[0]]
        hosts = self._state.machines[placed]
        return bool(shares_rules or problem.eligible(jobs.shape[first], hosts).any())


_WITH_ROOM = (
    Reason("passed_over", "has room for more replicas that pay, but the method did not place them"),
    Reason(
        "not_worth_it",
        "has room for more replicas, but they cost more than the demand that they meet",
    ),
)


def _distance(reason: Reason | None) -> int:
    """How far a shape is from running."""
    return 0 if reason is None or reason.code in HAS_ROOM else 1 + (reason.code in _LASTING)


def _combined(reasons: dict[int, Reason]) -> Reason:
    """The code is that of the shape which comes nearest to running."""
    shapes = defaultdict(list)
    for shape, reason in reasons.items():
        shapes[reason].append(str(shape))
    if len(shapes) == 1:
        return next(iter(shapes))
    nearest = sorted(shapes, key=_distance)
    told = [each for each in shapes if each in nearest[:MOST_SHAPES_TOLD]]
    parts = [f"in {_shapes_text(shapes[each])}: {each.detail}" for each in told]
    if untold := len(reasons) - sum(len(shapes[each]) for each in told):
        parts.append(f"and {untold:,} more")
    return Reason(nearest[0].code, "; ".join(parts))


def _shapes_text(numbers: list[str]) -> str:
    return f"shape{'s' * (len(numbers) > 1)} {listed(numbers)}"
