"""Placing a job in one of its shapes, and a service's replicas."""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from fragpack_heuristics.arrays import NONE, Ints
from fragpack_heuristics.core import Preemption, Ranking, State
from fragpack_heuristics.gangs import GangPlacer


class ChoicePlacer:
    """If it `weighs_costs` it scores every shape, and otherwise it takes the first that fits."""

    def __init__(
        self, state: State, ranking: Ranking, preemption: Preemption, weighs_costs: bool
    ) -> None:
        self._state, self._ranking, self._preemption = state, ranking, preemption
        self._problem, self._choices = state.problem, state.problem.choices
        self._gangs = GangPlacer(state, ranking, preemption, weighs_costs)
        self._weighs_costs = weighs_costs

    def place(self, jobs: list[int], *, may_evict: bool) -> None:
        """Place and commit some of these unplaced jobs of one need, or none."""
        need, by_option = int(self._problem.need[jobs[0]]), defaultdict(list)
        for job, option in zip(jobs, self._problem.jobs.option[jobs].tolist(), strict=True):
            by_option[option].append(job)
        options = [by_option[option] for option in sorted(by_option)]
        for evicting in (False, True) if may_evict else (False,):
            if not self._state.supplies.lacking(need, True):
                return
            if self._choices.needs.is_service[need]:
                self._add_replicas(need, options, evicting)
            else:
                self._place_in_a_shape(options, evicting)

    def _place_in_a_shape(self, options: list[list[int]], evicting: bool) -> None:
        state, best, lowest = self._state, None, (math.inf, math.inf)
        for members in options:
            if self._propose(members, evicting):
                if not self._weighs_costs:
                    state.commit()
                    return
                cost = (self._preemption.trial_loss(), state.delta())
                if cost < (lowest[0], lowest[1] - self._problem.near_tie):
                    best, lowest = members, cost
            state.undo()
        if best is not None and self._propose(best, evicting):
            state.commit()
        else:
            state.undo()

    def _propose(self, members: list[int], evicting: bool) -> bool:
        """Leave a trial open. Return whether it places the members, is legal, and pays."""
        if self._problem.jobs.group[members[0]] != NONE:
            return self._gangs.propose(members, evicting=evicting)
        self._ranking.restrict(None)
        if not evicting:
            return self._ranking.put_best(members[0], False)
        placed = self._preemption.put_by_evicting(members[0])
        return placed and self._state.legal() and self._state.stage_delta() < 0

    def _add_replicas(self, need: int, options: list[list[int]], evicting: bool) -> None:
        """One trial for them all: to survive a loss, two may be of use where one is of none."""
        state = self._state
        unplaced = [[job for job in jobs[::-1] if state.machines[job] == NONE] for jobs in options]
        while state.supplies.lacking(need, True):
            stacks = [stack for stack in unplaced if stack]
            for machines in self._where_it_lacks(need):
                self._ranking.restrict(machines)
                if stack := self._put_a_replica(need, stacks, evicting):
                    stack.pop()
                    break
            else:
                break
        state.lift_spare_replicas(0)
        must_pay = self._weighs_costs or evicting
        if state.legal() and (not must_pay or state.no_worse(self._problem.near_tie)):
            state.commit()
        else:
            state.undo()

    def _where_it_lacks(self, need: int) -> Iterator[Ints | None]:
        """Ever wider sets of machines, from the domains that are least supplied."""
        supplies, scope = self._state.supplies, self._choices.needs.scope[need]
        if scope != NONE:
            domain, supplied = self._problem.groups.domain[scope], supplies.supplied_domains(need)
            by_domain = np.zeros(max([domain.max(initial=0), *supplied]) + 1, np.int64)
            by_domain[list(supplied)] = list(supplied.values())
            levels = by_domain[domain]
            for level in np.unique(levels).tolist():
                # More in the best-supplied domain survives nothing, unless another has as much.
                if level < by_domain.max() or np.count_nonzero(by_domain == level) > 1:
                    yield np.flatnonzero(levels == level)
        if supplies.lacking(need, False):
            yield None

    def _put_a_replica(
        self, need: int, stacks: list[list[int]], evicting: bool
    ) -> list[int] | None:
        """Put the last job of one of the options' stacks, and return that stack."""
        ranking, spots = self._ranking, []
        for stack in stacks:
            if (machine := ranking.find(stack[-1])) != NONE:
                if not self._weighs_costs:
                    ranking.put_on(stack[-1], machine)
                    return stack
                if self._pays(stack[-1]):
                    spots.append((self._unit_cost(need, stack[-1], machine), machine, stack))
        if spots:
            _, machine, stack = min(spots, key=lambda spot: spot[0])
            ranking.put_on(stack[-1], machine)
            return stack
        sizes = self._problem.gpu_size
        for stack in sorted(stacks, key=lambda each: sizes[each[-1]] / self._gain(need, each[-1])):
            if evicting and self._preemption.put_by_evicting(stack[-1]):
                return stack
        return None

    def _pays(self, job: int) -> bool:
        jobs = self._problem.jobs
        return bool(jobs.stage_cost[job] or self._ranking.added_cost(job) <= jobs.penalty[job])

    def _gain(self, need: int, job: int) -> int:
        supply = self._choices.supply.item(self._problem.jobs.option.item(job))
        return min(supply, self._state.supplies.lacking(need, True))

    def _unit_cost(self, need: int, job: int, machine: int) -> tuple[float, float]:
        """Of the spot just found, per unit of supply; and for a tie, its GPU units.

        A replica bears its share of the machine, as others are likely to come and fill the rest.
        """
        problem, gain = self._problem, self._gain(need, job)
        machines, shape = problem.machines, problem.jobs.shape[job]
        gpu = problem.shapes.gpu_by_kind[shape, machines.gpu_kind[machine]]
        taken = (problem.shapes.demand[shape] / machines.free[machine].clip(1)).max()
        share = max(taken, gpu / max(machines.gpu[machine], 1))
        borne = share - (not self._state.job_counts[machine])
        cost = self._ranking.added_cost(job) + borne * machines.activation[machine]
        return round(cost / problem.near_tie / 1e3) / gain, gpu / gain
