"""What happens to a cluster between two plans: jobs finish, and machines or cards fail."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from fragpack.formats.given_ids import given_id
from fragpack.formats.tables.cells import as_text
from fragpack.model import Group, InputError, Job, Machine, RunningJob
from fragpack.model.errors import near_match

Part = tuple[str, int | None]
"""A machine, and one of its slots or None for all of it."""

_FAILED = "failed"


def jobs_named(names: Iterable[Any], jobs: Sequence[Job]) -> set[str]:
    """Each name is a job's id; or else its group's, or that of the row which it is a copy of."""
    if not (wanted := list(map(as_text, names))):
        return set()
    members = defaultdict(set)
    for job in jobs:
        for name in filter(None, (job.group, as_text(given_id(job)))):
            members[name].add(job.id)
    members |= {job.id: {job.id} for job in jobs}
    for name in wanted:
        if name not in members:
            raise InputError(f"finished: unknown job {name!r}{near_match(name, members)}")
    return {job_id for name in wanted for job_id in members[name]}


def parts_named(option: str, names: Iterable[Any], machines: Sequence[Machine]) -> list[Part]:
    """Each is a machine's id, a pair of that and a slot, or the text `MACHINE:SLOT`."""
    slots, parts = {machine.id: len(machine.gpu_slots) for machine in machines}, list[Part]()
    for each in names:
        name = ":".join(map(as_text, each)) if isinstance(each, tuple | list) else as_text(each)
        machine, _, slot = name.rpartition(":")
        if name in slots:
            parts.append((name, None))
        elif machine not in slots:
            unknown = machine if slot.isdecimal() and machine else name
            raise InputError(f"{option}: unknown machine {unknown!r}{near_match(unknown, slots)}")
        elif slot.isdecimal() and int(slot) < slots[machine]:
            parts.append((machine, int(slot)))
        else:
            cause = f"machine {machine!r} has {slots[machine]} slots, counted from 0"
            raise InputError(f"{option}: no slot {slot!r}: {cause}")
    return parts


def after_failures(
    machines: Sequence[Machine], failed: Sequence[Part], repaired: Sequence[Part]
) -> list[Machine]:
    """A failed machine is cordoned, and a failed card has no room. `origin` remembers both."""
    by_id = {machine.id: machine for machine in machines}
    for name, slot in repaired:
        by_id[name] = _repaired(by_id[name], slot)
    for name, slot in failed:
        by_id[name] = _failed(by_id[name], slot)
    return list(by_id.values())


def _key(slot: int | None) -> str:
    return _FAILED if slot is None else f"{_FAILED} slot {slot}"


def _failed(machine: Machine, slot: int | None) -> Machine:
    slots = list(machine.gpu_slots)
    if slot is None:
        before, changes = int(machine.schedulable), dict[str, Any](schedulable=False)
    else:
        before, slots[slot] = slots[slot], 0
        changes = {"gpu_slots": slots}
    origin = {_key(slot): str(before)} | (machine.origin or {})
    return machine.model_copy(update=changes | {"origin": origin})


def _repaired(machine: Machine, slot: int | None) -> Machine:
    """A machine is repaired with all its cards."""
    origin, slots = dict(machine.origin or {}), list(machine.gpu_slots)
    for each in range(len(slots)) if slot is None else [slot]:
        slots[each] = int(origin.pop(_key(each), slots[each]))
    schedulable = origin.pop(_FAILED, None) if slot is None else None
    changes = {"gpu_slots": slots, "origin": origin or None}
    return machine.model_copy(
        update=changes | ({"schedulable": True} if schedulable == "1" else {})
    )


def stopped_by(
    failed: Sequence[Part], running: Sequence[RunningJob], groups: Sequence[Group]
) -> set[str]:
    """The jobs on the failed parts, and the rest of each gang that falls short by them."""
    parts = set(failed)
    hit = [j for j in running if any((j.machine, slot) in parts for slot in (None, *j.slots))]
    lost, members = Counter(job.group for job in hit), Counter(job.group for job in running)
    broken = {g.id for g in groups if lost[g.id] and members[g.id] - lost[g.id] < g.min_placed}
    return {job.id for job in hit} | {job.id for job in running if job.group in broken}
