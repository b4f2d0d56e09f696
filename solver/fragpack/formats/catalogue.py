"""Reading a catalogue of machines to buy, in the units of the instance that it is for."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from fragpack.formats.builder import KindFields
from fragpack.formats.catalogue_units import convert_amounts, warn_of_other_units
from fragpack.formats.documents import read_documents
from fragpack.formats.files import StrPath, source_name
from fragpack.formats.notes import Notes
from fragpack.formats.tables.cells import folded
from fragpack.formats.tables.columns import Column
from fragpack.formats.tables.numbers import Notation, price_figure
from fragpack.formats.tables.reading import Reading
from fragpack.formats.tables.sources import as_mappings, read_table, table_of_records
from fragpack.formats.tables.table import InputTable
from fragpack.formats.tables.vocabulary import Meaning, Vocabulary
from fragpack.formats.validation import validate
from fragpack.model import InputError, Instance
from fragpack.model.catalogue import Catalogue
from fragpack.model.errors import require_type
from fragpack.model.jobs import as_names

_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xls", ".xlsx", ".xlsm")
_SHEET_NAMES = ("catalogue", "catalog", "prices", "kinds")


def read_catalogue(
    source: Any,
    instance: Instance | None = None,
    *,
    columns: Mapping[str, str] | None = None,
    decimal: str | None = None,
) -> Catalogue:
    """A catalogue from a file, `{"machines": [...]}`, a list of kinds or a data frame.

    Native amounts (`cpu_units`) are kept. A table's (`cpus`) are turned into the units that
    `instance` appears to use, with a warning unless those are plainly a table import's own.
    `columns` and `decimal` are as for `import_tables`.
    """
    require_type("instance", instance, Instance, optional=True)
    notes = Notes()
    try:
        return _read(source, instance, Vocabulary("catalogue", columns or {}), decimal, notes)
    finally:
        notes.report()  # A column that is not read may be the cause of an error.


def _read(
    source: Any,
    instance: Instance | None,
    vocabulary: Vocabulary,
    decimal: str | None,
    notes: Notes,
) -> Catalogue:
    def of_table(table: InputTable) -> Catalogue:
        return _of_reading(Reading(table, vocabulary, KindFields, notes, decimal), instance, notes)

    name = "the catalogue"
    if isinstance(source, str | os.PathLike):
        name = source_name(source)
        if name.lower().endswith(_TABLE_SUFFIXES) or ".xlsx:" in name.lower():
            return of_table(read_table(source, vocabulary.knows, _SHEET_NAMES))
        source = _document(source)
    if hasattr(source, "itertuples"):
        return of_table(table_of_records(source, name))
    if not isinstance(source, Catalogue):
        kinds = _kinds_in(source, name)
        if not all("cpu_units" in kind or "cpu_free" in kind for kind in kinds):
            return of_table(table_of_records(kinds, name))
        source = _of_native(kinds, name, decimal)
    if instance is not None:
        warn_of_other_units(source, instance, name, notes)
    return source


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
        if "machines" not in data or data.keys() - {"machines", "format", "$schema"}:
            found = ", ".join(map(repr, data)) or "none"
            raise InputError(f"{name}: a catalogue has the one key 'machines'; found {found}")
        data = data["machines"] or ()
    if (kinds := as_mappings(data)) is None:
        raise InputError(f"{name}: machines: expected a list of objects, one for each kind")
    return [{key: value for key, value in kind.items() if value is not None} for kind in kinds]


def _of_native(kinds: list[dict[str, Any]], name: str, decimal: str | None) -> Catalogue:
    table = InputTable(name, ["price"])
    figures = [price_figure(k["price"]) for k in kinds if isinstance(k.get("price"), str)]
    prices = Column(table, 0, Meaning("price"), Notation.of(table, (), decimal, figures))
    for at, kind in enumerate(kinds):
        try:
            if "price" in kind:
                kind["price"] = prices.read(kind["price"])
        except ValueError as error:
            raise InputError(
                f"{name}: machines[{at}].price (id {kind.get('id')!r}): {error}"
            ) from None
    return validate(Catalogue, {"machines": kinds}, name)


def _of_reading(reading: Reading[KindFields], instance: Instance | None, notes: Notes) -> Catalogue:
    if not reading.records:
        raise InputError(f"{reading.table.source}: has no kinds of machine")
    convert_amounts(reading, instance, notes)
    if instance is not None:
        _spell_gpu_types_alike(reading.records, instance)
    data = {"machines": [kind.stated() for kind in reading.records]}
    catalogue = validate(Catalogue, data, lambda location: reading.place(location[1:]))
    if instance is not None and not reading.having("cpus"):
        warn_of_other_units(catalogue, instance, reading.table.source, notes)
    return catalogue


def _spell_gpu_types_alike(kinds: list[KindFields], instance: Instance) -> None:
    wanted = {name for job in instance.jobs for name in as_names(job.gpu_type)}
    owned = {machine.gpu_type for machine in instance.machines if machine.gpu_type}
    spelling = {folded(name): name for name in (*sorted(wanted), *sorted(owned))}
    for kind in kinds:
        if isinstance(kind.gpu_type, str):
            kind.gpu_type = spelling.get(folded(kind.gpu_type), kind.gpu_type)
