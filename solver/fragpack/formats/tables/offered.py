"""Jobs that ask for what the machines do not seem to state: that is more likely a lost column."""

from collections.abc import Sequence
from typing import Any

from fragpack.formats.builder import MachineFields
from fragpack.formats.notes import Notes
from fragpack.formats.tables.cells import as_text
from fragpack.formats.tables.columns import Column
from fragpack.formats.tables.reading import GPU_AMOUNTS, Reading
from fragpack.formats.tables.table import column_key
from fragpack.formats.tables.units import name_of
from fragpack.formats.tables.unread import column_option
from fragpack.formats.tables.vocabulary import IGNORE, Vocabulary
from fragpack.model import InputError, Machine
from fragpack.model.errors import near_match

_NAMING_LABELS = ("same_label", "near_labels", "segment", "survive", "spread", "apart_labels")
_Hosts = Sequence[MachineFields | Machine]


def require_offered(
    jobs: Reading[Any], hosts: _Hosts, table: Reading[MachineFields] | None, notes: Notes
) -> None:
    """`table` is that of the hosts, unless they are an instance's."""
    source = table.table.source if table else "the instance"
    _spell_labels_alike(jobs, hosts)
    with_gpus = [host for host in hosts if host.gpu_slots]
    stated = {
        "memory": table.filling("memory_units") if table else any(h.memory_units for h in hosts),
        "gpus": table.having(*GPU_AMOUNTS) if table else True,
        "gpu_type": not with_gpus or any(host.gpu_type for host in with_gpus),
        "geometry": table.having("geometry", "mig", "offers") if table else True,
        # In a table a blank is likely a slip. An instance may know the cards of only some machines.
        "gpu_memory": not with_gpus or (all if table else any)(h.gpu_memory for h in with_gpus),
    }
    asking = {
        "memory": jobs.filling("memory_units"),
        "gpus": jobs.having(*GPU_AMOUNTS, "gpu_memory"),
        "gpu_type": jobs.having("gpu_type"),
        "geometry": jobs.having("profile"),
        "gpu_memory": jobs.having("gpu_memory", "min_gpu_memory"),
    }
    for name, columns in asking.items():
        for column in () if stated[name] else filter(lambda c: any(c.values), columns):
            lacking = next((h.id for h in with_gpus if not h.gpu_memory), None)
            whose = f" of {lacking!r}" if name == "gpu_memory" else ""
            remedy = (
                f"add it, or name its column with --column 'HEADER={name}'" if table else "add it"
            )
            what = "cards with a MIG geometry" if name == "geometry" else name
            raise InputError(
                f"{name_of(column)} asks for {what}, but {source} does not state that{whose}; "
                f"{remedy}; or leave it out with {column_option(column.header, IGNORE)}"
            )
    _require_named_things(jobs, hosts, table, notes)


def _spell_labels_alike(jobs: Reading[Any], hosts: _Hosts) -> None:
    """A header `Zone` makes the label `zone`, and a cell that names it may be spelt either way."""
    if not jobs.having(*_NAMING_LABELS):
        return
    labels = {name for host in hosts for name in host.labels}
    spelling = {name.casefold(): name for name in sorted(labels)}

    def spelt(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(spelt, value))
        if isinstance(value, dict):
            return value | {"label": spelt(value["label"])}
        return spelling.get(value.casefold(), value) if value and value not in labels else value

    for column in jobs.having(*_NAMING_LABELS):
        name, column.values = column.meaning.name, list(map(spelt, column.values))
        for entry in jobs.entries:
            holder = entry if hasattr(entry, name) else entry.record
            setattr(holder, name, spelt(getattr(holder, name)))


def _require_named_things(
    jobs: Reading[Any], hosts: _Hosts, table: Reading[MachineFields] | None, notes: Notes
) -> None:
    offered = {
        "resource": {name for host in hosts for name in host.resources or ()},
        "label": {name for host in hosts for name in host.labels},
    }
    unread = {column_key(header): header for header in (_unread(table) if table else ())}
    for column in jobs.having(
        "resources", "selector", "same_label", "survive", "spread", "apart_labels"
    ):
        kind = "resource" if column.meaning.name == "resources" else "label"
        for name in sorted(_names_in(column) - offered[kind]):
            message = f"{name_of(column)} asks for the {kind} {name!r}, which no machine has"
            if header := unread.get(column_key(name)):
                raise InputError(f"{message}; give {column_option(header, f'{kind}:{name}')}")
            notes.warn(message)


def warn_of_idle_caps(quotas: Reading[Any], hosts: _Hosts, notes: Notes) -> None:
    offered = {name for host in hosts for name in host.resources or ()}
    for column in quotas.having("resources"):
        for name in sorted(_names_in(column) - offered):
            message = f"{name_of(column)} caps the resource {name!r}, which no machine has"
            notes.warn(message + near_match(name, offered))


def _names_in(column: Column) -> set[str]:
    values = filter(None, column.values)
    if column.meaning.name == "spread":
        return {str(rule["label"]) for rule in values}
    return {name for value in values for name in ([value] if isinstance(value, str) else value)}


def require_selectors_read(jobs: Reading[Any], hosts: _Hosts, vocabulary: Vocabulary) -> None:
    """A column of jobs that is named after a label of the machines, and has its values."""
    for header in _unread(jobs):
        label, index = column_key(header), jobs.table.header.index(header)
        values = {host.labels[label] for host in hosts if label in host.labels}
        cells = {as_text(cell) for cell in jobs.table.cells(index) if isinstance(cell, str | int)}
        if len(values) > 1 and cells & values and not vocabulary.knows(header):
            raise InputError(
                f"{jobs.table.source}: column {header!r} is not read, and seems to say where jobs "
                f"may run; give {column_option(header, f'selector:{label}')}, or else "
                f"{column_option(header, IGNORE)}"
            )


def _unread(reading: Reading[Any]) -> list[str]:
    read = {column.index for column in reading.columns}
    return [header for index, header in enumerate(reading.table.header) if index not in read]
