"""The groups that the rows of jobs make: gangs, workers, and caps on one machine."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from fragpack.formats.tables.columns import NO, YES
from fragpack.formats.tables.reading import Reading
from fragpack.model import InputError


def gather_groups(readings: Sequence[Reading]) -> list[dict[str, Any]]:
    """A group for each name in a column `group` or `gang`, each row of workers and each cap."""
    sizes: Counter[str] = Counter()
    gangs: set[str] = set()
    caps: dict[str, int] = {}
    caps_of_apps = defaultdict(set)
    for job in (job for reading in readings for job in reading.records if "app" in job):
        caps_of_apps[job["app"]].add(job.get("max_per_machine") or None)
    for reading in readings:
        for row, job in enumerate(reading.records):
            app, cap = job.pop("app", None), job.pop("max_per_machine", None)
            try:
                is_gang = _join_gang(job)
            except ValueError as error:
                raise InputError(f"{reading.table.place(row)}: {error}") from None
            if cap and job.get("machine_count", 1) == 1:
                # A group has one cap, so an app with several is a group for each.
                owner = f"{app}-max{cap}" if len(caps_of_apps[app] - {None}) > 1 else app
                name = job.setdefault("group", owner or job["id"])
                caps[name] = min(cap, caps.get(name, cap))
            if "group" in job:
                sizes[job["group"]] += job.get("count", 1)
                gangs.update([job["group"]] * is_gang)
    return [
        {"id": name, "min_placed": size if name in gangs else 0, "max_per_machine": caps.get(name)}
        for name, size in sizes.items()
    ]


def _join_gang(job: dict[str, Any]) -> bool:
    """Name the row's gang as its group, if it has one."""
    if (workers := job.pop("workers", 1)) > 1:
        if job.get("count", 1) != 1 or job.get("machine_count", 1) != 1:
            raise ValueError("give a job's workers, its nodes or its count, but only one of them")
        job["count"] = workers
    gang = job.pop("gang", "yes" if workers > 1 else "no")
    # A job over several machines is a gang already.
    if gang.lower() in NO or (gang.lower() in YES and job.get("machine_count", 1) > 1):
        return False
    # "yes" makes a gang of the row's group, or else of its copies.
    name = job.get("group", job["id"]) if gang.lower() in YES else gang
    if job.setdefault("group", name) != name:
        raise ValueError("give a gang or a group, not both")
    return True
