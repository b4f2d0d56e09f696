"""Judging a plan: its broken rules, its objective, and whether its own figures are true."""

import math
from collections.abc import Iterator

from fragpack.checker.cluster import Cluster
from fragpack.checker.estimate import fragmentation_by_machine
from fragpack.model import COMPONENTS, Instance, Objective, Plan, Weights, costs
from fragpack.model.fields import Record
from fragpack.model.workload import workload_types_of

TOLERANCE = 1e-6


class Verdict(Record):
    """What the checker found. It is true when the plan is legal and its figures are right."""

    violations: list[str]
    """Hard rules that the plan breaks."""
    misstatements: list[str]
    """Figures that the plan states wrongly."""
    objective: Objective
    weights: Weights

    @property
    def feasible(self) -> bool:
        return not self.violations

    def __bool__(self) -> bool:
        return not self.violations and not self.misstatements


def check(instance: Instance, plan: Plan) -> Verdict:
    """Check any plan against an instance, and recompute its objective."""
    cluster = Cluster(instance, plan)
    weights = costs.resolve_weights(instance, plan.weights)
    objective = objective_of(cluster, weights)
    return Verdict(
        violations=cluster.violations,
        misstatements=[] if cluster.violations else list(misstatements(plan, objective)),
        objective=objective,
        weights=Weights(**weights),
    )


def fragmentation(instance: Instance, plan: Plan | None = None) -> dict[str, float]:
    """Each machine's expected unusable GPU units, after the plan or as the cluster stands."""
    return _estimates(Cluster(instance, plan).require_legal())


def objective_of(cluster: Cluster, weights: dict[str, float]) -> Objective:
    instance = cluster.instance
    slot = instance.largest_slot
    now, later = instance.now, costs.start_time(instance, placed=False)
    starts = [(job, now if job.id in cluster.placed else later) for job in instance.jobs]
    terms = {
        "fragmentation": _estimates(cluster).values(),
        "unserved": (
            costs.unserved_cost(job, slot) for job in instance.jobs if job.id not in cluster.placed
        ),
        "activation": (r.machine.activation_cost for r in cluster.rooms.values() if r.jobs),
        "waiting": (costs.waiting(job, start, now) for job, start in starts),
        "lateness": (costs.lateness(job, start) for job, start in starts),
        "migration": (job.move_cost for job in instance.running if job.id in cluster.moved),
    }
    parts = {name: math.fsum(terms[name]) for name in COMPONENTS}
    return Objective(**parts, total=math.fsum(weights[name] * parts[name] for name in parts))


def _estimates(cluster: Cluster) -> dict[str, float]:
    types = workload_types_of(cluster.instance)
    stranded = cluster.instance.incompatible_types == "stranded"
    return fragmentation_by_machine(cluster.rooms.values(), types, stranded=stranded)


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
