"""The fragmentation estimate of one machine whose cards are cut, linearised exactly.

Flags can be 1 only where a start is free, or a type fits. Minimising raises all that can be.
"""

from collections import defaultdict

from ortools.sat.python.cp_model import IntVar

from fragpack.engine.exact.direct.variables import MachineVariables, Variables
from fragpack.engine.exact.terms import Costs, Terms, each, negated, weighted
from fragpack_heuristics.arrays import NONE
from fragpack_heuristics.cuts import slices_in
from fragpack_heuristics.tables import CPU, MEMORY


class CutEstimate:
    """The machine's decisions must have their starting values already."""

    def __init__(self, variables: Variables, machine: MachineVariables) -> None:
        self._variables, self._model, self._machine = variables, variables.model, machine
        self._capacities = variables.capacities(machine.index)
        self._free = {slot: self._free_units(slot) for slot in machine.single_slots}
        self._cards: dict[int, tuple[Terms, Terms]] = {NONE: ([], [])}
        """Per profile: a flag for each card with a free start, and the units of the others."""

    def linearise(self) -> Costs:
        problem, index = self._variables.problem, self._machine.index
        kind, types = problem.machines.gpu_kind[index], problem.estimator.workload
        accepted, weights = (
            types.take(types.accepts[:, kind]),
            defaultdict[tuple[int, ...], float](float),
        )
        columns = accepted.mig_profile, accepted.slot_count, accepted.cpu, accepted.memory
        for weight, *need in zip(accepted.weight, *(c.tolist() for c in columns), strict=True):
            weights[tuple(need)] += weight
        refused = types.weight[~types.accepts[:, kind]].sum() * problem.estimator.strands
        costs = [(free, float(refused)) for free in self._free.values()]
        return costs + [(self._loss(*need), weight) for need, weight in weights.items()]

    def _free_units(self, slot: int) -> IntVar:
        load, capacity = self._variables.slot_load(self._machine, slot), self._capacities[slot]
        free = self._model.integer(capacity, capacity - self._model.at_start(load))
        self._model.equal([*load, (free, 1)], capacity)
        return free

    def _loss(self, profile: int, slot_count: int, cpu: int, memory: int) -> IntVar:
        if profile not in self._cards:
            flags = {slot: self._has_free_start(slot, profile) for slot in self._free}
            lost = [self._unless(flag, [(self._free[slot], 1)]) for slot, flag in flags.items()]
            self._cards[profile] = each(flags.values()), each(lost)
        usable, slivers = self._cards[profile]
        free = self._variables.problem.machines.free[self._machine.index].tolist()
        rows = [
            (self._variables.resource_load(self._machine, resource), free[resource] - asked)
            for resource, asked in ((CPU, cpu), (MEMORY, memory))
        ]
        fits = self._model.flag([*rows, (negated(usable), -slot_count)])
        loss = self._unless(fits, each(self._free.values()))
        self._model.hint(
            loss, max(self._model.at_start([(loss, 1)]), self._model.at_start(slivers))
        )
        self._model.at_most([*slivers, (loss, -1)], 0)
        return loss

    def _has_free_start(self, slot: int, profile: int) -> IntVar:
        machine, model = self._machine, self._model
        starts = [
            model.flag([(machine.slice_load(slot, at), 0) for at in slices_in(covered)])
            for covered in self._variables.instances(machine.index, slot, profile).values()
        ]
        return model.flag([(each(starts, -1), -1)])

    def _unless(self, flag: IntVar, units: Terms) -> IntVar:
        """At least these units, if the flag is 0."""
        model = self._model
        start = 0 if model.at_start([(flag, 1)]) else model.at_start(units)
        lost = model.integer(model.peak(units), start)
        model.add(lost >= weighted(units)).only_enforce_if(~flag)
        return lost
