"""A layout as a value for every variable, so that the search starts from it."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
from ortools.sat.python.cp_model import IntVar

from fragpack.engine.exact.direct.flows import Arc, SlotFlow
from fragpack.engine.exact.direct.fragmentation import Fragmentation
from fragpack.engine.exact.direct.symmetry import fullest_first
from fragpack.engine.exact.direct.variables import GroupVariables, MachineVariables, Variables
from fragpack_heuristics.arrays import NONE
from fragpack_heuristics.problem import GroupRule, Layout, room_left

_Values = Iterator[tuple[IntVar, int]]


class Hints:
    """The values that a legal layout gives to the decisions and to all helpers."""

    def __init__(self, variables: Variables, layout: Layout) -> None:
        self._variables, problem = variables, variables.problem
        self._layout = layout = fullest_first(problem, layout)
        self._free, self._slots, self._hosted = room_left(problem, layout)
        self._moved = dict.fromkeys(layout.moved(problem).tolist())
        """In the order in which they move."""
        self._arrived: list[dict[int, list[int]]] = [{} for _ in variables.lots]
        """Per lot and machine, the jobs that are placed or moved there."""
        for at, lot in enumerate(variables.lots):
            for job in lot.jobs:
                if lot.home == NONE or job in self._moved:
                    self._arrived[at].setdefault(int(layout.machine[job]), []).append(job)

    def add_for_machine(self, machine: MachineVariables) -> None:
        self._add(self._machine(machine))

    def add_for_estimate(self, estimate: Fragmentation) -> None:
        self._add(self._estimate(estimate))

    def add_for_group(self, rule: GroupRule, group: GroupVariables) -> None:
        self._add(self._group(rule, group))

    def add_for_cluster(self) -> None:
        self._add(self._jobs())

    def _add(self, values: _Values) -> None:
        for variable, value in values:
            self._variables.model.add_hint(variable, value)

    def _jobs(self) -> _Values:
        variables = self._variables
        for at, left_out in variables.left_out.items():
            yield left_out, len(self._arrived[at].get(NONE, ()))
        for at, moved in variables.moved.items():
            yield moved, variables.lots[at].jobs[0] in self._moved
        order = list(dict.fromkeys([*self._moved, *variables.problem.movable.tolist()]))
        for at, turn in variables.turns.items():
            yield turn, order.index(variables.lots[at].jobs[0])

    def _machine(self, machine: MachineVariables) -> _Values:
        arrived = {at: self._arrived[at].get(machine.index, []) for at in machine.arrivals}
        yield machine.active, bool(self._hosted[machine.index])
        for at, count in machine.arrivals.items():
            yield count, len(arrived[at])
        for at, stays in machine.stays.items():
            yield stays, self._variables.lots[at].jobs[0] not in self._moved
        for cut, shares in machine.shares.items():
            jobs = [job for at in machine.lots_by_cut[cut] for job in arrived[at]]
            taken = Counter(self._layout.slots[jobs].ravel().tolist())
            for slot, share in shares.items():
                yield share, taken[slot]
        for flow in machine.flows:
            yield from self._flow(flow, machine.index)

    def _flow(self, flow: SlotFlow, machine: int) -> _Values:
        problem, jobs = self._variables.problem, np.flatnonzero(self._layout.machine == machine)
        sizes = problem.units[problem.shape[jobs], problem.gpu_kind[machine]]
        used: Counter[Arc] = Counter()
        for slot in flow.slots:
            free = flow.capacity
            for units in sorted(sizes[(self._layout.slots[jobs] == slot).any(1)].tolist())[::-1]:
                used[free, units] += 1
                free -= units
        leftovers = Counter(self._slots[machine, flow.slots].tolist())
        yield from ((count, used[arc]) for arc, count in flow.arcs.items())
        yield from ((count, leftovers[free]) for free, count in flow.ends.items())

    def _estimate(self, estimate: Fragmentation) -> _Values:
        index = estimate.machine.index
        slots = (self._slots[index] // estimate.unit).tolist()
        load = (self._variables.problem.free[index] - self._free[index]).tolist()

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

    def _group(self, rule: GroupRule, group: GroupVariables) -> _Values:
        entered = {machine for at in group.lots for machine in self._arrived[at]} - {NONE}
        yield group.touched, bool(entered)
        for machine, variable in group.entered.items():
            yield variable, machine in entered
        if rule.domain is not None:
            domains = rule.domain[list(entered)].tolist()
            for domain, variable in group.domains.items():
                yield variable, domain in domains
