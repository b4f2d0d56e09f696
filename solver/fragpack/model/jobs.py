"""What asks for room: jobs, services and workload types; and their groups."""

from collections import defaultdict
from collections.abc import Collection, Generator, Hashable, Iterable
from typing import Annotated, Any, Generic, NamedTuple, Self, TypeVar

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Discriminator,
    Field,
    SerializationInfo,
    SerializerFunctionWrapHandler,
    Tag,
    ValidationInfo,
    WithJsonSchema,
    field_validator,
    model_serializer,
    model_validator,
)

from fragpack.model.card_shares import memory_in_units
from fragpack.model.fields import (
    MAX_SHAPES,
    Amount,
    Cost,
    LabelValue,
    Name,
    Origin,
    PositiveAmount,
    Rank,
    Record,
    Throughput,
    Time,
    with_unstated_as_none,
    without_none,
)
from fragpack.model.geometry import Geometry
from fragpack.model.machine import Card, Machine

# Tags keep a fault in one form from being reported once for each form. Error paths drop them.
_GpuUnits = Annotated[
    Annotated[Amount, Tag("<one>")]
    | Annotated[dict[str, PositiveAmount], Field(min_length=1), Tag("<many>")],
    Discriminator(lambda value: "<many>" if isinstance(value, dict) else "<one>"),
]
Names = Annotated[
    Annotated[LabelValue, Tag("<one>")] | Annotated[list[LabelValue], Tag("<many>")],
    Discriminator(lambda value: "<many>" if isinstance(value, list | tuple | set) else "<one>"),
]
_NameList = Annotated[
    list[Name],
    BeforeValidator(
        lambda value: [value] if isinstance(value, str) else value,
        json_schema_input_type=list[Name] | Name,
    ),
    AfterValidator(lambda names: list(dict.fromkeys(names))),
]


def as_names(names: str | list[str] | None) -> tuple[str, ...]:
    """Return a name, a list of names or nothing as a sorted tuple."""
    if names is None:
        return ()
    return (names,) if isinstance(names, str) else tuple(sorted(set(names)))


_Thing = TypeVar("_Thing")


class DemandKey(NamedTuple):
    """A demand in hashable form: equal keys ask for the same thing."""

    cpu_units: int
    memory_units: int
    gpu_units: int | tuple[tuple[str, int], ...]
    gpu_count: int
    gpu_type: tuple[str, ...]
    gpu_memory: int
    min_gpu_memory: int
    profile: str | None


class Demand(Record):
    """CPU, memory, and `gpu_units` on each of `gpu_count` distinct slots of one machine."""

    cpu_units: Amount = 0
    memory_units: Amount = 0
    gpu_units: _GpuUnits = 0
    gpu_count: Amount = 1
    gpu_type: Names | None = None
    gpu_memory: Amount = Field(default=0, description="What it takes of each card's memory.")
    min_gpu_memory: Amount = Field(default=0, description="The memory that each card must have.")
    profile: Name | None = Field(default=None, description="The instance that it takes of a card.")

    @model_validator(mode="after")
    def _settle_gpu_count(self) -> Self:
        if self.__dict__.get("shapes"):
            return self  # Each shape completes the demand, and is checked then.
        if self.profile:
            if self.gpu_units or self.gpu_memory:
                name = "gpu_units" if self.gpu_units else "gpu_memory"
                raise ValueError(f"a profile says how much of a card it takes, so give no {name}")
            if not self.gpu_count:
                raise ValueError("gpu_count is 0, but it has a profile")
        elif self.gpu_units or self.gpu_memory:
            if not self.gpu_count:
                name = "gpu_units" if self.gpu_units else "gpu_memory"
                raise ValueError(f"gpu_count is 0 but {name} is not; set both to 0 for no GPU")
        elif self.min_gpu_memory:
            raise ValueError("min_gpu_memory needs gpu_units: how much of each slot the job takes")
        elif self.gpu_count:
            if {"gpu_count", "gpu_units"} & self.model_fields_set == {"gpu_count"}:
                raise ValueError("gpu_count needs gpu_units: how much of each slot the job takes")
            self.__dict__["gpu_count"] = 0
        return self

    def accepts_card(self, card: Card) -> bool:
        if (self.profile or card.geometry) and not self.accepts_cut(card.geometry):
            return False
        return self.accepts(card.gpu_type) and card.memory >= self.card_memory_needed

    def accepts_cut(self, geometry: Geometry | None) -> bool:
        """A card that is cut holds instances of its profiles, and nothing else."""
        if geometry is None:
            return self.profile is None
        return not self.gpu_count or self.profile in geometry.profiles

    def accepts(self, gpu_type: str | None) -> bool:
        """In a list of types, the empty name stands for GPUs without one."""
        if isinstance(self.gpu_units, dict) and gpu_type not in self.gpu_units:
            return False
        return not self.gpu_type or (gpu_type or "") in as_names(self.gpu_type)

    @property
    def named_gpu_types(self) -> Collection[str] | None:
        """It accepts no others; or None. With a thousand types, only these are worth a look."""
        return (
            self.gpu_units if isinstance(self.gpu_units, dict) else as_names(self.gpu_type) or None
        )

    @property
    def card_memory_needed(self) -> int:
        return max(self.gpu_memory, self.min_gpu_memory)

    def units_on(self, gpu_type: str | None) -> int:
        """Its `gpu_units` on that type; 0 where a map leaves the type out."""
        if isinstance(units := self.gpu_units, int):
            return units
        return 0 if gpu_type is None else units.get(gpu_type, 0)

    def units_on_card(self, card: Card) -> int:
        """The units taken from each such slot, for its `gpu_units`, `gpu_memory` or `profile`."""
        if geometry := card.geometry:
            profile = geometry.profiles.get(self.profile or "")
            return card.slot * profile.size // geometry.slices if profile else 0
        units = self.units_on(card.gpu_type)
        if self.gpu_memory and card.memory:
            return max(units, memory_in_units(self.gpu_memory, card))
        return units

    @property
    def gpu_size(self) -> int:
        """The `gpu_units` over all slots, at their most. `GpuSizes` counts any demand."""
        units = self.gpu_units
        return (max(units.values()) if isinstance(units, dict) else units) * self.gpu_count


