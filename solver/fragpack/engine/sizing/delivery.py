"""A purchase in the user's terms: its instance and plan, what is full, and who is left out."""

import numpy as np

from fragpack.engine.compiling import changeable_jobs, expanded, extra_resources
from fragpack.engine.explanations.reasons import Diagnosis
from fragpack.engine.explanations.shortages import Reason
from fragpack.engine.plans import plan_for_all_jobs
from fragpack.engine.sizing.problem import Purchase, SizingProblem
from fragpack.model import InputError, Instance, Job, Plan, Unplaced
from fragpack.model.default_weights import resolve_weights
from fragpack.model.fields import MAX_MACHINES
from fragpack.model.room import excluding_rule
from fragpack.model.variants import service_of, submitted_id
from fragpack_heuristics.arrays import NONE, Floats, first_places, rank_among_equals
from fragpack_heuristics.core import State
from fragpack_heuristics.problem import Layout, Problem
from fragpack_heuristics.tables import Machines


def require_within_limit(sizing: SizingProblem, purchase: Purchase) -> None:
    if (machines := sizing.owned + int(purchase.bought.sum())) > MAX_MACHINES:
        raise InputError(
            f"the jobs need about {machines:,} machines, and the limit is {MAX_MACHINES:,}; "
            "is the catalogue in the instance's units?"
        )


class Delivery:
    def __init__(self, sizing: SizingProblem, purchase: Purchase) -> None:
        self._sizing, self._purchase = sizing, purchase
        self._state = State(sizing.stocked(purchase.stock), purchase.layout)
        self._kind = sizing.originals(purchase.stock) - sizing.owned
        """Per machine of the stock; negative for an owned one."""
        self._bought = np.flatnonzero((self._kind >= 0) & (self._state.job_counts > 0))

    def instance(self) -> Instance:
        place, kind = rank_among_equals(self._kind)[self._bought], self._kind[self._bought]
        places = [place[kind == at].tolist() for at in range(len(self._sizing.kinds))]
        return self._sizing.racks.with_bought(self._sizing.instance, places)

    def plan(self, instance: Instance) -> Plan:
        """The checked plan, with the objective that the instance itself defines."""
        sizing, found = self._sizing, self._purchase.layout
        instance = expanded(instance, may_grow=True)
        batch = len(instance.jobs)
        index = {job.id: batch + at for at, job in enumerate(changeable_jobs(instance))}
        jobs = [*range(batch), *(index[job.id] for job in changeable_jobs(sizing.offer))]
        machine = np.append(np.arange(len(self._kind)), NONE)
        machine[self._bought] = sizing.owned + np.arange(len(self._bought))

        def layout_in(problem: Problem) -> Layout:
            layout = Layout.untouched(problem)
            width = min(layout.slots.shape[1], found.slots.shape[1])
            layout.machine[jobs], layout.turn[jobs] = machine[found.machine], found.turn
            layout.slots[jobs, :width] = found.slots[:, :width]
            return layout

        weights = resolve_weights(instance)
        return plan_for_all_jobs(instance, layout_in, weights, found_by="size")

    def in_use(self, kind: int | None = None) -> dict[str, float]:
        """Per resource, the share that is taken on the bought machines, or those of one kind."""
        problem = self._state.problem
        machines = self._bought if kind is None else self._bought[self._kind[self._bought] == kind]

        def total(table: Machines) -> Floats:
            own = table.take(machines)
            return np.append(own.gpu.sum(dtype=float), own.free.sum(0, float))

        names = ["gpu_units", "cpu_units", "memory_units", *extra_resources(self._sizing.offer)]
        asked = np.append(problem.shapes.gpu_size.any(), problem.shapes.demand.any(0))
        columns = names, asked, total(problem.machines), total(self._state.rooms.as_machines())
        return {
            name: float(1 - free / capacity)
            for name, is_asked, capacity, free in zip(*columns, strict=True)
            if is_asked and capacity
        }

    def unplaced(self) -> list[Unplaced]:
        """With the reason why buying more would not help."""
        sizing, problem = self._sizing, self._sizing.problem
        if not len(jobs := sizing.left_out(self._purchase).tolist()):
            return []
        on_offer = Diagnosis(sizing.offer, problem, Layout.untouched(problem))
        spare = self._purchase.stock + 1
        state = State(sizing.stocked(spare), sizing.laid_on(spare, self._purchase))
        examples = (sizing.owned + spare.cumsum() - 1).tolist()
        reasons: dict[object, Reason] = {}
        rows = []
        for at in jobs:
            job, need = sizing.offer.jobs[at], problem.need[at]
            shapes = problem.jobs_of_need(need) if need != NONE else np.array([at])
            shapes = shapes[problem.jobs.home[shapes] == NONE]
            shapes = shapes[first_places(problem.jobs.shape[shapes])].tolist()
            demand = problem.jobs.shape[shapes].tobytes(), job.min_gpu_memory
            key = (demand, job.group, problem.jobs.limit_set[at], job.withheld, need)
            if key not in reasons:
                fitting = [
                    (j, k)
                    for j in shapes
                    for k in np.flatnonzero(sizing.copies[problem.jobs.shape[j]]).tolist()
                ]
                kinds = sorted(
                    {k for j, k in fitting if state.closing_limit(j, examples[k]) == NONE}
                )
                if fitting:
                    reasons[key] = self._why_not_on(kinds, job.group, need)
                else:
                    reasons[key] = self._lacks_a_label(job) or _fits_no_kind(on_offer.reason(at))
            rows.append(
                Unplaced(
                    job=submitted_id(job), reason=reasons[key].code, detail=reasons[key].detail
                )
            )
        return rows

    def _lacks_a_label(self, job: Job) -> Reason | None:
        sizing = self._sizing
        labels = (each.survive for each in sizing.instance.services if each.id == service_of(job))
        suiting = [kind for kind in sizing.kinds if not excluding_rule(job, kind)]
        label = next(labels, None)
        if label is None or not suiting or any(label in kind.labels for kind in suiting):
            return None
        return Reason(
            "no_kind", f"is to survive the loss of a {label!r}, which no kind for it states"
        )

    def _why_not_on(self, kinds: list[int], group: str | None, need: int) -> Reason:
        sizing = self._sizing
        if not kinds:
            return Reason("quota", "fits a kind, but not within its quotas")
        left = (sizing.most - self._purchase.bought)[kinds]
        sold = ", ".join(f"{sizing.kinds[k].id!r} ({sizing.kinds[k].most})" for k in kinds)
        if left.max() < (sizing.largest_gang if group else 1):
            return Reason("most", f"`most` runs out for every kind that it fits: {sold}")
        if group is not None:
            racks = "".join(f", {n} to a {label!r}" for label, n in sizing.racks.limits.items())
            return Reason(
                "group_rule", f"no place was found for group {group!r} on new machines{racks}"
            )
        if need != NONE and sizing.problem.choices.needs.scope[need] != NONE:
            return Reason("survive", "no purchase was found that outlasts its worst loss")
        return Reason("passed_over", "fits a kind, but the search was stopped before it was placed")


def _fits_no_kind(reason: Reason) -> Reason:
    """From the reason on the owned machines and one of each kind."""
    if reason.code == "withheld":
        return reason
    if reason.code in ("too_big", "excluded"):
        return Reason("no_kind", f"{reason.detail} (over the owned machines and one of each kind)")
    return Reason("no_kind", "fits no kind, and the owned machines that suit it have no place left")
