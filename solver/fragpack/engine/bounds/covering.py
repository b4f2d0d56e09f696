"""What the needs of a bound pay: for the jobs that supply them, and for the demand left unmet.

Jobs may be placed in fractions here. Running replicas are taken to stay, and a service that is to
survive has its supply spread evenly. Each of these only lowers the cost.
"""

import numpy as np

from fragpack_heuristics.arrays import NONE, Floats, Ints, group_rows, looked_up
from fragpack_heuristics.parameters import BoundSizes
from fragpack_heuristics.problem import Problem

# Of a need's demand: above the error in any sum of its shares.
_ROUNDING = 1e-13


class Covering:
    """New supply counts in shares of a need's demand, and fills three stretches in turn.

    The first ends where the demand is met, the second where it survives a loss, and the third
    where some replica must be spare. Each unit of a stretch that stays empty leaves `slope` unmet.
    """

    def __init__(self, problem: Problem, submission: Ints) -> None:
        choices, needs, jobs = problem.choices, problem.choices.needs, problem.jobs
        waiting = np.flatnonzero(problem.is_alternative)
        self.submissions, first = np.unique(submission[waiting], return_index=True)
        self.need = problem.need[waiting[first]]
        self._demand, self._units = needs.demand, choices.supply[jobs.option[waiting[first]]]
        self.supply: Floats = self._units / needs.demand[self.need]
        """These three are per submission that has an option."""
        running = np.flatnonzero((jobs.option != NONE) & ~problem.is_alternative)
        owner = np.append(choices.fixed[:, 0], problem.need[running])
        share = (
            np.append(choices.fixed[:, 2], choices.supply[jobs.option[running]])
            / needs.demand[owner]
        )
        is_sure = np.append(np.ones(len(choices.fixed), bool), ~jobs.optional[running])
        there, sure = (np.bincount(owner, each, len(needs)) for each in (share, share * is_sure))
        largest = np.zeros(len(needs))
        np.maximum.at(largest, self.need, (self._units - 1) / needs.demand[self.need])
        kept = 1 - 1 / looked_up(problem.groups.domain_count, needs.scope, np.inf)
        most = np.where(needs.scope == NONE, (1 + largest - sure).clip(0), 2 * (1 + largest))
        ends = np.column_stack([1 - there, 1 / kept - there, most]).clip(0)
        self._ends = np.maximum.accumulate(ends, axis=1)
        self.length: Floats = np.diff(self._ends, prepend=0.0)
        self.slope: Floats = np.column_stack([1 + kept, kept, 0 * kept]) / 2
        """These two are [need, stretch]."""

    def least_terms(self, extra: Floats, unmet_cost: Floats) -> Floats:
        """Terms that sum to the least cost, where placing each submission costs `extra` more."""
        order = np.lexsort((extra / self.supply, self.need))
        need, units, rate = self.need[order], self._units[order], (extra / self.supply)[order]
        before = units.cumsum() - units
        before -= before[need.searchsorted(need)]
        begin, end = before / self._demand[need], (before + units) / self._demand[need]
        ends, saving = self._ends[need], (unmet_cost[:, None] * self.slope)[need]
        overlap = np.minimum(end[:, None], ends) - np.maximum(
            begin[:, None], ends - self.length[need]
        )
        filled = overlap.clip(0) * (rate[:, None] < saving)
        # Filled and empty parts are summed apart, as a dear demand would drown the prices.
        reached = np.zeros(len(unmet_cost))
        np.maximum.at(
            reached, need, np.where(filled > 0, np.minimum(end[:, None], ends), 0).max(1, initial=0)
        )
        empty = (self._ends - reached[:, None] - _ROUNDING).clip(0, self.length)
        return np.append(filled.sum(1) * rate, unmet_cost * (empty * self.slope).sum(1))

    def kinds(self, marks: Floats, costs: list[Floats]) -> Ints:
        """Per need, a number that it shares with others that have such submissions and costs."""
        count = len(self._demand)
        offered = np.bincount(self.need, marks * self.supply, count)
        for columns in ([offered, self.length, *costs], [offered.round(9)], [self.slope]):
            kind, first = group_rows(*columns)
            if len(first) <= BoundSizes.NEED_ROWS:
                break
        return kind
