"""What fills each slot after a plan: the data behind every map of a cluster."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from fragpack.checker import Cluster
from fragpack.checker.estimate import fragmentation_by_slot
from fragpack.model import Instance, Job, Machine, Plan
from fragpack.model.room import Room


class Fill(NamedTuple):
    """The GPU units of one slot, by state. `lost` is its part of the fragmentation estimate."""

    running: float
    moved: float
    placed: float
    free: float
    cordoned: float
    lost: float


STATE_NAMES = {
    "running": "running",
    "moved": "moved",
    "evicted": "evicted",
    "placed": "newly placed",
    "free": "usefully free",
    "cordoned": "free but cordoned",
    "lost": "lost",
}
# From Okabe and Ito's palette, which colour-blind readers can tell apart.
STATE_COLOURS = {
    "running": "#8593a3",
    "moved": "#f0c419",
    "evicted": "#a32a6d",
    "placed": "#0072b2",
    "free": "#bfe8da",
    "cordoned": "#a9b2bd",
    "lost": "#d55e00",
}


class HostedJob(NamedTuple):
    """A job on a machine: "running", "moved" or "placed"."""

    job: Job
    state: str
    slots: list[int]
    starts: list[int] | None


@dataclass(frozen=True)
class MachineUse:
    """One machine after a plan."""

    machine: Machine
    hosted_jobs: list[HostedJob]
    slots: list[Fill]
    cpu_used: int
    memory_used: int
    lost_slices: list[list[float]]
    """[slot][slice]: the share of it that is lost. Empty where cards are not cut."""

    def size_of(self, job: Job) -> int:
        """The slices of its instance."""
        geometry = self.machine.cut_by
        return geometry.profiles[job.profile].size if geometry and job.profile else 0

    @property
    def cpu_share(self) -> float:
        return self.cpu_used / (self.machine.cpu_units or 1)

    @property
    def memory_share(self) -> float:
        return self.memory_used / (self.machine.memory_units or 1)


def occupancy(instance: Instance, plan: Plan | None = None) -> list[MachineUse]:
    """Every machine in file order, after a legal plan or as the cluster stands."""
    cluster = Cluster(instance, plan).require_legal()
    hosted_jobs = _hosted_jobs(cluster)
    lost = fragmentation_by_slot(instance, list(cluster.rooms.values()))
    return [
        MachineUse(
            room.machine,
            hosted_jobs[id],
            _fills(room, hosted_jobs[id], lost[id]),
            cpu_used=room.machine.cpu_units - room.cpu_units,
            memory_used=room.machine.memory_units - room.memory_units,
            lost_slices=[_lost_slices(room, at, lost[id][at]) for at in range(len(room.holders))],
        )
        for id, room in cluster.rooms.items()
    ]


def _hosted_jobs(cluster: Cluster) -> dict[str, list[HostedJob]]:
    states = dict.fromkeys(cluster.placed, "placed") | dict.fromkeys(cluster.moved, "moved")
    hosted_jobs = defaultdict(list)
    for job in (*cluster.instance.running, *cluster.instance.jobs):
        if job.id in cluster.spots:
            machine, slots, starts = cluster.spots[job.id]
            hosted_jobs[machine].append(
                HostedJob(job, states.get(job.id, "running"), slots, starts)
            )
    return hosted_jobs


def _fills(room: Room, hosted_jobs: Sequence[HostedJob], lost: Sequence[float]) -> list[Fill]:
    taken = [{"running": 0, "moved": 0, "placed": 0} for _ in room.gpu_slots]
    for job, state, slots, _ in hosted_jobs:
        for slot in slots:
            taken[slot][state] += job.units_on_card(room.card)
    fills = []
    for held, left, loss in zip(taken, room.gpu_slots, lost, strict=True):
        useful = max(0.0, left - loss)
        free, cordoned = (useful, 0.0) if room.machine.schedulable else (0.0, useful)
        fills.append(Fill(**held, free=free, cordoned=cordoned, lost=loss))
    return fills


def _lost_slices(room: Room, slot: int, lost: float) -> list[float]:
    """The estimate is of the whole card. It is laid on the slices that fewest instances can use."""
    holders, geometry = room.holders[slot], room.card.geometry
    shares = [0.0] * len(holders)
    if not lost or geometry is None:
        return shares
    uses = {at: 0 for at, jobs in enumerate(holders) if not jobs}
    for name, profile in geometry.profiles.items():
        for start in room.machine.starts_of(name, slot):
            if all(at in uses for at in profile.slices_from(start)):
                uses |= {at: uses[at] + 1 for at in profile.slices_from(start)}
    left = len(uses) * lost / room.gpu_slots[slot]
    for count, at in enumerate(sorted(uses, key=lambda at: (uses[at], -at))):
        shares[at] = min(max(left - count, 0.0), 1.0)
    return shares
