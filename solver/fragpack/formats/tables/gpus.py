"""What the tables say of the machines' GPUs: their types, and the slots of running jobs."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

from fragpack.formats.builder import MachineFields
from fragpack.formats.gpu_products import whole_type
from fragpack.formats.notes import Notes
from fragpack.formats.tables.cells import folded
from fragpack.formats.tables.profiles import follow_parted_types
from fragpack.formats.tables.reading import Reading, Readings, copies
from fragpack.formats.tables.records import TableJob
from fragpack.model import InputError, Machine
from fragpack.model.card_shares import memory_in_units
from fragpack.model.errors import near_match
from fragpack.model.fields import MAX_MACHINES
from fragpack.model.jobs import as_names
from fragpack.model.machine import Card


def settle_gpus(
    readings: Readings,
    machines: Sequence[MachineFields | Machine],
    notes: Notes,
    account: list[str],
) -> None:
    for reading in readings.beside_machines:
        follow_parted_types(reading, machines)
    _spell_types_alike(machines, readings.beside_machines, notes)
    if readings.machines and readings.running:
        _choose_slots(readings.machines.records, readings.running, account)


def _spell_types_alike(
    machines: Sequence[MachineFields | Machine], others: list[Reading[Any]], notes: Notes
) -> None:
    """Spell each type as most machines do, or else most rows, and warn of one that none has."""
    types = Counter(machine.gpu_type for machine in machines if isinstance(machine.gpu_type, str))
    if not machines:
        types.update(
            name for each in others for row in each.records for name in as_names(row.gpu_type)
        )
    spelling: dict[str, str] = {}
    for name, _ in types.most_common():
        spelling.setdefault(folded(name), name)
    for machine in machines:
        if isinstance(machine, MachineFields) and isinstance(machine.gpu_type, str):
            machine.gpu_type = spelling[folded(machine.gpu_type)]
    for reading in others:
        unknown: Counter[str] = Counter()
        for record in reading.records:
            if wanted := record.gpu_type:
                names = [spelling.get(folded(name), name) for name in as_names(wanted)]
                record.gpu_type = names[0] if isinstance(wanted, str) else names
                named = (
                    name
                    for name in names
                    if name == whole_type(name) or whole_type(name) not in as_names(wanted)
                )
                unknown.update(name for name in named if name and folded(name) not in spelling)
        for name, rows in unknown.items():
            hint = near_match(name, spelling.values()) or _containing_hint(name, spelling)
            where = f"{reading.table.source}: {rows:,} of {len(reading.records):,} rows"
            notes.warn(f"{where}: no machine has the GPU type {name!r}{hint}")


def _containing_hint(name: str, spelling: dict[str, str]) -> str:
    """A100 is far from NVIDIA-A100-SXM4-80GB letter by letter, but it is what people mean."""
    alike = [full for key, full in spelling.items() if folded(name) in key or key in folded(name)]
    return f"; did you mean {' or '.join(map(repr, alike[:3]))}?" if alike else ""


def _choose_slots(
    machines: list[MachineFields], running: Reading[TableJob], account: list[str]
) -> None:
    """Match machine names in any case, and choose slots for the jobs that name none."""
    hosts = by_name(machines)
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
            job.gpu_units = job.gpu_units.get(host.gpu_type or "", job.gpu_units)
        has_plain_slots = host.gpu_slots and all(isinstance(slot, int) for slot in host.gpu_slots)
        if not has_plain_slots or not isinstance(units := job.gpu_units or 0, int):
            continue
        if job.gpu_memory and host.gpu_memory:
            card = Card(host.gpu_type, host.gpu_memory, max(host.gpu_slots))
            units = max(units, memory_in_units(job.gpu_memory, card))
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


def by_name(machines: Iterable[MachineFields]) -> dict[str, MachineFields]:
    named = ((name, machine) for machine in machines for name in _ids(machine))
    return dict(islice(named, MAX_MACHINES))


def _ids(machine: MachineFields) -> Iterable[str]:
    count = copies(machine)
    return [machine.id] if count == 1 else (f"{machine.id}-{number}" for number in range(count))


def _take(free: list[int], slots: list[int], units: int) -> None:
    for slot in slots:
        if slot in range(len(free)):
            free[slot] -= units
