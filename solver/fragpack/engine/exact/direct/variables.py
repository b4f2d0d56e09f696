"""The decisions: how many jobs of each lot go to each machine, and what each slot holds."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from ortools.sat.python.cp_model import CpModel, IntVar, LinearExpr

from fragpack.engine.exact.direct.flows import SlotFlow, arcs_below
from fragpack.engine.exact.model_size import MAX_ARCS_PER_SLOT
from fragpack_heuristics.arrays import NONE
from fragpack_heuristics.problem import Problem

Terms = list[tuple[IntVar, int]]


class Lot(NamedTuple):
    """Jobs that the model counts together: a shape's jobs of the batch, or one movable job."""

    shape: int
    jobs: list[int]
    home: int
    home_slots: list[int]


class Cut(NamedTuple):
    """What slots see of a job. Shapes that differ only in CPU, memory or cost have one cut."""

    units: int
    slot_count: int
    mover: int
    """The lot of a movable job, whose own slots matter to the order of moves; or NONE."""


@dataclass
class MachineVariables:
    """The decisions about one machine."""

    index: int
    active: IntVar
    arrivals: dict[int, IntVar] = field(default_factory=dict)
    """Per lot, its jobs that are placed or moved here."""
    stays: dict[int, IntVar] = field(default_factory=dict)
    """Per movable job's lot that runs here, whether it keeps its spot."""
    lots_by_cut: dict[Cut, list[int]] = field(default_factory=lambda: defaultdict(list))
    flows: list[SlotFlow] = field(default_factory=list)
    single_slots: list[int] = field(default_factory=list)
    """The slots that are in no flow."""
    shares: dict[Cut, dict[int, IntVar]] = field(default_factory=dict)
    """Per cut and single slot, the arrivals that take a share of it."""

    def hosted(self) -> list[tuple[int, IntVar]]:
        return [*self.arrivals.items(), *self.stays.items()]


@dataclass
class GroupVariables:
    """The helpers of one group's rules."""

    lots: list[int]
    touched: IntVar
    domains: dict[int, IntVar] = field(default_factory=dict)
    """Per value of the shared label, whether the members are there."""
    entered: dict[int, IntVar] = field(default_factory=dict)
    """Per machine where a movable member runs, whether any member arrives."""


