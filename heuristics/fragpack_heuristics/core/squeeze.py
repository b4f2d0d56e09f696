"""A search through overfull machines, until none is left.

It trades jobs between an overfull machine and another while that lowers the weighted overflow.
Where nothing does, the machine's weights rise, until its overflow is worth handing on. Groups,
limits and the budget of moves hold all along.
"""

from collections.abc import Sequence

import cython
import numpy as np

from fragpack_heuristics.arrays import Ints
from fragpack_heuristics.parameters import TighteningParameters

if not cython.compiled:
    from fragpack_heuristics.core.draws import JOBS_WALKED
    from fragpack_heuristics.core.native import INFINITY, NONE, Bool, Float, Int, IntArray, Void
    from fragpack_heuristics.core.overflow import Overflow
    from fragpack_heuristics.core.parcels import Mobility, Parcels
    from fragpack_heuristics.core.randomness import Random
    from fragpack_heuristics.core.rooms import Rooms
    from fragpack_heuristics.core.state import State


@cython.final
@cython.cclass
class Squeeze:
    overflow = cython.declare(Overflow, visibility="readonly")
    work = cython.declare(Int, visibility="readonly")
    """The trades that it has weighed, and its other work in that unit."""
    state: State
    rooms: Rooms
    unloaded: Rooms
    mobility: Mobility
    random: Random
    open: IntArray
    """The machines that may take jobs, in random order."""
    whole_slots: Bool
    """No slot is shared, so a machine's GPUs are over by just what their sum is."""
    given: Parcels
    taken: Parcels
    # The best trade so far of the machine in hand: two jobs that it gives, and two that it takes.
    trade: IntArray
    candidate: IntArray
    partner: Int
    change: Float
    stalls: Int
    # Settings.
    partners: Int
    partners_for_pairs: Int
    least_rise: Float
    most_rise: Float
    stalls_per_decay: Int
    kept_in_decay: Float
    move_price: Float

    def __init__(
        self, mobility: Mobility, machines: Ints, random: Random, parameters: TighteningParameters
    ) -> None:
        state, problem = mobility.state, mobility.state.problem
        self.state, self.rooms, self.unloaded = state, state.rooms, Rooms(problem)
        self.mobility, self.random, self.open = mobility, random, machines
        self.overflow = Overflow(self.rooms, self.unloaded, parameters)
        self.whole_slots = problem.shapes.take_whole_slots_of(problem.machines)
        self.given, self.taken = Parcels(mobility, random), Parcels(mobility, random)
        self.trade, self.candidate = np.zeros((2, 4), np.int64)
        self.work = self.stalls = 0
        self.partners, self.partners_for_pairs = parameters.partners
        self.least_rise, self.most_rise = parameters.weight_rise
        self.stalls_per_decay = 1 + int(parameters.stalls_per_machine * len(machines))
        self.kept_in_decay, self.move_price = parameters.kept_in_decay, parameters.move_price
        for machine in range(self.rooms.machine_count):
            self.overflow.measure(machine)

    def force(self, jobs: Sequence[int]) -> bool:
        """Put each job on the open machine that it overfills least. False if a rule forbids it."""
        for job in jobs:
            self.state.lift(job)
        for at in range(self.state.trial_machine_count):
            self.overflow.measure(self.state.trial_machines[at])
        if all(self._force(job) for job in jobs) and self.state.keeps_rules():
            self.state.commit()
            for machine in self.state.machines[jobs].tolist():
                self._settle(machine)
            return True
        self.state.undo()
        return False

    def run(self, work: Int) -> bool:
        """Search for about so much more work. Return whether no machine is overfull."""
        until: Int = self.work + work
        with cython.nogil:
            while self.overflow.overfull.size and self.work < until:
                self._step()
        return not self.overflow.overfull.size

    @cython.ccall
    @cython.nogil
    def _force(self, job: Int) -> Bool:
        shape: Int = self.state.shape[job]
        best: Int = NONE
        least: Float = INFINITY
        for at in range(self.open.shape[0]):
            machine = self.open[at]
            if not (self.mobility.allows(job, machine) and self.unloaded.fits(shape, machine)):
                continue
            added = self._slot_price(machine, NONE, NONE, job, NONE) - self.overflow.cost[machine]
            for resource in range(self.overflow.gpu):
                excess = (
                    self.overflow.excess[machine, resource] + self.rooms.demand[shape, resource]
                )
                added += self.overflow.price(machine, resource, excess)
            added += self.state.added_scatter(job, machine)
            if added < least and self.state.admits(job, machine):
                best, least = machine, added
        self.work += 4 * self.open.shape[0]
        if best != NONE:
            self._put(job, best)
            self.overflow.measure(best)
        return best != NONE

    # One step.

    @cython.cfunc
    @cython.nogil
    def _step(self) -> Void:
        machine: Int = self.overflow.overfull.jobs[self.random.below(self.overflow.overfull.size)]
        self.partner, self.change = NONE, -1e-9 * self.overflow.cost[machine]
        self._look_around(machine, self.partners, False)
        if self.partner == NONE:
            self._look_around(machine, self.partners_for_pairs, True)
        if self.partner != NONE:
            self._carry_out(machine)
            return
        rise: Float = self.random.below(1024) / 1024.0 * (self.most_rise - self.least_rise)
        self.overflow.raise_weights(machine, self.least_rise + rise)
        self.stalls += 1
        if self.stalls % self.stalls_per_decay == 0:
            self.overflow.decay(self.kept_in_decay)

    @cython.cfunc
    @cython.nogil
    def _look_around(self, machine: Int, partners: Int, with_pairs: Bool) -> Void:
        at: Int = self.random.below(self.open.shape[0])
        for _ in range(min(partners, self.open.shape[0])):
            at = at + 1 if at + 1 < self.open.shape[0] else 0
            if self.open[at] != machine:
                self._weigh_trades(machine, self.open[at], with_pairs)
        if machine != self.overflow.outside and self.mobility.waiting.size:
            for _ in range(min(1 + self.mobility.waiting.size // JOBS_WALKED, 1 + partners // 8)):
                self._weigh_trades(machine, self.overflow.outside, with_pairs)
        self.work += 8

    @cython.cfunc
    @cython.nogil
    def _weigh_trades(self, machine: Int, other: Int, with_pairs: Bool) -> Void:
        """One job for one or for none; or with pairs, two for one and one for two."""
        self.given.gather(machine, other, with_pairs)
        self.taken.gather(other, machine, with_pairs)
        self.work += 2 * (self.given.count + self.taken.count)
        before: Float = self.overflow.cost[machine] + self.overflow.cost[other]
        for given in range(1, self.given.count):
            first: Int = self.taken.singles if with_pairs and given < self.given.singles else 0
            last: Int = self.taken.count if first else self.taken.singles
            self.work += last - first
            for taken in range(first, last):
                moves: Int = self.given.moves[given] + self.taken.moves[taken]
                change: Float = self.move_price * moves - before
                for column in range(self.overflow.gpu + 1):
                    more = self.given.arriving[given, column] - self.taken.leaving[taken, column]
                    excess = self.overflow.excess[other, column] + more
                    change += self.overflow.price(other, column, excess)
                if change >= self.change:
                    continue
                for column in range(self.overflow.gpu + 1):
                    more = self.taken.arriving[taken, column] - self.given.leaving[given, column]
                    excess = self.overflow.excess[machine, column] + more
                    change += self.overflow.price(machine, column, excess)
                if change < self.change:
                    self._examine(machine, other, given, taken, change)

    @cython.cfunc
    @cython.nogil
    def _examine(self, machine: Int, other: Int, given: Int, taken: Int, change: Float) -> Void:
        """Keep a trade that looks the best so far, if it still is slot by slot, and is allowed."""
        for n in range(2):
            self.candidate[n] = self.given.jobs[given, n]
            self.candidate[2 + n] = self.taken.jobs[taken, n]
        if not self._could_fit(machine, other):
            return
        if not self.whole_slots:
            change += self._hidden_price(machine, 0)
            if change < self.change:
                change += self._hidden_price(other, 2)
        if change < self.change and self._is_allowed(machine, other):
            self.partner, self.change = other, change
            for n in range(4):
                self.trade[n] = self.candidate[n]

    @cython.cfunc
    @cython.nogil
    def _hidden_price(self, machine: Int, leaving: Int) -> Float:
        """Of single slots' overflow, beyond their sum's. Its own jobs start at `leaving`."""
        if machine == self.overflow.outside:
            return 0.0
        price: Float = self._slot_price(
            machine,
            self.candidate[leaving],
            self.candidate[leaving + 1],
            self.candidate[2 - leaving],
            self.candidate[3 - leaving],
        )
        summed: Int = -self.rooms.free_gpu(self.state.scratch)
        return price - self.overflow.price(machine, self.overflow.gpu, summed)

    @cython.cfunc
    @cython.nogil
    def _slot_price(self, machine: Int, out: Int, also_out: Int, new: Int, also_new: Int) -> Float:
        """Of the machine's GPUs after such a change, which is left in the scratch row."""
        scratch: Int = self.state.scratch
        self.rooms.copy(machine, scratch)
        for n in range(4):
            job = out if n == 0 else also_out if n == 1 else new if n == 2 else also_new
            if job != NONE:
                if n < 2:
                    self.state.choose_own_slots(job)
                else:
                    self._choose_slots(job, machine, scratch)
                self.rooms.take(self.state.shape[job], scratch, -1 if n < 2 else 1)
        self.work += 8
        return self.overflow.price(machine, self.overflow.gpu, self.rooms.slot_overflow(scratch))

    @cython.cfunc
    @cython.nogil
    def _could_fit(self, machine: Int, other: Int) -> Bool:
        """Whether each job of the candidate has room on its target when nothing else is there."""
        for n in range(4):
            job, target = self.candidate[n], other if n < 2 else machine
            is_placed: Bool = job != NONE and target != self.overflow.outside
            if is_placed and not self.unloaded.fits(self.state.shape[job], target):
                return False
        return True

    @cython.cfunc
    @cython.nogil
    def _is_allowed(self, machine: Int, other: Int) -> Bool:
        has_rules: Bool = False
        for n in range(4):
            job = self.candidate[n]
            if job != NONE:
                has_rules |= self.state.group[job] != NONE or self.state.limit_set[job] != 0
                has_rules |= self.state.home[job] != NONE
        if not has_rules:
            return True
        self._try_candidate(machine, other)
        allowed: Bool = self.state.keeps_rules()
        allowed &= self.state.groups.scatter <= self.state.old_scatter
        self.state.undo()
        self.work += 40
        return allowed

    # Changing the layout.

    @cython.cfunc
    @cython.nogil
    def _try_candidate(self, machine: Int, other: Int) -> Void:
        for n in range(4):
            if self.candidate[n] != NONE:
                self.state.lift(self.candidate[n])
        for n in range(4):
            target = other if n < 2 else machine
            if self.candidate[n] != NONE and target != self.overflow.outside:
                self._put(self.candidate[n], target)

    @cython.cfunc
    @cython.nogil
    def _carry_out(self, machine: Int) -> Void:
        outside: Int = self.overflow.outside
        for n in range(4):
            job = self.candidate[n] = self.trade[n]
            if job != NONE and self.state.machine[job] == NONE:
                self.mobility.waiting.remove(job)
                self.overflow.excess[outside, 0] -= self.mobility.loss[job]
            elif job != NONE and (self.partner if n < 2 else machine) == outside:
                self.mobility.waiting.add(job)
                self.overflow.excess[outside, 0] += self.mobility.loss[job]
        self._try_candidate(machine, self.partner)
        self.state.commit()
        self._settle(machine)
        self._settle(self.partner)
        self.work += 40

    @cython.cfunc
    @cython.nogil
    def _choose_slots(self, job: Int, machine: Int, row: Int) -> Void:
        if self.state.home[job] == machine:
            self.state.choose_home_slots(job)
        else:
            self.rooms.choose_least_overfull(self.state.shape[job], row, machine)

    @cython.cfunc
    @cython.nogil
    def _put(self, job: Int, machine: Int) -> Void:
        self._choose_slots(job, machine, machine)
        self.state.put(job, machine)

    @cython.ccall
    @cython.nogil
    def _settle(self, machine: Int) -> Void:
        """Let the machine's jobs change slots while that lowers its overflow, and measure it."""
        while machine != self.overflow.outside and self._change_slots(machine):
            pass
        self.overflow.measure(machine)

    @cython.cfunc
    @cython.nogil
    def _change_slots(self, machine: Int) -> Bool:
        """Put a job of an overfull slot down afresh, alone or with another, if that helps."""
        over: Int = self.rooms.slot_overflow(machine)
        if over <= max(-self.rooms.free_gpu(machine), 0):
            return False
        count: Int = min(self.state.hosts.size[machine], JOBS_WALKED)
        job: Int = self.state.hosts.first[machine]
        for _ in range(count):
            self.state.choose_own_slots(job)
            mate: Int = job
            crowded: Bool = self.rooms.chosen_overfull(self.state.shape[job], machine)
            for _ in range(count if crowded and self._may_change_slots(job) else 0):
                if self._may_change_slots(mate) and self._put_afresh(job, mate, over):
                    return True
                mate = self.state.hosts.next[mate]
            job = self.state.hosts.next[job]
        return False

    @cython.cfunc
    @cython.nogil
    def _may_change_slots(self, job: Int) -> Bool:
        if not self.rooms.slot_count[self.state.shape[job]] or self.mobility.pinned[job]:
            return False
        return self.state.home[job] != self.state.machine[job]

    @cython.cfunc
    @cython.nogil
    def _put_afresh(self, job: Int, mate: Int, over: Int) -> Bool:
        """The two may be the same. They stay as they are unless the slots are then over by less."""
        machine: Int = self.state.machine[job]
        other: Int = NONE if mate == job else mate
        self._slot_price(machine, job, other, job, other)
        if self.rooms.slot_overflow(self.state.scratch) >= over:
            return False
        self.state.lift(job)
        self.state.lift(mate)
        self._put(job, machine)
        if other != NONE:
            self._put(other, machine)
        self.state.commit()
        return True
