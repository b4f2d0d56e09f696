"""The move operators: each proposes a change as an open trial, for the annealing to judge."""

import math

import cython

from fragpack_heuristics.parameters import AnnealingParameters
from fragpack_heuristics.problem import Problem

if not cython.compiled:
    from fragpack_heuristics.core.counters import APART, MAX_PER_MACHINE, SEGMENT
    from fragpack_heuristics.core.draws import JOBS_WALKED, Draws
    from fragpack_heuristics.core.insertion import Insertion
    from fragpack_heuristics.core.native import INFINITY, NONE, Bool, Float, Int, Void
    from fragpack_heuristics.core.randomness import Random
    from fragpack_heuristics.core.slices import slot_at
    from fragpack_heuristics.core.state import State


@cython.cclass
class MoveOperator:
    tried = cython.declare(Int, visibility="readonly")
    accepted = cython.declare(Int, visibility="readonly")
    state: State
    draws: Draws
    insertion: Insertion
    random: Random

    def __init__(self, insertion: Insertion) -> None:
        self.state, self.draws, self.insertion = insertion.state, insertion.draws, insertion
        self.random, self.tried, self.accepted = insertion.random, 0, 0

    @staticmethod
    def supports(problem: Problem) -> bool:
        """Whether it can help on a problem that has machines and jobs."""
        return True

    @staticmethod
    def share(problem: Problem, parameters: AnnealingParameters) -> float:
        """Its steps per step of exchanges, which do well alone but cannot get past a rule."""
        if len(problem.running) or problem.stage_count or len(problem.limits):
            return parameters.far_share_under_rules
        return parameters.far_share

    @cython.cfunc
    @cython.nogil
    def propose(self, tolerated: Float, move_surcharge: Float) -> Bool:
        """Return False as soon as the trial cannot be legal, or must add more than is tolerated."""
        return False


@cython.final
@cython.cclass
class Exchange(MoveOperator):
    """Lift a few jobs from two machines and from those left out, and put each on either machine."""

    first: Int
    second: Int

    @staticmethod
    def share(problem: Problem, parameters: AnnealingParameters) -> float:
        return 1.0

    @cython.cfunc
    @cython.nogil
    def propose(self, tolerated: Float, move_surcharge: Float) -> Bool:
        self.first, self.second = self.draws.costly_machine(), self.draws.machine()
        most_saved: Float = self._lift_some() + tolerated
        for at in range(self.state.trial_job_count):
            job = self.state.trial_jobs[at]
            if self.state.old_machine[at] == NONE:
                most_saved += INFINITY if self.state.stage_cost[job] else self.state.penalty[job]
            most_saved += self.state.preference[job]
            most_saved += self.state.old_away[at] * (self.state.move_cost[job] + move_surcharge)
        for at in range(self.state.trial_job_count):
            job = self.state.trial_jobs[at]
            if self.state.is_passed_over(job):
                continue
            dear: Bool = self.state.stage_cost[job] > 0 or self.state.penalty[job] > most_saved
            # A cheap job may be better left out even where it fits.
            if dear or not self.state.optional[job] or self.random.below(16):
                machine = self.second if self.state.old_machine[at] == self.first else self.first
                other = self.first if machine == self.second else self.second
                if self.insertion.put(job, machine) or self.insertion.put(job, other):
                    continue
            most_saved -= self.state.penalty[job]
            if most_saved < 0 or not self.state.optional[job] or (dear and most_saved < INFINITY):
                return False
        return True

    @cython.cfunc
    @cython.nogil
    def _lift_some(self) -> Float:
        """Return what the two machines cost before."""
        job: Int = self.draws.job_on(self.first)
        if job != NONE and self.random.below(2):
            job = self.draws.next_on_open_slot(job)
        partner: Int = self._partner_for(job)
        cost: Float = self.state.fragmentation(self.first) + self.state.activation[self.first]
        cost += self.state.fragmentation(self.second) + self.state.activation[self.second]
        whole_slots: Bool = self.random.below(4) == 0
        self._lift(partner, whole_slots)
        self._lift(job, whole_slots)
        for _ in range(self.random.below(1 + self.random.below(6))):
            if self.state.left_out.size and self.random.below(5) == 0:
                self._lift(self.draws.left_out_job(), False)
            else:
                self._lift(
                    self.draws.job_on(self.first if self.random.below(2) else self.second), False
                )
        return cost + 2 * self.state.scatter_cost

    @cython.cfunc
    @cython.nogil
    def _partner_for(self, job: Int) -> Int:
        """Half the time a job of like size, whose machine becomes the second."""
        if job != NONE and self.random.below(2):
            partner = self.draws.similar_job(job)
            if self.state.machine[partner] != NONE:
                self.second = self.state.machine[partner]
            return partner
        if self.state.left_out.size and self.random.below(2):
            return self.draws.left_out_job()
        return self.draws.job_on(self.second) if self.random.below(6) else NONE

    @cython.cfunc
    @cython.nogil
    def _lift(self, job: Int, with_slot_mates: Bool) -> Void:
        if job == NONE:
            return
        machine: Int = self.state.machine[job]
        slot: Int = slot_at(self.state.slots[job, 0])
        self.state.lift(job)
        if with_slot_mates and machine != NONE and slot != NONE:
            for _ in range(min(self.state.hosts.size[machine], JOBS_WALKED) - 1):
                job = self.state.hosts.next[job]
                if slot_at(self.state.slots[job, 0]) == slot:
                    self.state.lift(job)


