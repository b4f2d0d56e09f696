"""Where the instances of a table's running jobs are."""

from collections import defaultdict
from collections.abc import Mapping

from fragpack.formats.builder import MachineFields
from fragpack.formats.free_starts import Wanted, places_for
from fragpack.formats.tables.geometries import Geometries, cut_machine
from fragpack.formats.tables.reading import Reading
from fragpack.formats.tables.records import TableJob
from fragpack.model import InputError, Job, Machine
from fragpack.model.room import Room, slot_fault, spot_fault
from fragpack.wording import counted


def settle_starts(
    running: Reading[TableJob], hosts: Mapping[str, MachineFields], own: Geometries
) -> str | None:
    """Check the slots and starts that are stated, and choose the others. Return what to say."""
    running.name_copies(lambda job: bool(job.profile) and job.machine in hosts)
    rows_on = defaultdict(list)
    for row, job in enumerate(running.records):
        if job.profile and job.machine in hosts:
            rows_on[str(job.machine)].append(row)
    chosen = sum(_is_open(running.records[row]) for rows in rows_on.values() for row in rows)
    for name, rows in rows_on.items():
        machine = cut_machine(hosts[name], len(hosts[name].gpu_slots), own)
        _check(running, rows, machine)
        if any(_is_open(running.records[row]) for row in rows):
            _choose(running, rows, machine)
    if not chosen:
        return None
    return (
        f"{running.table.source}: the slots or starts of {counted(chosen, 'job')} with a profile "
        "are not given, so they are assumed; what else fits depends on the real ones"
    )


def _is_open(job: TableJob) -> bool:
    return job.slots is None or job.starts is None


def _check(running: Reading[TableJob], rows: list[int], machine: Machine) -> None:
    room, plain = Room.of(machine), Job(id="plain")
    for row in rows:
        record = running.records[row]
        own = {"id": record.id, "profile": record.profile, "gpu_count": record.gpu_count}
        job = plain.model_copy(update=own)
        if found := _fault(record, job, room):
            place = running.place((row, found[0]))
            raise InputError(f"{place}: job {job.id!r} on machine {record.machine!r} {found[1]}")
        if record.slots and record.starts:
            room.take(job, record.slots, record.starts)


def _fault(record: TableJob, job: Job, room: Room) -> tuple[str, str] | None:
    """The field at fault, and the cause."""
    machine, slots, starts = room.machine, record.slots, record.starts
    if not machine.has_profile(job.profile or ""):
        return "profile", f"has the profile {job.profile}, which the machine does not offer"
    if slots is not None and (cause := slot_fault(job, machine, slots)):
        return "slots", cause
    if starts is not None and len(starts) != job.gpu_count:
        return "starts", f"is on {counted(job.gpu_count, 'card')}, and needs one start for each"
    if slots and starts:
        cause = spot_fault(job, machine, slots, starts) or room.shortfall(job, slots, starts)
        return ("starts", cause) if cause else None
    cards = range(len(machine.gpu_slots))
    for start in starts or ():
        if all(start not in machine.starts_of(job.profile or "", slot) for slot in cards):
            return "starts", f"starts at {start}, where no card can have a {job.profile}"
    return None


def _choose(running: Reading[TableJob], rows: list[int], machine: Machine) -> None:
    jobs = [running.records[row] for row in rows]
    wanted = [
        Wanted(
            owner,
            job.profile or "",
            job.slots[at] if job.slots else None,
            job.starts[at] if job.starts else None,
        )
        for owner, job in enumerate(jobs)
        for at in range(job.gpu_count or 1)
    ]
    if (places := places_for(machine, wanted)) is None:
        last = max(row for row in rows if _is_open(running.records[row]))
        raise InputError(
            f"{running.place((last, 'profile'))}: found no room for all {len(wanted)} instances on "
            f"the cards of {jobs[0].machine!r}; if they have room, give their slots and starts in "
            "columns 'slots' and 'starts'"
        )
    remaining = iter(places)
    for job in jobs:
        own = [next(remaining) for _ in range(job.gpu_count or 1)]
        own = own if job.slots or job.starts else sorted(own)
        job.slots, job.starts = [slot for slot, _ in own], [start for _, start in own]
