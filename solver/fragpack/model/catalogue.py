"""A catalogue: the kinds of machine that can be bought."""

from typing import Self

from pydantic import Field, field_validator, model_validator

from fragpack.model.fields import Amount, Cost, FieldError, Record
from fragpack.model.machine import Machine
from fragpack.model.units import UNKNOWN, Units


class MachineKind(Machine):
    """A machine that can be bought, in any number up to `most`."""

    price: Cost
    most: Amount | None = None

    @field_validator("count")
    @classmethod
    def _stand_for_one(cls, count: int) -> int:
        if count != 1:
            raise ValueError("a kind has no count; `most` says how many can be bought")
        return count

    def machine(self, id: str) -> Machine:
        """One machine of this kind."""
        stated = {name: getattr(self, name) for name in self.model_fields_set - {"most"}}
        return Machine(**stated | {"id": id})


class Catalogue(Record):
    """Kinds of machine. Amounts whose unit it leaves out are in the instance's units."""

    units: Units = UNKNOWN
    machines: list[MachineKind] = Field(min_length=1)

    @model_validator(mode="after")
    def _require_distinct_ids(self) -> Self:
        seen: set[str] = set()
        for index, kind in enumerate(self.machines):
            if kind.id in seen:
                raise FieldError(("machines", index, "id"), f"duplicate id {kind.id!r}")
            seen.add(kind.id)
        return self