class Variables:
    """All decisions. Machines are added one by one, so that building can be given up."""

    def __init__(self, model: CpModel, problem: Problem, *, ordered: bool) -> None:
        self.model, self.problem = model, problem
        self.lots = _lots(problem)
        self.machines: list[MachineVariables] = []
        self.left_out = {
            at: self.integer(len(lot.jobs)) for at, lot in enumerate(self.lots) if lot.home == NONE
        }
        self.moved = {at: self.integer(1) for at, lot in enumerate(self.lots) if lot.home != NONE}
        self.turns = {at: self.integer(len(self.moved) - 1) for at in self.moved if ordered}
        self.groups = self._groups()
        self.shapes = np.array([lot.shape for lot in self.lots], np.int64)
        """Per lot."""

    def integer(self, most: int) -> IntVar:
        return self.model.new_int_var(0, most, "")

    def add_machine(self) -> MachineVariables:
        machine = MachineVariables(len(self.machines), active=self.integer(1))
        for at, most in enumerate(self._most_arrivals(machine.index)):
            if self.lots[at].home == machine.index:
                machine.stays[at] = self.integer(1)
            if most:
                machine.arrivals[at] = self.integer(most)
                if cut := self._cut(at, machine.index):
                    machine.lots_by_cut[cut].append(at)
        self._add_slots(machine)
        self.machines.append(machine)
        return machine

    def _add_slots(self, machine: MachineVariables) -> None:
        capacities = self.problem.slots[machine.index].tolist()
        jobs = {
            cut: sum(largest(machine.arrivals[at]) for at in lots)
            for cut, lots in machine.lots_by_cut.items()
        }
        supply = {
            cut.units: sum(largest(machine.arrivals[at]) * self.slot_count(at) for at in lots)
            for cut, lots in machine.lots_by_cut.items()
        }
        # A flow cannot keep one job's shares apart, nor name the slots of a movable job.
        anonymous = not machine.stays and all(cut == Cut(cut.units, 1, NONE) for cut in jobs)
        for capacity in sorted(set(capacities) - {0}):
            slots = [slot for slot, size in enumerate(capacities) if size == capacity]
            limit = MAX_ARCS_PER_SLOT * len(slots)
            if anonymous and (arcs := arcs_below(capacity, supply, limit)) is not None:
                machine.flows.append(SlotFlow(self.model, slots, capacity, arcs))
            else:
                machine.single_slots += slots
        for cut, most in jobs.items():
            machine.shares[cut] = {
                slot: self.integer(min(most, capacities[slot] // cut.units))
                for slot in machine.single_slots
                if capacities[slot] >= cut.units
            }

    def units(self, lot: int, machine: int) -> int:
        return int(self.problem.units[self.lots[lot].shape, self.problem.gpu_kind[machine]])

    def slot_count(self, lot: int) -> int:
        return int(self.problem.slot_count[self.lots[lot].shape])

    def resource_load(self, machine: MachineVariables, resource: int) -> Terms:
        demand = self.problem.demand[self.shapes, resource].tolist()
        return [(count, demand[at]) for at, count in machine.hosted() if demand[at]]

    def slot_load(self, machine: MachineVariables, slot: int) -> Terms:
        arriving = [(on[slot], cut.units) for cut, on in machine.shares.items() if slot in on]
        return arriving + [
            (stays, self.units(at, machine.index))
            for at, stays in machine.stays.items()
            if slot in self.lots[at].home_slots
        ]

    def gpu_load(self, machine: MachineVariables) -> Terms:
        sizes = [
            (count, self.units(at, machine.index) * self.slot_count(at))
            for at, count in machine.hosted()
        ]
        return [(count, size) for count, size in sizes if size]

    def _most_arrivals(self, machine: int) -> list[int]:
        problem, shapes = self.problem, self.shapes
        jobs = np.array([len(lot.jobs) for lot in self.lots], np.int64)[:, None]
        demand, slot_count = problem.demand[shapes], problem.slot_count[shapes]
        by_resource = np.where(demand > 0, problem.free[machine] // np.maximum(demand, 1), jobs)
        units = np.maximum(problem.units[shapes, problem.gpu_kind[machine]], 1)
        per_slot = np.minimum(problem.slots[machine] // units[:, None], jobs)
        by_slots = np.where(slot_count > 0, per_slot.sum(1) // np.maximum(slot_count, 1), jobs.T[0])
        fits = problem.eligible[shapes, problem.profile[machine]]
        fits &= np.count_nonzero(per_slot, axis=1) >= slot_count
        return (np.column_stack([jobs, by_resource, by_slots]).min(1) * fits).tolist()

    def _cut(self, lot: int, machine: int) -> Cut | None:
        units, slot_count = self.units(lot, machine), self.slot_count(lot)
        if not slot_count:
            return None
        # Where no slot holds two such shares, a job's slots are distinct by themselves.
        alone = 2 * units > self.problem.slots[machine].max()
        return Cut(units, 1 if alone else slot_count, lot if lot in self.turns else NONE)

    def _groups(self) -> dict[int, GroupVariables]:
        lots = defaultdict(list)
        for at, lot in enumerate(self.lots):
            lots[int(self.problem.group[lot.shape])].append(at)
        return {g: GroupVariables(lots[g], self.integer(1)) for g in lots if g != NONE}


def _lots(problem: Problem) -> list[Lot]:
    batch = defaultdict(list)
    for job in problem.batch.tolist():
        batch[int(problem.shape[job])].append(job)
    lots = [Lot(shape, jobs, NONE, []) for shape, jobs in batch.items()]
    for job in problem.movable.tolist():
        slots = [slot for slot in problem.home_slots[job].tolist() if slot != NONE]
        lots.append(Lot(int(problem.shape[job]), [job], int(problem.home[job]), slots))
    return lots


def largest(variable: IntVar) -> int:
    return max(variable.proto.domain)


def peak(terms: Terms) -> int:
    return sum(largest(variable) * amount for variable, amount in terms)


def grain(terms: Terms) -> int:
    """The amounts' greatest common divisor. Dividing it out keeps bytes from being huge."""
    return math.gcd(*(amount for _, amount in terms)) or 1


def weighted(terms: Terms, divisor: int = 1) -> LinearExpr:
    amounts = [amount // divisor for _, amount in terms]
    return LinearExpr.weighted_sum([variable for variable, _ in terms], amounts)


def summed(variables: Iterable[IntVar]) -> LinearExpr:
    return LinearExpr.sum(list(variables))
