"""How a table's machines are cut: their geometries, their offers, and their types of GPU."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from typing import Any

from fragpack.formats.builder import SLOT, MachineFields
from fragpack.formats.free_starts import Wanted, places_for
from fragpack.formats.gpu_products import geometries_fitting
from fragpack.formats.notes import Notes
from fragpack.formats.tables.cells import folded
from fragpack.formats.tables.profile_cells import Layout, mentions_a_profile
from fragpack.formats.tables.reading import Reading, RowEntry
from fragpack.formats.tables.unread import column_option
from fragpack.formats.tables.vocabulary import IGNORE
from fragpack.model import Geometry, InputError, Machine
from fragpack.model.geometry import BUILT_IN_GEOMETRIES
from fragpack.model.geometry_faults import machine_faults
from fragpack.model.units import GIB, MIB
from fragpack.wording import joined

Geometries = Mapping[str, Geometry]


def settle_geometries(reading: Reading[Any], own: Geometries) -> None:
    """Leave each machine with the name of its geometry, if any, and with offers for each card."""
    for row, entry in enumerate(reading.entries):
        record, cards = entry.record, _cards(entry)
        answers = [answer for answer in (record.geometry, entry.mig) if answer is not None]
        name = next((answer for answer in answers if isinstance(answer, str)), None)
        is_cut = False not in answers and (name or (cards and (answers or record.offers)))
        try:
            record.geometry = _geometry(entry, name, own) if is_cut else None
        except ValueError as error:
            raise InputError(f"{reading.place((row, 'geometry'))}: {error}") from None
        layouts, record.offers = record.offers, None
        _require_sound(reading, row, cards, own)
        if layouts:
            machine = cut_machine(record, 1, own)
            try:
                offers = [_offers(layout, machine) for layout in layouts]
            except ValueError as error:
                raise InputError(f"{reading.place((row, 'offers'))}: {error}") from None
            record.offers = offers * cards if len(offers) == 1 else offers
            _require_sound(reading, row, cards, own)


def cut_machine(record: MachineFields | Machine, cards: int, own: Geometries) -> Machine:
    """Just its cards, which are yet to be checked."""
    cut: dict[str, Any] = {"geometry": record.geometry, "offers": record.offers}
    machine = Machine.model_construct(
        id=record.id, cpu_units=0, memory_units=0, gpu_slots=[SLOT] * cards, **cut
    )
    geometry = own.get(record.geometry or "")
    return machine.with_geometry(geometry) if geometry else machine


def _cards(entry: RowEntry[Any]) -> int:
    return int(entry.gpus or len(entry.record.gpu_slots))


def _require_sound(reading: Reading[Any], row: int, cards: int, own: Geometries) -> None:
    if (record := reading.records[row]).geometry or record.offers:
        for (_, field), cause in machine_faults([cut_machine(record, cards, own)], own):
            raise InputError(f"{reading.place((row, field))}: {cause}")


def _geometry(entry: RowEntry[Any], name: str | None, own: Geometries) -> str:
    """By the cell that names it, or else by the type. One that is unknown is returned as it is."""
    gpu_type = str(entry.record.gpu_type or "")
    if mentions_a_profile(gpu_type):
        raise ValueError(
            f"the GPU type {gpu_type!r} names an instance; for a machine that is cut, give the "
            "type and the number of its whole cards"
        )
    if name and name not in own and mentions_a_profile(name):
        raise ValueError(
            f"expected yes, no or a geometry; a layout such as {name!r} goes under offers"
        )
    known = [*own, *BUILT_IN_GEOMETRIES]
    for each in (name,) if name in known else known:
        if each and folded(each) == folded(name or gpu_type):
            return each
    if not (fitting := geometries_fitting(name or gpu_type)):
        if name:
            return name
        cause = f"none is built in for {gpu_type!r}" if gpu_type else "the row has no GPU type"
        raise ValueError(
            f"its cards need a geometry, but {cause}; name one of {joined(known, 'or')}"
        )
    memory = _mib(entry.gpu_memory)
    for hint in (name or gpu_type, gpu_type):
        if len(left := set(fitting) & set(geometries_fitting(hint, memory))) == 1:
            return left.pop()
    if memory:
        cause = f"with {memory / 1024:.3g} GiB a card is neither {joined(fitting, 'nor')}"
        raise ValueError(f"{name or gpu_type!r} {cause}; correct the memory, or name the geometry")
    raise ValueError(
        f"{name or gpu_type!r} may be cut as {joined(fitting, 'or')}; write which, or give the "
        "memory of a card in a column gpu_memory"
    )


def _mib(memory: Fraction | None) -> float | None:
    """Cards differ so much in size that a bare number shows whether it is GiB, MiB or bytes."""
    if not memory:
        return None
    return float(memory / MIB if memory > GIB else memory if memory > 1024 else memory * 1024)


def _offers(layout: Layout, card: Machine) -> list[tuple[str, int]] | None:
    """With a start for each instance that has none. Other faults are left for `machine_faults`."""
    if layout is None:
        return None
    if unknown := [(name, 0) for name, _ in layout if not card.has_profile(name)]:
        return unknown
    if len(stated := [(name, start) for name, start in layout if start is not None]) == len(layout):
        return stated
    wanted = [Wanted(at, name, 0, start) for at, (name, start) in enumerate(layout)]
    if (places := places_for(card, wanted)) is None:
        names = joined([name for name, _ in layout], "and")
        raise ValueError(f"{names} do not fit together on one {card.geometry}")
    offers = [(name, start) for (name, _), (_, start) in zip(layout, places, strict=True)]
    return sorted(offers, key=lambda offer: offer[1])


def part_types(reading: Reading[Any], beside: Sequence[Machine] = ()) -> dict[str, str]:
    """A type has one geometry, or none. Where it has more, those that are cut get a new type.

    Return the old type of each new one. The machines `beside` the table's stay as they are.
    """
    geometries, spelling = defaultdict(set), dict[str, str]()
    records = [entry.record for entry in reading.entries if _cards(entry)]
    for each in (*(machine for machine in beside if machine.gpu_slots), *records):
        if isinstance(each.gpu_type, str):
            geometries[folded(each.gpu_type)].add(each.geometry)
            spelling.setdefault(folded(each.gpu_type), each.gpu_type)
    parted = {}
    for record in records:
        key = folded(str(record.gpu_type))
        if record.geometry and len(geometries[key]) > 1:
            which = f"/{record.geometry}" if len(geometries[key] - {None}) > 1 else ""
            record.gpu_type = name = f"{spelling[key]}/mig{which}"
            parted[name] = spelling[key]
        elif len(geometries[key]) > 1:
            record.gpu_type = spelling[key]
    return parted


def warn_if_cut_in_vain(reading: Reading[Any], demands: Iterable[Any], notes: Notes) -> None:
    """In an inventory, yes may mean only that the cards could be cut."""
    profiles = {each.profile for each in demands}
    if profiles == {None} and any(record.geometry for record in reading.records):
        for column in reading.having("mig"):
            notes.warn(
                f"{reading.table.source}: machines with {column.header!r} take only instances, but "
                f"no job has a profile; if it means only that they could be cut, give "
                f"{column_option(column.header, IGNORE)}"
            )
