"""The direct model, put together and read back."""

from collections import Counter
from collections.abc import Iterator

from fragpack.engine.exact.direct.constraints import Constraints
from fragpack.engine.exact.direct.fragmentation import Fragmentation
from fragpack.engine.exact.direct.hints import Hints
from fragpack.engine.exact.direct.variables import MachineVariables, Variables
from fragpack.engine.exact.job_rules import JobRules
from fragpack.engine.exact.packing import Packing, Spot, Spots
from fragpack.engine.exact.terms import Values


class DirectPacking(Packing):
    """It takes any problem, and needs each running job to be a cohort of its own."""

    def __init__(self, rules: JobRules) -> None:
        super().__init__(rules)
        self.variables = Variables(rules)

    def build(self) -> Iterator[None]:
        variables, problem = self.variables, self.rules.problem
        constraints, hints = Constraints(variables), Hints(variables)
        for index in range(problem.machine_count):
            machine = variables.add_machine()
            constraints.add_for_machine(machine)
            hints.add_for_machine(machine)
            for item, count in machine.arrivals.items():
                self.supply[item, variables.cohorts.zone(item, index)].append((count, 1))
            self.costs.append((machine.active, problem.activation[index]))
            if problem.slots[index].any() and problem.estimator.at_stake[problem.gpu_kind[index]]:
                estimate = Fragmentation(variables, machine)
                self.costs += estimate.linearise()
                hints.add_for_estimate(estimate)
            yield
        constraints.add_for_cluster()
        hints.add_for_turns()

    def read(self, value: Values) -> Spots:
        spots = Spots()
        for machine in self.variables.machines:
            spots.leaving += [job for job, stays in machine.stays.items() if not value(stays)]
            for item, slots in self._arrivals(machine, value):
                zone = self.variables.cohorts.zone(item, machine.index)
                spots.by_zone[item, zone].append(Spot(machine.index, slots))
        turns = self.variables.turns
        spots.leaving.sort(key=lambda job: value(turns[job]) if job in turns else 0)
        return spots

    def _arrivals(
        self, machine: MachineVariables, value: Values
    ) -> Iterator[tuple[int, list[int]]]:
        """Each job's item and slots."""
        for item, count in machine.arrivals.items():
            if not self.variables.slot_count(item):
                yield from [(item, [])] * value(count)
        flowing = [share for flow in machine.flows for share in flow.paths(value)]
        for share, counts in machine.shares.items():
            undealt = {slot: value(count) for slot, count in counts.items()}
            undealt |= Counter(slot for slot, units in flowing if units == share.units)
            for item in machine.items_by_share[share]:
                for _ in range(value(machine.arrivals[item])):
                    yield item, _deal(undealt, self.variables.slot_count(item))


def _deal(undealt: dict[int, int], slot_count: int) -> list[int]:
    """Taking from the slots with the most shares leaves distinct ones for each later job."""
    slots = sorted(undealt, key=lambda slot: -undealt[slot])[:slot_count]
    for slot in slots:
        undealt[slot] -= 1
    return sorted(slots)
