"""The most that the estimate can credit for free GPU, read from its table."""

from itertools import product

import numpy as np

from fragpack_heuristics.arrays import Floats, Ints
from fragpack_heuristics.problem import CPU, MEMORY, Problem


def usable_shares(problem: Problem, machines: Ints, amounts: Ints) -> Floats:
    """[machine, amount]: the most that is credited per unit of a slot with that much free.

    Jobs only take room away, so the types that fit a machine now are all that ever can.
    """
    largest = -np.sort(-problem.slots[machines])
    return shares_at(problem, problem.gpu_kind[machines], problem.free[machines], largest, amounts)


def shares_at(problem: Problem, kinds: Ints, free: Ints, largest: Ints, amounts: Ints) -> Floats:
    """As `usable_shares`, on machines with at most these resources and descending slots."""
    estimator, types = problem.estimator, problem.estimator.workload
    if not len(estimator.cpu_steps):
        return np.outer(estimator.at_stake[kinds], np.ones(len(amounts)))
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


def _covering_step(steps: Ints, asked: Ints, free: Ints) -> Ints:
    """The first of the estimator's steps that counts every type which asks for at most `free`."""
    amounts = np.unique(asked)
    return np.append(0, steps.searchsorted(amounts) + 1)[amounts.searchsorted(free, "right")]


def reserves_of(
    problem: Problem, most_free: Ints, weighed: int, levels: tuple[int, int]
) -> tuple[Ints, Ints]:
    """Boxes that hold whatever resources a machine may have left: their least and most corners.

    They part CPU and memory at amounts that workload types ask for.
    """
    types, axes = problem.estimator.workload, []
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
