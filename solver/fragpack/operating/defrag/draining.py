"""Emptying machines. Their jobs are solved as a batch, whose placements then become moves."""

from collections import Counter
from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

from fragpack.checker import Cluster
from fragpack.model import Instance, Job, Placement, Plan, Quota, RunningJob, Weights
from fragpack.model.default_weights import resolve_weights
from fragpack.model.jobs import demand_fields, without_evictions
from fragpack.model.moving import keeps_its_cards, on_any_cards
from fragpack.model.quotas import GPU_UNITS, QuotaTree
from fragpack.model.room import end_from
from fragpack.operating.defrag.continuing import less_disruptions
from fragpack.operating.defrag.results import Blocker
from fragpack.operating.defrag.searching import Searcher
from fragpack.operating.defrag.zones import in_their_zones, without_services
from fragpack.operating.naming import may_move

_OF_MACHINES = ("fragmentation", "activation", "price")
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
    blockers = [*_drop_pinned(leaving), *_drop_over_budget(leaving, instance)]
    while jobs := [job for hosted in leaving.values() for job in hosted]:
        plan = _rehouse_evenly(instance, jobs, searcher, share)
        moves = [*plan.moves, *plan.placements]
        if plan.unplaced:
            stuck = _drop_most_stuck(leaving, plan)
            blockers += _naming_kept_cards(stuck, instance, jobs, searcher, share)
        elif faults := _faults_as_moves(instance, moves):
            # Within a quota that is exceeded, one job would hold more and another less. Or a
            # spread that holds for new members would be broken by moves.
            reason = "quota" if faults[0].startswith("quota") else "group_rule"
            ruled = attrgetter("quotas" if reason == "quota" else "group")
            machine = max(leaving, key=lambda name: sum(map(bool, map(ruled, leaving[name]))))
            blockers += _blockers(leaving.pop(machine), reason, faults[0])
        else:
            return Evacuation(moves, blockers)
    return Evacuation([], blockers)


def _faults_as_moves(instance: Instance, moves: list[Placement]) -> list[str]:
    if not (instance.quotas or any(group.spread for group in instance.groups)):
        return []
    return Cluster(
        instance.model_copy(update={"jobs": []}), Plan(placements=[], moves=moves)
    ).violations


def _drop_pinned(leaving: _JobsByMachine) -> list[Blocker]:
    blockers = [
        Blocker(
            machine=machine,
            job=job.id,
            reason="withheld" if job.withheld else "pinned",
            detail=job.withheld or "may not move",
        )
        for machine, jobs in leaving.items()
        for job in jobs
        if not may_move(job)
    ]
    for blocker in blockers:
        leaving.pop(blocker.machine, None)
    return blockers


def _drop_over_budget(leaving: _JobsByMachine, instance: Instance) -> list[Blocker]:
    """Serve the machines with the fewest jobs first, which empties the most of them."""
    budgets: dict[str | None, int | None] = {None: instance.max_moves}
    budgets |= {quota.id: quota.disruptions for quota in instance.quotas}
    blockers, spent, tree = [], Counter[str | None](), QuotaTree(instance.quotas)
    for machine, jobs in sorted(leaving.items(), key=lambda entry: len(entry[1])):
        needed = spent + Counter(name for job in jobs for name in (None, *tree.ids_of(job)))
        for name, moves in needed.items():
            if (budget := budgets[name]) is not None and moves > budget:
                limit = "the budget is" if name is None else f"quota {name!r} allows"
                detail = f"the drain would come to {moves:,} moves, and {limit} {budget:,}"
                reason = "max_moves" if name is None else "disruptions"
                blockers += _blockers(leaving.pop(machine), reason, detail)
                break
        else:
            spent = needed
    return blockers


def _blockers(jobs: Sequence[RunningJob], reason: str, detail: str) -> list[Blocker]:
    return [Blocker(machine=job.machine, job=job.id, reason=reason, detail=detail) for job in jobs]


