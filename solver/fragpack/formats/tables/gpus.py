"""What the tables say of the machines' GPUs: types, memory, and the slots of running jobs."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from fractions import Fraction
from itertools import islice
from typing import Any

from fragpack.formats.builder import SLOT, JobFields, MachineFields
from fragpack.formats.notes import Notes
from fragpack.formats.tables.cells import folded
from fragpack.formats.tables.columns import BARE, Column
from fragpack.formats.tables.reading import Reading, Readings, RowEntry, copies
from fragpack.formats.tables.units import require_units_everywhere_or_nowhere
from fragpack.formats.tables.vocabulary import BYTES
from fragpack.model import InputError
from fragpack.model.errors import near_match
from fragpack.model.fields import MAX_MACHINES
from fragpack.model.jobs import as_names

_CardMemory = dict[str, Fraction]
"""By GPU type. Cards without a type are under the empty name."""


def settle_gpus(readings: Readings, notes: Notes, account: list[str]) -> None:
    """Types come first, as shares go by type; and slots last, as they go by share."""
    if readings.machines and readings.machines.records:
        _spell_types_alike(readings.machines.records, readings.beside_machines, notes)
    _turn_memory_into_shares(readings, account)
    if readings.machines and readings.running:
        _choose_slots(readings.machines.records, readings.running, account)


def _spell_types_alike(
    machines: list[MachineFields], others: list[Reading[Any]], notes: Notes
) -> None:
    """Spell each type as most machines do, and warn of a type that none has."""
    types = Counter(machine.gpu_type for machine in machines if isinstance(machine.gpu_type, str))
    spelling: dict[str, str] = {}
    for name, _ in types.most_common():
        spelling.setdefault(folded(name), name)
    for machine in machines:
        if isinstance(machine.gpu_type, str):
            machine.gpu_type = spelling[folded(machine.gpu_type)]
    for reading in others:
        unknown: Counter[str] = Counter()
        for record in reading.records:
            if wanted := record.gpu_type:
                names = [spelling.get(folded(name), name) for name in as_names(wanted)]
                record.gpu_type = names[0] if isinstance(wanted, str) else names
                unknown.update(name for name in names if folded(name) not in spelling)
        for name, rows in unknown.items():
            hint = near_match(name, spelling.values()) or _containing_hint(name, spelling)
            where = f"{reading.table.source}: {rows:,} of {len(reading.records):,} rows"
            notes.warn(f"{where}: no machine has the GPU type {name!r}{hint}")


def _containing_hint(name: str, spelling: dict[str, str]) -> str:
    """A100 is far from NVIDIA-A100-SXM4-80GB letter by letter, but it is what people mean."""
    alike = [full for key, full in spelling.items() if folded(name) in key or key in folded(name)]
    return f"; did you mean {' or '.join(map(repr, alike[:3]))}?" if alike else ""


def _turn_memory_into_shares(readings: Readings, account: list[str]) -> None:
    """A job's `gpu_memory` is what it takes of each card; `min_gpu_memory`, what each must have."""
    machines, others = readings.machines, readings.beside_machines
    columns = (c for reading in others for c in reading.having("gpu_memory", "min_gpu_memory"))
    if not (asked := [column for column in columns if column.units]):
        return
    if not machines or not (offered := machines.having("gpu_memory")):
        raise InputError(
            f"{asked[0].table.source}: {asked[0].header!r} needs a column gpu_memory in the "
            "machines' table, with the memory of one card"
        )
    require_units_everywhere_or_nowhere(asked + offered)
    hosts = _hosts_with_card_memory(machines, offered[0])
    new_names = _split_types_by_memory(hosts, offered[0])
    memory_by_type = {_type_of(host): memory for host, memory in hosts}
    for reading in others:
        for row, entry in enumerate(reading.entries):
            wanted = as_names(entry.record.gpu_type)
            if any(name in new_names for name in wanted):
                renamed = (new for old in wanted for new in new_names.get(old, [old]))
                entry.record.gpu_type = sorted(renamed)
            if hosts and (entry.gpu_memory or (entry.min_gpu_memory and entry.record.gpu_units)):
                if isinstance(entry.record.gpu_units, dict):
                    cause = "give gpu_units by type or GPU memory, not both"
                    raise InputError(f"{reading.table.place(row)}: {cause}")
                entry.record.gpu_units = _share_for_memory(entry, memory_by_type)
    account.append("gpu_memory: turned into GPU units and types, by each type's cards")


def _type_of(machine: MachineFields) -> str:
    return str(machine.gpu_type or "")


