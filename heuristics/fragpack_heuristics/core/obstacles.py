"""Why not? The one walk through the rules, and what a shape lacks where it has no room."""

from collections.abc import Sequence
from enum import IntEnum

import cython
import numpy as np

if not cython.compiled:
    from fragpack_heuristics.core.native import NONE, Bool, Float, Int, IntArray, Void
    from fragpack_heuristics.core.rooms import FIRST_RESOURCE_NEED, GPU_NEED, Rooms
    from fragpack_heuristics.core.state import State


class Barrier(IntEnum):
    """What can keep a job off a machine that it is eligible for, in the order of the walk."""

    ROOM = 0
    GROUP = 1
    QUOTA = 2
    PASSED = 3


ROOM_BARRIER = cython.declare(Int, Barrier.ROOM)
GROUP_BARRIER = cython.declare(Int, Barrier.GROUP)
QUOTA_BARRIER = cython.declare(Int, Barrier.QUOTA)
NO_BARRIER = cython.declare(Int, Barrier.PASSED)


@cython.final
@cython.cclass
class RuleWalk:
    """Tries the rules in order, for a job that is on no machine."""

    state: State
    quota_state: State
    culprit = cython.declare(Int, visibility="readonly")
    """Of the last barrier: the unmet need of `Rooms`, the spread or the limit."""
    # Of the last survey: the machines at the furthest barrier, and one of their commonest GPU kind.
    stopped = cython.declare(Int, visibility="readonly")
    example = cython.declare(Int, visibility="readonly")
    stopped_by_kind: IntArray
    example_by_kind: IntArray

    def __init__(self, state: State, quota_state: State | None = None) -> None:
        """Quotas may be taken from another state, to ask what they alone would keep out."""
        self.state, self.quota_state = state, quota_state or state
        kinds = len(state.problem.machines.one_of_each_kind)
        self.stopped_by_kind, self.example_by_kind = np.zeros((2, kinds), np.int64)

    def on_machine(self, job: Int, machine: Int, slots: Sequence[int] | None = None) -> Barrier:
        """The first barrier on these distinct slots, or on whichever the machine has."""
        if slots is not None:
            self.state.rooms.choose(slots)
            if not self.state.rooms.chosen_suffice(self.state.shape[job], machine):
                self.culprit = GPU_NEED
                return Barrier.ROOM
        return Barrier(self._first_barrier(job, machine))

    def survey(self, job: Int) -> Barrier:
        """The furthest that the job gets on any machine that it is eligible for."""
        furthest: Int = self._survey(job)
        if ROOM_BARRIER < furthest < NO_BARRIER:
            counts = np.asarray(self.stopped_by_kind)
            self.stopped, self.example = counts.sum(), self.example_by_kind[counts.argmax()]
            self._first_barrier(job, self.example)
        return Barrier(furthest)

    @cython.cfunc
    @cython.nogil
    def _first_barrier(self, job: Int, machine: Int) -> Int:
        self.culprit = self.state.rooms.unmet_need(self.state.shape[job], machine)
        if self.culprit != NONE:
            return ROOM_BARRIER
        if self.state.group[job] != NONE:
            self.culprit = self.state.groups.closing_spread(self.state.group[job], machine)
        if self.culprit != NONE:
            return GROUP_BARRIER
        self.culprit = self.quota_state.closing_limit(job, machine)
        return NO_BARRIER if self.culprit == NONE else QUOTA_BARRIER

    @cython.cfunc
    @cython.nogil
    def _survey(self, job: Int) -> Int:
        furthest: Int = ROOM_BARRIER
        restriction: Int = self.state.rooms.restriction[self.state.shape[job]]
        for span in range(self.state.rooms.span_count(restriction)):
            first = self.state.rooms.span_start(restriction, span)
            for at in range(first, self.state.rooms.span_end(restriction, span)):
                machine = self.state.rooms.by_profile[at]
                barrier = self._first_barrier(job, machine)
                if barrier == NO_BARRIER:
                    return barrier
                if barrier > furthest:
                    furthest = barrier
                    self.stopped_by_kind[:] = 0
                if barrier == furthest:
                    self.stopped_by_kind[self.state.rooms.kind[machine]] += 1
                    self.example_by_kind[self.state.rooms.kind[machine]] = machine
        return furthest


@cython.final
@cython.cclass
class Shortage:
    """Measures what a shape lacks on the machines where it comes nearest to fitting."""

    rooms: Rooms
    # Of the last survey. `need` is the furthest that any machine gets, or NONE without machines.
    machines = cython.declare(Int, visibility="readonly")
    need = cython.declare(Int, visibility="readonly")
    most = cython.declare(Int, visibility="readonly")
    """Of that need, on the machines that get so far: usable slots, or free units."""
    largest_slot = cython.declare(Int, visibility="readonly")
    usable_slots = cython.declare(Int, visibility="readonly")
    pooled_slots = cython.declare(Float, visibility="readonly")
    """The usable slots if all free GPU were one piece."""
    in_all = cython.declare(Float, visibility="readonly")
    """The free units of that need on all the machines."""

    def __init__(self, rooms: Rooms) -> None:
        self.rooms = rooms

    def survey(self, shape: Int, anywhere: Bool = False) -> bool:
        """Look at the eligible machines, or at all where it has a size. Return whether it fits."""
        self.machines, self.need, self.most = 0, NONE, 0
        self.largest_slot, self.usable_slots, self.pooled_slots, self.in_all = 0, 0, 0.0, 0.0
        if self._visit(shape, anywhere, False):
            return True
        self._visit(shape, anywhere, True)
        return False

    @cython.cfunc
    @cython.nogil
    def _visit(self, shape: Int, anywhere: Bool, summing: Bool) -> Bool:
        restriction: Int = self.rooms.restriction[shape]
        for span in range(1 if anywhere else self.rooms.span_count(restriction)):
            first = 0 if anywhere else self.rooms.span_start(restriction, span)
            end = self.rooms.machine_count if anywhere else self.rooms.span_end(restriction, span)
            for at in range(first, end):
                machine = self.rooms.by_profile[at]
                if self.rooms.slot_count[shape] and not self.rooms.gpu_taken(shape, machine):
                    continue
                if summing:
                    self._sum(shape, machine)
                elif self._compare(shape, machine):
                    return True
        return False

    @cython.cfunc
    @cython.nogil
    def _compare(self, shape: Int, machine: Int) -> Bool:
        need: Int = self.rooms.unmet_need(shape, machine)
        if need == NONE:
            return True
        if need > self.need:
            self.need, self.most = need, 0
        if need != GPU_NEED and need == self.need:
            free = self.rooms.free_resource(machine, need - FIRST_RESOURCE_NEED)
            self.most = max(self.most, free)
        return False

    @cython.cfunc
    @cython.nogil
    def _sum(self, shape: Int, machine: Int) -> Void:
        self.machines += 1
        if self.need != GPU_NEED:
            self.in_all += self.rooms.free_resource(machine, self.need - FIRST_RESOURCE_NEED)
            return
        free: Float = self.rooms.free_gpu(machine)
        if free:
            usable: Int = self.rooms.usable_slots(shape, machine)
            self.most = max(self.most, usable)
            self.usable_slots += usable
            self.largest_slot = max(self.largest_slot, self.rooms.largest_free(machine))
            self.pooled_slots += free / self.rooms.share(shape, machine)
            self.in_all += free
