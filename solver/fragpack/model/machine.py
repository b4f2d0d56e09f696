"""A machine of the cluster."""

from collections.abc import Iterable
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
)


class Card(NamedTuple):
    """What decides whether a demand accepts a machine's GPUs, and how much of one it takes."""

    gpu_type: str | None
    memory: int = 0
    slot: int = 0
    """The GPU units that stand for that memory. Both are 0 where the memory is not known."""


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
FREE_SPELLINGS = {"cpu_units": "cpu_free", "memory_units": "memory_free"}
FREE_GPU = "free_gpu_units"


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
    activation_cost: Cost = 1
    price: Cost | None = None
    schedulable: bool = True
    labels: dict[str, LabelValue] = Field(default_factory=dict)
    taints: list[str] = Field(default_factory=list)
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
            if machine.gpu_memory:
                raise ValueError(f"gpu_memory is that of a whole slot, so give no {FREE_GPU}")
        return machine

    @property
    def card(self) -> Card:
        if self.gpu_memory is None:
            return _card_of_type(self.gpu_type)
        return Card(self.gpu_type, self.gpu_memory, max(self.gpu_slots, default=0))

    @property
    def free_spellings(self) -> set[str]:
        """The keys by which it was given what is free, while a running job conflicts with them."""
        return self.model_fields_set & {*FREE_SPELLINGS.values(), FREE_GPU}


def label_values(machines: Iterable[Machine], label: str) -> set[str]:
    """Those that are not empty."""
    return {value for machine in machines if (value := machine.labels.get(label))}
