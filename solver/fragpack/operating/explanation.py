"""Why one job is where it is, or nowhere: the rules that exclude machines, and the best spots."""

from collections import Counter, defaultdict
from numbers import Integral

from pydantic import Field

from fragpack.model import (
    InputError,
    Instance,
    Job,
    Objective,
    Plan,
    RunningJob,
    Weights,
)
from fragpack.model.errors import require_type
from fragpack.model.fields import Record
from fragpack.model.workload import with_workload_types
from fragpack.operating.forecast import JobForecast, forecast_after
from fragpack.operating.marginal import ClusterState
from fragpack.operating.naming import job_named, members_named
from fragpack.operating.outcome import GroupExplanation, Outcome

RULES = {
    "withheld": "it is withheld",
    "gpu_type": "another GPU type",
    "selector": "labels do not match its selector",
    "taint": "a taint that it does not tolerate",
    "cordon": "cordoned",
    "too_small": "too small even when empty",
    "gpu": "too little GPU free",
    "cpu": "too little CPU free",
    "memory": "too little memory free",
    "resource": "too little of another resource free",
    "max_per_machine": "its group's max_per_machine",
    "same_label": "its group's same_label",
    "same_gpu_type": "its group's same_gpu_type",
    "segment": "the label of its group's segment",
    "quota": "a cap of one of its quotas",
    "disruptions": "the disruptions of one of its quotas",
}
"""Each rule, in the order in which they are tried, and what reports call it."""


class Spot(Record):
    """A machine and slots, and what putting the job there changes: see `marginal_score`."""

    machine: str
    slots: list[int]
    score: Objective
    alike: int = 0
    """Other machines that offer the same spot at the same score."""


class Explanation(Record):
    """One job's choices, with every other job where the plan leaves it."""

    job: str
    """For a group, its first member that is left out or evicted, or else its first."""
    state: str
    """One of "placed", "unplaced", "running", "moved" and "evicted"."""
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


def explain(instance: Instance, plan: Plan, job_id: str, *, top: int = 5) -> Explanation:
    """Explain a job of the batch, a running job or a group. Lists the `top` best spots."""
    require_type("instance", instance, Instance)
    require_type("plan", plan, Plan)
    require_type("job_id", job_id, str)
    require_type("top", top, Integral)
    if top < 0:
        raise InputError(f"top: should be 0 or more, but is {top}")
    members = members_named(instance, job_id) or [job_named(instance, job_id)]
    learned = with_workload_types(instance)
    outcome = Outcome(learned, plan)
    job = min(members, key=lambda member: member.id in outcome.cluster.spots)
    state = ClusterState(learned, plan, outcome.cluster)
    if where := state.spot(job.id):
        state.remove(job.id)
    obstacles = {machine.id: state.obstacle(job, machine.id) for machine in instance.machines}
    counts = Counter(obstacles.values())
    feasible = [machine for machine, rule in obstacles.items() if rule is None]
    reason, detail = outcome.reason(job)
    for row in plan.unplaced if reason == "passed_over" else ():
        if (row.job, row.reason) == (job.id, "reserved"):  # Only the method knows that.
            reason, detail = row.reason, row.detail
    group = outcome.group_of(job)
    helped = {member.job for member in group.members} if group else {job.id}
    return Explanation(
        job=job.id,
        state=outcome.state_of(job),
        reason=reason,
        detail=detail,
        machines=len(instance.machines),
        excluded={rule: counts[rule] for rule in RULES if counts[rule]},
        feasible=len(feasible),
        chosen=None if where is None else _scored(state, job, *where),
        spots=_best_spots(state, job, feasible, top),
        weights=Weights(**outcome.weights),
        makes_room_for=outcome.beneficiaries.get(job.id, []),
        evicts=[id for id, jobs in outcome.beneficiaries.items() if helped.intersection(jobs)],
        group=group,
        forecast=None if where else forecast_after(instance, plan, job.id),
        now=instance.now,
    )


def _best_spots(state: ClusterState, job: Job, machines: list[str], top: int) -> list[Spot]:
    """Machines are alike if they have the same free GPU, and their spots the same scores."""
    found: dict[object, list[tuple[str, list[int], Objective]]] = defaultdict(list)
    for machine in machines if top else ():
        choices, free = state.slot_choices(job, machine), state.free_slots(machine)
        if isinstance(job, RunningJob) and machine == job.machine:
            # Only its own slots spare it the move, and they need not be the first of their equals.
            choices += [own for own in [sorted(job.slots)] if own not in choices]
            choices = [slots for slots in choices if not state.obstacle(job, machine, slots)]
        for slots in choices:
            score = state.change(job, machine, slots)
            taken = sorted(free[slot] for slot in slots)
            found[score, *taken, None, *sorted(free)].append((machine, slots, score))

    def merit(alike: list[tuple[str, list[int], Objective]]) -> tuple[float, int]:
        machine, _, score = alike[0]
        return round(score.total, 6), sum(state.free_slots(machine))

    ranked = sorted(found.values(), key=merit)[:top]
    return [
        Spot(machine=machine, slots=slots, score=score, alike=len({row[0] for row in others}))
        for (machine, slots, score), *others in ranked
    ]


def _scored(state: ClusterState, job: Job, machine: str, slots: list[int]) -> Spot:
    return Spot(machine=machine, slots=slots, score=state.change(job, machine, slots))
