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
from fragpack.engine.solving.methods import emptying_machines
from fragpack.model import (
    COMPONENTS,
    InputError,
    Instance,
    Job,
    Machine,
    Plan,
    Weights,
)
from fragpack.model.errors import near_match
from fragpack.model.jobs import without_evictions
from fragpack.model.moving import keeps_its_cards, on_any_cards
from fragpack.operating.defrag.results import Obstacle
from fragpack.operating.naming import matches, may_move, with_cordons
from fragpack.wording import counted

# The name of a resource, a taint and the placeholders, which is unlike any of the user's.
_VACANCY = "\0vacancy"


class Goal(ABC):
    kind: Literal["admit", "free_machines"]
    wanted: int
    """Jobs or machines."""

    @abstractmethod
    def as_instance(self, instance: Instance) -> Instance:
        """Its one stage is how far a plan falls short of the goal."""

    def start(self, posed: Instance, should_stop: Callable[[], bool]) -> Plan | None:
        """A plan for that instance to improve on."""
        return None

    def least_move_cost(self, posed: Instance, reached: int) -> float:
        """A bound that counting alone gives, for the plans that reach so much."""
        return 0.0

    def guarded(self, rest: Instance) -> Instance:
        """The instance in which the rest of the batch cannot undo the goal."""
        return rest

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
        self._hosts: dict[str, str] = {job.id: job.machine for job in instance.running}
        self._on_any_cards: Plan | None = None
        """Where the start falls short: one in which jobs may change their GPU type."""

    def as_instance(self, instance: Instance) -> Instance:
        """Each job takes one of a machine's vacancies, and a placeholder takes them all."""
        vacancies = len(instance.running) + 1
        taints = sorted({_VACANCY, *(taint for m in instance.machines for taint in m.taints)})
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

    def start(self, posed: Instance, should_stop: Callable[[], bool]) -> Plan:
        """The machines with the fewest jobs, emptied one by one."""
        start = emptying_machines(posed, self.wanted, should_stop)
        if self._freed_by(start) < self.wanted and any(map(keeps_its_cards, posed.running)):
            self._on_any_cards = emptying_machines(on_any_cards(posed), self.wanted, should_stop)
        return start

    def obstacles(self, plan: Plan) -> list[Obstacle]:
        freer, reached = self._on_any_cards, self._freed_by(plan)
        if freer is None or min(freed := self._freed_by(freer), self.wanted) <= reached:
            return []
        outcome = "meet the goal" if freed >= self.wanted else f"reach {freed:,} of {self.wanted:,}"
        detail = (
            "moved jobs keep their GPU type and card size; with --any-gpu-type, "
            f"{counted(len(freer.moves), 'move')} would {outcome}"
        )
        return [Obstacle(reason="gpu_type", detail=detail)]

    def _freed_by(self, plan: Plan) -> int:
        hosts = self._hosts | {move.job: move.machine for move in plan.moves}
        return len(set(self._hosts.values())) - len(set(hosts.values()))

    def least_move_cost(self, posed: Instance, reached: int) -> float:
        """Every job of that many machines has to move."""
        emptying: dict[str, float] = defaultdict(float)
        for job in posed.running:
            emptying[job.machine] += job.move_cost if may_move(job) else math.inf
        return math.fsum(sorted(emptying.values())[:reached])

    def guarded(self, rest: Instance) -> Instance:
        in_use = {job.machine for job in rest.running}
        return with_cordons(rest, [m.id for m in rest.machines if m.id not in in_use])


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
    changes = {
        "jobs": [*jobs, lower],
        "running": without_evictions(instance.running),
        "workload_types": [],
        "weights": Weights(migration=1).model_copy(
            update=dict.fromkeys(set(COMPONENTS) - {"migration"}, 0)
        ),
        "next_batch": None,
        "patience": False,
    }
    return instance.model_copy(update=changes)
