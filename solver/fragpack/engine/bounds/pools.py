"""Pools of like machines, and the most that the estimate can credit on them."""

import numpy as np

from fragpack_heuristics.arrays import Floats, Ints
from fragpack_heuristics.problem import CPU, MEMORY, Problem

# A split is chosen on a sample of about this many of a pool's classes.
_SAMPLE = 500


def usable_shares(problem: Problem, machines: Ints, amounts: Ints) -> Floats:
    """[machine, amount]: the most that the estimate credits per unit of a slot with that much free.

    Jobs only take room away, so the types that fit a machine now are all that ever can.
    """
    estimator, kinds = problem.estimator, problem.gpu_kind[machines]
    if not len(estimator.cpu_steps):
        return np.outer(estimator.at_stake[kinds], np.ones(len(amounts)))
    types, free = estimator.workload, problem.free[machines]
    cell = (
        estimator.table_of[kinds][:, None],
        covering_step(estimator.cpu_steps, types.cpu, free[:, CPU])[:, None],
        covering_step(estimator.memory_steps, types.memory, free[:, MEMORY])[:, None],
    )
    steps = estimator.unit_steps.searchsorted(amounts, "right")
    shares: Floats = estimator.table[(*cell, 0, steps)]
    largest = -np.sort(-problem.slots[machines])
    for wide, count in enumerate(estimator.wide_counts.tolist(), 1):
        if count <= largest.shape[1]:
            highest = estimator.unit_steps.searchsorted(largest[:, count - 1, None], "right")
            shares += estimator.table[(*cell, wide, np.minimum(steps, highest))]
    return shares


def covering_step(steps: Ints, asked: Ints, free: Ints) -> Ints:
    """The first of the estimator's steps that counts every type which asks for at most `free`."""
    amounts = np.unique(asked)
    return np.append(0, steps.searchsorted(amounts) + 1)[amounts.searchsorted(free, "right")]


def pools(problem: Problem, most: int) -> list[Ints]:
    """Split the classes into about `most` pools, each of one GPU kind.

    A pool is credited with its best member's shares, so the split that saves the most such
    over-credit is made first.
    """
    number, first = problem.classes
    if len(first) <= most:
        return list(np.arange(len(first))[:, None])
    count, slots = np.bincount(number), problem.slots[first]
    amounts = np.unique(np.linspace(0, slots.max(), 21).astype(np.int64))
    shares = usable_shares(problem, first, amounts)
    exposure = np.zeros_like(shares)
    at = np.minimum(amounts.searchsorted(slots), len(amounts) - 1)
    np.add.at(exposure, (np.arange(len(first))[:, None], at), slots * count[:, None].astype(float))
    gpu = slots.sum(1) + 1.0
    features = [*problem.free[first].T, gpu, problem.profile[first], *(problem.free[first].T / gpu)]

    def best_split(pool: Ints) -> tuple[float, list[Ints]]:
        best: tuple[float, list[Ints]] = (-1.0, [pool])
        step = len(pool) // _SAMPLE + 1
        for feature in features if len(pool) > 1 else ():
            ordered = pool[np.argsort(feature[pool], kind="stable")]
            sample = ordered[::step]
            left = _running_credit(shares[sample], exposure[sample])
            right = _running_credit(shares[sample[::-1]], exposure[sample[::-1]])[::-1]
            # Where no split saves credit, even halves at least pool less CPU and memory.
            cut = np.arange(1, len(sample))
            even = 1e-9 * (left[-1] + 1) * np.minimum(cut, cut[::-1])
            saved = step * (left[-1] - left[:-1] - right[1:] + even)
            if saved.max() > best[0]:
                best = (float(saved.max()), np.split(ordered, [step * (saved.argmax() + 1)]))
        return best

    kinds = problem.gpu_kind[first]
    found = [np.flatnonzero(kinds == kind) for kind in np.unique(kinds)]
    splits = [best_split(pool) for pool in found]
    while len(found) < most:
        pick = max(range(len(found)), key=lambda n: splits[n][0])
        halves = splits.pop(pick)[1]
        del found[pick]
        found += halves
        splits += map(best_split, halves)
    return found


def _running_credit(shares: Floats, exposure: Floats) -> Floats:
    """The credit that the first 1, 2, ... classes would get as one pool."""
    return (np.maximum.accumulate(shares) * exposure.cumsum(0)).sum(1)
