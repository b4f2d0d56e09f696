"""The cheapest moves that meet a goal; or those that come nearest, and what is in the way."""

import math
from collections.abc import Iterator
from functools import partial

from fragpack.checker import Cluster
from fragpack.engine.plans import CheckedPlan
from fragpack.engine.solving.first_steps import greedily_continued
from fragpack.model import Instance, Plan
from fragpack.model.jobs import without_evictions
from fragpack.model.moving import keeps_its_cards, on_any_cards
from fragpack.operating.defrag.continuing import after, first_step, joined, only_moving
from fragpack.operating.defrag.goals import Goal
from fragpack.operating.defrag.results import STOPPED, GoalReport, Obstacle
from fragpack.operating.defrag.searching import Searcher
from fragpack.operating.naming import may_move, with_cordons
from fragpack.wording import counted


def pursue(
    instance: Instance, goal: Goal, searcher: Searcher, share: float, unmoved: Plan
) -> tuple[Plan, Cluster, GoalReport]:
    """Nothing is evicted. The other pending jobs are placed where they fit with no further move."""
    if searcher.gives_up():
        return *only_moving(instance, [], unmoved, **searcher.cut_short(unmoved)), _not_tried(goal)
    posed, parameters = goal.as_instance(instance), searcher.parameters
    part = searcher.part(share * parameters.goal_share * parameters.emptying_share)
    start = searcher.finishing(partial(goal.start, posed, part, searcher.gives_up))
    if start is None or searcher.has_time():
        best = searcher.solve(posed, share * parameters.goal_share, start).plan
    else:
        best = start.model_copy(update=searcher.cut_short(start))
    obstacles = _obstacles(instance, posed, best, goal, searcher, share) if _missed(best) else []
    plan, cluster = _with_the_rest(instance, best, goal, searcher, share / 2)
    if not searcher.gives_up():  # Or greedy may have passed over jobs that fit anywhere.
        plan = goal.with_its_reasons(plan)
    least_missed = math.ceil((best.stages[0].lower_bound or 0) - 1e-6)
    reached, cost = goal.wanted - _missed(best), best.objective.total
    least = best.lower_bound or 0.0
    if least < cost:
        least = min(max(least, goal.least_move_cost(posed, reached)), cost)
    report = GoalReport(
        kind=goal.kind,
        wanted=goal.wanted,
        reached=reached,
        reachable=goal.wanted - least_missed,
        move_cost=cost,
        least_move_cost=least,
        proved=least_missed == _missed(best) and math.isclose(least, cost),
        obstacles=[*obstacles, *goal.obstacles(plan)],
    )
    return plan, cluster, report


def _with_the_rest(
    instance: Instance, best: Plan, goal: Goal, searcher: Searcher, share: float
) -> CheckedPlan:
    """`best` is the plan for the goal alone."""
    placements, machines = goal.admitted_by(best), goal.open_machines(instance, best)
    record = {name: getattr(best, name) for name in ("found_by", "stop_reason")}
    if not searcher.has_time():
        first = Plan(placements=placements, moves=best.moves)
        rest = partial(greedily_continued, instance, first, searcher.gives_up, machines, **record)
        return searcher.finishing(partial(rest, warnings=best.warnings))
    first = first_step(instance, best.moves, placements)
    left = with_cordons(after(instance, first), {m.id for m in instance.machines} - machines)
    frozen = {"max_moves": 0, "running": without_evictions(left.running)}
    second = searcher.solve(left.model_copy(update=frozen), share).plan
    first = first.model_copy(update={"warnings": best.warnings})
    return searcher.finishing(partial(joined, instance, first, second.model_copy(update=record)))


def _not_tried(goal: Goal) -> GoalReport:
    return GoalReport(
        kind=goal.kind,
        wanted=goal.wanted,
        reached=0,
        reachable=goal.wanted,
        move_cost=0,
        least_move_cost=0,
        proved=False,
        obstacles=[Obstacle(**STOPPED)],
    )


def _missed(plan: Plan) -> int:
    return round(plan.stages[0].value)


def _obstacles(
    instance: Instance, posed: Instance, best: Plan, goal: Goal, searcher: Searcher, share: float
) -> list[Obstacle]:
    """Lift one limit after another, and name each whose lifting brings the goal nearer."""
    obstacles: list[Obstacle] = []
    for reason, lifted, freer in _lifting(posed):
        if not searcher.has_time():
            return [*obstacles, Obstacle(**STOPPED)]
        plan = searcher.solve(freer, share * searcher.parameters.obstacle_share, best).plan
        if _missed(plan) < _missed(best):
            moves = counted(len(plan.moves), "move")
            reached = f"{goal.wanted - _missed(plan):,} of {goal.wanted:,}"
            outcome = f"reach {reached}" if _missed(plan) else "meet the goal"
            obstacles.append(Obstacle(reason=reason, detail=f"{lifted}, {moves} would {outcome}"))
            best = plan
        if not _missed(best):
            return obstacles
    if goal.kind == "free_machines":
        sure = (best.stages[0].lower_bound or 0) > _missed(best) - 1e-6
        verdict = "there is no room" if sure else "the search found no room"
        detail = f"{verdict} for the running jobs on fewer machines than that"
        if any(group.spread for group in instance.groups) or instance.services:
            detail += ", with replicas and the members of a spread in their zones"
        obstacles.append(Obstacle(reason="no_room", detail=detail))
    return obstacles


def _lifting(posed: Instance) -> Iterator[tuple[str, str, Instance]]:
    """Each limit stays lifted for those that follow."""
    too = ""
    if posed.max_moves is not None:
        lifted = f"without the budget of {posed.max_moves:,}"
        yield "max_moves", lifted, (posed := posed.model_copy(update={"max_moves": None}))
        too = " either"
    if any(quota.disruptions is not None for quota in posed.quotas):
        quotas = [quota.model_copy(update={"disruptions": None}) for quota in posed.quotas]
        posed = posed.model_copy(update={"quotas": quotas})
        yield "disruptions", f"without the quotas' limits on disruptions{too}", posed
        too = " either"
    if any(map(keeps_its_cards, posed.running)):
        yield (
            "gpu_type",
            f"with no GPU type kept{too} (--any-gpu-type)",
            (posed := on_any_cards(posed)),
        )
        too = " either"
    if not all(map(may_move, posed.running)):
        free = {"movable": True, "withheld": None}
        posed = posed.model_copy(
            update={"running": [j.model_copy(update=free) for j in posed.running]}
        )
        yield "pinned", f"with no job pinned or withheld{too}", posed
