"""`defrag`: the best plan for each move budget, set against the best plan without moves."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from numbers import Integral
from typing import NamedTuple

from fragpack.checker import Cluster
from fragpack.engine.incumbent import CLOSED_GAP
from fragpack.engine.plans import CheckedPlan, cost_of, stage_levels, with_bounds
from fragpack.engine.run import Run
from fragpack.engine.solving.first_steps import greedily_continued
from fragpack.model import InputError, Instance, Placement, Plan, Progress
from fragpack.model.ageing import with_patience
from fragpack.model.errors import require_controls, require_type
from fragpack.model.fields import MAX_AMOUNT
from fragpack.model.moving import in_their_own_zones, on_their_own_cards
from fragpack.model.options import DEFAULT_TIME_LIMIT, checked_options
from fragpack.operating.defrag.continuing import after, first_step, joined, only_moving
from fragpack.operating.defrag.draining import Evacuation, evacuate
from fragpack.operating.defrag.goals import goal_of
from fragpack.operating.defrag.pursuing import pursue
from fragpack.operating.defrag.results import (
    STOPPED,
    Blocker,
    Defragmentation,
    GoalReport,
    Obstacle,
    Outcome,
)
from fragpack.operating.defrag.searching import Searcher
from fragpack.operating.naming import machines_to_drain, may_move, with_cordons, with_movable_jobs
from fragpack.operating.summary import usage_of


class _Found(NamedTuple):
    budget: int | None
    plan: Plan
    cluster: Cluster
    blockers: list[Blocker]
    goal: GoalReport | None = None

    @property
    def blocked(self) -> set[str]:
        return {blocker.machine for blocker in self.blockers}


def defrag(
    instance: Instance,
    max_moves: int | Iterable[int] | None = None,
    *,
    pin: str | Iterable[str] = (),
    drain: str | Iterable[str] = (),
    admit: str | Iterable[str] = (),
    free_machines: int | None = None,
    any_gpu_type: bool = False,
    method: str = "auto",
    time_limit: float = DEFAULT_TIME_LIMIT,
    seed: int = 0,
    workers: int | None = None,
    work_limit: float | None = None,
    on_progress: Callable[[Progress], object] | None = None,
    cancel: threading.Event | None = None,
) -> Defragmentation:
    """Let running jobs move, place the batch, and say what the moves buy.

    The result's `plan` is legal for its `instance`, in which the jobs are movable.

    Args:
        max_moves: One budget or several; by default the instance's own, or no limit.
        pin: Ids or shell patterns of jobs that stay. So do jobs that state `movable` as false.
        drain: Ids or shell patterns of machines to cordon and empty. Without `max_moves`,
            nothing moves but what that takes.
        admit: Pending jobs or groups to place, by the cheapest moves. Ids or shell patterns.
        free_machines: So many fewer machines are to be in use, by the cheapest moves.
        any_gpu_type: Let a job that names no GPU type move to another. By default it keeps its own.
        time_limit: Seconds for all the searches together.
        work_limit: For each search. It and the other arguments are those of `solve`.
    """
    require_type("instance", instance, Instance)
    require_type("pin", pin, str, Iterable)
    require_type("drain", drain, str, Iterable)
    require_type("admit", admit, str, Iterable)
    require_controls(on_progress, cancel)
    options = checked_options(
        method=method, time_limit=time_limit, seed=seed, workers=workers, work_limit=work_limit
    )
    run = Run(options, cancel)
    budgets = [instance.max_moves] if max_moves is None else _checked_budgets(max_moves)
    machines = machines_to_drain(instance, [drain] if isinstance(drain, str) else drain)
    open_ones = {machine.id for machine in instance.machines if machine.schedulable}
    drains = {machine: machine in open_ones for machine in machines}
    goal = goal_of(instance, [admit] if isinstance(admit, str) else list(admit), free_machines)
    if goal is not None and machines:
        raise InputError("drain cannot be combined with admit or free_machines")
    searcher = Searcher(run, instance, on_progress, 3 if goal else 2 if machines else 0)
    instance = with_movable_jobs(instance, [pin] if isinstance(pin, str) else pin)
    instance = with_patience(instance if any_gpu_type else on_their_own_cards(instance))
    instance = in_their_own_zones(instance, set(machines))
    instance = _limited(with_cordons(instance, machines), budgets[-1])
    drain_only = bool(machines) and max_moves is None
    steps = list(dict.fromkeys([0, *budgets]))
    if goal is None:
        found = list(_search(instance, steps, machines, searcher, drain_only=drain_only))
        best = [_best_within(step, found) for step in found]
        shown = best[len(steps) - len(budgets) :]
    else:
        unmoved = searcher.solve(_limited(instance, 0), searcher.parameters.baseline_share)
        best = [_Found(0, *unmoved, [])]
        for done, budget in enumerate(budgets):
            plan, cluster, report = pursue(
                _limited(instance, budget), goal, searcher, 1 / (len(budgets) - done), unmoved.plan
            )
            best.append(_nearer_the_goal(_Found(budget, plan, cluster, [], report), best[-1]))
        shown = best[1:]
    without_moves = _outcome(instance, best[0], drains, None)
    movable = sum(map(may_move, instance.running))
    return Defragmentation.model_construct(
        movable=movable,
        interrupted=run.halted(),
        pinned=len(instance.running) - movable,
        without_moves=without_moves,
        outcomes=[_outcome(instance, step, drains, without_moves) for step in shown],
    )


def _checked_budgets(max_moves: int | Iterable[int]) -> list[int | None]:
    budgets = list(max_moves) if isinstance(max_moves, Iterable) else [max_moves]
    if not budgets:
        raise InputError("max_moves: give at least one budget")
    for budget in budgets:
        if not isinstance(budget, Integral) or not 0 <= budget <= MAX_AMOUNT:
            raise InputError(f"max_moves: expected a whole number from 0, not {budget!r}")
    return [*sorted(set(map(int, budgets)))]


def _nearer_the_goal(found: _Found, earlier: _Found) -> _Found:
    """A smaller budget's plan counts too, if time ran out before this one came as near."""
    if not (found.goal and earlier.goal) or found.goal.reached >= earlier.goal.reached:
        return found
    unproved = {"least_move_cost": 0.0, "proved": False, "reachable": found.goal.reachable}
    obstacles = [] if earlier.goal.met else [Obstacle(**STOPPED)]
    report = earlier.goal.model_copy(update=unproved | {"obstacles": obstacles})
    return earlier._replace(budget=found.budget, goal=report)


