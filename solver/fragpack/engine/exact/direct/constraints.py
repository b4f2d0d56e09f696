"""The rules of one machine's room, one method each."""

from itertools import pairwise

from ortools.sat.python.cp_model import IntVar

from fragpack.engine.exact.direct.symmetry import machine_weight, twin_machines, twin_slots
from fragpack.engine.exact.direct.variables import MachineVariables, Variables
from fragpack.engine.exact.terms import Terms, grain, summed, weighted
from fragpack_heuristics.arrays import NONE


class Constraints:
    """Eligibility needs no rule: an item has no variable on a machine that excludes it."""

    def __init__(self, variables: Variables) -> None:
        self.variables = variables
        self.model, self.problem = variables.model, variables.problem

    def add_for_machine(self, machine: MachineVariables) -> None:
        self._hosts_are_active(machine)
        self._resources_suffice(machine)
        self._jobs_take_distinct_slots(machine)
        self._slots_suffice(machine)
        self._each_move_finds_room(machine)
        self._twin_slots_fill_in_order(machine)

    def add_for_cluster(self) -> None:
        self._moves_take_turns()
        self._twin_machines_fill_in_order()

    def _hosts_are_active(self, machine: MachineVariables) -> None:
        for _, count in machine.hosted:
            self.model.add(count <= self.model.largest(count) * machine.active)

    def _resources_suffice(self, machine: MachineVariables) -> None:
        for resource, free in enumerate(self.problem.machines.free[machine.index].tolist()):
            self._fits(self.variables.resource_load(machine, resource), free, machine)

    def _slots_suffice(self, machine: MachineVariables) -> None:
        capacities = self.variables.capacities(machine.index)
        for slot in machine.single_slots:
            self._fits(self.variables.slot_load(machine, slot), capacities[slot], machine)
        for slot, at in machine.slices:
            self._fits(machine.slice_load(slot, at), 1, machine)
        for flow in machine.flows:
            for leaving, entering in flow.balances():
                self.model.add(leaving == entering)
        # Implied, but it prunes before any slot is chosen.
        self._fits(self.variables.gpu_load(machine), sum(capacities), machine)

    def _fits(self, load: Terms, capacity: int, machine: MachineVariables) -> None:
        if self.model.peak(load) > capacity:
            divisor = grain(load)
            self.model.add(weighted(load, divisor) <= capacity // divisor * machine.active)

    def _jobs_take_distinct_slots(self, machine: MachineVariables) -> None:
        """Shares can be dealt to n jobs, distinct for each, just if no slot has more than n."""
        for share, counts in machine.shares.items():
            items = machine.items_by_share[share]
            wanted = [(machine.arrivals[at], self.variables.slot_count(at)) for at in items]
            carried = [count for flow in machine.flows for count in flow.carrying(share.units)]
            self.model.add(summed([*counts.values(), *carried]) == weighted(wanted))
            for slot in machine.single_slots if share.slot_count > 1 else ():
                jobs = summed(machine.arrivals[at] for at in items)
                self.model.add(summed(machine.on_slot(share, slot)) <= jobs)

    def _moves_take_turns(self) -> None:
        """No two at once, which would let jobs swap between full machines."""
        if self.variables.turns:
            self.model.add_all_different(self.variables.turns.values())

    def _each_move_finds_room(self, machine: MachineVariables) -> None:
        variables, problem, index = self.variables, self.problem, machine.index
        if not variables.turns:
            return
        movers = {variables.items[at].mover: count for at, count in machine.arrivals.items()}
        movers.pop(NONE, None)
        shapes = {job: problem.jobs.shape[job] for job in (*movers, *machine.stays)}
        for resource, free in enumerate(problem.machines.free[index].tolist()):
            need = {
                job: int(problem.shapes.demand[shape, resource]) for job, shape in shapes.items()
            }
            self._never_overfull(free, need, list(machine.stays), list(movers.items()))
        if problem.machines.is_cut[index]:
            for use in machine.slices.values():
                arriving = [(each.mover, n) for each, n in use.arriving if each.mover != NONE]
                self._never_overfull(1, dict.fromkeys(shapes, 1), use.residents, arriving)
            return
        need = {job: variables.units(shape, index) for job, shape in shapes.items()}
        for slot, capacity in enumerate(variables.capacities(index)):
            residents = [job for job in machine.stays if slot in problem.jobs.home_slots[job]]
            arriving = [
                (share.mover, counts[slot])
                for share, counts in machine.shares.items()
                if share.mover != NONE and slot in counts
            ]
            self._never_overfull(capacity, need, residents, arriving)

    def _never_overfull(
        self,
        capacity: int,
        need: dict[int, int],
        residents: list[int],
        arriving: list[tuple[int, IntVar]],
    ) -> None:
        """After each turn, the residents yet to leave and the arrivals so far fit together."""
        room = capacity - sum(need[job] for job in residents)
        if room == capacity or sum(need[job] for job, _ in arriving) <= room:
            return  # The load only grows towards the final one, or never reaches the capacity.
        turns = self.variables.turns
        events: list[tuple[IntVar | int, int, IntVar]] = [
            (turns[job], need[job], arrives) for job, arrives in arriving
        ]
        for job in residents:
            counts = self.variables.rules.counts_of(job)
            if self.problem.jobs.optional[job]:
                events.append((-1, -need[job], counts.out))  # Evictions come before any move.
            if job in turns:
                events.append((turns[job], -need[job], counts.entered))
        divisor = grain([(happens, change) for _, change, happens in events])
        self.model.add_reservoir_constraint_with_active(
            [turn for turn, _, _ in events],
            [change // divisor for _, change, _ in events],
            [happens for _, _, happens in events],
            (room - capacity) // divisor,
            room // divisor,
        )

    def _twin_slots_fill_in_order(self, machine: MachineVariables) -> None:
        for twins in twin_slots(self.problem, machine.index):
            self._descend([self.variables.slot_load(machine, slot) for slot in twins])

    def _twin_machines_fill_in_order(self) -> None:
        for twins in twin_machines(self.variables.cohorts):
            weight = machine_weight(self.problem, slice(None), twins[0]).tolist()
            machines = [self.variables.machines[index] for index in twins]
            self._descend([[(n, weight[shape]) for shape, n in each.hosted] for each in machines])
            for first, second in pairwise(machines):
                self.model.add_implication(second.active, first.active)

    def _descend(self, loads: list[Terms]) -> None:
        divisor = grain(loads[0])
        for first, second in pairwise(loads):
            if first:
                self.model.add(weighted(first, divisor) >= weighted(second, divisor))
