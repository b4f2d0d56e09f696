"""The two ways in which jobs come and go."""

import heapq
from enum import IntEnum
from typing import Any

import numpy as np

from fragpack.simulation.replay.arrivals import arrival_of, batches, period_end, start_of
from fragpack.simulation.replay.placing import Placing
from fragpack.simulation.replay.recorder import Recorder
from fragpack.simulation.replay.settings import ReplaySettings
from fragpack_heuristics.arrays import Bools, Ints


def fill(placing: Placing, recorder: Recorder, settings: ReplaySettings) -> None:
    """Jobs stay for good, and each gets one chance. A gang's comes once enough members have."""
    state, now = placing.state, placing.state.instance.now
    held = np.zeros(0, np.int64)
    for _, batch in batches(state.instance, settings):
        if placing.stop.is_set():
            return
        state.receive(batch)
        waiting = np.concatenate([held, batch])
        jobs = state.ready(waiting)
        held = waiting[:0] if len(jobs) == len(waiting) else np.setdiff1d(waiting, jobs)
        if len(jobs):
            placing.place(jobs, now)
            recorder.started(jobs, now)
        recorder.observe(now, len(held))


class _Event(IntEnum):
    """In the order in which the events of one moment happen."""

    LEAVE = 0
    BATCH = 1
    RETRY = 2
    DEFRAGMENT = 3


class Timeline:
    """Jobs leave after their duration. Those left out queue, and are offered again."""

    def __init__(self, placing: Placing, recorder: Recorder, settings: ReplaySettings) -> None:
        self._placing, self._recorder, self._settings = placing, recorder, settings
        self._state = state = placing.state
        self._start = self._now = self._defragmented_at = start_of(state.instance)
        self._batches = batches(state.instance, settings)
        self._events = [(time, _Event.BATCH, at) for at, (time, _) in enumerate(self._batches)]
        self._planned: set[_Event] = set()
        self._queue = np.zeros(0, np.int64)
        self._freed: set[int] = set()
        """The machines that jobs have left since the queue was last offered."""
        self._blocked = np.zeros(len(state.problem.penalty), np.bool_)
        """Per shape, whether it is known to fit nowhere."""
        for job in range(len(state.instance.jobs), len(state.jobs)):
            self._plan_leaving(job, arrival_of(state.jobs[job], state.instance))

    def run(self) -> None:
        events = self._events
        while events and not self._placing.stop.is_set():
            time, event, subject = heapq.heappop(events)
            self._now = max(self._now, time)
            self._planned.discard(event)
            self._handle(event, subject)
            if not events or events[0][0] > self._now:
                self._recorder.observe(self._now, len(self._queue))

    def _handle(self, event: _Event, subject: int) -> None:
        if event == _Event.LEAVE:
            self._leave(subject)
        elif event == _Event.BATCH:
            self._state.receive(batch := self._batches[subject][1])
            self._queue = np.concatenate([self._queue, batch])
            self._offer()
        elif event == _Event.RETRY and self._freed:
            self._offer()
        elif event == _Event.DEFRAGMENT and not self._defragment():
            return
        if period := self._settings.defrag_every:
            earliest = max(self._now, self._defragmented_at + period)
            self._plan(_Event.DEFRAGMENT, period_end(earliest, self._start, period))

    def _plan(self, event: _Event, time: float) -> None:
        if event not in self._planned:
            self._planned.add(event)
            heapq.heappush(self._events, (time, event, 0))

    def _plan_leaving(self, job: int, start: float) -> None:
        if duration := self._state.jobs[job].duration:
            heapq.heappush(self._events, (start + duration, _Event.LEAVE, job))

    def _leave(self, job: int) -> None:
        self._freed.add(int(self._state.layout.machine[job]))
        self._state.occupancy.lift(job)
        self._recorder.left()
        if len(self._queue):
            window, now = self._settings.batch_window, self._now
            self._plan(_Event.RETRY, period_end(now, self._start, window) if window else now)

    def _offer(self) -> None:
        """Only a user's policy sees the jobs that fit nowhere: it may keep room for them."""
        state, jobs = self._state, self._queue
        if self._placing.policy is None:
            if self._freed:
                self._mark_blocked(np.flatnonzero(self._blocked), np.array(list(self._freed)))
            jobs = jobs[~self._blocked[state.problem.shape[jobs]]]
        self._freed.clear()
        if len(ready := state.ready(jobs)):
            self._placing.place_checked(ready, self._now)
            self._note_starts(ready)
        left_out = np.unique(state.problem.shape[state.unplaced(jobs)])
        self._mark_blocked(left_out, np.arange(state.problem.machine_count))

    def _mark_blocked(self, shapes: Ints, machines: Ints) -> None:
        """Try shapes on the only machines where they might fit, along the shorter of the two."""
        problem, occupancy = self._state.problem, self._state.occupancy

        def fits(shape: Any, on: Ints) -> Bools:
            return problem.fits(shape, on, occupancy.free[on], occupancy.slots[on])

        if len(shapes) <= len(machines):
            self._blocked[shapes] = [not fits(shape, machines).any() for shape in shapes]
        else:
            somewhere = [fits(shapes, np.full(len(shapes), machine)) for machine in machines]
            self._blocked[shapes] = ~np.any(somewhere, axis=0)

    def _defragment(self) -> int:
        self._defragmented_at = self._now
        jobs = self._state.ready(self._queue)
        moves = self._placing.defragment(jobs, self._now, self._settings.defrag_moves or 0)
        self._blocked[:] = False
        self._note_starts(jobs)
        return moves

    def _note_starts(self, jobs: Ints) -> None:
        for job in self._recorder.started(jobs, self._now):
            self._plan_leaving(job, self._now)
        self._queue = self._state.unplaced(self._queue)