class GpuSizes:
    """A demand's GPU units over all its slots, on the cards where it takes most."""

    def __init__(self, machines: Iterable[Machine]) -> None:
        self._cards = {
            machine.card for machine in machines if machine.gpu_memory or machine.geometry
        }

    def __call__(self, demand: Demand) -> int:
        if demand.profile:
            return max([1, *map(demand.units_on_card, self._cards)]) * demand.gpu_count
        if not demand.gpu_memory:
            return demand.gpu_size
        units = (demand.units_on_card(card) for card in self._cards if demand.accepts_card(card))
        whole = max((card.slot for card in self._cards), default=1)
        return max(units, default=whole) * demand.gpu_count


def demand_key(demand: Demand) -> DemandKey:
    units = demand.gpu_units
    return DemandKey(
        demand.cpu_units,
        demand.memory_units,
        tuple(sorted(units.items())) if isinstance(units, dict) else units,
        demand.gpu_count,
        as_names(demand.gpu_type or None),
        demand.gpu_memory,
        demand.min_gpu_memory,
        demand.profile,
    )


def gpu_key(demand: Demand) -> Hashable:
    """Equal keys ask for the same GPUs. Most demands are plain numbers, which are a quicker key."""
    units = demand.gpu_units
    if isinstance(units, int) and not (
        demand.gpu_type or demand.card_memory_needed or demand.profile
    ):
        return units, demand.gpu_count
    return demand_key(demand)[2:]


def demand_fields(demand: Demand) -> dict[str, Any]:
    """The demand's own fields, to build another kind of record from."""
    return {name: getattr(demand, name) for name in DemandKey._fields}


class WorkloadType(Demand):
    """A shape that future jobs are expected to have."""

    probability: Cost


class Segment(Record):
    """Each value of the label hosts a multiple of `size` members."""

    label: Name
    size: PositiveAmount


class TopologySpread(Record):
    """A value of the label that gains a member has at most `max_skew` more than the least."""

    label: Name
    max_skew: PositiveAmount
    values: Annotated[list[LabelValue], Field(min_length=1)] | None = Field(
        default=None, description="By default, all that machines have."
    )

    def values_among(self, machines: Iterable[Machine]) -> list[str]:
        found = self.values or (m.labels[self.label] for m in machines if self.label in m.labels)
        return list(dict.fromkeys(found))


class Shape(Record):
    """One way to run. What it leaves out is as its job or service states it."""

    cpu_units: Amount | None = None
    memory_units: Amount | None = None
    gpu_units: _GpuUnits | None = None
    gpu_count: Amount | None = None
    gpu_type: Names | None = None
    gpu_memory: Amount | None = None
    min_gpu_memory: Amount | None = None
    profile: Name | None = None
    resources: dict[str, Amount] | None = None
    selector: dict[str, Names] | None = None
    machine_count: PositiveAmount | None = None
    cost: Cost = Field(default=0, description="What choosing it adds to `preference`.")
    throughput: Throughput | None = Field(default=None, description="Of one replica of a service.")


def _one_or_more(shapes: Any) -> Any:
    if isinstance(shapes, list | tuple) and not 0 < len(shapes) <= MAX_SHAPES:
        raise ValueError(f"expected 1 to {MAX_SHAPES} shapes, but there are {len(shapes):,}")
    return shapes


_Shapes = Annotated[
    list[Shape], Field(min_length=1, max_length=MAX_SHAPES), BeforeValidator(_one_or_more)
]


