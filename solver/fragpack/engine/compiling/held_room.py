"""Reservations as further resources and quotas, so that every search and bound keeps them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import TypeVar

from fragpack.checker.reservations import HeldRoom, held_rooms, needs_of
from fragpack.model import Instance, Job, Quota, Reservation
from fragpack.model.ageing import expected_end
from fragpack.model.fields import MAX_AMOUNT
from fragpack.model.room import Room

_Job = TypeVar("_Job", bound=Job)


def keeping(instance: Instance, reservations: Sequence[Reservation]) -> Instance:
    """An instance with the same machines and jobs, whose legal plans are those that keep them."""
    if not reservations:
        return instance
    rules = _ExtraRules(instance)
    for number, room in enumerate(held_rooms(instance, reservations)):
        rules.hold(room, f"\0reservation {number}")  # No name of the user's starts so.
    return rules.instance()


class _ExtraRules:
    def __init__(self, instance: Instance) -> None:
        self._instance = instance
        self._may_come = [*instance.jobs, *(job for job in instance.running if job.movable)]
        self._ends = [expected_end(job, instance) for job in self._may_come]
        self._free = {machine.id: Room.of(machine) for machine in instance.machines}
        for job in instance.running:
            if not (job.movable or job.preemptible):
                self._free[job.machine].take(job, job.slots)
        self._demands: dict[str, dict[str, int]] = defaultdict(dict)
        self._capacities: dict[str, dict[str, int]] = defaultdict(dict)
        self._elsewhere: dict[str, int] = {}
        self._quotas: list[Quota] = []
        self._quotas_of: dict[str, list[str]] = defaultdict(list)

    def hold(self, room: HeldRoom, name: str) -> None:
        pairs = zip(self._may_come, self._ends, strict=True)
        bound = {job.id: needs_of(job) for job, end in pairs if room.binds(job, end)}
        asked: Counter[str] = Counter()
        for needs in bound.values():
            asked.update(needs)
        for need in self._scarce(room, asked):
            resource = f"{name}: {need}"
            self._elsewhere[resource] = plenty = min(asked[need], MAX_AMOUNT)
            for machine, spare in room.spare_on.items():
                self._capacities[machine][resource] = spare.get(need, plenty)
            for job_id, needs in bound.items():
                if amount := needs.get(need):
                    self._demands[job_id][resource] = amount
        for quota in room.spare_of:
            self._quotas.append(quota.model_copy(update={"id": f"{name}: {quota.id}"}))
            for job in self._instance.jobs:
                if job.id in bound and quota.id in job.quotas:
                    self._quotas_of[job.id].append(self._quotas[-1].id)

    def _scarce(self, room: HeldRoom, asked: Counter[str]) -> list[str]:
        """The needs that could exceed what is spare. Each costs the searches a column."""
        scarce = set()
        for machine, spare in room.spare_on.items():
            free = self._free[machine]
            now = {"CPU": free.cpu_units, "memory": free.memory_units}
            scarce |= {n for n, left in spare.items() if left < min(asked[n], now.get(n, asked[n]))}
        return sorted(scarce)

    def instance(self) -> Instance:
        instance = self._instance
        machines = [
            machine.model_copy(
                update={
                    "resources": machine.resources
                    | self._elsewhere
                    | self._capacities.get(machine.id, {})
                }
            )
            for machine in instance.machines
        ]
        changes = {
            "machines": machines,
            "jobs": list(map(self._with_rules, instance.jobs)),
            "running": list(map(self._with_rules, instance.running)),
            "quotas": [*instance.quotas, *self._quotas],
        }
        return instance.model_copy(update=changes)

    def _with_rules(self, job: _Job) -> _Job:
        demands, quotas = self._demands.get(job.id, {}), self._quotas_of.get(job.id, [])
        changes = {"resources": job.resources | demands, "quotas": job.quotas + quotas}
        return job.model_copy(update=changes) if demands or quotas else job
