"""A layout that changes job by job, and knows at any time what it costs and whether it is legal."""

import math
from collections.abc import Sequence

import cython
import numpy as np

from fragpack_heuristics.arrays import Bools, Floats, Ints
from fragpack_heuristics.problem import Cost, Layout, Problem

if not cython.compiled:
    from fragpack_heuristics.core.audit import audit_delta, audit_stage_delta, begin_audit
    from fragpack_heuristics.core.containers import Bag, Rings
    from fragpack_heuristics.core.counters import GroupCounters
    from fragpack_heuristics.core.guarantees import Guarantees
    from fragpack_heuristics.core.limits import LimitCounters
    from fragpack_heuristics.core.move_order import arrivals_fit, moves_in_order
    from fragpack_heuristics.core.native import (
        CHECKED,
        NONE,
        Bool,
        BoolArray,
        Float,
        FloatArray,
        FrozenBoolArray,
        FrozenFloatArray,
        FrozenIntArray,
        Int,
        IntArray,
        SlotTable,
        Void,
        fabs,
    )
    from fragpack_heuristics.core.rooms import Rooms
    from fragpack_heuristics.core.supplies import Supplies


@cython.final
@cython.cclass
class State:
    """Jobs are lifted and put in a trial, which `commit` or `undo` ends.

    Rooms and counters follow at once, and may be illegal meanwhile. The rings and bags change only
    at a commit, which keeps a trial that fails cheap. A state is for one thread.
    """

    _problem: Problem
    rooms = cython.declare(Rooms, visibility="readonly")
    groups = cython.declare(GroupCounters, visibility="readonly")
    limits = cython.declare(LimitCounters, visibility="readonly")
    supplies = cython.declare(Supplies, visibility="readonly")
    has_guarantees: Bool
    guarantees: Guarantees
    """Only if it has some."""
    moves = cython.declare(Int, visibility="readonly")
    last_evictable_stage = cython.declare(Int, visibility="readonly")
    """No job that may be evicted has a later one."""
    restagings: Int
    max_moves: Int
    scatter_cost: Float
    scratch: Int
    """A spare row of `rooms`, for anyone to work in."""
    one_of_each_kind: IntArray
    """Of machine: limits see only its GPU kind."""
    # Per job.
    shape: FrozenIntArray
    group: IntArray
    limit_set: IntArray
    option: FrozenIntArray
    is_alternative: FrozenBoolArray
    penalty: FrozenFloatArray
    preference: FrozenFloatArray
    stage: IntArray
    stage_cost: FloatArray
    optional: BoolArray
    may_move: FrozenBoolArray
    move_cost: FrozenFloatArray
    home: IntArray
    home_slots: SlotTable
    machine: IntArray
    slots: SlotTable
    away: IntArray
    turn: IntArray
    last_turn: Int
    by_option: FrozenIntArray
    option_start: FrozenIntArray

    # Per machine. The log has the latest changes, for those who cache scores.
    activation: FrozenFloatArray
    hosted: IntArray
    lost: FloatArray
    """Its fragmentation, or a negative number until that is asked for."""
    clock: Int
    changed_at: IntArray
    log: IntArray
    # As of the last commit.
    hosts: Rings
    departed: Rings
    left_out: Bag
    moved: Bag
    # The trial: its jobs and machines, and each one as it was.
    trial_jobs: IntArray
    trial_job_count: Int
    job_in_trial: BoolArray
    old_machine: IntArray
    old_slots: SlotTable
    old_away: IntArray
    old_turn: IntArray
    trial_machines: IntArray
    trial_machine_count: Int
    machine_in_trial: BoolArray
    old_hosted: IntArray
    old_lost: FloatArray
    trial_needs: IntArray
    trial_need_count: Int
    need_in_trial: BoolArray
    old_unmet: FloatArray
    old_scatter: Int
    stage_change: FloatArray
    first_changed: Int
    first_change: Float
    movers: IntArray
    """Where `move_order.py` lists the moves of one machine."""
    levels_before: FloatArray
    """Where `audit.py` keeps each stage's value, and the total, from before the trial."""

    def __init__(self, problem: Problem, layout: Layout | None = None, newcomers: int = 0) -> None:
        """Without a layout, running jobs are at home and the batch is left out.

        `regroup` may bring so many `newcomers` into any group.
        """
        given, jobs, machines = problem.jobs, len(problem.jobs), problem.machine_count
        self._problem, self.scratch = problem, 2 * machines
        self.rooms = Rooms(problem, machines + 1)
        self.groups, self.limits = (
            GroupCounters(problem, newcomers),
            LimitCounters(problem, self.rooms),
        )
        self.supplies, self.option, self.preference = (
            Supplies(problem),
            given.option,
            given.preference,
        )
        self.is_alternative = problem.is_alternative
        self.by_option, self.option_start = problem.by_option
        self.max_moves, self.scatter_cost = problem.max_moves, problem.groups.scatter_cost
        self.shape, self.penalty = given.shape, given.penalty
        self.may_move, self.move_cost = given.may_move, given.move_cost
        self.activation = problem.machines.activation
        self.one_of_each_kind = np.array(problem.machines.one_of_each_kind, np.int64)
        # A live cluster changes these.
        of_jobs = np.array([given.group, given.limit_set, given.home, given.home])
        self.group, self.limit_set, self.home, self.machine = of_jobs
        self.optional, self.home_slots = given.optional.copy(), given.home_slots.copy()
        self.stage, self.stage_cost = given.stage.copy(), given.stage_cost.copy()
        evictable = given.stage[given.optional & (given.home != NONE)]
        self.last_evictable_stage, self.restagings = evictable.max(initial=NONE), 0
        self.has_guarantees = problem.limits.has_guarantees
        if self.has_guarantees:
            self.guarantees = Guarantees(problem, self.limits, self.groups, of_jobs)

        self.hosted, self.changed_at, self.trial_machines, self.old_hosted = np.zeros(
            (4, machines), np.int64
        )
        self.lost, self.old_lost = np.full((2, machines), -1.0)
        self.clock, self.log = 0, np.zeros(1 << machines.bit_length(), np.int64)
        self.hosts, self.departed = Rings(machines, jobs), Rings(machines, jobs)
        self.left_out, self.moved = Bag(jobs), Bag(jobs)
        self.trial_jobs, self.old_machine, self.old_away, self.old_turn, self.movers = np.zeros(
            (5, jobs), np.int64
        )
        self.job_in_trial, self.machine_in_trial = np.zeros(jobs, bool), np.zeros(machines, bool)
        self.old_slots = np.zeros_like(given.home_slots)
        self.stage_change = np.zeros(problem.stage_count)
        self.levels_before = np.zeros(problem.stage_count + 1)
        needs = len(problem.choices)
        self.trial_needs, self.need_in_trial = np.zeros(needs, np.int64), np.zeros(needs, bool)
        self.old_unmet = np.zeros(needs)
        self.moves = self.trial_job_count = self.trial_machine_count = self.trial_need_count = 0
        self._load(problem, layout or Layout.untouched(problem))

    def _load(self, problem: Problem, layout: Layout) -> None:
        layout.require_real_spots(problem)
        moved = layout.moved(problem)
        away, turn = np.zeros((2, len(problem.jobs)), np.int64)
        away[moved], turn[moved] = 1, np.arange(1, len(moved) + 1)
        self.machines[:], self.slots = layout.machine, layout.slots.copy()
        self.away, self.turn, self.last_turn = away, turn, len(moved)
        for job in range(self.machine.shape[0]):
            if self.machine[job] != NONE:
                self._occupy(job, 1)
            self._count(job, 1)
            self._link(job)
        self.old_scatter = self.groups.scatter

    # Changing the layout.

    @cython.ccall
    @cython.nogil
    def lift(self, job: Int) -> Void:
        """Bring a job into the trial, on no machine."""
        if not self.job_in_trial[job]:
            self._remember_job(job)
        if self.machine[job] != NONE:
            self._remember_machine(self.machine[job])
            self._count(job, -1)
            self._occupy(job, -1)
            self.machine[job], self.away[job] = NONE, 0
            self._count(job, 1)

    @cython.cfunc
    @cython.nogil
    def put(self, job: Int, machine: Int) -> Void:
        """Put a job that is on no machine on the slots that `rooms` has chosen."""
        if not self.job_in_trial[job]:
            self._remember_job(job)
        self._remember_machine(machine)
        self._count(job, -1)
        at_home: Bool = machine == self.home[job]
        for n in range(self.rooms.slot_count[self.shape[job]]):
            self.slots[job, n] = self.rooms.chosen[n]
            at_home &= self.rooms.chosen[n] == self.home_slots[job, n]
        self.machine[job] = machine
        self.away[job] = 1 if self.home[job] != NONE and not at_home else 0
        self._occupy(job, 1)
        self._count(job, 1)

    @cython.ccall
    @cython.nogil
    def put_home(self, job: Int) -> Bool:
        """Put a lifted running job back where it ran, if there is room."""
        self.choose_home_slots(job)
        if not self.rooms.fits_chosen(self.shape[job], self.home[job]):
            return False
        self.put(job, self.home[job])
        return True

    def put_at(self, job: Int, machine: Int, slots: Sequence[int]) -> bool:
        """Put a job that is on no machine on these distinct slots, if there is room."""
        self.rooms.choose(slots)
        if not self.rooms.fits_chosen(self.shape[job], machine):
            return False
        self.put(job, machine)
        return True

    @cython.ccall
    @cython.nogil
    def lift_spare_replicas(self, first: Int) -> Void:
        """Lift the new replicas that the trial's services could do without.

        Where there is a choice, `first` makes it.
        """
        for at in range(self.trial_need_count):
            self._lift_spare_replicas_of(self.trial_needs[at], first)

    def drop_spare_replicas(self) -> None:
        """Between trials, the same for all services."""
        for need in range(self.trial_needs.shape[0]):
            self._lift_spare_replicas_of(need, 0)
        self.commit()

    @cython.cfunc
    @cython.nogil
    def _lift_spare_replicas_of(self, need: Int, first: Int) -> Void:
        while self.supplies.is_service[need]:
            cell = self.supplies.spare_cell(need, first)
            if cell == NONE:
                return
            option = cell % self.supplies.need.shape[0]
            count = self.option_start[option + 1] - self.option_start[option]
            for at in range(count):
                job = self.by_option[self.option_start[option] + (first + at) % count]
                is_new: Bool = self.machine[job] != NONE and self.home[job] == NONE
                if is_new and self.supplies.cell(option, self.machine[job]) == cell:
                    self.lift(job)
                    break

    @cython.ccall
    @cython.nogil
    def take_last_turn(self, job: Int) -> Void:
        """Let a job of the trial move after all the others."""
        self.last_turn += 1
        self.turn[job] = self.last_turn

    @cython.ccall
    @cython.nogil
    def commit(self) -> Void:
        for at in range(self.trial_job_count):
            self._unlink(self.trial_jobs[at], self.old_machine[at], self.old_away[at])
            self._link(self.trial_jobs[at])
        self._end_trial()

    @cython.ccall
    @cython.nogil
    def undo(self) -> Void:
        for at in range(self.trial_machine_count):
            machine = self.trial_machines[at]
            self.rooms.copy(self.rooms.machine_count + at, machine)
            self.note_change(machine)
            self.hosted[machine], self.lost[machine] = self.old_hosted[at], self.old_lost[at]
        for at in range(self.trial_job_count):
            job = self.trial_jobs[at]
            self._count(job, -1)
            self.machine[job], self.away[job] = self.old_machine[at], self.old_away[at]
            self.turn[job] = self.old_turn[at]
            for n in range(self.rooms.slot_count[self.shape[job]]):
                self.slots[job, n] = self.old_slots[at, n]
            self._count(job, 1)
        self._end_trial()

    @cython.ccall
    @cython.nogil
    def settle(self, job: Int) -> Void:
        """Between trials, make the job's spot its home: it runs there, or on no machine."""
        self._count(job, -1)
        self._unlink(job, self.machine[job], self.away[job])
        self.home[job], self.away[job] = self.machine[job], 0
        for n in range(self.slots.shape[1]):
            self.home_slots[job, n] = self.slots[job, n]
        self._link(job)
        self._count(job, 1)

    def rehome(self, job: Int, machine: Int, slots: Sequence[int]) -> None:
        """Between trials, say where a job that is on no machine ran, or with NONE nowhere."""
        self._count(job, -1)
        self.home[job] = machine
        n: Int
        for n, slot in enumerate(sorted(slots)):
            self.home_slots[job, n] = slot
        self._count(job, 1)

    def regroup(self, job: Int, group: Int, limit_set: Int) -> None:
        """Between trials, put a job that is on no machine and has no home under other rules."""
        self.group[job], self.limit_set[job] = group, limit_set

    def restage(self, job: Int, stage: Int, cost: Float, claim_depth: Int) -> None:
        """Between trials, for a job that runs at home or waits: where losing it counts from now."""
        self.stage[job], self.stage_cost[job] = stage, cost
        if self.is_alternative[job]:
            need: Int = self.supplies.need[self.option[job]]
            members: Int = (
                self.option_start[self.option[job] + 1] - self.option_start[self.option[job]]
            )
            self.supplies.stage[need], self.supplies.stage_cost[need] = stage, cost * members
        if self.has_guarantees:
            self.guarantees.claim_depth[job] = claim_depth
        if self.home[job] != NONE:
            self.last_evictable_stage = max(self.last_evictable_stage, stage)
            self.restagings += 1

    def set_optional(self, job: Int, optional: Bool) -> None:
        self.optional[job] = optional

    # Questions about one job.

    @cython.ccall
    @cython.nogil
    def admits(self, job: Int, machine: Int) -> Bool:
        """Whether its need, group and limits let a job that is on no machine go there."""
        if self.is_passed_over(job):
            return False
        if self.group[job] != NONE and self.groups.closing_spread(self.group[job], machine) != NONE:
            return False
        return self.closing_limit(job, machine) == NONE

    @cython.ccall
    @cython.nogil
    def is_passed_over(self, job: Int) -> Bool:
        """Whether it waits, and others meet its need."""
        option: Int = self.option[job]
        return option != NONE and self.home[job] == NONE and not self.supplies.is_open(option)

    @cython.ccall
    @cython.nogil
    def closing_limit(self, job: Int, machine: Int) -> Int:
        return self.limits.closing_limit(
            self.limit_set[job], self.shape[job], self.home[job], machine
        )

    @cython.ccall
    @cython.nogil
    def is_over_limits_everywhere(self, job: Int) -> Bool:
        for at in range(self.one_of_each_kind.shape[0]):
            if self.closing_limit(job, self.one_of_each_kind[at]) == NONE:
                return False
        return True

    @cython.cfunc
    @cython.nogil
    def counts_against(self, job: Int, limit: Int) -> Bool:
        """Whether the job holds any of the limit where it is."""
        amount: Int = self.limits.amount(limit, self.shape[job], self.machine[job], False)
        return amount > 0 and self.limits.is_in_set(limit, self.limit_set[job])

    @cython.ccall
    @cython.nogil
    def exceeded_limit(self, job: Int) -> Int:
        return self.limits.exceeded(self.limit_set[job])

    @cython.ccall
    @cython.nogil
    def added_scatter(self, job: Int, machine: Int) -> Int:
        """What a job that is on no machine would add there to its group's scatter."""
        return 0 if self.group[job] == NONE else self.groups.added_scatter(self.group[job], machine)

    @cython.ccall
    @cython.nogil
    def fragmentation(self, machine: Int) -> Float:
        if self.lost[machine] < 0:
            self.lost[machine] = self.rooms.fragmentation(machine)
        return self.lost[machine]

    @cython.cfunc
    @cython.nogil
    def chosen_score(self, shape: Int, machine: Int) -> Float:
        """What a job on the chosen slots would add in fragmentation and activation."""
        self.rooms.copy(machine, self.scratch)
        self.rooms.take(shape, self.scratch, 1)
        score: Float = self.rooms.fragmentation(self.scratch) - self.fragmentation(machine)
        return score if self.hosted[machine] else score + self.activation[machine]

    def score(self, job: Int, machine: Int, slots: Sequence[int]) -> float:
        """As `chosen_score`, on distinct slots that have room."""
        self.rooms.choose(slots)
        return self.chosen_score(self.shape[job], machine)

    @cython.cfunc
    @cython.nogil
    def choose_own_slots(self, job: Int) -> Void:
        for n in range(self.rooms.slot_count[self.shape[job]]):
            self.rooms.chosen[n] = self.slots[job, n]

    @cython.cfunc
    @cython.nogil
    def choose_home_slots(self, job: Int) -> Void:
        for n in range(self.rooms.slot_count[self.shape[job]]):
            self.rooms.chosen[n] = self.home_slots[job, n]

    # Questions about the trial.

    @cython.ccall
    @cython.nogil
    def delta(self) -> Float:
        """What the trial adds to the total."""
        change: Float = self.scatter_cost * (self.groups.scatter - self.old_scatter)
        for at in range(self.trial_job_count):
            job = self.trial_jobs[at]
            change += self._left_out_change(at) * self.cost_of_leaving_out(job)
            change += (self.away[job] - self.old_away[at]) * self.move_cost[job]
        for at in range(self.trial_need_count):
            change += self._unmet_change(at) * self.supplies.penalty[self.trial_needs[at]]
        for at in range(self.trial_machine_count):
            machine = self.trial_machines[at]
            if self.old_lost[at] < 0:
                self.old_lost[at] = self.rooms.fragmentation(self.rooms.machine_count + at)
            change += self.fragmentation(machine) - self.old_lost[at]
            if (self.hosted[machine] > 0) != (self.old_hosted[at] > 0):
                change += self.activation[machine] * (1 if self.hosted[machine] else -1)
        if CHECKED:
            audit_delta(self, change)
        return change

    @cython.ccall
    @cython.nogil
    def stage_delta(self) -> Float:
        """What the trial adds to the first stage that it changes, or 0."""
        if not self.stage_change.shape[0]:
            return 0.0
        self.first_changed, self.first_change = self.stage_change.shape[0], 0.0
        for is_summed in range(2):
            for at in range(self.trial_job_count):
                job = self.trial_jobs[at]
                if not self.is_alternative[job]:
                    added = self._left_out_change(at) * self.stage_cost[job]
                    self._note_stage(self.stage[job], added, is_summed == 1)
            for at in range(self.trial_need_count):
                need = self.trial_needs[at]
                added = self._unmet_change(at) * self.supplies.stage_cost[need]
                self._note_stage(self.supplies.stage[need], added, is_summed == 1)
        change: Float = self.first_change
        if CHECKED:
            audit_stage_delta(self, change)
        return change

    @cython.cfunc
    @cython.nogil
    def _note_stage(self, stage: Int, added: Float, is_summed: Bool) -> Void:
        """Add a term to its stage's change. Once all are summed, read that and clear it."""
        if not added or stage == NONE:
            return
        if not is_summed:
            self.stage_change[stage] += added
            return
        if stage < self.first_changed and fabs(self.stage_change[stage]) > 1e-12 * fabs(added):
            self.first_changed, self.first_change = stage, self.stage_change[stage]
        self.stage_change[stage] = 0.0

    @cython.ccall
    @cython.nogil
    def no_worse(self, tolerated: Float) -> Bool:
        """Whether the trial betters a stage, or leaves them and adds at most that to the total."""
        change: Float = self.stage_delta()
        return change < 0 if change else self.delta() <= tolerated

    @cython.ccall
    @cython.nogil
    def legal(self) -> Bool:
        """Whether the trial keeps every rule, given that each job had room and was eligible."""
        return self.keeps_rules() and moves_in_order(self)

    @cython.cfunc
    @cython.nogil
    def keeps_rules(self) -> Bool:
        """As `legal`, but for the order of the moves."""
        for at in range(self.trial_job_count):
            if not self._job_keeps_rules(self.trial_jobs[at]):
                return False
        for at in range(self.trial_need_count):
            if not self.supplies.holds(self.trial_needs[at]):
                return False
        return self.moves <= self.max_moves

    @cython.cfunc
    @cython.nogil
    def _job_keeps_rules(self, job: Int) -> Bool:
        if self.machine[job] == NONE and not self.optional[job]:
            return False
        if self.away[job] and not self.may_move[job]:
            return False
        if self.group[job] != NONE and not self.groups.holds(self.group[job]):
            return False
        if self.has_guarantees and not self.guarantees.hold_for(job):
            return False
        return self.exceeded_limit(job) == NONE

    # Bookkeeping.

    @cython.cfunc
    @cython.nogil
    def _left_out_change(self, at: Int) -> Int:
        now: Int = 1 if self.machine[self.trial_jobs[at]] == NONE else 0
        before: Int = 1 if self.old_machine[at] == NONE else 0
        return now - before

    @cython.cfunc
    @cython.nogil
    def cost_of_leaving_out(self, job: Int) -> Float:
        """In the total, beside what its need then lacks."""
        return (0.0 if self.is_alternative[job] else self.penalty[job]) - self.preference[job]

    @cython.cfunc
    @cython.nogil
    def _unmet_change(self, at: Int) -> Float:
        return self.supplies.unmet(self.trial_needs[at]) - self.old_unmet[at]

    @cython.cfunc
    @cython.nogil
    def _occupy(self, job: Int, copies: Int) -> Void:
        self.choose_own_slots(job)
        self.rooms.take(self.shape[job], self.machine[job], copies)
        self.hosted[self.machine[job]] += copies
        self.note_change(self.machine[job])

    @cython.cfunc
    @cython.nogil
    def note_change(self, machine: Int) -> Void:
        self.clock += 1
        self.lost[machine], self.changed_at[machine] = -1.0, self.clock
        self.log[self.clock & (self.log.shape[0] - 1)] = machine

    @cython.cfunc
    @cython.nogil
    def _count(self, job: Int, copies: Int) -> Void:
        self.moves += copies * self.away[job]
        if self.group[job] != NONE or self.limit_set[job]:
            self._count_in_rules(job, copies)
        if self.option[job] != NONE and self.machine[job] != NONE:
            self.supplies.count(self.option[job], self.machine[job], self.home[job] == NONE, copies)

    @cython.cfunc
    @cython.nogil
    def _count_in_rules(self, job: Int, copies: Int) -> Void:
        machine, home, group = self.machine[job], self.home[job], self.group[job]
        if group != NONE and machine != NONE:
            self.groups.count(
                group, machine, copies, copies if home == NONE or self.away[job] else 0
            )
        disrupted: Bool = home != NONE and (machine == NONE or self.away[job] > 0)
        if group != NONE and disrupted:
            self.groups.count_departure(group, home, machine == NONE, copies)
        self.limits.count(self.limit_set[job], self.shape[job], home, machine, disrupted, copies)
        if self.has_guarantees:
            self.guarantees.count(job, copies)

    @cython.cfunc
    @cython.nogil
    def _link(self, job: Int) -> Void:
        if self.machine[job] == NONE:
            self.left_out.add(job)
        else:
            self.hosts.add(self.machine[job], job)
        if self.away[job]:
            self.departed.add(self.home[job], job)
            self.moved.add(job)

    @cython.cfunc
    @cython.nogil
    def _unlink(self, job: Int, machine: Int, away: Int) -> Void:
        if machine == NONE:
            self.left_out.remove(job)
        else:
            self.hosts.remove(machine, job)
        if away:
            self.departed.remove(self.home[job], job)
            self.moved.remove(job)

    @cython.cfunc
    @cython.nogil
    def _remember_job(self, job: Int) -> Void:
        at: Int = self.trial_job_count
        if CHECKED and not at:
            begin_audit(self)
        self.trial_job_count += 1
        self.trial_jobs[at], self.job_in_trial[job] = job, True
        self.old_machine[at], self.old_away[at] = self.machine[job], self.away[job]
        self.old_turn[at] = self.turn[job]
        for n in range(self.rooms.slot_count[self.shape[job]]):
            self.old_slots[at, n] = self.slots[job, n]
        if self.option[job] != NONE:
            self._remember_need(self.supplies.need[self.option[job]])

    @cython.cfunc
    @cython.nogil
    def _remember_need(self, need: Int) -> Void:
        if not self.need_in_trial[need]:
            at: Int = self.trial_need_count
            self.trial_need_count += 1
            self.trial_needs[at], self.need_in_trial[need] = need, True
            self.old_unmet[at] = self.supplies.unmet(need)

    @cython.cfunc
    @cython.nogil
    def _remember_machine(self, machine: Int) -> Void:
        if not self.machine_in_trial[machine]:
            at: Int = self.trial_machine_count
            self.trial_machine_count += 1
            self.trial_machines[at], self.machine_in_trial[machine] = machine, True
            self.old_hosted[at], self.old_lost[at] = self.hosted[machine], self.lost[machine]
            self.rooms.copy(machine, self.rooms.machine_count + at)

    @cython.cfunc
    @cython.nogil
    def _end_trial(self) -> Void:
        for at in range(self.trial_job_count):
            self.job_in_trial[self.trial_jobs[at]] = False
        for at in range(self.trial_machine_count):
            self.machine_in_trial[self.trial_machines[at]] = False
        for at in range(self.trial_need_count):
            self.need_in_trial[self.trial_needs[at]] = False
        self.trial_job_count = self.trial_machine_count = self.trial_need_count = 0
        self.old_scatter = self.groups.scatter

    # The whole layout, between trials.

    @property
    def problem(self) -> Problem:
        return self._problem

    @property
    def machines(self) -> Ints:
        """Per job, its machine or NONE: a view that follows every change."""
        return np.asarray(self.machine)

    @property
    def homes(self) -> Ints:
        return np.asarray(self.home)

    @property
    def optional_jobs(self) -> Bools:
        """Per job, whether it may be left out or evicted: a view."""
        return np.asarray(self.optional).view(np.bool_)

    @property
    def stages(self) -> Ints:
        """Per job: a view."""
        return np.asarray(self.stage)

    def as_staged(self) -> Problem:
        """The problem, with the stages that `restage` has given."""
        problem, supplies = self._problem, self.supplies
        jobs = problem.jobs.replace(
            stage=np.array(self.stage), stage_cost=np.array(self.stage_cost)
        )
        if self.has_guarantees:
            jobs = jobs.replace(claim_depth=np.array(self.guarantees.claim_depth))
        needs = problem.choices.needs.replace(
            stage=np.array(supplies.stage), stage_cost=np.array(supplies.stage_cost)
        )
        return problem.replace(jobs=jobs, choices=problem.choices.replace(needs=needs))

    @property
    def job_counts(self) -> Ints:
        """Per machine, how many of the problem's jobs it hosts: a view too."""
        return np.asarray(self.hosted)

    @property
    def limits_used(self) -> Ints:
        return np.asarray(self.limits.used)

    def wanted(self, jobs: FrozenIntArray) -> Bools:
        """Per job, whether it is on no machine, and no others meet its need."""
        found: BoolArray = np.zeros(jobs.shape[0], bool)
        for at in range(jobs.shape[0]):
            found[at] = self.machine[jobs[at]] == NONE and not self.is_passed_over(jobs[at])
        return np.asarray(found).view(np.bool_)

    def slots_of(self, job: Int) -> list[int]:
        return [int(self.slots[job, n]) for n in range(self.rooms.slot_count[self.shape[job]])]

    def jobs_on(self, machine: Int) -> list[int]:
        jobs = []
        job: Int = self.hosts.first[machine]
        for _ in range(self.hosts.size[machine]):
            jobs.append(int(job))
            job = self.hosts.next[job]
        return jobs

    def layout(self) -> Layout:
        machine, slots = self.machines.copy(), np.array(self.slots)
        slots[machine == NONE] = NONE
        return Layout(machine, slots, np.array(self.turn))

    def machine_costs(self) -> Floats:
        """Per machine, its fragmentation and activation."""
        opened = np.asarray(self.activation) * (self.job_counts > 0)
        return self.rooms.fragmentation_by_machine() + opened

    def cost(self) -> Cost:
        """Summed afresh, so that no rounding builds up."""
        losses = self.losses()
        terms = (
            self.machine_costs().sum(),
            losses.total,
            np.asarray(self.preference)[self.machines != NONE].sum(),
            np.asarray(self.move_cost) @ np.asarray(self.away),
            self.scatter_cost * self.groups.scatter,
        )
        return Cost(losses.stages, math.fsum(terms))

    def losses(self) -> Cost:
        """The part of the cost that is for jobs left out or evicted, and for unmet demand."""
        problem, unmet = self._problem, self.supplies.unmet_shares()
        out, needs = np.flatnonzero(self.machines == NONE), problem.choices.needs
        stages, staged = problem.stage_values(out), needs.stage != NONE
        np.add.at(stages, needs.stage[staged], (needs.stage_cost * unmet)[staged])
        own = problem.jobs.penalty[out[~problem.is_alternative[out]]]
        return Cost(tuple(stages.tolist()), float(own.sum() + needs.penalty @ unmet))

    def fault(self) -> str | None:
        """What makes the layout illegal, if anything."""
        for job in range(self.machine.shape[0]):
            entered = self.machine[job] != NONE and (self.home[job] == NONE or self.away[job] > 0)
            if entered and not self.rooms.eligible(self.shape[job], self.machine[job]):
                return f"job {job} is not eligible for machine {self.machine[job]}"
            if not self._job_keeps_rules(job):
                return f"job {job} breaks a rule of its own, its group or its quotas"
        for need in range(self.trial_needs.shape[0]):
            if not self.supplies.holds(need):
                return f"need {need} has a second shape, or a replica that it could do without"
        for machine in range(self.rooms.machine_count):
            if self.rooms.overfull(machine) or not arrivals_fit(self, machine):
                return f"machine {machine} is overfull"
        return "too many moves" if self.moves > self.max_moves else None
