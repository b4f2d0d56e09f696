"""A **cover** is whole replicas that meet a service's demand. This finds the cheapest, exactly."""

import math
from typing import NamedTuple

import numpy as np
from ortools.sat.python.cp_model import IntVar

from fragpack.engine.exact.terms import Model, Terms
from fragpack_heuristics.arrays import Ints

# A service that needs more is near enough to its fractions, and is left to those.
MOST_REPLICAS = 256
MOST_COMBINATIONS = 1_000_000


class ServiceDemand(NamedTuple):
    """A service, in the variables of a model."""

    amount: int
    survives: bool
    domains: list[tuple[int, Terms]]
    """Each one's fixed supply, and its counts with what one of each supplies."""
    new: set[int]
    """The indices of the counts that are of new replicas."""
    is_short: IntVar
    """Can be 1 only if some of the demand is not met."""

    @property
    def counts(self) -> list[IntVar]:
        """In the order of a cover's amounts."""
        return [count for _, terms in self.domains for count, _ in terms]


class _Frontier(NamedTuple):
    """One domain's choices that no other beats, by ascending supply and cost."""

    supply: Ints
    cost: Ints
    counts: Ints


def cheapest_covers(
    model: Model, service: ServiceDemand, prices: Ints, most: int
) -> list[tuple[int, Ints]]:
    """So many covers, each after its cost. No cover costs less than the first.

    `prices` are per count, and above 0. Empty if there is no cover, or too many to compare.
    """
    ends = np.cumsum([len(terms) for _, terms in service.domains])
    frontiers = []
    for (fixed, terms), own in zip(service.domains, np.split(prices, ends), strict=False):
        if (frontier := _frontier(model, service.amount, fixed, terms, own)) is None:
            return []
        frontiers.append(frontier)
    if len(frontiers) < 1 + service.survives:
        return []
    *others, last = frontiers
    sizes = [len(each.supply) for each in others]
    if math.prod(sizes) > MOST_COMBINATIONS:
        return []
    # Every choice in the other domains, with the least that the last must then supply.
    total, best, cost = np.zeros((3, 1), np.int64)
    for each in others:
        total = np.add.outer(total, each.supply).ravel()
        best = np.maximum.outer(best, each.supply).ravel()
        cost = np.add.outer(cost, each.cost).ravel()
    rest = last.supply.searchsorted(service.amount - total + best)
    outlasts_the_last = total >= service.amount * service.survives
    able = np.flatnonzero(outlasts_the_last & (rest < len(last.supply)))
    cost = cost[able] + last.cost[rest[able]]
    few = cost.argpartition(most)[:most] if len(cost) > most else np.arange(len(cost))
    covers = []
    for at in few[cost[few].argsort(kind="stable")].tolist():
        rows = (*(np.unravel_index(able[at], sizes) if sizes else ()), rest[able[at]])
        counts = [each.counts[row] for each, row in zip(frontiers, rows, strict=True)]
        covers.append((int(cost[at]), np.concatenate(counts)))
    return covers


def _frontier(
    model: Model, demand: int, fixed: int, terms: Terms, prices: Ints
) -> _Frontier | None:
    """More than the demand is of no use in one domain."""
    supply, cost = np.array([min(fixed, demand)]), np.zeros(1, np.int64)
    counts = np.zeros((1, len(terms)), np.int64)
    for at, (count, each) in enumerate(terms):
        most = min(model.largest(count), -(-demand // each))
        if most > MOST_REPLICAS or most * len(supply) > MOST_COMBINATIONS:
            return None
        copies = np.arange(most + 1)
        supply = np.add.outer(supply, each * copies).clip(max=demand).ravel()
        cost = np.add.outer(cost, prices[at] * copies).ravel()
        order = np.lexsort((cost, -supply))
        is_cheaper = np.append(True, cost[order[1:]] < np.minimum.accumulate(cost[order])[:-1])
        kept = order[is_cheaper][::-1]
        supply, cost, counts = supply[kept], cost[kept], counts[kept // len(copies)]
        counts[:, at] = kept % len(copies)
    return _Frontier(supply, cost, counts)
