"""Ways to put a lifted job down within a trial: on a machine, anywhere, or by ejecting others."""

import cython

if not cython.compiled:
    from fragpack_heuristics.core.draws import JOBS_WALKED, Draws
    from fragpack_heuristics.core.native import INFINITY, NONE, Bool, Float, Int, IntArray, Void
    from fragpack_heuristics.core.randomness import Random
    from fragpack_heuristics.core.rooms import Rooms
    from fragpack_heuristics.core.slices import slot_at
    from fragpack_heuristics.core.state import State


@cython.final
@cython.cclass
class Insertion:
    """`work` counts the machines and jobs looked at, so that costly trials count as such."""

    state: State
    rooms: Rooms
    empty: Rooms
    """The machines without any of the problem's jobs."""
    draws: Draws
    random: Random
    members: IntArray
    member_start: IntArray
    work: Int

    def __init__(self, draws: Draws) -> None:
        self.state, self.rooms = draws.state, draws.rooms
        self.draws, self.random = draws, draws.random
        self.empty, self.work = Rooms(self.state.problem), 0
        self.members, self.member_start = self.state.problem.members

    @cython.cfunc
    @cython.nogil
    def put(self, job: Int, machine: Int) -> Bool:
        """Put the job on the machine if it may go there. At home it takes its own slots first."""
        shape: Int = self.state.shape[job]
        if not self.rooms.has_resources(shape, machine):
            return False
        if self.state.home[job] == machine and self.state.put_home(job):
            return True
        if not self._may_enter(job, machine):
            return False
        if not self.rooms.choose_at_random(shape, machine, self.random):
            return False
        self.state.put(job, machine)
        return True

    @cython.cfunc
    @cython.nogil
    def _may_enter(self, job: Int, machine: Int) -> Bool:
        if self.state.home[job] != NONE and not self.state.may_move[job]:
            return False
        shape: Int = self.state.shape[job]
        return self.rooms.eligible(shape, machine) and self.state.admits(job, machine)

    @cython.cfunc
    @cython.nogil
    def put_somewhere(self, job: Int, may_open: Bool) -> Bool:
        """Put the job on the best of a few machines with room, from a random one on."""
        shape: Int = self.state.shape[job]
        machine: Int = self.draws.eligible_machine(shape)
        if machine == NONE or (self.state.home[job] != NONE and not self.state.may_move[job]):
            return False
        best: Int = NONE
        lowest: Float = INFINITY
        wanted: Int = 1 << self.random.below(5)
        for _ in range(min(self.rooms.machine_count, 64 << self.random.below(5))):
            self.work += 1
            if (
                self.rooms.fits(shape, machine)
                and (
                    may_open or self.state.hosted[machine] > 0 or not self.state.activation[machine]
                )
                and self.state.admits(job, machine)
            ):
                self.rooms.choose_at_random(shape, machine, self.random)
                score = self.state.chosen_score(shape, machine)
                if score < lowest:
                    best, lowest = machine, score
                self.work += 8
                wanted -= 1
                if not wanted:
                    break
            machine = self.draws.next_eligible(shape)
        return best != NONE and self.put(job, best)

    @cython.cfunc
    @cython.nogil
    def host_to_clear(self, job: Int) -> Int:
        """Of a few machines that could take the job, the one with the least in its way; or NONE."""
        shape: Int = self.state.shape[job]
        best: Int = NONE
        least: Float = INFINITY
        for _ in range(1 << self.random.below(7)):
            machine = self.draws.eligible_machine(shape)
            self.work += 2
            if machine != NONE and self.empty.fits(shape, machine):
                ejections = self._shortage(shape, machine) * self.state.hosted[machine]
                if ejections < least and not self.state.machine_in_trial[machine]:
                    best, least = machine, ejections
        return best

    @cython.cfunc
    @cython.nogil
    def _shortage(self, shape: Int, machine: Int) -> Float:
        """The share of the machine's load that has to go, in the resource where that is most."""
        lacking: Int = self.rooms.gpu_taken(shape, machine) - self.rooms.free_gpu(machine)
        load: Int = self.empty.free_gpu(machine) - self.rooms.free_gpu(machine)
        share: Float = max(lacking, 0) / (load + 1.0)
        for resource in range(self.rooms.resource_count):
            free = self.rooms.free_resource(machine, resource)
            lacking = self.rooms.demand[shape, resource] - free
            load = self.empty.free_resource(machine, resource) - free
            share = max(share, lacking / (load + 1.0))
        return share

    @cython.cfunc
    @cython.nogil
    def put_by_force(self, job: Int, machine: Int) -> Bool:
        """Lift jobs that hold its room or its limits, until the job can go there."""
        shape: Int = self.state.shape[job]
        if not self.empty.fits(shape, machine) or not self.rooms.eligible(shape, machine):
            return False
        for _ in range(16):
            if self.state.closing_limit(job, machine) == NONE:
                break
            holder = self.draws.job_with_limits_of(job)
            if (
                self.state.optional[holder]
                and self.state.machine[holder] != NONE
                and not self.state.job_in_trial[holder]
            ):
                self.state.lift(holder)
        if not self._may_enter(job, machine):
            return False
        while not self.put(job, machine):
            if not self._eject(shape, machine):
                return False
        return True

    @cython.cfunc
    @cython.nogil
    def put_home_by_force(self, job: Int) -> Bool:
        home: Int = self.state.home[job]
        while not self.state.put_home(job):
            other: Int = self.state.hosts.first[home]
            ejected: Int = NONE
            for _ in range(self.state.hosts.size[home]):
                newcomer: Bool = self.state.home[other] == NONE or self.state.away[other] > 0
                if (
                    newcomer
                    and not self.state.job_in_trial[other]
                    and (ejected == NONE or self._on_home_slot(other, job))
                ):
                    ejected = other
                other = self.state.hosts.next[other]
            if ejected == NONE:
                return False
            self.state.lift(ejected)
        return True

    @cython.cfunc
    @cython.nogil
    def _on_home_slot(self, other: Int, job: Int) -> Bool:
        for n in range(self.rooms.slot_count[self.state.shape[other]]):
            for own in range(self.rooms.slot_count[self.state.shape[job]]):
                if slot_at(self.state.slots[other, n]) == slot_at(self.state.home_slots[job, own]):
                    return True
        return False

    @cython.cfunc
    @cython.nogil
    def _eject(self, shape: Int, machine: Int) -> Bool:
        """Lift one job. Where slots are short, it is mostly one from the nearest to enough."""
        short: Bool = self.rooms.usable_slots(shape, machine) < self.rooms.slot_count[shape]
        job: Int = self.draws.job_on(machine)
        best: Int = NONE
        most: Int = -2
        count: Int = self.state.hosts.size[machine]
        patience: Int = count if self.random.below(3) else 1 + self.random.below(count)
        for walked in range(min(count, 4 * JOBS_WALKED)):
            if not self.state.job_in_trial[job]:
                slot = slot_at(self.state.slots[job, 0])
                nearness: Int = self.rooms.nearness(shape, machine, slot) if slot != NONE else -1
                if nearness > most:
                    best, most = job, nearness
                if not short or (most >= 0 and walked >= patience):
                    break
            job = self.state.hosts.next[job]
        self.work += count
        if best != NONE:
            self.state.lift(best)
        return best != NONE

    @cython.cfunc
    @cython.nogil
    def lift_all(self, machine: Int) -> Void:
        job: Int = self.state.hosts.first[machine]
        for _ in range(self.state.hosts.size[machine]):
            if self.state.machine[job] == machine:
                self.state.lift(job)
            job = self.state.hosts.next[job]

    @cython.cfunc
    @cython.nogil
    def rehouse(self, first: Int, further_ejections: Int) -> Bool:
        """Find a spot for each lifted job of the trial from the `first` on; some may eject others.

        What finds none is left out, with the gang that it would break.
        """
        at: Int = first
        while at < self.state.trial_job_count:
            job = self.state.trial_jobs[at]
            at += 1
            if self.state.machine[job] != NONE or self.state.is_passed_over(job):
                continue
            if (
                self.state.home[job] != NONE
                and self.state.admits(job, self.state.home[job])
                and self.state.put_home(job)
            ):
                continue
            if self.put_somewhere(job, self.random.below(4) == 0):
                continue
            if further_ejections and (self.state.home[job] == NONE or self.state.may_move[job]):
                further_ejections -= 1
                machine = self.host_to_clear(job)
                if machine != NONE and self.put_by_force(job, machine):
                    continue
            if not self.put_somewhere(job, True) and not self.state.optional[job]:
                return False
        self._drop_broken_gangs()
        self._meet_needs()
        self._refill()
        return True

    @cython.cfunc
    @cython.nogil
    def lift_rivals(self, job: Int) -> Void:
        """Lift the job's other shape, or a few replicas of its service."""
        need: Int = self.state.supplies.need[self.state.option[job]]
        most: Int = 1 + self.random.below(3) if self.state.supplies.is_service[need] else 0
        while most > 0 or self.state.is_passed_over(job):
            most -= 1
            rival = self.draws.job_of_need(need, True)
            self.work += 4
            if rival == NONE:
                return
            self.state.lift(rival)

    @cython.cfunc
    @cython.nogil
    def _meet_needs(self) -> Void:
        """What the trial has left short may be met in other shapes."""
        for at in range(self.state.trial_need_count):
            need = self.state.trial_needs[at]
            for _ in range(4):
                if not self.state.supplies.lacking(need, True):
                    break
                job = self.draws.job_of_need(need, False)
                group = NONE if job == NONE else self.state.group[job]
                if job != NONE and (group == NONE or self.state.groups.missing(group) <= 1):
                    self.put_somewhere(job, self.random.below(4) == 0)

    @cython.cfunc
    @cython.nogil
    def _drop_broken_gangs(self) -> Void:
        for at in range(self.state.trial_job_count):
            job = self.state.trial_jobs[at]
            group = self.state.group[job]
            if (
                group != NONE
                and self.state.machine[job] == NONE
                and not self.state.groups.holds(group)
            ):
                for member in range(self.member_start[group], self.member_start[group + 1]):
                    if (
                        self.state.home[self.members[member]] == NONE
                        or self.state.groups.evicted[group]
                    ):
                        self.state.lift(self.members[member])
                        self.work += 8

    @cython.cfunc
    @cython.nogil
    def _refill(self) -> Void:
        """What the trial has freed may suit jobs that were left out."""
        for at in range(self.state.trial_machine_count if self.state.left_out.size else 0):
            for _ in range(3):
                job = self.draws.missed_job()
                group = self.state.group[job]
                alone: Bool = group == NONE or self.state.groups.missing(group) <= 1
                if alone and self.state.machine[job] == NONE:
                    self.put(job, self.state.trial_machines[at])
