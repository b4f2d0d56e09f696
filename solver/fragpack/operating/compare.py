"""Methods side by side on the same instances."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, cmp_to_key, partial
from typing import Any

from pydantic import Field

from fragpack.engine.compiling.refusals import require_solvable
from fragpack.engine.plans import cost_of
from fragpack.engine.run import Run
from fragpack.engine.solving.solve import solve_in
from fragpack.model import InputError, Instance, Plan, Progress, Stage
from fragpack.model.errors import UnsolvableError, require_controls, require_type
from fragpack.model.options import DEFAULT_TIME_LIMIT, checked_options
from fragpack.model.plan import relative_gap
from fragpack.operating.summary import Summary, WithChoices, summarize

DEFAULT_METHODS = ("first-fit", "best-fit", "greedy", "auto")


def stage_figure(stage: Stage) -> str:
    return f"rank_{stage.rank}_{stage.kind}"


class Standing(WithChoices):
    """How one method's plan stands among the plans for its instance."""

    _CHOICE_KEYS = ("in_later_shapes", "services_met", "replicas", "entitled_gpus_served")

    instance: str
    method: str
    placed: int
    unplaced: int
    moves: int
    gpu_allocation: float | None
    machines_used: int
    whole_gpus_free: int
    fragmentation: float
    total: float
    lower_bound: float | None
    """The best bound that any method proved for plans with these stages."""
    gap: float | None
    """The distance from that bound, as a share of this total."""
    status: str
    stop_reason: str
    seconds: float
    evictions: int = 0
    gpus_served: float = 0
    gpus_stranded: float = 0
    price: float | None = None
    stages: list[Stage] = Field(default_factory=list)
    best: bool = False
    """Whether no other plan beats it: stage by stage, and then by the total."""
    reservations: int = 0
    """Where some plans keep reservations, one that does not is no rival to them."""
    in_later_shapes: int | None = None
    """Jobs that are placed, but not in their first shape; None if no job has shapes."""
    services_met: int | None = None
    replicas: int | None = None
    """Running and new. These two are None without services."""
    entitled_gpus_served: float | None = None
    """None without guarantees."""

    def flat(self) -> dict[str, object]:
        """As a row of a table, with a column for each stage."""
        stages = {stage_figure(stage): stage.value for stage in self.stages}
        return self.model_dump(exclude={"stages"}) | stages


@dataclass(frozen=True, repr=False)
class Comparison:
    """The instances by name, and their plans as `plans[name][method]`."""

    instances: Mapping[str, Instance]
    plans: Mapping[str, Mapping[str, Plan]]

    @cached_property
    def rows(self) -> list[Standing]:
        """One row for each instance and method."""
        return [
            row
            for name, plans in self.plans.items()
            for row in standings(name, self.instances[name], plans)
        ]

    def __repr__(self) -> str:
        totals = (f"{row.instance} {row.method}={row.total:.10g}" for row in self.rows)
        return f"Comparison({', '.join(totals)})"


def compare(
    instances: Instance | Sequence[Instance] | Mapping[str, Instance],
    methods: Sequence[str] = DEFAULT_METHODS,
    time_limit: float = DEFAULT_TIME_LIMIT,
    *,
    seed: int = 0,
    workers: int | None = None,
    work_limit: float | None = None,
    on_progress: Callable[[str, str, Progress], object] | None = None,
) -> Comparison:
    """Solve each instance with each method, one after another, each with the whole time limit.

    `on_progress` gets the instance's name, the method and the progress. After Ctrl-C the
    comparison holds the plans so far.
    """
    require_type("methods", methods, Iterable)
    require_controls(on_progress)
    named = _by_name(instances)
    limits = {"time_limit": time_limit, "work_limit": work_limit}
    settings = [
        checked_options(method=method, seed=seed, workers=workers, **limits)
        for method in dict.fromkeys([methods] if isinstance(methods, str) else methods)
    ]
    if not settings:
        raise InputError("methods: name at least one")
    plans: dict[str, dict[str, Plan]] = {}
    for name, instance in named.items():
        try:
            require_solvable(instance)
        except UnsolvableError as error:
            raise InputError(f"{name}: {error}") from None
    for name, instance in named.items():
        for options in settings:
            progress = on_progress and partial(on_progress, name, options.method)
            plan = solve_in(Run(options), instance, on_progress=progress).plan
            plans.setdefault(name, {})[options.method] = plan
            if plan.stop_reason == "interrupted":
                return Comparison(named, plans)
    return Comparison(named, plans)


