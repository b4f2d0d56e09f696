"""Why a job fits on no machine: not even an empty one, or not as they are now."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np

from fragpack.engine.explanations.slices import (
    SliceCount,
    cause_texts,
    cut_mismatch,
    gap_text,
    pooled_instances,
    summed,
)
from fragpack.model import Job, Machine
from fragpack.model.jobs import as_names, gpu_key
from fragpack.model.phrases import HOST_PORT, IN_UNITS, Phrases
from fragpack.model.room import excluding_rule
from fragpack.model.units import Dimension
from fragpack.model.variants import Variant
from fragpack.wording import counted, listed
from fragpack_heuristics.arrays import Ints
from fragpack_heuristics.core import Shortage

_CODES = {1: "short_of_cpu", 2: "short_of_memory"}
_DIMENSIONS: dict[int, Dimension] = {1: "cpu", 2: "memory"}
_RULES = {
    "gpu_type": "GPU type",
    "gpu_memory": "card memory",
    "profile": "profile",
    "geometry": "cards that are cut",
    "selector": "selector",
    "taint": "taint",
    "cordon": "cordon",
    "closure": "a closure before it would end",
}


class Reason(NamedTuple):
    code: str
    detail: str
    """A sentence about the job that leaves out its name."""


def misalignment(job: Job, slices: Sequence[SliceCount]) -> str:
    """To follow the sentence of another cause."""
    return "".join(f"; {text}" for text in cause_texts(summed(slices, job.profile or "")))


class Shortages:
    """Words a survey of the machines. `extras` names the resources after CPU and memory."""

    def __init__(
        self, machines: Sequence[Machine], profile: Ints, extras: Sequence[str], phrases: Phrases
    ) -> None:
        self._machines, self._profile, self._phrases = machines, profile, phrases
        self._needs = ["GPU", "CPU", "memory", *map(repr, extras)]
        self._extras = extras
        self._best_machines: dict[tuple[bool, ...], str] = {}
        self._gpu_gaps: dict[Hashable, str] = {}
        self._mismatches: dict[Hashable, str | None] = {}

    def no_room(self, job: Job, found: Shortage, slices: Sequence[SliceCount]) -> Reason:
        """`found` is the survey of a job that would fit some of its machines if they were empty.

        `slices` are those of its machines, if it has a profile.
        """
        code = _CODES.get(found.need, "short_of_resource")
        if found.need == 0:
            pooled = pooled_instances(slices) if job.profile else found.pooled_slots
            code = "fragmented" if pooled >= job.gpu_count * (1 - 1e-12) else "cluster_full"
        elif not job.gpu_count and found.in_all < self._wants(job)[found.need]:
            code = "cluster_full"
        if job.profile and not found.need:
            detail = gap_text(job, slices, self._phrases)
        else:
            detail = self._gap(job, found, in_use=True) + misalignment(job, slices)
        if found.machines < len(self._machines):
            detail += f" (it may use {found.machines:,} of {len(self._machines):,} machines)"
        return Reason(code, detail)

    def never_fits(self, job: Job, shape: int, empty: Shortage) -> Reason | None:
        """`empty` surveys the machines with nothing on them."""
        if not self._machines:
            return Reason("too_big", "the cluster has 0 machines")
        if empty.survey(shape):
            return None
        if mismatch := self._cut_mismatch(job):
            return Reason("excluded", mismatch)
        others = (
            f"; it fits no other even when empty: {self._gap(job, empty)}" if empty.machines else ""
        )
        too_big = not empty.survey(shape, True) and empty.machines
        if job.card_memory_needed and (small := self._small_cards(job)):
            remedy = self._to_split(job) if job.gpu_memory > job.min_gpu_memory else ""
            return Reason("too_big" if too_big else "excluded", small + remedy)
        if too_big:
            remedy = self._to_split(job) if not empty.need and empty.most else ""
            gap = self._gap(job, empty)
            if not empty.need and (hosts := self._with_closed_cards(job)):
                remedy = f"; cards are closed, as by a taint or a fault, on {listed(hosts)}"
            return Reason("too_big", f"fits no machine even when empty: {gap}{remedy}")
        counts = self._exclusions(job)
        rules = ", ".join(f"{counts[r]:,} by {name}" for r, name in _RULES.items() if counts[r])
        closed = f"{counts.total() - counts[None]:,} of {counted(len(self._machines), 'machine')}"
        return Reason("excluded", f"is excluded from {closed}: {rules}{others}")

    def _with_closed_cards(self, job: Job) -> list[str]:
        """The machines that suit the job and have slots enough, but some of size 0."""
        return [
            repr(machine.id)
            for machine in self._partly_closed
            if len(machine.gpu_slots) >= job.gpu_count > sum(map(bool, machine.gpu_slots))
            and not excluding_rule(job, machine, self._phrases.now)
        ]

    @cached_property
    def _partly_closed(self) -> list[Machine]:
        return [machine for machine in self._machines if 0 in machine.gpu_slots]

    def _cut_mismatch(self, job: Job) -> str | None:
        if (key := (job.profile, job.gpu_count > 0)) not in self._mismatches:
            self._mismatches[key] = cut_mismatch(job, self._machines)
        return self._mismatches[key]

    def _to_split(self, job: Job) -> str:
        """A member of a group, or a shape, has been laid out already."""
        has_sizes = any(machine.gpu_memory for machine, _ in self._unlabelled)
        is_laid_out = job.group or isinstance(job, Variant)
        if is_laid_out or job.profile or (job.gpu_memory and not has_sizes):
            return ""
        return "; if it can be split, give it shapes, or import its total with --split"

    def _wants(self, job: Job) -> list[int]:
        wants = [job.gpu_count, job.cpu_units, job.memory_units]
        if self._extras:
            wants += [job.resources.get(name, 0) for name in self._extras]
        return wants

    def _gap(self, job: Job, found: Shortage, *, in_use: bool = False) -> str:
        """What it wants, and what the best machine has; or, if they are in use, has free."""
        if not found.need:
            figures = found.most, found.largest_slot, found.usable_slots, found.in_all
            if (key := (gpu_key(job), figures, in_use)) not in self._gpu_gaps:
                self._gpu_gaps[key] = self._gpu_gap(job, found, in_use=in_use)
            return self._gpu_gaps[key]
        wants, need = self._wants(job), found.need
        if need > 2 and not found.most and (name := self._extras[need - 3]).startswith(HOST_PORT):
            port = name.removeprefix(HOST_PORT).replace("-", "/", 1).replace("@", " on ")
            return f"wants the host port {port}, which is taken on each machine that has the room"
        # Another resource has no unit, and so reads as any unknown kind does.
        phrases = self._phrases if need in _DIMENSIONS else IN_UNITS
        dimension = _DIMENSIONS.get(need, "cpu")
        if (asked := tuple(map(bool, wants[:need]))) not in self._best_machines:
            enough = " and ".join(compress(self._needs, asked))
            noun = phrases.noun(dimension, f"units of {self._needs[need]}")
            among = enough and f" with enough {enough}"
            self._best_machines[asked] = f"{noun}, the best machine{among} has"
        best = self._best_machines[asked]
        if in_use and not job.gpu_count:
            wanted, most, in_all = phrases.amounts(dimension, wants[need], found.most, found.in_all)
            return f"wants {wanted!s}{best} {most!s} free, {in_all!s} {in_all.verb} free in all"
        wanted, most = phrases.amounts(dimension, wants[need], found.most)
        return f"wants {wanted!s}{best} {most!s}{' free' * in_use}"

    def _gpu_gap(self, job: Job, found: Shortage, *, in_use: bool) -> str:
        phrases, units, count = self._phrases, job.gpu_units, job.gpu_count
        if job.profile:
            return f"wants {phrases.gpu_demand(job)}, the best machine offers it on {found.most}"
        known, free = phrases.knows("gpu"), " free" * in_use
        # Where the share differs from card to card, no one figure says what a card must have free.
        same = units if isinstance(units, int) and not job.gpu_memory else 0
        pooled = round(found.in_all) if in_use else 0
        largest, in_all, *_ = phrases.amounts("gpu", found.largest_slot, pooled, same, same * count)
        wanted = phrases.gpu_demand(job, found.largest_slot, pooled)
        in_cards = phrases.is_whole_gpu(same) or not (known or job.gpu_memory)
        if count == 1 and same:
            best = f"the best GPU has {largest.figure}{free}"
        elif in_cards:
            best = f"the best machine has {found.most}{free}"
        elif found.most:
            best = f"the best machine has that much{free} on {found.most}"
        else:
            best = f"no GPU has that much{free}"
        if not in_use:
            return f"wants {wanted}, {best}"
        if found.usable_slots < count:
            total = f"{in_all} {in_all.verb} free" if known else f"{in_all} units are free"
        else:
            total = f"{found.usable_slots:,} {'are free' if in_cards else 'have it'}"
        return f"wants {wanted}, {best}, {total} in all"

    def _small_cards(self, job: Job) -> str | None:
        """Say so if no card of a type that it accepts has the memory."""
        cards = [machine.card for machine, _ in self._unlabelled]
        sizes = [card.memory for card in cards if job.accepts(card.gpu_type)]
        if not sizes or (most := max(sizes)) >= job.card_memory_needed:
            return None
        narrowed = not all(job.accepts(card.gpu_type) for card in cards if card.memory)
        among = " of a type that it accepts" * narrowed
        needed, largest = self._phrases.card_sizes(job.card_memory_needed, most)
        if not most:
            return f"needs cards of {needed}, and no machine{among} states its gpu_memory"
        return f"needs cards of {needed}, the largest{among} has {largest}"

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
        unlabelled = self._count(job, self._unlabelled)
        for rule in ("gpu_memory", "profile", "geometry"):
            counts[rule] = unlabelled[rule]
        counts["selector"] += len(self._machines) - counts.total()
        return counts

    def _count(self, job: Job, examples: list[tuple[Machine, int]]) -> Counter[str | None]:
        counts: Counter[str | None] = Counter()
        for machine, count in examples:
            counts[excluding_rule(job, machine, self._phrases.now)] += count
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
            key = (
                machine.card,
                machine.offered_profiles,
                machine.schedulable,
                as_names(machine.taints),
                tuple(machine.closures),
            )
            merged[key] = machine, count + merged.get(key, (machine, 0))[1]
        return list(merged.values())

    @cached_property
    def _labelled(self) -> dict[tuple[str, str], list[tuple[Machine, int]]]:
        index = defaultdict(list)
        for row in self._profiles:
            for pair in row[0].labels.items():
                index[pair].append(row)
        return index
