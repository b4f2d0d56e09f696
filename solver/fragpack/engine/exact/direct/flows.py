"""Equal slots as a flow, which is far tighter than slot by slot and has no symmetry.

Each slot is a path from its capacity downward, one arc a share, that ends at its leftover.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator

from ortools.sat.python.cp_model import IntVar, LinearExpr

from fragpack.engine.exact.terms import Model

Arc = tuple[int, int]
"""The units that are free before a share is taken, and the share's units."""


def arcs_below(capacity: int, supply: dict[int, int], limit: int) -> list[Arc] | None:
    """The arcs for `supply` shares of each size, larger shares first; None if over the limit."""
    arcs: dict[Arc, None] = {}
    reached = {capacity}
    for units in sorted(supply, reverse=True):
        frontier = reached
        for _ in range(min(supply[units], capacity // units)):
            arcs.update(((free, units), None) for free in sorted(frontier) if free >= units)
            frontier = {free - units for free in frontier if free >= units} - reached
            reached |= frontier
            if len(arcs) > limit:
                return None
    return list(arcs)


class SlotFlow:
    """What some equal slots of a machine hold, without saying which holds what."""

    def __init__(self, model: Model, slots: list[int], capacity: int, arcs: list[Arc]) -> None:
        self.slots, self.capacity = slots, capacity
        self.arcs = {arc: model.integer(len(slots)) for arc in arcs}
        leftovers = sorted({capacity, *(free - units for free, units in arcs)})
        self.ends = {free: model.integer(len(slots)) for free in leftovers}
        """Per leftover, the slots that have it."""

    def carrying(self, units: int) -> list[IntVar]:
        return [count for (_, size), count in self.arcs.items() if size == units]

    def balances(self) -> Iterator[tuple[LinearExpr, LinearExpr | int]]:
        """Per free amount, the paths that leave or end there, and those that enter."""
        entering, leaving = defaultdict(list), defaultdict(list)
        for (free, units), count in self.arcs.items():
            leaving[free].append(count)
            entering[free - units].append(count)
        for free, ending in self.ends.items():
            source = len(self.slots) if free == self.capacity else LinearExpr.sum(entering[free])
            yield LinearExpr.sum([ending, *leaving[free]]), source

    def paths(self, value: Callable[[IntVar], int]) -> Iterator[tuple[int, int]]:
        """Split a flow into slots: each share's slot and units."""
        onward: dict[int, list[int]] = defaultdict(list)
        for (free, units), count in self.arcs.items():
            onward[free] += [units] * value(count)
        for slot in self.slots:
            free = self.capacity
            while onward[free]:
                units = onward[free].pop()
                free -= units
                yield slot, units
