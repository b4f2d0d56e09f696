"""Drawing the jobs and machines that a move operator works on, with a bias to the promising."""

import cython
import numpy as np

from fragpack_heuristics.parameters import MOST_JOBS_WALKED
from fragpack_heuristics.tables import CPU

if not cython.compiled:
    from fragpack_heuristics.core.native import NONE, Bool, Float, Int, IntArray, IntTable
    from fragpack_heuristics.core.randomness import Random
    from fragpack_heuristics.core.rooms import Rooms
    from fragpack_heuristics.core.slices import slot_at
    from fragpack_heuristics.core.state import State

JOBS_WALKED = cython.declare(Int, MOST_JOBS_WALKED)


@cython.final
@cython.cclass
class Draws:
    """Jobs are drawn from where the last commit left them."""

    state: State
    rooms: Rooms
    random: Random
    by_size: IntArray
    """The jobs by GPU size and then CPU; each shape's are from its `size_start` to its end."""
    size_start: IntArray
    size_end: IntArray
    by_limits: IntArray
    limits_start: IntArray
    by_domain: IntTable
    """[scope]: the machines, domain by domain; each one's domain is from its start to its end."""
    domain_start: IntTable
    domain_end: IntTable
    # Where a walk over a restriction's machines stands.
    span: Int
    place: Int

    def __init__(self, state: State, random: Random) -> None:
        problem = state.problem
        self.state, self.rooms, self.random = state, state.rooms, random
        rank = np.lexsort((problem.shapes.demand[:, CPU], problem.shapes.gpu_size)).argsort()
        by_size = np.argsort(rank[problem.jobs.shape], kind="stable")
        ranks = rank[problem.jobs.shape[by_size]]
        self.by_size = by_size
        self.size_start, self.size_end = ranks.searchsorted(rank), ranks.searchsorted(rank, "right")
        self.by_limits = np.argsort(problem.jobs.limit_set, kind="stable")
        self.limits_start = np.sort(problem.jobs.limit_set).searchsorted(
            np.arange(len(problem.limits.start))
        )
        domain = problem.groups.domain
        self.by_domain = domain.argsort(kind="stable")
        self.domain_start = np.array([np.sort(row).searchsorted(row) for row in domain])
        self.domain_end = np.array([np.sort(row).searchsorted(row, "right") for row in domain])

    @cython.cfunc
    @cython.nogil
    def machine(self) -> Int:
        return self.random.below(self.rooms.machine_count)

    @cython.cfunc
    @cython.nogil
    def costly_machine(self) -> Int:
        """More often one in use that loses much to fragmentation."""
        best: Int = 0
        most: Float = -2.0
        for _ in range(1 + self.random.below(3)):
            machine = self.machine()
            loss: Float = self.state.fragmentation(machine) if self.state.hosted[machine] else -1.0
            if loss > most:
                best, most = machine, loss
        return best

    @cython.cfunc
    @cython.nogil
    def light_machine(self, rivals: Int) -> Int:
        """Of a few that would be idle without the problem's jobs, the one with fewest; or NONE."""
        best: Int = NONE
        for _ in range(rivals):
            machine = self.machine()
            jobs = self.state.hosted[machine]
            if (
                jobs
                and self.state.activation[machine]
                and (best == NONE or jobs < self.state.hosted[best])
            ):
                best = machine
        return best

    @cython.cfunc
    @cython.nogil
    def eligible_machine(self, shape: Int) -> Int:
        """One that the shape may use, from which `next_eligible` walks on; or NONE."""
        restriction: Int = self.rooms.restriction[shape]
        if not self.rooms.span_count(restriction):
            return NONE
        self.span = self.random.below(self.rooms.span_count(restriction))
        start: Int = self.rooms.span_start(restriction, self.span)
        end: Int = self.rooms.span_end(restriction, self.span)
        self.place = start + self.random.below(end - start)
        return self.rooms.by_profile[self.place] if start < end else NONE

    @cython.cfunc
    @cython.nogil
    def next_eligible(self, shape: Int) -> Int:
        restriction: Int = self.rooms.restriction[shape]
        self.place += 1
        while self.place >= self.rooms.span_end(restriction, self.span):
            self.span += 1
            if self.span == self.rooms.span_count(restriction):
                self.span = 0
            self.place = self.rooms.span_start(restriction, self.span)
        return self.rooms.by_profile[self.place]

    @cython.cfunc
    @cython.nogil
    def domain_size(self, scope: Int, machine: Int) -> Int:
        return self.domain_end[scope, machine] - self.domain_start[scope, machine]

    @cython.cfunc
    @cython.nogil
    def neighbour(self, scope: Int, machine: Int, number: Int) -> Int:
        """A machine of the same domain; the numbers wrap around."""
        return self.by_domain[
            scope, self.domain_start[scope, machine] + number % self.domain_size(scope, machine)
        ]

    @cython.cfunc
    @cython.nogil
    def job_on(self, machine: Int) -> Int:
        """A job of the machine, or NONE. Those that would have to move come up less often."""
        count: Int = min(self.state.hosts.size[machine], JOBS_WALKED)
        if not count:
            return NONE
        job: Int = self.state.hosts.first[machine]
        for _ in range(self.random.below(count)):
            job = self.state.hosts.next[job]
        if self.state.home[job] != NONE and self.random.below(4):
            for _ in range(count):
                job = self.state.hosts.next[job]
                if self.state.home[job] == NONE or self.state.away[job]:
                    break
        return job

    @cython.cfunc
    @cython.nogil
    def next_on_open_slot(self, job: Int) -> Int:
        """The next job of its machine whose slot has units left over, if there is one."""
        machine: Int = self.state.machine[job]
        for _ in range(min(self.state.hosts.size[machine], JOBS_WALKED)):
            slot = slot_at(self.state.slots[job, 0])
            if slot != NONE and self.rooms.free_units(machine, slot):
                break
            job = self.state.hosts.next[job]
        return job

    @cython.cfunc
    @cython.nogil
    def similar_job(self, job: Int) -> Int:
        """A job of another shape, more often one close in size."""
        count: Int = self.by_size.shape[0]
        distance: Int = self.random.below(1 + (count >> (1 + self.random.below(8))))
        at: Int = self.size_end[self.state.shape[job]] + distance
        if self.random.below(2):
            at = self.size_start[self.state.shape[job]] - 1 - distance
        return self.by_size[at if 0 <= at < count else self.random.below(count)]

    @cython.cfunc
    @cython.nogil
    def job_with_limits_of(self, job: Int) -> Int:
        start: Int = self.limits_start[self.state.limit_set[job]]
        return self.by_limits[
            start + self.random.below(self.limits_start[self.state.limit_set[job] + 1] - start)
        ]

    @cython.cfunc
    @cython.nogil
    def left_out_job(self) -> Int:
        """One that is unplaced or evicted, or NONE."""
        if not self.state.left_out.size:
            return NONE
        return self.state.left_out.jobs[self.random.below(self.state.left_out.size)]

    @cython.cfunc
    @cython.nogil
    def missed_job(self) -> Int:
        """As `left_out_job`, but more often one of an early stage or a high cost."""
        best: Int = self.left_out_job()
        for _ in range(self.random.below(4) if best != NONE else 0):
            job = self.left_out_job()
            if self._missed_more(job, best):
                best = job
        return best

    @cython.cfunc
    @cython.nogil
    def _missed_more(self, job: Int, other: Int) -> Bool:
        if self.state.is_passed_over(job) or self.state.is_passed_over(other):
            return not self.state.is_passed_over(job)
        if self.state.stage_cost[job] and self.state.stage_cost[other]:
            return self.state.stage[job] < self.state.stage[other]
        if self.state.stage_cost[job] or self.state.stage_cost[other]:
            return self.state.stage_cost[job] > 0
        return self.state.penalty[job] > self.state.penalty[other]

    @cython.cfunc
    @cython.nogil
    def job_of_need(self, need: Int, placed: Bool) -> Int:
        """One of the batch that is on a machine, or one that is on none, of any option; or NONE."""
        options: Int = self.state.supplies.start[need + 1] - self.state.supplies.start[need]
        first: Int = self.random.below(1 << 20)
        for number in range(options):
            option = self.state.supplies.start[need] + (first + number) % options
            start = self.state.option_start[option]
            count = self.state.option_start[option + 1] - start
            for at in range(count):
                job = self.state.by_option[start + (first // options + at) % count]
                if self.state.home[job] == NONE and (self.state.machine[job] != NONE) == placed:
                    return job
        return NONE

    @cython.cfunc
    @cython.nogil
    def moved_job(self) -> Int:
        if not self.state.moved.size:
            return NONE
        return self.state.moved.jobs[self.random.below(self.state.moved.size)]
