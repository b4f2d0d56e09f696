"""Reservations as further resources and quotas, so that every search and bound keeps them."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from typing import TypeVar

from fragpack.checker.reservations import HeldRoom, held_rooms, needs_of
from fragpack.model import Instance, Job, Quota, Reservation
from fragpack.model.ageing import expected_end
from fragpack.model.fields import MAX_AMOUNT
from fragpack.model.quotas import QuotaTree
from fragpack.model.room import Room

_Job = TypeVar("_Job", bound=Job)


def keeping(instance: Instance, reservations: Sequence[Reservation]) -> Instance:
    """An instance with the same machines and jobs, whose legal plans are those that keep them."""
    return _ExtraRules(instance, reservations).instance() if reservations else instance


class _ExtraRules:
    def __init__(self, instance: Instance, reservations: Sequence[Reservation]) -> None:
        self._instance, self._rooms = instance, held_rooms(instance, reservations)
        self._tree = QuotaTree(instance.quotas)
        self._plenty: Counter[str] = Counter()
        """Per need, what all the jobs ask for."""
        for job in (*instance.jobs, *(job for job in instance.running if job.movable)):
            for need, amount in needs_of(job).items():
                self._plenty[need] += amount
        reserved = {row.machine for row in reservations}
        self._free = {each.id: Room.of(each) for each in instance.machines if each.id in reserved}
        for job in instance.running:
            if job.machine in reserved and not (job.movable or job.preemptible):
                self._free[job.machine].take(job, job.slots, job.starts)
        self._scarce = list(map(self._scarce_needs, self._rooms))
        self._demands: dict[Hashable, dict[str, int]] = {}

    def _scarce_needs(self, room: HeldRoom) -> list[str]:
        """Those that could exceed what is spare. Each costs the searches a column."""
        scarce = set()
        for machine, spare in room.spare_on.items():
            free = self._free[machine]
            most = dict(self._plenty) | {"CPU": free.cpu_units, "memory": free.memory_units}
            scarce |= {need for need, left in spare.items() if left < most.get(need, 0)}
        return sorted(scarce)

    def instance(self) -> Instance:
        instance, quotas = self._instance, list[Quota]()
        elsewhere, on_machine = {}, defaultdict[str, dict[str, int]](dict)
        for at, room in enumerate(self._rooms):
            for need in self._scarce[at]:
                elsewhere[_name(at, need)] = min(self._plenty[need], MAX_AMOUNT)
                for machine, spare in room.spare_on.items():
                    on_machine[machine] |= {_name(at, need): spare[need]} if need in spare else {}
            quotas += (each.model_copy(update={"id": _name(at, each.id)}) for each in room.spare_of)
        machines = [
            each.model_copy(update={"resources": each.resources | elsewhere | on_machine[each.id]})
            for each in instance.machines
        ]
        changes = {
            "machines": machines,
            "jobs": [self._bound(job, is_new=True) for job in instance.jobs],
            "running": [self._bound(j, is_new=False) if j.movable else j for j in instance.running],
            "quotas": [*instance.quotas, *quotas],
        }
        return instance.model_copy(update=changes)

    def _bound(self, job: _Job, *, is_new: bool) -> _Job:
        end, needs = expected_end(job, self._instance), needs_of(job)
        rooms = [at for at, room in enumerate(self._rooms) if room.binds(job, end)]
        if not rooms:
            return job
        if (key := (*rooms, *needs.items())) not in self._demands:
            self._demands[key] = {
                _name(at, need): needs[need]
                for at in rooms
                for need in self._scarce[at]
                if needs.get(need)
            }
        quotas = [
            _name(at, quota.id)
            for at in (rooms if is_new and job.quotas else ())
            for quota in self._rooms[at].spare_of
            if quota.id in self._tree.ids_of(job)
        ]
        resources = job.resources | self._demands[key]
        return job.model_copy(update={"resources": resources, "quotas": job.quotas + quotas})


def _name(reservation: int, of: str) -> str:
    return f"\0{reservation}: {of}"  # No name of the user's starts so.
