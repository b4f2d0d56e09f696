"""The clock: jobs come, leave after their duration, and queue when they are left out."""

import heapq
import math
from collections.abc import Callable, Sequence
from enum import IntEnum

import numpy as np

from fragpack.checker.schedule import check_schedule
from fragpack.engine.plans import IllegalLayoutError
from fragpack.engine.scheduling.dependants import Dependants
from fragpack.engine.scheduling.placing import Placing
from fragpack.model import Placement
from fragpack.model.schedule import end_of
from fragpack_heuristics.arrays import NONE, Ints, ints

# Keeps 1.1 in the eleventh period of 0.1, although the quotient is a little over 11.
_ROUNDING = 1e-9

Batches = Sequence[tuple[float, Ints]]
"""When each batch closes, in order, and its jobs."""


def period_end(time: float, start: float, period: float) -> float:
    """The first moment from `time` on that is a whole number of periods after `start`."""
    return start + period * math.ceil((time - start) / period - _ROUNDING)


def batches_by_moment(times: Sequence[float]) -> Batches:
    """Jobs that come at the same time are one batch."""
    order = np.argsort(times, kind="stable")
    cuts = np.flatnonzero(np.diff(np.array(times)[order])) + 1
    return [(times[jobs[0]], jobs) for jobs in np.split(order, cuts) if len(jobs)]


class _Event(IntEnum):
    """In the order in which the events of one moment happen."""

    LEAVE = 0
    REOPEN = 1
    BATCH = 2
    RETRY = 3
    DEFRAGMENT = 4


class Timeline:
    """The queue is offered with each batch, and again when a job leaves."""

    def __init__(
        self,
        placing: Placing,
        batches: Batches,
        start: float,
        *,
        window: float | None = None,
        defrag_every: float | None = None,
        defrag_moves: int = 0,
    ) -> None:
        """With a `window`, the queue is offered only as one ends."""
        self._placing, self._cluster, self._batches = placing, placing.cluster, batches
        self._window, self._defrag_every, self._defrag_moves = window, defrag_every, defrag_moves
        self._start = self.now = self._defragmented_at = start
        self._events = [(time, _Event.BATCH, at) for at, (time, _) in enumerate(batches)]
        for end in np.unique(self._cluster.lifetimes.closures.end).tolist():
            if start < end < math.inf:
                heapq.heappush(self._events, (end, _Event.REOPEN, 0))
        self.dependants = Dependants(self._cluster)
        self._planned: set[_Event] = set()
        self.queue = np.zeros(0, np.int64)
        self._changed = False
        """Whether room has come free, or a job been evicted, since the queue was last offered."""
        for job in range(self._cluster.first_running, len(self._cluster.jobs)):
            self._plan_leaving(job)
        self._retry()

    def run(self, observe: Callable[[float, Ints], object] = lambda *_: None) -> None:
        """`observe` gets each moment, and the queue after it. The schedule is checked last."""
        events, cluster = self._events, self._cluster
        while events and not self._placing.run.halted():
            time, event, subject = heapq.heappop(events)
            self._planned.discard(event)
            if self._is_due(event, subject, time):
                self.now = max(self.now, time)
                self._handle(event, subject)
            if not events or events[0][0] > self.now:
                observe(self.now, self.queue)
        if faults := check_schedule(cluster.instance, cluster.steps):
            raise IllegalLayoutError(faults[0])

    @property
    def next_moment(self) -> float:
        """Nothing changes before then."""
        return self._events[0][0] if self._events else self.now

    def _is_due(self, event: _Event, job: int, time: float) -> bool:
        """A job does not leave if it has been evicted since, even if it runs again."""
        cluster = self._cluster
        if event == _Event.REOPEN:
            return len(cluster.with_replicas(self.queue)) > 0
        if event != _Event.LEAVE:
            return True
        is_due = end_of(cluster.jobs[job], float(cluster.lifetimes.start[job])) == time
        return is_due and bool(cluster.state.machines[job] != NONE)

    def _handle(self, event: _Event, subject: int) -> None:
        if event == _Event.LEAVE:
            self._cluster.finish(subject)
            if len(released := self.dependants.release(subject)):
                self.queue = np.concatenate([self.queue, released])
            self._retry()
        elif event == _Event.REOPEN:
            self._retry()
        elif event == _Event.BATCH:
            batch = self._cluster.receive(self._batches[subject][1])
            # Rounding can close a window a hair before its last job comes.
            self.now = max(self.now, float(self._cluster.lifetimes.arrival[batch].max()))
            self.queue = np.concatenate([self.queue, self.dependants.admit(batch)])
            self._offer()
        elif event == _Event.RETRY and self._changed:
            self._offer()
        elif event == _Event.DEFRAGMENT and not self._defragment():
            return
        if period := self._defrag_every:
            earliest = max(self.now, self._defragmented_at + period)
            self._plan(_Event.DEFRAGMENT, period_end(earliest, self._start, period))

    def _plan(self, event: _Event, time: float) -> None:
        if event not in self._planned:
            self._planned.add(event)
            heapq.heappush(self._events, (time, event, 0))

    def _plan_leaving(self, job: int) -> None:
        end = end_of(self._cluster.jobs[job], float(self._cluster.lifetimes.start[job]))
        if end < math.inf:
            heapq.heappush(self._events, (end, _Event.LEAVE, job))

    def _retry(self) -> None:
        if len(self.queue) or len(self._cluster.with_replicas(self.queue)):
            self._changed, window, now = True, self._window, self.now
            self._plan(_Event.RETRY, period_end(now, self._start, window) if window else now)

    def _offer(self) -> None:
        self._changed = False
        self._cluster.review_claims(self.queue)
        queue = self._cluster.with_replicas(self.queue)
        if len(jobs := self._placing.worth_offering(queue, self.now)):
            self._placing.place(jobs, self.now)
            self._settle(jobs)

    def _defragment(self) -> bool:
        self._defragmented_at = self.now
        jobs = self._cluster.ready(self.queue)
        moves = self._placing.defragment(jobs, self.now, self._defrag_moves)
        self._settle(jobs, moves)
        return bool(moves)

    def _settle(self, jobs: Ints, moves: Sequence[Placement] = ()) -> None:
        started, evicted = self._cluster.settle(jobs, self.now, moves)
        for job in started:
            self._plan_leaving(job)
        if started:
            self.queue = self._cluster.unplaced(self.queue)
        if evicted:
            self.queue = np.append(self.queue, ints(self._cluster.reruns_of(evicted)))
            self._retry()


def fill(placing: Placing, batches: Batches, observe: Callable[[float, Ints], object]) -> None:
    """Jobs come and stay. Each gets one chance, and a gang's comes once enough members have."""
    cluster, now = placing.cluster, placing.cluster.instance.now
    held = np.zeros(0, np.int64)
    for _, batch in batches or [(now, held)] * bool(len(cluster.replicas)):
        if placing.run.halted():
            return
        batch = cluster.receive(batch)
        waiting = np.concatenate([held, batch]) if len(held) else batch
        cluster.review_claims(waiting)
        jobs = cluster.ready(waiting)
        held = waiting[:0] if len(jobs) == len(waiting) else np.setdiff1d(waiting, jobs)
        if len(cluster.replicas):
            jobs = cluster.ready(cluster.with_replicas(jobs))
        if len(jobs):
            placing.place(jobs, now)
            cluster.settle(jobs, now)
        observe(now, held)
