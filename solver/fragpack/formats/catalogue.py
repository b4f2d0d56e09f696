"""Reading a catalogue of machines to buy, in the units of the instance that it is for."""

import os
from collections.abc import Iterable, Mapping, Sized
from typing import Any

from fragpack.formats.builder import KindFields
from fragpack.formats.catalogue_match import demands_of, for_instance, units_to_join
from fragpack.formats.documents import read_documents
from fragpack.formats.files import StrPath, source_name
from fragpack.formats.notes import Notes
from fragpack.formats.tables.cells import folded
from fragpack.formats.tables.columns import Column
from fragpack.formats.tables.geometries import part_types, settle_geometries, warn_if_cut_in_vain
from fragpack.formats.tables.numbers import Notation
from fragpack.formats.tables.prices import price_figure
from fragpack.formats.tables.reading import Reading, Readings
from fragpack.formats.tables.sources import as_mappings, is_table_file, read_table, table_of_records
from fragpack.formats.tables.table import InputTable
from fragpack.formats.tables.units import card_sizes, settle_amounts, units_of_import
from fragpack.formats.tables.vocabulary import Meaning, Vocabulary
from fragpack.formats.validation import validate
from fragpack.model import InputError, Instance, Job, Quota
from fragpack.model.catalogue import Catalogue
from fragpack.model.errors import require_type
from fragpack.model.jobs import as_names
from fragpack.model.joining import converting_for
from fragpack.model.units import UNKNOWN, Units

_SHEET_NAMES = ("catalogue", "catalog", "prices", "kinds")


def read_catalogue(
    source: Any,
    instance: Instance | None = None,
    *,
    columns: Mapping[str, str] | None = None,
    decimal: str | None = None,
) -> Catalogue:
    """A catalogue from a file, `{"machines": [...]}`, a list of kinds or a data frame.

    Cores, bytes and cards are converted to the `units` of `instance`, which must state them.
    Native amounts (`cpu_units`) are kept, unless the catalogue states other `units`.
    `columns` and `decimal` are as for `import_tables`.
    """
    require_type("instance", instance, Instance, optional=True)
    notes = Notes()
    try:
        name = source_name(source) if isinstance(source, str | os.PathLike) else "the catalogue"
        vocabulary = Vocabulary("catalogue", columns or {})
        if instance is None:
            return _read(source, name, None, vocabulary, decimal, notes)
        with converting_for(instance):
            catalogue = _read(source, name, instance, vocabulary, decimal, notes)
            return for_instance(catalogue, instance, name, notes)
    finally:
        notes.report()  # A column that is not read may be the cause of an error.


def _read(
    source: Any,
    name: str,
    instance: Instance | None,
    vocabulary: Vocabulary,
    decimal: str | None,
    notes: Notes,
) -> Catalogue:
    def of_table(table: InputTable) -> Catalogue:
        return _of_reading(Reading(table, vocabulary, KindFields, notes, decimal), instance, notes)

    if isinstance(source, str | os.PathLike):
        if is_table_file(source):
            return of_table(read_table(source, vocabulary.knows, _SHEET_NAMES))
        source = _document(source)
    if hasattr(source, "itertuples"):
        return of_table(table_of_records(source, name))
    if isinstance(source, Catalogue):
        return source
    kinds = _kinds_in(source, name)
    units = validate(Units, source.get("units") or {} if isinstance(source, Mapping) else {}, name)
    if all("cpu_units" in kind or "cpu_free" in kind for kind in kinds):
        return _of_native(kinds, units, name, decimal)
    catalogue = of_table(table_of_records(kinds, name))
    return catalogue.model_copy(update={"units": catalogue.units.filled_from(units)})


def _document(path: StrPath) -> Any:
    documents = read_documents(path)
    if not documents:
        raise InputError(f"{source_name(path)}: the file is empty")
    if len(documents) > 1 or not isinstance(documents[0], dict | list):
        raise InputError(
            f"{source_name(path)}: expected one JSON or YAML object with the key 'machines'; "
            "a table's name must end in .csv or .xlsx"
        )
    return documents[0]


