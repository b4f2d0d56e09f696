"""The live cluster as records: for a user's policy, and for the methods that take an instance."""

from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from types import MappingProxyType
from typing import cast

from fragpack.checker.schedule import Ledger
from fragpack.engine.plans import IllegalLayoutError
from fragpack.engine.scheduling.cluster import ClusterOverTime
from fragpack.model import Demand, Instance, Machine, RunningJob
from fragpack.model.geometry import Offer
from fragpack.model.room import Room
from fragpack.model.schedule import Step, at_time, with_all_arrived
from fragpack.model.variants import as_given, plain_group
from fragpack_heuristics.arrays import Ints


class Snapshots:
    """Feeds the steps to the checker's ledger, when its records are asked for."""

    def __init__(self, cluster: ClusterOverTime) -> None:
        self._cluster, self._steps_taken = cluster, 0
        self._free = {machine.id: machine for machine in cluster.instance.machines}
        self._disrupted: Counter[str] = Counter()

    @cached_property
    def _ledger(self) -> Ledger:
        return Ledger(self._cluster.instance, timed=self._cluster.timed)

    def instance(self, jobs: Ints, now: float, max_moves: int | None = None) -> Instance:
        """The cluster as it stands, with these jobs as its batch, and nothing of later ones."""
        cluster, ledger = self._cluster, self._caught_up(now)
        names = (job.id for job in as_given([cluster.jobs[job] for job in jobs.tolist()]))
        batch = [cluster.expected(ledger.waiting[name]) for name in names]
        running = [
            self._shown(job, may_move=bool(max_moves))
            if max_moves or cluster.estimates or job.preemptible
            else job
            for job in ledger.running.values()
        ]
        present = {job.group for job in (*batch, *running)} if ledger.groups else set()
        changes = {
            "jobs": batch,
            "running": running,
            "groups": [
                plain_group(group) for group in ledger.groups.values() if group.id in present
            ],
            "quotas": [
                quota.after_disruptions(self._disrupted[quota.id])
                for quota in cluster.instance.quotas
            ],
            "max_moves": max_moves,
        }
        return with_all_arrived(at_time(cluster.known, now).model_copy(update=changes))

    def _shown(self, job: RunningJob, *, may_move: bool) -> RunningJob:
        cluster = self._cluster
        movable = may_move and job.id not in self._ledger.pinned
        may_go = job.withheld or cluster.state.optional_jobs[cluster.index[job.id]]
        preemptible = job.preemptible and bool(may_go)
        if (movable, preemptible) != (job.movable, job.preemptible):
            job = job.model_copy(update={"movable": movable, "preemptible": preemptible})
        return cast(RunningJob, cluster.expected(job))

    def free(self) -> Mapping[str, Machine]:
        """Each machine by id, with what is free in place of its capacities."""
        ledger = self._ledger
        self._free |= {name: _as_machine(ledger.rooms[name]) for name in ledger.changed_machines}
        ledger.changed_machines.clear()
        return MappingProxyType(self._free)

    def violations(self, step: Step) -> list[str]:
        """The rules that the step would break, on the cluster of the last snapshot."""
        return self._ledger.violations(step)

    def _caught_up(self, now: float) -> Ledger:
        cluster, ledger = self._cluster, self._ledger
        for step in cluster.steps[self._steps_taken :]:
            for name in () if cluster.timed else step.evictions:
                self._disrupted.update(ledger.tree.ids_of(ledger.running[name]))
            if faults := ledger.take(step):
                raise IllegalLayoutError(faults[0])
        self._steps_taken = len(cluster.steps)
        ledger.advance(now)
        return ledger


def _as_machine(room: Room) -> Machine:
    return room.machine.model_copy(
        update={
            "cpu_units": room.cpu_units,
            "memory_units": room.memory_units,
            "gpu_slots": list(room.gpu_slots),
            "offers": _free_instances(room),
            "resources": dict(room.resources),
        }
    )


def _free_instances(room: Room) -> list[list[Offer]] | None:
    if (geometry := room.card.geometry) is None:
        return None
    demands = {name: Demand(profile=name) for name in geometry.profiles}
    return [
        [Offer(name, at) for name, each in demands.items() for at in room.free_starts(each, slot)]
        for slot in range(len(room.gpu_slots))
    ]
