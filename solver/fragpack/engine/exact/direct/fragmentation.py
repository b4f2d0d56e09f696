"""The fragmentation estimate of one machine, linearised exactly.

A workload type's loss is at least the slivers (the free units of slots too small for it), and at
least all free GPU when it does not fit. Minimising makes it the larger of the two.
"""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from ortools.sat.python.cp_model import IntVar, LinearExpr

from fragpack.engine.exact.direct.variables import MachineVariables, Variables
from fragpack.engine.exact.terms import Terms, grain, summed, weighted
from fragpack_heuristics.tables import CPU, MEMORY


class Band(NamedTuple):
    """Leftovers that no threshold tells apart."""

    least: int
    most: int
    chosen: IntVar
    """How many slots have such a leftover: of a flow, or of one single slot."""
    excess: IntVar | None
    """How far above `least` the leftover is, if the band has room for that."""

    def leftover(self) -> Terms:
        return [(self.chosen, self.least)] + ([] if self.excess is None else [(self.excess, 1)])


class Need(NamedTuple):
    """What workload types ask of this machine. Types that it cannot tell apart have one need."""

    units: int
    slot_count: int
    limits: tuple[tuple[int, int], ...]
    """Resources that can run short, each with the largest load that leaves enough."""


class LinearEstimate:
    """GPU amounts are counted in `unit`s, the greatest divisor of all slots and shares."""

    def __init__(self, variables: Variables, machine: MachineVariables) -> None:
        self._variables, self._model, self.machine = variables, variables.model, machine
        self._problem = variables.problem
        capacities = variables.capacities(machine.index)
        sizes = [variables.units(shape, machine.index) for shape, _ in machine.hosted]
        self.unit = math.gcd(*capacities, *sizes)
        self._capacity = sum(capacities) // self.unit
        self._loads = {r: variables.resource_load(machine, r) for r in (CPU, MEMORY)}
        self.free = variables.integer(self._capacity)
        self.bands: dict[int, list[Band]] = {}
        """Per single slot."""
        self.slivers: dict[int, IntVar] = {}
        """Per threshold, the free units of the slots that have less."""
        self.short: dict[tuple[int, int], IntVar] = {}
        """Per resource and limit, whether the load is above it."""
        self.too_few: dict[tuple[int, int], IntVar] = {}
        """Per threshold and count, whether fewer slots have that much."""
        self.losses: dict[Need, IntVar] = {}

    def linearise(self) -> list[tuple[IntVar, float]]:
        """Add the helpers to the model. Return the estimate as variables and their weights."""
        leftovers = {slot: self._leftovers(slot) for slot in self.machine.single_slots}
        for flow in self.machine.flows:
            leftovers |= dict.fromkeys(flow.slots, tuple(free // self.unit for free in flow.ends))
        weights, never_fits = self._needs(list(leftovers.values()))
        thresholds = sorted({need.units for need in weights} - {0})
        for slot in self.machine.single_slots:
            self._band_slot(slot, leftovers[slot], thresholds)
        self._count_free_units()
        self._count_slivers(thresholds)
        self._detect_shortages(sorted({limit for need in weights for limit in need.limits}))
        costs = [(self.free, never_fits)] + [(self._loss(n), w) for n, w in weights.items()]
        return [(lost, weight * self.unit) for lost, weight in costs if lost is not None]

    @cached_property
    def _all_bands(self) -> list[Band]:
        ends = [(f // self.unit, n) for flow in self.machine.flows for f, n in flow.ends.items()]
        singles = [band for bands in self.bands.values() for band in bands]
        return singles + [Band(free, free, count, None) for free, count in ends]

    def _leftovers(self, slot: int) -> Sequence[int]:
        """What the slot can have free, ascending; all amounts if those are too many to list."""
        capacity = self._variables.capacities(self.machine.index)[slot] // self.unit
        if capacity > self._variables.parameters.most_listed_leftovers:
            return range(capacity + 1)
        reached = 1 << capacity
        for count, units in self._variables.slot_load(self.machine, slot):
            for _ in range(self._model.largest(count)):
                reached |= reached >> units // self.unit
        return [free for free, bit in enumerate(reversed(f"{reached:b}")) if bit == "1"]

    def _needs(self, leftovers: list[Sequence[int]]) -> tuple[dict[Need, float], float]:
        """The weight of each need, and that of the types that can never use this machine."""
        types, index = self._problem.estimator.workload, self.machine.index
        kind, free = (
            self._problem.machines.gpu_kind[index],
            self._problem.machines.free[index].tolist(),
        )
        columns = (
            types.cpu,
            types.memory,
            types.slot_units[:, kind],
            types.slot_count,
            types.weight,
        )
        grains = {resource: grain(load) for resource, load in self._loads.items()}
        peaks = {resource: self._model.peak(load) for resource, load in self._loads.items()}
        weights: dict[Need, float] = defaultdict(float)
        never_fits = (
            types.weight[~types.accepts[:, kind]].sum() if self._problem.estimator.strands else 0.0
        )
        rows = zip(*(column[types.accepts[:, kind]].tolist() for column in columns), strict=True)
        for cpu, memory, units, slot_count, weight in rows:
            units = (units + self.unit - 1) // self.unit
            enough = [slot[bisect_left(slot, units)] for slot in leftovers if slot[-1] >= units]
            spare = {CPU: free[CPU] - cpu, MEMORY: free[MEMORY] - memory}
            if len(enough) < slot_count or min(spare.values()) < 0:
                never_fits += weight
                continue
            limits = tuple(
                (resource, limit - limit % grains[resource])
                for resource, limit in spare.items()
                if limit < peaks[resource]
            )
            weights[Need(min(enough) if units else 0, max(slot_count, 1), limits)] += weight
        return weights, float(never_fits)

    def _band_slot(self, slot: int, leftovers: Sequence[int], thresholds: list[int]) -> None:
        starts = sorted({0, len(leftovers), *(bisect_left(leftovers, t) for t in thresholds)})
        bands = self.bands[slot] = []
        for start, end in pairwise(starts):
            least, most = leftovers[start], leftovers[end - 1]
            chosen, excess = self._variables.integer(1), None
            if most > least:
                excess = self._variables.integer(most - least)
                self._model.add(excess <= (most - least) * chosen)
            bands.append(Band(least, most, chosen, excess))
        load = self._variables.slot_load(self.machine, slot)
        self._model.add_exactly_one(band.chosen for band in bands)
        self._model.add(weighted(load, self.unit) + _leftover(bands) == leftovers[-1])

    def _count_free_units(self) -> None:
        load = weighted(self._variables.gpu_load(self.machine), self.unit)
        self._model.add(self.free + load == self._capacity)

    def _count_slivers(self, thresholds: list[int]) -> None:
        """Each sum builds on the one below; the last, over all bands, is all that is free."""
        bands = self._all_bands
        below: IntVar | int = 0
        for low, high in pairwise([0, *thresholds]):
            self.slivers[high] = self._variables.integer(self._capacity)
            between = _leftover([band for band in bands if low <= band.least < high])
            self._model.add(self.slivers[high] == below + between)
            below = self.slivers[high]
        top = max(thresholds, default=0)
        self._model.add(self.free == below + _leftover([b for b in bands if b.least >= top]))

    def _detect_shortages(self, limits: list[tuple[int, int]]) -> None:
        for resource, load in self._loads.items():
            steps = [limit for limited, limit in limits if limited == resource]
            if not steps:
                continue
            literals = [self._variables.integer(1) for _ in steps]
            self.short.update(zip(((resource, step) for step in steps), literals, strict=True))
            for lower, higher in pairwise(literals):
                self._model.add_implication(higher, lower)
            # A staircase: each shortage that is admitted raises the load's limit to the next.
            divisor = grain(load)
            heights = [*steps, int(self._problem.machines.free[self.machine.index, resource])]
            rises = [high // divisor - low // divisor for low, high in pairwise(heights)]
            raised = LinearExpr.weighted_sum(literals, rises)
            self._model.add(weighted(load, divisor) <= steps[0] // divisor + raised)

    def _loss(self, need: Need) -> IntVar | None:
        slivers = self.slivers.get(need.units)
        misfits = [self.short[limit] for limit in need.limits]
        if need.slot_count > 1:
            misfits.append(self._too_few(need.units, need.slot_count))
        if not misfits:
            return slivers
        loss = self.losses[need] = self._variables.integer(self._capacity)
        if slivers is not None:
            self._model.add(loss >= slivers)
        for misfit in misfits:
            self._model.add(loss >= self.free).only_enforce_if(misfit)
        return loss

    def _too_few(self, units: int, slot_count: int) -> IntVar:
        if (units, slot_count) not in self.too_few:
            too_few = self.too_few[units, slot_count] = self._variables.integer(1)
            large = (band.chosen for band in self._all_bands if band.least >= units)
            self._model.add(summed(large) + slot_count * too_few >= slot_count)
        return self.too_few[units, slot_count]


def _leftover(bands: list[Band]) -> LinearExpr:
    return weighted([term for band in bands for term in band.leftover()])
