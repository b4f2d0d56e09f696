"""A layout as a value for every variable of the machines, so that the search starts from it."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np
from ortools.sat.python.cp_model import IntVar

from fragpack.engine.exact.direct.flows import Arc, SlotFlow
from fragpack.engine.exact.direct.fragmentation import LinearEstimate
from fragpack.engine.exact.direct.symmetry import fullest_first
from fragpack.engine.exact.direct.variables import MachineVariables, Variables
from fragpack_heuristics.arrays import ints
from fragpack_heuristics.core import State

_Values = Iterator[tuple[IntVar, int]]


class Hints:
    """The values that the starting layout gives to the decisions and to all helpers."""

    def __init__(self, variables: Variables) -> None:
        self._variables, cohorts = variables, variables.cohorts
        self._layout = layout = fullest_first(cohorts, variables.rules.start)
        state = State(cohorts.problem, layout)
        self._rooms = state.rooms
        self._hosted = state.job_counts
        self._arrived: dict[tuple[int, int], list[int]] = defaultdict(list)
        """Per item and machine, the jobs that are placed or moved there."""
        for job in np.flatnonzero(variables.rules.enters).tolist():
            self._arrived[cohorts.of(job).item, int(layout.machine[job])].append(job)

    def add_for_machine(self, machine: MachineVariables) -> None:
        self._add(self._machine(machine))

    def add_for_estimate(self, estimate: LinearEstimate) -> None:
        self._add(self._estimate(estimate))

    def add_for_turns(self) -> None:
        turns, moved = self._variables.turns, self._layout.moved(self._variables.problem).tolist()
        order = dict.fromkeys([*moved, *turns] if turns else [])
        self._add((turns[job], turn) for turn, job in enumerate(order))

    def _add(self, values: _Values) -> None:
        for variable, value in values:
            self._variables.model.hint(variable, value)

    def _machine(self, machine: MachineVariables) -> _Values:
        arrived = {at: self._arrived[at, machine.index] for at in machine.arrivals}
        yield machine.active, bool(self._hosted[machine.index])
        for at, count in machine.arrivals.items():
            yield count, len(arrived[at])
        for share, counts in machine.shares.items():
            jobs = [job for at in machine.items_by_share[share] for job in arrived[at]]
            taken = Counter(self._layout.slots[jobs].ravel().tolist())
            for slot, count in counts.items():
                yield count, taken[slot]
        for flow in machine.flows:
            yield from self._flow(flow, machine.index)

    def _flow(self, flow: SlotFlow, machine: int) -> _Values:
        problem, jobs = self._variables.problem, np.flatnonzero(self._layout.machine == machine)
        sizes = ints(self._variables.units(shape, machine) for shape in problem.jobs.shape[jobs])
        used: Counter[Arc] = Counter()
        for slot in flow.slots:
            free = flow.capacity
            for units in sorted(sizes[(self._layout.slots[jobs] == slot).any(1)].tolist())[::-1]:
                used[free, units] += 1
                free -= units
        free_slots = self._rooms.free_slots(machine)
        leftovers = Counter(free_slots[slot] for slot in flow.slots)
        yield from ((count, used[arc]) for arc, count in flow.arcs.items())
        yield from ((count, leftovers[free]) for free, count in flow.ends.items())

    def _estimate(self, estimate: LinearEstimate) -> _Values:
        index = estimate.machine.index
        slots = [free // estimate.unit for free in self._rooms.free_slots(index)]
        load = (self._variables.problem.machines.free[index] - self._rooms.free[index]).tolist()

        def slivers(units: int) -> int:
            return sum(free for free in slots if free < units)

        def too_few(units: int, slot_count: int) -> bool:
            return sum(free >= units for free in slots) < slot_count

        yield estimate.free, sum(slots)
        for slot, bands in estimate.bands.items():
            for band in bands:
                inside = band.least <= slots[slot] <= band.most
                yield band.chosen, inside
                if band.excess is not None:
                    yield band.excess, (slots[slot] - band.least) * inside
        for units, variable in estimate.slivers.items():
            yield variable, slivers(units)
        for (resource, limit), variable in estimate.short.items():
            yield variable, load[resource] > limit
        for (units, slot_count), variable in estimate.too_few.items():
            yield variable, too_few(units, slot_count)
        for need, variable in estimate.losses.items():
            short = any(load[resource] > limit for resource, limit in need.limits)
            misfit = short or too_few(need.units, need.slot_count)
            yield variable, sum(slots) if misfit else slivers(need.units)
