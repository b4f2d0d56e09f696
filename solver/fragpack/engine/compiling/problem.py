"""The machines, the shapes and the jobs of a compiled problem."""

import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from fragpack.engine.compiling.counters import compile_groups, compile_limits
from fragpack.engine.compiling.cuts import compile_cuts, profile_names, taken_slices
from fragpack.engine.compiling.eligibility import compile_eligibility
from fragpack.engine.compiling.job_costs import Stages, job_costs, scaled_weights
from fragpack.engine.compiling.needs import compile_choices, with_survive_labels
from fragpack.engine.compiling.refusals import require_solvable
from fragpack.model import COMPONENTS, Demand, Instance, Job, RunningJob
from fragpack.model.ageing import old_jobs
from fragpack.model.claims import Claims, claims_of
from fragpack.model.default_weights import resolve_weights
from fragpack.model.jobs import ByGpuType
from fragpack.model.machine import Card
from fragpack.model.room import Room
from fragpack.model.schedule import jobs_to_come
from fragpack.model.variants import service_of, submitted_id
from fragpack.model.workload import workload_types_of
from fragpack_heuristics.arrays import NONE, Ints, first_places, floats, ints, matrix, numbered
from fragpack_heuristics.cuts import positions_of
from fragpack_heuristics.estimate import Estimator, Workload
from fragpack_heuristics.problem import Cost, Problem
from fragpack_heuristics.tables import Jobs, Machines, Shapes

_NO_WORK: dict[str, list[object]] = {
    key: [] for key in ("jobs", "running", "services", "groups", "quotas")
}


def changeable_jobs(instance: Instance) -> list[RunningJob]:
    """The running jobs that a plan may move or evict. They follow the batch in the problem."""
    moves = instance.max_moves != 0
    return [
        job
        for job in instance.running
        if (job.preemptible or (job.movable and moves)) and not job.withheld
    ]


def extra_resources(instance: Instance) -> list[str]:
    """The names of the columns that follow CPU and memory in the compiled resource vectors."""
    return _resource_names([*instance.jobs, *changeable_jobs(instance)])


def _resource_names(jobs: Sequence[Job]) -> list[str]:
    return sorted({name for job in jobs if job.resources for name in job.resources})


class ColumnNames(NamedTuple):
    """What the columns of an instance's tables stand for."""

    extra_resources: list[str]
    cards: list[Card]
    """Per GPU kind."""
    most_slots: int
    mig_profiles: list[str]

    @classmethod
    def of(cls, instance: Instance) -> "ColumnNames":
        cards = list(dict.fromkeys(machine.card for machine in instance.machines))
        most_slots = max([1, *(len(machine.gpu_slots) for machine in instance.machines)])
        return cls(extra_resources(instance), cards, most_slots, profile_names(instance.machines))

    @property
    def gpu_types(self) -> list[str | None]:
        return [card.gpu_type for card in self.cards]

    def shapes(self, jobs: Sequence[Job]) -> Shapes:
        """A row for each job, under the first restriction."""
        return Shapes(
            demand=self.resource_vectors(jobs),
            slot_units=self.slot_units_of(jobs),
            # A job that wants more slots than any machine has needs no wider arrays to stay out.
            slot_count=ints(min(job.gpu_count, self.most_slots + 1) for job in jobs),
            mig_profile=self.mig_profiles_of(jobs),
            restriction=np.zeros(len(jobs), np.int64),
        )

    def mig_profiles_of(self, demands: Sequence[Demand]) -> Ints:
        """A profile that no machine has is NONE, and has no size on any GPU kind."""
        index: dict[str | None, int] = {name: at for at, name in enumerate(self.mig_profiles)}
        return ints(index.get(each.profile, NONE) for each in demands)

    def slot_units_of(self, demands: Sequence[Demand]) -> Ints:
        kinds = ByGpuType(enumerate(self.cards), (card.gpu_type for card in self.cards))
        units = np.zeros((len(demands), len(self.cards)), np.int64)
        by_card = [
            at
            for at, each in enumerate(demands)
            if each.gpu_memory or isinstance(each.gpu_units, dict)
        ]
        units[:] = ints(each.units_on(None) for each in demands)[:, None]
        for at in by_card:
            demand = demands[at]
            for kind, card in (
                enumerate(self.cards) if demand.gpu_memory else kinds.named_by(demand)
            ):
                units[at, kind] = demand.units_on_card(card)
        for kind, card in enumerate(self.cards):
            if card.geometry:
                units[:, kind] = [each.units_on_card(card) for each in demands]
        return units

    def resource_vectors(self, holders: Sequence[Room | Job]) -> Ints:
        columns = [[each.cpu_units for each in holders], [each.memory_units for each in holders]]
        for name in self.extra_resources:
            columns.append([each.resources.get(name, 0) for each in holders])
        return np.ascontiguousarray(np.array(columns, np.int64).T)


