"""Merging jobs into items, in ways that can only make a problem easier."""

from dataclasses import dataclass

import numpy as np

from fragpack_heuristics.arrays import NONE, Bools, Ints, group_rows
from fragpack_heuristics.problem import Problem


@dataclass(frozen=True)
class Items:
    """Jobs that share a dual price. An item asks for the least that any of its jobs does."""

    of_job: Ints
    """NONE for a job that is no item."""
    count: Ints
    demand: Ints
    fewest_units: Ints
    """[item, GPU kind]: the room that it needs."""
    most_units: Ints
    """[item, GPU kind]: the free GPU, and so the fragmentation, that it can take away."""
    slot_count: Ints
    eligible: Bools
    """[item, set of machines]: whether any of its jobs may go there."""


def merged_items(problem: Problem, jobs: Ints, eligible: Bools, most: int) -> Items:
    """Pool like jobs until about `most` items are left. `eligible` is [job, set of machines]."""
    places, _ = group_rows(np.packbits(eligible[jobs], axis=1))
    _, first, exact = np.unique(
        places * len(problem.demand) + problem.shape[jobs], return_index=True, return_inverse=True
    )
    shapes, places, eligible = problem.shape[jobs[first]], places[first], eligible[jobs[first]]
    demand, units, slot_count = (
        problem.demand[shapes],
        problem.units[shapes],
        problem.slot_count[shapes],
    )
    number, first = group_rows(demand, units, slot_count, places)
    if len(first) > most:
        sizes, examples = group_rows(demand, units, slot_count)
        amounts = np.log1p(np.column_stack([demand, units])[examples])
        for ratio in 1.02 ** (1.5 ** np.arange(17)):
            buckets, _ = group_rows(np.floor(amounts / np.log(ratio)), slot_count[examples])
            keys = buckets[sizes] + len(examples) * places * (ratio < 4 and places.max() < most)
            _, first, number = np.unique(keys, return_index=True, return_inverse=True)
            if len(first) <= most:
                break
    order = np.argsort(number, kind="stable")
    starts = number[order].searchsorted(np.arange(len(first)))
    of_job = np.full(len(problem.shape), NONE)
    of_job[jobs] = number[exact]
    return Items(
        of_job=of_job,
        count=np.bincount(number[exact]),
        demand=np.minimum.reduceat(demand[order], starts),
        fewest_units=np.minimum.reduceat(units[order], starts),
        most_units=np.maximum.reduceat(units[order], starts),
        slot_count=slot_count[first],
        eligible=np.logical_or.reduceat(eligible[order], starts),
    )