@cython.final
@cython.cclass
class EjectionChain(MoveOperator):
    """Force a job onto a machine. What it ejects goes elsewhere, and may eject in turn, twice."""

    @staticmethod
    def share(problem: Problem, parameters: AnnealingParameters) -> float:
        return 2 * MoveOperator.share(problem, parameters)

    @cython.cfunc
    @cython.nogil
    def propose(self, tolerated: Float, move_surcharge: Float) -> Bool:
        job: Int = self.draws.missed_job() if self.random.below(3) else NONE
        if job == NONE:
            job = self.draws.job_on(self.draws.costly_machine())
        if job == NONE or (self.state.machine[job] == NONE and self.state.is_passed_over(job)):
            return False
        self.state.lift(job)
        if self.state.old_machine[0] != NONE and self.random.below(2):
            return self.insertion.rehouse(0, 0)
        machine: Int = self.insertion.host_to_clear(job)
        if machine == NONE or not self.insertion.put_by_force(job, machine):
            return False
        return self.insertion.rehouse(1, self.random.below(3))


@cython.final
@cython.cclass
class PlaceGang(MoveOperator):
    """Place a group's waiting members afresh around one machine, by force where they must."""

    # The scopes that the members keep within, all together and segment by segment; or NONE.
    outer: Int
    inner: Int
    segment: Int

    @staticmethod
    def supports(problem: Problem) -> bool:
        return not problem.loose_jobs.all()

    @staticmethod
    def share(problem: Problem, parameters: AnnealingParameters) -> float:
        return math.sqrt((~problem.loose_jobs).mean()) * parameters.far_share_under_rules

    @cython.cfunc
    @cython.nogil
    def propose(self, tolerated: Float, move_surcharge: Float) -> Bool:
        job: Int = self.draws.missed_job()
        if job == NONE or self.state.group[job] == NONE or self.random.below(4) == 0:
            job = self.insertion.members[self.random.below(self.insertion.members.shape[0])]
        return self.place_group_of(job)

    @cython.cfunc
    @cython.nogil
    def place_group_of(self, job: Int) -> Bool:
        """The trial is empty."""
        group: Int = self.state.group[job]
        for at in range(self.insertion.member_start[group], self.insertion.member_start[group + 1]):
            member = self.insertion.members[at]
            if self.state.home[member] == NONE or (
                self.state.home[job] != NONE and self.state.may_move[member]
            ):
                self.state.lift(member)
        count: Int = self.state.trial_job_count
        if self.state.is_passed_over(job):
            self.insertion.lift_rivals(job)
        anchor: Int = self.insertion.host_to_clear(job)
        if anchor == NONE or not count:
            return False
        self._choose_scopes(group)
        near: Int = anchor
        for at in range(count):
            if self.inner != NONE and at and at % self.segment == 0 and self.random.below(2):
                near = self._draw_near(self.state.trial_jobs[at], self.outer, anchor)
            scope = self.inner if self.inner != NONE else self.outer
            if self.state.is_passed_over(self.state.trial_jobs[at]):
                continue
            if (
                not self._put_near(self.state.trial_jobs[at], scope, near)
                and self.state.groups.missing(group) > count - at - 1
            ):
                return False
        return self.insertion.rehouse(count, self.random.below(2))

    @cython.cfunc
    @cython.nogil
    def _choose_scopes(self, group: Int) -> Void:
        self.outer = self.inner = NONE
        for spread in range(self.state.groups.start[group], self.state.groups.start[group + 1]):
            if self.state.groups.kind[spread] == SEGMENT:
                self.inner = self.state.groups.scope[spread]
                self.segment = self.state.groups.size[spread]
            elif MAX_PER_MACHINE < self.state.groups.kind[spread] < APART and (
                self.outer == NONE or self.random.below(2)
            ):
                self.outer = self.state.groups.scope[spread]

    @cython.cfunc
    @cython.nogil
    def _put_near(self, job: Int, scope: Int, anchor: Int) -> Bool:
        if scope == NONE and self.insertion.put_somewhere(job, True):
            return True
        first: Int = self.random.below(self.state.rooms.machine_count)
        neighbours: Int = 0 if scope == NONE else min(self.draws.domain_size(scope, anchor), 256)
        for number in range(neighbours):
            self.insertion.work += 1
            if self.insertion.put(job, self.draws.neighbour(scope, anchor, first + number)):
                return True
        for _ in range(3):
            machine = self._draw_near(job, scope, anchor)
            other = self._draw_near(job, scope, anchor)
            lighter: Bool = self.state.hosted[other] < self.state.hosted[machine]
            if lighter and self.state.admits(job, other):
                machine = other
            if self.insertion.put_by_force(job, machine):
                return True
        return False

    @cython.cfunc
    @cython.nogil
    def _draw_near(self, job: Int, scope: Int, anchor: Int) -> Int:
        if scope != NONE:
            return self.draws.neighbour(scope, anchor, self.random.below(1 << 30))
        machine: Int = self.insertion.host_to_clear(job)
        return anchor if machine == NONE else machine