def _limited(instance: Instance, budget: int | None) -> Instance:
    return instance.model_copy(update={"max_moves": budget})


def _search(
    instance: Instance,
    budgets: Sequence[int | None],
    machines: Sequence[str],
    searcher: Searcher,
    *,
    drain_only: bool,
) -> Iterator[_Found]:
    """For each budget: drain first, then spend what is left, starting from the plan before."""
    evacuation: Evacuation | None = None
    plan = None
    found: CheckedPlan
    for done, budget in enumerate(budgets):
        later, limited = len(budgets) - done - 1, _limited(instance, budget)
        share = 1 / (1 + later * (1 if done else searcher.parameters.budget_weight))
        earlier = evacuation
        if evacuation is not None and searcher.gives_up():
            stopped = [blocker.model_copy(update=STOPPED) for blocker in evacuation.blockers]
            evacuation = evacuation._replace(blockers=stopped)
        elif evacuation is None or evacuation.blockers:
            evacuation = evacuate(limited, machines, searcher, share)
        if is_new := earlier is None or earlier.moves != evacuation.moves:
            plan = None
        if earlier is None or searcher.has_time():
            found, plan = _continued(
                limited, evacuation, searcher, share, plan, drain_only=drain_only
            )
        elif is_new:
            found = _hastily_continued(limited, evacuation.moves, searcher, found.plan)
        else:
            # The plan of a smaller budget is legal, but its bounds do not hold for this one.
            unproved = with_bounds(found.plan, [None] * (len(found.plan.stages) + 1), optimal=False)
            found = found._replace(plan=unproved.model_copy(update=searcher.cut_short(unproved)))
        whole, cluster = found
        # Moves that pay in themselves can empty a machine that the drain gave up on.
        moved = {row.job for row in whole.moves} | {row.job for row in whole.evictions}
        occupied = {job.machine for job in instance.running if job.id not in moved}
        yield _Found(
            budget, whole, cluster, [b for b in evacuation.blockers if b.machine in occupied]
        )


