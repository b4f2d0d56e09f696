"""The hard rules, one method each."""

from collections import defaultdict
from itertools import pairwise

from ortools.sat.python.cp_model import IntVar

from fragpack.engine.exact.direct.symmetry import machine_weight, twin_machines, twin_slots
from fragpack.engine.exact.direct.variables import (
    GroupVariables,
    MachineVariables,
    Terms,
    Variables,
    grain,
    largest,
    peak,
    summed,
    weighted,
)
from fragpack_heuristics.arrays import NONE
from fragpack_heuristics.problem import GroupRule


class Constraints:
    """Eligibility needs no rule: a lot has no variable on a machine that excludes it."""

    def __init__(self, variables: Variables) -> None:
        self.variables = variables
        self.model, self.problem = variables.model, variables.problem
        self._arrivals: dict[int, dict[int, IntVar]] = defaultdict(dict)
        """[lot][machine]"""

    def add_for_machine(self, machine: MachineVariables) -> None:
        for lot, count in machine.arrivals.items():
            self._arrivals[lot][machine.index] = count
        self._hosts_are_active(machine)
        self._resources_suffice(machine)
        self._jobs_take_distinct_slots(machine)
        self._slots_suffice(machine)
        self._jobs_stay_or_move(machine)
        self._each_move_finds_room(machine)
        self._twin_slots_fill_in_order(machine)

    def add_for_cluster(self) -> None:
        self._every_job_is_accounted_for()
        self._moves_are_limited()
        self._moves_take_turns()
        self._twin_machines_fill_in_order()

    def add_for_group(self, rule: GroupRule, group: GroupVariables) -> None:
        arrivals = defaultdict(list)
        for lot in group.lots:
            for machine, count in self._arrivals[lot].items():
                arrivals[machine].append(count)
        self._a_change_touches_the_group(group)
        self._gang_is_complete(rule, group)
        self._members_spread_out(rule, group, arrivals)
        self._members_share_a_label(rule, group, arrivals)

    def _hosts_are_active(self, machine: MachineVariables) -> None:
        for _, count in machine.hosted():
            self.model.add(count <= largest(count) * machine.active)

    def _resources_suffice(self, machine: MachineVariables) -> None:
        for resource, free in enumerate(self.problem.free[machine.index].tolist()):
            self._fits(self.variables.resource_load(machine, resource), free, machine)

    def _slots_suffice(self, machine: MachineVariables) -> None:
        capacities = self.problem.slots[machine.index].tolist()
        for slot in machine.single_slots:
            self._fits(self.variables.slot_load(machine, slot), capacities[slot], machine)
        for flow in machine.flows:
            for leaving, entering in flow.balances():
                self.model.add(leaving == entering)
        # Implied, but it prunes before any slot is chosen.
        self._fits(self.variables.gpu_load(machine), sum(capacities), machine)

    def _fits(self, load: Terms, capacity: int, machine: MachineVariables) -> None:
        if peak(load) > capacity:
            divisor = grain(load)
            self.model.add(weighted(load, divisor) <= capacity // divisor * machine.active)

    def _jobs_take_distinct_slots(self, machine: MachineVariables) -> None:
        """Shares can be dealt to n jobs, distinct for each, just if no slot has more than n."""
        for cut, shares in machine.shares.items():
            lots = machine.lots_by_cut[cut]
            wanted = [(machine.arrivals[at], self.variables.slot_count(at)) for at in lots]
            carried = [count for flow in machine.flows for count in flow.carrying(cut.units)]
            self.model.add(summed([*shares.values(), *carried]) == weighted(wanted))
            if cut.slot_count > 1:
                for share in shares.values():
                    self.model.add(share <= summed(machine.arrivals[at] for at in lots))

    def _every_job_is_accounted_for(self) -> None:
        for at, left_out in self.variables.left_out.items():
            placed = summed(self._arrivals[at].values())
            self.model.add(placed + left_out == len(self.variables.lots[at].jobs))
        for at, moved in self.variables.moved.items():
            self.model.add(summed(self._arrivals[at].values()) == moved)

    def _jobs_stay_or_move(self, machine: MachineVariables) -> None:
        for at, stays in machine.stays.items():
            self.model.add_exactly_one(stays, self.variables.moved[at])

    def _moves_are_limited(self) -> None:
        if self.problem.max_moves < len(self.variables.moved):
            self.model.add(summed(self.variables.moved.values()) <= self.problem.max_moves)

    def _moves_take_turns(self) -> None:
        """No two at once, which would let jobs swap between full machines."""
        if self.variables.turns:
            self.model.add_all_different(self.variables.turns.values())

    def _each_move_finds_room(self, machine: MachineVariables) -> None:
        variables, index = self.variables, machine.index
        if not variables.turns:
            return
        movers = {at: count for at, count in machine.arrivals.items() if at in variables.turns}
        for resource, free in enumerate(self.problem.free[index].tolist()):
            demand = self.problem.demand[:, resource].tolist()
            need = {at: demand[variables.lots[at].shape] for at in variables.turns}
            self._never_overfull(free, need, list(machine.stays), movers)
        need = {at: variables.units(at, index) for at in variables.turns}
        for slot, capacity in enumerate(self.problem.slots[index].tolist()):
            residents = [at for at in machine.stays if slot in variables.lots[at].home_slots]
            arriving = {
                cut.mover: shares[slot]
                for cut, shares in machine.shares.items()
                if cut.mover != NONE and slot in shares
            }
            self._never_overfull(capacity, need, residents, arriving)

    def _never_overfull(
        self, capacity: int, need: dict[int, int], residents: list[int], arriving: dict[int, IntVar]
    ) -> None:
        """After each turn, the residents yet to leave and the arrivals so far fit together."""
        room = capacity - sum(need[at] for at in residents)
        if room == capacity or sum(need[at] for at in arriving) <= room:
            return  # The load only grows towards the final one, or never reaches the capacity.
        events = [(at, -need[at], self.variables.moved[at]) for at in residents]
        events += [(at, need[at], arrives) for at, arrives in arriving.items()]
        divisor = grain([(happens, change) for _, change, happens in events])
        self.model.add_reservoir_constraint_with_active(
            [self.variables.turns[at] for at, _, _ in events],
            [change // divisor for _, change, _ in events],
            [happens for _, _, happens in events],
            (room - capacity) // divisor,
            room // divisor,
        )

    def _a_change_touches_the_group(self, group: GroupVariables) -> None:
        for at in group.lots:
            if at in self.variables.moved:
                self.model.add_implication(self.variables.moved[at], group.touched)
            else:
                size = len(self.variables.lots[at].jobs)
                self.model.add(size - self.variables.left_out[at] <= size * group.touched)

    def _gang_is_complete(self, rule: GroupRule, group: GroupVariables) -> None:
        batch = [at for at in group.lots if at in self.variables.left_out]
        missing = rule.min_placed - rule.fixed_count - (len(group.lots) - len(batch))
        if missing > 0:
            placed = summed(count for at in batch for count in self._arrivals[at].values())
            self.model.add(placed >= missing * group.touched)

    def _members_spread_out(
        self, rule: GroupRule, group: GroupVariables, arrivals: dict[int, list[IntVar]]
    ) -> None:
        """Only a machine that a member arrives on is held to the limit."""
        if rule.max_per_machine is None:
            return
        for machine, counts in arrivals.items():
            room = max(0, rule.max_per_machine - rule.fixed_on.get(machine, 0))
            stays = self.variables.machines[machine].stays
            staying = [stays[at] for at in group.lots if at in stays]
            limit = self.model.add(summed(counts + staying) <= room)
            if staying:
                entered = group.entered[machine] = self.variables.integer(1)
                self.model.add(summed(counts) <= room * entered)
                limit.only_enforce_if(entered)

    def _members_share_a_label(
        self, rule: GroupRule, group: GroupVariables, arrivals: dict[int, list[IntVar]]
    ) -> None:
        if rule.domain is None:
            return
        domain = rule.domain.tolist()
        for value in sorted({domain[machine] for machine in arrivals} - {NONE}):
            if rule.fixed_domains <= {value}:
                group.domains[value] = self.variables.integer(1)
        self.model.add(summed(group.domains.values()) == group.touched)
        for machine, counts in arrivals.items():
            for count in counts:
                self.model.add(count <= largest(count) * group.domains.get(domain[machine], 0))
        for at in group.lots:
            if (home := self.variables.lots[at].home) != NONE:
                is_inside = group.domains.get(domain[home], 0)
                self.model.add(group.touched <= self.variables.moved[at] + is_inside)

    def _twin_slots_fill_in_order(self, machine: MachineVariables) -> None:
        for twins in twin_slots(self.problem, machine.index):
            self._descend([self.variables.slot_load(machine, slot) for slot in twins])

    def _twin_machines_fill_in_order(self) -> None:
        for twins in twin_machines(self.problem):
            weight = machine_weight(self.problem, self.variables.shapes, twins[0]).tolist()
            machines = [self.variables.machines[index] for index in twins]
            loads = [
                [(count, weight[at]) for at, count in machine.hosted()] for machine in machines
            ]
            self._descend(loads)
            for first, second in pairwise(machines):
                self.model.add_implication(second.active, first.active)

    def _descend(self, loads: list[Terms]) -> None:
        divisor = grain(loads[0])
        for first, second in pairwise(loads):
            if first:
                self.model.add(weighted(first, divisor) >= weighted(second, divisor))
