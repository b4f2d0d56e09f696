"""What each need is supplied with, and what that leaves unmet."""

import cython
import numpy as np

from fragpack_heuristics.arrays import Floats
from fragpack_heuristics.problem import Problem

if not cython.compiled:
    from fragpack_heuristics.core.containers import KeyedSums
    from fragpack_heuristics.core.native import (
        NONE,
        Bool,
        Float,
        FloatArray,
        FrozenBoolArray,
        FrozenFloatArray,
        FrozenIntArray,
        FrozenIntTable,
        Int,
        IntArray,
        Void,
    )


@cython.final
@cython.cclass
class Supplies:
    """One counter for services and for jobs with shapes.

    Without a scope to survive, all machines are domain 0.
    """

    need: FrozenIntArray
    supply: FrozenIntArray
    start: FrozenIntArray
    domain: FrozenIntTable
    # Per need.
    demand: FrozenIntArray
    is_service: FrozenBoolArray
    scope: FrozenIntArray
    penalty: FrozenFloatArray
    stage: IntArray
    stage_cost: FloatArray
    total: IntArray
    by_domain: KeyedSums
    best_domain: IntArray
    most: IntArray
    second_most: IntArray
    newcomers: KeyedSums
    """The batch's placed jobs, counted by their `cell`."""

    def __init__(self, problem: Problem) -> None:
        choices, needs = problem.choices, problem.choices.needs
        self.need, self.supply, self.start = choices.need, choices.supply, choices.start
        self.domain, self.demand, self.scope = problem.groups.domain, needs.demand, needs.scope
        self.is_service, self.penalty = needs.is_service, needs.penalty
        self.stage, self.stage_cost = needs.stage.copy(), needs.stage_cost.copy()
        self.total, self.best_domain, self.most, self.second_most = np.zeros(
            (4, len(needs)), np.int64
        )
        jobs = np.diff(problem.by_option[1][choices.start])
        self.newcomers = KeyedSums(jobs)
        self.by_domain = KeyedSums(jobs + np.bincount(choices.fixed[:, 0], minlength=len(needs)))
        fixed: FrozenIntTable = choices.fixed
        for row in range(fixed.shape[0]):
            self._add(fixed[row, 0], fixed[row, 1], fixed[row, 2])

    @cython.cfunc
    @cython.nogil
    def count(self, option: Int, machine: Int, is_new: Bool, copies: Int) -> Void:
        need: Int = self.need[option]
        self._add(need, self.domain_of(need, machine), copies * self.supply[option])
        if is_new:
            self.newcomers.add(need, self.cell(option, machine), copies)

    @cython.cfunc
    @cython.nogil
    def _add(self, need: Int, domain: Int, supply: Int) -> Void:
        self.total[need] += supply
        if self.scope[need] == NONE:
            return
        self.by_domain.add(need, domain, supply)
        self.most[need] = self.second_most[need] = 0
        for at in range(self.by_domain.start[need], self.by_domain.end[need]):
            amount = self.by_domain.amount[at]
            self.second_most[need] = max(self.second_most[need], min(amount, self.most[need]))
            if amount > self.most[need]:
                self.best_domain[need], self.most[need] = self.by_domain.key[at], amount

    @cython.cfunc
    @cython.nogil
    def domain_of(self, need: Int, machine: Int) -> Int:
        return 0 if self.scope[need] == NONE else self.domain[self.scope[need], machine]

    @cython.cfunc
    @cython.nogil
    def cell(self, option: Int, machine: Int) -> Int:
        """Jobs of one option in one domain are alike to their need."""
        return self.domain_of(self.need[option], machine) * self.need.shape[0] + option

    @cython.ccall
    @cython.nogil
    def lacking(self, need: Int, after_a_loss: Bool) -> Int:
        """The supply that it is short of: as things stand, or without its best-supplied domain."""
        lost: Int = self.most[need] if after_a_loss else 0
        return max(self.demand[need] - self.total[need] + lost, 0)

    @cython.ccall
    @cython.nogil
    def unmet(self, need: Int) -> Float:
        """As a share of its demand."""
        return 0.5 * (self.lacking(need, False) + self.lacking(need, True)) / self.demand[need]

    @cython.ccall
    @cython.nogil
    def is_open(self, option: Int) -> Bool:
        """Whether one more of the batch's jobs of this option could be of any use."""
        need: Int = self.need[option]
        if self.is_service[need]:
            return self.lacking(need, True) > 0
        return not self.total[need] or self.newcomers.find(need, option) != NONE

    @cython.cfunc
    @cython.nogil
    def holds(self, need: Int) -> Bool:
        if self.is_service[need]:
            return self.spare_cell(need, 0) == NONE
        return self.newcomers.end[need] - self.newcomers.start[need] <= 1

    @cython.cfunc
    @cython.nogil
    def spare_cell(self, need: Int, first: Int) -> Int:
        """One with a new replica that the service could do without, or NONE."""
        count: Int = self.newcomers.end[need] - self.newcomers.start[need]
        lacking: Int = self.lacking(need, False) + self.lacking(need, True)
        for at in range(count):
            cell = self.newcomers.key[self.newcomers.start[need] + (first + at) % count]
            supply = self.supply[cell % self.need.shape[0]]
            most: Int = self.most[need]
            if cell // self.need.shape[0] == self.best_domain[need]:
                most = max(most - supply, self.second_most[need])
            short = self.demand[need] - self.total[need] + supply
            if max(short, 0) + max(short + most, 0) == lacking:
                return cell
        return NONE

    def unmet_shares(self) -> Floats:
        found: FloatArray = np.zeros(self.demand.shape[0])
        for need in range(found.shape[0]):
            found[need] = self.unmet(need)
        return np.asarray(found)

    def supplied_domains(self, need: Int) -> dict[int, int]:
        """For a need with a scope."""
        places = slice(self.by_domain.start[need], self.by_domain.end[need])
        domains, supply = np.asarray(self.by_domain.key), np.asarray(self.by_domain.amount)
        return dict(zip(domains[places].tolist(), supply[places].tolist(), strict=True))
