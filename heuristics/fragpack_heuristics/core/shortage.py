"""What a shape lacks: on one machine, and on the machine where it comes nearest to fitting."""

from collections.abc import Sequence

import cython

if not cython.compiled:
    from fragpack_heuristics.core.native import NONE, Bool, Float, Int, Void
    from fragpack_heuristics.core.rooms import Rooms


@cython.final
@cython.cclass
class Shortage:
    """A shape's needs are tried in order: 0 is its GPU, and 1 + n is resource n."""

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

    @cython.ccall
    @cython.nogil
    def unmet_need(self, shape: Int, row: Int) -> Int:
        """The first one, or NONE."""
        if self.rooms.usable_slots(shape, row) < self.rooms.slot_count[shape]:
            return 0
        for resource in range(self.rooms.first_slot):
            if self.rooms.room[row, resource] < self.rooms.demand[shape, resource]:
                return 1 + resource
        return NONE

    def unmet_need_on(self, shape: Int, row: Int, slots: Sequence[int]) -> int:
        """As `unmet_need`, on these distinct slots of the machine."""
        for slot in slots:
            if self.rooms.free_units(row, slot) < self.rooms.units[shape, self.rooms.kind[row]]:
                return 0
        return self.unmet_need(shape, row)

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
        first: Int = self.rooms.edge_start[self.rooms.restriction[shape]]
        last: Int = self.rooms.edge_start[self.rooms.restriction[shape] + 1]
        for edge in range(first, first + 1 if anywhere else last, 2):
            low: Int = 0 if anywhere else self.rooms.profile_start[self.rooms.edges[edge]]
            high: Int = self.rooms.machine_count
            if not anywhere:
                high = self.rooms.profile_start[self.rooms.edges[edge + 1]]
            for at in range(low, high):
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
        need: Int = self.unmet_need(shape, machine)
        if need == NONE:
            return True
        if need > self.need:
            self.need, self.most = need, 0
        if need and need == self.need:
            self.most = max(self.most, self.rooms.room[machine, need - 1])
        return False

    @cython.cfunc
    @cython.nogil
    def _sum(self, shape: Int, machine: Int) -> Void:
        self.machines += 1
        if self.need:
            self.in_all += self.rooms.room[machine, self.need - 1]
            return
        free: Float = self.rooms.free_gpu(machine)
        if free:
            usable: Int = self.rooms.usable_slots(shape, machine)
            self.most = max(self.most, usable)
            self.usable_slots += usable
            self.largest_slot = max(self.largest_slot, self.rooms.largest_free(machine))
            self.pooled_slots += free / self.rooms.units[shape, self.rooms.kind[machine]]
            self.in_all += free
