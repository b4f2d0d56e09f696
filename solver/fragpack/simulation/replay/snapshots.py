"""The state of a replay as records: for a user's policy, for defragmenting and for the checker."""

from collections import Counter
from collections.abc import Mapping
from types import MappingProxyType

import numpy as np

from fragpack.checker import Cluster
from fragpack.model import Instance, Job, Machine, Placement, Plan, RunningJob, Unplaced
from fragpack.model.room import Room
from fragpack.simulation.replay.state import State
from fragpack_heuristics.arrays import NONE, Ints
from fragpack_heuristics.problem import Layout


class Snapshots:
    """Follows the state's layout, and remakes only the records that changed."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._layout = Layout.untouched(state.problem)
        self._running: dict[int, RunningJob] = {}
        self._rooms = {machine.id: Room.of(machine) for machine in state.instance.machines}
        self._free = {machine.id: machine for machine in state.instance.machines}

    def instance(self, jobs: Ints, now: float) -> Instance:
        """The cluster as it stands, with these jobs as its batch, and nothing of later ones."""
        self.catch_up()
        state = self._state
        batch, running = [state.jobs[job] for job in jobs], list(self._running.values())
        groups = []
        if state.instance.groups:
            sizes = Counter(job.group for job in (*batch, *running))
            # A running gang is short of its minimum once members have finished.
            groups = [
                group.model_copy(update={"min_placed": min(group.min_placed, sizes[group.id])})
                for group in state.instance.groups
                if sizes[group.id]
            ]
        changes = {"jobs": batch, "running": running, "groups": groups}
        return at_time(state.known, now).model_copy(update=changes)

    def free(self) -> Mapping[str, Machine]:
        """Each machine by id, with what is free in place of its capacities."""
        self.catch_up()
        return MappingProxyType(self._free)

    def violations(self, jobs: Ints, rows: list[Placement]) -> list[str]:
        """The rules broken by placing a batch so, on the cluster as of the last `catch_up`.

        The checker gets only the machines that matter, so that a batch costs little.
        """
        state, hosts = self._state, self._layout.machine
        groups = set(state.group[jobs].tolist()) - {NONE}
        machines = {state.machine_index.get(row.machine, NONE) for row in rows}
        machines.update(*(hosts[state.members[group]].tolist() for group in groups))
        matter = sorted(machines - {NONE})
        part = {
            "machines": [state.instance.machines[machine] for machine in matter],
            "running": [self._running[j] for j in np.flatnonzero(np.isin(hosts, matter)).tolist()],
            "jobs": [state.jobs[job] for job in jobs],
            "groups": [state.instance.groups[group] for group in sorted(groups)],
        }
        batch, placed = state.known.model_copy(update=part), {row.job for row in rows}
        unplaced = [Unplaced(job=job.id) for job in batch.jobs if job.id not in placed]
        return Cluster(batch, Plan(placements=rows, unplaced=unplaced)).violations

    def catch_up(self) -> None:
        state, old, new = self._state, self._layout, self._state.layout
        changed = np.flatnonzero(old.machine != new.machine)
        changed = np.union1d(changed, np.flatnonzero(old.slots != new.slots) // new.slots.shape[1])
        touched = set()
        for job in changed.tolist():
            if gone := self._running.pop(job, None):
                self._rooms[gone.machine].release(gone, gone.slots)
                touched.add(gone.machine)
        for row in state.placements(new, changed):
            job = state.job_index[row.job]
            self._running[job] = _running_at(state.jobs[job], row)
            self._rooms[row.machine].take(state.jobs[job], row.slots)
            touched.add(row.machine)
        self._free |= {name: _as_machine(self._rooms[name]) for name in touched}
        self._layout = new.copy()


def at_time(instance: Instance, now: float) -> Instance:
    """The instance at another `now`, with the next batch as far off as it was."""
    later = None if instance.next_batch is None else now + instance.next_batch - instance.now
    return instance.model_copy(update={"now": now, "next_batch": later})


def _running_at(job: Job, row: Placement) -> RunningJob:
    fields = job.__dict__ | {"machine": row.machine, "slots": row.slots, "movable": False}
    return RunningJob(**fields)


def _as_machine(room: Room) -> Machine:
    return room.machine.model_copy(
        update={
            "cpu_units": room.cpu_units,
            "memory_units": room.memory_units,
            "gpu_slots": list(room.gpu_slots),
            "resources": dict(room.resources),
        }
    )
