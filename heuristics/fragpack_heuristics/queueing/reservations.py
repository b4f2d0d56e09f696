"""Starting a job now without delaying a reservation, and reserving room as early as can be."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from fragpack_heuristics.arrays import NONE, Bools, Floats, Ints
from fragpack_heuristics.choosing import ChoicePlacer
from fragpack_heuristics.core import Calendar, Preemption, Ranking, Rooms, State, Victims
from fragpack_heuristics.gangs import GangPlacer, one_of_each_shape, shared_domains
from fragpack_heuristics.queueing.disciplines import Discipline
from fragpack_heuristics.queueing.jobs import Lifetimes
from fragpack_heuristics.tidying import undo_idle_evictions

_NO_MACHINES: Ints = np.zeros(0, np.int64)


class BookedRoom(NamedTuple):
    begin: float
    spots: list[tuple[int, int, list[int]]]
    """Each job with its machine and slots."""
    viewer: int
    """The job whose evictions it counts on, or NONE."""


class Booking:
    """`jobs` are one job, or the waiting jobs of a party. `end` is per job, and shared."""

    def __init__(
        self, state: State, discipline: Discipline, lifetimes: Lifetimes, end: Floats
    ) -> None:
        self._state, self._problem, self._end = state, state.problem, end
        self._duration, self._closures = lifetimes.duration, lifetimes.closures
        self._none_closed = np.zeros(state.problem.machine_count, bool)
        self._ranking, greedy = (
            Ranking(state, discipline.rule, discipline.seed),
            discipline.rule == "greedy",
        )
        self._alignment = discipline.end_alignment * state.problem.cost_scale
        self._preemption = Preemption(state, self._ranking)
        most = 2 * discipline.reservations + 1
        self.calendar = Calendar(state, Victims(state), end, most, discipline.whole_machines)
        self._unbooked = (
            Calendar(state, Victims(state), end, 0) if discipline.follows_plan else None
        )
        self._gangs = GangPlacer(state, self._ranking, self._preemption, greedy)
        self._choices = ChoicePlacer(state, self._ranking, self._preemption, greedy)
        self._empty = Rooms(state.problem)
        self._has_evicted = False

    def start(self, jobs: Ints, now: float, *, may_evict: bool) -> bool:
        """Place and commit as many as can run from now without delaying any reservation."""
        if not may_evict:  # Or lower ranks could take what was freed in vain.
            self.undo_idle_evictions()
        reserved = self.calendar.reserved_counts.nonzero()[0]
        self._end[jobs] = now + self._duration[jobs]
        until = self._end[jobs].max()
        with self._showing(jobs, reserved, now, until, NONE):
            self._place(jobs, now, until)
        started = jobs[self._state.machines[jobs] != NONE].tolist()
        for job in started:
            self.calendar.note_stay(job, self._state.machines[job], now)
        return bool(started) or (may_evict and self._start_by_evicting(jobs, reserved, now, until))

    def start_on(self, booked: BookedRoom, jobs: Ints, now: float) -> bool:
        """Start the jobs on the spots that were booked for them, if all of them still can."""
        if self._are_of_a_need(jobs) or len(booked.spots) != len(jobs):
            return False
        self._end[jobs] = now + self._duration[jobs]
        machines = np.unique([machine for _, machine, _ in booked.spots])
        with self._showing(jobs, machines, now, self._end[jobs].max(), NONE):
            self._end_trial(all(self._state.put_at(*spot) for spot in booked.spots))
        if self._state.machines[jobs[0]] == NONE:
            return False
        for job, machine, _ in booked.spots:
            self.calendar.note_stay(job, machine, now)
        return True

    def _start_by_evicting(self, jobs: Ints, reserved: Ints, now: float, until: float) -> bool:
        state = self._state
        # Evicting frees room for the whole span, so none may be counted on to come free anyway.
        victims = np.flatnonzero(state.optional_jobs & (state.homes != NONE))
        ends, self._end[victims] = self._end[victims], math.inf
        self.calendar.recount()
        self._preemption.forget()
        with self._showing(jobs, reserved, now, until, NONE):
            if self._are_of_a_need(jobs):
                self._choices.place(jobs.tolist(), may_evict=True)
            elif self._problem.jobs.group[jobs[0]] != NONE:
                self._gangs.place(jobs.tolist(), may_evict=True)
            else:
                self._ranking.restrict(None)
                placed = self._preemption.put_by_evicting(jobs[0])
                self._end_trial(placed)
        self._end[victims] = ends
        self.calendar.recount()
        started = bool((state.machines[jobs] != NONE).any())
        self._has_evicted |= started
        return started

    def undo_idle_evictions(self) -> None:
        if self._has_evicted:
            undo_idle_evictions(self._state)
            self.calendar.recount()
        self._has_evicted = False

    def reserve(
        self, jobs: Ints, now: float, *, may_evict: bool, usual: BookedRoom | None = None
    ) -> BookedRoom | None:
        """Reserve the earliest room that is found; or None if no job's end makes any.

        A job gets it in the shape that has room first. A service gets none. The `usual` room is
        taken if it still holds, and is no later.
        """
        problem, shapes = self._problem, [jobs]
        if self._are_of_a_need(jobs):
            if problem.choices.needs.is_service[problem.need[jobs[0]]]:
                return None
            options = problem.jobs.option[jobs]
            shapes = [jobs[options == option] for option in np.unique(options)]
        found = filter(None, (self._first_room(each, now, may_evict) for each in shapes))
        earliest = min(found, key=lambda room: room.begin, default=None)
        if earliest is None:
            return None
        if usual and usual.begin <= earliest.begin and self.renew(usual):
            return usual
        return self._book(self._where_jobs_end_first(earliest, now) or earliest)

    def _where_jobs_end_first(self, room: BookedRoom, now: float) -> BookedRoom | None:
        """Room at the same time, on those of the machines on which running jobs make it first."""
        if self._unbooked is None:
            return None
        begin, spots, viewer = room
        jobs, count = np.array([spot[0] for spot in spots]), len({spot[1] for spot in spots})
        ready = self._ready(jobs[0], jobs, begin, viewer)
        freed = self._unbooked.first_room(jobs[0], np.full(len(ready), float(now)), 0.0, viewer)
        hosts = np.flatnonzero(ready <= begin)
        late = hosts[freed[hosts] > np.sort(freed[hosts])[:count].max(initial=now)]
        found = self._try(jobs, begin, ready, viewer, barred=late) if len(late) else None
        return found if found and len(found.spots) == len(spots) else None

    def _are_of_a_need(self, jobs: Ints) -> bool:
        return bool(self._problem.party[jobs[0]] >= len(self._problem.groups))

    def _first_room(self, jobs: Ints, now: float, may_evict: bool) -> BookedRoom | None:
        job = int(jobs[0])
        examples = one_of_each_shape(self._problem, jobs)
        for viewer in (job, NONE) if may_evict else (NONE,):
            ready = np.min([self._ready(each, jobs, now, viewer) for each in examples], 0)
            earliest = self._earliest(jobs if len(examples) == 1 else jobs[:1], ready)
            if earliest == math.inf:
                return None
            found = self._try(jobs, earliest, ready, viewer)
            if found and earliest > now:
                return found
            if not found:
                return self._search(jobs, earliest, ready, viewer)
            # It seems to fit now but did not start, so those evictions are not allowed after all.
        return None

    def _ready(self, job: int, party: Ints, now: float, viewer: int) -> Floats:
        """Per machine, the first time from which it is open and has room for long enough."""
        since, span = np.full(self._problem.machine_count, now, float), self._duration[party].max()
        while True:
            ready = self.calendar.first_room(job, since, span, viewer)
            if not len(self._closures):
                return ready
            if np.array_equal(since := self._closures.put_off(party, ready, span), ready):
                return ready

    def renew(self, reservation: BookedRoom) -> bool:
        """Book an earlier reservation again, if it still holds."""
        state, (begin, spots, viewer) = self._state, reservation
        jobs = np.array([job for job, _, _ in spots])
        until = begin + self._duration[jobs].max()
        machines = np.array(list({machine for _, machine, _ in spots}))
        with self._showing(jobs, machines, begin, until, viewer):
            holds = all(state.put_at(*spot) for spot in spots) and state.legal()
            state.undo()
        if holds:
            self._book(reservation)
        return holds

    def _book(self, reservation: BookedRoom) -> BookedRoom:
        for job, machine, slots in reservation.spots:
            self._end[job] = reservation.begin + self._duration[job]
            self.calendar.reserve(job, machine, slots, reservation.begin)
        return reservation

    def _earliest(self, jobs: Ints, ready: Floats) -> float:
        """No earlier than when enough machines of one domain have room, for alike members."""
        group = self._problem.jobs.group[jobs[0]]
        if len(jobs) == 1 or (missing := self._state.groups.missing(group)) <= 1:
            return float(ready.min(initial=math.inf))
        copies = self._empty.copies_by_machine(self._problem.jobs.shape[jobs[0]])
        seats = np.minimum(copies, self._state.groups.seats_by_machine(group)).max(initial=0)
        others = (missing - 1) // max(int(seats), 1)
        domains = shared_domains(self._problem, group)
        order = np.lexsort((ready, domains))
        enough = domains[order[others:]] == domains[order[: max(len(order) - others, 0)]]
        return float(ready[order[others:]][enough].min(initial=math.inf))

    def _search(self, jobs: Ints, after: float, ready: Floats, viewer: int) -> BookedRoom | None:
        """Try later and later ends, in strides that double, and then halve back."""
        ends = np.append(self.calendar.ends(), self._closures.end)
        times = np.unique(ends[(ends > after) & (ends < math.inf)]).tolist()
        found: dict[int, BookedRoom | None] = {}

        def works(at: int) -> bool:
            found[at] = self._try(jobs, times[at], ready, viewer)
            return found[at] is not None

        low, high = 0, 0
        while low < len(times) and not works(high):
            low, high = high + 1, min(2 * high + 2, len(times) - 1)
        first_that_works = bisect_left(range(len(times)), True, low, max(low, high), key=works)
        return found.get(first_that_works)

    def _try(
        self, jobs: Ints, begin: float, ready: Floats, viewer: int, barred: Ints = _NO_MACHINES
    ) -> BookedRoom | None:
        state, until = self._state, begin + self._duration[jobs].max()
        shown: Bools = (ready <= begin) | (self.calendar.reserved_counts > 0)
        free_now = state.rooms.gpu_by_machine()
        with self._showing(jobs, shown.nonzero()[0], begin, until, viewer, barred):
            if len(jobs) > 1:
                self._gangs.place(jobs.tolist(), may_evict=False)
            elif self._unbooked:
                self._place_one(int(jobs[0]), lambda _, scores: scores.argmin())
            else:
                self._place_one(int(jobs[0]), lambda hosts, _: free_now[hosts].argmin())
            placed = jobs[state.machines[jobs] != NONE].tolist()
            for job in placed:
                self.calendar.take_busiest_slots(job)
            spots = [(job, int(state.machines[job]), state.slots_of(job)) for job in placed]
            for job in placed:
                state.lift(job)
            state.commit()
        return BookedRoom(begin, spots, viewer) if spots else None

    def _place(self, jobs: Ints, now: float, until: float) -> None:
        def best(hosts: Ints, scores: Floats) -> np.intp:
            if len(hosts) == 1:
                return scores.argmin()
            # Jobs that end together free whole machines.
            last = self.calendar.last_ends(hosts, now)
            outlasts = (until - last).clip(0) / (until - now)
            return np.lexsort((last, scores + self._alignment * outlasts))[0]

        if self._are_of_a_need(jobs):
            self._choices.place(jobs.tolist(), may_evict=False)
        elif len(jobs) > 1:
            self._gangs.place(jobs.tolist(), may_evict=False)
        elif self._alignment and now < until < math.inf:
            self._place_one(int(jobs[0]), best)
        else:
            self._ranking.restrict(None)
            self._end_trial(self._ranking.put_best(jobs[0], True))

    def _place_one(self, job: int, choose: Callable[[Ints, Floats], np.intp]) -> None:
        ranking = self._ranking
        scores = ranking.scores_by_machine(job)
        if len(hosts := (scores < np.inf).nonzero()[0]):
            at = choose(hosts, scores[hosts])
            ranking.put_on(job, hosts[at])
            self._end_trial(True)

    def _end_trial(self, placed: bool) -> None:
        if placed and self._state.legal():
            self._state.commit()
        else:
            self._state.undo()

    @contextmanager
    def _showing(
        self,
        jobs: Ints,
        machines: Ints,
        begin: float,
        end: float,
        viewer: int,
        barred: Ints = _NO_MACHINES,
    ) -> Iterator[None]:
        """Those that are closed to the jobs, or `barred`, are shown too."""
        is_closed, closed = self._none_closed, barred
        if len(self._closures):
            closed = np.append(closed, self._closures.closed(jobs, begin, end))
        if len(closed):
            is_closed, machines = is_closed.copy(), np.union1d(machines, closed)
            is_closed[closed] = True
        self.calendar.show(machines, is_closed, begin, end, viewer)
        yield
        self.calendar.restore()
