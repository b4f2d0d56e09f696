"""Taking back the moves that buy nothing."""

from collections import defaultdict

import numpy as np

from fragpack.checker import Cluster
from fragpack.engine.board import is_closed
from fragpack.engine.compile import compile_instance, movable_jobs
from fragpack.engine.plans import checked_plan, layout_of
from fragpack.model import Instance, Plan, costs
from fragpack.model.plan import relative_gap
from fragpack_heuristics.arrays import NONE, Ints
from fragpack_heuristics.greedy import NEAR_TIE
from fragpack_heuristics.problem import Layout
from fragpack_heuristics.spots import Occupancy

_SEARCH_RECORD = ("found_by", "stop_reason", "seconds", "history", "warnings")


def without_idle_moves(instance: Instance, plan: Plan) -> Plan:
    """Drop each move, or set of linked moves, without which the plan is legal and no worse."""
    if not plan.moves:
        return plan
    problem = compile_instance(instance)
    occupancy = Occupancy(problem, layout_of(instance, problem, plan))
    planned, staying = occupancy.layout.copy(), Layout.untouched(problem)
    ids = [job.id for job in (*instance.jobs, *movable_jobs(instance))]
    kept, before = plan, None
    while kept is not before:
        before, moved = kept, occupancy.layout.moved(problem)
        for jobs in [*_linked(occupancy, moved), *moved[::-1, None]]:
            names = {ids[job] for job in jobs}
            rest = [move for move in kept.moves if move.job not in names]
            if len(rest) == len(kept.moves):
                continue  # It went with its set.
            machines = np.union1d(problem.home[jobs], planned.machine[jobs])
            cost = _cost(occupancy, machines) + problem.move_cost[jobs].sum()
            _put_as_in(occupancy, jobs, staying)
            no_worse = _cost(occupancy, machines) <= cost + NEAR_TIE * max(1.0, cost)
            trial = kept.model_copy(update={"moves": rest})
            if no_worse and not Cluster(instance, trial).violations:
                kept = trial
            else:
                _put_as_in(occupancy, jobs, planned)
    return plan if kept is plan else with_bound(rechecked(instance, kept), plan.lower_bound)


def rechecked(instance: Instance, plan: Plan) -> Plan:
    """An edited plan with its objective and reasons worked out afresh, and with no bound."""
    weights = costs.resolve_weights(instance)
    problem = compile_instance(instance, weights)
    record = {name: getattr(plan, name) for name in _SEARCH_RECORD}
    return checked_plan(instance, problem, layout_of(instance, problem, plan), weights, **record)


def with_bound(plan: Plan, bound: float | None) -> Plan:
    """The plan with this proved bound, and the gap and status that follow from it."""
    total = plan.objective.total
    if bound is not None and not is_closed(bound, total):
        bound = None  # A checked plan has refuted it.
    status = "optimal" if bound is not None and is_closed(total, bound) else "feasible"
    bound = None if bound is None else min(bound, total)
    changes = {"lower_bound": bound, "gap": relative_gap(total, bound), "status": status}
    return plan.model_copy(update=changes)


def _linked(occupancy: Occupancy, moved: Ints) -> list[Ints]:
    """The sets of two or more moves that are joined by the machines that they leave and enter."""
    homes, targets = occupancy.problem.home[moved], occupancy.layout.machine[moved]
    label = np.stack([homes, targets])
    for at in range(len(moved)):
        label[label == label[0, at]] = label[1, at]
    sets = defaultdict(list)
    for job, name in zip(moved.tolist(), label[0].tolist(), strict=True):
        sets[name].append(job)
    return [np.array(jobs) for jobs in sets.values() if len(jobs) > 1]


def _put_as_in(occupancy: Occupancy, jobs: Ints, layout: Layout) -> None:
    for job in jobs.tolist():
        slots = layout.slots[job]
        occupancy.lift(job)
        occupancy.put(job, int(layout.machine[job]), slots[slots != NONE].astype(np.int64))


def _cost(occupancy: Occupancy, machines: Ints) -> float:
    """Fragmentation and activation of some machines; infinite if one is overfilled."""
    problem, free, slots = occupancy.problem, occupancy.free[machines], occupancy.slots[machines]
    if free.min() < 0 or slots.min() < 0:
        return np.inf
    opened = problem.activation[machines] @ (occupancy.hosted[machines] > 0)
    return float(problem.fragmentation(machines, free, slots).sum() + opened)
