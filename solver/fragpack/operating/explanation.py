"""Why one job is where it is, or nowhere: the rules that exclude machines, and the best spots."""

from collections import Counter
from numbers import Integral

import numpy as np

from fragpack.engine.compiling import changeable_jobs, compile_instance
from fragpack.engine.explanations.reasons import Diagnosis, alike_machines
from fragpack.engine.solving.plans import layout_of
from fragpack.model import InputError, Instance, Job, Objective, Plan, RunningJob, Weights, costs
from fragpack.model.errors import require_type
from fragpack.model.fields import Record
from fragpack.operating.marginal import ClusterState
from fragpack.operating.naming import job_named
from fragpack_heuristics.arrays import NONE, Ints
from fragpack_heuristics.core import State

RULES = {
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
    state: str
    """One of "placed", "unplaced", "running" and "moved"."""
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


def explain(instance: Instance, plan: Plan, job_id: str, *, top: int = 5) -> Explanation:
    """Explain a job of the batch, placed or not, or a running job. Lists the `top` best spots."""
    require_type("instance", instance, Instance)
    require_type("plan", plan, Plan)
    require_type("job_id", job_id, str)
    require_type("top", top, Integral)
    if top < 0:
        raise InputError(f"top: should be 0 or more, but is {top}")
    job = job_named(instance, job_id)
    state = ClusterState(instance, plan)
    where = state.spot(job_id)
    if where is not None:
        state.remove(job_id)
    obstacles = [state.obstacle(job, machine.id) for machine in instance.machines]
    counts = Counter(obstacles)

    weights = costs.resolve_weights(instance, plan.weights)
    occupancy, index = _compiled(instance, plan, weights, job)
    reason = detail = None
    if occupancy.machines[index] == NONE:
        reason, detail = Diagnosis(instance, occupancy.problem, occupancy.layout()).reason(
            job, index
        )
    else:
        occupancy.lift(index)
    feasible = np.flatnonzero([rule is None for rule in obstacles])
    return Explanation(
        job=job_id,
        state=_state_of(job, plan, placed=where is not None),
        reason=reason,
        detail=detail,
        machines=len(instance.machines),
        excluded={rule: counts[rule] for rule in RULES if counts[rule]},
        feasible=len(feasible),
        chosen=None if where is None else _scored(state, job, *where),
        spots=_best_spots(state, job, occupancy, index, feasible, top),
        weights=Weights(**weights),
    )


def _state_of(job: Job, plan: Plan, *, placed: bool) -> str:
    if isinstance(job, RunningJob):
        return "moved" if any(move.job == job.id for move in plan.moves) else "running"
    return "placed" if placed else "unplaced"


def _compiled(
    instance: Instance, plan: Plan, weights: dict[str, float], job: Job
) -> tuple[State, int]:
    """The plan as arrays, and the job's index there. Only a movable running job has one."""
    if isinstance(job, RunningJob):
        movable = job.model_copy(update={"movable": True})
        running = [movable if other is job else other for other in instance.running]
        instance = instance.model_copy(update={"running": running, "max_moves": None})
    problem = compile_instance(instance, weights)
    ids = [other.id for other in (*instance.jobs, *changeable_jobs(instance))]
    return State(problem, layout_of(instance, problem, plan)), ids.index(job.id)


def _best_spots(
    state: ClusterState, job: Job, occupancy: State, index: int, machines: Ints, top: int
) -> list[Spot]:
    problem, home = occupancy.problem, occupancy.problem.home[index]
    kinds = np.where(machines == home, NONE, alike_machines(occupancy)[machines])
    _, first, sizes = np.unique(kinds, return_index=True, return_counts=True)
    size_of = dict(zip(machines[first].tolist(), sizes.tolist(), strict=True))
    shape = int(problem.shape[index])
    found = [(at, slots) for at in size_of for slots in occupancy.rooms.slot_choices(shape, at)]
    found.sort(key=lambda spot: (round(occupancy.score(index, *spot), 6), spot[0]))
    choices = found[:top]
    if isinstance(job, RunningJob) and state.obstacle(job, job.machine, job.slots) is None:
        # Only its own slots spare it the move, and they need not be the first of their equals.
        choices += [own for own in [(int(home), sorted(job.slots))] if own not in choices]
    names = [machine.id for machine in state.instance.machines]
    spots = [_scored(state, job, names[at], slots, size_of[at] - 1) for at, slots in choices]
    return sorted(spots, key=lambda spot: round(spot.score.total, 6))[:top]


def _scored(state: ClusterState, job: Job, machine: str, slots: list[int], alike: int = 0) -> Spot:
    return Spot(machine=machine, slots=slots, score=state.change(job, machine, slots), alike=alike)