def _kinds_in(data: Any, name: str) -> list[dict[str, Any]]:
    require_type("catalogue", data, os.PathLike, Mapping, Iterable)
    if isinstance(data, Mapping):
        if "machines" not in data or data.keys() - {"machines", "units", "format", "$schema"}:
            found = ", ".join(map(repr, data)) or "none"
            raise InputError(
                f"{name}: a catalogue has 'machines', and perhaps 'units'; found {found}"
            )
        data = data["machines"] or ()
    if (kinds := as_mappings(data)) is None:
        raise InputError(f"{name}: machines: expected a list of objects, one for each kind")
    return [{key: value for key, value in kind.items() if value is not None} for kind in kinds]


def _of_native(
    kinds: list[dict[str, Any]], units: Units, name: str, decimal: str | None
) -> Catalogue:
    table = InputTable(name, ["price"])
    figures = [price_figure(k["price"]) for k in kinds if isinstance(k.get("price"), str)]
    prices = Column(table, 0, Meaning("price"), Notation.of(table, (), decimal, figures))
    for at, kind in enumerate(kinds):
        try:
            if "price" in kind:
                slots = kind.get("gpu_slots")
                cards = len(slots) if isinstance(slots, Sized) else 0
                kind["price"] = prices.read(kind["price"]).of_machine(cards)
        except ValueError as error:
            raise InputError(
                f"{name}: machines[{at}].price (id {kind.get('id')!r}): {error}"
            ) from None
    terms = Units(**{aspect: term for aspect, (term, _) in prices.terms.items() if term})
    return validate(Catalogue, {"machines": kinds, "units": terms.filled_from(units)}, name)


def _of_reading(reading: Reading[Any], instance: Instance | None, notes: Notes) -> Catalogue:
    if not reading.records:
        raise InputError(f"{reading.table.source}: has no kinds of machine")
    settle_geometries(reading, instance.geometries if instance else {})
    units = units_of_import(Readings(reading, None, None, None, None), {}, UNKNOWN)
    if instance is not None:
        terms = {"currency": units.currency, "period": units.period}
        units = units_to_join(instance, units, card_sizes([reading])).replace(**terms)
        _spell_gpu_types_alike(reading.records, instance)
        if not reading.filling("memory_units") and any(
            job.memory_units for job in demands_of(instance)
        ):
            raise InputError(
                f"{reading.table.source}: the jobs ask for memory, but it does not state that; "
                "add it, or name its column with --column 'HEADER=memory'"
            )
    settle_amounts(reading, units)
    parted = part_types(reading, instance.machines if instance else ())
    if instance is not None:
        _require_new_types_named(parted, instance, reading.table.source)
        warn_if_cut_in_vain(reading, demands_of(instance), notes)
    data = {"machines": [kind.stated() for kind in reading.records], "units": units}
    return validate(Catalogue, data, lambda location: reading.place(location[1:]))


def _require_new_types_named(parted: Mapping[str, str], instance: Instance, source: str) -> None:
    """Under a new type, a kind would be lost to jobs that name the old one, and escape quotas."""
    naming: list[Job | Quota] = [*(j for j in demands_of(instance) if j.profile), *instance.quotas]
    for new, old in parted.items():
        for each in naming:
            if old in (names := as_names(each.gpu_type)) and new not in names:
                raise InputError(
                    f"{source}: not all {old} are cut alike, so those that are cut get the type "
                    f"{new!r}; add that to the gpu_type of {each.id!r}, which names only {old!r}"
                )


def _spell_gpu_types_alike(kinds: list[KindFields], instance: Instance) -> None:
    wanted = {name for job in demands_of(instance) for name in as_names(job.gpu_type)}
    owned = {machine.gpu_type for machine in instance.machines if machine.gpu_type}
    spelling = {folded(name): name for name in (*sorted(wanted), *sorted(owned))}
    for kind in kinds:
        if isinstance(kind.gpu_type, str):
            kind.gpu_type = spelling.get(folded(kind.gpu_type), kind.gpu_type)
