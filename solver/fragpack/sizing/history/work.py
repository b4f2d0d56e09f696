"""A history as amounts of work over time, and what any purchase must give for it."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from fragpack.engine.compiling import expanded
from fragpack.engine.sizing.covering import Requirements, Sorts
from fragpack.engine.sizing.problem import SizingProblem
from fragpack.model import Instance, Job
from fragpack.model.schedule import arrival_of
from fragpack.model.variants import Variant, group_key, service_of, shape_of, submitted_id
from fragpack.operating.gpus import GpuScale
from fragpack.operating.naming import gang_ids
from fragpack.sizing.history.results import WaitTarget

_Floats = NDArray[np.float64]
_Mask = NDArray[np.bool_]
# Beside all machines, so many sets of them that jobs are confined to get needs of their own.
_MOST_SETS = 8
_LENGTHS, _WINDOWS_OF_A_LENGTH = 12, 3


class WorkOverTime:
    """A row for each job or gang, and for each service. One with shapes has the least of them."""

    def __init__(self, history: Instance, sizing: SizingProblem) -> None:
        """`sizing` is of the history on empty machines."""
        self._sorts = sorts = Sorts(sizing)
        self._kinds, self._jobs = len(sizing.kinds), expanded(history, may_grow=True).jobs
        jobs, gangs, scale = self._jobs, gang_ids(history), GpuScale(sizing.offer)
        self._groups = {group_key(group): group for group in sizing.offer.groups}
        rows: dict[object, int] = {}
        keys = ((job.group,) if job.group in gangs else submitted_id(job) for job in jobs)
        self._row = row = np.array([rows.setdefault(key, len(rows)) for key in keys], int)
        # The jobs of one shape of a job, or of a gang, run together.
        option = np.array(list(map(shape_of, jobs)), int)
        pairs, self._party = np.unique(np.c_[row, option], axis=0, return_inverse=True)

        def least_in_all(values: _Floats, sign: int = 1) -> _Floats:
            sums = np.zeros((len(pairs), *values.shape[1:]))
            np.add.at(sums, self._party, values)
            return sign * _least_by(pairs[:, 0], sign * sums)

        gpus = np.array(list(map(scale.of, jobs)), float)
        self._amounts = least_in_all(np.c_[gpus, sorts.demand[sorts.shape]])
        """[row, resource], with GPUs first."""
        slots = [np.count_nonzero(sizing.offer.machines[at].gpu_slots) for at in sorts.examples]
        self._capacity = np.c_[slots, sorts.capacity].astype(float)
        counts = np.array([job.gpu_count for job in jobs], float)
        self._fewest_gpus, self._most_gpus = least_in_all(counts), least_in_all(counts, -1)
        self._members = least_in_all(np.ones(len(jobs)), -1)
        self._arrival = -_least_by(row, -np.array([arrival_of(job, history) for job in jobs]))
        self._duration = _least_by(row, np.array([job.duration or math.inf for job in jobs]))
        self._is_job = _least_by(row, np.array([not service_of(job) for job in jobs])) > 0
        self._is_whole = self._are_whole(history)
        self._fits: _Mask = _least_by(row, -np.sign(sorts.copies)[sorts.shape]) < 0
        """[row, sort]: whether some part of it fits there."""

    def _are_whole(self, history: Instance) -> _Mask:
        """Per row, whether all of it starts at once, and then runs to its end."""
        members, begun = np.bincount(self._party), {job.group for job in history.running}

        def is_whole(job: Job, party: int) -> bool:
            if job.preemptible or service_of(job):
                return False
            if members[party] == 1 or isinstance(job, Variant):
                return True
            least = self._groups[group_key(job)].min_placed
            return least >= members[party] and job.group not in begun

        flags = np.array(list(map(is_whole, self._jobs, self._party.tolist())))
        return _least_by(self._row, flags) > 0

    def fitting_nowhere(self) -> set[str]:
        """The jobs that no kind and no owned machine takes, in any shape."""
        nowhere = self._fits.sum(1)[self._row] == 0
        return {submitted_id(self._jobs[at]) for at in np.flatnonzero(nowhere).tolist()}

    def count_fitting_no_kind(self) -> int:
        return int((self._is_job & ~self._fits[:, : self._kinds].any(1)).sum())

    def machine_for_each(self) -> list[int]:
        """By kind: as many as the jobs that it takes and that would run at once."""
        takes = self._fits.T[: self._kinds]
        return [round(self._load(self._members * own)[1].max()) for own in takes]

    def to_run_each(self) -> Requirements:
        """Each job fits some machine, and each whole gang fits at once."""
        sorts, jobs = self._sorts, self._jobs
        sets = np.unique(self._fits[self._is_job], axis=0)
        rows, amounts = list(sets.astype(float)), [1.0] * len(sets)
        triples = np.c_[self._party, sorts.shape][:, ::-1]
        _, first, members = np.unique(triples, axis=0, return_index=True, return_counts=True)
        largest: dict[tuple[int, float], int] = {}
        for at, count in zip(first[members > 1].tolist(), members[members > 1], strict=True):
            if self._is_whole[self._row[at]] and not isinstance(jobs[at], Variant):
                apart = self._groups[group_key(jobs[at])].max_per_machine or math.inf
                key = sorts.shape[at], apart
                largest[key] = max(largest.get(key, 0), count)
        for (shape, apart), count in largest.items():
            rows.append(np.minimum(sorts.copies[shape], min(apart, count)))
            amounts.append(count)
        return self._beyond_owned(rows, amounts)

    def for_no_wait(self, factor: float) -> Requirements:
        """So many times the peak of each resource, if each job started as it came."""
        rows, amounts = [], []
        for capacity, amount in self._confined():
            rows.append(capacity)
            amounts.append(factor * self._load(amount)[1].max())
        return self._beyond_owned(rows, amounts)

    def on_average(self) -> Requirements:
        """What is in use on average while jobs arrive. With less, the queue keeps growing."""
        first, last = self._arrival.min(), self._arrival.max()
        running = np.minimum(self._duration, last - self._arrival) / (last - first or 1.0)
        pairs = [(capacity, float(amount @ running)) for capacity, amount in self._confined()]
        return self._beyond_owned([row for row, _ in pairs], [amount for _, amount in pairs])

    def to_meet(self, target: WaitTarget) -> Requirements:
        """What must be done within some window of time, however the late jobs are chosen."""
        least, most = self._fewest_gpus, self._most_gpus
        if target.by == "jobs":
            least = most = np.ones(len(least))
        may_be_late = (1 - target.share) * most[self._is_job].sum() * (1 + 1e-9) + 1e-9
        if target.by == "jobs":
            may_be_late = math.floor(may_be_late)
        rows, amounts = [], []
        for capacity, amount in self._confined():
            amount, rates = amount * self._is_whole, [0.0]
            for begin, end in self._busy_windows(amount, target.wait):
                # The overlap with a window is least for the earliest or the latest start.
                starts = self._arrival + np.array([[0.0], [target.wait]])
                overlap = np.minimum(starts + self._duration, end) - np.maximum(starts, begin)
                work = amount * overlap.min(0).clip(0)
                rates.append(_least_left(work, least, may_be_late) / (end - begin))
            rows.append(capacity)
            amounts.append(max(rates) * (1 - 1e-9))
        return self._beyond_owned(rows, amounts)

    def _confined(self) -> Iterator[tuple[_Floats, _Floats]]:
        """For a set of sorts and a resource: what each sort has, and each row asks of only them."""
        sets, number = np.unique(self._fits, axis=0, return_inverse=True)
        work = np.bincount(number, self._duration.clip(max=self._length), len(sets))
        for sorts in np.unique(np.r_[sets[np.argsort(-work)[:_MOST_SETS]], [sets.any(0)]], axis=0):
            inside = (sets.any(1) & ~(sets & ~sorts).any(1))[number]
            for capacity, amount in zip(self._capacity.T, self._amounts.T, strict=True):
                if (amount := amount * inside).any():
                    yield capacity * sorts, amount

    @property
    def _length(self) -> float:
        ends = self._arrival + np.where(self._duration < math.inf, self._duration, 0)
        return float(ends.max() - self._arrival.min()) or 1.0

    def _load(self, amount: _Floats) -> tuple[_Floats, _Floats]:
        """Moments, and what is in use from each on. An end comes before a start."""
        ends = np.minimum(self._arrival + self._duration, self._arrival.min() + 2 * self._length)
        times, changes = np.append(ends, self._arrival), np.append(-amount, amount)
        order = np.argsort(times, kind="stable")
        return times[order], changes[order].cumsum()

    def _busy_windows(self, amount: _Floats, wait: float) -> Iterator[tuple[float, float]]:
        """Of each length, those with the most work, and with the most jobs."""
        for weights in (amount, np.sign(amount)):
            times, load = self._load(weights)
            done = np.append(0, (load[:-1] * np.diff(times)).cumsum())
            for length in (self._length / 2.0 ** np.arange(_LENGTHS)).tolist():
                begins = np.arange(times[0] + wait, times[-1], length / 4)
                work = np.interp(begins + length, times, done) - np.interp(begins, times, done)
                for begin in begins[np.argsort(-work)[:_WINDOWS_OF_A_LENGTH]].tolist():
                    yield from [(begin, begin + length)] if begin + length > begin else ()

    def _beyond_owned(self, rows: list[_Floats], amounts: list[float]) -> Requirements:
        given = np.reshape(rows, (len(rows), len(self._sorts.owned))).astype(float)
        return Requirements(given[:, : self._kinds], np.array(amounts) - given @ self._sorts.owned)


def _least_by(key: NDArray[np.int64], values: NDArray[np.generic]) -> _Floats:
    least = np.full((key.max() + 1, *values.shape[1:]), np.inf)
    np.minimum.at(least, key, values)
    return least


def _least_left(work: _Floats, weight: _Floats, may_be_late: float) -> float:
    """The work that remains, at least, once jobs of so much weight are taken out."""
    counted = (work > 0) & (weight > 0)
    order = np.argsort(-work[counted] / weight[counted])
    work, weight = work[counted][order], weight[counted][order]
    staying = ((weight.cumsum() - may_be_late) / weight).clip(0, 1)
    return float(work @ staying)
