"""Carrying a plan out, step by step, and noting each hard rule that it breaks."""

from collections import Counter, defaultdict
from functools import cached_property

from fragpack.checker.choices import ChoicesMade, Replica, Supply
from fragpack.checker.estimate import fragmentation_by_machine
from fragpack.checker.groups import group_faults, scatter, skew_faults
from fragpack.checker.quotas import Holder, Holdings
from fragpack.checker.reservations import held_rooms, listing_faults, reservation_faults
from fragpack.model import (
    Eviction,
    InputError,
    Instance,
    Job,
    Machine,
    Placement,
    Plan,
    Reservation,
    RunningJob,
)
from fragpack.model.ageing import as_judged_by
from fragpack.model.claims import Claims, claims_of
from fragpack.model.errors import require_type
from fragpack.model.phrases import Phrases
from fragpack.model.quotas import QuotaTree
from fragpack.model.room import Room, Whereabouts, closure_in_the_way, excluding_rule, spot_fault
from fragpack.model.schedule import arrival_of, jobs_to_come
from fragpack.model.variants import service_of, throughput_of

_EXCLUDED = {
    "gpu_type": "does not accept the machine's GPU type",
    "profile": "has a profile that the machine does not offer",
    "geometry": "has no profile, but the machine's cards are cut",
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
            instance = as_judged_by(plan, instance)
        choices = ChoicesMade(instance, plan.placements if plan else ())
        self.instance = instance = choices.instance
        """With the plan's choices made: see `ChoicesMade`."""
        self._phrases = Phrases(instance.units, instance.now)
        self.rooms = {machine.id: Room.of(machine) for machine in instance.machines}
        self.spots: dict[str, Whereabouts] = {}
        """Of every job on the cluster."""
        self.placed: set[str] = set()
        self.moved: set[str] = set()
        self.evicted: set[str] = set()
        self.violations = choices.faults
        self.ignores_arrivals = plan is not None and _ignores_arrivals(plan)
        self.to_come = set[str]()
        """The jobs that have not arrived, and that the plan does not take to have."""
        if not (self.ignores_arrivals or (plan is not None and plan.all_arrived)):
            self.to_come = jobs_to_come(instance)
        for job in instance.running:
            self._put(job, job)
        if plan is not None:
            self._evict_all(plan.evictions)
            self._move_all(plan.moves)
            self._place_all(plan)
            if instance.groups:
                self._check_groups()
            if instance.quotas:
                self._check_quotas()
            for name, supply in self.supplies.items():
                faults = supply.faults(self.placed, self.moved)
                self.violations += [f"service {name!r} {fault}" for fault in faults]
            if plan.reservations:
                self._check_reservations(plan.reservations)

    def require_legal(self) -> "Cluster":
        """Return the cluster, or refuse a plan that does not belong to the instance."""
        if self.violations:
            raise InputError(f"the plan is not legal for this instance: {self.violations[0]}")
        return self

    def host(self, job: str) -> Machine | None:
        """The machine that the job with this id is on, if any."""
        return self.rooms[self.spots[job].machine].machine if job in self.spots else None

    def fragmentation(self) -> dict[str, float]:
        return fragmentation_by_machine(self.instance, self.rooms.values())

    def scatter(self) -> int:
        return sum(scatter(group, self._hosts[group.id]) for group in self.instance.groups)

    @cached_property
    def supplies(self) -> dict[str, Supply]:
        """By service."""
        instance, replicas = self.instance, defaultdict(list)
        for job in (*instance.running, *instance.jobs) if instance.services else ():
            if (service := service_of(job)) and (host := self.host(job.id)):
                replicas[service].append(Replica(job, throughput_of(job), host))
        return {each.id: Supply(each, replicas[each.id]) for each in instance.services}

    @cached_property
    def claims(self) -> Claims:
        return claims_of(self.instance, self.to_come)

    @cached_property
    def holdings(self) -> Holdings:
        instance = self.instance
        holders = [
            *(
                Holder(job, self.rooms[job.machine].machine, self.host(job.id))
                for job in instance.running
                if job.quotas
            ),
            *(
                Holder(job, None, self.host(job.id))
                for job in instance.jobs
                if job.quotas and job.id in self.placed
            ),
        ]
        return Holdings(QuotaTree(instance.quotas), holders)

    def _put(self, job: Job, spot: Placement | RunningJob) -> None:
        self.rooms[spot.machine].take(job, spot.slots, spot.starts)
        self.spots[job.id] = Whereabouts(spot.machine, spot.slots, spot.starts)

    def _evict_all(self, evictions: list[Eviction]) -> None:
        running = {job.id: job for job in self.instance.running}
        for row in evictions:
            job = running.get(row.job)
            if job is None or not job.preemptible:
                fault = "is evicted, but is no preemptible running job"
            elif job.withheld:
                fault = f"is evicted, but is withheld: {job.withheld}"
            elif job.id in self.evicted:
                fault = "is evicted twice"
            else:
                self.rooms[job.machine].release(job, job.slots, job.starts)
                del self.spots[job.id]
                self.evicted.add(job.id)
                continue
            self.violations.append(f"job {row.job!r} {fault}")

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
            elif job.id in self.evicted:
                self.violations.append(f"job {job.id!r} moves, but is evicted")
            elif self._spot_exists(job, move):
                self.rooms[job.machine].release(job, job.slots, job.starts)
                self._arrive(job, move)
                self.moved.add(job.id)

    def _place_all(self, plan: Plan) -> None:
        batch = {job.id: job for job in self.instance.jobs}
        listed = Counter([row.job for row in plan.placements] + [row.job for row in plan.unplaced])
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
        fault: str | None = "names an unknown machine"
        if room:
            fault = spot_fault(job, room.machine, spot.slots, spot.starts)
        if fault:
            self._note(spot, fault)
        return fault is None

    def _arrive(self, job: Job, spot: Placement) -> None:
        room = self.rooms[spot.machine]
        if job.withheld:
            self._note(spot, f"is withheld: {job.withheld}")
        if job.id in self.to_come:
            arrival, now = self._phrases.stamps(arrival_of(job, self.instance), self.instance.now)
            self._note(spot, f"arrives only at {arrival}, which is after now ({now})")
        if rule := excluding_rule(job, room.machine, self.instance.now):
            self._note(spot, self._exclusion(rule, job, room.machine))
        if lack := room.shortfall(job, spot.slots, spot.starts, self._phrases):
            self._note(spot, lack)
        self._put(job, spot)

    def _exclusion(self, rule: str, job: Job, machine: Machine) -> str:
        if rule == "closure" and (closure := closure_in_the_way(job, machine, self.instance.now)):
            since = "" if closure.start is None else f" from {self._phrases.stamp(closure.start)}"
            return f"would run while the machine is closed for {closure.name!r}{since}"
        if rule != "gpu_memory":
            return _EXCLUDED[rule]
        needed, own = self._phrases.card_sizes(job.card_memory_needed, machine.gpu_memory or 0)
        has = f"the machine's have {own}" if machine.gpu_memory else "the machine states no size"
        return f"needs cards of {needed}, but {has}"

    def _note(self, spot: Placement, fault: str) -> None:
        self.violations.append(f"job {spot.job!r} on {spot.machine!r} {fault}")

    @cached_property
    def _hosts(self) -> dict[str | None, dict[str, Machine]]:
        """Per group, the machine of each member that is on the cluster."""
        hosts: dict[str | None, dict[str, Machine]] = defaultdict(dict)
        for job in (*self.instance.running, *self.instance.jobs):
            if job.group is not None and (host := self.host(job.id)):
                hosts[job.group][job.id] = host
        return hosts

    @cached_property
    def _homes(self) -> dict[str | None, dict[str, Machine]]:
        """As `_hosts`, before the plan."""
        homes: dict[str | None, dict[str, Machine]] = defaultdict(dict)
        for job in self.instance.running:
            homes[job.group][job.id] = self.rooms[job.machine].machine
        return homes

    def _check_groups(self) -> None:
        changed = self.placed | self.moved
        thinned = {job.group for job in self.instance.running if job.id in self.evicted}
        for group in self.instance.groups:
            hosts = self._hosts[group.id]
            faults = list(group_faults(group, hosts, changed, group.id in thinned))
            if group.spread and not changed.isdisjoint(hosts):
                values = group.spread.values_among(self.instance.machines)
                faults += skew_faults(group.spread, values, self._homes[group.id], hosts, changed)
            self.violations += [f"group {group.id!r} {fault}" for fault in faults]

    def _check_quotas(self) -> None:
        holdings, disrupted = self.holdings, self.moved | self.evicted
        depth = self.claims.depth if self.evicted and holdings.tree.departments else {}
        gangs = (g for g in self.instance.groups if self.evicted and g.min_placed > 1)
        ended: dict[str | None, int] = {g.id: g.min_placed for g in gangs if not self._hosts[g.id]}
        for quota in self.instance.quotas:
            faults = [
                *holdings.cap_faults(quota, disrupted, self._phrases),
                *holdings.protection_faults(quota, depth, ended, self._phrases),
            ]
            self.violations += [f"quota {quota.id!r} {fault}" for fault in faults]

    def _check_reservations(self, reservations: list[Reservation]) -> None:
        instance = self.instance
        if faults := list(listing_faults(instance, reservations)):
            self.violations += faults
            return
        arrivals = [
            (job, host)
            for job in (*instance.running, *instance.jobs)
            if (job.id in self.placed or job.id in self.moved) and (host := self.host(job.id))
        ]
        for room in held_rooms(instance, reservations):
            self.violations += reservation_faults(instance, room, arrivals)


def _ignores_arrivals(plan: Plan) -> bool:
    """Whether the plan states its waiting but not `all_arrived`, as one saved without that rule.

    It keeps its figures: its jobs may start before they arrive, and their waits are then negative.
    """
    return plan.all_arrived is None and "waiting" in plan.objective.model_fields_set
