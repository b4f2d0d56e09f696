"""The decisions: how many jobs of each item go to each machine, and what each slot holds."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from ortools.sat.python.cp_model import IntVar

from fragpack.engine.exact.direct.flows import SlotFlow, arcs_below
from fragpack.engine.exact.job_rules import JobRules
from fragpack.engine.exact.terms import Terms
from fragpack_heuristics.arrays import NONE
from fragpack_heuristics.cuts import START_STEP, slices_in, slots_at
from fragpack_heuristics.parameters import ExactParameters


class Share(NamedTuple):
    """What slots see of a job. Items that differ only in CPU, memory or rules have one share."""

    units: int
    slot_count: int
    mover: int
    """The running job, if its own slots matter to the order of moves; or NONE."""
    mig_profile: int = NONE


class SliceUse(NamedTuple):
    """Who may be on one slice of a cut card."""

    arriving: list[tuple[Share, IntVar]]
    residents: list[int]


@dataclass
class MachineVariables:
    """The decisions about one machine."""

    index: int
    active: IntVar
    arrivals: dict[int, IntVar] = field(default_factory=dict)
    """Per item, its jobs that are placed or moved here."""
    stays: dict[int, IntVar] = field(default_factory=dict)
    """Per job that runs here, whether it keeps its spot."""
    hosted: list[tuple[int, IntVar]] = field(default_factory=list)
    """The arrivals and the stays, each with its shape."""
    items_by_share: dict[Share, list[int]] = field(default_factory=lambda: defaultdict(list))
    flows: list[SlotFlow] = field(default_factory=list)
    single_slots: list[int] = field(default_factory=list)
    """The slots that are in no flow."""
    shares: dict[Share, dict[int, IntVar]] = field(default_factory=dict)
    """Per share and position on a single slot, the arrivals that take it there."""
    slices: dict[tuple[int, int], SliceUse] = field(
        default_factory=lambda: defaultdict(lambda: SliceUse([], []))
    )
    """Per slot and slice."""

    def on_slot(self, share: Share, slot: int) -> list[IntVar]:
        counts = self.shares[share]
        if share.mig_profile == NONE:
            return [counts[slot]] if slot in counts else []
        return [count for position, count in counts.items() if position % START_STEP == slot]

    def slice_load(self, slot: int, at: int) -> Terms:
        arriving, residents = self.slices[slot, at]
        return [(count, 1) for _, count in arriving] + [(self.stays[job], 1) for job in residents]


class Variables:
    """Machines are added one by one, so that building can be given up."""

    def __init__(self, rules: JobRules, parameters: ExactParameters) -> None:
        self.parameters = parameters
        self.rules, self.model, self.problem = rules, rules.model, rules.problem
        self.cohorts, self.items = rules.cohorts, rules.cohorts.items
        self.integer = rules.model.integer
        self.machines: list[MachineVariables] = []
        self.turns = {
            item.mover: self.integer(len(self.problem.movable) - 1)
            for item in self.items
            if item.mover != NONE
        }
        """Per job that may move, if moves are ordered."""

    def add_machine(self) -> MachineVariables:
        index = len(self.machines)
        machine = MachineVariables(index, active=self.integer(1))
        for job in self.cohorts.residents[index]:
            machine.stays[job] = self.rules.counts_of(job).stays
            machine.hosted.append((int(self.problem.jobs.shape[job]), machine.stays[job]))
        for at, item in enumerate(self.items):
            if most := int(self.cohorts.copies[at][index]):
                machine.arrivals[at] = self.integer(most)
                machine.hosted.append((item.shape, machine.arrivals[at]))
                if share := self._share(at, index):
                    machine.items_by_share[share].append(at)
        if self.problem.machines.is_cut[index]:
            self._add_instances(machine)
        else:
            self._add_slots(machine)
        self.machines.append(machine)
        return machine

    def _add_slots(self, machine: MachineVariables) -> None:
        capacities = self.capacities(machine.index)
        most = {at: self.model.largest(count) for at, count in machine.arrivals.items()}
        by_share = machine.items_by_share.items()
        jobs = {share: sum(most[at] for at in items) for share, items in by_share}
        supply = {
            share.units: sum(most[at] * self.slot_count(at) for at in items)
            for share, items in by_share
        }
        # A flow cannot keep one job's shares apart, nor name the slots of a running job.
        anonymous = not machine.stays and all(each == Share(each.units, 1, NONE) for each in jobs)
        for capacity in sorted(set(capacities) - {0}):
            slots = [slot for slot, size in enumerate(capacities) if size == capacity]
            limit = self.parameters.most_arcs_per_slot * len(slots)
            if anonymous and (arcs := arcs_below(capacity, supply, limit)) is not None:
                machine.flows.append(SlotFlow(self.model, slots, capacity, arcs))
            else:
                machine.single_slots += slots
        for share, count in jobs.items():
            machine.shares[share] = {
                slot: self.integer(min(count, capacities[slot] // share.units))
                for slot in machine.single_slots
                if capacities[slot] >= share.units
            }

    def _add_instances(self, machine: MachineVariables) -> None:
        problem, index = self.problem, machine.index
        machine.single_slots = [slot for slot, size in enumerate(self.capacities(index)) if size]
        for share in machine.items_by_share:
            counts = machine.shares[share] = {}
            for slot in machine.single_slots:
                for start, covered in self.instances(index, slot, share.mig_profile).items():
                    count = counts[slot + START_STEP * start] = self.integer(1)
                    for at in slices_in(covered):
                        machine.slices[slot, at].arriving.append((share, count))
        for job in machine.stays:
            profile = problem.shapes.mig_profile[problem.jobs.shape[job]]
            for position in problem.jobs.home_slots[job, : problem.slot_count[job]].tolist():
                start, slot = divmod(position, START_STEP)
                covered = problem.cuts.covered(problem.machines.cut[index, slot], profile, start)
                for at in slices_in(covered):
                    machine.slices[slot, at].residents.append(job)

    def instances(self, machine: int, slot: int, profile: int) -> dict[int, int]:
        """As `Cuts.instances`, without those that a fixed job is in the way of."""
        machines = self.problem.machines
        offered = self.problem.cuts.instances(machines.cut[machine, slot], profile).items()
        return {start: own for start, own in offered if not own & machines.taken[machine, slot]}

    def capacities(self, machine: int) -> list[int]:
        return self.problem.machines.slot_units[machine].tolist()

    def units(self, shape: int, machine: int) -> int:
        return int(self.problem.shapes.slot_units[shape, self.problem.machines.gpu_kind[machine]])

    def slot_count(self, item: int) -> int:
        return int(self.problem.shapes.slot_count[self.items[item].shape])

    def resource_load(self, machine: MachineVariables, resource: int) -> Terms:
        demand = self.problem.shapes.demand[:, resource]
        return [(count, int(demand[shape])) for shape, count in machine.hosted if demand[shape]]

    def slot_load(self, machine: MachineVariables, slot: int) -> Terms:
        arriving = [
            (count, share.units)
            for share in machine.shares
            for count in machine.on_slot(share, slot)
        ]
        return arriving + [
            (stays, self.units(self.problem.jobs.shape[job], machine.index))
            for job, stays in machine.stays.items()
            if slot in slots_at(self.problem.jobs.home_slots[job])
        ]

    def gpu_load(self, machine: MachineVariables) -> Terms:
        sizes = [
            (count, self.units(shape, machine.index) * int(self.problem.shapes.slot_count[shape]))
            for shape, count in machine.hosted
        ]
        return [(count, size) for count, size in sizes if size]

    def _share(self, item: int, machine: int) -> Share | None:
        units, slot_count = self.units(self.items[item].shape, machine), self.slot_count(item)
        if not slot_count:
            return None
        # Where no slot holds two such shares, a job's slots are distinct by themselves.
        alone = 2 * units > self.problem.machines.largest_slot[machine]
        profile = int(self.problem.shapes.mig_profile[self.items[item].shape])
        return Share(units, 1 if alone else slot_count, self.items[item].mover, profile)
