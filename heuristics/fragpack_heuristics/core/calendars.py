"""When each job's room comes free, and what is reserved from when."""

import cython
import numpy as np

from fragpack_heuristics.arrays import Floats, Ints
from fragpack_heuristics.tables import CPU

if not cython.compiled:
    from fragpack_heuristics.core.containers import Bag, Rings
    from fragpack_heuristics.core.native import (
        INFINITY,
        NONE,
        Bool,
        BoolArray,
        Float,
        FloatArray,
        Int,
        IntArray,
        IntTable,
        SlotTable,
        Void,
    )
    from fragpack_heuristics.core.rooms import Rooms
    from fragpack_heuristics.core.state import State
    from fragpack_heuristics.core.victims import Victims


@cython.final
@cython.cclass
class Calendar:
    """Knows no rule. It makes the state show a span of time, and the state's own rules then judge.

    A span includes its beginning, but not its end. With a `viewer`, the jobs that this one could
    evict count as gone.
    """

    state: State
    rooms: Rooms
    victims: Victims
    # Per job, running or reserved. Whoever runs the clock writes `end`.
    begin: FloatArray
    end: FloatArray
    machine: IntArray
    slots: SlotTable
    reserved: Bag
    reserved_on: Rings
    whole_machines: Bool
    """Whether a reservation holds all of its machine."""
    most_cpu: IntArray
    # The machines whose room `show` has changed.
    shown: IntArray
    shown_count: Int
    # What counts against each limit as each reservation begins. The next row is spare.
    peaks: IntTable
    peaks_kept: IntTable
    """The same, for what idle reserves take."""
    peak_time: FloatArray
    peak_count: Int
    least: Int
    """A spare row of `rooms`, of those that only a trial uses."""

    def __init__(
        self, state: State, victims: Victims, end: Floats, most: int, whole_machines: bool = False
    ) -> None:
        """Reservations may begin at `most` different times."""
        self.state, self.rooms, self.victims, self.end = state, state.rooms, victims, end
        jobs, machines = len(end), state.problem.machine_count
        self.begin, self.machine = np.zeros(jobs), np.zeros(jobs, np.int64)
        self.slots = np.zeros_like(state.problem.jobs.home_slots)
        self.reserved, self.reserved_on = Bag(jobs), Rings(machines, jobs)
        self.shown, self.shown_count = np.zeros(machines, np.int64), 0
        self.peaks, self.peaks_kept = np.zeros((2, most + 1, len(state.problem.limits)), np.int64)
        self.peak_time, self.peak_count = np.zeros(most + 1), 0
        self.least, self.whole_machines = machines, whole_machines
        self.most_cpu = state.problem.machines.free[:, CPU].copy()

    @property
    def reserved_counts(self) -> Ints:
        """Per machine, how many jobs have room reserved there: a view."""
        return np.asarray(self.reserved_on.size)

    def ends(self) -> Floats:
        """Of all running and reserved jobs."""
        ends = [self.end[self.reserved.jobs[at]] for at in range(self.reserved.size)]
        for machine in range(self.rooms.machine_count):
            job: Int = self.state.hosts.first[machine]
            for _ in range(self.state.hosts.size[machine]):
                ends.append(self.end[job])
                job = self.state.hosts.next[job]
        return np.array(ends, float)

    def reserve(self, job: Int, machine: Int, slots: list[int], begin: Float) -> None:
        self.begin[job], self.machine[job] = begin, machine
        for n in range(len(slots)):
            self.slots[job, n] = slots[n]
        self.reserved.add(job)
        self.reserved_on.add(machine, job)
        self.note_stay(job, machine, begin)
        for row in range(self.peak_count):
            if self.peak_time[row] == begin:
                return
        if self.peak_count + 1 == self.peak_time.shape[0]:
            raise ValueError("too many reservations")
        self._count_at(self.peak_count, begin, NONE)
        self.peak_count += 1

    def note_stay(self, job: Int, machine: Int, begin: Float) -> None:
        """Count a job that has just started, or been reserved, against the limits to come."""
        for row in range(self.peak_count):
            if begin <= self.peak_time[row] < self.end[job]:
                self._count(row, job, machine, 1)
                self._sum_reserves(row)

    def recount(self) -> None:
        """Follow evictions and changed ends."""
        for row in range(self.peak_count):
            self._count_at(row, self.peak_time[row], NONE)

    def take_busiest_slots(self, job: Int) -> None:
        """Shift a job in a shown span to the slots that have least free now, to block fewest."""
        machine: Int = self.state.machine[job]
        self.state.lift(job)
        self.rooms.choose_busiest(self.state.shape[job], machine, self.state.scratch)
        self.state.put(job, machine)

    def cancel_all(self) -> None:
        self.peak_count = 0
        while self.reserved.size:
            job = self.reserved.jobs[0]
            self.reserved_on.remove(self.machine[job], job)
            self.reserved.remove(job)

    def show(
        self, machines: IntArray, closed: BoolArray, begin: Float, end: Float, viewer: Int
    ) -> None:
        """Between trials, give these machines and all limits the least room of a span."""
        for at in range(machines.shape[0]):
            machine = machines[at]
            self._find_least(machine, begin, end, viewer)
            if closed[machine]:
                self.rooms.close(self.least, self.most_cpu[machine])
            if self.rooms.pretend(machine, self.least):
                self.shown[self.shown_count] = machine
                self.shown_count += 1
                # Idle machines of one class share their scores, so this one must not look idle.
                self.state.hosted[machine] += 1
                self.state.note_change(machine)
        self._count_at(self.peak_count, begin, viewer)
        for limit in range(self.peaks.shape[1]):
            most = max(self._taken(self.peak_count, limit), self._most_used(limit, begin, end))
            self.state.limits.shift[limit] = most - self.state.limits.taken(limit)

    def restore(self) -> None:
        """Between trials, show the present again."""
        for at in range(self.shown_count):
            machine = self.shown[at]
            self.rooms.stop_pretending(machine)
            self.state.hosted[machine] -= 1
            self.state.note_change(machine)
        self.shown_count = 0
        self.state.limits.shift[:] = 0

    def first_room(self, job: Int, since: FloatArray, span: Float, viewer: Int) -> Floats:
        """Per machine, the first time `since` from which it has room for the job; or infinity."""
        shape: Int = self.state.shape[job]
        found: FloatArray = np.full(self.rooms.machine_count, np.inf)
        for machine in range(self.rooms.machine_count):
            if self.rooms.eligible(shape, machine):
                found[machine] = self._first_room(shape, machine, since[machine], span, viewer)
        return np.asarray(found)

    def last_ends(self, machines: IntArray, now: Float) -> Floats:
        """When the last job of each of these machines ends."""
        found: FloatArray = np.full(machines.shape[0], now)
        for at in range(machines.shape[0]):
            job: Int = self.state.hosts.first[machines[at]]
            for _ in range(self.state.hosts.size[machines[at]]):
                found[at] = max(found[at], self.end[job])
                job = self.state.hosts.next[job]
        return np.asarray(found)

    @cython.cfunc
    @cython.nogil
    def has_room(self, shape: Int, machine: Int, begin: Float, end: Float, viewer: Int) -> Bool:
        self._find_least(machine, begin, end, viewer)
        return self.rooms.fits(shape, self.least)

    @cython.cfunc
    @cython.nogil
    def _first_room(self, shape: Int, machine: Int, now: Float, span: Float, viewer: Int) -> Float:
        time: Float = now
        self.rooms.copy(machine, self.state.scratch)
        self._release(machine, -INFINITY, now, viewer)
        while time < INFINITY and not self.rooms.fits(shape, self.state.scratch):
            later = self._next_end(self.state.hosts, machine, time)
            self._release(machine, time, later, viewer)
            time = later
        while time < INFINITY and self.reserved_on.size[machine]:
            if self.has_room(shape, machine, time, time + span, viewer):
                break
            time = min(
                self._next_end(self.state.hosts, machine, time),
                self._next_end(self.reserved_on, machine, time),
            )
        return time

    @cython.cfunc
    @cython.nogil
    def _next_end(self, jobs: Rings, machine: Int, after: Float) -> Float:
        first: Float = INFINITY
        job: Int = jobs.first[machine]
        for _ in range(jobs.size[machine]):
            if after < self.end[job] < first:
                first = self.end[job]
            job = jobs.next[job]
        return first

    @cython.cfunc
    @cython.nogil
    def _gone(self, job: Int, time: Float, viewer: Int) -> Bool:
        return self.end[job] <= time or (viewer != NONE and self.victims.may_evict(viewer, job))

    @cython.cfunc
    @cython.nogil
    def _release(self, machine: Int, since: Float, time: Float, viewer: Int) -> Void:
        """Give the scratch row the room of the jobs that go between two times."""
        job: Int = self.state.hosts.first[machine]
        for _ in range(self.state.hosts.size[machine]):
            if self._gone(job, time, viewer) and (
                since == -INFINITY or not self._gone(job, since, viewer)
            ):
                self.state.choose_own_slots(job)
                self.rooms.take(self.state.shape[job], self.state.scratch, -1)
            job = self.state.hosts.next[job]

    @cython.cfunc
    @cython.nogil
    def _find_room(self, machine: Int, time: Float, viewer: Int) -> Void:
        """Leave the machine's room at that time in the scratch row."""
        self.rooms.copy(machine, self.state.scratch)
        self._release(machine, -INFINITY, time, viewer)
        job: Int = self.reserved_on.first[machine]
        for _ in range(self.reserved_on.size[machine]):
            if self.begin[job] <= time < self.end[job] and self.whole_machines:
                self.rooms.close(self.state.scratch, self.most_cpu[machine])
            elif self.begin[job] <= time < self.end[job]:
                for n in range(self.rooms.slot_count[self.state.shape[job]]):
                    self.rooms.chosen[n] = self.slots[job, n]
                self.rooms.take(self.state.shape[job], self.state.scratch, 1)
            job = self.reserved_on.next[job]

    @cython.cfunc
    @cython.nogil
    def _find_least(self, machine: Int, begin: Float, end: Float, viewer: Int) -> Void:
        """Room shrinks only as a reservation begins."""
        self._find_room(machine, begin, viewer)
        self.rooms.copy(self.state.scratch, self.least)
        job: Int = self.reserved_on.first[machine]
        for _ in range(self.reserved_on.size[machine]):
            if begin < self.begin[job] < end:
                self._find_room(machine, self.begin[job], viewer)
                self.rooms.intersect(self.state.scratch, self.least)
            job = self.reserved_on.next[job]

    @cython.cfunc
    @cython.nogil
    def held_back(self, limit: Int, begin: Float, end: Float) -> Int:
        """How much of what a limit has available is needed by reservations within a span."""
        return max(self._most_used(limit, begin, end) - self.state.limits.taken(limit), 0)

    @cython.cfunc
    @cython.nogil
    def _most_used(self, limit: Int, begin: Float, end: Float) -> Int:
        """The most that counts against a limit as any reservation begins within a span."""
        most: Int = 0
        for row in range(self.peak_count):
            if begin < self.peak_time[row] < end:
                most = max(most, self._taken(row, limit))
        return most

    @cython.cfunc
    @cython.nogil
    def _taken(self, row: Int, limit: Int) -> Int:
        return self.peaks[row, limit] + self.peaks_kept[row, limit]

    @cython.cfunc
    @cython.nogil
    def _sum_reserves(self, row: Int) -> Void:
        if self.state.limits.has_reserves:
            self.state.limits.sum_idle_reserves(self.peaks[row], self.peaks_kept[row])

    @cython.cfunc
    @cython.nogil
    def _count_at(self, row: Int, time: Float, viewer: Int) -> Void:
        """Fill a row of `peaks` with what counts against each limit at that time."""
        self.peak_time[row] = time
        for limit in range(self.peaks.shape[1]):
            self.peaks[row, limit] = self.state.limits.used[limit]
        for machine in range(self.rooms.machine_count if self.peaks.shape[1] else 0):
            job: Int = self.state.hosts.first[machine]
            for _ in range(self.state.hosts.size[machine]):
                if self._gone(job, time, viewer):
                    self._count(row, job, machine, -1)
                job = self.state.hosts.next[job]
        for at in range(self.reserved.size):
            other = self.reserved.jobs[at]
            if self.begin[other] <= time < self.end[other]:
                self._count(row, other, self.machine[other], 1)
        self._sum_reserves(row)

    @cython.cfunc
    @cython.nogil
    def _count(self, row: Int, job: Int, machine: Int, copies: Int) -> Void:
        limit_set: Int = self.state.limit_set[job]
        for at in range(self.state.limits.start[limit_set], self.state.limits.start[limit_set + 1]):
            limit = self.state.limits.listed[at]
            amount = self.state.limits.amount(limit, self.state.shape[job], machine, False)
            self.peaks[row, limit] += copies * amount