class Job(Demand):
    """One job of the batch."""

    id: Name
    priority: Cost = 1
    arrival: Time | None = None
    duration: Cost = 0
    estimate: Cost | None = Field(default=None, description="The duration that a method is told.")
    reported_start: Time | None = Field(
        default=None, description="When its own scheduler started it, or expects to."
    )
    deadline: Time | None = None
    unserved_cost: Cost | None = None
    resources: dict[str, Amount] = Field(default_factory=dict)
    selector: dict[str, Names] = Field(default_factory=dict)
    tolerations: list[str] = Field(default_factory=list)
    group: Name | None = None
    count: Amount = Field(default=1, description="Copies; an instance names them ID-0, ID-1, ...")
    rank: Rank = 0
    quotas: _NameList = Field(default_factory=list)
    withheld: Name | None = Field(default=None, description="Why no plan may touch the job.")
    withheld_until: _NameList = Field(
        default_factory=list, description="It is withheld only until these jobs have ended."
    )
    queue_place: Amount | None = Field(default=None, description="Orders jobs of equal priority.")
    preemptible: bool = Field(default=False, description="Whether it may be evicted once it runs.")
    evict_cost: Cost | None = None
    reclaims: bool = Field(default=True, description="Whether a guarantee may entitle it.")
    machine_count: PositiveAmount = Field(
        default=1, description="Machines that it spans, with its demand on each."
    )
    same_label: Name | None = None
    near_labels: _NameList = Field(default_factory=list)
    segment: Segment | None = None
    shapes: _Shapes | None = Field(default=None, description="It runs in one of these.")
    origin: Origin = None

    @field_validator("withheld_until")
    @classmethod
    def _require_withheld(cls, names: list[str], info: ValidationInfo) -> list[str]:
        if names and not info.data.get("withheld"):
            raise ValueError('give withheld as well, such as "it needs their results"')
        return names


class Service(Demand):
    """Wants a throughput from any number of replicas, each in one of its shapes on one machine."""

    id: Name
    demand: Throughput
    shapes: _Shapes
    survive: Name | None = Field(default=None, description="A label, any value of which may fail.")
    unserved_cost: Cost | None = None
    priority: Cost = 1
    rank: Rank = 0
    quotas: _NameList = Field(default_factory=list)
    resources: dict[str, Amount] = Field(default_factory=dict)
    selector: dict[str, Names] = Field(default_factory=dict)
    tolerations: list[str] = Field(default_factory=list)


class RunningJob(Job):
    """A job that is already on the cluster."""

    machine: Name
    slots: list[Amount] = Field(default_factory=list)
    starts: list[Amount] | None = Field(default=None, description="Of its instance on each slot.")
    movable: Annotated[bool, WithJsonSchema({"type": ["boolean", "null"]})] = False
    move_cost: Cost = 1
    started: Time | None = None
    service: Name | None = Field(default=None, description="The service that it is a replica of.")
    throughput: Throughput | None = None

    # `movable` has three meanings: a stated false pins the job in `defrag`, and an unstated one
    # does not. As data, the unstated one is None.

    @model_validator(mode="before")
    @classmethod
    def _read_none_as_unstated(cls, data: Any) -> Any:
        return without_none(data, "movable")

    @model_serializer(mode="wrap")
    def _dump_unstated_as_none(  # type: ignore[no-untyped-def]  # A type would replace the schema.
        self, dump: SerializerFunctionWrapHandler, info: SerializationInfo
    ):
        return with_unstated_as_none(self, "movable", dump(self), info)

    def __iter__(self) -> Generator[tuple[str, Any], None, None]:
        for name, value in super().__iter__():
            yield name, None if name == "movable" and name not in self.model_fields_set else value


_Job = TypeVar("_Job", bound=Job)


def only_on(job: _Job, label: str, values: set[str]) -> _Job:
    """With its selector narrowed to these values of the label."""
    allowed = values.intersection(as_names(job.selector.get(label, list(values))))
    return job.model_copy(update={"selector": job.selector | {label: sorted(allowed)}})


def without_evictions(running: Iterable[RunningJob]) -> list[RunningJob]:
    return [j.model_copy(update={"preemptible": False}) if j.preemptible else j for j in running]


class Group(Record):
    """Rules over the jobs that name this group. They bind once a plan places or moves one."""

    id: Name
    min_placed: Amount = 0
    max_per_machine: PositiveAmount | None = None
    same_label: Name | None = None
    same_gpu_type: bool = False
    segment: Segment | None = None
    near_labels: _NameList = Field(default_factory=list)
    spread: TopologySpread | None = None
    apart_labels: _NameList = Field(default_factory=list)


def with_spread_values(group: Group, machines: Iterable[Machine]) -> Group:
    """With the values of its spread stated, so that they stay the same on other machines."""
    if group.spread is None or not (values := group.spread.values_among(machines)):
        return group
    return group.model_copy(update={"spread": group.spread.model_copy(update={"values": values})})


class ByGpuType(Generic[_Thing]):
    """Things that each have a GPU type, such as cards."""

    def __init__(self, things: Iterable[_Thing], gpu_types: Iterable[str | None]) -> None:
        self._all = list(things)
        self._by_type: dict[str, list[_Thing]] = defaultdict(list)
        for thing, gpu_type in zip(self._all, gpu_types, strict=True):
            self._by_type[gpu_type or ""].append(thing)

    def named_by(self, demand: Demand) -> list[_Thing]:
        """It accepts none of the others."""
        if (names := demand.named_gpu_types) is None:
            return self._all
        return [thing for name in names for thing in self._by_type.get(name, ())]