@cython.final
@cython.cclass
class Reshape(MoveOperator):
    """Give a job another shape, or a service another replica in place of a few."""

    gangs: PlaceGang

    def __init__(self, insertion: Insertion) -> None:
        MoveOperator.__init__(self, insertion)
        self.gangs = PlaceGang(insertion)

    @staticmethod
    def supports(problem: Problem) -> bool:
        return len(problem.choices) > 0

    @staticmethod
    def share(problem: Problem, parameters: AnnealingParameters) -> float:
        return math.sqrt(problem.is_alternative.mean()) * parameters.reshaping_share

    @cython.cfunc
    @cython.nogil
    def propose(self, tolerated: Float, move_surcharge: Float) -> Bool:
        need: Int = self.random.below(self.state.trial_needs.shape[0])
        job: Int = self.draws.job_of_need(need, False)
        if job == NONE:
            return False
        group: Int = self.state.group[job]
        if group != NONE and self.state.groups.missing(group) > 1:
            return self.gangs.place_group_of(job)
        self.state.lift(job)
        self.insertion.lift_rivals(job)
        if self.state.trial_machine_count and self.random.below(2):
            self.insertion.put(job, self.state.trial_machines[0])
        elif self.random.below(4) == 0:
            machine = self.insertion.host_to_clear(job)
            if machine == NONE or not self.insertion.put_by_force(job, machine):
                return False
        return self.insertion.rehouse(0, self.random.below(2))


@cython.final
@cython.cclass
class ReturnHome(MoveOperator):
    """Send a moved or evicted job home, with its gang or its neighbours, and rehouse the rest."""

    @staticmethod
    def supports(problem: Problem) -> bool:
        return len(problem.running) > 0

    @cython.cfunc
    @cython.nogil
    def propose(self, tolerated: Float, move_surcharge: Float) -> Bool:
        job: Int = self.draws.moved_job() if self.random.below(2) else self.draws.missed_job()
        if job == NONE or self.state.home[job] == NONE:
            return False
        self.state.lift(job)
        group: Int = self.state.group[job]
        if group != NONE and self.random.below(4):
            for at in range(
                self.insertion.member_start[group], self.insertion.member_start[group + 1]
            ):
                member = self.insertion.members[at]
                if self.state.home[member] != NONE and (
                    self.state.machine[member] == NONE or self.state.away[member]
                ):
                    self.state.lift(member)
        if self.random.below(2):
            other: Int = self.state.departed.first[self.state.home[job]]
            for _ in range(self.state.departed.size[self.state.home[job]]):
                self.state.lift(other)
                other = self.state.departed.next[other]
        count: Int = self.state.trial_job_count
        for at in range(count):
            if not self.insertion.put_home_by_force(self.state.trial_jobs[at]):
                return False
        return self.insertion.rehouse(count, self.random.below(3))


@cython.final
@cython.cclass
class EmptyMachine(MoveOperator):
    """Spread a lightly loaded machine's jobs over those in use."""

    @staticmethod
    def supports(problem: Problem) -> bool:
        return bool(problem.machines.activation.any())

    @cython.cfunc
    @cython.nogil
    def propose(self, tolerated: Float, move_surcharge: Float) -> Bool:
        machine: Int = self.draws.light_machine(1 << self.random.below(6))
        if machine == NONE:
            return False
        self.insertion.lift_all(machine)
        count: Int = self.state.trial_job_count
        for at in range(count):
            job = self.state.trial_jobs[at]
            if not self.insertion.put_somewhere(job, False):
                other = self.insertion.host_to_clear(job)
                if other == NONE or not self.insertion.put_by_force(job, other):
                    return False
        return self.insertion.rehouse(count, 0)


@cython.final
@cython.cclass
class MergeMachines(MoveOperator):
    """Empty a few lightly loaded machines into an idle one, which may be larger than them all."""

    @staticmethod
    def supports(problem: Problem) -> bool:
        return bool(problem.machines.activation.any())

    @staticmethod
    def share(problem: Problem, parameters: AnnealingParameters) -> float:
        return parameters.far_share

    @cython.cfunc
    @cython.nogil
    def propose(self, tolerated: Float, move_surcharge: Float) -> Bool:
        target: Int = self.draws.machine()
        for _ in range(32):
            target = self.draws.machine() if self.state.hosted[target] else target
        for _ in range(1 + self.random.below(3)):
            machine = self.draws.light_machine(3)
            if machine != NONE and self.state.hosted[machine] < JOBS_WALKED:
                self.insertion.lift_all(machine)
        for at in range(self.state.trial_job_count):
            job = self.state.trial_jobs[at]
            if not self.insertion.put(job, target) and not self.insertion.put_somewhere(job, False):
                return False
        return True
