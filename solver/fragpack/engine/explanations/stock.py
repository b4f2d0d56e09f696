"""What the machines have to offer a shape: whether it fits, how often, and what it is short of."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fragpack.model import Job
from fragpack_heuristics.arrays import Bools, Ints
from fragpack_heuristics.problem import CPU, MEMORY, Problem

UNLIMITED = np.iinfo(np.int64).max
_CODES = {CPU: "short_of_cpu", MEMORY: "short_of_memory"}


class Shortage(NamedTuple):
    """What a job lacks: a reason code, and two clauses with numbers."""

    code: str
    gap: str
    """What it wants, and what the best machine has."""
    in_all: str
    """What all the machines have together, or nothing where that is beside the point."""


class Stock:
    """Amounts on each machine, be they what is free or the whole capacity.

    `profiles` always says which machines count, as a row of `Problem.eligible` does.
    """

    def __init__(
        self, problem: Problem, free: Ints, slots: Ints, extras: Sequence[str] = ()
    ) -> None:
        self.problem, self.free = problem, free
        self._names = ["CPU", "memory", *map(repr, extras)]
        # Column n has the n-th largest slot. The zeros stand for no slot, and for one too many.
        self._ranked = np.pad(np.sort(slots)[:, ::-1], ((0, 0), (1, 1)))
        width = problem.eligibility.profile_count
        self._kind = np.zeros(width, np.int64)
        self._kind[problem.profile] = problem.gpu_kind
        self._gpu_total = np.bincount(problem.profile, slots.sum(1), width)
        self._totals = np.array(
            [np.bincount(problem.profile, amounts, width) for amounts in free.T]
        )
        self._contenders: dict[int, _Contenders] = {}
        self._large_slots: dict[bytes, tuple[int, int]] = {}

    def hosts(self, shape: int, profiles: Bools) -> Ints:
        """Some of the machines where the shape fits; none only if it fits nowhere."""
        machines = self._with_gpu(shape, self._best(shape, profiles))
        return machines[(self.free[machines] >= self.problem.demand[shape]).all(1)]

    def copies(self, shape: int, machines: Ints, *, gpu_only: bool = False) -> Ints:
        """How many jobs of the shape each machine could take at once, or `UNLIMITED`."""
        problem = self.problem
        copies = np.full(len(machines), UNLIMITED)
        if count := min(int(problem.slot_count[shape]), self._ranked.shape[1] - 1):
            units = problem.units[shape, problem.gpu_kind[machines]]
            pieces = self._ranked[machines, 1:] // units[:, None]
            # A job takes one piece of a slot at most, so the n roomiest slots leave count - n
            # pieces of every job to the other slots.
            others = pieces[:, ::-1].cumsum(1)[:, ::-1]
            copies = (others[:, :count] // np.arange(count, 0, -1)).min(1)
        for column in () if gpu_only else np.flatnonzero(problem.demand[shape]):
            copies = np.minimum(
                copies, self.free[machines, column] // problem.demand[shape, column]
            )
        return copies

    def shortage(self, job: Job, shape: int, profiles: Bools) -> Shortage:
        """What a shape lacks that fits none of these machines, of which there is at least one."""
        best = self._best(shape, profiles)
        machines = self._with_gpu(shape, best)
        if not len(machines):
            return self._gpu_shortage(job, shape, profiles, best)
        enough = ["GPU"] if job.gpu_count else []
        for column in np.flatnonzero(self.problem.demand[shape]).tolist():
            wanted, amounts = self.problem.demand[shape, column], self.free[machines, column]
            machines = machines[amounts >= wanted]
            if not len(machines):
                break
            enough.append(self._names[column])
        among = f" with enough {' and '.join(enough)}" if enough else ""
        gap = f"wants {wanted:,} units of {self._names[column]}, "
        gap += f"the best machine{among} has {amounts.max():,}"
        if job.gpu_count:
            return Shortage(_CODES.get(column, "short_of_resource"), gap, "")
        total = self._totals[column] @ profiles
        code = "cluster_full" if total < wanted else _CODES.get(column, "short_of_resource")
        return Shortage(code, gap, f"{total:,.0f} are free in all")

    def _gpu_shortage(self, job: Job, shape: int, profiles: Bools, best: Ints) -> Shortage:
        totals, units = self._gpu_total[profiles], self.problem.units[shape, self._kind[profiles]]
        enough_if_pooled = (totals / units).sum() >= job.gpu_count * (1 - 1e-12)
        in_all = f"{totals.sum():,.0f} units are free in all"
        if job.gpu_count == 1 and isinstance(job.gpu_units, int):
            largest = self._ranked[best, 1].max()
            gap = f"wants {job.gpu_units:,} units of one GPU, the best GPU has {largest:,}"
        else:
            most, total = self._count_large_slots(shape, profiles)
            gap = f"wants {_gpus(job)}, the best machine has {most}"
            if total >= job.gpu_count:
                in_all = f"{total:,} are free in all"
        return Shortage("fragmented" if enough_if_pooled else "cluster_full", gap, in_all)

    def _count_large_slots(self, shape: int, profiles: Bools) -> tuple[int, int]:
        """The slots that are large enough: the most on one machine, and on all."""
        problem = self.problem
        key = profiles.tobytes() + problem.units[shape].tobytes()
        if key not in self._large_slots:
            large = self._ranked >= problem.units[shape, problem.gpu_kind][:, None]
            counts = large.sum(1)[profiles[problem.profile]]
            self._large_slots[key] = int(counts.max()), int(counts.sum())
        return self._large_slots[key]

    def _with_gpu(self, shape: int, machines: Ints) -> Ints:
        units = self.problem.units[shape, self.problem.gpu_kind[machines]]
        return machines[self._ranked[machines, self.problem.slot_count[shape]] >= units]

    def _best(self, shape: int, profiles: Bools) -> Ints:
        """Machines that answer for all: any other has no more of anything than one of them."""
        count, profile = int(self.problem.slot_count[shape]), self.problem.profile
        if count not in self._contenders:
            amounts = np.column_stack([self._ranked[:, count], self.free])
            self._contenders[count] = _Contenders(profile, amounts)
        machines = self._contenders[count].thinned()
        return machines[profiles[profile[machines]]]


class _Contenders:
    """The machines that no other of their profile is yet known to match in every amount.

    One round of thinning costs about as much as one question, so each question pays for one.
    Few shapes then cost little, and many shapes soon look at only a handful of machines.
    """

    def __init__(self, profile: Ints, amounts: Ints) -> None:
        size = (amounts / amounts.max(0, initial=1)).sum(1)
        self._machines = np.argsort(-size, kind="stable")
        self._profile, self._amounts = profile, amounts
        self._rounds = 0

    def thinned(self) -> Ints:
        if self._rounds < len(self._machines):
            self._rounds += 1
            done, rest = np.split(self._machines, [self._rounds])
            differs = self._profile[rest] != self._profile[done[-1]]
            differs |= (self._amounts[rest] > self._amounts[done[-1]]).any(1)
            self._machines = np.concatenate([done, rest[differs]])
        return self._machines


def _gpus(job: Job) -> str:
    units = job.gpu_units
    if isinstance(units, dict):
        size = " or ".join(f"{amount:,} ({name})" for name, amount in units.items())
    else:
        size = f"{units:,}"
    return f"{job.gpu_count:,} GPU{'' if job.gpu_count == 1 else 's'} of {size} units"
