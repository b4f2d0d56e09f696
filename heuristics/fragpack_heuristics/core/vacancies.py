"""Which jobs of a long queue could start now, so that the others cost nothing to try."""

import cython
import numpy as np

from fragpack_heuristics.arrays import Ints
from fragpack_heuristics.rules import Spread

if not cython.compiled:
    from fragpack_heuristics.core.calendars import Calendar
    from fragpack_heuristics.core.native import (
        NONE,
        Bool,
        BoolArray,
        Float,
        FloatArray,
        FrozenIntArray,
        Int,
        IntArray,
        Void,
    )
    from fragpack_heuristics.core.rooms import UNLIMITED, Rooms
    from fragpack_heuristics.core.state import State


@cython.final
@cython.cclass
class Vacancies:
    """The machines on which some queued shape fits. A job that they rule out cannot start."""

    state: State
    rooms: Rooms
    calendar: Calendar
    vacant: IntArray
    """By profile, so that those of one GPU kind are adjacent."""
    vacant_count: Int
    is_vacant: BoolArray
    surveys: Int
    surveyed_at: Int
    last_survey: IntArray
    """Per shape, the last in which it was queued."""
    first_fit: IntArray
    """Per shape, a place in `vacant` before which it fits nowhere."""
    shapes: IntArray
    alike: BoolArray
    """Per group, whether its members have one shape and the same limits."""
    together: IntArray
    """Per group, the scope in one domain of which all its members must be, or NONE."""
    seats_in: IntArray
    kind: IntArray
    too_long: FloatArray
    """Per kind of job, the least duration that is known not to fit; or negative."""
    met_reservation: Bool

    def __init__(self, calendar: Calendar, kind: Ints) -> None:
        """Of two jobs of one `kind`, each fits wherever the other does."""
        self.kind, self.too_long = kind, np.zeros(len(kind))
        self.calendar, self.state, self.rooms = calendar, calendar.state, calendar.rooms
        problem, groups = self.state.problem, self.state.problem.groups
        self.vacant, self.seats_in = np.zeros((2, problem.machine_count), np.int64)
        self.is_vacant = np.zeros(problem.machine_count, bool)
        self.last_survey, self.first_fit, self.shapes = np.full((3, len(problem.shapes)), NONE)
        self.vacant_count = self.surveys = self.surveyed_at = 0
        members, start = problem.members
        first = members[start[problem.jobs.group[members]]]
        odd = problem.jobs.shape[members] != problem.jobs.shape[first]
        odd |= problem.jobs.limit_set[members] != problem.jobs.limit_set[first]
        self.alike = np.bincount(problem.jobs.group[members], odd, len(groups)) == 0
        together = np.full(len(groups), NONE)
        for rule in (Spread.SAME_GPU_TYPE, Spread.SAME_LABEL):
            spreads = np.flatnonzero(groups.kind == rule)
            together[groups.owner[spreads]] = groups.scope[spreads]
        self.together = together

    def survey(self, queue: FrozenIntArray) -> None:
        """Call this whenever room may have come free. It looks only at what has changed."""
        self.surveys += 1
        new: Int = 0
        count: Int = 0
        for at in range(queue.shape[0]):
            shape = self.state.shape[queue[at]]
            self.too_long[self.kind[queue[at]]] = -1.0
            if self.last_survey[shape] != self.surveys:
                self.shapes[count] = shape
                if self.last_survey[shape] != self.surveys - 1:
                    self.shapes[count], self.shapes[new] = self.shapes[new], shape
                    new += 1
                self.last_survey[shape], self.first_fit[shape] = self.surveys, 0
                count += 1
        self.vacant_count = 0
        for at in range(self.rooms.machine_count):
            machine = self.rooms.by_profile[at]
            unknown = self.is_vacant[machine] or self.state.changed_at[machine] > self.surveyed_at
            self.is_vacant[machine] = self._takes_any(machine, count if unknown else new)
            if self.is_vacant[machine]:
                self.vacant[self.vacant_count] = machine
                self.vacant_count += 1
        self.surveyed_at = self.state.clock

    def rule_out(self, queue: FrozenIntArray, possible: BoolArray) -> None:
        """While nothing is reserved, clear `possible` for each job that would have to evict."""
        for at in range(queue.shape[0]):
            possible[at] = possible[at] and self._may_run(queue[at], 0.0, 0.0)

    def first(
        self, queue: FrozenIntArray, possible: BoolArray, now: Float, duration: FloatArray
    ) -> int:
        """As `rule_out`, with reservations, up to the first job that may start: its place."""
        for at in range(queue.shape[0]):
            job = queue[at]
            if possible[at] and self._may_run(job, now, duration[job]):
                return at
            possible[at] = False
        return queue.shape[0]

    @cython.cfunc
    @cython.nogil
    def _takes_any(self, machine: Int, count: Int) -> Bool:
        for at in range(count):
            shape = self.shapes[at]
            if self.rooms.fits(shape, machine) and self.rooms.eligible(shape, machine):
                return True
        return False

    @cython.cfunc
    @cython.nogil
    def _may_run(self, job: Int, now: Float, duration: Float) -> Bool:
        """The cluster only fills between surveys, so a refusal holds for the job's like."""
        if 0 <= self.too_long[self.kind[job]] <= duration:
            return False
        self.met_reservation = False
        if self._may_start(job, now, now + duration):
            return True
        self.too_long[self.kind[job]] = duration if self.met_reservation else 0.0
        return False

    @cython.cfunc
    @cython.nogil
    def _may_start(self, job: Int, begin: Float, end: Float) -> Bool:
        """Whether there are seats for the job, and for as many more as its gang needs."""
        shape, group = self.state.shape[job], self.state.group[job]
        needed: Int = 1
        scope: Int = NONE
        if group != NONE and self.alike[group]:
            needed, scope = max(self.state.groups.missing(group), 1), self.together[group]
            self._empty_domains(scope)
        kind: Int = NONE
        allowed: Int = 0
        closed: Bool = False
        within_limits: Int = 0
        most_together: Int = needed if scope == NONE else 0
        for at in range(self._first_fit(shape), self.vacant_count):
            machine = self.vacant[at]
            if self.rooms.kind[machine] != kind:
                kind = self.rooms.kind[machine]
                allowed = self._allowed_by_limits(job, machine, begin, end)
                closed = not allowed
            if closed or not self.rooms.fits(shape, machine):
                continue
            seats = min(self._seats(job, machine, begin, end), needed)
            within_limits += min(seats, allowed)
            allowed = max(allowed - seats, 0)
            if seats and scope != NONE:
                domain = self.state.groups.domain[scope, machine]
                self.seats_in[domain] += seats
                most_together = max(most_together, self.seats_in[domain])
            if min(within_limits, most_together) >= needed:
                return True
        return False

    @cython.cfunc
    @cython.nogil
    def _first_fit(self, shape: Int) -> Int:
        at: Int = self.first_fit[shape]
        while at < self.vacant_count and not self.rooms.fits(shape, self.vacant[at]):
            at += 1
        self.first_fit[shape] = at
        return at

    @cython.cfunc
    @cython.nogil
    def _seats(self, job: Int, machine: Int, begin: Float, end: Float) -> Int:
        shape, group = self.state.shape[job], self.state.group[job]
        if not self.rooms.eligible(shape, machine):
            return 0
        reserved: Bool = self.calendar.reserved_on.size[machine] > 0
        if reserved and not self.calendar.has_room(shape, machine, begin, end, NONE):
            self.met_reservation = True
            return 0
        if group == NONE:
            return 1
        return min(
            self.rooms.copies(shape, machine, False), self.state.groups.seats(group, machine)
        )

    @cython.cfunc
    @cython.nogil
    def _empty_domains(self, scope: Int) -> Void:
        for at in range(self.vacant_count if scope != NONE else 0):
            self.seats_in[max(self.state.groups.domain[scope, self.vacant[at]], 0)] = 0

    @cython.cfunc
    @cython.nogil
    def _allowed_by_limits(self, job: Int, machine: Int, begin: Float, end: Float) -> Int:
        """How many such jobs the limits let onto machines of this one's GPU kind."""
        most: Int = UNLIMITED
        limit_set: Int = self.state.limit_set[job]
        for at in range(self.state.limits.start[limit_set], self.state.limits.start[limit_set + 1]):
            limit = self.state.limits.listed[at]
            amount = self.state.limits.amount(limit, self.state.shape[job], machine, False)
            if amount:
                reserved = self.calendar.held_back(limit, begin, end)
                self.met_reservation |= reserved > 0
                left = max(self.state.limits.available(limit) - reserved, 0)
                left += self.state.limits.own_reserves(limit_set, limit, machine)
                most = min(most, left // amount)
        return most
