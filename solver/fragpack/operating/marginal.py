"""The marginal score of one spot, for schedulers that make their own choices."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from fragpack.checker import Cluster
from fragpack.checker.estimate import machine_fragmentation
from fragpack.model import InputError, Instance, Job, Objective, Plan, RunningJob, costs
from fragpack.model.errors import near_match, require_type
from fragpack.model.room import Room, excluding_rule, slot_fault
from fragpack.model.workload import workload_types_of

MAX_REMEMBERED_ESTIMATES = 100_000


class ClusterState:
    """A cluster on which to score, place and remove jobs one at a time.

    It starts as the instance stands, or after the plan. Weights and workload types are settled
    once, here, so that each later call costs only as much as one machine.
    """

    def __init__(self, instance: Instance, plan: Plan | None = None) -> None:
        cluster = Cluster(instance, plan).require_legal()
        self.instance = instance
        self._rooms = cluster.rooms
        self._weights = costs.resolve_weights(instance, None if plan is None else plan.weights)
        self._types, self._largest_slot = workload_types_of(instance), instance.largest_slot
        self._estimates: dict[tuple[object, ...], float] = {}
        self._groups = {group.id: group for group in instance.groups}
        self._group_hosts: dict[str | None, Counter[str]] = defaultdict(Counter)
        self._spots: dict[str, tuple[Job, str, list[int]]] = {}
        for job in (*instance.running, *instance.jobs):
            if job.id in cluster.spots:
                self._note(job, *cluster.spots[job.id])

    def free_slots(self, machine: str) -> list[int]:
        """The free GPU units of each slot of a machine."""
        return list(self._room(machine).gpu_slots)

    def spot(self, job: str) -> tuple[str, list[int]] | None:
        """The machine and slots of the job with this id, if it is on the cluster."""
        require_type("job", job, str)
        entry = self._spots.get(job)
        return None if entry is None else (entry[1], list(entry[2]))

    def place(self, job: Job, machine: str, slots: Sequence[int] = ()) -> None:
        """Put a job on the cluster. A gang's `min_placed` is for the caller to meet."""
        room = self._room_for(job, machine)
        if rule := self.obstacle(job, machine, slots):
            raise InputError(f"job {job.id!r} cannot go on {machine!r}: {rule}")
        room.take(job, slots)
        self._note(job, machine, slots)

    def remove(self, job: str) -> None:
        """Take the job with this id off the cluster."""
        require_type("job", job, str)
        if job not in self._spots:
            raise InputError(f"job {job!r} is not on the cluster")
        record, machine, slots = self._spots.pop(job)
        self._rooms[machine].release(record, slots)
        if record.group is not None:
            self._group_hosts[record.group] -= Counter([machine])

    def obstacle(self, job: Job, machine: str, slots: Sequence[int] | None = None) -> str | None:
        """The first rule that keeps a job off these slots, or off the whole machine, if any.

        One of "gpu_type", "selector", "taint", "cordon", "too_small" (even when empty), "gpu",
        "cpu", "memory", "resource", "max_per_machine" and "same_label".
        """
        require_type("job", job, Job)
        require_type("slots", slots, Iterable, optional=True)
        room = self._room(machine)
        if rule := excluding_rule(job, room.machine):
            return rule
        if _lack(job, room, None) and _lack(job, Room.of(room.machine), None):
            return "too_small"
        if slots is not None and (fault := slot_fault(job, room.machine, slots)):
            raise InputError(f"job {job.id!r} on {machine!r} {fault}")
        if lack := _lack(job, room, slots):
            return lack
        return None if job.group is None else self._group_obstacle(job.group, room)

    def _group_obstacle(self, name: str, room: Room) -> str | None:
        if (group := self._groups.get(name)) is None:
            raise InputError(f"unknown group {name!r}{near_match(name, self._groups)}")
        hosts = self._group_hosts[name]
        if group.max_per_machine is not None and hosts[room.machine.id] >= group.max_per_machine:
            return "max_per_machine"
        if (label := group.same_label) is not None:
            values = {self._rooms[id].machine.labels.get(label) for id in (room.machine.id, *hosts)}
            if len(values) > 1 or None in values:
                return "same_label"
        return None

    def change(self, job: Job, machine: str, slots: Sequence[int]) -> Objective:
        """As `marginal_score`, but for any spot with room, such as one that a cordon has closed."""
        require_type("slots", slots, Iterable)
        room = self._room_for(job, machine)
        after = replace(room, gpu_slots=list(room.gpu_slots), resources=dict(room.resources))
        after.take(job, slots)
        parts = {
            "fragmentation": self._estimate(after) - self._estimate(room),
            "activation": 0.0 if room.jobs else room.machine.activation_cost,
        }
        if isinstance(job, RunningJob):
            at_home = (job.machine, set(job.slots)) == (room.machine.id, set(slots))
            parts["migration"] = 0.0 if at_home else job.move_cost
        else:
            now, later = self.instance.now, costs.start_time(self.instance, placed=False)
            parts["unserved"] = 0.0 - costs.unserved_cost(job, self._largest_slot)
            parts["waiting"] = costs.waiting(job, now, now) - costs.waiting(job, later, now)
            parts["lateness"] = costs.lateness(job, now) - costs.lateness(job, later)
        return Objective(**parts, total=sum(self._weights[name] * parts[name] for name in parts))

    def _estimate(self, room: Room) -> float:
        key = (room.machine.gpu_type, room.cpu_units, room.memory_units, *sorted(room.gpu_slots))
        if key not in self._estimates:
            if len(self._estimates) >= MAX_REMEMBERED_ESTIMATES:
                self._estimates.clear()
            stranded = self.instance.incompatible_types == "stranded"
            self._estimates[key] = machine_fragmentation(room, self._types, stranded=stranded)
        return self._estimates[key]

    def _note(self, job: Job, machine: str, slots: Sequence[int]) -> None:
        self._spots[job.id] = (job, machine, list(slots))
        if job.group is not None:
            self._group_hosts[job.group][machine] += 1

    def _room(self, machine: str) -> Room:
        require_type("machine", machine, str)
        if machine not in self._rooms:
            raise InputError(f"unknown machine {machine!r}{near_match(machine, self._rooms)}")
        return self._rooms[machine]

    def _room_for(self, job: Job, machine: str) -> Room:
        require_type("job", job, Job)
        room = self._room(machine)
        if job.id in self._spots:
            raise InputError(f"job {job.id!r} is on the cluster already; remove it first")
        return room


def marginal_score(
    cluster: Instance | ClusterState, job: Job, machine: str, slots: Sequence[int] = ()
) -> Objective | None:
    """What putting a job on these slots changes, against leaving it out; None if it cannot go.

    The components are unweighted and `total` is their weighted sum: the lowest is the greedy
    rule's choice, and above 0 the job is better left out. In a loop, pass a `ClusterState`.
    """
    require_type("cluster", cluster, Instance, ClusterState)
    state = cluster if isinstance(cluster, ClusterState) else ClusterState(cluster)
    return None if state.obstacle(job, machine, slots) else state.change(job, machine, slots)


def _lack(job: Job, room: Room, slots: Sequence[int] | None) -> str | None:
    units = job.units_on(room.machine.gpu_type)
    offered = room.gpu_slots if slots is None else [room.gpu_slots[slot] for slot in slots]
    if sum(free >= units for free in offered) < job.gpu_count:
        return "gpu"
    if job.cpu_units > room.cpu_units:
        return "cpu"
    if job.memory_units > room.memory_units:
        return "memory"
    short = any(amount > room.resources.get(name, 0) for name, amount in job.resources.items())
    return "resource" if short else None
