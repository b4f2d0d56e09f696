"""Making a catalogue fit the instance that it is for, or saying why it does not."""

from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from typing import Any

from fragpack.formats.notes import Notes
from fragpack.model import InputError, Instance, Job, Machine, Service, Units
from fragpack.model.catalogue import Catalogue, MachineKind
from fragpack.model.conversion import Ruler, card_bytes, converted, units_for_cards
from fragpack.model.jobs import as_names
from fragpack.model.units import Dimension
from fragpack.model.variants import in_each_shape

_AMOUNTS: dict[Dimension, Callable[[Any], int]] = {
    "cpu": lambda record: record.cpu_units,
    "memory": lambda record: record.memory_units,
    "gpu": lambda record: _gpu_units(record),
    "gpu_memory": lambda record: record.gpu_memory or getattr(record, "min_gpu_memory", 0),
}


def demands_of(instance: Instance) -> list[Job]:
    """The waiting jobs in each of their shapes, and a replica of each shape of each service."""
    plain = [job for job in instance.jobs if not job.shapes]
    owners: list[Job | Service] = [*instance.jobs, *instance.services]
    return [*plain, *(each for owner in owners for each in in_each_shape(owner))]


def units_to_join(instance: Instance, own: Units, cards: Iterable[Fraction]) -> Units:
    """The instance's. For a kind of amount that it does not have at all, the catalogue's do.

    `cards` are the sizes of the catalogue's cards, in bytes.
    """
    records: Sequence[Machine | Job] = [
        *instance.machines,
        *demands_of(instance),
        *instance.running,
    ]
    changes: dict[str, str | None] = {}
    for dimension, amount in _AMOUNTS.items():
        is_open = dimension == "gpu_memory" or instance.units.of(dimension) is None
        if is_open and own.of(dimension) and not any(map(amount, records)):
            changes[dimension] = own.of(dimension)
    units = units_for_cards(instance.units.replace(**changes), cards)
    return units.replace(gpu_memory=None) if units.gpu_memory == units.memory else units


def for_instance(catalogue: Catalogue, instance: Instance, source: str, notes: Notes) -> Catalogue:
    """In the units that the instance has once it owns such machines."""
    own = catalogue.units
    cards = (size for kind in catalogue.machines for size in card_bytes(kind, own))
    units = units_to_join(instance, own, cards).replace(**_price_terms(own, instance, source))
    ruler = Ruler(units, source)
    kinds = _spelt_as_in(instance, [converted(kind, own, ruler) for kind in catalogue.machines])
    if any(job.card_memory_needed for job in demands_of(instance)):
        for kind in kinds:
            if kind.gpu_slots and not kind.gpu_memory:
                cause = f"the jobs ask for gpu_memory, but {kind.id!r} does not state that"
                raise InputError(f"{source}: {cause}")
    _warn_of_other_units(catalogue, instance, source, notes)
    return catalogue.model_copy(update={"machines": kinds, "units": units})


def _spelt_as_in(instance: Instance, kinds: list[MachineKind]) -> list[MachineKind]:
    """A type of GPU that the instance has only in another case is that one."""
    records: list[Machine | Job] = [*demands_of(instance), *instance.machines]
    names = dict.fromkeys(name for each in records for name in as_names(each.gpu_type))
    spelling = {name.casefold(): name for name in names}
    return [
        kind.model_copy(update={"gpu_type": spelling.get(kind.gpu_type.casefold(), kind.gpu_type)})
        if kind.gpu_type and kind.gpu_type not in names
        else kind
        for kind in kinds
    ]


def _price_terms(own: Units, instance: Instance, source: str) -> dict[str, str | None]:
    terms = {}
    is_priced = any(machine.price for machine in instance.machines)
    for name in ("currency", "period"):
        here, there = getattr(own, name), getattr(instance.units, name)
        if is_priced and here and there and here != there:
            raise InputError(
                f"{source}: the {name} of its prices is {here}, and of the instance's {there}; "
                "use one throughout"
            )
        terms[name] = here or there
    # Money without a period may be paid once. A bare number is in the other's terms.
    if is_priced and bool(own.period) != bool(instance.units.period):
        rent, other = (own, instance.units) if own.period else (instance.units, own)
        if other.currency:
            whose = ("its", "the instance's") if own.period else ("the instance's", "its own")
            raise InputError(
                f"{source}: {whose[0]} prices are by the {rent.period}, and {whose[1]} name no "
                "period; give both the same"
            )
    return terms


def _warn_of_other_units(
    catalogue: Catalogue, instance: Instance, source: str, notes: Notes
) -> None:
    """Amounts with no unit are taken as they stand, but a thousandfold gap is likely a slip."""
    records: Sequence[Machine | Job] = [
        *instance.machines,
        *demands_of(instance),
        *instance.running,
    ]
    fields: dict[Dimension, str] = {
        "cpu": "cpu_units",
        "memory": "memory_units",
        "gpu": "gpu_slots",
    }
    for dimension, field in fields.items():
        if catalogue.units.of(dimension) is None:
            there = max(map(_AMOUNTS[dimension], records), default=0)
            here = max(map(_AMOUNTS[dimension], catalogue.machines))
            if there and here and not here / 1000 <= there <= 8 * here:
                notes.warn(
                    f"{source}: its {field} reach {here:,}, and the instance's {there:,}; "
                    "are both in the same units?"
                )


def _gpu_units(record: Machine | Job) -> int:
    """On one slot."""
    if isinstance(record, Machine):
        return max(record.gpu_slots, default=0)
    return record.gpu_size // (record.gpu_count or 1)
