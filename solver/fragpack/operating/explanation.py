"""Why one job is where it is, or nowhere: the rules that exclude machines, and the best spots."""

from collections import Counter, defaultdict
from numbers import Integral

from pydantic import Field

from fragpack.checker import Cluster
from fragpack.engine.explanations.slices import count_slices
from fragpack.engine.explanations.spots import RULES, Spots, positions_of, slots_and_starts
from fragpack.model import (
    Fallback,
    InputError,
    Instance,
    Job,
    Objective,
    Plan,
    Reservation,
    RunningJob,
    Weights,
)
from fragpack.model.errors import require_type
from fragpack.model.fields import Record
from fragpack.model.units import UNKNOWN, Units
from fragpack.model.variants import Variant, service_of, submitted_id
from fragpack.model.workload import with_workload_types
from fragpack.operating.forecast import JobForecast, forecast_after
from fragpack.operating.naming import job_named, members_named
from fragpack.operating.outcome import GroupExplanation, PlanOutcome
from fragpack.operating.quota_explanation import QuotaExplanation, explain_quota
from fragpack.operating.teams import entitler_of


class Spot(Record):
    """A machine and slots, and what putting the job there changes: see `marginal_score`."""

    machine: str
    slots: list[int]
    starts: list[int] | None = None
    score: Objective
    alike: int = 0
    """Other machines that offer the same spot at the same score."""


class Explanation(Record):
    """One job's choices, with every other job where the plan leaves it."""

    job: str
    """For a group, its first member that is left out or evicted, or else its first."""
    state: str
    """One of "placed", "unplaced", "running", "moved" and "evicted".

    A service is "met" or "short". For a quota it is "quota", and `quota` has the rest.
    """
    reason: str | None
    detail: str | None
    machines: int
    excluded: dict[str, int]
    """How many machines each of `RULES` excludes. A machine counts under the first that does."""
    feasible: int
    """The machines that remain."""
    chosen: Spot | None
    spots: list[Spot]
    """The best first."""
    weights: Weights
    makes_room_for: list[str] = Field(default_factory=list)
    """Of an evicted job."""
    evicts: list[str] = Field(default_factory=list)
    """The evicted jobs that make room for it, or for its group."""
    group: GroupExplanation | None = None
    forecast: JobForecast | None = None
    """Of a job that is left out or evicted, where jobs have durations: see `fragpack.forecast`."""
    now: float = 0
    reservations: list[Reservation] = Field(default_factory=list)
    """All of the plan's. `excluded` and `spots` take no notice of them."""
    units: Units = UNKNOWN
    shape: int | None = None
    """That the spots are for: the one that it got, or else the one that is nearest to running."""
    fallback: Fallback | None = None
    service: str | None = None
    """Of a replica. For a service itself, the spots are those of one more replica."""
    entitled: bool | None = None
    """Of a job of the batch, in an instance with guarantees."""
    entitled_by: str | None = None
    quota: QuotaExplanation | None = None
    profile: str | None = None
    held_by: list[str] = Field(default_factory=list)
    """Of a job on no machine: the withheld jobs that hold what it lacks, where it lacks that."""


def explain(instance: Instance, plan: Plan, job_id: str, *, top: int = 5) -> Explanation:
    """Explain a job of the batch, a running job, a group, a service or a quota.

    Lists `top` spots.
    """
    require_type("instance", instance, Instance)
    require_type("plan", plan, Plan)
    require_type("job_id", job_id, str)
    require_type("top", top, Integral)
    if top < 0:
        raise InputError(f"top: should be 0 or more, but is {top}")
    outcome = PlanOutcome(with_workload_types(instance), plan)
    if _names_only_a_quota(outcome.cluster.instance, job_id):
        return _of_quota(outcome, plan, job_id)
    job, row, state, reason, detail = _subject(outcome, job_id)
    names, is_service = [machine.id for machine in instance.machines], state in ("met", "short")
    spots, chosen = outcome.spots_without(row), None
    if where := outcome.cluster.spots.get(job.id):
        machine, slots, starts = where
        score = spots.change(job, row, names.index(machine), positions_of(slots, starts))
        chosen = Spot(machine=machine, slots=slots, starts=starts, score=score)
    obstacles = [spots.obstacle(job, row, at) for at in range(len(names))]
    counts = Counter(
        _slices_rule(outcome.cluster, job, name) if rule == "gpu" else rule
        for name, rule in zip(names, obstacles, strict=True)
    )
    feasible = {at: names[at] for at, rule in enumerate(obstacles) if rule is None}
    for stated in plan.unplaced if reason == "passed_over" else ():
        if (stated.job, stated.reason) == (
            submitted_id(job),
            "reserved",
        ):  # Only the method knows that.
            reason, detail = stated.reason, stated.detail
    group = outcome.group_of(job)
    helped = {member.job for member in group.members} if group else {job.id}
    if is_service:
        helped = {row.job for row in plan.placements if row.service == job_id}
    entitled_by = entitler_of(outcome.cluster, job)
    may_claim = not (isinstance(job, RunningJob) or service_of(job))
    has_guarantees = any(quota.guarantee is not None for quota in instance.quotas)
    return Explanation(
        job=job.id if where else submitted_id(job),
        state=state,
        reason=reason,
        detail=detail,
        machines=len(instance.machines),
        excluded={rule: counts[rule] for rule in RULES if counts[rule]},
        feasible=len(feasible),
        chosen=chosen,
        spots=_best_spots(spots, job, row, feasible, top),
        weights=Weights(**outcome.weights),
        makes_room_for=outcome.beneficiaries.get(job.id, []),
        evicts=[id for id, jobs in outcome.beneficiaries.items() if helped.intersection(jobs)],
        group=group,
        forecast=None
        if where or service_of(job)
        else forecast_after(instance, plan, submitted_id(job)),
        now=instance.now,
        reservations=plan.reservations,
        units=instance.units,
        shape=job.shape if isinstance(job, Variant) else None,
        fallback=outcome.fallback_of(job) if where else None,
        service=service_of(job),
        entitled=entitled_by is not None if may_claim and has_guarantees else None,
        entitled_by=entitled_by,
        profile=job.profile,
        held_by=[] if where else _holders(instance, job, dict(zip(names, obstacles, strict=True))),
    )