def with_every_job_changeable(instance: Instance) -> Instance:
    """Only a job that a plan may change is a job of the problem, so each is said to be movable."""
    free = {"movable": True, "withheld": None}
    running = [job.model_copy(update=free) for job in instance.running]
    return instance.model_copy(update={"running": running, "max_moves": None})


def compile_instance(
    instance: Instance,
    weights: dict[str, float] | None = None,
    *,
    all_running: bool = False,
    claims: Claims | None = None,
    stages: Stages | None = None,
) -> Problem:
    """Machines and groups keep their order. Jobs are the batch, then `changeable_jobs`, or all.

    An instance with choices must be `expanded` first. `claims` and `stages` are by default those of
    its plans.
    """
    assert not any(job.shapes for job in instance.jobs)
    require_solvable(instance)
    weights = weights or resolve_weights(instance)
    scaled, unit = scaled_weights(instance, weights)
    machines, running = (
        instance.machines,
        instance.running if all_running else changeable_jobs(instance),
    )
    jobs, batch_size = [*instance.jobs, *running], len(instance.jobs)
    index = {machine.id: at for at, machine in enumerate(machines)}
    changeable = {job.id for job in running}
    fixed = [(job, index[job.machine]) for job in instance.running if job.id not in changeable]
    rooms = [Room.of(machine) for machine in machines]
    for job, machine in fixed:
        rooms[machine].take(job, job.slots, job.starts)
    opening = {
        "activation": floats(machine.activation_cost for machine in machines),
        "price": floats(machine.price or 0.0 for machine in machines),
    }
    in_use = np.array([room.jobs > 0 for room in rooms], bool)

    columns = ColumnNames.of(instance)._replace(extra_resources=_resource_names(jobs))
    gpu_kind, _ = numbered(room.card for room in rooms)
    to_come = jobs_to_come(instance)
    restriction, profile, eligibility = compile_eligibility(
        with_survive_labels(instance, _withholding(jobs, to_come)), machines, gpu_kind, instance.now
    )
    shape, shapes = _distinct_shapes(jobs, restriction, columns)
    group, groups = compile_groups(instance, jobs, fixed, scaled["scatter"])
    limit_set, limits = compile_limits(
        instance, jobs, fixed, columns.gpu_types, columns.extra_resources
    )
    claims = claims or claims_of(instance)
    stages = stages or Stages.of_plans(instance, claims)
    priced = job_costs(instance, running, to_come, weights, scaled, stages, claims)
    choices, groups, option, preference = compile_choices(
        instance, jobs, fixed, groups, priced, scaled
    )
    home_slots = np.full((len(jobs), shapes.slot_count.max(initial=1)), NONE, np.int16)
    home_slots[batch_size:] = matrix(
        [positions_of(job.slots, job.starts) for job in running], home_slots.shape[1], NONE
    )
    may_move = np.array([False] * batch_size + [job.movable for job in running], bool)
    max_moves = int(may_move.sum())
    if instance.max_moves is not None:
        max_moves = min(max_moves, instance.max_moves)

    cut, cuts = compile_cuts(machines, columns.mig_profiles, columns.most_slots)
    return Problem(
        machines=Machines(
            free=columns.resource_vectors(rooms),
            slot_units=matrix([room.gpu_slots for room in rooms], columns.most_slots),
            cut=cut,
            taken=taken_slices(rooms, cut),
            gpu_kind=gpu_kind,
            profile=profile,
            activation=np.where(in_use, 0.0, sum(scaled[c] * opening[c] for c in opening)),
        ),
        shapes=shapes,
        cuts=cuts,
        jobs=Jobs(
            shape=shape,
            urgency=np.append(_urgency(instance, claims), np.arange(batch_size, len(jobs))),
            group=group,
            limit_set=limit_set,
            rank=ints(job.rank for job in jobs),
            claim_depth=_claim_depths(jobs, claims),
            option=option,
            penalty=priced.penalty,
            preference=preference,
            stage=priced.stage,
            stage_cost=priced.stage_cost,
            optional=np.array([True] * batch_size + [job.preemptible for job in running], bool),
            home=ints([NONE] * batch_size + [index[job.machine] for job in running]),
            home_slots=home_slots,
            may_move=may_move & (max_moves > 0),
            move_cost=priced.move_cost,
        ),
        eligibility=eligibility,
        groups=groups,
        limits=limits,
        choices=choices,
        max_moves=max_moves,
        estimator=_estimator(instance, columns, scaled["fragmentation"]),
        unit=unit,
        offset=Cost(
            (0.0,) * priced.stage_count,
            priced.if_all_placed + sum(weights[c] * math.fsum(opening[c][in_use]) for c in opening),
        ),
    )


