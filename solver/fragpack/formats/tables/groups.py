"""The groups and quotas that rows of jobs name: gangs, workers, caps on one machine, and teams."""

from collections import Counter, defaultdict
from typing import Any

from fragpack.formats.tables.columns import NO, YES
from fragpack.formats.tables.reading import Reading, RowEntry, copies
from fragpack.formats.tables.records import TableGroup, TableJob
from fragpack.model import InputError

_ALSO_NAMES = {"1", "x", "y"}


def gather_groups(readings: list[Reading[TableJob]]) -> list[TableGroup]:
    """A group for each name in a column `group` or `gang`, and each row with a rule over copies."""
    caps_of_app = defaultdict(set)
    for reading in readings:
        for entry in reading.entries:
            if entry.app and entry.max_per_machine:
                caps_of_app[entry.app].add(entry.max_per_machine)
    groups: dict[str, TableGroup] = {}
    sizes: Counter[str] = Counter()
    gangs: set[str | None] = set()
    for reading in readings:
        flags = _flags_of_gangs(reading)
        for row, entry in enumerate(reading.entries):
            job, app, cap = entry.record, entry.app or "", entry.max_per_machine
            try:
                if _join_gang(entry, flags):
                    gangs.add(job.group)
                if _spans_machines(job):
                    _require_no_other_group(entry)
                    continue
                if cap:
                    # A group has one cap, so an app with several is a group for each.
                    owner = f"{app}-max{cap}" if len(caps_of_app[app]) > 1 else app
                    job.group = job.group or owner or job.id
                needs_group = copies(job) > 1 or job.machine or entry.spread or entry.apart_labels
                if any(_rules_of(entry).values()) and needs_group:
                    job.group = job.group or job.id
                if job.group:
                    sizes[job.group] += copies(job)
                    _hand_rules_to(groups.setdefault(job.group, TableGroup(job.group)), entry)
            except ValueError as error:
                raise InputError(f"{reading.place((row,))}: {error}") from None
    for name, group in groups.items():
        if group.min_placed is None:
            group.min_placed = sizes[name] if name in gangs else 0
    return list(groups.values())


def _spans_machines(job: TableJob) -> bool:
    counts = (job.machine_count, *(shape.get("machine_count") for shape in job.joined_shapes or ()))
    return any(count and count > 1 for count in counts)


def _require_no_other_group(entry: RowEntry[TableJob]) -> None:
    job, cause = entry.record, "a job over several nodes is a gang of its own"
    if job.group:
        raise ValueError(f"{cause}, and cannot also be in {job.group!r}")
    rules = ["spread", "apart_labels"]
    if job.joined_shapes and (copies(job) > 1 or entry.app):
        rules += ["max_per_machine", "min_placed"]  # They would be over more than this gang.
    if rule := next((name for name in rules if getattr(entry, name)), None):
        raise ValueError(f"{cause}, and cannot have {rule}; give its workers in place of its nodes")


def _rules_of(entry: RowEntry[TableJob]) -> dict[str, Any]:
    job = entry.record
    return {
        "min_placed": entry.min_placed,
        "same_gpu_type": entry.same_gpu_type,
        "same_label": job.same_label,
        "near_labels": job.near_labels,
        "segment": job.segment,
        "spread": entry.spread,
        "apart_labels": entry.apart_labels,
    }


def _hand_rules_to(group: TableGroup, entry: RowEntry[TableJob]) -> None:
    if cap := entry.max_per_machine:
        group.max_per_machine = min(cap, group.max_per_machine or cap)
    for name, rule in _rules_of(entry).items():
        if rule:
            if getattr(group, name) not in (None, rule):
                raise ValueError(f"its {name} is not that of another row of group {group.id!r}")
            setattr(group, name, rule)
    job = entry.record
    job.same_label = job.near_labels = job.segment = None


def _flags_of_gangs(reading: Reading[TableJob]) -> dict[str, bool]:
    """The cells of the column `gang` that say yes or no. Any other, such as 1 or x, is a name."""
    rows = defaultdict(list)
    for entry in reading.entries:
        if entry.gang:
            rows[entry.gang.lower()].append(entry)
    has_names = not rows.keys() <= YES | NO or {"x", "y"} <= rows.keys()
    yes = YES - _ALSO_NAMES if has_names else YES
    ones, zeros = rows.get("1", []), rows.get("0", [])
    are_ones_gangs = all(copies(e.record) > 1 or e.workers or e.record.group for e in ones)
    if has_names:
        is_unclear = len(zeros) > 1 and any(name.isdigit() for name in rows.keys() - {"0"})
    else:
        is_unclear = len(ones) > 1 and are_ones_gangs != bool(zeros)
    if is_unclear:
        raise InputError(
            f"{reading.table.source}: in the column {reading.having('gang')[0].header!r}, 0 and 1 "
            "may be no and yes, or the names of gangs; write no and yes, or names such as g1"
        )
    if len(ones) > 1 and not are_ones_gangs:
        yes = yes - {"1"}
    return dict.fromkeys(yes, True) | dict.fromkeys(NO, False)


def _join_gang(entry: RowEntry[TableJob], flags: dict[str, bool]) -> bool:
    """Name the row's gang as its group, if it has one."""
    job, has_workers = entry.record, (entry.workers or 1) > 1
    if has_workers:
        if copies(job) != 1 or _spans_machines(job):
            raise ValueError("give a job's workers, its nodes or its count, but only one of them")
        job.count = entry.workers
    gang = entry.gang or ("yes" if has_workers else "no")
    if (flag := flags.get(gang.lower())) is False:
        return False
    if flag:
        if _spans_machines(job):
            return False  # It is a gang already.
        gang = job.group or job.id  # A gang of the row's group, or else of its copies.
    if job.group not in (None, gang):
        raise ValueError("give a gang or a group, not both")
    job.group = gang
    return True


def describe_groups(groups: list[TableGroup]) -> str:
    gangs = sum(bool(group.min_placed) for group in groups)
    capped = sum(bool(group.max_per_machine) for group in groups)
    apart = [bool(group.spread or group.apart_labels) for group in groups]
    plain = sum(
        not (group.min_placed or group.max_per_machine or is_apart)
        for group, is_apart in zip(groups, apart, strict=True)
    )
    caps = f"{capped:,} with a cap on one machine, " if capped else ""
    spread = f"{sum(apart):,} spread out, " if any(apart) else ""
    return f"groups: {gangs:,} all-or-nothing, {caps}{spread}{plain:,} without rules"
