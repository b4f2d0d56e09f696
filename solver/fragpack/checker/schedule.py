"""Judging a schedule: each step must be a legal plan for the cluster as it stands by then."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from fragpack.checker.choices import ChoicesMade
from fragpack.checker.cluster import Cluster
from fragpack.model import Eviction, Instance, Job, Placement, Plan, Quota, RunningJob, Service
from fragpack.model.dependencies import after_ends, dependants_by_name, names_of
from fragpack.model.errors import require_type
from fragpack.model.instance import without_variants
from fragpack.model.jobs import with_spread_values
from fragpack.model.phrases import Phrases
from fragpack.model.quotas import GPU_UNITS, QuotaTree
from fragpack.model.room import Room, excluding_rule, spot_fault
from fragpack.model.schedule import Step, arrival_of, end_of, running_on, started_at, waiting_again
from fragpack.model.variants import owners_by_id


def check_schedule(instance: Instance, steps: Iterable[Step]) -> list[str]:
    """The rules that the first illegal step breaks; none if the schedule is legal."""
    require_type("instance", instance, Instance)
    ledger = Ledger(instance)
    for step in steps:
        if faults := ledger.take(step):
            return [f"at {ledger.stamps(step)[step.time]}, {fault}" for fault in faults]
    return []


class Ledger:
    """Who runs where and who waits, as steps are taken and jobs end."""

    def __init__(self, instance: Instance, *, timed: bool = True) -> None:
        """Unless it is `timed`, jobs come at any time and never end."""
        instance = without_variants(instance)
        self._instance, self._timed = instance, timed
        self.now = instance.now if instance.running else -math.inf
        self.rooms = {machine.id: Room.of(machine) for machine in instance.machines}
        self.groups = {
            each.id: with_spread_values(each, instance.machines) for each in instance.groups
        }
        self.waiting = {job.id: job for job in instance.jobs}
        self._owner = {id: job.id for id, job in owners_by_id(instance.jobs).items()}
        self.running: dict[str, RunningJob] = {}
        self.pinned = {
            job.id
            for job in instance.running
            if "movable" in job.model_fields_set and not job.movable
        }
        self.changed_machines: set[str] = set()
        self.tree = QuotaTree(instance.quotas)
        self._reserving = [quota for quota in instance.quotas if quota.reserved]
        self._ruling = {quota.id for quota in instance.quotas if quota.caps or quota.parent}
        self._held: Counter[tuple[str, str]] = Counter()
        self._unfinished = Counter(job.group for job in (*instance.jobs, *instance.running))
        self._on_machine: dict[str, set[str]] = defaultdict(set)
        self._in_group: dict[str | None, set[str]] = defaultdict(set)
        self._of_service: dict[str | None, set[str]] = defaultdict(set)
        self._ends: list[tuple[float, str, float]] = []
        self._dependants = dependants_by_name(instance.jobs)
        self._to_end: dict[str, set[str]] = defaultdict(set)
        """For each name that jobs wait for, the ids of those that have it and have yet to end."""
        for job in (*instance.jobs, *instance.running) if self._dependants else ():
            self._await(job)
        for job in instance.running:
            self._start(job, job, started_at(job, instance))

    def advance(self, time: float) -> None:
        """End the jobs that are due by then."""
        self.now = max(self.now, time)
        while self._timed and self._ends and self._ends[0][0] <= time:
            _, name, started = heapq.heappop(self._ends)
            if name in self.running and self.running[name].started == started:
                self._finish(self._stop(name))

    def _await(self, job: Job) -> None:
        for name in names_of(job) & self._dependants.keys():
            self._to_end[name].add(job.id)

    def _finish(self, job: RunningJob) -> None:
        self._unfinished[job.group] -= 1
        for name in names_of(job) & self._dependants.keys():
            self._to_end[name].discard(job.id)
            for at in () if self._to_end[name] else self._dependants[name]:
                if dependant := self.waiting.get(self._instance.jobs[at].id):
                    [self.waiting[dependant.id]] = after_ends([dependant], {name})

    def take(self, step: Step) -> list[str]:
        """Take a step if it is legal; or else return the rules that it breaks."""
        if faults := list(self._mistimed(step)):
            return faults
        self.advance(step.time)
        if faults := self.violations(step):
            return faults
        for job in map(self._stop, step.evictions):
            if job.service is None:  # A service asks for another replica by itself.
                self._owner.pop(job.id, None)
                self.waiting[job.id] = waiting_again(job, step.time)
            if group := self.groups.get(job.group or ""):
                # Members that have finished are not needed for the rest to start again.
                least = min(group.min_placed, self._unfinished[group.id])
                self.groups[group.id] = group.model_copy(update={"min_placed": least})
        for row in step.moves:
            job = self._stop(row.job)
            self._start(job, row, started_at(job, self._instance))
        starting = self._starting(step)
        for submitted in starting:
            del self.waiting[submitted.id]
        if self._owner or self._instance.services:
            starting = self._in_their_shapes(starting, step)
        by_id = {job.id: job for job in starting}
        for row in step.placements:
            self._start(by_id[row.job], row, step.time)
        return []

    def _starting(self, step: Step) -> list[Job]:
        """The waiting jobs that the step places, as they were submitted."""
        names = dict.fromkeys(self._owner.get(row.job, row.job) for row in step.placements)
        return [self.waiting[name] for name in names if name in self.waiting]

    def _in_their_shapes(self, jobs: list[Job], step: Step) -> list[Job]:
        batch = self._instance.model_copy(update={"jobs": jobs, "running": [], "groups": []})
        chosen = ChoicesMade(batch, step.placements).instance
        for group in chosen.groups:
            self.groups[group.id], self._unfinished[group.id] = group, group.min_placed
            self._to_end[group.id].discard(group.id)
        for job in chosen.jobs:
            self._await(job)
        return chosen.jobs

    def violations(self, step: Step) -> list[str]:
        """The rules of a plan that the step would break now."""
        if self._is_one_job_that_fits(step):
            return []
        return self._violations(step, whole=False) and self._violations(step, whole=True)

    def _is_one_job_that_fits(self, step: Step) -> bool:
        """Most steps start one job, to which only its machine's rules apply."""
        if step.moves or step.evictions or len(step.placements) != 1:
            return False
        [row] = step.placements
        job, room = self.waiting.get(row.job), self.rooms.get(row.machine)
        if not (job and room and self._timed) or row.service or row.shape is not None:
            return False
        if job.group or job.shapes or job.withheld or self._ruling.intersection(job.quotas):
            return False
        return not (
            spot_fault(job, room.machine, row.slots, row.starts)
            or excluding_rule(job, room.machine, step.time)
            or room.shortfall(job, row.slots, row.starts)
        )

    def stamps(self, step: Step) -> dict[float, str]:
        """The times that the faults of a step may speak of, in words that tell them apart."""
        arrivals = (arrival_of(job, self._instance) for job in self._starting(step))
        times = [step.time, *(time for time in (self.now, *arrivals) if not time <= step.time)]
        phrases = Phrases(self._instance.units, self._instance.now)
        return dict(zip(times, phrases.stamps(*times), strict=True))

    def _mistimed(self, step: Step) -> Iterator[str]:
        if self._timed and not step.time >= self.now:
            yield f"the clock has already reached {self.stamps(step)[self.now]}"
        for row in step.placements:
            if row.service and (row.job in self.running or row.job in self.waiting):
                yield f"replica {row.job!r} has an id that is taken"
        for job in self._starting(step) if self._timed else ():
            if (arrival := arrival_of(job, self._instance)) > step.time:
                yield f"job {job.id!r} starts before it arrives, at {self.stamps(step)[arrival]}"

    def _violations(self, step: Step, *, whole: bool) -> list[str]:
        """Unless `whole`, only what the step touches is checked, so that a step costs little."""
        rows = (*step.moves, *step.placements)
        jobs = self._starting(step)
        movers = {row.job for row in step.moves}
        names = {*movers, *step.evictions} & self.running.keys()
        touched = [*jobs, *(self.running[name] for name in names)]
        groups = {job.group for job in touched if job.group is not None}
        names.update(*(self._on_machine[row.machine] for row in rows))
        names.update(*(self._in_group[group] for group in groups))
        served = {row.service for row in step.placements} | {self.running[n].service for n in names}
        services = [service for service in self._instance.services if service.id in served]
        names.update(*(self._of_service[service.id] for service in services))
        running = [self.running[name] for name in (self.running if whole else names)]
        machines = {row.machine for row in rows} | {job.machine for job in running}
        owners: list[Job | Service] = [*touched, *services]
        quotas = {name for owner in owners for name in self.tree.ids_of(owner)}
        # An idle reserve counts against the quotas above it, whoever is touched.
        quotas.update(q.id for each in self._reserving for q in (each, *self.tree.above(each)))
        shown = self._holdings(running)
        part = {
            "machines": [self.rooms[name].machine for name in machines if name in self.rooms],
            "jobs": jobs,
            "running": [self._free_to_move(j) if j.id in movers else j for j in running],
            "services": services,
            "groups": [self.groups[name] for name in sorted(groups)],
            "quotas": [self._left_for(shown, self.tree.by_id[name]) for name in sorted(quotas)],
            "max_moves": None,
            "now": step.time if self._timed else self._instance.now,
        }
        evictions = [Eviction(job=name) for name in step.evictions]
        plan = _NO_CHANGE.model_copy(
            update={"placements": step.placements, "moves": step.moves, "evictions": evictions}
        )
        return Cluster(self._instance.model_copy(update=part), plan).violations

    def _free_to_move(self, job: RunningJob) -> RunningJob:
        return job.model_copy(update={"movable": job.id not in self.pinned})

    def _holdings(self, jobs: Iterable[RunningJob]) -> Counter[tuple[str, str]]:
        """By quota and key."""
        held = Counter[tuple[str, str]]()
        for job in jobs:
            for quota in self.tree.of(job):
                for key in {GPU_UNITS, *quota.caps}:
                    held[quota.id, key] += quota.held(key, job, self.rooms[job.machine].machine)
        return held

    def _left_for(self, shown: Counter[tuple[str, str]], quota: Quota) -> Quota:
        """The quota, less what the jobs that are not shown hold of it."""

        def less_hidden(key: str, amount: int) -> int:
            return amount - self._held[quota.id, key] + shown[quota.id, key]

        return quota.with_caps(
            {key: less_hidden(key, most) for key, most in quota.caps.items()},
            reserved=max(less_hidden(GPU_UNITS, quota.reserved), 0),
            guarantee=None if quota.guarantee is None else less_hidden(GPU_UNITS, quota.guarantee),
        )

    def _start(self, job: Job, spot: Placement | RunningJob, started: float) -> None:
        running = running_on(job, spot, started, movable=False)
        self.running[job.id] = running
        self._of_service[running.service].add(job.id)
        self.rooms[spot.machine].take(job, spot.slots, spot.starts)
        self._on_machine[spot.machine].add(job.id)
        self._in_group[job.group].add(job.id)
        self._count(running, 1)
        heapq.heappush(self._ends, (end_of(job, started), job.id, started))

    def _stop(self, name: str) -> RunningJob:
        job = self.running.pop(name)
        self.rooms[job.machine].release(job, job.slots, job.starts)
        self._on_machine[job.machine].remove(name)
        self._in_group[job.group].remove(name)
        self._of_service[job.service].remove(name)
        self._count(job, -1)
        return job

    def _count(self, job: RunningJob, copies: int) -> None:
        self.changed_machines.add(job.machine)
        for key, amount in self._holdings([job]).items() if job.quotas else ():
            self._held[key] += copies * amount


# Arrivals are checked against each step's own time.
_NO_CHANGE = Plan(placements=list[Placement](), all_arrived=True)
