"""What every importer hands over: typed records, the units that they are in, and notes.

The records mirror the model's, but can be changed while an import learns more. A field that is None
is not stated, and gets the model's default. The model validates them all at the end, so that a
message can name the place in the input.
"""

from collections.abc import Callable, Mapping, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple, NotRequired, TypedDict

from msgspec import Struct, field, structs

from fragpack.formats.notes import Notes
from fragpack.formats.validation import validate
from fragpack.model import Instance, Units
from fragpack.model.conversion import mark_units
from fragpack.model.fields import Location
from fragpack.model.workload import learn_workload_types, typical_jobs

# An import counts thousandths of a core and of a GPU, unless its input needs other units.
CORE = SLOT = 1000


def divide_up(amount: int, unit: int) -> int:
    """How many whole units hold the amount. Unlike `math.ceil`, it is exact at any size."""
    return -(-amount // unit)


class WithheldFor(Enum):
    UNMODELLED_RULE = auto()
    """It has a rule that the instance does not state."""
    WAITING = auto()
    """It waits for something other than room."""
    UNLISTED_USE = auto()
    """It is no job, but stands for room that a node reports as in use."""
    OWN_REASON = auto()
    """The input says so."""


class Withholding(NamedTuple):
    """Why no plan may touch a job. Code goes by the reason, and the sentence is for people."""

    reason: WithheldFor
    sentence: str


class Fields(Struct, gc=False):
    def stated(self) -> dict[str, Any]:
        return {name: value for name, value in structs.asdict(self).items() if value is not None}


class MachineFields(Fields):
    id: str
    cpu_units: int = 0
    memory_units: int = 0
    gpu_slots: list[int] = field(default_factory=list)
    gpu_type: str | None = None
    gpu_memory: int | None = None
    geometry: str | None = None
    offers: list[list[tuple[str, int]] | None] | None = None
    activation_cost: float | None = None
    price: float | None = None
    schedulable: bool | None = None
    labels: dict[str, str] = field(default_factory=dict)
    taints: list[str] | None = None
    closures: list[dict[str, Any]] | None = None
    resources: dict[str, int] | None = None
    count: int | None = None
    origin: dict[str, str] | None = None
    given_as_free: tuple[str, ...] = ()
    """The spellings, such as `cpu_free`, under which amounts were given."""

    def stated(self) -> dict[str, Any]:
        fields = super().stated()
        for key in fields.pop("given_as_free"):
            fields[key] = fields.pop(key.replace("_free", "_units"))
        return fields


class KindFields(MachineFields):
    """A kind of machine in a catalogue."""

    most: int | None = None


class DemandFields(Fields):
    cpu_units: int = 0
    memory_units: int | None = None
    gpu_units: int | dict[str, int] | None = None
    gpu_count: int | None = None
    gpu_type: str | list[str] | None = None
    gpu_memory: int | None = None
    min_gpu_memory: int | None = None
    profile: str | None = None


class WorkloadTypeFields(DemandFields):
    probability: float | None = None


class SegmentFields(TypedDict):
    label: str
    size: int


class SpreadFields(TypedDict):
    label: str
    max_skew: int
    values: NotRequired[list[str]]


class ShapeFields(Fields):
    cpu_units: int | None = None
    memory_units: int | None = None
    gpu_units: int | dict[str, int] | None = None
    gpu_count: int | None = None
    gpu_type: str | list[str] | None = None
    profile: str | None = None
    resources: dict[str, int] | None = None
    selector: Mapping[str, str | list[str]] | None = None
    machine_count: int | None = None
    cost: float | None = None


class JobFields(DemandFields):
    """A waiting job or a running one."""

    id: str = ""
    priority: float | None = None
    arrival: float | None = None
    duration: float | None = None
    estimate: float | None = None
    reported_start: float | None = None
    deadline: float | None = None
    unserved_cost: float | None = None
    resources: dict[str, int] | None = None
    selector: Mapping[str, str | list[str]] | None = None
    tolerations: list[str] | None = None
    group: str | None = None
    count: int | None = None
    rank: int | None = None
    quotas: Sequence[str] | None = None
    withheld: Withholding | None = None
    withheld_until: list[str] | None = None
    queue_place: int | None = None
    preemptible: bool | None = None
    reclaims: bool | None = None
    evict_cost: float | None = None
    machine_count: int | None = None
    same_label: str | None = None
    near_labels: list[str] | None = None
    segment: SegmentFields | None = None
    shapes: list[ShapeFields] | None = None
    origin: dict[str, str] | None = None
    # Only a running job has these.
    machine: str | None = None
    slots: list[int] | None = None
    starts: list[int] | None = None
    movable: bool | None = None
    move_cost: float | None = None
    started: float | None = None

    def withhold(self, reason: WithheldFor, sentence: str) -> None:
        """The first reason stands."""
        self.withheld = self.withheld or Withholding(reason, sentence)

    def stated(self) -> dict[str, Any]:
        fields = super().stated()
        if self.withheld:
            fields["withheld"] = self.withheld.sentence
        if self.shapes:
            fields["shapes"] = [shape.stated() for shape in self.shapes]
        return fields


class GroupFields(Fields):
    id: str | None = None
    min_placed: int | None = None
    max_per_machine: int | None = None
    same_label: str | None = None
    same_gpu_type: bool | None = None
    segment: SegmentFields | None = None
    near_labels: list[str] | None = None
    spread: SpreadFields | None = None
    apart_labels: list[str] | None = None


class QuotaFields(Fields):
    id: str
    gpu_units: int | None = None
    cpu_units: int | None = None
    memory_units: int | None = None
    gpu_type: str | list[str] | None = None
    disruptions: int | None = None
    resources: dict[str, int] | None = None
    parent: str | None = None
    reserved: int | None = None
    guarantee: int | None = None


class InstanceBuilder:
    """Gathers one import. `source` names its files, or is a function that names a place in them."""

    def __init__(self, source: str | Callable[[Location], str], units: Units, notes: Notes) -> None:
        self.source, self.units, self.notes = source, units, notes
        self.machines: list[MachineFields] = []
        self.jobs: list[JobFields] = []
        self.running: list[JobFields] = []
        self.workload_types: list[WorkloadTypeFields] | None = None
        self.groups: list[GroupFields] = []
        self.quotas: list[QuotaFields] = []
        self.settings: dict[str, Any] = {}
        """The instance's other keys, such as `now`."""

    def instance(self) -> Instance:
        """Just what was handed over, with the notes still untold. Raises `InputError`."""
        lists: dict[str, Sequence[Fields] | None] = {
            "machines": self.machines,
            "jobs": self.jobs,
            "running": self.running,
            "workload_types": self.workload_types,
            "groups": self.groups,
            "quotas": self.quotas,
        }
        data = {
            key: [record.stated() for record in records]
            for key, records in lists.items()
            if records is not None
        }
        return validate(Instance, data | self.settings | {"units": self.units}, self.source)

    def build(self, *, learn_from_cpu_jobs: bool = False) -> Instance:
        """The instance with workload types learned from its jobs, and a warning for each note.

        On a real cluster, the many small jobs without a GPU would crowd the other types out.
        """
        instance = self.instance()
        self.notes.report(stacklevel=4)
        stand_ins = {
            job.id
            for job in self.running
            if job.withheld and job.withheld.reason is WithheldFor.UNLISTED_USE
        }
        examples = [
            job
            for job in (*typical_jobs(instance), *instance.running)
            if (job.gpu_count or learn_from_cpu_jobs) and job.id not in stand_ins
        ]
        mark_units(types := learn_workload_types(examples), instance.units)
        return instance.model_copy(update={"workload_types": types})
