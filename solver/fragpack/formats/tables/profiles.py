"""What a table's jobs ask of cards that are cut: profiles, and the types that have them."""

from collections.abc import Sequence
from typing import Any

from fragpack.formats.builder import DemandFields, MachineFields
from fragpack.formats.gpu_products import geometries_fitting, whole_type
from fragpack.formats.notes import Notes
from fragpack.formats.tables.cells import folded
from fragpack.formats.tables.geometries import Geometries, cut_machine
from fragpack.formats.tables.profile_cells import mentions_a_profile, model_and_profile
from fragpack.formats.tables.reading import Reading
from fragpack.formats.tables.table import InputTable, column_key
from fragpack.formats.tables.vocabulary import NAMED_BY_USER, Vocabulary
from fragpack.model import InputError, Machine
from fragpack.model.geometry_faults import ProfileNames

_Hosts = Sequence[MachineFields | Machine]


def has_profiles(table: InputTable, vocabulary: Vocabulary) -> bool:
    """Where no card is cut, a column `profile` is more likely about something else."""
    for index, header in enumerate(table.header):
        meaning = vocabulary.meaning(header)
        is_profile = meaning is not None and meaning.name == "profile"
        if meaning and is_profile and meaning.precedence == NAMED_BY_USER:
            return True
        is_shapes = column_key(header) == "shapes"
        cells = table.cells(index) if is_profile or is_shapes else ()
        if any(mentions_a_profile(c) and (is_profile or "profile" in str(c)) for c in cells):
            return True
    return False


def settle_profiles(reading: Reading[Any], hosts: _Hosts, own: Geometries, notes: Notes) -> None:
    """Before the units are chosen: beside a profile, `gpus` only counts cards."""
    if any(host.geometry for host in hosts):
        _take_profiles_from_types(reading, hosts)
    rows = [row for row, record in enumerate(reading.records) if record.profile]
    if not rows:
        return
    by_geometry = {host.geometry: host for host in hosts if host.geometry}
    cards = [cut_machine(host, 1, own) for host in by_geometry.values()]
    offered = {name for card in cards if card.cut_by for name in card.cut_by.profiles}
    spelling = {folded(name): name for each in own.values() for name in each.profiles}
    names, idle = ProfileNames(cards, own), dict[str, int]()
    for row in rows:
        entry = reading.entries[row]
        if (name := entry.record.profile) not in offered:
            entry.record.profile = name = spelling.get(folded(name), name)
        if cause := names.fault(name):
            raise InputError(f"{reading.place((row, 'profile'))}: the row {cause}")
        if entry.gpus not in (None, 1) or entry.gpu_memory:
            what = "gpu_memory" if entry.gpu_memory else "share of a GPU"
            raise InputError(
                f"{reading.place((row, 'profile'))}: a profile says how much of a card the job "
                f"takes, so give no {what} beside it"
            )
        spots = getattr(entry.record, "slots", None) or getattr(entry.record, "starts", None)
        entry.gpus, entry.record.gpu_count = None, entry.record.gpu_count or len(spots or [0])
        if hosts and name not in offered:
            idle.setdefault(name, row)
    for name, row in idle.items():
        notes.warn(f"{reading.place((row, 'profile'))}: no machine is cut into a {name}")
    for column in reading.having("gpus", "gres"):
        if all(r.profile for r, cell in zip(reading.records, column.values, strict=True) if cell):
            column.units.clear()


def _take_profiles_from_types(reading: Reading[Any], hosts: _Hosts) -> None:
    """Slurm's `gpu:a100_1g.10gb:1`. Machines that have such a type count those as cards."""
    geometries = {
        h.gpu_type: h.geometry for h in hosts if h.geometry and isinstance(h.gpu_type, str)
    }
    types = {folded(str(host.gpu_type)) for host in hosts}
    for row, record in enumerate(reading.records):
        if not isinstance(name := record.gpu_type, str) or folded(name) in types:
            continue
        if found := model_and_profile(name):
            model, profile = found
            if record.profile not in (None, profile):
                cause = f"{record.profile!r}, but the GPU type is {name!r}"
                raise InputError(f"{reading.place((row, 'profile'))}: {cause}")
            fitting = geometries_fitting(model)
            alike = [each for each, geometry in geometries.items() if geometry in fitting]
            record.profile, record.gpu_type = profile, _one_or_all(alike) or model or None


def follow_parted_types(reading: Reading[Any], hosts: _Hosts) -> None:
    """Where some A100 have become `A100/mig`, a row that names A100 still means them too."""
    cut: dict[str, dict[str, None]] = {}
    for host in hosts:
        if host.geometry and isinstance(host.gpu_type, str):
            cut.setdefault(folded(whole_type(host.gpu_type)), {})[host.gpu_type] = None
    whole = {folded(str(host.gpu_type)) for host in hosts if not host.geometry}

    def meant(name: str, has_profile: bool) -> list[str]:
        parts = list(cut.get(folded(name), ()))
        if has_profile and not parts and name and name == whole_type(name):
            return [name, f"{name}/mig"]  # A catalogue may have both.
        return [name, *parts] if not parts or (folded(name) in whole and not has_profile) else parts

    for record in reading.records:
        is_demand = isinstance(record, DemandFields)
        has_profile = is_demand and bool(record.profile)
        takes_gpus = is_demand and (record.gpu_units or record.gpu_memory)
        if (wanted := record.gpu_type) and (has_profile or (cut and not takes_gpus)):
            given = [wanted] if isinstance(wanted, str) else wanted
            names = list(dict.fromkeys(each for n in given for each in meant(n, has_profile)))
            record.gpu_type = wanted if names == given else _one_or_all(names)


def _one_or_all(names: list[str]) -> str | list[str]:
    return names[0] if len(names) == 1 else names
