"""Emptying machines. Their jobs are solved as a batch, whose placements then become moves."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from fragpack.model import Instance, Job, Placement, Plan, RunningJob, Weights, costs
from fragpack.model.jobs import demand_fields
from fragpack.model.workload import workload_types_of
from fragpack.operating.defrag.results import Blocker
from fragpack.operating.defrag.searching import Searcher

_JobsByMachine = dict[str, list[RunningJob]]


class Evacuation(NamedTuple):
    """Moves that empty every machine without a blocker, and leave the others' jobs alone."""

    moves: list[Placement]
    blockers: list[Blocker]


def evacuate(
    instance: Instance, machines: Sequence[str], searcher: Searcher, share: float
) -> Evacuation:
    """Empty as many of these cordoned machines as can be, within `instance.max_moves`."""
    leaving: _JobsByMachine = {machine: [] for machine in machines}
    for job in instance.running:
        if job.machine in leaving:
            leaving[job.machine].append(job)
    blockers = [*_drop_pinned(leaving), *_drop_over_budget(leaving, instance.max_moves)]
    while jobs := [job for hosted in leaving.values() for job in hosted]:
        plan = _rehouse(instance, jobs, searcher, share)
        if not plan.unplaced:
            return Evacuation([*plan.moves, *plan.placements], blockers)
        blockers += _drop_most_stuck(leaving, plan)
    return Evacuation([], blockers)


def _drop_pinned(leaving: _JobsByMachine) -> list[Blocker]:
    blockers = [
        Blocker(machine=machine, job=job.id, reason="pinned", detail="may not move")
        for machine, jobs in leaving.items()
        for job in jobs
        if not job.movable
    ]
    for blocker in blockers:
        leaving.pop(blocker.machine, None)
    return blockers


def _drop_over_budget(leaving: _JobsByMachine, budget: int | None) -> list[Blocker]:
    """Serve the machines with the fewest jobs first, which empties the most of them."""
    blockers, needed = [], 0
    for machine, jobs in sorted(leaving.items(), key=lambda entry: len(entry[1])):
        needed += len(jobs)
        if budget is not None and needed > budget:
            detail = f"the drain would come to {needed:,} moves, and the budget is {budget:,}"
            blockers += [
                Blocker(machine=machine, job=job.id, reason="max_moves", detail=detail)
                for job in leaving.pop(machine)
            ]
            needed -= len(jobs)
    return blockers


def _drop_most_stuck(leaving: _JobsByMachine, plan: Plan) -> list[Blocker]:
    """Give up on half of the machines with a job left, since their room may save the others."""
    home = {job.id: machine for machine, jobs in leaving.items() for job in jobs}
    stuck = Counter(home[row.job] for row in plan.unplaced)
    for machine, _ in stuck.most_common((len(stuck) + 1) // 2):
        del leaving[machine]
    return [
        Blocker(machine=home[row.job], job=row.job, reason=row.reason, detail=row.detail)
        for row in plan.unplaced
        if home[row.job] not in leaving
    ]


def _rehouse(
    instance: Instance, jobs: Sequence[RunningJob], searcher: Searcher, share: float
) -> Plan:
    """Place the jobs tidily where there is room; failing that, with the fewest other moves."""
    ids, weights = {job.id for job in jobs}, costs.resolve_weights(instance)
    staying = [job for job in instance.running if job.id not in ids]
    tidy = instance.model_copy(
        update={
            "jobs": [_as_pending(job) for job in sorted(jobs, key=lambda job: -job.gpu_size)],
            "running": staying,
            "workload_types": workload_types_of(instance),
            "weights": Weights(**{name: weights[name] for name in ("fragmentation", "activation")}),
            "next_batch": None,
            "max_moves": 0,
        }
    )
    plan = searcher.solve(tidy, share / 4)
    if not plan.unplaced:
        return plan
    above_all_moves = 1 + sum(job.move_cost for job in staying if job.movable)
    changes = {
        "weights": Weights.model_construct(
            fragmentation=0, activation=0, migration=1, unserved=above_all_moves
        ),
        "max_moves": None if instance.max_moves is None else instance.max_moves - len(jobs),
    }
    return searcher.solve(tidy.model_copy(update=changes), share / 2, plan)


def _as_pending(job: RunningJob) -> Job:
    return Job(
        id=job.id,
        **demand_fields(job),
        resources=job.resources,
        selector=job.selector,
        tolerations=job.tolerations,
        group=job.group,
        unserved_cost=1,
    )
