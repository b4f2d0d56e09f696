"""What is free on one machine, and the rules for putting a job there."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from fragpack.model.jobs import Demand, Job, RunningJob, as_names
from fragpack.model.machine import Card, Closure, Machine
from fragpack.model.phrases import IN_UNITS, Phrases
from fragpack.model.units import Dimension
from fragpack.wording import joined

Starts = Sequence[int] | None
"""Where a job's instance starts on each of its slots; None for a job without a profile."""


class Whereabouts(NamedTuple):
    machine: str
    slots: list[int]
    starts: list[int] | None


@dataclass(slots=True)
class Room:
    """The free capacity of a machine. Amounts go negative when it is overfilled."""

    machine: Machine
    card: Card
    cpu_units: int
    memory_units: int
    gpu_slots: list[int]
    resources: dict[str, int]
    holders: list[list[list[str]]]
    """[slot][slice]: the ids of the jobs on it. Empty where cards are not cut."""
    instances: Counter[tuple[int, str | None]] | None
    """Where they are cut: how many there are of each profile, by slot."""
    jobs: int = 0

    @classmethod
    def of(cls, machine: Machine) -> Self:
        """The room on a machine that hosts nothing."""
        slots, resources = list(machine.gpu_slots), dict(machine.resources)
        card = machine.card
        cut = card.geometry
        holders = [[list[str]() for _ in range(cut.slices)] for _ in slots] if cut else []
        amounts = machine.cpu_units, machine.memory_units, slots, resources
        return cls(machine, card, *amounts, holders, Counter() if cut else None)

    def take(self, job: Job, slots: Sequence[int], starts: Starts) -> None:
        self._add(job, slots, 1)
        for holders in self._slices_under(job, slots, starts) if starts else ():
            holders.append(job.id)

    def release(self, job: Job, slots: Sequence[int], starts: Starts) -> None:
        self._add(job, slots, -1)
        for holders in self._slices_under(job, slots, starts) if starts else ():
            holders.remove(job.id)

    def _slices_under(
        self, demand: Demand, slots: Sequence[int], starts: Sequence[int]
    ) -> list[list[str]]:
        geometry = self.card.geometry
        size = geometry.profiles[demand.profile].size if geometry and demand.profile else 0
        pairs = zip(slots, starts, strict=True)
        return [each for slot, start in pairs for each in self.holders[slot][start : start + size]]

    def free_starts(self, demand: Demand, slot: int) -> list[int]:
        """Where an instance of its profile could start on that card now."""
        starts = self.machine.starts_of(demand.profile or "", slot)
        return [start for start in starts if not any(self._slices_under(demand, [slot], [start]))]

    def is_misaligned(self, demand: Demand, slot: int) -> bool:
        """Whether the card has enough free slices for its profile, but others are in the way."""
        starts = self.machine.starts_of(demand.profile or "", slot)
        if not starts or self.free_starts(demand, slot):
            return False
        if self.instances and self.instances[slot, demand.profile] >= len(set(starts)):
            return False
        size = len(self._slices_under(demand, [slot], starts[:1]))
        is_free = self.holders[slot].count([]) >= size
        return is_free and self.machine.is_contested(demand.profile or "", slot)

    def slots_for(self, demand: Demand) -> list[int]:
        """Those that have room for what it takes of one."""
        if demand.profile:
            return [slot for slot in range(len(self.holders)) if self.free_starts(demand, slot)]
        units = demand.units_on_card(self.card)
        return [slot for slot, free in enumerate(self.gpu_slots) if free >= units]

    def _add(self, job: Job, slots: Sequence[int], copies: int) -> None:
        self.jobs += copies
        self.cpu_units -= copies * job.cpu_units
        self.memory_units -= copies * job.memory_units
        units = copies * job.units_on_card(self.card)
        for slot in slots:
            self.gpu_slots[slot] -= units
            if self.instances is not None:
                self.instances[slot, job.profile] += copies
        for name, amount in job.resources.items():
            self.resources[name] = self.resources.get(name, 0) - copies * amount

    def shortfall(
        self, job: Job, slots: Sequence[int], starts: Starts, phrases: Phrases = IN_UNITS
    ) -> str | None:
        """Say what the job lacks on these slots, if anything."""
        if job.cpu_units > self.cpu_units:
            return _lack(phrases, "cpu", job.cpu_units, self.cpu_units)
        if job.memory_units > self.memory_units:
            return _lack(phrases, "memory", job.memory_units, self.memory_units)
        for name, amount in job.resources.items():
            if amount > (free := self.resources.get(name, 0)):
                return f"needs {amount} of {name!r}, {free} are free"
        for slot, start in zip(slots, starts, strict=True) if starts else ():
            if holders := next(filter(None, self._slices_under(job, [slot], [start])), None):
                return (
                    f"has a {job.profile} at {start} on slot {slot}, which overlaps {holders[0]!r}"
                )
        units = job.units_on_card(self.card)
        for slot in slots:
            if units > self.gpu_slots[slot]:
                memory = f" for {phrases.card_memory(job.gpu_memory)}" if job.gpu_memory else ""
                return _lack(
                    phrases, "gpu", units, self.gpu_slots[slot], f"{memory} on slot {slot}"
                )
        return None


