"""Pools of like machines."""

from collections.abc import Callable

import numpy as np

from fragpack.engine.bounds.credit import usable_shares
from fragpack_heuristics.arrays import Floats, Ints, part_of
from fragpack_heuristics.problem import Problem

# A split is chosen on a sample of about this many of a pool's classes.
_SAMPLE = 500


def pools(problem: Problem, most: int, require_time: Callable[[], None]) -> list[Ints]:
    """Split the machines into about `most` pools, each of whole classes of one GPU kind.

    A pool is credited with its best member's shares, so the split that saves the most such
    over-credit is made first.
    """
    number, first = problem.classes
    parts = (
        list(np.arange(len(first))[:, None])
        if len(first) <= most
        else _split(problem, most, require_time)
    )
    pool = part_of(parts)[number]
    return np.split(np.argsort(pool, kind="stable"), np.bincount(pool).cumsum()[:-1])


def _split(problem: Problem, most: int, require_time: Callable[[], None]) -> list[Ints]:
    """The classes of each pool."""
    number, first = problem.classes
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
        require_time()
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
