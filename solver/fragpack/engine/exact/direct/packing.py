"""The direct model: put together, solved for one level, and read back."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from ortools.sat.python import cp_model

from fragpack.engine.exact.direct.constraints import Constraints
from fragpack.engine.exact.direct.cut_estimate import CutEstimate
from fragpack.engine.exact.direct.fragmentation import LinearEstimate
from fragpack.engine.exact.direct.hints import Hints
from fragpack.engine.exact.direct.variables import MachineVariables, Variables
from fragpack.engine.exact.formulation import LevelRun
from fragpack.engine.exact.job_rules import JobRules
from fragpack.engine.exact.packing import ItemSpot, Occupation, Packing
from fragpack.engine.exact.terms import Values
from fragpack.engine.solvers.cp_sat import LIGHT_PRESOLVE, solve_model
from fragpack.engine.solvers.errors import SolverError
from fragpack_heuristics.cuts import START_STEP
from fragpack_heuristics.parameters import ExactParameters


class DirectPacking(Packing):
    """It takes any problem, and needs each running job to be a cohort of its own."""

    def __init__(self, rules: JobRules, parameters: ExactParameters) -> None:
        super().__init__(rules)
        self.variables = Variables(rules, parameters)

    def build(self) -> Iterator[None]:
        variables, problem = self.variables, self.rules.problem
        constraints, hints = Constraints(variables), Hints(variables)
        for index in range(problem.machine_count):
            machine = variables.add_machine()
            constraints.add_for_machine(machine)
            hints.add_for_machine(machine)
            for item, count in machine.arrivals.items():
                self.supply[item, variables.cohorts.zone(item, index)].append((count, 1))
            self.costs.append((machine.active, problem.machines.activation[index]))
            kind = problem.machines.gpu_kind[index]
            is_priced = problem.machines.gpu[index] and problem.estimator.stranded_cost[kind]
            if is_priced and problem.machines.is_cut[index]:
                self.costs += CutEstimate(variables, machine).linearise()
            elif is_priced:
                estimate = LinearEstimate(variables, machine)
                self.costs += estimate.linearise()
                hints.add_for_estimate(estimate)
            yield
        constraints.add_for_cluster()
        hints.add_for_turns()

    def read(self, value: Values) -> Occupation:
        spots = Occupation()
        for machine in self.variables.machines:
            spots.leaving += [job for job, stays in machine.stays.items() if not value(stays)]
            for item, slots in self._arrivals(machine, value):
                zone = self.variables.cohorts.zone(item, machine.index)
                spots.by_zone[item, zone].append(ItemSpot(machine.index, slots))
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
            undealt: dict[int, list[int]] = defaultdict(list)
            for position, count in counts.items():
                undealt[position % START_STEP] += [position] * value(count)
            for slot, units in flowing:
                undealt[slot] += [slot] * (units == share.units)
            for item in machine.items_by_share[share]:
                for _ in range(value(machine.arrivals[item])):
                    yield item, _deal(undealt, self.variables.slot_count(item))


def _deal(undealt: dict[int, list[int]], slot_count: int) -> list[int]:
    """Taking from the slots with the most shares leaves distinct ones for each later job."""
    slots = sorted(undealt, key=lambda slot: -len(undealt[slot]))[:slot_count]
    return sorted(undealt[slot].pop() for slot in slots)


def solve_directly(attempt: LevelRun, workers: int, *, ordered: bool) -> bool:
    """Return whether the model was solved to the end."""
    level = attempt.level
    packing = partial(DirectPacking, parameters=attempt.run.parameters.exact)
    formulation = attempt.built(packing, merge_running=False, ordered=ordered, fewest_moves=True)
    if formulation is None:
        return False

    def prove(bound: float, short_by: float = 0.0) -> None:
        attempt.prove(formulation.objective.at_least(bound) - short_by)

    # A closed gap would end the search, perhaps before an equal layout with fewer moves.
    patient = level.is_total and bool(formulation.rules.moves)
    margin = 2 * attempt.incumbent.tolerance(level.index, level.known[-1]) if patient else 0.0
    answer = solve_model(
        formulation.model,
        attempt.run,
        attempt.seconds_left(),
        workers,
        lambda solution: attempt.offer(formulation, solution.value),
        partial(prove, short_by=margin),
        attempt.is_done,
        **LIGHT_PRESOLVE,
    )
    if answer.status == cp_model.INFEASIBLE:
        raise SolverError("the model is infeasible, though its starting layout is legal")
    if answer.status != cp_model.UNKNOWN:
        prove(answer.bound)
    return answer.status == cp_model.OPTIMAL