def _holders(instance: Instance, job: Job, obstacles: dict[str, str | None]) -> list[str]:
    def holds(other: RunningJob) -> bool:
        rule = obstacles.get(other.machine)
        if rule == "resource":
            return any(other.resources.get(name) for name in job.resources)
        amounts = {"gpu": other.gpu_count, "cpu": other.cpu_units, "memory": other.memory_units}
        return bool(amounts.get(rule or ""))

    return [other.id for other in instance.running if other.withheld and holds(other)]


def _slices_rule(cluster: Cluster, job: Job, machine: str) -> str:
    """For a machine without the GPU for the job, and so not its own: "gpu", or a finer rule."""
    if not job.profile:
        return "gpu"
    cards = count_slices(cluster.rooms[machine], job.profile).survey
    lacking = job.gpu_count - cards.usable - cards.misaligned
    if lacking <= 0:
        return "misaligned"
    return "offers" if lacking <= cards.not_offered else "gpu"


def _names_only_a_quota(instance: Instance, name: str) -> bool:
    taken = {job.id for job in (*instance.jobs, *instance.running)}
    taken.update((each.id for each in instance.groups), (each.id for each in instance.services))
    return name not in taken and any(quota.id == name for quota in instance.quotas)


def _of_quota(outcome: PlanOutcome, plan: Plan, name: str) -> Explanation:
    instance = outcome.cluster.instance
    return Explanation(
        job=name,
        state="quota",
        reason=None,
        detail=None,
        machines=len(instance.machines),
        excluded={},
        feasible=0,
        chosen=None,
        spots=[],
        weights=Weights(**outcome.weights),
        now=instance.now,
        units=instance.units,
        quota=explain_quota(outcome.cluster, plan, name),
    )


def _subject(outcome: PlanOutcome, name: str) -> tuple[Job, int, str, str | None, str | None]:
    """The job to speak of, its row, its state, and the reason and detail if it is on no machine."""
    cluster = outcome.cluster
    if name in cluster.supplies:
        job, row, reason, detail = outcome.likeliest(name)
        return job, row, "short" if reason else "met", reason, detail
    quotas = (quota.id for quota in cluster.instance.quotas)
    members = members_named(cluster.instance, name) or [job_named(cluster.instance, name, quotas)]
    job = min(members, key=lambda member: member.id in cluster.spots)
    if isinstance(job, Variant) and job.id not in cluster.placed:
        job, row, reason, detail = outcome.likeliest(job.id)
        return job, row, "unplaced", reason, detail
    return job, outcome.row_of(job), outcome.state_of(job), *outcome.reason(job)


def _best_spots(spots: Spots, job: Job, row: int, machines: dict[int, str], top: int) -> list[Spot]:
    """Machines are alike if they have the same free GPU, and their spots the same scores."""
    found: dict[object, list[tuple[int, list[int], Objective]]] = defaultdict(list)
    for at in machines if top else ():
        choices, cards = spots.slot_choices(row, at), spots.card_states(at)
        if isinstance(job, RunningJob) and machines[at] == job.machine:
            # Only its own slots spare it the move, and they need not be the first of their equals.
            choices += [own for own in [positions_of(job.slots, job.starts)] if own not in choices]
            choices = [slots for slots in choices if not spots.obstacle(job, row, at, slots)]
        for slots in choices:
            score = spots.change(job, row, at, slots)
            taken = sorted(
                (cards[slot], start) for slot, start in zip(*slots_and_starts(slots), strict=True)
            )
            found[score, *taken, None, *sorted(cards)].append((at, slots, score))

    def merit(alike: list[tuple[int, list[int], Objective]]) -> tuple[float, int]:
        at, _, score = alike[0]
        return round(score.total, 6), sum(spots.free_slots(at))

    ranked = sorted(found.values(), key=merit)[:top]
    best = []
    for (at, positions, score), *others in ranked:
        slots, starts = slots_and_starts(positions)
        best.append(
            Spot(
                machine=machines[at],
                slots=slots,
                starts=starts if job.profile else None,
                score=score,
                alike=len({other[0] for other in others}),
            )
        )
    return best