def compile_for_fragmentation(instance: Instance) -> Problem:
    """Its only cost is the estimate, unweighted."""
    return compile_instance(instance, dict.fromkeys(COMPONENTS, 0.0) | {"fragmentation": 1.0})


def with_unweighted_estimate(problem: Problem, instance: Instance) -> Problem:
    """A problem of the instance's machines, to measure fragmentation by its stated types."""
    machines = instance.model_copy(update=_NO_WORK)
    plain = compile_for_fragmentation(machines)
    return problem.replace(estimator=plain.estimator, unit=plain.unit)


def with_bare_machines(problem: Problem, instance: Instance) -> Problem:
    """The instance's problem, with the room of the jobs that no plan can change given back."""
    if len(instance.running) == len(problem.running):
        return problem
    columns, rooms = ColumnNames.of(instance), list(map(Room.of, instance.machines))
    slots = matrix([room.gpu_slots for room in rooms], columns.most_slots)
    machines = problem.machines.replace(
        free=columns.resource_vectors(rooms), slot_units=slots, taken=0 * problem.machines.taken
    )
    return problem.replace(machines=machines)


def _withholding(jobs: list[Job], ids: set[str]) -> list[Job]:
    """A job that has not arrived may use no machine, just as one that is withheld."""
    closed = {"withheld": "it has not arrived"}
    return (
        [job.model_copy(update=closed) if job.id in ids else job for job in jobs] if ids else jobs
    )


def _distinct_shapes(
    jobs: Sequence[Job], restriction: Ints, columns: ColumnNames
) -> tuple[Ints, Shapes]:
    """Each job's shape, and the shapes."""
    demand, _ = numbered(map(_demand_key, jobs))
    demands = columns.shapes([jobs[at] for at in first_places(demand).tolist()])
    _, first, shape = np.unique(
        demand * len(jobs) + restriction, return_index=True, return_inverse=True
    )
    return shape, demands.take(demand[first]).replace(restriction=restriction[first])


def _demand_key(job: Job) -> Hashable:
    units, resources = job.gpu_units, job.resources
    return (
        job.cpu_units,
        job.memory_units,
        frozenset(units.items()) if isinstance(units, dict) else units,
        job.gpu_count,
        job.gpu_memory,
        job.profile,
        frozenset(resources.items()) if resources else None,
    )


def _claim_depths(jobs: Sequence[Job], claims: Claims) -> Ints:
    if not any(claims.depth.values()):
        return np.zeros(len(jobs), np.int64)
    return ints(claims.depth.get(submitted_id(job), 0) for job in jobs)


def _urgency(instance: Instance, claims: Claims) -> Ints:
    """By claim, rank, the latest start that meets the deadline, an old job's wait, and priority.

    Among equals a service goes first, since by default its shortfall costs more than a job.
    """
    jobs, old = instance.jobs, {job.id: job.arrival or 0.0 for job in old_jobs(instance)}
    latest = [math.inf if job.deadline is None else job.deadline - job.duration for job in jobs]
    keys: list[Sequence[float]] = [
        [service_of(job) is None for job in jobs],
        [-job.priority for job in jobs],
        latest,
        [-job.rank for job in jobs],
    ]
    if old:
        keys.insert(2, [old.get(job.id, math.inf) for job in jobs])
    if claims.entitled:
        keys.append([not claims.is_entitled(job) for job in jobs])
    return np.lexsort(keys).argsort()


def _estimator(instance: Instance, columns: ColumnNames, weight: float) -> Estimator:
    types = [kind for kind in workload_types_of(instance) if kind.probability * weight]
    accepts = [[kind.accepts_card(card) for card in columns.cards] for kind in types]
    workload = Workload(
        cpu=ints(kind.cpu_units for kind in types),
        memory=ints(kind.memory_units for kind in types),
        slot_units=columns.slot_units_of(types),
        slot_count=ints(kind.gpu_count for kind in types),
        mig_profile=columns.mig_profiles_of(types),
        accepts=np.array(accepts, bool).reshape(len(types), len(columns.cards)),
        weight=weight * floats(kind.probability for kind in types),
    )
    return Estimator(workload, strands=instance.incompatible_types == "stranded")