def _lack(phrases: Phrases, dimension: Dimension, needed: int, free: int, where: str = "") -> str:
    wanted, left = phrases.amounts(dimension, needed, free)
    return f"needs {wanted}{phrases.noun(dimension)}{where}, {left} {left.verb} free"


def spot_fault(job: Job, machine: Machine, slots: Sequence[int], starts: Starts) -> str | None:
    """Say why the machine has no such spot for the job, even when empty, if it has none."""
    if fault := slot_fault(job, machine, slots):
        return fault
    if job.profile is None:
        return "has starts, but no profile" if starts else None
    if not machine.has_profile(job.profile):
        return f"has the profile {job.profile}, which the machine does not offer"
    if starts is None or len(starts) != len(slots):
        return f"has a profile, and so needs starts: one for each of its slots, {list(slots)}"
    for slot, start in zip(slots, starts, strict=True):
        if start not in (allowed := machine.starts_of(job.profile, slot)):
            where = f"only at {joined(list(map(str, allowed)), 'or')}" if allowed else "nowhere"
            return f"starts at {start} on slot {slot}, where a {job.profile} can start {where}"
    return None


def slot_fault(job: Job, machine: Machine, slots: Sequence[int]) -> str | None:
    """Say why these are not `gpu_count` distinct slots of the machine, if they are not."""
    if len(slots) == job.gpu_count == 1 and 0 <= slots[0] < len(machine.gpu_slots):
        return None
    if len(slots) != job.gpu_count or len(set(slots)) != len(slots):
        return f"needs {job.gpu_count} distinct slots, but has {list(slots)}"
    if slots and not 0 <= min(slots) <= max(slots) < len(machine.gpu_slots):
        return f"has slots {list(slots)}, but the machine has {len(machine.gpu_slots)} (from 0)"
    return None


def excluding_rule(job: Job, machine: Machine, now: float | None = None) -> str | None:
    """The first rule that keeps the job off the machine however empty it is, if any.

    One of "gpu_type", "gpu_memory", "profile", "geometry", "selector", "taint" and "cordon"; and
    for a job that goes there `now`, "closure".
    """
    if not job.accepts(machine.gpu_type):
        return "gpu_type"
    if job.card_memory_needed > (machine.gpu_memory or 0):
        return "gpu_memory"
    if job.profile and not machine.has_profile(job.profile):
        return "profile"
    if machine.geometry and job.gpu_count and not job.profile:
        return "geometry"
    for label, allowed in job.selector.items():
        if machine.labels.get(label) not in as_names(allowed):
            return "selector"
    if machine.taints and not set(machine.taints) <= set(job.tolerations):
        return "taint"
    if not machine.schedulable:
        return "cordon"
    if machine.closures and now is not None and closure_in_the_way(job, machine, now):
        return "closure"
    return None


def closure_in_the_way(job: Job, machine: Machine, now: float) -> Closure | None:
    for closure in machine.closures:
        start, end = closure.span
        if now < end and start < end_from(job, now) and closure.name not in job.tolerations:
            return closure
    return None


def end_from(job: Job, now: float) -> float:
    """When a job ends that starts now, or runs. It is after now, even if the job is overdue."""
    start = now
    if isinstance(job, RunningJob):
        arrival = now if job.arrival is None else min(job.arrival, now)
        start = arrival if job.started is None else job.started
    return max(start + (job.duration or math.inf), math.nextafter(now, math.inf))
