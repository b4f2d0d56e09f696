"""A machine of the cluster."""

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Annotated, Any, NamedTuple, Self

from pydantic import (
    AliasChoices,
    BeforeValidator,
    Field,
    ModelWrapValidatorHandler,
    model_validator,
)

from fragpack.model.fields import (
    MAX_SLOTS,
    Amount,
    Cost,
    LabelValue,
    Name,
    Origin,
    PositiveAmount,
    Record,
    Time,
)
from fragpack.model.geometry import BUILT_IN_GEOMETRIES, Geometry, Offer


class Card(NamedTuple):
    """What decides whether a demand accepts a machine's GPUs, and how much of one it takes."""

    gpu_type: str | None
    memory: int = 0
    slot: int = 0
    """The GPU units of a whole card; 0 if it is not cut and its memory is not known."""
    geometry: Geometry | None = None


_card_of_type = lru_cache(Card)


class _FreeSlot(Record):
    free_gpu_units: Amount


def _slot_capacity(slot: Any) -> Any:
    if not isinstance(slot, dict):
        return slot
    if set(slot) != {"free_gpu_units"}:
        found = ", ".join(map(repr, slot)) or "none"
        raise ValueError(f"a slot is a number or has the one key 'free_gpu_units'; found {found}")
    return slot["free_gpu_units"]


_Slot = Annotated[
    Amount, BeforeValidator(_slot_capacity, json_schema_input_type=Amount | _FreeSlot)
]


class Closure(Record):
    """A span of time in which a machine is spoken for. No job may start that would run in it."""

    start: Time | None = Field(default=None, description="By default it has begun.")
    end: Time | None = Field(default=None, description="By default it is not known.")
    name: Name = Field(default="maintenance", description="A job that tolerates this is exempt.")

    @model_validator(mode="after")
    def _end_after_start(self) -> Self:
        if self.span[0] >= self.span[1]:
            raise ValueError("its end is not after its start")
        return self

    @property
    def span(self) -> tuple[float, float]:
        start = -math.inf if self.start is None else self.start
        return start, math.inf if self.end is None else self.end


FREE_SPELLINGS = {"cpu_units": "cpu_free", "memory_units": "memory_free"}
FREE_GPU = "free_gpu_units"
# Beside a machine's fields, where copies and pickles keep it, and dumps and comparisons do not.
_OWN_GEOMETRY = "_geometry"


def _allow_free_spellings(schema: dict[str, Any]) -> None:
    for name, other in FREE_SPELLINGS.items():
        schema["properties"][other] = schema["properties"][name] | {"title": other}
        schema["required"].remove(name)
    schema["allOf"] = [
        {"oneOf": [{"required": [key]} for key in pair]} for pair in FREE_SPELLINGS.items()
    ]


class Machine(Record, json_schema_extra=_allow_free_spellings):
    """One machine: its capacities, and what may run on it."""

    id: Name
    cpu_units: Amount = Field(validation_alias=AliasChoices("cpu_units", "cpu_free"))
    memory_units: Amount = Field(validation_alias=AliasChoices("memory_units", "memory_free"))
    gpu_slots: list[_Slot] = Field(default_factory=list, max_length=MAX_SLOTS)
    gpu_type: str | None = None
    gpu_memory: PositiveAmount | None = Field(default=None, description="Of one card.")
    geometry: Name | None = Field(default=None, description="Its cards are cut by this.")
    offers: list[list[Offer] | None] | None = Field(
        default=None, description="Per card, the only instances that it has; null for any."
    )
    activation_cost: Cost = 1
    price: Cost | None = None
    schedulable: bool = True
    labels: dict[str, LabelValue] = Field(default_factory=dict)
    taints: list[str] = Field(default_factory=list)
    closures: list[Closure] = Field(default_factory=list)
    resources: dict[str, Amount] = Field(default_factory=dict)
    count: Amount = Field(default=1, description="Copies; an instance names them ID-0, ID-1, ...")
    origin: Origin = None

    @model_validator(mode="wrap")
    @classmethod
    def _note_free_spellings(cls, data: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        if not isinstance(data, dict):
            return validate(data)
        for name, other in FREE_SPELLINGS.items():
            if name in data and other in data:
                raise ValueError(f"give {name!r} or {other!r}, not both")
        machine = validate(data)
        machine.model_fields_set.update(key for key in FREE_SPELLINGS.values() if key in data)
        if dict in map(type, data.get("gpu_slots", ())):
            machine.model_fields_set.add(FREE_GPU)
            if machine.gpu_memory or machine.geometry:
                key = "gpu_memory" if machine.gpu_memory else "geometry"
                raise ValueError(f"{key} is that of a whole slot, so give no {FREE_GPU}")
        return machine

    @property
    def card(self) -> Card:
        if self.gpu_memory is None and self.geometry is None:
            return _card_of_type(self.gpu_type)
        slot = max(self.gpu_slots, default=0)
        return Card(self.gpu_type, self.gpu_memory or 0, slot, self.cut_by)

    @property
    def cut_by(self) -> Geometry | None:
        """What its `geometry` names: in its instance, or else among those that are built in."""
        if self.geometry is None:
            return None
        own: Geometry | None = self.__dict__.get(_OWN_GEOMETRY)
        return own or BUILT_IN_GEOMETRIES.get(self.geometry)

    def with_geometry(self, geometry: Geometry) -> Self:
        """With its `geometry` standing for this one."""
        if self.cut_by is geometry:
            return self
        (copy := self.model_copy()).__dict__[_OWN_GEOMETRY] = geometry
        return copy

    def starts_of(self, profile: str, slot: int) -> Sequence[int]:
        """Where an instance may start on that card when it is empty."""
        geometry = self.cut_by
        if geometry is None or profile not in geometry.profiles or not self.gpu_slots[slot]:
            return ()
        if self.offers is None or (offers := self.offers[slot]) is None:
            return geometry.profiles[profile].starts
        return [start for name, start in offers if name == profile]

    def is_contested(self, profile: str, slot: int) -> bool:
        """Whether other instances can block it. If not, the card's layout is fixed around it."""
        if self.offers is None or (offers := self.offers[slot]) is None:
            return True
        covered = {offer: set(self.slices_under(*offer)) for offer in offers}
        own = [offer for offer in covered if offer.profile == profile]
        return any(covered[a] & covered[b] for a in own for b in covered if a != b)

    def slices_under(self, profile: str, start: int) -> Sequence[int]:
        return self.cut_by.profiles[profile].slices_from(start) if self.cut_by else ()

    def has_profile(self, profile: str) -> bool:
        return any(self.starts_of(profile, slot) for slot in range(len(self.gpu_slots)))

    @property
    def offered_profiles(self) -> tuple[str, ...]:
        geometry = self.cut_by
        return tuple(filter(self.has_profile, geometry.profiles)) if geometry else ()

    @property
    def free_spellings(self) -> set[str]:
        """The keys by which it was given what is free, while a running job conflicts with them."""
        return self.model_fields_set & {*FREE_SPELLINGS.values(), FREE_GPU}


def label_values(machines: Iterable[Machine], label: str) -> set[str]:
    """Those that are not empty."""
    return {value for machine in machines if (value := machine.labels.get(label))}
