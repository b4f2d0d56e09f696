"""Cut cards as numbers: which instances a card can hold, and where a job's instances are.

A set of slices has a hexadecimal digit for each, the first slice last. So sets add and subtract
like amounts, and a digit above 1 shows an overlap.

A layout's `slots` are positions: a slot's index, plus `START_STEP` times the start of the job's
instance there. For a job without a profile they are plain indices.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fragpack_heuristics.arrays import NONE, Ints, SlotIndices
from fragpack_heuristics.tables import Table

START_STEP = 128
SLICE_BITS = 4
MOST_SLICES = 15


def slice_set(slices: Iterable[int]) -> int:
    return sum(1 << SLICE_BITS * each for each in set(slices))


def slices_in(digits: int) -> list[int]:
    return [each for each in range(MOST_SLICES) if digits >> SLICE_BITS * each & 1]


@dataclass(frozen=True)
class Cuts(Table):
    """The ways in which cards can be cut, one a row. Row 0 is for a card that holds no instance."""

    size: Ints
    """[cut, MIG profile], in slices."""
    starts: Ints
    """[cut, MIG profile]: a set of slices, which is empty if it does not offer the profile."""

    def covered(self, cut: int, profile: int, start: int) -> int:
        """The set of slices under an instance."""
        return slice_set(range(start, start + int(self.size[cut, profile])))

    def instances(self, cut: int, profile: int) -> dict[int, int]:
        """Each start, with the set of slices that it covers."""
        starts = slices_in(int(self.starts[cut, profile]))
        return {start: self.covered(cut, profile, start) for start in starts}


def positions_of(slots: Sequence[int], starts: Sequence[int] | None) -> list[int]:
    """Ascending."""
    if not starts:
        return sorted(slots)
    return sorted(slot + START_STEP * start for slot, start in zip(slots, starts, strict=True))


def slots_and_starts(positions: Iterable[int]) -> tuple[list[int], list[int]]:
    """By ascending slot."""
    pairs = sorted((position % START_STEP, position // START_STEP) for position in positions)
    return [slot for slot, _ in pairs], [start for _, start in pairs]


def slots_at(positions: NDArray[Any]) -> NDArray[Any]:
    """Padding stays NONE."""
    return np.where(positions == NONE, NONE, positions % START_STEP)


def on_other_slots(positions: NDArray[Any], new_slot: Ints) -> SlotIndices:
    """Each row's positions, ascending, on the slots that its row of `new_slot` gives."""
    slots = np.maximum(slots_at(positions), 0)
    moved = positions - slots + np.take_along_axis(new_slot, slots.astype(np.int64), 1)
    # Without a sign, NONE is the largest and so stays last.
    return np.sort(np.where(positions == NONE, NONE, moved).astype(np.uint16)).view(np.int16)
