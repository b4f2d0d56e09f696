"""Why free GPUs stand idle while jobs wait."""

import cython
import numpy as np

from fragpack_heuristics.arrays import Floats

if not cython.compiled:
    from fragpack_heuristics.core.native import (
        NONE,
        BoolArray,
        Float,
        FloatArray,
        FrozenIntArray,
        Int,
        IntArray,
    )
    from fragpack_heuristics.core.rooms import GPU_NEED, Rooms
    from fragpack_heuristics.core.state import State
    from fragpack_heuristics.core.vacancies import Vacancies

IDLE_CAUSES = ("no_queue", "unsuited", "fragments", "cpu_or_memory", "quota", "gang", "kept")
"""A later one is nearer to a start. A machine's is that of the waiting job which comes nearest."""


@cython.final
@cython.cclass
class Idleness:
    state: State
    rooms: Rooms
    unloaded: Rooms
    vacancies: Vacancies
    examples: IntArray
    """One waiting job of each kind."""
    could_start: BoolArray
    is_listed: BoolArray

    def __init__(self, vacancies: Vacancies, unloaded: Rooms) -> None:
        self.vacancies, self.state, self.rooms = vacancies, vacancies.state, vacancies.rooms
        self.unloaded, jobs = unloaded, vacancies.kind.shape[0]
        self.examples = np.zeros(jobs, np.int64)
        self.could_start, self.is_listed = np.zeros((2, jobs), bool)

    def add(self, queue: FrozenIntArray, length: Float, lost: Floats) -> None:
        """Add the free GPU units, for so long, to a flat table of machines by causes."""
        table: FloatArray = lost
        causes: Int = len(IDLE_CAUSES)
        count: Int = self._list_examples(queue)
        for machine in range(self.rooms.machine_count):
            free: Int = self.rooms.free_gpu(machine)
            cause: Int = 1 if queue.shape[0] else 0
            for at in range(count if free else 0):
                cause = max(cause, self._cause(at, machine))
            table[machine * causes + cause] += free * length

    @cython.cfunc
    def _list_examples(self, queue: FrozenIntArray) -> Int:
        count: Int = 0
        for at in range(queue.shape[0]):
            job: Int = queue[at]
            wants_gpu = self.rooms.slot_count[self.state.shape[job]] > 0
            if wants_gpu and not self.is_listed[self.vacancies.kind[job]]:
                self.is_listed[self.vacancies.kind[job]] = self.could_start[count] = True
                self.examples[count] = job
                count += 1
        for at in range(count):
            self.is_listed[self.vacancies.kind[self.examples[at]]] = False
        if count:
            self.vacancies.survey(self.examples[:count])
            self.vacancies.rule_out(self.examples[:count], self.could_start)
        return count

    @cython.cfunc
    @cython.nogil
    def _cause(self, example: Int, machine: Int) -> Int:
        """Its place in `IDLE_CAUSES`."""
        job: Int = self.examples[example]
        shape: Int = self.state.shape[job]
        if not (self.rooms.eligible(shape, machine) and self.unloaded.fits(shape, machine)):
            return 1
        need: Int = self.rooms.unmet_need(shape, machine)
        if need != NONE:
            return 2 if need == GPU_NEED else 3
        if self.state.closing_limit(job, machine) != NONE:
            return 4
        return 6 if self.could_start[example] else 5