def _hosts_with_card_memory(
    machines: Reading[MachineFields], column: Column
) -> list[tuple[MachineFields, Fraction]]:
    hosts = []
    for row, entry in enumerate(machines.entries):
        if not entry.record.gpu_slots:
            continue
        if not entry.gpu_memory or any(slot != SLOT for slot in entry.record.gpu_slots):
            place = machines.table.place(row, column.index)
            raise InputError(f"{place}: jobs ask for GPU memory, so give this one's, and its gpus")
        hosts.append((entry.record, entry.gpu_memory))
    return hosts


def _split_types_by_memory(
    hosts: list[tuple[MachineFields, Fraction]], column: Column
) -> dict[str, set[str]]:
    """Shares go by type, so A100 may become A100-40GiB and A100-80GiB. Returns the new names."""
    sizes: dict[str, set[Fraction]] = defaultdict(set)
    for host, memory in hosts:
        sizes[_type_of(host)].add(memory)
    are_all_alike = len({memory for _, memory in hosts}) == 1
    new_names: dict[str, set[str]] = defaultdict(set)
    for host, memory in hosts:
        name = _type_of(host)
        if len(sizes[name]) > 1 or not (name or are_all_alike):
            host.gpu_type = "-".join(filter(None, (name, _size_text(memory, column))))
            new_names[name].add(host.gpu_type)
    return new_names


def _size_text(size: Fraction, column: Column) -> str:
    if BARE in column.units:
        return f"{float(size):g}"
    unit = next((unit for unit in ("GiB", "GB") if size % BYTES[unit.lower()] == 0), "MiB")
    return f"{float(size / BYTES[unit.lower()]):g}{unit}"


def _share_for_memory(entry: RowEntry[Any], sizes: _CardMemory) -> int | dict[str, int]:
    """The job's GPU units: one amount if every type serves it alike, or else one for each type."""
    if wanted := as_names(entry.record.gpu_type):
        sizes = {name: size for name, size in sizes.items() if name in wanted} or sizes
    taken, stated = entry.gpu_memory or 0, entry.record.gpu_units or 0
    # Beside its memory, a whole number of GPUs says only how many cards the job is on.
    least_share = 1 if taken and stated == SLOT else max(1, stated)
    needed = max(taken, entry.min_gpu_memory or 0)
    units = {
        name: max(least_share, math.floor(taken / size * SLOT))
        for name, size in sizes.items()
        if size >= needed
    }
    if not units:
        # More than a card, so that the plan says why the job fits nowhere.
        return math.ceil(needed / max(sizes.values()) * SLOT)
    if len(units) == len(sizes) and len(set(units.values())) == 1:
        return next(iter(units.values()))
    return units


def _choose_slots(
    machines: list[MachineFields], running: Reading[JobFields], account: list[str]
) -> None:
    """Match machine names in any case, and choose slots for the jobs that name none."""
    named = ((name, machine) for machine in machines for name in _ids(machine))
    hosts = dict(islice(named, MAX_MACHINES))
    spelling = {folded(name): name for name in hosts}
    free_by_host: dict[str, list[int]] = {}
    without_slots = []
    for row, job in enumerate(running.records):
        name = str(job.machine)
        job.machine = name = name if name in hosts else spelling.get(folded(name), name)
        # Anything odd here is left for the instance's own checks to report.
        if (host := hosts.get(name)) is None:
            continue
        if isinstance(job.gpu_units, dict) and job.slots is None:
            job.gpu_units = job.gpu_units.get(_type_of(host), job.gpu_units)
        has_plain_slots = host.gpu_slots and all(isinstance(slot, int) for slot in host.gpu_slots)
        if not has_plain_slots or not isinstance(units := job.gpu_units, int):
            continue
        free = free_by_host.setdefault(name, list(host.gpu_slots))
        if job.slots is not None:
            _take(free, job.slots, units * copies(job))
        elif units and copies(job) == 1:
            without_slots.append((units, row, free))
    for units, row, free in sorted(without_slots, key=lambda each: -each[0]):
        job = running.records[row]
        count = 1 if job.gpu_count is None else job.gpu_count
        roomy = sorted((left, slot) for slot, left in enumerate(free) if left >= units)
        if len(roomy) < count:
            raise InputError(
                f"{running.table.place(row)}: found no room for job {job.id!r} on the GPUs of "
                f"{job.machine!r}; if it has room, give the jobs' slots in a column 'slots'"
            )
        job.slots = sorted(slot for _, slot in roomy[:count])
        _take(free, job.slots, units)
    if without_slots:
        account.append(f"slots: chosen for {len(without_slots):,} running jobs, tightest first")


def _ids(machine: MachineFields) -> Iterable[str]:
    count = copies(machine)
    return [machine.id] if count == 1 else (f"{machine.id}-{number}" for number in range(count))


def _take(free: list[int], slots: list[int], units: int) -> None:
    for slot in slots:
        if slot in range(len(free)):
            free[slot] -= units
