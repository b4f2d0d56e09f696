"""Why a job fits on no machine: not even an empty one, or not as they are now."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fragpack.model import Job, Machine
from fragpack.model.jobs import as_names
from fragpack.model.room import excluding_rule
from fragpack.wording import counted
from fragpack_heuristics.arrays import Ints
from fragpack_heuristics.core import Shortage

_CODES = {1: "short_of_cpu", 2: "short_of_memory"}
_RULES = {
    "gpu_type": "GPU type",
    "gpu_memory": "card memory",
    "selector": "selector",
    "taint": "taint",
    "cordon": "cordon",
}


class Reason(NamedTuple):
    code: str
    detail: str
    """A sentence about the job that leaves out its name."""


class Shortages:
    """Words a survey of the machines. `extras` names the resources after CPU and memory."""

    def __init__(self, machines: Sequence[Machine], profile: Ints, extras: Sequence[str]) -> None:
        self._machines, self._profile = machines, profile
        self._needs = ["GPU", "CPU", "memory", *map(repr, extras)]
        self._extras = extras

    def no_room(self, job: Job, found: Shortage) -> Reason:
        """`found` is the survey of a job that would fit some of its machines if they were empty."""
        code, in_all = _CODES.get(found.need, "short_of_resource"), ""
        if found.need == 0:
            pooled = found.pooled_slots >= job.gpu_count * (1 - 1e-12)
            code = "fragmented" if pooled else "cluster_full"
            whole = found.usable_slots >= job.gpu_count
            in_all = f"{found.usable_slots:,}" if whole else f"{found.in_all:,.0f} units"
        elif not job.gpu_count:
            code = "cluster_full" if found.in_all < self._wants(job)[found.need] else code
            in_all = f"{found.in_all:,.0f}"
        detail = f"{self._gap(job, found)} free" + (f", {in_all} are free in all" if in_all else "")
        if found.machines < len(self._machines):
            detail += f" (it may use {found.machines:,} of {len(self._machines):,} machines)"
        return Reason(code, detail)

    def never_fits(self, job: Job, shape: int, empty: Shortage) -> Reason | None:
        """`empty` surveys the machines with nothing on them."""
        if not self._machines:
            return Reason("too_big", "the cluster has 0 machines")
        if empty.survey(shape):
            return None
        others = (
            f"; it fits no other even when empty: {self._gap(job, empty)}" if empty.machines else ""
        )
        if not empty.survey(shape, True) and empty.machines:
            return Reason("too_big", f"fits no machine even when empty: {self._gap(job, empty)}")
        counts = self._exclusions(job)
        rules = ", ".join(f"{counts[r]:,} by {name}" for r, name in _RULES.items() if counts[r])
        closed = f"{counts.total() - counts[None]:,} of {counted(len(self._machines), 'machine')}"
        return Reason("excluded", f"is excluded from {closed}: {rules}{others}")

    def _wants(self, job: Job) -> list[int]:
        extras = (job.resources.get(name, 0) for name in self._extras)
        return [job.gpu_count, job.cpu_units, job.memory_units, *extras]

    def _gap(self, job: Job, found: Shortage) -> str:
        """What it wants, and what the best machine has."""
        if found.need:
            wants = self._wants(job)
            enough = [self._needs[need] for need in range(found.need) if wants[need]]
            among = f" with enough {' and '.join(enough)}" if enough else ""
            wanted = f"{wants[found.need]:,} units of {self._needs[found.need]}"
            return f"wants {wanted}, the best machine{among} has {found.most:,}"
        units = job.gpu_units
        if isinstance(units, dict):
            size = " or ".join(f"{amount:,} ({name})" for name, amount in units.items())
        elif job.gpu_count == 1:
            return f"wants {units:,} units of one GPU, the best GPU has {found.largest_slot:,}"
        else:
            size = f"{units:,}"
        gpus = counted(job.gpu_count, "GPU")
        return f"wants {gpus} of {size} units, the best machine has {found.most}"

    def _exclusions(self, job: Job) -> Counter[str | None]:
        """Machines by their first rule. Those that lack a selector's label are not visited."""
        if not job.selector:
            return self._count(job, self._unlabelled)
        matches = (
            [row for value in as_names(allowed) for row in self._labelled.get((label, value), ())]
            for label, allowed in job.selector.items()
        )
        counts = self._count(job, min(matches, key=len))
        counts["gpu_type"] = sum(n for m, n in self._unlabelled if not job.accepts(m.gpu_type))
        counts["gpu_memory"] = self._count(job, self._unlabelled)["gpu_memory"]
        counts["selector"] += len(self._machines) - counts.total()
        return counts

    @staticmethod
    def _count(job: Job, examples: list[tuple[Machine, int]]) -> Counter[str | None]:
        counts: Counter[str | None] = Counter()
        for machine, count in examples:
            counts[excluding_rule(job, machine)] += count
        return counts

    @cached_property
    def _profiles(self) -> list[tuple[Machine, int]]:
        """A machine of each profile, and how many there are."""
        _, first, sizes = np.unique(self._profile, return_index=True, return_counts=True)
        return [
            (self._machines[at], n) for at, n in zip(first.tolist(), sizes.tolist(), strict=True)
        ]

    @cached_property
    def _unlabelled(self) -> list[tuple[Machine, int]]:
        """As `_profiles`, with those merged that differ only in labels."""
        merged: dict[object, tuple[Machine, int]] = {}
        for machine, count in self._profiles:
            key = machine.card, machine.schedulable, as_names(machine.taints)
            merged[key] = machine, count + merged.get(key, (machine, 0))[1]
        return list(merged.values())

    @cached_property
    def _labelled(self) -> dict[tuple[str, str], list[tuple[Machine, int]]]:
        index = defaultdict(list)
        for row in self._profiles:
            for pair in row[0].labels.items():
                index[pair].append(row)
        return index
