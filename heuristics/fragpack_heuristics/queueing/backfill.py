"""Serving a queue in order: a job starts if it delays no reservation, or else may get one."""

import math
from collections import Counter
from collections.abc import Callable

import numpy as np

from fragpack_heuristics.arrays import NONE, Bools, Ints, first_places, group_rows
from fragpack_heuristics.core import State, Vacancies
from fragpack_heuristics.parameters import QueueParameters
from fragpack_heuristics.queueing.disciplines import Discipline
from fragpack_heuristics.queueing.jobs import Lifetimes, job_kinds
from fragpack_heuristics.queueing.reservations import BookedRoom, Booking


class Backfill:
    """Decides one moment after another. All running jobs must be jobs of the state's problem."""

    def __init__(
        self,
        discipline: Discipline,
        state: State,
        lifetimes: Lifetimes,
        parameters: QueueParameters,
    ) -> None:
        self._lifetimes, self._parameters = lifetimes, parameters
        self._discipline = discipline
        self._gang = self._discipline.gang
        self._kind = job_kinds(state.problem, lifetimes.closures)
        self._array = self._kind
        if discipline.array_reservations:
            self._array = group_rows(self._kind, lifetimes.arrival, discipline.duration)[0]
        self._end = np.full(len(self._gang), math.inf)
        self._seen, self._hopeless = np.zeros((2, len(self._gang)), bool)
        self._reserving_all, self._is_first_decision = False, True
        self._promised: dict[float, int] = {}
        """Per rank, the job whose reservation is first."""
        self.reservations: dict[int, BookedRoom] = {}
        """Those of the last decision, by their first job."""
        self.use(state)

    def use(self, state: State) -> None:
        """Go on with this state, after changes other than jobs that end."""
        self.state, discipline = state, self._discipline
        self._booking = Booking(state, discipline, self._lifetimes, self._end)
        self._vacancies = Vacancies(self._booking.calendar, self._kind)
        self._running = running = np.flatnonzero(state.machines != NONE)
        self._end[running] = self._lifetimes.start[running] + self._lifetimes.duration[running]
        self._meet(running)
        self._hopeless[:], self.reservations = False, {}

    def decide(
        self,
        queue: Ints,
        now: float,
        should_stop: Callable[[], bool] = lambda: False,
        *,
        reserving_all: bool = False,
    ) -> bool:
        """Place those of the queue that start now; its order settles ties. False if stopped.

        Unless `reserving_all`, a reservation that would hold no job of the queue back is not made.
        """
        follows_plan = self._discipline.follows_plan
        self._reserving_all = reserving_all or (follows_plan and self._is_first_decision)
        self._is_first_decision = False
        self._follow_the_clock(now)
        self._meet(queue := queue[self.state.wanted(queue)])
        if len(queue) == 1 and self._starts_alone(queue, now):
            return True
        queue, needs_room = self._ordered(queue, now)
        optional = self._running[self.state.optional_jobs[self._running]]
        evicts = self._lifetimes.rank[queue] > self._lifetimes.rank[optional].min(initial=math.inf)
        kept, self.reservations = self.reservations, {}
        finished = self._serve(queue, now, needs_room, evicts, kept, should_stop)
        self.reservations = kept | self.reservations if follows_plan else self.reservations or kept
        self._booking.calendar.cancel_all()
        self._booking.undo_idle_evictions()
        if (self.state.machines[optional] == NONE).any():
            self._hopeless[:] = False
        self._running = np.append(self._running, queue[self.state.machines[queue] != NONE])
        return finished

    def _starts_alone(self, queue: Ints, now: float) -> bool:
        """Most of the time, one job comes to an empty queue and finds room."""
        if self.reservations or self._promised:
            return False
        if started := self._booking.start(queue, now, may_evict=False):
            self._running = np.append(self._running, queue)
        return started

    def _serve(
        self,
        queue: Ints,
        now: float,
        needs_room: Bools,
        evicts: Bools,
        kept: dict[int, BookedRoom],
        should_stop: Callable[[], bool],
    ) -> bool:
        """Walk down the queue, past the jobs that can neither start nor be given a reservation."""
        duration, most = self._discipline.duration, self._discipline.reservations
        untried, fits = np.ones((2, len(queue)), bool)
        may_evict = evicts.copy()
        needs_room &= most > 0
        reserved, heads, asked = 0, self._heads(queue), Counter[int]()
        # These two only advance, so a long queue is gone through only once.
        first_to_fit = first_to_evict = 0
        self._vacancies.survey(queue)
        while not should_stop():
            first_to_fit += self._vacancies.first(
                queue[first_to_fit:], fits[first_to_fit:], now, self._lifetimes.duration
            )
            first_to_evict += _first(may_evict[first_to_evict:])
            first_to_start = min(first_to_fit, first_to_evict)
            # Once the reservations are used up, there are as many again for the heads of ranks.
            waiting_heads = [at for at in heads if needs_room[at]] if reserved < 2 * most else []
            to_reserve = [_first(needs_room)] if reserved < most else waiting_heads
            at = min([first_to_start, *to_reserve])
            owes_promise = not all(self._has_promise(queue[head]) for head in waiting_heads)
            none_can_start = first_to_start == len(queue)
            if at == len(queue) or (none_can_start and not (owes_promise or self._reserving_all)):
                return True
            job = queue[at]
            places = [at] if self._gang[job] == NONE else self._gang[queue] == self._gang[job]
            jobs = queue[places]
            may_start = at == first_to_start or self._some_may_start(jobs, fits[places], now)
            untried[places] = fits[places] = may_evict[places] = False
            if not may_start:
                needs_room[places] = False
                reserved += self._reserve(jobs, now, evicts[at], kept)
                asked[array := self._array[job]] += 1
                if asked[array] == self._discipline.array_reservations:
                    needs_room &= self._array[queue] != array
                if job not in self.reservations:
                    heads = self._advanced(queue, heads)
                elif at in heads:
                    self._promised.setdefault(self._lifetimes.rank[job], job)
            elif self._start(jobs, now, evicts[at], kept):
                needs_room[places] = False
                self._forget_promise(jobs)
                heads = self._advanced(queue, heads)
                if evicts[at]:  # That may have freed more than it took.
                    self._vacancies.survey(queue)
                    fits[at:], first_to_fit = untried[at:], min(first_to_fit, at)
            else:
                # The cluster only fills meanwhile, so its like cannot run any longer either.
                others = (self._kind[queue] != self._kind[job]) | (duration[queue] < duration[job])
                fits, may_evict = fits & others, may_evict & others
        return False

    def _start(self, jobs: Ints, now: float, may_evict: bool, kept: dict[int, BookedRoom]) -> bool:
        if not self._discipline.follows_plan:
            return self._booking.start(jobs, now, may_evict=may_evict)
        booked = kept.get(job := int(jobs[0]))
        is_due = booked and booked.begin <= now and self._booking.start_on(booked, jobs, now)
        if started := is_due or self._booking.start(jobs, now, may_evict=may_evict):
            kept.pop(job, None)
        return started

    def _some_may_start(self, jobs: Ints, fits: Bools, now: float) -> bool:
        """A group is served at its first member, but others may be able to start without it."""
        duration = self._lifetimes.duration
        return len(jobs) > 1 and self._vacancies.first(jobs, fits, now, duration) < len(jobs)

    def _heads(self, queue: Ints) -> list[int]:
        """The place of each rank's first job that still waits, which is owed the promise."""
        if not self._discipline.promises:
            return []
        places = np.flatnonzero(self.state.wanted(queue) & ~self._hopeless[queue])
        ranks = self._lifetimes.rank[queue[places]]
        return [*places[:1].tolist(), *places[1:][ranks[1:] != ranks[:-1]].tolist()]

    def _advanced(self, queue: Ints, heads: list[int]) -> list[int]:
        """`_heads` again, found from the old ones."""
        state, rank, found = self.state, self._lifetimes.rank, []
        machines = state.machines
        for head in heads:
            for at in range(head, len(queue)):
                if rank[job := queue[at]] != rank[queue[head]]:
                    break
                if machines[job] == NONE and not (self._hopeless[job] or state.is_passed_over(job)):
                    found.append(at)
                    break
        return found

    def _has_promise(self, job: int) -> bool:
        """Whether its rank's promise is given."""
        return self._lifetimes.rank[job] in self._promised

    def _reserve(
        self, jobs: Ints, now: float, may_evict: bool, kept: dict[int, BookedRoom]
    ) -> bool:
        """Return whether this used up one of the reservations."""
        job = int(jobs[0])
        reservation = kept.pop(job, None)
        if not (
            self._discipline.reserves_quota or may_evict
        ) and self.state.is_over_limits_everywhere(job):
            return False
        if reservation and reservation.begin <= now:
            reservation = None
        if self._discipline.follows_plan:
            reservation = self._booking.reserve(jobs, now, may_evict=may_evict, usual=reservation)
        elif not (reservation and self._booking.renew(reservation)):
            reservation = self._booking.reserve(jobs, now, may_evict=may_evict)
        if reservation is None:
            # Only the jobs that never end are in its way, be they running or reserved.
            ahead = [other for each in self.reservations.values() for other, _, _ in each.spots]
            self._hopeless[jobs] = bool((self._end[ahead] < math.inf).all())
            self._forget_promise(jobs)
            return not self._hopeless[job]
        self.reservations[job] = reservation
        return True

    def _forget_promise(self, jobs: Ints) -> None:
        if self._promised.get(rank := self._lifetimes.rank[jobs[0]]) in jobs.tolist():
            del self._promised[rank]

    def _ordered(self, queue: Ints, now: float) -> tuple[Ints, Bools]:
        """The queue in order, and who should get a reservation if it cannot start.

        In each rank the promised job leads, and then the overdue job that has waited longest.
        """
        lifetimes, discipline = self._lifetimes, self._discipline
        rank, leads = lifetimes.rank[queue], np.zeros(len(queue))
        late = np.flatnonzero(discipline.overdue(queue, now) & ~self._hopeless[queue])
        if len(late):
            late = late[lifetimes.arrival[queue[late]].argsort(kind="stable")]
            leads[late[first_places(rank[late])]] = 1
        for own_rank, job in list(self._promised.items()):
            found = queue == job
            leads[found] = 2
            if not found.any():
                del self._promised[own_rank]
        order = np.lexsort((*discipline.keys(queue, now), -leads, -rank))
        needs_room = (discipline.needs_reservation(queue, now) | (leads > 0)) & ~self._hopeless[
            queue
        ]
        return queue[order], needs_room[order]

    def _meet(self, jobs: Ints) -> None:
        if len(new := jobs[~self._seen[jobs]]):
            self._seen[new] = True
            self._discipline.meet(new)
            self._reconsider_groups(new)

    def _follow_the_clock(self, now: float) -> None:
        """A job that overruns its estimate keeps its room, and is expected to run a while more."""
        stays = self.state.machines[self._running] != NONE
        if not stays.all():
            gone, self._running = self._running[~stays], self._running[stays]
            self._reconsider_groups(gone)
            if (self._end[gone] > now).any():
                self.reservations = {}
        if len(late := self._running[self._end[self._running] <= now]):
            more = self._parameters.overrun_share * (now - self._lifetimes.start[late])
            self._end[late] = np.maximum(now + more, math.nextafter(now, math.inf))

    def _reconsider_groups(self, jobs: Ints) -> None:
        """A group's other members may have room once one of them comes or goes."""
        problem = self.state.problem
        for group in set(problem.jobs.group[jobs].tolist()) - {NONE}:
            self._hopeless[problem.members_of(group)] = False


def _first(flags: Bools) -> int:
    """The place of the first that is set, or else their number."""
    at = int(flags.argmax()) if len(flags) else 0
    return at if len(flags) and flags[at] else len(flags)