def _continued(
    instance: Instance,
    evacuation: Evacuation,
    searcher: Searcher,
    share: float,
    start: Plan | None,
    *,
    drain_only: bool,
) -> tuple[CheckedPlan, Plan]:
    """The whole plan, and that for what the drain left to decide."""
    if not evacuation.moves and not (drain_only and instance.max_moves != 0):
        found = searcher.solve(instance, share, start)
        return found, found.plan
    first = first_step(instance, evacuation.moves)
    rest = after(instance, first)
    plan = searcher.solve(_limited(rest, 0) if drain_only else rest, share, start).plan
    return searcher.finishing(partial(joined, instance, first, plan)), plan


def _hastily_continued(
    instance: Instance, moves: list[Placement], searcher: Searcher, earlier: Plan
) -> CheckedPlan:
    record, first = searcher.cut_short(earlier), Plan(placements=[], moves=moves)
    if searcher.gives_up():
        return only_moving(instance, moves, earlier, **record)
    return searcher.finishing(
        partial(greedily_continued, instance, first, searcher.gives_up, None, **record)
    )


def _best_within(step: _Found, found: Sequence[_Found]) -> _Found:
    """Any search's plan counts for every budget that it keeps, so the curve never worsens."""
    legal = [f for f in found if step.budget is None or len(f.plan.moves) <= step.budget]
    fewest = min(len(f.blocked) for f in legal)
    legal = [f for f in legal if len(f.blocked) == fewest]
    lowest = min(cost_of(f.plan).levels for f in legal)
    ties = [f for f in legal if _is_as_good(cost_of(f.plan).levels, lowest)]
    best = min(ties, key=lambda f: (len(f.plan.moves), f is not step))
    # Another budget's blockers would speak of that budget.
    blockers = step.blockers if step.blocked == best.blocked else best.blockers
    record = {name: getattr(step.plan, name) for name in ("stop_reason", "warnings")}
    return _Found(
        step.budget,
        _with_bounds_of(step.plan, best.plan.model_copy(update=record)),
        best.cluster,
        blockers,
    )


def _is_as_good(levels: Sequence[float], best: Sequence[float]) -> bool:
    return all(
        own <= least + CLOSED_GAP * abs(least) for own, least in zip(levels, best, strict=True)
    )


def _with_bounds_of(proved: Plan, plan: Plan) -> Plan:
    """A bound carries over to a plan that is no worse at each earlier stage."""
    bounds = [*(stage.lower_bound for stage in proved.stages), proved.lower_bound]
    kept = [
        bound if _is_as_good(*(stage_levels(p.stages[:at]) for p in (plan, proved))) else None
        for at, bound in enumerate(bounds)
    ]
    own, theirs = cost_of(plan).levels, cost_of(proved).levels
    return with_bounds(plan, kept, optimal=proved.status == "optimal" and _is_as_good(own, theirs))


def _outcome(
    instance: Instance, step: _Found, drains: Mapping[str, bool], baseline: Outcome | None
) -> Outcome:
    """`drains` says of each machine to drain whether it was open."""
    plan = step.plan
    usage = usage_of(step.cluster)
    before, unmoved = (usage, plan) if baseline is None else (baseline.usage, baseline.plan)
    # Validating would go through the whole instance again.
    return Outcome.model_construct(
        max_moves=step.budget,
        instance=_limited(instance, step.budget),
        plan=plan,
        moves=plan.moves,
        placed=len(instance.jobs) - len(plan.unplaced),
        usage=usage,
        total=plan.objective.total,
        jobs_admitted=len(unmoved.unplaced) - len(plan.unplaced),
        gpus_freed=usage.whole_gpus_free - before.whole_gpus_free,
        machines_freed=usage.machines_free - before.machines_free,
        fragmentation_before=unmoved.objective.fragmentation,
        fragmentation_after=plan.objective.fragmentation,
        drained=[machine for machine in drains if machine not in step.blocked],
        cordoned=[machine for machine, was_open in drains.items() if was_open],
        blockers=step.blockers,
        goal=step.goal,
        price_saved=None if usage.price is None else round((before.price or 0) - usage.price, 9),
    ).checked_as(step.cluster)
