"""What one machine could hand to another: nothing, one of its jobs, or two."""

import cython
import numpy as np

from fragpack_heuristics.arrays import Bools, Floats, Ints
from fragpack_heuristics.parameters import MOST_JOBS_WALKED, MOST_PAIRS

if not cython.compiled:
    from fragpack_heuristics.core.containers import Bag
    from fragpack_heuristics.core.draws import JOBS_WALKED
    from fragpack_heuristics.core.native import (
        NONE,
        Bool,
        BoolArray,
        FloatArray,
        FloatTable,
        Int,
        IntArray,
        IntTable,
        Void,
    )
    from fragpack_heuristics.core.randomness import Random
    from fragpack_heuristics.core.rooms import Rooms
    from fragpack_heuristics.core.state import State


@cython.final
@cython.cclass
class Mobility:
    """Where each job may go in a search through overfull machines."""

    state: State
    outside: Int
    pinned: BoolArray
    loss: FloatArray
    """Per job, what leaving it out costs; 0 for one that may not go in or out."""
    waiting: Bag
    """Those with a loss that are left out."""
    place: IntArray
    """Per machine. A running job moves only to a later place than its home's.

    Its target's own jobs can then leave before it comes, so the moves have an order.
    """

    def __init__(self, state: State, pinned: Bools, loss: Floats, place: Ints) -> None:
        self.state, self.outside = state, state.rooms.machine_count
        self.pinned, self.loss, self.place = pinned, loss, place
        self.waiting = Bag(len(loss))
        for job in np.flatnonzero((loss > 0) & (state.machines == NONE)).tolist():
            self.waiting.add(job)

    @cython.cfunc
    @cython.nogil
    def allows(self, job: Int, machine: Int) -> Bool:
        if machine == self.outside:
            return self.loss[job] > 0
        home: Int = self.state.home[job]
        if home != NONE and (self.pinned[job] or self.place[machine] < self.place[home]):
            return False
        return machine == home or self.state.rooms.eligible(self.state.shape[job], machine)


@cython.final
@cython.cclass
class Parcels:
    """Row 0 is empty, then come the single jobs, and then any pairs. Columns are `Overflow`'s."""

    state: State
    rooms: Rooms
    mobility: Mobility
    random: Random
    count: Int
    singles: Int
    """The rows before the pairs."""
    jobs: IntTable
    """[parcel, 2], padded with NONE."""
    leaving: FloatTable
    arriving: FloatTable
    moves: IntArray
    """How many more jobs would be away from home."""

    def __init__(self, mobility: Mobility, random: Random) -> None:
        self.state, self.rooms = mobility.state, mobility.state.rooms
        self.mobility, self.random = mobility, random
        rows = 1 + MOST_JOBS_WALKED + MOST_PAIRS
        self.jobs, self.moves = np.full((rows, 2), NONE), np.zeros(rows, np.int64)
        self.leaving, self.arriving = np.zeros((2, rows, self.rooms.resource_count + 1))

    @cython.cfunc
    @cython.nogil
    def gather(self, source: Int, target: Int, with_pairs: Bool) -> Void:
        """Of many jobs, only some are taken."""
        self.count = 1
        if source == self.mobility.outside:
            size: Int = self.mobility.waiting.size
            for at in range(min(size, JOBS_WALKED)):
                place = at if size <= JOBS_WALKED else self.random.below(size)
                self._add(self.mobility.waiting.jobs[place], source, target)
        else:
            job: Int = self.state.hosts.first[source]
            for _ in range(min(self.state.hosts.size[source], JOBS_WALKED)):
                self._add(job, source, target)
                job = self.state.hosts.next[job]
            self.state.hosts.first[source] = job  # The next look sees the others.
        self.singles = self.count
        if with_pairs:
            self._add_pairs()

    @cython.cfunc
    @cython.nogil
    def _add(self, job: Int, source: Int, target: Int) -> Void:
        if not self.mobility.allows(job, target):
            return
        row: Int = self.count
        self.count += 1
        self.jobs[row, 0], self.jobs[row, 1] = job, NONE
        home: Int = self.state.home[job]
        self.moves[row] = 0 if home == NONE else (home != target) - self.state.away[job]
        shape: Int = self.state.shape[job]
        gpu: Int = self.rooms.resource_count
        for resource in range(gpu):
            self.leaving[row, resource] = self.rooms.demand[shape, resource]
            self.arriving[row, resource] = self.rooms.demand[shape, resource]
        if source == self.mobility.outside:
            self.leaving[row, 0] = self.mobility.loss[job]
        else:
            self.leaving[row, gpu] = self.rooms.gpu_taken(shape, source)
        if target == self.mobility.outside:
            self.arriving[row, 0] = self.mobility.loss[job]
        else:
            self.arriving[row, gpu] = self.rooms.gpu_taken(shape, target)

    @cython.cfunc
    @cython.nogil
    def _add_pairs(self) -> Void:
        jobs: Int = self.singles - 1
        room: Int = self.jobs.shape[0] - self.singles
        if jobs * (jobs - 1) <= 2 * room:
            for first in range(1, self.singles):
                for second in range(1, first):
                    self._add_pair(first, second)
        else:
            for _ in range(room):
                self._add_pair(1 + self.random.below(jobs), 1 + self.random.below(jobs))

    @cython.cfunc
    @cython.nogil
    def _add_pair(self, first: Int, second: Int) -> Void:
        if self.jobs[first, 0] == self.jobs[second, 0]:
            return
        row: Int = self.count
        self.count += 1
        self.jobs[row, 0], self.jobs[row, 1] = self.jobs[first, 0], self.jobs[second, 0]
        self.moves[row] = self.moves[first] + self.moves[second]
        for column in range(self.leaving.shape[1]):
            self.leaving[row, column] = self.leaving[first, column] + self.leaving[second, column]
            self.arriving[row, column] = (
                self.arriving[first, column] + self.arriving[second, column]
            )
