"""Judging a plan: its broken rules, its objective, and whether its own figures are true."""

import math
from collections import defaultdict
from collections.abc import Iterator

from pydantic import Field

from fragpack.checker.cluster import Cluster
from fragpack.model import COMPONENTS, Instance, Job, Objective, Plan, Stage, Weights, costs
from fragpack.model.default_weights import resolve_weights
from fragpack.model.errors import require_type
from fragpack.model.fields import Record
from fragpack.model.schedule import arrival_of, jobs_to_come
from fragpack.model.variants import Variant, part_of_job

TOLERANCE = 1e-6
STAGE_TOLERANCE = 1e-9


class Verdict(Record):
    """What the checker found. It is true when the plan is legal and its figures are right."""

    violations: list[str]
    """Hard rules that the plan breaks."""
    misstatements: list[str]
    """Figures that the plan states wrongly."""
    objective: Objective
    weights: Weights
    stages: list[Stage] = Field(default_factory=list)
    taken_to_have_arrived: list[str] = Field(default_factory=list)
    """The jobs that it starts before they arrive, as a plan for all jobs may."""

    @property
    def feasible(self) -> bool:
        return not self.violations

    def __bool__(self) -> bool:
        return not self.violations and not self.misstatements


def check(instance: Instance, plan: Plan) -> Verdict:
    """Check any plan against an instance, and recompute its objective."""
    require_type("plan", plan, Plan)
    cluster = Cluster(instance, plan)
    weights = resolve_weights(instance, plan.weights)
    objective, stages = objective_of(cluster, weights), stages_of(cluster)
    false = [*misstatements(plan, objective), *stage_misstatements(plan, stages)]
    return Verdict(
        violations=cluster.violations,
        misstatements=[] if cluster.violations else false,
        objective=objective,
        weights=Weights(**weights),
        stages=stages,
        taken_to_have_arrived=sorted(cluster.placed & jobs_to_come(instance) - cluster.to_come),
    )


def fragmentation(instance: Instance, plan: Plan | None = None) -> dict[str, float]:
    """Each machine's expected unusable GPU units, after the plan or as the cluster stands."""
    return Cluster(instance, plan).require_legal().fragmentation()


def objective_of(cluster: Cluster, weights: dict[str, float]) -> Objective:
    instance = cluster.instance
    losses = costs.Losses(instance)
    in_use = [room.machine for room in cluster.rooms.values() if room.jobs]
    now, later = instance.now, costs.start_time(instance, placed=False)
    # Any other job neither waits nor is late.
    timed = (
        j for j in instance.jobs if later > now or j.arrival is not None or j.deadline is not None
    )
    starts = [(job, *_start_and_arrival(cluster, job)) for job in timed]
    left_out = (job for job in instance.jobs if job.id not in cluster.placed)
    chosen = (j for j in instance.jobs if type(j) is Variant and j.id in cluster.placed)
    terms = {
        "fragmentation": cluster.fragmentation().values(),
        "unserved": [
            *map(losses.unserved, left_out),
            *(cost for _, cost in _unmet(cluster, losses)),
        ],
        "activation": (machine.activation_cost for machine in in_use),
        "waiting": (part_of_job(j) * j.priority * (start - came) for j, start, came in starts),
        "lateness": (part_of_job(job) * costs.lateness(job, start) for job, start, _ in starts),
        "migration": (job.move_cost for job in instance.running if job.id in cluster.moved),
        "scatter": (cluster.scatter(),),
        "price": (machine.price or 0.0 for machine in in_use),
        "preference": (part_of_job(job) * job.stated_shape.cost for job in chosen),
    }
    parts = {name: math.fsum(terms[name]) for name in COMPONENTS}
    return Objective(**parts, total=math.fsum(weights[name] * parts[name] for name in parts))


def _unmet(cluster: Cluster, losses: costs.Losses) -> Iterator[tuple[int, float]]:
    """Each service's rank, and what its unmet demand costs."""
    for supply in cluster.supplies.values():
        yield supply.service.rank, supply.unmet() * losses.of_service(supply.service)


def _start_and_arrival(cluster: Cluster, job: Job) -> tuple[float, float]:
    """As the plan takes them. No job starts before it arrives."""
    instance = cluster.instance
    start = costs.start_time(instance, placed=job.id in cluster.placed)
    arrival = arrival_of(job, instance)
    if cluster.ignores_arrivals:
        return start, arrival
    if job.id in cluster.to_come:
        return max(start, arrival), arrival
    return start, min(arrival, instance.now)


def stages_of(cluster: Cluster) -> list[Stage]:
    """What is minimised before the total, in order, without bounds."""
    instance = cluster.instance
    if not (keys := costs.stage_keys(instance, cluster.claims)):
        return []
    losses, lost = costs.Losses(instance), defaultdict(list)
    for running in instance.running:
        if running.id in cluster.evicted:
            lost[running.rank, "evicted"].append(losses.evicted(running))
    for job in instance.jobs:
        if job.id not in cluster.placed:
            lost[costs.waiting_stage(job, cluster.claims)].append(losses.unserved(job))
    for rank, cost in _unmet(cluster, losses):
        lost[rank, "unserved"].append(cost)
    free = costs.ranks_with_free_evictions(instance, instance.running)
    return [
        Stage(
            rank=rank,
            kind=kind,
            value=math.fsum(lost[rank, kind]),
            free_evictions=lost[rank, kind].count(0)
            if kind == "evicted" and rank in free
            else None,
        )
        for rank, kind in keys
    ]


def misstatements(plan: Plan, actual: Objective) -> Iterator[str]:
    for name, claimed in plan.objective.model_dump(exclude_unset=True).items():
        value = getattr(actual, name)
        if not math.isclose(claimed, value, rel_tol=TOLERANCE, abs_tol=TOLERANCE):
            yield f"objective.{name} is {claimed:.10g}, but comes to {value:.10g}"
    bound, slack = plan.lower_bound, TOLERANCE * max(1.0, abs(actual.total))
    if bound is not None and bound > actual.total + slack:
        yield f"lower_bound {bound:.10g} is above the plan's own total, {actual.total:.10g}"
    if plan.status == "optimal" and (bound is None or bound < actual.total - slack):
        yield "status is 'optimal', but lower_bound does not meet the total"


def stage_misstatements(plan: Plan, actual: list[Stage]) -> Iterator[str]:
    """A plan need not state its stages, unless it claims to be optimal."""
    if not plan.stages and plan.status != "optimal":
        return
    names = [f"rank {stage.rank} {stage.kind}" for stage in actual]
    if [f"rank {stage.rank} {stage.kind}" for stage in plan.stages] != names:
        yield f"the stages should be: {', '.join(names) or 'none'}"
        return
    for name, claimed, stage in zip(names, plan.stages, actual, strict=True):
        bound, slack = claimed.lower_bound, STAGE_TOLERANCE * stage.value
        if abs(claimed.value - stage.value) > slack:
            yield f"stage {name} is {claimed.value:.10g}, but comes to {stage.value:.10g}"
        if claimed.free_evictions not in (None, stage.free_evictions):
            counts = f"{claimed.free_evictions}, but there are {stage.free_evictions or 0}"
            yield f"the free_evictions of stage {name} are {counts}"
        if bound is not None and bound > stage.value + slack:
            yield f"stage {name} has a lower_bound of {bound:.10g}, above its own value"
        if plan.status == "optimal" and (bound is None or bound < stage.value - slack):
            yield f"status is 'optimal', but the lower_bound of stage {name} does not meet it"
