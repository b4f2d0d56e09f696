"""What a reservation leaves to the jobs that would still run when it begins."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from fragpack.checker.choices import ChoicesMade
from fragpack.model import Instance, Job, Machine, Quota, Reservation, RunningJob
from fragpack.model.ageing import expected_end, old_jobs
from fragpack.model.claims import Claims, claims_of
from fragpack.model.phrases import Phrases
from fragpack.model.quotas import QuotaTree
from fragpack.model.room import Room, spot_fault
from fragpack.model.schedule import end_of
from fragpack.model.variants import submitted_id

_Spot = Reservation | RunningJob


def needs_of(job: Job) -> dict[str, int]:
    """What it takes from a reservation's machine. Even a share of a GPU spoils a whole one."""
    needs = {"GPUs": job.gpu_count, "CPU": job.cpu_units, "memory": job.memory_units}
    for name, amount in job.resources.items():
        needs[f"of {name!r}"] = amount
    return needs


@dataclass
class HeldRoom:
    """The reservation of one job, or of one gang."""

    owner: Job
    start: float
    exempt: set[str]
    """The jobs that it is for, and those that run on its machines already."""
    spare_on: dict[str, dict[str, int]]
    """Per machine, what is left of each of its needs at the start."""
    spare_of: list[Quota]
    """Its quotas, with what is left of their caps at the start."""
    claims: Claims

    def binds(self, job: Job, end: float) -> bool:
        """Whether a job that is expected to end then must make do with what is spare."""
        standing = self.claims.standing
        is_in_the_way = end > self.start and standing(job) <= standing(self.owner)
        return is_in_the_way and submitted_id(job) not in self.exempt


def held_rooms(instance: Instance, reservations: Sequence[Reservation]) -> list[HeldRoom]:
    """For reservations without `listing_faults`."""
    if not reservations:
        return []
    instance = ChoicesMade(instance, reservations).instance
    outlook, of_owner = _Outlook(instance, reservations), defaultdict(list)
    for row in reservations:
        job = outlook.waiting[row.job]
        of_owner[job.group, None if job.group else job.id, row.start].append(row)
    return list(map(outlook.held_room, of_owner.values()))


class _Outlook:
    """Who is expected to be where: running jobs until they end, and reserved ones in their turn."""

    def __init__(self, instance: Instance, reservations: Sequence[Reservation]) -> None:
        self.waiting = {job.id: job for job in instance.jobs}
        self._machines = {machine.id: machine for machine in instance.machines}
        self._tree, self._claims = QuotaTree(instance.quotas), claims_of(instance)
        self._stays: dict[str, list[tuple[Job, _Spot, float, float]]] = defaultdict(list)
        for running in instance.running:
            stay = running, running, instance.now, expected_end(running, instance)
            self._stays[running.machine].append(stay)
        for row in reservations:
            job = self.waiting[row.job]
            self._stays[row.machine].append((job, row, row.start, end_of(job, row.start)))

    def held_room(self, rows: list[Reservation]) -> HeldRoom:
        owners, start = [self.waiting[row.job] for row in rows], rows[0].start
        on_machine = defaultdict(list)
        for row, job in zip(rows, owners, strict=True):
            on_machine[row.machine].append(job)
        stays = (stay for machine in on_machine for stay in self._stays[machine])
        residents = {job.id for job, *_ in stays if isinstance(job, RunningJob)}
        quotas = sorted({name for job in owners for name in self._tree.ids_of(job)})
        return HeldRoom(
            owner=owners[0],
            start=start,
            exempt=residents | set(map(submitted_id, owners)),
            spare_on={name: self._spare_on(name, jobs, start) for name, jobs in on_machine.items()},
            spare_of=[self._spare_of(self._tree.by_id[name], start) for name in quotas],
            claims=self._claims,
        )

    def _present(self, machine: str, time: float) -> Iterator[tuple[Job, _Spot]]:
        stays = self._stays[machine]
        return ((job, spot) for job, spot, begin, end in stays if begin <= time < end)

    def _spare_on(self, machine: str, owners: list[Job], start: float) -> dict[str, int]:
        room = Room.of(self._machines[machine])
        for job, spot in self._present(machine, start):
            room.take(job, spot.slots, spot.starts)
        spare = {
            "GPUs": len(set.intersection(*(set(room.slots_for(job)) for job in owners))),
            "CPU": room.cpu_units,
            "memory": room.memory_units,
        } | {f"of {name!r}": amount for name, amount in room.resources.items()}
        wanted = {need for job in owners for need, amount in needs_of(job).items() if amount}
        # It may be short of room that evictions are to make.
        return {need: max(amount, 0) for need, amount in spare.items() if need in wanted}

    def _spare_of(self, quota: Quota, start: float) -> Quota:
        holders = [
            (job, self._machines[machine])
            for machine in self._stays
            for job, _ in self._present(machine, start)
            if quota.id in self._tree.ids_of(job)
        ]
        left = {
            key: max(most - sum(quota.held(key, *holder) for holder in holders), 0)
            for key, most in quota.caps.items()
        }
        return quota.with_caps(left, disruptions=None, parent=None, reserved=0, guarantee=None)


def listing_faults(instance: Instance, reservations: Sequence[Reservation]) -> Iterator[str]:
    choices = ChoicesMade(instance, reservations)
    yield from (f"in the reservations, {fault}" for fault in choices.faults)
    old = old_jobs(instance := choices.instance)
    ids = {job.id for job in old}
    groups = {job.group for job in old} - {None}
    waiting = {job.id: job for job in instance.jobs}
    machines = {machine.id: machine for machine in instance.machines}
    for row in reservations:
        job, fault = waiting.pop(row.job, None), None
        if job is None or not (job.id in ids or job.group in groups):
            fault = "is for no old job of the batch, or is not its first"
        elif row.machine not in machines:
            fault = "names an unknown machine"
        elif row.start <= instance.now:
            fault = "does not begin after now"
        if fault or (
            job and (fault := spot_fault(job, machines[row.machine], row.slots, row.starts))
        ):
            yield f"the reservation of {row.job!r} on {row.machine!r} {fault}"


def reservation_faults(
    instance: Instance, room: HeldRoom, arrivals: Sequence[tuple[Job, Machine]]
) -> Iterator[str]:
    """`arrivals` has each job that a plan places or moves, with its new machine."""
    near = [(job, host) for job, host in arrivals if host.id in room.spare_on or job.quotas]
    bound = [(job, host) for job, host in near if room.binds(job, expected_end(job, instance))]
    start = Phrases(instance.units, instance.now).stamp(room.start)
    delayed = f"would delay {submitted_id(room.owner)!r}, which has room reserved from {start}"
    taken: Mapping[str, Counter[str]] = defaultdict(Counter)
    for job, host in bound:
        if (spare := room.spare_on.get(host.id)) is not None:
            taken[host.id].update(needs := needs_of(job))
            if any(needs.get(need) and taken[host.id][need] > most for need, most in spare.items()):
                yield f"job {job.id!r} on {host.id!r} {delayed}"
    running = {job.id for job, _ in bound if isinstance(job, RunningJob)}
    tree = QuotaTree(instance.quotas)
    for quota in room.spare_of:
        own = [(j, host) for j, host in bound if quota.id in tree.ids_of(j) and j.id not in running]
        for key, most in quota.caps.items():
            if sum(quota.held(key, *each) for each in own) > most:
                yield f"the new jobs of quota {quota.id!r} {delayed}"
