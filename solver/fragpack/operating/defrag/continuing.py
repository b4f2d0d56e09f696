"""A plan in two steps: first the moves that were asked for, and then the rest of the batch."""

from collections import Counter
from collections.abc import Iterable, Sequence

from fragpack.checker import Cluster, objective_of, stages_of
from fragpack.engine.plans import CheckedPlan, recomputed
from fragpack.model import Instance, Placement, Plan, Quota, RunningJob, Unplaced
from fragpack.model.quotas import QuotaTree
from fragpack.model.variants import submitted_ids
from fragpack.operating.chaining import apply
from fragpack.operating.defrag.results import STOPPED

_SEARCH_RECORD = ("found_by", "stop_reason", "seconds", "history", "warnings")


def first_step(
    instance: Instance, moves: Sequence[Placement], placements: Sequence[Placement] = ()
) -> Plan:
    """The plan that does just this."""
    placed = submitted_ids(instance.jobs, (row.job for row in placements))
    waiting = [Unplaced(job=job.id) for job in instance.jobs if job.id not in placed]
    return Plan(placements=list(placements), unplaced=waiting, moves=list(moves))


def after(instance: Instance, first: Plan) -> Instance:
    """What is left to decide. No job is disturbed twice, and no changed gang is evicted."""
    if not (first.moves or first.placements):
        return instance
    later = apply(instance, first)
    changed = {row.job for row in (*first.moves, *first.placements)}
    gangs = {job.group for job in later.running if job.id in changed} - {None}
    spread = gangs & {group.id for group in later.groups if group.spread}

    tree, cards = QuotaTree(instance.quotas), {each.id: each.card for each in instance.machines}
    card_before = {job.id: cards[job.machine] for job in instance.running}
    # In one plan, a guarantee cannot lose jobs on the strength of those that it has gained.
    gained = (job for job in later.running if cards[job.machine] != card_before.get(job.id))
    grown = {quota.id for job in gained for quota in tree.of(job) if quota.guarantee is not None}

    def settled(job: RunningJob) -> RunningJob:
        if job.id in changed or job.group in spread:
            return job.model_copy(update={"movable": False, "preemptible": False})
        is_spared = job.group in gangs or not grown.isdisjoint(tree.ids_of(job))
        return job.model_copy(update={"preemptible": False}) if is_spared else job

    budget = instance.max_moves
    changes = {
        "running": [settled(job) for job in later.running],
        "quotas": less_disruptions(instance, (j for j in instance.running if j.id in changed)),
        "max_moves": None if budget is None else budget - len(first.moves),
    }
    return later.model_copy(update=changes)


def joined(instance: Instance, first: Plan, rest: Plan) -> CheckedPlan:
    """Both steps, with their figures worked out afresh.

    It has no bound, since neither search had all the freedom that the instance gives.
    """
    steps = {
        "moves": [*first.moves, *rest.moves],
        "placements": [*first.placements, *rest.placements],
    }
    record = {name: getattr(rest, name) for name in _SEARCH_RECORD}
    record["warnings"] = list(dict.fromkeys([*first.warnings, *rest.warnings]))
    return recomputed(instance, rest.model_copy(update=steps), **record)


def only_moving(
    instance: Instance, moves: Sequence[Placement], like: Plan, **record: object
) -> CheckedPlan:
    """The plan that does no more, with another's weights. It is quick on any cluster."""
    terms = {name: getattr(like, name) for name in ("weights", "patience", "all_arrived")}
    waiting = [Unplaced(job=job.id, **STOPPED) for job in instance.jobs]
    plan = Plan(placements=[], unplaced=waiting, moves=list(moves), found_by="none")
    plan = plan.model_copy(update=terms | record)
    cluster = Cluster(instance, plan).require_legal()
    objective = objective_of(cluster, like.weights.model_dump())
    figures = {"objective": objective, "stages": stages_of(cluster)}
    return CheckedPlan(plan.model_copy(update=figures), cluster)


def less_disruptions(instance: Instance, moved: Iterable[RunningJob]) -> list[Quota]:
    """The quotas once these jobs have been disrupted."""
    tree = QuotaTree(instance.quotas)
    spent = Counter(name for job in moved for name in tree.ids_of(job))
    return [quota.after_disruptions(spent[quota.id]) for quota in instance.quotas]
