"""What is free on one machine, and the rules for putting a job there."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from fragpack.model.jobs import Job, as_names
from fragpack.model.machine import Card, Machine
from fragpack.model.phrases import IN_UNITS, Phrases
from fragpack.model.units import Dimension


@dataclass(slots=True)
class Room:
    """The free capacity of a machine. Amounts go negative when it is overfilled."""

    machine: Machine
    card: Card
    cpu_units: int
    memory_units: int
    gpu_slots: list[int]
    resources: dict[str, int]
    jobs: int = 0

    @classmethod
    def of(cls, machine: Machine) -> Self:
        """The room on a machine that hosts nothing."""
        slots, resources = list(machine.gpu_slots), dict(machine.resources)
        return cls(machine, machine.card, machine.cpu_units, machine.memory_units, slots, resources)

    def take(self, job: Job, slots: Sequence[int]) -> None:
        self._add(job, slots, 1)

    def release(self, job: Job, slots: Sequence[int]) -> None:
        self._add(job, slots, -1)

    def _add(self, job: Job, slots: Sequence[int], copies: int) -> None:
        self.jobs += copies
        self.cpu_units -= copies * job.cpu_units
        self.memory_units -= copies * job.memory_units
        units = copies * job.units_on_card(self.card)
        for slot in slots:
            self.gpu_slots[slot] -= units
        for name, amount in job.resources.items():
            self.resources[name] = self.resources.get(name, 0) - copies * amount

    def shortfall(self, job: Job, slots: Sequence[int], phrases: Phrases = IN_UNITS) -> str | None:
        """Say what the job lacks on these slots, if anything."""
        if job.cpu_units > self.cpu_units:
            return _lack(phrases, "cpu", job.cpu_units, self.cpu_units)
        if job.memory_units > self.memory_units:
            return _lack(phrases, "memory", job.memory_units, self.memory_units)
        for name, amount in job.resources.items():
            if amount > (free := self.resources.get(name, 0)):
                return f"needs {amount} of {name!r}, {free} are free"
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


def slot_fault(job: Job, machine: Machine, slots: Sequence[int]) -> str | None:
    """Say why these are not `gpu_count` distinct slots of the machine, if they are not."""
    if len(slots) == job.gpu_count == 1 and 0 <= slots[0] < len(machine.gpu_slots):
        return None
    if len(slots) != job.gpu_count or len(set(slots)) != len(slots):
        return f"needs {job.gpu_count} distinct slots, but has {list(slots)}"
    if slots and not 0 <= min(slots) <= max(slots) < len(machine.gpu_slots):
        return f"has slots {list(slots)}, but the machine has {len(machine.gpu_slots)} (from 0)"
    return None


def excluding_rule(job: Job, machine: Machine) -> str | None:
    """The first rule that keeps the job off the machine however empty it is, if any.

    One of "gpu_type", "gpu_memory", "selector", "taint" and "cordon".
    """
    if not job.accepts(machine.gpu_type):
        return "gpu_type"
    if job.card_memory_needed > (machine.gpu_memory or 0):
        return "gpu_memory"
    for label, allowed in job.selector.items():
        if machine.labels.get(label) not in as_names(allowed):
            return "selector"
    if machine.taints and not set(machine.taints) <= set(job.tolerations):
        return "taint"
    return None if machine.schedulable else "cordon"
