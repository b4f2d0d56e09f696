"""Goals as ordinary instances: one stage counts what is missed, and the total is the moves' cost.

A machine is free just if it can take a placeholder that shares a machine with no job. So both goals
ask that some jobs be admitted, and every search and bound serves them as it is.
"""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from numbers import Integral
from typing import Literal

from fragpack.engine.explanations.copies import jobs_with_room
from fragpack.engine.run import Run
from fragpack.engine.solving.first_steps import emptying_machines
from fragpack.model import (
    COMPONENTS,
    InputError,
    Instance,
    Job,
    Machine,
    Placement,
    Plan,
    Unplaced,
    Weights,
)
from fragpack.model.errors import near_match
from fragpack.model.jobs import without_evictions
from fragpack.model.quotas import without_guarantees
from fragpack.operating.defrag.results import Obstacle
from fragpack.operating.defrag.zones import in_their_zones
from fragpack.operating.naming import matches, may_move

# The name of a resource, a taint and the placeholders, which is unlike any of the user's.
_VACANCY = "\0vacancy"


class Goal(ABC):
    kind: Literal["admit", "free_machines"]
    wanted: int
    """Jobs or machines."""

    @abstractmethod
    def as_instance(self, instance: Instance) -> Instance:
        """Its one stage is how far a plan falls short of the goal."""

    def start(self, posed: Instance, run: Run, gives_up: Callable[[], bool]) -> Plan | None:
        """A plan for that instance to improve on."""
        return None

    def least_move_cost(self, posed: Instance, reached: int) -> float:
        """A bound that counting alone gives, for the plans that reach so much."""
        return 0.0

    def admitted_by(self, plan: Plan) -> list[Placement]:
        """The placements of the user's own jobs."""
        return [row for row in plan.placements if not row.job.startswith(_VACANCY)]

    def open_machines(self, instance: Instance, first: Plan) -> set[str]:
        """Those on which the rest of the batch cannot undo what this plan has reached."""
        return {machine.id for machine in instance.machines}

    def with_its_reasons(self, plan: Plan) -> Plan:
        """Where the goal is why a job is left out."""
        return plan

    def obstacles(self, plan: Plan) -> list[Obstacle]:
        """What the cluster itself lacks, as this plan leaves it."""
        return []


class Admit(Goal):
    kind = "admit"

    def __init__(self, instance: Instance, names: Iterable[str]) -> None:
        self._ids = {name for pattern in names for name in _pending_jobs(instance, pattern)}
        self.wanted = len(self._ids)

    def as_instance(self, instance: Instance) -> Instance:
        """The other members of a job's gang may come along, but count for nothing."""
        gangs = {job.group for job in instance.jobs if job.id in self._ids} - {None}
        jobs = [
            job.model_copy(update={"rank": 1, "unserved_cost": float(job.id in self._ids)})
            for job in instance.jobs
            if job.id in self._ids or job.group in gangs
        ]
        return _admitting(instance, jobs)

    def least_move_cost(self, posed: Instance, reached: int) -> float:
        """If fewer jobs than that have a spot now, even one at a time, some job has to move."""
        with_room = jobs_with_room(posed.model_copy(update={"max_moves": 0}))
        if len(self._ids.intersection(with_room)) >= reached:
            return 0.0
        return min((job.move_cost for job in posed.running if may_move(job)), default=0.0)

    def obstacles(self, plan: Plan) -> list[Obstacle]:
        return [
            Obstacle(job=row.job, reason=row.reason, detail=row.detail)
            for row in plan.unplaced
            if row.job in self._ids
        ]


