"""Carrying a plan out, step by step, and noting each hard rule that it breaks."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from fragpack.model import Group, InputError, Instance, Job, Placement, Plan
from fragpack.model.errors import require_type
from fragpack.model.room import Room, excluding_rule, slot_fault

_EXCLUDED = {
    "gpu_type": "does not accept the machine's GPU type",
    "selector": "has a selector that the machine's labels do not match",
    "taint": "does not tolerate the machine's taints",
    "cordon": "is on a machine that is not schedulable",
}


class Cluster:
    """An instance's cluster after a plan, or as it stands without one."""

    def __init__(self, instance: Instance, plan: Plan | None = None) -> None:
        require_type("instance", instance, Instance)
        if plan is not None:
            require_type("plan", plan, Plan)
        self.instance = instance
        self.rooms = {machine.id: Room.of(machine) for machine in instance.machines}
        self.spots: dict[str, tuple[str, list[int]]] = {}
        """The machine and slots of every job on the cluster."""
        self.placed: set[str] = set()
        self.moved: set[str] = set()
        self.violations: list[str] = []
        for job in instance.running:
            self._put(job, job.machine, job.slots)
        if plan is not None:
            self._move_all(plan.moves)
            self._place_all(plan)
            self.violations += self._group_faults()

    def require_legal(self) -> "Cluster":
        """Return the cluster, or refuse a plan that does not belong to the instance."""
        if self.violations:
            raise InputError(f"the plan is not legal for this instance: {self.violations[0]}")
        return self

    def _put(self, job: Job, machine: str, slots: list[int]) -> None:
        self.rooms[machine].take(job, slots)
        self.spots[job.id] = (machine, slots)

    def _move_all(self, moves: list[Placement]) -> None:
        running = {job.id: job for job in self.instance.running}
        limit = self.instance.max_moves
        if limit is not None and len(moves) > limit:
            self.violations.append(f"{len(moves)} moves, but max_moves is {limit}")
        for move in moves:
            job = running.get(move.job)
            if job is None or not job.movable:
                self.violations.append(f"job {move.job!r} moves, but is no movable running job")
            elif job.id in self.moved:
                self.violations.append(f"job {job.id!r} moves twice")
            elif self._spot_exists(job, move):
                self.rooms[job.machine].release(job, job.slots)
                self._arrive(job, move)
                self.moved.add(job.id)

    def _place_all(self, plan: Plan) -> None:
        batch = {job.id: job for job in self.instance.jobs}
        listed = Counter(row.job for row in plan.placements)
        listed.update(row.job for row in plan.unplaced)
        self.violations += [f"job {id!r} is not in the batch" for id in listed if id not in batch]
        self.violations += [
            f"job {id!r} is listed {listed[id]} times as placed or unplaced, not once"
            for id in batch
            if listed[id] != 1
        ]
        for placement in plan.placements:
            job = batch.get(placement.job)
            if job is not None and job.id not in self.placed and self._spot_exists(job, placement):
                self._arrive(job, placement)
                self.placed.add(job.id)

    def _spot_exists(self, job: Job, spot: Placement) -> bool:
        room = self.rooms.get(spot.machine)
        fault = slot_fault(job, room.machine, spot.slots) if room else "names an unknown machine"
        self._note(spot, fault)
        return fault is None

    def _arrive(self, job: Job, spot: Placement) -> None:
        room = self.rooms[spot.machine]
        if rule := excluding_rule(job, room.machine):
            self._note(spot, _EXCLUDED[rule])
        self._note(spot, room.shortfall(job, spot.slots))
        self._put(job, spot.machine, spot.slots)

    def _note(self, spot: Placement, fault: str | None) -> None:
        if fault:
            self.violations.append(f"job {spot.job!r} on {spot.machine!r} {fault}")

    def _group_faults(self) -> Iterator[str]:
        members = defaultdict(list)
        for job in (*self.instance.running, *self.instance.jobs):
            if job.group is not None and job.id in self.spots:
                members[job.group].append(job.id)
        for group in self.instance.groups:
            for fault in self._faults_of(group, members[group.id]):
                yield f"group {group.id!r} {fault}"

    def _faults_of(self, group: Group, members: list[str]) -> Iterator[str]:
        changed = [id for id in members if id in self.placed or id in self.moved]
        if not changed:
            return
        if len(members) < group.min_placed:
            yield f"has {len(members)} members placed, but min_placed is {group.min_placed}"
        hosts = Counter(self.spots[id][0] for id in members)
        if (most := group.max_per_machine) is not None:
            for machine in sorted({self.spots[id][0] for id in changed}):
                if hosts[machine] > most:
                    yield f"has {hosts[machine]} on {machine!r}, but max_per_machine is {most}"
        if (label := group.same_label) is not None:
            values = {self.rooms[machine].machine.labels.get(label) for machine in hosts}
            if len(values) > 1 or None in values:
                yield f"is not within one value of label {label!r}"
