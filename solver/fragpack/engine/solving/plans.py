"""Between plans and layouts. No plan leaves here unchecked."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from fragpack.checker import Cluster, objective_of
from fragpack.engine.explanations.reasons import unplaced_with_reasons
from fragpack.engine.solving.board import is_closed
from fragpack.engine.solving.compile import movable_jobs
from fragpack.model import Instance, Placement, Plan, Weights
from fragpack.model.plan import relative_gap
from fragpack_heuristics.arrays import NONE
from fragpack_heuristics.problem import Layout, Problem


class IllegalLayoutError(RuntimeError):
    """A method's answer failed the checker: a fault in fragpack, never in the input."""


def checked_plan(
    instance: Instance, problem: Problem, layout: Layout, weights: dict[str, float], **fields: Any
) -> Plan:
    """The layout as a plan, with the checker's objective. `fields` are further keys of the plan."""
    ids = [job.id for job in (*instance.jobs, *movable_jobs(instance))]
    machine, slots = layout.machine.tolist(), layout.slots.tolist()
    slot_count = problem.slot_count[problem.shape].tolist()

    def rows(jobs: Iterable[int]) -> list[Placement]:
        return [
            Placement(
                job=ids[job],
                machine=instance.machines[machine[job]].id,
                slots=slots[job][: slot_count[job]],
            )
            for job in jobs
        ]

    plan = Plan(
        placements=rows(np.flatnonzero(layout.machine[: len(instance.jobs)] != NONE).tolist()),
        unplaced=unplaced_with_reasons(instance, problem, layout),
        moves=rows(layout.moved(problem).tolist()),
        weights=Weights(**weights),
        **fields,
    )
    cluster = Cluster(instance, plan)
    if cluster.violations:
        raise IllegalLayoutError(cluster.violations[0])
    return plan.model_copy(update={"objective": objective_of(cluster, weights)})


def with_bound(plan: Plan, bound: float | None) -> Plan:
    """The plan with this proved bound, and the gap and status that follow from it.

    A bound above the plan's total is refuted by it, and dropped.
    """
    total = plan.objective.total
    bound = min(bound, total) if bound is not None and is_closed(bound, total) else None
    status = "optimal" if bound is not None and is_closed(total, bound) else "feasible"
    changes = {"lower_bound": bound, "gap": relative_gap(total, bound), "status": status}
    return plan.model_copy(update=changes)


def layout_of(instance: Instance, problem: Problem, plan: Plan) -> Layout:
    """The layout of a plan. Raises `InputError` if the plan is not legal for the instance."""
    Cluster(instance, plan).require_legal()
    job_index = {job.id: at for at, job in enumerate((*instance.jobs, *movable_jobs(instance)))}
    machine_index = {machine.id: at for at, machine in enumerate(instance.machines)}
    layout = Layout.untouched(problem)
    for turn, row in enumerate((*plan.moves, *plan.placements)):
        layout.set(job_index[row.job], machine_index[row.machine], sorted(row.slots))
        layout.turn[job_index[row.job]] = turn
    return layout
