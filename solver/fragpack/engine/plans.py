"""Between plans and layouts. No plan leaves here unchecked."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fragpack.checker import Cluster, objective_of, stages_of
from fragpack.engine.compiling import changeable_jobs, compile_instance, expanded
from fragpack.engine.explanations.choices import reasons_of_plan
from fragpack.engine.naming import JobNames
from fragpack.model import Eviction, Instance, Plan, Reservation, Stage, Weights
from fragpack.model.ageing import patience_of
from fragpack.model.default_weights import resolve_weights
from fragpack.model.plan import relative_gap
from fragpack.model.schedule import arriving_later, with_all_arrived
from fragpack_heuristics.arrays import NONE, Ints
from fragpack_heuristics.cuts import positions_of
from fragpack_heuristics.problem import Cost, Layout, Problem

MOST_BENEFICIARIES = 16


class IllegalLayoutError(RuntimeError):
    """A method's answer failed the checker: a fault in fragpack, never in the input."""


class CheckedPlan(NamedTuple):
    plan: Plan
    cluster: Cluster
    """The checker's, which is costly to work out again."""


def checked_plan(
    instance: Instance,
    problem: Problem,
    layout: Layout,
    weights: dict[str, float],
    reservations: Sequence[Reservation] = (),
    **fields: Any,
) -> CheckedPlan:
    """The layout as a plan, with the checker's figures. `fields` are further keys of the plan.

    The instance is the `expanded` one from which the problem was compiled.
    """
    ids = names_of(instance)
    names = [machine.id for machine in instance.machines]

    def rows(jobs: Ints) -> list[dict[str, object]]:
        columns = jobs, layout.machine[jobs], layout.slots[jobs], problem.slot_count[jobs]
        return [
            ids.row(job, names[machine], slots[:count])
            for job, machine, slots, count in zip(*(each.tolist() for each in columns), strict=True)
        ]

    lists = {
        "placements": rows(np.flatnonzero(layout.machine[: len(instance.jobs)] != NONE)),
        **reasons_of_plan(instance, problem, layout, reservations)._asdict(),
        "moves": rows(layout.moved(problem)),
        "evictions": _evictions(problem, layout, ids),
        "reservations": reservations,
    }
    all_arrived = not instance.states_now if arriving_later(instance) else None
    terms = {
        "weights": Weights(**weights),
        "patience": patience_of(instance),
        "all_arrived": all_arrived,
    }
    plan = Plan.model_validate(lists | terms | fields)
    cluster = Cluster(instance, plan)
    if cluster.violations:
        raise IllegalLayoutError(cluster.violations[0])
    figures = {"objective": objective_of(cluster, weights), "stages": stages_of(cluster)}
    return CheckedPlan(plan.model_copy(update=figures), cluster)


def names_of(instance: Instance) -> JobNames:
    return JobNames([*instance.jobs, *changeable_jobs(instance)], instance.running)


def _evictions(problem: Problem, layout: Layout, ids: JobNames) -> list[Eviction]:
    """An eviction makes room for what enters its machine; failing that, its gang's or its quota."""
    if not len(evicted := layout.evicted(problem).tolist()):
        return []
    entered = problem.batch[layout.machine[problem.batch] != NONE].tolist()
    on_machine, in_limit = defaultdict(list), defaultdict(list)
    of_gang: dict[int, list[int]] = defaultdict(list)
    for job in (*entered, *layout.moved(problem).tolist()):
        on_machine[layout.machine[job]].append(job)
        for limit in problem.limits.of_set(problem.jobs.limit_set[job]).tolist():
            in_limit[limit].append(job)
    for job in evicted:
        if problem.jobs.group[job] != NONE:
            of_gang[problem.jobs.group[job]] += on_machine[problem.jobs.home[job]]

    def outranks(other: int, job: int) -> bool:
        return bool(
            problem.jobs.home[other] != NONE
            or NONE < problem.jobs.stage[other] < problem.jobs.stage[job]
        )

    rows = []
    for job in evicted:
        limits = problem.limits.of_set(problem.jobs.limit_set[job]).tolist()
        here, gang = on_machine[problem.jobs.home[job]], of_gang[problem.jobs.group[job]]
        choices = (here, gang, *(in_limit[limit] for limit in limits))
        higher = ([other for other in others if outranks(other, job)] for others in choices)
        helped = list(dict.fromkeys(next(filter(None, higher), here)))[:MOST_BENEFICIARIES]
        rows.append(Eviction(job=ids.id_of(job), makes_room_for=list(map(ids.id_of, helped))))
    return rows


def with_bounds(plan: Plan, bounds: Sequence[float | None], *, optimal: bool) -> Plan:
    """The plan with proved bounds on each stage and on its total, in the instance's units."""
    values = [*(stage.value for stage in plan.stages), plan.objective.total]
    met = [None if b is None else min(b, value) for b, value in zip(bounds, values, strict=True)]
    *lower, total = values if optimal else met
    stages = [
        s.model_copy(update={"lower_bound": b}) for s, b in zip(plan.stages, lower, strict=True)
    ]
    changes = {
        "stages": stages,
        "lower_bound": total,
        "gap": relative_gap(plan.objective.total, total),
        "status": "optimal" if optimal else "feasible",
    }
    return plan.model_copy(update=changes)


def plan_for_all_jobs(
    instance: Instance,
    layout_in: Callable[[Problem], Layout],
    weights: dict[str, float],
    **fields: Any,
) -> Plan:
    """A checked plan that takes every job of an `expanded` instance to have arrived."""
    arrived = with_all_arrived(instance)
    problem = compile_instance(arrived, weights)
    if arrived is not instance:
        fields["all_arrived"] = True
    return checked_plan(arrived, problem, layout_in(problem), weights, **fields).plan


def cost_of(plan: Plan) -> Cost:
    return Cost(stage_levels(plan.stages), plan.objective.total)


def stage_levels(stages: Sequence[Stage]) -> tuple[float, ...]:
    return tuple(level for stage in stages for level in stage.levels)


def recomputed(instance: Instance, plan: Plan, **fields: Any) -> CheckedPlan:
    """A legal plan's spots, with its reasons and figures worked out afresh, and no bound."""
    instance, weights = expanded(instance), resolve_weights(instance)
    problem = compile_instance(instance, weights)
    return checked_plan(instance, problem, layout_of(instance, problem, plan), weights, **fields)


def layout_of(
    instance: Instance, problem: Problem, plan: Plan, names: JobNames | None = None
) -> Layout:
    """For a plan that the checker has passed, and the `expanded` instance."""
    names, layout = names or names_of(instance), Layout.untouched(problem)
    machine_index = {machine.id: at for at, machine in enumerate(instance.machines)}
    running = {job.id: at for at, job in enumerate(changeable_jobs(instance), len(instance.jobs))}
    for eviction in plan.evictions:
        layout.set(running[eviction.job], NONE, [])
    for turn, row in enumerate((*plan.moves, *plan.placements)):
        layout.set(
            job := names.job_of(row),
            machine_index[row.machine],
            positions_of(row.slots, row.starts),
        )
        layout.turn[job] = turn
    return layout
