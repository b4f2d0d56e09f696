"""Which evictions and arrivals of a plan may depend on each other."""

from collections.abc import Iterable, Sequence

from fragpack.formats.legal_plan import Destination
from fragpack.model import Instance, Job, Machine, RunningJob
from fragpack.model.quotas import QuotaTree

_Room = tuple[str, str]


class SharedRoom:
    """An eviction frees room on a node, under some caps and in a group, for any pod there."""

    def __init__(self, instance: Instance) -> None:
        self._tree = QuotaTree(instance.quotas)
        self._machines = {machine.id: machine for machine in instance.machines}

    def victims_for(
        self, arrivals: Iterable[Destination], evictions: Sequence[RunningJob]
    ) -> list[RunningJob]:
        """With the rest of their groups, which go together."""
        wanted = {room for each in arrivals for room in self._rooms(each.job, each.machine)}
        wanted |= {("group", v.group) for v in evictions if v.group and wanted & self._held(v)}
        return [victim for victim in evictions if wanted & self._held(victim)]

    def gaining_from(
        self, victims: Iterable[RunningJob], arrivals: Iterable[Destination]
    ) -> list[str]:
        freed = set[_Room]().union(*map(self._held, victims))
        return [each.job.id for each in arrivals if freed & self._rooms(each.job, each.machine)]

    def _held(self, victim: RunningJob) -> set[_Room]:
        return self._rooms(victim, self._machines[victim.machine])

    def _rooms(self, job: Job, machine: Machine) -> set[_Room]:
        quotas = (q for q in self._tree.of(job) if q.caps and q.covers(machine.gpu_type))
        rooms = {("node", machine.id), *(("quota", quota.id) for quota in quotas)}
        return rooms | {("group", job.group)} if job.group else rooms