def _drop_most_stuck(leaving: _JobsByMachine, plan: Plan) -> list[Blocker]:
    """Give up on half of the machines with a job left, since their room may save the others."""
    home = {job.id: machine for machine, jobs in leaving.items() for job in jobs}
    stuck = Counter(home[row.job] for row in plan.unplaced)
    for machine, _ in stuck.most_common((len(stuck) + 1) // 2):
        del leaving[machine]
    doubt = "" if plan.status == "optimal" else "; a longer search may find room"
    return [
        Blocker(machine=home[row.job], job=row.job, reason=row.reason, detail=row.detail + doubt)
        for row in plan.unplaced
        if home[row.job] not in leaving
    ]


def _naming_kept_cards(
    stuck: list[Blocker],
    instance: Instance,
    jobs: Sequence[RunningJob],
    searcher: Searcher,
    share: float,
) -> list[Blocker]:
    """Say so where a machine would have been emptied if jobs could change their GPU type."""
    if not (searcher.has_time() and any(map(keeps_its_cards, instance.running))):
        return stuck
    plan = _rehouse_evenly(on_any_cards(instance), jobs, searcher, share / 2)
    left_out = {row.job for row in plan.unplaced}
    detail = "moved jobs keep their GPU type and card size; with --any-gpu-type it has room"
    kept = {"reason": "gpu_type", "detail": detail}
    freed = {blocker.machine for blocker in stuck} - {j.machine for j in jobs if j.id in left_out}
    return [each.model_copy(update=kept) if each.machine in freed else each for each in stuck]


def _rehouse_evenly(
    instance: Instance, jobs: Sequence[RunningJob], searcher: Searcher, share: float
) -> Plan:
    """Replicas and the members of a spread stay in their zones, if all jobs then find room."""
    ids, kept = {job.id for job in jobs}, in_their_zones(instance)
    if kept is not instance:
        # No count changes then. But a member outside its spread's values has no zone to keep.
        groups = [group.model_copy(update={"spread": None}) for group in kept.groups]
        plan = _rehouse(kept.model_copy(update={"groups": groups}), ids, searcher, share / 2)
        if not (plan.unplaced or _faults_as_moves(instance, [*plan.moves, *plan.placements])):
            return plan
    return _rehouse(without_services(instance), ids, searcher, share)


def _rehouse(instance: Instance, ids: set[str], searcher: Searcher, share: float) -> Plan:
    """Place these running jobs tidily if there is room; or else with the fewest other moves."""
    jobs, weights = [job for job in instance.running if job.id in ids], resolve_weights(instance)
    staying = without_evictions(job for job in instance.running if job.id not in ids)
    tidy = instance.model_copy(
        update={
            "jobs": [_as_pending(job, instance) for job in sorted(jobs, key=lambda j: -j.gpu_size)],
            "running": staying,
            "quotas": _quotas_for_rehousing(instance, jobs),
            "weights": Weights(**{name: weights[name] for name in _OF_MACHINES}),
            "next_batch": None,
            "max_moves": 0,
        }
    )
    plan = searcher.solve(tidy, share / 4).plan
    if not plan.unplaced:
        return plan
    above_all_moves = 1 + sum(job.move_cost for job in staying if job.movable)
    changes = {
        "weights": Weights.model_construct(
            fragmentation=0, activation=0, price=0, migration=1, unserved=above_all_moves
        ),
        "max_moves": None if instance.max_moves is None else instance.max_moves - len(jobs),
    }
    return searcher.solve(tidy.model_copy(update=changes), share / 2, plan).plan


def _quotas_for_rehousing(instance: Instance, jobs: Sequence[RunningJob]) -> list[Quota]:
    """A team that is over its cap may take again what it holds now."""
    holdings, quotas = Cluster(instance).holdings, []
    for quota in less_disruptions(instance, jobs):
        held = {key: holdings.after(quota, key) for key in quota.caps}
        if GPU_UNITS in held:
            held[GPU_UNITS] += holdings.kept[quota.id]
        caps = {key: max(most, held[key]) for key, most in quota.caps.items()}
        quotas.append(quota.with_caps(caps, guarantee=None))
    return quotas


def _as_pending(job: RunningJob, instance: Instance) -> Job:
    """Its time left decides which closures keep it off a machine."""
    return Job(
        id=job.id,
        **demand_fields(job),
        resources=job.resources,
        selector=job.selector,
        tolerations=job.tolerations,
        duration=end_from(job, instance.now) - instance.now if job.duration else 0,
        group=job.group,
        quotas=job.quotas,
        unserved_cost=1,
    )
