"""Patterns: whole loads of one machine."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fragpack_heuristics.arrays import Floats, Ints, SlotIndices, joined_ranges, owners


@dataclass(frozen=True)
class PatternList:
    machine_class: Ints
    cost: Floats
    """Fragmentation and activation, less the fragmentation of an idle machine."""
    start: Ints
    """Where each pattern's jobs start, and then their number."""
    item: Ints
    slots: SlotIndices
    """[job, n], counted from the machine's largest slot."""

    def __len__(self) -> int:
        return len(self.cost)

    @property
    def owner(self) -> Ints:
        """Per job, its pattern."""
        return owners(np.diff(self.start))

    def take(self, patterns: Ints) -> "PatternList":
        sizes = self.start[patterns + 1] - self.start[patterns]
        start, jobs = np.append(0, sizes.cumsum()), joined_ranges(self.start[patterns], sizes)
        return PatternList(
            self.machine_class[patterns],
            self.cost[patterns],
            start,
            self.item[jobs],
            self.slots[jobs],
        )

    @staticmethod
    def joined(lists: Sequence["PatternList"]) -> "PatternList":
        sizes = np.concatenate([np.diff(each.start) for each in lists])
        return PatternList(
            np.concatenate([each.machine_class for each in lists]),
            np.concatenate([each.cost for each in lists]),
            np.append(0, sizes.cumsum()),
            np.concatenate([each.item for each in lists]),
            np.concatenate([each.slots for each in lists]),
        )
