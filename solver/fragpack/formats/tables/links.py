"""What one table says about another: GPU types, and the spots of running jobs."""

import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from typing import Any

from fragpack.formats.tables.reading import Reading
from fragpack.model import InputError, InputWarning
from fragpack.model.errors import near_match
from fragpack.model.fields import MAX_MACHINES
from fragpack.model.jobs import as_names


def folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def match_gpu_types(machines: Reading, demands: Iterable[Reading]) -> None:
    """Spell each type as most machines do, and warn of a type that none has."""
    typed = [record for record in machines.records if isinstance(record.get("gpu_type"), str)]
    spelling: dict[str, str] = {}
    for name, _ in Counter(record["gpu_type"] for record in typed).most_common():
        spelling.setdefault(folded(name), name)
    for reading in (machines, *demands):
        unknown: Counter[str] = Counter()
        for record in reading.records:
            if wanted := record.get("gpu_type"):
                names = [spelling.get(folded(name), name) for name in as_names(wanted)]
                record["gpu_type"] = names[0] if isinstance(wanted, str) else names
                unknown.update(name for name in names if folded(name) not in spelling)
        for name, rows in unknown.items() if reading is not machines else ():
            hint = near_match(name, spelling.values()) or _starting_alike(name, spelling)
            where = f"{reading.table.source}: {rows:,} of {len(reading.records):,} rows"
            message = f"{where}: no machine has the GPU type {name!r}{hint}"
            warnings.warn(message, InputWarning, stacklevel=2)


def _starting_alike(name: str, spelling: dict[str, str]) -> str:
    """A100 is far from NVIDIA-A100-SXM4-80GB letter by letter, but it is what people mean."""
    alike = [full for key, full in spelling.items() if folded(name) in key or key in folded(name)]
    return f"; did you mean {' or '.join(map(repr, alike[:3]))}?" if alike else ""


def locate_running(machines: Reading, running: Reading) -> list[str]:
    """Match machine names in any case, and choose slots for the jobs that name none."""
    named = ((name, record) for record in machines.records for name in _ids(record))
    hosts = dict(islice(named, MAX_MACHINES))
    spelling = {folded(name): name for name in hosts}
    free: dict[str, list[int]] = {}
    waiting = []
    for row, job in enumerate(running.records):
        if job["machine"] not in hosts:
            job["machine"] = spelling.get(folded(job["machine"]), job["machine"])
        host = hosts.get(job["machine"], {})
        slots, units = host.get("gpu_slots"), job.get("gpu_units")
        if isinstance(units, dict) and "slots" not in job:
            job["gpu_units"] = units.get(host.get("gpu_type"), units)
        # Anything odd here is left for the instance's own checks to report.
        if (
            slots
            and isinstance(job.get("gpu_units"), int)
            and all(isinstance(s, int) for s in slots)
        ):
            left = free.setdefault(job["machine"], list(slots))
            _take(left, job)
            if job["gpu_units"] and "slots" not in job and job.get("count", 1) == 1:
                waiting.append((row, job))
    for row, job in sorted(waiting, key=lambda pair: -pair[1]["gpu_units"]):
        job["slots"] = _tightest(free[job["machine"]], job)
        if len(job["slots"]) < job.get("gpu_count", 1):
            raise InputError(
                f"{running.table.place(row)}: found no room for job {job['id']!r} on the GPUs of "
                f"{job['machine']!r}; if it has room, give the jobs' slots in a column 'slots'"
            )
        _take(free[job["machine"]], job)
    return [f"slots: chosen for {len(waiting):,} running jobs, tightest first"] if waiting else []


def _ids(machine: dict[str, Any]) -> Iterable[str]:
    count = machine.get("count", 1)
    return [machine["id"]] if count == 1 else (f"{machine['id']}-{n}" for n in range(count))


def _take(free: list[int], job: dict[str, Any]) -> None:
    for slot in job.get("slots", ()):
        if slot in range(len(free)):
            free[slot] -= job["gpu_units"] * job.get("count", 1)


def _tightest(free: list[int], job: dict[str, Any]) -> list[int]:
    roomy = sorted((units, slot) for slot, units in enumerate(free) if units >= job["gpu_units"])
    return sorted(slot for _, slot in roomy[: job.get("gpu_count", 1)])
