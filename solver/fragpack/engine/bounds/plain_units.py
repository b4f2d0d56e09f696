"""The one relaxation of what a card can hold, on which every bound stands.

A slot is a plain amount, and a job takes a plain amount of each of its slots. Whatever fits a real
machine must fit in these terms, and what stays free must earn at least its real credit here.
"""

from itertools import product

import numpy as np

from fragpack_heuristics.arrays import Floats, Ints
from fragpack_heuristics.problem import Problem
from fragpack_heuristics.tables import CPU, MEMORY


class PlainUnits:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.slots: Ints = problem.machines.slot_units
        """[machine, slot]: what is free."""
        self.units: Ints = problem.shapes.slot_units
        """[shape, GPU kind]: what is taken of each slot."""

    def usable_shares(self, machines: Ints, amounts: Ints) -> Floats:
        """[machine, amount]: the most that is credited per unit of a slot with that much free.

        Jobs only take room away, so the types that fit a machine now are all that ever can.
        """
        largest = -np.sort(-self.slots[machines])
        own = self.problem.machines.take(machines)
        return self.shares_at(own.gpu_kind, own.free, largest, amounts)

    def shares_at(self, kinds: Ints, free: Ints, largest: Ints, amounts: Ints) -> Floats:
        """As `usable_shares`, on machines with at most these resources and descending slots."""
        estimator, types = self.problem.estimator, self.problem.estimator.workload
        if not len(estimator.cpu_steps):
            return np.outer(estimator.stranded_cost[kinds], np.ones(len(amounts)))
        cell = (
            estimator.table_of[kinds][:, None],
            _covering_step(estimator.cpu_steps, types.cpu, free[:, CPU])[:, None],
            _covering_step(estimator.memory_steps, types.memory, free[:, MEMORY])[:, None],
        )
        steps = estimator.unit_steps.searchsorted(amounts, "right")
        shares: Floats = estimator.table[(*cell, 0, steps)]
        for wide, count in enumerate(estimator.wide_counts.tolist(), 1):
            if count <= largest.shape[1]:
                highest = estimator.unit_steps.searchsorted(largest[:, count - 1, None], "right")
                shares += estimator.table[(*cell, wide, np.minimum(steps, highest))]
        return shares

    def reserves(self, most_free: Ints, weighed: int, levels: tuple[int, int]) -> tuple[Ints, Ints]:
        """Boxes that hold whatever resources a machine may have left: their least and most corners.

        They part CPU and memory at amounts that workload types ask for.
        """
        types, axes = self.problem.estimator.workload, []
        for resource, most in enumerate(most_free.tolist()):
            asked = {CPU: types.cpu, MEMORY: types.memory}.get(resource, types.cpu[:0])
            least, count = np.union1d(0, asked[asked <= most]), levels[resource != weighed]
            if len(least) > count:
                order = np.argsort(np.where(asked <= most, asked, 0))
                weight = (types.weight * (asked <= most))[order].cumsum()
                places = weight.searchsorted(np.arange(1, count) / count * weight[-1])
                least = np.union1d(0, asked[order[places]])
            axes.append(list(zip(least, [*(least[1:] - 1), most], strict=True)))
        boxes = np.array(list(product(*axes)), np.int64)
        return boxes[:, :, 0], boxes[:, :, 1]


def _covering_step(steps: Ints, asked: Ints, free: Ints) -> Ints:
    """The first of the estimator's steps that counts every type which asks for at most `free`."""
    amounts = np.unique(asked)
    return np.append(0, steps.searchsorted(amounts) + 1)[amounts.searchsorted(free, "right")]
