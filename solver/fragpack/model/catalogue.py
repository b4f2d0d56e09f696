"""A catalogue: the kinds of machine that can be bought."""

from typing import Self

from pydantic import Field, field_validator, model_validator

from fragpack.model.errors import InputError
from fragpack.model.fields import Amount, Cost, FieldError, Record
from fragpack.model.geometry_faults import machine_faults
from fragpack.model.instance import Instance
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
        machine = Machine(**stated | {"id": id})
        return machine.with_geometry(self.cut_by) if self.cut_by else machine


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


def kinds_beside(instance: Instance, catalogue: Catalogue) -> list[MachineKind]:
    """Its kinds, cut and set up as the instance says. Raises `InputError` where the two clash."""
    geometries = instance.geometries
    kinds = [
        kind.with_geometry(geometries[kind.geometry]) if kind.geometry in geometries else kind
        for kind in catalogue.machines
    ]
    for _, cause in machine_faults([*instance.machines, *kinds], geometries):
        raise InputError(f"the catalogue: {cause}")
    return list(map(instance.new_machines.set_up, kinds)) if instance.new_machines else kinds