class FreeMachines(Goal):
    kind = "free_machines"

    def __init__(self, instance: Instance, count: int) -> None:
        in_use = len({job.machine for job in instance.running})
        if isinstance(count, bool) or not isinstance(count, Integral) or count < 1:
            raise InputError(f"free_machines: expected a whole number from 1, not {count!r}")
        if count >= in_use:
            cause = (
                f"only {in_use:,} in use, and the running jobs need one"
                if in_use
                else "no job runs"
            )
            raise InputError(f"free_machines: cannot free {count:,}: {cause}")
        self.wanted = int(count)
        self._idle: int = len(instance.machines) - in_use

    def as_instance(self, instance: Instance) -> Instance:
        """Each job takes one of a machine's vacancies, and a placeholder takes them all."""
        vacancies = len(instance.running) + 1
        closures = {closure.name for machine in instance.machines for closure in machine.closures}
        taints = sorted(closures.union([_VACANCY], *(m.taints for m in instance.machines)))
        placeholder = _own_job(rank=1, unserved_cost=1.0, tolerations=taints).model_copy(
            update={"resources": {_VACANCY: vacancies}}
        )
        jobs = [
            placeholder.model_copy(update={"id": f"{_VACANCY}{number}"})
            for number in range(self._idle + self.wanted)
        ]
        changes = {
            "machines": [_with_vacancies(machine, vacancies) for machine in instance.machines],
            "running": [
                job.model_copy(update={"resources": job.resources | {_VACANCY: 1}})
                for job in instance.running
            ],
        }
        return _admitting(instance.model_copy(update=changes), jobs)

    def start(self, posed: Instance, run: Run, gives_up: Callable[[], bool]) -> Plan:
        """The machines with the fewest jobs, emptied one by one."""
        return emptying_machines(posed, self.wanted, run, gives_up)

    def least_move_cost(self, posed: Instance, reached: int) -> float:
        """Every job of that many machines has to move."""
        emptying: dict[str, float] = defaultdict(float)
        for job in posed.running:
            emptying[job.machine] += job.move_cost if may_move(job) else math.inf
        return math.fsum(sorted(emptying.values())[:reached])

    def open_machines(self, instance: Instance, first: Plan) -> set[str]:
        hosts = {job.id: job.machine for job in instance.running}
        return set((hosts | {row.job: row.machine for row in first.moves}).values())

    def with_its_reasons(self, plan: Plan) -> Plan:
        kept = {"reason": "kept_free", "detail": "fits only on a machine that is to stay free"}
        rows = [
            Unplaced(job=r.job, **kept) if r.reason == "passed_over" else r for r in plan.unplaced
        ]
        return plan.model_copy(update={"unplaced": rows})


def goal_of(instance: Instance, admit: Sequence[str], free_machines: int | None) -> Goal | None:
    if admit and free_machines is not None:
        raise InputError("give one goal: admit or free_machines")
    if free_machines is not None:
        return FreeMachines(instance, free_machines)
    return Admit(instance, admit) if admit else None


def _pending_jobs(instance: Instance, name: str) -> list[str]:
    """A job's id, a group's, or a shell pattern."""
    ids = [job.id for job in instance.jobs]
    if found := matches(name, ids) or [job.id for job in instance.jobs if job.group == name]:
        return found
    if any(name in (job.id, job.group) for job in instance.running):
        raise InputError(f"admit: {name!r} is already running")
    groups = {job.group for job in instance.jobs if job.group is not None}
    raise InputError(f"admit: unknown job {name!r}{near_match(name, [*ids, *sorted(groups)])}")


def _own_job(**fields: object) -> Job:
    return Job(id="placeholder").model_copy(update={"id": _VACANCY} | fields)


def _with_vacancies(machine: Machine, vacancies: int) -> Machine:
    """A cordon becomes a taint that only placeholders tolerate, so it can be freed too."""
    changes: dict[str, object] = {"resources": machine.resources | {_VACANCY: vacancies}}
    if not machine.schedulable:
        changes |= {"schedulable": True, "taints": [*machine.taints, _VACANCY]}
    return machine.model_copy(update=changes)


def _admitting(instance: Instance, jobs: list[Job]) -> Instance:
    # Only with a lower rank in the batch are the jobs a stage of their own.
    lower = _own_job(rank=0, cpu_units=1, unserved_cost=0.0, withheld="it only marks a rank")
    instance = in_their_zones(instance)
    changes = {
        "jobs": [*jobs, lower],
        "running": without_evictions(instance.running),
        "quotas": without_guarantees(instance.quotas),
        "workload_types": [],
        "weights": Weights(migration=1).model_copy(
            update=dict.fromkeys(set(COMPONENTS) - {"migration"}, 0)
        ),
        "next_batch": None,
        "patience": False,
    }
    return instance.model_copy(update=changes)