def _by_name(
    instances: Instance | Sequence[Instance] | Mapping[str, Instance],
) -> dict[str, Instance]:
    if isinstance(instances, Instance):
        return {"instance": instances}
    require_type("instances", instances, Instance, Mapping, Iterable)
    if not isinstance(instances, Mapping):
        instances = {f"instance {number}": each for number, each in enumerate(instances, 1)}
    for instance in instances.values():
        require_type("each of the instances", instance, Instance)
    return dict(instances)


def compare_plans(first: Plan, second: Plan) -> int:
    """Negative if the first is the better: at the first stage that differs, or else in total."""
    return cost_of(first).compare(cost_of(second))


def best_plan(plans: Collection[Plan]) -> Plan:
    """Where some keep reservations, a baseline that does not is no rival."""
    keeping = [plan for plan in plans if plan.reservations]
    return min(keeping or plans, key=cmp_to_key(compare_plans))


def best_bound(plans: Collection[Plan], plan: Plan | None = None) -> float | None:
    """The highest bound that holds for one of the plans, by default the best.

    They have one instance and one set of weights. A plan's bound holds only for those that keep
    its reservations and are no worse at any stage. One that such a plan beats is no bound.
    """
    plan, bounds = plan or best_plan(plans), []
    for proved in plans:
        if (bound := proved.lower_bound) is not None and _is_bounded_like(plan, proved):
            lowest = min(p.objective.total for p in plans if _is_bounded_like(p, proved))
            if bound - lowest <= 1e-9 * abs(bound):
                bounds.append(min(bound, lowest))
    return max(bounds, default=None)


def _is_bounded_like(plan: Plan, other: Plan) -> bool:
    return plan.reservations == other.reservations and cost_of(plan).is_within(
        cost_of(other).stages
    )


def standings(name: str, instance: Instance, plans: Mapping[str, Plan]) -> list[Standing]:
    winner = best_plan(plans.values())
    bounds = {method: best_bound(plans.values(), plan) for method, plan in plans.items()}
    summaries = {method: summarize(instance, plan) for method, plan in plans.items()}
    has_shapes = any(job.shapes for job in instance.jobs)
    return [
        Standing(
            instance=name,
            method=method,
            placed=summary.placed,
            unplaced=summary.unplaced,
            moves=summary.moves,
            gpu_allocation=summary.after.gpu_allocation,
            machines_used=summary.after.machines_used,
            whole_gpus_free=summary.after.whole_gpus_free,
            fragmentation=summary.objective.fragmentation,
            total=summary.objective.total,
            lower_bound=bounds[method],
            gap=relative_gap(summary.objective.total, bounds[method]),
            status=summary.status,
            stop_reason=summary.stop_reason,
            seconds=summary.seconds,
            evictions=summary.evictions,
            gpus_served=summary.tally.gpus_served,
            gpus_stranded=summary.gpus_stranded,
            price=summary.after.price,
            stages=summary.stages,
            best=compare_plans(plans[method], winner) == 0,
            reservations=summary.reservations,
            entitled_gpus_served=summary.claims.gpus_served if summary.claims else None,
            **_choice_counts(summary, has_shapes),
        )
        for method, summary in summaries.items()
    ]


def _choice_counts(summary: Summary, has_shapes: bool) -> dict[str, Any]:
    counts = {"in_later_shapes": sum(row.shape > 0 for row in summary.shapes)} if has_shapes else {}
    if summary.services:
        counts["services_met"] = sum(not row.unmet for row in summary.services)
        counts["replicas"] = sum(row.replicas for row in summary.services)
    return counts
