"""What a machine gets, and what it loses, when it joins a cluster."""

from fnmatch import fnmatchcase
from typing import TypeVar

from pydantic import Field

from fragpack.model.fields import Amount, LabelValue, Name, Record
from fragpack.model.machine import Machine

_Machine = TypeVar("_Machine", bound=Machine)
PART_OF_MACHINE = "part_of_machine"
"""A key of `origin`, for a job that is there because its machine is."""


class MachineFilter(Record):
    """Which machines something is for. For a label, no values stand for any value."""

    having: dict[str, list[LabelValue]] = Field(default_factory=dict)
    lacking: dict[str, list[LabelValue]] = Field(default_factory=dict)
    gpu_type: str | None = None
    with_gpus: bool | None = None

    def covers(self, machine: Machine) -> bool:
        def has(label: str, values: list[str]) -> bool:
            return label in machine.labels and (not values or machine.labels[label] in values)

        return (
            self.gpu_type in (None, machine.gpu_type)
            and self.with_gpus in (None, bool(machine.gpu_slots))
            and all(has(*each) for each in self.having.items())
            and not any(has(*each) for each in self.lacking.items())
        )


class Preset(MachineFilter):
    """Labels and resources for a machine that does not state its own."""

    labels: dict[str, LabelValue] = Field(default_factory=dict)
    resources: dict[str, Amount] = Field(default_factory=dict)


class Overhead(MachineFilter):
    """What runs on each such machine before any job does. Of those with one id, one counts."""

    id: Name
    cpu_units: Amount = 0
    memory_units: Amount = 0
    gpu_count: Amount = 0
    resources: dict[str, Amount] = Field(default_factory=dict)
    tolerations: list[str] = Field(default_factory=list, description="In these, * is any text.")

    def covers(self, machine: Machine) -> bool:
        return super().covers(machine) and all(
            any(fnmatchcase(taint, pattern) for pattern in self.tolerations)
            for taint in machine.taints
        )

    def taken_off(self, machine: _Machine) -> _Machine:
        own = machine.resources.items()
        left = {
            "cpu_units": max(0, machine.cpu_units - self.cpu_units),
            "memory_units": max(0, machine.memory_units - self.memory_units),
            "gpu_slots": machine.gpu_slots[self.gpu_count :],
            "offers": machine.offers and machine.offers[self.gpu_count :],
            "resources": {name: max(0, n - self.resources.get(name, 0)) for name, n in own},
        }
        return machine.model_copy(update=left)


class NewMachines(Record):
    """How this cluster sets up a machine that is bought for it."""

    presets: list[Preset] = Field(default_factory=list)
    overheads: list[Overhead] = Field(default_factory=list)
    unique_labels: list[Name] = Field(
        default_factory=list, description="No two machines share a value of these."
    )
    gpu_vendor: Name | None = Field(
        default=None, description="A job that names no GPU type takes only this vendor's new ones."
    )

    def set_up(self, machine: _Machine) -> _Machine:
        """Presets apply in order, so one may go by the labels of those before it."""
        for preset in self.presets:
            if preset.covers(machine):
                labels = preset.labels | machine.labels
                resources = preset.resources | machine.resources
                machine = machine.model_copy(update={"labels": labels, "resources": resources})
        for overhead in {o.id: o for o in reversed(self.overheads) if o.covers(machine)}.values():
            machine = overhead.taken_off(machine)
        return machine
