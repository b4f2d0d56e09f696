"""Merging shapes and classes in ways that can only make a problem easier."""

from dataclasses import dataclass

import numpy as np

from fragpack_heuristics.arrays import Bools, Floats, Ints, group_rows
from fragpack_heuristics.problem import CPU, MEMORY, Problem


@dataclass(frozen=True)
class Shapes:
    """Merged shapes: each asks for the least, and may go anywhere, that any member does."""

    count: Ints
    demand: Ints
    fewest_units: Ints
    """[shape, GPU kind]: the room that it needs."""
    most_units: Ints
    """[shape, GPU kind]: the free GPU, and so the fragmentation, that it can take away."""
    slot_count: Ints
    eligible: Bools
    penalty: Floats
    running: Bools


def merged_shapes(problem: Problem, most: int) -> Shapes:
    """Drop groups and homes; then pool similar shapes until about `most` are left."""
    eligible, running = problem.eligible.copy(), np.zeros(len(problem.penalty), np.bool_)
    movable = problem.movable
    eligible[problem.shape[movable], problem.profile[problem.home[movable]]] = True
    running[problem.shape[movable]] = True
    amounts = np.column_stack([problem.demand, problem.units, problem.penalty])
    number, first = group_rows(
        problem.demand, problem.units, problem.penalty, problem.slot_count, eligible, running
    )
    ratio = 1.02
    while len(first) > most and ratio < 1e6:
        buckets = np.floor(np.log1p(amounts) / np.log(ratio))
        rules = eligible if ratio < 4 else running
        number, first = group_rows(buckets, problem.slot_count, rules, running)
        ratio **= 2
    order = np.argsort(number, kind="stable")
    starts = number[order].searchsorted(np.arange(len(first)))
    return Shapes(
        count=np.bincount(number[problem.shape], minlength=len(first)),
        demand=np.minimum.reduceat(problem.demand[order], starts),
        fewest_units=np.minimum.reduceat(problem.units[order], starts),
        most_units=np.maximum.reduceat(problem.units[order], starts),
        slot_count=problem.slot_count[first],
        eligible=np.logical_or.reduceat(eligible[order], starts),
        penalty=np.minimum.reduceat(problem.penalty[order], starts),
        running=running[first],
    )


def usable_shares(problem: Problem, machines: Ints, amounts: Ints) -> Floats:
    """[machine, amount]: the most that the estimate credits per unit of a slot with that much free.

    Jobs only take room away, so the types that fit a machine now are all that ever can.
    """
    estimator, free = problem.estimator, problem.free[machines]
    rows = estimator.rows(problem.gpu_kind[machines], free[:, CPU], free[:, MEMORY])
    large = problem.slots[machines][:, None, :] >= estimator.wide_units[:, None]
    wide = rows[:, estimator.levels :] * (large.sum(2) >= estimator.wide_count)
    single = rows[:, estimator.unit_steps.searchsorted(amounts, "right")]
    return single + wide @ (estimator.wide_units[:, None] <= amounts)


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
    at = amounts.searchsorted(slots)
    np.add.at(exposure, (np.arange(len(first))[:, None], at), slots * count[:, None].astype(float))
    gpu = slots.sum(1) + 1.0
    features = [*problem.free[first].T, gpu, problem.profile[first], *(problem.free[first].T / gpu)]

    def best_split(pool: Ints) -> tuple[float, list[Ints]]:
        best: tuple[float, list[Ints]] = (-1.0, [pool])
        for feature in features if len(pool) > 1 else ():
            ordered = pool[np.argsort(feature[pool], kind="stable")]
            left = _running_credit(shares[ordered], exposure[ordered])
            right = _running_credit(shares[ordered[::-1]], exposure[ordered[::-1]])[::-1]
            # Where no split saves credit, even halves at least pool less CPU and memory.
            cut = np.arange(1, len(pool))
            saved = left[-1] - left[:-1] - right[1:] + 1e-9 * left[-1] * np.minimum(cut, cut[::-1])
            if saved.max() > best[0]:
                best = (float(saved.max()), np.split(ordered, [saved.argmax() + 1]))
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
